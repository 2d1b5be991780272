/* Shows the inside of a language model to tests and benchmarks. It is not installed. */
#include "base/system/clock.h"
#include "cli/cli.h"
#include "llm/generate/generator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "llm_probe logits MODEL TOKENS.npy OUT.npy [--prefill N] [--chunk N] [--last]\n"
    "    The logits after each token: the first N (default: all) by prefill, and the rest by\n"
    "    single steps. With --last, the prefill gives only those of its last token.\n"
    "    --rewind N then goes back, and runs token N again.\n"
    "llm_probe losses MODEL TOKENS.npy OUT.npy\n"
    "    For texts [texts, tokens]: -log p of each token but the first, [texts, tokens - 1].\n"
    "llm_probe bench MODEL [--prompt-tokens N] [--tokens N] [--context N] [--sample] [--profile]\n"
    "    Warm median speeds, as JSON. --profile lists the kernels on stderr. --sample takes\n"
    "    --temperature T, --top-k K, --top-p P and --seed S.\n"
    "All take --device D, --fast, --quantize FORMAT, and --piece N, the most bytes to load at a\n"
    "time. MODEL is a GGUF file, or with --config CONFIG.json safetensors files between commas.\n";

enum { ROUNDS = 5, MOST_FILES = 16, MOST_CONFIG_BYTES = 1 << 16 };

typedef struct probe {
    char **args;
    const char *device, *config, *quantize;
    bool fast, last, sample, profile;
    int64_t piece, prefill, rewind, prompt_tokens, tokens;
    llm_sequence_options options;
    tnw_llm_sampling sampling;
    uint64_t seed;

    tnw_context *ctx;
    tnw_file *files[MOST_FILES];
    llm_model *model;
    llm_engine engine;
    llm_sequence *sequence; /* the engine's */
    int32_t *ids;
    twi_error failure;
} probe;

static bool check(probe *p, tnw_status status) { return llm_check(&p->failure, p->ctx, status); }

static bool open_model(probe *p) {
    static char config[MOST_CONFIG_BYTES];
    llm_source source = {(const tnw_file *const *)p->files};
    for (char *path = strtok(p->args[0], ","); path && source.file_count < MOST_FILES;
         path = strtok(NULL, ","))
        p->files[source.file_count++] = tnw_file_open(path);
    if (p->config) {
        FILE *file = fopen(p->config, "rb");
        if (!file)
            return twi_reject(&p->failure, TNW_ERROR_IO, "cannot open %s", p->config);
        source.config = config;
        source.config_length = fread(config, 1, sizeof config, file);
        fclose(file);
    }
    tnw_dtype quantize = p->quantize ? tnw_dtype_from_name(p->quantize) : TNW_NO_DTYPE;
    return (p->model = llm_model_open(p->ctx, &source, quantize, &p->failure)) != NULL;
}

/* As from streams, which cannot go back. */
static bool load_weights(probe *p) {
    char *piece = malloc((size_t)p->piece);
    bool ok = piece || twi_reject_no_memory(&p->failure);
    for (llm_range r, last = {0}; ok && (r = llm_model_wanted(p->model)).bytes; last = r) {
        r.bytes = (uint64_t)twi_min((int64_t)r.bytes, p->piece);
        if (r.file < last.file || (r.file == last.file && r.offset < last.offset + last.bytes))
            ok = twi_reject(&p->failure, TNW_ERROR_IO, "the model asked for earlier bytes");
        ok = ok && check(p, tnw_file_read(p->ctx, p->files[r.file], r.offset, piece, r.bytes)) &&
             llm_model_feed(p->model, piece, r.bytes, &p->failure);
    }
    free(piece);
    return ok;
}

static bool open_sequence(probe *p) {
    return open_model(p) && load_weights(p) &&
           llm_engine_init(&p->engine, p->model, p->options, &p->failure) &&
           (p->sequence = p->engine.sequence);
}

/* ---- Logits and losses ---- */

