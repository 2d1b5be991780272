/* Gathers dispatches into few submits, as each submit costs tens of microseconds. */
#include "base/system/clock.h"
#include "base/system/float_mode.h"
#include "gpu/gpu.h"

#include <math.h>
#include <string.h>

enum { PARAMS_ALIGNMENT = 256 };

/* Small evaluations that follow a submit this closely wait for more to join them. */
static const double GATHERING_SECONDS = 300e-6;

/* A device that has run dry gets this many dispatches at once, and works while more are recorded.
 * A submit costs more on the web. */
enum { HEAD_START = TWI_NATIVE ? 48 : 256 };

/* Whether the batch is enough for a submit, or would be too much with `more` work. */
static bool is_long(const twi_gpu *gpu, const twi_cost *more) {
    const twi_cost *cost = &gpu->batch.cost;
    return cost->guess > (gpu->base.info.kind == TNW_DEVICE_DISCRETE_GPU ? 10e-3 : 2e-3) ||
           twi_pace_seconds(&gpu->pace, cost) + twi_pace_seconds(&gpu->pace, more) >
               TWI_SLICE_SECONDS;
}

static bool is_idle(const twi_gpu *gpu) { return twi_now() > gpu->batch.busy_until; }

/* Some drivers hold a submit until the one before has run, and any may if its queue is full. */
static void hand_over(twi_gpu *gpu) {
    twi_pace *pace = &gpu->pace;
    bool may_wait = gpu->driver->ops->await && pace->count;
    twi_pace_submitted(pace, gpu->batch.number, &gpu->batch.cost);
    double start = may_wait ? twi_now() : 0;
    gpu->driver->ops->submit(gpu->driver);
    if (may_wait)
        twi_pace_waited(pace, &pace->queued, twi_now() - start);
}

static tnw_status submit(twi_gpu *gpu, twi_error *error) {
    twi_batch *batch = &gpu->batch;
    twi_error *failure = &gpu->base.failure;
    if (batch->commands && !failure->code) {
        twi_window params = {batch->params_buffer, 0, (int64_t)batch->params_bytes};
        if (params.bytes)
            TWI_TRY(gpu->driver->ops->write(gpu->driver, params, batch->params, error));
        hand_over(gpu);
        gpu->base.stats.submits++;
        batch->number++;
        batch->params_bytes = 0;
        batch->commands = 0;
        batch->staged_bytes = 0;
        /* Half the guess, so that the next submit comes before even a faster device runs dry. */
        double surely = batch->cost.guess / 2;
        batch->busy_until =
            fmax(batch->busy_until + surely, twi_now() + fmax(surely, GATHERING_SECONDS));
        batch->cost = (twi_cost){0};
    }
    if (failure->code)
        *error = *failure;
    return failure->code;
}

tnw_status twi_batch_submit(twi_gpu *gpu, twi_error *error) {
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = submit(gpu, error));
    return status;
}

/* Keeps the queue short, so that an interrupt leaves the device little to work off. */
static tnw_status let_device_catch_up(twi_gpu *gpu, twi_error *error) {
    while (gpu->driver->ops->await && twi_pace_is_ahead(&gpu->pace)) {
        const twi_mark *oldest = &gpu->pace.marks[0];
        double start = twi_now();
        gpu->driver->ops->await(gpu->driver, gpu->batch.number - 1 - oldest->batch);
        twi_pace_waited(&gpu->pace, &oldest->cost, twi_now() - start);
        twi_pace_finished(&gpu->pace, oldest->batch);
        TWI_TRY(twi_check_interrupt(gpu->base.interrupt, error));
    }
    return TNW_OK;
}

tnw_status twi_batch_dispatch(twi_gpu *gpu, twi_pipeline *pipeline, twi_gpu_bindings *bindings,
                              const uint32_t *params, size_t words, const uint32_t groups[3],
                              const twi_cost *cost, twi_error *error) {
    twi_batch *batch = &gpu->batch;
    size_t bytes = (size_t)twi_round_up(twi_max((int64_t)words * 4, 1), PARAMS_ALIGNMENT);
    if (batch->params_bytes + bytes > sizeof batch->params || is_long(gpu, cost) ||
        (batch->commands % HEAD_START == 0 && batch->commands && is_idle(gpu)))
        TWI_TRY(twi_batch_submit(gpu, error));
    TWI_TRY(let_device_catch_up(gpu, error));
    memcpy(batch->params + batch->params_bytes / 4, params, words * 4);
    gpu->driver->ops->dispatch(gpu->driver, pipeline->handle, bindings,
                               (uint32_t)batch->params_bytes, groups);
    batch->params_bytes += bytes;
    batch->commands++;
    twi_add_cost(&batch->cost, cost, 1);
    gpu->base.stats.dispatches++;
    return TNW_OK;
}

tnw_status twi_gpu_start(twi_backend *backend, twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    twi_float_mode mode = twi_float_mode_enter();
    /* While the device has other work, nothing is gained by handing it more, unless as much again
     * would not fit. */
    if (is_long(gpu, &gpu->batch.cost) || is_idle(gpu))
        submit(gpu, error);
    twi_float_mode_leave(mode);
    /* The evaluation has taken effect. Short of a loss, its work is still there for a later submit.
     */
    return backend->failure.code ? twi_batch_submit(gpu, error) : TNW_OK;
}

static void on_finished(void *user, const twi_error *error) {
    twi_gpu *gpu = user;
    twi_done done = gpu->finishing;
    gpu->finishing.call = NULL;
    if (!error)
        twi_pace_finished(&gpu->pace, gpu->finishing_batch);
    done.call(done.user, error);
}

static void finish(twi_gpu *gpu, twi_done done) {
    twi_error error;
    if (submit(gpu, &error) != TNW_OK) {
        done.call(done.user, &error);
        return;
    }
    if (!gpu->finishing.call) {
        gpu->finishing = done;
        gpu->finishing_batch = gpu->batch.number - 1;
        done = (twi_done){on_finished, gpu};
    }
    gpu->driver->ops->when_idle(gpu->driver, done);
}

void twi_gpu_finish(twi_backend *backend, twi_done done) {
    TWI_IN_DEFAULT_MODE(finish(twi_gpu_of(backend), done));
}
