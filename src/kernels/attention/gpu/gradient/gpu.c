/* Attention's gradient on a GPU: its variants, and where it differs from the forward pass.
 *
 * A variant's tile_m counts own lines, and tile_n others. On matrix units, a subgroup has thread_m
 * units of own lines, and with 2 buffers the workgroup has room for the next step's other lines. */
#include "kernels/attention/gpu/gpu.h"

enum { MOST_WORDS = 192 }; /* of a thread's registers, for its totals and fragments */

typedef struct tile_shape {
    uint16_t threads, own, others, across, slab;
} tile_shape;

typedef struct unit_shape {
    uint16_t subgroups, own_units, others, buffers;
} unit_shape;

/* Both are in order of preference, as measured on Hopper GPUs. The last tile fits any device on
 * which attention fuses. */
static const tile_shape tile_shapes[] = {{128, 64, 32, 8, 16},
                                         {256, 128, 64, 16, 16},
                                         {128, 32, 64, 16, 16},
                                         {64, 32, 32, 8, 16},
                                         {128, 32, 64, 16, 4}};
static const unit_shape unit_shapes[] = {{2, 2, 16, 1}, {2, 1, 16, 1}, {4, 1, 16, 1},
                                         {4, 1, 16, 2}, {8, 1, 16, 2}, {4, 1, 32, 1}};

static int64_t widest(const twi_kernel *kernel) {
    return twi_max(kernel->space.extent[TWI_DIM_DEPTH], kernel->space.extent[TWI_DIM_VALUE_DEPTH]);
}

static int64_t workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    if (v->scheme == TWI_ATTENTION_RESIDENT)
        return twi_resident_bytes(v, kernel, 2);
    if (!v->subgroups)
        return twi_attention_slab_bytes(v, widest(kernel));
    int64_t others = v->tile_n * (twi_round_up(widest(kernel), v->tile_k) + 8);
    int64_t block = (int64_t)v->tile_m * (v->tile_n + 8);
    return 4 * others * v->buffers + block * (twi_owns_keys(kernel) ? 12 : 10);
}

/* What a thread keeps in registers from step to step. */
static int64_t kept_words(const twi_variant *v, const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    int64_t depths = n[TWI_DIM_DEPTH] + n[TWI_DIM_VALUE_DEPTH];
    int64_t totals = twi_owns_keys(kernel) ? depths : n[TWI_DIM_DEPTH];
    int64_t scores =
        (int64_t)v->tile_n * (twi_owns_keys(kernel) && twi_has_dropout(kernel) ? 2 : 1);
    return (totals + (v->subgroups ? depths / 2 : scores)) * v->tile_m / v->threads;
}

static void offer_on_units(twi_candidates *list, const unit_shape *s) {
    const tnw_device_info *device = list->device;
    twi_variant v = {TWI_ATTENTION_UNITS,
                     (uint16_t)(s->subgroups * device->max_subgroup_size),
                     .tile_m = (uint16_t)(s->subgroups * s->own_units * device->matrix_m),
                     .tile_n = s->others,
                     .tile_k = (uint16_t)twi_max(device->matrix_n, device->matrix_k),
                     .thread_m = s->own_units,
                     .warp_n = s->others / 4,
                     .buffers = s->buffers,
                     .splits = 1,
                     .subgroups = s->subgroups};
    if (v.tile_n % v.tile_k == 0 && v.threads % v.warp_n == 0 &&
        v.tile_m * v.warp_n % v.threads == 0 && kept_words(&v, list->kernel) <= MOST_WORDS)
        twi_offer(list, v);
}

static void offer_tiles(twi_candidates *list, const tile_shape *s) {
    bool unrolls = list->device->kind != TNW_DEVICE_SOFTWARE_GPU && s->slab >= 16;
    twi_variant v = {
        TWI_ATTENTION_TILES, s->threads,        unrolls ? 4 : 1,     2,          .tile_m = s->own,
        .tile_n = s->others, .tile_k = s->slab, .warp_n = s->across, .splits = 1};
    if (kept_words(&v, list->kernel) < MOST_WORDS)
        twi_offer(list, v);
}

