/* Attention on a GPU: its names, its grid, and the holes of its shaders. */
#include "kernels/attention/gpu/gpu.h"

#include <math.h>
#include <string.h>

/* Of twi_spec.own. A BUFFER is 0 if there is none. */
enum { QUADS, VALUE_QUADS, HAS_MASK, OFFSET_BUFFER, HAS_WINDOW, STATE_BUFFER };

static const char *const schemes[] = {"tiles", "stream", "units", "resident"};

void twi_attention_name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "%s %dx%d threads %d across %d splits %d", schemes[v->scheme], v->tile_m,
                  v->tile_n, v->threads, v->warp_n, v->splits);
    if (v->scheme == TWI_ATTENTION_TILES)
        twi_label_add(name, " slab %d", v->tile_k);
    if (v->lanes > 1)
        twi_label_add(name, " paired");
    if (v->scheme == TWI_ATTENTION_UNITS)
        twi_label_add(name, " parts %d,%d buffers %d", v->thread_m, v->thread_n, v->buffers);
}

void twi_attention_name_class(const twi_kernel *kernel, twi_label *name) {
    const int64_t *n = kernel->space.extent;
    twi_label_add(name, "%s %lldx%lldx%lld depths=%d,%d %s%s%s%s%s%s", twi_family_of(kernel)->name,
                  twi_class_size(n[TWI_DIM_BATCH] * n[TWI_DIM_KEY_HEAD]),
                  twi_class_size(twi_attention_rows(&kernel->space)),
                  twi_class_size(n[TWI_DIM_KEY]), (int)n[TWI_DIM_DEPTH],
                  (int)n[TWI_DIM_VALUE_DEPTH], tnw_dtype_name(kernel->buffers[TWI_KEYS].dtype),
                  twi_is_causal(&kernel->attributes) ? " causal" : "",
                  twi_attention_window(&kernel->attributes) ? " window" : "",
                  twi_has_mask(kernel) ? " masked" : "", twi_has_dropout(kernel) ? " dropout" : "",
                  twi_attention_suits_units(kernel) ? " half" : "");
}

/* At this causal offset, the last query sees every key. */
uint32_t twi_attention_trial_word(const twi_kernel *kernel, int buffer, int64_t index,
                                  uint32_t random) {
    (void)index;
    const int64_t *n = kernel->space.extent;
    bool is_offset = kernel->buffers[buffer].dtype == TNW_I32;
    return is_offset ? (uint32_t)(n[TWI_DIM_KEY] - n[TWI_DIM_QUERY]) : random;
}

/* Each of two variants rounds its weights in its own way. A trial's values lie in (0, 1]. */
float twi_attention_trial_slack(const twi_variant *v) { return v->subgroups ? 0x1p-10f : 0; }

static bool has_mask_in_vectors(const twi_kernel *kernel) {
    if (!twi_has_mask(kernel))
        return false;
    const twi_access *mask = &kernel->accesses[TWI_MASK];
    bool aligned = mask->stride[TWI_DIM_KEY] == 1 && mask->offset % 4 == 0 &&
                   kernel->space.extent[TWI_DIM_KEY] % 4 == 0;
    for (int d = 0; d < TWI_DIM_KEY; d++)
        aligned &= mask->stride[d] % 4 == 0;
    return aligned;
}

void twi_attention_specify(twi_spec *spec, const twi_kernel *kernel) {
    spec->own[QUADS] = (int16_t)(kernel->space.extent[TWI_DIM_DEPTH] / 4);
    spec->own[VALUE_QUADS] = (int16_t)(kernel->space.extent[TWI_DIM_VALUE_DEPTH] / 4);
    spec->own[HAS_MASK] = twi_has_mask(kernel);
    spec->own[OFFSET_BUFFER] = (int16_t)(twi_has_offset(kernel) ? kernel->buffer_count - 1 : 0);
    spec->own[HAS_WINDOW] = twi_attention_window(&kernel->attributes) != 0;
    spec->own[STATE_BUFFER] = (int16_t)(twi_has_dropout(kernel) ? twi_state_buffer(kernel) : 0);
    spec->accesses[0].reach = TWI_REACH_VECTOR;
    for (int b = 1; b < kernel->buffer_count; b++)
        spec->buffer_reads[b] =
            TWI_READ | (b < twi_mask_buffer(kernel->family) ? TWI_READ_VECTORS : 0);
    if (kernel->family == TWI_FAMILY_ATTENTION && spec->variant.subgroups &&
        has_mask_in_vectors(kernel))
        spec->buffer_reads[TWI_MASK] |= TWI_READ_VECTORS;
}

static twi_term is_f16(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->buffer_dtype[args[0].number] == TNW_F16);
}

