/* The variants of a product on matrix units, and the rule that picks one. */
#include "kernels/matmul/gpu/gpu.h"

#include <math.h>

/* A tile, and the subgroups that share it. Fragments are the device's, so any shape of unit that
 * divides a subgroup's part will do. */
typedef struct tiling {
    uint16_t tile_m, tile_n, tile_k, down, across;
    /* Its share of the best rate, on a device that it fills; and the same if the second operand is
     * gathered element by element, as an image's windows are. */
    float rate, gathered_rate;
} tiling;

/* Rates are as measured on Hopper GPUs, where a second set of slabs gains nothing. */
static const tiling tilings[] = {
    {128, 256, 32, 2, 4, 1.00f, 0.35f}, {256, 128, 32, 4, 2, 0.95f, 0.46f},
    {128, 192, 32, 2, 4, 0.91f, 0.30f}, {128, 128, 64, 2, 4, 0.89f, 0.34f},
    {128, 256, 32, 4, 4, 0.90f, 0.40f}, {128, 128, 32, 2, 4, 0.72f, 0.32f},
    {128, 128, 32, 2, 2, 0.68f, 0.24f}, {128, 64, 64, 4, 2, 0.68f, 0.29f},
    {64, 128, 64, 2, 4, 0.67f, 0.21f},  {64, 256, 32, 2, 4, 0.64f, 0.27f},
    {64, 128, 32, 2, 4, 0.55f, 0.19f},  {64, 64, 128, 2, 4, 0.55f, 0.18f},
    {64, 64, 64, 2, 2, 0.50f, 0.15f},   {32, 64, 128, 2, 2, 0.36f, 0.09f},
    {32, 32, 128, 2, 2, 0.27f, 0.08f},  {16, 128, 128, 1, 8, 0.29f, 0.05f},
    {16, 96, 128, 1, 6, 0.26f, 0.04f},  {16, 64, 128, 1, 4, 0.21f, 0.05f},
    {32, 32, 32, 2, 2, 0.15f, 0.08f},   {32, 32, 32, 4, 4, 0.05f, 0.03f},
    {32, 32, 8, 2, 2, 0.05f, 0.03f},
};

/* Whether f16 holds the instruction's value exactly. */
static bool is_half(const twi_kernel *kernel, int i) {
    const twi_instr *instr = &kernel->instrs[i];
    return instr->dtype == TNW_F16 || (instr->kind == TWI_INSTR_CAST && instr->dtype == TNW_F32 &&
                                       is_half(kernel, instr->args[0]));
}

bool twi_may_use_units(const twi_kernel *kernel) {
    if (!twi_is_float(kernel->instrs[twi_kernel_anchor(kernel)].dtype) || twi_is_block_gemv(kernel))
        return false;
    return (kernel->half_precision && !twi_is_skinny(kernel)) ||
           (is_half(kernel, twi_kernel_operand(kernel, 0)) &&
            is_half(kernel, twi_kernel_operand(kernel, 1)));
}

int64_t twi_unit_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    int64_t bytes = 0;
    for (int side = 0; side < 2; side++)
        bytes +=
            (int64_t)8 * twi_unit_slab_vectors(v, side, twi_unit_slab_is_by_lines(kernel, side));
    int64_t rows = v->tile_m / v->thread_m, columns = v->tile_n / v->thread_n * v->unroll;
    return bytes + 4 * rows * (columns + 4);
}

static bool has_runs(const twi_kernel *kernel) {
    return twi_is_in_runs(kernel, 0) || twi_is_in_runs(kernel, 1);
}

/* False if the device or the kernel cannot take it. */
static bool lay_out(const tiling *t, const twi_kernel *kernel, const tnw_device_info *device,
                    twi_variant *v) {
    uint32_t rows = t->tile_m / t->down, columns = t->tile_n / t->across;
    if (rows % device->matrix_m || columns % device->matrix_n || t->tile_k % device->matrix_k ||
        (t->tile_k % 32 && has_runs(kernel)))
        return false;
    *v = (twi_variant){TWI_MATMUL_UNITS,
                       (uint16_t)(t->down * t->across * device->max_subgroup_size),
                       .tile_m = t->tile_m,
                       .tile_n = t->tile_n,
                       .tile_k = t->tile_k,
                       .thread_m = (uint16_t)(rows / device->matrix_m),
                       .thread_n = (uint16_t)(columns / device->matrix_n),
                       .warp_n = t->across,
                       .buffers = 1,
                       .splits = (uint16_t)twi_fewest_splits(kernel, t->tile_k),
                       .subgroups = (uint16_t)(t->down * t->across)};
    for (v->unroll = v->thread_n; v->unroll; v->unroll--)
        if (v->thread_n % v->unroll == 0 && twi_variant_fits(v, kernel, device))
            return true;
    return false;
}

