#include "wgsl/family.h"

#include <string.h>

int twi_spec_first(const twi_spec *spec, twi_role role) {
    int d = 0;
    while (d < spec->dim_count && spec->role[d] < role)
        d++;
    return d;
}

int twi_spec_last(const twi_spec *spec, twi_role role) {
    return twi_spec_first(spec, (twi_role)(role + 1)) - 1;
}

int twi_spec_anchor(const twi_spec *spec) {
    twi_kernel program = {.instr_count = spec->instr_count, .instrs = (twi_instr *)spec->instrs};
    int i = twi_kernel_anchor(&program);
    return i;
}

size_t twi_spec_size(const twi_spec *spec) {
    return offsetof(twi_spec, instrs) + spec->instr_count * sizeof(twi_instr);
}

static twi_reach reach_along(const twi_kernel *kernel, const twi_access *access, int lane) {
    if (access->index != TWI_NO_INDEX && kernel->instrs[access->index].dims >> lane & 1)
        return TWI_REACH_EACH;
    if (access->stride[lane] == 0)
        return TWI_REACH_SHARED;
    bool aligned =
        access->stride[lane] == 1 && access->offset % 4 == 0 && access->index_stride % 4 == 0;
    for (int d = 0; d < kernel->space.count; d++)
        aligned &= d == lane || access->stride[d] % 4 == 0 || kernel->space.extent[d] == 1;
    return aligned ? TWI_REACH_VECTOR : TWI_REACH_EACH;
}

/* A masked load moves a whole vector only if its lanes are all inside or all outside. A bound is
 * tested in each lane, however well it is aligned. */
twi_reach twi_reach_along(const twi_kernel *kernel, const twi_instr *instr, int dim) {
    if (instr->kind == TWI_INSTR_BOUND && instr->dims >> dim & 1)
        return TWI_REACH_EACH;
    for (int a = 1; a < instr->arg_count; a++)
        if (kernel->instrs[instr->args[a]].dims >> dim & 1)
            return TWI_REACH_EACH;
    return reach_along(kernel, &kernel->accesses[instr->access], dim);
}

/* A vector store must not spill over the end of a row, unless only padding lies behind it. */
static twi_reach store_reach(const twi_kernel *kernel, int lane) {
    const twi_space *space = &kernel->space;
    bool ends_whole =
        space->extent[lane] % 4 == 0 ||
        (kernel->owns_output && twi_stride_mask(space, kernel->accesses) == 1u << lane);
    bool vector = !kernel->adds && ends_whole && kernel->split_stride % 4 == 0 &&
                  reach_along(kernel, kernel->accesses, lane) == TWI_REACH_VECTOR;
    return vector ? TWI_REACH_VECTOR : TWI_REACH_EACH;
}

static void forbid_vectors(twi_spec *spec) {
    for (int a = 0; a < spec->access_count; a++)
        if (spec->accesses[a].reach == TWI_REACH_VECTOR)
            spec->accesses[a].reach = TWI_REACH_EACH;
}

void twi_spec_lanes(twi_spec *spec, const twi_kernel *kernel, int lane_dim, int lane_gap) {
    spec->lane_dim = spec->lane_first = (uint8_t)lane_dim;
    spec->lane_gap = (uint8_t)lane_gap;
    spec->accesses[0].reach = (uint8_t)store_reach(kernel, lane_dim);
    for (const twi_instr *at = kernel->instrs; at < kernel->instrs + kernel->instr_count; at++)
        if (twi_has_access(at))
            spec->accesses[at->access].reach = (uint8_t)twi_reach_along(kernel, at, lane_dim);
    if (lane_gap > 1)
        forbid_vectors(spec);
}

int twi_lane_gap(const twi_kernel *kernel, int dim) {
    const twi_instr *load = twi_main_load(kernel, kernel->instr_count - 1);
    bool loads_each = load && twi_abs(kernel->accesses[load->access].stride[dim]) == 1 &&
                      twi_reach_along(kernel, load, dim) == TWI_REACH_EACH;
    bool stores_each =
        kernel->accesses[0].stride[dim] == 1 && store_reach(kernel, dim) == TWI_REACH_EACH;
    return kernel->space.extent[dim] >= 512 && (loads_each || stores_each) ? 32 : 1;
}

