/* Halves a kernel's box until each piece can be bound, and its points counted in 31 bits. */
#include "plan/family.h"
#include "plan/oversize/oversize.h"

/* The dimension that adds most to the access's span, or -1 if it reaches one element. */
static int widest_dim(const twi_space *space, const twi_access *access) {
    int widest = -1;
    int64_t most = 0;
    for (int d = 0; d < space->count; d++) {
        int64_t reach = twi_abs(access->stride[d]) * (space->extent[d] - 1);
        if (reach > most) {
            most = reach;
            widest = d;
        }
    }
    return widest;
}

/* An access that does not fit, or -1. One that an outer cut helps is preferred, as that is free. */
static int misfit(const twi_plan *plan, const twi_kernel *kernel) {
    int found = -1;
    for (int i = -1; i < kernel->instr_count; i++) {
        if (i >= 0 && kernel->instrs[i].kind != TWI_INSTR_LOAD)
            continue;
        int access = i < 0 ? 0 : kernel->instrs[i].access;
        if (twi_access_fits(plan, kernel, access, i < 0 ? 0 : kernel->instrs[i].buffer))
            continue;
        int d = widest_dim(&kernel->space, &kernel->accesses[access]);
        if (d < 0 || kernel->space.role[d] != TWI_ROLE_INNER)
            return access;
        found = access;
    }
    return found;
}

/* The dimension to cut if there are too many results, or too many terms in each; else -1. */
static int overlong_dim(const twi_space *space) {
    unsigned inner = twi_role_mask(space, TWI_ROLE_INNER);
    unsigned mask = twi_volume(space, ~inner) > INT32_MAX  ? ~inner
                    : twi_volume(space, inner) > INT32_MAX ? inner
                                                           : 0;
    for (int d = 0; d < space->count; d++)
        if (mask >> d & 1 && space->extent[d] > 1)
            return d;
    return -1;
}

bool twi_kernel_fits(const twi_plan *plan, const twi_kernel *kernel) {
    return overlong_dim(&kernel->space) < 0 &&
           (twi_binds_whole_slots(plan, kernel) ||
            (!twi_is_opaque(kernel) && misfit(plan, kernel) < 0));
}

/* Near the middle, at a multiple that keeps tiles, blocks and vectors whole. */
static int64_t cut_point(int64_t extent) {
    int64_t unit = extent >= 256 ? 128 : extent >= 64 ? 32 : extent >= 8 ? 4 : 1;
    return twi_round_up(extent / 2, unit);
}

/* Whether the kernel stores its anchor as it is. */
static bool starts_fold(const twi_kernel *kernel) {
    return twi_kernel_anchor(kernel) == kernel->instr_count - 1 && !twi_output_loads(kernel);
}

/* Whether it folds its anchor into what the output holds, as `half` makes it do. */
static bool continues_fold(const twi_kernel *kernel) {
    int anchor = twi_kernel_anchor(kernel);
    const twi_instr *at = &kernel->instrs[anchor];
    return anchor == kernel->instr_count - 3 && twi_output_loads(kernel) == 1 &&
           at[1].kind == TWI_INSTR_LOAD && at[1].buffer == 0 && at[2].kind == TWI_INSTR_OP &&
           at[2].op == twi_fold_op(at) && at[2].args[0] == anchor && at[2].args[1] == anchor + 1;
}

/* Whether parts of the inner range can be folded into the output, one after another. */
static bool folds_in_place(const twi_kernel *kernel) {
    return kernel->buffers[0].dtype == kernel->instrs[twi_kernel_anchor(kernel)].dtype &&
           !twi_stores_per_element(kernel) && (starts_fold(kernel) || continues_fold(kernel));
}

static twi_kernel *half(twi_plan *plan, const twi_kernel *kernel, int d, bool second) {
    int64_t extent = kernel->space.extent[d];
    int64_t point = cut_point(extent);
    bool inner = kernel->space.role[d] == TWI_ROLE_INNER;
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    draft.kernel.space.extent[d] = second ? extent - point : point;
    draft.kernel.owns_output &= second || inner; /* only the last piece ends at the padding */
    for (int a = 0; second && a < kernel->access_count; a++)
        draft.accesses[a].offset += point * draft.accesses[a].stride[d];
    if (inner && second && starts_fold(kernel)) {
        const twi_instr *anchor = &kernel->instrs[draft.result];
        int so_far = twi_draft_load_output(&draft);
        draft.result =
            twi_draft_op(&draft, twi_fold_op(anchor), anchor->dtype, draft.result, so_far);
    }
    return twi_bound_kernel(plan, &draft);
}

static tnw_status cut_along(twi_plan *plan, const twi_kernel *kernel, int d, twi_error *error) {
    if (kernel->space.role[d] == TWI_ROLE_INNER && !folds_in_place(kernel))
        return twi_add_hoisted(plan, kernel, twi_kernel_anchor(kernel), error);
    TWI_TRY(twi_add_steps(plan, half(plan, kernel, d, false), error));
    return twi_add_steps(plan, half(plan, kernel, d, true), error);
}

tnw_status twi_add_halves(twi_plan *plan, const twi_kernel *kernel, int access, twi_error *error) {
    int d = widest_dim(&kernel->space, &kernel->accesses[access]);
    if (d < 0)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "a binding of %lld bytes is too small for a part of this block format",
                        (long long)twi_binding_limit(plan));
    return cut_along(plan, kernel, d, error);
}

/* Refuses what no cutting can help, or what would take more pieces than a plan can hold. */
static tnw_status check_cuttable(const twi_plan *plan, const twi_kernel *kernel, twi_error *error) {
    enum { MOST_STEPS = 1 << 20 };
    if (kernel->buffers[0].bytes > twi_most_slot_bytes(&plan->backend->info))
        return twi_fail(error, TNW_ERROR_MEMORY, "out of memory for a tensor of %lld bytes",
                        (long long)kernel->buffers[0].bytes);
    if (plan->steps.count > MOST_STEPS)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "the device's limits would cut this work into over %d kernels", MOST_STEPS);
    if (twi_is_opaque(kernel))
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "%s takes whole tensors, of at most %lld bytes and 2^31 elements",
                        twi_family_of(kernel)->noun, (long long)twi_binding_limit(plan));
    return TNW_OK;
}

tnw_status twi_add_cut_steps(twi_plan *plan, const twi_kernel *kernel, twi_error *error) {
    TWI_TRY(check_cuttable(plan, kernel, error));
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *load = &kernel->instrs[i];
        if (load->kind == TWI_INSTR_LOAD &&
            twi_index_is_too_wide(plan, kernel, load->access, load->buffer))
            return twi_add_wide_gather(plan, kernel, i, error);
    }
    if (twi_index_is_too_wide(plan, kernel, 0, 0))
        return twi_add_wide_scatter(plan, kernel, error);
    int access = misfit(plan, kernel);
    return access < 0 ? cut_along(plan, kernel, overlong_dim(&kernel->space), error)
                      : twi_add_halves(plan, kernel, access, error);
}
