/* From a prompt and options to a job that is ready to run. */
#include "base/system/clock.h"
#include "base/system/float_mode.h"
#include "llm/generate/job.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static const tnw_llm_job_options default_options = TNW_LLM_JOB_OPTIONS_INIT;

/* ---- Options ---- */

static double given_or(double given, double own) { return given == TNW_LLM_DEFAULT ? own : given; }

static tnw_llm_sampling with_defaults(tnw_llm_sampling given, tnw_llm_sampling own) {
    if (own.temperature == 0 && (given.top_k != TNW_LLM_DEFAULT || given.top_p != TNW_LLM_DEFAULT ||
                                 given.min_p != TNW_LLM_DEFAULT))
        own.temperature = 1;
    return (tnw_llm_sampling){given_or(given.repetition_penalty, own.repetition_penalty),
                              given_or(given.temperature, own.temperature),
                              given.top_k == TNW_LLM_DEFAULT ? own.top_k : given.top_k,
                              given_or(given.top_p, own.top_p), given_or(given.min_p, own.min_p)};
}

/* It has 53 bits, so that every language's numbers hold it. */
static uint64_t fresh_seed(const tnw_llm_job *job) {
    uint64_t clocks = (uint64_t)(twi_now() * 1e9) * 0x9e3779b97f4a7c15;
#if TWI_NATIVE
    clocks += (uint64_t)time(NULL) << 20;
#endif
    return (clocks ^ (uintptr_t)job) * 0xbf58476d1ce4e5b9 >> 11;
}

static bool set_stops(tnw_llm_job *job, const tnw_llm_job_options *o) {
    if (!llm_stops_init(&job->stops, o->stops, o->stop_count, &job->error))
        return false;
    for (int i = 0; i < o->stop_count; i++) {
        int32_t token = llm_tokenizer_find(job->model->tokenizer, o->stops[i]);
        bool is_silent = llm_tokenizer_is_control(job->model->tokenizer, token);
        if (!TWI_PUSH(job->stop_tokens, is_silent ? token : LLM_NO_TOKEN))
            return twi_reject_no_memory(&job->error);
    }
    return true;
}

static bool set_options(tnw_llm_job *job, const tnw_llm_job_options *o) {
    const tnw_llm_info *info = &job->model->info;
    int64_t most_logprobs = twi_min(TNW_LLM_MOST_LOGPROBS, info->vocab_size);
    if (o->max_tokens < 0 && o->max_tokens != TNW_LLM_DEFAULT)
        return twi_reject(&job->error, TNW_ERROR_VALUE, "max_tokens is negative");
    if (o->top_logprobs < 0 || o->top_logprobs > most_logprobs)
        return twi_reject(&job->error, TNW_ERROR_VALUE, "top_logprobs must be from 0 to %d, not %d",
                          (int)most_logprobs, o->top_logprobs);
    job->limit = o->max_tokens < 0 ? INT64_MAX : o->max_tokens;
    job->ignores_end = o->ignore_end;
    job->report.seed = o->has_seed ? o->seed : fresh_seed(job);
    job->report.sampling = with_defaults(o->sampling, info->sampling);
    job->piece.top_count = o->top_logprobs;
    return llm_sampling_check(&job->report.sampling, &job->error) && set_stops(job, o);
}

/* ---- Prompts ---- */

/* Each kind of job has some of these. */
typedef struct request {
    const tnw_llm_job_options *options;
    const tnw_llm_message *messages;
    const char *text;
    const int32_t *ids;
    int64_t count;
} request;

typedef bool encoder(tnw_llm_job *job, const request *r, llm_tokens *tokens);

static bool has_no_chat_options(tnw_llm_job *job, const tnw_llm_job_options *o) {
    return (!o->format && o->thinking && !o->date) ||
           twi_reject(&job->error, TNW_ERROR_VALUE, "%s is an option of chats alone",
                      o->format ? "format"
                      : o->date ? "date"
                                : "thinking");
}

static bool copy_ids(tnw_llm_job *job, const request *r, llm_tokens *tokens) {
    if (!has_no_chat_options(job, r->options) ||
        !llm_engine_check(&job->model->engine, r->ids, r->count, &job->error))
        return false;
    if (!TWI_RESERVE(*tokens, (size_t)r->count))
        return twi_reject_no_memory(&job->error);
    tokens->count = (size_t)r->count;
    memcpy(tokens->items, r->ids, tokens->count * sizeof *r->ids);
    return true;
}

