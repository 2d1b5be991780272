/* WebAssembly has no files and no environment. */
#include "base/system.h"

#ifdef __wasm__

#include <stdlib.h>

static tnw_status refuse(twi_error *error) {
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "WebAssembly has no files: use bytes in memory");
}

tnw_status twi_map_file(const char *path, twi_mapping *out, twi_error *error) {
    (void)path, (void)out;
    return refuse(error);
}

void twi_unmap_file(twi_mapping *mapping) { *mapping = (twi_mapping){0}; }

tnw_status twi_replace_file(const char *path, twi_writer *writer, void *user, twi_error *error) {
    (void)path, (void)writer, (void)user;
    return refuse(error);
}

tnw_status twi_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    (void)output, (void)data, (void)bytes;
    return refuse(error);
}

void twi_make_folders_for(const char *path) { (void)path; }

tnw_status twi_remove_file(const char *path, twi_error *error) {
    (void)path;
    return refuse(error);
}

/* The C library's would import WASI. */
char *getenv(const char *name) {
    (void)name;
    return NULL;
}

#endif
