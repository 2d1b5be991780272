/* Numbers and lists as tensors. One that its dtype cannot hold is a fault. */
#include "cli/expr/value.h"

#include <math.h>
#include <stdlib.h>

static bool is_float(tnw_dtype dtype) {
    return dtype == TNW_F32 || dtype == TNW_F16 || dtype == TNW_BF16;
}

/* A float dtype's bound is the least number that rounds to infinity. */
static bool fits(double number, tnw_dtype dtype) {
    switch (dtype) {
    case TNW_F32:
        return !isfinite(number) || fabs(number) < 0x1.ffffffp127;
    case TNW_BF16:
        return !isfinite(number) || fabs(number) < 0x1.fep127 + 0x1p119;
    case TNW_F16:
        return !isfinite(number) || fabs(number) < 65520;
    case TNW_I32:
        return trunc(number) >= INT32_MIN && trunc(number) <= INT32_MAX;
    case TNW_U32:
    case TNW_U8:
        return number > -1 && trunc(number) <= (dtype == TNW_U8 ? UINT8_MAX : UINT32_MAX);
    default:
        return true;
    }
}

double expr_to_element(expr_state *state, expr_value value, tnw_dtype dtype) {
    double number = expr_to_number(state, value);
    if (fits(number, dtype))
        return number;
    expr_fail(state, value.at, "%.15g is out of range for %s%s", number, tnw_dtype_name(dtype),
              is_float(dtype) ? "" : "; write a float, such as 1e10, or name a wider dtype");
    return 0;
}

static tnw_dtype dtype_of_kind(expr_kind kind) {
    return kind == EXPR_BOOL ? TNW_BOOL : kind == EXPR_INTEGER ? TNW_I32 : TNW_F32;
}

tnw_dtype expr_dtype_of_number(expr_value value) {
    return value.kind == EXPR_INTEGER && value.number > INT32_MAX && value.number <= UINT32_MAX
               ? TNW_U32
               : dtype_of_kind(value.kind);
}

/* The widest kind among the numbers at any depth, or EXPR_TENSOR if there is anything else. */
static expr_kind widest_kind(expr_value value) {
    if (!expr_is_sequence(value))
        return expr_is_number(value) ? value.kind : EXPR_TENSOR;
    expr_kind kind = value.count ? EXPR_BOOL : EXPR_FLOAT;
    for (const expr_item *item = value.first; item; item = item->next) {
        expr_kind inner = widest_kind(item->value);
        kind = inner > kind ? inner : kind;
    }
    return kind;
}

static bool is_flat(expr_value sequence) {
    for (const expr_item *item = sequence.first; item; item = item->next)
        if (!expr_is_number(item->value))
            return false;
    return true;
}

/* Integers do not pass through f32, which would round them. */
static tnw_tensor *upload(expr_state *state, expr_value numbers, tnw_dtype dtype) {
    union {
        double real;
        int64_t integer;
    } *values = calloc((size_t)numbers.count + 1, sizeof *values);
    if (!values) {
        expr_fail(state, numbers.at, "out of memory");
        return NULL;
    }
    bool integers = dtype == TNW_I32 || dtype == TNW_U32 || dtype == TNW_U8;
    int64_t count = 0;
    for (const expr_item *item = numbers.first; item; item = item->next, count++) {
        double number = expr_to_element(state, item->value, dtype);
        if (integers)
            values[count].integer = (int64_t)number;
        else
            values[count].real = dtype == TNW_BOOL ? number != 0 : number;
    }
    tnw_dtype sent = !integers ? TNW_F64 : dtype == TNW_I32 ? TNW_I64 : TNW_U64;
    tnw_tensor *t = tnw_from_host(state->ctx, sent, &count, 1, values);
    free(values);
    return tnw_cast(t, dtype);
}

tnw_tensor *expr_to_typed(expr_state *state, expr_value value, tnw_dtype dtype) {
    if (expr_is_number(value))
        return tnw_full(state->ctx, dtype, TNW_RANK_0, expr_to_element(state, value, dtype));
    if (!expr_is_sequence(value))
        return tnw_cast(expr_to_tensor(state, value), dtype);
    if (is_flat(value))
        return upload(state, value, dtype);
    expr_value rows = expr_sequence(EXPR_LIST, value.at);
    for (const expr_item *item = value.first; item; item = item->next) {
        tnw_tensor *row = expr_to_typed(state, item->value, dtype);
        expr_append(state, &rows, expr_result(state, row, item->value.at), (expr_word){0});
    }
    return expr_join(state, rows, 0, true);
}

tnw_tensor *expr_to_operand(expr_state *state, expr_value value) {
    if (value.kind != EXPR_INTEGER)
        return expr_to_tensor(state, value);
    return fabs(value.number) < 0x1p63
               ? tnw_integer(state->ctx, (int64_t)value.number)
               : tnw_scalar(state->ctx, expr_to_element(state, value, TNW_F32));
}

tnw_tensor *expr_to_tensor(expr_state *state, expr_value value) {
    switch (value.kind) {
    case EXPR_TENSOR:
        return value.tensor;
    case EXPR_BOOL:
        return expr_to_typed(state, value, TNW_BOOL);
    case EXPR_INTEGER:
        return tnw_integer(state->ctx,
                           (int64_t)expr_to_element(state, value, expr_dtype_of_number(value)));
    case EXPR_FLOAT:
        return tnw_scalar(state->ctx, expr_to_element(state, value, TNW_F32));
    case EXPR_TUPLE:
    case EXPR_LIST: {
        expr_kind kind = widest_kind(value);
        return kind == EXPR_TENSOR ? expr_join(state, value, 0, true)
                                   : expr_to_typed(state, value, dtype_of_kind(kind));
    }
    default:
        expr_fail_kind(state, value, "a tensor or a number");
        return NULL;
    }
}
