/* Reductions. Pass TNW_AXES(0, 2) or TNW_ALL_AXES. Results repeat exactly from run to run. */
#ifndef TENWEFT_REDUCE_H
#define TENWEFT_REDUCE_H

#include "core.h"

/* Sums and products of bool are i32, and of u8 are u32. An integer total that does not fit is an
 * error when it is read. */
TNW_API tnw_tensor *tnw_sum(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
TNW_API tnw_tensor *tnw_prod(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
TNW_API tnw_tensor *tnw_mean(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* A NaN wins. Reducing no elements is an error. */
TNW_API tnw_tensor *tnw_min(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
TNW_API tnw_tensor *tnw_max(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* The first such position as i32, counted row-major over the reduced axes. */
TNW_API tnw_tensor *tnw_argmin(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
TNW_API tnw_tensor *tnw_argmax(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* Divides by the number of elements less `correction`: 0 for a population, 1 for a sample. */
TNW_API tnw_tensor *tnw_var(tnw_tensor *x, const int64_t *axes, int count, bool keepdims,
                            double correction);
TNW_API tnw_tensor *tnw_std(tnw_tensor *x, const int64_t *axes, int count, bool keepdims,
                            double correction);

/* log(sum(exp(x))), with no overflow on the way. Of no elements it is -infinity. */
TNW_API tnw_tensor *tnw_logsumexp(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* Whether any, or every, element is not zero. */
TNW_API tnw_tensor *tnw_any(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
TNW_API tnw_tensor *tnw_all(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* The number of elements that are not zero, as i32. */
TNW_API tnw_tensor *tnw_count_nonzero(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);

/* Differences of neighbours, taken `n` times; of bool, whether they differ. `prepend` and `append`
 * are NULL, or are first joined to `x`. */
TNW_API tnw_tensor *tnw_diff(tnw_tensor *x, int axis, int64_t n, tnw_tensor *prepend,
                             tnw_tensor *append);

/* Running sums and products, with the dtypes of tnw_sum. */
TNW_API tnw_tensor *tnw_cumsum(tnw_tensor *x, int axis);
TNW_API tnw_tensor *tnw_cumprod(tnw_tensor *x, int axis);

/* The four totals of `x` cast to `dtype`, in that dtype. An integer total wraps. */
TNW_API tnw_tensor *tnw_sum_as(tnw_tensor *x, tnw_dtype dtype, const int64_t *axes, int count,
                               bool keepdims);
TNW_API tnw_tensor *tnw_prod_as(tnw_tensor *x, tnw_dtype dtype, const int64_t *axes, int count,
                                bool keepdims);
TNW_API tnw_tensor *tnw_cumsum_as(tnw_tensor *x, tnw_dtype dtype, int axis);
TNW_API tnw_tensor *tnw_cumprod_as(tnw_tensor *x, tnw_dtype dtype, int axis);

/* Stable in both directions. NaN counts as the largest value, and -0 as equal to 0. */
TNW_API tnw_tensor *tnw_sort(tnw_tensor *x, int axis, bool descending);
TNW_API tnw_tensor *tnw_argsort(tnw_tensor *x, int axis, bool descending);

/* The first `k` results of tnw_sort and tnw_argsort, descending if `largest`, without sorting the
 * rest: ties go to the lower index. A result that is not wanted may be NULL. After a failure both
 * are error tensors. */
TNW_API tnw_status tnw_topk(tnw_tensor *x, int64_t k, int axis, bool largest, tnw_tensor **values,
                            tnw_tensor **indices);

TNW_API tnw_tensor *tnw_softmax(tnw_tensor *x, int axis);
TNW_API tnw_tensor *tnw_log_softmax(tnw_tensor *x, int axis);

#endif
