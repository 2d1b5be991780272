#include "base/json/reader.h"

#include "base/strings/decimal.h"
#include "base/strings/utf8.h"

#include <math.h>
#include <string.h>

tnw_status twi_json_finish(twi_json *json, tnw_status status) {
    twi_text_free(&json->string);
    return status == TNW_OK ? twi_scan_end(&json->scanner) : status;
}

/* ---- Strings ---- */

/* Reads the "uXXXX" after a backslash. */
static bool read_code_unit(twi_text_scanner *scanner, uint32_t *unit) {
    if (scanner->end - scanner->at < 5 || *scanner->at != 'u')
        return false;
    *unit = 0;
    for (int i = 1; i < 5; i++) {
        char c = scanner->at[i];
        int lower = c | 0x20;
        if (c >= '0' && c <= '9')
            *unit = *unit << 4 | (uint32_t)(c - '0');
        else if (lower >= 'a' && lower <= 'f')
            *unit = *unit << 4 | (uint32_t)(lower - 'a' + 10);
        else
            return false;
    }
    scanner->at += 5;
    return true;
}

/* Reads what follows a backslash. */
static bool read_escape(twi_text_scanner *scanner, uint32_t *code) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if (scanner->at == scanner->end)
        return false;
    const char *letter = memchr(letters, *scanner->at, sizeof letters - 1);
    if (letter) {
        *code = (unsigned char)meanings[letter - letters];
        scanner->at++;
        return true;
    }
    if (!read_code_unit(scanner, code))
        return false;
    if (*code < 0xD800 || *code > 0xDFFF)
        return true;
    uint32_t low;
    if (*code >= 0xDC00 || scanner->at == scanner->end || *scanner->at++ != '\\' ||
        !read_code_unit(scanner, &low) || low < 0xDC00 || low > 0xDFFF)
        return false;
    *code = 0x10000 + ((*code - 0xD800) << 10) + (low - 0xDC00);
    return true;
}

/* Passes characters up to a quote, a backslash or one that is not allowed. */
static void pass_plain_text(twi_text_scanner *scanner) {
    while (scanner->at < scanner->end) {
        uint32_t code = (unsigned char)*scanner->at;
        size_t left = (size_t)(scanner->end - scanner->at);
        size_t size = code < 0x80 ? 1 : twi_utf8_decode(scanner->at, left, &code);
        if (code < 0x20 || code == '"' || code == '\\' || code == TWI_UTF8_INVALID)
            return;
        scanner->at += size;
    }
}

tnw_status twi_json_string(twi_json *json) {
    twi_text_scanner *scanner = &json->scanner;
    if (!twi_scan_accept(scanner, "\""))
        return twi_scan_fail(scanner, "a string");
    json->string.length = 0;
    for (;;) {
        const char *start = scanner->at;
        pass_plain_text(scanner);
        twi_text_append(&json->string, start, (size_t)(scanner->at - start));
        if (scanner->at == scanner->end || (*scanner->at != '"' && *scanner->at != '\\'))
            return twi_scan_fail(scanner, "UTF-8 text or a closing quote");
        if (*scanner->at++ == '"')
            return json->string.failed ? twi_out_of_memory(scanner->error) : TNW_OK;
        uint32_t code;
        char encoded[4];
        if (!read_escape(scanner, &code))
            return twi_scan_fail(scanner, "a valid escape");
        twi_text_append(&json->string, encoded, twi_utf8_encode(code, encoded));
    }
}

bool twi_json_string_is(const twi_json *json, const char *text) {
    return json->string.length == strlen(text) && !strcmp(json->string.chars, text);
}

/* ---- Numbers and words ---- */

/* Passes one of the two characters. Unlike a token, it may not follow white space. */
static bool pass_either(twi_text_scanner *scanner, char one, char other) {
    bool found = scanner->at < scanner->end && (*scanner->at == one || *scanner->at == other);
    scanner->at += found;
    return found;
}

static tnw_status pass_digits(twi_text_scanner *scanner, const char *expected) {
    const char *start = scanner->at;
    while (scanner->at < scanner->end && *scanner->at >= '0' && *scanner->at <= '9')
        scanner->at++;
    return scanner->at > start ? TNW_OK : twi_scan_fail(scanner, expected);
}

