/* The backward walk: from the outputs to the inputs, adding up what each node passes back. */
#include "base/map.h"
#include "grad/remat.h"
#include "grad/rules.h"
#include "plan/family.h"

#include <stdlib.h>

typedef struct entry {
    tnw_tensor *node; /* a reference, as a custom backward may evaluate; also the map's key */
    tnw_tensor *gradient;
    twi_pieces pieces;
    bool is_input, depends, on_the_way;
    bool whole;                    /* it had its history when the walk began */
    const struct entry *seen_from; /* the custom gradient whose output was last searched */
} entry;

typedef struct walk {
    twi_arena arena;
    twi_map by_node; /* a copy leads to the entry of its original */
    twi_copies copies;
    TWI_VECTOR(entry *) entries;
    TWI_VECTOR(entry *) pending;     /* of a search */
    TWI_VECTOR(tnw_scope) elsewhere; /* open in the contexts that are not the inputs' */
    uint64_t oldest;                 /* of the inputs: nothing before it can depend on one */
    uint64_t oldest_unwatched;       /* nothing before it can have lost such a dependence */
    uint64_t past_epoch;             /* in which all the unwatched inputs were once watched, or 0 */
    twi_error error;
} walk;

static const char dropped[] = "grad: a tensor on the way was evaluated, which dropped its history; "
                              "watch the inputs, or use stop_gradient on that tensor";

/* The tensors that a node's gradient goes to. */
static tnw_tensor *const *sources(const tnw_tensor *node, int *count) {
    bool custom = node->kind == TWI_NODE_CAST && node->rule.custom;
    *count = custom ? node->hidden_count : node->input_count;
    return custom ? node->inputs + node->input_count : node->inputs;
}

static entry *entry_of(const walk *w, const tnw_tensor *node) {
    return twi_map_get(&w->by_node, (const void *)&node, sizeof(tnw_tensor *));
}

static tnw_status meet(walk *w, tnw_tensor *node) {
    bool floats = twi_carries_gradient(node) || twi_is_quantized(node->dtype);
    if (node->serial < w->oldest || !floats || entry_of(w, node))
        return TNW_OK;
    entry *e = twi_arena_alloc(&w->arena, sizeof *e);
    if (!e || !TWI_PUSH(w->entries, e))
        return twi_out_of_memory(&w->error);
    e->node = twi_ref(node);
    e->whole = !node->dropped || (twi_is_quantized(node->dtype) && !node->quantized_from);
    return twi_map_put(&w->by_node, (const void *)&e->node, sizeof(tnw_tensor *), e)
               ? TNW_OK
               : twi_out_of_memory(&w->error);
}

static int by_serial(const void *a, const void *b) {
    return twi_by_serial((const void *)&(*(entry *const *)a)->node,
                         (const void *)&(*(entry *const *)b)->node);
}

static tnw_status note_inputs(walk *w, tnw_tensor *const *inputs, int count) {
    for (int i = 0; i < count; i++) {
        if (!twi_carries_gradient(inputs[i]))
            return twi_fail(&w->error, TNW_ERROR_TYPE,
                            "grad: input %d is %s; only f32, f16 and bf16 have gradients", i,
                            tnw_dtype_name(inputs[i]->dtype));
        if (twi_is_rematerialised(inputs[i]))
            return twi_fail(&w->error, TNW_ERROR_VALUE,
                            "grad: input %d was computed inside remat, which does not keep it", i);
        if (inputs[i]->serial < w->oldest)
            w->oldest = inputs[i]->serial;
        if (twi_is_watched(inputs[i]))
            continue;
        bool agrees = w->oldest_unwatched == UINT64_MAX || w->past_epoch == inputs[i]->watch_epoch;
        w->past_epoch = agrees && inputs[i]->watched ? inputs[i]->watch_epoch : 0;
        if (inputs[i]->serial < w->oldest_unwatched)
            w->oldest_unwatched = inputs[i]->serial;
    }
    for (int i = 0; i < count; i++) {
        TWI_TRY(meet(w, inputs[i]));
        entry_of(w, inputs[i])->is_input = true;
    }
    return TNW_OK;
}

