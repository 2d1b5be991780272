/* Reads JSON (RFC 8259) as it goes by. There is no tree: the caller asks for each value in turn, so
 * the time is linear and the only memory is that of the longest string.
 *
 *     twi_json json = {twi_scan_text(text, length, "config.json", &error)};
 *     tnw_status status = twi_json_finish(&json, twi_json_object(&json, read_member, &config));
 *
 * A member's visitor sees every key, so it is the one to refuse a key that comes twice. To read a
 * value later, keep `json.scanner.at`, skip the value, and set the cursor back when it is wanted.
 */
#ifndef TWI_BASE_JSON_READER_H
#define TWI_BASE_JSON_READER_H

#include "base/strings/scanner.h"
#include "base/text.h"

enum { TWI_JSON_MAX_DEPTH = 32 }; /* of objects and arrays that are not empty */

typedef struct twi_json {
    twi_text_scanner scanner;
    twi_text string; /* the latest string or key, as UTF-8 that may hold a NUL */
    int depth;
} twi_json;

/* Frees the reader, and returns `status`; or fails if that is TNW_OK, but more text follows. */
tnw_status twi_json_finish(twi_json *json, tnw_status status);

/* Reads or skips one element, or one member's value with its key in `json->string`. */
typedef tnw_status twi_json_visitor(twi_json *json, void *user);

/* Each reads the next value, and fails if that is of another kind. For one that may be of several,
 * twi_scan_peek gives its first character. */
tnw_status twi_json_object(twi_json *json, twi_json_visitor *member, void *user);
tnw_status twi_json_array(twi_json *json, twi_json_visitor *element, void *user);
tnw_status twi_json_string(twi_json *json);
tnw_status twi_json_number(twi_json *json, double *out);   /* the nearest, which must be finite */
tnw_status twi_json_integer(twi_json *json, int64_t *out); /* with no fraction or exponent */
tnw_status twi_json_bool(twi_json *json, bool *out);

/* Passes the next value if it is null, and returns whether it was. */
bool twi_json_accept_null(twi_json *json);

/* Passes the next value, checking its syntax. */
tnw_status twi_json_skip(twi_json *json);

/* Whether the latest string or key is `text`. */
bool twi_json_string_is(const twi_json *json, const char *text);

#endif
