/* tenweft tune */
#include "cli/cli.h"
#include "cli/escape.h"
#include "cli/save_text.h"

#include <stdio.h>
#include <string.h>

typedef struct settings {
    const char *device, *export_path;
    bool quick, list, clear;
} settings;

static bool print_result(void *user, int done, int total, const tnw_tuned *r) {
    (void)user;
    printf("[%d/%d] %s %s\n      %s: %.1f us, from %.1f us", done, total, r->family, r->shape_class,
           r->variant, r->seconds * 1e6, r->start_seconds * 1e6);
    if (strcmp(r->family, "matmul") == 0)
        printf("; %.1f GFLOP/s", r->flops_per_second / 1e9);
    else if (r->bytes_per_second > 0)
        printf("; %.1f GB/s", r->bytes_per_second / 1e9);
    putchar('\n');
    fflush(stdout);
    return true;
}

static int export_results(tnw_context *ctx, const char *path) {
    const char *text = tnw_tuned_export(ctx);
    if (!text)
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
    return save_text(path, text);
}

static tnw_status act(tnw_context *ctx, const settings *s) {
    if (s->clear)
        return tnw_tuned_clear(ctx);
    if (!s->list)
        return tnw_tune_standard(ctx, s->quick, print_result, NULL);
    for (int i = 0; i < tnw_tuned_count(ctx); i++)
        print_result(NULL, i + 1, tnw_tuned_count(ctx), tnw_tuned_at(ctx, i));
    return TNW_OK;
}

static int run(tnw_context *ctx, const settings *s) {
    const tnw_device_info *device = tnw_context_device(ctx);
    escape_terminal(stdout, device->name, strlen(device->name));
    puts(device->kind == TNW_DEVICE_CPU ? ": the CPU has nothing to tune" : "");
    if (act(ctx, s) != TNW_OK)
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(ctx));
    printf("%d results, %llu trials\n", tnw_tuned_count(ctx),
           (unsigned long long)tnw_context_stats(ctx)->tuning_trials);
    return s->export_path ? export_results(ctx, s->export_path) : CLI_OK;
}

int cli_tune(char **args, int count) {
    settings s = {0};
    const cli_option options[] = {{"--device", NULL, &s.device}, {"--export", NULL, &s.export_path},
                                  {"--quick", &s.quick, NULL},   {"--list", &s.list, NULL},
                                  {"--clear", &s.clear, NULL},   {0}};
    if (cli_parse(args, count, options, 0, 0) < 0)
        return CLI_USAGE;
    if (s.quick + s.list + s.clear > 1)
        return cli_fail(CLI_USAGE, "give only one of --quick, --list and --clear");
    if (check_overwrite(s.export_path, "text") != CLI_OK)
        return CLI_FAILED;
    tnw_context *ctx = cli_open(s.device);
    if (!ctx)
        return CLI_NO_DEVICE;
    int code = run(ctx, &s);
    tnw_close(ctx);
    return code;
}
