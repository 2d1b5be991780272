#include "ops/linalg/subscripts.h"

#include <string.h>

/* One operand's subscripts, or the output's, as written. */
typedef struct written {
    twi_labels letters;
    int ellipsis; /* how many letters come before it; -1 if there is none */
} written;

static int label_of(char c) {
    if (c >= 'A' && c <= 'Z')
        return TWI_FIRST_LETTER + c - 'A';
    return c >= 'a' && c <= 'z' ? TWI_FIRST_LETTER + 26 + c - 'a' : -1;
}

static char letter_of(int label) {
    int letter = label - TWI_FIRST_LETTER;
    return (char)(letter < 0 ? '.' : letter < 26 ? 'A' + letter : 'a' + letter - 26);
}

static bool is_arrow(const char *text) { return !strncmp(text, "->", 2); }

/* Moves `*at` up to the next comma, the arrow or the end. */
static tnw_status read_written(const char *text, size_t *at, written *w, twi_error *error) {
    *w = (written){.ellipsis = -1};
    for (; text[*at] && text[*at] != ',' && !is_arrow(text + *at); ++*at) {
        int label = label_of(text[*at]);
        if (label >= 0 && w->letters.count == TNW_MAX_RANK)
            return twi_fail(error, TNW_ERROR_VALUE, "a tensor has at most %d axes", TNW_MAX_RANK);
        if (label >= 0) {
            w->letters.at[w->letters.count++] = (uint8_t)label;
        } else if (!strncmp(text + *at, "...", 3) && w->ellipsis < 0) {
            w->ellipsis = w->letters.count;
            *at += 2;
        } else if (text[*at] != ' ') {
            return twi_fail(error, TNW_ERROR_VALUE,
                            "column %zu: subscripts are letters and at most one '...'", *at + 1);
        }
    }
    return TNW_OK;
}

/* With `hidden` axes in place of the ellipsis. */
static twi_labels expanded(const written *w, int hidden) {
    twi_labels labels = {0};
    for (int i = 0; i <= w->letters.count; i++) {
        for (int left = hidden; i == w->ellipsis && left > 0; left--)
            labels.at[labels.count++] = (uint8_t)(TWI_FIRST_LETTER - left);
        if (i < w->letters.count)
            labels.at[labels.count++] = w->letters.at[i];
    }
    return labels;
}

/* A size of 1 broadcasts between operands, but a diagonal's axes must be equal. */
static tnw_status note_sizes(twi_equation *e, int operand, const twi_shape *shape,
                             twi_error *error) {
    const uint8_t *labels = e->inputs[operand].at;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->size[axis], *known = &e->size[labels[axis]];
        for (int other = 0; other < axis; other++)
            if (labels[other] == labels[axis] && shape->size[other] != size)
                return twi_fail(error, TNW_ERROR_VALUE,
                                "'%c' names axes of different sizes in operand %d, of shape %s",
                                letter_of(labels[axis]), operand, TWI_SHOW(shape));
        if (size != 1 && *known != 1 && size != *known)
            return twi_fail(error, TNW_ERROR_VALUE,
                            "'%c%s' has size %lld in operand %d, of shape %s, and %lld before it",
                            letter_of(labels[axis]), labels[axis] < TWI_FIRST_LETTER ? ".." : "",
                            (long long)size, operand, TWI_SHOW(shape), (long long)*known);
        if (size != 1)
            *known = size;
    }
    return TNW_OK;
}

static tnw_status fit_operand(twi_equation *e, int operand, const written *w,
                              const twi_shape *shape, twi_error *error) {
    int hidden = shape->rank - w->letters.count;
    if (hidden < 0 || (hidden > 0 && w->ellipsis < 0))
        return twi_fail(error, TNW_ERROR_VALUE, "operand %d has shape %s but %d subscripts",
                        operand, TWI_SHOW(shape), w->letters.count);
    e->inputs[operand] = expanded(w, hidden);
    return note_sizes(e, operand, shape, error);
}

/* The axes of the ellipsis, and then the letters that occur once. */
static twi_labels implicit_output(const int *uses) {
    twi_labels labels = {0};
    for (int label = 0; label < TWI_LABELS; label++)
        if (label < TWI_FIRST_LETTER ? uses[label] > 0 : uses[label] == 1)
            labels.at[labels.count++] = (uint8_t)label;
    return labels;
}

static tnw_status read_output(const char *text, size_t at, const int *uses, twi_labels *output,
                              twi_error *error) {
    written w;
    TWI_TRY(read_written(text, &at, &w, error));
    if (text[at])
        return twi_fail(error, TNW_ERROR_VALUE, "column %zu: there is only one output", at + 1);
    for (int i = 0; i < w.letters.count; i++) {
        int label = w.letters.at[i];
        if (!uses[label] || memchr(w.letters.at, label, (size_t)i))
            return twi_fail(error, TNW_ERROR_VALUE, "the output's '%c' is %s", letter_of(label),
                            uses[label] ? "repeated" : "in no operand");
    }
    int hidden = 0;
    for (int label = 0; label < TWI_FIRST_LETTER; label++)
        hidden += uses[label] > 0;
    *output = expanded(&w, hidden);
    return TNW_OK;
}

static int count_inputs(const char *text) {
    int count = 1;
    for (; *text && !is_arrow(text); text++)
        count += *text == ',' && count < INT32_MAX;
    return count;
}

tnw_status twi_read_equation(twi_equation *e, const char *text, tnw_tensor *const *operands,
                             int count, twi_error *error) {
    if (count > TWI_MAX_OPERANDS)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "%d operands are over the limit of %d", count,
                        TWI_MAX_OPERANDS);
    if (count_inputs(text) != count)
        return twi_fail(error, TNW_ERROR_VALUE, "the equation is for %d operands, but got %d",
                        count_inputs(text), count);
    for (int label = 0; label < TWI_LABELS; label++)
        e->size[label] = 1;
    int uses[TWI_LABELS] = {0};
    size_t at = 0;
    for (int i = 0; i < count; i++) {
        written w;
        at += i > 0; /* the comma */
        TWI_TRY(read_written(text, &at, &w, error));
        TWI_TRY(fit_operand(e, i, &w, &operands[i]->shape, error));
        for (int axis = 0; axis < e->inputs[i].count; axis++)
            uses[e->inputs[i].at[axis]]++;
    }
    e->output = implicit_output(uses);
    if (text[at])
        TWI_TRY(read_output(text, at + 2, uses, &e->output, error));
    if (e->output.count > TNW_MAX_RANK)
        return twi_fail(error, TNW_ERROR_VALUE, "the result's rank %d is over %d", e->output.count,
                        TNW_MAX_RANK);
    return TNW_OK;
}
