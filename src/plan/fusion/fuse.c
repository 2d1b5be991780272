/* Decides which nodes are stored. Every other node is worked out inside the kernels that use it.
 *
 * Nodes are visited from the results back to the inputs, so each is met with all its uses known. */
#include "plan/access.h"
#include "plan/family.h"
#include "plan/fusion/group.h"
#include "plan/oversize/oversize.h"

#include <stdlib.h>

typedef struct visit {
    twi_value *uses;

    uint32_t *output_slots; /* of a call: for each output, its slot plus 1, or 0 */
    size_t edges;           /* references from other nodes of this plan */
    size_t hidden_edges;    /* the same, as hidden inputs */
    /* Of the elementwise work below this node, counted back to stored tensors. */
    int cost, large_inputs;
    bool over_reduction;
    bool after_reduction; /* even one whose result is broadcast, as a norm's is */
    /* The same work as a matmul's operand: its ops and loads, or COSTLY if it cannot be one; and
     * the bytes that those loads take for each element. */
    int operand_length;
    float operand_bytes;
    bool is_root;
    /* Of the time after the plan has run. */
    bool held;       /* by a handle or by another part of the graph */
    bool reachable;  /* by those or by a scope */
    bool asked_anew; /* needed by a node that no earlier evaluation worked out */
} visit;

typedef struct fuser {
    twi_plan *plan;
    twi_fusion fusion;
    TWI_VECTOR(tnw_tensor *) nodes;
    twi_group *groups;
    size_t products; /* visited so far */
} fuser;

enum { COSTLY = 1000 };

static visit *visit_of(const tnw_tensor *node) { return node->scratch; }
static twi_value **uses_of(tnw_tensor *node) { return &visit_of(node)->uses; }

/* The inputs that evaluation has to look at. */
static int live_inputs(const tnw_tensor *node) { return node->storage ? 0 : node->input_count; }

static bool meet(fuser *f, tnw_tensor *node) {
    if (node->scratch)
        return true;
    visit *v = twi_arena_alloc(&f->fusion.arena, sizeof *v);
    if (!v || !TWI_PUSH(f->nodes, node))
        return false;
    node->scratch = v;
    return true;
}

static bool meet_root(fuser *f, tnw_tensor *node) {
    if (node->storage || node->numel == 0)
        return true;
    if (!meet(f, node))
        return false;
    visit_of(node)->is_root = true;
    return true;
}

static bool brings_loss(const fuser *f, const tnw_tensor *node) {
    const tnw_tensor *loss = node->partner;
    return loss && loss->serial < node->serial && loss->handles && !loss->symbolic &&
           !f->plan->recorded;
}

/* Lists the nodes in the order in which they were made, which is also the order of running. */
static bool collect(fuser *f, tnw_tensor *const *roots, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!meet_root(f, roots[i]))
            return false;
    for (size_t i = 0; i < f->nodes.count; i++) {
        tnw_tensor *node = f->nodes.items[i];
        if (brings_loss(f, node) && !meet_root(f, node->partner))
            return false;
        for (int input = 0; input < live_inputs(node); input++) {
            if (!meet(f, node->inputs[input]))
                return false;
            visit_of(node->inputs[input])->edges++;
        }
    }
    for (size_t i = 0; i < f->nodes.count; i++) {
        const tnw_tensor *node = f->nodes.items[i];
        for (int h = 0; h < node->hidden_count && !node->storage; h++)
            if (node->inputs[node->input_count + h]->scratch)
                visit_of(node->inputs[node->input_count + h])->hidden_edges++;
    }
    if (f->nodes.count)
        qsort((void *)f->nodes.items, f->nodes.count, sizeof(tnw_tensor *), twi_by_serial);
    return true;
}

