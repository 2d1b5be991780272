/* tenweft run: runs an ONNX model on tensors in files, and prints or saves its outputs. */
#include "base/system/clock.h"
#include "cli/cli.h"
#include "cli/escape.h"
#include "cli/print.h"
#include "cli/print_onnx.h"
#include "cli/save_text.h"
#include "cli/source.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_WARM_RUNS = 10, MOST_PRINTED_ELEMENTS = 100 };
#define WARM_SECONDS 1.0

typedef struct settings {
    const char *device, *output;
    bool f16, fast, profile;
} settings;

typedef struct runner {
    const settings *settings;
    tnw_context *ctx;
    tnw_onnx *model;
    const tnw_onnx_info *info;
    twi_arena arena;
    tnw_onnx_input *inputs;
    int input_count;
} runner;

static int fail(const runner *r) { return cli_fail(CLI_FAILED, "%s", tnw_last_error(r->ctx)); }

static bool saves_npy(const settings *s) {
    const char *suffix = s->output ? strrchr(s->output, '.') : NULL;
    return suffix && strcmp(suffix, ".npy") == 0;
}

static int check_not_output(const settings *s, const char *path) {
    if (!s->output || !source_is_same(s->output, path))
        return CLI_OK;
    return cli_fail(CLI_FAILED, "'%s' is an input of this run: name another file", s->output);
}

/* ---- Inputs ---- */

/* A name may hold '=' too, so this takes the longest that the argument starts with. */
static const char *name_in(const tnw_onnx_info *info, const char *arg) {
    const char *found = NULL;
    for (int i = 0; i < info->input_count; i++) {
        const char *name = info->inputs[i].name;
        size_t length = strlen(name);
        if (!strncmp(arg, name, length) && arg[length] == '=' && (!found || length > strlen(found)))
            found = name;
    }
    return found;
}

/* Sets the input's name, and gives the FILE[:TENSOR] in the argument; or NULL. */
static char *take_name(const tnw_onnx_info *info, char *arg, tnw_onnx_input *input) {
    if ((input->name = name_in(info, arg)))
        return arg + strlen(input->name) + 1;
    char *equals = strchr(arg, '=');
    if (info->input_count == 1 && (!equals || source_exists(arg))) {
        input->name = info->inputs[0].name;
        return arg;
    }
    if (!equals)
        return NULL;
    *equals = '\0'; /* It may be a weight's; if not, the run says which names there are. */
    input->name = arg;
    return equals + 1;
}

/* Only host data keeps the dtypes that no tensor has, such as i64. */
static bool stays_on_host(const tnw_file_tensor *t) {
    return t && t->dtype >= TNW_F64 && t->dtype <= TNW_I8 && !t->column_major && !t->big_endian;
}

static const char *read_host(runner *r, const tnw_file *file, const tnw_file_tensor *t,
                             tnw_onnx_input *input) {
    int64_t *shape = twi_arena_alloc(&r->arena, TNW_MAX_RANK * sizeof *shape);
    void *data = twi_arena_alloc(&r->arena, (size_t)t->bytes + 1);
    if (!shape || !data)
        return "out of memory";
    for (int axis = 0; axis < t->rank; axis++)
        shape[axis] = t->shape[axis];
    *input = (tnw_onnx_input){input->name, NULL, t->dtype, shape, t->rank, data};
    bool ok = tnw_file_read(r->ctx, file, t->offset, data, (size_t)t->bytes) == TNW_OK;
    return ok ? NULL : tnw_last_error(r->ctx);
}

/* Gives NULL, or the message of a failure. */
static const char *read_input(runner *r, const tnw_file *file, const char *name,
                              tnw_onnx_input *input) {
    const tnw_file_tensor *t = name                               ? tnw_file_find_tensor(file, name)
                               : tnw_file_tensor_count(file) == 1 ? tnw_file_tensor_at(file, 0)
                                                                  : NULL;
    if (stays_on_host(t))
        return read_host(r, file, t, input);
    input->tensor = tnw_file_load(r->ctx, file, name);
    return tnw_tensor_error(input->tensor);
}

