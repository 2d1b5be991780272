/* Every op of the table on f32, against libm in double. The bounds are those of
 * docs/reference/numerics.md, and the output gives the worst error seen. */
#include "support.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define PI 3.14159265358979323846

#ifdef __MINGW32__ /* Its own are wrong for large angles, so the references are the system's. */
extern double (*__imp_sin)(double), (*__imp_cos)(double);
#define sin(a) __imp_sin(a)
#define cos(a) __imp_cos(a)
#endif

static double logistic(double x) { return 1 / (1 + exp(-x)); }

static double python_remainder(double a, double b) {
    double r = fmod(a, b);
    if (r == 0)
        return copysign(0, b);
    return (r < 0) != (b < 0) ? r + b : r;
}

static double python_floor_divide(double a, double b) {
    if (b == 0)
        return a / b;
    double r = fmod(a, b), whole = round((a - r) / b) - (r != 0 && (r < 0) != (b < 0));
    return whole == 0 ? copysign(0, a / b) : whole;
}

/* X(name, reference, relative bound, absolute bound) */
// clang-format off
#define UNARY_OPS(X)                                                                               \
    X(neg, -a, 0, 0)                                                                               \
    X(abs, fabs(a), 0, 0)                                                                          \
    X(sign, isnan(a) ? a : (double)((a > 0) - (a < 0)), 0, 0)                                      \
    X(floor, floor(a), 0, 0)                                                                       \
    X(ceil, ceil(a), 0, 0)                                                                         \
    X(trunc, trunc(a), 0, 0)                                                                       \
    X(round, nearbyint(a), 0, 0)                                                                   \
    X(relu, a <= 0 ? 0 : a, 0, 0)                                                                  \
    X(isnan, isnan(a) != 0, 0, 0)                                                                  \
    X(isinf, isinf(a) != 0, 0, 0)                                                                  \
    X(isfinite, isfinite(a) != 0, 0, 0)                                                            \
    X(signbit, signbit(a) != 0, 0, 0)                                                              \
    X(logical_not, a == 0, 0, 0)                                                                   \
    X(square, a * a, 1.2e-7, 0)                                                                    \
    X(reciprocal, 1 / a, 3e-7, 0)                                                                  \
    X(sqrt, sqrt(a), 3e-7, 0)                                                                      \
    X(rsqrt, 1 / sqrt(a), 3e-7, 0)                                                                 \
    X(exp, exp(a), 1e-6, 0)                                                                        \
    X(log, log(a), 1e-6, 0)                                                                        \
    X(log1p, log1p(a), 1e-6, 0)                                                                    \
    X(log2, log2(a), 1e-6, 0)                                                                      \
    X(log10, log10(a), 1e-6, 0)                                                                    \
    X(erf, erf(a), 1e-6, 0)                                                                        \
    X(sin, sin(a), 1e-6, 0)                                                                        \
    X(cos, cos(a), 1e-6, 0)                                                                        \
    X(tan, tan(a), 1e-6, 0)                                                                        \
    X(asin, asin(a), 1e-6, 0)                                                                      \
    X(acos, acos(a), 1e-6, 0)                                                                      \
    X(atan, atan(a), 1e-6, 0)                                                                      \
    X(sinh, sinh(a), 1e-6, 0)                                                                      \
    X(cosh, cosh(a), 1e-6, 0)                                                                      \
    X(tanh, tanh(a), 1e-6, 0)                                                                      \
    X(asinh, asinh(a), 1e-6, 0)                                                                    \
    X(acosh, acosh(a), 1e-6, 0)                                                                    \
    X(atanh, atanh(a), 1e-6, 0)                                                                    \
    X(sigmoid, logistic(a), 1e-6, 0)                                                               \
    X(softplus, fmax(a, 0) + log1p(exp(-fabs(a))), 1e-6, 0)                                        \
    X(expm1, expm1(a), 2e-6, 0)                                                                    \
    X(silu, a * logistic(a), 1e-6, 2e-36)                                                          \
    X(gelu, a * erfc(-a / sqrt(2)) / 2, 3e-6, 1e-10)                                               \
    X(gelu_tanh, a * logistic(sqrt(8 / PI) * (a + 0.044715 * a * a * a)), 3e-6, 1e-10)

