/* The variants of a product of a few rows, and the rule that picks one. */
#include "kernels/matmul/gpu/gpu.h"

enum { LEAST_DEPTH = 256, LEAST_COLUMNS = 32, THREADS_WANTED = 512 * TWI_ASSUMED_CORES };

bool twi_is_skinny(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_instr *matrix = twi_operand_load(kernel, 1);
    return twi_is_float(kernel->instrs[twi_kernel_anchor(kernel)].dtype) &&
           twi_role_size(space, TWI_ROLE_ROW) <= TWI_GEMV_ROWS &&
           twi_role_size(space, TWI_ROLE_COL) >= LEAST_COLUMNS &&
           space->extent[space->count - 1] >= LEAST_DEPTH && twi_is_plain_load(matrix) &&
           !twi_is_quantized(matrix->dtype);
}

static int64_t thread_count(const twi_kernel *kernel, const twi_variant *v) {
    return twi_role_size(&kernel->space, TWI_ROLE_OUTER) * v->splits * v->lanes *
           twi_ceil_div(twi_role_size(&kernel->space, TWI_ROLE_COL), v->thread_n);
}

/* It splits the depth until there are that many threads, or each has only a few steps. */
static twi_variant stream(const twi_kernel *kernel, int threads, int lanes, int columns, int unroll,
                          int64_t threads_wanted) {
    int64_t rows = twi_role_size(&kernel->space, TWI_ROLE_ROW), step = (int64_t)4 * lanes * unroll;
    twi_variant v = {TWI_MATMUL_STREAM,
                     (uint16_t)threads,
                     (uint16_t)unroll,
                     (uint16_t)lanes,
                     .tile_k = (uint16_t)step,
                     .thread_m = (uint16_t)twi_next_power_of_two(rows),
                     .thread_n = (uint16_t)columns,
                     .splits = (uint16_t)twi_fewest_splits(kernel, step)};
    int64_t steps = twi_role_size(&kernel->space, TWI_ROLE_INNER) / step;
    while (thread_count(kernel, &v) < threads_wanted && steps / v.splits >= 8 && v.splits < 512)
        v.splits *= 2;
    return v;
}

twi_variant twi_default_stream_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    int threads = twi_most_threads(device, 128, 64);
    int64_t wanted = device->kind == TNW_DEVICE_SOFTWARE_GPU ? 0 : THREADS_WANTED;
    /* Across columns, few lanes leave each row of the matrix a long stretch to read. */
    return twi_runs_along_k(kernel, 1) ? stream(kernel, threads, 32, 4, 1, wanted)
                                       : stream(kernel, threads, 8, 4, 2, 2 * wanted);
}

void twi_offer_stream_variants(twi_candidates *list) {
    for (int lanes = 8; lanes <= 64; lanes *= 2)
        for (int columns = 4; columns <= 8; columns *= 2)
            for (int unroll = 1; unroll * columns <= 8; unroll *= 2)
                for (int64_t wanted = THREADS_WANTED / 2; wanted <= THREADS_WANTED * 2; wanted *= 2)
                    twi_offer(list, stream(list->kernel, 128, lanes, columns, unroll, wanted));
}
