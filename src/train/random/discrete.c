/* Draws of truth values, classes and orders. Every step is exact, or is one correctly rounded
 * operation that no driver can fuse with the next, so back ends agree. */
#include "train/random/draw.h"

#include <math.h>

/* Widens the draw's shape to broadcast with `other`. NULL if it can, else an error tensor. */
static tnw_tensor *widen(twi_draw *d, const char *name, const twi_shape *other) {
    twi_shape given = d->shape;
    if (twi_shape_broadcast(&d->shape, other))
        return NULL;
    return twi_refuse(d->scope.ctx, TNW_ERROR_VALUE, "%s: shapes %s and %s do not broadcast", name,
                      TWI_SHOW(&given), TWI_SHOW(other));
}

/* ---- Bernoulli ---- */

/* `p` in f32. One outside [0, 1] is an error: now if it is a constant, else at the read. */
static tnw_tensor *checked_chance(tnw_tensor *p) {
    if (p->kind == TWI_NODE_CONST && !(isgreaterequal(p->value, 0) && islessequal(p->value, 1)))
        return twi_refuse(twi_context_of(p), TNW_ERROR_VALUE, "bernoulli: p is %g, outside [0, 1]",
                          p->value);
    tnw_tensor *wide = tnw_cast(p, TNW_F32);
    if (p->kind == TWI_NODE_CONST)
        return wide;
    tnw_tensor *fits =
        tnw_logical_and(twi_with(tnw_greater_equal, wide, 0), twi_with(tnw_less_equal, wide, 1));
    return twi_guarded(wide, TNW_F32, tnw_logical_not(fits), TWI_FAULT_CHANCE);
}

static tnw_tensor *bernoulli(twi_draw *d, tnw_tensor *p) {
    TWI_REQUIRE("bernoulli", p, d->state);
    tnw_tensor *bad = widen(d, "bernoulli", &p->shape);
    if (bad)
        return bad;
    p = checked_chance(p);
    tnw_tensor *limit = tnw_cast(twi_times(p, 0x1p32), TNW_U32);
    return tnw_logical_or(tnw_less(twi_random_word(d, 0), limit), twi_with(tnw_equal, p, 1));
}

tnw_tensor *tnw_random_bernoulli(tnw_variable *generator, const int64_t *shape, int rank,
                                 tnw_tensor *p) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "bernoulli", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : bernoulli(&d, p));
}

/* ---- Categorical ---- */

/* 2^31 * exp(-gap) as u32, where the back ends' own exp would differ in its last bits. The power of
 * two is split into a whole part, which is a shift, and 24 bits of fraction. Horner's rule for the
 * fraction floors each product, so its sums are of integers, and exact. */
static tnw_tensor *weights_of(tnw_tensor *gap) {
    /* 2^23 * (-ln 2)^k / k!, rounded */
    static const double terms[] = {8388608, -5814540, 2015166, -465602, 80683,
                                   -11185,  1292,     -128,    11,      -1};
    const double log2_e = 1.4426950408889634, weightless = 22;
    tnw_tensor *power = tnw_cast(
        twi_times(tnw_minimum(gap, twi_number(gap, weightless)), log2_e * 0x1p24), TNW_U32);
    tnw_tensor *fraction = twi_times(twi_with(tnw_bitwise_and, power, 0xffffff), 0x1p-24);
    tnw_tensor *sum = twi_number(gap, terms[TWI_COUNT(terms) - 1]);
    for (int k = (int)TWI_COUNT(terms) - 2; k >= 0; k--)
        sum = tnw_add(tnw_floor(tnw_mul(sum, fraction)), twi_number(gap, terms[k]));
    return tnw_shift_right(twi_with(tnw_shift_left, tnw_cast(sum, TNW_U32), 8),
                           twi_with(tnw_shift_right, power, 24));
}

/* A number of 64 bits, in two u32. */
typedef struct wide {
    tnw_tensor *high, *low;
} wide;

static wide plus(wide a, tnw_tensor *b) {
    tnw_tensor *low = tnw_add(a.low, b);
    return (wide){tnw_add(a.high, tnw_less(low, b)), low};
}

/* Along the last axis. The low word falls exactly where it has wrapped. */
static wide running_totals(tnw_tensor *weights) {
    tnw_tensor *low = tnw_cumsum_as(weights, TNW_U32, -1);
    int64_t before[TNW_MAX_RANK] = {0};
    before[twi_max(low->shape.rank - 1, 0)] = 1;
    tnw_tensor *wraps = tnw_less(low, twi_padded(low, &low->shape, before, 0));
    return (wide){tnw_cumsum_as(wraps, TNW_U32, -1), low};
}

static tnw_tensor *last_of_rows(tnw_tensor *x) {
    return tnw_squeeze(tnw_slice(x, -1, -1, TNW_NONE, 1), -1);
}

/* total * r / 2^64 for 64 random bits r, rounded down by less than 3. So it is under the total. */
static wide point_under(const twi_draw *d, wide total) {
    tnw_tensor *high = twi_random_word(d, 0), *low = twi_random_word(d, 1);
    wide point = {twi_high_product(high, total.high), tnw_mul(high, total.high)};
    return plus(plus(point, twi_high_product(high, total.low)), twi_high_product(low, total.high));
}

