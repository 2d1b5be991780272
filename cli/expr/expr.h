/* A NumPy-like expression language over tensors; docs/guide/command.md describes it. It prints
 * nothing and uses nothing else of the command, so the WebAssembly module holds it too. */
#ifndef CLI_EXPR_EXPR_H
#define CLI_EXPR_EXPR_H

#include <tenweft/tenweft.h>

enum { EXPR_MAX_DEPTH = 100 };

typedef struct expr_binding {
    const char *name;
    tnw_tensor *tensor;
} expr_binding;

typedef struct expr_error {
    size_t offset; /* in the text, counted from 0 */
    char message[512];
} expr_error;

/* Builds the lazy tensor that `text` describes, owned as the result of any op is. On a fault it
 * fills in `error` and returns NULL. */
tnw_tensor *expr_evaluate(tnw_context *ctx, const char *text, const expr_binding *bindings,
                          int count, expr_error *error);

/* The length of the name that `text` starts with; 0 if there is none. */
size_t expr_name_length(const char *text);

#endif
