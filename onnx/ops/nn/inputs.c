#include "onnx/ops/nn/inputs.h"

#include "runtime/front_end.h"

#include <string.h>

tnw_tensor *onnx_float_input(onnx_call *c, int input) {
    const onnx_value *value = onnx_in(c, input);
    if (value && !onnx_is_float(value->type))
        return onnx_unsupported(c, "input %d must be floats, not %s", input,
                                onnx_type_of(value->type)->name);
    return onnx_tensor(c, input);
}

tnw_tensor *onnx_shaped_input(onnx_call *c, int input, const char *name, const int64_t *size,
                              int rank) {
    tnw_tensor *t = onnx_float_input(c, input);
    onnx_shape wanted = {rank};
    memcpy(wanted.size, size, (size_t)rank * sizeof *size);
    if (t && onnx_ok(c, t) && !onnx_same_shape(&onnx_in(c, input)->shape, &wanted))
        return onnx_fail(c, "%s must have shape %s, not %s", name, ONNX_SHOW(&wanted),
                         ONNX_SHOW_TENSOR(t));
    return t;
}

tnw_tensor *onnx_indices_below(onnx_call *c, tnw_tensor *indices, int64_t count) {
    tnw_tensor *rows = tnw_embedding(indices, tnw_expand_dims(onnx_iota(c, count), 1));
    return twi_front_bounded(tnw_squeeze(rows, -1), 0, twi_max(count - 1, 0));
}

int onnx_distinct_axes(onnx_call *c, onnx_ints list, int rank, int64_t axes[TNW_MAX_RANK]) {
    unsigned seen = 0;
    int count = 0;
    for (; count < (list.given ? list.count : rank); count++) {
        int axis = list.given ? onnx_axis(c, list.items[count], rank) : count;
        if (seen >> axis & 1)
            onnx_fail(c, "axis %d is named twice", axis);
        if (!onnx_ok(c, NULL))
            return 0;
        seen |= 1u << axis;
        axes[count] = axis;
    }
    return count;
}
