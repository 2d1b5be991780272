/* Making, owning, inspecting and reading tensors. Tensors are immutable, row-major values. */
#ifndef TENWEFT_TENSOR_H
#define TENWEFT_TENSOR_H

#include "core.h"

/* ---- Ownership ---- */

typedef struct tnw_scope {
    tnw_context *ctx; /* private */
    size_t mark;      /* private */
    size_t depth;     /* private */
} tnw_scope;

TNW_API tnw_scope tnw_scope_begin(tnw_context *ctx);

/* Releases the results made since the scope began, and ends any scope inside it. */
TNW_API void tnw_scope_end(tnw_scope scope);

/* Ends the scope, and hands `result` on to the scope around it, or else to the caller. */
TNW_API tnw_tensor *tnw_scope_return(tnw_scope scope, tnw_tensor *result);

/* Takes a reference that outlives scopes, and returns `t`. Pair it with tnw_release. */
TNW_API tnw_tensor *tnw_retain(tnw_tensor *t);

/* Drops a reference from tnw_retain, or a result made outside any scope. NULL is allowed. */
TNW_API void tnw_release(tnw_tensor *t);

/* ---- Creation ---- */

/* Copies packed row-major host data. A block format takes GGUF's bytes, in rows of whole blocks. */
TNW_API tnw_tensor *tnw_from_host(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                                  const void *data);

/* The same, and an error unless `bytes` is just what the dtype and shape need. */
TNW_API tnw_tensor *tnw_from_bytes(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape,
                                   int rank, const void *data, size_t bytes);

/* The same from data that arrives in pieces, of any sizes. The first failure sticks, and the end
 * gives it as an error tensor. The end always frees the upload, and fails if bytes are missing. */
typedef struct tnw_upload tnw_upload;
TNW_API tnw_upload *tnw_upload_begin(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape,
                                     int rank);
TNW_API tnw_status tnw_upload_write(tnw_upload *upload, const void *data, size_t bytes);
TNW_API tnw_tensor *tnw_upload_end(tnw_upload *upload);

TNW_API tnw_tensor *tnw_full(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                             double value);
TNW_API tnw_tensor *tnw_zeros(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank);
TNW_API tnw_tensor *tnw_ones(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank);

/* start, start + step, ... up to but without stop. */
TNW_API tnw_tensor *tnw_arange(tnw_context *ctx, tnw_dtype dtype, double start, double stop,
                               double step);

/* With the shape and the context of `x`, and for TNW_NO_DTYPE its dtype. */
TNW_API tnw_tensor *tnw_full_like(tnw_tensor *x, double value, tnw_dtype dtype);
TNW_API tnw_tensor *tnw_zeros_like(tnw_tensor *x, tnw_dtype dtype);
TNW_API tnw_tensor *tnw_ones_like(tnw_tensor *x, tnw_dtype dtype);

/* `num` evenly spaced values from start, up to stop or with it. TNW_NO_DTYPE is f32. */
TNW_API tnw_tensor *tnw_linspace(tnw_context *ctx, tnw_dtype dtype, double start, double stop,
                                 int64_t num, bool endpoint);

/* Ones on diagonal `k`, which is above the main one if positive, and zeros elsewhere. TNW_NO_DTYPE
 * is f32, and TNW_NONE for the columns makes it square. */
TNW_API tnw_tensor *tnw_eye(tnw_context *ctx, tnw_dtype dtype, int64_t rows, int64_t columns,
                            int64_t k);

/* Numbers that adopt the dtype of the tensor they meet, as Python's do in NumPy: f16 times
 * tnw_scalar(ctx, 0.5) is f16, and u8 plus tnw_integer(ctx, 1) is u8. Alone they are f32 and i32.
 */
TNW_API tnw_tensor *tnw_scalar(tnw_context *ctx, double value);
TNW_API tnw_tensor *tnw_integer(tnw_context *ctx, int64_t value);

/* Floats round to nearest even. Float to integer truncates and saturates, with NaN as 0.
 * Integers wrap. */
TNW_API tnw_tensor *tnw_cast(tnw_tensor *x, tnw_dtype dtype);

/* The f32 values of a tensor in a block format. */
TNW_API tnw_tensor *tnw_dequantize(tnw_tensor *x);

/* Evaluates `x`, waits for it, and rounds it on the host to TNW_Q4_0 or TNW_Q8_0. Its last axis
 * must be a multiple of 32. To differentiate through it is an error. */
TNW_API tnw_tensor *tnw_quantize(tnw_tensor *x, tnw_dtype dtype);

/* The same from host floats to GGUF's bytes, tnw_dtype_bytes(dtype, count) of them; `blocks` may be
 * `values`. Gives TNW_ERROR_TYPE for another dtype, and TNW_ERROR_VALUE for a bad count or NULL. */
TNW_API tnw_status tnw_quantize_blocks(tnw_dtype dtype, const float *values, int64_t count,
                                       void *blocks);

/* Evaluates `x`, waits for it, and copies it to another context, through the host. The gradient of
 * a watched tensor comes back the same way. */
TNW_API tnw_tensor *tnw_to_device(tnw_tensor *x, tnw_context *ctx);

/* ---- Inspection: none of these evaluates. An error tensor has rank 0 and no elements. ---- */

TNW_API tnw_status tnw_tensor_status(const tnw_tensor *t);
TNW_API const char *tnw_tensor_error(const tnw_tensor *t); /* NULL if none */
TNW_API tnw_context *tnw_tensor_context(const tnw_tensor *t);
TNW_API tnw_dtype tnw_tensor_dtype(const tnw_tensor *t);
TNW_API int tnw_rank(const tnw_tensor *t);
TNW_API const int64_t *tnw_shape(const tnw_tensor *t);
TNW_API int64_t tnw_dim(const tnw_tensor *t, int axis); /* -1 if there is no such axis */
TNW_API int64_t tnw_numel(const tnw_tensor *t);
TNW_API size_t tnw_nbytes(const tnw_tensor *t); /* what tnw_read writes */

/* ---- Evaluation ---- */

/* Plans the tensors together and starts their work. On the CPU it blocks. On a GPU, work that is
 * close behind other work may be held back, to share a submit, until the next eval or read. */
TNW_API tnw_status tnw_eval(tnw_tensor *const *tensors, int count);

/* Evaluates `t` and copies it, packed and in its own dtype. `bytes` must be tnw_nbytes(t). */
TNW_API tnw_status tnw_read(tnw_tensor *t, void *out, size_t bytes);

/* `out` must stay valid until the future completes. */
TNW_API tnw_future *tnw_read_async(tnw_tensor *t, void *out, size_t bytes);

/* Reads a tensor of one element, of any dtype. */
TNW_API tnw_status tnw_item(tnw_tensor *t, double *out);

/* The WGSL of the kernels that evaluating the tensors would run, each under a comment with its
 * workgroup size and count. Runs nothing. Valid until the next call on the context; NULL on error.
 */
TNW_API const char *tnw_wgsl(tnw_tensor *const *tensors, int count);

#endif
