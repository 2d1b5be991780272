/* ONNX Runtime's norms, each fused with what comes before or after it. */
#include "onnx/ops/addend.h"

static double epsilon_of(const onnx_call *c) { return onnx_real(c, "epsilon", 1e-12); }

static tnw_tensor *f32_input(onnx_call *c, int input) { return onnx_f32(onnx_tensor(c, input)); }

/* Sets the outputs but the first, and gives the sum to normalise. */
static tnw_tensor *skip_sum(onnx_call *c, int bias, bool centres) {
    tnw_tensor *sum = onnx_plus(c, onnx_plus(c, f32_input(c, 0), 1), bias);
    onnx_set(c, 3, c->type, sum);
    if (onnx_wants(c, 1) || onnx_wants(c, 2)) {
        tnw_tensor *mean = tnw_mean(sum, TNW_AXES(-1), true);
        mean = centres ? mean : tnw_zeros_like(mean, TNW_F32);
        tnw_tensor *variance = tnw_mean(tnw_square(tnw_sub(sum, mean)), TNW_AXES(-1), true);
        onnx_set(c, 1, ONNX_FLOAT, mean);
        onnx_set(c, 2, ONNX_FLOAT, tnw_rsqrt(tnw_add(variance, onnx_scalar(c, epsilon_of(c)))));
    }
    return sum;
}

static tnw_tensor *skip_layer_norm(onnx_call *c) {
    return tnw_layer_norm(skip_sum(c, 4, true), 1, f32_input(c, 2), f32_input(c, 3), epsilon_of(c));
}

static tnw_tensor *skip_rms_norm(onnx_call *c) {
    return tnw_rms_norm(skip_sum(c, 3, false), 1, f32_input(c, 2), epsilon_of(c));
}

enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };

static tnw_tensor *rows_of(onnx_call *c, int table, tnw_tensor *ids) {
    return onnx_f32(tnw_embedding(ids, onnx_tensor(c, table)));
}

/* The number of words in each sample, or zeros without a mask. */
static tnw_tensor *mask_index(onnx_call *c) {
    const onnx_shape *shape = &onnx_in(c, IDS)->shape;
    if (!onnx_has(c, MASK))
        return tnw_zeros(c->ctx, TNW_I32, shape->size, 1);
    if (!onnx_same_shape(&onnx_in(c, MASK)->shape, shape))
        return onnx_fail(c, "the mask does not have the shape of input_ids");
    return tnw_sum(tnw_equal(onnx_tensor(c, MASK), onnx_integer(c, 1)), TNW_AXES(1), false);
}

static tnw_tensor *embed_layer_norm(onnx_call *c) {
    const onnx_shape *shape = &onnx_in(c, IDS)->shape;
    if (shape->rank != 2 || onnx_has(c, SEGMENT_IDS) != onnx_has(c, SEGMENTS))
        return onnx_fail(c, "input_ids must be a matrix, and segment_ids go with their embedding");
    c->type = onnx_in(c, WORDS)->type;
    tnw_tensor *positions =
        onnx_has(c, POSITION_IDS) ? onnx_tensor(c, POSITION_IDS) : onnx_iota(c, shape->size[1]);
    tnw_tensor *sum = rows_of(c, WORDS, onnx_tensor(c, IDS));
    sum = onnx_add_to(c, sum, rows_of(c, POSITIONS, positions));
    if (onnx_has(c, SEGMENTS))
        sum = onnx_add_to(c, sum, rows_of(c, SEGMENTS, onnx_tensor(c, SEGMENT_IDS)));
    onnx_set(c, 1, ONNX_INT32, mask_index(c));
    onnx_set(c, 2, c->type, sum);
    return tnw_layer_norm(sum, 1, f32_input(c, GAMMA), f32_input(c, BETA), epsilon_of(c));
}

static tnw_tensor *group_norm(onnx_call *c) {
    int64_t channels = onnx_int(c, "channels_last", 1) ? -1 : 1;
    tnw_tensor *x = tnw_moveaxis(f32_input(c, 0), TNW_AXES(channels), TNW_AXES(1));
    x = tnw_group_norm(x, onnx_int(c, "groups", 0), f32_input(c, 1), f32_input(c, 2),
                       onnx_real(c, "epsilon", 1e-5));
    x = onnx_int(c, "activation", 0) ? tnw_silu(x) : x;
    return tnw_moveaxis(x, TNW_AXES(1), TNW_AXES(channels));
}

/* mask_index_type only helps to infer shapes. */
const onnx_op onnx_fused_norms_ops[] = {
    {"com.microsoft.SkipLayerNormalization", 1, skip_layer_norm, 3, 5, 4, "epsilon:f"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skip_rms_norm, 3, 4, 4, "epsilon:f"},
    {"com.microsoft.EmbedLayerNormalization", 1, embed_layer_norm, 7, 9, 3,
     "epsilon:f mask_index_type:i", .optional = ONNX_INPUT(SEGMENT_IDS) | ONNX_INPUT(SEGMENTS)},
    {"com.microsoft.GroupNorm", 1, group_norm, 3, 3, 1,
     "activation:i!=0|1 channels_last:i epsilon:f groups:i!"},
    {0}};
