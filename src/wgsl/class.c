#include "wgsl/class.h"

#include <stdio.h>

void twi_label_add(twi_label *to, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(to->chars + to->length, to->size - to->length, format, args);
    va_end(args);
    to->length = (size_t)twi_min((int64_t)to->length + twi_max(length, 0), (int64_t)to->size - 1);
}

long long twi_class_size(int64_t size) {
    int64_t power = twi_next_power_of_two(size);
    return size <= power / 4 * 3 ? power / 4 * 3 : power;
}

void twi_label_layout(twi_label *to, const twi_space *space, tnw_dtype dtype,
                      const twi_access *access) {
    char along = '-';
    bool aligned = access->offset % 4 == 0;
    for (int d = 0; d < space->count; d++) {
        if (access->stride[d] == 1 && space->extent[d] > 1)
            along = "omnk"[space->role[d]];
        aligned &= access->stride[d] == 1 || access->stride[d] % 4 == 0;
    }
    twi_label_add(to, " %s:%c%s", tnw_dtype_name(dtype), along, aligned ? "4" : "1");
}

void twi_label_main_load(twi_label *to, const twi_kernel *kernel, int root) {
    const twi_instr *load = twi_main_load(kernel, root);
    if (!load)
        return;
    twi_label_layout(to, &kernel->space, load->dtype, &kernel->accesses[load->access]);
    if (kernel->accesses[load->access].index != TWI_NO_INDEX)
        twi_label_add(to, " gathered");
    if (load->arg_count)
        twi_label_add(to, " masked");
}

void twi_label_length(twi_label *to, const twi_kernel *kernel, int root) {
    bool used[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, root, used);
    int loads = 0, ops = 0;
    for (int i = 0; i <= root; i++) {
        ops += used[i] && kernel->instrs[i].kind == TWI_INSTR_OP;
        loads += used[i] && kernel->instrs[i].kind == TWI_INSTR_LOAD;
    }
    twi_label_add(to, " loads=%lld ops=%lld", loads ? twi_class_size(loads) : 0,
                  ops ? twi_class_size(ops) : 0);
}
