#include "cli/print.h"

#include "base/strings/utf8.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* NumPy's default print options. */
enum { LINE_WIDTH = 75, MOST_ELEMENTS = 1000, EDGE_ITEMS = 3, MOST_DECIMALS = 8 };

enum { TEXT_BYTES = 64, MOST_STRING_BYTES = 80 };

typedef struct printer {
    FILE *out;
    const void *data;
    tnw_dtype dtype;
    const int64_t *shape;
    int rank;
    bool summarise;
    /* One format serves every element, so that columns line up. */
    double smallest, largest; /* of the finite magnitudes but zero */
    bool scientific;
    int decimals, width;
    int column;
    int padding; /* after the last word, held back in case the line ends there */
} printer;

void print_shape(FILE *out, const int64_t *shape, int rank) {
    fputc('[', out);
    for (int i = 0; i < rank; i++)
        fprintf(out, "%s%" PRId64, i ? ", " : "", shape[i]);
    fputc(']', out);
}

void print_string(FILE *out, const char *text, size_t length) {
    size_t shown = length < MOST_STRING_BYTES ? length : MOST_STRING_BYTES;
    while (shown > 0 && shown < length && twi_utf8_continues(text[shown]))
        shown--; /* back to the start of a character */
    fputc('"', out);
    escape_terminal(out, text, shown);
    fputc('"', out);
    if (shown < length)
        fprintf(out, "... (%zu bytes)", length);
}

/* ---- Elements ---- */

static double element(const printer *p, int64_t index) {
    switch (p->dtype) {
    case TNW_F32:
        return (double)((const float *)p->data)[index];
    case TNW_I32:
        return ((const int32_t *)p->data)[index];
    case TNW_U32:
        return ((const uint32_t *)p->data)[index];
    default:
        return ((const uint8_t *)p->data)[index];
    }
}

static void format_float(char *text, double value, bool scientific, int decimals) {
    snprintf(text, TEXT_BYTES, scientific ? "%#.*e" : "%#.*f", decimals, value);
}

/* The fewest decimals, up to `most`, that tell `value` from every other float. */
static int decimals_needed(double value, bool scientific, int most) {
    char text[TEXT_BYTES];
    int decimals = 0;
    for (; decimals < most; decimals++) {
        format_float(text, value, scientific, decimals);
        if (strtof(text, NULL) == (float)value)
            break;
    }
    return decimals;
}

/* Fixed notation has spaces where it would have trailing zeros. */
static void format_element(const printer *p, double value, char *text) {
    if (p->dtype == TNW_BOOL) {
        snprintf(text, TEXT_BYTES, "%s", value != 0 ? "True" : "False");
    } else if (p->dtype != TNW_F32) {
        snprintf(text, TEXT_BYTES, "%.0f", value);
    } else if (!isfinite(value)) {
        snprintf(text, TEXT_BYTES, "%s", isnan(value) ? "nan" : (value < 0 ? "-inf" : "inf"));
    } else if (p->scientific) {
        format_float(text, value, true, p->decimals);
    } else {
        format_float(text, value, false, decimals_needed(value, false, p->decimals));
        size_t length = strlen(text), full = strcspn(text, ".") + 1 + (size_t)p->decimals;
        while (text[length - 1] == '0')
            length--;
        memset(text + length, ' ', full - length);
        text[full] = '\0';
    }
}

/* ---- Choosing the format ---- */

/* The next position shown along an axis. */
static int64_t next_shown(const printer *p, int axis, int64_t i) {
    int64_t size = p->shape[axis];
    return p->summarise && size > 2 * EDGE_ITEMS && i == EDGE_ITEMS - 1 ? size - EDGE_ITEMS : i + 1;
}

static void for_each_shown(printer *p, int axis, int64_t index, void (*visit)(printer *, double)) {
    if (axis == p->rank) {
        visit(p, element(p, index));
        return;
    }
    for (int64_t i = 0; i < p->shape[axis]; i = next_shown(p, axis, i))
        for_each_shown(p, axis + 1, index * p->shape[axis] + i, visit);
}

static void note_magnitude(printer *p, double value) {
    if (isfinite(value) && value != 0) {
        p->smallest = fmin(p->smallest, fabs(value));
        p->largest = fmax(p->largest, fabs(value));
    }
}

static void note_decimals(printer *p, double value) {
    int decimals = isfinite(value) ? decimals_needed(value, p->scientific, MOST_DECIMALS) : 0;
    p->decimals = decimals > p->decimals ? decimals : p->decimals;
}

