/* Choosing an adapter, and the limits to open it with. */
#include "gpu/gpu.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool contains_any_case(const char *text, const char *part) {
    for (; *text; text++) {
        size_t i = 0;
        while (part[i] && tolower((unsigned char)text[i]) == tolower((unsigned char)part[i]))
            i++;
        if (!part[i])
            return true;
    }
    return false;
}

static bool matches(const tnw_device_info *info, const char *wanted) {
    if (!strcmp(wanted, "auto") || !strcmp(wanted, "gpu"))
        return true;
    if (!wanted[strspn(wanted, "0123456789")])
        return strtoll(wanted, NULL, 10) == info->index;
    return contains_any_case(info->name, wanted);
}

bool twi_has_hardware(const twi_adapter *adapters, int count) {
    for (int i = 0; i < count; i++)
        if (adapters[i].info.kind < TNW_DEVICE_SOFTWARE_GPU)
            return true;
    return false;
}

/* Lower is better. */
static int rank(const tnw_device_info *info, tnw_power power) {
    return power == TNW_POWER_LOW && info->kind == TNW_DEVICE_INTEGRATED_GPU ? -1 : (int)info->kind;
}

static uint64_t capped(uint64_t limit, uint64_t cap) { return cap && cap < limit ? cap : limit; }

static tnw_status apply_caps(tnw_device_info *info, const tnw_options *options, twi_error *error) {
    /* Kernels count a binding's elements, which may be single bytes, in 31 bits. */
    const uint64_t most_binding_bytes = ((uint64_t)1 << 31) - 256;
    info->max_buffer_bytes = capped(info->max_buffer_bytes, options->max_buffer_bytes);
    info->max_binding_bytes = capped(capped(info->max_binding_bytes, options->max_binding_bytes),
                                     capped(info->max_buffer_bytes, most_binding_bytes));
    info->max_workgroups = (uint32_t)capped(info->max_workgroups, options->max_workgroups);
    info->max_invocations = (uint32_t)capped(info->max_invocations, options->max_invocations);
    info->max_workgroup_bytes =
        (uint32_t)capped(info->max_workgroup_bytes, options->max_workgroup_bytes);
    info->max_storage_buffers =
        (uint32_t)capped(info->max_storage_buffers, options->max_storage_buffers);
    if (options->preset && !strcmp(options->preset, "portable")) {
        info->has_f16 = info->has_subgroups = info->has_timestamps = false;
        twi_turn_off_matrix_units(info, "the preset 'portable' uses no optional feature");
    }
    if (info->max_buffer_bytes < TWI_PARAMS_BYTES || info->max_binding_bytes < 4096 ||
        info->max_invocations < 32 || info->max_workgroup_bytes < 4096 ||
        info->max_storage_buffers < 4)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "the limits are too low: kernels need 64 KiB a buffer, 4 KiB a binding, 32 "
                        "invocations, 4 KiB of workgroup memory and 4 storage buffers");
    return TNW_OK;
}

tnw_status twi_choose_adapter(const twi_adapter *adapters, int count, const tnw_options *options,
                              tnw_device_info *chosen, twi_error *error) {
    if (!TWI_NATIVE) { /* JavaScript has chosen. */
        if (count == 0)
            return twi_fail(error, TNW_ERROR_DEVICE, "no WebGPU adapter found");
        *chosen = adapters->info;
        return apply_caps(chosen, options, error);
    }
    if (count == 0)
        return twi_fail(error, TNW_ERROR_DEVICE,
                        "no WebGPU adapter found: install your GPU's driver, or a software Vulkan "
                        "driver (on Debian and Ubuntu: mesa-vulkan-drivers and libvulkan1)");
    const tnw_device_info *best = NULL;
    for (int i = 0; i < count; i++) {
        const tnw_device_info *info = &adapters[i].info;
        if (matches(info, options->device) &&
            (!best || rank(info, options->power) < rank(best, options->power)))
            best = info;
    }
    if (!best)
        return twi_fail(error, TNW_ERROR_DEVICE,
                        "no adapter matches '%s': `tenweft devices` lists the %d there %s",
                        options->device, count, count == 1 ? "is" : "are");
    *chosen = *best;
    return apply_caps(chosen, options, error);
}