void twi_spec_fix_window(twi_spec *spec, const twi_kernel *kernel, int first) {
    for (int d = first; d < kernel->space.count; d++)
        if (kernel->space.extent[d] <= 7)
            spec->fixed_extent[d] = (uint8_t)kernel->space.extent[d];
}

static void describe_accesses(twi_spec *spec, const twi_kernel *kernel) {
    for (int a = 0; a < kernel->access_count; a++) {
        const twi_access *access = &kernel->accesses[a];
        twi_access_spec *described = &spec->accesses[a];
        described->dims = (uint16_t)twi_stride_mask(&kernel->space, access);
        described->index = (int16_t)access->index;
        for (int d = 0; d < kernel->space.count; d++)
            described->unit_dims |= (uint16_t)((access->stride[d] == 1) << d);
    }
}

static void describe_program(twi_spec *spec, const twi_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++) {
        spec->instrs[i] = kernel->instrs[i];
        spec->instrs[i].bits = 0;
        if (kernel->instrs[i].kind == TWI_INSTR_BOUND)
            spec->accesses[kernel->instrs[i].access].is_bound = true;
    }
}

static void note_reads(twi_spec *spec) {
    if (spec->variant.scalars)
        forbid_vectors(spec);
    for (const twi_instr *at = spec->instrs; at < spec->instrs + spec->instr_count; at++) {
        if (at->kind != TWI_INSTR_LOAD)
            continue;
        bool vectors = spec->accesses[at->access].reach == TWI_REACH_VECTOR;
        spec->buffer_reads[at->buffer] |=
            TWI_READ | (vectors ? TWI_READ_VECTORS : 0) | (at->arg_count ? TWI_READ_MASKED : 0);
    }
}

bool twi_touches_f16(const twi_kernel *kernel) {
    bool touches = false;
    for (int b = 0; b < kernel->buffer_count; b++)
        touches |= kernel->buffers[b].dtype == TNW_F16;
    for (int i = 0; i < kernel->instr_count; i++)
        touches |= kernel->instrs[i].dtype == TNW_F16;
    return touches;
}

static void describe_device(twi_spec *spec, const twi_kernel *kernel,
                            const tnw_device_info *device) {
    spec->converts_halves =
        device->converts_halves && (spec->variant.subgroups || twi_touches_f16(kernel));
    spec->has_f16 = spec->variant.subgroups || (spec->converts_halves && device->has_matrix_units);
    if (!spec->variant.subgroups)
        return;
    spec->matrix_dialect = (uint8_t)device->matrix_dialect;
    spec->matrix_m = (uint8_t)device->matrix_m;
    spec->matrix_n = (uint8_t)device->matrix_n;
    spec->matrix_k = (uint8_t)device->matrix_k;
    spec->has_spare_subgroups = device->min_subgroup_size != device->max_subgroup_size;
}

void twi_spec_init(twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                   const tnw_device_info *device) {
    memset(spec, 0, offsetof(twi_spec, instrs));
    spec->variant = *variant;
    spec->variant.splits = 0;
    spec->family = (uint8_t)kernel->family;
    spec->dim_count = (uint8_t)kernel->space.count;
    spec->access_count = (uint8_t)kernel->access_count;
    spec->buffer_count = (uint8_t)kernel->buffer_count;
    spec->instr_count = (uint8_t)kernel->instr_count;
    spec->adds = kernel->adds;
    spec->keeps_largest = kernel->adds && kernel->keeps_largest;
    memcpy(spec->role, kernel->space.role, (size_t)kernel->space.count);
    for (int b = 0; b < kernel->buffer_count; b++)
        spec->buffer_dtype[b] = (uint8_t)kernel->buffers[b].dtype;
    describe_device(spec, kernel, device);
    describe_accesses(spec, kernel);
    describe_program(spec, kernel);
    if (twi_gpu_family_of(kernel)->specify)
        twi_gpu_family_of(kernel)->specify(spec, kernel);
    note_reads(spec);
}
