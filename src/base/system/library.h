/* Loading a shared library while the program runs. A library is never unloaded. */
#ifndef TWI_BASE_SYSTEM_LIBRARY_H
#define TWI_BASE_SYSTEM_LIBRARY_H

#include "base/error.h"

enum { TWI_LIBRARY_PATH_BYTES = 4096 };

typedef struct twi_library_query {
    const char *name;    /* "z" for libz.so, libz.dylib or z.dll */
    const char *symbol;  /* one that only this library has */
    bool already_loaded; /* take only a copy that the process has loaded */
} twi_library_query;

typedef struct twi_library {
    void *handle;
    char path[TWI_LIBRARY_PATH_BYTES]; /* for messages */
} twi_library;

/* Takes the first of these, and never looks in the working folder:
 *
 * 1. the copy that the program is linked to;
 * 2. one beside the file that holds tenweft's code, or in the folder `tenweft` there;
 * 3. one that the system's loader finds, which includes that file's rpath.
 *
 * The error is TNW_ERROR_UNSUPPORTED if there is none, and TNW_ERROR_IO if a file is in the second
 * place but does not load. */
tnw_status twi_library_open(twi_library_query query, twi_library *library, twi_error *error);

typedef void (*twi_function)(void);

/* NULL if the library lacks it. */
twi_function twi_library_function(const twi_library *library, const char *name);

#endif
