/* All that the GPU back end asks of a WebGPU runtime.
 *
 * Dispatches and copies are recorded, and run in order from the next submit. A handle may be
 * released while recorded work still uses it. */
#ifndef TWI_GPU_DRIVER_DRIVER_H
#define TWI_GPU_DRIVER_DRIVER_H

#include "plan/backend.h"

#include <string.h>

typedef struct twi_driver twi_driver;
typedef struct twi_gpu_buffer twi_gpu_buffer;
typedef struct twi_gpu_pipeline twi_gpu_pipeline;
typedef struct twi_gpu_bindings twi_gpu_bindings;
typedef struct twi_gpu_queries twi_gpu_queries;

typedef struct twi_adapter {
    tnw_device_info info; /* its strings point below, so an adapter is not to be copied */
    char name[256], driver[256];
} twi_adapter;

/* The invocations of a workgroup that any pipeline can have. On Metal one that needs many registers
 * allows fewer than the device's limit, and the runtime skips its dispatches without a word. */
static inline uint32_t twi_dependable_invocations(const char *api, uint32_t limit) {
    return limit > 256 && !strcmp(api, "Metal") ? 256 : limit;
}

/* Whether this process was forked from one that had started the runtime. Only natively. */
bool twi_runtime_is_inherited(void);

/* Finds the adapters. `failure` is set if the device is lost later. */
tnw_status twi_driver_create(twi_driver **out, twi_error *failure);
const twi_adapter *twi_driver_adapters(const twi_driver *driver, int *count);

/* Opens an adapter with the limits and features in `wanted`. */
void twi_driver_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done);
void twi_driver_destroy(twi_driver *driver);

typedef enum twi_usage { TWI_USAGE_STORAGE, TWI_USAGE_UNIFORM, TWI_USAGE_STAGING } twi_usage;

tnw_status twi_driver_create_buffer(twi_driver *driver, twi_usage usage, int64_t bytes,
                                    twi_gpu_buffer **buffer, twi_error *error);
void twi_driver_release_buffer(twi_driver *driver, twi_gpu_buffer *buffer);

/* Only where errors come late: the buffer is to hold something new, so the failures of its past no
 * longer count. True if its memory was replaced, and its bindings are stale. */
bool twi_driver_renew_buffer(twi_driver *driver, twi_gpu_buffer *buffer);

typedef enum twi_binding_kind {
    TWI_BIND_PARAMS, /* a uniform, at an offset given with each dispatch */
    TWI_BIND_READ,
    TWI_BIND_WRITE
} twi_binding_kind;

typedef struct twi_shader {
    const char *source, *entry;
    const uint8_t *kinds; /* of bindings 0, 1, ... */
    int binding_count;
    bool trusted; /* its indices are in range by construction, so run-time checks may go */
} twi_shader;

typedef struct twi_compile_job {
    const twi_shader *shader;
    twi_gpu_pipeline *pipeline; /* NULL until it is compiled */
} twi_compile_job;

/* Compiles the shaders at the same time. The error is that of the first one that fails. Even after
 * an error or an interrupt, the caller owns each pipeline that was set. */
tnw_status twi_driver_create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                       twi_interrupt *interrupt, twi_error *error);
void twi_driver_release_pipeline(twi_driver *driver, twi_gpu_pipeline *pipeline);

typedef struct twi_window {
    twi_gpu_buffer *buffer;
    int64_t offset, bytes;
} twi_window;

tnw_status twi_driver_create_bindings(twi_driver *driver, twi_gpu_pipeline *pipeline,
                                      const twi_window *windows, int count,
                                      twi_gpu_bindings **bindings, twi_error *error);
void twi_driver_release_bindings(twi_driver *driver, twi_gpu_bindings *bindings);

/* Takes effect before the next submit: ahead of work that is recorded but not yet submitted. */
tnw_status twi_driver_write(twi_driver *driver, twi_window to, const void *data, twi_error *error);

void twi_driver_dispatch(twi_driver *driver, twi_gpu_pipeline *pipeline, twi_gpu_bindings *bindings,
                         uint32_t params_offset, const uint32_t groups[3]);
void twi_driver_copy(twi_driver *driver, twi_window from, twi_gpu_buffer *to, int64_t to_offset);

/* Room for `count` timestamps. The device must have that feature. */
tnw_status twi_driver_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **queries,
                                     twi_error *error);
void twi_driver_release_queries(twi_driver *driver, twi_gpu_queries *queries);

/* Dispatches between these two get passes of their own, and each pass writes a pair of timestamps,
 * from `first` on. The end gives the next index, which is past the count if some did not fit. */
void twi_driver_begin_stamps(twi_driver *driver, twi_gpu_queries *queries, uint32_t first);
uint32_t twi_driver_end_stamps(twi_driver *driver);

/* Records a copy of the first timestamps to a staging buffer, as 64-bit counts of ticks. */
void twi_driver_resolve(twi_driver *driver, twi_gpu_queries *queries, uint32_t count,
                        twi_gpu_buffer *staging);
double twi_driver_tick_seconds(twi_driver *driver);

/* Failing loses the device, as results that the graph counts on were never worked out. */
tnw_status twi_driver_submit(twi_driver *driver);

/* Once submitted work is done, copies the start of a staging buffer to `out`. */
void twi_driver_download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                         twi_done done);
void twi_driver_when_idle(twi_driver *driver, twi_done done);

/* Only natively. The one blocks until all submits but the latest `behind` have run, and calls
 * nothing back. The other has the pending downloads into this memory fail without writing. */
void twi_driver_await(twi_driver *driver, uint64_t behind);
void twi_driver_withdraw(twi_driver *driver, const void *out, size_t bytes);

/* Makes the calls back that are due; with `wait`, at least one if any is pending. */
void twi_driver_poll(twi_driver *driver, bool wait);

#endif
