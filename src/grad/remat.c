/* Rematerialisation. A region is the nodes between a mark and the outputs given with it. The
 * backward walk copies them, so the originals die with the forward pass. As the copies have the
 * same inputs, they draw the same random numbers, and nothing is assigned twice.
 *
 * A node points at the mark of its innermost region, and a mark at that of the region around it,
 * which is older. A region's copy takes its inputs from the copy of the region around it. */
#include "grad/remat.h"

#include <stdlib.h>

enum { MOST_NESTED = 64, KEY_BYTES = 2 * sizeof(tnw_tensor *) };

/* ---- Marking ---- */

tnw_tensor *tnw_remat_begin(tnw_context *ctx) {
    tnw_tensor *mark = twi_const(ctx, TNW_BOOL, &(twi_shape){0}, 0);
    if (!twi_failed(mark))
        mark->begins_region = true;
    return mark;
}

/* A variable's value is kept anyway. */
static bool belongs(const tnw_tensor *t, const tnw_tensor *mark) {
    return t->graph == mark->graph && t->serial > mark->serial && t->input_count && !t->assigned &&
           !t->variables;
}

/* False if regions nest too deeply. */
static bool enclose(tnw_tensor *t, tnw_tensor *mark) {
    t->last_mark = mark->serial + 1;
    for (int depth = 0; t->region; t = t->region)
        if (t->region->serial <= mark->serial)
            return true;
        else if (++depth == MOST_NESTED)
            return false;
    t->region = twi_ref(mark);
    return true;
}

static tnw_status mark_below(tnw_tensor *output, tnw_tensor *mark, twi_error *error) {
    TWI_VECTOR(tnw_tensor *) pending = {0};
    bool fits = TWI_PUSH(pending, output), shallow = true;
    while (fits && shallow && pending.count) {
        tnw_tensor *t = pending.items[--pending.count];
        if (!belongs(t, mark) || t->last_mark == mark->serial + 1)
            continue;
        shallow = enclose(t, mark);
        for (int i = 0; fits && i < t->input_count + t->hidden_count; i++)
            fits = TWI_PUSH(pending, t->inputs[i]);
    }
    free((void *)pending.items);
    if (!shallow)
        return twi_fail(error, TNW_ERROR_VALUE, "remat: it nests over %d deep", MOST_NESTED);
    return fits ? TNW_OK : twi_out_of_memory(error);
}

tnw_tensor *tnw_remat(tnw_tensor *output, tnw_tensor *mark) {
    TWI_REQUIRE("remat", output, mark);
    if (!mark->begins_region)
        return twi_refuse(twi_context_of(mark), TNW_ERROR_VALUE,
                          "remat: the mark must come from tnw_remat_begin");
    if (!twi_carries_gradient(output) || !belongs(output, mark))
        return twi_result(output);
    twi_error error;
    if (mark_below(output, mark, &error) != TNW_OK)
        return twi_error_tensor(twi_context_of(mark), &error);
    tnw_tensor *t =
        twi_node(twi_context_of(mark), TWI_NODE_CAST, output->dtype, &output->shape, &output, 1);
    if (!twi_failed(t)) {
        t->rule = (twi_rule_of_gradient){.passes = true};
        t->ends_region = true;
    }
    return t;
}

/* ---- Copying ---- */

/* The innermost region that holds the node, and is or holds `region`; or NULL. */
static tnw_tensor *shared_region(const tnw_tensor *node, tnw_tensor *region) {
    tnw_tensor *own =
        twi_is_rematerialised(node) && node->graph == region->graph ? node->region : NULL;
    while (own && region && own != region)
        if (own->serial > region->serial)
            own = own->region;
        else
            region = region->region;
    return own == region ? own : NULL;
}

static twi_copy *find(const twi_copies *c, tnw_tensor *node, tnw_tensor *region) {
    return twi_map_get(&c->by_key, &(twi_copy){node, region}, KEY_BYTES);
}

/* Lists what the copy of `region` needs for the node, unless that is the node itself. */
static bool ask_for(twi_copies *c, tnw_tensor *node, tnw_tensor *region) {
    region = shared_region(node, region);
    if (!region || find(c, node, region))
        return true;
    twi_copy *wanted = twi_arena_alloc(&c->arena, sizeof *wanted);
    if (!wanted || !TWI_PUSH(c->all, wanted))
        return false;
    *wanted = (twi_copy){twi_ref(node), region};
    return twi_map_put(&c->by_key, wanted, KEY_BYTES, wanted);
}

static bool make(twi_copies *c, twi_copy *wanted) {
    const tnw_tensor *node = wanted->node;
    size_t count = (size_t)node->input_count + (size_t)node->hidden_count;
    tnw_tensor **inputs = (tnw_tensor **)twi_arena_alloc(&c->arena, count * sizeof(tnw_tensor *));
    for (size_t i = 0; inputs && i < count; i++) {
        tnw_tensor *region = shared_region(node->inputs[i], wanted->region);
        inputs[i] = region ? find(c, node->inputs[i], region)->copy : node->inputs[i];
    }
    wanted->copy = inputs ? twi_copy_node(wanted->node, inputs) : NULL;
    return wanted->copy && !twi_failed(wanted->copy);
}

static int by_serial(const void *a, const void *b) {
    return twi_by_serial((const void *)&(*(twi_copy *const *)a)->node,
                         (const void *)&(*(twi_copy *const *)b)->node);
}

tnw_tensor *twi_recomputed(twi_copies *c, tnw_tensor *node) {
    size_t first = c->all.count;
    bool ok = ask_for(c, node, node->region);
    for (size_t n = first; ok && n < c->all.count; n++) {
        twi_copy wanted = *c->all.items[n];
        for (int i = 0; ok && i < wanted.node->input_count + wanted.node->hidden_count; i++)
            ok = ask_for(c, wanted.node->inputs[i], wanted.region);
    }
    if (ok)
        qsort((void *)(c->all.items + first), c->all.count - first, sizeof(twi_copy *), by_serial);
    for (size_t n = first; ok && n < c->all.count; n++)
        ok = make(c, c->all.items[n]);
    return ok ? find(c, node, node->region)->copy : NULL;
}

void twi_copies_free(twi_copies *c) {
    for (size_t n = 0; n < c->all.count; n++)
        twi_unref(c->all.items[n]->node);
    free((void *)c->all.items);
    twi_map_free(&c->by_key);
    twi_arena_free(&c->arena);
}
