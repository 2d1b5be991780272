/* A template's directives. Each function takes the text behind a directive's word, and gives the
 * line at which to go on. */
#include "wgsl/template/expression.h"

#include <stdlib.h>
#include <string.h>

static const char *run_block(twi_filler *f, const char *line);

static const char *next_line(const char *at) {
    at += strcspn(at, "\n");
    return at + (*at != '\0');
}

static const char *end_directive(twi_filler *f, const char *at) {
    at += strspn(at, " \r");
    if (*at && *at != '\n')
        twi_template_fault(f, "unexpected text", at);
    return next_line(at);
}

static bool starts(const char *line, const char *word) { return twi_accept(&line, word); }

static bool ends_block(const char *line) {
    return !*line || starts(line, "#end") || starts(line, "#else") || starts(line, "#elif");
}

/* Gives the line that ends the block. */
static const char *skip_block(const char *line) {
    for (int depth = 0; *line && (depth || !ends_block(line)); line = next_line(line))
        depth += (starts(line, "#if") || starts(line, "#for") || starts(line, "#macro")) -
                 starts(line, "#end");
    return line;
}

static const char *close_block(twi_filler *f, const char *line) {
    twi_expect(f, &line, "#end");
    return end_directive(f, line);
}

static void define(twi_filler *f, twi_definition name, twi_term value) {
    name.hole.value = value;
    if (!TWI_RESERVE(f->names, 128) || !TWI_PUSH(f->names, name))
        twi_out_of_memory(&f->error);
}

static const char *run_let(twi_filler *f, const char *at) {
    twi_definition name = twi_read_name(f, &at);
    twi_expect(f, &at, "=");
    define(f, name, twi_read_expression(f, &at));
    return end_directive(f, at);
}

static const char *run_for(twi_filler *f, const char *at) {
    twi_definition name = twi_read_name(f, &at);
    twi_expect(f, &at, "in");
    twi_term range = twi_read_expression(f, &at);
    const char *body = end_directive(f, at);
    size_t outer = f->names.count;
    for (int64_t i = 0; i < range.number; i++) {
        define(f, name, twi_number_term(range.items ? range.items[i] : i));
        run_block(f, body);
        f->names.count = outer;
    }
    return close_block(f, skip_block(body));
}

static const char *run_if(twi_filler *f, const char *at) {
    for (bool taken = false, is_else = false;;) {
        bool takes = !taken && (is_else || twi_read_expression(f, &at).number);
        at = taken ? next_line(at) : end_directive(f, at);
        at = takes ? run_block(f, at) : skip_block(at);
        taken |= takes;
        is_else = twi_accept(&at, "#else");
        if (!is_else && !twi_accept(&at, "#elif"))
            return close_block(f, at);
    }
}

static const char *run_macro(twi_filler *f, const char *at) {
    twi_definition name = twi_read_name(f, &at);
    name.macro = at;
    define(f, name, twi_number_term(0));
    return close_block(f, skip_block(next_line(at)));
}

static const char *run_use(twi_filler *f, const char *at) {
    const char *start = at, *parameters = twi_look_up(f, &at).macro;
    twi_term args[TWI_MAX_HOLE_ARGUMENTS];
    int count = twi_read_arguments(f, &at, args);
    if (!parameters) {
        twi_template_fault(f, "not a macro", start);
        return next_line(at);
    }
    size_t outer = f->names.count;
    for (int i = 0; i < count; i++) {
        twi_expect(f, &parameters, i ? "," : "(");
        define(f, twi_read_name(f, &parameters), args[i]);
    }
    twi_expect(f, &parameters, count ? ")" : "()");
    run_block(f, end_directive(f, parameters));
    f->names.count = outer;
    return end_directive(f, at);
}

static void include(twi_filler *f, const char *path) {
    const twi_wgsl_file *file = twi_wgsl_files;
    while (file->path && strcmp(file->path, path) != 0)
        file++;
    if (file->path)
        twi_fill_text(f, file->text);
    else
        twi_template_fault(f, "no such file", path);
}

