/* Prints docs/reference/onnx-ops.md from the tables of ops. */
#include "onnx/ops/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 1024 };

static const char introduction[] =
    "# ONNX ops\n\n"
    "`make docs` writes this page from the code's own tables. A row serves from its opset "
    "until\n"
    "the op's next row, or up to opset %d. Any other op, attribute or listed value is\n"
    "[refused at load](../guide/onnx.md).\n\n"
    "| Op | From opset | Attributes |\n|---|--:|---|\n";

static int by_name(const void *left, const void *right) {
    const onnx_op *a = *(const onnx_op *const *)left, *b = *(const onnx_op *const *)right;
    int order = !!strchr(a->name, '.') - !!strchr(b->name, '.');
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : a->since - b->since;
}

/* "mode:s=edge|wrap" becomes "mode (edge, wrap)". */
static void print_attributes(const char *text) {
    for (const char *separator = ""; *(text += strspn(text, " ")); separator = ", ") {
        const char *end = text + strcspn(text, " "), *values = text + strcspn(text, "= ");
        printf("%s%.*s", separator, (int)strcspn(text, ":"), text);
        for (const char *at = values; at < end; at++)
            printf(*at == '=' ? " (" : *at == '|' ? ", " : "%c", *at);
        printf("%s", values < end ? ")" : "");
        text = end;
    }
}

int main(void) {
    static const onnx_op *rows[MOST_ROWS];
    size_t count = 0;
    for (const onnx_op *const *table = onnx_tables; *table; table++)
        for (const onnx_op *op = *table; op->name && count < MOST_ROWS; op++)
            if (*op->name != '#')
                rows[count++] = op;
    qsort((void *)rows, count, sizeof *rows, by_name);
    printf(introduction, ONNX_NEWEST_OPSET);
    for (size_t i = 0; i < count; i++) {
        printf("| %s | %d | ", rows[i]->name, rows[i]->since);
        print_attributes(rows[i]->attributes ? rows[i]->attributes : "");
        printf(" |\n");
    }
    return count == MOST_ROWS;
}