/* Lists the nodes between the inputs and the outputs, oldest first. */
static tnw_status collect(walk *w, tnw_tensor *const *outputs, int output_count) {
    int count;
    for (int i = 0; i < output_count; i++)
        TWI_TRY(meet(w, outputs[i]));
    for (size_t i = 0; i < w->entries.count; i++) {
        const tnw_tensor *node = w->entries.items[i]->node;
        for (int s = 0; s < node->input_count + node->hidden_count && !twi_stops_gradient(node);
             s++)
            TWI_TRY(meet(w, node->inputs[s]));
    }
    if (w->entries.count)
        qsort((void *)w->entries.items, w->entries.count, sizeof(entry *), by_serial);
    for (size_t i = 0; i < w->entries.count; i++) {
        entry *e = w->entries.items[i];
        tnw_tensor *const *from = sources(e->node, &count);
        e->depends = e->is_input;
        for (int s = 0; s < count; s++)
            e->depends |= entry_of(w, from[s]) && entry_of(w, from[s])->depends;
    }
    return TNW_OK;
}

static bool is_quantized_input(const walk *w, const tnw_tensor *node) {
    for (size_t i = 0; node->quantized_from && i < w->entries.count; i++) {
        const entry *e = w->entries.items[i];
        if (e->is_input && e->node->serial + 1 == node->quantized_from)
            return true;
    }
    return false;
}

/* Marks the nodes that a gradient from the outputs arrives at. */
static void mark_on_the_way(const walk *w, tnw_tensor *const *outputs, int output_count) {
    for (int i = 0; i < output_count; i++)
        if (entry_of(w, outputs[i]))
            entry_of(w, outputs[i])->on_the_way = true;
    for (size_t i = w->entries.count; i-- > 0;) {
        int count;
        tnw_tensor *const *from = sources(w->entries.items[i]->node, &count);
        for (int s = 0; s < count && w->entries.items[i]->on_the_way; s++)
            if (entry_of(w, from[s]))
                entry_of(w, from[s])->on_the_way = true;
    }
}

static tnw_status search_at(walk *w, const entry *custom, const tnw_tensor *node) {
    entry *e = entry_of(w, node);
    if (!e || !e->depends || e->seen_from == custom)
        return TNW_OK;
    e->seen_from = custom;
    return TWI_PUSH(w->pending, e) ? TNW_OK : twi_out_of_memory(&w->error);
}

/* Fails if a custom gradient would leave out a share: if its output depends on an input by a way
 * that passes none of the tensors that it lists. */
static tnw_status check_listed(walk *w, const entry *custom) {
    int count;
    tnw_tensor *const *from = sources(custom->node, &count);
    for (int s = 0; s < count; s++)
        if (entry_of(w, from[s]))
            entry_of(w, from[s])->seen_from = custom;
    TWI_TRY(search_at(w, custom, custom->node->inputs[0]));
    while (w->pending.count) {
        const entry *e = w->pending.items[--w->pending.count];
        if (e->is_input)
            return twi_fail(&w->error, TNW_ERROR_VALUE,
                            "grad: the output of a custom gradient depends on a tensor that is not "
                            "among its inputs; make it one, or use stop_gradient on it");
        from = sources(e->node, &count);
        for (int s = 0; s < count; s++)
            TWI_TRY(search_at(w, custom, from[s]));
    }
    return TNW_OK;
}

/* Fails if a share of the gradient would be lost, as where a node without history may have depended
 * on an input. One that was made while the inputs were watched did not, unless it was watched
 * itself. */
static tnw_status check_history(walk *w) {
    for (size_t i = 0; i < w->entries.count; i++) {
        const entry *e = w->entries.items[i];
        if (!e->on_the_way)
            continue;
        if (e->node->hidden_count && e->node->rule.custom)
            TWI_TRY(check_listed(w, e));
        if (is_quantized_input(w, e->node))
            return twi_fail(&w->error, TNW_ERROR_VALUE,
                            "grad: quantize has no gradient; give it stop_gradient of the tensor");
        bool apart = w->past_epoch && e->node->watch_epoch == w->past_epoch && !e->node->watched;
        if (!e->whole && !e->is_input && e->node->serial > w->oldest_unwatched && !apart)
            return twi_fail(&w->error, TNW_ERROR_VALUE, "%s", dropped);
    }
    return TNW_OK;
}

