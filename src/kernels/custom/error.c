/* Finds the place that a shader compiler's message is about, and states it in the user's terms. */
#include "kernels/custom/shader.h"

#include <stdlib.h>
#include <string.h>

/* The marks in naga's excerpts, as UTF-8. */
#define CORNER "\xe2\x94\x8c\xe2\x94\x80"
#define BAR "\xe2\x94\x82"

typedef struct place {
    int line, column; /* from 1; line 0 is nowhere */
} place;

static int line_length(const char *line) { return (int)strcspn(line, "\n"); }

static const char *next_line(const char *line) {
    line += line_length(line);
    return line + (*line != 0);
}

static const char *line_at(const char *text, int number) {
    while (--number > 0)
        text = next_line(text);
    return text;
}

static int characters(const char *text, ptrdiff_t bytes) {
    int count = 0;
    for (ptrdiff_t i = 0; i < bytes; i++)
        count += (text[i] & 0xc0) != 0x80;
    return count;
}

static place place_of(const char *source, const char *at) {
    place p = {1, 1};
    for (; source + line_length(source) < at; source = next_line(source))
        p.line++;
    p.column += characters(source, at - source);
    return p;
}

/* An excerpt starts with "file:line:column" of its outermost span. */
static place excerpt_place(const char *corner) {
    const char *colon = strchr(corner, ':');
    char *end = NULL;
    int line = colon ? (int)strtol(colon + 1, &end, 10) : 0;
    return (place){line, line && *end == ':' ? (int)strtol(end + 1, NULL, 10) : 1};
}

/* A type error's outermost span is its whole function; the last underline is the culprit. The
 * excerpt's lines end as the source's do, which gives the width of the margin. */
static place underlined_place(const char *corner, const char *source, place p) {
    for (const char *row = corner; *row; row = next_line(row)) {
        const char *below = next_line(row);
        const char *caret = memchr(below, '^', (size_t)line_length(below));
        int number = (int)strtol(row + strspn(row, " "), NULL, 10);
        if (*row == '\n' || number <= 0 || !caret || caret[-1] != ' ' ||
            strncmp(below + strspn(below, " "), BAR, 3) != 0)
            continue;
        const char *line = line_at(source, number);
        int margin = characters(row, line_length(row)) - characters(line, line_length(line));
        int column = characters(below, caret - below) - margin + 1;
        p = (place){number, column > 0 ? column : 1};
    }
    return p;
}

static place find_place(const char *message, const char *source) {
    const char *corner = strstr(message, CORNER);
    if (corner)
        return strstr(message, "parsing error")
                   ? excerpt_place(corner)
                   : underlined_place(corner, source, excerpt_place(corner));
    const char *binding = strstr(message, "binding: ");
    const char *at = binding ? twi_find_binding(source, (int)strtol(binding + 9, NULL, 10)) : NULL;
    return at ? place_of(source, at) : (place){0, 0};
}

/* A message often says the same thing twice running. */
static void add_reason(twi_text *text, const char *reason, size_t length) {
    if (text->length < length || memcmp(text->chars + text->length - length, reason, length) != 0)
        twi_text_printf(text, "%s%.*s", text->length ? "; " : "", (int)length, reason);
}

/* The message's sentences and labels on one line, without its preamble and quoted source. */
static void write_reasons(const char *message, twi_text *text) {
    const char *call = strstr(message, "In wgpu");
    for (const char *row = call ? next_line(call) : message; *row; row = next_line(row)) {
        const char *end = row + line_length(row);
        const char *at = row + strspn(row, " =");
        if (!strncmp(at, BAR, 3)) {
            at = memchr(at, '^', (size_t)(end - at));
            at = at ? at + strspn(at, "^ ") : end;
        } else if ((*at >= '0' && *at <= '9') || (*at & 0x80)) {
            continue;
        }
        if (!strncmp(at, "Shader '' ", 10))
            at += 10;
        if (at < end && strncmp(at, "naga::", 6) != 0)
            add_reason(text, at, (size_t)(end - at));
    }
}

/* A place past the user's text, as after a missing brace, becomes its end. */
static place within(const char *text, place p) {
    size_t length = strlen(text);
    while (length && text[length - 1] == '\n')
        length--;
    place end = place_of(text, text + length);
    return p.line > end.line ? end : p;
}

tnw_status twi_explain_shader_error(const twi_user_shader *shader, const char *source,
                                    int lines_before, twi_error *error) {
    place p = find_place(error->message, source);
    twi_text reasons = {0};
    write_reasons(error->message, &reasons);
    const char *why = reasons.chars ? reasons.chars : "the shader is not valid";
    if (p.line > lines_before) {
        p = within(shader->text, (place){p.line - lines_before, p.column});
        const char *line = line_at(shader->text, p.line);
        twi_fail(error, TNW_ERROR_VALUE, "kernel: line %d, column %d: %s\n%.*s", p.line, p.column,
                 why, line_length(line), line);
    } else {
        twi_fail(error, TNW_ERROR_VALUE, "kernel: %s%s",
                 p.line ? "in the lists of names, or a directive: " : "", why);
    }
    twi_text_free(&reasons);
    return error->code;
}
