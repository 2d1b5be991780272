/* A run of a model. It keeps its place in a stack of frames, not in C's, so that it can pause. */
#ifndef ONNX_RUN_JOB_H
#define ONNX_RUN_JOB_H

#include "base/interrupt.h"
#include "onnx/model.h"

/* The host works out results of up to this many elements, if their numbers will be needed. */
enum { ONNX_MOST_HOST_NUMBERS = 1 << 16 };

typedef TWI_VECTOR(onnx_value *) onnx_values;

/* A graph that is being run, and the node that it has reached. */
typedef struct onnx_frame {
    tnw_onnx_job *job;
    struct onnx_frame *outer;
    const onnx_graph *graph;
    int next;
    onnx_call call;
    twi_arena arena;
    onnx_values temporaries; /* of one call of the op's function */
    onnx_values fetched;
    size_t fetch_count;
    onnx_value *wanted; /* the function returned to wait for its numbers */
    bool saturates;     /* the op moves elements, and an input is saturated */

    /* Of an op that runs graphs; see control.h. */
    void *state;
    const onnx_graph *entering;
    onnx_values results, held;
} onnx_frame;

struct tnw_onnx_job {
    tnw_onnx *model; /* NULL in the static one */
    twi_error error;
    tnw_context *ctx;
    onnx_value **values; /* for each slot, a reference or NULL */
    TWI_VECTOR(onnx_slot *) given;
    bool replaces; /* it was given a value in place of a constant */
    bool begun, paused;
    onnx_frame *frame;
    onnx_values outputs; /* set once it is done */
    bool done;
    struct onnx_reading *reading;
    twi_interrupt interrupt;
    twi_text key; /* see replay.c */
};

/* ---- job.c ---- */

/* With no inputs yet. NULL when out of memory. */
tnw_onnx_job *onnx_job_new(tnw_onnx *model);
void onnx_job_free(tnw_onnx_job *job);

/* NULL if the slot has none yet. */
onnx_value *onnx_job_value(const tnw_onnx_job *job, const onnx_slot *slot);
void onnx_job_set(tnw_onnx_job *job, const onnx_slot *slot, onnx_value *value);

/* Runs nodes until the job is done, has failed, or wants the numbers of the value that it gives. */
onnx_value *onnx_job_advance(tnw_onnx_job *job);

/* Runs one node on its own. False if it fails, or would pause. */
bool onnx_job_run_node(tnw_onnx_job *job, const onnx_node *node);

/* Takes a reference. False when out of memory. */
bool onnx_values_add(onnx_values *values, onnx_value *value);
void onnx_values_clear(onnx_values *values);

/* ---- inputs.c ---- */

tnw_status onnx_bind_inputs(tnw_onnx_job *job, const tnw_onnx_input *inputs, int count);

/* ---- reading.c ---- */

/* Starts to read the value's numbers. NULL if that fails. */
tnw_future *onnx_begin_reading(tnw_onnx_job *job, onnx_value *value);

/* Gives the future if it is still pending. */
tnw_future *onnx_end_reading(tnw_onnx_job *job);
void onnx_abandon_reading(tnw_onnx_job *job);

/* ---- run.c ---- */

/* The outputs of a job that is done, as tensors. It needs an open scope. */
tnw_status onnx_output_tensors(tnw_onnx_job *job, tnw_tensor **tensors);

/* ---- replay.c ---- */

/* Does the whole job by a recorded program, if its shapes have come before. */
void onnx_try_replay(tnw_onnx_job *job);

/* Notes the shapes of a job that was built to its end. */
void onnx_note_run(tnw_onnx_job *job);
void onnx_replays_free(struct onnx_replays *replays);

/* ---- fusion/ ---- */

/* Comes after a node that succeeded. It may give the node's result an origin, or replace it. */
void onnx_fuse(onnx_call *c);

#endif
