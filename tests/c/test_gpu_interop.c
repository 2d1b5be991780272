/* Sharing a device and its buffers. The device is borrowed from another context's driver. */
#include "support.h"

#include "gpu/driver/native/native.h"
#include "gpu/driver/wgpu/internal.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <tenweft/webgpu.h>

#define SHAREABLE (WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc)

static twi_runtime *owner(void) {
    return twi_native_of(twi_gpu_of(test_context()->backend)->driver)->runtime;
}

static void close_context(void *ctx) { tnw_close(ctx); }
static void release_buffer(void *buffer) { wgpuBufferRelease(buffer); }

static tnw_context *guest(void) {
    twi_runtime *driver = owner();
    tnw_context *ctx = tnw_open_on_device(
        driver->adapters[tnw_context_device(test_context())->index], driver->device);
    check_defer(close_context, ctx);
    tnw_scope_begin(ctx);
    return ctx;
}

static WGPUBuffer one_to_four(WGPUBufferUsage usage) {
    static const float values[] = {1, 2, 3, 4};
    WGPUBuffer buffer = wgpuDeviceCreateBuffer(
        owner()->device,
        &(WGPUBufferDescriptor){.usage = usage | WGPUBufferUsage_CopyDst, .size = sizeof values});
    wgpuQueueWriteBuffer(owner()->queue, buffer, 0, values, sizeof values);
    check_defer(release_buffer, buffer);
    return buffer;
}

static void an_exported_buffer_is_ready_for_other_work(void) {
    tnw_context *ctx = guest();
    tnw_tensor *x = tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(2, 2), one_to_four(SHAREABLE));
    WGPUBuffer result;
    REQUIRE(tnw_to_buffer(tnw_transpose(tnw_matmul(x, x), 0, 1), &result) == TNW_OK);
    EXPECT_VALUES(tnw_from_buffer(test_context(), TNW_F32, TNW_SHAPE(4), result), 7, 15, 10, 22);
    CHECK_INT(tnw_context_stats(ctx)->bytes_uploaded, 0);
    CHECK_INT(tnw_context_stats(ctx)->bytes_downloaded, 0);
}

static void the_callers_buffer_is_never_written(void) {
    tnw_context *ctx = guest();
    WGPUBuffer buffer = one_to_four(SHAREABLE);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_variable *v = tnw_variable_new(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), buffer));
    tnw_assign_rows(v, 0, tnw_integer(ctx, 1), tnw_full(ctx, TNW_F32, TNW_SHAPE(1), 9));
    tnw_scope_end(scope);
    EXPECT_VALUES(tnw_value(v), 1, 9, 3, 4);
    tnw_variable_release(v);
    EXPECT_VALUES(tnw_neg(upload_vector(ctx, TNW_F32, VALUES(5, 6, 7, 8))), -5, -6, -7, -8);
    EXPECT_VALUES(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), buffer), 1, 2, 3, 4);
}

static void a_tensor_keeps_its_frame(void) {
    static const float next[] = {10, 20, 30, 40};
    tnw_context *ctx = guest();
    WGPUBuffer buffer = one_to_four(WGPUBufferUsage_CopySrc);
    tnw_tensor *x = tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(2, 2), buffer);
    tnw_tensor *evaluated = tnw_neg(x), *view = tnw_transpose(x, 0, 1);
    REQUIRE(tnw_eval(&evaluated, 1) == TNW_OK);
    wgpuQueueWriteBuffer(owner()->queue, buffer, 0, next, sizeof next);
    EXPECT_VALUES(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), buffer), 10, 20, 30, 40);
    EXPECT_VALUES(evaluated, -1, -2, -3, -4);
    EXPECT_VALUES(view, 1, 3, 2, 4);
    EXPECT_VALUES(x, 1, 2, 3, 4);
}

