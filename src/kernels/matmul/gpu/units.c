/* The variants of a product on matrix units, and the rule that picks one. */
#include "kernels/matmul/gpu/gpu.h"

#include <math.h>

/* How the operands reach their slabs. */
typedef enum loading {
    IN_OCTETS,  /* both as they are */
    CONVERTED,  /* in smaller vectors, or from blocks */
    WIDE,       /* both from f32, at the pace of the cache */
    GATHERED,   /* the second element by element, as an image's windows are */
    MISALIGNED, /* the first so */
    LOADINGS
} loading;

/* A tile, and the subgroups that share it. Fragments are the device's, so any shape of unit that
 * divides a subgroup's part will do. */
typedef struct tiling {
    uint16_t tile_m, tile_n, tile_k, down, across, buffers;
    float rates[LOADINGS]; /* of its steps, on a device that it fills */
} tiling;

/* The rates, and the constants of the costs, are fitted to times on Hopper GPUs. */
static const tiling tilings[] = {
    {128, 256, 32, 2, 4, 1, {1.11f, 0.88f, 0.80f, 0.34f, 0.42f}},
    {256, 128, 32, 4, 2, 1, {1.09f, 0.86f, 0.78f, 0.50f, 0.38f}},
    {128, 192, 32, 2, 4, 1, {1.14f, 0.84f, 0.84f, 0.51f, 0.50f}},
    {128, 128, 32, 2, 2, 2, {1.11f, 0.86f, 0.68f, 0.29f, 0.24f}},
    {128, 128, 32, 2, 2, 1, {1.05f, 0.81f, 0.69f, 0.31f, 0.25f}},
    {128, 128, 32, 2, 4, 1, {0.85f, 0.70f, 0.64f, 0.45f, 0.44f}},
    {128, 128, 64, 2, 4, 1, {0.93f, 0.82f, 0.75f, 0.33f, 0.30f}},
    {256, 64, 32, 4, 2, 1, {0.77f, 0.65f, 0.60f, 0.61f, 0.36f}},
    {64, 128, 32, 2, 2, 1, {0.75f, 0.60f, 0.55f, 0.29f, 0.35f}},
    {64, 128, 64, 2, 4, 1, {0.69f, 0.61f, 0.56f, 0.24f, 0.31f}},
    {128, 64, 32, 4, 2, 1, {0.63f, 0.56f, 0.52f, 0.45f, 0.28f}},
    {128, 64, 64, 4, 2, 1, {0.69f, 0.64f, 0.59f, 0.40f, 0.30f}},
    {64, 64, 128, 2, 4, 1, {0.62f, 0.56f, 0.52f, 0.18f, 0.21f}},
    {64, 64, 32, 2, 2, 1, {0.66f, 0.48f, 0.44f, 0.29f, 0.30f}},
    {64, 64, 64, 2, 2, 1, {0.66f, 0.56f, 0.52f, 0.20f, 0.27f}},
    {32, 64, 128, 2, 2, 1, {0.44f, 0.35f, 0.32f, 0.12f, 0.20f}},
    {32, 32, 128, 2, 2, 1, {0.32f, 0.29f, 0.27f, 0.10f, 0.14f}},
    {16, 128, 128, 1, 8, 1, {0.30f, 0.23f, 0.21f, 0.08f, 0.10f}},
    {16, 96, 128, 1, 6, 1, {0.29f, 0.20f, 0.18f, 0.06f, 0.09f}},
    {16, 64, 128, 1, 4, 1, {0.26f, 0.21f, 0.19f, 0.07f, 0.12f}},
    {32, 32, 32, 2, 2, 2, {0.15f, 0.12f, 0.11f, 0.08f, 0.10f}},
    {32, 32, 32, 4, 4, 1, {0.05f, 0.05f, 0.05f, 0.03f, 0.04f}},
    {32, 32, 8, 2, 2, 1, {0.05f, 0.05f, 0.05f, 0.03f, 0.04f}},
};

enum { MOST_STAGED = 3 }; /* of a subgroup's fragments, in a round of the epilogue */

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
        bytes += (int64_t)8 * v->buffers *
                 twi_unit_slab_vectors(v, side, twi_unit_slab_is_by_lines(kernel, side));
    int64_t rows = v->tile_m / v->thread_m, columns = v->tile_n / v->thread_n * v->unroll;
    return bytes + 4 * rows * (columns + 4);
}

static bool has_runs(const twi_kernel *kernel) {
    return twi_is_in_runs(kernel, 0) || twi_is_in_runs(kernel, 1);
}

static bool are_in_octets(const twi_kernel *kernel, int64_t tile_k) {
    return twi_is_in_octets(kernel, 0, tile_k) && twi_is_in_octets(kernel, 1, tile_k);
}

/* The workgroups on one core. Its registers hold the sums of about 32,768 results. */
static int64_t resident(const twi_variant *v, const twi_kernel *kernel,
                        const tnw_device_info *device) {
    return twi_min(twi_room_on_core(v, kernel, device),
                   twi_min(32768 / (v->tile_m * v->tile_n), 4));
}

