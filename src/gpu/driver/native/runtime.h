/* What the native driver asks of a runtime: WebGPU's own calls, cut down to what computing needs.
 * `../wgpu` makes them over wgpu-native, and the crate in runtime/ over wgpu. The crate repeats
 * these types and the order of the table, so a change here needs one there, and a new version. */
#ifndef TWI_GPU_DRIVER_NATIVE_RUNTIME_H
#define TWI_GPU_DRIVER_NATIVE_RUNTIME_H

#include "gpu/driver/driver.h"

enum { TWI_RUNTIME_VERSION = 2, TWI_MAX_ADAPTERS = 16, TWI_MAX_MATRIX_SHAPES = 16 };

typedef struct twi_runtime twi_runtime;

typedef enum twi_fault { TWI_FAULT_MEMORY, TWI_FAULT_REFUSAL, TWI_FAULT_HOST_MEMORY } twi_fault;

/* It may be called on any thread that is in a function of the table. */
typedef struct twi_listener {
    void (*hear)(void *user, twi_fault, const char *text, size_t length);
    void *user;
} twi_listener;

/* Is lent bytes for the time of the call. */
typedef void (*twi_sink)(void *user, const void *data, size_t bytes);

/* The runtime raises it inside any of its functions. */
typedef struct twi_signal {
    bool ready, failed;
} twi_signal;

typedef enum twi_feature {
    TWI_FEATURE_F16 = 1,
    TWI_FEATURE_SUBGROUPS = 2,
    TWI_FEATURE_TIMESTAMPS = 4,
    TWI_FEATURE_MATRICES = 8,
    TWI_FEATURE_CACHE = 16,
    TWI_FEATURE_COMPUTE_QUEUE = 32 /* one that cannot draw */
} twi_feature;

typedef struct twi_abilities {
    uint64_t max_buffer_bytes, max_binding_bytes;
    uint32_t max_workgroups, max_invocations, max_workgroup_bytes, max_storage_buffers;
    uint32_t features;
} twi_abilities;

typedef enum twi_api { TWI_API_OTHER, TWI_API_VULKAN, TWI_API_METAL, TWI_API_D3D12 } twi_api;

typedef struct twi_adapter_facts {
    char name[256], driver[256];
    twi_api api;
    tnw_device_kind kind;
    twi_abilities abilities;
    uint32_t min_subgroup_size, max_subgroup_size;
    uint32_t matrix_shapes[TWI_MAX_MATRIX_SHAPES][3]; /* m, n, k, with f16 operands and f32 sums */
    uint32_t cores;                                   /* 0 if unknown */
} twi_adapter_facts;

/* WebGPU's flags. */
enum {
    TWI_BUFFER_MAP_READ = 0x1,
    TWI_BUFFER_COPY_SRC = 0x4,
    TWI_BUFFER_COPY_DST = 0x8,
    TWI_BUFFER_UNIFORM = 0x40,
    TWI_BUFFER_STORAGE = 0x80,
    TWI_BUFFER_QUERY_RESOLVE = 0x200
};

typedef enum twi_object_kind {
    TWI_OBJECT_BUFFER,
    TWI_OBJECT_LAYOUT,
    TWI_OBJECT_PIPELINE,
    TWI_OBJECT_BINDINGS,
    TWI_OBJECT_QUERY_SET,
    TWI_OBJECT_COMMANDS
} twi_object_kind;

typedef struct twi_runtime_ops {
    /* NULL if it did not start. `on_loss` hears of a lost device, and of errors not caught. */
    twi_runtime *(*create)(twi_listener on_loss);
    /* Fills in zeroed facts; false past the last adapter. */
    bool (*describe)(twi_runtime *, uint32_t index, twi_adapter_facts *);
    void (*open)(twi_runtime *, uint32_t index, const twi_abilities *wanted, twi_listener refusal);
    void (*destroy)(twi_runtime *);

    /* The listener hears of errors between these two, on any thread, the cause first. */
    void (*catch_errors)(twi_runtime *);
    void (*caught_errors)(twi_runtime *, twi_listener);

    /* After an error these give NULL, or an invalid object that is safe to pass on and must be
     * released. Several threads may make layouts and pipelines at once. */
    twi_gpu_buffer *(*create_buffer)(twi_runtime *, uint32_t usage, uint64_t bytes);
    void *(*create_layout)(twi_runtime *, const uint8_t *kinds, size_t count);
    void *(*create_pipeline)(twi_runtime *, void *layout, const char *source, const char *entry,
                             bool trusted);
    twi_gpu_bindings *(*create_bindings)(twi_runtime *, void *layout, const twi_window *,
                                         size_t count);
    void *(*create_query_set)(twi_runtime *, uint32_t count);
    void (*release)(twi_runtime *, twi_object_kind, void *object);

    /* With TWI_FEATURE_CACHE: makes later pipelines use a cache, which starts from nothing or from
     * the undamaged bytes of an earlier read. */
    void (*open_cache)(twi_runtime *, const void *data, size_t bytes);
    void (*read_cache)(twi_runtime *, twi_sink, void *user);

    void (*write)(twi_runtime *, const twi_window *to, const void *data);
    void *(*create_encoder)(twi_runtime *);
    /* With a query set, the pass writes timestamps at `first` and after it. */
    void *(*begin_pass)(twi_runtime *, void *encoder, void *query_set, uint32_t first);
    void (*dispatch)(twi_runtime *, void *pass, void *pipeline, twi_gpu_bindings *,
                     const uint32_t *params_offset, const uint32_t groups[3]);
    void (*end_pass)(twi_runtime *, void *pass); /* releases it */
    void (*copy)(twi_runtime *, void *encoder, const twi_window *from, twi_gpu_buffer *to,
                 uint64_t to_offset);
    void (*resolve)(twi_runtime *, void *encoder, void *query_set, uint32_t count,
                    twi_gpu_buffer *to);
    void *(*finish)(twi_runtime *, void *encoder); /* releases it, and gives commands */
    /* Releases the commands, which must be valid, and gives the submit's number. */
    uint64_t (*submit)(twi_runtime *, void *commands);
    float (*tick_nanoseconds)(twi_runtime *);

    void (*map)(twi_runtime *, twi_gpu_buffer *, uint64_t bytes, twi_signal *);
    /* Lends the mapped bytes first. */
    void (*unmap)(twi_runtime *, twi_gpu_buffer *, uint64_t bytes, twi_sink, void *user);
    void (*when_idle)(twi_runtime *, twi_signal *);
    /* Raises the signals that are due; with `wait`, once that submit has run, or all if it is 0. */
    void (*poll)(twi_runtime *, bool wait, uint64_t submit);
} twi_runtime_ops;

#endif
