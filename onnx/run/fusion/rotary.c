/* Rotary embedding's concat(-x[half:], x[:half]) is a view of x, times signs. */
#include "onnx/run/fusion/fusion.h"

static void negate(onnx_call *c) {
    const onnx_origin *half = onnx_origin_of(onnx_in(c, 0), ONNX_HALF);
    if (half)
        onnx_note_origin(
            c, (onnx_origin){ONNX_HALF, half->base, NULL, NULL, -half->scale, half->start});
}

static void slice(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    onnx_shape half = x->shape;
    onnx_ints starts = onnx_int_list(c, "starts", 1), steps = onnx_int_list(c, NULL, 4);
    if (!onnx_is_float(x->type) || x->numbers || !x->count || !half.rank ||
        half.size[half.rank - 1] % 2 || starts.count != 1 || (steps.count && steps.items[0] != 1))
        return;
    half.size[half.rank - 1] /= 2;
    if (onnx_same_shape(&half, &onnx_first_result(c)->shape))
        onnx_note_origin(c, (onnx_origin){ONNX_HALF, x->tensor, NULL, NULL, 1, starts.items[0]});
}

static void concat(onnx_call *c) {
    const onnx_origin *a = onnx_origin_of(onnx_in(c, 0), ONNX_HALF);
    const onnx_origin *b = c->in_count == 2 ? onnx_origin_of(onnx_in(c, 1), ONNX_HALF) : NULL;
    const onnx_value *y = onnx_first_result(c);
    if (!a || !b || a->base != b->base || b->start != 0 || a->scale != -1 || b->scale != 1)
        return;
    onnx_shape whole = onnx_shape_of(a->base);
    int64_t half = whole.size[whole.rank - 1] / 2;
    if (a->start != half || !onnx_same_shape(&whole, &y->shape) || whole.rank == TNW_MAX_RANK)
        return;
    onnx_shape pairs = whole;
    pairs.size[pairs.rank - 1] = 2;
    pairs.size[pairs.rank++] = half;
    tnw_tensor *swapped = tnw_flip(onnx_reshape(a->base, &pairs), TNW_AXES(-2));
    tnw_tensor *signs = tnw_expand_dims(tnw_arange(c->ctx, TNW_F32, -1, 2, 2), 1);
    onnx_set(c, 0, y->type, onnx_reshape(tnw_mul(swapped, signs), &whole));
}

const onnx_follower onnx_rotary_followers[] = {
    {"Slice", slice}, {"Neg", negate}, {"Concat", concat}, {0}};
