/* If and Loop. The host decides, so a loop is unrolled as it runs. */
#include "onnx/ops/control/steps.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

static tnw_tensor *branch(onnx_call *c) {
    bool *entered = onnx_state(c, sizeof *entered);
    if (entered && !*entered) {
        *entered = true;
        bool holds = onnx_real_input(c, 0, 0) != 0;
        return onnx_enter(c, onnx_graph_attribute(c, holds ? "then_branch" : "else_branch"));
    }
    for (int i = 0; entered && i < c->out_count; i++)
        onnx_set_value(c, i, onnx_result(c, i));
    return NULL;
}

static const char *unsupported_branches(onnx_call *c) {
    for (int i = 0; i < 2; i++) {
        const onnx_graph *graph = onnx_graph_attribute(c, i ? "then_branch" : "else_branch");
        if (graph && (graph->inputs.count || graph->outputs.count != c->out_count))
            return "a branch that has inputs, or another number of outputs";
    }
    return NULL;
}

/* Without a condition as an input the spec ignores the body's, but ONNX Runtime and the exporters
 * that follow it do not. False while it waits, too. */
static bool goes_on(onnx_call *c, int64_t steps) {
    if (steps >= onnx_int_input(c, 0, INT64_MAX))
        return false;
    onnx_value *condition = steps ? onnx_result(c, 0) : onnx_in(c, 1);
    if (!condition)
        return true;
    if (condition->count != 1)
        onnx_fail(c, "its condition has the shape %s", ONNX_SHOW(&condition->shape));
    return onnx_await(c, condition) && onnx_real_at(condition, 0) != 0;
}

/* Some exporters declare the counter and the condition as vectors of one element. */
static onnx_value *as_declared(onnx_call *c, const onnx_slot *input, onnx_type type,
                               int64_t number) {
    onnx_value *value = onnx_whole_number(c, type, number);
    return input->port->port.rank == 1 ? onnx_expanded(c, value, 0) : value;
}

static tnw_tensor *loop(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    int carried = body->inputs.count - 2;
    onnx_steps *steps = onnx_collect_step(c, 1 + carried);
    if (!steps)
        return NULL;
    if (goes_on(c, steps->count)) {
        onnx_pass(c, body, 0, as_declared(c, body->inputs.items[0], ONNX_INT64, steps->count));
        onnx_pass(c, body, 1, as_declared(c, body->inputs.items[1], ONNX_BOOL, true));
        for (int i = 0; i < carried; i++)
            onnx_pass(c, body, 2 + i, steps->count ? onnx_result(c, 1 + i) : onnx_in(c, 2 + i));
        return onnx_take_step(c, steps, body);
    }
    for (int i = 0; i < c->out_count && !c->frame->wanted; i++)
        if (i < carried)
            onnx_set_value(c, i, steps->count ? onnx_result(c, 1 + i) : onnx_in(c, 2 + i));
        else if (onnx_wants(c, i))
            onnx_set_value(c, i, onnx_stack_steps(c, steps, 1 + carried, i - carried, 0, false));
    return NULL;
}

static const char *unsupported_loop(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    bool fits = !body || (body->inputs.count == twi_max(c->in_count, 2) &&
                          body->outputs.count >= body->inputs.count - 1 &&
                          body->outputs.count > c->out_count);
    return fits ? NULL : "a body that has another number of inputs or outputs";
}

#define RUNS_GRAPHS (ONNX_VARIES | ONNX_ANY_KIND)

const onnx_op onnx_branches_ops[] = {
    {"If", 1, branch, 1, 1, ONNX_ANY, "then_branch:g! else_branch:g!", ONNX_INPUT(0), RUNS_GRAPHS,
     .unsupported = unsupported_branches},
    {"Loop", 1, loop, 0, ONNX_ANY, ONNX_ANY, "body:g!", 0x3, RUNS_GRAPHS, 0x3,
     .unsupported = unsupported_loop},
    {0},
};