static void estimate_cost(const tnw_tensor *node) {
    visit *v = visit_of(node);
    bool transparent = !node->storage && twi_is_transparent(node);
    if (node->storage || node->stays || twi_is_always_stored(node)) {
        v->large_inputs = 1;
    } else if (node->kind == TWI_NODE_PAD) {
        v->cost = v->large_inputs = 1; /* Its input is stored. */
    } else if (node->kind == TWI_NODE_REDUCE || node->kind == TWI_NODE_MATMUL) {
        v->cost = COSTLY;
        v->large_inputs = 1;
        v->over_reduction = v->after_reduction = node->kind == TWI_NODE_REDUCE;
    } else {
        for (int i = 0; i < node->input_count; i++) {
            const visit *input = visit_of(node->inputs[i]);
            bool small = node->inputs[i]->numel * 4 <= node->numel;
            /* A costly input is stored anyway if it is shared or broadcast. */
            bool stored = input->cost >= COSTLY && (small || input->edges > 1);
            v->cost += stored ? 0 : input->cost;
            v->large_inputs += small ? 0 : stored ? 1 : input->large_inputs;
            v->over_reduction |= input->over_reduction && !small;
            v->after_reduction |= input->after_reduction && (small || !stored);
        }
        v->cost = (int)twi_min(v->cost + (node->input_count && !transparent), COSTLY);
        v->large_inputs = (int)twi_min(v->large_inputs, COSTLY);
    }
}

/* Whether the op takes a few instructions at most. */
static bool is_light(const tnw_tensor *node) {
    if (node->kind != TWI_NODE_OP)
        return node->kind == TWI_NODE_CAST || node->kind == TWI_NODE_BITS;
    return node->op == TWI_OP_DIV ||
           (twi_ops[node->op].rule != TWI_RULE_FLOAT && node->op != TWI_OP_POW &&
            node->op != TWI_OP_FLOOR_DIVIDE && node->op != TWI_OP_REMAINDER);
}

/* Ops that follow a reduction or a product are left to that kernel's epilogue. */
static void estimate_operand(const tnw_tensor *node) {
    visit *v = visit_of(node);
    if (twi_is_constant(node))
        return;
    if (node->storage || twi_is_always_stored(node) || node->kind == TWI_NODE_PAD) {
        v->operand_length = 1;
        v->operand_bytes = (float)twi_dtype(node->dtype)->block_bytes;
        return;
    }
    v->operand_length = twi_is_transparent(node) ? 0 : is_light(node) ? 1 : COSTLY;
    for (int i = 0; i < node->input_count; i++) {
        const visit *input = visit_of(node->inputs[i]);
        float share = (float)twi_min(node->inputs[i]->numel, node->numel) / (float)node->numel;
        v->operand_length = (int)twi_min(v->operand_length + input->operand_length, COSTLY);
        v->operand_bytes += input->operand_bytes * share;
    }
}

/* Each tile of a product works its operands out anew. That pays if it has few tiles, or if it saves
 * storing narrow data in a wide dtype. */
static bool suits_operand(const tnw_tensor *node, const twi_value *use) {
    enum { LONGEST = 12, LONGEST_PACKED = 20, LITTLE_REUSE = 1024 };
    const visit *v = visit_of(node);
    if (node->kind == TWI_NODE_PAD || twi_is_transparent(node))
        return true;
    if (v->operand_length > (v->operand_bytes < 1 ? LONGEST_PACKED : LONGEST) ||
        v->operand_bytes == 0)
        return false;
    float stored_bytes = (float)twi_dtype(node->dtype)->block_bytes;
    return v->operand_bytes < 0.75f * stored_bytes ||
           (v->operand_bytes < 6 && use->group->reuse[use->operand - 1] <= LITTLE_REUSE);
}

/* Each workgroup works the vector out anew. That pays only where it saves a dispatch, so not for
 * what can end the kernel of a reduction or a product. */
static bool suits_vector(const tnw_tensor *node) {
    enum { LONGEST = 12 };
    const visit *v = visit_of(node);
    return twi_is_transparent(node) ||
           ((node->kind == TWI_NODE_OP || node->kind == TWI_NODE_CAST) && v->cost <= LONGEST &&
            v->large_inputs && !v->after_reduction);
}

