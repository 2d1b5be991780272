/* A driver is all that the GPU back end asks of a WebGPU runtime: a table of functions, which is
 * chosen when a device is opened or listed.
 *
 * Dispatches and copies are recorded, and run in order from the next submit. A handle may be
 * released while recorded work still uses it. */
#ifndef TWI_GPU_DRIVER_DRIVER_H
#define TWI_GPU_DRIVER_DRIVER_H

#include "plan/backend.h"

#include <string.h>
#include <tenweft/webgpu.h>

typedef struct twi_driver twi_driver;

/* Handles, which each driver defines for itself. */
typedef struct twi_gpu_buffer twi_gpu_buffer;
typedef struct twi_gpu_pipeline twi_gpu_pipeline;
typedef struct twi_gpu_bindings twi_gpu_bindings;
typedef struct twi_gpu_queries twi_gpu_queries;

typedef struct twi_adapter {
    tnw_device_info info; /* its strings point to the arrays below, so do not copy an adapter */
    char name[256], driver[256];
} twi_adapter;

/* The largest workgroup that every pipeline can run. On Metal, a pipeline that needs many registers
 * allows fewer invocations than the device's limit, and a larger dispatch is silently skipped. */
static inline uint32_t twi_dependable_invocations(const char *api, uint32_t limit) {
    return limit > 256 && !strcmp(api, "Metal") ? 256 : limit;
}

typedef enum twi_usage { TWI_USAGE_STORAGE, TWI_USAGE_UNIFORM, TWI_USAGE_STAGING } twi_usage;

/* A range of a buffer. */
typedef struct twi_window {
    twi_gpu_buffer *buffer;
    int64_t offset, bytes;
} twi_window;

typedef enum twi_binding_kind {
    TWI_BIND_PARAMS, /* a uniform, at an offset given with each dispatch */
    TWI_BIND_READ,
    TWI_BIND_WRITE
} twi_binding_kind;

typedef struct twi_shader {
    const char *source, *entry;
    const uint8_t *kinds; /* the twi_binding_kind of bindings 0, 1, ... */
    int binding_count;
    bool trusted; /* its indices are always in range, so it needs no bounds checks */
} twi_shader;

typedef struct twi_compile_job {
    const twi_shader *shader;
    twi_gpu_pipeline *pipeline; /* NULL until it is compiled */
} twi_compile_job;

typedef struct twi_buffer_info {
    uint64_t size, usage; /* `usage` holds WebGPU's flags */
} twi_buffer_info;

/* Sharing with the caller's own WebGPU code. A driver that offers this uses the caller's kind of
 * buffer handle as its twi_gpu_buffer. */
typedef struct twi_interop_ops {
    /* Like `create`, but the driver is already open on the caller's device, and its one adapter has
     * that device's limits. NULL in a browser, where JavaScript brings the device. */
    tnw_status (*adopt)(struct WGPUAdapterImpl *, struct WGPUDeviceImpl *, twi_driver **,
                        twi_error *failure);
    twi_buffer_info (*buffer_info)(twi_driver *, struct WGPUBufferImpl *);
} twi_interop_ops;

