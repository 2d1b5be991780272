/* tenweft eval: binds names to tensors in files, and prints or saves an expression's value. */
#include "cli/cli.h"
#include "cli/escape.h"
#include "cli/expr/expr.h"
#include "cli/print.h"
#include "cli/save_text.h"
#include "cli/source.h"

#include <stdlib.h>
#include <string.h>
#include <tenweft/profile.h>

typedef struct settings {
    const char *device, *output, *trace;
    bool wgsl, profile, fast;
} settings;

/* Cuts each NAME=SOURCE in two, in place. */
static int split_bindings(char **args, int count) {
    for (int i = 0; i < count; i++) {
        size_t length = expr_name_length(args[i]);
        if (!length || args[i][length] != '=' || !args[i][length + 1])
            return cli_fail(CLI_USAGE, "expected NAME=FILE[:TENSOR], not '%s'", args[i]);
        args[i][length] = '\0';
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(args[earlier], args[i]) == 0)
                return cli_fail(CLI_USAGE, "'%s' is bound twice", args[i]);
    }
    return CLI_OK;
}

static int load_bindings(tnw_context *ctx, char **names, int count, expr_binding *bindings) {
    for (int i = 0; i < count; i++) {
        char *source = names[i] + strlen(names[i]) + 1;
        const char *tensor = source_split(source);
        bindings[i] = (expr_binding){names[i], tnw_load(ctx, source, tensor)};
        if (tnw_tensor_status(bindings[i].tensor) != TNW_OK)
            return cli_fail(CLI_FAILED, "%s: %s", names[i], tnw_tensor_error(bindings[i].tensor));
    }
    return CLI_OK;
}

/* Shows the text around the fault, over a caret. */
static int report(const char *text, const expr_error *error) {
    enum { MARGIN = 60 };
    size_t start = error->offset > MARGIN ? error->offset - MARGIN : 0;
    size_t after = strlen(text + error->offset);
    cli_fail(CLI_FAILED, "column %zu: %s", error->offset + 1, error->message);
    fputs("  ", stderr);
    size_t indent = escape_terminal(stderr, text + start, error->offset - start);
    escape_terminal(stderr, text + error->offset, after < MARGIN ? after : MARGIN);
    fprintf(stderr, "\n  %*s^\n", (int)indent, "");
    return CLI_FAILED;
}

static void describe(tnw_context *ctx, const tnw_tensor *t) {
    const char *device = tnw_context_device(ctx)->name;
    fflush(stdout);
    fprintf(stderr, "%s ", tnw_dtype_name(tnw_tensor_dtype(t)));
    print_shape(stderr, tnw_shape(t), tnw_rank(t));
    fputs(" on ", stderr);
    escape_terminal(stderr, device, strlen(device));
    fputc('\n', stderr);
}

static int write_trace(tnw_context *ctx, const char *path) {
    const char *trace = tnw_profile_trace(ctx);
    if (!trace)
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
    return save_text(path, trace);
}

/* Evaluates the result by itself, so that the kernels that print it stay out of the profile. */
static int profile(const settings *s, tnw_context *ctx, tnw_tensor *result) {
    if (tnw_profile_start(ctx) != TNW_OK || tnw_eval(&result, 1) != TNW_OK ||
        tnw_profile_stop(ctx) != TNW_OK || !tnw_profile_report(ctx))
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
    if (s->profile)
        fputs(tnw_profile_report(ctx), stderr);
    return CLI_OK;
}

static int deliver(const settings *s, tnw_context *ctx, tnw_tensor *result) {
    if (tnw_dtype_bytes(tnw_tensor_dtype(result), 1) < 0) /* a block format */
        result = tnw_dequantize(result);
    if (s->wgsl) {
        const char *wgsl = tnw_wgsl(&result, 1);
        if (!wgsl)
            return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
        fputs(wgsl, stdout);
        fflush(stdout); /* -o may lead there */
    }
    if ((s->profile || s->trace) && profile(s, ctx, result) != CLI_OK)
        return CLI_FAILED;
    if (s->output && tnw_save_npy(result, s->output) != TNW_OK)
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
    /* After the result, so that one path for both is refused as any file of tensors is. */
    if (s->trace && write_trace(ctx, s->trace) != CLI_OK)
        return CLI_FAILED;
    const char *failure = s->output || s->wgsl ? NULL : print_tensor(stdout, result);
    if (failure)
        return cli_fail(CLI_FAILED, "%s", failure);
    describe(ctx, result);
    return CLI_OK;
}

static int run(const settings *s, tnw_context *ctx, const char *text, char **names, int count) {
    expr_binding *bindings = calloc((size_t)count + 1, sizeof *bindings);
    if (!bindings)
        return cli_fail(CLI_FAILED, "out of memory");
    tnw_scope scope = tnw_scope_begin(ctx);
    int code = load_bindings(ctx, names, count, bindings);
    if (code == CLI_OK) {
        expr_error error;
        tnw_tensor *result = expr_evaluate(ctx, text, bindings, count, &error);
        code = result ? deliver(s, ctx, result) : report(text, &error);
    }
    tnw_scope_end(scope);
    free(bindings);
    return code;
}

int cli_eval(char **args, int count) {
    settings s = {0};
    const cli_option options[] = {{"-o", NULL, &s.output},
                                  {"--device", NULL, &s.device},
                                  {"--wgsl", &s.wgsl, NULL},
                                  {"--profile", &s.profile, NULL},
                                  {"--trace", NULL, &s.trace},
                                  {"--fast", &s.fast, NULL},
                                  {0}};
    count = cli_parse(args, count, options, 1, count);
    if (count < 0 || split_bindings(args + 1, count - 1) != CLI_OK)
        return CLI_USAGE;
    if (check_overwrite(s.output, "npy") != CLI_OK || check_overwrite(s.trace, "text") != CLI_OK)
        return CLI_FAILED;
    tnw_context *ctx = cli_open(s.device);
    if (!ctx)
        return CLI_NO_DEVICE;
    cli_set_fast(ctx, s.fast);
    int code = run(&s, ctx, args[0], args + 1, count - 1);
    tnw_close(ctx);
    return code;
}
