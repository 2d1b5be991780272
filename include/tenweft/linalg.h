/* Products of tensors, diagonals and norms. */
#ifndef TENWEFT_LINALG_H
#define TENWEFT_LINALG_H

#include "core.h"

/* NumPy's matmul: a vector gains and then loses an axis, and batch axes broadcast. Operands are
 * read in place through any view, block formats too: tnw_matmul(x, tnw_transpose(w, 0, 1)). */
TNW_API tnw_tensor *tnw_matmul(tnw_tensor *a, tnw_tensor *b);

/* Sums products over pairs of axes. The result has the other axes of `a`, then those of `b`. */
TNW_API tnw_tensor *tnw_tensordot(tnw_tensor *a, tnw_tensor *b, const int64_t *axes_a, int count_a,
                                  const int64_t *axes_b, int count_b);

/* Dot products along an axis. The other axes broadcast. */
TNW_API tnw_tensor *tnw_vecdot(tnw_tensor *a, tnw_tensor *b, int axis);

/* out[m][n] = a[m][k] @ b[k][n], all packed in host memory and of any size. They pass through the
 * device in tiles that fit its limits and the memory budget. Blocks until done. */
TNW_API tnw_status tnw_matmul_streamed(tnw_context *ctx, int64_t m, int64_t n, int64_t k,
                                       const float *a, const float *b, float *out);

/* NumPy's einsum, such as "...qd,...kd->...qk", of up to 64 operands. Axes of size 1 broadcast, and
 * an ellipsis that the output leaves out is summed over. The operands are multiplied two at a time,
 * in a cheap order. The dtype is that of tnw_matmul. */
TNW_API tnw_tensor *tnw_einsum(const char *equation, tnw_tensor *const *operands, int count);

/* out[i][j] = a[i] * b[j], of two vectors. */
TNW_API tnw_tensor *tnw_outer(tnw_tensor *a, tnw_tensor *b);

/* Cross products along `axis`, which has size 3 in both. The other axes broadcast. */
TNW_API tnw_tensor *tnw_cross(tnw_tensor *a, tnw_tensor *b, int axis);

/* A view of the diagonals of the last two axes. A positive `offset` is above the main one. */
TNW_API tnw_tensor *tnw_diagonal(tnw_tensor *x, int64_t offset);

/* Their sums: by tnw_sum_as, or with TNW_NO_DTYPE by tnw_sum. */
TNW_API tnw_tensor *tnw_trace(tnw_tensor *x, int64_t offset, tnw_dtype dtype);

/* sum(|x|^order)^(1 / order). INFINITY gives the largest size, -INFINITY the smallest, and 0 counts
 * what is not zero. It overflows or vanishes only if the result is out of range. Integers give f32.
 * The gradient is 0 where the norm is. */
TNW_API tnw_tensor *tnw_vector_norm(tnw_tensor *x, double order, const int64_t *axes, int count,
                                    bool keepdims);

/* Over the last two axes. `order` is "fro"; "1" or "-1" for the largest or smallest sum of a
 * column's sizes; or "inf" or "-inf" for that of a row's. "2", "-2" and "nuc" are refused. */
TNW_API tnw_tensor *tnw_matrix_norm(tnw_tensor *x, const char *order, bool keepdims);

#endif
