/* The description of an attention kernel.
 *
 * Buffer b has access b. A row is one query of one head; the rows that share a key head count with
 * the head fastest. Queries, keys and values run along their depths in aligned vectors of 4. */
#ifndef TWI_PLAN_ATTENTION_H
#define TWI_PLAN_ATTENTION_H

#include "graph/graph.h"
#include "plan/kernel.h"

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

static inline bool twi_has_offset(const twi_kernel *kernel) {
    return kernel->buffers[kernel->buffer_count - 1].dtype == TNW_I32;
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
 * and the sum of its weights. A kernel of the family TWI_FAMILY_JOIN makes the result of those. */
enum { TWI_JOIN_ROW, TWI_JOIN_DEPTH, TWI_JOIN_PIECE };

twi_space twi_attention_space(const tnw_tensor *node);

/* Of input `i` of the node, or of its result for -1. */
twi_access twi_attention_access(const tnw_tensor *node, int i);

/* Whether the access reads its depth, if it has one, in aligned vectors. */
bool twi_attention_can_read(const twi_access *dense, const twi_access *access);

twi_work twi_attention_work(const twi_kernel *kernel);

#endif