/* An empty text starts from BOS, even in a model whose texts have none. */
static bool encode_text(tnw_llm_job *job, const request *r, llm_tokens *tokens) {
    const llm_tokenizer *tokenizer = job->model->tokenizer;
    if (!has_no_chat_options(job, r->options))
        return false;
    if (!r->text)
        return twi_reject(&job->error, TNW_ERROR_VALUE, "the prompt is NULL");
    int32_t bos = llm_tokenizer_bos(tokenizer);
    bool has_bos = r->count ? llm_tokenizer_adds_bos(tokenizer) : bos != LLM_NO_TOKEN;
    if ((has_bos && !TWI_PUSH(*tokens, bos)) ||
        !llm_tokenizer_encode(tokenizer, r->text, (size_t)r->count, true, tokens))
        return twi_reject_no_memory(&job->error);
    if (has_bos && tokens->count > 1 && tokens->items[1] == bos)
        memmove(tokens->items, tokens->items + 1, --tokens->count * sizeof bos);
    return true;
}

static bool encode_messages(tnw_llm_job *job, const request *r, const llm_chat_format *format,
                            llm_tokens *tokens) {
    int date = r->options->date;
    llm_chat_options options = {!r->options->thinking,
                                {date / 10000, date / 100 % 100, date % 100}};
    llm_message *messages = calloc((size_t)r->count, sizeof *messages);
    bool ok = messages || twi_reject_no_memory(&job->error);
    for (int i = 0; ok && i < r->count; i++) {
        const tnw_llm_message *m = &r->messages[i];
        if (m->role && m->content)
            messages[i] =
                (llm_message){m->role, m->content, m->length ? m->length : strlen(m->content)};
        else
            ok = twi_reject(&job->error, TNW_ERROR_VALUE, "message %d lacks a role or content", i);
    }
    ok = ok && llm_chat_encode(format, job->model->tokenizer, messages, (size_t)r->count, options,
                               tokens, &job->splitter.start, &job->error);
    free(messages);
    return ok;
}

static bool encode_chat(tnw_llm_job *job, const request *r, llm_tokens *tokens) {
    if (r->count < 1 || !r->messages)
        return twi_reject(&job->error, TNW_ERROR_VALUE, "a chat needs a message");
    job->decoder.started = false;
    if (!r->options->format) {
        if (!job->model->format)
            job->error = job->model->format_error;
        return job->model->format && encode_messages(job, r, job->model->format, tokens);
    }
    llm_chat_format *named = llm_chat_format_named(r->options->format, &job->error);
    bool ok = named && encode_messages(job, r, named, tokens);
    llm_chat_format_free(named);
    return ok;
}

/* ---- Jobs ---- */

static void open_generator(tnw_llm_job *job, const tnw_llm_job_options *o, const llm_tokens *ids) {
    tnw_llm_report *report = &job->report;
    llm_generator_options options = {report->sampling, report->seed, job->limit,
                                     o->logprobs || o->top_logprobs, o->top_logprobs};
    report->prompt_tokens = (int64_t)ids->count;
    job->generator = llm_generator_new(&job->model->engine, ids->items, report->prompt_tokens,
                                       &options, &job->error);
    if (job->generator) {
        report->tokens = llm_generator_tokens(job->generator);
        report->end = job->limit ? TNW_LLM_END_NONE : TNW_LLM_END_LENGTH;
    }
}

static tnw_llm_job *start(tnw_llm *model, encoder *encode, request r) {
    tnw_llm_job *job = calloc(1, sizeof *job);
    if (!job)
        return &llm_job_without_memory;
    if (model && model->refs) {
        job->model = model;
        model->refs++;
        job->decoder = (llm_decoder){model->tokenizer, .started = true};
    }
    job->report.stop = -1;
    r.options = r.options ? r.options : &default_options;
    llm_tokens tokens = {0};
    twi_float_mode mode = twi_float_mode_enter();
    if (llm_can_run(model, &job->error) && set_options(job, r.options) && encode(job, &r, &tokens))
        open_generator(job, r.options, &tokens);
    twi_float_mode_leave(mode);
    free(tokens.items);
    llm_job_failed(job);
    return job;
}

tnw_llm_job *tnw_llm_chat(tnw_llm *model, const tnw_llm_message *messages, int count,
                          const tnw_llm_job_options *options) {
    return start(model, encode_chat, (request){options, .messages = messages, .count = count});
}

tnw_llm_job *tnw_llm_generate(tnw_llm *model, const char *prompt, size_t length,
                              const tnw_llm_job_options *options) {
    length = length || !prompt ? length : strlen(prompt);
    return start(model, encode_text, (request){options, .text = prompt, .count = (int64_t)length});
}

tnw_llm_job *tnw_llm_generate_ids(tnw_llm *model, const int32_t *ids, int64_t count,
                                  const tnw_llm_job_options *options) {
    return start(model, copy_ids, (request){options, .ids = ids, .count = count});
}
