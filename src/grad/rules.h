/* The gradient of each primitive, written with ordinary ops. */
#ifndef TWI_GRAD_RULES_H
#define TWI_GRAD_RULES_H

#include "ops/ops.h"

/* Each gives the gradient by input `i` of `node`, from `g`, the gradient by the node; NULL for 0.
 */
tnw_tensor *twi_input_gradient(tnw_tensor *node, int i, tnw_tensor *g);

/* Its result has the node's shape, even for an input of one element. */
tnw_tensor *twi_op_gradient(tnw_tensor *node, int i, tnw_tensor *g);

#endif
