#include "io/json.h"

#include "io/unicode.h"

#include <string.h>

/* Reads the "uXXXX" after a backslash. */
static bool read_code_unit(twi_scanner *scanner, uint32_t *unit) {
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
static bool read_escape(twi_scanner *scanner, uint32_t *code) {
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
static void pass_plain_text(twi_scanner *scanner) {
    while (scanner->at < scanner->end) {
        uint32_t code;
        size_t length = twi_utf8_decode(scanner->at, (size_t)(scanner->end - scanner->at), &code);
        if (!length || code < 0x20 || code == '"' || code == '\\')
            return;
        scanner->at += length;
    }
}

tnw_status twi_json_string(twi_json *json) {
    twi_scanner *scanner = &json->scanner;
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
            return json->string.failed ? twi_out_of_memory(scanner->parser->error) : TNW_OK;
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

static tnw_status read_list(twi_json *json, bool has_keys, twi_json_visitor *visit, void *user) {
    twi_scanner *scanner = &json->scanner;
    const char *close = has_keys ? "}" : "]";
    TWI_TRY(twi_scan_expect(scanner, has_keys ? "{" : "["));
    if (twi_scan_accept(scanner, close))
        return TNW_OK;
    if (++json->depth > TWI_MAX_NESTING)
        return twi_past_limit(scanner->parser->error, "levels of nesting", TWI_MAX_NESTING);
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
    twi_scanner *scanner = &json->scanner;
    char first = twi_scan_peek(scanner);
    if (first == '{' || first == '[')
        return read_list(json, first == '{', skip_item, NULL);
    if (first == '"')
        return twi_json_string(json);
    if (twi_scan_accept(scanner, "true") || twi_scan_accept(scanner, "false") ||
        twi_scan_accept(scanner, "null"))
        return TNW_OK;
    const char *start = scanner->at;
    while (scanner->at < scanner->end && *scanner->at && strchr("0123456789+-.eE", *scanner->at))
        scanner->at++;
    return scanner->at > start ? TNW_OK : twi_scan_fail(scanner, "a value");
}

void twi_json_write_string(twi_text *out, const char *utf8) {
    twi_text_add(out, "\"");
    for (; *utf8; utf8++) {
        if ((unsigned char)*utf8 < 0x20 || *utf8 == '"' || *utf8 == '\\')
            twi_text_printf(out, "\\u%04x", (unsigned)*utf8);
        else
            twi_text_append(out, utf8, 1);
    }
    twi_text_add(out, "\"");
}
