/* Repeats each position of an axis as often as a tensor says. */
#include "runtime/sized/sized.h"

enum { X, REPEATS };
enum { TOTAL, LEAST };

static tnw_tensor *build(const twi_sized *sized, int which) {
    (void)which;
    tnw_tensor *x = sized->tensors[X], *repeats = sized->tensors[REPEATS];
    tnw_context *ctx = twi_context_of(x);
    if (sized->counts[LEAST] < 0)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "repeat: cannot repeat %d times",
                          (int)sized->counts[LEAST]);
    tnw_tensor *places = twi_iota(ctx, &(twi_shape){1, {sized->counts[TOTAL]}});
    tnw_tensor *ends = tnw_cumsum_as(repeats, TNW_I32, 0);
    tnw_tensor *sources = tnw_searchsorted(ends, places, TNW_SIDE_RIGHT, NULL);
    return tnw_take(x, twi_ranged(sources, 0, repeats->numel - 1), sized->axis);
}

/* A count for each position, as i32. */
static tnw_tensor *checked_repeats(tnw_tensor *x, tnw_tensor *repeats, int axis) {
    TWI_REQUIRE("repeat", x, repeats);
    twi_shape line = {1, {x->shape.size[axis]}};
    if (!twi_is_integer(repeats->dtype))
        return twi_refuse(twi_context_of(x), TNW_ERROR_TYPE,
                          "repeat: the counts must be integers, not %s",
                          tnw_dtype_name(repeats->dtype));
    if (!twi_broadcast_view(&repeats->shape, &line, &(twi_view){0}))
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "repeat: counts of shape %s do not fit axis %d of %s",
                          TWI_SHOW(&repeats->shape), axis, TWI_SHOW(&x->shape));
    repeats = twi_broadcast(twi_coerce(repeats, TNW_I32), &line);
    return twi_settled("repeat", repeats, TNW_ERROR_VALUE, "one integer as the count");
}

static tnw_tensor *total_and_least(tnw_tensor *repeats) {
    tnw_tensor *total = tnw_sum(repeats, TNW_ALL_AXES, false);
    tnw_tensor *least = repeats->numel ? tnw_min(repeats, TNW_ALL_AXES, false) : total;
    return tnw_stack((tnw_tensor *[]){total, least}, 2, 0);
}

tnw_future *tnw_repeat_each_async(tnw_tensor *x, tnw_tensor *repeats, const int64_t *axes,
                                  int count) {
    tnw_scope scope = twi_enter(x);
    int axis = 0;
    tnw_tensor *bad = twi_bad_inputs("repeat", &x, 1);
    x = bad ? bad : twi_along_one_axis("repeat", x, axes, count, &axis);
    repeats = checked_repeats(x, repeats, axis);
    return twi_read_counts(scope, &(twi_sized){build, 1, {x, repeats}, .axis = axis},
                           total_and_least(repeats));
}

tnw_tensor *tnw_repeat_each(tnw_tensor *x, tnw_tensor *repeats, const int64_t *axes, int count) {
    return twi_await_result(twi_context_of(x), tnw_repeat_each_async(x, repeats, axes, count));
}
