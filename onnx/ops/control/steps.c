#include "onnx/ops/control/steps.h"

#include "onnx/value/moves.h"

onnx_steps *onnx_collect_step(onnx_call *c, int first) {
    onnx_steps *steps = onnx_state(c, sizeof *steps);
    if (!steps || steps->collected)
        return steps;
    steps->collected = true;
    for (size_t i = (size_t)first; i < c->frame->results.count; i++)
        onnx_hold(c, onnx_result(c, (int)i));
    return c->error.code ? NULL : steps;
}

tnw_tensor *onnx_take_step(onnx_call *c, onnx_steps *steps, const onnx_graph *body) {
    *steps = (onnx_steps){steps->count + 1, false};
    return onnx_enter(c, body);
}

static onnx_value *no_steps(onnx_call *c, int output, int64_t axis) {
    const onnx_port_proto *stated = onnx_graph_attribute(c, "body")->stated_outputs;
    while (output--)
        stated = stated->next;
    onnx_shape shape = {(int)twi_min(twi_max(stated->port.rank, 0) + 1, TNW_MAX_RANK)};
    int place = stated->port.rank < 0 ? 0 : onnx_axis(c, axis, shape.rank);
    for (int i = 0; i < shape.rank; i++)
        shape.size[i] = i == place ? 0 : twi_max(stated->port.shape[i - (i > place)], 0);
    return onnx_host_value(c, stated->port.dtype ? (onnx_type)stated->type : ONNX_FLOAT, &shape);
}

onnx_value *onnx_stack_steps(onnx_call *c, const onnx_steps *steps, int first, int which,
                             int64_t axis, bool reversed) {
    if (!steps->count)
        return no_steps(c, first + which, axis);
    int64_t width = (int64_t)c->frame->held.count / steps->count;
    onnx_value **parts = (onnx_value **)onnx_allocate(c, steps->count, sizeof *parts);
    for (int64_t i = 0; parts && i < steps->count; i++)
        parts[reversed ? steps->count - 1 - i : i] = c->frame->held.items[i * width + which];
    return parts ? onnx_stacked(c, parts, steps->count, axis) : c->frame->held.items[which];
}