static tnw_tensor *is_at_most(wide a, wide b) {
    return tnw_where(tnw_equal(a.high, b.high), tnw_less_equal(a.low, b.low),
                     tnw_less(a.high, b.high));
}

/* Each class of a row owns a stretch as long as its weight, and a random point falls in one. So the
 * class is the number of running totals that are not past the point. */
typedef struct search {
    wide totals, point;
    tnw_tensor *row_starts;
} search;

static tnw_tensor *count_totals(const search *s) {
    wide point = {tnw_expand_dims(s->point.high, -1), tnw_expand_dims(s->point.low, -1)};
    return tnw_count_nonzero(is_at_most(s->totals, point), TNW_AXES(-1), false);
}

static tnw_tensor *ends_before_point(const void *user, tnw_tensor *classes) {
    const search *s = user;
    tnw_tensor *places = tnw_add(s->row_starts, classes);
    wide total = {twi_elements_at(s->totals.high, places), twi_elements_at(s->totals.low, places)};
    return is_at_most(total, s->point);
}

/* A binary search does less work than a count, but in many kernels. */
static bool should_count(const twi_draw *d, const twi_shape *batch, int64_t classes) {
    const int64_t few = 32;
    return d->shape.rank < TNW_MAX_RANK &&
           (classes <= few || twi_shape_numel(&d->shape) <= few * twi_shape_numel(batch));
}

static tnw_tensor *classes_of_rows(const twi_draw *d, tnw_tensor *rows, const twi_shape *batch) {
    tnw_context *ctx = d->scope.ctx;
    int64_t count = tnw_dim(rows, -1);
    tnw_tensor *top = tnw_max(rows, TNW_AXES(-1), true);
    search s = {running_totals(weights_of(tnw_sub(top, rows)))};
    s.point = point_under(d, (wide){last_of_rows(s.totals.high), last_of_rows(s.totals.low)});
    s.row_starts = twi_with(tnw_mul, twi_iota(ctx, batch), count);
    tnw_tensor *classes = should_count(d, batch, count)
                              ? count_totals(&s)
                              : twi_bisect(ctx, &d->shape, count - 1, ends_before_point, &s);
    tnw_tensor *wrong = tnw_logical_not(tnw_isfinite(top));
    return twi_ranged(twi_guarded(classes, TNW_I32, wrong, TWI_FAULT_CHANCE), 0, count - 1);
}

static tnw_tensor *categorical(twi_draw *d, tnw_tensor *logits, int axis) {
    TWI_REQUIRE("categorical", logits, d->state);
    TWI_REQUIRE_AXIS("categorical", logits, axis, logits->shape.rank);
    if (logits->shape.size[axis] == 0 || logits->numel > INT32_MAX)
        return twi_refuse(d->scope.ctx, TNW_ERROR_VALUE,
                          "categorical: logits %s have no classes, or over 2^31 - 1 elements",
                          TWI_SHOW(&logits->shape));
    tnw_tensor *rows = tnw_moveaxis(tnw_cast(logits, TNW_F32), TNW_AXES(axis), TNW_AXES(-1));
    if (twi_failed(rows))
        return rows;
    twi_shape batch = rows->shape;
    batch.rank--;
    tnw_tensor *bad = widen(d, "categorical", &batch);
    return bad ? bad : classes_of_rows(d, rows, &batch);
}

tnw_tensor *tnw_random_categorical(tnw_variable *generator, tnw_tensor *logits, int axis,
                                   const int64_t *shape, int rank) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "categorical", generator, shape, rank);
    return twi_draw_finish(&d, bad ? bad : categorical(&d, logits, axis));
}

/* ---- Permutations ---- */

/* Sorts by one word and then by the other. With one alone, ties would keep their order. */
static tnw_tensor *permutation(const twi_draw *d) {
    return tnw_take(tnw_argsort(twi_random_word(d, 1), 0, false),
                    tnw_argsort(twi_random_word(d, 0), 0, false), 0);
}

tnw_tensor *tnw_random_permutation(tnw_variable *generator, int64_t count) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "permutation", generator, &count, 1);
    return twi_draw_finish(&d, bad ? bad : permutation(&d));
}

static tnw_tensor *shuffled(twi_draw *d, tnw_tensor *x, int axis) {
    TWI_REQUIRE("permutation", x, d->state);
    TWI_REQUIRE_AXIS("permutation", x, axis, x->shape.rank);
    d->shape = (twi_shape){1, {x->shape.size[axis]}};
    return tnw_take(x, permutation(d), axis);
}

tnw_tensor *tnw_random_shuffle(tnw_variable *generator, tnw_tensor *x, int axis) {
    twi_draw d;
    tnw_tensor *bad = twi_draw_begin(&d, "permutation", generator, TNW_RANK_0);
    return twi_draw_finish(&d, bad ? bad : shuffled(&d, x, axis));
}