static void offer_variants(twi_candidates *list) {
    twi_variant items[TWI_COUNT(unit_shapes)];
    twi_candidates on_units = {list->kernel, list->device, items, 0};
    bool may = list->device->has_matrix_units && twi_attention_suits_units(list->kernel);
    for (size_t i = 0; may && i < TWI_COUNT(unit_shapes); i++)
        offer_on_units(&on_units, &unit_shapes[i]);
    for (int i = 0; i < on_units.count; i++)
        twi_offer(list, items[i]);
    if (on_units.count)
        return;
    twi_variant resident;
    if (twi_resident_variant(list->kernel, list->device, &resident))
        twi_offer(list, resident);
    for (size_t i = 0; i < TWI_COUNT(tile_shapes); i++)
        offer_tiles(list, &tile_shapes[i]);
}

/* Tall tiles must fill a large GPU. Deep lines take the taller, whose loads serve more products. */
static bool is_preferred(const twi_variant *v, const twi_kernel *kernel,
                         const tnw_device_info *device) {
    bool is_deep = widest(kernel) > 64;
    bool fills = device->kind == TNW_DEVICE_DISCRETE_GPU &&
                 twi_gradient_tiles(kernel, v->tile_m) >= TWI_GROUPS_WANTED;
    if (v->scheme == TWI_ATTENTION_RESIDENT)
        return fills && twi_room_on_core(v, kernel, device) >= 2;
    if (v->thread_m > 1)
        return fills && twi_room_on_core(v, kernel, device) >= 4;
    if (v->subgroups)
        return !is_deep || v->subgroups > 2 || device->kind == TNW_DEVICE_SOFTWARE_GPU;
    return v->tile_m <= 32 || (fills && is_deep == (v->tile_m > 64));
}

static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    twi_variant items[TWI_COUNT(tile_shapes) + TWI_COUNT(unit_shapes)] = {0};
    twi_candidates list = {kernel, device, items, 0};
    offer_variants(&list);
    int i = 0;
    while (i + 1 < list.count && !is_preferred(&items[i], kernel, device))
        i++;
    return items[i];
}

/* Shares of 2^-10 keep a trial's weights in f16's range. */
static uint32_t trial_word(const twi_kernel *kernel, int buffer, int64_t index, uint32_t random) {
    return buffer == TWI_NOTES && index % 4 == TWI_NOTE_SHARE
               ? 0x3a800000
               : twi_attention_trial_word(kernel, buffer, index, random);
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    twi_grid g = twi_attention_grid(kernel, v, spec);
    g.groups_per_piece = (uint32_t)twi_gradient_tiles(kernel, v->tile_m);
    g.cols = (uint32_t)kernel->attributes.integer[TWI_FIRST_LINE];
    g.inner = TWI_GRADIENT_PIECE_LINES;
    return g;
}

/* The steps of a causal kernel differ too, and a late one may have almost nothing to do. */
static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    twi_cost c = twi_attention_cost(kernel, v, g);
    if (c.front_loaded && kernel->space.extent[twi_other_dim(kernel)] > TWI_GRADIENT_PIECE_LINES)
        c.least[TWI_LOAD_STREAMING] = c.least[TWI_LOAD_TILED] = 0;
    return c;
}

const twi_gpu_family twi_attention_gradient_gpu = {.default_variant = default_variant,
                                                   .offer_variants = offer_variants,
                                                   .workgroup_bytes = workgroup_bytes,
                                                   .name_variant = twi_attention_name_variant,
                                                   .name_class = twi_attention_name_class,
                                                   .trial_word = trial_word,
                                                   .trial_slack = twi_attention_trial_slack,
                                                   .specify = twi_attention_specify,
                                                   .write = twi_attention_write,
                                                   .grid = grid,
                                                   .cost = cost};
