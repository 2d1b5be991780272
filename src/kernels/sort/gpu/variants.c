/* The ways to run the families that order rows on a GPU, and the rules that pick one. All but topk
 * work on tiles of `threads` * `unroll` pairs. */
#include "kernels/sort/gpu/shaders.h"

static twi_variant variant(int64_t threads, int unroll) {
    return (twi_variant){.threads = (uint16_t)threads, .unroll = (uint16_t)unroll, .splits = 1};
}

static int64_t tile_bytes(const twi_variant *v, const twi_kernel *kernel) {
    (void)kernel;
    return (int64_t)8 * v->threads * v->unroll;
}

static void offer_tiles(twi_candidates *list, int64_t least_pairs) {
    for (int64_t threads = 64; threads <= 1024; threads *= 2)
        for (int unroll = 4; unroll <= 16; unroll *= 2)
            if (threads * unroll >= least_pairs &&
                threads * unroll <= 2 * twi_max(least_pairs, 512))
                twi_offer(list, variant(threads, unroll));
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "threads %d unroll %d", v->threads, v->unroll);
}

static void name_source(const twi_kernel *kernel, int64_t length, twi_label *name) {
    bool pairs = twi_ordering_of(&kernel->attributes).source == TWI_SOURCE_PAIRS;
    twi_label_add(name, "%s %lldx%lld %s", twi_family_of(kernel)->name,
                  twi_class_size(kernel->space.extent[TWI_SORT_ROW]), twi_class_size(length),
                  pairs ? "pairs" : tnw_dtype_name(kernel->buffers[1].dtype));
}

static twi_cost times_ideal(const twi_kernel *kernel, double most) {
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, most * twi_ideal_seconds(kernel));
}

/* ---- sort ---- */

static twi_variant sort_default(const twi_kernel *kernel, const tnw_device_info *device) {
    return variant(twi_max(twi_parts_of(kernel).size / 8, twi_most_threads(device, 128, 64)), 8);
}

static void offer_sorts(twi_candidates *list) {
    offer_tiles(list, twi_parts_of(list->kernel).size);
}

static void name_sort_class(const twi_kernel *kernel, twi_label *name) {
    twi_parts parts = twi_parts_of(kernel);
    name_source(kernel, parts.total, name);
    twi_label_add(name, " block=%lld%s", (long long)parts.size,
                  kernel->buffer_count > 2 ? " gathered" : "");
}

static twi_cost sort_cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return times_ideal(kernel, 16);
}

const twi_gpu_family twi_sort_gpu = {.default_variant = sort_default,
                                     .offer_variants = offer_sorts,
                                     .workgroup_bytes = tile_bytes,
                                     .name_variant = name_variant,
                                     .name_class = name_sort_class,
                                     .specify = twi_sort_specify,
                                     .write = twi_sort_write,
                                     .grid = twi_sort_grid,
                                     .cost = sort_cost};

/* ---- merge ---- */

static twi_variant merge_default(const twi_kernel *kernel, const tnw_device_info *device) {
    return variant(twi_most_threads(device, twi_parts_of(kernel).run <= 512 ? 64 : 128, 64), 8);
}

static void offer_merges(twi_candidates *list) {
    offer_tiles(list, twi_parts_of(list->kernel).run <= 512 ? 256 : 1024);
}

/* All the passes of a full sort share a class. */
static void name_merge_class(const twi_kernel *kernel, twi_label *name) {
    name_source(kernel, kernel->space.extent[TWI_SORT_SOURCE], name);
    twi_label_add(name, "%s", twi_parts_of(kernel).run <= 512 ? " short" : "");
}

/* Were the runs not in order, there would be no one right result. */
static uint32_t trial_word(const twi_kernel *kernel, int buffer, int64_t index, uint32_t random) {
    (void)buffer;
    int64_t position = index / 2 % kernel->space.extent[TWI_SORT_SOURCE];
    int64_t run = twi_ordering_of(&kernel->attributes).width;
    return (uint32_t)(index % 2 ? position % run * 2 + random % 2 : position);
}

static twi_cost pass_cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return times_ideal(kernel, 4);
}

const twi_gpu_family twi_merge_gpu = {.default_variant = merge_default,
                                      .offer_variants = offer_merges,
                                      .workgroup_bytes = tile_bytes,
                                      .name_variant = name_variant,
                                      .name_class = name_merge_class,
                                      .trial_word = trial_word,
                                      .specify = twi_sort_specify,
                                      .write = twi_sort_write,
                                      .grid = twi_merge_grid,
                                      .cost = pass_cost};

