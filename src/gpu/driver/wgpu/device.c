/* Finding adapters, opening one, and catching its errors. */
#include "base/system/float_mode.h"
#include "gpu/driver/wgpu/internal.h"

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

/* Takes over the reference to the adapter. */
static void add_adapter(twi_wgpu *wgpu, WGPUAdapter handle) {
    int index = wgpu->base.adapter_count++;
    twi_adapter *adapter = &wgpu->adapters[index];
    wgpu->handles[index] = handle;
    WGPUAdapterInfo about = {0};
    WGPULimits limits = {0};
    wgpu->api.AdapterGetInfo(handle, &about);
    wgpu->api.AdapterGetLimits(handle, &limits);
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
        .has_f16 = wgpu->api.AdapterHasFeature(handle, WGPUFeatureName_ShaderF16),
        .has_subgroups =
            wgpu->api.AdapterHasFeature(handle, (WGPUFeatureName)WGPUNativeFeature_Subgroup),
        .has_timestamps = wgpu->api.AdapterHasFeature(handle, WGPUFeatureName_TimestampQuery)};
    set_limits(&adapter->info, &limits);
    wgpu->api.AdapterInfoFreeMembers(about);
}

static tnw_status find_adapters(twi_wgpu *wgpu) {
    WGPUInstanceEnumerateAdapterOptions primary = {.backends = WGPUInstanceBackend_Primary};
    size_t count = wgpu->api.InstanceEnumerateAdapters(wgpu->instance, &primary, NULL);
    WGPUAdapter *found = (WGPUAdapter *)calloc(count + TWI_MAX_ADAPTERS, sizeof(WGPUAdapter));
    if (!found)
        return twi_out_of_memory(wgpu->base.failure);
    count = wgpu->api.InstanceEnumerateAdapters(wgpu->instance, &primary, found);
    for (int i = 0; i < (int)count; i++) {
        if (i < TWI_MAX_ADAPTERS)
            add_adapter(wgpu, found[i]);
        else
            wgpu->api.AdapterRelease(found[i]);
    }
    free((void *)found);
    return TNW_OK;
}

static tnw_status new_driver(bool already_loaded, twi_driver **out, twi_error *failure) {
    twi_wgpu_functions api;
    TWI_TRY(twi_claim_runtime(failure));
    TWI_TRY(twi_wgpu_load(&api, already_loaded, failure));
    twi_wgpu *wgpu = calloc(1, sizeof *wgpu);
    if (!wgpu)
        return twi_out_of_memory(failure);
    wgpu->base = (twi_driver){&twi_wgpu_driver, failure, wgpu->adapters};
    wgpu->api = api;
    twi_wgpu_watch_forks(wgpu);
    *out = &wgpu->base;
    return TNW_OK;
}

tnw_status twi_wgpu_create(twi_driver **out, twi_error *failure) {
    TWI_TRY(new_driver(false, out, failure));
    twi_wgpu *wgpu = twi_wgpu_of(*out);
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary,
                                 .flags = WGPUInstanceFlag_DiscardHalLabels};
    wgpu->instance =
        wgpu->api.CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
    if (!wgpu->instance)
        return twi_fail(failure, TNW_ERROR_DEVICE, "the WebGPU runtime did not start");
    return find_adapters(wgpu);
}

static void lose(twi_wgpu *wgpu, WGPUStringView message) {
    if (!wgpu->base.failure->code)
        twi_fail(wgpu->base.failure, TNW_ERROR_DEVICE, "the device is lost: %.*s",
                 twi_view_length(message), message.data);
}

static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                    void *wgpu, void *unused) {
    (void)device, (void)reason, (void)unused;
    lose(wgpu, message);
}

static void on_stray_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                           void *wgpu, void *unused) {
    (void)device, (void)type, (void)unused;
    lose(wgpu, message);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *user, void *error) {
    twi_wgpu *wgpu = user;
    if (status == WGPURequestDeviceStatus_Success)
        wgpu->device = device;
    else
        twi_fail(error, TNW_ERROR_DEVICE, "the device did not open: %.*s", twi_view_length(message),
                 message.data);
}

