/* Updates that the device skips if a guard fires, so that the host need not wait for the guard. */
#include "ops/ops.h"

enum { LONGEST_CHAIN = 16 };

/* Whether `value` is `old` after some scatters and reshapes. */
static bool writes_into(const tnw_tensor *value, const tnw_tensor *old) {
    for (int depth = 0; depth < LONGEST_CHAIN && value != old; depth++) {
        if (value->storage || (value->kind != TWI_NODE_SCATTER && !twi_is_reshape(value)))
            return false;
        value = value->inputs[0];
    }
    return value == old;
}

/* The values that would make the scatter leave `base` as it is. They get a kernel of their own, as
 * one that both read and wrote the base would need a copy of all of it. */
static tnw_tensor *neutral_values(const tnw_tensor *scatter, tnw_tensor *base, tnw_tensor *index) {
    tnw_tensor *values = scatter->inputs[1];
    if (scatter->adds)
        return twi_const(twi_context_of(base), values->dtype, &values->shape, -0.0);
    tnw_tensor *present = index ? twi_gather(base, index, &scatter->view)
                                : twi_viewed(base, &values->shape, &scatter->view);
    return twi_stored(present);
}

/* The chain that writes_into found, built anew. */
static tnw_tensor *write_unless(tnw_tensor *fired, tnw_tensor *value, tnw_tensor *old) {
    if (value == old)
        return old;
    tnw_tensor *base = write_unless(fired, value->inputs[0], old);
    if (twi_failed(base))
        return base;
    if (value->kind == TWI_NODE_VIEW)
        return twi_viewed(base, &value->shape, &value->view);
    tnw_tensor *index = value->input_count > 2 ? value->inputs[2] : NULL;
    tnw_tensor *values = tnw_where(fired, neutral_values(value, base, index), value->inputs[1]);
    return twi_scatter(base, values, index, &value->view, value->adds);
}

tnw_tensor *twi_unless(tnw_tensor *guard, tnw_tensor *value, tnw_tensor *old) {
    if (twi_has_no_values(value))
        return twi_failed(value) ? value : old;
    value->graph->busy++;
    tnw_tensor *fired = tnw_cast(guard, TNW_BOOL);
    tnw_tensor *t = value != old && writes_into(value, old) ? write_unless(fired, value, old)
                                                            : tnw_where(fired, old, value);
    /* A fault of the old value matters only if that stays. */
    tnw_tensor *fault = old->guard ? tnw_where(fired, old->guard, twi_integer(old, 0)) : NULL;
    value->graph->busy--;
    if (fault && twi_failed(fault))
        return fault;
    if (!twi_failed(t)) {
        twi_unref(t->guard);
        t->guard = twi_ref(fault);
    }
    return t;
}
