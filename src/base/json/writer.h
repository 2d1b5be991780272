/* Appends JSON to a text, and puts in the commas, quotes and line breaks.
 *
 *     twi_json_writer writer = {&text};
 *     twi_json_begin_object(&writer, NULL);
 *     twi_json_put_number(&writer, "seconds", 0.25);
 *     twi_json_end_object(&writer);
 *
 * The key is NULL for an element of an array, and for the outermost value. Check `text.failed` at
 * the end. The text may be printed and emptied between any two calls. */
#ifndef TWI_BASE_JSON_WRITER_H
#define TWI_BASE_JSON_WRITER_H

#include "base/text.h"

typedef struct twi_json_writer {
    twi_text *out;
    int line_depth; /* values nested up to this deep start a line; with 0 there is no white space */
    int depth;
    bool has_items; /* in the innermost open object or array */
} twi_json_writer;

void twi_json_begin_object(twi_json_writer *writer, const char *key);
void twi_json_end_object(twi_json_writer *writer);
void twi_json_begin_array(twi_json_writer *writer, const char *key);
void twi_json_end_array(twi_json_writer *writer);

/* In keys too, a malformed byte becomes U+FFFD, and what is not printable is escaped. */
void twi_json_put_string(twi_json_writer *writer, const char *key, const char *text);

/* It reads back as the same double. NaN and the infinities, which JSON lacks, become null. */
void twi_json_put_number(twi_json_writer *writer, const char *key, double value);

void twi_json_put_integer(twi_json_writer *writer, const char *key, int64_t value);
void twi_json_put_size(twi_json_writer *writer, const char *key, uint64_t value);
void twi_json_put_bool(twi_json_writer *writer, const char *key, bool value);

#endif