void twi_wgpu_open(twi_driver *driver, const tnw_device_info *wanted, twi_done done) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    WGPUAdapter adapter = wgpu->handles[wanted->index];
    WGPULimits limits = {0};
    wgpu->api.AdapterGetLimits(adapter, &limits);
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
        .deviceLostCallbackInfo = {NULL, WGPUCallbackMode_AllowSpontaneous, on_lost, wgpu, NULL},
        .uncapturedErrorCallbackInfo = {NULL, on_stray_error, wgpu, NULL}};
    if (wanted->has_f16)
        features[descriptor.requiredFeatureCount++] = WGPUFeatureName_ShaderF16;
    if (wanted->has_subgroups)
        features[descriptor.requiredFeatureCount++] = (WGPUFeatureName)WGPUNativeFeature_Subgroup;
    if (wanted->has_timestamps)
        features[descriptor.requiredFeatureCount++] = WGPUFeatureName_TimestampQuery;
    /* wgpu-native answers before the request returns. */
    twi_error error = {TNW_ERROR_DEVICE, "the device did not open"};
    wgpu->api.AdapterRequestDevice(
        adapter, &descriptor,
        (WGPURequestDeviceCallbackInfo){NULL, WGPUCallbackMode_AllowSpontaneous, on_device, wgpu,
                                        &error});
    if (wgpu->device)
        wgpu->queue = wgpu->api.DeviceGetQueue(wgpu->device);
    done.call(done.user, wgpu->device ? NULL : &error);
}

static void describe_device(const twi_wgpu *wgpu, tnw_device_info *info) {
    WGPUDevice device = wgpu->device;
    WGPULimits limits = {0};
    wgpu->api.DeviceGetLimits(device, &limits);
    set_limits(info, &limits);
    info->has_f16 = wgpu->api.DeviceHasFeature(device, WGPUFeatureName_ShaderF16);
    info->has_subgroups =
        wgpu->api.DeviceHasFeature(device, (WGPUFeatureName)WGPUNativeFeature_Subgroup);
    info->has_timestamps = wgpu->api.DeviceHasFeature(device, WGPUFeatureName_TimestampQuery);
}

tnw_status twi_wgpu_adopt(WGPUAdapter adapter, WGPUDevice device, twi_driver **out,
                          twi_error *failure) {
    TWI_TRY(new_driver(true, out, failure));
    twi_wgpu *wgpu = twi_wgpu_of(*out);
    wgpu->api.AdapterAddRef(adapter);
    wgpu->api.DeviceAddRef(device);
    wgpu->device = device;
    wgpu->queue = wgpu->api.DeviceGetQueue(device);
    TWI_IN_DEFAULT_MODE(add_adapter(wgpu, adapter));
    describe_device(wgpu, &wgpu->adapters[0].info);
    return TNW_OK;
}

static void release_handles(twi_wgpu *wgpu) {
    if (wgpu->pass)
        wgpu->api.ComputePassEncoderRelease(wgpu->pass);
    if (wgpu->encoder)
        wgpu->api.CommandEncoderRelease(wgpu->encoder);
    if (wgpu->device) {
        wgpu->api.QueueRelease(wgpu->queue);
        wgpu->api.DeviceRelease(wgpu->device);
    }
    for (int i = 0; i < wgpu->base.adapter_count; i++)
        wgpu->api.AdapterRelease(wgpu->handles[i]);
    if (wgpu->instance)
        wgpu->api.InstanceRelease(wgpu->instance);
}

void twi_wgpu_destroy(twi_driver *driver) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_unwatch_forks(&wgpu->fork_watcher);
    if (!wgpu->inherited)
        release_handles(wgpu);
    free(wgpu);
}

void twi_catch_errors(twi_wgpu *wgpu) {
    wgpu->api.DevicePushErrorScope(wgpu->device, WGPUErrorFilter_Validation);
    wgpu->api.DevicePushErrorScope(wgpu->device, WGPUErrorFilter_OutOfMemory);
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

tnw_status twi_caught_errors(twi_wgpu *wgpu, twi_error *error) {
    tnw_status code = TNW_OK;
    WGPUPopErrorScopeCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_scope,
                                              error, &code};
    wgpu->api.DevicePopErrorScope(wgpu->device, callback);
    wgpu->api.DevicePopErrorScope(wgpu->device, callback);
    if (code == TNW_OK && wgpu->base.failure->code) {
        *error = *wgpu->base.failure;
        return error->code;
    }
    return code;
}
