/* Contexts on the caller's device, and tensors to and from WebGPU buffers. */
#include "gpu/memory/interop.h"

#include "ops/ops.h"
#include "runtime/runtime.h"

tnw_context *tnw_open_on_device(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device) {
    twi_backend *backend = NULL;
    twi_error error;
    tnw_status status =
        adapter && device
            ? twi_gpu_adopt(adapter, device, &backend, &error)
            : twi_fail(&error, TNW_ERROR_VALUE, "open_on_device: the adapter or device is NULL");
    return twi_context_on(backend, status == TNW_OK ? NULL : &error);
}

/* Whether one buffer of the context can hold such a tensor. */
static tnw_status check_shareable(const char *name, const tnw_context *ctx, tnw_dtype dtype,
                                  int64_t numel, twi_error *error) {
    TWI_TRY(twi_check_open(ctx, error));
    const tnw_device_info *device = &ctx->backend->info;
    if (device->kind == TNW_DEVICE_CPU)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "%s: the CPU has no WebGPU buffers", name);
    if (!twi_is_plain(dtype))
        return twi_fail(error, TNW_ERROR_TYPE, "%s: a shared buffer cannot hold %s", name,
                        tnw_dtype_name(dtype));
    if (numel == 0)
        return twi_fail(error, TNW_ERROR_VALUE, "%s: an empty tensor has no buffer", name);
    if (numel < 0 || (uint64_t)twi_device_bytes(dtype, numel) > device->max_binding_bytes)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "%s: the tensor is past the limit of %llu bytes in one binding", name,
                        (unsigned long long)device->max_binding_bytes);
    return TNW_OK;
}

static tnw_status check_import(tnw_context *ctx, tnw_dtype dtype, const twi_shape *shape,
                               struct WGPUBufferImpl *buffer, twi_error *error) {
    TWI_TRY(check_shareable("from_buffer", ctx, dtype, twi_shape_numel(shape), error));
    if (ctx->recording)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: a recording would keep what the buffer holds now; make the "
                        "tensor outside, and pass it as an input");
    return buffer ? TNW_OK : twi_fail(error, TNW_ERROR_VALUE, "from_buffer: the buffer is NULL");
}

static tnw_status import(tnw_tensor *t, struct WGPUBufferImpl *buffer, twi_error *error) {
    twi_backend *backend = twi_context_of(t)->backend;
    TWI_TRY(
        backend->ops->allocate(backend, twi_device_bytes(t->dtype, t->numel), &t->storage, error));
    return twi_gpu_import(twi_gpu_of(backend), buffer, tnw_dtype_bytes(t->dtype, t->numel),
                          t->storage, error);
}

tnw_tensor *tnw_from_buffer(tnw_context *ctx, tnw_dtype dtype, const int64_t *sizes, int rank,
                            struct WGPUBufferImpl *buffer) {
    twi_shape shape;
    twi_error error;
    if (twi_shape_read(&shape, sizes, rank, &error) != TNW_OK ||
        check_import(ctx, dtype, &shape, buffer, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    tnw_scope scope = tnw_scope_begin(ctx);
    /* Kernels count on a bool being 0 or 1, which the caller's bytes need not be. */
    bool is_bool = dtype == TNW_BOOL;
    tnw_tensor *t = twi_node(ctx, TWI_NODE_DATA, is_bool ? TNW_U8 : dtype, &shape, NULL, 0);
    if (!twi_failed(t) && import(t, buffer, &error) != TNW_OK)
        t = twi_error_tensor(ctx, &error);
    return tnw_scope_return(scope, is_bool ? tnw_cast(t, TNW_BOOL) : t);
}

static bool is_unchecked(const tnw_tensor *t) { return t->guard && !twi_guard_is_clear(t->guard); }

#ifdef __wasm__
/* JavaScript cannot block in tnw_to_buffer, so it reads an element beforehand if this says to. */
__attribute__((export_name("twi_web_is_unchecked"))) bool twi_web_is_unchecked(const tnw_tensor *t);
bool twi_web_is_unchecked(const tnw_tensor *t) { return is_unchecked(t); }
#endif

/* A read of any element fails if a check on the device did. */
static tnw_status await_checks(tnw_context *ctx, tnw_tensor *t, twi_error *error) {
    uint32_t element;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *first = twi_viewed(t, &(twi_shape){0}, &(twi_view){0});
    tnw_status status = tnw_read(first, &element, tnw_nbytes(first));
    if (status != TNW_OK)
        *error = ctx->graph.last_error;
    tnw_scope_end(scope);
    return status;
}

static tnw_status share(tnw_context *ctx, tnw_tensor *t, struct WGPUBufferImpl **buffer,
                        twi_error *error) {
    if (!buffer)
        return twi_fail(error, TNW_ERROR_VALUE, "to_buffer: the place for the buffer is NULL");
    TWI_TRY(check_shareable("to_buffer", ctx, t->dtype, t->numel, error));
    TWI_TRY(twi_evaluate(ctx, &t, 1, error));
    if (is_unchecked(t))
        TWI_TRY(await_checks(ctx, t, error));
    return twi_gpu_export(twi_gpu_of(ctx->backend), t->storage, buffer, error);
}

tnw_status tnw_to_buffer(tnw_tensor *t, struct WGPUBufferImpl **buffer) {
    tnw_context *ctx;
    twi_error error;
    if (buffer)
        *buffer = NULL;
    if (twi_check_tensors("to_buffer", &t, 1, &ctx, &error) != TNW_OK ||
        share(ctx, t, buffer, &error) != TNW_OK)
        return twi_report(ctx, &error);
    return TNW_OK;
}
