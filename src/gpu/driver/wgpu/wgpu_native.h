/* wgpu-native as a runtime of the native driver. Its buffers are the caller's WGPUBuffer. */
#ifndef TWI_GPU_DRIVER_WGPU_WGPU_NATIVE_H
#define TWI_GPU_DRIVER_WGPU_WGPU_NATIVE_H

#include "gpu/driver/native/runtime.h"

/* Loads the library and checks its version; TNW_ERROR_UNSUPPORTED if there is none. To use the
 * caller's handles it must be `already_loaded`, as they work only in the copy that made them. */
tnw_status twi_wgpu_load(twi_runtime_ops *api, bool already_loaded, twi_error *error);

/* Like the table's `create`, but open on the caller's device, whose limits its one adapter has. */
twi_runtime *twi_wgpu_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                            twi_error *error);

twi_buffer_info twi_wgpu_buffer_info(twi_runtime *wgpu, struct WGPUBufferImpl *buffer);

#endif
