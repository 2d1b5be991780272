/* x[key] and x[key] = values, which have to count the true elements of any masks in the key. */
#include "runtime/sized/sized.h"

enum { X, VALUES };

static bool needs_counts(const twi_sized *sized) {
    const tnw_tensor *values = sized->tensors[VALUES];
    return twi_has_masks(&sized->selection) &&
           !(values && twi_fills_mask(&sized->selection, values));
}

static tnw_tensor *build(const twi_sized *sized, int which) {
    (void)which;
    twi_selection s = sized->selection;
    for (int i = 0, masks = 0; needs_counts(sized) && i < s.pick_count; i++)
        if (s.picks[i].is_mask)
            twi_resolve_mask(&s.picks[i], sized->counts[masks++]);
    tnw_tensor *x = sized->tensors[X], *values = sized->tensors[VALUES];
    return values ? twi_replaced(x, &s, values) : twi_selected(x, &s);
}

/* NULL if all is well, else an error tensor. Only an assignment has `values`. */
static tnw_tensor *begin(twi_sized *sized, tnw_tensor *x, const tnw_key_item *key, int count,
                         tnw_tensor *const *values) {
    *sized = (twi_sized){build, 1, {x, values ? *values : NULL}};
    if (values) {
        TWI_REQUIRE("set_index", x, *values);
        if (twi_is_quantized(x->dtype))
            return twi_refuse(
                twi_context_of(x), TNW_ERROR_TYPE,
                "a tensor in a block format cannot be assigned to: dequantize it first");
    }
    return twi_parse_key(x, key, count, &sized->selection);
}

static tnw_tensor *counts_of_masks(tnw_context *ctx, const twi_sized *sized) {
    tnw_tensor *counts[TNW_MAX_RANK];
    int masks = 0;
    for (int i = 0; needs_counts(sized) && i < sized->selection.pick_count; i++) {
        const twi_pick *pick = &sized->selection.picks[i];
        if (!pick->is_mask)
            continue;
        tnw_tensor *mask =
            twi_settled("a mask as an index", pick->tensor, TNW_ERROR_INDEX, "where");
        counts[masks++] = tnw_count_nonzero(mask, TNW_ALL_AXES, false);
    }
    if (!masks)
        return tnw_zeros(ctx, TNW_I32, TNW_SHAPE(0));
    return masks == 1 ? counts[0] : tnw_stack(counts, masks, 0);
}

static tnw_future *start(tnw_tensor *x, const tnw_key_item *key, int count,
                         tnw_tensor *const *values) {
    tnw_scope scope = twi_enter(x);
    twi_sized sized;
    tnw_tensor *bad = begin(&sized, x, key, count, values);
    return twi_read_counts(scope, &sized, bad ? bad : counts_of_masks(scope.ctx, &sized));
}

static tnw_tensor *now(tnw_tensor *x, const tnw_key_item *key, int count,
                       tnw_tensor *const *values) {
    tnw_scope scope = twi_enter(x);
    twi_sized sized;
    tnw_tensor *bad = begin(&sized, x, key, count, values);
    if (bad || !needs_counts(&sized))
        return tnw_scope_return(scope, bad ? bad : build(&sized, 0));
    if (!TWI_NATIVE)
        return tnw_scope_return(
            scope, twi_refuse(scope.ctx, TNW_ERROR_INDEX,
                              "what a mask selects depends on the data, so it has to be awaited: "
                              "use %s; or where, in a compiled function",
                              values ? "setIndexAsync" : "indexAsync"));
    tnw_future *future = twi_read_counts(scope, &sized, counts_of_masks(scope.ctx, &sized));
    return twi_await_result(twi_context_of(x), future);
}

tnw_tensor *tnw_index(tnw_tensor *x, const tnw_key_item *key, int count) {
    return now(x, key, count, NULL);
}

tnw_future *tnw_index_async(tnw_tensor *x, const tnw_key_item *key, int count) {
    return start(x, key, count, NULL);
}

tnw_tensor *tnw_set_index(tnw_tensor *x, const tnw_key_item *key, int count, tnw_tensor *values) {
    return now(x, key, count, &values);
}

tnw_future *tnw_set_index_async(tnw_tensor *x, const tnw_key_item *key, int count,
                                tnw_tensor *values) {
    return start(x, key, count, &values);
}
