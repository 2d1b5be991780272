/* Timestamp queries. */
#include "gpu/driver/wgpu/internal.h"

#include <stdlib.h>

/* What a twi_gpu_queries is in this driver. */
typedef struct twi_wgpu_queries {
    WGPUQuerySet set;
    WGPUBuffer resolved; /* a buffer that can be mapped cannot be resolved into */
    uint32_t count;
} twi_wgpu_queries;

tnw_status twi_wgpu_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **handle,
                                   twi_error *error) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (wgpu->inherited)
        return twi_refuse_inherited(error);
    twi_wgpu_queries *made = calloc(1, sizeof *made);
    if (!made)
        return twi_out_of_memory(error);
    WGPUQuerySetDescriptor set = {.type = WGPUQueryType_Timestamp, .count = count};
    WGPUBufferDescriptor buffer = {.usage = WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc,
                                   .size = count * sizeof(uint64_t)};
    twi_catch_errors(wgpu);
    *made = (twi_wgpu_queries){wgpu->api.DeviceCreateQuerySet(wgpu->device, &set),
                               wgpu->api.DeviceCreateBuffer(wgpu->device, &buffer), count};
    tnw_status status = twi_caught_errors(wgpu, error);
    if (status == TNW_OK)
        *handle = (twi_gpu_queries *)made;
    else
        twi_wgpu_release_queries(driver, (twi_gpu_queries *)made);
    return status;
}

void twi_wgpu_release_queries(twi_driver *driver, twi_gpu_queries *handle) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_wgpu_queries *queries = (twi_wgpu_queries *)handle;
    if (queries->set && !wgpu->inherited)
        wgpu->api.QuerySetRelease(queries->set);
    if (queries->resolved && !wgpu->inherited)
        wgpu->api.BufferRelease(queries->resolved);
    free(queries);
}

WGPUComputePassEncoder twi_begin_pass(twi_wgpu *wgpu) {
    WGPUComputePassDescriptor descriptor = {0};
    WGPUPassTimestampWrites writes;
    if (wgpu->stamping) {
        uint32_t first = wgpu->next_stamp;
        writes = (WGPUPassTimestampWrites){NULL, wgpu->stamping->set, first, first + 1};
        wgpu->next_stamp += 2;
        if (wgpu->next_stamp <= wgpu->stamping->count)
            descriptor.timestampWrites = &writes;
    }
    return wgpu->api.CommandEncoderBeginComputePass(twi_encoder_outside_pass(wgpu), &descriptor);
}

void twi_wgpu_begin_stamps(twi_driver *driver, twi_gpu_queries *handle, uint32_t first) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_encoder_outside_pass(wgpu);
    wgpu->stamping = (twi_wgpu_queries *)handle;
    wgpu->next_stamp = first;
}

uint32_t twi_wgpu_end_stamps(twi_driver *driver) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_encoder_outside_pass(wgpu);
    wgpu->stamping = NULL;
    return wgpu->next_stamp;
}

void twi_wgpu_resolve(twi_driver *driver, twi_gpu_queries *handle, uint32_t count,
                      twi_gpu_buffer *staging) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_wgpu_queries *queries = (twi_wgpu_queries *)handle;
    if (wgpu->inherited)
        return;
    WGPUCommandEncoder encoder = twi_encoder_outside_pass(wgpu);
    wgpu->api.CommandEncoderResolveQuerySet(encoder, queries->set, 0, count, queries->resolved, 0);
    wgpu->api.CommandEncoderCopyBufferToBuffer(encoder, queries->resolved, 0, (WGPUBuffer)staging,
                                               0, count * sizeof(uint64_t));
}

double twi_wgpu_tick_seconds(twi_driver *driver) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    return (double)wgpu->api.QueueGetTimestampPeriod(wgpu->queue) * 1e-9;
}
