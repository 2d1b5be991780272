/* What the files of the native driver share. */
#ifndef TWI_GPU_DRIVER_NATIVE_H
#define TWI_GPU_DRIVER_NATIVE_H

#include "gpu/driver.h"

#include <webgpu.h>
#include <wgpu.h>

enum { TWI_MAX_ADAPTERS = 16, TWI_SUBMITS_IN_FLIGHT = 8 };

/* A call back that is owed. The runtime only marks it ready, as it may do that inside any call. */
typedef struct twi_waiter {
    twi_done done;
    WGPUSubmissionIndex submission;
    WGPUBuffer staging; /* or NULL */
    void *out;
    size_t bytes;
    bool ready, failed;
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

#endif