static int bind_input(runner *r, char *arg, tnw_onnx_input *input) {
    char *source = take_name(r->info, arg, input);
    if (!source)
        return cli_fail(CLI_USAGE, "the model has %d inputs: expected NAME=FILE[:TENSOR], not '%s'",
                        r->info->input_count, arg);
    const char *name = source_split(source);
    if (check_not_output(r->settings, source) != CLI_OK)
        return CLI_FAILED;
    tnw_file *file = tnw_file_open(source);
    const char *failure = read_input(r, file, name, input);
    int code = failure ? cli_fail(CLI_FAILED, "%s: %s", input->name, failure) : CLI_OK;
    tnw_file_close(file);
    return code;
}

static int bind_inputs(runner *r, char **args, int count) {
    r->inputs = twi_arena_alloc(&r->arena, ((size_t)count + 1) * sizeof *r->inputs);
    int code = r->inputs ? CLI_OK : cli_fail(CLI_FAILED, "out of memory");
    for (; r->inputs && code == CLI_OK && r->input_count < count; r->input_count++)
        code = bind_input(r, args[r->input_count], &r->inputs[r->input_count]);
    return code;
}

/* ---- Running ---- */

static bool run_once(const runner *r, tnw_tensor **outputs, double *seconds) {
    double start = twi_now();
    int count = r->info->output_count;
    bool ok = tnw_onnx_run(r->model, r->inputs, r->input_count, outputs, count) == TNW_OK &&
              tnw_synchronize(r->ctx) == TNW_OK;
    *seconds = twi_now() - start;
    return ok;
}

/* Drops the outputs. `scratch` has room for them. */
static bool run_again(const runner *r, tnw_tensor **scratch, double *seconds) {
    tnw_scope scope = tnw_scope_begin(r->ctx);
    bool ok = run_once(r, scratch, seconds);
    tnw_scope_end(scope);
    return ok;
}

static int report_times(const runner *r, tnw_tensor **scratch, double load, double first) {
    double best = 0, total = 0, seconds;
    int runs = 0;
    for (; runs < MOST_WARM_RUNS && total < WARM_SECONDS; runs++) {
        if (!run_again(r, scratch, &seconds))
            return fail(r);
        best = !runs || seconds < best ? seconds : best;
        total += seconds;
    }
    const char *device = tnw_context_device(r->ctx)->name;
    fprintf(stderr, "load %.1f ms, first run %.1f ms, warm %.3f ms (best of %d) on ", 1e3 * load,
            1e3 * first, 1e3 * best, runs);
    escape_terminal(stderr, device, strlen(device));
    fputc('\n', stderr);
    return CLI_OK;
}

static int report_profile(const runner *r, tnw_tensor **scratch) {
    double seconds;
    if (tnw_profile_start(r->ctx) != TNW_OK || !run_again(r, scratch, &seconds) ||
        tnw_profile_stop(r->ctx) != TNW_OK || !tnw_profile_report(r->ctx))
        return fail(r);
    fputs(tnw_profile_report(r->ctx), stderr);
    return CLI_OK;
}

/* ---- Outputs ---- */

static int print_summary(const runner *r, tnw_tensor *t) {
    double least, most, mean;
    tnw_tensor *wide = tnw_cast(t, TNW_F32);
    if (tnw_item(tnw_min(t, TNW_ALL_AXES, false), &least) != TNW_OK ||
        tnw_item(tnw_max(t, TNW_ALL_AXES, false), &most) != TNW_OK ||
        tnw_item(tnw_mean(wide, TNW_ALL_AXES, false), &mean) != TNW_OK)
        return fail(r);
    printf("min %.7g, max %.7g, mean %.7g\n", least, most, mean);
    return CLI_OK;
}

static int print_output(const runner *r, const tnw_onnx_port *port, tnw_tensor *t) {
    print_onnx_name(port, onnx_name_width(r->info->outputs, r->info->output_count));
    print_shape(stdout, tnw_shape(t), tnw_rank(t));
    if (tnw_numel(t) > MOST_PRINTED_ELEMENTS) {
        fputs("  ", stdout);
        return print_summary(r, t);
    }
    putchar('\n');
    const char *failure = print_tensor(stdout, t);
    return failure ? cli_fail(CLI_FAILED, "%s", failure) : CLI_OK;
}

