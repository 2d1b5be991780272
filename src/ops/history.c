/* Ops that leave a value as it is, and change only how gradients see its history. */
#include "ops/ops.h"

#include <stdlib.h>

/* A cast to the dtype that the value has already, which kernels pass over. */
static tnw_tensor *same_value(tnw_tensor *const *inputs, int count) {
    tnw_tensor *x = inputs[0];
    tnw_tensor *t =
        twi_node(twi_context_of(x), TWI_NODE_CAST, twi_value_dtype(x), &x->shape, inputs, count);
    if (!twi_has_no_values(t)) {
        t->input_count = 1;
        t->hidden_count = count - 1;
        t->range = x->range;
        t->rule = (twi_rule_of_gradient){.passes = true};
    }
    return t;
}

tnw_tensor *twi_remembering(tnw_tensor *value, tnw_tensor *old) {
    return same_value((tnw_tensor *[]){value, old}, 2);
}

tnw_tensor *tnw_custom_gradient(tnw_tensor *output, tnw_tensor *const *inputs, int count,
                                tnw_backward backward, void *user, void (*release)(void *user)) {
    tnw_context *ctx = twi_context_of(output);
    bool valid = count == 0 || (count > 0 && inputs && backward);
    tnw_tensor **all =
        valid ? (tnw_tensor **)malloc(((size_t)count + 1) * sizeof(tnw_tensor *)) : NULL;
    tnw_tensor *t;
    if (all) {
        all[0] = output;
        for (int i = 0; i < count; i++)
            all[i + 1] = inputs[i];
        t = twi_bad_inputs("custom_gradient", all, count + 1);
        t = t ? t : same_value(all, count + 1);
        free((void *)all);
    } else {
        t = valid ? twi_error_tensor(ctx, &twi_no_memory)
                  : twi_refuse(ctx, TNW_ERROR_VALUE,
                               "custom_gradient: the inputs or the function are NULL");
    }
    if (!twi_has_no_values(t)) {
        t->rule = (twi_rule_of_gradient){true, true, backward, user, release};
        t->watched &= count > 0;
        t->imported &= count > 0;
    } else if (release) {
        release(user);
    }
    return t;
}

tnw_tensor *twi_copy_of(tnw_tensor *copy, tnw_tensor *original, tnw_backward backward) {
    if (twi_has_no_values(copy))
        return copy;
    twi_graph *graph = copy->graph;
    twi_watch_together(original->graph, graph);
    if (graph->next_serial <= original->serial)
        graph->next_serial = original->serial + 1;
    tnw_tensor *t = same_value((tnw_tensor *[]){copy, original}, 2);
    if (!twi_has_no_values(t))
        t->rule = (twi_rule_of_gradient){true, true, backward};
    return t;
}

tnw_tensor *tnw_stop_gradient(tnw_tensor *x) {
    TWI_REQUIRE("stop_gradient", x);
    return tnw_custom_gradient(x, NULL, 0, NULL, NULL, NULL);
}

tnw_tensor *tnw_watch(tnw_tensor *x) {
    if (x && x->graph)
        twi_watch_begin(x->graph);
    TWI_REQUIRE("watch", x);
    tnw_tensor *t = same_value(&x, 1);
    if (!twi_failed(t))
        t->watched = twi_carries_gradient(t);
    return t;
}

void tnw_unwatch(tnw_context *ctx) {
    if (ctx)
        twi_watch_end(twi_graph_of(ctx));
}

bool tnw_is_watched(const tnw_tensor *t) { return t && twi_is_watched(t); }
