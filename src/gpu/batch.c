/* Gathers dispatches into few submits, as each submit costs tens of microseconds. */
#include "base/clock.h"
#include "gpu/gpu.h"

#include <math.h>
#include <string.h>

enum { PARAMS_ALIGNMENT = 256 };

/* Small evaluations that follow a submit this closely wait for more to join them. */
static const double GATHERING_SECONDS = 300e-6;

/* A submit that runs long can lose the device, and a slow GPU takes 100 times the guess. */
static const double MOST_SECONDS = 2e-3;

tnw_status twi_batch_submit(twi_gpu *gpu, twi_error *error) {
    twi_batch *batch = &gpu->batch;
    twi_error *failure = &gpu->base.failure;
    if (batch->commands && !failure->code) {
        twi_window params = {batch->params_buffer, 0, (int64_t)batch->params_bytes};
        if (params.bytes)
            TWI_TRY(twi_driver_write(gpu->driver, params, batch->params, error));
        twi_driver_submit(gpu->driver);
        gpu->base.stats.submits++;
        batch->number++;
        batch->params_bytes = 0;
        batch->commands = 0;
        batch->staged_bytes = 0;
        batch->busy_until = fmax(batch->busy_until + batch->seconds,
                                 twi_now() + fmax(batch->seconds, GATHERING_SECONDS));
        batch->seconds = 0;
    }
    if (failure->code)
        *error = *failure;
    return failure->code;
}

tnw_status twi_batch_dispatch(twi_gpu *gpu, twi_pipeline *pipeline, twi_gpu_bindings *bindings,
                              const uint32_t *params, size_t words, const uint32_t groups[3],
                              twi_error *error) {
    twi_batch *batch = &gpu->batch;
    size_t bytes = (size_t)twi_round_up(twi_max((int64_t)words * 4, 1), PARAMS_ALIGNMENT);
    if (batch->params_bytes + bytes > sizeof batch->params || batch->seconds > MOST_SECONDS)
        TWI_TRY(twi_batch_submit(gpu, error));
    memcpy(batch->params + batch->params_bytes / 4, params, words * 4);
    twi_driver_dispatch(gpu->driver, pipeline->handle, bindings, (uint32_t)batch->params_bytes,
                        groups);
    batch->params_bytes += bytes;
    batch->commands++;
    gpu->base.stats.dispatches++;
    return TNW_OK;
}

tnw_status twi_gpu_start(twi_backend *backend, twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    /* While the device has other work, nothing is gained by handing it more. */
    bool worth_it = gpu->batch.seconds > MOST_SECONDS || twi_now() > gpu->batch.busy_until;
    return worth_it ? twi_batch_submit(gpu, error) : TNW_OK;
}
