/* GGUF's block formats, as the device holds them.
 *
 * The files scatter each format's bits in a way of their own. An upload sorts them into one layout,
 * so that kernels fetch them in aligned loads and an element's address follows from its index.
 *
 * A *run* is 32 elements in two halves of 16, and a *group* is 32 runs. An element's value is
 * scale * (code - zero) + bias, with the scale and bias of its half. Some formats store a code's
 * place in a table of 16, and not the code. A group holds, in this order:
 *
 *   factors     for formats with blocks of 256: 4 bytes to a block, an f16 d and an f16 m
 *   scales      1, 2 or 4 bytes to a run: see twi_scaling
 *   low plane   the low bits of each run's codes
 *   high plane  their high bits, if there are any
 *
 * A plane of b bits has 4 b bytes to a run. Element e is in byte e % (4 b), from bit e / (4 b) * b.
 */
#ifndef TWI_GRAPH_BLOCKS_H
#define TWI_GRAPH_BLOCKS_H

#include "graph/dtype.h"

enum { TWI_RUN = 32, TWI_GROUP_RUNS = 32 };

/* What a run's entry among the scales holds. Those from TWI_SCALING_RUN on use the factors. */
typedef enum twi_scaling {
    TWI_SCALING_F16,      /* the scale */
    TWI_SCALING_F16_BIAS, /* the scale, then the bias */
    TWI_SCALING_F32,      /* the scale */
    TWI_SCALING_POWER,    /* a byte e: the scale is 2^(e - 128) */
    TWI_SCALING_RUN,      /* a byte s: the scale is d (s - scale_zero) */
    TWI_SCALING_BYTE,     /* bytes s and t: the scale is d s, and the bias -m t */
    TWI_SCALING_HALVES,   /* a byte s for each half: the scale is d (s - scale_zero) */
    TWI_SCALING_NIBBLES   /* a byte s + 16 t for each half: the scale is d s, and the bias -m t */
} twi_scaling;

typedef enum twi_code_table { TWI_NO_TABLE, TWI_TABLE_IQ4, TWI_TABLE_FP4 } twi_code_table;

/* A format has a zero or a bias, never both. */
typedef struct twi_block_format {
    uint8_t low_bits, high_bits, zero;
    uint8_t scaling, scale_zero, table;
} twi_block_format;

/* The 16 codes of a format with a table. Less their zero, FP4's are twice the values of E2M1. */
static inline const uint8_t *twi_table_of(twi_block_format f) {
    static const uint8_t tables[][16] = {
        [TWI_TABLE_IQ4] = {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241},
        [TWI_TABLE_FP4] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0}};
    return tables[f.table];
}

/* How wide a code is, once it has been looked up. */
static inline int twi_code_bits(twi_block_format f) {
    return f.table == TWI_TABLE_IQ4 ? 8 : f.table == TWI_TABLE_FP4 ? 5 : f.low_bits + f.high_bits;
}

/* No file has these: twi_front_blocks makes them, of weights whose scales need all of f32. */
#define TWI_Q4_F32 ((tnw_dtype)(TNW_MXFP4 + 1))
#define TWI_Q5_F32 ((tnw_dtype)(TNW_MXFP4 + 2))
#define TWI_Q8_F32 ((tnw_dtype)(TNW_MXFP4 + 3))

