#include "cli/llm/session.h"

#include "base/system/clock.h"
#include "cli/console.h"
#include "cli/escape.h"

#include <stdlib.h>
#include <string.h>

/* ---- The command line ---- */

typedef struct texts {
    const char *limit, *context, *quantize, *seed;
    const char *temperature, *top_k, *top_p, *min_p, *penalty;
} texts;

static bool read_numbers(const texts *t, session *s) {
    tnw_llm_sampling *sampling = &s->options.sampling;
    int64_t seed = (int64_t)(twi_now() * 1e6) % 1000000000;
    bool ok =
        cli_integer("-n", t->limit, 1, INT32_MAX, &s->options.max_tokens) &&
        cli_integer("--context", t->context, 1, INT32_MAX, &s->loading.context_length) &&
        cli_number("--temperature", t->temperature, 0, 1000, &sampling->temperature) &&
        cli_integer("--top-k", t->top_k, 0, INT32_MAX, &sampling->top_k) &&
        cli_number("--top-p", t->top_p, 0, 1, &sampling->top_p) &&
        cli_number("--min-p", t->min_p, 0, 1, &sampling->min_p) &&
        cli_number("--repetition-penalty", t->penalty, 0.01, 100, &sampling->repetition_penalty) &&
        cli_integer("--seed", t->seed, 0, INT64_MAX, &seed);
    s->options.has_seed = true;
    s->options.seed = (uint64_t)seed;
    return ok;
}

static bool read_quantize(const char *text, tnw_dtype *out) {
    if (!text)
        return true;
    *out = strcmp(text, "q8_0") == 0   ? TNW_Q8_0
           : strcmp(text, "q4_0") == 0 ? TNW_Q4_0
                                       : TNW_NO_DTYPE;
    if (*out == TNW_NO_DTYPE)
        cli_fail(CLI_USAGE, "--quantize takes q8_0 or q4_0, not '%s'", text);
    return *out != TNW_NO_DTYPE;
}

bool session_parse(session *s, char **args, int count, cli_option first, cli_option second) {
    *s = (session){.loading = TNW_LLM_OPTIONS_INIT, .options = TNW_LLM_JOB_OPTIONS_INIT};
    texts t = {0};
    bool no_thinking = false;
    const cli_option options[] = {{"--system", NULL, &s->system},
                                  {"--format", NULL, &s->options.format},
                                  {"--no-thinking", &no_thinking},
                                  {"-n", NULL, &t.limit},
                                  {"--stop", .values = &s->stops},
                                  {"--temperature", NULL, &t.temperature},
                                  {"--top-k", NULL, &t.top_k},
                                  {"--top-p", NULL, &t.top_p},
                                  {"--min-p", NULL, &t.min_p},
                                  {"--repetition-penalty", NULL, &t.penalty},
                                  {"--seed", NULL, &t.seed},
                                  {"--context", NULL, &t.context},
                                  {"--quantize", NULL, &t.quantize},
                                  {"--fast", &s->fast},
                                  {"--device", NULL, &s->device},
                                  first,
                                  second,
                                  {0}};
    if (cli_parse(args, count, options, 1, 1) < 0)
        return false;
    s->path = args[0];
    s->options.thinking = !no_thinking;
    s->options.stops = s->stops.items;
    s->options.stop_count = (int)s->stops.count;
    return read_numbers(&t, s) && read_quantize(t.quantize, &s->loading.quantize);
}

/* ---- Loading ---- */

static void show_progress(uint64_t loaded, uint64_t total, void *user) {
    int *shown = user, percent = total ? (int)(100 * loaded / total) : 0;
    if (percent != *shown)
        fprintf(stderr, "loading: %d%%\r", *shown = percent);
}

int session_open(session *s) {
    if (!(s->ctx = cli_open(s->device)))
        return CLI_NO_DEVICE;
    if (s->fast)
        cli_set_fast(s->ctx, true);
    int shown = -1;
    tnw_llm_options loading = s->loading;
    loading.progress = console_is_terminal(stderr) ? show_progress : NULL;
    loading.user = &shown;
    double start = twi_now();
    s->model = tnw_llm_load(s->ctx, s->path, &loading);
    if (tnw_llm_status(s->model) != TNW_OK)
        return cli_fail(CLI_FAILED, "%s", tnw_llm_error(s->model));
    const tnw_llm_info *info = tnw_llm_describe(s->model);
    const tnw_llm_sampling *given = &s->options.sampling;
    bool draws = given->temperature != TNW_LLM_DEFAULT
                     ? given->temperature > 0
                     : info->sampling.temperature > 0 || given->top_k >= 0 || given->top_p >= 0 ||
                           given->min_p >= 0;
    fprintf(stderr, "loaded %.1f MB on %s in %.2f s; context %lld", (double)info->bytes / 1e6,
            tnw_context_device(s->ctx)->name, twi_now() - start, (long long)info->context_length);
    if (draws)
        fprintf(stderr, "; seed %llu", (unsigned long long)s->options.seed);
    fputc('\n', stderr);
    return CLI_OK;
}

void session_close(session *s) {
    tnw_llm_close(s->model);
    tnw_close(s->ctx);
    free(s->stops.items);
}

/* ---- Printing ---- */

/* On a terminal it is faint. Each piece resets that, so no way of ending leaves it on. */
static void print_reasoning(const tnw_llm_piece *piece) {
    bool is_faint = console_is_terminal(stderr) && !getenv("NO_COLOR");
    fputs(is_faint ? "\033[2m" : "", stderr);
    escape_prose(stderr, piece->reasoning, piece->reasoning_length);
    fputs(is_faint ? "\033[0m" : "", stderr);
}

void session_print(tnw_llm_job *job, session_answer *answer) {
    double start = twi_now(), first = start;
    bool has_token = false, is_reasoning = false;
    const tnw_llm_piece *piece;
    while (fflush(stdout) == 0 && !(answer->should_stop && answer->should_stop(NULL)) &&
           (piece = tnw_llm_next(job))) {
        first = has_token ? first : twi_now();
        has_token = true;
        if (piece->reasoning_length)
            print_reasoning(piece);
        is_reasoning |= piece->reasoning_length != 0;
        if (is_reasoning && piece->length)
            fputs("\n\n", stderr);
        is_reasoning &= piece->length == 0;
        if (answer->is_raw)
            fwrite(piece->text, 1, piece->length, stdout);
        else
            escape_prose(stdout, piece->text, piece->length);
        twi_text_append(&answer->text, piece->text, piece->length);
    }
    answer->first_seconds = first - start;
    answer->later_seconds = twi_now() - first;
    fputs(is_reasoning ? "\n" : "", stderr);
    if (has_token)
        putchar('\n');
    fflush(stdout);
}
