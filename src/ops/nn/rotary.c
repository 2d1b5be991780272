/* Rotary position embedding, in views and elementwise ops, so that it fuses with its neighbours. */
#include "ops/ops.h"

/* What is wrong with the shapes, or NULL. */
static const char *rotary_fault(const tnw_tensor *x, const tnw_tensor *positions,
                                const tnw_tensor *frequencies) {
    twi_shape rows = x->shape;
    twi_view view;
    if (rows.rank < 1 || rows.rank == TNW_MAX_RANK)
        return "x needs a rank from 1 to 7";
    if (frequencies->shape.rank != 1 || 2 * frequencies->numel > rows.size[--rows.rank])
        return "the frequencies must be a vector of at most half the depth";
    return twi_broadcast_view(&positions->shape, &rows, &view)
               ? NULL
               : "the positions must broadcast to all axes of x but the last";
}

/* The last axis becomes two, of which `side` picks within a pair. Reversing it gives each element
 * its partner, and the first of a pair takes the sine of the opposite angle. */
static tnw_tensor *rotated(tnw_tensor *x, tnw_tensor *positions, tnw_tensor *frequencies,
                           bool interleaved) {
    int side = interleaved ? -1 : -2;
    twi_shape shape = x->shape;
    shape.size[shape.rank - 1] = shape.size[shape.rank] = frequencies->numel;
    shape.size[++shape.rank + side] = 2;
    tnw_tensor *pairs = twi_reshaped(tnw_cast(x, TNW_F32), &shape);
    tnw_tensor *angle = tnw_mul(tnw_expand_dims(tnw_expand_dims(positions, -1), -1),
                                tnw_expand_dims(frequencies, side));
    tnw_tensor *second = twi_iota(twi_context_of(x), &(twi_shape){-side, {2, 1}});
    tnw_tensor *sign = tnw_sub(tnw_mul(second, twi_integer(x, 2)), twi_integer(x, 1));
    tnw_tensor *partners = tnw_slice(pairs, side, TNW_NONE, TNW_NONE, -1);
    tnw_tensor *y =
        tnw_add(tnw_mul(pairs, tnw_cos(angle)), tnw_mul(tnw_mul(partners, sign), tnw_sin(angle)));
    return twi_reshaped(y, &x->shape);
}

tnw_tensor *tnw_rotary_embedding(tnw_tensor *x, tnw_tensor *positions, tnw_tensor *frequencies,
                                 bool interleaved) {
    TWI_REQUIRE("rotary_embedding", x, positions, frequencies);
    const char *fault = rotary_fault(x, positions, frequencies);
    if (fault)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "rotary_embedding: x %s, positions %s, frequencies %s: %s",
                          TWI_SHOW(&x->shape), TWI_SHOW(&positions->shape),
                          TWI_SHOW(&frequencies->shape), fault);
    tnw_scope scope = twi_enter(x);
    int64_t turned = 2 * frequencies->numel;
    tnw_tensor *y = tnw_slice(x, -1, 0, turned, 1);
    if (!twi_has_no_values(y))
        y = rotated(y, tnw_cast(positions, TNW_F32), tnw_cast(frequencies, TNW_F32), interleaved);
    if (turned < tnw_dim(x, -1))
        y = tnw_concat((tnw_tensor *[]){y, tnw_slice(x, -1, turned, TNW_NONE, 1)}, 2, -1);
    return tnw_scope_return(scope, tnw_cast(y, twi_float_dtype(x)));
}