static int save_outputs(runner *r, tnw_tensor **outputs) {
    const char *path = r->settings->output;
    if (saves_npy(r->settings))
        return tnw_save_npy(outputs[0], path) == TNW_OK ? CLI_OK : fail(r);
    int count = r->info->output_count;
    const char **names = twi_arena_alloc(&r->arena, ((size_t)count + 1) * sizeof *names);
    if (!names)
        return cli_fail(CLI_FAILED, "out of memory");
    for (int i = 0; i < count; i++)
        names[i] = r->info->outputs[i].name;
    return tnw_save_safetensors(r->ctx, path, names, outputs, count, NULL) == TNW_OK ? CLI_OK
                                                                                     : fail(r);
}

static int deliver(runner *r, tnw_tensor **outputs) {
    if (r->settings->output)
        return save_outputs(r, outputs);
    int code = CLI_OK;
    for (int i = 0; code == CLI_OK && i < r->info->output_count; i++)
        code = print_output(r, &r->info->outputs[i], outputs[i]);
    fflush(stdout);
    return code;
}

static int run_model(runner *r, double load_seconds) {
    size_t count = (size_t)r->info->output_count;
    tnw_tensor **outputs = twi_arena_alloc(&r->arena, (count + 1) * sizeof(tnw_tensor *));
    double first;
    if (!outputs)
        return cli_fail(CLI_FAILED, "out of memory");
    if (!run_once(r, outputs, &first))
        return fail(r);
    int code = deliver(r, outputs);
    if (code == CLI_OK)
        code = report_times(r, outputs, load_seconds, first);
    return code == CLI_OK && r->settings->profile ? report_profile(r, outputs) : code;
}

/* ---- The model ---- */

static int check_not_external(const settings *s, const char *model, const char *location) {
    size_t folder = strlen(model);
    while (folder && !strchr("/\\", model[folder - 1]))
        folder--;
    twi_text path = {0};
    twi_text_printf(&path, "%.*s%s", (int)folder, model, location);
    int code =
        path.failed ? cli_fail(CLI_FAILED, "out of memory") : check_not_output(s, path.chars);
    twi_text_free(&path);
    return code;
}

static int check_output(const runner *r, const char *model) {
    if (saves_npy(r->settings) && r->info->output_count != 1)
        return cli_fail(CLI_FAILED, "a .npy file cannot hold %d outputs: name a .safetensors file",
                        r->info->output_count);
    int code = CLI_OK;
    for (int i = 0; code == CLI_OK && i < r->info->file_count; i++)
        code = check_not_external(r->settings, model, r->info->files[i]);
    return code;
}

static int load_and_run(runner *r, const char *path, char **args, int count) {
    tnw_onnx_options options = TNW_ONNX_OPTIONS_INIT;
    options.dtype = r->settings->f16 ? TNW_F16 : TNW_NO_DTYPE;
    double start = twi_now();
    r->model = tnw_onnx_load(r->ctx, path, &options);
    if (tnw_onnx_status(r->model) != TNW_OK)
        return cli_fail(CLI_FAILED, "%s", tnw_onnx_error(r->model));
    if (tnw_synchronize(r->ctx) != TNW_OK)
        return fail(r);
    double seconds = twi_now() - start;
    r->info = tnw_onnx_describe(r->model);
    int code = check_output(r, path);
    if (code == CLI_OK)
        code = bind_inputs(r, args, count);
    return code == CLI_OK ? run_model(r, seconds) : code;
}

int cli_run(char **args, int count) {
    settings s = {0};
    const cli_option options[] = {{"-o", NULL, &s.output},         {"--device", NULL, &s.device},
                                  {"--f16", &s.f16, NULL},         {"--fast", &s.fast, NULL},
                                  {"--profile", &s.profile, NULL}, {0}};
    count = cli_parse(args, count, options, 1, count);
    if (count < 0)
        return CLI_USAGE;
    if (check_not_output(&s, args[0]) != CLI_OK ||
        check_overwrite(s.output, saves_npy(&s) ? "npy" : "safetensors") != CLI_OK)
        return CLI_FAILED;
    runner r = {.settings = &s, .ctx = cli_open(s.device)};
    if (!r.ctx)
        return CLI_NO_DEVICE;
    cli_set_fast(r.ctx, s.fast);
    tnw_scope scope = tnw_scope_begin(r.ctx);
    int code = load_and_run(&r, args[0], args + 1, count - 1);
    tnw_scope_end(scope);
    tnw_onnx_close(r.model);
    twi_arena_free(&r.arena);
    tnw_close(r.ctx);
    return code;
}
