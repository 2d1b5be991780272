/* The description of an attention kernel.
 *
 * Buffer b has access b. A row is one query of one head; the rows that share a key head count with
 * the head fastest. Queries, keys and values run along their depths in aligned vectors of 4. */
#ifndef TWI_KERNELS_ATTENTION_ATTENTION_H
#define TWI_KERNELS_ATTENTION_ATTENTION_H

#include "plan/family.h"

enum {
    TWI_ATTENTION_DEPTH = 256,      /* the most that the kernel takes, of keys and of values */
    TWI_ATTENTION_WINDOW = 1 << 28, /* the longest, so that shaders count keys in i32 */
    TWI_ATTENTION_PIECE_KEYS = 8192 /* the most that one workgroup goes through */
};

enum {
    TWI_DIM_BATCH,
    TWI_DIM_KEY_HEAD,
    TWI_DIM_SHARER, /* the query heads of one key head */
    TWI_DIM_QUERY,
    TWI_DIM_VALUE_DEPTH,
    TWI_DIM_KEY,
    TWI_DIM_DEPTH,
    TWI_ATTENTION_DIMS
};

/* The buffers after the output. The mask is optional, and the last may be the causal offset. */
enum { TWI_QUERIES = 1, TWI_KEYS, TWI_VALUES, TWI_MASK };

static inline twi_attributes twi_attention_attributes(double scale, bool causal, int64_t window) {
    return (twi_attributes){{scale}, {causal, window}};
}
static inline double twi_attention_scale(const twi_attributes *a) { return a->real[0]; }
static inline bool twi_is_causal(const twi_attributes *a) { return a->integer[0] != 0; }
static inline int64_t twi_attention_window(const twi_attributes *a) { return a->integer[1]; }

static inline bool twi_has_offset(const twi_kernel *kernel) {
    return kernel->buffers[kernel->buffer_count - 1].dtype == TNW_I32;
}

static inline bool twi_has_mask(const twi_kernel *kernel) {
    return kernel->buffer_count - twi_has_offset(kernel) > TWI_MASK;
}

static inline int64_t twi_attention_rows(const twi_space *space) {
    return space->extent[TWI_DIM_SHARER] * space->extent[TWI_DIM_QUERY];
}

/* The sets of rows, of at most `rows` each, that share their keys. */
static inline int64_t twi_attention_tiles(const twi_space *space, int64_t rows) {
    return space->extent[TWI_DIM_BATCH] * space->extent[TWI_DIM_KEY_HEAD] *
           twi_ceil_div(twi_attention_rows(space), rows);
}

/* A split kernel cuts the keys that are seen into pieces. For each piece it stores the weighted
 * values as they are, and behind them 4 floats for each row, which start with its greatest score
 * and the sum of its weights. A kernel of the join family makes the result of those. */
enum { TWI_JOIN_ROW, TWI_JOIN_DEPTH, TWI_JOIN_PIECE };

/* See twi_family.unfused. */
tnw_tensor *twi_unfused_attention(const tnw_tensor *node, tnw_tensor *const *inputs);

extern const struct twi_gpu_family twi_attention_gpu, twi_attention_join_gpu;
extern const struct twi_cpu_family twi_attention_cpu, twi_attention_join_cpu;

#endif
