/* Matrix products. */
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

#endif
