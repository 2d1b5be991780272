/* Norms, and the logarithm of a sum of exponentials. Each first brings its largest term near 1, so
 * that only a result which is itself out of range overflows or vanishes. */
#include "ops/ops.h"

#include <math.h>
#include <string.h>

/* What to reduce over. The functions here keep those axes, with size 1, until the end. */
typedef struct axis_list {
    const int64_t *axes;
    int count;
    twi_shape kept, result;
    bool is_empty; /* one of them has size 0 */
} axis_list;

/* NULL if the axes suit `x`, else an error tensor. */
static tnw_tensor *read_list(const char *name, tnw_tensor *x, axis_list *list, bool keepdims) {
    unsigned mask = 0;
    tnw_tensor *bad = twi_bad_inputs(name, &x, 1);
    if (!bad)
        bad = twi_read_axes(name, x, list->axes, list->count, &mask);
    for (int axis = 0; !bad && axis < x->shape.rank; axis++) {
        bool reduced = mask >> axis & 1;
        int64_t size = reduced ? 1 : x->shape.size[axis];
        list->is_empty |= reduced && x->shape.size[axis] == 0;
        list->kept.size[list->kept.rank++] = size;
        if (keepdims || !reduced)
            list->result.size[list->result.rank++] = size;
    }
    return bad;
}

static tnw_tensor *sum_over(tnw_tensor *x, const axis_list *list) {
    return tnw_sum(x, list->axes, list->count, true);
}

static tnw_tensor *extreme_over(tnw_tensor *x, const axis_list *list, bool largest) {
    return (largest ? tnw_max : tnw_min)(x, list->axes, list->count, true);
}

static tnw_tensor *finished(tnw_tensor *result, const tnw_tensor *x, const axis_list *list) {
    return tnw_cast(twi_reshaped(result, &list->result), twi_float_dtype(x));
}

static tnw_tensor *is_zero(tnw_tensor *x) { return tnw_equal(x, twi_number(x, 0)); }

static tnw_tensor *one_for_zero(tnw_tensor *x) {
    return tnw_where(is_zero(x), twi_number(x, 1), x);
}

tnw_tensor *tnw_logsumexp(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    axis_list list = {axes, count};
    tnw_tensor *bad = read_list("logsumexp", x, &list, keepdims);
    if (bad)
        return bad;
    if (list.is_empty)
        return twi_const(twi_context_of(x), twi_float_dtype(x), &list.result, -INFINITY);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *wide = tnw_cast(x, TNW_F32);
    /* An infinite shift would give NaN. */
    tnw_tensor *top = extreme_over(tnw_stop_gradient(wide), &list, true);
    tnw_tensor *shift =
        tnw_clip(top, twi_number(x, -0x1.fffffep127), twi_number(x, 0x1.fffffep127));
    tnw_tensor *total = sum_over(tnw_exp(tnw_sub(wide, shift)), &list);
    return tnw_scope_return(scope, finished(tnw_add(tnw_log(total), shift), x, &list));
}

/* The scale is a power of two, which rounds nothing. It and its inverse are normal numbers. */
static tnw_tensor *euclidean_norm(tnw_tensor *x, const axis_list *list) {
    enum { EXPONENT_BITS = 0x7f800000, SMALLEST = 0x00800000, ONE = 0x3f800000 };
    tnw_tensor *top = extreme_over(tnw_abs(tnw_stop_gradient(x)), list, true);
    tnw_tensor *scale = tnw_clip(tnw_bitwise_and(twi_bits(top), twi_integer(x, EXPONENT_BITS)),
                                 twi_integer(x, SMALLEST), twi_integer(x, 2 * ONE - SMALLEST));
    tnw_tensor *inverse = twi_bits(tnw_sub(twi_integer(x, (int64_t)2 * ONE), scale));
    return tnw_mul(tnw_sqrt(sum_over(tnw_square(tnw_mul(x, inverse)), list)), twi_bits(scale));
}

static tnw_tensor *root_of_powers(tnw_tensor *sizes, const axis_list *list, double order) {
    tnw_tensor *total = sum_over(tnw_pow(sizes, twi_number(sizes, order)), list);
    return tnw_pow(total, tnw_reciprocal(twi_number(sizes, order)));
}

static tnw_tensor *power_norm(tnw_tensor *x, const axis_list *list, double order) {
    tnw_tensor *sizes = tnw_abs(x);
    if (fabs(order) < 1) /* Such powers stay in range, where a quotient might not. */
        return root_of_powers(sizes, list, order);
    tnw_tensor *top = extreme_over(tnw_stop_gradient(sizes), list, order > 0);
    tnw_tensor *scale = tnw_where(tnw_isfinite(top), one_for_zero(top), twi_number(x, 1));
    return tnw_mul(root_of_powers(tnw_div(sizes, scale), list, order), scale);
}

