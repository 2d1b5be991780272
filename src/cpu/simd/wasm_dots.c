/* Stands in for matmul_dots.c in WebAssembly, where code must be short: each format has one loop
 * for any number of rows, whose sums stay in memory. */
#include "cpu/simd/matmul_decoders.h"

_Static_assert(BLOCK_VECTORS % 2 == 0, "a block's products are summed in two chains");

VECTOR_INLINE vf dot_block(const vf *weights, const float *x) {
    vf even = weights[0] * load_f(x), odd = weights[1] * load_f(x + LANES);
    UNROLLED for (int v = 2; v < BLOCK_VECTORS; v += 2) {
        even += weights[v] * load_f(x + v * LANES);
        odd += weights[v + 1] * load_f(x + (v + 1) * LANES);
    }
    return even + odd;
}

/* Adds one column's products to `sums`, from block `block` of the weights on. */
VECTOR_INLINE void add_column(vf *sums, const twi_block_dots *d, size_t block, decoder format) {
    const uint8_t *group = (const uint8_t *)d->weights + block / GROUP_BLOCKS * format.group_bytes;
    const int rows = (int)d->rows, depth = (int)d->depth;
    const float *x = d->x, *end = x + depth;
    for (int at = (int)(block % GROUP_BLOCKS); x < end; at = 0, group += format.group_bytes) {
        group_scales scales;
        format.read_scales(&scales, group);
        for (; at < GROUP_BLOCKS && x < end; at++, x += TWI_DOT_BLOCK) {
            vf weights[BLOCK_VECTORS];
            format.read_block(weights, group, &scales, at);
            for (int r = 0; r < rows; r++)
                sums[r] += dot_block(weights, x + r * depth);
        }
    }
}

#define DEFINE_FORMAT(dtype, name, bytes)                                                          \
    __attribute__((flatten)) static void name##_column(vf *sums, const twi_block_dots *d,          \
                                                       size_t block) {                             \
        add_column(sums, d, block, (decoder){bytes, name##_scales, name##_block});                 \
    }
#define LIST_FORMAT(dtype, name, bytes) [dtype - TNW_Q4_0] = name##_column,

EACH_BLOCK_FORMAT(DEFINE_FORMAT)

typedef void (*column_fn)(vf *, const twi_block_dots *, size_t);
static const column_fn columns[] = {EACH_BLOCK_FORMAT(LIST_FORMAT)};

void TWI_SIMD(block_dots)(const twi_block_dots *dots) {
    for (int64_t col = 0; col < dots->cols; col++) {
        vf sums[TWI_GEMV_ROWS] = {0};
        size_t block = (size_t)((dots->first + dots->starts[col]) / TWI_DOT_BLOCK);
        columns[dots->dtype - TNW_Q4_0](sums, dots, block);
        for (int64_t r = 0; r < dots->rows; r++)
            dots->sums[r * dots->sums_pitch + col] +=
                (sums[r][0] + sums[r][2]) + (sums[r][1] + sums[r][3]);
    }
}
