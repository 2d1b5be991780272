/* A family's descriptor: all that the planner, the back ends, the tuner and the profiler know of
 * one kind of kernel. Each has a folder in src/kernels and a row in graph/family_table.h.
 *
 * Map, reduce and matmul run programs, which the planner builds by fusing nodes. The other families
 * are opaque: one node is one kernel, whose buffer 0 is the result and buffer 1 + i input i. */
#ifndef TWI_PLAN_FAMILY_H
#define TWI_PLAN_FAMILY_H

#include "plan/plan.h"

typedef struct twi_family {
    const char *name; /* in a profile */
    const char *noun; /* in a message: "a sort" */

    /* ---- For a family of TWI_NODE_KERNEL nodes ---- */

    /* The node's result in ordinary ops, from other inputs of the same shapes. Gradients go through
     * that. NULL if the result is no float. */
    tnw_tensor *(*unfused)(const tnw_tensor *node, tnw_tensor *const *inputs);
    /* Sets the gradients by the inputs that are `wanted`, from `g`, the gradient by the node. If it
     * gives false, or this is NULL, they go through `unfused`. */
    bool (*gradient)(tnw_tensor *node, tnw_tensor *g, const bool *wanted, tnw_tensor **grads);
    twi_space (*space)(const tnw_tensor *node);
    /* How the kernel reaches a buffer that holds its tensor packed. */
    twi_access (*access)(const tnw_tensor *node, int buffer);
    /* Whether it can also read an input through a view, by the access `viewed`. If it cannot, or
     * this is NULL, the view is stored first. */
    bool (*can_read)(const twi_access *packed, const twi_access *viewed);

    /* ---- Each of these may be NULL ---- */

    /* Orders a draft's dimensions and marks its variance, in place of the planner. It may turn the
     * draft into another family's. */
    void (*normalize)(twi_draft *draft);
    /* Appends the steps that run the kernel, in place of the planner's own cutting and splitting.
     * It leaves the kernel as it is, since the tuner plans one kernel many times. */
    tnw_status (*add_steps)(twi_plan *plan, twi_kernel *kernel, twi_error *error);
    /* Without it, an opaque kernel counts as moving each of its buffers once. */
    twi_work (*work)(const twi_kernel *kernel);

    const struct twi_gpu_family *gpu; /* see wgsl/family.h; NULL if a call brings the shader */
    const struct twi_cpu_family *cpu; /* see cpu/job.h; NULL if it needs a GPU */
} twi_family;

#define FAMILY(id, name) extern const twi_family twi_##name##_family;
#include "graph/family_table.h"
#undef FAMILY

extern const twi_family *const twi_families[TWI_FAMILY_COUNT];

static inline const twi_family *twi_family_of(const twi_kernel *kernel) {
    return twi_families[kernel->family];
}

#endif
