/* A job that runs one model some number of times. A task's own job starts with a tnw_task_job. */
#ifndef TASKS_JOB_H
#define TASKS_JOB_H

#include "tasks/task.h"

enum { TASK_RUNS_AHEAD = 3 }; /* how far the host may get ahead of the device */

/* `next` and `take` run in a scope of their own, and report through the job's error. */
typedef struct task_job_kind {
    const task_kind *task;
    size_t bytes;
    void (*next)(tnw_task_job *job); /* calls task_job_run or task_job_end; NULL for one run */
    void (*take)(tnw_task_job *job, tnw_tensor *output);
    void (*clear)(tnw_task_job *job); /* or NULL */
} task_job_kind;

struct tnw_task_job {
    twi_error error;
    const task_job_kind *kind; /* NULL in the handle that stands for no memory */
    tnw_task *task;
    int64_t tokens;
    tnw_tensor *result;

    tnw_onnx_job *run;
    int output, output_count;
    tnw_tensor *latest; /* `take` may lend what it has kept, to pace the next run by */
    int64_t marks_made;
    struct task_mark {
        tnw_future *future;
        void *memory;
    } marks[TASK_RUNS_AHEAD]; /* reads that show when a run has ended */
};

/* Never NULL. Fill in the rest only if it has no error. */
tnw_task_job *task_job_new(const task_job_kind *kind, tnw_task *task);

/* Starts the model. `take` then gets that output, as f32. */
void task_job_run(tnw_task_job *job, tnw_onnx *model, const tnw_onnx_input *inputs, int count,
                  int output);

/* Queues a tensor's work, and gives a new reference to it; or fails the job, and gives NULL. */
tnw_tensor *task_job_keep(tnw_task_job *job, tnw_tensor *t);

static inline void task_job_end(tnw_task_job *job, tnw_tensor *result) {
    job->result = task_job_keep(job, result);
}

#endif
