/* The native driver: finding adapters, and opening one. */
#include "base/system/float_mode.h"
#include "gpu/driver/native/native.h"

#include <stdio.h>
#include <stdlib.h>

static const char *api_name(WGPUBackendType backend) {
    switch (backend) {
    case WGPUBackendType_Vulkan:
        return "Vulkan";
    case WGPUBackendType_Metal:
        return "Metal";
    case WGPUBackendType_D3D12:
        return "D3D12";
    default:
        return "WebGPU";
    }
}

static tnw_device_kind kind_of(WGPUAdapterType type) {
    switch (type) {
    case WGPUAdapterType_DiscreteGPU:
        return TNW_DEVICE_DISCRETE_GPU;
    case WGPUAdapterType_IntegratedGPU:
        return TNW_DEVICE_INTEGRATED_GPU;
    case WGPUAdapterType_CPU:
        return TNW_DEVICE_SOFTWARE_GPU;
    default:
        return TNW_DEVICE_OTHER_GPU;
    }
}

static void set_limits(tnw_device_info *info, const WGPULimits *limits) {
    info->max_buffer_bytes = limits->maxBufferSize;
    info->max_binding_bytes = limits->maxStorageBufferBindingSize;
    info->max_workgroups = limits->maxComputeWorkgroupsPerDimension;
    info->max_invocations = twi_dependable_invocations(
        info->api, (uint32_t)twi_min(limits->maxComputeInvocationsPerWorkgroup,
                                     limits->maxComputeWorkgroupSizeX));
    info->max_workgroup_bytes = limits->maxComputeWorkgroupStorageSize;
    info->max_storage_buffers = limits->maxStorageBuffersPerShaderStage;
}

static void probe(WGPUAdapter handle, int index, twi_adapter *adapter) {
    WGPUAdapterInfo about = {0};
    WGPULimits limits = {0};
    wgpuAdapterGetInfo(handle, &about);
    wgpuAdapterGetLimits(handle, &limits);
    snprintf(adapter->name, sizeof adapter->name, "%.*s", twi_view_length(about.device),
             about.device.data);
    snprintf(adapter->driver, sizeof adapter->driver, "%.*s %.*s", twi_view_length(about.vendor),
             about.vendor.data, twi_view_length(about.description), about.description.data);
    adapter->info = (tnw_device_info){
        .name = adapter->name,
        .driver = adapter->driver,
        .api = api_name(about.backendType),
        .kind = kind_of(about.adapterType),
        .index = index,
        .has_f16 = wgpuAdapterHasFeature(handle, WGPUFeatureName_ShaderF16),
        .has_subgroups = wgpuAdapterHasFeature(handle, (WGPUFeatureName)WGPUNativeFeature_Subgroup),
        .has_timestamps = wgpuAdapterHasFeature(handle, WGPUFeatureName_TimestampQuery)};
    set_limits(&adapter->info, &limits);
    wgpuAdapterInfoFreeMembers(about);
}

static tnw_status check_version(twi_error *error) {
    uint32_t found = wgpuGetVersion();
    uint32_t built = TWI_WGPU_VERSION;
    if (found == built)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_DEVICE,
                    "wgpu-native %u.%u.%u.%u is loaded, but tenweft was built for %u.%u.%u.%u",
                    found >> 24, found >> 16 & 255, found >> 8 & 255, found & 255, built >> 24,
                    built >> 16 & 255, built >> 8 & 255, built & 255);
}

static tnw_status find_adapters(twi_driver *driver) {
    WGPUInstanceEnumerateAdapterOptions primary = {.backends = WGPUInstanceBackend_Primary};
    size_t count = wgpuInstanceEnumerateAdapters(driver->instance, &primary, NULL);
    WGPUAdapter *found = (WGPUAdapter *)calloc(count + TWI_MAX_ADAPTERS, sizeof(WGPUAdapter));
    if (!found)
        return twi_out_of_memory(driver->failure);
    count = wgpuInstanceEnumerateAdapters(driver->instance, &primary, found);
    for (int i = 0; i < (int)count; i++) {
        if (i >= TWI_MAX_ADAPTERS) {
            wgpuAdapterRelease(found[i]);
            continue;
        }
        driver->handles[driver->adapter_count++] = found[i];
        probe(found[i], i, &driver->adapters[i]);
    }
    free((void *)found);
    return TNW_OK;
}

tnw_status twi_driver_create(twi_driver **out, twi_error *failure) {
    TWI_TRY(twi_claim_runtime(failure));
    TWI_TRY(check_version(failure));
    twi_driver *driver = *out = calloc(1, sizeof *driver);
    if (!driver)
        return twi_out_of_memory(failure);
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary,
                                 .flags = WGPUInstanceFlag_DiscardHalLabels};
    driver->failure = failure;
    twi_driver_watch_forks(driver);
    driver->instance = wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    if (!driver->instance)
        return twi_fail(failure, TNW_ERROR_DEVICE, "the WebGPU runtime did not start");
    return find_adapters(driver);
}

const twi_adapter *twi_driver_adapters(const twi_driver *driver, int *count) {
    *count = driver->adapter_count;
    return driver->adapters;
}

static void lose(twi_driver *driver, WGPUStringView message) {
    if (!driver->failure->code)
        twi_fail(driver->failure, TNW_ERROR_DEVICE, "the device is lost: %.*s",
                 twi_view_length(message), message.data);
}

static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                    void *driver, void *unused) {
    (void)device, (void)reason, (void)unused;
    lose(driver, message);
}

