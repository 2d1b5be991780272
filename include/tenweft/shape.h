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

/* Part number `part`, from 0, of an axis that is cut into equal sections. To cut at given
 * positions, use tnw_slice. */
TNW_API tnw_tensor *tnw_split(tnw_tensor *x, int64_t sections, int64_t part, int axis);

TNW_API tnw_tensor *tnw_broadcast_to(tnw_tensor *x, const int64_t *shape, int rank);

/* Joins tensors along an axis that they have. */
TNW_API tnw_tensor *tnw_concat(tnw_tensor *const *tensors, int count, int axis);

/* Joins tensors of one shape along a new axis. */
TNW_API tnw_tensor *tnw_stack(tnw_tensor *const *tensors, int count, int axis);

/* Moves axes to new places. The others keep their order. */
TNW_API tnw_tensor *tnw_moveaxis(tnw_tensor *x, const int64_t *source, int source_count,
                                 const int64_t *destination, int destination_count);

/* Reverses the axes, which may be TNW_ALL_AXES. */
TNW_API tnw_tensor *tnw_flip(tnw_tensor *x, const int64_t *axes, int count);

/* Shifts elements round the axes, by one shift or one for each. With TNW_ALL_AXES they go round the
 * flattened tensor. */
TNW_API tnw_tensor *tnw_roll(tnw_tensor *x, const int64_t *shift, int shift_count,
                             const int64_t *axes, int count);

/* Repeats each position of one axis; or with TNW_ALL_AXES, each element of the flattened tensor. */
TNW_API tnw_tensor *tnw_repeat(tnw_tensor *x, int64_t repeats, const int64_t *axes, int count);

/* Repeats the whole tensor along its last `count` axes. It gains leading axes if it has fewer. */
TNW_API tnw_tensor *tnw_tile(tnw_tensor *x, const int64_t *repetitions, int count);

/* Each matrix with zeros above diagonal `k`, or below it. */
TNW_API tnw_tensor *tnw_tril(tnw_tensor *x, int64_t k);
TNW_API tnw_tensor *tnw_triu(tnw_tensor *x, int64_t k);

/* The next three set `count` results. After a failure all are error tensors. */

/* The tensors, broadcast to their common shape. */
TNW_API tnw_status tnw_broadcast_arrays(tnw_tensor *const *tensors, int count,
                                        tnw_tensor **results);

/* Coordinate grids from vectors. Grid i varies along axis i; XY swaps the first two axes. */
typedef enum tnw_indexing { TNW_INDEXING_XY = 0, TNW_INDEXING_IJ = 1 } tnw_indexing;
TNW_API tnw_status tnw_meshgrid(tnw_tensor *const *tensors, int count, tnw_indexing indexing,
                                tnw_tensor **results);

/* Splits along an axis, which the parts lose. `count` is its size. */
TNW_API tnw_status tnw_unstack(tnw_tensor *x, int axis, tnw_tensor **results, int count);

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

/* Where each element of `b` would go in the ascending vector `a`, as i32: left or right of those
 * equal to it. `sorter` is NULL, or the positions that put `a` in order. */
typedef enum tnw_side { TNW_SIDE_LEFT = 0, TNW_SIDE_RIGHT = 1 } tnw_side;
TNW_API tnw_tensor *tnw_searchsorted(tnw_tensor *a, tnw_tensor *b, tnw_side side,
                                     tnw_tensor *sorter);

#endif
