/* Joining, splitting and repeating. */
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

static tnw_tensor *concat(onnx_call *c) {
    onnx_value **parts = (onnx_value **)onnx_allocate(c, c->in_count, sizeof *parts);
    int rank = 0;
    for (int i = 0; parts && i < c->in_count; i++) {
        parts[i] = onnx_in(c, i);
        rank = (int)twi_max(rank, parts[i]->shape.rank);
    }
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), rank);
    return parts ? onnx_set_value(c, 0, onnx_joined(c, parts, c->in_count, axis)) : NULL;
}

static tnw_tensor *split(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank);
    onnx_ints sizes = onnx_int_list(c, "split", 1);
    int64_t total = x->shape.size[axis], parts = c->out_count, start = 0;
    if ((sizes.count && sizes.count != parts) || onnx_int(c, "num_outputs", parts) != parts)
        return onnx_fail(c, "it has %d outputs, but another number of parts", c->out_count);
    if (!sizes.count && !onnx_has_attribute(c, "num_outputs") && total % parts)
        return onnx_fail(c, "%lld elements make no %d equal parts", (long long)total, c->out_count);
    for (int i = 0; i < parts && start <= total; i++) {
        int64_t size =
            sizes.count ? sizes.items[i] : twi_min(twi_ceil_div(total, parts), total - start);
        if (size >= 0 && size <= total - start && onnx_wants(c, i))
            onnx_set_value(c, i, onnx_sliced(c, x, axis, start, size, 1));
        start += size >= 0 && size <= total ? size : total + 1;
    }
    return start == total ? NULL
                          : onnx_fail(c, "the parts do not add up to axis %d of %s", axis,
                                      ONNX_SHOW(&x->shape));
}

static onnx_value *repeated(onnx_call *c, onnx_value *x, int axis, int64_t times) {
    onnx_shape to = x->shape;
    int64_t before = onnx_span(&to, 0, axis), after = onnx_span(&to, axis, to.rank);
    onnx_shape spread = onnx_shape_from(c, (onnx_ints){3, (int64_t[]){before, times, after}});
    if (c->error.code || onnx_count(&(onnx_shape){2, {to.size[axis], times}}) < 0)
        return onnx_device_value(c, x->type, onnx_fail(c, "there are too many repeats"));
    to.size[axis] *= times;
    x = onnx_reshaped(c, x, &(onnx_shape){3, {before, 1, after}});
    return onnx_reshaped(c, onnx_broadcast(c, x, &spread), &to);
}

static tnw_tensor *tile(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    onnx_ints repeats = onnx_int_list(c, NULL, 1);
    if (repeats.count != x->shape.rank)
        return onnx_fail(c, "the shape %s needs one repeat for each axis", ONNX_SHOW(&x->shape));
    for (int axis = 0; axis < repeats.count && !c->error.code; axis++)
        x = repeats.items[axis] == 1 ? x : repeated(c, x, axis, repeats.items[axis]);
    return onnx_set_value(c, 0, x);
}

#define MOVE (ONNX_HOSTED | ONNX_MOVES)

const onnx_op onnx_joining_ops[] = {
    {"Concat", 4, concat, 1, ONNX_ANY, 1, "axis:i!", 0, MOVE},
    {"Split", 2, split, 1, 2, ONNX_ANY, "axis:i split:I num_outputs:i", ONNX_INPUT(1),
     MOVE | ONNX_LAZY},
    {"Tile", 6, tile, 2, 2, 1, "", ONNX_INPUT(1), MOVE | ONNX_LAZY},
    {0},
};
