/* The ways to run attention on a GPU, and the rule that picks one. */
#include "kernels/attention/gpu/gpu.h"

enum {
    STREAM_ROWS = 4,
    TEAM = 16,      /* threads; also the pieces that a join loads at once */
    UNIT_STEP = 128 /* the keys that matrix units take in the time of a plain step */
};

typedef struct shape {
    uint16_t threads, rows, keys, across, slab, lanes;
} shape;

/* In order of preference. The last fits any device on which attention fuses. */
static const shape usual_shapes[] = {{128, 64, 32, 8, 16, 2},     {256, 128, 64, 16, 16},
                                     {128, 32, 64, 16, 32, 2},    {128, 32, 64, 16, 16, 2},
                                     {64, 32, 32, 8, 16},         {256, STREAM_ROWS, 64, TEAM},
                                     {128, STREAM_ROWS, 32, TEAM}};
static const shape other_shapes[] = {
    {256, 64, 128, 16, 16}, {64, 32, 64, 16, 16}, {512, STREAM_ROWS, 128, TEAM}};

int64_t twi_attention_slab_bytes(const twi_variant *v, int64_t depth) {
    int64_t slab = twi_max(
        twi_max((int64_t)(v->tile_m + v->tile_n) * (v->tile_k / 4 + 1), v->tile_k / 4 * depth),
        (int64_t)v->tile_m / 4 * v->warp_n);
    return 16 * (slab + (int64_t)v->tile_m / 4 * (v->tile_n + 1));
}

bool twi_resident_variant(const twi_kernel *kernel, const tnw_device_info *device, twi_variant *v) {
    int64_t depth = kernel->space.extent[TWI_DIM_DEPTH];
    uint16_t unroll = device->kind == TNW_DEVICE_SOFTWARE_GPU ? 1 : 4;
    *v = (twi_variant){TWI_ATTENTION_RESIDENT, 128,          unroll,      2,
                       .tile_m = 64,           .tile_n = 32, .warp_n = 8, .splits = 1};
    return depth == kernel->space.extent[TWI_DIM_VALUE_DEPTH] && (depth == 32 || depth == 64);
}

int64_t twi_resident_bytes(const twi_variant *v, const twi_kernel *kernel, int own_sides) {
    int64_t depth = kernel->space.extent[TWI_DIM_DEPTH];
    return 4 * (depth * v->tile_m * own_sides + twi_max(depth, v->tile_m) * v->tile_n * 2);
}

int64_t twi_attention_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    if (v->scheme == TWI_ATTENTION_UNITS)
        return twi_attention_unit_bytes(v, kernel);
    if (v->scheme == TWI_ATTENTION_RESIDENT)
        return twi_resident_bytes(v, kernel, 1) + (int64_t)16 * v->threads;
    if (v->scheme == TWI_ATTENTION_STREAM)
        return 16 *
               (4 * v->threads + 2 * v->threads / TEAM + STREAM_ROWS * (n[TWI_DIM_DEPTH] / 4 | 1));
    return twi_attention_slab_bytes(v, n[TWI_DIM_VALUE_DEPTH]);
}

/* A piece is worth a second dispatch only if it saves several round trips to memory. */
static twi_variant in_pieces(twi_variant v, const twi_space *space, int64_t groups_wanted) {
    int64_t keys = space->extent[TWI_DIM_KEY];
    int64_t steps = twi_ceil_div(keys, v.subgroups ? UNIT_STEP : v.tile_n);
    int64_t wanted = twi_min(groups_wanted / twi_attention_tiles(space, v.tile_m),
                             twi_min(steps, twi_max(TEAM, steps / 4)));
    int64_t pieces = twi_max(steps > 4 ? wanted : 1, twi_ceil_div(keys, TWI_ATTENTION_PIECE_KEYS));
    v.splits = (uint16_t)twi_min(pieces, UINT16_MAX);
    return v;
}

static twi_variant variant(const shape *s, const twi_space *space, const tnw_device_info *device,
                           int64_t groups_wanted) {
    bool unrolls = s->rows != STREAM_ROWS && device->kind != TNW_DEVICE_SOFTWARE_GPU;
    twi_variant v = {s->rows == STREAM_ROWS ? TWI_ATTENTION_STREAM : TWI_ATTENTION_TILES,
                     s->threads,
                     unrolls ? 4 : 1,
                     s->lanes,
                     .tile_m = s->rows,
                     .tile_n = s->keys,
                     .tile_k = s->slab,
                     .warp_n = s->across};
    return in_pieces(v, space, groups_wanted);
}

