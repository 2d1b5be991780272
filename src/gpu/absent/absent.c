/* Takes the place of the GPU back end in a build with no WebGPU runtime. */
#include "gpu/gpu.h"

#include <string.h>

bool twi_runtime_is_inherited(void) { return false; }

tnw_status twi_driver_create(twi_driver **out, twi_error *failure) {
    (void)failure;
    *out = NULL;
    return TNW_OK;
}

const twi_adapter *twi_driver_adapters(const twi_driver *driver, int *count) {
    (void)driver;
    *count = 0;
    return NULL;
}

void twi_driver_destroy(twi_driver *driver) { (void)driver; }

bool twi_gpu_open(const tnw_options *options, twi_backend **backend, twi_done done) {
    (void)backend;
    if (!strcmp(options->device, "auto"))
        return false;
    twi_error error;
    twi_fail(&error, TNW_ERROR_DEVICE,
             "no adapter matches '%s': this build has no WebGPU runtime; use 'cpu', or build with "
             "TENWEFT_WEBGPU=ON",
             options->device);
    done.call(done.user, &error);
    return true;
}

void twi_cache_trim(twi_gpu *gpu, size_t most) { (void)gpu, (void)most; }
