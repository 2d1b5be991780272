/* The drivers of this build, and the choice among them. */
#include "gpu/driver/driver.h"

/* In order of preference. */
static const twi_driver_ops *const drivers[] = {
#ifdef __wasm__
    &twi_web_driver,
#endif
#ifdef TWI_WGPU_VERSION
    &twi_wgpu_driver,
#endif
    NULL};

static tnw_status no_driver(twi_error *failure) {
    return twi_fail(failure, TNW_ERROR_UNSUPPORTED,
                    "this build has no WebGPU runtime; use 'cpu', or build with TENWEFT_WEBGPU=ON");
}

tnw_status twi_driver_create(twi_driver **out, twi_error *failure) {
    tnw_status status = no_driver(failure);
    for (int i = 0; drivers[i] && status == TNW_ERROR_UNSUPPORTED; i++) {
        *failure = (twi_error){0};
        status = drivers[i]->create(out, failure);
    }
    return status;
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
