/* The functions of wgpu-native that the driver calls. Nothing links to that library, so that a
 * program starts where it is not installed. */
#ifndef TWI_GPU_DRIVER_WGPU_FUNCTIONS_H
#define TWI_GPU_DRIVER_WGPU_FUNCTIONS_H

#include "base/error.h"

#include <webgpu.h>
#include <wgpu.h>

#define TWI_WGPU_FUNCTIONS(X)                                                                      \
    X(AdapterAddRef)                                                                               \
    X(AdapterGetInfo)                                                                              \
    X(AdapterGetLimits)                                                                            \
    X(AdapterHasFeature)                                                                           \
    X(AdapterInfoFreeMembers)                                                                      \
    X(AdapterRelease)                                                                              \
    X(AdapterRequestDevice)                                                                        \
    X(BindGroupLayoutRelease)                                                                      \
    X(BindGroupRelease)                                                                            \
    X(BufferGetConstMappedRange)                                                                   \
    X(BufferGetSize)                                                                               \
    X(BufferGetUsage)                                                                              \
    X(BufferMapAsync)                                                                              \
    X(BufferRelease)                                                                               \
    X(BufferUnmap)                                                                                 \
    X(CommandBufferRelease)                                                                        \
    X(CommandEncoderBeginComputePass)                                                              \
    X(CommandEncoderCopyBufferToBuffer)                                                            \
    X(CommandEncoderFinish)                                                                        \
    X(CommandEncoderRelease)                                                                       \
    X(CommandEncoderResolveQuerySet)                                                               \
    X(ComputePassEncoderDispatchWorkgroups)                                                        \
    X(ComputePassEncoderEnd)                                                                       \
    X(ComputePassEncoderRelease)                                                                   \
    X(ComputePassEncoderSetBindGroup)                                                              \
    X(ComputePassEncoderSetPipeline)                                                               \
    X(ComputePipelineRelease)                                                                      \
    X(CreateInstance)                                                                              \
    X(DeviceAddRef)                                                                                \
    X(DeviceCreateBindGroup)                                                                       \
    X(DeviceCreateBindGroupLayout)                                                                 \
    X(DeviceCreateBuffer)                                                                          \
    X(DeviceCreateCommandEncoder)                                                                  \
    X(DeviceCreateComputePipeline)                                                                 \
    X(DeviceCreatePipelineLayout)                                                                  \
    X(DeviceCreateQuerySet)                                                                        \
    X(DeviceCreateShaderModule)                                                                    \
    X(DeviceCreateShaderModuleTrusted)                                                             \
    X(DeviceGetLimits)                                                                             \
    X(DeviceGetQueue)                                                                              \
    X(DeviceHasFeature)                                                                            \
    X(DevicePoll)                                                                                  \
    X(DevicePopErrorScope)                                                                         \
    X(DevicePushErrorScope)                                                                        \
    X(DeviceRelease)                                                                               \
    X(InstanceEnumerateAdapters)                                                                   \
    X(InstanceRelease)                                                                             \
    X(PipelineLayoutRelease)                                                                       \
    X(QuerySetRelease)                                                                             \
    X(QueueGetTimestampPeriod)                                                                     \
    X(QueueOnSubmittedWorkDone)                                                                    \
    X(QueueRelease)                                                                                \
    X(QueueSubmitForIndex)                                                                         \
    X(QueueWriteBuffer)                                                                            \
    X(ShaderModuleRelease)

/* wgpuCreateInstance is the member CreateInstance, and so on. */
typedef struct twi_wgpu_functions {
#define TWI_MEMBER(name) __typeof__(wgpu##name) *(name);
    TWI_WGPU_FUNCTIONS(TWI_MEMBER)
#undef TWI_MEMBER
} twi_wgpu_functions;

/* As twi_wgpu_load. */
tnw_status twi_wgpu_find_functions(twi_wgpu_functions *functions, bool already_loaded,
                                   twi_error *error);

#endif
