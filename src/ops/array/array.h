/* What the array functions share with each other, and with the layers above. As in ops.h, each
 * leaves its intermediate results to the open scope. */
#ifndef TWI_OPS_ARRAY_ARRAY_H
#define TWI_OPS_ARRAY_ARRAY_H

#include "ops/ops.h"

/* `t`, a new node, which is known to hold no value outside `low` to `high`. */
static inline tnw_tensor *twi_ranged(tnw_tensor *t, int64_t low, int64_t high) {
    if (!twi_has_no_values(t))
        t->range = (twi_range){low, high, true, false};
    return t;
}

static inline tnw_tensor *twi_flat(tnw_tensor *x) {
    return twi_failed(x) ? x : twi_reshaped(x, &(twi_shape){1, {x->numel}});
}

/* The elements of `x` with these row-major numbers, which are in range. */
static inline tnw_tensor *twi_elements_at(tnw_tensor *x, tnw_tensor *numbers) {
    return twi_gather(x, numbers, &(twi_view){.index_stride = 1, .index_size = x->numel});
}

/* ---- rearrange.c ---- */

/* Axes that count from the front, none of them twice. */
typedef struct twi_axis_list {
    int count;
    int64_t at[TNW_MAX_RANK];
    unsigned mask;
} twi_axis_list;

/* Reads a caller's axes of `x`, or TNW_ALL_AXES. NULL if all is well, else an error tensor. */
tnw_tensor *twi_read_axis_list(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                               twi_axis_list *list);

/* `x` and the one axis that is named; or for TNW_ALL_AXES, the flattened `x` and 0. */
tnw_tensor *twi_along_one_axis(const char *name, tnw_tensor *x, const int64_t *axes, int count,
                               int *axis);

/* ---- search.c ---- */

/* A bool for each of the `places`, which are in range. Each search must pass a prefix of them. */
typedef tnw_tensor *(*twi_place_test)(const void *user, tnw_tensor *places);

/* A binary search for each element of `shape`: how many of the places from 0 up to `length` pass.
 */
tnw_tensor *twi_bisect(tnw_context *ctx, const twi_shape *shape, int64_t length,
                       twi_place_test passes, const void *user);

/* The row-major numbers of the elements of `flags` that are true. There are `count` of them. */
tnw_tensor *twi_true_places(tnw_tensor *flags, int64_t count);

#endif
