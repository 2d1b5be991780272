/* Finds attention and rotary embedding as their ops are built, when shapes and scales are known.
 * A result notes its origin, and the last op of the pattern is then built from that. The results in
 * between are lazy, so they cost nothing unless something else uses them. */
#include "onnx/run/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Adding a score to a filler below this leaves the filler. */
#define HIDING (-1e30)

static onnx_value *result_of(const onnx_call *c) {
    return onnx_job_value(c->frame->job, c->node->out.items[0]);
}

static const onnx_origin *origin_of(const onnx_value *value, unsigned kind) {
    return value->origin && value->origin->kind == kind ? value->origin : NULL;
}

/* Without it, the ops only stay apart. */
static void note(onnx_call *c, onnx_origin origin) {
    onnx_value *result = result_of(c);
    if (result->origin || result->numbers || !(result->origin = malloc(sizeof origin)))
        return;
    *result->origin = origin;
    tnw_retain(origin.base);
    tnw_retain(origin.keys);
    tnw_retain(origin.mask);
}

static bool is_number(const onnx_value *value) {
    return value->numbers && value->count == 1 && onnx_is_float(value->type);
}

static bool keeps_shape(const onnx_call *c, const onnx_value *input) {
    return onnx_same_shape(&result_of(c)->shape, &input->shape);
}

/* ---- Attention: softmax(scale * queries @ keys + mask) @ values ---- */

/* `t`, with the batch axes of `like`. */
static tnw_tensor *rebatched(tnw_tensor *t, onnx_shape like) {
    like.size[like.rank - 2] = tnw_dim(t, -2);
    like.size[like.rank - 1] = tnw_dim(t, -1);
    return onnx_reshape(t, &like);
}

static bool share_batch(const onnx_shape *a, const onnx_shape *b) {
    return a->rank == b->rank && a->rank > 2 &&
           !memcmp(a->size, b->size, (size_t)(a->rank - 2) * sizeof *a->size);
}

static onnx_origin unscaled(onnx_call *c, onnx_value *value) {
    const onnx_origin *scaled = origin_of(value, ONNX_SCALED);
    return scaled ? *scaled : (onnx_origin){.base = onnx_tensor_of(c, value), .scale = 1};
}

static void attend(onnx_call *c, const onnx_origin *weights, onnx_value *values) {
    onnx_shape shape = result_of(c)->shape;
    tnw_attention_options options = {.has_scale = true, .scale = weights->scale};
    tnw_tensor *y = tnw_scaled_dot_product_attention(
        weights->base, tnw_transpose(weights->keys, -1, -2),
        rebatched(onnx_tensor_of(c, values), onnx_shape_of(weights->base)), weights->mask,
        &options);
    onnx_set(c, 0, values->type, onnx_reshape(y, &shape));
}

static void product(onnx_call *c) {
    onnx_value *a = onnx_in(c, 0), *b = onnx_in(c, 1);
    if (!onnx_is_float(a->type) || !share_batch(&a->shape, &b->shape) || !a->count || !b->count)
        return;
    if (origin_of(a, ONNX_WEIGHTS)) {
        attend(c, a->origin, b);
        return;
    }
    onnx_origin queries = unscaled(c, a), keys = unscaled(c, b);
    note(c, (onnx_origin){ONNX_SCORES, queries.base, keys.base, NULL, queries.scale * keys.scale});
}

static void scale_by(onnx_call *c, onnx_value *x, double factor) {
    const onnx_origin *scores = origin_of(x, ONNX_SCORES);
    if (x->shape.rank < 3 || !keeps_shape(c, x) || !(fabs(factor) > 1e-9 && fabs(factor) < 1e9))
        return;
    onnx_origin origin = scores && !scores->mask ? *scores : unscaled(c, x);
    origin.scale *= factor;
    note(c, origin);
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
    if (!origin_of(x, ONNX_SCORES) || !keeps_shape(c, x))
        return false;
    *origin = *x->origin;
    onnx_shape before = onnx_shape_of(origin->base);
    if (share_batch(&before, &x->shape))
        return true;
    origin->base = rebatched(origin->base, x->shape);
    origin->keys = rebatched(origin->keys, x->shape);
    return !origin->mask;
}