/* X(dtype, name, GGUF's number, a file block's elements and bytes, then a twi_block_format). */
#define TWI_BLOCK_FORMATS(X)                                                                       \
    X(TNW_Q4_0, q4_0, 2, 32, 18, 4, 0, 8, TWI_SCALING_F16, 0, TWI_NO_TABLE)                        \
    X(TNW_Q4_1, q4_1, 3, 32, 20, 4, 0, 0, TWI_SCALING_F16_BIAS, 0, TWI_NO_TABLE)                   \
    X(TNW_Q5_0, q5_0, 6, 32, 22, 4, 1, 16, TWI_SCALING_F16, 0, TWI_NO_TABLE)                       \
    X(TNW_Q5_1, q5_1, 7, 32, 24, 4, 1, 0, TWI_SCALING_F16_BIAS, 0, TWI_NO_TABLE)                   \
    X(TNW_Q8_0, q8_0, 8, 32, 34, 8, 0, 128, TWI_SCALING_F16, 0, TWI_NO_TABLE)                      \
    X(TNW_Q2_K, q2_k, 10, 256, 84, 2, 0, 0, TWI_SCALING_NIBBLES, 0, TWI_NO_TABLE)                  \
    X(TNW_Q3_K, q3_k, 11, 256, 110, 2, 1, 4, TWI_SCALING_HALVES, 32, TWI_NO_TABLE)                 \
    X(TNW_Q4_K, q4_k, 12, 256, 144, 4, 0, 0, TWI_SCALING_BYTE, 0, TWI_NO_TABLE)                    \
    X(TNW_Q5_K, q5_k, 13, 256, 176, 4, 1, 0, TWI_SCALING_BYTE, 0, TWI_NO_TABLE)                    \
    X(TNW_Q6_K, q6_k, 14, 256, 210, 4, 2, 32, TWI_SCALING_HALVES, 128, TWI_NO_TABLE)               \
    X(TNW_IQ4_NL, iq4_nl, 20, 32, 18, 4, 0, 128, TWI_SCALING_F16, 0, TWI_TABLE_IQ4)                \
    X(TNW_IQ4_XS, iq4_xs, 23, 256, 136, 4, 0, 128, TWI_SCALING_RUN, 32, TWI_TABLE_IQ4)             \
    X(TNW_MXFP4, mxfp4, 39, 32, 17, 4, 0, 12, TWI_SCALING_POWER, 0, TWI_TABLE_FP4)                 \
    X(TWI_Q4_F32, q4_f32, -1, 32, 20, 4, 0, 8, TWI_SCALING_F32, 0, TWI_NO_TABLE)                   \
    X(TWI_Q5_F32, q5_f32, -1, 32, 24, 4, 1, 16, TWI_SCALING_F32, 0, TWI_NO_TABLE)                  \
    X(TWI_Q8_F32, q8_f32, -1, 32, 36, 8, 0, 128, TWI_SCALING_F32, 0, TWI_NO_TABLE)

const twi_block_format *twi_block_format_of(tnw_dtype dtype);

/* Macros, as the dtype table needs constants. */
#define TWI_SCALES_AT(scaling) ((scaling) >= TWI_SCALING_RUN ? 16 : 0)
#define TWI_SCALE_BYTES(scaling)                                                                   \
    ((scaling) == TWI_SCALING_F16_BIAS || (scaling) == TWI_SCALING_F32 ? 4                         \
     : (scaling) == TWI_SCALING_POWER || (scaling) == TWI_SCALING_RUN  ? 1                         \
                                                                       : 2)
#define TWI_GROUP_BYTES(bits, scaling)                                                             \
    (TWI_SCALES_AT(scaling) + TWI_GROUP_RUNS * (TWI_SCALE_BYTES(scaling) + 4 * (bits)))

/* Where the parts of a group start, and where it ends, in bytes. */
typedef struct twi_group_layout {
    int scales, low, high, end;
} twi_group_layout;

static inline twi_group_layout twi_layout_of(twi_block_format f) {
    return (twi_group_layout){TWI_SCALES_AT(f.scaling), TWI_GROUP_BYTES(0, f.scaling),
                              TWI_GROUP_BYTES(f.low_bits, f.scaling),
                              TWI_GROUP_BYTES(f.low_bits + f.high_bits, f.scaling)};
}

/* Both take `count` elements from the start of a group. Packing fills the last group with zeros. */
void twi_pack_blocks(tnw_dtype dtype, const void *blocks, void *groups, int64_t count);
void twi_unpack_blocks(tnw_dtype dtype, const void *groups, void *blocks, int64_t count);

#endif
