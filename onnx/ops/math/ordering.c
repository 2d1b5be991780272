/* The places of the largest and smallest elements. */
#include "onnx/ops/tables.h"
#include "runtime/front_end.h"

static tnw_tensor *place_of_extreme(onnx_call *c, bool largest) {
    tnw_tensor *x = onnx_tensor(c, 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), tnw_rank(x));
    int64_t last = tnw_dim(x, axis) - 1;
    bool takes_last = onnx_int(c, "select_last_index", 0);
    x = takes_last ? tnw_flip(x, TNW_AXES(axis)) : x;
    x = (largest ? tnw_argmax : tnw_argmin)(x, TNW_AXES(axis), onnx_int(c, "keepdims", 1));
    c->type = ONNX_INT64;
    return takes_last ? twi_front_bounded(tnw_sub(onnx_integer(c, last), x), 0, last) : x;
}

static tnw_tensor *arg_max(onnx_call *c) { return place_of_extreme(c, true); }
static tnw_tensor *arg_min(onnx_call *c) { return place_of_extreme(c, false); }

/* Sorted results also serve where any order would. */
static tnw_tensor *top_k(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0), *values, *indices;
    int axis = onnx_axis(c, onnx_int(c, "axis", -1), tnw_rank(x));
    onnx_ints k = onnx_int_list(c, "k", 1);
    if (k.count != 1)
        return onnx_fail(c, "k must be one number");
    tnw_topk(x, k.items[0], axis, onnx_int(c, "largest", 1), &values, &indices);
    onnx_set(c, 1, ONNX_INT64, indices);
    return values;
}

#define ARG_ATTRIBUTES "axis:i keepdims:i select_last_index:i"

const onnx_op onnx_ordering_ops[] = {
    {"ArgMax", 1, arg_max, 1, 1, 1, ARG_ATTRIBUTES, 0, ONNX_MOVES},
    {"ArgMin", 1, arg_min, 1, 1, 1, ARG_ATTRIBUTES, 0, ONNX_MOVES},
    {"TopK", 1, top_k, 1, 2, 2, "axis:i k:i largest:i sorted:i", ONNX_INPUT(1), ONNX_MOVES},
    {0},
};
