/* The CPU's loops over block formats: windows, ragged ends, and the range of the integer sums. */
#include "support.h"

#include "base/memory.h"
#include "graph/blocks.h"

#include <math.h>
#include <string.h>

typedef struct format {
    tnw_dtype dtype;
    const char *name;
    int64_t elements, bytes;
} format;

#define FORMAT(dtype, name, number, elements, bytes, ...) {dtype, #name, elements, bytes},
static const format formats[] = {TWI_BLOCK_FORMATS(FORMAT)};

enum { RANDOM = -1 };

/* A file's blocks, in which every byte but the scales' exponents is `fill`. */
static uint8_t *new_blocks(format f, int64_t elements, int fill) {
    const twi_block_format *layout = twi_block_format_of(f.dtype);
    int64_t count = elements / f.elements, halves = layout->zero ? 1 : 2;
    int64_t scales_at = layout->scaling >= TWI_SCALING_HALVES ? f.bytes - 2 * halves : 0;
    if (layout->scaling == TWI_SCALING_F32)
        scales_at = 2; /* its top half is a bf16 */
    uint32_t exponent = layout->scaling == TWI_SCALING_F32 ? 0x38 : 0x28;
    uint8_t *blocks = check_alloc((size_t)count, (size_t)f.bytes);
    for (int64_t i = 0; i < count * f.bytes; i++) {
        int64_t at = i % f.bytes - scales_at;
        bool has_exponent =
            layout->scaling != TWI_SCALING_POWER && at >= 0 && at < 2 * halves && at % 2;
        uint32_t bits = fill == RANDOM || has_exponent ? random_bits() : (uint32_t)fill;
        if (layout->scaling == TWI_SCALING_POWER)
            blocks[i] = (uint8_t)(at ? bits : 120 + random_bits() % 8);
        else
            blocks[i] = (uint8_t)(has_exponent ? (bits & 0x87) | exponent : bits);
    }
    return blocks;
}

static tnw_tensor *new_weights(tnw_context *ctx, format f, int64_t cols, int64_t depth, int fill) {
    return tnw_from_host(ctx, f.dtype, TNW_SHAPE(cols, depth), new_blocks(f, cols * depth, fill));
}

/* Values, and what they round to. None is near a tie. */
typedef struct activations {
    int64_t rows, depth;
    double *values, *rounded;
} activations;

static activations new_activations(int64_t rows, int64_t depth) {
    activations x = {rows, depth, random_ints(rows * depth, -126, 126),
                     random_ints(rows * depth, 0, 0)};
    for (int64_t run = 0; run < rows * depth; run += TWI_RUN) {
        double step = random_int(0, 9) ? (double)random_int(1, 40) / 64 : 0;
        int64_t largest = run + random_int(0, TWI_RUN - 1);
        x.values[largest] = random_int(0, 1) ? 127 : -127;
        for (int64_t i = run; i < run + TWI_RUN; i++) {
            x.rounded[i] = x.values[i] * step;
            x.values[i] = x.rounded[i] + (i == largest ? 0 : (double)random_int(-3, 3) / 8 * step);
        }
    }
    return x;
}

static tnw_tensor *product(tnw_tensor *weights, activations x, bool int8) {
    tnw_context *ctx = tnw_tensor_context(weights);
    tnw_set_int8_activations(ctx, int8);
    return tnw_matmul(upload(ctx, TNW_F32, TNW_SHAPE(x.rows, x.depth), x.values),
                      tnw_transpose(weights, 0, 1));
}

static bool rounds_many_rows(tnw_context *ctx) {
#ifdef __aarch64__
    (void)ctx;
    return true;
#else
    return strcmp(tnw_context_device(ctx)->driver, "baseline") != 0;
#endif
}

static void expect_product(tnw_tensor *weights, activations x, bool int8) {
    const double *got = DOWNLOAD(product(weights, x, int8)), *w = DOWNLOAD(tnw_dequantize(weights));
    REQUIRE(got && w);
    bool rounds = int8 && (x.rows <= 8 || rounds_many_rows(tnw_tensor_context(weights)));
    int64_t cols = tnw_numel(weights) / x.depth;
    for (int64_t i = 0; i < x.rows * cols; i++) {
        const double *row = (rounds ? x.rounded : x.values) + i / cols * x.depth;
        double sum = 0, size = 0;
        for (int64_t k = 0; k < x.depth; k++) {
            sum += row[k] * w[i % cols * x.depth + k];
            size += fabs(row[k] * w[i % cols * x.depth + k]);
        }
        if (!CHECK_NEAR(got[i], sum, 0, 2e-6 * size))
            return;
    }
}