static void add(onnx_call *c) {
    onnx_origin origin;
    for (int i = 0; i < 2; i++) {
        if (!scores_to_mask(c, onnx_in(c, i), &origin))
            continue;
        tnw_tensor *mask = onnx_tensor(c, !i);
        origin.mask = origin.mask ? tnw_add(origin.mask, mask) : mask;
        note(c, origin);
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
    if (origin_of(onnx_in(c, 2), ONNX_WEIGHTS) && clears_nans(c) && keeps_shape(c, onnx_in(c, 2)))
        note(c, *onnx_in(c, 2)->origin);
    for (int i = 1; i <= 2; i++) {
        const onnx_value *filler = onnx_in(c, 3 - i);
        if (!is_number(filler) || !(onnx_real_at(filler, 0) < HIDING) ||
            !scores_to_mask(c, onnx_in(c, i), &origin))
            continue;
        tnw_tensor *kept = origin.mask ? origin.mask : onnx_scalar(c, 0);
        tnw_tensor *hidden = onnx_tensor(c, 3 - i);
        origin.mask = tnw_where(onnx_tensor(c, 0), i == 1 ? kept : hidden, i == 1 ? hidden : kept);
        note(c, origin);
    }
}

static void softmax(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0);
    int64_t axis = onnx_int(c, "axis", c->opset < 13 ? 1 : -1);
    if (!origin_of(x, ONNX_SCORES) || (axis != -1 && axis != x->shape.rank - 1))
        return;
    onnx_origin origin = *x->origin;
    origin.kind = ONNX_WEIGHTS;
    note(c, origin);
}

/* A cast among floats, or a reshape of the batch axes. */
static void pass_on(onnx_call *c) {
    const onnx_value *x = onnx_in(c, 0), *y = result_of(c);
    if ((!origin_of(x, ONNX_SCORES) && !origin_of(x, ONNX_WEIGHTS)) || !onnx_is_float(y->type) ||
        y->shape.rank < 3)
        return;
    if (!memcmp(&x->shape.size[x->shape.rank - 2], &y->shape.size[y->shape.rank - 2], 16))
        note(c, *x->origin);
}

/* ---- Rotary embedding: concat(-x[half:], x[:half]) is a view of x, times signs ---- */

static void negate(onnx_call *c) {
    const onnx_origin *half = origin_of(onnx_in(c, 0), ONNX_HALF);
    if (half)
        note(c, (onnx_origin){ONNX_HALF, half->base, NULL, NULL, -half->scale, half->start});
}

static void slice(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    onnx_shape half = x->shape;
    onnx_ints starts = onnx_int_list(c, "starts", 1), steps = onnx_int_list(c, NULL, 4);
    if (!onnx_is_float(x->type) || x->numbers || !x->count || !half.rank ||
        half.size[half.rank - 1] % 2 || starts.count != 1 || (steps.count && steps.items[0] != 1))
        return;
    half.size[half.rank - 1] /= 2;
    if (onnx_same_shape(&half, &result_of(c)->shape))
        note(c, (onnx_origin){ONNX_HALF, x->tensor, NULL, NULL, 1, starts.items[0]});
}

static void concat(onnx_call *c) {
    const onnx_origin *a = origin_of(onnx_in(c, 0), ONNX_HALF);
    const onnx_origin *b = c->in_count == 2 ? origin_of(onnx_in(c, 1), ONNX_HALF) : NULL;
    const onnx_value *y = result_of(c);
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

/* ---- Integer products that are only wanted as floats ---- */

tnw_tensor *onnx_set_sums(onnx_call *c, tnw_tensor *sums, tnw_tensor *floats) {
    onnx_set(c, 0, ONNX_INT32, sums);
    if (onnx_ok(c, floats) && onnx_wants(c, 0))
        note(c, (onnx_origin){ONNX_SUMS, floats});
    return NULL;
}

static void cast(onnx_call *c) {
    const onnx_origin *sums = origin_of(onnx_in(c, 0), ONNX_SUMS);
    if (sums && result_of(c)->type == ONNX_FLOAT)
        onnx_set(c, 0, ONNX_FLOAT, sums->base);
    else
        pass_on(c);
}

static const struct {
    const char *op;
    void (*follow)(onnx_call *c);
} followers[] = {
    {"MatMul", product},  {"Mul", multiply}, {"Div", divide},       {"Add", add},
    {"Where", where},     {"Cast", cast},    {"CastLike", pass_on}, {"Reshape", pass_on},
    {"Softmax", softmax}, {"Slice", slice},  {"Neg", negate},       {"Concat", concat},
};

void onnx_fuse(onnx_call *c) {
    const char *op = c->node->op->name;
    if (!onnx_wants(c, 0) || result_of(c)->numbers)
        return;
    for (size_t i = 0; i < TWI_COUNT(followers); i++)
        if (*op == *followers[i].op && !strcmp(op, followers[i].op))
            followers[i].follow(c);
}
