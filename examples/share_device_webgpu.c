/* A WebGPU program that lends its device to tenweft. Its buffer becomes a tensor, and the result
 * comes back as a buffer, with no trip through the host between. */
#include <stdio.h>
#include <tenweft/tenweft.h>
#include <tenweft/webgpu.h>
#include <webgpu.h>
#include <wgpu.h>

static const float POINTS[4][2] = {{3, 4}, {5, 12}, {8, 15}, {7, 24}};
enum { RESULT_BYTES = 4 * sizeof(float) };

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView message,
                       void *out, void *unused) {
    (void)status, (void)message, (void)unused;
    *(WGPUAdapter *)out = adapter;
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *out, void *unused) {
    (void)status, (void)message, (void)unused;
    *(WGPUDevice *)out = device;
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *ok, void *unused) {
    (void)message, (void)unused;
    *(bool *)ok = status == WGPUMapAsyncStatus_Success;
}

/* The program's own use of the result, where a renderer would bind it. */
static bool show(WGPUDevice device, WGPUQueue queue, WGPUBuffer lengths) {
    WGPUBuffer staging = wgpuDeviceCreateBuffer(
        device, &(WGPUBufferDescriptor){.usage = WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst,
                                        .size = RESULT_BYTES});
    WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device, NULL);
    wgpuCommandEncoderCopyBufferToBuffer(encoder, lengths, 0, staging, 0, RESULT_BYTES);
    WGPUCommandBuffer commands = wgpuCommandEncoderFinish(encoder, NULL);
    wgpuQueueSubmit(queue, 1, &commands);
    bool ok = false;
    wgpuBufferMapAsync(
        staging, WGPUMapMode_Read, 0, RESULT_BYTES,
        (WGPUBufferMapCallbackInfo){NULL, WGPUCallbackMode_AllowSpontaneous, on_mapped, &ok, NULL});
    wgpuDevicePoll(device, true, NULL);
    if (ok) {
        const float *v = wgpuBufferGetConstMappedRange(staging, 0, RESULT_BYTES);
        printf("lengths: %.1f %.1f %.1f %.1f\n", v[0], v[1], v[2], v[3]);
    }
    wgpuCommandBufferRelease(commands);
    wgpuCommandEncoderRelease(encoder);
    wgpuBufferRelease(staging);
    return ok;
}

static bool measure(WGPUAdapter adapter, WGPUDevice device, WGPUQueue queue, WGPUBuffer points) {
    tnw_context *ctx = tnw_open_on_device(adapter, device);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *p = tnw_from_buffer(ctx, TNW_F32, TNW_SHAPE(4, 2), points);
    WGPUBuffer lengths;
    bool ok =
        tnw_to_buffer(tnw_sqrt(tnw_sum(tnw_mul(p, p), TNW_AXES(1), false)), &lengths) == TNW_OK &&
        show(device, queue, lengths);
    const tnw_stats *stats = tnw_context_stats(ctx);
    if (ok)
        printf("tenweft moved %d bytes through the host\n",
               (int)(stats->bytes_uploaded + stats->bytes_downloaded));
    else
        fprintf(stderr, "error: %s\n", tnw_last_error(ctx));
    tnw_scope_end(scope);
    tnw_close(ctx);
    return ok;
}

static bool run(WGPUAdapter adapter, WGPUDevice device) {
    WGPUQueue queue = wgpuDeviceGetQueue(device);
    WGPUBufferUsage usage =
        WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst;
    WGPUBuffer points = wgpuDeviceCreateBuffer(
        device, &(WGPUBufferDescriptor){.usage = usage, .size = sizeof POINTS});
    wgpuQueueWriteBuffer(queue, points, 0, POINTS, sizeof POINTS);
    bool ok = measure(adapter, device, queue, points);
    wgpuBufferRelease(points);
    wgpuQueueRelease(queue);
    return ok;
}

int main(void) {
    /* wgpu-native answers these requests before they return. */
    WGPUCallbackMode mode = WGPUCallbackMode_AllowSpontaneous;
    WGPUInstance instance = wgpuCreateInstance(NULL);
    WGPUAdapter adapter = NULL;
    WGPUDevice device = NULL;
    wgpuInstanceRequestAdapter(
        instance, NULL,
        (WGPURequestAdapterCallbackInfo){NULL, mode, on_adapter, (void *)&adapter, NULL});
    if (adapter)
        wgpuAdapterRequestDevice(
            adapter, NULL,
            (WGPURequestDeviceCallbackInfo){NULL, mode, on_device, (void *)&device, NULL});
    bool ok = device && run(adapter, device);
    if (device)
        wgpuDeviceRelease(device);
    else
        fprintf(stderr, "error: no WebGPU device\n");
    if (adapter)
        wgpuAdapterRelease(adapter);
    wgpuInstanceRelease(instance);
    return !ok;
}
