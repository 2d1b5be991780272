/* The values of the shaders' holes and uniforms. Each shader's first lines say what they mean. */
#include "kernels/sort/gpu/shaders.h"

enum { READS_PAIRS }; /* in a spec's `own` */

void twi_sort_specify(twi_spec *spec, const twi_kernel *kernel) {
    spec->own[READS_PAIRS] = twi_ordering_of(&kernel->attributes).source == TWI_SOURCE_PAIRS;
    spec->accesses[0] = (twi_access_spec){.index = TWI_NO_INDEX}; /* no shader uses it */
}

/* power(n) is 2^n. */
static twi_term power(void *user, const twi_term *args) {
    (void)user;
    return twi_number_term((int64_t)1 << args[0].number);
}

static int64_t bits_of_infinity(tnw_dtype dtype) {
    return dtype == TNW_F32    ? 0x7f800000
           : dtype == TNW_F16  ? 0x7c00
           : dtype == TNW_BF16 ? 0x7f80
                               : 0;
}

void twi_sort_write(twi_writer *w) {
    const twi_spec *spec = w->spec;
    tnw_dtype dtype = spec->buffer_dtype[1];
    int64_t bits = (int64_t)8 * twi_dtype(dtype)->block_bytes;
    bool is_signed = twi_is_float(dtype) || dtype == TNW_I32;
    const twi_hole holes[] = {
        {"stores_pairs", {spec->buffer_dtype[0] == TNW_U32}},
        {"reads_pairs", {spec->own[READS_PAIRS]}},
        {"picks", {spec->buffer_count > 2}},
        {"bits", {bits}},
        {"sign", {is_signed ? (int64_t)1 << (bits - 1) : 0}},
        {"infinity", {bits_of_infinity(dtype)}},
        {"digits", {twi_log2(spec->variant.unroll)}},
        {"tile_digits", {twi_log2((int64_t)spec->variant.threads * spec->variant.unroll)}},
        {"power", .call = power}};
    const char *path = TWI_FORMAT(w, "kernels/sort/gpu/%s.wgsl", twi_families[spec->family]->name);
    twi_fill(&w->filler, path, holes, TWI_COUNT(holes));
}

static uint32_t key_mask(twi_ordering o) {
    return o.source == TWI_SOURCE_DESCENDING ? UINT32_MAX : 0;
}

twi_grid twi_sort_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    twi_ordering o = twi_ordering_of(&kernel->attributes);
    twi_parts parts = twi_parts_of(kernel);
    int64_t width = twi_max(o.width, v->unroll);
    int64_t blocks = kernel->space.extent[TWI_SORT_ROW] * parts.count;
    int64_t per_tile = (int64_t)v->threads * v->unroll / width;
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(blocks, per_tile),
                      .results = (uint32_t)parts.results,
                      .inner = (uint32_t)parts.total,
                      .span = (uint32_t)parts.run,
                      .lanes = (uint32_t)twi_log2(width),
                      .rows = (uint32_t)o.keep,
                      .cols = (uint32_t)parts.count,
                      .own = {key_mask(o), (uint32_t)o.groups}};
}

twi_grid twi_merge_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    twi_parts parts = twi_parts_of(kernel);
    int64_t tiles = twi_ceil_div(parts.run, (int64_t)v->threads * v->unroll);
    return (twi_grid){.groups_per_piece =
                          (uint32_t)(kernel->space.extent[TWI_SORT_ROW] * parts.count * tiles),
                      .results = (uint32_t)parts.results,
                      .inner = (uint32_t)(parts.size / 2),
                      .span = (uint32_t)parts.run,
                      .lanes = (uint32_t)tiles,
                      .cols = (uint32_t)parts.count};
}

/* For both kernels of a radix pass. */
twi_grid twi_radix_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)v, (void)spec;
    twi_ordering o = twi_ordering_of(&kernel->attributes);
    const int64_t *n = kernel->space.extent;
    int64_t tiles = twi_ceil_div(n[TWI_SORT_SOURCE], TWI_RADIX_TILE);
    return (twi_grid){.groups_per_piece = (uint32_t)(n[TWI_SORT_ROW] * tiles),
                      .results = (uint32_t)n[TWI_SORT_WORD] / (twi_stores_pairs(kernel) ? 2 : 1),
                      .lanes = 8 * (uint32_t)o.byte,
                      .cols = (uint32_t)tiles,
                      .own = {key_mask(o)}};
}

twi_grid twi_topk_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    twi_ordering o = twi_ordering_of(&kernel->attributes);
    int64_t results = kernel->space.extent[TWI_SORT_ROW] * o.groups;
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(results, v->threads),
                      .results = (uint32_t)o.groups,
                      .lanes = (uint32_t)twi_log2(o.groups),
                      .own = {key_mask(o)}};
}
