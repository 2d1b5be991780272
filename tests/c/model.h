/* A naive model of tensors on the host, in double, to compare the library with.
 * Arrays are packed, and last until the case ends. */
#ifndef TESTS_MODEL_H
#define TESTS_MODEL_H

#include "support.h"

typedef struct array {
    int rank;
    int64_t shape[TNW_MAX_RANK];
    int64_t count;
    double *values;
} array;

array array_zeros(const int64_t *shape, int rank);
array array_counting(const int64_t *shape, int rank); /* 1, 2, 3, ... */
array array_reals(const int64_t *shape, int rank, double low, double high);

/* Small whole numbers add and multiply exactly in any order, so their tests need no tolerance. */
array array_ints(const int64_t *shape, int rank, int64_t low, int64_t high);

tnw_tensor *array_upload(tnw_context *ctx, tnw_dtype dtype, array a);

/* The coordinates of the element at `flat`. */
void array_position(array a, int64_t flat, int64_t *position);

/* The element at a position in a shape that `a` broadcasts to. */
double *array_at(array a, const int64_t *position, int rank);

array array_reshape(array a, const int64_t *shape, int rank);
array array_permute(array a, const int64_t *axes);
array array_transpose(array a); /* of the last two axes */
array array_slice(array a, int axis, int64_t first, int64_t length, int64_t step);
array array_broadcast(array a, const int64_t *shape, int rank);
array array_concat(array a, array b, int axis);
array array_pad(array a, const int64_t *widths, double fill); /* before and after each axis */

/* a + b, where b broadcasts to a. */
array array_add(array a, array b);

/* Both operands have rank 2 or more. */
array array_matmul(array a, array b);

/* Of [batch, channels, height, width], padded already, with one group. */
array array_conv2d(array x, array weight, int64_t stride);

/* Folds the axes whose bits are set in `mask`, handing over their elements in row-major order. */
typedef double array_fold(const double *values, int64_t count);
array array_reduce(array a, unsigned mask, bool keepdims, array_fold *fold);
array_fold fold_sum, fold_max, fold_argmax;

/* Along the last axis. */
array array_log_softmax(array a);
array array_softmax(array a);

/* Random Q4_0 blocks with scales that are powers of two, and in `values` what they stand for. */
uint8_t *random_q4_0(const int64_t *shape, int rank, array *values);

/* Shape and values both match. */
#define EXPECT_ARRAY(t, want) expect_array(CHECK_HERE, t, want, 0, 0)
#define EXPECT_ARRAY_CLOSE(t, want, relative, absolute)                                            \
    expect_array(CHECK_HERE, t, want, relative, absolute)
bool expect_array(const char *file, int line, tnw_tensor *t, array want, double relative,
                  double absolute);

#endif
