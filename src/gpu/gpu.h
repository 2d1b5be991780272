/* The GPU back end. */
#ifndef TWI_GPU_GPU_H
#define TWI_GPU_GPU_H

#include "base/map.h"
#include "gpu/driver/driver.h"
#include "gpu/memory/storage.h"
#include "gpu/timing/pace.h"
#include "wgsl/spec.h"

typedef struct twi_gpu twi_gpu;

typedef struct twi_pipeline {
    size_t refs;              /* the cache's, and each launch's */
    twi_gpu_pipeline *handle; /* NULL until it is compiled */
    twi_shader *shader;       /* a copy, kept until then */
    struct twi_pipeline *older, *newer;
    size_t key_length;
    char key[];
} twi_pipeline;

typedef struct twi_cache {
    twi_map by_key;
    twi_pipeline *oldest, *newest;
    size_t capacity;
} twi_cache;

enum { TWI_PARAMS_BYTES = 64 * 1024 };

/* The work recorded since the last submit. */
typedef struct twi_batch {
    uint64_t number;
    twi_gpu_buffer *params_buffer;
    uint32_t params[TWI_PARAMS_BYTES / 4];
    size_t params_bytes;
    int commands;
    int64_t staged_bytes; /* that the runtime holds for writes */
    twi_cost cost;
    double busy_until; /* by the guesses, with the work submitted */
} twi_batch;

struct twi_gpu {
    twi_backend base;
    twi_driver *driver;
    bool is_twin; /* and so only borrows the driver */
    twi_done opened;
    twi_pool tensors, staging;
    uint64_t storage_count;
    twi_cache cache;
    twi_batch batch;
    twi_pace pace;
    twi_done finishing; /* a wait for the batches up to `finishing_batch`, which times them */
    uint64_t finishing_batch;
    /* If set, may change the variant that a kernel gets. */
    void (*choose)(void *user, const twi_kernel *kernel, twi_variant *variant);
    void *choose_user;
    struct twi_tuner *tuner;
    struct twi_timer *timer;
};

static inline twi_gpu *twi_gpu_of(twi_backend *backend) { return (twi_gpu *)backend; }

/* ---- gpu.c ---- */

/* Sets `*backend` at once, unless out of memory. It is open when `done` is called without error.
 * Gives false, and does neither, if the device is "auto" and there is no hardware GPU. */
bool twi_gpu_open(const tnw_options *options, twi_backend **backend, twi_done done);

/* Opens the back end on the caller's device. Sets `*backend` if there is one to close, even on
 * failure. */
tnw_status twi_gpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                         twi_backend **backend, twi_error *error);

/* A second back end on the same device, with counters, pools and a cache of its own, and no tuner.
 * It is for one small evaluation, which must be submitted before the owner is used again. */
tnw_status twi_gpu_open_twin(twi_gpu *gpu, twi_gpu **out, twi_error *error);

/* ---- choice.c ---- */

bool twi_has_hardware(const twi_adapter *adapters, int count);

/* The adapter that the options ask for, with the limits to open it with. */
tnw_status twi_choose_adapter(const twi_adapter *adapters, int count, const tnw_options *options,
                              tnw_device_info *chosen, twi_error *error);

/* ---- storage.c ---- */

void twi_gpu_init_pools(twi_gpu *gpu);

/* ---- cache.c ---- */

/* A reference to the pipeline with this key, or NULL. */
twi_pipeline *twi_cache_find(twi_gpu *gpu, const void *key, size_t length);

/* Both cache a new pipeline, and give a reference to it. The first leaves it for a later
 * twi_compile_pipelines. The second compiles it now, and caches nothing if that fails. */
tnw_status twi_cache_add(twi_gpu *gpu, const void *key, size_t length, const twi_shader *shader,
                         twi_pipeline **out, twi_error *error);
tnw_status twi_cache_compile(twi_gpu *gpu, const void *key, size_t length, const twi_shader *shader,
                             twi_pipeline **out, twi_error *error);

/* Compiles distinct pipelines as one batch. After a failure, some may be left uncompiled. */
tnw_status twi_compile_pipelines(twi_gpu *gpu, twi_pipeline *const *pipelines, size_t count,
                                 twi_error *error);

void twi_pipeline_release(twi_gpu *gpu, twi_pipeline *pipeline);
void twi_cache_trim(twi_gpu *gpu, size_t most);

/* ---- batch.c ---- */

tnw_status twi_batch_submit(twi_gpu *gpu, twi_error *error);

/* Records a dispatch with its own copy of the uniform's words. If much is queued it waits first,
 * and may be interrupted. */
tnw_status twi_batch_dispatch(twi_gpu *gpu, twi_pipeline *pipeline, twi_gpu_bindings *bindings,
                              const uint32_t *params, size_t words, const uint32_t groups[3],
                              const twi_cost *cost, twi_error *error);
tnw_status twi_gpu_start(twi_backend *backend, twi_error *error);
void twi_gpu_finish(twi_backend *backend, twi_done done);

/* ---- transfer.c ---- */

tnw_status twi_gpu_write(twi_backend *backend, twi_storage *base, int64_t offset, const void *data,
                         size_t bytes, twi_error *error);
void twi_gpu_read(twi_backend *backend, twi_storage *storage, void *out, size_t bytes,
                  twi_done done);

/* ---- prepare.c and launch.c ---- */

int64_t twi_gpu_splits(twi_backend *backend, const twi_kernel *kernel);
tnw_status twi_gpu_prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **out,
                           twi_error *error);
tnw_status twi_gpu_run(twi_backend *backend, twi_launch *launch, twi_storage *const *buffers,
                       twi_error *error);
void twi_gpu_discard(twi_backend *backend, twi_launch *launch);
tnw_status twi_gpu_describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                            twi_error *error);

#endif
