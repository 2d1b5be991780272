/* What files need from the operating system. Paths are UTF-8, and messages leave them out. */
#ifndef TWI_BASE_SYSTEM_SYSTEM_H
#define TWI_BASE_SYSTEM_SYSTEM_H

#include "base/error.h"

#include <string.h>

#ifdef _WIN32
#define TWI_SEPARATORS "/\\"
#else
#define TWI_SEPARATORS "/"
#endif

/* What follows the path's last separator. */
static inline const char *twi_last_name(const char *path) {
    for (const char *at; (at = strpbrk(path, TWI_SEPARATORS));)
        path = at + 1;
    return path;
}

/* A regular file, open for reading. It is not mapped, as a mapping raises a signal once another
 * process shortens the file. Zero is closed. */
typedef struct twi_input {
    bool is_open;
    intptr_t handle;
    uint64_t size;
    int64_t modified[2]; /* seconds and nanoseconds */
} twi_input;

tnw_status twi_input_open(const char *path, twi_input *input, twi_error *error);
void twi_input_close(twi_input *input);

/* Fails if the file has changed since it was opened. Threads may share the input. */
tnw_status twi_input_read(const twi_input *input, uint64_t offset, void *out, size_t bytes,
                          twi_error *error);

/* What a path leads to. One that cannot be looked at counts as a file, so that opening says why. */
typedef enum twi_path { TWI_PATH_NONE, TWI_PATH_FILE, TWI_PATH_FOLDER } twi_path;
twi_path twi_path_kind(const char *path);

typedef struct twi_file_facts {
    uint64_t size;
    uint64_t volume, number; /* the same by each of the file's names */
} twi_file_facts;

/* False unless the path leads to a regular file. */
bool twi_describe_file(const char *path, twi_file_facts *facts);

/* The absolute path of a file or a folder, with every link followed, to free; NULL on failure. */
char *twi_real_path(const char *path, twi_error *error);

/* New contents for a path. They go to a temporary file beside it until the commit, so closing
 * without one leaves no trace. A pipe, a device or an open descriptor is written to directly. */
typedef struct twi_output twi_output;

/* NULL on failure. */
twi_output *twi_output_open(const char *path, twi_error *error);
tnw_status twi_output_write(twi_output *output, const void *data, size_t bytes, twi_error *error);
tnw_status twi_output_commit(twi_output *output, twi_error *error);
void twi_output_close(twi_output *output); /* NULL is allowed */

/* Opens an output, writes the bytes, commits and closes. */
tnw_status twi_save_bytes(const char *path, const void *data, size_t bytes, twi_error *error);

/* Makes the folders that lead to a file. It reports no failure, as writing the file then will. */
void twi_make_folders_for(const char *path);

/* A file that is not there is no error. */
tnw_status twi_remove_file(const char *path, twi_error *error);

#endif