/* Working it out again moves no more memory than loading it would. A mask that is spread from small
 * tensors, as one of labels is, moves none. */
static bool is_cheap(const tnw_tensor *node) {
    const visit *v = visit_of(node);
    return v->cost <= (node->dtype == TNW_BOOL && !v->large_inputs ? 12 : 4) &&
           v->large_inputs <= 1;
}

static bool is_spread_widely(const twi_value *use) {
    int64_t points = twi_role_size(&use->group->space, TWI_ROLE_OUTER);
    double all = (double)points * (double)twi_role_size(&use->group->space, TWI_ROLE_INNER);
    return all >= 1 << 20 && all >= 8.0 * (double)use->node->numel;
}

/* Whether the use repeats the node along other dimensions than its kernel reduces. A reduction
 * under the node cannot join that kernel, so the ops after it are better done once, in its own. */
static bool is_spread_across_rows(const twi_value *use) {
    const twi_space *space = &use->group->space;
    unsigned repeated = ((1u << space->count) - 1) & ~twi_stride_mask(space, &use->access);
    return use->group->family == TWI_FAMILY_REDUCE && use->node->numel >= 1 << 16 &&
           repeated & ~twi_role_mask(space, TWI_ROLE_INNER);
}

/* The elements under a view, unless they were in memory before the plan. */
static int64_t temporary_elements(const tnw_tensor *node) {
    while (!node->storage && twi_is_transparent(node))
        node = node->inputs[0];
    return node->storage || !node->input_count ? 0 : node->numel;
}

/* Whether a product or a reduction would keep much larger inputs alive through other products, if
 * it waited for its use. A weight's gradient would so wait for the optimiser. */
static bool is_used_much_later(const fuser *f, const twi_value *use) {
    enum { MOST_PASSED = 2, LARGE = 1 << 15 };
    const tnw_tensor *node = use->node;
    if ((node->kind != TWI_NODE_MATMUL && node->kind != TWI_NODE_REDUCE) ||
        f->products - use->group->products_after <= MOST_PASSED)
        return false;
    int64_t kept = 0;
    for (int i = 0; i < node->input_count; i++)
        kept += temporary_elements(node->inputs[i]);
    return kept >= twi_max(LARGE, 2 * node->numel);
}

static bool should_store(fuser *f, const tnw_tensor *node) {
    const visit *v = visit_of(node);
    bool transparent = twi_is_transparent(node);
    if (node->kind == TWI_NODE_UNSET) /* It has no values. */
        return false;
    if (v->is_root || node->stays || twi_is_always_stored(node) ||
        (f->plan->unfused && !transparent))
        return true;
    if (node->ends_region && v->held && !f->plan->recorded) /* Nothing under it will be kept. */
        return true;
    /* Without this, a loop that reads a little of its state each time would redo all its steps. */
    if (!f->plan->recorded && node->computed && v->reachable && v->asked_anew &&
        node->kind != TWI_NODE_VIEW && v->large_inputs && v->cost)
        return true;
    /* A product that is read in two ways is stored, so the ops after it may as well be its
     * epilogue. */
    int count = 0, most_uses = v->cost >= COSTLY && !v->over_reduction ? 1 : 2;
    for (const twi_value *use = v->uses; use; use = use->next_use) {
        bool in_vector = use->need == TWI_NEED_VECTOR;
        bool in_operand = in_vector || use->need == TWI_NEED_OPERAND;
        if (in_operand && !(in_vector ? suits_vector(node) : suits_operand(node, use)))
            return true;
        bool repeats =
            ++count > most_uses || use->group != v->uses->group ||
            (v->over_reduction ? is_spread_across_rows(use) : is_spread_widely(use) && !in_operand);
        if ((repeats && !transparent && !is_cheap(node)) || is_used_much_later(f, use))
            return true;
    }
    for (twi_value *use = v->uses; use; use = use->next_use) {
        int siblings = 0;
        for (const twi_value *other = use->group->values; other && count > 1; other = other->next)
            siblings += other != use && other->pending && other->node == node;
        if (!twi_can_inline(&f->fusion, use, siblings))
            return true;
    }
    return false;
}

