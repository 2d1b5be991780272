/* Convolution over one to three axes. Tensors here are [batch, channels, ...], and checked. */
#ifndef TWI_OPS_NN_CONV_CONV_H
#define TWI_OPS_NN_CONV_CONV_H

#include "ops/ops.h"

enum { TWI_CONV_AXES = 3 };

/* Along each axis, tap t of result o reads the input at o * stride + t * dilation - before. Outside
 * the input that is 0. */
typedef struct twi_conv {
    int axes;
    int64_t groups;
    int64_t stride[TWI_CONV_AXES], dilation[TWI_CONV_AXES], before[TWI_CONV_AXES];
} twi_conv;

/* From a window's first tap to its last. */
static inline int64_t twi_conv_reach(const twi_conv *c, const tnw_tensor *weight, int d) {
    return c->dilation[d] * (weight->shape.size[2 + d] - 1);
}

/* Both give a result with these sizes behind its channels. The second is the adjoint of the first.
 */
tnw_tensor *twi_convolve(tnw_tensor *x, tnw_tensor *weight, const twi_conv *c, const int64_t *size);
tnw_tensor *twi_convolve_back(tnw_tensor *x, tnw_tensor *weight, const twi_conv *c,
                              const int64_t *size);

#endif
