/* Attention: softmax(scale * queries @ keys + mask) @ values, in all the ways that exporters write
 * it. */
#include "onnx/run/fusion/fusion.h"
#include "onnx/value/moves.h"

#include <math.h>
#include <string.h>

/* Adding a score to a filler below this leaves the filler. */
#define HIDING (-1e30)

static bool is_number(const onnx_value *value) {
    return value->numbers && value->count == 1 && onnx_is_float(value->type);
}

static bool keeps_shape(const onnx_call *c, const onnx_value *input) {
    return onnx_same_shape(&onnx_first_result(c)->shape, &input->shape);
}

/* `t`, with the batch axes of `like`. If it has fewer matrices, each stands for several in a row,
 * and it has fewer heads. */
static tnw_tensor *rebatched(tnw_tensor *t, onnx_shape like) {
    int64_t rows = tnw_dim(t, -2), depth = tnw_dim(t, -1), *heads = &like.size[like.rank - 3];
    if (!tnw_numel(t))
        return t;
    int64_t repeats = onnx_span(&like, 0, like.rank - 2) / (tnw_numel(t) / rows / depth);
    if (repeats && *heads % repeats == 0)
        *heads /= repeats;
    else
        t = tnw_repeat(tnw_reshape(t, TNW_SHAPE(-1, rows, depth)), repeats, TNW_AXES(0));
    like.size[like.rank - 2] = rows;
    like.size[like.rank - 1] = depth;
    return onnx_reshape(t, &like);
}

static bool share_batch(const onnx_shape *a, const onnx_shape *b) {
    return a->rank == b->rank && a->rank > 2 &&
           !memcmp(a->size, b->size, (size_t)(a->rank - 2) * sizeof *a->size);
}

static onnx_origin unscaled(onnx_call *c, onnx_value *value) {
    const onnx_origin *scaled = onnx_origin_of(value, ONNX_SCALED);
    return scaled ? *scaled : (onnx_origin){.base = onnx_tensor_of(c, value), .scale = 1};
}

static void attend(onnx_call *c, const onnx_origin *weights, onnx_value *values) {
    onnx_shape shape = onnx_first_result(c)->shape, queries = onnx_shape_of(weights->base);
    tnw_attention_options options = {.has_scale = true, .scale = weights->scale};
    tnw_tensor *v =
        onnx_origin_of(values, ONNX_REPEATED) ? values->origin->base : onnx_tensor_of(c, values);
    tnw_tensor *y =
        tnw_scaled_dot_product_attention(weights->base, rebatched(weights->keys, queries),
                                         rebatched(v, queries), weights->mask, &options);
    onnx_set(c, 0, values->type, onnx_reshape(y, &shape));
}

/* Grouped queries: each head of the keys or the values is repeated along a new axis. */
static void expand(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0);
    onnx_shape once = onnx_first_result(c)->shape;
    if (!onnx_is_float(x->type) || once.rank < 4 || !onnx_first_result(c)->count)
        return;
    once.size[once.rank - 3] = 1;
    if (x->tensor && onnx_same_shape(&once, &x->shape))
        onnx_note_origin(c, (onnx_origin){ONNX_REPEATED, x->tensor});
}

static void product(onnx_call *c) {
    onnx_value *a = onnx_in(c, 0), *b = onnx_in(c, 1);
    if (!onnx_is_float(a->type) || !share_batch(&a->shape, &b->shape) || !a->count || !b->count)
        return;
    if (onnx_origin_of(a, ONNX_WEIGHTS)) {
        attend(c, a->origin, b);
        return;
    }
    onnx_origin queries = unscaled(c, a), keys = unscaled(c, b);
    keys.keys = keys.keys ? keys.keys : tnw_transpose(keys.base, -1, -2);
    onnx_note_origin(
        c, (onnx_origin){ONNX_SCORES, queries.base, keys.keys, NULL, queries.scale * keys.scale});
}

/* The kernel reads keys in place, but not through a transpose and then its inverse. */
static void transpose(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0);
    onnx_ints order = onnx_int_list(c, "perm", -1);
    int rank = x->shape.rank;
    int64_t axes[TNW_MAX_RANK];
    if (!onnx_is_float(x->type) || rank < 3 || !x->count || !order.given ||
        order.items[rank - 2] != rank - 1)
        return;
    bool only_swaps = true;
    for (int axis = 0; axis < rank; axis++) {
        axes[axis] = order.items[axis < rank - 2 ? axis : 2 * rank - 3 - axis];
        only_swaps &= axes[axis] == axis;
    }
    tnw_tensor *keys = only_swaps && onnx_origin_of(x, ONNX_REPEATED)
                           ? x->origin->base
                           : tnw_permute(x->tensor, axes, rank);
    onnx_note_origin(c, (onnx_origin){ONNX_SCALED, onnx_first_result(c)->tensor, keys, NULL, 1});
}

