/* Results as text; docs/internals/methods.md has the format. Whole numbers suit any locale.
 */
#include "gpu/tuner/tuning.h"

#include <stdio.h>

#define MAGIC "tenweft-tuning "

enum { VARIANT_FIELDS = sizeof(twi_variant) / sizeof(uint16_t), END_LINE_SIZE = 32 };

void twi_tuned_identity(const tnw_device_info *device, twi_text *out) {
    const char *fields[] = {TNW_VERSION, device->name, device->driver, device->api};
    twi_text_add(out, MAGIC "1");
    for (size_t i = 0; i < TWI_COUNT(fields); i++) {
        twi_text_add(out, "\t");
        for (const char *c = fields[i]; c && *c; c++)
            twi_text_append(out, (unsigned char)*c < ' ' ? " " : c, 1);
    }
}

static void format_result(const twi_tuned *result, twi_text *out) {
    const tnw_tuned *report = &result->report;
    uint16_t fields[VARIANT_FIELDS];
    memcpy(fields, &result->variant, sizeof fields);
    twi_text_printf(out, "%s\t%s\t%s\t%.0f\t%.0f\t%.0f\t%.0f\t%u", result->shape_class,
                    result->name, twi_strategy_word(result->start), report->seconds * 1e12,
                    report->start_seconds * 1e12, report->flops_per_second,
                    report->bytes_per_second, (unsigned)result->value);
    for (int i = 0; i < VARIANT_FIELDS; i++)
        twi_text_printf(out, "\t%u", fields[i]);
    twi_text_add(out, "\n");
}

/* FNV-1a. It passes over carriage returns, which a shipped text may gain. */
static void format_end(const char *section, size_t length, char *out) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < length; i++)
        if (section[i] != '\r')
            hash = (hash ^ (unsigned char)section[i]) * 0x100000001b3u;
    snprintf(out, END_LINE_SIZE, "end\t%016llx", (unsigned long long)hash);
}

void twi_tuned_format(const twi_tuner *tuner, bool with_imported, twi_text *out) {
    char end[END_LINE_SIZE];
    twi_text_printf(out, "%s\n", tuner->identity.chars);
    for (size_t i = 0; i < tuner->results.count; i++)
        if (with_imported || !tuner->results.items[i]->imported)
            format_result(tuner->results.items[i], out);
    format_end(out->chars, out->length, end);
    twi_text_printf(out, "%s\n", end);
}

typedef struct span {
    const char *at;
    size_t length;
} span;

/* Takes what comes before `separator` off the front of `rest`. */
static span cut(span *rest, char separator) {
    const char *end = memchr(rest->at, separator, rest->length);
    span part = {rest->at, end ? (size_t)(end - rest->at) : rest->length};
    size_t taken = part.length + (end != NULL);
    *rest = (span){rest->at + taken, rest->length - taken};
    part.length -= part.length && part.at[part.length - 1] == '\r';
    return part;
}

static bool starts_with(span text, const char *prefix) {
    return text.length >= strlen(prefix) && !memcmp(text.at, prefix, strlen(prefix));
}

static bool equals(span text, const char *string) {
    return text.length == strlen(string) && starts_with(text, string);
}

static bool take_text(span *line, char *out, size_t size) {
    span field = cut(line, '\t');
    if (!field.length || field.length >= size)
        return false;
    for (size_t i = 0; i < field.length; i++)
        if (field.at[i] < ' ' || field.at[i] > '~')
            return false;
    memcpy(out, field.at, field.length);
    out[field.length] = 0;
    return true;
}

static double take_number(span *line, double most, bool *valid) {
    span field = cut(line, '\t');
    double value = 0;
    for (size_t i = 0; i < field.length; i++) {
        *valid &= field.at[i] >= '0' && field.at[i] <= '9';
        value = value * 10 + (field.at[i] - '0');
    }
    *valid &= field.length > 0 && value <= most;
    return *valid ? value : 0;
}

static bool parse_result(span line, twi_tuned *result) {
    char start[TWI_LABEL_SIZE];
    twi_error ignored;
    bool valid = take_text(&line, result->shape_class, sizeof result->shape_class) &&
                 take_text(&line, result->name, sizeof result->name) &&
                 take_text(&line, start, sizeof start) &&
                 twi_strategy_from(start, &result->start, &ignored) == TNW_OK;
    result->report.seconds = take_number(&line, 1e30, &valid) / 1e12;
    result->report.start_seconds = take_number(&line, 1e30, &valid) / 1e12;
    result->report.flops_per_second = take_number(&line, 1e30, &valid);
    result->report.bytes_per_second = take_number(&line, 1e30, &valid);
    result->value = (int)(uint32_t)take_number(&line, UINT32_MAX, &valid);
    uint16_t fields[VARIANT_FIELDS] = {0};
    for (int i = 0; i < VARIANT_FIELDS && line.length; i++)
        fields[i] = (uint16_t)take_number(&line, UINT16_MAX, &valid);
    memcpy(&result->variant, fields, sizeof fields);
    return valid && !line.length;
}

typedef struct reader {
    twi_gpu *gpu;
    span rest;
    bool imported, keeps;
} reader;

static tnw_status damaged(twi_error *error) {
    return twi_fail(error, TNW_ERROR_FORMAT, "the text is not tuning results, or is damaged");
}

static tnw_status read_result(const reader *r, span line, twi_error *error) {
    twi_tuned result = {.imported = r->imported};
    /* The hash finds damage, so a line that does not parse is another build's, and no error. */
    bool wanted = r->keeps && parse_result(line, &result) &&
                  (r->imported || !twi_tuned_find(r->gpu->tuner, result.shape_class));
    return !wanted || twi_tuned_put(r->gpu, &result) ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status read_section(reader *r, twi_error *error) {
    span heading = cut(&r->rest, '\n');
    if (!heading.length)
        return TNW_OK;
    bool ours = equals(heading, r->gpu->tuner->identity.chars);
    while (r->rest.length && starts_with(heading, MAGIC)) {
        span line = cut(&r->rest, '\n');
        if (starts_with(line, "end\t")) {
            char end[END_LINE_SIZE];
            format_end(heading.at, (size_t)(line.at - heading.at), end);
            return equals(line, end) ? TNW_OK : damaged(error);
        }
        if (ours)
            TWI_TRY(read_result(r, line, error));
    }
    return damaged(error);
}

tnw_status twi_tuned_parse(twi_gpu *gpu, const char *text, size_t length, bool imported,
                           twi_error *error) {
    for (int pass = 0; pass < 2; pass++) {
        reader r = {gpu, {text, length}, imported, .keeps = pass == 1};
        while (r.rest.length)
            TWI_TRY(read_section(&r, error));
    }
    return TNW_OK;
}
