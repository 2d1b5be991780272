/* Devices, and the context that owns one. */
#ifndef TENWEFT_CONTEXT_H
#define TENWEFT_CONTEXT_H

#include "core.h"

/* Later versions may add kinds. */
typedef enum tnw_device_kind {
    TNW_DEVICE_DISCRETE_GPU = 0,
    TNW_DEVICE_INTEGRATED_GPU = 1,
    TNW_DEVICE_OTHER_GPU = 2,
    TNW_DEVICE_SOFTWARE_GPU = 3, /* a WebGPU adapter that runs on the processor */
    TNW_DEVICE_CPU = 4
} tnw_device_kind;

/* How WGSL is written for matrix units: each runtime has its own extension. */
typedef enum tnw_matrix_dialect {
    TNW_MATRIX_DIALECT_NONE = 0,
    TNW_MATRIX_DIALECT_NAGA = 1, /* wgpu_cooperative_matrix */
    TNW_MATRIX_DIALECT_DAWN = 2  /* chromium_experimental_subgroup_matrix */
} tnw_matrix_dialect;

/* A report that the library owns. */
typedef struct tnw_device_info {
    const char *name;
    const char *driver;
    const char *api; /* "Vulkan", "Metal", "D3D12", ... */
    tnw_device_kind kind;
    int index; /* selects this adapter in tnw_options.device */
    uint64_t max_buffer_bytes;
    uint64_t max_binding_bytes;
    uint32_t max_workgroups; /* per axis of a dispatch */
    uint32_t max_invocations;
    uint32_t max_workgroup_bytes;
    uint32_t max_storage_buffers;
    /* A GPU's multiprocessors, and the memory of all the workgroups on one; 0 if unknown. */
    uint32_t cores, core_workgroup_bytes;
    bool has_f16;
    bool has_subgroups;
    bool has_timestamps;
    bool
        converts_halves; /* its own conversions to and from f16 proved exact, so kernels use them */
    /* Whether f16 products run on matrix units; if not, `matrix_note` says why. A unit multiplies
     * [m, k] by [k, n] in f16, and sums in f32. */
    bool has_matrix_units;
    const char *matrix_note;
    tnw_matrix_dialect matrix_dialect;
    uint32_t matrix_m, matrix_n, matrix_k;
    uint32_t min_subgroup_size, max_subgroup_size; /* 0 if unknown */
    const char *runtime; /* natively "wgpu" or "wgpu-native"; "" on the CPU and in JavaScript */
} tnw_device_info;

/* The WebGPU adapters of this machine, probed without opening any. An empty list is no error. */
typedef struct tnw_device_list tnw_device_list;
TNW_API tnw_device_list *tnw_list_devices(void);
TNW_API const char *tnw_device_list_error(const tnw_device_list *list); /* NULL if none */
TNW_API int tnw_device_list_count(const tnw_device_list *list);
TNW_API const tnw_device_info *tnw_device_list_at(const tnw_device_list *list, int index);
TNW_API void tnw_device_list_free(tnw_device_list *list);

typedef enum tnw_power { TNW_POWER_DEFAULT = 0, TNW_POWER_HIGH = 1, TNW_POWER_LOW = 2 } tnw_power;

/* Start from TNW_OPTIONS_INIT. */
typedef struct tnw_options {
    /* "auto" (a hardware GPU, else the CPU), "gpu" (a software adapter if there is no other),
     * "cpu", an adapter's index, or part of its name in any case. NULL follows TENWEFT_DEVICE, else
     * "auto". */
    const char *device;
    tnw_power power;
    /* Caps on a GPU's limits; 0 sets none. */
    uint64_t max_buffer_bytes;
    uint64_t max_binding_bytes;
    uint32_t max_workgroups;
    uint32_t max_invocations;
    uint32_t max_workgroup_bytes;
    uint32_t max_storage_buffers;
    /* For the CPU, up to 1024. 0 follows TENWEFT_THREADS, else the processors that may be used. */
    int threads;
    /* "auto"; "portable" (WebGPU's default limits, no optional features); "mobile" (low power, 128
     * invocations, 16 KiB of workgroup memory, a small pool); or "desktop" (high performance, the
     * adapter's full limits, a large pool). NULL follows TENWEFT_PRESET. A cap above that is not 0
     * replaces the preset's; one that is 0 follows TENWEFT_MAX_BUFFER_BYTES and so on. */
    const char *preset;
} tnw_options;
#define TNW_OPTIONS_INIT {NULL, TNW_POWER_DEFAULT, 0, 0, 0, 0, 0, 0, 0, NULL}

/* Opens a device. Check tnw_context_status; close the context even if it failed. */
TNW_API tnw_context *tnw_open(const tnw_options *options);

/* Sets `*ctx` at once. The context is ready for use when the future completes. */
TNW_API tnw_future *tnw_open_async(const tnw_options *options, tnw_context **ctx);

/* Ends open scopes and completes pending futures. The device goes when the last tensor has. */
TNW_API void tnw_close(tnw_context *ctx);

/* TNW_OK, unless the context failed to open or lost its device. */
TNW_API tnw_status tnw_context_status(const tnw_context *ctx);

/* The message of the latest failure, or "". Valid until the next call on the context. */
TNW_API const char *tnw_last_error(const tnw_context *ctx);

/* The device, with the limits in force; NULL if the context did not open. */
TNW_API const tnw_device_info *tnw_context_device(const tnw_context *ctx);

/* Completes when all work evaluated so far has finished on the device. */
TNW_API tnw_status tnw_synchronize(tnw_context *ctx);
TNW_API tnw_future *tnw_synchronize_async(tnw_context *ctx);

/* Has long evaluations, runs, reads, synchronizes and tuning call `should_stop`, on the calling
 * thread, at most every 20 ms. If it gives true, the call fails with TNW_ERROR_INTERRUPTED, changes
 * nothing, and can be tried again. A call that has begun to update a variable in place runs to its
 * end. `should_stop` must not use the context. NULL removes it. */
TNW_API void tnw_set_interrupt(tnw_context *ctx, bool (*should_stop)(void *user), void *user);

/* A report that the context owns and keeps current. */
typedef struct tnw_stats {
    uint64_t dispatches;
    uint64_t submits;
    uint64_t compiles;
    uint64_t cache_hits;
    uint64_t cache_misses;
    uint64_t tuning_trials;
    uint64_t allocations; /* buffers made by the device */
    uint64_t pool_reuses;
    uint64_t bytes_uploaded;
    uint64_t bytes_downloaded;
    uint64_t bytes_live; /* in buffers that are in use */
    uint64_t bytes_peak;
    uint64_t cached_pipelines;
    uint64_t pooled_buffers;
    uint64_t tuned_entries;
    uint64_t memory_budget; /* 0 for none */
} tnw_stats;
TNW_API const tnw_stats *tnw_context_stats(const tnw_context *ctx);

/* Zeroes the counters, and lowers bytes_peak to bytes_live. */
TNW_API void tnw_reset_stats(tnw_context *ctx);

#endif
