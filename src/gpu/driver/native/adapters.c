/* From what a runtime says of its adapters to the library's report, and back. */
#include "gpu/driver/native/native.h"

#include <stdio.h>
#include <string.h>

/* naga's fragments are square, of these sizes. The best is first. */
static const struct {
    uint32_t size;
    const char *note;
} units[] = {{16, "16x16x16 tiles of f16, with f32 sums"},
             {8, "8x8x8 tiles of f16, with f32 sums"}};

static bool offers_unit(const twi_adapter_facts *facts, uint32_t size) {
    for (int i = 0; i < TWI_MAX_MATRIX_SHAPES; i++) {
        const uint32_t *shape = facts->matrix_shapes[i];
        if (shape[0] == size && shape[1] == size && shape[2] == size)
            return true;
    }
    return false;
}

/* Gives the note. */
static const char *find_matrix_units(const twi_adapter_facts *facts, twi_runtime_kind kind,
                                     tnw_device_info *info) {
    if (kind == TWI_RUNTIME_WGPU_NATIVE)
        return "wgpu-native cannot use them; the runtime 'wgpu' can, and is built with Rust";
    if (!(facts->abilities.features & TWI_FEATURE_MATRICES))
        return "the adapter offers none";
    if (!info->has_f16)
        return "the adapter lacks f16";
    if (!info->has_subgroups)
        return "the adapter lacks subgroups";
    for (size_t i = 0; i < TWI_COUNT(units); i++)
        if (offers_unit(facts, units[i].size)) {
            info->has_matrix_units = true;
            info->matrix_dialect = TNW_MATRIX_DIALECT_NAGA;
            info->matrix_m = info->matrix_n = info->matrix_k = units[i].size;
            return units[i].note;
        }
    return "the adapter offers neither 16x16x16 nor 8x8x8 tiles of f16 with f32 sums";
}

static bool has_nvidias_driver(const tnw_device_info *info) {
    return strstr(info->driver, "NVIDIA") || !strncmp(info->name, "NVIDIA", 6);
}

static void describe(const twi_adapter_facts *facts, twi_runtime_kind kind, int index,
                     twi_adapter *adapter) {
    static const char *const apis[] = {"WebGPU", "Vulkan", "Metal", "D3D12"};
    const twi_abilities *can = &facts->abilities;
    snprintf(adapter->name, sizeof adapter->name, "%s", facts->name);
    snprintf(adapter->driver, sizeof adapter->driver, "%s", facts->driver);
    adapter->info = (tnw_device_info){
        .name = adapter->name,
        .driver = adapter->driver,
        .api = apis[facts->api],
        .kind = facts->kind,
        .index = index,
        .max_buffer_bytes = can->max_buffer_bytes,
        .max_binding_bytes = can->max_binding_bytes,
        .max_workgroups = can->max_workgroups,
        .max_invocations = twi_dependable_invocations(apis[facts->api], can->max_invocations),
        .max_workgroup_bytes = can->max_workgroup_bytes,
        .max_storage_buffers = can->max_storage_buffers,
        .cores = facts->cores,
        .has_f16 = can->features & TWI_FEATURE_F16,
        .has_subgroups = can->features & TWI_FEATURE_SUBGROUPS,
        .has_timestamps = can->features & TWI_FEATURE_TIMESTAMPS,
        .min_subgroup_size = facts->min_subgroup_size,
        .max_subgroup_size = facts->max_subgroup_size,
        .runtime = twi_runtime_names[kind]};
    /* On a queue that can draw, NVIDIA's driver gives a core only one workgroup's limit. */
    if (can->features & TWI_FEATURE_COMPUTE_QUEUE && has_nvidias_driver(&adapter->info))
        adapter->info.core_workgroup_bytes = 2 * can->max_workgroup_bytes;
    adapter->info.matrix_note = find_matrix_units(facts, kind, &adapter->info);
}

void twi_describe_adapters(twi_native *native, twi_runtime_kind kind) {
    for (int i = 0; i < TWI_MAX_ADAPTERS; i++) {
        twi_adapter_facts facts = {0};
        if (!native->api.describe(native->runtime, (uint32_t)i, &facts))
            return;
        native->can_cache[i] = facts.abilities.features & TWI_FEATURE_CACHE;
        describe(&facts, kind, i, &native->adapters[native->base.adapter_count++]);
        if (has_nvidias_driver(&native->adapters[i].info))
            twi_guard_childrens_exits();
    }
}

twi_abilities twi_abilities_of(const tnw_device_info *info) {
    return (twi_abilities){.max_buffer_bytes = info->max_buffer_bytes,
                           .max_binding_bytes = info->max_binding_bytes,
                           .max_workgroups = info->max_workgroups,
                           .max_invocations = info->max_invocations,
                           .max_workgroup_bytes = info->max_workgroup_bytes,
                           .max_storage_buffers = info->max_storage_buffers,
                           .features =
                               (info->has_f16 ? TWI_FEATURE_F16 : 0u) |
                               (info->has_subgroups ? TWI_FEATURE_SUBGROUPS : 0u) |
                               (info->has_timestamps ? TWI_FEATURE_TIMESTAMPS : 0u) |
                               (info->has_matrix_units ? TWI_FEATURE_MATRICES : 0u) |
                               (info->core_workgroup_bytes ? TWI_FEATURE_COMPUTE_QUEUE : 0u)};
}
