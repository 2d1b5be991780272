/* An open file. */
#ifndef TWI_IO_FILE_H
#define TWI_IO_FILE_H

#include "base/system.h"
#include "io/header.h"
#include "io/unicode.h"

struct tnw_file {
    twi_error error;
    twi_quoted path; /* empty for a file in memory */
    twi_mapping mapping;
    const unsigned char *data;
    size_t available; /* at `data` */
    uint64_t wanted;
    twi_header header;
};

/* Puts the path, if there is one, before the message. */
void twi_prefix_path(twi_error *error, const twi_quoted *path);

#endif
