/* The driver over wgpu-native: what its files share. */
#ifndef TWI_GPU_DRIVER_WGPU_INTERNAL_H
#define TWI_GPU_DRIVER_WGPU_INTERNAL_H

#include "base/system/fork.h"
#include "gpu/driver/driver.h"
#include "gpu/driver/wgpu/functions.h"

enum { TWI_MAX_ADAPTERS = 16, TWI_MAX_BINDINGS = 64, TWI_SUBMITS_IN_FLIGHT = 8 };

/* What a twi_gpu_pipeline is in this driver. */
typedef struct twi_wgpu_pipeline {
    WGPUComputePipeline pipeline;
    WGPUBindGroupLayout layout;
    bool has_params;
} twi_wgpu_pipeline;

typedef struct twi_wgpu {
    twi_driver base;
    twi_wgpu_functions api;
    WGPUInstance instance;
    WGPUAdapter handles[TWI_MAX_ADAPTERS];
    twi_adapter adapters[TWI_MAX_ADAPTERS];
    WGPUDevice device;
    WGPUQueue queue;
    WGPUCommandEncoder encoder;
    WGPUComputePassEncoder pass;
    struct twi_wgpu_queries *stamping; /* where new passes write timestamps, or NULL */
    uint32_t next_stamp;
    WGPUSubmissionIndex recent[TWI_SUBMITS_IN_FLIGHT];
    uint64_t submit_count;
    struct twi_waiter *waiters; /* oldest first */
    twi_fork_watcher fork_watcher;
    bool inherited; /* by a forked child, which must not call the runtime, even to release */
} twi_wgpu;

static inline twi_wgpu *twi_wgpu_of(twi_driver *driver) { return (twi_wgpu *)driver; }
static inline int twi_view_length(WGPUStringView view) { return view.data ? (int)view.length : 0; }

/* A function that has no comment below is the entry of that name in twi_driver_ops. */

/* ---- device.c ---- */

tnw_status twi_wgpu_create(twi_driver **out, twi_error *failure);
tnw_status twi_wgpu_adopt(WGPUAdapter adapter, WGPUDevice device, twi_driver **out,
                          twi_error *failure);
void twi_wgpu_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done);
void twi_wgpu_destroy(twi_driver *driver);

/* Errors of the calls between these two end up in `error`, rather than aborting the process. */
void twi_catch_errors(twi_wgpu *wgpu);
tnw_status twi_caught_errors(twi_wgpu *wgpu, twi_error *error);

/* ---- commands.c ---- */

/* The encoder that is recording, after it has ended the open pass, if any. */
WGPUCommandEncoder twi_encoder_outside_pass(twi_wgpu *wgpu);

/* ---- pipelines.c ---- */

tnw_status twi_wgpu_create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                     twi_interrupt *interrupt, twi_error *error);
void twi_wgpu_release_pipeline(twi_driver *driver, twi_gpu_pipeline *handle);

/* ---- queries.c ---- */

tnw_status twi_wgpu_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **handle,
                                   twi_error *error);
void twi_wgpu_release_queries(twi_driver *driver, twi_gpu_queries *handle);
void twi_wgpu_begin_stamps(twi_driver *driver, twi_gpu_queries *handle, uint32_t first);
uint32_t twi_wgpu_end_stamps(twi_driver *driver);
void twi_wgpu_resolve(twi_driver *driver, twi_gpu_queries *handle, uint32_t count,
                      twi_gpu_buffer *staging);
double twi_wgpu_tick_seconds(twi_driver *driver);

/* Begins a pass, with timestamps if they are wanted. */
WGPUComputePassEncoder twi_begin_pass(twi_wgpu *wgpu);

/* ---- fork.c ---- */

extern const twi_error twi_inherited_gpu;

static inline tnw_status twi_refuse_inherited(twi_error *error) {
    *error = twi_inherited_gpu;
    return TNW_ERROR_DEVICE;
}

/* Call this before loading the runtime. In a child that was forked after an earlier call, it gives
 * TNW_ERROR_UNSUPPORTED. */
tnw_status twi_claim_runtime(twi_error *error);

/* Makes a fork mark the child's copy of the driver as inherited, and its device as lost. */
void twi_wgpu_watch_forks(twi_wgpu *wgpu);

#endif