static void a_bad_index_gives_no_buffer(void) {
    tnw_context *ctx = guest();
    tnw_tensor *x = tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(SHAREABLE));
    tnw_tensor *indices = tnw_cast(x, TNW_I32);
    WGPUBuffer result;
    CHECK_INT(tnw_to_buffer(tnw_take(x, indices, 0), &result), TNW_ERROR_INDEX);
    CHECK(result == NULL);
    indices = tnw_sub(tnw_integer(ctx, 4), indices);
    REQUIRE(tnw_to_buffer(tnw_take(x, indices, 0), &result) == TNW_OK);
    EXPECT_VALUES(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), result), 4, 3, 2, 1);
}

static void a_lent_buffer_outlasts_an_assignment(void) {
    tnw_context *ctx = guest();
    tnw_variable *v = tnw_variable_new(upload_vector(ctx, TNW_F32, VALUES(1, 2, 3, 4)));
    WGPUBuffer lent;
    CHECK_INT(tnw_to_buffer(tnw_value(v), &lent), TNW_OK);
    tnw_assign_rows(v, 0, tnw_integer(ctx, 1), tnw_full(ctx, TNW_F32, TNW_SHAPE(1), 9));
    EXPECT_VALUES(tnw_value(v), 1, 9, 3, 4);
    tnw_variable_release(v);
    EXPECT_VALUES(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), lent), 1, 2, 3, 4);
}

static void a_recording_takes_no_buffer(void) {
    tnw_context *ctx = guest();
    tnw_program *program = tnw_record_begin(ctx);
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(SHAREABLE)),
                 TNW_ERROR_VALUE, "as an input");
    tnw_program_release(program);
}

static void any_byte_is_a_bool(void) {
    tnw_tensor *flags = tnw_from_buffer(guest(), TNW_BOOL, TNW_SHAPE(4), one_to_four(SHAREABLE));
    EXPECT_VALUES(tnw_cast(flags, TNW_I32), 0, 0, 1, 1); /* 1.0f is 00 00 80 3f */
}

static void unfit_buffers_are_refused(void) {
    tnw_context *ctx = guest();
    WGPUBuffer buffer = one_to_four(SHAREABLE);
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(5), buffer), TNW_ERROR_VALUE, "16 bytes");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F64, TNW_SHAPE(2), buffer), TNW_ERROR_TYPE, "f64");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), NULL), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(WGPUBufferUsage_Uniform)),
                 TNW_ERROR_VALUE, "CopySrc");
    CHECK_INT(tnw_to_buffer(tnw_zeros(ctx, TNW_F32, TNW_SHAPE(0)), &buffer), TNW_ERROR_VALUE);
}

static void there_must_be_a_device(void) {
    tnw_context *ctx = tnw_open_on_device(NULL, NULL);
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_VALUE);
    tnw_close(ctx);
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = "cpu";
    WGPUBuffer buffer;
    CHECK_INT(tnw_to_buffer(tnw_ones(test_open(options), TNW_F32, TNW_SHAPE(4)), &buffer),
              TNW_ERROR_UNSUPPORTED);
}

static void a_driver_without_interop_refuses_buffers(void) {
    static twi_driver_ops ops;
    tnw_context *ctx = guest();
    ops = twi_native_driver;
    ops.interop = NULL;
    twi_gpu_of(ctx->backend)->driver->ops = &ops;
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(SHAREABLE)),
                 TNW_ERROR_UNSUPPORTED, "cannot share");
    WGPUBuffer result;
    CHECK_INT(tnw_to_buffer(upload_vector(ctx, TNW_F32, VALUES(1)), &result),
              TNW_ERROR_UNSUPPORTED);
}

CHECK_MAIN(CASE(a_driver_without_interop_refuses_buffers),
           CASE(an_exported_buffer_is_ready_for_other_work),
           CASE(the_callers_buffer_is_never_written), CASE(unfit_buffers_are_refused),
           CASE(a_tensor_keeps_its_frame), CASE(a_bad_index_gives_no_buffer),
           CASE(a_lent_buffer_outlasts_an_assignment), CASE(a_recording_takes_no_buffer),
           CASE(any_byte_is_a_bool), CASE(there_must_be_a_device))
