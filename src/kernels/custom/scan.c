/* Just enough reading of WGSL for the checks that the runtime leaves out. What is not understood
 * counts as little as it can, so a shader that fits is never refused. */
#include "kernels/custom/shader.h"

#include "kernels/custom/scanner.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the work, and so the depth, that one declaration can ask for. */
enum { MOST_STEPS = 1000 };

/* ---- Constant integers; NaN if not understood. ---- */

static double expression(twi_scanner *s);

static double extreme(twi_scanner *s, bool least) {
    double a = twi_take(s, "(") ? expression(s) : NAN, b = twi_take(s, ",") ? expression(s) : NAN;
    return !twi_take(s, ")") || isnan(a + b) ? NAN : (a < b) == least ? a : b;
}

static double factor(twi_scanner *s) {
    if (++*s->steps > MOST_STEPS)
        return NAN;
    if (twi_take(s, "(") || ((twi_take(s, "u32") || twi_take(s, "i32")) && twi_take(s, "("))) {
        double value = expression(s);
        return twi_take(s, ")") ? value : NAN;
    }
    bool least = twi_take(s, "min");
    if (least || twi_take(s, "max"))
        return extreme(s, least);
    twi_scanner found;
    double value = NAN;
    if (isdigit((unsigned char)*s->at))
        value = (double)strtoull(s->at, NULL, 0);
    else if ((twi_find_declaration(s, "const", &found) ||
              twi_find_declaration(s, "override", &found)) &&
             twi_seek(&found, "=")) {
        value = expression(&found);
        value = twi_sees(&found, ";") ? value : NAN;
    }
    twi_advance(s);
    return value;
}

static double product(twi_scanner *s) {
    double value = factor(s);
    while (s->length && strchr("*/%", *s->at)) {
        char mark = *s->at;
        twi_advance(s);
        double other = factor(s), quotient = trunc(value / other);
        value = mark == '*' ? value * other : mark == '/' ? quotient : value - quotient * other;
    }
    return value;
}

static double sum(twi_scanner *s) {
    double value = product(s);
    while (twi_sees(s, "+") || twi_sees(s, "-"))
        value = twi_take(s, "+") ? value + product(s) : (twi_advance(s), value - product(s));
    return value;
}

/* A `>>` with no operand after it is the end of two template lists. */
static double expression(twi_scanner *s) {
    double value = sum(s);
    bool left = !strncmp(s->at, "<<", 2);
    if (!left && strncmp(s->at, ">>", 2) != 0)
        return value;
    twi_scanner after = *s;
    twi_advance(&after);
    twi_advance(&after);
    double by = factor(&after);
    if (!(by >= 0 && by < 32))
        return left ? NAN : value;
    *s = after;
    return left ? value * (1u << (int)by) : trunc(value / (1u << (int)by));
}

/* ---- Sizes of types, without the padding between a struct's members. ---- */

static double type_bytes(twi_scanner *s);

static double array_bytes(twi_scanner *s) {
    double element = twi_take(s, "<") ? type_bytes(s) : 0;
    double count = twi_take(s, ",") ? expression(s) : NAN;
    twi_take(s, ",");
    return element * (twi_take(s, ">") && count >= 1 ? count : 1);
}

static double struct_bytes(twi_scanner *s) {
    double bytes = 0;
    while (s->length && !twi_sees(s, "}"))
        if (twi_take(s, ":"))
            bytes += type_bytes(s);
        else
            twi_advance(s);
    return bytes;
}

/* Of a scalar, an atomic, a vector or a matrix. */
static double plain_bytes(twi_scanner *s) {
    const char *name = s->at;
    bool vector = s->length >= 4 && !strncmp(name, "vec", 3);
    bool matrix = s->length >= 6 && !strncmp(name, "mat", 3);
    int rows = vector ? name[3] - '0' : matrix ? name[5] - '0' : 1;
    double scalar = twi_sees(s, "f16") || (s->length && name[s->length - 1] == 'h') ? 2 : 4;
    twi_advance(s);
    if (twi_take(s, "<")) {
        scalar = type_bytes(s);
        twi_seek(s, ">");
    }
    return scalar * (rows == 3 ? 4 : rows) * (matrix ? name[3] - '0' : 1);
}

static double type_bytes(twi_scanner *s) {
    twi_scanner found;
    if (++*s->steps > MOST_STEPS)
        return 0;
    if (twi_take(s, "array"))
        return array_bytes(s);
    bool is_struct = twi_find_declaration(s, "struct", &found);
    if (!is_struct && !(twi_find_declaration(s, "alias", &found) && twi_take(&found, "=")))
        return plain_bytes(s);
    twi_advance(s);
    return is_struct ? struct_bytes(&found) : type_bytes(&found);
}

double twi_workgroup_bytes(const char *source) {
    double bytes = 0;
    int steps = 0;
    for (twi_scanner s = twi_scan(source, &steps); twi_seek(&s, "var"); steps = 0)
        if (twi_take(&s, "<") && twi_take(&s, "workgroup") && twi_seek(&s, ":"))
            bytes += type_bytes(&s);
    return bytes;
}

void twi_workgroup_size(const char *source, const char *entry, double size[3]) {
    int steps = 0;
    twi_scanner s = twi_scan(source, &steps);
    bool more = twi_find_workgroup_size(entry, &s);
    for (int axis = 0; axis < 3; axis++) {
        twi_scanner argument = s;
        size[axis] = more && !twi_sees(&s, ")") ? expression(&argument) : 1;
        twi_skip_to(&s, ",)");
        if (more && argument.at != s.at)
            size[axis] = NAN;
        more = more && twi_take(&s, ",");
    }
}

double twi_workgroup_invocations(const char *source, const char *entry) {
    double size[3], invocations = 1;
    twi_workgroup_size(source, entry, size);
    for (int axis = 0; axis < 3; axis++)
        invocations *= size[axis] >= 1 ? size[axis] : 1;
    return invocations;
}

const char *twi_find_binding(const char *source, int binding) {
    int steps = 0;
    for (twi_scanner s = twi_scan(source, &steps); s.length; steps = 0) {
        const char *at = s.at;
        if (!twi_take(&s, "@"))
            twi_advance(&s);
        else if (twi_take(&s, "binding") && twi_take(&s, "(") && sum(&s) == binding)
            return at;
    }
    return NULL;
}
