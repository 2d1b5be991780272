/* The uniform buffer: one walk names its words for the text, or fills them for a launch. */
#include "wgsl/family.h"

#include <string.h>

typedef struct sink {
    twi_text *text;  /* either this */
    uint32_t *words; /* or this */
    size_t count;
} sink;

/* Negative strides wrap, and so does the shaders' arithmetic on them. */
static void put(sink *to, int64_t value, const char *prefix, int number, const char *field,
                int dim) {
    if (to->words)
        to->words[to->count] = (uint32_t)value;
    else
        twi_text_printf(to->text, dim < 0 ? "  %s%d%s: u32,\n" : "  %s%d%s%d: u32,\n", prefix,
                        number, field, dim);
    to->count++;
}

/* `kernel` is NULL when only the names are wanted. */
static void walk(const twi_spec *spec, const twi_kernel *kernel, sink *to) {
    static const twi_access no_access;
    for (int d = 0; d < spec->dim_count; d++)
        put(to, kernel ? kernel->space.extent[d] : 0, "n", d, "", -1);
    for (int a = 0; a < spec->access_count; a++) {
        const twi_access *access = kernel ? &kernel->accesses[a] : &no_access;
        const twi_access_spec *described = &spec->accesses[a];
        put(to, access->offset, "a", a, "", -1);
        for (int d = 0; d < spec->dim_count; d++)
            if ((described->dims & ~described->unit_dims) >> d & 1)
                put(to, access->stride[d], "a", a, "_", d);
        if (described->is_bound)
            put(to, access->index_size, "a", a, "_size", -1);
        if (described->index != TWI_NO_INDEX) {
            put(to, access->index_stride, "a", a, "_index", -1);
            put(to, access->index_size - 1, "a", a, "_last", -1);
        }
    }
    for (int i = 0; i < spec->instr_count; i++)
        if (spec->instrs[i].kind == TWI_INSTR_CONST)
            put(to, kernel ? kernel->instrs[i].bits : 0, "k", i, "", -1);
}

void twi_declare_params(const twi_spec *spec, twi_text *out) {
    walk(spec, NULL, &(sink){.text = out});
}

size_t twi_pack_params(const twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                       uint32_t *words) {
    twi_grid grid = twi_gpu_family_of(kernel)->grid(kernel, variant, spec);
    grid.end_group = (uint32_t)(grid.groups_per_piece * kernel->splits);
    grid.split_stride = (uint32_t)kernel->split_stride;
    memcpy(words, &grid, sizeof grid);
    sink to = {.words = words, .count = sizeof grid / sizeof *words};
    walk(spec, kernel, &to);
    while (to.count % 4)
        words[to.count++] = 0;
    return to.count;
}