static tnw_tensor *read_ids(probe *p) {
    tnw_tensor *ids = tnw_cast(tnw_load(p->ctx, p->args[1], NULL), TNW_I32);
    p->ids = malloc(tnw_nbytes(ids) + 1);
    if (!check(p, tnw_read(ids, p->ids, tnw_nbytes(ids))))
        return NULL;
    return tnw_numel(ids) || twi_reject(&p->failure, TNW_ERROR_VALUE, "there are no tokens") ? ids
                                                                                             : NULL;
}

/* Adds rows to `*all`, which starts as NULL, and releases them. They are NULL after a failure. */
static bool append(tnw_tensor **all, tnw_tensor *rows) {
    if (rows)
        *all = *all ? tnw_concat((tnw_tensor *[]){*all, rows}, 2, 0) : tnw_cast(rows, TNW_F32);
    tnw_release(rows);
    return rows != NULL;
}

static bool prefill_logits(probe *p, int64_t count, tnw_tensor **logits) {
    int64_t wanted = p->last ? 1 : count;
    return !count || append(logits, llm_prefill(p->sequence, p->ids, count, wanted, &p->failure));
}

static bool write_logits(probe *p) {
    tnw_tensor *ids = read_ids(p), *logits = NULL;
    if (!ids || !open_sequence(p))
        return false;
    int64_t count = tnw_numel(ids), at = p->prefill < count ? p->prefill : count;
    bool ok = prefill_logits(p, at, &logits);
    for (; ok && at < count; at++)
        ok = append(&logits, llm_step_with(p->sequence, p->ids[at], &p->failure));
    if (ok && p->rewind && p->rewind < count) {
        p->sequence->position = p->rewind;
        ok = append(&logits, llm_step_with(p->sequence, p->ids[p->rewind], &p->failure));
    }
    return ok && check(p, tnw_save_npy(logits, p->args[2]));
}

/* Release the result. */
static tnw_tensor *losses_of(probe *p, const int32_t *ids, int64_t count) {
    p->sequence->position = 0;
    tnw_tensor *logits = llm_prefill(p->sequence, ids, count, count, &p->failure);
    if (!logits)
        return NULL;
    tnw_scope scope = tnw_scope_begin(p->ctx);
    tnw_cross_entropy_options options = TNW_CROSS_ENTROPY_OPTIONS_INIT;
    options.reduction = TNW_REDUCTION_NONE;
    tnw_tensor *next = tnw_from_host(p->ctx, TNW_I32, TNW_SHAPE(count), ids + 1);
    tnw_tensor *losses = tnw_retain(tnw_expand_dims(tnw_cross_entropy(logits, next, &options), 0));
    tnw_scope_end(scope);
    tnw_release(logits);
    tnw_eval(&losses, 1); /* so that the logits can go; a failure comes again at the save */
    return losses;
}

static bool write_losses(probe *p) {
    tnw_tensor *ids = read_ids(p), *losses = NULL;
    if (!ids)
        return false;
    int64_t length = tnw_rank(ids) ? tnw_dim(ids, -1) : 1;
    p->options.context = p->options.chunk = length;
    bool ok = open_sequence(p);
    for (int64_t at = 0; ok && at < tnw_numel(ids); at += length)
        ok = append(&losses, losses_of(p, p->ids + at, length - 1));
    return ok && check(p, tnw_save_npy(losses, p->args[2]));
}

/* ---- Speed ---- */

/* The prompt's pass, or the steps after it. */
typedef struct phase {
    double seconds;
    tnw_stats stats;
} phase;

static bool next_token(probe *p, llm_generator *generator) {
    for (tnw_future *pause; (pause = llm_generator_step(generator, &p->failure));)
        tnw_future_wait(pause);
    if (!p->failure.code)
        llm_generator_take(generator, &(llm_choice){0});
    return !p->failure.code;
}

