/* Sharing a device and its buffers. The device is borrowed from another context's driver. */
#include "support.h"

#include "gpu/driver_native.h"
#include "gpu/gpu.h"
#include "gpu/wrapped.h"
#include "runtime/runtime.h"

#include <tenweft/webgpu.h>

#define SHAREABLE (WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc)

static twi_driver *owner(void) { return twi_gpu_of(test_context()->backend)->driver; }
static void close_context(void *ctx) { tnw_close(ctx); }
static void release_buffer(void *buffer) { wgpuBufferRelease(buffer); }

static tnw_context *guest(void) {
    twi_driver *driver = owner();
    tnw_context *ctx = tnw_open_on_device(
        driver->handles[tnw_context_device(test_context())->index], driver->device);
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

static void a_wrapped_buffer_is_never_written(void) {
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

static int references;

static twi_gpu_buffer *count_up(twi_gpu_buffer *buffer) {
    references++;
    return buffer;
}

static void count_down(twi_gpu_buffer *buffer) {
    (void)buffer;
    references--;
}

static void a_wrapped_buffer_goes_with_its_last_holder(void) {
    twi_offer offer = {NULL, 16, SHAREABLE, count_up, count_down};
    twi_storage *storage;
    twi_error error;
    REQUIRE(twi_wrap(twi_gpu_of(guest()->backend), &offer, 16, &storage, &error) == TNW_OK);
    CHECK_INT(references, 1);
    twi_storage_release(storage);
    CHECK_INT(references, 0);
}

static void one_element_shows_a_bad_index_behind_a_buffer(void) {
    tnw_context *ctx = guest();
    tnw_tensor *x = tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(SHAREABLE));
    tnw_tensor *picked = tnw_take(x, tnw_cast(x, TNW_I32), 0);
    WGPUBuffer result;
    double first;
    REQUIRE(tnw_to_buffer(picked, &result) == TNW_OK);
    EXPECT_VALUES(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), result), 2, 3, 4, 4);
    CHECK_INT(tnw_item(tnw_slice(picked, 0, 0, 1, 1), &first), TNW_ERROR_INDEX);
}

static void unfit_buffers_are_refused(void) {
    tnw_context *ctx = guest();
    WGPUBuffer buffer = one_to_four(SHAREABLE);
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(5), buffer), TNW_ERROR_VALUE, "16 bytes");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F64, TNW_SHAPE(2), buffer), TNW_ERROR_TYPE, "f64");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), NULL), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4), one_to_four(WGPUBufferUsage_Uniform)),
                 TNW_ERROR_VALUE, "Storage");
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

CHECK_MAIN(CASE(an_exported_buffer_is_ready_for_other_work),
           CASE(a_wrapped_buffer_is_never_written), CASE(unfit_buffers_are_refused),
           CASE(a_wrapped_buffer_goes_with_its_last_holder),
           CASE(one_element_shows_a_bad_index_behind_a_buffer), CASE(there_must_be_a_device))