static void note_width(printer *p, double value) {
    char text[TEXT_BYTES];
    format_element(p, value, text);
    int width = p->dtype == TNW_BOOL ? (int)strlen("False") : (int)strlen(text);
    p->width = width > p->width ? width : p->width;
}

static void choose_notation(printer *p) {
    p->smallest = (double)INFINITY;
    for_each_shown(p, 0, 0, note_magnitude);
    p->scientific = p->largest >= 1e6 || p->smallest < 1e-4 || p->largest > 1e3 * p->smallest;
}

/* ---- Layout ---- */

static void print_scalar(printer *p) {
    char text[TEXT_BYTES];
    double value = element(p, 0);
    if (p->dtype != TNW_F32 || !isfinite(value)) {
        format_element(p, value, text);
    } else if (p->scientific) {
        snprintf(text, sizeof text, "%.*e", decimals_needed(value, true, MOST_DECIMALS), value);
    } else {
        int decimals = decimals_needed(value, false, 2 * MOST_DECIMALS);
        format_float(text, value, false, decimals ? decimals : 1);
    }
    fputs(text, p->out);
}

/* Adds a word to a row, on a new line if it would not leave room for the closing brackets. */
static void print_word(printer *p, const char *word, int width, bool first) {
    if (first) {
        p->column = p->rank;
    } else if (p->column + 1 + width > LINE_WIDTH - p->rank) {
        fprintf(p->out, "\n%*s", p->rank, "");
        p->column = p->rank;
    } else {
        fprintf(p->out, "%*s", p->padding + 1, "");
        p->column++;
    }
    int length = (int)strcspn(word, " ");
    p->padding = (int)strlen(word) - length;
    fprintf(p->out, "%*.*s", width - p->padding, length, word);
    p->column += width;
}

static void print_row(printer *p, int64_t index) {
    int axis = p->rank - 1;
    for (int64_t i = 0; i < p->shape[axis]; i = next_shown(p, axis, i)) {
        char text[TEXT_BYTES];
        format_element(p, element(p, index * p->shape[axis] + i), text);
        print_word(p, text, p->width, i == 0);
        if (next_shown(p, axis, i) != i + 1)
            print_word(p, "...", 3, false);
    }
    fprintf(p->out, "%*s", p->padding, "");
}

static void separate_blocks(const printer *p, int axis) {
    for (int i = axis + 1; i < p->rank; i++)
        fputc('\n', p->out);
    fprintf(p->out, "%*s", axis + 1, "");
}

static void print_block(printer *p, int axis, int64_t index) {
    fputc('[', p->out);
    if (axis == p->rank - 1)
        print_row(p, index);
    for (int64_t i = 0; axis < p->rank - 1 && i < p->shape[axis]; i = next_shown(p, axis, i)) {
        if (i)
            separate_blocks(p, axis);
        print_block(p, axis + 1, index * p->shape[axis] + i);
        if (next_shown(p, axis, i) != i + 1) {
            separate_blocks(p, axis);
            fputs("...", p->out);
        }
    }
    fputc(']', p->out);
}

static void print_values(printer *p) {
    choose_notation(p);
    if (p->rank == 0) {
        print_scalar(p);
        return;
    }
    for_each_shown(p, 0, 0, note_decimals);
    for_each_shown(p, 0, 0, note_width);
    print_block(p, 0, 0);
}

const char *print_tensor(FILE *out, tnw_tensor *t) {
    tnw_context *ctx = tnw_tensor_context(t);
    tnw_scope scope = tnw_scope_begin(ctx);
    if (tnw_tensor_dtype(t) == TNW_F16 || tnw_tensor_dtype(t) == TNW_BF16)
        t = tnw_cast(tnw_cast(t, tnw_tensor_dtype(t)), TNW_F32); /* rounds as storing would */
    void *data = malloc(tnw_nbytes(t) + 1);
    bool ok = data && tnw_read(t, data, tnw_nbytes(t)) == TNW_OK;
    printer p = {.out = out,
                 .data = data,
                 .dtype = tnw_tensor_dtype(t),
                 .shape = tnw_shape(t),
                 .rank = tnw_rank(t),
                 .summarise = tnw_numel(t) > MOST_ELEMENTS};
    if (ok && tnw_numel(t))
        print_values(&p);
    if (ok)
        fputs(tnw_numel(t) ? "\n" : "[]\n", out);
    tnw_scope_end(scope);
    if (!data)
        return "out of memory";
    free(data);
    return ok ? NULL : tnw_last_error(ctx);
}
