#include "tasks/job.h"

#include "base/system/float_mode.h"
#include "runtime/front_end.h"

#include <stdlib.h>

/* These are only read. */
static tnw_task_job no_memory = {{TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_task_job no_job = {{TNW_ERROR_VALUE, "the job is NULL"}};

tnw_task_job *task_job_new(const task_job_kind *kind, tnw_task *task) {
    tnw_task_job *job = calloc(1, kind->bytes);
    if (!job)
        return &no_memory;
    job->kind = kind;
    job->task = task;
    if (task && task->refs)
        task->refs++;
    task_can_run(task, kind->task, &job->error);
    return job;
}

void task_job_run(tnw_task_job *job, tnw_onnx *model, const tnw_onnx_input *inputs, int count,
                  int output) {
    job->run = tnw_onnx_start(model, inputs, count);
    job->output = output;
    job->output_count = tnw_onnx_describe(model)->output_count;
}

tnw_tensor *task_job_keep(tnw_task_job *job, tnw_tensor *t) {
    tnw_status status = tnw_eval(&t, 1);
    if (status == TNW_OK)
        return tnw_retain(t);
    const char *cause = tnw_tensor_error(t);
    twi_fail(&job->error, status, "%s", cause ? cause : tnw_last_error(job->task->ctx));
    return NULL;
}

static void end_run(tnw_task_job *job) {
    tnw_tensor **outputs = (tnw_tensor **)calloc((size_t)job->output_count, sizeof(tnw_tensor *));
    if (!outputs) {
        twi_out_of_memory(&job->error);
        return;
    }
    tnw_status status = tnw_onnx_finish(job->run, outputs, job->output_count);
    job->run = NULL;
    if (status == TNW_OK)
        job->kind->take(job, tnw_cast(outputs[job->output], TNW_F32));
    else
        twi_fail(&job->error, status, "%s", tnw_last_error(job->task->ctx));
    free((void *)outputs);
}

static void drop_mark(struct task_mark *mark) {
    if (mark->future)
        twi_front_abandon(mark->future, mark->memory);
    *mark = (struct task_mark){0};
}

/* Marks the end of the run before, and gives the oldest mark. So the device always has work, while
 * a long job neither floods its queue nor keeps a page from its events. */
static tnw_future *pace(tnw_task_job *job) {
    struct task_mark *mark = &job->marks[job->marks_made++ % TASK_RUNS_AHEAD];
    tnw_tensor *first = tnw_slice(tnw_reshape(job->latest, TNW_SHAPE(-1)), 0, 0, 1, 1);
    job->latest = NULL;
    drop_mark(mark);
    if ((mark->memory = malloc(sizeof(float))))
        mark->future = tnw_read_async(first, mark->memory, sizeof(float));
    return job->marks[job->marks_made % TASK_RUNS_AHEAD].future;
}

static tnw_future *advance(tnw_task_job *job) {
    if (!job->run) {
        job->kind->next(job);
        return job->run && job->latest ? pace(job) : NULL;
    }
    tnw_future *pause = tnw_onnx_step(job->run);
    if (!pause)
        end_run(job);
    return pause;
}

tnw_future *tnw_task_step(tnw_task_job *job) {
    tnw_future *pause = NULL;
    while (job && !pause && !job->error.code && !job->result &&
           task_can_run(job->task, job->kind->task, &job->error)) {
        tnw_scope scope = tnw_scope_begin(job->task->ctx);
        TWI_IN_DEFAULT_MODE(pause = advance(job));
        tnw_scope_end(scope);
    }
    return pause;
}

#if TWI_NATIVE
tnw_task_job *tnw_task_wait(tnw_task_job *job) {
    if (!job || job->error.code)
        return job;
    twi_interrupt interrupt = twi_front_interrupt(job->task->ctx);
    for (tnw_future *pause; (pause = tnw_task_step(job));)
        if (twi_should_stop(&interrupt) || !twi_front_wait(pause))
            job->error = twi_interrupted;
    return job;
}
#endif

int64_t tnw_task_tokens(const tnw_task_job *job) { return job ? job->tokens : 0; }

tnw_tensor *tnw_task_finish(tnw_task_job *job) {
    if (!job || !job->kind)
        return twi_front_error(NULL, &(job ? job : &no_job)->error);
    if (!job->error.code && !job->result)
        twi_fail(&job->error, TNW_ERROR_VALUE, "the job was abandoned before it was done");
    tnw_context *ctx = job->task ? job->task->ctx : NULL;
    if (job->run)
        tnw_onnx_finish(job->run, NULL, 0);
    tnw_tensor *result = job->error.code ? twi_front_error(ctx, &job->error)
                                         : tnw_scope_return(tnw_scope_begin(ctx), job->result);
    tnw_release(job->result);
    for (int i = 0; i < TASK_RUNS_AHEAD; i++)
        drop_mark(&job->marks[i]);
    if (job->kind->clear)
        job->kind->clear(job);
    tnw_task_close(job->task);
    free(job);
    return result;
}
