/* Any text. What the reader accepts is written anew, and must then survive that again unchanged. */
#include "fuzz.h"

#include "base/json/reader.h"
#include "base/json/writer.h"

#include <math.h>

typedef struct destination {
    twi_json_writer *writer;
    bool has_keys;
} destination;

static tnw_status copy_item(twi_json *json, void *user);

static tnw_status copy_list(twi_json *json, twi_json_writer *writer, const char *key,
                            bool has_keys) {
    (has_keys ? twi_json_begin_object : twi_json_begin_array)(writer, key);
    destination inside = {writer, has_keys};
    TWI_TRY((has_keys ? twi_json_object : twi_json_array)(json, copy_item, &inside));
    (has_keys ? twi_json_end_object : twi_json_end_array)(writer);
    return TNW_OK;
}

static tnw_status copy_value(twi_json *json, twi_json_writer *writer, const char *key) {
    char first = twi_scan_peek(&json->scanner);
    if (first == '{' || first == '[')
        return copy_list(json, writer, key, first == '{');
    if (first == '"') {
        TWI_TRY(twi_json_string(json));
        twi_json_put_string(writer, key, json->string.chars);
    } else if (first == 't' || first == 'f') {
        bool flag;
        TWI_TRY(twi_json_bool(json, &flag));
        twi_json_put_bool(writer, key, flag);
    } else {
        double number = NAN; /* which is written as null */
        if (!twi_json_accept_null(json))
            TWI_TRY(twi_json_number(json, &number));
        twi_json_put_number(writer, key, number);
    }
    return TNW_OK;
}

static tnw_status copy_item(twi_json *json, void *user) {
    const destination *to = user;
    char *key =
        to->has_keys ? fuzz_string((const uint8_t *)json->string.chars, json->string.length) : NULL;
    tnw_status status = copy_value(json, to->writer, key);
    free(key);
    return status;
}

static bool rewrite(const char *text, size_t length, twi_text *out) {
    twi_error error;
    twi_json json = {twi_scan_text(text, length, "JSON", &error)};
    twi_json_writer writer = {out, .line_depth = 1};
    if (twi_json_finish(&json, copy_value(&json, &writer, NULL)) == TNW_OK)
        return true;
    fuzz_check_message(error.message);
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    twi_text once = {0}, twice = {0};
    if (rewrite((const char *)data, size, &once))
        ENSURE(rewrite(once.chars, once.length, &twice) && !strcmp(once.chars, twice.chars));
    twi_text_free(&once);
    twi_text_free(&twice);
    return 0;
}