static twi_group *open_group(fuser *f, tnw_dtype dtype, uint32_t slot, const twi_shape *shape,
                             const twi_view *store) {
    twi_group *group = twi_arena_alloc(&f->fusion.arena, sizeof *group);
    if (!group) {
        f->fusion.failed = true;
        return NULL;
    }
    group->space = twi_space_of(shape);
    group->store = twi_access_of(shape, store);
    group->output = (twi_binding){slot, dtype, 0, 0};
    group->products_after = f->products;
    group->next = f->groups;
    f->groups = group;
    return group;
}

static twi_value *request_whole(fuser *f, twi_group *group, tnw_tensor *node) {
    twi_view dense = twi_dense_view(&node->shape);
    twi_access access = twi_access_of(&node->shape, &dense);
    return group ? twi_request(&f->fusion, group, node, &access, TWI_NEED_VALUE) : NULL;
}

/* A group that fills a slot with `source`. Gives its result, still pending. */
static twi_value *open_whole(fuser *f, tnw_dtype dtype, uint32_t slot, tnw_tensor *source) {
    twi_view dense = twi_dense_view(&source->shape);
    twi_value *result =
        request_whole(f, open_group(f, dtype, slot, &source->shape, &dense), source);
    if (result)
        result->group->owns_output = true;
    return result;
}

/* Fills a slot that the next kernel to run changes in part. */
static void open_seed(fuser *f, tnw_dtype dtype, uint32_t slot, tnw_tensor *source) {
    twi_value *seed = source->kind == TWI_NODE_UNSET ? NULL : open_whole(f, dtype, slot, source);
    if (seed)
        seed->group->seeds = true;
}

static void open_scatter(fuser *f, tnw_tensor *node, uint32_t slot) {
    tnw_tensor *values = node->inputs[1];
    twi_group *group = open_group(f, node->dtype, slot, &values->shape, &node->view);
    if (!request_whole(f, group, values))
        return;
    group->adds = node->adds;
    group->keeps_largest = node->keeps_largest;
    group->distinct = node->distinct && !f->fusion.may_cut;
    twi_value *index = node->input_count > 2 ? request_whole(f, group, node->inputs[2]) : NULL;
    if (index)
        group->store.index = index->number;
    open_seed(f, node->dtype, slot, node->inputs[0]);
}

static twi_group *open_opaque(fuser *f, tnw_tensor *node, twi_family_id family, uint32_t slot) {
    twi_group *group = open_group(f, node->dtype, slot, &(twi_shape){0}, &(twi_view){0});
    if (group) {
        group->opaque = node;
        group->family = family;
    }
    return group;
}

static void open_family_kernel(fuser *f, tnw_tensor *node, uint32_t slot) {
    const twi_family *family = twi_families[node->kernel.family];
    twi_group *group = open_opaque(f, node, node->kernel.family, slot);
    if (!group)
        return;
    group->space = family->space(node);
    group->store = family->access(node, 0);
    for (int i = 0; i < node->input_count; i++) {
        twi_access access = family->access(node, 1 + i);
        twi_request(&f->fusion, group, node->inputs[i], &access, TWI_NEED_INPUT);
    }
}

static uint32_t *output_slots(fuser *f, const tnw_tensor *call) {
    visit *v = visit_of(call);
    if (!v->output_slots)
        v->output_slots =
            twi_arena_alloc(&f->fusion.arena, TWI_MAX_CALL_TENSORS * sizeof(uint32_t));
    f->fusion.failed |= !v->output_slots;
    return v->output_slots;
}

