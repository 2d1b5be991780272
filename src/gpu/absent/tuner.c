/* Lets a build with no WebGPU runtime link. It never has a tuner, so none of this is reached. */
#include "gpu/tuner/tuning.h"

static tnw_status absent(twi_error *error) {
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "this build has no WebGPU runtime");
}

void twi_tuner_tune_async(twi_gpu *gpu, const twi_kernel *kernel, twi_done done) {
    (void)gpu, (void)kernel;
    twi_error error;
    absent(&error);
    done.call(done.user, &error);
}

bool twi_custom_needs_race(twi_gpu *gpu, const twi_kernel *kernel) {
    (void)gpu, (void)kernel;
    return false;
}

void twi_custom_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_storage *const *buffers,
                     twi_done done) {
    (void)buffers;
    twi_tuner_tune_async(gpu, kernel, done);
}

tnw_status twi_tuned_clear(twi_gpu *gpu, twi_error *error) {
    (void)gpu;
    return absent(error);
}

void twi_tuned_format(const twi_tuner *tuner, bool with_imported, twi_text *out) {
    (void)tuner, (void)with_imported, (void)out;
}

tnw_status twi_tuned_parse(twi_gpu *gpu, const char *text, size_t length, bool imported,
                           twi_error *error) {
    (void)gpu, (void)text, (void)length, (void)imported;
    return absent(error);
}
