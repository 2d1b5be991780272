/* Moving elements about, on the host where they are known and few, else on the device. The ops that
 * shapes pass through are written once, over these. */
#ifndef ONNX_VALUE_MOVES_H
#define ONNX_VALUE_MOVES_H

#include "onnx/op.h"

/* Whether the node should work out a result of this shape on the host: if its numbers will be
 * needed, or if it is no larger than the inputs that the host knows. */
bool onnx_suits_host(const onnx_call *c, const onnx_shape *shape);

/* Whether the numbers of the node's first result will be needed. */
bool onnx_is_needed(const onnx_call *c);

/* The element of `from` that stands at position `index` once it is broadcast to `to`. */
int64_t onnx_broadcast_index(const onnx_shape *from, const onnx_shape *to, int64_t index);

onnx_value *onnx_reshaped(onnx_call *c, onnx_value *x, const onnx_shape *shape);
onnx_value *onnx_broadcast(onnx_call *c, onnx_value *x, const onnx_shape *shape);
onnx_value *onnx_taken(onnx_call *c, onnx_value *x, onnx_value *indices, int axis);
onnx_value *onnx_joined(onnx_call *c, onnx_value *const *parts, int64_t count, int axis);

/* These take their arguments as valid. */
onnx_value *onnx_permuted(onnx_call *c, onnx_value *x, const int64_t *axes);
onnx_value *onnx_sliced(onnx_call *c, onnx_value *x, int axis, int64_t start, int64_t count,
                        int64_t step);

/* With a new axis of size 1; and position `index` of an axis, without it. */
onnx_value *onnx_expanded(onnx_call *c, onnx_value *x, int axis);
onnx_value *onnx_item(onnx_call *c, onnx_value *x, int axis, int64_t index);

/* Joins them along a new axis, which counts from the end if it is negative. */
onnx_value *onnx_stacked(onnx_call *c, onnx_value *const *parts, int64_t count, int64_t axis);

/* A value of rank 0, on the host. */
onnx_value *onnx_whole_number(onnx_call *c, onnx_type type, int64_t number);

/* The number of elements in the axes from `first` up to `end`. */
int64_t onnx_span(const onnx_shape *shape, int first, int end);

#endif