static entry *wanted(const walk *w, const tnw_tensor *node) {
    entry *e = entry_of(w, node);
    return e && e->depends ? e : NULL;
}

static tnw_status add_gradient(walk *w, const tnw_tensor *node, tnw_tensor *g) {
    entry *e = wanted(w, node);
    tnw_context *ctx;
    if (!g || !e)
        return TNW_OK;
    TWI_TRY(twi_check_tensors("grad", (tnw_tensor *[]){e->node, g}, 2, &ctx, &w->error));
    if (!twi_shape_equal(&g->shape, &node->shape))
        return twi_fail(&w->error, TNW_ERROR_VALUE,
                        "grad: a gradient of shape %s was given for a tensor of shape %s",
                        TWI_SHOW(&g->shape), TWI_SHOW(&node->shape));
    g = tnw_cast(g, TNW_F32);
    e->gradient = e->gradient ? tnw_add(e->gradient, g) : g;
    return twi_check_tensors("grad", &e->gradient, 1, &ctx, &w->error);
}

static tnw_status pass_back_custom(walk *w, const entry *e) {
    int count;
    tnw_tensor *const *from = sources(e->node, &count);
    tnw_tensor **given =
        (tnw_tensor **)twi_arena_alloc(&w->arena, 2 * (size_t)count * sizeof(tnw_tensor *));
    if (!given)
        return twi_out_of_memory(&w->error);
    /* The callback may evaluate the node, which would drop this list. */
    for (int s = 0; s < count; s++)
        given[s] = twi_result(from[s]);
    if (count)
        e->node->rule.backward(e->node->rule.user, e->gradient, given, count, given + count);
    for (int s = 0; s < count; s++)
        TWI_TRY(add_gradient(w, given[s], given[count + s]));
    return TNW_OK;
}

/* Differentiates what a family's kernel computes, written in ordinary ops. Those start from new
 * views of the inputs, so that the inner walk tells the inputs apart and goes no further. */
static tnw_status pass_back_unfused(walk *w, const entry *e) {
    tnw_tensor *node = e->node;
    tnw_tensor *inputs[TWI_MAX_BUFFERS], *floats[TWI_MAX_BUFFERS], *grads[TWI_MAX_BUFFERS];
    int count = 0;
    for (int i = 0; i < node->input_count; i++) {
        tnw_tensor *x = inputs[i] = node->inputs[i];
        twi_view dense = twi_dense_view(&x->shape);
        if (twi_carries_gradient(x))
            inputs[i] = floats[count++] = tnw_cast(twi_viewed(x, &x->shape, &dense), TNW_F32);
    }
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("grad", floats, count, &ctx, &w->error));
    tnw_tensor *y = twi_families[node->kernel.family]->unfused(node, inputs);
    tnw_vjp(&y, &e->gradient, 1, floats, count, grads); /* a failure gives error tensors */
    for (int i = 0, taken = 0; taken < count; i++)
        if (inputs[i] == floats[taken])
            TWI_TRY(add_gradient(w, node->inputs[i], grads[taken++]));
    return TNW_OK;
}

static tnw_status pass_back_kernel(walk *w, const entry *e) {
    tnw_tensor *node = e->node, *grads[TWI_MAX_BUFFERS] = {0};
    const twi_family *family = twi_families[node->kernel.family];
    bool wants[TWI_MAX_BUFFERS] = {0};
    for (int i = 0; i < node->input_count; i++)
        wants[i] = wanted(w, node->inputs[i]);
    if (!family->gradient || !family->gradient(node, e->gradient, wants, grads))
        return pass_back_unfused(w, e);
    for (int i = 0; i < node->input_count; i++)
        TWI_TRY(add_gradient(w, node->inputs[i], grads[i]));
    return TNW_OK;
}

