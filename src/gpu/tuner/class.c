/* Shape classes: which kernels share one result. A class ignores what follows a reduction or a
 * product, so that a split kernel's first pass has the class of the whole. */
#include "gpu/tuner/tuning.h"

#include <stdio.h>

typedef struct label {
    char *chars;
    size_t length;
} label;

static void add(label *to, const char *format, ...) TWI_PRINTF(2, 3);
static void add(label *to, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(to->chars + to->length, TWI_CLASS_SIZE - to->length, format, args);
    va_end(args);
    to->length = (size_t)twi_min((int64_t)to->length + twi_max(length, 0), TWI_CLASS_SIZE - 1);
}

/* Up to the next of 1, 2, 3, 4, 6, 8, 12, ... */
static long long rounded(int64_t size) {
    int64_t power = twi_next_power_of_two(size);
    return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

static void add_sizes(label *to, const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    add(to, " %lld", rounded(twi_role_size(space, TWI_ROLE_OUTER)));
    if (kernel->family == TWI_FAMILY_MATMUL)
        add(to, "x%lldx%lld", rounded(twi_role_size(space, TWI_ROLE_ROW)),
            rounded(twi_role_size(space, TWI_ROLE_COL)));
    if (kernel->family != TWI_FAMILY_MAP)
        add(to, "x%lld", rounded(twi_role_size(space, TWI_ROLE_INNER)));
}

/* The dtype, the role along which memory runs, and whether it comes in aligned vectors. */
static void add_layout(label *to, const twi_space *space, tnw_dtype dtype,
                       const twi_access *access) {
    char along = '-';
    bool aligned = access->offset % 4 == 0;
    for (int d = 0; d < space->count; d++) {
        if (access->stride[d] == 1 && space->extent[d] > 1)
            along = "omnk"[space->role[d]];
        aligned &= access->stride[d] == 1 || access->stride[d] % 4 == 0;
    }
    add(to, " %s:%c%s", tnw_dtype_name(dtype), along, aligned ? "4" : "1");
}

static void add_operands(label *to, const twi_kernel *kernel) {
    for (int side = 0; side < 2; side++) {
        const twi_instr *load = twi_kernel_operand(kernel, side);
        add_layout(to, &kernel->space, load->dtype, &kernel->accesses[load->access]);
    }
    if (twi_role_size(&kernel->space, TWI_ROLE_INNER) % 32)
        add(to, " ragged");
    if (kernel->int8_activations && twi_kernel_is_block_gemv(kernel))
        add(to, " int8");
}

/* The loads and the ops that `root` is made from; of the loads, the largest is described. */
static void add_program(label *to, const twi_kernel *kernel, int root) {
    const twi_space *space = &kernel->space;
    bool used[TWI_MAX_INSTRS + 8] = {0};
    const twi_instr *largest = NULL;
    int loads = 0;
    int ops = 0;
    used[root] = true;
    for (int i = root; i >= 0; i--) {
        const twi_instr *instr = &kernel->instrs[i];
        if (!used[i])
            continue;
        for (int a = 0; a < instr->arg_count; a++)
            used[instr->args[a]] = true;
        ops += instr->kind == TWI_INSTR_OP;
        loads += instr->kind == TWI_INSTR_LOAD;
        if (instr->kind == TWI_INSTR_LOAD &&
            (!largest || twi_volume(space, instr->dims) >= twi_volume(space, largest->dims)))
            largest = instr;
    }
    if (largest) {
        const twi_access *access = &kernel->accesses[largest->access];
        add_layout(to, space, largest->dtype, access);
        if (access->index != TWI_NO_INDEX)
            add(to, " gathered");
        if (kernel->family == TWI_FAMILY_MAP && twi_abs(access->stride[space->count - 1]) > 1)
            add(to, " strided");
    }
    add(to, " loads=%lld ops=%lld", loads ? rounded(loads) : 0, ops ? rounded(ops) : 0);
}

static void add_reduction(label *to, const twi_kernel *kernel) {
    bool one_pass = twi_revisits_rows(kernel);
    add(to, twi_reduces_columns(kernel) ? " columns" : " rows");
    add_program(to, kernel, one_pass ? kernel->instr_count - 1 : twi_kernel_anchor(kernel));
    if (one_pass)
        add(to, " stages=%d", twi_kernel_stages(kernel));
}

static void add_limits(label *to, const tnw_device_info *device) {
    add(to, " @%u,%u,%u,%llu", (unsigned)device->max_invocations,
        (unsigned)device->max_workgroup_bytes, (unsigned)device->max_workgroups,
        (unsigned long long)device->max_binding_bytes);
}

static const char *family_of(const twi_kernel *kernel) {
    if (kernel->family == TWI_FAMILY_MATMUL)
        return twi_kernel_is_block_gemv(kernel) ? "block_gemv" : "matmul";
    return kernel->family == TWI_FAMILY_MAP ? "map" : "reduce";
}

void twi_kernel_class(const twi_kernel *kernel, const tnw_device_info *device, bool workgroup_only,
                      char *out) {
    label to = {out, 0};
    *out = 0;
    add(&to, "%s", family_of(kernel));
    add_sizes(&to, kernel);
    if (kernel->family == TWI_FAMILY_MATMUL) {
        add_operands(&to, kernel);
    } else if (kernel->family == TWI_FAMILY_REDUCE) {
        add_reduction(&to, kernel);
    } else {
        add_program(&to, kernel, kernel->instr_count - 1);
        add(&to, " to");
        add_layout(&to, &kernel->space, kernel->buffers[0].dtype, kernel->accesses);
    }
    if (workgroup_only)
        add(&to, " workgroup");
    add_limits(&to, device);
}

void twi_choice_class(const char *key, const tnw_device_info *device, char *out) {
    label to = {out, 0};
    add(&to, "custom %s", key);
    add_limits(&to, device);
    for (char *c = out; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
}
