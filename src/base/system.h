/* What files need from the operating system. Paths are UTF-8, and messages leave them out. */
#ifndef TWI_BASE_SYSTEM_H
#define TWI_BASE_SYSTEM_H

#include "base/error.h"

/* A whole file, read-only. Zero is an empty one. */
typedef struct twi_mapping {
    void *data;
    size_t size;
} twi_mapping;

tnw_status twi_map_file(const char *path, twi_mapping *out, twi_error *error);
void twi_unmap_file(twi_mapping *mapping);

typedef struct twi_output twi_output;
typedef tnw_status twi_writer(twi_output *output, void *user, twi_error *error);

/* Has `writer` fill a temporary file beside `path`, which replaces `path` once it is on the disk.
 * A failure leaves no trace. */
tnw_status twi_replace_file(const char *path, twi_writer *writer, void *user, twi_error *error);
tnw_status twi_write(twi_output *output, const void *data, size_t bytes, twi_error *error);

/* Makes the folders that lead to a file, as far as it can: writing the file tells of a failure. */
void twi_make_folders_for(const char *path);

/* A file that is not there is no error. */
tnw_status twi_remove_file(const char *path, twi_error *error);

#endif
