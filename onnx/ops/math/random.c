/* Random tensors. ONNX does not fix their numbers; a node with a seed repeats its own. */
#include "onnx/ops/tables.h"
#include "onnx/run/control.h"

static void take_dtype(onnx_call *c, onnx_type usual) {
    int64_t type = onnx_int(c, "dtype", 0);
    c->type = type ? (onnx_type)type : usual;
}

static onnx_shape shape_to_fill(onnx_call *c) {
    take_dtype(c, c->type);
    if (!onnx_is_float(c->type))
        onnx_fail(c, "it makes floats, not %s", onnx_type_of(c->type)->name);
    return onnx_has(c, 0) ? onnx_in(c, 0)->shape
                          : onnx_shape_from(c, onnx_int_list(c, "shape", -1));
}

static tnw_tensor *stretched(onnx_call *c, tnw_tensor *x, double scale, double offset) {
    return tnw_add(tnw_mul(x, onnx_scalar(c, scale)), onnx_scalar(c, offset));
}

static tnw_tensor *normal(onnx_call *c) {
    onnx_shape shape = shape_to_fill(c);
    return stretched(c, tnw_random_normal(onnx_generator(c), shape.size, shape.rank),
                     onnx_real(c, "scale", 1), onnx_real(c, "mean", 0));
}

static tnw_tensor *uniform(onnx_call *c) {
    onnx_shape shape = shape_to_fill(c);
    double low = onnx_real(c, "low", 0);
    return stretched(c, tnw_random_uniform(onnx_generator(c), shape.size, shape.rank),
                     onnx_real(c, "high", 1) - low, low);
}

static tnw_tensor *bernoulli(onnx_call *c) {
    take_dtype(c, c->type);
    return tnw_random_bernoulli(onnx_generator(c), TNW_RANK_0, onnx_tensor(c, 0));
}

static tnw_tensor *multinomial(onnx_call *c) {
    tnw_tensor *logits = onnx_tensor(c, 0);
    take_dtype(c, ONNX_INT32);
    return tnw_random_categorical(onnx_generator(c), tnw_expand_dims(logits, 1), -1,
                                  TNW_SHAPE(tnw_dim(logits, 0), onnx_int(c, "sample_size", 1)));
}

static tnw_tensor *dropout(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    double ratio = onnx_real_input(c, 1, onnx_real(c, "ratio", 0.5));
    onnx_type mask_type = c->opset < 10 ? x->type : ONNX_BOOL;
    if (!onnx_int_input(c, 2, 0) || ratio == 0) {
        if (onnx_wants(c, 1))
            onnx_set(c, 1, mask_type, tnw_ones(c->ctx, TNW_BOOL, x->shape.size, x->shape.rank));
        return onnx_set_value(c, 0, x);
    }
    if (!(ratio > 0 && ratio < 1))
        return onnx_fail(c, "the ratio %g is not from 0 up to 1", ratio);
    tnw_tensor *kept = tnw_greater_equal(
        tnw_random_uniform(onnx_generator(c), x->shape.size, x->shape.rank), onnx_scalar(c, ratio));
    onnx_set(c, 1, mask_type, kept);
    return tnw_where(kept, tnw_div(onnx_tensor(c, 0), onnx_scalar(c, 1 - ratio)),
                     onnx_scalar(c, 0));
}

#define NORMAL "dtype:y seed:f mean:f scale:f"
#define UNIFORM "dtype:y seed:f low:f high:f"

const onnx_op onnx_random_ops[] = {
    {"RandomNormal", 1, normal, 0, 0, 1, NORMAL " shape:I!", 0, ONNX_VARIES},
    {"RandomNormalLike", 1, normal, 1, 1, 1, NORMAL, 0, ONNX_VARIES},
    {"RandomUniform", 1, uniform, 0, 0, 1, UNIFORM " shape:I!", 0, ONNX_VARIES},
    {"RandomUniformLike", 1, uniform, 1, 1, 1, UNIFORM, 0, ONNX_VARIES},
    {"Bernoulli", 15, bernoulli, 1, 1, 1, "dtype:y seed:f", 0, ONNX_VARIES},
    {"Multinomial", 7, multinomial, 1, 1, 1, "dtype:y seed:f sample_size:i", 0, ONNX_VARIES},
    {"Dropout", 7, dropout, 1, 3, 2, "ratio:f seed:i", ONNX_INPUT(1) | ONNX_INPUT(2), ONNX_VARIES},
    {0},
};
