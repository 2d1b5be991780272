/* What the files of the native driver share. */
#ifndef TWI_GPU_DRIVER_NATIVE_NATIVE_H
#define TWI_GPU_DRIVER_NATIVE_NATIVE_H

#include "base/system/fork.h"
#include "gpu/driver/driver.h"

#include <webgpu.h>
#include <wgpu.h>

enum { TWI_MAX_ADAPTERS = 16, TWI_MAX_BINDINGS = 64, TWI_SUBMITS_IN_FLIGHT = 8 };

struct twi_gpu_pipeline {
    WGPUComputePipeline pipeline;
    WGPUBindGroupLayout layout;
    bool has_params;
};

/* A call back that is owed. The runtime only marks it ready, as it may do that inside any call. */
typedef struct twi_waiter {
    twi_done done;
    WGPUSubmissionIndex submission;
    WGPUBuffer staging; /* or NULL */
    void *out;
    size_t bytes;
    bool ready, failed, withdrawn;
    struct twi_waiter *next;
} twi_waiter;

struct twi_driver {
    twi_error *failure;
    WGPUInstance instance;
    WGPUAdapter handles[TWI_MAX_ADAPTERS];
    twi_adapter adapters[TWI_MAX_ADAPTERS];
    int adapter_count;
    WGPUDevice device;
    WGPUQueue queue;
    WGPUCommandEncoder encoder;
    WGPUComputePassEncoder pass;
    twi_gpu_queries *stamping; /* where new passes write timestamps, or NULL */
    uint32_t next_stamp;
    WGPUSubmissionIndex recent[TWI_SUBMITS_IN_FLIGHT];
    uint64_t submit_count;
    twi_waiter *waiters; /* oldest first */
    twi_fork_watcher fork_watcher;
    bool inherited; /* by a forked child, which must not call the runtime, even to release */
};

static inline int twi_view_length(WGPUStringView view) { return view.data ? (int)view.length : 0; }

/* Ends the open pass, if any. */
WGPUCommandEncoder twi_encoder_outside_pass(twi_driver *driver);

/* Begins a pass, with timestamps if they are wanted. */
WGPUComputePassEncoder twi_begin_pass(twi_driver *driver);

/* A driver that is open on the caller's device; its one adapter has the device's limits. */
tnw_status twi_driver_adopt(WGPUAdapter adapter, WGPUDevice device, twi_driver **out,
                            twi_error *failure);

/* Errors of the calls between these two end up in `error`, rather than aborting the process. */
void twi_catch_errors(twi_driver *driver);
tnw_status twi_caught_errors(twi_driver *driver, twi_error *error);

/* ---- fork.c ---- */

extern const twi_error twi_inherited_gpu;

static inline tnw_status twi_refuse_inherited(twi_error *error) {
    *error = twi_inherited_gpu;
    return TNW_ERROR_DEVICE;
}

/* Comes before the runtime is started. Fails in a child that was forked after that. */
tnw_status twi_claim_runtime(twi_error *error);

/* Has a fork mark the driver as inherited, and its device as lost. */
void twi_driver_watch_forks(twi_driver *driver);

#endif
