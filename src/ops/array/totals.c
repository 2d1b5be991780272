/* Counts, differences, and sums of products over chosen axes. */
#include "ops/array/array.h"

tnw_tensor *tnw_count_nonzero(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    TWI_REQUIRE("count_nonzero", x);
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, tnw_sum(tnw_cast(x, TNW_BOOL), axes, count, keepdims));
}

static tnw_tensor *widened(tnw_tensor *x) {
    return twi_is_half(x->dtype) ? tnw_cast(x, TNW_F32) : x;
}

static tnw_tensor *differences(tnw_tensor *x, int axis, int64_t n) {
    if (twi_failed(x))
        return x;
    tnw_dtype dtype = twi_value_dtype(x);
    if (n >= x->shape.size[axis])
        return tnw_cast(tnw_slice(x, axis, 0, 0, 1), dtype);
    x = widened(x);
    for (int64_t i = 0; i < n && !twi_failed(x); i++)
        x = (dtype == TNW_BOOL ? tnw_not_equal : tnw_sub)(tnw_slice(x, axis, 1, TNW_NONE, 1),
                                                          tnw_slice(x, axis, 0, -1, 1));
    return tnw_cast(x, dtype);
}

tnw_tensor *tnw_diff(tnw_tensor *x, int axis, int64_t n, tnw_tensor *prepend, tnw_tensor *append) {
    TWI_REQUIRE("diff", x, prepend ? prepend : x, append ? append : x);
    TWI_REQUIRE_AXIS("diff", x, axis, x->shape.rank);
    if (n < 0)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "diff needs an order of 0 or more, not %lld", (long long)n);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *parts[] = {prepend, x, append};
    if (prepend || append)
        x = tnw_concat(parts + !prepend, 3 - !prepend - !append, axis);
    return tnw_scope_return(scope, differences(x, axis, n));
}

/* A matrix with the summed axes in its columns. The sizes of its rows are added to `result`. */
static tnw_tensor *as_matrix(tnw_tensor *x, const twi_axis_list *summed, twi_shape *result) {
    int64_t order[TNW_MAX_RANK];
    twi_shape matrix = {2, {1, 1}};
    int kept = 0;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        matrix.size[summed->mask >> axis & 1] *= x->shape.size[axis];
        if (!(summed->mask >> axis & 1)) {
            order[kept++] = axis;
            result->size[result->rank++] = x->shape.size[axis];
        }
    }
    for (int i = 0; i < summed->count; i++)
        order[kept + i] = summed->at[i];
    return twi_reshaped(tnw_permute(x, order, x->shape.rank), &matrix);
}

static tnw_tensor *bad_pairs(tnw_tensor *a, const twi_axis_list *left, tnw_tensor *b,
                             const twi_axis_list *right) {
    bool match = left->count == right->count;
    for (int i = 0; match && i < left->count; i++)
        match = a->shape.size[left->at[i]] == b->shape.size[right->at[i]];
    if (!match)
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE,
                          "tensordot: the summed axes of %s do not match those of %s",
                          TWI_SHOW(&a->shape), TWI_SHOW(&b->shape));
    int rank = a->shape.rank + b->shape.rank - 2 * left->count;
    if (rank > TNW_MAX_RANK)
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE, "tensordot: the rank %d is over %d",
                          rank, TNW_MAX_RANK);
    return NULL;
}

tnw_tensor *tnw_tensordot(tnw_tensor *a, tnw_tensor *b, const int64_t *axes_a, int count_a,
                          const int64_t *axes_b, int count_b) {
    TWI_REQUIRE("tensordot", a, b);
    twi_axis_list left, right;
    tnw_tensor *bad = twi_read_axis_list("tensordot", a, axes_a, count_a, &left);
    if (!bad)
        bad = twi_read_axis_list("tensordot", b, axes_b, count_b, &right);
    if (!bad)
        bad = bad_pairs(a, &left, b, &right);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(a);
    twi_shape shape = {0};
    tnw_tensor *rows = as_matrix(a, &left, &shape);
    tnw_tensor *columns = tnw_transpose(as_matrix(b, &right, &shape), 0, 1);
    tnw_tensor *product = tnw_matmul(rows, columns);
    return tnw_scope_return(scope, twi_failed(product) ? product : twi_reshaped(product, &shape));
}

static tnw_tensor *dots_of_rows(tnw_tensor *a, tnw_tensor *b, tnw_dtype dtype) {
    if (!twi_is_integer(dtype))
        return tnw_cast(tnw_sum(tnw_mul(widened(a), widened(b)), TNW_AXES(-1), false), dtype);
    /* A matmul notices a product that does not fit, where mul would wrap it. */
    tnw_tensor *totals = tnw_matmul(tnw_expand_dims(a, -2), tnw_expand_dims(b, -1));
    return tnw_squeeze(tnw_squeeze(totals, -1), -1);
}

tnw_tensor *tnw_vecdot(tnw_tensor *a, tnw_tensor *b, int axis) {
    TWI_REQUIRE("vecdot", a, b);
    int in_a = axis, in_b = axis;
    TWI_REQUIRE_AXIS("vecdot", a, in_a, a->shape.rank);
    TWI_REQUIRE_AXIS("vecdot", b, in_b, b->shape.rank);
    if (a->shape.size[in_a] != b->shape.size[in_b])
        return twi_refuse(twi_context_of(a), TNW_ERROR_VALUE,
                          "vecdot: shapes %s and %s differ on axis %d", TWI_SHOW(&a->shape),
                          TWI_SHOW(&b->shape), axis);
    tnw_scope scope = twi_enter(a);
    tnw_tensor *dots = dots_of_rows(tnw_moveaxis(a, TNW_AXES(axis), TNW_AXES(-1)),
                                    tnw_moveaxis(b, TNW_AXES(axis), TNW_AXES(-1)),
                                    tnw_promote_types(a->dtype, b->dtype));
    return tnw_scope_return(scope, dots);
}
