/* Finding places: where values belong in an order, and where flags are true. */
#include "ops/array/array.h"

/* Each step finds one bit of the answer, from the highest. */
tnw_tensor *twi_bisect(tnw_context *ctx, const twi_shape *shape, int64_t length,
                       twi_place_test passes, const void *user) {
    int64_t bit = 1;
    while (bit <= length)
        bit *= 2;
    tnw_tensor *count = twi_const(ctx, TNW_I32, shape, 0), *end = twi_integer(count, length);
    for (bit /= 2; bit > 0; bit /= 2) {
        /* A count that has reached the end must not overflow, however long the axis is. */
        tnw_tensor *trial =
            tnw_add(tnw_minimum(count, twi_integer(end, length - bit)), twi_integer(end, bit));
        count = tnw_where(passes(user, tnw_sub(trial, twi_integer(end, 1))), trial, count);
    }
    return twi_ranged(count, 0, length);
}

/* In the order of tnw_sort, where NaN is the largest. */
static tnw_tensor *sorts_before(tnw_tensor *a, tnw_tensor *b) {
    return tnw_logical_or(tnw_less(a, b), tnw_logical_and(tnw_equal(a, a), tnw_not_equal(b, b)));
}

typedef struct search {
    tnw_tensor *sorted, *values;
    tnw_side side;
} search;

static tnw_tensor *goes_after(const void *user, tnw_tensor *places) {
    const search *s = user;
    tnw_tensor *there = twi_elements_at(s->sorted, places);
    return s->side == TNW_SIDE_LEFT ? sorts_before(there, s->values)
                                    : tnw_logical_not(sorts_before(s->values, there));
}

tnw_tensor *tnw_searchsorted(tnw_tensor *a, tnw_tensor *b, tnw_side side, tnw_tensor *sorter) {
    TWI_REQUIRE("searchsorted", a, b, sorter ? sorter : a);
    tnw_context *ctx = twi_context_of(a);
    if (side != TNW_SIDE_LEFT && side != TNW_SIDE_RIGHT)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "searchsorted: unknown side %d", side);
    if (a->shape.rank != 1 || (sorter && !twi_shape_equal(&sorter->shape, &a->shape)))
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "searchsorted needs a vector, and any sorter must have the same shape");
    if (a->numel > INT32_MAX)
        return twi_refuse(ctx, TNW_ERROR_UNSUPPORTED, "searchsorted: the axis is too long for i32");
    tnw_scope scope = twi_enter(a);
    search s = {sorter ? tnw_take(a, sorter, 0) : a, b, side};
    if (b->weak)
        s.values = twi_const(ctx, twi_common_dtype((tnw_tensor *[]){a, b}, 2), &b->shape, b->value);
    if (twi_failed(s.sorted) || twi_failed(s.values))
        return tnw_scope_return(scope, twi_failed(s.sorted) ? s.sorted : s.values);
    return tnw_scope_return(scope, twi_bisect(ctx, &b->shape, a->numel, goes_after, &s));
}

/* Each true element writes its number to the slot that the running count gives it. The others
 * share a spare slot in front. */
tnw_tensor *twi_true_places(tnw_tensor *flags, int64_t count) {
    tnw_context *ctx = twi_context_of(flags);
    flags = twi_flat(flags);
    if (twi_failed(flags))
        return flags;
    if (count == 0 || count == flags->numel)
        return twi_iota(ctx, &(twi_shape){1, {count}});
    tnw_tensor *slots = tnw_where(flags, tnw_cumsum(flags, 0), twi_integer(flags, 0));
    tnw_tensor *places = twi_scatter(
        twi_const(ctx, TNW_I32, &(twi_shape){1, {count + 1}}, 0), twi_iota(ctx, &flags->shape),
        slots, &(twi_view){.index_stride = 1, .index_size = count + 1}, false);
    return twi_ranged(tnw_slice(places, 0, 1, TNW_NONE, 1), 0, flags->numel - 1);
}
