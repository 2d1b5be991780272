/* Generators, and draws of numbers. */
#include "train/random/draw.h"

#include "runtime/program/program.h"

#include <tenweft/random.h>

tnw_variable *tnw_generator_new(tnw_context *ctx, uint64_t seed) {
    uint32_t words[TWI_STATE_WORDS] = {(uint32_t)seed, (uint32_t)(seed >> 32)};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_variable *generator =
        tnw_variable_new(tnw_from_host(ctx, TNW_U32, TNW_SHAPE(TWI_STATE_WORDS), words));
    tnw_scope_end(scope);
    return generator;
}

/* ---- Draws ---- */

tnw_tensor *twi_draw_begin(twi_draw *d, const char *name, tnw_variable *generator,
                           const int64_t *shape, int rank) {
    *d = (twi_draw){generator, twi_enter(generator ? generator->value : NULL)};
    d->state = tnw_value(generator);
    tnw_tensor *bad = twi_bad_state(name, d->state);
    if (bad)
        return bad;
    twi_error error;
    if (twi_shape_read(&d->shape, shape, rank, &error) != TNW_OK)
        return twi_refuse(d->scope.ctx, error.code, "%s: %s", name, error.message);
    return NULL;
}

static tnw_tensor *next_state(const twi_draw *d) {
    tnw_tensor *position = twi_iota(d->scope.ctx, &d->state->shape);
    tnw_tensor *wraps = twi_with(tnw_equal, twi_state_word(d->state, TWI_DRAWS_LOW), UINT32_MAX);
    tnw_tensor *carry = tnw_logical_and(twi_with(tnw_equal, position, TWI_DRAWS_HIGH), wraps);
    return tnw_add(d->state, tnw_logical_or(twi_with(tnw_equal, position, TWI_DRAWS_LOW), carry));
}

tnw_tensor *twi_draw_finish(const twi_draw *d, tnw_tensor *result) {
    if (!twi_failed(result) && tnw_assign(d->generator, next_state(d)) != TNW_OK)
        result = twi_error_tensor(d->scope.ctx, &d->state->graph->last_error);
    return tnw_scope_return(d->scope, result);
}

/* ---- Distributions ---- */

/* Every step is exact, so back ends agree. */
static tnw_tensor *unit_interval(tnw_tensor *bits) {
    return tnw_mul(tnw_cast(twi_with(tnw_shift_right, bits, 8), TNW_F32),
                   twi_number(bits, 0x1p-24));
}

/* The transform of Box and Muller. */
static tnw_tensor *normal(const twi_draw *d) {
    const double two_pi = 6.283185307179586;
    tnw_tensor *u = unit_interval(twi_random_word(d, 0));
    tnw_tensor *radius = tnw_sqrt(twi_with(tnw_mul, tnw_log(tnw_sub(twi_number(u, 1), u)), -2));
    tnw_tensor *angle = tnw_mul(unit_interval(twi_random_word(d, 1)), twi_number(u, two_pi));
    return tnw_mul(radius, tnw_cos(angle));
}

/* From 16-bit halves: WGSL has no wider product. */
tnw_tensor *twi_high_product(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *a_low = twi_with(tnw_bitwise_and, a, 0xffff),
               *a_high = twi_with(tnw_shift_right, a, 16);
    tnw_tensor *b_low = twi_with(tnw_bitwise_and, b, 0xffff),
               *b_high = twi_with(tnw_shift_right, b, 16);
    tnw_tensor *first =
        tnw_add(tnw_mul(a_high, b_low), twi_with(tnw_shift_right, tnw_mul(a_low, b_low), 16));
    tnw_tensor *second = tnw_add(tnw_mul(a_low, b_high), twi_with(tnw_bitwise_and, first, 0xffff));
    return tnw_add(tnw_mul(a_high, b_high), tnw_add(twi_with(tnw_shift_right, first, 16),
                                                    twi_with(tnw_shift_right, second, 16)));
}

/* floor(span * r / 2^64) for 64 random bits r: each chance is right to within a part in 2^32. */
static tnw_tensor *below(const twi_draw *d, int64_t span) {
    tnw_tensor *high = twi_random_word(d, 0);
    if (span > UINT32_MAX)
        return high;
    tnw_tensor *size = twi_const(d->scope.ctx, TNW_U32, &(twi_shape){0}, (double)span);
    tnw_tensor *middle = tnw_mul(high, size);
    tnw_tensor *sum = tnw_add(middle, twi_high_product(twi_random_word(d, 1), size));
    return tnw_add(twi_high_product(high, size), tnw_less(sum, middle));
}

static tnw_tensor *integers(const twi_draw *d, int64_t low, int64_t high) {
    if (low >= high || low < INT32_MIN || high - 1 > INT32_MAX)
        return twi_refuse(d->scope.ctx, TNW_ERROR_VALUE,
                          "random_integers: [%lld, %lld) is empty, or does not fit in i32",
                          (long long)low, (long long)high);
    tnw_tensor *t = tnw_cast(twi_with(tnw_add, below(d, high - low), (uint32_t)low), TNW_I32);
    if (!twi_has_no_values(t))
        t->range = (twi_range){low, high - 1, true, false};
    return t;
}

static tnw_tensor *bad_dropout(const twi_draw *d, tnw_tensor *x, double p) {
    TWI_REQUIRE("dropout", x, d->state);
    if (!(p >= 0 && p <= 1))
        return twi_refuse(d->scope.ctx, TNW_ERROR_VALUE, "dropout: p is %g, outside [0, 1]", p);
    if (!twi_is_float(twi_value_dtype(x)))
        return twi_refuse(d->scope.ctx, TNW_ERROR_TYPE, "dropout does not take %s",
                          tnw_dtype_name(x->dtype));
    return NULL;
}

tnw_tensor *tnw_random_bits(tnw_variable *generator, const int64_t *shape, int rank) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "random_bits", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : twi_random_word(&d, 0));
}

tnw_tensor *tnw_random_uniform(tnw_variable *generator, const int64_t *shape, int rank) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "random_uniform", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : unit_interval(twi_random_word(&d, 0)));
}

tnw_tensor *tnw_random_normal(tnw_variable *generator, const int64_t *shape, int rank) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "random_normal", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : normal(&d));
}

tnw_tensor *tnw_random_integers(tnw_variable *generator, const int64_t *shape, int rank,
                                int64_t low, int64_t high) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "random_integers", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : integers(&d, low, high));
}

tnw_tensor *tnw_dropout(tnw_variable *generator, tnw_tensor *x, double p) {
    TWI_REQUIRE("dropout", x);
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "dropout", generator, x->shape.size, x->shape.rank);
    if (!bad)
        bad = bad_dropout(&d, x, p);
    if (!bad && p == 0)
        return tnw_scope_return(d.scope, twi_result(x));
    return twi_draw_finish(&d, bad ? bad : twi_dropped(d.state, x, p));
}
