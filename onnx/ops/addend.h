/* Adding a bias, or anything else that may not make the result any larger. */
#ifndef ONNX_OPS_ADDEND_H
#define ONNX_OPS_ADDEND_H

#include "onnx/op.h"

static inline tnw_tensor *onnx_add_to(onnx_call *c, tnw_tensor *x, tnw_tensor *addend) {
    tnw_tensor *sum = tnw_add(x, addend);
    onnx_shape shape = onnx_shape_of(x), other = onnx_shape_of(addend), both = onnx_shape_of(sum);
    if (!onnx_ok(c, sum) || onnx_same_shape(&shape, &both))
        return sum;
    return onnx_fail(c, "shape %s does not broadcast to %s", ONNX_SHOW(&other), ONNX_SHOW(&shape));
}

/* The f32 `x` plus an input, which may be left out. */
static inline tnw_tensor *onnx_plus(onnx_call *c, tnw_tensor *x, int input) {
    return onnx_has(c, input) ? onnx_add_to(c, x, onnx_f32(onnx_tensor(c, input))) : x;
}

#endif
