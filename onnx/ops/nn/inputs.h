/* Checks of inputs that several layers share. Each gives an error tensor if it fails. */
#ifndef ONNX_OPS_NN_INPUTS_H
#define ONNX_OPS_NN_INPUTS_H

#include "onnx/op.h"

/* An input of any float type; NULL if it is left out. */
tnw_tensor *onnx_float_input(onnx_call *c, int input);

/* The same, if it has that shape. The message calls it `name`. */
tnw_tensor *onnx_shaped_input(onnx_call *c, int input, const char *name, const int64_t *size,
                              int rank);

/* The indices as i32. One that is negative, or not below `count`, is an index error. */
tnw_tensor *onnx_indices_below(onnx_call *c, tnw_tensor *indices, int64_t count);

/* Reads a list of distinct axes, or all if it is not given, into `axes`. Gives their number. */
int onnx_distinct_axes(onnx_call *c, onnx_ints list, int rank, int64_t axes[TNW_MAX_RANK]);

/* The shape of a tensor, for a message. */
#define ONNX_SHOW_TENSOR(t) ONNX_SHOW((onnx_shape[]){onnx_shape_of(t)})

#endif