/* Its outputs have had their turn, so those that are wanted have slots. */
static tnw_status open_call(fuser *f, tnw_tensor *node, twi_error *error) {
    twi_call *call = node->call;
    uint32_t *slots = output_slots(f, node);
    twi_group *group = open_opaque(f, node, call->family, 0);
    if (!slots || !group || !TWI_PUSH(f->plan->calls, call))
        return twi_out_of_memory(error);
    call->refs++;
    group->output_slots = slots;
    for (int i = 0; i < call->read_count; i++)
        twi_request(&f->fusion, group, node->inputs[i], &group->store, TWI_NEED_INPUT);
    for (int i = 0; i < call->output_count; i++) {
        const twi_call_output *output = &call->outputs[i];
        if (slots[i]-- == 0)
            TWI_TRY(twi_plan_add_slot(f->plan, twi_device_bytes(output->dtype, output->numel),
                                      &slots[i], error));
        if (output->seed >= 0)
            open_seed(f, output->dtype, slots[i], node->inputs[output->seed]);
    }
    return f->fusion.failed ? twi_out_of_memory(error) : TNW_OK;
}

static void open_kernel(fuser *f, tnw_tensor *node, uint32_t slot) {
    if (node->kind == TWI_NODE_KERNEL) {
        open_family_kernel(f, node, slot);
        return;
    }
    if (node->kind == TWI_NODE_OUTPUT) {
        uint32_t *slots = output_slots(f, node->inputs[0]);
        if (slots)
            slots[node->output] = slot + 1;
        return;
    }
    if (node->kind == TWI_NODE_SCATTER) {
        open_scatter(f, node, slot);
        return;
    }
    twi_value *result = open_whole(f, node->dtype, slot, node);
    /* The check cannot fail in a new group, but it makes the cuts that the node needs. */
    if (result && (twi_is_constant(node) || twi_can_inline(&f->fusion, result, 0)))
        twi_inline(&f->fusion, result);
}

/* Inlines the node in its uses, or makes them loads. */
static void serve_uses(fuser *f, tnw_tensor *node, bool stored, uint32_t slot) {
    twi_value *next = visit_of(node)->uses;
    visit_of(node)->uses = NULL;
    while (next && !f->fusion.failed) {
        twi_value *use = next;
        next = use->next_use;
        if (twi_is_constant(node) ? use->need != TWI_NEED_VALUE : stored)
            twi_load(use, slot);
        else
            twi_inline(&f->fusion, use);
    }
}

static bool constant_needs_memory(const visit *v) {
    for (const twi_value *use = v->uses; use; use = use->next_use)
        if (use->need != TWI_NEED_VALUE)
            return true;
    return v->is_root;
}

static tnw_status visit_input(fuser *f, tnw_tensor *node, twi_error *error) {
    uint32_t slot;
    TWI_TRY(twi_plan_add_slot(f->plan, twi_device_bytes(node->dtype, node->numel), &slot, error));
    twi_slot *input = &f->plan->slots.items[slot];
    input->is_input = true;
    if (node->symbolic) {
        input->per_run = true;
        input->expendable = node->replaced;
        if (!TWI_PUSH(f->plan->stand_ins, ((twi_result_slot){node, slot})))
            return twi_out_of_memory(error);
    } else {
        input->expendable = !f->plan->recorded && !visit_of(node)->reachable &&
                            twi_storage_is_private(node->storage);
        input->storage = twi_storage_retain(node->storage);
    }
    serve_uses(f, node, true, slot);
    return TNW_OK;
}

static void pass_on_reach(const tnw_tensor *node, bool kept) {
    const visit *v = visit_of(node);
    bool cut_off = kept && !twi_is_watched(node);
    for (int i = 0; i < node->input_count + node->hidden_count; i++) {
        visit *input = visit_of(node->inputs[i]);
        if (!input)
            continue;
        input->held |= v->held && !cut_off;
        input->reachable |= v->reachable && !cut_off;
        input->asked_anew |=
            !node->computed || (v->asked_anew && !kept && twi_is_transparent(node));
    }
}

