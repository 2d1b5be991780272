/* The words of a draw, and dropout. */
#include "ops/random.h"

tnw_tensor *twi_bad_state(const char *name, tnw_tensor *state) {
    TWI_REQUIRE(name, state);
    if (state->dtype == TNW_U32 && state->shape.rank == 1 && state->numel == TWI_STATE_WORDS)
        return NULL;
    return twi_refuse(twi_context_of(state), TNW_ERROR_TYPE,
                      "%s: a generator is u32 [4], not %s %s", name, tnw_dtype_name(state->dtype),
                      TWI_SHOW(&state->shape));
}

tnw_tensor *twi_state_word(tnw_tensor *state, int word) {
    return twi_viewed(state, &(twi_shape){0}, &(twi_view){.offset = word});
}

/* The counter has room for only half of the draw's number, so the rest goes into the key. */
tnw_tensor *twi_draw_word(tnw_tensor *state, const twi_shape *shape, int word) {
    tnw_context *ctx = twi_context_of(state);
    tnw_tensor *inputs[] = {
        twi_state_word(state, TWI_SEED_LOW),
        tnw_add(twi_state_word(state, TWI_SEED_HIGH), twi_state_word(state, TWI_DRAWS_HIGH)),
        tnw_cast(twi_iota(ctx, shape), TNW_U32), twi_state_word(state, TWI_DRAWS_LOW)};
    tnw_tensor *t = twi_node(ctx, TWI_NODE_RANDOM, TNW_U32, shape, inputs, 4);
    if (!twi_has_no_values(t))
        t->op = (twi_op)word;
    return t;
}

/* The mask depends on the state alone, so the backward pass can work it out again. */
tnw_tensor *twi_dropped(tnw_tensor *state, tnw_tensor *x, double p) {
    TWI_REQUIRE("dropout", x, state);
    tnw_tensor *keep =
        tnw_greater(twi_draw_word(state, &x->shape, 0), twi_integer(x, twi_dropout_threshold(p)));
    return tnw_where(keep, twi_times(x, twi_dropout_factor(p)), twi_number(x, 0));
}