/* Steps go on from the prompt, which the cache then has. */
static bool run_phase(probe *p, bool steps, phase *result) {
    p->engine.cached_count = steps ? p->prompt_tokens : 0;
    llm_generator_options options = {p->sampling, p->seed, steps ? p->tokens : 1};
    llm_generator *generator =
        llm_generator_new(&p->engine, p->ids, p->prompt_tokens + steps, &options, &p->failure);
    bool ok = generator != NULL;
    tnw_reset_stats(p->ctx);
    double start = twi_now();
    while (ok && !llm_generator_done(generator))
        ok = next_token(p, generator);
    *result = (phase){twi_now() - start, *tnw_context_stats(p->ctx)};
    llm_generator_free(generator);
    return ok;
}

static int by_time(const void *a, const void *b) {
    double x = ((const phase *)a)->seconds, y = ((const phase *)b)->seconds;
    return (x > y) - (x < y);
}

static bool measure(probe *p, bool steps, phase *median) {
    phase rounds[1 + ROUNDS];
    for (int i = 0; i <= ROUNDS; i++)
        if (!run_phase(p, steps, &rounds[i]))
            return false;
    qsort(rounds + 1, ROUNDS, sizeof *rounds, by_time);
    *median = rounds[1 + ROUNDS / 2];
    median->stats.compiles = rounds[0].stats.compiles;
    if (!p->profile)
        return true;
    bool ok = check(p, tnw_profile_start(p->ctx)) && run_phase(p, steps, rounds) &&
              check(p, tnw_profile_stop(p->ctx));
    if (ok)
        fprintf(stderr, "%s\n%s\n", steps ? "decoding" : "prefill", tnw_profile_report(p->ctx));
    return ok;
}

static void write_phase(twi_json_writer *writer, const char *name, const phase *f, int64_t tokens,
                        int64_t passes) {
    twi_json_begin_object(writer, name);
    twi_json_put_integer(writer, "tokens", tokens);
    twi_json_put_number(writer, "tokens_per_second", (double)tokens / f->seconds);
    twi_json_put_number(writer, "dispatches", (double)f->stats.dispatches / (double)passes);
    twi_json_put_number(writer, "submits", (double)f->stats.submits / (double)passes);
    twi_json_put_size(writer, "cold_compiles", f->stats.compiles);
    twi_json_put_size(writer, "peak_bytes", f->stats.bytes_peak);
    twi_json_end_object(writer);
}

static bool print_speeds(probe *p, const phase *prefill, const phase *decode) {
    twi_text text = {0};
    twi_json_writer writer = {&text, .line_depth = 1};
    twi_json_begin_object(&writer, NULL);
    twi_json_put_string(&writer, "device", tnw_context_device(p->ctx)->name);
    twi_json_put_bool(&writer, "fast", p->fast);
    write_phase(&writer, "prefill", prefill, p->prompt_tokens, 1);
    write_phase(&writer, "decode", decode, p->tokens, p->tokens);
    twi_json_put_integer(&writer, "layers", p->model->config.layers);
    twi_json_put_integer(&writer, "context", p->sequence->options.context);
    twi_json_put_size(&writer, "weight_bytes", p->model->bytes);
    twi_json_end_object(&writer);
    return cli_print_json(&writer) || twi_reject_no_memory(&p->failure);
}

static bool bench(probe *p) {
    p->sampling.temperature *= p->sample;
    if (!open_sequence(p))
        return false;
    if (p->prompt_tokens + p->tokens > p->sequence->options.context)
        return twi_reject(&p->failure, TNW_ERROR_VALUE,
                          "the prompt and the steps do not fit the context");
    if (!(p->ids = malloc(((size_t)p->prompt_tokens + 1) * sizeof *p->ids)))
        return twi_reject_no_memory(&p->failure);
    for (int64_t i = 0; i <= p->prompt_tokens; i++)
        p->ids[i] = (int32_t)((i + 1) * 7919 % p->model->config.vocabulary);
    phase prefill, decode;
    return measure(p, false, &prefill) && measure(p, true, &decode) &&
           print_speeds(p, &prefill, &decode);
}