static tnw_tensor *join_sparse(const entry *e, entry *source, tnw_tensor *g) {
    bool selects = e->node->kind == TWI_NODE_VIEW || e->node->kind == TWI_NODE_GATHER;
    if (!selects || g == e->gradient || g->kind != TWI_NODE_SCATTER)
        return g;
    g = twi_join_piece(&source->pieces, e->node, source->gradient, g);
    source->gradient = NULL;
    return g;
}

static tnw_status pass_back(walk *w, const entry *e) {
    tnw_tensor *node = e->node;
    if (e->whole && node->dropped)
        return twi_fail(&w->error, TNW_ERROR_VALUE, "%s", dropped);
    if (node->kind == TWI_NODE_CAST && node->rule.custom)
        return pass_back_custom(w, e);
    if (node->kind == TWI_NODE_KERNEL)
        return pass_back_kernel(w, e);
    for (int done = 0; done < node->input_count; done++) {
        /* A scatter's values come first, as its base's gradient may overwrite what they read. */
        int i = node->kind == TWI_NODE_SCATTER ? node->input_count - 1 - done : done;
        entry *source = wanted(w, node->inputs[i]);
        if (!source)
            continue;
        tnw_tensor *g = twi_input_gradient(node, i, e->gradient);
        TWI_TRY(add_gradient(w, source->node, join_sparse(e, source, g)));
    }
    return TNW_OK;
}

static tnw_status pass_back_recomputed(walk *w, const entry *e) {
    size_t known = w->copies.all.count;
    entry copied = *e;
    copied.node = twi_recomputed(&w->copies, e->node);
    bool ok = copied.node;
    for (size_t n = known; ok && n < w->copies.all.count; n++) {
        const twi_copy *made = w->copies.all.items[n];
        entry *original = entry_of(w, made->node);
        ok = !original ||
             twi_map_put(&w->by_node, (const void *)&made->copy, sizeof(tnw_tensor *), original);
    }
    return ok ? pass_back(w, &copied) : twi_out_of_memory(&w->error);
}

/* Evaluating a loss that was not watched would drop a history which the caller may still need. */
static void pair_with_loss(const entry *e) {
    tnw_tensor *loss = e->node, *g = e->gradient;
    if (loss->numel == 1 && loss->handles && twi_is_watched(loss) && !loss->partner &&
        !g->partner && g->serial > loss->serial) {
        loss->partner = g;
        g->partner = loss;
    }
}

/* Gives the gradient the outputs' guards. It may be the caller's own cotangent, so they go on a
 * view. */
static tnw_tensor *guarded(tnw_tensor *g, tnw_tensor *const *outputs, int count) {
    tnw_tensor *result = g;
    twi_view dense = twi_dense_view(&g->shape);
    for (int i = 0; i < count; i++) {
        if (!outputs[i]->guard || outputs[i]->guard == g->guard || outputs[i]->graph != g->graph)
            continue;
        if (result == g)
            result = twi_viewed(g, &g->shape, &dense);
        if (!twi_failed(result) && !twi_add_guard(result, outputs[i]->guard))
            return twi_error_tensor(twi_context_of(g), &twi_no_memory);
    }
    return result;
}

/* Gives each further context on the way a scope for the results that the walk makes there. */
static tnw_status enter_contexts(walk *w, const tnw_context *home) {
    for (size_t i = 0; i < w->entries.count; i++) {
        tnw_context *ctx = twi_context_of(w->entries.items[i]->node);
        bool entered = ctx == home;
        for (size_t s = 0; s < w->elsewhere.count; s++)
            entered |= w->elsewhere.items[s].ctx == ctx;
        if (entered)
            continue;
        if (!TWI_RESERVE(w->elsewhere, w->elsewhere.count + 1))
            return twi_out_of_memory(&w->error);
        w->elsewhere.items[w->elsewhere.count++] = tnw_scope_begin(ctx);
    }
    return TNW_OK;
}

