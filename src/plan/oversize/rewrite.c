/* Makes kernels from kernels, for the stages that bring them within a device's limits. */
#include "plan/oversize/oversize.h"

twi_kernel *twi_bound_kernel(twi_plan *plan, twi_draft *draft) {
    twi_kernel *kernel = twi_kernel_from(draft, &plan->arena);
    for (int b = 0; kernel && b < kernel->buffer_count; b++)
        kernel->buffers[b].bytes = plan->slots.items[kernel->buffers[b].slot].bytes;
    return kernel;
}

twi_access twi_packed_access(const twi_space *space, unsigned mask) {
    twi_access access = {.index = TWI_NO_INDEX};
    int64_t stride = 1;
    for (int d = space->count - 1; d >= 0; d--)
        if (mask >> d & 1) {
            access.stride[d] = stride;
            stride *= space->extent[d];
        }
    return access;
}

int twi_draft_op(twi_draft *draft, twi_op op, tnw_dtype dtype, int a, int b) {
    twi_instr instr = {TWI_INSTR_OP, (uint8_t)op, (uint8_t)dtype, 2, {(uint8_t)a, (uint8_t)b}};
    return twi_draft_add(draft, instr, NULL);
}

static twi_instr load_of(uint32_t slot, tnw_dtype dtype) {
    return (twi_instr){TWI_INSTR_LOAD, .dtype = (uint8_t)dtype, .bits = slot};
}

int twi_draft_load_output(twi_draft *draft) {
    return twi_draft_add(draft, load_of(draft->output.slot, draft->output.dtype), draft->accesses);
}

int twi_output_loads(const twi_kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        count += kernel->instrs[i].kind == TWI_INSTR_LOAD && kernel->instrs[i].buffer == 0;
    return count;
}

tnw_status twi_add_copy(twi_plan *plan, tnw_dtype dtype, twi_place to, twi_place from,
                        int64_t count, twi_error *error) {
    twi_draft draft;
    twi_draft_init(&draft);
    draft.kernel.space = (twi_space){.count = 1, .extent = {count}};
    draft.output = (twi_binding){to.slot, dtype, 0, 0};
    draft.accesses[0] = (twi_access){to.element, {1}, .index = TWI_NO_INDEX};
    draft.result = twi_draft_add(&draft, load_of(from.slot, dtype),
                                 &(twi_access){from.element, {1}, .index = TWI_NO_INDEX});
    return twi_add_steps(plan, twi_bound_kernel(plan, &draft), error);
}

/* Makes a draft that has no anchor left a map over the dimensions in `mask`. */
static void make_map(twi_draft *draft, unsigned mask) {
    twi_space *space = &draft->kernel.space;
    draft->kernel.family = TWI_FAMILY_MAP;
    for (int d = 0; d < space->count; d++) {
        space->role[d] = TWI_ROLE_OUTER;
        if (!(mask >> d & 1))
            space->extent[d] = 1;
    }
}

static twi_kernel *storing(twi_plan *plan, const twi_kernel *kernel, int instr, twi_binding value) {
    unsigned dims = kernel->instrs[instr].dims;
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    draft.result = instr;
    draft.output = value;
    draft.accesses[0] = twi_packed_access(&kernel->space, dims);
    draft.kernel.adds = false;
    draft.kernel.owns_output = true;
    if (instr != twi_kernel_anchor(kernel))
        make_map(&draft, dims);
    return twi_bound_kernel(plan, &draft);
}

static twi_kernel *loading(twi_plan *plan, const twi_kernel *kernel, int instr, twi_binding value) {
    const twi_space *space = &kernel->space;
    twi_access access = twi_packed_access(space, kernel->instrs[instr].dims);
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    int load = twi_draft_add(&draft, load_of(value.slot, value.dtype), &access);
    draft.instrs[instr] = draft.instrs[load];
    if (twi_kernel_anchor(&draft.kernel) < 0)
        make_map(&draft, ~twi_role_mask(space, TWI_ROLE_INNER) |
                             twi_stride_mask(space, &kernel->accesses[0]));
    return twi_bound_kernel(plan, &draft);
}

tnw_status twi_add_hoisted(twi_plan *plan, const twi_kernel *kernel, int instr, twi_error *error) {
    twi_binding value = {.dtype = twi_computed(kernel->instrs[instr].dtype)};
    int64_t count = twi_volume(&kernel->space, kernel->instrs[instr].dims);
    TWI_TRY(twi_plan_add_slot(plan, twi_device_bytes(value.dtype, count), &value.slot, error));
    TWI_TRY(twi_add_steps(plan, storing(plan, kernel, instr, value), error));
    return twi_add_steps(plan, loading(plan, kernel, instr, value), error);
}
