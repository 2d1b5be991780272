/* What the ops that run a body again and again share. */
#ifndef ONNX_OPS_CONTROL_STEPS_H
#define ONNX_OPS_CONTROL_STEPS_H

#include "onnx/run/control.h"

typedef struct onnx_steps {
    int64_t count;  /* that have been taken */
    bool collected; /* the last one's results are held */
} onnx_steps;

/* The op's state, after holding the last step's results from number `first` on. NULL on failure. */
onnx_steps *onnx_collect_step(onnx_call *c, int first);

/* Gives NULL. */
tnw_tensor *onnx_take_step(onnx_call *c, onnx_steps *steps, const onnx_graph *body);

/* Result `first + which` of every step, along a new axis. With no steps, the body's stated type and
 * shape stand in. */
onnx_value *onnx_stack_steps(onnx_call *c, const onnx_steps *steps, int first, int which,
                             int64_t axis, bool reversed);

#endif
