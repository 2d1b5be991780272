/* Sharing a device and its buffers with your own WebGPU code. tenweft.h does not include this.
 *
 * The handles must come from the same copy of the WebGPU runtime that the library uses. */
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

/* A tensor over the start of a buffer of the context's device, with no copy. The buffer needs the
 * usages Storage and CopySrc, and a size rounded up to 16 bytes. The library never writes to it,
 * and holds a reference until the last tensor that needs it has gone. Ops are lazy: do not write,
 * map or destroy the buffer until what uses the tensor has been submitted, by a read,
 * tnw_synchronize or tnw_to_buffer. */
TNW_API tnw_tensor *tnw_from_buffer(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape,
                                    int rank, struct WGPUBufferImpl *buffer);

/* Evaluates `t` and submits pending work, so that what you submit next sees its elements, packed,
 * at the start of `*buffer`. The buffer has the usages Storage and CopySrc, and may be larger than
 * the tensor. It is borrowed: only read it, and hold `t` until those reads are submitted.
 *
 * An index out of range behind `t` is not reported, as only a wait for the device could tell: the
 * buffer then holds what the index gives when clamped. To check, read any one element of `t`, which
 * fails with TNW_ERROR_INDEX. */
TNW_API tnw_status tnw_to_buffer(tnw_tensor *t, struct WGPUBufferImpl **buffer);

#endif
