/* Matrix products on the CPU: their inner loops, and what the drivers of those loops share. */
#ifndef TWI_KERNELS_MATMUL_CPU_CPU_H
#define TWI_KERNELS_MATMUL_CPU_CPU_H

#include "cpu/job.h"
#include "kernels/matmul/matmul.h"

enum {
    TWI_PANEL_ROWS = 6,       /* of the sums that stay in registers */
    TWI_MAX_BLOCK_COLS = 512, /* of a packed block of B */
    TWI_MAX_BLOCK_DEPTH = 512,
    TWI_MAX_FINISH_OPS = 4,
    TWI_PAIR_LIMIT = 1 << 15,
    TWI_DOT_BLOCK = 32, /* the elements that share a scale, or a step when rounded */
    TWI_MAX_DOT_DEPTH = 4096,
    TWI_BLOCK_PANEL_COLS = 32,
    /* A rounded row takes these bytes for each block, and is laid out in whole spans of elements.
     */
    TWI_ROUNDED_RUN_BYTES = 80,
    TWI_ROUNDED_SPAN = 128
};

/* One of add, mul, minimum, maximum and relu. At row r and column c, its second operand is
 * values[r * pitch + c], or values[r * pitch] unless `is_run`. A run is read in whole vectors. */
typedef struct twi_finish_op {
    twi_op op;
    bool is_run;
    const float *values;
    int64_t pitch;
} twi_finish_op;

/* An epilogue that is simple enough to run on the sums while they are in registers. */
typedef struct twi_finish {
    int count;
    twi_finish_op ops[TWI_MAX_FINISH_OPS];
} twi_finish;

/* Memory that a product asks for bit by bit as it works, so that it is in the L2 cache when it is
 * needed: `runs` runs of `bytes`, `pitch` apart. */
typedef struct twi_prefetch {
    uintptr_t start;
    int64_t runs, bytes, pitch;
    int64_t done;  /* bytes of the first run */
    int64_t burst; /* cache lines for each TWI_BURST_DEPTH of a panel's depth */
} twi_prefetch;

enum { TWI_CACHE_LINE = 64, TWI_BURST_DEPTH = 16 };

/* c = a b, or c += a b. `b` is packed: panel after panel, each `depth` lines of `panel_cols`
 * values, and filled to a whole vector. */
typedef struct twi_product {
    const float *a, *b;
    float *c;
    int64_t a_pitch, c_pitch;
    int64_t rows, cols, depth;
    bool adds;
    bool integers;            /* every value holds the bits of an i32 or a u32 */
    const twi_finish *finish; /* or NULL */
    twi_prefetch *prefetch;   /* or NULL */
} twi_product;

/* sums[r * sums_pitch + c] += the dot product of row r of `x` and the `depth` weights from element
 * first + starts[c]. Both are multiples of TWI_DOT_BLOCK; `depth` is at most TWI_MAX_DOT_DEPTH. */
typedef struct twi_block_dots {
    const void *x;  /* f32, or as round_row leaves it */
    size_t x_pitch; /* in bytes */
    bool rounded, vnni;
    const void *weights;
    tnw_dtype dtype;
    const int64_t *starts;
    int64_t first, rows, cols, depth;
    float *sums;
    int64_t sums_pitch;
} twi_block_dots;

/* Value j of line i is inside if start + down[i] + across[j] is from 0 to below `size`. */
typedef struct twi_mask {
    const int64_t *down, *across;
    int64_t start, size;
} twi_mask;

/* Value j of line i goes to that line of panel j / width. It is `fill` if a mask hides it. Else it
 * is the word that `place` numbers, or without `words` the value that is there already. */
typedef struct twi_gathering {
    float *out;
    int64_t width; /* a multiple of the lanes */
    int64_t count, length;
    const uint32_t *words;
    twi_mask place; /* its size is the buffer's */
    twi_mask masks[TWI_MAX_PADDED_AXES];
    int mask_count;
    uint32_t fill;
} twi_gathering;

/* Value j of line i is bytes[starts[i] + j] - zeros[j]. Both are read in whole vectors. */
typedef struct twi_codes {
    const uint8_t *bytes;
    const int64_t *starts;
    int64_t count, length;
    const uint32_t *zeros; /* f32, unless `integers` */
    bool integers;
} twi_codes;