static void on_stray_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                           void *driver, void *unused) {
    (void)device, (void)type, (void)unused;
    lose(driver, message);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *user, void *error) {
    twi_driver *driver = user;
    if (status == WGPURequestDeviceStatus_Success)
        driver->device = device;
    else
        twi_fail(error, TNW_ERROR_DEVICE, "the device did not open: %.*s", twi_view_length(message),
                 message.data);
}

void twi_driver_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done) {
    WGPUAdapter adapter = driver->handles[wanted->index];
    WGPULimits limits = {0};
    wgpuAdapterGetLimits(adapter, &limits);
    limits.maxBufferSize = wanted->max_buffer_bytes;
    limits.maxStorageBufferBindingSize = wanted->max_binding_bytes;
    limits.maxComputeWorkgroupsPerDimension = wanted->max_workgroups;
    limits.maxComputeInvocationsPerWorkgroup = wanted->max_invocations;
    limits.maxComputeWorkgroupStorageSize = wanted->max_workgroup_bytes;
    limits.maxStorageBuffersPerShaderStage = wanted->max_storage_buffers;
    WGPUFeatureName features[3];
    WGPUDeviceDescriptor descriptor = {
        .requiredFeatures = features,
        .requiredLimits = &limits,
        .deviceLostCallbackInfo = {NULL, WGPUCallbackMode_AllowSpontaneous, on_lost, driver, NULL},
        .uncapturedErrorCallbackInfo = {NULL, on_stray_error, driver, NULL}};
    if (wanted->has_f16)
        features[descriptor.requiredFeatureCount++] = WGPUFeatureName_ShaderF16;
    if (wanted->has_subgroups)
        features[descriptor.requiredFeatureCount++] = (WGPUFeatureName)WGPUNativeFeature_Subgroup;
    if (wanted->has_timestamps)
        features[descriptor.requiredFeatureCount++] = WGPUFeatureName_TimestampQuery;
    /* wgpu-native answers before the request returns. */
    twi_error error = {TNW_ERROR_DEVICE, "the device did not open"};
    wgpuAdapterRequestDevice(adapter, &descriptor,
                             (WGPURequestDeviceCallbackInfo){NULL,
                                                             WGPUCallbackMode_AllowSpontaneous,
                                                             on_device, driver, &error});
    if (driver->device)
        driver->queue = wgpuDeviceGetQueue(driver->device);
    done.call(done.user, driver->device ? NULL : &error);
}

static void describe_device(WGPUDevice device, tnw_device_info *info) {
    WGPULimits limits = {0};
    wgpuDeviceGetLimits(device, &limits);
    set_limits(info, &limits);
    info->has_f16 = wgpuDeviceHasFeature(device, WGPUFeatureName_ShaderF16);
    info->has_subgroups = wgpuDeviceHasFeature(device, (WGPUFeatureName)WGPUNativeFeature_Subgroup);
    info->has_timestamps = wgpuDeviceHasFeature(device, WGPUFeatureName_TimestampQuery);
}

tnw_status twi_driver_adopt(WGPUAdapter adapter, WGPUDevice device, twi_driver **out,
                            twi_error *failure) {
    TWI_TRY(twi_claim_runtime(failure));
    TWI_TRY(check_version(failure));
    twi_driver *driver = *out = calloc(1, sizeof *driver);
    if (!driver)
        return twi_out_of_memory(failure);
    wgpuAdapterAddRef(adapter);
    wgpuDeviceAddRef(device);
    driver->failure = failure;
    twi_driver_watch_forks(driver);
    driver->handles[driver->adapter_count++] = adapter;
    driver->device = device;
    driver->queue = wgpuDeviceGetQueue(device);
    TWI_IN_DEFAULT_MODE(probe(adapter, 0, &driver->adapters[0]));
    describe_device(device, &driver->adapters[0].info);
    return TNW_OK;
}

static void release_handles(twi_driver *driver) {
    if (driver->pass)
        wgpuComputePassEncoderRelease(driver->pass);
    if (driver->encoder)
        wgpuCommandEncoderRelease(driver->encoder);
    if (driver->device) {
        wgpuQueueRelease(driver->queue);
        wgpuDeviceRelease(driver->device);
    }
    for (int i = 0; i < driver->adapter_count; i++)
        wgpuAdapterRelease(driver->handles[i]);
    if (driver->instance)
        wgpuInstanceRelease(driver->instance);
}

void twi_driver_destroy(twi_driver *driver) {
    if (!driver)
        return;
    twi_unwatch_forks(&driver->fork_watcher);
    if (!driver->inherited)
        release_handles(driver);
    free(driver);
}

void twi_catch_errors(twi_driver *driver) {
    wgpuDevicePushErrorScope(driver->device, WGPUErrorFilter_Validation);
    wgpuDevicePushErrorScope(driver->device, WGPUErrorFilter_OutOfMemory);
}

static void on_scope(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message,
                     void *error, void *code) {
    (void)status;
    if (type == WGPUErrorType_OutOfMemory)
        *(tnw_status *)code = twi_fail(error, TNW_ERROR_MEMORY, "out of device memory");
    else if (type != WGPUErrorType_NoError && *(tnw_status *)code == TNW_OK)
        *(tnw_status *)code =
            twi_fail(error, TNW_ERROR_DEVICE, "%.*s", twi_view_length(message), message.data);
}

tnw_status twi_caught_errors(twi_driver *driver, twi_error *error) {
    tnw_status code = TNW_OK;
    WGPUPopErrorScopeCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_scope,
                                              error, &code};
    wgpuDevicePopErrorScope(driver->device, callback);
    wgpuDevicePopErrorScope(driver->device, callback);
    if (code == TNW_OK && driver->failure->code) {
        *error = *driver->failure;
        return error->code;
    }
    return code;
}