static int64_t tile_count(const tiling *t, const twi_space *space) {
    return twi_role_size(space, TWI_ROLE_OUTER) *
           twi_ceil_div(twi_role_size(space, TWI_ROLE_ROW), t->tile_m) *
           twi_ceil_div(twi_role_size(space, TWI_ROLE_COL), t->tile_n);
}

static double rate_of(const tiling *t, const twi_kernel *kernel) {
    if (twi_operand_load(kernel, 1)->arg_count)
        return t->gathered_rate;
    /* With one run of each line in a step, no two threads' loads share a cache line. */
    return t->tile_k == 32 && has_runs(kernel) ? 0.85 * t->rate : t->rate;
}

/* In cycles of one core. A workgroup that has a core to itself waits for memory at every step. */
static double cost_of(const tiling *t, const twi_kernel *kernel, double bytes, int64_t splits) {
    const double per_cycle = 600, latency = 800, start = 5000, launch = 5800, per_partial = 0.0027;
    const double bytes_per_cycle = 2000;
    const twi_space *space = &kernel->space;
    int64_t depth = twi_role_size(space, TWI_ROLE_INNER);
    double per_core = (double)twi_ceil_div(tile_count(t, space) * splits, TWI_ASSUMED_CORES);
    double area = t->tile_m * t->tile_n, resident = fmin(per_core, fmin(floor(32768 / area), 4));
    double steps = (double)twi_ceil_div(twi_ceil_div(depth, splits), t->tile_k);
    double work = area * t->tile_k / (per_cycle * rate_of(t, kernel));
    double cost = fmax(per_core / resident * (steps * fmax(latency, resident * work) + start),
                       bytes / bytes_per_cycle + start);
    return splits > 1 ? cost + launch + per_partial * (double)(twi_result_count(space) * splits)
                      : cost;
}

/* More pieces only serve to fill a device. */
static int64_t most_splits(const tiling *t, const twi_kernel *kernel) {
    int64_t steps = twi_role_size(&kernel->space, TWI_ROLE_INNER) / t->tile_k;
    int64_t wanted = (int64_t)TWI_ASSUMED_CORES * (t->tile_m * t->tile_n >= 8192 ? 3 : 6);
    return twi_max(twi_min(steps / 2, wanted / tile_count(t, &kernel->space)),
                   twi_fewest_splits(kernel, t->tile_k));
}

/* 1, 2, 3, 4, 6, 8, 12, ...: fine enough to come close to filling a device's last round. */
static int64_t more_splits(int64_t splits) {
    return splits + twi_max(twi_next_power_of_two(splits + 1) / 4, 1);
}

bool twi_smallest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device,
                               twi_variant *v) {
    for (size_t i = TWI_COUNT(tilings); i-- > 0;)
        if (lay_out(&tilings[i], kernel, device, v))
            return true;
    return false;
}

twi_variant twi_cheapest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    double lowest = INFINITY, bytes = twi_kernel_work(kernel).bytes;
    twi_variant v, best = {0};
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        if (!lay_out(t, kernel, device, &v))
            continue;
        for (int64_t splits = v.splits; splits <= most_splits(t, kernel);
             splits = more_splits(splits)) {
            double cost = cost_of(t, kernel, bytes, splits);
            v.splits = (uint16_t)splits;
            if (cost < lowest) {
                lowest = cost;
                best = v;
            }
        }
    }
    return best;
}

void twi_offer_unit_variants(twi_candidates *list) {
    const twi_kernel *kernel = list->kernel;
    twi_variant v;
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        if (twi_is_mostly_empty(t->tile_m, t->tile_n, &kernel->space) ||
            !lay_out(t, kernel, list->device, &v))
            continue;
        for (int64_t splits = v.splits; splits <= most_splits(t, kernel);
             splits = more_splits(splits)) {
            v.splits = (uint16_t)splits;
            twi_offer(list, v);
        }
    }
}
