/* Gathers dispatches into few submits, as each submit costs tens of microseconds. */
#include "base/clock.h"
#include "base/float_mode.h"
#include "gpu/gpu.h"

#include <math.h>
#include <string.h>

enum { PARAMS_ALIGNMENT = 256 };

/* Small evaluations that follow a submit this closely wait for more to join them. */
static const double GATHERING_SECONDS = 300e-6;

/* A device that has run dry gets this many dispatches at once, and works while more are recorded.
 */
enum { HEAD_START = 48 };

/* A submit that runs long can lose the device. An integrated GPU may take 100 times the guess. */
static bool is_long(const twi_gpu *gpu) {
    return gpu->batch.seconds > (gpu->base.info.kind == TNW_DEVICE_DISCRETE_GPU ? 10e-3 : 2e-3);
}

static bool is_idle(const twi_gpu *gpu) { return twi_now() > gpu->batch.busy_until; }

static tnw_status submit(twi_gpu *gpu, twi_error *error) {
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
        /* Half the guess, so that the next submit comes before even a faster device runs dry. */
        double surely = batch->seconds / 2;
        batch->busy_until =
            fmax(batch->busy_until + surely, twi_now() + fmax(surely, GATHERING_SECONDS));
        batch->seconds = 0;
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

tnw_status twi_batch_dispatch(twi_gpu *gpu, twi_pipeline *pipeline, twi_gpu_bindings *bindings,
                              const uint32_t *params, size_t words, const uint32_t groups[3],
                              twi_error *error) {
    twi_batch *batch = &gpu->batch;
    size_t bytes = (size_t)twi_round_up(twi_max((int64_t)words * 4, 1), PARAMS_ALIGNMENT);
    if (batch->params_bytes + bytes > sizeof batch->params || is_long(gpu) ||
        (batch->commands % HEAD_START == 0 && batch->commands && is_idle(gpu)))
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
    twi_float_mode mode = twi_float_mode_enter();
    /* While the device has other work, nothing is gained by handing it more. */
    if (is_long(gpu) || is_idle(gpu))
        submit(gpu, error);
    twi_float_mode_leave(mode);
    /* The evaluation has taken effect. Short of a loss, its work is still there for a later submit.
     */
    return backend->failure.code ? twi_batch_submit(gpu, error) : TNW_OK;
}