static tnw_status differentiate(walk *w, tnw_tensor *const *outputs, tnw_tensor *const *cotangents,
                                int output_count, tnw_tensor *const *inputs, int input_count,
                                tnw_tensor **grads) {
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("grad", outputs, output_count, &ctx, &w->error));
    TWI_TRY(twi_check_tensors("grad", cotangents, output_count, &ctx, &w->error));
    TWI_TRY(twi_check_tensors("grad", inputs, input_count, &ctx, &w->error));
    if (input_count && !grads)
        return twi_fail(&w->error, TNW_ERROR_VALUE, "grad: the list for the gradients is NULL");
    TWI_TRY(note_inputs(w, inputs, input_count));
    if (output_count && w->oldest_unwatched != UINT64_MAX && twi_context_of(outputs[0]) != ctx)
        return twi_fail(&w->error, TNW_ERROR_VALUE,
                        "grad: the tensors belong to different contexts or devices; watch the "
                        "inputs before they move");
    TWI_TRY(collect(w, outputs, output_count));
    TWI_TRY(enter_contexts(w, ctx));
    mark_on_the_way(w, outputs, output_count);
    TWI_TRY(check_history(w));
    for (int i = 0; i < output_count; i++)
        TWI_TRY(add_gradient(w, outputs[i], cotangents[i]));
    for (size_t i = w->entries.count; i-- > 0;) {
        const entry *e = w->entries.items[i];
        if (!e->gradient)
            continue;
        pair_with_loss(e);
        TWI_TRY((twi_is_rematerialised(e->node) ? pass_back_recomputed : pass_back)(w, e));
    }
    for (int i = 0; i < input_count; i++) {
        tnw_tensor *g = entry_of(w, inputs[i])->gradient;
        g = g ? tnw_cast(g, inputs[i]->dtype)
              : twi_const(ctx, inputs[i]->dtype, &inputs[i]->shape, 0);
        grads[i] = guarded(g, outputs, output_count);
    }
    return twi_check_tensors("grad", grads, input_count, &ctx, &w->error);
}

tnw_status tnw_vjp(tnw_tensor *const *outputs, tnw_tensor *const *cotangents, int output_count,
                   tnw_tensor *const *inputs, int input_count, tnw_tensor **grads) {
    walk w = {.oldest = UINT64_MAX, .oldest_unwatched = UINT64_MAX};
    tnw_context *ctx = inputs && input_count > 0 ? twi_context_of(inputs[0]) : NULL;
    if (!ctx && outputs && output_count > 0)
        ctx = twi_context_of(outputs[0]);
    tnw_scope scope = tnw_scope_begin(ctx);
    size_t idle = 0, *busy = scope.ctx ? &twi_graph_of(ctx)->busy : &idle;
    ++*busy;
    tnw_status status =
        differentiate(&w, outputs, cotangents, output_count, inputs, input_count, grads);
    --*busy;
    for (size_t i = 0; i < w.elsewhere.count; i++)
        tnw_scope_end(w.elsewhere.items[i]);
    for (size_t i = 0; i < w.entries.count; i++)
        twi_unref(w.entries.items[i]->node);
    free(w.elsewhere.items);
    free((void *)w.pending.items);
    free((void *)w.entries.items);
    twi_copies_free(&w.copies);
    twi_map_free(&w.by_node);
    twi_arena_free(&w.arena);
    twi_scope_return_all(scope, grads, grads, input_count, status == TNW_OK ? NULL : &w.error);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &w.error);
}

tnw_status tnw_grad(tnw_tensor *loss, tnw_tensor *const *inputs, int count, tnw_tensor **grads) {
    tnw_scope scope = twi_enter(loss);
    tnw_tensor *seed = twi_bad_inputs("grad", &loss, 1);
    if (!seed && (loss->numel != 1 || !twi_carries_gradient(loss)))
        seed = twi_refuse(scope.ctx, loss->numel != 1 ? TNW_ERROR_VALUE : TNW_ERROR_TYPE,
                          "grad: the loss must be one float, not %s %s",
                          tnw_dtype_name(loss->dtype), TWI_SHOW(&loss->shape));
    if (!seed)
        seed = twi_const(scope.ctx, TNW_F32, &loss->shape, 1);
    twi_ref(seed);
    tnw_scope_end(scope);
    tnw_status status = tnw_vjp(&loss, &seed, 1, inputs, count, grads);
    twi_unref(seed);
    return status;
}