typedef struct twi_driver_ops {
    /* ---- The device ---- */

    /* Loads the runtime and finds its adapters; see twi_driver_create. */
    tnw_status (*create)(twi_driver **, twi_error *failure);
    /* Opens an adapter with the limits and features in `wanted`. */
    void (*open)(twi_driver *, const tnw_device_info *wanted, twi_done);
    void (*destroy)(twi_driver *);

    /* ---- Objects ---- */

    tnw_status (*create_buffer)(twi_driver *, twi_usage, int64_t bytes, twi_gpu_buffer **,
                                twi_error *);
    void (*release_buffer)(twi_driver *, twi_gpu_buffer *);
    /* Clears a buffer's past failures before it is reused. True if its memory was replaced, which
     * makes its bindings stale. NULL if the runtime reports errors at once. */
    bool (*renew_buffer)(twi_driver *, twi_gpu_buffer *);

    /* Compiles the shaders at the same time. The error is that of the first one that fails. Even
     * after an error or an interrupt, the caller owns each pipeline that was set. */
    tnw_status (*create_pipelines)(twi_driver *, twi_compile_job *jobs, size_t count,
                                   twi_interrupt *, twi_error *);
    void (*release_pipeline)(twi_driver *, twi_gpu_pipeline *);

    tnw_status (*create_bindings)(twi_driver *, twi_gpu_pipeline *, const twi_window *windows,
                                  int count, twi_gpu_bindings **, twi_error *);
    void (*release_bindings)(twi_driver *, twi_gpu_bindings *);

    /* ---- Work ---- */

    /* Takes effect ahead of the work that is recorded but not yet submitted. */
    tnw_status (*write)(twi_driver *, twi_window to, const void *data, twi_error *);
    void (*dispatch)(twi_driver *, twi_gpu_pipeline *, twi_gpu_bindings *, uint32_t params_offset,
                     const uint32_t groups[3]);
    /* Asks whether the runtime would accept a dispatch, without running or recording it. NULL if
     * the driver checks each dispatch itself. */
    tnw_status (*validate_dispatch)(twi_driver *, twi_gpu_pipeline *, twi_gpu_bindings *,
                                    twi_error *);
    void (*copy)(twi_driver *, twi_window from, twi_gpu_buffer *to, int64_t to_offset);
    /* A failure loses the device, as the graph already counts on the results of this work. */
    tnw_status (*submit)(twi_driver *);

    /* ---- Timestamps, if the device has that feature ---- */

    tnw_status (*create_queries)(twi_driver *, uint32_t count, twi_gpu_queries **, twi_error *);
    void (*release_queries)(twi_driver *, twi_gpu_queries *);
    /* Dispatches between these two get passes of their own, and each pass writes a pair of
     * timestamps, from index `first` on. The end gives the next index, which is past the count if
     * some did not fit. */
    void (*begin_stamps)(twi_driver *, twi_gpu_queries *, uint32_t first);
    uint32_t (*end_stamps)(twi_driver *);
    /* Records a copy of the first `count` timestamps to a staging buffer, as 64-bit ticks. */
    void (*resolve)(twi_driver *, twi_gpu_queries *, uint32_t count, twi_gpu_buffer *staging);
    double (*tick_seconds)(twi_driver *);

    /* ---- Waiting ---- */

    /* Once submitted work is done, copies the start of a staging buffer to `out`. */
    void (*download)(twi_driver *, twi_gpu_buffer *staging, void *out, size_t bytes, twi_done);
    void (*when_idle)(twi_driver *, twi_done);
    /* Runs the callbacks that are due; with `wait`, at least one if any is pending. */
    void (*poll)(twi_driver *, bool wait);
    /* Blocks until all submits but the latest `behind` have run, and runs no callback. NULL where
     * a thread cannot block. */
    void (*await)(twi_driver *, uint64_t behind);
    /* Makes the pending downloads into this memory fail without writing. NULL where a thread cannot
     * block, as no read is interrupted there. */
    void (*withdraw)(twi_driver *, const void *out, size_t bytes);

    const twi_interop_ops *interop; /* or NULL */
} twi_driver_ops;

/* Each driver's own state begins with this. */
struct twi_driver {
    const twi_driver_ops *ops;
    twi_error *failure; /* the driver sets it when the device is lost */
    twi_adapter *adapters;
    int adapter_count;
};

/* A build has those of them that driver.c lists. */
extern const twi_driver_ops twi_native_driver, twi_web_driver;

/* Creates the first driver whose runtime this process can use; TNW_ERROR_UNSUPPORTED if there is
 * none. After another error there may still be a driver to destroy. */
tnw_status twi_driver_create(twi_driver **out, twi_error *failure);

/* Creates a driver that is open on the caller's device. */
tnw_status twi_driver_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                            twi_driver **out, twi_error *failure);

void twi_driver_destroy(twi_driver *driver); /* NULL is allowed */

/* `why` must be static. */
void twi_turn_off_matrix_units(tnw_device_info *info, const char *why);

/* Reads a variable of the environment that is 1, as by default, or 0. */
tnw_status twi_read_switch(const char *name, bool *on, twi_error *error);

#endif
