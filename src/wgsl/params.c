/* The uniform buffer: one walk names its words for the text, or fills them for a launch. */
#include "wgsl/writer.h"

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
        if (described->index != TWI_NO_INDEX) {
            put(to, access->index_stride, "a", a, "_index", -1);
            put(to, access->index_size - 1, "a", a, "_last", -1);
        }
    }
    for (int i = 0; i < spec->instr_count; i++)
        if (spec->instrs[i].kind == TWI_INSTR_CONST)
            put(to, kernel ? kernel->instrs[i].bits : 0, "k", i, "", -1);
    if (spec->variant.scheme == TWI_SCHEME_ATTENTION) {
        uint32_t scale = 0;
        if (kernel)
            memcpy(&scale, &kernel->scale, sizeof scale);
        put(to, scale, "k", 0, "", -1);
        put(to, kernel && kernel->causal ? 0 : INT32_MAX, "k", 1, "", -1); /* the causal offset */
    }
}

void twi_declare_params(const twi_spec *spec, twi_text *out) {
    twi_text_add(out, "struct Params {\n"
                      "  first_group: u32, end_group: u32, groups_x: u32, zero: u32,\n"
                      "  results: u32, inner: u32, span: u32, split_stride: u32,\n"
                      "  lanes: u32, groups_per_piece: u32, rows: u32, cols: u32,\n");
    walk(spec, NULL, &(sink){.text = out});
    twi_text_add(out, "}\n@group(0) @binding(0) var<uniform> P: Params;\n");
}

static int64_t map_threads(const twi_spec *spec, const twi_space *space) {
    int64_t quads = twi_role_quads(space, TWI_ROLE_OUTER);
    if (spec->cross_dim < 0)
        return quads;
    int64_t extent = space->extent[spec->cross_dim];
    return quads / extent * twi_round_up(extent, 8);
}

static twi_grid grid_of(const twi_spec *spec, const twi_kernel *kernel, const twi_variant *v) {
    const twi_space *space = &kernel->space;
    int64_t results = twi_role_size(space, TWI_ROLE_OUTER);
    int64_t inner = twi_role_size(space, TWI_ROLE_INNER);
    int64_t rows = twi_role_size(space, TWI_ROLE_ROW);
    int64_t cols =
        kernel->family == TWI_FAMILY_MATMUL ? 4 * twi_role_quads(space, TWI_ROLE_COL) : 0;
    int64_t step = (int64_t)v->lanes * v->unroll;
    int64_t groups;
    if (v->scheme == TWI_SCHEME_MERGE) {
        inner = kernel->run_length;
        cols = space->extent[1];
        step = 1;
        groups = twi_ceil_div(results, v->threads);
    } else if (v->scheme == TWI_SCHEME_MAP) {
        results = map_threads(spec, space);
        step = 1;
        groups = twi_ceil_div(results, (int64_t)v->threads * v->unroll);
    } else if (v->scheme == TWI_SCHEME_TILES) {
        step = v->tile_k;
        groups = results * twi_ceil_div(rows, v->tile_m) * twi_ceil_div(cols, v->tile_n);
    } else if (v->scheme == TWI_SCHEME_DIRECT) {
        step = 1;
        groups = twi_ceil_div(results * rows * (cols / 4), v->threads);
    } else if (v->scheme == TWI_SCHEME_BLOCKS) {
        inner /= 32;
        groups = results * rows * twi_ceil_div(cols, (int64_t)v->threads / v->lanes * v->thread_n);
    } else {
        if (v->scheme == TWI_SCHEME_ROWS)
            inner = twi_role_quads(space, TWI_ROLE_INNER);
        else
            results = twi_role_quads(space, TWI_ROLE_OUTER);
        groups = twi_ceil_div(results, v->threads / v->lanes);
    }
    return (twi_grid){.end_group = (uint32_t)(groups * kernel->splits),
                      .results = (uint32_t)results,
                      .inner = (uint32_t)inner,
                      .span = (uint32_t)twi_round_up(twi_ceil_div(inner, kernel->splits), step),
                      .split_stride = (uint32_t)kernel->split_stride,
                      .lanes = v->lanes,
                      .groups_per_piece = (uint32_t)groups,
                      .rows = (uint32_t)rows,
                      .cols = (uint32_t)cols};
}

size_t twi_pack_params(const twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                       uint32_t *words) {
    twi_grid grid = variant->scheme == TWI_SCHEME_ATTENTION ? twi_attention_grid(kernel, variant)
                                                            : grid_of(spec, kernel, variant);
    memcpy(words, &grid, sizeof grid);
    sink to = {.words = words, .count = sizeof grid / sizeof *words};
    walk(spec, kernel, &to);
    while (to.count % 4)
        words[to.count++] = 0;
    return to.count;
}
