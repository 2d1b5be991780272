/* Arithmetic on the host. Its corners are those of the device: an integer divided by 0 is 0. */
#include "onnx/ops/math/arithmetic.h"

#include <math.h>

static double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

static double on_reals(onnx_operation op, double a, double b) {
    switch (op) {
    case ONNX_ADD:
        return a + b;
    case ONNX_SUB:
        return a - b;
    case ONNX_MUL:
        return a * b;
    case ONNX_DIV:
        return a / b;
    case ONNX_MOD:
        return floored_remainder(a, b);
    case ONNX_FMOD:
        return fmod(a, b);
    case ONNX_MIN:
        return a < b || isnan(a) ? a : b;
    case ONNX_MAX:
        return a > b || isnan(a) ? a : b;
    default:
        return pow(a, b);
    }
}

static uint64_t power(uint64_t base, int64_t exponent) {
    uint64_t result = 1;
    if (exponent < 0)
        return base == 1 || base == UINT64_MAX ? (exponent % 2 ? base : 1) : 0;
    for (; exponent; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

static uint64_t divided(onnx_operation op, bool is_unsigned, int64_t a, int64_t b) {
    if (b == 0)
        return 0;
    if (is_unsigned)
        return op == ONNX_DIV ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b;
    if (b == -1)
        return op == ONNX_DIV ? 0 - (uint64_t)a : 0;
    int64_t rest = a % b;
    return (uint64_t)(op == ONNX_DIV                                    ? a / b
                      : op == ONNX_MOD && rest && (rest < 0) != (b < 0) ? rest + b
                                                                        : rest);
}

static bool is_less(bool is_unsigned, int64_t a, int64_t b) {
    return is_unsigned ? (uint64_t)a < (uint64_t)b : a < b;
}

static uint64_t on_integers(onnx_operation op, bool is_unsigned, int64_t a, int64_t b) {
    uint64_t x = (uint64_t)a, y = (uint64_t)b, sign = a < 0 && !is_unsigned ? UINT64_MAX : 0;
    switch (op) {
    case ONNX_ADD:
        return x + y;
    case ONNX_SUB:
        return x - y;
    case ONNX_MUL:
        return x * y;
    case ONNX_POW:
        return power(x, b);
    case ONNX_SHIFT_LEFT:
        return y < 64 ? x << y : 0;
    case ONNX_SHIFT_RIGHT:
        return y < 64 ? ((x ^ sign) >> y) ^ sign : sign;
    case ONNX_AND:
        return x & y;
    case ONNX_OR:
        return x | y;
    case ONNX_XOR:
        return x ^ y;
    case ONNX_MIN:
    case ONNX_MAX:
        return is_less(is_unsigned, a, b) == (op == ONNX_MIN) ? x : y;
    default:
        return divided(op, is_unsigned, a, b);
    }
}

static bool compare(onnx_operation op, onnx_type type, onnx_number a, onnx_number b) {
    bool real = onnx_is_float(type), is_unsigned = type == ONNX_UINT64;
    bool equal = real ? a.real == b.real : a.integer == b.integer;
    bool less = real ? a.real < b.real : is_less(is_unsigned, a.integer, b.integer);
    bool greater = real ? a.real > b.real : is_less(is_unsigned, b.integer, a.integer);
    return op == ONNX_LESS ? less
           : op == ONNX_GREATER
               ? greater
               : equal || (op == ONNX_LESS_EQUAL && less) || (op == ONNX_GREATER_EQUAL && greater);
}

onnx_number onnx_operate(onnx_operation op, onnx_type type, onnx_number a, onnx_number b) {
    if (op >= ONNX_EQUAL)
        return (onnx_number){compare(op, type, a, b)};
    if (onnx_is_float(type))
        return onnx_convert((onnx_number){.real = on_reals(op, a.real, b.real)}, ONNX_DOUBLE, type);
    uint64_t bits = on_integers(op, type == ONNX_UINT64, a.integer, b.integer);
    return onnx_convert((onnx_number){(int64_t)bits}, ONNX_INT64, type);
}