static tnw_status visit_node(fuser *f, tnw_tensor *node, twi_error *error) {
    visit *v = visit_of(node);
    v->held |= v->is_root || node->refs > v->edges + v->hidden_edges + node->scoped;
    v->reachable |= v->held || node->scoped;
    if (node->storage)
        return visit_input(f, node, error);
    if (node->kind == TWI_NODE_CALL) {
        pass_on_reach(node, false);
        return open_call(f, node, error);
    }
    bool stored = twi_is_constant(node) ? constant_needs_memory(v) : should_store(f, node);
    /* What only a scope holds is most often a temporary, so it is kept once it is needed twice. */
    bool kept =
        f->plan->recorded ? v->is_root : stored && (v->held || (v->reachable && node->computed));
    kept &= !node->region || v->is_root || node->handles || node->variables; /* see tnw_remat */
    uint32_t slot = 0;
    if (stored)
        TWI_TRY(
            twi_plan_add_slot(f->plan, twi_device_bytes(node->dtype, node->numel), &slot, error));
    serve_uses(f, node, stored, slot);
    if (stored) {
        f->plan->slots.items[slot].kept = kept;
        f->plan->slots.items[slot].assigned = node->assigned;
        open_kernel(f, node, slot);
    }
    pass_on_reach(node, kept);
    f->products += node->kind == TWI_NODE_MATMUL;
    bool noted = kept ? TWI_PUSH(f->plan->kept, ((twi_result_slot){node, slot}))
                      : !v->reachable || TWI_PUSH(f->plan->passed, node);
    return noted && !f->fusion.failed ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status describe_groups(fuser *f, twi_error *error) {
    for (const twi_group *group = f->groups; group; group = group->next) {
        twi_step step = {twi_group_kernel(group, &f->plan->arena), NULL, group->seeds};
        if (!step.kernel || !TWI_PUSH(f->plan->steps, step))
            return twi_out_of_memory(error);
        step.kernel->half_precision = f->plan->half_precision;
        step.kernel->int8_activations = f->plan->int8_activations;
    }
    return TNW_OK;
}

/* No element takes more than 4 bytes, which settles it for most nodes. */
static bool is_past_a_binding(const twi_plan *plan, const tnw_tensor *node) {
    int64_t limit = twi_binding_limit(plan);
    return node->numel > limit / 4 && twi_device_bytes(node->dtype, node->numel) > limit;
}

tnw_status twi_fuse(twi_plan *plan, tnw_tensor *const *roots, size_t count, twi_error *error) {
    int buffers = (int)twi_min(plan->backend->info.max_storage_buffers, TWI_MAX_FUSED_BUFFERS);
    fuser f = {plan, {.uses_of = uses_of, .max_inputs = buffers - 1}, {0}, NULL};
    f.fusion.binding_bytes = twi_binding_limit(plan);
    f.fusion.saves_dispatches = plan->backend->info.kind != TNW_DEVICE_CPU;
    tnw_status status = collect(&f, roots, count) ? TNW_OK : twi_out_of_memory(error);
    for (size_t i = 0; i < f.nodes.count && status == TNW_OK; i++) {
        const tnw_tensor *node = f.nodes.items[i];
        estimate_cost(node);
        estimate_operand(node);
        f.fusion.may_cut |= is_past_a_binding(plan, node);
    }
    for (size_t i = f.nodes.count; i-- > 0 && status == TNW_OK;)
        status = visit_node(&f, f.nodes.items[i], error);
    if (status == TNW_OK)
        status = describe_groups(&f, error);
    for (size_t i = 0; i < f.nodes.count; i++)
        f.nodes.items[i]->scratch = NULL;
    free((void *)f.nodes.items);
    twi_arena_free(&f.fusion.arena);
    return status;
}
