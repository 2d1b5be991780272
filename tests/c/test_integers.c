/* Every op of the table on integers and bool, against 64-bit arithmetic. */
#include "support.h"

#include <math.h>
#include <string.h>

static int64_t floor_quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t low_product(int64_t a, int64_t b) { return (uint32_t)((uint64_t)a * (uint64_t)b); }

static int64_t power(int64_t a, int64_t b) {
    if (b < 0)
        return a == 1 || a == -1 ? (b % 2 ? a : 1) : 0;
    return b == 0 ? 1 : low_product(b % 2 ? a : 1, power(low_product(a, a), b / 2));
}

static int64_t shift_factor(int64_t b) { return (int64_t)1 << (b < 0 || b > 32 ? 32 : b); }

/* Whether an op takes bool as well as numbers, and whether it always gives bool. */
typedef enum op_kind { NUMBERS, ANY, PREDICATE } op_kind;

// clang-format off
#define INTEGER_OPS(X)                                                                             \
    X(add, ANY, a + b)                                                                             \
    X(sub, NUMBERS, a - b)                                                                         \
    X(mul, ANY, low_product(a, b))                                                                 \
    X(floor_divide, NUMBERS, floor_quotient(a, b))                                                 \
    X(remainder, NUMBERS, b == 0 ? 0 : a - floor_quotient(a, b) * b)                               \
    X(pow, NUMBERS, power(a, b))                                                                   \
    X(neg, NUMBERS, -a)                                                                            \
    X(abs, ANY, a < 0 ? -a : a)                                                                    \
    X(sign, NUMBERS, (a > 0) - (a < 0))                                                            \
    X(square, NUMBERS, low_product(a, a))                                                          \
    X(minimum, ANY, a < b ? a : b)                                                                 \
    X(maximum, ANY, a > b ? a : b)                                                                 \
    X(floor, NUMBERS, a)                                                                           \
    X(ceil, NUMBERS, a)                                                                            \
    X(trunc, NUMBERS, a)                                                                           \
    X(round, NUMBERS, a)                                                                           \
    X(relu, NUMBERS, a > 0 ? a : 0)                                                                \
    X(equal, PREDICATE, a == b)                                                                    \
    X(not_equal, PREDICATE, a != b)                                                                \
    X(less, PREDICATE, a < b)                                                                      \
    X(less_equal, PREDICATE, a <= b)                                                               \
    X(greater, PREDICATE, a > b)                                                                   \
    X(greater_equal, PREDICATE, a >= b)                                                            \
    X(isnan, PREDICATE, 0)                                                                         \
    X(isinf, PREDICATE, 0)                                                                         \
    X(isfinite, PREDICATE, 1)                                                                      \
    X(signbit, PREDICATE, a < 0)                                                                   \
    X(logical_and, PREDICATE, a && b)                                                              \
    X(logical_or, PREDICATE, a || b)                                                               \
    X(logical_xor, PREDICATE, !a != !b)                                                            \
    X(logical_not, PREDICATE, !a)                                                                  \
    X(bitwise_and, ANY, a & b)                                                                     \
    X(bitwise_or, ANY, a | b)                                                                      \
    X(bitwise_xor, ANY, a ^ b)                                                                     \
    X(bitwise_not, ANY, is_bool ? !a : ~a)                                                         \
    X(shift_left, NUMBERS, low_product(a, shift_factor(b)))                                        \
    X(shift_right, NUMBERS, floor_quotient(a, shift_factor(b)))                                    \
    X(where, ANY, a ? b : a)

#define DEFINE_REFERENCE(name, kind, value)                                                        \
    static int64_t want_##name(int64_t a, int64_t b, bool is_bool) {                               \
        (void)a, (void)b, (void)is_bool;                                                           \
        return value;                                                                              \
    }
INTEGER_OPS(DEFINE_REFERENCE)
// clang-format on

typedef struct integer_op {
    const char *name;
    op_kind kind;
    int64_t (*want)(int64_t, int64_t, bool);
} integer_op;

#define ROW(name, kind, value) {#name, kind, want_##name},
static const integer_op ops[] = {INTEGER_OPS(ROW)};

static double wrap(tnw_dtype dtype, int64_t x) {
    switch (dtype) {
    case TNW_I32:
        return (int32_t)(uint32_t)x;
    case TNW_U32:
        return (uint32_t)x;
    case TNW_U8:
        return (uint8_t)x;
    default:
        return x != 0;
    }
}

static const int64_t edges[] = {0,   1,  2,  3,  7,  8,   31,    32,        33,       255,
                                256, -1, -2, -3, -7, -32, 65536, INT32_MAX, INT32_MIN};
enum { EDGES = COUNT(edges), SAMPLES = EDGES * EDGES + 1000 };

