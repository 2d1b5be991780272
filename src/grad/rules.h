/* The gradient of each primitive, written with ordinary ops. */
#ifndef TWI_GRAD_RULES_H
#define TWI_GRAD_RULES_H

#include "ops/ops.h"

/* Each gives the gradient by input `i` of `node`, from `g`, the gradient by the node; NULL for 0.
 */
tnw_tensor *twi_input_gradient(tnw_tensor *node, int i, tnw_tensor *g);

/* Its result has the node's shape, even for an input of one element. */
tnw_tensor *twi_op_gradient(tnw_tensor *node, int i, tnw_tensor *g);

typedef struct twi_box {
    int64_t low[TNW_MAX_RANK], high[TNW_MAX_RANK];
} twi_box;

/* A gradient, for as long as it is only slices that were set side by side in zeros. */
typedef struct twi_pieces {
    tnw_tensor *zeros, *sum;
    twi_box bounds; /* of the slices */
    int64_t count;  /* of their elements */
} twi_pieces;

/* `sum`, which may be NULL, plus `g`: the scatter that a view or a gather has passed back. */
tnw_tensor *twi_join_piece(twi_pieces *pieces, const tnw_tensor *node, tnw_tensor *sum,
                           tnw_tensor *g);

#endif
