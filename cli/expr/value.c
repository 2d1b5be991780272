#include "cli/expr/value.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

expr_value expr_fail(expr_state *state, size_t at, const char *format, ...) {
    if (!state->failed) {
        va_list args;
        va_start(args, format);
        vsnprintf(state->error->message, sizeof state->error->message, format, args);
        va_end(args);
        state->error->offset = at;
        state->failed = true;
    }
    return (expr_value){.kind = EXPR_NONE, .at = at};
}

void expr_fail_kind(expr_state *state, expr_value value, const char *wanted) {
    static const char *const names[] = {"None",     "a bool",  "an integer", "a float", "a dtype",
                                        "a tensor", "a tuple", "a list",     "a slice", "'...'"};
    expr_fail(state, value.at, "expected %s, not %s", wanted, names[value.kind]);
}

bool expr_word_is(expr_word word, const char *text) {
    size_t length = (size_t)word.length;
    return strlen(text) == length && memcmp(word.chars, text, length) == 0;
}

expr_value expr_number(expr_kind kind, double number, size_t at) {
    if (kind == EXPR_INTEGER && number == 0)
        number = 0; /* integers have no -0 */
    return (expr_value){.kind = kind, .at = at, .number = number};
}

bool expr_is_exact(double integer) { return fabs(integer) < 0x1p53; }

bool expr_is_number(expr_value value) {
    return value.kind == EXPR_BOOL || value.kind == EXPR_INTEGER || value.kind == EXPR_FLOAT;
}

expr_value expr_result(expr_state *state, tnw_tensor *tensor, size_t at) {
    if (state->failed)
        return (expr_value){.kind = EXPR_NONE, .at = at};
    if (tnw_tensor_status(tensor) != TNW_OK)
        return expr_fail(state, at, "%s", tnw_tensor_error(tensor));
    return (expr_value){.kind = EXPR_TENSOR, .at = at, .tensor = tensor};
}

/* ---- Sequences ---- */

expr_value expr_sequence(expr_kind kind, size_t at) {
    return (expr_value){.kind = kind, .at = at, .first = NULL, .last = NULL, .count = 0};
}

bool expr_is_sequence(expr_value value) {
    return value.kind == EXPR_TUPLE || value.kind == EXPR_LIST;
}

void expr_append(expr_state *state, expr_value *sequence, expr_value value, expr_word keyword) {
    expr_item *item = twi_arena_alloc(&state->items, sizeof *item);
    if (!item) {
        expr_fail(state, value.at, "out of memory");
        return;
    }
    *item = (expr_item){value, keyword, NULL};
    *(sequence->last ? &sequence->last->next : &sequence->first) = item;
    sequence->last = item;
    sequence->count++;
}

tnw_tensor *expr_join(expr_state *state, expr_value sequence, int axis, bool stack) {
    if (!expr_is_sequence(sequence)) {
        expr_fail_kind(state, sequence, "a list or a tuple");
        return NULL;
    }
    tnw_tensor **parts = calloc((size_t)sequence.count + 1, sizeof *parts);
    if (!parts) {
        expr_fail(state, sequence.at, "out of memory");
        return NULL;
    }
    int count = 0;
    for (const expr_item *item = sequence.first; item; item = item->next)
        parts[count++] = expr_to_tensor(state, item->value);
    tnw_tensor *joined = (stack ? tnw_stack : tnw_concat)(parts, count, axis);
    free((void *)parts);
    return joined;
}

/* ---- Conversions ---- */

tnw_dtype expr_to_dtype(expr_state *state, expr_value value) {
    if (value.kind == EXPR_DTYPE)
        return value.dtype;
    expr_fail_kind(state, value, "a dtype");
    return TNW_NO_DTYPE;
}

double expr_to_number(expr_state *state, expr_value value) {
    if (expr_is_number(value))
        return value.number;
    expr_fail_kind(state, value, "a number");
    return 0;
}

int64_t expr_to_integer(expr_state *state, expr_value value) {
    if (value.kind != EXPR_INTEGER)
        expr_fail_kind(state, value, "an integer");
    else if (expr_is_exact(value.number))
        return (int64_t)value.number;
    else
        expr_fail(state, value.at, "%.15g is out of range: it must be below 2**53", value.number);
    return 0;
}

int expr_to_axis(expr_state *state, expr_value value) {
    int64_t axis = expr_to_integer(state, value);
    if (axis >= INT32_MIN && axis <= INT32_MAX)
        return (int)axis;
    expr_fail(state, value.at, "axis %lld is out of range", (long long)axis);
    return 0;
}

static void collect_integers(expr_state *state, expr_value value, expr_integers *out) {
    if (expr_is_sequence(value)) {
        for (const expr_item *item = value.first; item; item = item->next)
            collect_integers(state, item->value, out);
    } else if (out->count == 2 * TNW_MAX_RANK) {
        expr_fail(state, value.at, "too many axes: a tensor has at most %d", TNW_MAX_RANK);
    } else {
        out->values[out->count++] = expr_to_integer(state, value);
    }
}

expr_integers expr_to_integers(expr_state *state, expr_value value) {
    expr_integers integers = {0};
    collect_integers(state, value, &integers);
    return integers;
}