#define BINARY_OPS(X)                                                                              \
    X(minimum, isnan(a) || a < b ? a : b, 0, 0)                                                    \
    X(maximum, isnan(a) || a > b ? a : b, 0, 0)                                                    \
    X(copysign, copysign(a, b), 0, 0)                                                              \
    X(nextafter, nextafterf((float)a, (float)b), 0, 0)                                             \
    X(equal, a == b, 0, 0)                                                                         \
    X(not_equal, a != b, 0, 0)                                                                     \
    X(less, a < b, 0, 0)                                                                           \
    X(less_equal, a <= b, 0, 0)                                                                    \
    X(greater, a > b, 0, 0)                                                                        \
    X(greater_equal, a >= b, 0, 0)                                                                 \
    X(logical_and, a != 0 && b != 0, 0, 0)                                                         \
    X(logical_or, a != 0 || b != 0, 0, 0)                                                          \
    X(logical_xor, (a != 0) != (b != 0), 0, 0)                                                     \
    X(add, a + b, 1.2e-7, 0)                                                                       \
    X(sub, a - b, 1.2e-7, 0)                                                                       \
    X(mul, a * b, 1.2e-7, 0)                                                                       \
    X(remainder, python_remainder(a, b), 1.2e-7, 0)                                                \
    X(div, a / b, 3e-7, 0)                                                                         \
    X(floor_divide, python_floor_divide(a, b), 3e-7, 0)                                            \
    X(hypot, hypot(a, b), 3e-7, 0)                                                                 \
    X(pow, pow(a, b), 2e-6, 0)                                                                     \
    X(atan2, atan2(a, b), 1e-6, 0)                                                                 \
    X(logaddexp, a == b ? a + log(2) : fmax(a, b) + log1p(exp(-fabs(a - b))), 1e-6, 3e-7)

#define DEFINE_REFERENCE(name, value, relative, absolute)                                          \
    static double want_##name(double a, double b) { (void)b; return value; }
UNARY_OPS(DEFINE_REFERENCE)
BINARY_OPS(DEFINE_REFERENCE)
// clang-format on

typedef struct float_op {
    const char *name;
    tnw_tensor *(*unary)(tnw_tensor *);
    tnw_tensor *(*binary)(tnw_tensor *, tnw_tensor *);
    double (*want)(double, double);
    double relative, absolute;
} float_op;

