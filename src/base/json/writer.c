#include "base/json/writer.h"

#include "base/strings/decimal.h"
#include "base/strings/quote.h"
#include "base/strings/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void add_string(twi_text *out, const char *text) {
    twi_text_add(out, "\"");
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code;
        size_t size = twi_utf8_decode(text, (size_t)(end - text), &code);
        if (code == TWI_UTF8_INVALID)
            twi_text_add(out, TWI_UTF8_REPLACEMENT);
        else if (code == '"' || code == '\\')
            twi_text_printf(out, "\\%c", *text);
        else if (!twi_is_printable(code))
            twi_text_printf(out, "\\u%04x", (unsigned)code);
        else
            twi_text_append(out, text, size);
        text += size;
    }
    twi_text_add(out, "\"");
}

static void start_line(const twi_json_writer *writer) {
    twi_text_printf(writer->out, "\n%*s", 2 * writer->depth, "");
}

/* Writes all that comes before a value. */
static void begin_value(twi_json_writer *writer, const char *key) {
    if (writer->has_items)
        twi_text_add(writer->out, ",");
    if (writer->depth && writer->depth <= writer->line_depth)
        start_line(writer);
    else if (writer->has_items && writer->line_depth)
        twi_text_add(writer->out, " ");
    if (key) {
        add_string(writer->out, key);
        twi_text_add(writer->out, writer->line_depth ? ": " : ":");
    }
    writer->has_items = true;
}

static void begin_list(twi_json_writer *writer, const char *key, const char *bracket) {
    begin_value(writer, key);
    twi_text_add(writer->out, bracket);
    writer->depth++;
    writer->has_items = false;
}

static void end_list(twi_json_writer *writer, const char *bracket) {
    writer->depth--;
    if (writer->has_items && writer->depth < writer->line_depth)
        start_line(writer);
    twi_text_add(writer->out, bracket);
    if (!writer->depth && writer->line_depth)
        twi_text_add(writer->out, "\n");
    writer->has_items = true;
}

void twi_json_begin_object(twi_json_writer *writer, const char *key) {
    begin_list(writer, key, "{");
}
void twi_json_end_object(twi_json_writer *writer) { end_list(writer, "}"); }
void twi_json_begin_array(twi_json_writer *writer, const char *key) {
    begin_list(writer, key, "[");
}
void twi_json_end_array(twi_json_writer *writer) { end_list(writer, "]"); }

void twi_json_put_string(twi_json_writer *writer, const char *key, const char *text) {
    begin_value(writer, key);
    add_string(writer->out, text);
}

void twi_json_put_number(twi_json_writer *writer, const char *key, double value) {
    begin_value(writer, key);
    twi_decimal decimal = isfinite(value) ? twi_format_decimal(value) : (twi_decimal){"null"};
    twi_text_add(writer->out, decimal.text);
}

void twi_json_put_integer(twi_json_writer *writer, const char *key, int64_t value) {
    begin_value(writer, key);
    twi_text_printf(writer->out, "%" PRId64, value);
}

void twi_json_put_size(twi_json_writer *writer, const char *key, uint64_t value) {
    begin_value(writer, key);
    twi_text_printf(writer->out, "%" PRIu64, value);
}

void twi_json_put_bool(twi_json_writer *writer, const char *key, bool value) {
    begin_value(writer, key);
    twi_text_add(writer->out, value ? "true" : "false");
}
