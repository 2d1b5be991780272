/* Makes a recorded program's assignments all or nothing. Each new value is gated: replaced by "the
 * old value if a guard fires, else the new one".
 *
 * Nodes run in the order of their serials, so the serials are changed while the program is planned.
 * The nodes that the guards need come first. Each gated value takes the place of the plain one, so
 * it stays in the same kernel and can still overwrite the old value's buffer. */
#include "ops/ops.h"
#include "runtime/program/program.h"

#include <stdlib.h>

typedef struct twi_gated_node {
    tnw_tensor *node;
    uint64_t serial;   /* its own */
    uint64_t place;    /* the serial of the node that it is to follow, or its own */
    bool early;        /* the guards need it */
    tnw_tensor *gated; /* the gated node that replaces it, or NULL */
} gated_node;

typedef struct twi_swap {
    tnw_tensor **at, *was;
} swap;

/* While nodes are being listed, `scratch` holds a node's number plus 1. */
static gated_node *entry_of(const twi_gating *g, const tnw_tensor *t) {
    return t->scratch ? &g->nodes.items[(uintptr_t)t->scratch - 1] : NULL;
}

static bool list_node(twi_gating *g, tnw_tensor *t) {
    if (!t || t->scratch)
        return true;
    if (!TWI_PUSH(g->nodes, ((gated_node){t, t->serial, t->serial})))
        return false;
    t->scratch = (void *)(uintptr_t)g->nodes.count; /* NOLINT(performance-no-int-to-ptr) */
    return true;
}

/* Lists all that `root` needs and that is not listed yet. */
static bool list_below(twi_gating *g, tnw_tensor *root) {
    size_t next = g->nodes.count;
    bool ok = list_node(g, root);
    for (; ok && next < g->nodes.count; next++) {
        const tnw_tensor *t = g->nodes.items[next].node;
        for (int i = 0; ok && !t->storage && i < t->input_count; i++)
            ok = list_node(g, t->inputs[i]);
    }
    return ok;
}

static bool list_results(twi_gating *g, const tnw_program *program) {
    bool ok = true;
    for (size_t i = 0; ok && i < program->outputs.count; i++)
        ok = list_below(g, program->outputs.items[i].tensor);
    for (size_t i = 0; ok && i < program->variables.count; i++)
        ok = list_below(g, program->variables.items[i].after.tensor);
    return ok;
}

static void clear_marks(const twi_gating *g) {
    for (size_t i = 0; i < g->nodes.count; i++)
        g->nodes.items[i].node->scratch = NULL;
}

static bool swap_in(twi_gating *g, tnw_tensor **at, tnw_tensor *t) {
    if (!TWI_PUSH(g->swaps, ((swap){at, *at})))
        return false;
    *at = t;
    return true;
}

/* Gates one variable. If the guards are computed from its new value, the gating cannot share that
 * value's kernel, and runs last. */
static bool gate_variable(twi_gating *g, twi_variable_use *use, tnw_tensor *guard) {
    tnw_tensor *value = use->after.tensor;
    if (!use->assigned || !value->numel)
        return true;
    size_t first_new = g->nodes.count;
    uint64_t first_serial = value->graph->next_serial;
    tnw_tensor *gated = twi_unless(guard, value, use->before.tensor);
    if (twi_failed(gated) || !list_below(g, gated))
        return false;
    gated->assigned = true;
    entry_of(g, use->before.tensor)->place = 0; /* It may have been made after the value. */
    gated_node *plain = entry_of(g, value);
    if (!plain->early && !plain->gated && value->symbolic) {
        plain->gated = gated;
        for (size_t i = first_new; i < g->nodes.count; i++)
            if (g->nodes.items[i].serial >= first_serial)
                g->nodes.items[i].place = plain->serial;
    }
    return swap_in(g, &use->after.tensor, gated);
}

static bool redirect(twi_gating *g, tnw_tensor **at) {
    const gated_node *entry = entry_of(g, *at);
    return !entry || !entry->gated || swap_in(g, at, entry->gated);
}

static bool redirect_users(twi_gating *g, tnw_program *program, size_t recorded_count) {
    bool ok = true;
    for (size_t n = 0; n < recorded_count; n++) {
        tnw_tensor *t = g->nodes.items[n].node;
        for (int i = 0; ok && i < t->input_count; i++)
            ok = redirect(g, &t->inputs[i]);
    }
    for (size_t i = 0; ok && i < program->outputs.count; i++)
        ok = redirect(g, &program->outputs.items[i].tensor);
    return ok;
}

static int by_place(const void *a, const void *b) {
    const gated_node *first = a, *second = b;
    if (first->early != second->early)
        return first->early ? -1 : 1;
    if (first->place != second->place)
        return first->place < second->place ? -1 : 1;
    return (first->serial > second->serial) - (first->serial < second->serial);
}

static bool rewrite(tnw_program *program, twi_gating *g, tnw_tensor *guard) {
    if (!list_below(g, guard))
        return false;
    for (size_t i = 0; i < g->nodes.count; i++)
        g->nodes.items[i].early = true;
    bool ok = list_results(g, program);
    size_t recorded_count = g->nodes.count;
    for (size_t i = 0; ok && i < program->variables.count; i++)
        ok = gate_variable(g, &program->variables.items[i], guard);
    return ok && redirect_users(g, program, recorded_count);
}

tnw_status twi_gate(tnw_program *program, twi_gating *g, twi_error *error) {
    tnw_tensor *given = program->input_guard.tensor, *own = program->guard.tensor;
    /* The two guards are in other buffers at each run. Storing their maximum in a fixed buffer lets
     * the updates reuse their bind groups. */
    tnw_tensor *guard = twi_stored(tnw_maximum(own ? own : given, given));
    bool ok = !twi_failed(guard) && rewrite(program, g, guard);
    clear_marks(g);
    if (!ok)
        return twi_out_of_memory(error);
    qsort(g->nodes.items, g->nodes.count, sizeof(gated_node), by_place);
    for (size_t i = 0; i < g->nodes.count; i++)
        g->nodes.items[i].node->serial = i;
    return TNW_OK;
}

void twi_ungate(twi_gating *g) {
    for (size_t i = g->swaps.count; i-- > 0;)
        *g->swaps.items[i].at = g->swaps.items[i].was;
    for (size_t i = 0; i < g->nodes.count; i++)
        g->nodes.items[i].node->serial = g->nodes.items[i].serial;
    free(g->swaps.items);
    free(g->nodes.items);
}

tnw_status twi_drop_rules(tnw_program *program, twi_error *error) {
    twi_gating g = {0};
    bool ok = list_results(&g, program);
    clear_marks(&g);
    for (size_t i = 0; i < g.nodes.count; i++)
        if (g.nodes.items[i].node->symbolic)
            twi_drop_rule(g.nodes.items[i].node);
    free(g.nodes.items);
    return ok ? TNW_OK : twi_out_of_memory(error);
}