static const char *run_include(twi_filler *f, const char *at) {
    const char *path = twi_read_expression(f, &at).text;
    include(f, path ? path : "");
    return end_directive(f, at);
}

static const char *run_line(twi_filler *f, const char *at) {
    static const struct {
        const char *word;
        const char *(*run)(twi_filler *, const char *);
    } directives[] = {{"#let ", run_let},     {"#for ", run_for}, {"#if ", run_if},
                      {"#macro ", run_macro}, {"#use ", run_use}, {"#include ", run_include}};
    for (size_t i = 0; i < TWI_COUNT(directives) && starts(at, "#"); i++)
        if (twi_accept(&at, directives[i].word))
            return directives[i].run(f, at);
    if (starts(at, "#"))
        twi_template_fault(f, "unknown directive", at);
    at += strspn(at, " ");
    twi_fill_holes(f, &at, '\n', f->out);
    twi_text_add(f->out, "\n");
    return next_line(at);
}

/* Gives the line that ends the block. */
static const char *run_block(twi_filler *f, const char *line) {
    while (!f->error.code && !ends_block(line))
        line = run_line(f, line);
    return line;
}

void twi_define(twi_filler *f, const twi_hole *holes, size_t count) {
    for (size_t i = 0; i < count; i++)
        define(f, (twi_definition){holes[i], strlen(holes[i].name)}, holes[i].value);
}

static twi_term smaller(void *user, const twi_term *args) {
    (void)user;
    return twi_number_term(twi_min(args[0].number, args[1].number));
}

static twi_term greater(void *user, const twi_term *args) {
    (void)user;
    return twi_number_term(twi_max(args[0].number, args[1].number));
}

static twi_term ceil_div(void *user, const twi_term *args) {
    (void)user;
    return twi_number_term(twi_ceil_div(args[0].number, args[1].number));
}

void twi_fill_text(twi_filler *f, const char *source) {
    static const twi_hole built_in[] = {
        {"min", .call = smaller}, {"max", .call = greater}, {"ceil_div", .call = ceil_div}};
    twi_define(f, built_in, TWI_COUNT(built_in));
    const char *end = run_block(f, source);
    if (*end)
        twi_template_fault(f, "no block to end", end);
}

void twi_fill(twi_filler *f, const char *path, const twi_hole *holes, size_t count) {
    size_t outer = f->names.count;
    twi_define(f, holes, count);
    include(f, path);
    f->names.count = outer;
}

static void *allocate(twi_filler *f, size_t bytes) {
    void *memory = twi_arena_alloc(&f->arena, bytes);
    if (!memory)
        twi_out_of_memory(&f->error);
    return memory;
}

const char *twi_take_text(twi_filler *f, twi_text *text, size_t start) {
    size_t length = text->length - start;
    char *chars = text->failed || !length ? NULL : allocate(f, length + 1);
    text->length = start;
    return chars ? memcpy(chars, text->chars + start, length) : "";
}

const char *twi_format(twi_filler *f, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_text_vprintf(&f->formatted, format, args);
    va_end(args);
    return twi_take_text(f, &f->formatted, 0);
}

twi_term twi_list_where(twi_filler *f, const bool *wanted, int count) {
    uint8_t *items = allocate(f, (size_t)count + 1);
    twi_term list = {.items = items};
    for (int i = 0; items && i < count; i++)
        if (wanted[i])
            items[list.number++] = (uint8_t)i;
    return list;
}

tnw_status twi_filler_close(twi_filler *f, twi_error *error) {
    if (f->formatted.failed || f->quoted.failed || f->out->failed)
        twi_out_of_memory(&f->error);
    free(f->names.items);
    twi_arena_free(&f->arena);
    twi_text_free(&f->formatted);
    twi_text_free(&f->quoted);
    if (f->error.code)
        *error = f->error;
    return f->error.code;
}
