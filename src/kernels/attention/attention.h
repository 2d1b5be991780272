/* The description of attention's kernels.
 *
 * Buffer b has access b. A row is one query of one head; the rows that share a key head count with
 * the head fastest. Queries, keys and values run along their depths in aligned vectors of 4. */
#ifndef TWI_KERNELS_ATTENTION_ATTENTION_H
#define TWI_KERNELS_ATTENTION_ATTENTION_H

#include "ops/random.h"
#include "plan/family.h"

enum {
    TWI_ATTENTION_DEPTH = 256,       /* the most that the kernel takes, of keys and of values */
    TWI_ATTENTION_WINDOW = 1 << 28,  /* the longest, so that shaders count keys in i32 */
    TWI_ATTENTION_PIECE_KEYS = 8192, /* the most that one workgroup goes through */
    TWI_GRADIENT_PIECE_LINES = 4096  /* the same, of a gradient */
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

/* The buffers after the output. Three are optional: the mask, then dropout's state, which is a
 * generator's and padded to the depth, and then the causal offset. */
enum { TWI_QUERIES = 1, TWI_KEYS, TWI_VALUES, TWI_MASK };
enum { TWI_OPTIONAL_BUFFERS = 3 };

/* A gradient's kernel has two more before the mask: the gradient by the result, and a note of 4
 * floats for each row. */
enum { TWI_COTANGENT = TWI_MASK, TWI_NOTES, TWI_GRADIENT_MASK };

/* A key's weight is exp(score - PEAK) * SHARE. DELTA is the row's result times its cotangent. */
enum { TWI_NOTE_PEAK, TWI_NOTE_SHARE, TWI_NOTE_DELTA };

/* Of the attributes' integers. A result that KEEPS_SUMS is f32, and has the layout of one piece,
 * below. A gradient's step goes through the other lines from FIRST_LINE on. */
enum { TWI_KEEPS_SUMS = 2, TWI_FIRST_LINE };

/* Of their reals. A gradient's kernel is cut into that many STEPS. */
enum { TWI_GRADIENT_STEPS = 2 };

static inline twi_attributes twi_attention_attributes(const tnw_attention_options *o) {
    return (twi_attributes){{o->scale, o->dropout_p}, {o->causal, o->window}};
}
static inline double twi_attention_scale(const twi_attributes *a) { return a->real[0]; }
static inline double twi_attention_dropout(const twi_attributes *a) { return a->real[1]; }
static inline bool twi_is_causal(const twi_attributes *a) { return a->integer[0] != 0; }
static inline int64_t twi_attention_window(const twi_attributes *a) { return a->integer[1]; }

static inline bool twi_has_offset(const twi_kernel *kernel) {
    return kernel->buffers[kernel->buffer_count - 1].dtype == TNW_I32;
}

/* Dropout's weights are numbered as the elements of [batch, heads, queries, keys]. Past the size of
 * a draw those numbers wrap, so row r of them adds r >> clz(keys) to the high word of its key. */
static inline bool twi_has_dropout(const twi_kernel *kernel) {
    return twi_attention_dropout(&kernel->attributes) > 0;
}

static inline int twi_state_buffer(const twi_kernel *kernel) {
    return kernel->buffer_count - twi_has_offset(kernel) - 1;
}

static inline int twi_mask_buffer(twi_family_id family) {
    return family == TWI_FAMILY_ATTENTION ? TWI_MASK : TWI_GRADIENT_MASK;
}

static inline bool twi_has_mask(const twi_kernel *kernel) {
    return kernel->buffer_count - twi_has_offset(kernel) - twi_has_dropout(kernel) >
           twi_mask_buffer(kernel->family);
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

/* A gradient is two kernels, which both work the weights out again. Each takes some lines of one
 * query head as its own, and goes through the other lines: attention_dq owns queries, and
 * attention_dkv keys. Both store [batch, lines, heads, depth]; in a line of the second, all heads'
 * gradients by the values follow those by the keys. */
static inline bool twi_owns_keys(const twi_kernel *kernel) {
    return kernel->family == TWI_FAMILY_ATTENTION_DKV;
}

static inline int twi_own_dim(const twi_kernel *kernel) {
    return twi_owns_keys(kernel) ? TWI_DIM_KEY : TWI_DIM_QUERY;
}

static inline int twi_other_dim(const twi_kernel *kernel) {
    return twi_owns_keys(kernel) ? TWI_DIM_QUERY : TWI_DIM_KEY;
}

/* The sets of own lines, of at most `lines` each. */
static inline int64_t twi_gradient_tiles(const twi_kernel *kernel, int64_t lines) {
    const int64_t *n = kernel->space.extent;
    return n[TWI_DIM_BATCH] * n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER] *
           twi_ceil_div(n[twi_own_dim(kernel)], lines);
}

/* Of the queries, the keys and the values at `inputs`. */
twi_space twi_attention_space(tnw_tensor *const *inputs);

/* The attention that a node of any of these families is about, in ordinary ops, from other inputs.
 */
tnw_tensor *twi_composite_attention(const tnw_tensor *node, tnw_tensor *const *inputs);

/* Whether the gradient's kernels can run for these inputs of attention's. */
bool twi_can_fuse_gradient(tnw_tensor *const *inputs, int count);

/* See twi_family.unfused and twi_family.gradient. */
tnw_tensor *twi_unfused_attention(const tnw_tensor *node, tnw_tensor *const *inputs);
tnw_tensor *twi_unfused_attention_gradient(const tnw_tensor *node, tnw_tensor *const *inputs);
bool twi_attention_gradient(tnw_tensor *node, tnw_tensor *g, const bool *wanted,
                            tnw_tensor **grads);

/* The node of attention's kernel: one run of [batch, queries, heads, depth], and maybe the sums. */
tnw_tensor *twi_attention_node(twi_attributes attributes, bool keeps_sums,
                               tnw_tensor *const *inputs, int count);

static inline twi_shape twi_attention_shape(const twi_space *space) {
    const int64_t *n = space->extent;
    return (twi_shape){4,
                       {n[TWI_DIM_BATCH], n[TWI_DIM_QUERY], n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER],
                        n[TWI_DIM_VALUE_DEPTH]}};
}

extern const struct twi_gpu_family twi_attention_gpu, twi_attention_join_gpu,
    twi_attention_gradient_gpu;
extern const struct twi_cpu_family twi_attention_cpu, twi_attention_join_cpu,
    twi_attention_gradient_cpu;

#endif