/* Gives the epilogue the largest rounds that cost the core no workgroup. False if none fits. */
static bool size_rounds(const twi_kernel *kernel, const tnw_device_info *device, twi_variant *v) {
    twi_variant larger = *v;
    while (++larger.unroll <= MOST_STAGED)
        if (v->thread_n % larger.unroll == 0 && twi_variant_fits(&larger, kernel, device) &&
            resident(&larger, kernel, device) == resident(v, kernel, device))
            *v = larger;
    return twi_variant_fits(v, kernel, device);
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
                       .unroll = 1,
                       .tile_m = t->tile_m,
                       .tile_n = t->tile_n,
                       .tile_k = t->tile_k,
                       .thread_m = (uint16_t)(rows / device->matrix_m),
                       .thread_n = (uint16_t)(columns / device->matrix_n),
                       .warp_n = t->across,
                       .buffers = t->buffers,
                       .splits = (uint16_t)twi_fewest_splits(kernel, t->tile_k),
                       .subgroups = (uint16_t)(t->down * t->across)};
    v->teams = t->tile_m <= 16 && are_in_octets(kernel, t->tile_k) ? 2 : 1;
    return size_rounds(kernel, device, v);
}

static int64_t tile_count(const tiling *t, const twi_space *space) {
    return twi_role_size(space, TWI_ROLE_OUTER) *
           twi_ceil_div(twi_role_size(space, TWI_ROLE_ROW), t->tile_m) *
           twi_ceil_div(twi_role_size(space, TWI_ROLE_COL), t->tile_n);
}

static loading loading_of(const twi_kernel *kernel) {
    if (twi_operand_load(kernel, 1)->arg_count)
        return GATHERED;
    if (!twi_is_in_vectors(kernel, 0))
        return MISALIGNED;
    if (!twi_is_in_vectors(kernel, 1))
        return GATHERED;
    if (twi_operand_load(kernel, 0)->dtype == TNW_F32 &&
        twi_operand_load(kernel, 1)->dtype == TNW_F32)
        return WIDE;
    return are_in_octets(kernel, 32) ? IN_OCTETS : CONVERTED;
}

static const double start = 5200; /* of any dispatch */

/* In cycles of one core, whose workgroups are bound by their latency or by their work. */
static double tiles_cost(const twi_variant *v, const twi_space *space, double rate,
                         int64_t per_core, int64_t most_resident) {
    const double per_cycle = 600, latency = 330, own_share = 0.81;
    const double per_result = 0.36, per_subgroup_result = 1.8;
    int64_t depth = twi_ceil_div(twi_role_size(space, TWI_ROLE_INNER), v->splits);
    double area = v->tile_m * v->tile_n, steps = (double)twi_ceil_div(depth, v->tile_k);
    double work = area * v->tile_k / (per_cycle * rate);
    double alone =
        start + steps * (latency + own_share * work) + area / v->subgroups * per_subgroup_result;
    return fmax((double)twi_ceil_div(per_core, most_resident) * alone,
                start + (double)per_core * (steps * work + area * per_result));
}

static double memory_cost(double bytes) {
    const double bytes_per_cycle = 2070;
    return start + bytes / bytes_per_cycle;
}

static double joining_cost(const twi_space *space, int64_t splits) {
    const double launch = 5100, per_partial = 0.0019;
    return splits > 1 ? launch + per_partial * (double)(twi_result_count(space) * splits) : 0;
}

/* More pieces only serve to fill a device. */
static int64_t most_splits(const tiling *t, const twi_kernel *kernel,
                           const tnw_device_info *device) {
    int64_t steps = twi_role_size(&kernel->space, TWI_ROLE_INNER) / t->tile_k;
    int64_t wanted = twi_cores(device) * (t->tile_m * t->tile_n >= 8192 ? 3 : 6);
    return twi_max(twi_min(steps / 2, wanted / tile_count(t, &kernel->space)),
                   twi_fewest_splits(kernel, t->tile_k));
}

bool twi_smallest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device,
                               twi_variant *v) {
    for (size_t i = TWI_COUNT(tilings); i-- > 0;)
        if (lay_out(&tilings[i], kernel, device, v))
            return true;
    return false;
}

twi_variant twi_cheapest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    const twi_space *space = &kernel->space;
    double lowest = INFINITY, least = memory_cost(twi_kernel_work(kernel).bytes);
    loading way = loading_of(kernel);
    twi_variant v, best = {0};
    for (const tiling *t = tilings; t < tilings + TWI_COUNT(tilings); t++) {
        if (!lay_out(t, kernel, device, &v))
            continue;
        int64_t tiles = tile_count(t, space), most_resident = resident(&v, kernel, device);
        for (int64_t splits = v.splits; splits <= most_splits(t, kernel, device);
             splits = twi_more_splits(splits)) {
            v.splits = (uint16_t)splits;
            int64_t per_core = twi_ceil_div(tiles * splits, twi_cores(device));
            double cost =
                fmax(tiles_cost(&v, space, t->rates[way], per_core, most_resident), least) +
                joining_cost(space, splits);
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
        for (int64_t splits = v.splits; splits <= most_splits(t, kernel, list->device);
             splits = twi_more_splits(splits)) {
            v.splits = (uint16_t)splits;
            twi_offer(list, v);
        }
    }
}
