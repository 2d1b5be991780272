/* tenweft generate: text from a language model. All the waiting and printing is here. */
#include "base/strings/utf8.h"
#include "base/system/clock.h"
#include "cli/cli.h"
#include "cli/model_file.h"
#include "llm/generator.h"
#include "llm/prompt.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <io.h>
#define isatty _isatty
#else
#include <unistd.h>
#endif

typedef struct request {
    const char *path, *device;
    llm_prompt prompt;
    llm_sampling sampling; /* greedy if the temperature is 0 */
    int64_t limit, context;
    bool fast;
} request;

typedef struct job {
    request request;
    tnw_file *file;
    llm_tokenizer *tokenizer;
    llm_tokens prompt;
    tnw_context *ctx;
    llm_model *model;
    llm_sequence *sequence;
    llm_generator *generator;
    twi_error failure;
} job;

/* ---- The command line ---- */

typedef struct numbers {
    const char *limit, *context, *temperature, *top_k, *top_p, *seed;
} numbers;

static bool read_numbers(const numbers *n, request *r) {
    int64_t seed = (int64_t)(twi_now() * 1e6) % 1000000000;
    r->limit = INT64_MAX;
    r->sampling = (llm_sampling){.temperature = n->top_k || n->top_p ? 1 : 0, .top_p = 1};
    bool ok = cli_integer("-n", n->limit, 1, INT32_MAX, &r->limit) &&
              cli_integer("--context", n->context, 1, INT32_MAX, &r->context) &&
              cli_number("--temperature", n->temperature, 0, 1000, &r->sampling.temperature) &&
              cli_integer("--top-k", n->top_k, 0, INT32_MAX, &r->sampling.top_k) &&
              cli_number("--top-p", n->top_p, 0, 1, &r->sampling.top_p) &&
              cli_integer("--seed", n->seed, 0, INT64_MAX, &seed);
    r->sampling.seed = (uint64_t)seed;
    return ok;
}

static bool read_request(char **args, int count, request *r) {
    numbers n = {0};
    const cli_option options[] = {{"--prompt", NULL, &r->prompt.text},
                                  {"--chat", &r->prompt.chat},
                                  {"--system", NULL, &r->prompt.system},
                                  {"-n", NULL, &n.limit},
                                  {"--context", NULL, &n.context},
                                  {"--temperature", NULL, &n.temperature},
                                  {"--top-k", NULL, &n.top_k},
                                  {"--top-p", NULL, &n.top_p},
                                  {"--seed", NULL, &n.seed},
                                  {"--fast", &r->fast},
                                  {"--device", NULL, &r->device},
                                  {0}};
    if (cli_parse(args, count, options, 1, 1) < 0)
        return false;
    r->path = args[0];
    if (!r->prompt.text || (r->prompt.system && !r->prompt.chat)) {
        cli_fail(CLI_USAGE, r->prompt.text ? "--system needs --chat" : "--prompt is missing");
        return false;
    }
    return read_numbers(&n, r);
}

/* ---- Loading ---- */

/* All that can be found wrong without a device. */
static bool read_prompt(job *j) {
    twi_error *failure = &j->failure;
    j->file = tnw_file_open(j->request.path);
    llm_source source = {(const tnw_file *[]){j->file}, 1};
    llm_model *outline = llm_model_open(NULL, &source, TNW_NO_DTYPE, failure);
    if (!outline)
        return false;
    llm_config config = outline->config;
    llm_model_close(outline);
    j->tokenizer = llm_tokenizer_open(j->file, failure);
    int64_t context = j->tokenizer ? llm_context_size(&config, j->request.context, failure) : 0;
    if (!context ||
        !llm_prompt_encode(&j->request.prompt, j->tokenizer, j->file, &j->prompt, failure))
        return false;
    if (llm_tokenizer_count(j->tokenizer) > config.vocabulary)
        return twi_reject(failure, TNW_ERROR_FORMAT,
                          "the tokenizer has %d tokens, but token_embd.weight only %lld rows",
                          llm_tokenizer_count(j->tokenizer), (long long)config.vocabulary);
    return (int64_t)j->prompt.count <= context ||
           twi_reject(failure, TNW_ERROR_VALUE,
                      "the prompt has %zu tokens, but the context holds %lld (--context may be up "
                      "to %lld for this model)",
                      j->prompt.count, (long long)context, (long long)config.trained_context);
}

static void show_progress(int percent) { fprintf(stderr, "loading: %d%%\r", percent); }

