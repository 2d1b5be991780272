/* The keys of tuning results: a kernel's shape class, and the limits that it was tuned under. */
#include "gpu/tuner/tuning.h"

static void add_limits(twi_label *to, const tnw_device_info *device) {
    twi_label_add(to, " @%u,%u,%u,%llu", (unsigned)device->max_invocations,
                  (unsigned)device->max_workgroup_bytes, (unsigned)device->max_workgroups,
                  (unsigned long long)device->max_binding_bytes);
}

void twi_kernel_class(const twi_kernel *kernel, const tnw_device_info *device, bool workgroup_only,
                      char *out) {
    twi_label to = {out, TWI_CLASS_SIZE};
    *out = 0;
    twi_gpu_family_of(kernel)->name_class(kernel, &to);
    if (workgroup_only)
        twi_label_add(&to, " workgroup");
    add_limits(&to, device);
}

void twi_choice_class(const char *key, const tnw_device_info *device, char *out) {
    twi_label to = {out, TWI_CLASS_SIZE};
    twi_label_add(&to, "custom %s", key);
    add_limits(&to, device);
    for (char *c = out; *c; c++)
        if ((unsigned char)*c < ' ')
            *c = ' ';
}
