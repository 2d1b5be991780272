/* Scan, which runs its body on each slice of its inputs. */
#include "onnx/ops/control/steps.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

static int64_t listed(onnx_call *c, const char *name, int index) {
    onnx_ints list = onnx_int_list(c, name, -1);
    if (list.count && index >= list.count)
        onnx_fail(c, "%s is too short", name);
    return index < list.count ? list.items[index] : 0;
}

static int scanned_axis(onnx_call *c, int first, int which) {
    return onnx_axis(c, listed(c, "scan_input_axes", which), onnx_in(c, first + which)->shape.rank);
}

static tnw_tensor *scan(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    int scanned = (int)onnx_int(c, "num_scan_inputs", 0), carried = c->in_count - scanned;
    int64_t length = onnx_in(c, carried)->shape.size[scanned_axis(c, carried, 0)];
    for (int i = 1; i < scanned; i++)
        if (onnx_in(c, carried + i)->shape.size[scanned_axis(c, carried, i)] != length)
            return onnx_fail(c, "its inputs differ in length");
    onnx_steps *steps = c->error.code ? NULL : onnx_collect_step(c, carried);
    if (!steps)
        return NULL;
    for (int i = 0; i < carried; i++) {
        onnx_value *state = steps->count ? onnx_result(c, i) : onnx_in(c, i);
        if (steps->count < length)
            onnx_pass(c, body, i, state);
        else
            onnx_set_value(c, i, state);
    }
    for (int i = 0; steps->count < length && i < scanned; i++) {
        int64_t at =
            listed(c, "scan_input_directions", i) ? length - 1 - steps->count : steps->count;
        onnx_pass(c, body, carried + i,
                  onnx_item(c, onnx_in(c, carried + i), scanned_axis(c, carried, i), at));
    }
    if (steps->count < length)
        return onnx_take_step(c, steps, body);
    for (int i = 0; carried + i < c->out_count; i++)
        if (onnx_wants(c, carried + i))
            onnx_set_value(c, carried + i,
                           onnx_stack_steps(c, steps, carried, i, listed(c, "scan_output_axes", i),
                                            listed(c, "scan_output_directions", i)));
    return NULL;
}

/* ---- Opset 8, where every input has a batch axis first, and input 0 is the lengths ---- */

static onnx_value *held_at(const onnx_call *c, int64_t step, int result) {
    return c->frame->held.items[step * (int64_t)c->frame->results.count + result];
}

static void give_batches(onnx_call *c, int carried, int64_t batches, int64_t length) {
    onnx_value **rows = (onnx_value **)onnx_allocate(c, batches, sizeof *rows);
    onnx_value **parts = (onnx_value **)onnx_allocate(c, length, sizeof *parts);
    for (int i = 0; i < c->out_count && !c->error.code; i++) {
        for (int64_t batch = 0; batch < batches; batch++) {
            for (int64_t step = 0; step < length; step++)
                parts[step] = held_at(c, batch * length + step, i);
            rows[batch] = i < carried ? parts[length - 1] : onnx_stacked(c, parts, length, 0);
        }
        onnx_set_value(c, i, onnx_stacked(c, rows, batches, 0));
    }
}

static tnw_tensor *batched_scan(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    int carried = c->in_count - 1 - (int)onnx_int(c, "num_scan_inputs", 0);
    const onnx_shape *first = &onnx_in(c, 1 + carried)->shape;
    int64_t batches = first->size[0], length = first->size[1];
    for (int i = 0; i < c->in_count - 1; i++) {
        const onnx_shape *shape = &onnx_in(c, 1 + i)->shape;
        if (shape->rank < 1 + (i >= carried) || shape->size[0] != batches ||
            (i >= carried && shape->size[1] != length) || !batches || !length)
            return onnx_fail(c, "its inputs differ in batch or length, or have none");
    }
    onnx_steps *steps = onnx_collect_step(c, 0);
    if (steps && steps->count == batches * length)
        give_batches(c, carried, batches, length);
    if (!steps || steps->count == batches * length)
        return NULL;
    int64_t step = steps->count % length;
    for (int i = 0; i < c->in_count - 1; i++) {
        onnx_value *row = onnx_item(c, onnx_in(c, 1 + i), 0, steps->count / length);
        if (i >= carried)
            row = onnx_item(c, row, 0,
                            listed(c, "directions", i - carried) ? length - 1 - step : step);
        onnx_pass(c, body, i, i < carried && step ? onnx_result(c, i) : row);
    }
    return onnx_take_step(c, steps, body);
}

static const char *unsupported_scan(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    int inputs = c->in_count - (c->opset == 8);
    int64_t scanned = onnx_int(c, "num_scan_inputs", 1);
    if (c->opset == 8 && onnx_has(c, 0))
        return "the input sequence_lens";
    bool fits = !body || (scanned > 0 && scanned <= inputs && body->inputs.count == inputs &&
                          body->outputs.count >= twi_max(c->out_count, inputs - scanned));
    return fits ? NULL : "a body that has another number of inputs or outputs";
}

#define SCAN "body:g! num_scan_inputs:i! "

const onnx_op onnx_scans_ops[] = {
    {"Scan", 8, batched_scan, 2, ONNX_ANY, ONNX_ANY, SCAN "directions:I", 0, ONNX_VARIES,
     ONNX_INPUT(0), .unsupported = unsupported_scan},
    {"Scan", 9, scan, 1, ONNX_ANY, ONNX_ANY,
     SCAN "scan_input_axes:I scan_input_directions:I scan_output_axes:I scan_output_directions:I",
     0, ONNX_VARIES, .unsupported = unsupported_scan},
    {0},
};