static void scale_by(onnx_call *c, onnx_value *x, double factor) {
    const onnx_origin *scores = onnx_origin_of(x, ONNX_SCORES);
    if (x->shape.rank < 3 || !keeps_shape(c, x) || !(fabs(factor) > 1e-9 && fabs(factor) < 1e9))
        return;
    onnx_origin origin = scores && !scores->mask ? *scores : unscaled(c, x);
    origin.scale *= factor;
    onnx_note_origin(c, origin);
}

static void multiply(onnx_call *c) {
    for (int i = 0; i < 2; i++)
        if (is_number(onnx_in(c, i)) && !onnx_in(c, !i)->numbers)
            scale_by(c, onnx_in(c, !i), onnx_real_at(onnx_in(c, i), 0));
}

static void divide(onnx_call *c) {
    if (is_number(onnx_in(c, 1)) && !onnx_in(c, 0)->numbers)
        scale_by(c, onnx_in(c, 0), 1 / onnx_real_at(onnx_in(c, 1), 0));
}

/* The origin of scores that are about to be masked, in their present shape. Exporters merge and
 * split the batch and head axes on the way, but one mask cannot be in two shapes. */
static bool scores_to_mask(const onnx_call *c, const onnx_value *x, onnx_origin *origin) {
    if (!onnx_origin_of(x, ONNX_SCORES) || !keeps_shape(c, x))
        return false;
    *origin = *x->origin;
    onnx_shape before = onnx_shape_of(origin->base);
    if (share_batch(&before, &x->shape))
        return true;
    origin->base = rebatched(origin->base, x->shape);
    return !origin->mask;
}

static void add(onnx_call *c) {
    onnx_origin origin;
    for (int i = 0; i < 2; i++) {
        if (!scores_to_mask(c, onnx_in(c, i), &origin))
            continue;
        tnw_tensor *mask = onnx_tensor(c, !i);
        origin.mask = origin.mask ? tnw_add(origin.mask, mask) : mask;
        onnx_note_origin(c, origin);
        return;
    }
}

/* PyTorch zeroes the weights of a query that sees no key, as the fused op does. */
static bool clears_nans(const onnx_call *c) {
    const onnx_node *test = c->node->in.items[0]->producer;
    return test && !strcmp(test->op->name, "IsNaN") && test->in.items[0] == c->node->in.items[2] &&
           is_number(onnx_in(c, 1)) && onnx_real_at(onnx_in(c, 1), 0) == 0;
}

static void where(onnx_call *c) {
    onnx_origin origin;
    if (onnx_origin_of(onnx_in(c, 2), ONNX_WEIGHTS) && clears_nans(c) &&
        keeps_shape(c, onnx_in(c, 2)))
        onnx_note_origin(c, *onnx_in(c, 2)->origin);
    for (int i = 1; i <= 2; i++) {
        const onnx_value *filler = onnx_in(c, 3 - i);
        if (!is_number(filler) || !(onnx_real_at(filler, 0) < HIDING) ||
            !scores_to_mask(c, onnx_in(c, i), &origin))
            continue;
        tnw_tensor *kept = origin.mask ? origin.mask : onnx_scalar(c, 0);
        tnw_tensor *hidden = onnx_tensor(c, 3 - i);
        origin.mask = tnw_where(onnx_tensor(c, 0), i == 1 ? kept : hidden, i == 1 ? hidden : kept);
        onnx_note_origin(c, origin);
    }
}

static void softmax(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0);
    int64_t axis = onnx_int(c, "axis", c->opset < 13 ? 1 : -1);
    if (!onnx_origin_of(x, ONNX_SCORES) || (axis != -1 && axis != x->shape.rank - 1))
        return;
    onnx_origin origin = *x->origin;
    origin.kind = ONNX_WEIGHTS;
    onnx_note_origin(c, origin);
}

/* A cast among floats, or a reshape of the batch axes. */
static void pass_on(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0), *y = onnx_first_result(c);
    if (!x->origin || x->origin->kind > ONNX_REPEATED || !y->count || !onnx_is_float(y->type) ||
        y->shape.rank < 3 ||
        memcmp(&x->shape.size[x->shape.rank - 2], &y->shape.size[y->shape.rank - 2], 16))
        return;
    onnx_origin origin = *x->origin;
    if (origin.kind == ONNX_SCALED)
        origin.base = rebatched(origin.base, y->shape);
    onnx_note_origin(c, origin);
}

const onnx_follower onnx_attention_followers[] = {
    {"MatMul", product},  {"Mul", multiply},        {"Div", divide},    {"Add", add},
    {"Where", where},     {"Softmax", softmax},     {"Cast", pass_on},  {"CastLike", pass_on},
    {"Reshape", pass_on}, {"Transpose", transpose}, {"Expand", expand}, {0},
};
