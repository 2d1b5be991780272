/* Resampling on a GPU. */
#include "kernels/resample/resample.h"
#include "wgsl/family.h"

enum { ACROSS_CHANNELS, ALONG_ROWS };      /* the schemes: how a thread's vectors lie */
enum { TABLE_Y, TABLE_X, TAPS_Y, TAPS_X }; /* of twi_spec.own; the taps are 0 if many */
enum { FEW_TAPS = 4, ENOUGH_THREADS = 1 << 18 };

static int64_t extent(const twi_kernel *kernel, int dim) { return kernel->space.extent[dim]; }

static twi_variant variant(int scheme, int threads, int unroll) {
    return (twi_variant){(uint16_t)scheme, (uint16_t)threads, (uint16_t)unroll, .splits = 1};
}

/* Across channels, neighbouring threads read neighbouring elements. Along rows they store whole
 * vectors, which counts for more if the rows grow, or if the dtype is narrow. Unrolled, threads
 * with many taps would push each other's rows out of the cache. */
static twi_variant default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    int64_t channels = extent(kernel, TWI_RESAMPLE_CHANNEL), width = extent(kernel, TWI_RESAMPLE_X);
    int64_t taps = extent(kernel, TWI_RESAMPLE_TAP_X);
    bool narrow = twi_dtype(kernel->buffers[0].dtype)->block_bytes < 4;
    bool grows = taps == 2 && width >= 2 * extent(kernel, TWI_RESAMPLE_FROM_X);
    bool along_rows = channels < 3 || (width % 4 == 0 && (narrow || grows));
    int64_t vectors = along_rows ? channels : channels / 8;
    int64_t most = taps > FEW_TAPS ? 1 : twi_result_count(&kernel->space) / 4 / ENOUGH_THREADS;
    int unroll = along_rows && vectors >= 3 && most >= 4 ? 4 : vectors >= 2 && most >= 2 ? 2 : 1;
    return variant(along_rows, twi_most_threads(device, 256, 0), unroll);
}

static void offer_variants(twi_candidates *list) {
    for (int scheme = ACROSS_CHANNELS; scheme <= ALONG_ROWS; scheme++)
        for (int unroll = 1; unroll <= 4; unroll *= 2)
            twi_offer(list, variant(scheme, twi_most_threads(list->device, 256, 0), unroll));
}

static void name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "resample %s threads %d unroll %d",
                  v->scheme == ALONG_ROWS ? "rows" : "channels", v->threads, v->unroll);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    twi_label_add(name, "resample");
    for (int d = 0; d < TWI_RESAMPLE_DIMS; d++)
        twi_label_add(name, "%c%lld", d % 2 ? 'x' : ' ', twi_class_size(extent(kernel, d)));
    twi_label_add(name, " %s to %s%s", tnw_dtype_name(kernel->buffers[1].dtype),
                  tnw_dtype_name(kernel->buffers[0].dtype),
                  extent(kernel, TWI_RESAMPLE_X) % 4 ? " ragged" : "");
}

/* Tables whose taps are in range and evenly spread. Their weights are a quarter, so that no
 * rounding tells the variants apart. */
static uint32_t trial_word(const twi_kernel *kernel, int buffer, int64_t index, uint32_t random) {
    if (buffer < 2)
        return random;
    int axis = buffer == twi_table_buffer(&kernel->attributes, 1);
    int64_t to = extent(kernel, TWI_RESAMPLE_Y + axis);
    int64_t room =
        extent(kernel, TWI_RESAMPLE_FROM_Y + axis) - extent(kernel, TWI_RESAMPLE_TAP_Y + axis);
    return index < to ? (uint32_t)(index * room / to) : 0x3e800000;
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    bool vectors = spec->variant.scheme == ALONG_ROWS && extent(kernel, TWI_RESAMPLE_X) % 4 == 0;
    spec->accesses[0].reach = vectors ? TWI_REACH_VECTOR : TWI_REACH_EACH;
    for (int b = 1; b < kernel->buffer_count; b++)
        spec->buffer_reads[b] = TWI_READ;
    for (int axis = 0; axis < 2; axis++) {
        int64_t taps = extent(kernel, TWI_RESAMPLE_TAP_Y + axis);
        spec->own[TABLE_Y + axis] = (int16_t)twi_table_buffer(&kernel->attributes, axis);
        spec->own[TAPS_Y + axis] = (int16_t)(taps <= FEW_TAPS ? taps : 0);
    }
}

static void write_shader(twi_writer *w) {
    const twi_spec *spec = w->spec;
    const twi_hole holes[] = {
        {"along_rows", {spec->variant.scheme == ALONG_ROWS}},
        {"stores_vectors", {spec->accesses[0].reach == TWI_REACH_VECTOR}},
        {"table_y", {spec->own[TABLE_Y]}},
        {"table_x", {spec->own[TABLE_X]}},
        {"taps_y", {spec->own[TAPS_Y]}},
        {"taps_x", {spec->own[TAPS_X]}},
        {"to_bytes", {spec->buffer_dtype[0] == TNW_U8}},
        {"encoded_value", {.text = twi_encoded(w, spec->buffer_dtype[0], "value")}}};
    twi_fill(&w->filler, "kernels/resample/resample.wgsl", holes, TWI_COUNT(holes));
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    bool along_rows = v->scheme == ALONG_ROWS;
    int64_t cols = twi_ceil_div(extent(kernel, TWI_RESAMPLE_X), along_rows ? 4 : 1);
    int64_t rows = twi_ceil_div(extent(kernel, TWI_RESAMPLE_CHANNEL),
                                (int64_t)v->unroll * (along_rows ? 1 : 4));
    int64_t items =
        extent(kernel, TWI_RESAMPLE_BATCH) * rows * extent(kernel, TWI_RESAMPLE_Y) * cols;
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(items, v->threads),
                      .results = (uint32_t)items,
                      .rows = (uint32_t)rows,
                      .cols = (uint32_t)cols};
}

/* At worst no cache helps: each tap, which counts as two operations, moves a word. */
static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING,
                          2 * twi_kernel_work(kernel).flops / TWI_REFERENCE_BYTES_PER_SECOND);
}

const twi_gpu_family twi_resample_gpu = {.default_variant = default_variant,
                                         .offer_variants = offer_variants,
                                         .name_variant = name_variant,
                                         .name_class = name_class,
                                         .trial_word = trial_word,
                                         .specify = specify,
                                         .write = write_shader,
                                         .grid = grid,
                                         .cost = cost};
