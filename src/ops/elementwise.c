/* Elementwise ops: promotion, broadcasting, and one public function for each row of the table. */
#include "ops/ops.h"

#include <math.h>

static int category(tnw_dtype dtype) { return twi_is_float(dtype) ? 2 : dtype != TNW_BOOL; }

tnw_dtype twi_common_dtype(tnw_tensor *const *tensors, int count) {
    tnw_dtype strong = TNW_NO_DTYPE;
    tnw_dtype weak = TNW_NO_DTYPE;
    for (int i = 0; i < count; i++) {
        tnw_dtype *common = tensors[i]->weak ? &weak : &strong;
        *common = tnw_promote_types(*common ? *common : tensors[i]->dtype, tensors[i]->dtype);
    }
    return !strong || (weak && category(weak) > category(strong)) ? weak : strong;
}

/* The dtype that an op works in, given that of its operands; TNW_NO_DTYPE if it takes no such. */
static tnw_dtype working_dtype(twi_rule rule, tnw_dtype common) {
    switch (rule) {
    case TWI_RULE_NUMBER:
        return common == TNW_BOOL ? TNW_NO_DTYPE : common;
    case TWI_RULE_BITS:
        return twi_is_float(common) ? TNW_NO_DTYPE : common;
    case TWI_RULE_INTEGER:
        return twi_is_integer(common) ? common : TNW_NO_DTYPE;
    case TWI_RULE_FLOAT:
    case TWI_RULE_TEST:
        return twi_is_float(common) ? common : TNW_F32;
    case TWI_RULE_LOGIC:
        return TNW_BOOL;
    default:
        return common;
    }
}

/* Of an op that gives one or the other of two operands. */
static twi_range chosen_range(twi_op op, tnw_tensor *const *operands) {
    twi_range a = operands[0]->range, b = operands[1]->range;
    int64_t low = op == TWI_OP_MAXIMUM ? twi_max(a.low, b.low) : twi_min(a.low, b.low);
    return (twi_range){low, twi_max(a.high, b.high), a.known && b.known, false};
}

/* A number that is compared with halves is one of them, as it was when they were made from it;
 * unless that would make it 0 or infinite. In arithmetic it keeps its f32 value. */
static tnw_tensor *operand(tnw_tensor *x, twi_rule rule, tnw_dtype dtype) {
    if (!x->weak || !twi_is_half(dtype) || rule != TWI_RULE_COMPARE)
        return twi_coerce(x, dtype);
    tnw_tensor *half = tnw_cast(x, dtype);
    return twi_failed(half) || (half->value != 0 && isfinite(half->value)) ? half
                                                                           : twi_coerce(x, dtype);
}

static tnw_tensor *elementwise(twi_op op, tnw_tensor *const *args);

/* Of an i32 with a u32, which no dtype holds both of. A negative number compares as -1 with 0. */
static tnw_tensor *compare_across_signs(twi_op op, tnw_tensor *const *args) {
    int sign = args[1]->dtype == TNW_I32;
    tnw_tensor *words[3] = {tnw_cast(args[0], TNW_U32), tnw_cast(args[1], TNW_U32)};
    tnw_tensor *signs[3] = {twi_integer(args[0], sign - 1), twi_integer(args[0], -sign)};
    return tnw_where(tnw_less(args[sign], twi_integer(args[0], 0)), elementwise(op, signs),
                     elementwise(op, words));
}

static bool differ_in_sign(tnw_tensor *const *args) {
    int sign = args[1]->dtype == TNW_I32;
    return args[sign]->dtype == TNW_I32 && args[!sign]->dtype == TNW_U32 && !args[sign]->weak &&
           twi_bounds(args[!sign]).high <= UINT32_MAX && twi_bounds(args[!sign]).low >= 0;
}

tnw_tensor *twi_bits(tnw_tensor *x) {
    tnw_dtype dtype = x->dtype == TNW_U32 ? TNW_F32 : TNW_U32;
    return twi_node(twi_context_of(x), TWI_NODE_BITS, dtype, &x->shape, &x, 1);
}

/* The next f32 is one bit from `from`, so its last bits tell whether it lies further from 0. */
static tnw_tensor *next_half(tnw_tensor *from, tnw_tensor *to, tnw_dtype dtype) {
    from = tnw_cast(tnw_cast(from, dtype), TNW_F32);
    to = tnw_cast(tnw_cast(to, dtype), TNW_F32);
    tnw_tensor *next = tnw_nextafter(from, to), *bits = twi_bits(next);
    tnw_tensor *spare = twi_integer(bits, dtype == TNW_F16 ? 0x1fff : 0xffff);
    tnw_tensor *outwards = tnw_equal(tnw_bitwise_and(bits, spare), twi_integer(bits, 1));
    tnw_tensor *filled = tnw_bitwise_or(bits, spare);
    tnw_tensor *step = twi_bits(
        tnw_where(outwards, tnw_add(filled, twi_integer(bits, 1)), tnw_sub(filled, spare)));
    if (dtype == TNW_BF16)
        return tnw_cast(step, dtype);
    /* f16's range is narrower at both ends. */
    tnw_tensor *tiny = tnw_add(from, twi_times(tnw_sign(tnw_sub(to, from)), 0x1p-24));
    tnw_tensor *size = tnw_abs(next), *largest = tnw_copysign(twi_number(from, 65504), from);
    step = tnw_where(tnw_less(size, twi_number(from, 0x1p-14)), tnw_copysign(tiny, next), step);
    step = tnw_where(tnw_logical_and(tnw_isinf(from), tnw_isfinite(next)), largest, step);
    return tnw_cast(step, dtype);
}

