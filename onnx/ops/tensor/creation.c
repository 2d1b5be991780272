/* Constants, ranges and patterns. */
#include "onnx/ops/math/arithmetic.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

#include <math.h>

static tnw_tensor *constant(onnx_call *c) {
    bool is_real = onnx_has_attribute(c, "value_float") || onnx_has_attribute(c, "value_floats");
    bool is_list = onnx_has_attribute(c, "value_ints") || onnx_has_attribute(c, "value_floats");
    onnx_ints ints = onnx_int_list(c, is_list ? "value_ints" : "value_int", -1);
    onnx_reals reals = onnx_real_list(c, is_list ? "value_floats" : "value_float", -1);
    onnx_value *y = onnx_host_value(c, is_real ? ONNX_FLOAT : ONNX_INT64,
                                    &(onnx_shape){is_list, {is_real ? reals.count : ints.count}});
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] =
            is_real ? (onnx_number){.real = reals.items[i]} : (onnx_number){ints.items[i]};
    return onnx_set_value(c, 0, y);
}

/* One with a tensor never gets here; see load/resolve.c. */
static const char *unsupported_constant(onnx_call *c) {
    static const char *const names[] = {"value_int", "value_ints", "value_float", "value_floats"};
    int count = 0;
    for (size_t i = 0; i < TWI_COUNT(names); i++)
        count += onnx_has_attribute(c, names[i]);
    return count == 1 ? NULL : "no value, or several";
}

static tnw_tensor *constant_of_shape(onnx_call *c) {
    onnx_shape shape = onnx_shape_from(c, onnx_int_list(c, NULL, 0));
    onnx_value *fill = onnx_tensor_attribute(c, "value");
    fill = fill ? onnx_reshaped(c, fill, &(onnx_shape){0}) : onnx_whole_number(c, ONNX_FLOAT, 0);
    return onnx_set_value(c, 0, onnx_broadcast(c, fill, &shape));
}

/* -1 if there is no such range. */
static int64_t range_length(onnx_call *c) {
    if (onnx_is_float(c->type)) {
        double step = onnx_real_input(c, 2, 0);
        double count = ceil((onnx_real_input(c, 1, 0) - onnx_real_input(c, 0, 0)) / step);
        return step == 0 || !(count <= INT32_MAX) ? -1 : (int64_t)fmax(count, 0);
    }
    int64_t start = onnx_int_input(c, 0, 0), limit = onnx_int_input(c, 1, 0);
    int64_t step = onnx_int_input(c, 2, 0);
    if (!step || (step > 0 ? limit <= start : limit >= start))
        return step ? 0 : -1;
    uint64_t span =
        step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t last = (span - 1) / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step);
    return last < INT32_MAX ? (int64_t)last + 1 : -1;
}

static tnw_tensor *range(onnx_call *c) {
    onnx_shape shape = {1, {range_length(c)}};
    if (shape.size[0] < 0 || c->error.code)
        return onnx_fail(c, "the step is 0, or the range has 2^31 elements or more");
    double start = onnx_real_input(c, 0, 0), step = onnx_real_input(c, 2, 0);
    bool is_real = onnx_is_float(c->type);
    if (!onnx_is_needed(c) || !onnx_suits_host(c, &shape)) {
        if (!is_real)
            return tnw_arange(c->ctx, TNW_I32, start, start + (double)shape.size[0] * step, step);
        return tnw_add(tnw_mul(onnx_iota(c, shape.size[0]), onnx_scalar(c, step)),
                       onnx_scalar(c, start));
    }
    onnx_value *y = onnx_host_value(c, c->type, &shape);
    uint64_t first = (uint64_t)onnx_int_input(c, 0, 0), stride = (uint64_t)onnx_int_input(c, 2, 0);
    for (int64_t i = 0; i < y->count; i++)
        y->numbers[i] = is_real ? onnx_convert((onnx_number){.real = start + (double)i * step},
                                               ONNX_DOUBLE, c->type)
                                : (onnx_number){(int64_t)(first + (uint64_t)i * stride)};
    return onnx_set_value(c, 0, y);
}

static tnw_tensor *eye_like(onnx_call *c) {
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    if (shape->rank != 2)
        return onnx_fail(c, "the shape %s is no matrix's", ONNX_SHOW(shape));
    c->type = onnx_int(c, "dtype", 0) ? (onnx_type)onnx_int(c, "dtype", 0) : c->type;
    return tnw_eye(c->ctx, onnx_type_of(c->type)->dtype, shape->size[0], shape->size[1],
                   onnx_int(c, "k", 0));
}

static tnw_tensor *triangle(onnx_call *c) {
    return (onnx_int(c, "upper", 1) ? tnw_triu : tnw_tril)(onnx_tensor(c, 0),
                                                           onnx_int_input(c, 1, 0));
}

static tnw_tensor *one_hot(onnx_call *c) {
    onnx_value *indices = onnx_cast(c, onnx_in(c, 0), ONNX_INT64);
    int64_t depth = onnx_int_input(c, 1, 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), indices->shape.rank + 1);
    if (depth < 1 || depth > INT32_MAX || onnx_in(c, 2)->count != 2)
        return onnx_fail(c, "it needs a positive depth, and two values");
    tnw_tensor *places = tnw_expand_dims(onnx_tensor_of(c, indices), axis);
    if (!onnx_ok(c, places))
        return NULL;
    if (c->opset >= 11)
        places = tnw_where(tnw_less(places, onnx_integer(c, 0)),
                           tnw_add(places, onnx_integer(c, depth)), places);
    onnx_shape line = {indices->shape.rank + 1 - axis, {depth, 1, 1, 1, 1, 1, 1, 1}};
    tnw_tensor *values = tnw_reshape(onnx_tensor(c, 2), TNW_SHAPE(2));
    c->type = onnx_in(c, 2)->type;
    return tnw_where(tnw_equal(places, onnx_reshape(onnx_iota(c, depth), &line)),
                     tnw_slice(values, 0, 1, 2, 1), tnw_slice(values, 0, 0, 1, 1));
}

const onnx_op onnx_creation_ops[] = {
    {"Constant", 1, constant, 0, 0, 1,
     "value:t value_int:i value_ints:I value_float:f value_floats:F", 0, ONNX_HOSTED,
     .unsupported = unsupported_constant},
    {"ConstantOfShape", 9, constant_of_shape, 1, 1, 1, "value:t", ONNX_INPUT(0),
     ONNX_HOSTED | ONNX_LAZY},
    {"Range", 11, range, 3, 3, 1, "stash_type:i=1", 0x7, ONNX_HOSTED | ONNX_LAZY},
    {"EyeLike", 9, eye_like, 1, 1, 1, "dtype:y k:i", 0, ONNX_LAZY},
    {"Trilu", 14, triangle, 1, 2, 1, "upper:i", ONNX_INPUT(1), ONNX_MOVES},
    {"OneHot", 9, one_hot, 3, 3, 1, "axis:i", ONNX_INPUT(1), ONNX_MOVES},
    {0},
};
