#include "wgsl/spec.h"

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
    int i = 0;
    while (spec->instrs[i].kind != TWI_INSTR_MATMUL && spec->instrs[i].kind != TWI_INSTR_REDUCE)
        i++;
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
        aligned &= d == lane || access->stride[d] % 4 == 0;
    return aligned ? TWI_REACH_VECTOR : TWI_REACH_EACH;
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

static void describe_operand(twi_spec *spec, const twi_kernel *kernel, int side) {
    const twi_space *space = &kernel->space;
    const twi_instr *load = twi_kernel_operand(kernel, side);
    int a = load->access;
    const twi_access *access = &kernel->accesses[a];
    twi_role role = side ? TWI_ROLE_COL : TWI_ROLE_ROW;
    int own = twi_last_dim(space, role);
    int k = space->count - 1;
    bool along_k = spec->variant.scheme == TWI_SCHEME_BLOCKS ||
                   (access->stride[k] && twi_abs(access->stride[k]) < twi_abs(access->stride[own]));
    int lane = along_k ? k : own;
    /* A vector must not wrap from one row of its role into the next. Columns are padded for that.
     */
    bool unbroken = space->extent[lane] % 4 == 0 || space->role[lane] == TWI_ROLE_COL ||
                    twi_role_mask(space, space->role[lane]) == 1u << lane;
    bool vector =
        unbroken && reach_along(kernel, access, lane) == TWI_REACH_VECTOR &&
        (!along_k || spec->variant.transposes || spec->variant.scheme == TWI_SCHEME_BLOCKS ||
         (twi_is_quantized(load->dtype) && spec->variant.scheme == TWI_SCHEME_TILES));
    vector &= !spec->variant.scalars && (side || spec->variant.scheme != TWI_SCHEME_DIRECT);
    spec->accesses[a].along_k = along_k;
    spec->accesses[a].reach = vector ? TWI_REACH_VECTOR : TWI_REACH_EACH;
}

/* In a transposing map, neighbouring threads also step along the dimension that the input runs
 * along, so that both sides use whole memory transactions. */
static int cross_dim(const twi_kernel *kernel, int lane) {
    const twi_access *main = twi_main_access(kernel);
    for (int d = 0; d < lane; d++)
        if (twi_abs(main->stride[d]) == 1 && twi_abs(main->stride[lane]) > 1 &&
            kernel->space.extent[d] >= 8)
            return d;
    return -1;
}

static int lane_dim(const twi_space *space, twi_scheme scheme) {
    if (scheme == TWI_SCHEME_ROWS)
        return space->count - 1;
    bool product =
        scheme == TWI_SCHEME_TILES || scheme == TWI_SCHEME_DIRECT || scheme == TWI_SCHEME_BLOCKS;
    return twi_last_dim(space, product ? TWI_ROLE_COL : TWI_ROLE_OUTER);
}

static void describe_accesses(twi_spec *spec, const twi_kernel *kernel) {
    for (int a = 0; a < kernel->access_count; a++) {
        const twi_access *access = &kernel->accesses[a];
        twi_access_spec *described = &spec->accesses[a];
        described->dims = (uint16_t)twi_stride_mask(&kernel->space, access);
        described->index = (int16_t)access->index;
        described->reach = (uint8_t)(a ? reach_along(kernel, access, spec->lane_dim)
                                       : store_reach(kernel, spec->lane_dim));
        if (spec->variant.scalars && described->reach == TWI_REACH_VECTOR)
            described->reach = TWI_REACH_EACH;
        for (int d = 0; d < kernel->space.count; d++)
            described->unit_dims |= (uint16_t)((access->stride[d] == 1) << d);
    }
    for (int side = 0; side < 2 && kernel->family == TWI_FAMILY_MATMUL; side++)
        describe_operand(spec, kernel, side);
}

void twi_spec_init(twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant) {
    const twi_space *space = &kernel->space;
    memset(spec, 0, offsetof(twi_spec, instrs));
    spec->variant = *variant;
    spec->variant.splits = 0;
    if (kernel->family == TWI_FAMILY_REDUCE)
        spec->variant.lanes = 0;
    spec->dim_count = (uint8_t)space->count;
    spec->access_count = (uint8_t)kernel->access_count;
    spec->buffer_count = (uint8_t)kernel->buffer_count;
    spec->instr_count = (uint8_t)kernel->instr_count;
    spec->lane_dim = (uint8_t)lane_dim(space, variant->scheme);
    spec->cross_dim =
        (int8_t)(kernel->family == TWI_FAMILY_MAP ? cross_dim(kernel, spec->lane_dim) : -1);
    spec->adds = kernel->adds;
    spec->keeps_largest = kernel->adds && kernel->keeps_largest;
    spec->int8_activations = kernel->int8_activations && variant->scheme == TWI_SCHEME_BLOCKS;
    spec->whole_steps = variant->scheme == TWI_SCHEME_TILES &&
                        twi_role_size(space, TWI_ROLE_INNER) % variant->tile_k == 0;
    memcpy(spec->role, space->role, (size_t)space->count);
    for (int b = 0; b < kernel->buffer_count && b < TWI_MAX_BUFFERS; b++)
        spec->buffer_dtype[b] = (uint8_t)kernel->buffers[b].dtype;
    for (int i = 0; i < kernel->instr_count; i++) {
        spec->instrs[i] = kernel->instrs[i];
        spec->instrs[i].bits = 0;
    }
    describe_accesses(spec, kernel);
}
