/* The public calls that run a model. */
#include "base/strings/quote.h"
#include "base/system/float_mode.h"
#include "onnx/run/job.h"
#include "runtime/front_end.h"

#include <stdlib.h>

/* These read-only objects are returned when no job can be made. */
static tnw_onnx_job no_memory = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};
static tnw_onnx_job no_model = {NULL, {TNW_ERROR_VALUE, "the model is NULL"}};

tnw_onnx_job *tnw_onnx_start(tnw_onnx *model, const tnw_onnx_input *inputs, int count) {
    tnw_onnx_job *job = model && model->refs ? onnx_job_new(model) : NULL;
    if (!job) {
        twi_front_return(tnw_scope_begin(model ? model->ctx : NULL), NULL, 0, &no_memory.error);
        return model ? &no_memory : &no_model;
    }
    if (tnw_onnx_status(model) != TNW_OK) {
        twi_fail(&job->error, tnw_onnx_status(model), "%s", tnw_onnx_error(model));
    } else if (!model->ctx || model->stage != ONNX_LOADED) {
        twi_fail(&job->error, TNW_ERROR_VALUE, "the model is not loaded, so it cannot run");
    } else {
        tnw_scope scope = tnw_scope_begin(job->ctx);
        TWI_IN_DEFAULT_MODE(onnx_bind_inputs(job, inputs, count));
        tnw_scope_end(scope);
    }
    return job;
}

static tnw_future *step(tnw_onnx_job *job) {
    if (!job->begun) {
        job->begun = true;
        onnx_try_replay(job);
    }
    for (;;) {
        tnw_future *pending = job->reading ? onnx_end_reading(job) : NULL;
        if (pending)
            return pending;
        onnx_value *wanted = onnx_job_advance(job);
        if (!wanted || !onnx_begin_reading(job, wanted))
            return NULL;
    }
}

tnw_future *tnw_onnx_step(tnw_onnx_job *job) {
    tnw_future *pause = NULL;
    if (job && !job->error.code && !job->done)
        TWI_IN_DEFAULT_MODE(pause = step(job));
    return pause;
}

tnw_status onnx_output_tensors(tnw_onnx_job *job, tnw_tensor **tensors) {
    for (size_t i = 0; i < job->outputs.count; i++) {
        tnw_tensor *t = tensors[i] = onnx_value_exact(job->ctx, job->outputs.items[i]);
        if (tnw_tensor_status(t) != TNW_OK)
            return twi_fail(&job->error, tnw_tensor_status(t), "the output %s: %s",
                            twi_quote(job->model->info.outputs[i].name).text, tnw_tensor_error(t));
    }
    return TNW_OK;
}

static tnw_status take_outputs(tnw_onnx_job *job, tnw_tensor **outputs, int count) {
    if (job->error.code)
        return job->error.code;
    if (!job->done)
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the run was abandoned before it was done");
    if (count != (int)job->outputs.count || (count && !outputs))
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the model has %zu outputs, not %d",
                        job->outputs.count, outputs ? count : 0);
    TWI_TRY(onnx_output_tensors(job, outputs));
    if (twi_front_is_recording(job->ctx) || twi_front_is_watching(job->ctx))
        return TNW_OK;
    tnw_status status = tnw_eval(outputs, count);
    if (status != TNW_OK)
        return twi_fail(&job->error, status, "%s", tnw_last_error(job->ctx));
    onnx_note_run(job);
    return TNW_OK;
}

tnw_status tnw_onnx_finish(tnw_onnx_job *job, tnw_tensor **outputs, int count) {
    job = job ? job : &no_model;
    tnw_scope scope = tnw_scope_begin(job->ctx);
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = take_outputs(job, outputs, count));
    twi_front_return(scope, outputs, count, status == TNW_OK ? NULL : &job->error);
    onnx_job_free(job);
    return status;
}

tnw_status tnw_onnx_run(tnw_onnx *model, const tnw_onnx_input *inputs, int input_count,
                        tnw_tensor **outputs, int output_count) {
    tnw_onnx_job *job = tnw_onnx_start(model, inputs, input_count);
    for (tnw_future *pause; (pause = tnw_onnx_step(job));)
        if (!twi_front_wait(pause))
            job->error = twi_interrupted;
    return tnw_onnx_finish(job, outputs, output_count);
}
