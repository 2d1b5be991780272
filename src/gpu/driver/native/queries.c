/* The native driver: timestamp queries. */
#include "gpu/driver/native/native.h"

#include <stdlib.h>

struct twi_gpu_queries {
    WGPUQuerySet set;
    WGPUBuffer resolved; /* a buffer that can be mapped cannot be resolved into */
    uint32_t count;
};

tnw_status twi_driver_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **queries,
                                     twi_error *error) {
    if (driver->inherited)
        return twi_refuse_inherited(error);
    twi_gpu_queries *made = calloc(1, sizeof *made);
    if (!made)
        return twi_out_of_memory(error);
    WGPUQuerySetDescriptor set = {.type = WGPUQueryType_Timestamp, .count = count};
    WGPUBufferDescriptor buffer = {.usage = WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc,
                                   .size = count * sizeof(uint64_t)};
    twi_catch_errors(driver);
    *made = (twi_gpu_queries){wgpuDeviceCreateQuerySet(driver->device, &set),
                              wgpuDeviceCreateBuffer(driver->device, &buffer), count};
    tnw_status status = twi_caught_errors(driver, error);
    if (status == TNW_OK)
        *queries = made;
    else
        twi_driver_release_queries(driver, made);
    return status;
}

void twi_driver_release_queries(twi_driver *driver, twi_gpu_queries *queries) {
    if (queries->set && !driver->inherited)
        wgpuQuerySetRelease(queries->set);
    if (queries->resolved && !driver->inherited)
        wgpuBufferRelease(queries->resolved);
    free(queries);
}

WGPUComputePassEncoder twi_begin_pass(twi_driver *driver) {
    WGPUComputePassDescriptor descriptor = {0};
    WGPUPassTimestampWrites writes;
    if (driver->stamping) {
        uint32_t first = driver->next_stamp;
        writes = (WGPUPassTimestampWrites){NULL, driver->stamping->set, first, first + 1};
        driver->next_stamp += 2;
        if (driver->next_stamp <= driver->stamping->count)
            descriptor.timestampWrites = &writes;
    }
    return wgpuCommandEncoderBeginComputePass(twi_encoder_outside_pass(driver), &descriptor);
}

void twi_driver_begin_stamps(twi_driver *driver, twi_gpu_queries *queries, uint32_t first) {
    twi_encoder_outside_pass(driver);
    driver->stamping = queries;
    driver->next_stamp = first;
}

uint32_t twi_driver_end_stamps(twi_driver *driver) {
    twi_encoder_outside_pass(driver);
    driver->stamping = NULL;
    return driver->next_stamp;
}

void twi_driver_resolve(twi_driver *driver, twi_gpu_queries *queries, uint32_t count,
                        twi_gpu_buffer *staging) {
    if (driver->inherited)
        return;
    WGPUCommandEncoder encoder = twi_encoder_outside_pass(driver);
    wgpuCommandEncoderResolveQuerySet(encoder, queries->set, 0, count, queries->resolved, 0);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, queries->resolved, 0, (WGPUBuffer)staging, 0,
                                         count * sizeof(uint64_t));
}

double twi_driver_tick_seconds(twi_driver *driver) {
    return (double)wgpuQueueGetTimestampPeriod(driver->queue) * 1e-9;
}
