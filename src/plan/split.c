/* Runs a long reduction or matmul as partial results over pieces of its inner range, and then a
 * reduction of those. The order of the sums is fixed, so results repeat. */
#include "plan/family.h"
#include "plan/oversize/oversize.h"

/* Numbers the points beside the inner dimensions, row-major. */
static twi_access over_results(const twi_space *space) {
    return twi_packed_access(space, ~twi_role_mask(space, TWI_ROLE_INNER));
}

/* The kernel as far as its anchor, which it stores in `partials`. */
static twi_kernel *first_pass(twi_plan *plan, const twi_kernel *kernel, twi_binding partials) {
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    draft.result = twi_kernel_anchor(kernel);
    draft.output = partials;
    draft.accesses[0] = over_results(&kernel->space);
    draft.kernel.owns_output = false;
    draft.kernel.split_stride = twi_result_count(&kernel->space);
    return twi_bound_kernel(plan, &draft);
}

/* The kernel with its anchor replaced by a reduction over `pieces` partial results. */
static twi_kernel *second_pass(twi_plan *plan, const twi_kernel *kernel, twi_binding partials,
                               int64_t pieces) {
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    twi_space *space = &draft.kernel.space;
    twi_access access = over_results(space);
    for (int d = 0; d < TWI_MAX_DIMS; d++)
        if (space->role[d] == TWI_ROLE_INNER)
            space->extent[d] = 1;
        else
            space->role[d] = TWI_ROLE_OUTER;
    space->extent[space->count - 1] = pieces;
    access.stride[space->count - 1] = twi_result_count(space);
    twi_instr load = {TWI_INSTR_LOAD, .dtype = (uint8_t)partials.dtype, .bits = partials.slot};
    uint8_t loaded = (uint8_t)twi_draft_add(&draft, load, &access);
    twi_instr *anchor = &draft.instrs[twi_kernel_anchor(kernel)];
    uint8_t op = (uint8_t)twi_fold_op(anchor);
    *anchor = (twi_instr){TWI_INSTR_REDUCE, op, anchor->dtype, 1, {loaded}};
    draft.kernel.family = TWI_FAMILY_REDUCE;
    return twi_bound_kernel(plan, &draft);
}

static bool can_split(const twi_kernel *kernel) {
    return twi_kernel_anchor(kernel) >= 0 && !twi_revisits_rows(kernel);
}

static tnw_status add_step(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    if (!twi_binds_whole_slots(plan, kernel))
        return twi_add_windowed_step(plan, kernel, error);
    return twi_plan_add_step(plan, kernel, error);
}

tnw_status twi_add_steps(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    if (!kernel)
        return twi_out_of_memory(error);
    if (twi_family_of(kernel)->add_steps)
        return twi_family_of(kernel)->add_steps(plan, kernel, error);
    if (!twi_kernel_fits(plan, kernel))
        return twi_add_cut_steps(plan, kernel, error);
    int64_t pieces = can_split(kernel) ? plan->backend->ops->splits(plan->backend, kernel) : 1;
    if (pieces == 1)
        return add_step(plan, kernel, error);
    twi_binding partials = {.dtype = kernel->instrs[twi_kernel_anchor(kernel)].dtype};
    int64_t bytes = twi_device_bytes(partials.dtype, pieces * twi_result_count(&kernel->space));
    TWI_TRY(twi_plan_add_slot(plan, bytes, &partials.slot, error));
    twi_kernel *first = first_pass(plan, kernel, partials);
    twi_kernel *second = second_pass(plan, kernel, partials, pieces);
    if (!first || !second)
        return twi_out_of_memory(error);
    first->splits = pieces;
    TWI_TRY(add_step(plan, first, error));
    return twi_add_steps(plan, second, error);
}
