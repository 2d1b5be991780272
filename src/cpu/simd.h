/* The inner loops of the CPU back end. The sources in each folder named simd are compiled once for
 * each instruction set, and each copy fills these tables.
 *
 * Values are 32 bits wide, as twi_computed gives them; bool is 0 or 1. No pointer need be aligned.
 */
#ifndef TWI_CPU_SIMD_H
#define TWI_CPU_SIMD_H

#include "graph/dtype.h"
#include "graph/op.h"

/* Functions marked "padded" round `count` up to this many values, and read and write them all. */
enum { TWI_LANE_PAD = 16 };

typedef enum twi_lane_type {
    TWI_LANE_F32,
    TWI_LANE_I32,
    TWI_LANE_U32,
    TWI_LANE_BOOL
} twi_lane_type;

/* Whether a buffer holds its elements as they are computed with. */
static inline bool twi_is_word(tnw_dtype dtype) {
    return dtype == TNW_F32 || dtype == TNW_I32 || dtype == TNW_U32;
}

static inline twi_lane_type twi_lane_type_of(tnw_dtype dtype) {
    return dtype == TNW_I32                      ? TWI_LANE_I32
           : dtype == TNW_U32 || dtype == TNW_U8 ? TWI_LANE_U32
           : dtype == TNW_BOOL                   ? TWI_LANE_BOOL
                                                 : TWI_LANE_F32;
}

/* Padded. Operands past the op's arity are not read. `out` may be one of the operands. */
typedef void (*twi_lanes_fn)(void *out, const void *a, const void *b, const void *c, size_t count);

/* Padded. The same where one operand is a single value. */
typedef void (*twi_scalar_fn)(void *out, const void *lanes, const void *scalar, size_t count);

/* An op's result for a value never depends on its neighbours. */
typedef struct twi_simd_ops {
    /* By the type of the last operand; NULL where the op's rule never gives that type. */
    twi_lanes_fn op[TWI_OP_COUNT][4];
    /* For f32, by the number of the scalar operand; NULL for all but the commonest ops. */
    twi_scalar_fn with_scalar[TWI_OP_COUNT][2];
} twi_simd_ops;

/* `count` runs of `length` values. Run i starts at values + starts[i]. */
typedef struct twi_lines {
    const float *values;
    const int64_t *starts;
    int64_t count, length;
} twi_lines;

/* `count` lines of `length` words. Word j of line i is words[i * pitch + j * stride]. */
typedef struct twi_lattice {
    const uint32_t *words;
    int64_t count, length, pitch, stride;
} twi_lattice;

/* Tap t of the result at row r and column c is values[r * pitch + c * stride + offsets[t]]. The
 * stride is 1 or 2. */
typedef struct twi_stencil {
    const float *values;
    int64_t rows, cols, pitch, stride;
    const int64_t *offsets;
    const float *weights; /* of a sum; NULL for the maximum */
    int64_t count;
} twi_stencil;

typedef struct twi_simd_data {
    /* Padded. tnw_cast to a plain dtype; the result is held as twi_computed(to). */
    void (*cast)(void *out, const void *in, twi_lane_type from, tnw_dtype to, size_t count);
    /* Exactly `count` consecutive elements of a buffer, from element `first`, as values. Takes
     * block formats too, in the layout of graph/blocks.h, from any element. */
    void (*widen)(void *out, const void *buffer, tnw_dtype dtype, int64_t first, size_t count);
    /* The reverse, for plain dtypes: rounds halves, and wraps u8. */
    void (*narrow)(void *buffer, tnw_dtype dtype, int64_t first, const void *values, size_t count);
    /* Line i becomes row i of `out`, or column i. */
    void (*copy)(float *out, int64_t pitch, const twi_lines *lines);
    void (*transpose)(float *out, int64_t pitch, const twi_lines *lines);
    void (*copy_lattice)(uint32_t *out, int64_t pitch, const twi_lattice *lattice);
    /* Exactly `count` copies. */
    void (*fill)(void *out, uint32_t bits, size_t count);
    /* out[r] = add, mul, minimum or maximum over exactly the `length` (at least 1) values of row r.
     * Rows are `pitch` values apart. A NaN wins. */
    void (*fold)(void *out, const void *values, twi_op op, twi_lane_type type, size_t rows,
                 size_t length, size_t pitch);
    /* Padded. The results lie packed. */
    void (*fold_taps)(float *out, const twi_stencil *taps);
    /* Padded. One of the two words of Threefry-2x32-20, from key0, key1, counter0 and counter1. */
    void (*threefry)(uint32_t *out, const uint32_t *const in[4], int word, size_t count);
} twi_simd_data;

/* Each is defined in its family's cpu/cpu.h. */
typedef struct twi_simd_matmul twi_simd_matmul;
typedef struct twi_simd_resample twi_simd_resample;
typedef struct twi_simd_grid_sample twi_simd_grid_sample;

typedef struct twi_simd {
    const char *name;
    const twi_simd_ops *ops;
    const twi_simd_data *data;
    const twi_simd_matmul *matmul;
    const twi_simd_resample *resample;
    const twi_simd_grid_sample *grid_sample;
    bool vnni; /* the processor has AVX-512's dot product of bytes */
} twi_simd;

/* In simd/, TWI_SIMD(ops) names this copy's table: twi_simd_ops_avx2, say. */
#define TWI_SIMD_JOIN(table, isa) twi_simd_##table##_##isa
#define TWI_SIMD_NAME(table, isa) TWI_SIMD_JOIN(table, isa)
#define TWI_SIMD(table) TWI_SIMD_NAME(table, TWI_ISA)

/* The instruction sets that this processor runs, from the best down; NULL past the last. */
const twi_simd *twi_simd_available(int index);

#endif
