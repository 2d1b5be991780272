/* Reads JSON as it goes by, with no tree, and writes its strings. */
#ifndef TWI_IO_JSON_H
#define TWI_IO_JSON_H

#include "base/text.h"
#include "io/scanner.h"

typedef struct twi_json {
    twi_scanner scanner;
    twi_text string; /* the latest string or key; free it when done */
    int depth;
} twi_json;

/* Reads one element, or one member's value with its key in `json->string`. */
typedef tnw_status twi_json_visitor(twi_json *json, void *user);

tnw_status twi_json_object(twi_json *json, twi_json_visitor *member, void *user);
tnw_status twi_json_array(twi_json *json, twi_json_visitor *element, void *user);
tnw_status twi_json_string(twi_json *json);
tnw_status twi_json_skip(twi_json *json);
bool twi_json_string_is(const twi_json *json, const char *text);

void twi_json_write_string(twi_text *out, const char *utf8);

#endif