#define UNARY_ROW(name, value, relative, absolute)                                                 \
    {#name, tnw_##name, NULL, want_##name, relative, absolute},
#define BINARY_ROW(name, value, relative, absolute)                                                \
    {#name, NULL, tnw_##name, want_##name, relative, absolute},
static const float_op ops[] = {UNARY_OPS(UNARY_ROW) BINARY_OPS(BINARY_ROW)};

/* Each also appears negated. */
// clang-format off
static const float specials[] = {
    0, 1e-45f, 1e-40f, FLT_MIN, 1e-20f, 0.1f, 0.5f, 0.99999994f, 1, 1.0000001f, 1.5f, 2, 2.5f, 3,
    10, 15, 16, 20, 100, 200, 1000, 1e5f, 1e20f, 0x1p127f, FLT_MAX, INFINITY, NAN,
    87.33654f, 88.72283f, 88.72284f, 89.415985f, 89.41599f, /* where exp and cosh leave the range */
    8388607.5f, 8388609, 16777216,                          /* where fractions and odd numbers end */
    252.89821f, 8191.9995f, 8192, 7.729179e28f};            /* hard angles */
// clang-format on

enum { SPECIALS = 2 * COUNT(specials), PER_KIND = 6000, KINDS = 8 };
enum { SAMPLES = SPECIALS * SPECIALS + KINDS * PER_KIND };

static double special(int i) { return i % 2 ? -specials[i / 2] : specials[i / 2]; }

static double any_float(void) {
    uint32_t bits = random_bits();
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void draw_pair(int kind, int i, double *a, double *b) {
    static const double spans[] = {1, 6, 100};
    if (kind < 3) {
        *a = random_real(-spans[kind], spans[kind]);
        *b = random_real(-8, 8);
    } else if (kind == 3) {
        *a = any_float();
        *b = any_float();
    } else if (kind == 4) { /* of one magnitude */
        *a = any_float();
        *b = (float)(*a * random_real(-1, 1));
    } else if (kind == 5) {
        *a = (double)random_int(-20, 20);
        *b = (double)random_int(-20, 20);
    } else if (kind == 6) { /* next to the zeros of sine and cosine */
        *a = (float)(i * PI / 2);
        *b = random_real(-1, 1);
    } else { /* powers that magnify an error in the logarithm */
        *a = (float)(1 + ldexp(random_real(-0.4, 0.5), -(i % 12)));
        *b = (float)(random_real(-125, 127) / log2(*a));
    }
}

static void fill_samples(double *a, double *b) {
    int at = 0;
    for (; at < SPECIALS * SPECIALS; at++) {
        a[at] = special(at % SPECIALS);
        b[at] = special(at / SPECIALS);
    }
    for (int kind = 0; kind < KINDS; kind++)
        for (int i = 0; i < PER_KIND; i++, at++)
            draw_pair(kind, i, &a[at], &b[at]);
}

static double flushed(double x) { return fabs(x) < FLT_MIN ? copysign(0, x) : x; }

/* The relative error that is left after the absolute allowance. Tiny results may flush. */
static double error_of(const float_op *op, double got, double want) {
    if (fabs(want) > FLT_MAX && got == copysign(INFINITY, want))
        return 0;
    if (!isfinite(want) || !isfinite(got))
        return isnan(want) && isnan(got) ? 0 : INFINITY;
    double allowance = op->absolute + (fabs(want) <= FLT_MIN ? FLT_MIN : 0);
    double excess = fabs(got - want) - allowance;
    return excess <= 0 ? 0 : excess / fabs(want);
}

/* Either operand may count as zero if it is subnormal. */
static double least_error(const float_op *op, double got, double a, double b) {
    double error = error_of(op, got, op->want(a, b));
    if (flushed(a) == a && flushed(b) == b)
        return error;
    for (int flush = 1; flush < 4; flush++) {
        double want = op->want(flush & 1 ? flushed(a) : a, flush & 2 ? flushed(b) : b);
        error = fmin(error, error_of(op, got, want));
    }
    return error;
}

static bool has_wrong_zero(const float_op *op, double got, double a, double b) {
    if (got != 0 || flushed(a) != a || flushed(b) != b)
        return false;
    /* NumPy leaves the order of the two zeros to the platform. */
    if (a == b && (op->binary == tnw_minimum || op->binary == tnw_maximum))
        return false;
    double want = op->want(a, b);
    return want == 0 && !signbit(want) != !signbit(got);
}

static void check_op(const float_op *op, tnw_tensor *result, const double *a, const double *b) {
    const double *got = DOWNLOAD(result);
    REQUIRE(got);
    double worst = 0;
    for (int i = 0; i < SAMPLES; i++) {
        double error = least_error(op, got[i], a[i], b[i]);
        if (error > op->relative || has_wrong_zero(op, got[i], a[i], b[i])) {
            FAIL("(%.9g, %.9g) gives %.9g, not %.9g", a[i], b[i], got[i], op->want(a[i], b[i]));
            return;
        }
        worst = fmax(worst, error);
    }
    printf("     %-14s %.1e of %.1e\n", op->name, worst, op->relative);
}

static void ops_keep_their_bounds(void) {
    double *a = check_alloc(SAMPLES, sizeof *a), *b = check_alloc(SAMPLES, sizeof *b);
    fill_samples(a, b);
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, a, SAMPLES);
    tnw_tensor *y = upload_vector(test_context(), TNW_F32, b, SAMPLES);
    for (const float_op *op = ops; op < ops + COUNT(ops); op++) {
        check_note("%s", op->name);
        CHECK_INT(tnw_op_arity(op->name), op->unary ? 1 : 2);
        check_op(op, op->unary ? op->unary(x) : op->binary(x, y), a, b);
    }
}

static bool has_reference(const char *name) {
    for (size_t i = 0; i < COUNT(ops); i++)
        if (strcmp(ops[i].name, name) == 0)
            return true;
    return strcmp(name, "where") == 0;
}

static void ops_without_a_reference_refuse_floats(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_F32, VALUES(1, 2)), *args[] = {x, x, x};
    const char *name;
    for (int i = 0; (name = tnw_op_name(i)) != NULL; i++) {
        check_note("%s", name);
        if (!has_reference(name))
            EXPECT_ERROR(tnw_apply(name, args, tnw_op_arity(name)), TNW_ERROR_TYPE, name);
    }
}

static tnw_tensor *floats(const double *values, int64_t count) {
    return upload_vector(test_context(), TNW_F32, values, count);
}

static void whole_quotients_and_roots_are_exact(void) {
    enum { N = 4000 };
    double *a = random_ints(N, 1, 4000), *b = random_ints(N, 1, 4000);
    double *product = check_alloc(N, sizeof *product), *square = check_alloc(N, sizeof *square);
    for (int i = 0; i < N; i++) {
        product[i] = a[i] * b[i];
        square[i] = a[i] * a[i];
    }
    EXPECT_CLOSE(tnw_div(floats(product, N), floats(b, N)), a, N, 0, 0);
    EXPECT_CLOSE(tnw_floor_divide(floats(product, N), floats(b, N)), a, N, 0, 0);
    EXPECT_CLOSE(tnw_sqrt(floats(square, N)), a, N, 0, 0);
    tnw_tensor *huge = floats(VALUES(0x1p127, FLT_MAX, -1e38));
    EXPECT_VALUES(tnw_div(huge, floats(VALUES(0x1p127, FLT_MAX, 1e38))), 1, 1, -1);
    EXPECT_VALUES(tnw_floor_divide(floats(VALUES(1, -1)), floats(VALUES(0.1, 0.1))), 9, -10);
}

static void small_powers_are_exact(void) {
    tnw_tensor *bases = floats(VALUES(-2, 0, -2, 3, 10, 2, 2, 4));
    tnw_tensor *exponents = floats(VALUES(3, 0, 0.5, 15, 7, 100, -3, 0.5));
    EXPECT_VALUES(tnw_pow(bases, exponents), -8, 1, NAN, 14348907, 1e7, 0x1p100, 0.125, 2);
    EXPECT_VALUES(tnw_log2(floats(VALUES(1, 8, 0x1p-100))), 0, 3, -100);
}

static void functions_saturate_without_overflow(void) {
    EXPECT_VALUES(tnw_tanh(floats(VALUES(1000, -1000))), 1, -1);
    EXPECT_VALUES(tnw_sigmoid(floats(VALUES(-200, 200))), 0, 1);
    EXPECT_CLOSE(tnw_softplus(floats(VALUES(100, -20))), VALUES(100, 2.0611536e-9), 1e-6, 0);
    EXPECT_CLOSE(tnw_sin(floats(VALUES(1e5))), VALUES(0.0357488), 1e-6, 0);
}

static void nan_survives_or_is_masked(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = floats(VALUES(NAN, 1, -4, INFINITY));
    EXPECT_VALUES(tnw_where(tnw_isnan(x), tnw_scalar(ctx, 0), x), 0, 1, -4, INFINITY);
    EXPECT_VALUES(tnw_relu(x), NAN, 1, 0, INFINITY);
    EXPECT_VALUES(tnw_leaky_relu(x, 0.25), NAN, 1, -1, INFINITY);
    EXPECT_VALUES(tnw_clip(x, tnw_scalar(ctx, -2), tnw_scalar(ctx, 3)), NAN, 1, -2, 3);
    EXPECT_VALUES(tnw_not_equal(x, x), 1, 0, 0, 0);
}

static void a_large_angle_leaves_its_neighbours_alone(void) {
    const double *calm = DOWNLOAD(tnw_sin(floats(VALUES(1, 100, 5000, 2))));
    const double *mixed = DOWNLOAD(tnw_sin(floats(VALUES(1, 100, 5000, 1e30))));
    REQUIRE(calm && mixed);
    for (int i = 0; i < 3; i++)
        CHECK_NEAR(mixed[i], calm[i], 0, 0);
}

CHECK_MAIN(CASE(ops_keep_their_bounds), CASE(ops_without_a_reference_refuse_floats),
           CASE(whole_quotients_and_roots_are_exact), CASE(small_powers_are_exact),
           CASE(functions_saturate_without_overflow), CASE(nan_survives_or_is_masked),
           CASE(a_large_angle_leaves_its_neighbours_alone))
