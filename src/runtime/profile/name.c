/* Names a kernel for people, as in "matmul add,relu f32,f16->f32 [64x10|784]". */
#include "plan/family.h"
#include "runtime/profile/profile.h"

enum { MOST_OPS = 6 };

static void add_ops(const twi_kernel *kernel, twi_text *text) {
    bool seen[TWI_OP_COUNT] = {false};
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *instr = &kernel->instrs[i];
        if ((instr->kind != TWI_INSTR_OP && instr->kind != TWI_INSTR_REDUCE) || seen[instr->op])
            continue;
        seen[instr->op] = true;
        if (count++ < MOST_OPS)
            twi_text_printf(text, "%c%s", count == 1 ? ' ' : ',', twi_ops[instr->op].name);
    }
    if (count > MOST_OPS)
        twi_text_printf(text, ",+%d", count - MOST_OPS);
}

static void add_dtypes(const twi_kernel *kernel, twi_text *text) {
    twi_text_add(text, " ");
    for (int b = 1; b < kernel->buffer_count; b++) {
        int first = 1;
        while (kernel->buffers[first].dtype != kernel->buffers[b].dtype)
            first++;
        if (first == b)
            twi_text_printf(text, "%s%s", b > 1 ? "," : "",
                            tnw_dtype_name(kernel->buffers[b].dtype));
    }
    twi_text_printf(text, "->%s", tnw_dtype_name(kernel->buffers[0].dtype));
}

/* The reduced dimensions follow a bar. */
static void add_sizes(const twi_space *space, twi_text *text) {
    twi_text_add(text, " [");
    for (int d = 0; d < space->count; d++) {
        bool bar = space->role[d] == TWI_ROLE_INNER && (!d || space->role[d - 1] != TWI_ROLE_INNER);
        twi_text_printf(text, "%s%lld", bar ? "|" : d ? "x" : "", (long long)space->extent[d]);
    }
    twi_text_add(text, "]");
}

/* A custom kernel has no ops to go by, so a hash of its WGSL tells it from others. */
static void add_source_hash(twi_backend *backend, const twi_kernel *kernel, twi_text *text) {
    twi_text source = {0};
    twi_error error;
    if (backend->ops->describe(backend, kernel, &source, &error) == TNW_OK && source.chars)
        twi_text_printf(text, " %08x", (unsigned)twi_hash(source.chars, source.length));
    twi_text_free(&source);
}

void twi_name_kernel(twi_backend *backend, const twi_kernel *kernel, twi_text *text) {
    twi_text_add(text, twi_family_of(kernel)->name);
    if (kernel->call) {
        add_source_hash(backend, kernel, text);
        twi_text_printf(text, " [%.0f bytes]", twi_kernel_work(kernel).bytes);
        return;
    }
    add_ops(kernel, text);
    add_dtypes(kernel, text);
    add_sizes(&kernel->space, text);
}