static double sample(tnw_dtype dtype, int i, int edge) {
    if (i < EDGES * EDGES)
        return wrap(dtype, edges[edge]);
    return wrap(dtype, i % 2 ? random_int(-40, 40) : random_bits());
}

static void check_op(const integer_op *op, tnw_tensor *const *args, const double *a,
                     const double *b) {
    tnw_dtype dtype = tnw_tensor_dtype(args[0]), out = op->kind == PREDICATE ? TNW_BOOL : dtype;
    tnw_tensor *result = tnw_apply(op->name, args, tnw_op_arity(op->name));
    if (dtype == TNW_BOOL && op->kind == NUMBERS) {
        EXPECT_ERROR(result, TNW_ERROR_TYPE, "bool");
        return;
    }
    CHECK_INT(tnw_tensor_dtype(result), out);
    const double *got = DOWNLOAD(result);
    for (int i = 0; got && i < SAMPLES; i++) {
        double want = wrap(out, op->want((int64_t)a[i], (int64_t)b[i], dtype == TNW_BOOL));
        if (got[i] == want)
            continue;
        FAIL("(%.0f, %.0f) gives %.0f, not %.0f", a[i], b[i], got[i], want);
        return;
    }
}

static void check_all_ops(tnw_dtype dtype) {
    double *a = check_alloc(SAMPLES, sizeof *a), *b = check_alloc(SAMPLES, sizeof *b);
    for (int i = 0; i < SAMPLES; i++) {
        a[i] = sample(dtype, i, i % EDGES);
        b[i] = sample(dtype, i, i / EDGES);
    }
    tnw_tensor *x = upload_vector(test_context(), dtype, a, SAMPLES);
    tnw_tensor *args[] = {x, upload_vector(test_context(), dtype, b, SAMPLES), x};
    for (size_t i = 0; i < COUNT(ops); i++) {
        check_note("%s", ops[i].name);
        check_op(&ops[i], args, a, b);
    }
}

static void ops_on_i32(void) { check_all_ops(TNW_I32); }
static void ops_on_u32(void) { check_all_ops(TNW_U32); }
static void ops_on_u8(void) { check_all_ops(TNW_U8); }
static void ops_on_bool(void) { check_all_ops(TNW_BOOL); }

static bool has_reference(const char *name) {
    for (size_t i = 0; i < COUNT(ops); i++)
        if (strcmp(ops[i].name, name) == 0)
            return true;
    return false;
}

static void ops_without_a_reference_give_f32(void) {
    tnw_tensor *x = upload_vector(test_context(), TNW_I32, VALUES(7, -9, 0)), *args[] = {x, x, x};
    const char *name;
    for (int i = 0; (name = tnw_op_name(i)) != NULL; i++) {
        check_note("%s", name);
        if (!has_reference(name))
            CHECK_INT(tnw_tensor_dtype(tnw_apply(name, args, tnw_op_arity(name))), TNW_F32);
    }
    check_note("div");
    EXPECT_VALUES(tnw_div(x, tnw_integer(test_context(), 2)), 3.5, -4.5, 0);
    EXPECT_VALUES(tnw_div(x, tnw_integer(test_context(), 0)), INFINITY, -INFINITY, NAN);
}

static void u8_wraps_inside_a_fused_chain(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *x = upload_vector(ctx, TNW_U8, VALUES(200, 100, 0));
    EXPECT_VALUES(tnw_floor_divide(tnw_add(x, x), tnw_integer(ctx, 2)), 72, 100, 0);
    EXPECT_VALUES(tnw_cast(tnw_neg(x), TNW_F32), 56, 156, 0);
    EXPECT_VALUES(tnw_sum(tnw_bitwise_not(x), TNW_ALL_AXES, false), 55 + 155 + 255);
}

static void bit_functions_are_the_ops_of_their_names(void) {
    tnw_tensor *a = upload_vector(test_context(), TNW_I32, VALUES(12, -12));
    tnw_tensor *b = upload_vector(test_context(), TNW_I32, VALUES(5, 2));
    EXPECT_VALUES(tnw_bitwise_and(a, b), 4, 0);
    EXPECT_VALUES(tnw_bitwise_or(a, b), 13, -10);
    EXPECT_VALUES(tnw_bitwise_xor(a, b), 9, -10);
    EXPECT_VALUES(tnw_shift_left(a, b), 384, -48);
    EXPECT_VALUES(tnw_shift_right(a, b), 0, -3);
}

CHECK_MAIN(CASE(ops_on_i32), CASE(ops_on_u32), CASE(ops_on_u8), CASE(ops_on_bool),
           CASE(ops_without_a_reference_give_f32), CASE(u8_wraps_inside_a_fused_chain),
           CASE(bit_functions_are_the_ops_of_their_names))
