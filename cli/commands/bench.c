/* tenweft bench: picks the rows, and reports them as a table or as JSON. */
#include "cli/bench/bench.h"

#include "cli/cli.h"
#include "cli/escape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const bench_table *const tables[] = {&bench_matmul_table, &bench_memory_table,
                                            &bench_quant_table, &bench_attention_table};

static const struct {
    const char *name;
    double scale;
} units[] = {[BENCH_FLOPS] = {"TFLOP/s", 1e-12}, [BENCH_BYTES] = {"GB/s", 1e-9}};

typedef struct settings {
    const char *device, *filter;
    bool json, quick, strategies;
} settings;

/* Whether `name` holds one of the comma-separated parts of `filter`. */
static bool matches(const char *name, const char *filter) {
    while (*filter) {
        size_t length = strcspn(filter, ",");
        for (const char *at = name; length && *at; at++)
            if (strncmp(at, filter, length) == 0)
                return true;
        filter += length + (filter[length] == ',');
    }
    return false;
}

static const char *const strategies[] = {"naive",     "coalesced", "tiled",
                                         "workgroup", "unrolled",  "best"};

/* The chosen rows in order; NULL past the last. */
static const bench_row *chosen_row(const settings *s, size_t index) {
    for (size_t t = 0; t < CLI_COUNT(tables); t++)
        for (size_t i = 0; i < tables[t]->count; i++)
            if ((!s->filter || matches(tables[t]->rows[i].name, s->filter)) &&
                !(s->strategies && !strncmp(tables[t]->rows[i].name, "cpu_", 4)) && index-- == 0)
                return &tables[t]->rows[i];
    return NULL;
}

static int print_sizes(const settings *s, const bench_row *row, const char *separator) {
    const int64_t *sizes = s->quick ? row->quick_sizes : row->sizes;
    int width = 0;
    for (int i = 0; i < BENCH_MAX_SIZES && sizes[i]; i++)
        width += printf("%s%" PRId64, i ? separator : "", sizes[i]);
    return width;
}

static void print_json_row(const settings *s, const bench_row *row, const bench_result *r) {
    printf("  {\"name\": \"%s\", \"sizes\": [", row->name);
    print_sizes(s, row, ", ");
    if (r->failure[0]) {
        fputs("], \"failure\": ", stdout);
        escape_json(stdout, r->failure);
        putchar('}');
        return;
    }
    printf("], \"seconds\": %.6g, \"fastest\": %.6g, \"slowest\": %.6g, \"first\": %.6g, "
           "\"runs\": %" PRId64 ", \"dispatches\": %" PRIu64 ", \"error\": %.3g",
           r->median, r->fastest, r->slowest, r->first, r->runs, r->dispatches, r->error);
    bench_unit unit = row->work->unit;
    if (unit != BENCH_LATENCY)
        printf(", \"rate\": %.6g, \"unit\": \"%s\"", r->amount / r->median * units[unit].scale,
               units[unit].name);
    putchar('}');
}

static void print_text_row(const settings *s, const bench_row *row, const bench_result *r) {
    printf("%-18s ", row->name);
    printf("%*s", 17 - print_sizes(s, row, "x"), "");
    if (r->failure[0]) {
        puts("    FAILED");
        return;
    }
    printf("%10.1f %6.1f%% ", r->median * 1e6, (r->slowest - r->fastest) / r->median * 100);
    bench_unit unit = row->work->unit;
    if (unit == BENCH_LATENCY)
        printf("%17s", "");
    else
        printf("%9.4g %-7s", r->amount / r->median * units[unit].scale, units[unit].name);
    printf(" %7" PRIu64 " %8.1f %8.1e\n", r->dispatches, r->first * 1e3, r->error);
}

static void print_heading(const settings *s, const tnw_device_info *device) {
    if (s->json) {
        printf("{\"version\": \"%s\", \"device\": ", tnw_version());
        escape_json(stdout, device->name);
        fputs(", \"driver\": ", stdout);
        escape_json(stdout, device->driver);
        printf(", \"quick\": %s, \"rows\": [", s->quick ? "true" : "false");
        return;
    }
    escape_terminal(stdout, device->name, strlen(device->name));
    printf(" (%s)\n\n%-18s %-17s%10s %7s %9s %15s %8s %8s\n", device->api, "row", "sizes",
           "median us", "spread", "rate", "kernels", "first ms", "error");
}

static int run_row(const settings *s, tnw_context *ctx, bench_pool *pool, const bench_row *row,
                   bool first) {
    bench_result result = bench_measure(ctx, pool, row, s->quick);
    if (s->json)
        fputs(first ? "\n" : ",\n", stdout);
    (s->json ? print_json_row : print_text_row)(s, row, &result);
    fflush(stdout);
    return result.failure[0] ? cli_fail(CLI_FAILED, "%s: %s", row->name, result.failure) : CLI_OK;
}

/* One row under each strategy that applies to it. */
static int run_ladder(const settings *s, tnw_context *ctx, bench_pool *pool, const bench_row *row,
                      bool first) {
    int code = CLI_OK;
    for (size_t i = 0; i < CLI_COUNT(strategies); i++) {
        if (!strcmp(strategies[i], "tiled") && row->work->unit != BENCH_FLOPS)
            continue;
        char name[64];
        bench_row rung = *row;
        rung.name = name;
        snprintf(name, sizeof name, "%.*s/%s", (int)strcspn(row->name, "_"), row->name,
                 strategies[i]);
        tnw_set_strategy(ctx, strategies[i]);
        tnw_set_tune_on_first_use(ctx, !strcmp(strategies[i], "workgroup"));
        if (run_row(s, ctx, pool, &rung, first && i == 0) != CLI_OK)
            code = CLI_FAILED;
    }
    return code;
}

/* A row that fails does not stop the others. */
static int run_rows(const settings *s, tnw_context *ctx) {
    bench_pool pool = {0};
    int code = CLI_OK;
    print_heading(s, tnw_context_device(ctx));
    for (size_t i = 0; chosen_row(s, i); i++)
        if ((s->strategies ? run_ladder : run_row)(s, ctx, &pool, chosen_row(s, i), i == 0) !=
            CLI_OK)
            code = CLI_FAILED;
    if (s->json)
        puts("\n]}");
    free(pool.values);
    return code;
}

int cli_bench(char **args, int count) {
    settings s = {0};
    const cli_option options[] = {{"--json", &s.json, NULL},
                                  {"--quick", &s.quick, NULL},
                                  {"--strategies", &s.strategies, NULL},
                                  {"--device", NULL, &s.device},
                                  {"--filter", NULL, &s.filter},
                                  {0}};
    if (cli_parse(args, count, options, 0, 0) < 0)
        return CLI_USAGE;
    if (s.strategies && !s.filter)
        s.filter = "matmul_medium,chain";
    if (!chosen_row(&s, 0))
        return cli_fail(CLI_USAGE, "no benchmark matches '%s'", s.filter);
    tnw_context *ctx = cli_open(s.device);
    if (!ctx)
        return CLI_NO_DEVICE;
    int code = s.strategies && tnw_context_device(ctx)->kind == TNW_DEVICE_CPU
                   ? cli_fail(CLI_USAGE, "strategies apply to GPUs only; try --device gpu")
                   : run_rows(&s, ctx);
    tnw_close(ctx);
    return code;
}
