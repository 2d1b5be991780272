/* Views, joining and indexing. A negative axis or index counts from the end.
 *
 * Views (reshape to broadcast_to) move no data: they change the index arithmetic of the kernel
 * that reads them.
 */
#ifndef TENWEFT_SHAPE_H
#define TENWEFT_SHAPE_H

#include "core.h"

/* One size may be -1, and is then inferred. */
TNW_API tnw_tensor *tnw_reshape(tnw_tensor *x, const int64_t *shape, int rank);
TNW_API tnw_tensor *tnw_expand_dims(tnw_tensor *x, int axis);
TNW_API tnw_tensor *tnw_squeeze(tnw_tensor *x, int axis);

/* Axis i of the result is axis axes[i] of x. */
TNW_API tnw_tensor *tnw_permute(tnw_tensor *x, const int64_t *axes, int count);

/* Swaps two axes. */
TNW_API tnw_tensor *tnw_transpose(tnw_tensor *x, int axis_a, int axis_b);

/* Python's start:stop:step on one axis: bounds are clipped, and the step may be negative.
 * TNW_NONE stands for a bound that is left out. */
#define TNW_NONE INT64_MIN
TNW_API tnw_tensor *tnw_slice(tnw_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

TNW_API tnw_tensor *tnw_broadcast_to(tnw_tensor *x, const int64_t *shape, int rank);

/* Joins tensors along an axis that they have. */
TNW_API tnw_tensor *tnw_concat(tnw_tensor *const *tensors, int count, int axis);

/* Joins tensors of one shape along a new axis. */
TNW_API tnw_tensor *tnw_stack(tnw_tensor *const *tensors, int count, int axis);

/* `widths` holds a before and an after for each axis in order: TNW_SHAPE(0, 0, 1, 1). */
TNW_API tnw_tensor *tnw_pad(tnw_tensor *x, const int64_t *widths, int count, double value);

/* x, with a part replaced by `values`, which are broadcast to it and cast to x's dtype. `bounds`
 * holds a start, a stop and a step, as in tnw_slice, for each of the leading axes. */
TNW_API tnw_tensor *tnw_set_slice(tnw_tensor *x, const int64_t *bounds, int count,
                                  tnw_tensor *values);

/* An index out of range is an error: at the call if the indices came straight from the host, else
 * at the read of any tensor computed from the result. */

/* NumPy's take: the axes of `indices` replace `axis`. */
TNW_API tnw_tensor *tnw_take(tnw_tensor *x, tnw_tensor *indices, int axis);

/* NumPy's take_along_axis: out[i][j] = x[i][indices[i][j]] for axis 1. Other axes broadcast. */
TNW_API tnw_tensor *tnw_gather(tnw_tensor *x, tnw_tensor *indices, int axis);

/* x, with out[i][indices[i][j]] += values[i][j] for axis 1. Indices and values broadcast with each
 * other, and to x on the other axes. On a GPU, floats that meet in one place add in any order. */
TNW_API tnw_tensor *tnw_scatter_add(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values,
                                    int axis);

/* The same with = for +=, and values cast to x's dtype. Of those that meet in one place, the last
 * stays, and it alone has a gradient. */
TNW_API tnw_tensor *tnw_scatter(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis);

/* x, with what tnw_take would pick replaced by `values`, as in tnw_scatter. */
TNW_API tnw_tensor *tnw_put(tnw_tensor *x, tnw_tensor *indices, tnw_tensor *values, int axis);

#endif
