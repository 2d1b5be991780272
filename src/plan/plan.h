/* A plan: the kernels that evaluate some tensors, in order, over numbered slots of memory. */
#ifndef TWI_PLAN_PLAN_H
#define TWI_PLAN_PLAN_H

#include "graph/graph.h"
#include "plan/backend.h"

typedef struct twi_slot {
    int64_t bytes;
    twi_storage *storage; /* a reference: an input's from the start, any other's once placed */
    uint32_t home;        /* the slot whose memory this one uses; often itself */
    uint32_t buffer;      /* the number of its working buffer plus 1, or 0 */
    size_t last_step;     /* of those that use it */
    bool is_input;
    bool kept;        /* its value is wanted after the plan has run */
    bool expendable;  /* an input that nothing can reach after the plan has run */
    bool overwritten; /* such an input, updated in place */
    bool assigned;    /* a variable's new value */
    bool per_run;     /* in a recorded program, each run brings its own storage */
} twi_slot;

/* Memory that several slots use in turn. */
typedef struct twi_buffer {
    int64_t bytes;
    uint32_t number;      /* in order of first use */
    twi_storage *storage; /* a reference, until the slots have theirs */
} twi_buffer;

typedef struct twi_result_slot {
    tnw_tensor *tensor;
    uint32_t slot;
} twi_result_slot;

typedef struct twi_plan {
    twi_backend *backend;
    twi_arena arena;
    TWI_VECTOR(twi_slot) slots;
    TWI_VECTOR(twi_buffer) buffers; /* in a recorded plan, the largest first */
    TWI_VECTOR(twi_step) steps;
    TWI_VECTOR(twi_result_slot) kept;      /* the tensors that get storage */
    TWI_VECTOR(twi_result_slot) stand_ins; /* of a recording */
    TWI_VECTOR(twi_call *) calls;          /* references */
    TWI_VECTOR(tnw_tensor *) passed;       /* those worked out on the way */
    twi_interrupt interrupt;
    bool is_trial; /* of the tuner: the call that is being tuned decides on interrupts */
    bool unfused;  /* every op is a kernel of its own */
    bool int8_activations, half_precision;
    bool recorded;       /* to be run many times, and never committed */
    bool consumes_input; /* an expendable input is overwritten */
} twi_plan;

/* Plans `roots` without changing the graph. The plan starts as zero but for its back end and its
 * settings. It borrows the tensors; free it in any case. */
tnw_status twi_plan_build(twi_plan *plan, tnw_tensor *const *roots, size_t count, twi_error *error);

/* Compiles the steps, and gives every slot memory; a recorded plan only learns what it needs. */
tnw_status twi_plan_prepare(twi_plan *plan, twi_error *error);

/* It can be interrupted until the first step that overwrites an input. A failure from there on
 * loses the context. */
tnw_status twi_plan_run(twi_plan *plan, twi_error *error);

/* After a run, hands the kept tensors their storage and drops their history. */
void twi_plan_commit(twi_plan *plan);

/* Hands the storage of each buffer over to its slots. */
void twi_plan_bind_buffers(twi_plan *plan);

/* After a recorded program has run, lets go of the storage of that run. */
void twi_plan_unbind(twi_plan *plan);

void twi_plan_free(twi_plan *plan);

/* ---- The stages of twi_plan_build ---- */

tnw_status twi_plan_add_slot(twi_plan *plan, int64_t bytes, uint32_t *slot, twi_error *error);
/* Appends the kernel as it is. */
tnw_status twi_plan_add_step(twi_plan *plan, twi_kernel *kernel, twi_error *error);

/* fuse.c: groups the graph's nodes into kernels. */
tnw_status twi_fuse(twi_plan *plan, tnw_tensor *const *roots, size_t count, twi_error *error);

/* memory.c: drops the copies that sharing memory makes needless. */
tnw_status twi_share_slots(twi_plan *plan, twi_error *error);

/* join.c: makes one kernel of the maps that update a variable and its companions. */
tnw_status twi_join_maps(twi_plan *plan, twi_error *error);

/* memory.c: sets each slot's `last_step`. */
void twi_find_last_steps(twi_plan *plan);

/* split.c: appends the steps that run one kernel within the device's limits. It may change the
 * kernel; NULL stands for one that there was no memory for. */
tnw_status twi_add_steps(twi_plan *plan, twi_kernel *kernel, twi_error *error);

/* place.c: gives each slot a buffer, reusing those of dead slots. */
tnw_status twi_place_slots(twi_plan *plan, twi_error *error);

#endif
