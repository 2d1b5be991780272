/* The runtime over wgpu-native: what its files share. */
#ifndef TWI_GPU_DRIVER_WGPU_INTERNAL_H
#define TWI_GPU_DRIVER_WGPU_INTERNAL_H

#include "gpu/driver/wgpu/functions.h"
#include "gpu/driver/wgpu/wgpu_native.h"

enum { TWI_MAX_BINDINGS = 64 };

struct twi_runtime {
    twi_wgpu_functions api;
    twi_listener on_loss;
    WGPUInstance instance;
    WGPUAdapter adapters[TWI_MAX_ADAPTERS];
    uint32_t adapter_count;
    WGPUDevice device;
    WGPUQueue queue;
};

/* The entries of the table for objects and work; device.c has the rest. */
extern const twi_runtime_ops twi_wgpu_commands;

#endif
