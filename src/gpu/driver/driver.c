/* The drivers of this build, and the choice among them. */
#include "gpu/driver/driver.h"

#include "base/strings/quote.h"
#include "base/system/environment.h"

#include <stdlib.h>

/* In order of preference. */
static const twi_driver_ops *const drivers[] = {
#ifdef __wasm__
    &twi_web_driver,
#endif
#ifdef TWI_WGPU_VERSION
    &twi_native_driver,
#endif
    NULL};

static tnw_status no_driver(twi_error *failure) {
    return twi_fail(failure, TNW_ERROR_UNSUPPORTED,
                    "this build has no WebGPU runtime; use 'cpu', or build with TENWEFT_WEBGPU=ON");
}

void twi_turn_off_matrix_units(tnw_device_info *info, const char *why) {
    if (!info->has_matrix_units)
        return;
    info->has_matrix_units = false;
    info->matrix_note = why;
    info->matrix_dialect = TNW_MATRIX_DIALECT_NONE;
    info->matrix_m = info->matrix_n = info->matrix_k = 0;
}

tnw_status twi_read_switch(const char *name, bool *on, twi_error *error) {
    const char *value = twi_getenv(name);
    *on = !value || strcmp(value, "0") != 0;
    if (*on && value && *value && strcmp(value, "1") != 0)
        return twi_fail(error, TNW_ERROR_VALUE, "%s must be 0 or 1, not %s", name,
                        twi_quote(value).text);
    return TNW_OK;
}

/* Here, so that a list of devices tells what opening one would give. */
static tnw_status apply_matrix_switch(twi_driver *driver, twi_error *failure) {
    bool on;
    TWI_TRY(twi_read_switch("TENWEFT_MATRIX_UNITS", &on, failure));
    for (int i = 0; i < driver->adapter_count && !on; i++)
        twi_turn_off_matrix_units(&driver->adapters[i].info, "TENWEFT_MATRIX_UNITS is 0");
    return TNW_OK;
}

tnw_status twi_driver_create(twi_driver **out, twi_error *failure) {
    tnw_status status = no_driver(failure);
    for (int i = 0; drivers[i] && status == TNW_ERROR_UNSUPPORTED; i++) {
        *failure = (twi_error){0};
        status = drivers[i]->create(out, failure);
    }
    return status == TNW_OK ? apply_matrix_switch(*out, failure) : status;
}

tnw_status twi_driver_adopt(struct WGPUAdapterImpl *adapter, struct WGPUDeviceImpl *device,
                            twi_driver **out, twi_error *failure) {
    for (int i = 0; drivers[i]; i++)
        if (drivers[i]->interop && drivers[i]->interop->adopt)
            return drivers[i]->interop->adopt(adapter, device, out, failure);
    return no_driver(failure);
}

void twi_driver_destroy(twi_driver *driver) {
    if (driver)
        driver->ops->destroy(driver);
}