/* Sets `*start` to where the number begins. A leading zero ends the digits, so the rest of "012" is
 * refused as what follows a value. */
static tnw_status pass_number(twi_text_scanner *scanner, const char *expected, const char **start) {
    twi_scan_peek(scanner);
    *start = scanner->at;
    bool negative = pass_either(scanner, '-', '-');
    if (!pass_either(scanner, '0', '0'))
        TWI_TRY(pass_digits(scanner, negative ? "a digit" : expected));
    if (pass_either(scanner, '.', '.'))
        TWI_TRY(pass_digits(scanner, "a digit"));
    if (!pass_either(scanner, 'e', 'E'))
        return TNW_OK;
    pass_either(scanner, '+', '-');
    return pass_digits(scanner, "a digit");
}

static tnw_status fail_at(twi_text_scanner *scanner, const char *at, const char *expected) {
    scanner->at = at;
    return twi_scan_fail(scanner, expected);
}

tnw_status twi_json_number(twi_json *json, double *out) {
    const char *start;
    TWI_TRY(pass_number(&json->scanner, "a number", &start));
    *out = twi_parse_decimal(start, json->scanner.at);
    return isinf(*out) ? fail_at(&json->scanner, start, "a number that fits a double") : TNW_OK;
}

tnw_status twi_json_integer(twi_json *json, int64_t *out) {
    const char *start;
    TWI_TRY(pass_number(&json->scanner, "an integer", &start));
    bool negative = *start == '-';
    twi_text_scanner digits = json->scanner;
    digits.at = start + negative;
    uint64_t magnitude;
    if (twi_scan_size(&digits, &magnitude) != TNW_OK || digits.at != json->scanner.at ||
        magnitude > (uint64_t)INT64_MAX + negative)
        return fail_at(&json->scanner, start, "an integer that fits 64 bits");
    *out = negative && magnitude ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return TNW_OK;
}

tnw_status twi_json_bool(twi_json *json, bool *out) {
    *out = twi_scan_accept(&json->scanner, "true");
    bool found = *out || twi_scan_accept(&json->scanner, "false");
    return found ? TNW_OK : twi_scan_fail(&json->scanner, "true or false");
}

bool twi_json_accept_null(twi_json *json) { return twi_scan_accept(&json->scanner, "null"); }

/* ---- Objects and arrays ---- */

static tnw_status read_list(twi_json *json, bool has_keys, twi_json_visitor *visit, void *user) {
    twi_text_scanner *scanner = &json->scanner;
    const char *close = has_keys ? "}" : "]";
    TWI_TRY(twi_scan_expect(scanner, has_keys ? "{" : "["));
    if (twi_scan_accept(scanner, close))
        return TNW_OK;
    if (++json->depth > TWI_JSON_MAX_DEPTH)
        return twi_fail(scanner->error, TNW_ERROR_UNSUPPORTED,
                        "%s: past the limit of %d levels of nesting at %s", scanner->subject,
                        TWI_JSON_MAX_DEPTH, twi_scan_position(scanner).text);
    do {
        if (has_keys) {
            TWI_TRY(twi_json_string(json));
            TWI_TRY(twi_scan_expect(scanner, ":"));
        }
        TWI_TRY(visit(json, user));
    } while (twi_scan_accept(scanner, ","));
    json->depth--;
    return twi_scan_expect(scanner, close);
}

tnw_status twi_json_object(twi_json *json, twi_json_visitor *member, void *user) {
    return read_list(json, true, member, user);
}

tnw_status twi_json_array(twi_json *json, twi_json_visitor *element, void *user) {
    return read_list(json, false, element, user);
}

static tnw_status skip_item(twi_json *json, void *unused) {
    (void)unused;
    return twi_json_skip(json);
}

tnw_status twi_json_skip(twi_json *json) {
    twi_text_scanner *scanner = &json->scanner;
    char first = twi_scan_peek(scanner);
    if (first == '{' || first == '[')
        return read_list(json, first == '{', skip_item, NULL);
    if (first == '"')
        return twi_json_string(json);
    if (twi_scan_accept(scanner, "true") || twi_scan_accept(scanner, "false") ||
        twi_json_accept_null(json))
        return TNW_OK;
    const char *start;
    return pass_number(scanner, "a value", &start);
}
