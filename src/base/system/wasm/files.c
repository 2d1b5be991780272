/* WebAssembly has no files. */
#include "base/system/system.h"

#ifdef __wasm__

static tnw_status refuse(twi_error *error) {
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "WebAssembly has no files: use bytes in memory");
}

tnw_status twi_input_open(const char *path, twi_input *input, twi_error *error) {
    (void)path, (void)input;
    return refuse(error);
}

void twi_input_close(twi_input *input) { *input = (twi_input){0}; }

tnw_status twi_input_read(const twi_input *input, uint64_t offset, void *out, size_t bytes,
                          twi_error *error) {
    (void)input, (void)offset, (void)out, (void)bytes;
    return refuse(error);
}

twi_path twi_path_kind(const char *path) {
    (void)path;
    return TWI_PATH_NONE;
}

char *twi_real_path(const char *path, twi_error *error) {
    (void)path;
    refuse(error);
    return NULL;
}

twi_output *twi_output_open(const char *path, twi_error *error) {
    (void)path;
    refuse(error);
    return NULL;
}

tnw_status twi_output_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    (void)output, (void)data, (void)bytes;
    return refuse(error);
}

tnw_status twi_output_commit(twi_output *output, twi_error *error) {
    (void)output;
    return refuse(error);
}

void twi_output_close(twi_output *output) { (void)output; }

void twi_make_folders_for(const char *path) { (void)path; }

tnw_status twi_remove_file(const char *path, twi_error *error) {
    (void)path;
    return refuse(error);
}

#endif
