/* Dot products of f32 rows with packed blocks. The rows share each decoded block. */
#include "cpu/simd/matmul_decoders.h"

enum { MAX_CHAINS = 4, CACHE_LINE = 64, PREFETCHED_COLS = 2 };

/* Few rows need several sums each, so that an addition need not wait for the one before. */
VECTOR_INLINE int chains_for(int rows) { return rows == 1 ? MAX_CHAINS : rows <= 3 ? 2 : 1; }

typedef struct row_sums {
    vf chain[TWI_GEMV_ROWS][MAX_CHAINS];
} row_sums;

VECTOR_INLINE void add_block(row_sums *sums, const vf *weights, const float *x, int64_t pitch,
                             int rows, int turn) {
    UNROLLED for (int v = 0; v < BLOCK_VECTORS; v++) {
        int chain = (turn * BLOCK_VECTORS + v) % chains_for(rows);
        UNROLLED for (int r = 0; r < rows; r++) {
            sums->chain[r][chain] += weights[v] * load_f(x + r * pitch + v * LANES);
        }
    }
}

/* Adds blocks `first` to `end` of one group. */
VECTOR_INLINE void add_group(row_sums *sums, decoder format, const uint8_t *group, int first,
                             int end, const float *x, int64_t pitch, int rows) {
    group_scales scales;
    vf weights[BLOCK_VECTORS];
    format.read_scales(&scales, group);
    /* Spreading a scale from memory is a plain load; from a register it would take a shuffle. */
    __asm__("" : "+m"(scales));
    if (rows == 1 && end - first == GROUP_BLOCKS) {
        UNROLLED for (int block = 0; block < GROUP_BLOCKS; block++) {
            format.read_block(weights, group, &scales, block);
            add_block(sums, weights, x + block * TWI_DOT_BLOCK, pitch, rows, block);
        }
        return;
    }
    for (int block = first; block < end; block++, x += TWI_DOT_BLOCK) {
        format.read_block(weights, group, &scales, block);
        add_block(sums, weights, x, pitch, rows, 0);
    }
}

VECTOR_INLINE float total_of(const vf *chains, int count) {
    typedef float four __attribute__((vector_size(16)));
    vf sum = chains[0];
    UNROLLED for (int i = 1; i < count; i++) { sum += chains[i]; }
    four parts[LANES / 4];
    memcpy(parts, &sum, sizeof sum);
    UNROLLED for (int i = 1; i < LANES / 4; i++) { parts[0] += parts[i]; }
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

VECTOR_INLINE const uint8_t *group_of(const twi_block_dots *d, decoder format, int64_t col) {
    int64_t group = (d->first + d->starts[col]) / (GROUP_BLOCKS * TWI_DOT_BLOCK);
    return (const uint8_t *)d->weights + group * format.group_bytes;
}

VECTOR_INLINE void dot_column(const twi_block_dots *d, decoder format, int64_t col, int rows) {
    const uint8_t *group = group_of(d, format, col);
    const uint8_t *ahead = group_of(d, format, twi_min(col + PREFETCHED_COLS, d->cols - 1));
    int first = (int)((d->first + d->starts[col]) / TWI_DOT_BLOCK % GROUP_BLOCKS);
    const float *x = d->x;
    const int64_t pitch = d->depth;
    row_sums sums;
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int i = 0; i < chains_for(rows); i++) { sums.chain[r][i] = (vf){0}; }
    }
    for (int64_t left = d->depth / TWI_DOT_BLOCK; left > 0; first = 0) {
        int count = (int)twi_min(left, GROUP_BLOCKS - first);
        UNROLLED for (int i = 0; i < format.group_bytes; i += CACHE_LINE) {
            __builtin_prefetch(ahead + i);
        }
        add_group(&sums, format, group, first, first + count, x, pitch, rows);
        left -= count;
        x += count * TWI_DOT_BLOCK;
        group += format.group_bytes;
        ahead += left > GROUP_BLOCKS / 2 ? format.group_bytes : 0;
    }
    UNROLLED for (int r = 0; r < rows; r++) {
        d->sums[r * d->sums_pitch + col] += total_of(sums.chain[r], chains_for(rows));
    }
}

VECTOR_INLINE void dot_columns(const twi_block_dots *d, decoder format, int rows) {
    for (int64_t col = 0; col < d->cols; col++)
        dot_column(d, format, col, rows);
}

#define EACH_ROW_COUNT(X, ...)                                                                     \
    X(1, __VA_ARGS__)                                                                              \
    X(2, __VA_ARGS__)                                                                              \
    X(3, __VA_ARGS__)                                                                              \
    X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__) X(8, __VA_ARGS__)

#define DEFINE_DOTS(rows, name, bytes)                                                             \
    __attribute__((flatten)) static void name##_dots_##rows(const twi_block_dots *d) {             \
        dot_columns(d, (decoder){bytes, name##_scales, name##_block}, rows);                       \
    }
#define LIST_DOTS(rows, name) name##_dots_##rows,
#define DEFINE_FORMAT(dtype, name, bytes) EACH_ROW_COUNT(DEFINE_DOTS, name, bytes)
#define LIST_FORMAT(dtype, name, bytes) [dtype - TNW_Q4_0] = {EACH_ROW_COUNT(LIST_DOTS, name)},

EACH_BLOCK_FORMAT(DEFINE_FORMAT)

typedef void (*dots_fn)(const twi_block_dots *);
static const dots_fn loops[][TWI_GEMV_ROWS] = {EACH_BLOCK_FORMAT(LIST_FORMAT)};

void TWI_SIMD(block_dots)(const twi_block_dots *dots) {
    loops[dots->dtype - TNW_Q4_0][dots->rows - 1](dots);
}
