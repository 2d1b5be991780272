/* The variants of attention that use matrix units. */
#include "kernels/attention/gpu/gpu.h"

/* In subgroups and units, so that a thread has as many totals on any device. */
typedef struct shape {
    uint16_t subgroups, across, key_units, key_parts, value_parts, buffers;
    uint16_t least_tiles, most_depth, least_room; /* for it to be the default */
} shape;

/* In order of preference, as measured on Hopper GPUs. Tall tiles must fill a large one. */
static const shape shapes[] = {
    {4, 2, 2, 1, 1, 2, 128, 64, 2},    {4, 1, 1, 1, 1, 2, 256, 64},
    {4, 2, 2, 2, 2, 2, 256, 128, 2},   {8, 2, 2, 2, 2, 2, 256, 128},
    {4, 2, 4, 2, 2, 2, 128, 64},       {4, 4, 4, 2, 2, 2, 0, 64},
    {4, 2, 2, 1, 2, 2, 0, UINT16_MAX}, {8, 2, 2, 1, 2, 1, 0, UINT16_MAX},
    {8, 4, 4, 2, 4, 2, 0, UINT16_MAX}, {4, 2, 2, 2, 2, 1, 0, UINT16_MAX},
    {4, 4, 2, 2, 2, 2, 0, UINT16_MAX}, {2, 2, 2, 1, 2, 1, 0, UINT16_MAX}};

enum { MOST_FRAGMENT_WORDS = 192 /* of a thread's registers */ };

bool twi_attention_suits_units(const twi_kernel *kernel) {
    bool halves = true;
    for (int b = TWI_QUERIES; b < twi_min(twi_mask_buffer(kernel->family), TWI_NOTES); b++)
        halves &= kernel->buffers[b].dtype == TNW_F16;
    return (halves || kernel->half_precision) && !twi_has_few_rows(&kernel->space);
}

int64_t twi_attention_unit_bytes(const twi_variant *v, const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    int64_t depths =
        twi_round_up(n[TWI_DIM_DEPTH], v->tile_k) + twi_round_up(n[TWI_DIM_VALUE_DEPTH], v->tile_k);
    int64_t halves = v->tile_n * (depths + 16) + (int64_t)v->tile_m * (v->tile_n + 8);
    return 2 * halves + (int64_t)4 * v->tile_m * (v->tile_n + 4 * v->warp_n) + 16;
}

/* Subgroups with too few rows for a unit share theirs. */
static twi_variant variant(const shape *s, const tnw_device_info *device) {
    uint32_t threads = s->subgroups * device->max_subgroup_size;
    int64_t parts = twi_ceil_div((int64_t)device->matrix_m * s->across, device->max_subgroup_size);
    uint16_t value_parts = (uint16_t)twi_max(s->value_parts, parts);
    return (twi_variant){
        TWI_ATTENTION_UNITS,
        (uint16_t)threads,
        .tile_m = (uint16_t)(threads / s->across),
        .tile_n = (uint16_t)(s->key_units * twi_max(device->matrix_n, device->matrix_k)),
        .tile_k = (uint16_t)twi_max(device->matrix_k, (int64_t)device->matrix_n * value_parts),
        .thread_m = (uint16_t)twi_max(s->key_parts, parts),
        .thread_n = value_parts,
        .warp_n = s->across,
        .buffers = s->buffers,
        .subgroups = s->subgroups};
}

/* Whether subgroups that lie `parts` across a block of scores have whole units. */
static bool divides(const twi_variant *v, int parts, const tnw_device_info *device) {
    return v->subgroups % parts == 0 && v->tile_n % (parts * device->matrix_n) == 0 &&
           v->tile_m * parts % (v->subgroups * device->matrix_m) == 0;
}

static bool suits(const twi_variant *v, const twi_kernel *kernel, const tnw_device_info *device) {
    const int64_t *n = kernel->space.extent;
    int64_t words = (n[TWI_DIM_DEPTH] * v->thread_m / 2 + n[TWI_DIM_VALUE_DEPTH]) / v->warp_n;
    return divides(v, v->thread_m, device) && divides(v, v->thread_n, device) &&
           v->tile_n % (4 * v->warp_n) == 0 && v->threads % (v->tile_n / 4) == 0 &&
           words <= MOST_FRAGMENT_WORDS && v->tile_m < 2 * twi_attention_rows(&kernel->space) &&
           twi_variant_fits(v, kernel, device);
}

/* A processor compiles large shaders slowly, so it takes the last. */
static bool is_preferred(const shape *s, const twi_variant *v, const twi_kernel *kernel,
                         const tnw_device_info *device) {
    if (device->kind == TNW_DEVICE_SOFTWARE_GPU)
        return s == &shapes[TWI_COUNT(shapes) - 1];
    /* Short tiles fetch the keys more often, which costs too much unless those are halves. */
    if (s->least_room && kernel->buffers[TWI_KEYS].dtype != TNW_F16)
        return false;
    /* A thread that has a whole row would read its mask a few bytes at a time. */
    return kernel->space.extent[TWI_DIM_VALUE_DEPTH] <= s->most_depth &&
           (s->across > 1 || !twi_has_mask(kernel)) &&
           twi_attention_tiles(&kernel->space, v->tile_m) >= s->least_tiles &&
           twi_room_on_core(v, kernel, device) >= s->least_room;
}

int twi_attention_unit_variants(const twi_kernel *kernel, const tnw_device_info *device,
                                twi_variant out[TWI_MOST_UNIT_VARIANTS]) {
    _Static_assert(TWI_COUNT(shapes) < TWI_MOST_UNIT_VARIANTS, "every shape may suit");
    if (!device->has_matrix_units || !twi_attention_suits_units(kernel))
        return 0;
    int count = 0;
    for (int wanted = 1; wanted >= 0; wanted--)
        for (const shape *s = shapes; s < shapes + TWI_COUNT(shapes); s++) {
            out[count] = variant(s, device);
            count += is_preferred(s, &out[count], kernel, device) == wanted &&
                     suits(&out[count], kernel, device);
        }
    return count;
}