/* ---- radix_count and radix ---- */

static twi_variant radix_default(const twi_kernel *kernel, const tnw_device_info *device) {
    (void)kernel, (void)device;
    return variant(TWI_RADIX_DIGITS, TWI_RADIX_TILE / TWI_RADIX_DIGITS);
}

/* To move pairs takes a thread for each digit. */
static void offer_radix_passes(twi_candidates *list) {
    int least = list->kernel->family == TWI_FAMILY_RADIX ? TWI_RADIX_DIGITS : 128;
    for (int threads = least; threads <= 512; threads *= 2)
        twi_offer(list, variant(threads, TWI_RADIX_TILE / threads));
}

static int64_t radix_bytes(const twi_variant *v, const twi_kernel *kernel) {
    return (int64_t)4 * TWI_RADIX_DIGITS *
           (kernel->family == TWI_FAMILY_RADIX ? v->threads / 16 : 1);
}

static void name_radix_class(const twi_kernel *kernel, twi_label *name) {
    name_source(kernel, kernel->space.extent[TWI_SORT_SOURCE], name);
}

/* Any 256 neighbours have each digit once, so that the counts are known and no two pairs meet. */
static uint32_t radix_trial_word(const twi_kernel *kernel, int buffer, int64_t index,
                                 uint32_t random) {
    int64_t tiles = twi_ceil_div(kernel->space.extent[TWI_SORT_SOURCE], TWI_RADIX_TILE);
    if (buffer == 0)
        return random;
    if (buffer == 2)
        return (uint32_t)(index % tiles + 1) * (TWI_RADIX_TILE / TWI_RADIX_DIGITS);
    if (twi_ordering_of(&kernel->attributes).source == TWI_SOURCE_PAIRS)
        return (uint32_t)(index / 2 % 256) * 0x01010101u;
    int bytes = twi_dtype(kernel->buffers[1].dtype)->block_bytes;
    uint32_t word = 0;
    for (int at = 0; at < 4; at += bytes)
        word |= (uint32_t)((4 * index + at) / bytes % 256) << 8 * at;
    return word;
}

const twi_gpu_family twi_radix_count_gpu = {.default_variant = radix_default,
                                            .offer_variants = offer_radix_passes,
                                            .workgroup_bytes = radix_bytes,
                                            .name_variant = name_variant,
                                            .name_class = name_radix_class,
                                            .trial_word = radix_trial_word,
                                            .specify = twi_sort_specify,
                                            .write = twi_sort_write,
                                            .grid = twi_radix_grid,
                                            .cost = pass_cost};

const twi_gpu_family twi_radix_gpu = {.default_variant = radix_default,
                                      .offer_variants = offer_radix_passes,
                                      .workgroup_bytes = radix_bytes,
                                      .name_variant = name_variant,
                                      .name_class = name_radix_class,
                                      .trial_word = radix_trial_word,
                                      .specify = twi_sort_specify,
                                      .write = twi_sort_write,
                                      .grid = twi_radix_grid,
                                      .cost = pass_cost};

/* ---- topk ---- */

static int64_t group_size(const twi_kernel *kernel) {
    return twi_ceil_div(kernel->space.extent[TWI_SORT_SOURCE],
                        twi_ordering_of(&kernel->attributes).groups);
}

static twi_variant topk_default(const twi_kernel *kernel, const tnw_device_info *device) {
    return variant(twi_most_threads(device, 128, 0), group_size(kernel) > 32 ? 16 : 4);
}

static void offer_topks(twi_candidates *list) {
    for (int threads = 64; threads <= 256; threads *= 2)
        for (int unroll = 4; unroll <= 16; unroll *= 4)
            twi_offer(list, variant(threads, unroll));
}

static void name_topk_class(const twi_kernel *kernel, twi_label *name) {
    name_source(kernel, kernel->space.extent[TWI_SORT_SOURCE], name);
    twi_label_add(name, " group=%lld", twi_class_size(group_size(kernel)));
}

const twi_gpu_family twi_topk_gpu = {.default_variant = topk_default,
                                     .offer_variants = offer_topks,
                                     .name_variant = name_variant,
                                     .name_class = name_topk_class,
                                     .specify = twi_sort_specify,
                                     .write = twi_sort_write,
                                     .grid = twi_topk_grid,
                                     .cost = pass_cost};
