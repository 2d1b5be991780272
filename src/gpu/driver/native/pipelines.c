/* Compiling shaders, on several threads.
 *
 * Any thread may create pipelines, but only the calling one catches errors, and an error that it
 * catches may come from any shader of the batch. */
#include "base/system/clock.h"
#include "base/threads/threads.h"
#include "gpu/driver/native/native.h"

#include <stdlib.h>
#include <string.h>

/* A guess at the time of a compile, which is always long enough to be worth a thread. */
static const double COMPILE_SECONDS = 0.05;

typedef struct batch {
    twi_native *native;
    twi_compile_job *jobs;
    size_t count;
} batch;

static void compile_job(void *user, int64_t index, int worker) {
    (void)worker;
    const batch *b = user;
    twi_native *native = b->native;
    const twi_shader *shader = b->jobs[index].shader;
    twi_native_pipeline *made = (twi_native_pipeline *)b->jobs[index].pipeline;
    made->has_params =
        memchr(shader->kinds, TWI_BIND_PARAMS, (size_t)shader->binding_count) != NULL;
    made->layout =
        native->api.create_layout(native->runtime, shader->kinds, (size_t)shader->binding_count);
    made->pipeline = native->api.create_pipeline(native->runtime, made->layout, shader->source,
                                                 shader->entry, shader->trusted);
}

void twi_native_release_pipeline(twi_driver *driver, twi_gpu_pipeline *handle) {
    twi_native *native = twi_native_of(driver);
    twi_native_pipeline *pipeline = (twi_native_pipeline *)handle;
    twi_release_object(native, TWI_OBJECT_PIPELINE, pipeline->pipeline);
    twi_release_object(native, TWI_OBJECT_LAYOUT, pipeline->layout);
    free(pipeline);
}

/* An interrupt is no failure here: it only leaves the jobs that had not begun uncompiled. */
static tnw_status run_jobs(batch *b, twi_interrupt *interrupt, twi_error *error) {
    for (size_t i = 0; i < b->count; i++) {
        b->jobs[i].pipeline = calloc(1, sizeof(twi_native_pipeline));
        if (!b->jobs[i].pipeline)
            return twi_out_of_memory(error);
    }
    int64_t count = (int64_t)b->count;
    twi_threads *threads = twi_threads_create((int)twi_min(count, twi_usable_processors()));
    if (!threads)
        return twi_out_of_memory(error);
    twi_threads_heed(threads, interrupt);
    tnw_status status = twi_catch_errors(b->native, error);
    if (status == TNW_OK)
        twi_threads_run(threads, compile_job, b, count, COMPILE_SECONDS);
    twi_threads_destroy(threads);
    return status == TNW_OK ? twi_caught_errors(b->native, error) : status;
}

/* After an error it keeps no pipeline, as it cannot tell which ones are invalid. */
static tnw_status compile_batch(batch b, twi_interrupt *interrupt, twi_error *error) {
    double start = twi_now();
    tnw_status status = run_jobs(&b, interrupt, error);
    twi_note_compiles(b.native, twi_now() - start);
    for (twi_compile_job *job = b.jobs; job < b.jobs + b.count; job++) {
        const twi_native_pipeline *made = (twi_native_pipeline *)job->pipeline;
        if (made && (status != TNW_OK || !made->pipeline)) {
            twi_native_release_pipeline(&b.native->base, job->pipeline);
            job->pipeline = NULL;
        }
    }
    return status;
}

tnw_status twi_native_create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                       twi_interrupt *interrupt, twi_error *error) {
    twi_native *native = twi_native_of(driver);
    if (count > 1)
        compile_batch((batch){native, jobs, count}, interrupt, error);
    /* If that failed, compiling the shaders one by one finds the one that is at fault. */
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].pipeline)
            continue;
        TWI_TRY(twi_check_interrupt(interrupt, error));
        TWI_TRY(compile_batch((batch){native, &jobs[i], 1}, NULL, error));
    }
    return TNW_OK;
}
