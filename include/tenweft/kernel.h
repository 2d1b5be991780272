/* Custom WGSL kernels, which take their place in the lazy graph beside the built-in ops.
 *
 *     tnw_kernel *k = tnw_kernel_from_body(ctx, "y: f32", "x: f32", "a: f32", "y[i] = a*x[i];", 0);
 *     tnw_tensor *start = tnw_zeros(ctx, TNW_F32, TNW_SHAPE(n)), *y;
 *     tnw_kernel_run(k, &start, 1, &x, 1, (double[]){2}, 1, TNW_SHAPE(n), &y);
 *
 * `outputs`, `inputs` and `scalars` are lists such as "x: f32, ids: i32"; NULL is an empty one. A
 * tensor is bound packed and row-major: f32, i32 and u32 as arrays of those, f16, bf16, u8 and bool
 * as an array of u32 words. A scalar is f32, i32 or u32. */
#ifndef TENWEFT_KERNEL_H
#define TENWEFT_KERNEL_H

#include "core.h"

typedef struct tnw_kernel tnw_kernel;

/* Flags. */
enum {
    /* The kernel writes every element of its outputs and reads none first, so their starting
     * tensors give only a shape, and are not evaluated. */
    TNW_KERNEL_WRITES_ALL = 1,
    /* The library declares `const WORKGROUP_SIZE: u32`, for `@workgroup_size(WORKGROUP_SIZE)`, and
     * the tuner picks it. The grid's x then counts invocations, rounded up to whole workgroups. */
    TNW_KERNEL_TUNE_WORKGROUP = 2
};

/* Compiles a whole shader. Group 0 binds, from 0: the outputs (storage, read_write), the inputs
 * (storage, read), then a uniform struct of the scalars. The grid counts workgroups. A NULL `entry`
 * is "main". The kernel belongs to the caller, not to a scope; release it even if it failed. */
TNW_API tnw_kernel *tnw_kernel_from_wgsl(tnw_context *ctx, const char *outputs, const char *inputs,
                                         const char *scalars, const char *source, const char *entry,
                                         uint32_t flags);

/* Compiles statements that run once at each point of the grid. They see the names in the lists,
 * `grid` and the point `id` (both vec3u), and the point's number `i`, in which x runs fastest. The
 * workgroup size is always the tuner's. */
TNW_API tnw_kernel *tnw_kernel_from_body(tnw_context *ctx, const char *outputs, const char *inputs,
                                         const char *scalars, const char *body, uint32_t flags);

/* An error in the WGSL has a message with "line L, column C". On the CPU, a kernel is
 * TNW_ERROR_UNSUPPORTED. */
TNW_API tnw_status tnw_kernel_status(const tnw_kernel *kernel);
TNW_API const char *tnw_kernel_error(const tnw_kernel *kernel); /* NULL if none */

/* Tensors and programs that use the kernel keep it alive. */
TNW_API void tnw_kernel_release(tnw_kernel *kernel);

/* Describes one use of the kernel, lazily, like an op. Output n has the shape of `starts[n]`, and
 * holds its values when the kernel begins; `results[n]` is set to what it holds afterwards, or to
 * an error tensor. No argument changes. To update a variable in place, start from its value and
 * assign the result. The grid is x, y, z, of rank 1 to 3. */
TNW_API tnw_status tnw_kernel_run(tnw_kernel *kernel, tnw_tensor *const *starts, int output_count,
                                  tnw_tensor *const *inputs, int input_count, const double *scalars,
                                  int scalar_count, const int64_t *grid, int grid_rank,
                                  tnw_tensor **results);

#endif
