/* Just enough reading of WGSL for the checks that the runtime leaves out. What is not understood
 * counts as little as it can, so a shader that fits is never refused. */
#include "wgsl/user_shader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the work, and so the depth, that one declaration can ask for. */
enum { MOST_STEPS = 1000 };

typedef struct scanner {
    const char *source;
    const char *at; /* the current token */
    size_t length;  /* 0 at the end */
    int *steps;
} scanner;

static const char *past_block_comment(const char *at) {
    int depth = 0;
    do {
        int change = !strncmp(at, "/*", 2) - !strncmp(at, "*/", 2);
        depth += change;
        at += change ? 2 : 1;
    } while (*at && depth);
    return at;
}

static bool is_word(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }

static void advance(scanner *s) {
    const char *at = s->at + s->length;
    for (;;) {
        if (isspace((unsigned char)*at))
            at++;
        else if (!strncmp(at, "//", 2))
            at += strcspn(at, "\n");
        else if (!strncmp(at, "/*", 2))
            at = past_block_comment(at);
        else
            break;
    }
    s->at = at;
    s->length = *at != 0;
    while (is_word(*at) && is_word(at[s->length]))
        s->length++;
}

static scanner start(const char *source, int *steps) {
    scanner s = {source, source, 0, NULL};
    s.steps = steps;
    advance(&s);
    return s;
}

static bool is(const scanner *s, const char *token) {
    return s->length == strlen(token) && !strncmp(s->at, token, s->length);
}

static bool take(scanner *s, const char *token) {
    bool found = is(s, token);
    if (found)
        advance(s);
    return found;
}

/* Moves past the next `token`. */
static bool seek(scanner *s, const char *token) {
    while (s->length && !is(s, token))
        advance(s);
    return take(s, token);
}

/* Finds `keyword` and the current token of `name` at module scope, and moves past them. */
static bool find_declaration(const scanner *name, const char *keyword, scanner *s) {
    *s = start(name->source, name->steps);
    for (int depth = 0; s->length; advance(s)) {
        depth += is(s, "{") - is(s, "}");
        if (!depth && take(s, keyword) && s->length == name->length &&
            !strncmp(s->at, name->at, s->length)) {
            advance(s);
            return true;
        }
    }
    return false;
}

/* ---- Constant integers; NaN if not understood. ---- */

static double sum(scanner *s);

static double factor(scanner *s) {
    if (++*s->steps > MOST_STEPS)
        return NAN;
    if (take(s, "(") || ((take(s, "u32") || take(s, "i32")) && take(s, "("))) {
        double value = sum(s);
        return take(s, ")") ? value : NAN;
    }
    scanner found;
    double value = NAN;
    if (isdigit((unsigned char)*s->at))
        value = (double)strtoull(s->at, NULL, 0);
    else if (find_declaration(s, "const", &found) && seek(&found, "=")) {
        value = sum(&found);
        value = is(&found, ";") ? value : NAN;
    }
    advance(s);
    return value;
}

static double product(scanner *s) {
    double value = factor(s);
    while (is(s, "*") || is(s, "/"))
        value = take(s, "*") ? value * factor(s) : (advance(s), trunc(value / factor(s)));
    return value;
}

static double sum(scanner *s) {
    double value = product(s);
    while (is(s, "+") || is(s, "-"))
        value = take(s, "+") ? value + product(s) : (advance(s), value - product(s));
    return value;
}

/* ---- Sizes of types, without the padding between a struct's members. ---- */

static double type_bytes(scanner *s);

static double array_bytes(scanner *s) {
    double element = take(s, "<") ? type_bytes(s) : 0;
    double count = take(s, ",") ? sum(s) : NAN;
    take(s, ",");
    return element * (take(s, ">") && count >= 1 ? count : 1);
}

static double struct_bytes(scanner *s) {
    double bytes = 0;
    while (s->length && !is(s, "}"))
        if (take(s, ":"))
            bytes += type_bytes(s);
        else
            advance(s);
    return bytes;
}

/* Of a scalar, an atomic, a vector or a matrix. */
static double plain_bytes(scanner *s) {
    const char *name = s->at;
    bool vector = s->length >= 4 && !strncmp(name, "vec", 3);
    bool matrix = s->length >= 6 && !strncmp(name, "mat", 3);
    int rows = vector ? name[3] - '0' : matrix ? name[5] - '0' : 1;
    double scalar = is(s, "f16") || (s->length && name[s->length - 1] == 'h') ? 2 : 4;
    advance(s);
    if (take(s, "<")) {
        scalar = type_bytes(s);
        seek(s, ">");
    }
    return scalar * (rows == 3 ? 4 : rows) * (matrix ? name[3] - '0' : 1);
}

static double type_bytes(scanner *s) {
    scanner found;
    if (++*s->steps > MOST_STEPS)
        return 0;
    if (take(s, "array"))
        return array_bytes(s);
    bool is_struct = find_declaration(s, "struct", &found);
    if (!is_struct && !(find_declaration(s, "alias", &found) && take(&found, "=")))
        return plain_bytes(s);
    advance(s);
    return is_struct ? struct_bytes(&found) : type_bytes(&found);
}

double twi_workgroup_bytes(const char *source) {
    double bytes = 0;
    int steps = 0;
    for (scanner s = start(source, &steps); seek(&s, "var"); steps = 0)
        if (take(&s, "<") && take(&s, "workgroup") && seek(&s, ":"))
            bytes += type_bytes(&s);
    return bytes;
}

const char *twi_find_binding(const char *source, int binding) {
    int steps = 0;
    for (scanner s = start(source, &steps); s.length; steps = 0) {
        const char *at = s.at;
        if (!take(&s, "@"))
            advance(&s);
        else if (take(&s, "binding") && take(&s, "(") && sum(&s) == binding)
            return at;
    }
    return NULL;
}
