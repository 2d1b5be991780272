/* Users' kernels on the GPU. */
#ifndef TWI_GPU_CUSTOM_CUSTOM_H
#define TWI_GPU_CUSTOM_CUSTOM_H

#include "gpu/gpu.h"
#include "kernels/custom/shader.h"

enum { TWI_WORKGROUP_SIZES = 11 }; /* the powers of two up to 1024 */

typedef struct twi_custom {
    twi_user_shader shader;
    /* By the logarithm of the workgroup size; held, so that eviction costs no compile. */
    twi_pipeline *pipelines[TWI_WORKGROUP_SIZES];
    int64_t enough[TWI_MAX_CALL_TENSORS]; /* binding sizes that the shader is known to accept */
} twi_custom;

typedef struct twi_custom_call {
    twi_call base;
    twi_custom *custom;
    int64_t bytes[TWI_MAX_CALL_TENSORS]; /* of each binding; unpadded, for arrayLength */
    int64_t grid[3];
    uint32_t params[TWI_BODY_HEAD_WORDS + TWI_MAX_SCALARS];
    size_t words; /* a multiple of 4, and not 0 */
} twi_custom_call;

static inline int twi_tensor_count(const twi_custom_call *call) {
    return call->base.output_count + call->base.read_count;
}

/* ---- pipeline.c ---- */

/* Compiles the shader at the default size, so that its errors show at once. */
tnw_status twi_custom_open(twi_gpu *gpu, twi_custom *custom, twi_error *error);
void twi_custom_close(twi_gpu *gpu, twi_custom *custom);

int twi_custom_default_size(const twi_gpu *gpu);

/* Borrowed from `custom`. */
tnw_status twi_custom_pipeline(twi_gpu *gpu, twi_custom *custom, int size, twi_pipeline **pipeline,
                               twi_error *error);

/* ---- check.c ---- */

/* Checks the binding sizes against the shader's types. */
tnw_status twi_custom_check(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                            twi_error *error);

/* ---- tune.c ---- */

/* Given the call's buffers, it may tune on first use, and block; they may be NULL. */
tnw_status twi_custom_choose_size(twi_gpu *gpu, const twi_custom_call *call,
                                  twi_storage *const *buffers, int *size, twi_error *error);

/* ---- custom.c ---- */

/* The dispatch for a workgroup size; false if it is past the device's limit. */
bool twi_custom_groups(const twi_gpu *gpu, const twi_custom_call *call, int size,
                       uint32_t groups[3]);

/* Its work is unknown, so this guesses several passes over its memory. */
twi_cost twi_custom_cost(const twi_custom_call *call);

/* Binds a window for each tensor; `windows` has room for the uniform after them. */
tnw_status twi_custom_bind(twi_gpu *gpu, const twi_custom_call *call, twi_pipeline *pipeline,
                           twi_window *windows, twi_gpu_bindings **bindings, twi_error *error);

tnw_status twi_custom_prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **out,
                              twi_error *error);
tnw_status twi_custom_run(twi_backend *backend, twi_launch *base, twi_storage *const *buffers,
                          twi_error *error);
void twi_custom_discard(twi_backend *backend, twi_launch *base);
tnw_status twi_custom_describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                               twi_error *error);

#endif