/* ---- The command line ---- */

static bool read_options(probe *p, int count, int arguments) {
    const char *prefill = NULL, *chunk = NULL, *context = NULL, *prompt_tokens = NULL;
    const char *tokens = NULL, *temperature = NULL, *top_k = NULL, *top_p = NULL, *seed = NULL;
    const char *piece = NULL, *back = NULL;
    const cli_option options[] = {{"--piece", NULL, &piece},
                                  {"--device", NULL, &p->device},
                                  {"--config", NULL, &p->config},
                                  {"--quantize", NULL, &p->quantize},
                                  {"--fast", &p->fast},
                                  {"--prefill", NULL, &prefill},
                                  {"--chunk", NULL, &chunk},
                                  {"--rewind", NULL, &back},
                                  {"--context", NULL, &context},
                                  {"--last", &p->last},
                                  {"--tokens", NULL, &tokens},
                                  {"--prompt-tokens", NULL, &prompt_tokens},
                                  {"--sample", &p->sample},
                                  {"--profile", &p->profile},
                                  {"--temperature", NULL, &temperature},
                                  {"--top-k", NULL, &top_k},
                                  {"--top-p", NULL, &top_p},
                                  {"--seed", NULL, &seed},
                                  {0}};
    int64_t seed_value = 0;
    bool ok = cli_parse(p->args, count, options, arguments, arguments) >= 0 &&
              cli_integer("--piece", piece, 1, INT32_MAX, &p->piece) &&
              cli_integer("--prefill", prefill, 0, INT32_MAX, &p->prefill) &&
              cli_integer("--rewind", back, 1, INT32_MAX, &p->rewind) &&
              cli_integer("--chunk", chunk, 1, INT32_MAX, &p->options.chunk) &&
              cli_integer("--context", context, 1, INT32_MAX, &p->options.context) &&
              cli_integer("--prompt-tokens", prompt_tokens, 1, INT32_MAX, &p->prompt_tokens) &&
              cli_integer("--tokens", tokens, 1, INT32_MAX, &p->tokens) &&
              cli_number("--temperature", temperature, 1e-9, 1000, &p->sampling.temperature) &&
              cli_integer("--top-k", top_k, 0, INT32_MAX, &p->sampling.top_k) &&
              cli_number("--top-p", top_p, 0, 1, &p->sampling.top_p) &&
              cli_integer("--seed", seed, 0, INT64_MAX, &seed_value);
    p->seed = (uint64_t)seed_value;
    return ok;
}

static int run(probe *p, bool (*work)(probe *p)) {
    if (!(p->ctx = cli_open(p->device)))
        return CLI_NO_DEVICE;
    cli_set_fast(p->ctx, p->fast);
    tnw_scope scope = tnw_scope_begin(p->ctx);
    bool ok = work(p);
    tnw_scope_end(scope);
    free(p->ids);
    llm_engine_free(&p->engine);
    llm_model_close(p->model);
    for (int i = 0; i < MOST_FILES; i++)
        tnw_file_close(p->files[i]);
    tnw_close(p->ctx);
    return ok ? CLI_OK : cli_fail(CLI_FAILED, "%s", p->failure.message);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int arguments;
        bool (*work)(probe *p);
    } commands[] = {{"logits", 3, write_logits}, {"losses", 3, write_losses}, {"bench", 1, bench}};
    probe p = {.piece = 4 << 20,
               .prefill = INT32_MAX,
               .prompt_tokens = 512,
               .tokens = 128,
               .sampling = {1, 1, 0, 1, 0}};
    for (size_t i = 0; argc > 1 && i < TWI_COUNT(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0) {
            p.args = argv + 2;
            return read_options(&p, argc - 2, commands[i].arguments) ? run(&p, commands[i].work)
                                                                     : CLI_USAGE;
        }
    fputs(usage, stderr);
    return CLI_USAGE;
}
