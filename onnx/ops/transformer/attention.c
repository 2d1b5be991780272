/* ONNX's own Attention, and the op that writes to its cache. */
#include "onnx/ops/transformer/transformer.h"

#include "runtime/front_end.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static tnw_tensor *in_heads(onnx_call *c, int input, const char *attribute) {
    tnw_tensor *x = onnx_tensor(c, input);
    if (onnx_in(c, QUERY)->shape.rank == 3)
        return onnx_split_heads(c, x, onnx_int(c, attribute, 0));
    if (onnx_int(c, attribute, tnw_dim(x, 1)) != tnw_dim(x, 1))
        return onnx_fail(c, "%s is not the size of the input's second axis", attribute);
    return x;
}

/* A mask that is too short hides the keys past its end. */
static void add_mask(onnx_call *c, onnx_attention *a) {
    tnw_tensor *mask = onnx_tensor(c, MASK);
    bool is_bool = onnx_in(c, MASK)->type == ONNX_BOOL;
    if (onnx_is_integer(onnx_in(c, MASK)->type))
        mask = onnx_f32(mask);
    int64_t missing = tnw_rank(mask) ? tnw_dim(a->key, 2) - tnw_dim(mask, -1) : 0;
    if (missing > 0)
        mask = tnw_pad_last_axes(mask, TNW_SHAPE(0, missing), TNW_PAD_MODE_CONSTANT,
                                 is_bool ? 0 : -INFINITY);
    *(is_bool ? &a->seen : &a->bias) = mask;
}

static tnw_tensor *attention(onnx_call *c) {
    tnw_tensor *stages[ONNX_STAGES], *past = onnx_tensor(c, PAST_KEY);
    onnx_attention a = {
        .query = in_heads(c, QUERY, "q_num_heads"),
        .key = onnx_after(past, in_heads(c, KEY, "kv_num_heads")),
        .value = onnx_after(onnx_tensor(c, PAST_VALUE), in_heads(c, VALUE, "kv_num_heads")),
        .offset = past ? onnx_integer(c, tnw_dim(past, 2)) : NULL,
        .causal = onnx_int(c, "is_causal", 0),
        .left = onnx_int(c, "left_window_size", -1),
        .right = onnx_int(c, "right_window_size", -1),
        .has_scale = onnx_has_attribute(c, "scale"),
        .scale = onnx_real(c, "scale", 0),
        .softcap = onnx_real(c, "softcap", 0),
        .stages = onnx_wants(c, 3) ? stages : NULL};
    if (onnx_has(c, MASK))
        add_mask(c, &a);
    if (onnx_has(c, LENGTHS)) {
        a.lengths = onnx_per_sample(c, LENGTHS, "nonpad_kv_seqlen", tnw_dim(a.query, 0));
        a.offset = tnw_sub(a.lengths, onnx_integer(c, tnw_dim(a.query, 2)));
    }
    tnw_tensor *y = onnx_attend(c, &a);
    if (!onnx_ok(c, y))
        return y;
    onnx_set(c, 1, c->type, a.key);
    onnx_set(c, 2, onnx_in(c, VALUE)->type, a.value);
    if (a.stages)
        onnx_set(c, 3, c->type, stages[onnx_int(c, "qk_matmul_output_mode", 0)]);
    return onnx_in(c, QUERY)->shape.rank == 3 ? onnx_join_heads(y) : y;
}

static const char *unsupported_attention(onnx_call *c) {
    if (onnx_has(c, PAST_KEY) != onnx_has(c, PAST_VALUE))
        return "only one of past_key and past_value";
    if (onnx_has(c, PAST_KEY) && onnx_has(c, LENGTHS))
        return "nonpad_kv_seqlen together with past_key";
    if (onnx_int(c, "left_window_size", -1) < -1 || onnx_int(c, "right_window_size", -1) < -1)
        return "a left_window_size or right_window_size below -1";
    return NULL;
}

static tnw_tensor *tensor_scatter(onnx_call *c) {
    onnx_shape shape = onnx_in(c, 0)->shape, update = onnx_in(c, 1)->shape;
    int axis = onnx_axis(c, onnx_int(c, "axis", -2), shape.rank);
    int64_t room = shape.size[axis], length = shape.size[axis] = update.size[axis];
    if (!axis || length > room || !onnx_same_shape(&shape, &update))
        return onnx_fail(c, "an update of shape %s does not fit the cache %s along axis %d",
                         ONNX_SHOW(&update), ONNX_SHOW(&onnx_in(c, 0)->shape), axis);
    if (!onnx_in(c, 1)->count)
        return onnx_tensor(c, 0);
    for (int i = 1; i < shape.rank; i++)
        shape.size[i] = 1;
    tnw_tensor *starts = onnx_has(c, 2) ? onnx_per_sample(c, 2, "write_indices", shape.size[0])
                                        : tnw_zeros(c->ctx, TNW_I32, shape.size, 1);
    bool wraps = onnx_string_is(c, "mode", "circular");
    starts = wraps ? tnw_remainder(starts, onnx_integer(c, room))
                   : twi_front_within("write_indices", starts, 0, room - length);
    starts = onnx_reshape(starts, &shape);
    shape.size[0] = 1;
    shape.size[axis] = length;
    tnw_tensor *places = tnw_add(starts, onnx_reshape(onnx_iota(c, length), &shape));
    places = wraps ? tnw_remainder(places, onnx_integer(c, room)) : places;
    return tnw_scatter(onnx_tensor(c, 0), places, onnx_tensor(c, 1), axis);
}

/* The softmax is in f32, which serves for every softmax_precision. */
const onnx_op onnx_attention_ops[] = {
    {"Attention", 23, attention, 3, 7, 4,
     "is_causal:i kv_num_heads:i left_window_size:i q_num_heads:i qk_matmul_output_mode:i=0|1|2|3 "
     "right_window_size:i scale:f softcap:f softmax_precision:i=1|10|11|16",
     .unsupported = unsupported_attention},
    {"TensorScatter", 24, tensor_scatter, 2, 3, 1, "axis:i mode:s=linear|circular"},
    {0}};
