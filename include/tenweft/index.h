/* NumPy's indexing, and the other results whose size depends on data.
 *
 * Such a result is computed on the device; only its size comes to the host. The plain function
 * waits for that size. The _async one gives a future, from which tnw_future_result then takes the
 * tensors. A recording has fixed shapes, so there both fail if the size depends on an input or a
 * variable. The data that sets a size has fewer than 2^31 elements.
 */
#ifndef TENWEFT_INDEX_H
#define TENWEFT_INDEX_H

#include "future.h"
#include "shape.h"

/* ---- Keys ---- */

typedef enum tnw_key_kind {
    TNW_KEY_INTEGER = 0,
    TNW_KEY_SLICE = 1,
    TNW_KEY_NEW_AXIS = 2,
    TNW_KEY_ELLIPSIS = 3,
    TNW_KEY_TENSOR = 4
} tnw_key_kind;

typedef struct tnw_key_item {
    tnw_key_kind kind;
    int64_t start, stop, step; /* as in tnw_slice; an integer is in `start` */
    tnw_tensor *tensor;        /* integer positions, or a bool mask over as many axes as it has */
} tnw_key_item;

/* Initialisers of items. NumPy's x[0, 1:, None, ..., t] has the key
 * TNW_KEY(TNW_AT(0), TNW_RANGE(1, TNW_NONE, 1), TNW_NEW_AXIS, TNW_ELLIPSIS, TNW_BY(t)). */
#define TNW_AT(index) {TNW_KEY_INTEGER, (int64_t)(index), 0, 0, NULL}
#define TNW_RANGE(start, stop, step)                                                               \
    {TNW_KEY_SLICE, (int64_t)(start), (int64_t)(stop), (int64_t)(step), NULL}
#define TNW_WHOLE TNW_RANGE(TNW_NONE, TNW_NONE, 1)
#define TNW_NEW_AXIS {TNW_KEY_NEW_AXIS, 0, 0, 0, NULL}
#define TNW_ELLIPSIS {TNW_KEY_ELLIPSIS, 0, 0, 0, NULL}
#define TNW_BY(tensor) {TNW_KEY_TENSOR, 0, 0, 0, tensor}

/* TNW_KEY stands for two arguments: a pointer and a count. */
#ifdef __cplusplus
extern "C++" {
template <size_t N> const tnw_key_item *twi_key_items(const tnw_key_item (&items)[N]) {
    return items;
}
template <size_t N> char (&twi_key_length(const tnw_key_item (&)[N]))[N];
}
#define TNW_KEY(...)                                                                               \
    twi_key_items({__VA_ARGS__}), static_cast<int>(sizeof(twi_key_length({__VA_ARGS__})))
#else
#define TNW_KEY(...)                                                                               \
    (const tnw_key_item[]){__VA_ARGS__},                                                           \
        (int)(sizeof((tnw_key_item[]){__VA_ARGS__}) / sizeof(tnw_key_item))
#endif

/* x[key]. It waits only if the key has a mask. A key that does not fit is TNW_ERROR_INDEX. */
TNW_API tnw_tensor *tnw_index(tnw_tensor *x, const tnw_key_item *key, int count);
TNW_API tnw_future *tnw_index_async(tnw_tensor *x, const tnw_key_item *key, int count);

/* x, with x[key] replaced by `values`, which are broadcast to it and cast to x's dtype. It waits
 * only if the key has a mask; and not even then if that is the key's one tensor, and all the places
 * that it picks get the same values. */
TNW_API tnw_tensor *tnw_set_index(tnw_tensor *x, const tnw_key_item *key, int count,
                                  tnw_tensor *values);
TNW_API tnw_future *tnw_set_index_async(tnw_tensor *x, const tnw_key_item *key, int count,
                                        tnw_tensor *values);

/* ---- Other sizes that depend on data ---- */

/* i32 [rank, count]: a column for each element that is not zero, in row-major order, which holds
 * its position. `x` has at least one axis. */
TNW_API tnw_tensor *tnw_nonzero(tnw_tensor *x);
TNW_API tnw_future *tnw_nonzero_async(tnw_tensor *x);

/* The distinct values in ascending order; the first place of each in the flattened `x`; for each
 * element of `x`, the place of its value; and how often each occurs. Every NaN is distinct, and -0
 * equals 0. Pass NULL for a result that is not wanted. The future has the four in this order. */
TNW_API tnw_status tnw_unique_all(tnw_tensor *x, tnw_tensor **values, tnw_tensor **indices,
                                  tnw_tensor **inverse_indices, tnw_tensor **counts);
TNW_API tnw_future *tnw_unique_all_async(tnw_tensor *x);

/* tnw_repeat, with a vector of integers that holds a count for each position, or one for all. */
TNW_API tnw_tensor *tnw_repeat_each(tnw_tensor *x, tnw_tensor *repeats, const int64_t *axes,
                                    int count);
TNW_API tnw_future *tnw_repeat_each_async(tnw_tensor *x, tnw_tensor *repeats, const int64_t *axes,
                                          int count);

/* Result `which`, from 0, of a complete future of this header. It is lazy, and owned like the
 * result of any op. If the future failed, it is an error tensor with that cause. */
TNW_API tnw_tensor *tnw_future_result(tnw_future *future, int which);

#endif
