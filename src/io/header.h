/* What a parser makes of a file's header, and the checks that all parsers share. Parsers see only
 * bytes: perhaps just the first ones of the file. */
#ifndef TWI_IO_HEADER_H
#define TWI_IO_HEADER_H

#include "base/error.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/strings/scanner.h"

#include <tenweft/file.h>

enum {
    TWI_MAX_HEADER_BYTES = 100000000,
    TWI_MAX_FILE_TENSORS = 500000,
    TWI_MAX_METADATA_ENTRIES = 100000,
    TWI_MAX_NESTING = 32 /* of arrays in GGUF */
};

typedef struct twi_string {
    const char *chars;
    size_t length;
} twi_string;

typedef struct twi_metadata {
    tnw_metadata report; /* first, so that the public pointer leads back here */
    const twi_string *strings;
    const unsigned char *numbers; /* little-endian, in the file's own bytes */
    int width;
    bool is_signed;
} twi_metadata;

/* Entries in their order, and by name. */
typedef struct twi_table {
    TWI_VECTOR(void *) entries;
    twi_map by_name;
} twi_table;

/* What a shard of a split GGUF file says of the whole. Zero for any other file. */
typedef struct twi_split {
    int index, count; /* of shards */
    int64_t tensors;  /* in all of them */
} twi_split;

typedef struct twi_header {
    const char *format;
    twi_split split;
    twi_table tensors;  /* of tnw_file_tensor */
    twi_table metadata; /* of twi_metadata */
    twi_arena arena;    /* holds the entries, and all they point to but numbers */
} twi_header;

void *twi_table_at(const twi_table *table, int index);
void *twi_table_find(const twi_table *table, const char *name);
void twi_header_free(twi_header *header);

typedef struct twi_parser {
    const unsigned char *data;
    size_t available; /* at `data` */
    uint64_t file_bytes;
    uint64_t wanted; /* set when parsing failed only for want of bytes */
    twi_header *header;
    twi_error *error;
} twi_parser;

/* Succeeds if `count` items of `width` bytes at `offset` can be read as part of the header. */
tnw_status twi_need(twi_parser *parser, uint64_t offset, uint64_t count, uint64_t width);

/* Starts a scanner on the `length` bytes at `offset`, if they can be read as part of the header. */
tnw_status twi_scan_header(twi_parser *parser, uint64_t offset, uint64_t length,
                           const char *subject, twi_text_scanner *scanner);

tnw_status twi_past_limit(twi_error *error, const char *things, int limit);

/* A NUL-terminated copy that lasts as long as the header; NULL when out of memory. */
const char *twi_keep_text(twi_parser *parser, const void *chars, size_t length);

/* Each adds a zeroed entry under a name that must be new. */
tnw_status twi_add_tensor(twi_parser *parser, twi_string name, tnw_file_tensor **out);
tnw_status twi_add_metadata(twi_parser *parser, twi_string key, twi_metadata **out);

/* Appends an axis, within the limits on rank and on elements. */
tnw_status twi_add_axis(twi_parser *parser, tnw_file_tensor *tensor, uint64_t size);

/* Far below 2^63, so that the bytes of any type can be counted without overflow. */
uint64_t twi_file_elements(const tnw_file_tensor *tensor);

/* Moves the tensor's offset on by `data_start`, and checks that its bytes are in the file. */
tnw_status twi_place_tensor(twi_parser *parser, tnw_file_tensor *tensor, uint64_t data_start);

/* Checks that no two placed tensors share a byte; with `packed`, also that they leave none unused
 * from `data_start` to the file's end. */
tnw_status twi_check_layout(twi_parser *parser, uint64_t data_start, bool packed);

/* Fails with the message, after the tensor's name. */
tnw_status twi_tensor_fail(twi_error *error, const tnw_file_tensor *tensor, tnw_status code,
                           const char *format, ...) TWI_PRINTF(4, 5);

static inline uint64_t twi_little_endian(const unsigned char *bytes, int width) {
    uint64_t value = 0;
    for (int i = width - 1; i >= 0; i--)
        value = value << 8 | bytes[i];
    return value;
}

#endif
