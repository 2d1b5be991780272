/* An open file. */
#ifndef TWI_IO_FILE_H
#define TWI_IO_FILE_H

#include "base/strings/quote.h"
#include "base/system/system.h"
#include "io/header.h"

#include <tenweft/tensor.h>

/* A file on the disk: the only one, or one of a split GGUF file. */
typedef struct twi_shard {
    twi_input input;
    twi_quoted path;
    uint64_t start; /* among the shards, laid end to end */
} twi_shard;

struct tnw_file {
    twi_error error;
    twi_quoted path;              /* empty for a file in memory */
    TWI_VECTOR(twi_shard) shards; /* none for a file in memory */
    unsigned char *head;          /* the first shard's header, which metadata points into */
    const unsigned char *data;    /* of a file in memory */
    uint64_t available;           /* at `data`, or in all the shards */
    uint64_t wanted;
    twi_header header;
};

/* Puts the path, if there is one, before the message. */
void twi_prefix_path(twi_error *error, const twi_quoted *path);

/* Fills an empty file from the disk, with all the shards that belong to it. Errors name a path. */
tnw_status twi_open_shards(tnw_file *file, const char *path);
void twi_close_shards(tnw_file *file);

/* The bytes must be available. Errors name the path. */
tnw_status twi_file_read(const tnw_file *file, uint64_t offset, void *out, size_t bytes,
                         twi_error *error);

/* Writes a tensor's bytes to an upload. The upload keeps its own failures. */
tnw_status twi_feed_upload(tnw_upload *upload, const tnw_file *file, const tnw_file_tensor *tensor,
                           twi_error *error);

#endif