struct twi_simd_matmul {
    int lanes, panel_cols;
    int block_cols, block_depth; /* a packed block of B this large stays in the L2 cache */
    void (*multiply)(const twi_product *product);
    void (*multiply_integers)(const twi_product *product);
    /* Whole numbers below TWI_PAIR_LIMIT multiply faster if each word holds two steps of the depth.
     * The first three write A or B so, and give a bound on the sizes in it, or the limit if a value
     * does not suit. All four are NULL if this set gains nothing by it. */
    int64_t (*pair_rows)(float *out, int64_t pitch, const twi_product *product);
    int64_t (*pair_panels)(float *out, const twi_product *product);
    int64_t (*pair_codes)(float *out, const twi_codes *codes);
    void (*multiply_pairs)(const twi_product *product);
    /* c = a b, where `b` is not packed, but has rows this far apart, of 4 columns or more. */
    void (*multiply_small)(const twi_product *product, int64_t b_pitch);
    /* For a few rows and lines of f16, `pitch` apart. If the product adds, the lines are B's rows;
     * else they are its columns, and C has room for a multiple of 4. False if the lines' length
     * does not suit; NULL if this set has none. */
    bool (*multiply_halves)(const twi_product *product, const uint16_t *lines, int64_t pitch);
    /* Fills the lines to a whole vector, with copies of their last value. */
    void (*gather)(const twi_gathering *gathering);
    /* Rounds each block of x to int8, for products with `weights`. `out` is aligned. */
    void (*round_row)(void *out, const float *x, int64_t depth, tnw_dtype weights, bool for_panels);
    void (*block_dots)(const twi_block_dots *dots);
    /* The same for many rounded rows, of any depth; NULL if this set has none. Each row of the sums
     * has room for a multiple of TWI_BLOCK_PANEL_COLS. */
    void (*block_panels)(const twi_block_dots *dots);
};

/* ---- The kernel as matrices ---- */

/* All but `value` describe the operand's main load. */
typedef struct twi_operand {
    const twi_space *space;
    const twi_access *access;
    tnw_dtype dtype;
    int buffer;
    const twi_instr *value; /* its last instruction */
} twi_operand;

typedef struct twi_matmul {
    twi_operand a, b;
    int64_t batches, rows, cols, depth;
} twi_matmul;

twi_matmul twi_matmul_of(const twi_kernel *kernel);

/* The element at the first row, column and inner position of a batch. */
int64_t twi_batch_start(const twi_space *space, const twi_access *access, int64_t batch);

/* The element at that row and column. */
int64_t twi_element_at(const twi_space *space, const twi_access *access, int64_t batch, int64_t row,
                       int64_t col);

/* The points of a role, from its fastest dimension on, that an access steps through evenly. */
int64_t twi_even_run(const twi_space *space, const twi_access *access, twi_role role);

/* The offsets of `count` consecutive points of a role. */
void twi_list_offsets(int64_t *offsets, const twi_operand *operand, twi_role role, int64_t first,
                      int64_t count);

/* Where a piece of the inner range starts; piece number `splits` gives its end. */
int64_t twi_piece_start(const twi_kernel *kernel, int64_t depth, int64_t piece);

/* ---- The loader ---- */

/* Consecutive points of one role of an operand, and their offsets in its main load. */
typedef struct twi_axis {
    twi_role role;
    const int64_t *offsets;
    int64_t first, count;
} twi_axis;

/* Element (i, j) is at start + down.offsets[i] + across.offsets[j]. Its value, in 32 bits, goes to
 * line i of panel j / width. */
typedef struct twi_packing {
    const twi_operand *from;
    int64_t batch, start;
    twi_axis down, across;
    float *out;
    int64_t width;
    void *memory; /* twi_loader_bytes of it, aligned */
} twi_packing;

size_t twi_loader_bytes(const twi_kernel *kernel);
void twi_pack(const twi_job *job, const twi_packing *packing);

/* If B is rows of bytes, less a zero point for each column, packs it as pair_codes does. Gives what
 * that gives, or TWI_PAIR_LIMIT. */
int64_t twi_pack_codes(const twi_job *job, const twi_packing *packing);

/* ---- The epilogue ---- */

/* Whether the output's rows can hold the sums, and the epilogue is none or a twi_finish. Gives the
 * number of columns that lie side by side in the output and in the finish's operands, or 0. */
int64_t twi_direct_run(const twi_kernel *kernel);

/* For such a kernel, the epilogue of the sums from this row and column on. */
twi_finish twi_finish_at(const twi_job *job, int64_t batch, int64_t row, int64_t col);

size_t twi_epilogue_bytes(const twi_kernel *kernel);

/* A rectangle of finished sums. Rows count over the batch and row dimensions together. */
typedef struct twi_sums {
    int64_t piece; /* of the inner range; 0 unless the kernel is split */
    int64_t first_row, rows, first_col, cols;
    const float *values; /* with TWI_LANE_PAD readable values behind the last */
    int64_t pitch;
} twi_sums;

/* Runs the rest of the kernel's program on the sums, and stores the results. `memory` is aligned,
 * holds twi_epilogue_bytes, and need not be kept between calls. */
void twi_run_epilogue(const twi_job *job, void *memory, const twi_sums *sums);

/* ---- The two drivers ---- */

twi_needs twi_gemm_needs(const twi_kernel *kernel, const twi_simd *simd);
void twi_gemm_run(const twi_job *job);

bool twi_block_gemv_takes(const twi_kernel *kernel, const twi_simd *simd);
twi_needs twi_block_gemv_needs(const twi_kernel *kernel);
void twi_block_gemv_run(const twi_job *job);

#endif
