#include "wgsl/family.h"

#include <string.h>

int64_t twi_role_quads(const twi_space *space, twi_role role, int gap) {
    int64_t fastest = space->extent[twi_last_dim(space, role)];
    return twi_role_size(space, role) / fastest * twi_ceil_div(fastest, (int64_t)4 * gap) * gap;
}

uint16_t twi_most_threads(const tnw_device_info *device, int wanted, int bytes) {
    while (wanted > 1 && (wanted > (int64_t)device->max_invocations ||
                          (int64_t)wanted * bytes > device->max_workgroup_bytes))
        wanted /= 2;
    return (uint16_t)wanted;
}

bool twi_variant_fits(const twi_variant *variant, const twi_kernel *kernel,
                      const tnw_device_info *device) {
    const twi_gpu_family *family = twi_gpu_family_of(kernel);
    int64_t bytes = family->workgroup_bytes ? family->workgroup_bytes(variant, kernel) : 0;
    return variant->threads <= device->max_invocations && bytes <= device->max_workgroup_bytes;
}

int64_t twi_room_on_core(const twi_variant *variant, const twi_kernel *kernel,
                         const tnw_device_info *device) {
    return twi_max(device->core_workgroup_bytes, device->max_workgroup_bytes) /
           twi_gpu_family_of(kernel)->workgroup_bytes(variant, kernel);
}

void twi_offer(twi_candidates *list, twi_variant variant) {
    for (int i = 0; i < list->count; i++)
        if (!memcmp(&list->items[i], &variant, sizeof variant))
            return;
    if (list->count < TWI_MAX_VARIANTS && twi_variant_fits(&variant, list->kernel, list->device))
        list->items[list->count++] = variant;
}

twi_variant twi_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    return twi_gpu_family_of(kernel)->default_variant(kernel, device);
}

int twi_list_variants(twi_strategy strategy, const twi_kernel *kernel,
                      const tnw_device_info *device, twi_variant out[TWI_MAX_VARIANTS]) {
    const twi_gpu_family *family = twi_gpu_family_of(kernel);
    twi_candidates list = {kernel, device, out, 0};
    if (strategy == TWI_STRATEGY_BEST) {
        twi_offer(&list, family->default_variant(kernel, device));
        family->offer_variants(&list);
    } else if (family->offer_strategy) {
        family->offer_strategy(&list, strategy);
    }
    return list.count;
}
