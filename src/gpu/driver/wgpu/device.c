/* Finding adapters, opening one, and catching its errors, which would otherwise abort. */
#include "gpu/driver/wgpu/internal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    twi_feature bit;
    WGPUFeatureName name;
} features[] = {{TWI_FEATURE_F16, WGPUFeatureName_ShaderF16},
                {TWI_FEATURE_SUBGROUPS, (WGPUFeatureName)WGPUNativeFeature_Subgroup},
                {TWI_FEATURE_TIMESTAMPS, WGPUFeatureName_TimestampQuery}};

static int view_length(WGPUStringView view) { return view.data ? (int)view.length : 0; }

static void tell(const twi_listener *listener, twi_fault fault, WGPUStringView message) {
    listener->hear(listener->user, fault, message.data ? message.data : "",
                   (size_t)view_length(message));
}

static twi_api api_of(WGPUBackendType backend) {
    switch (backend) {
    case WGPUBackendType_Vulkan:
        return TWI_API_VULKAN;
    case WGPUBackendType_Metal:
        return TWI_API_METAL;
    case WGPUBackendType_D3D12:
        return TWI_API_D3D12;
    default:
        return TWI_API_OTHER;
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

/* Those of the device, if there is one already. */
static twi_abilities abilities_of(const twi_runtime *wgpu, WGPUAdapter adapter) {
    WGPULimits limits = {0};
    if (wgpu->device)
        wgpu->api.DeviceGetLimits(wgpu->device, &limits);
    else
        wgpu->api.AdapterGetLimits(adapter, &limits);
    twi_abilities can = {.max_buffer_bytes = limits.maxBufferSize,
                         .max_binding_bytes = limits.maxStorageBufferBindingSize,
                         .max_workgroups = limits.maxComputeWorkgroupsPerDimension,
                         .max_invocations =
                             (uint32_t)twi_min(limits.maxComputeInvocationsPerWorkgroup,
                                               limits.maxComputeWorkgroupSizeX),
                         .max_workgroup_bytes = limits.maxComputeWorkgroupStorageSize,
                         .max_storage_buffers = limits.maxStorageBuffersPerShaderStage};
    for (size_t i = 0; i < TWI_COUNT(features); i++)
        if (wgpu->device ? wgpu->api.DeviceHasFeature(wgpu->device, features[i].name)
                         : wgpu->api.AdapterHasFeature(adapter, features[i].name))
            can.features |= features[i].bit;
    return can;
}

static bool describe(twi_runtime *wgpu, uint32_t index, twi_adapter_facts *facts) {
    if (index >= wgpu->adapter_count)
        return false;
    WGPUAdapterInfo about = {0};
    wgpu->api.AdapterGetInfo(wgpu->adapters[index], &about);
    snprintf(facts->name, sizeof facts->name, "%.*s", view_length(about.device), about.device.data);
    snprintf(facts->driver, sizeof facts->driver, "%.*s %.*s", view_length(about.vendor),
             about.vendor.data, view_length(about.description), about.description.data);
    facts->api = api_of(about.backendType);
    facts->kind = kind_of(about.adapterType);
    facts->abilities = abilities_of(wgpu, wgpu->adapters[index]);
    facts->min_subgroup_size = about.subgroupMinSize;
    facts->max_subgroup_size = about.subgroupMaxSize;
    wgpu->api.AdapterInfoFreeMembers(about);
    return true;
}

/* False when out of memory. */
static bool find_adapters(twi_runtime *wgpu) {
    WGPUInstanceEnumerateAdapterOptions primary = {.backends = WGPUInstanceBackend_Primary};
    size_t count = wgpu->api.InstanceEnumerateAdapters(wgpu->instance, &primary, NULL);
    WGPUAdapter *found = (WGPUAdapter *)calloc(count + TWI_MAX_ADAPTERS, sizeof(WGPUAdapter));
    if (!found)
        return false;
    count = wgpu->api.InstanceEnumerateAdapters(wgpu->instance, &primary, found);
    for (size_t i = 0; i < count; i++) {
        if (i < TWI_MAX_ADAPTERS)
            wgpu->adapters[wgpu->adapter_count++] = found[i];
        else
            wgpu->api.AdapterRelease(found[i]);
    }
    free((void *)found);
    return true;
}

static void destroy(twi_runtime *wgpu) {
    if (wgpu->device) {
        wgpu->api.QueueRelease(wgpu->queue);
        wgpu->api.DeviceRelease(wgpu->device);
    }
    for (uint32_t i = 0; i < wgpu->adapter_count; i++)
        wgpu->api.AdapterRelease(wgpu->adapters[i]);
    if (wgpu->instance)
        wgpu->api.InstanceRelease(wgpu->instance);
    free(wgpu);
}

static twi_runtime *new_runtime(bool already_loaded, twi_error *error) {
    twi_runtime *wgpu = calloc(1, sizeof *wgpu);
    if (!wgpu)
        twi_out_of_memory(error);
    else if (twi_wgpu_find_functions(&wgpu->api, already_loaded, error) == TNW_OK)
        return wgpu;
    free(wgpu);
    return NULL;
}

static WGPUInstance new_instance(const twi_runtime *wgpu) {
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary,
                                 .flags = WGPUInstanceFlag_DiscardHalLabels};
    return wgpu->api.CreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
}

/* As in runtime/src/device.rs, which says why. */
static void keep_drivers_loaded(const twi_runtime *wgpu) {
    static atomic_bool called, kept;
    static _Atomic(WGPUInstance) idle;
    if (atomic_exchange(&called, true) && !atomic_exchange(&kept, true))
        atomic_store(&idle, new_instance(wgpu));
}

static twi_runtime *create(twi_listener on_loss) {
    twi_error error = {0};
    twi_runtime *wgpu = new_runtime(false, &error);
    if (wgpu) {
        keep_drivers_loaded(wgpu);
        wgpu->on_loss = on_loss;
        wgpu->instance = new_instance(wgpu);
        if (wgpu->instance && find_adapters(wgpu))
            return wgpu;
        if (wgpu->instance)
            twi_out_of_memory(&error);
        destroy(wgpu);
    }
    if (error.code == TNW_ERROR_MEMORY)
        on_loss.hear(on_loss.user, TWI_FAULT_HOST_MEMORY, "", 0);
    return NULL;
}

twi_runtime *twi_wgpu_adopt(WGPUAdapter adapter, WGPUDevice device, twi_error *error) {
    twi_runtime *wgpu = new_runtime(true, error);
    if (!wgpu)
        return NULL;
    wgpu->api.AdapterAddRef(adapter);
    wgpu->api.DeviceAddRef(device);
    wgpu->adapters[wgpu->adapter_count++] = adapter;
    wgpu->device = device;
    wgpu->queue = wgpu->api.DeviceGetQueue(device);
    return wgpu;
}

static void on_lost(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message,
                    void *listener, void *unused) {
    (void)device, (void)reason, (void)unused;
    tell(listener, TWI_FAULT_REFUSAL, message);
}

static void on_stray_error(const WGPUDevice *device, WGPUErrorType type, WGPUStringView message,
                           void *listener, void *unused) {
    (void)device, (void)type, (void)unused;
    tell(listener, TWI_FAULT_REFUSAL, message);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message,
                      void *user, void *refusal) {
    twi_runtime *wgpu = user;
    if (status == WGPURequestDeviceStatus_Success)
        wgpu->device = device;
    else
        tell(refusal, TWI_FAULT_REFUSAL, message);
}

static void open_device(twi_runtime *wgpu, uint32_t index, const twi_abilities *wanted,
                        twi_listener refusal) {
    WGPULimits limits = {0};
    wgpu->api.AdapterGetLimits(wgpu->adapters[index], &limits);
    limits.maxBufferSize = wanted->max_buffer_bytes;
    limits.maxStorageBufferBindingSize = wanted->max_binding_bytes;
    limits.maxComputeWorkgroupsPerDimension = wanted->max_workgroups;
    limits.maxComputeInvocationsPerWorkgroup = wanted->max_invocations;
    limits.maxComputeWorkgroupStorageSize = wanted->max_workgroup_bytes;
    limits.maxStorageBuffersPerShaderStage = wanted->max_storage_buffers;
    WGPUFeatureName names[TWI_COUNT(features)];
    WGPUDeviceDescriptor descriptor = {
        .requiredFeatures = names,
        .requiredLimits = &limits,
        .deviceLostCallbackInfo = {NULL, WGPUCallbackMode_AllowSpontaneous, on_lost, &wgpu->on_loss,
                                   NULL},
        .uncapturedErrorCallbackInfo = {NULL, on_stray_error, &wgpu->on_loss, NULL}};
    for (size_t i = 0; i < TWI_COUNT(features); i++)
        if (wanted->features & features[i].bit)
            names[descriptor.requiredFeatureCount++] = features[i].name;
    /* wgpu-native answers before the request returns. */
    wgpu->api.AdapterRequestDevice(
        wgpu->adapters[index], &descriptor,
        (WGPURequestDeviceCallbackInfo){NULL, WGPUCallbackMode_AllowSpontaneous, on_device, wgpu,
                                        &refusal});
    if (wgpu->device)
        wgpu->queue = wgpu->api.DeviceGetQueue(wgpu->device);
}

static void catch_errors(twi_runtime *wgpu) {
    wgpu->api.DevicePushErrorScope(wgpu->device, WGPUErrorFilter_Validation);
    wgpu->api.DevicePushErrorScope(wgpu->device, WGPUErrorFilter_OutOfMemory);
}

static void on_scope(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView message,
                     void *listener, void *unused) {
    (void)status, (void)unused;
    if (type != WGPUErrorType_NoError)
        tell(listener, type == WGPUErrorType_OutOfMemory ? TWI_FAULT_MEMORY : TWI_FAULT_REFUSAL,
             message);
}

static void caught_errors(twi_runtime *wgpu, twi_listener listener) {
    WGPUPopErrorScopeCallbackInfo callback = {NULL, WGPUCallbackMode_AllowSpontaneous, on_scope,
                                              &listener, NULL};
    wgpu->api.DevicePopErrorScope(wgpu->device, callback);
    wgpu->api.DevicePopErrorScope(wgpu->device, callback);
}

tnw_status twi_wgpu_load(twi_runtime_ops *api, bool already_loaded, twi_error *error) {
    twi_wgpu_functions functions;
    TWI_TRY(twi_wgpu_find_functions(&functions, already_loaded, error));
    *api = twi_wgpu_commands;
    api->create = create;
    api->describe = describe;
    api->open = open_device;
    api->destroy = destroy;
    api->catch_errors = catch_errors;
    api->caught_errors = caught_errors;
    return TNW_OK;
}