/* These two take x, its norm and the order. The gradient of the parts would be NaN at 0, and would
 * multiply by the scale before it divides by it. */
static void euclidean_backward(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs,
                               int count, tnw_tensor **grads) {
    (void)user, (void)count;
    grads[0] = tnw_mul(cotangent, tnw_div(inputs[0], one_for_zero(inputs[1])));
}

static void power_backward(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs, int count,
                           tnw_tensor **grads) {
    (void)user, (void)count;
    tnw_tensor *x = inputs[0], *norm = inputs[1], *one = twi_number(x, 1);
    tnw_tensor *share = tnw_div(tnw_abs(x), one_for_zero(norm));
    tnw_tensor *flat = tnw_logical_or(is_zero(x), is_zero(norm));
    tnw_tensor *slope = tnw_pow(tnw_where(flat, one, share), tnw_sub(inputs[2], one));
    grads[0] = tnw_where(flat, twi_number(x, 0), tnw_mul(cotangent, tnw_copysign(slope, x)));
}

/* Of an f32 tensor. */
static tnw_tensor *norm_over(const char *name, tnw_tensor *x, const axis_list *list, double order) {
    if (isnan(order))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: the order is NaN", name);
    if (list->is_empty && order < 0)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "%s: a negative order has no value over an empty axis", name);
    if (list->is_empty)
        return twi_const(twi_context_of(x), TNW_F32, &list->kept, 0);
    if (isinf(order))
        return extreme_over(tnw_abs(x), list, order > 0);
    if (order == 0)
        return sum_over(tnw_cast(tnw_cast(x, TNW_BOOL), TNW_F32), list);
    if (order == 1)
        return sum_over(tnw_abs(x), list);
    tnw_tensor *norm = order == 2 ? euclidean_norm(x, list) : power_norm(x, list, order);
    tnw_tensor *inputs[] = {x, norm, twi_number(x, order)};
    return tnw_custom_gradient(norm, inputs, 3, order == 2 ? euclidean_backward : power_backward,
                               NULL, NULL);
}

tnw_tensor *tnw_vector_norm(tnw_tensor *x, double order, const int64_t *axes, int count,
                            bool keepdims) {
    axis_list list = {axes, count};
    tnw_tensor *bad = read_list("vector_norm", x, &list, keepdims);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *norm = norm_over("vector_norm", tnw_cast(x, TNW_F32), &list, order);
    return tnw_scope_return(scope, finished(norm, x, &list));
}

static tnw_tensor *matrix_norm(tnw_tensor *x, const char *order, const axis_list *both) {
    if (!strcmp(order, "fro"))
        return norm_over("matrix_norm", x, both, 2);
    bool negative = order[0] == '-';
    const char *size = order + negative;
    if (!strcmp(order, "nuc") || !strcmp(size, "2"))
        return twi_refuse(twi_context_of(x), TNW_ERROR_UNSUPPORTED,
                          "matrix_norm: order %s needs singular values, which are not offered",
                          order);
    bool of_columns = !strcmp(size, "1");
    if (!of_columns && strcmp(size, "inf") != 0)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "matrix_norm: the order must be fro, 1, -1, inf or -inf, not %s", order);
    tnw_tensor *sums = tnw_sum(tnw_abs(x), TNW_AXES(of_columns ? -2 : -1), true);
    axis_list lines = *both;
    lines.is_empty = tnw_dim(x, of_columns ? -1 : -2) == 0;
    return norm_over("matrix_norm", sums, &lines, negative ? -INFINITY : INFINITY);
}

tnw_tensor *tnw_matrix_norm(tnw_tensor *x, const char *order, bool keepdims) {
    TWI_REQUIRE("matrix_norm", x);
    if (!order)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "matrix_norm: the order is NULL");
    if (x->shape.rank < 2)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "matrix_norm: takes a matrix or a stack of them, not shape %s",
                          TWI_SHOW(&x->shape));
    axis_list list = {TNW_AXES(-2, -1)};
    tnw_tensor *bad = read_list("matrix_norm", x, &list, keepdims);
    if (bad)
        return bad;
    tnw_scope scope = twi_enter(x);
    tnw_tensor *norm = matrix_norm(tnw_cast(x, TNW_F32), order, &list);
    return tnw_scope_return(scope, finished(norm, x, &list));
}