static tnw_context *own_context(void) { return test_open(test_options()); }

static void columns_start_anywhere_in_a_group(void) {
    /* Rows, columns and runs: ragged in each way, past a window, and deep enough to be split. */
    static const int64_t sizes[][3] = {{1, 150, 1}, {7, 37, 3},  {1, 37, 18}, {8, 5, 57},
                                       {2, 3, 131}, {1, 2, 301}, {9, 35, 19}, {14, 3, 157},
                                       {259, 3, 2}, {2, 70, 17}, {1, 40, 9}};
    tnw_context *ctx = own_context();
    for (size_t f = 0; f < COUNT(formats); f++)
        for (size_t i = 0; i < COUNT(sizes); i++) {
            int64_t depth = twi_round_up(sizes[i][2] * TWI_RUN, formats[f].elements);
            check_note("%s, size %zu", formats[f].name, i);
            tnw_tensor *weights = new_weights(ctx, formats[f], sizes[i][1], depth, RANDOM);
            activations x = new_activations(sizes[i][0], depth);
            expect_product(weights, x, false);
            expect_product(weights, x, true);
        }
}

static void the_largest_products_do_not_saturate(void) {
    static const int fills[] = {0x00, 0x7f, 0x80, 0xff};
    tnw_context *ctx = own_context();
    for (int64_t rows = 2; rows <= 10; rows += 4) {
        activations x = new_activations(rows, 512);
        for (int64_t i = 0; i < rows * x.depth; i++)
            x.values[i] = x.rounded[i] = i / x.depth % 2 ? -127 : 127;
        for (size_t f = 0; f < COUNT(formats); f++)
            for (size_t i = 0; i < COUNT(fills); i++) {
                check_note("%s of %#x, %d rows", formats[f].name, fills[i], (int)rows);
                expect_product(new_weights(ctx, formats[f], 3, x.depth, fills[i]), x, true);
            }
    }
}

/* An odd number of runs leaves part of a vector, which the next column's scales fill. */
static void a_nan_stays_in_its_row_and_column(void) {
    enum { COLS = 5, RUNS = 19, DEPTH = RUNS * TWI_RUN };
    tnw_context *ctx = own_context();
    for (int64_t rows = 2; rows <= 10; rows += 4) {
        uint8_t *blocks = new_blocks(formats[0], COLS * DEPTH, RANDOM);
        blocks[3 * RUNS * formats[0].bytes + 1] = 0x7e;
        activations x = new_activations(rows, DEPTH);
        x.values[DEPTH + 70] = rows == 6 ? INFINITY : NAN;
        tnw_tensor *weights = tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(COLS, DEPTH), blocks);
        const double *got = DOWNLOAD(product(weights, x, true));
        for (int64_t i = 0; got && i < rows * COLS; i++)
            CHECK_INT(!isfinite(got[i]), i / COLS == 1 || i % COLS == 3);
    }
}

static void rounded_products_ignore_the_thread_count(void) {
    enum { COLS = 701, DEPTH = 1120 };
    const uint8_t *blocks = new_blocks(formats[0], COLS * DEPTH, RANDOM);
    for (int64_t rows = 1; rows <= 41; rows += 40) {
        activations x = new_activations(rows, DEPTH);
        const double *first = NULL;
        for (int threads = 1; threads <= 7; threads += 3) {
            tnw_options options = test_options();
            options.threads = threads;
            tnw_tensor *weights =
                tnw_from_host(test_open(options), TNW_Q4_0, TNW_SHAPE(COLS, DEPTH), blocks);
            if (first)
                EXPECT_CLOSE(product(weights, x, true), first, rows * COLS, 0, 0);
            else
                first = DOWNLOAD(product(weights, x, true));
        }
    }
}

CHECK_MAIN(CASE(columns_start_anywhere_in_a_group), CASE(the_largest_products_do_not_saturate),
           CASE(a_nan_stays_in_its_row_and_column), CASE(rounded_products_ignore_the_thread_count))
