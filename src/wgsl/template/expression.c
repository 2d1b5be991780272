#include "wgsl/template/expression.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

void twi_template_fault(twi_filler *f, const char *what, const char *at) {
    if (!f->error.code)
        twi_fail(&f->error, TNW_ERROR_DEVICE, "shader template: %s at '%.*s'", what,
                 (int)strcspn(at, "\n"), at);
}

static void skip_spaces(const char **at) {
    while (**at == ' ')
        ++*at;
}

bool twi_accept(const char **at, const char *token) {
    skip_spaces(at);
    const char *next = *at;
    for (; *token; token++)
        if (*next++ != *token)
            return false;
    *at = next;
    return true;
}

void twi_expect(twi_filler *f, const char **at, const char *token) {
    if (!twi_accept(at, token))
        twi_template_fault(f, twi_format(f, "expected '%s'", token), *at);
}

twi_definition twi_read_name(twi_filler *f, const char **at) {
    skip_spaces(at);
    twi_definition name = {{*at}};
    for (; isalnum((unsigned char)**at) || **at == '_'; ++*at)
        name.length++;
    if (!name.length)
        twi_template_fault(f, "expected a name", *at);
    return name;
}

twi_definition twi_look_up(twi_filler *f, const char **at) {
    twi_definition name = twi_read_name(f, at);
    for (size_t i = f->names.count; i-- > 0;) {
        const twi_definition *known = &f->names.items[i];
        if (known->length == name.length && *known->hole.name == *name.hole.name &&
            !memcmp(known->hole.name, name.hole.name, name.length))
            return *known;
    }
    twi_template_fault(f, "unknown name", name.hole.name);
    return name;
}

int twi_read_arguments(twi_filler *f, const char **at, twi_term args[TWI_MAX_HOLE_ARGUMENTS]) {
    int count = 0;
    if (!twi_accept(at, "(") || twi_accept(at, ")"))
        return 0;
    do
        args[count++] = twi_read_expression(f, at);
    while (count < TWI_MAX_HOLE_ARGUMENTS && twi_accept(at, ","));
    twi_expect(f, at, ")");
    return count;
}

/* Texts within texts are built one behind the other, and taken off again. */
static twi_term read_text(twi_filler *f, const char **at) {
    size_t start = f->quoted.length;
    twi_fill_holes(f, at, '"', &f->quoted);
    twi_expect(f, at, "\"");
    return twi_text_term(twi_take_text(f, &f->quoted, start));
}

static twi_term read_named(twi_filler *f, const char **at) {
    twi_definition known = twi_look_up(f, at);
    twi_term args[TWI_MAX_HOLE_ARGUMENTS] = {{0}};
    if (twi_read_arguments(f, at, args) && !known.hole.call)
        twi_template_fault(f, "arguments to a value", *at);
    return known.hole.call && !f->error.code ? known.hole.call(f->user, args) : known.hole.value;
}

static int64_t number_of(twi_filler *f, twi_term term, const char *at) {
    if (term.text)
        twi_template_fault(f, "arithmetic on text", at);
    return term.number;
}

static twi_term read_operand(twi_filler *f, const char **at) {
    if (twi_accept(at, "!"))
        return twi_number_term(!read_operand(f, at).number);
    if (twi_accept(at, "\""))
        return read_text(f, at);
    if (twi_accept(at, "(")) {
        twi_term inner = twi_read_expression(f, at);
        twi_expect(f, at, ")");
        return inner;
    }
    if (!isdigit((unsigned char)**at))
        return read_named(f, at);
    char *end;
    int64_t number = strtoll(*at, &end, 10);
    *at = end;
    return twi_number_term(number);
}

typedef enum binary { OR, AND, EQ, NE, LE, GE, LT, GT, ADD, SUB, MUL, DIV, MOD, BINARIES } binary;

static const struct {
    const char *token;
    int precedence;
} binaries[BINARIES] = {{"||", 1}, {"&&", 2}, {"==", 3}, {"!=", 3}, {"<=", 4}, {">=", 4}, {"<", 4},
                        {">", 4},  {"+", 5},  {"-", 5},  {"*", 6},  {"/", 6},  {"%", 6}};

static int64_t apply(twi_filler *f, binary op, int64_t a, int64_t b, const char *at) {
    if (op >= DIV && !b)
        twi_template_fault(f, "division by zero", at);
    const int64_t results[BINARIES] = {a || b, a && b, a == b,        a != b,
                                       a <= b, a >= b, a<b, a> b,     a + b,
                                       a - b,  a * b,  b ? a / b : 0, b ? a % b : 0};
    return results[op];
}

/* Takes the next operator, if it binds at least this tightly. Else gives BINARIES. */
static binary read_binary(const char **at, int precedence) {
    skip_spaces(at);
    for (int op = 0; op < BINARIES && **at != '}'; op++)
        if (binaries[op].precedence >= precedence && twi_accept(at, binaries[op].token))
            return (binary)op;
    return BINARIES;
}

static twi_term read_chain(twi_filler *f, const char **at, int precedence) {
    const char *start = *at;
    twi_term left = read_operand(f, at);
    for (binary op; (op = read_binary(at, precedence)) != BINARIES;) {
        int64_t right = number_of(f, read_chain(f, at, binaries[op].precedence + 1), start);
        left = twi_number_term(apply(f, op, number_of(f, left, start), right, start));
    }
    return left;
}

twi_term twi_read_expression(twi_filler *f, const char **at) {
    twi_term first = read_chain(f, at, 1);
    if (!twi_accept(at, "?"))
        return first;
    twi_term if_true = twi_read_expression(f, at);
    twi_expect(f, at, ":");
    twi_term if_false = twi_read_expression(f, at);
    return first.number ? if_true : if_false;
}

void twi_fill_holes(twi_filler *f, const char **at, char stop, twi_text *out) {
    for (;;) {
        size_t length = strcspn(*at, (const char[]){'$', '\n', stop, '\0'});
        twi_text_append(out, *at, length);
        *at += length;
        if (**at != '$' || f->error.code)
            return;
        twi_expect(f, at, "${");
        twi_term term = twi_read_expression(f, at);
        twi_expect(f, at, "}");
        if (term.text)
            twi_text_add(out, term.text);
        else
            twi_text_printf(out, "%lld", (long long)term.number);
    }
}
