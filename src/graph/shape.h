/* Shapes, and the strided maps that views are made of. */
#ifndef TWI_GRAPH_SHAPE_H
#define TWI_GRAPH_SHAPE_H

#include "base/error.h"

/* Leaves room to multiply a count by a size in bytes or a small factor without overflow. */
#define TWI_MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct twi_shape {
    int rank;
    int64_t size[TNW_MAX_RANK];
} twi_shape;

/* Maps a position to `offset + sum(position[axis] * stride[axis])`, a row-major element number in
 * another tensor. Gather and scatter add `index * index_stride`, with an index below `index_size`.
 */
typedef struct twi_view {
    int64_t offset;
    int64_t stride[TNW_MAX_RANK];
    int64_t index_stride, index_size;
} twi_view;

/* Copies a caller's shape after checking its rank and sizes. */
tnw_status twi_shape_read(twi_shape *shape, const int64_t *sizes, int rank, twi_error *error);

/* -1 if a size is negative, or the sizes other than 0 multiply to more than TWI_MAX_ELEMENTS. */
int64_t twi_shape_numel(const twi_shape *shape);

bool twi_shape_equal(const twi_shape *a, const twi_shape *b);

/* Widens `shape` to broadcast with `other`; false if they cannot. */
bool twi_shape_broadcast(twi_shape *shape, const twi_shape *other);

/* The view that leaves a tensor of this shape as it is. */
twi_view twi_dense_view(const twi_shape *shape);
bool twi_view_is_dense(const twi_shape *shape, const twi_view *view);

/* For messages: "[2,3]". */
typedef struct twi_shape_text {
    char chars[TNW_MAX_RANK * 21 + 3];
} twi_shape_text;
twi_shape_text twi_show_shape(const twi_shape *shape);
#define TWI_SHOW(shape) (twi_show_shape(shape).chars)

#endif