void twi_attention_write(twi_writer *w) {
    const twi_spec *spec = w->spec;
    int mask = twi_mask_buffer(spec->family);
    const twi_hole holes[] = {
        {"vector_inputs", {mask - 1}},
        {"owns_keys", {spec->family == TWI_FAMILY_ATTENTION_DKV}},
        {"together", {twi_max(spec->variant.lanes, 1)}},
        {"across", {spec->variant.warp_n}},
        {"tile_rows", {spec->variant.tile_m}},
        {"tile_keys", {spec->variant.tile_n}},
        {"slab_quads", {spec->variant.tile_k / 4}},
        {"key_parts", {spec->variant.thread_m}},
        {"value_parts", {spec->variant.thread_n}},
        {"prefetches", {spec->variant.buffers > 1}},
        {"mask_in_vectors", {(spec->buffer_reads[TWI_MASK] & TWI_READ_VECTORS) != 0}},
        {"mask_bits",
         {spec->own[HAS_MASK] ? 8 * twi_dtype(spec->buffer_dtype[mask])->block_bytes : 0}},
        {"quads", {spec->own[QUADS]}},
        {"value_quads", {spec->own[VALUE_QUADS]}},
        {"has_mask", {spec->own[HAS_MASK]}},
        {"has_window", {spec->own[HAS_WINDOW]}},
        {"mask_is_bool", {spec->buffer_dtype[mask] == TNW_BOOL}},
        {"offset_buffer", {spec->own[OFFSET_BUFFER]}},
        {"state_buffer", {spec->own[STATE_BUFFER]}},
        {"is_f16", .call = is_f16}};
    const char *path =
        TWI_FORMAT(w, "kernels/attention/gpu/%s%s.wgsl", mask == TWI_MASK ? "" : "gradient/",
                   schemes[spec->variant.scheme]);
    twi_fill(&w->filler, path, holes, TWI_COUNT(holes));
}

twi_grid twi_attention_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    const twi_space *space = &kernel->space;
    twi_grid g = {.groups_per_piece = (uint32_t)twi_attention_tiles(space, v->tile_m),
                  .results = (uint32_t)twi_role_size(space, TWI_ROLE_OUTER),
                  .inner = (uint32_t)kernel->splits,
                  .span = (uint32_t)twi_attention_window(&kernel->attributes),
                  .lanes = (uint32_t)kernel->attributes.integer[TWI_KEEPS_SUMS],
                  .rows = (uint32_t)twi_attention_rows(space),
                  .own[1] = twi_is_causal(&kernel->attributes) ? 0 : INT32_MAX};
    float scale = (float)twi_attention_scale(&kernel->attributes);
    memcpy(&g.own[0], &scale, sizeof scale);
    if (twi_has_dropout(kernel)) {
        double p = twi_attention_dropout(&kernel->attributes);
        float factor = (float)twi_dropout_factor(p);
        g.own[2] = twi_dropout_threshold(p);
        memcpy(&g.own[3], &factor, sizeof factor);
    }
    return g;
}

/* A score's weight costs as much as 64 more of depth, and its dropout 192 more. The rows of a
 * causal kernel differ, up to twice their mean. The ideal time counts all keys, of which a small
 * offset leaves as many as there are queries. */
twi_cost twi_attention_cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    const int64_t *n = kernel->space.extent;
    twi_cost c = {twi_ideal_seconds(kernel), .front_loaded = twi_is_causal(&kernel->attributes)};
    double weights = twi_kernel_work(kernel).flops * (twi_has_dropout(kernel) ? 256 : 64) /
                     (double)(n[TWI_DIM_DEPTH] + n[TWI_DIM_VALUE_DEPTH]);
    double mean = c.guess + weights / TWI_REFERENCE_FLOPS;
    double seen = twi_has_offset(kernel) ? (double)n[TWI_DIM_QUERY] / (double)n[TWI_DIM_KEY] : 1;
    twi_load load = twi_has_few_rows(&kernel->space) ? TWI_LOAD_STREAMING : TWI_LOAD_TILED;
    c.least[load] = mean * fmin(seen, 1);
    c.most[load] = c.front_loaded ? 2 * mean : mean;
    return c;
}

const twi_gpu_family twi_attention_gpu = {.default_variant = twi_attention_default_variant,
                                          .offer_variants = twi_attention_offer_variants,
                                          .workgroup_bytes = twi_attention_workgroup_bytes,
                                          .name_variant = twi_attention_name_variant,
                                          .name_class = twi_attention_name_class,
                                          .trial_word = twi_attention_trial_word,
                                          .trial_slack = twi_attention_trial_slack,
                                          .specify = twi_attention_specify,
                                          .write = twi_attention_write,
                                          .grid = twi_attention_grid,
                                          .cost = twi_attention_cost};