static tnw_tensor *op_node(twi_op op, tnw_tensor *const *args, tnw_dtype dtype,
                           const twi_shape *shape) {
    const twi_op_info *info = &twi_ops[op];
    int conditions = info->rule == TWI_RULE_SELECT;
    tnw_tensor *inputs[3];
    for (int i = 0; i < info->arity; i++) {
        inputs[i] = operand(args[i], info->rule, i < conditions ? TNW_BOOL : dtype);
        if (inputs[i]->numel != 1)
            inputs[i] = twi_broadcast(inputs[i], shape);
    }
    bool tests = info->rule == TWI_RULE_COMPARE || info->rule == TWI_RULE_TEST;
    tnw_tensor *t = twi_node(twi_context_of(args[0]), TWI_NODE_OP, tests ? TNW_BOOL : dtype, shape,
                             inputs, info->arity);
    if (!twi_has_no_values(t)) {
        t->op = op;
        if (op == TWI_OP_WHERE || op == TWI_OP_MAXIMUM)
            t->range = chosen_range(op, inputs + conditions);
    }
    return t;
}

static tnw_tensor *elementwise(twi_op op, tnw_tensor *const *args) {
    const twi_op_info *info = &twi_ops[op];
    tnw_tensor *bad = twi_bad_inputs(info->name, args, info->arity);
    if (bad)
        return bad;
    tnw_context *ctx = twi_context_of(args[0]);
    twi_shape shape = args[0]->shape;
    for (int i = 1; i < info->arity; i++)
        if (!twi_shape_broadcast(&shape, &args[i]->shape))
            return twi_refuse(ctx, TNW_ERROR_VALUE, "%s: shapes %s and %s do not broadcast",
                              info->name, TWI_SHOW(&shape), TWI_SHOW(&args[i]->shape));
    int conditions = info->rule == TWI_RULE_SELECT;
    tnw_dtype common = twi_common_dtype(args + conditions, info->arity - conditions);
    tnw_dtype dtype = working_dtype(info->rule, common);
    if (!dtype)
        return twi_refuse(ctx, TNW_ERROR_TYPE, "%s does not take %s", info->name,
                          tnw_dtype_name(common));

    tnw_scope scope = tnw_scope_begin(ctx);
    if (info->rule == TWI_RULE_COMPARE && differ_in_sign(args))
        return tnw_scope_return(scope, compare_across_signs(op, args));
    if (op == TWI_OP_NEXTAFTER && twi_is_half(dtype))
        return tnw_scope_return(scope, next_half(args[0], args[1], dtype));
    return tnw_scope_return(scope, op_node(op, args, dtype, &shape));
}

#define DEFINE_1(id, name)                                                                         \
    tnw_tensor *tnw_##name(tnw_tensor *x) { return elementwise(TWI_OP_##id, (tnw_tensor *[3]){x}); }
#define DEFINE_2(id, name)                                                                         \
    tnw_tensor *tnw_##name(tnw_tensor *a, tnw_tensor *b) {                                         \
        return elementwise(TWI_OP_##id, (tnw_tensor *[3]){a, b});                                  \
    }
#define DEFINE_3(id, name)                                                                         \
    tnw_tensor *tnw_##name(tnw_tensor *condition, tnw_tensor *a, tnw_tensor *b) {                  \
        return elementwise(TWI_OP_##id, (tnw_tensor *[3]){condition, a, b});                       \
    }
#define OP(id, name, arity, ...) DEFINE_##arity(id, name)
#include "graph/op_table.h"
#undef OP

tnw_tensor *tnw_apply(const char *name, tnw_tensor *const *args, int count) {
    tnw_tensor *bad = twi_bad_inputs("apply", args, count);
    if (bad)
        return bad;
    tnw_context *ctx = count ? twi_context_of(args[0]) : NULL;
    twi_op op = twi_op_named(name);
    if (op == TWI_OP_COUNT)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "apply: unknown op '%s'", name ? name : "(NULL)");
    if (count != twi_ops[op].arity)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "%s takes %d arguments, not %d", name,
                          twi_ops[op].arity, count);
    return elementwise(op, args);
}

tnw_tensor *twi_times(tnw_tensor *x, double factor) { return tnw_mul(x, twi_number(x, factor)); }

tnw_tensor *tnw_leaky_relu(tnw_tensor *x, double negative_slope) {
    TWI_REQUIRE("leaky_relu", x);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *leak = twi_times(x, negative_slope);
    return tnw_scope_return(scope, tnw_where(tnw_greater(x, twi_integer(x, 0)), x, leak));
}

tnw_tensor *tnw_clip(tnw_tensor *x, tnw_tensor *low, tnw_tensor *high) {
    TWI_REQUIRE("clip", x, low, high);
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, tnw_minimum(tnw_maximum(x, low), high));
}