/* A deep slab halves the barriers. That pays if all workgroups start at once and differ in length,
 * so that the longest end nearly alone. */
static bool suits_deep_slabs(const shape *s, const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    return twi_is_causal(&kernel->attributes) && n[TWI_DIM_DEPTH] % s->slab == 0 &&
           n[TWI_DIM_VALUE_DEPTH] <= 64 &&
           twi_attention_tiles(&kernel->space, s->rows) <= (int64_t)4 * TWI_GROUPS_WANTED;
}

/* Tall tiles must be nearly full, fill a large GPU, and leave registers for their totals. */
static bool suits(const shape *s, const twi_kernel *kernel, const tnw_device_info *device) {
    const twi_space *space = &kernel->space;
    int64_t rows = twi_attention_rows(space);
    if (s->slab > 16 && !(device->kind == TNW_DEVICE_DISCRETE_GPU && suits_deep_slabs(s, kernel)))
        return false;
    if (s->rows <= 32)
        return s->rows == STREAM_ROWS || !twi_has_few_rows(space);
    if (s->rows == 64)
        return device->kind == TNW_DEVICE_DISCRETE_GPU && twi_round_up(rows, 64) * 3 <= rows * 4 &&
               twi_attention_tiles(space, 64) >= (int64_t)2 * TWI_GROUPS_WANTED &&
               space->extent[TWI_DIM_VALUE_DEPTH] <= 64;
    return device->kind == TNW_DEVICE_DISCRETE_GPU && twi_round_up(rows, s->rows) * 8 <= rows * 9 &&
           twi_attention_tiles(space, s->rows) >= TWI_GROUPS_WANTED &&
           space->extent[TWI_DIM_VALUE_DEPTH] <= 128;
}

twi_variant twi_attention_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    twi_variant v = {0}, on_units[TWI_MOST_UNIT_VARIANTS];
    if (twi_attention_unit_variants(kernel, device, on_units))
        return in_pieces(on_units[0], &kernel->space, TWI_GROUPS_WANTED);
    for (const shape *s = usual_shapes; s < usual_shapes + TWI_COUNT(usual_shapes); s++) {
        v = variant(s, &kernel->space, device, TWI_GROUPS_WANTED);
        if (suits(s, kernel, device) && twi_variant_fits(&v, kernel, device))
            break;
    }
    /* It takes the place of the tiles of its size, if a core has memory for two. */
    twi_variant resident;
    if (twi_resident_variant(kernel, device, &resident) && v.tile_m == resident.tile_m &&
        twi_variant_fits(&resident, kernel, device) &&
        twi_room_on_core(&resident, kernel, device) >= 2)
        return in_pieces(resident, &kernel->space, TWI_GROUPS_WANTED);
    return v;
}

/* A tile should not be mostly empty, and a stream reads the keys again for every 4 rows. */
static void offer_shapes(twi_candidates *list, const shape *shapes, size_t count) {
    const twi_space *space = &list->kernel->space;
    int64_t rows = twi_attention_rows(space);
    for (const shape *s = shapes; s < shapes + count; s++) {
        if (s->rows == STREAM_ROWS ? rows > 64 : s->rows >= 4 * rows)
            continue;
        for (int64_t groups = TWI_GROUPS_WANTED / 4; groups <= TWI_GROUPS_WANTED * 4; groups *= 4)
            twi_offer(list, variant(s, space, list->device, groups));
    }
}

void twi_attention_offer_variants(twi_candidates *list) {
    twi_variant on_units[TWI_MOST_UNIT_VARIANTS];
    int count = twi_attention_unit_variants(list->kernel, list->device, on_units);
    for (int i = 0; i < count; i++)
        for (int64_t groups = TWI_GROUPS_WANTED / 4; groups <= TWI_GROUPS_WANTED * 4; groups *= 4)
            twi_offer(list, in_pieces(on_units[i], &list->kernel->space, groups));
    if (count)
        return;
    twi_variant resident;
    if (twi_resident_variant(list->kernel, list->device, &resident) &&
        !twi_has_few_rows(&list->kernel->space))
        twi_offer(list, in_pieces(resident, &list->kernel->space, TWI_GROUPS_WANTED));
    offer_shapes(list, usual_shapes, TWI_COUNT(usual_shapes));
    offer_shapes(list, other_shapes, TWI_COUNT(other_shapes));
}
