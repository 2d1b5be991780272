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
    bool json, quick, fast, strategies;
    twi_json_writer *writer;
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
    for (size_t t = 0; t < TWI_COUNT(tables); t++)
        for (size_t i = 0; i < tables[t]->count; i++)
            if ((!s->filter || matches(tables[t]->rows[i].name, s->filter)) &&
                !(s->strategies && !strncmp(tables[t]->rows[i].name, "cpu_", 4)) && index-- == 0)
                return &tables[t]->rows[i];
    return NULL;
}

static const int64_t *sizes_of(const settings *s, const bench_row *row) {
    return s->quick ? row->quick_sizes : row->sizes;
}

static void write_figures(twi_json_writer *writer, bench_unit unit, const bench_result *r) {
    twi_json_put_number(writer, "seconds", r->median);
    twi_json_put_number(writer, "fastest", r->fastest);
    twi_json_put_number(writer, "slowest", r->slowest);
    twi_json_put_number(writer, "first", r->first);
    twi_json_put_integer(writer, "runs", r->runs);
    twi_json_put_size(writer, "dispatches", r->dispatches);
    twi_json_put_number(writer, "error", r->error);
    if (unit != BENCH_LATENCY) {
        twi_json_put_number(writer, "rate", r->amount / r->median * units[unit].scale);
        twi_json_put_string(writer, "unit", units[unit].name);
    }
}

static void print_json_row(const settings *s, const bench_row *row, const bench_result *r) {
    const int64_t *sizes = sizes_of(s, row);
    twi_json_begin_object(s->writer, NULL);
    twi_json_put_string(s->writer, "name", row->name);
    twi_json_begin_array(s->writer, "sizes");
    for (int i = 0; i < BENCH_MAX_SIZES && sizes[i]; i++)
        twi_json_put_integer(s->writer, NULL, sizes[i]);
    twi_json_end_array(s->writer);
    if (r->failure[0])
        twi_json_put_string(s->writer, "failure", r->failure);
    else
        write_figures(s->writer, row->work->unit, r);
    twi_json_end_object(s->writer);
    cli_print_json(s->writer); /* A failure lasts, and run_rows reports it. */
}

/* Returns the number of characters. */
static int print_sizes(const int64_t *sizes) {
    int width = 0;
    for (int i = 0; i < BENCH_MAX_SIZES && sizes[i]; i++)
        width += printf("%s%" PRId64, i ? "x" : "", sizes[i]);
    return width;
}

static void print_text_row(const settings *s, const bench_row *row, const bench_result *r) {
    printf("%-18s ", row->name);
    printf("%*s", 17 - print_sizes(sizes_of(s, row)), "");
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
        twi_json_begin_object(s->writer, NULL);
        twi_json_put_string(s->writer, "version", tnw_version());
        twi_json_put_string(s->writer, "device", device->name);
        twi_json_put_string(s->writer, "driver", device->driver);
        twi_json_put_bool(s->writer, "quick", s->quick);
        twi_json_begin_array(s->writer, "rows");
        return;
    }
    escape_terminal(stdout, device->name, strlen(device->name));
    printf(" (%s)\n\n%-18s %-17s%10s %7s %9s %15s %8s %8s\n", device->api, "row", "sizes",
           "median us", "spread", "rate", "kernels", "first ms", "error");
}

static int run_row(const settings *s, tnw_context *ctx, bench_pool *pool, const bench_row *row) {
    bench_result result = bench_measure(ctx, pool, row, s->quick, s->fast);
    (s->json ? print_json_row : print_text_row)(s, row, &result);
    fflush(stdout);
    return result.failure[0] ? cli_fail(CLI_FAILED, "%s: %s", row->name, result.failure) : CLI_OK;
}

/* One row under each strategy that applies to it. */
static int run_strategies(const settings *s, tnw_context *ctx, bench_pool *pool,
                          const bench_row *row) {
    int code = CLI_OK;
    for (size_t i = 0; i < TWI_COUNT(strategies); i++) {
        if (!strcmp(strategies[i], "tiled") && row->work->unit != BENCH_FLOPS)
            continue;
        char name[64];
        bench_row variant = *row;
        variant.name = name;
        snprintf(name, sizeof name, "%.*s/%s", (int)strcspn(row->name, "_"), row->name,
                 strategies[i]);
        tnw_set_strategy(ctx, strategies[i]);
        tnw_set_tune_on_first_use(ctx, !strcmp(strategies[i], "workgroup"));
        if (run_row(s, ctx, pool, &variant) != CLI_OK)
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
        if ((s->strategies ? run_strategies : run_row)(s, ctx, &pool, chosen_row(s, i)) != CLI_OK)
            code = CLI_FAILED;
    free(pool.values);
    if (!s->json)
        return code;
    twi_json_end_array(s->writer);
    twi_json_end_object(s->writer);
    return cli_print_json(s->writer) ? code : cli_fail(CLI_FAILED, "out of memory");
}

int cli_bench(char **args, int count) {
    twi_text text = {0};
    twi_json_writer writer = {&text, .line_depth = 2};
    settings s = {.writer = &writer};
    const cli_option options[] = {{"--json", &s.json, NULL},
                                  {"--quick", &s.quick, NULL},
                                  {"--fast", &s.fast, NULL},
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
