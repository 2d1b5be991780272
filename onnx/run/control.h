/* For ops that run graphs. Such an op returns after onnx_enter, and is called again with the
 * graph's results. Only its state and the values that it holds last from one call to the next. */
#ifndef ONNX_RUN_CONTROL_H
#define ONNX_RUN_CONTROL_H

#include "onnx/run/job.h"

const onnx_graph *onnx_graph_attribute(const onnx_call *c, const char *name);

/* Zeroed at the op's first call. NULL on failure. */
void *onnx_state(onnx_call *c, size_t size);

/* Sets an input of the graph that is about to be entered. */
void onnx_pass(onnx_call *c, const onnx_graph *graph, int input, onnx_value *value);

/* Gives NULL. */
tnw_tensor *onnx_enter(onnx_call *c, const onnx_graph *graph);

/* The outputs of the graph that was entered last. */
static inline onnx_value *onnx_result(const onnx_call *c, int index) {
    return c->frame->results.items[index];
}

/* Keeps the value, as number `c->frame->held.count` of those that are held. */
void onnx_hold(onnx_call *c, onnx_value *value);

/* Whether the host knows the value's numbers. If not, return NULL to be called again. */
bool onnx_await(onnx_call *c, onnx_value *value);

/* A sequence with room for `count` items, to be set to references; NULL on failure. */
onnx_value *onnx_new_sequence(onnx_call *c, onnx_type type, int64_t count);

/* The node's own generator of random numbers. */
tnw_variable *onnx_generator(onnx_call *c);

#endif
