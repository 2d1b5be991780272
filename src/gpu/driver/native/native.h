/* The native driver, over either runtime: what its files share. */
#ifndef TWI_GPU_DRIVER_NATIVE_NATIVE_H
#define TWI_GPU_DRIVER_NATIVE_NATIVE_H

#include "base/system/fork.h"
#include "base/text.h"
#include "gpu/driver/native/runtime.h"

enum { TWI_SUBMITS_IN_FLIGHT = 8, TWI_DISK_CACHE_BYTES = 32 << 20 };

/* What a twi_gpu_pipeline is in this driver. */
typedef struct twi_native_pipeline {
    void *pipeline, *layout;
    bool has_params;
} twi_native_pipeline;

/* What a twi_gpu_queries is. */
typedef struct twi_native_queries {
    void *set;
    twi_gpu_buffer *resolved; /* a buffer that can be mapped cannot be resolved into */
    uint32_t count;
} twi_native_queries;

typedef struct twi_disk_cache {
    bool is_wanted, is_on;
    twi_text path;
    uint64_t key; /* of all that the compiled code depends on */
    size_t saved_bytes;
    double unsaved_seconds,
        save_seconds; /* of the compiles since the last save, and of that save */
} twi_disk_cache;

typedef struct twi_native {
    twi_driver base;
    twi_driver_ops ops; /* with interop only where the runtime has it */
    twi_runtime_ops api;
    twi_runtime *runtime;
    twi_adapter adapters[TWI_MAX_ADAPTERS];
    bool can_cache[TWI_MAX_ADAPTERS];
    twi_disk_cache disk_cache;
    void *encoder, *pass;
    twi_native_queries *stamping; /* where new passes write timestamps, or NULL */
    uint32_t next_stamp;
    uint64_t recent[TWI_SUBMITS_IN_FLIGHT], submit_count;
    struct twi_waiter *waiters;   /* oldest first */
    struct twi_waiter *abandoned; /* failed, though the runtime may yet raise their signals */
    twi_fork_watcher fork_watcher;
    bool inherited; /* by a forked child, which must not call the runtime, even to release */
} twi_native;

static inline twi_native *twi_native_of(twi_driver *driver) { return (twi_native *)driver; }

/* A function that has no comment below is the entry of that name in twi_driver_ops. */

/* ---- runtimes.c ---- */

typedef enum twi_runtime_kind { TWI_RUNTIME_WGPU, TWI_RUNTIME_WGPU_NATIVE } twi_runtime_kind;

extern const char *const twi_runtime_names[2];

/* Loads the runtime that TENWEFT_RUNTIME names, else the first that is installed;
 * TNW_ERROR_UNSUPPORTED if there is none. */
tnw_status twi_load_runtime(twi_runtime_kind *kind, twi_runtime_ops *api, twi_error *error);

/* ---- device.c ---- */

tnw_status twi_native_create(twi_driver **out, twi_error *failure);
tnw_status twi_native_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                            twi_driver **out, twi_error *failure);
void twi_native_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done);
void twi_native_destroy(twi_driver *driver);

/* Errors of the calls between these two end up in `error`. The first fails in a forked child, and
 * the second must then not be called. */
tnw_status twi_catch_errors(twi_native *native, twi_error *error);
tnw_status twi_caught_errors(twi_native *native, twi_error *error);

void twi_release_object(twi_native *native, twi_object_kind kind, void *object); /* or NULL */

/* ---- adapters.c ---- */

void twi_describe_adapters(twi_native *native, twi_runtime_kind kind);
twi_abilities twi_abilities_of(const tnw_device_info *info);

/* ---- commands.c ---- */

/* The encoder that is recording, after it has ended the open pass, if any. */
void *twi_encoder_outside_pass(twi_native *native);

void twi_discard_recording(twi_native *native);

/* ---- pipelines.c ---- */

tnw_status twi_native_create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                       twi_interrupt *interrupt, twi_error *error);
void twi_native_release_pipeline(twi_driver *driver, twi_gpu_pipeline *handle);

/* ---- disk_cache.c ---- */

void twi_open_disk_cache(twi_native *native, const tnw_device_info *device);
void twi_note_compiles(twi_native *native, double seconds);
void twi_close_disk_cache(twi_native *native); /* also if it was never opened */

/* ---- queries.c ---- */

tnw_status twi_native_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **handle,
                                     twi_error *error);
void twi_native_release_queries(twi_driver *driver, twi_gpu_queries *handle);
void twi_native_begin_stamps(twi_driver *driver, twi_gpu_queries *handle, uint32_t first);
uint32_t twi_native_end_stamps(twi_driver *driver);
void twi_native_resolve(twi_driver *driver, twi_gpu_queries *handle, uint32_t count,
                        twi_gpu_buffer *staging);
double twi_native_tick_seconds(twi_driver *driver);

/* Begins a pass, with timestamps if they are wanted. */
void *twi_begin_pass(twi_native *native);

/* ---- waits.c ---- */

void twi_native_download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                         twi_done done);
void twi_native_when_idle(twi_driver *driver, twi_done done);
void twi_native_poll(twi_driver *driver, bool wait);
void twi_native_await(twi_driver *driver, uint64_t behind);
void twi_native_withdraw(twi_driver *driver, const void *out, size_t bytes);

/* For when the runtime is gone. */
void twi_free_abandoned(twi_native *native);

/* ---- fork.c ---- */

extern const twi_error twi_inherited_gpu;

/* Call this before loading a runtime. In a child that was forked after an earlier call, it gives
 * TNW_ERROR_UNSUPPORTED. */
tnw_status twi_claim_runtime(twi_error *error);

/* Makes a fork mark the child's copy of the driver as inherited, and its device as lost. */
void twi_native_watch_forks(twi_native *native);

/* In a child, NVIDIA's exit handler joins threads that are not there, and frees what the parent
 * still uses. After this call, a child ends just before that handler would run. */
void twi_guard_childrens_exits(void);

#endif
