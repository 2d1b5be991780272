/* The positions of the elements that are not zero. */
#include "runtime/sized/sized.h"

enum { FLAGS };

static tnw_tensor *build(const twi_sized *sized, int which) {
    (void)which;
    tnw_tensor *flags = sized->tensors[FLAGS];
    tnw_tensor *places = twi_true_places(flags, sized->counts[0]);
    if (flags->shape.rank == 1)
        return tnw_expand_dims(places, 0);
    tnw_tensor *rows[TNW_MAX_RANK];
    int64_t longest = 0;
    for (int axis = flags->shape.rank - 1; axis >= 0; axis--) {
        tnw_tensor *size = twi_integer(flags, flags->shape.size[axis]);
        rows[axis] = tnw_remainder(places, size);
        places = tnw_floor_divide(places, size);
        longest = twi_max(longest, flags->shape.size[axis]);
    }
    return twi_ranged(tnw_stack(rows, flags->shape.rank, 0), 0, longest - 1);
}

static tnw_tensor *flags_of(tnw_tensor *x) {
    TWI_REQUIRE("nonzero", x);
    if (x->shape.rank == 0)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "nonzero needs at least one axis");
    return twi_settled("nonzero", tnw_cast(x, TNW_BOOL), TNW_ERROR_VALUE, "where");
}

tnw_future *tnw_nonzero_async(tnw_tensor *x) {
    tnw_scope scope = twi_enter(x);
    tnw_tensor *flags = flags_of(x);
    return twi_read_counts(scope, &(twi_sized){build, 1, {flags}},
                           tnw_count_nonzero(flags, TNW_ALL_AXES, false));
}

tnw_tensor *tnw_nonzero(tnw_tensor *x) {
    return twi_await_result(twi_context_of(x), tnw_nonzero_async(x));
}