static bool load(job *j) {
    const request *r = &j->request;
    double start = twi_now();
    cli_set_fast(j->ctx, r->fast);
    llm_source source = {(const tnw_file *[]){j->file}, 1};
    j->model = llm_model_open(j->ctx, &source, TNW_NO_DTYPE, &j->failure);
    if (!j->model || !model_file_load(j->model, j->file, MODEL_FILE_PIECE_BYTES,
                                      isatty(2) ? show_progress : NULL, &j->failure))
        return false;
    llm_sequence_options options = {.context = r->context, .greedy = r->sampling.temperature == 0};
    j->sequence = llm_sequence_open(j->model, options, &j->failure);
    if (!j->sequence)
        return false;
    fprintf(stderr, "loaded %.1f MB on %s in %.2f s; context %lld", (double)j->model->bytes / 1e6,
            tnw_context_device(j->ctx)->name, twi_now() - start,
            (long long)j->sequence->options.context);
    if (!options.greedy)
        fprintf(stderr, "; seed %llu", (unsigned long long)r->sampling.seed);
    fputc('\n', stderr);
    j->generator = llm_generator_new(j->sequence, j->prompt.items, (int64_t)j->prompt.count,
                                     r->limit, r->sampling, &j->failure);
    return j->generator != NULL;
}

/* ---- Writing ---- */

/* The start of a character whose rest is in a later token. */
typedef struct held_bytes {
    char bytes[4];
    size_t count;
} held_bytes;

static void print_characters(const char *text, size_t length) {
    uint32_t code;
    for (size_t at = 0, size; at < length; at += size) {
        size = twi_utf8_decode(text + at, length - at, &code);
        if (code == TWI_UTF8_INVALID)
            fputs(TWI_UTF8_REPLACEMENT, stdout);
        else
            fwrite(text + at, 1, size, stdout);
    }
}

static void print_token(const llm_tokenizer *tokenizer, int32_t token, held_bytes *held) {
    size_t length;
    const char *bytes = llm_tokenizer_bytes(tokenizer, token, &length);
    for (size_t i = 0; i < length; i++) {
        held->bytes[held->count++] = bytes[i];
        size_t ready = held->count - twi_utf8_unfinished(held->bytes, held->count);
        print_characters(held->bytes, ready);
        memmove(held->bytes, held->bytes + ready, held->count -= ready);
    }
}

/* The first token is timed as the prefill, and the later ones as decoding. */
static void report(const job *j, int64_t tokens, double prompt_seconds, double step_seconds) {
    fprintf(stderr, "prompt: %zu tokens, %.1f tokens/s; generated: %lld tokens", j->prompt.count,
            (double)j->prompt.count / prompt_seconds, (long long)tokens);
    if (tokens > 1)
        fprintf(stderr, ", %.1f tokens/s", (double)(tokens - 1) / step_seconds);
    fputc('\n', stderr);
}

static bool write_text(job *j) {
    held_bytes held = {0};
    int64_t tokens = 0;
    bool ok = true, ended = false;
    double start = twi_now(), first = start;
    /* Stop if stdout cannot be written, as when a pipe has closed. main reports that. */
    while (!ended && !llm_generator_done(j->generator) && fflush(stdout) == 0) {
        int32_t token;
        tnw_future *ready = llm_generator_request(j->generator, &j->failure);
        tnw_future_wait(ready);
        if (!(ok = ready && llm_generator_take(j->generator, &token, &j->failure)))
            break;
        first = tokens++ ? first : twi_now();
        ended = llm_tokenizer_ends_generation(j->tokenizer, token);
        if (!ended && !llm_tokenizer_is_control(j->tokenizer, token))
            print_token(j->tokenizer, token, &held);
    }
    double end = twi_now();
    if (tokens)
        putchar('\n');
    if (!ok || fflush(stdout) != 0 || ferror(stdout))
        return ok;
    if (!ended && tokens < j->request.limit)
        fprintf(stderr, "the context of %lld tokens is full\n",
                (long long)j->sequence->options.context);
    report(j, tokens, first - start, end - first);
    return true;
}

static int run(job *j) {
    bool ok = read_prompt(j);
    if (ok && !(j->ctx = cli_open(j->request.device)))
        return CLI_NO_DEVICE;
    return ok && load(j) && write_text(j) ? CLI_OK : cli_fail(CLI_FAILED, "%s", j->failure.message);
}

int cli_generate(char **args, int count) {
    job j = {0};
    if (!read_request(args, count, &j.request))
        return CLI_USAGE;
    int code = run(&j);
    llm_generator_free(j.generator);
    llm_sequence_close(j.sequence);
    llm_model_close(j.model);
    tnw_close(j.ctx);
    free(j.prompt.items);
    llm_tokenizer_close(j.tokenizer);
    tnw_file_close(j.file);
    return code;
}
