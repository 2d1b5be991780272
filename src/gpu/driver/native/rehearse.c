/* The native driver: having a dispatch validated without running it. */
#include "gpu/custom/custom.h"
#include "gpu/driver/native/native.h"

tnw_status twi_driver_rehearse(twi_driver *driver, twi_gpu_pipeline *pipeline,
                               twi_gpu_bindings *bindings, twi_error *error) {
    /* A driver of its own has an encoder of its own. */
    twi_driver aside = {.failure = driver->failure, .device = driver->device};
    twi_catch_errors(&aside);
    twi_driver_dispatch(&aside, pipeline, bindings, 0, (const uint32_t[]){1, 1, 1});
    wgpuCommandBufferRelease(wgpuCommandEncoderFinish(twi_encoder_outside_pass(&aside), NULL));
    wgpuCommandEncoderRelease(aside.encoder);
    return twi_caught_errors(&aside, error);
}
