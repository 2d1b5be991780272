/* Sharing a device and its buffers with your own WebGPU code. tenweft.h does not include this.
 *
 * The handles must come from the shared library of wgpu-native, in the version that this library
 * was built for. It uses the copy that your program links. */
#ifndef TENWEFT_WEBGPU_H
#define TENWEFT_WEBGPU_H

#include "core.h"

struct WGPUAdapterImpl; /* a WGPUAdapter points to one, and so on */
struct WGPUDeviceImpl;
struct WGPUBufferImpl;

/* Opens a context on your device, which came from `adapter`, with the device's limits and features.
 * It takes its own references and uses the device's queue. Check and close it as tnw_open's. */
TNW_API tnw_context *tnw_open_on_device(struct WGPUAdapterImpl *adapter,
                                        struct WGPUDeviceImpl *device);

/* A tensor of what the start of a buffer holds, after the work that you have submitted so far. The
 * buffer is of the context's device, and needs the usage CopySrc and a size rounded up to 4 bytes.
 * It is copied on the device, so you may write or release it as soon as this returns. While a
 * program is being recorded this is an error. */
TNW_API tnw_tensor *tnw_from_buffer(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape,
                                    int rank, struct WGPUBufferImpl *buffer);

/* Evaluates `t` and submits pending work, so that what you submit next sees its elements, packed,
 * at the start of `*buffer`. The buffer has the usages Storage and CopySrc, and may be larger than
 * the tensor. It is borrowed: only read it, and hold `t` until those reads are submitted.
 *
 * It fails where a read would. For that it waits for the device, but only if `t` rests on a check
 * that is made there, such as of computed indices. */
TNW_API tnw_status tnw_to_buffer(tnw_tensor *t, struct WGPUBufferImpl **buffer);

#endif
