/* Running a job: from tokens to pieces of text, and why they end. */
#include "llm/generate/job.h"

#include "base/system/float_mode.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

tnw_llm_job llm_job_without_memory = {
    .report = {TNW_LLM_END_ERROR, TNW_ERROR_MEMORY, twi_no_memory.message, .stop = -1}};

static const tnw_llm_report no_job = {TNW_LLM_END_ERROR, TNW_ERROR_VALUE, "the job is NULL",
                                      .stop = -1};

const tnw_llm_report *tnw_llm_job_report(const tnw_llm_job *job) {
    return job ? &job->report : &no_job;
}

bool llm_job_failed(tnw_llm_job *job) {
    if (job->error.code) {
        job->report.end = TNW_LLM_END_ERROR;
        job->report.status = job->error.code;
        job->report.error = job->error.message;
    }
    return job->error.code != TNW_OK;
}

static bool is_running(tnw_llm_job *job) {
    if (!job || job->report.end)
        return false;
    llm_can_run(job->model, &job->error);
    return !llm_job_failed(job);
}

tnw_status tnw_llm_allow(tnw_llm_job *job, const bool *allowed, int64_t count) {
    if (!is_running(job))
        return tnw_llm_job_report(job)->status;
    int64_t vocabulary = job->model->info.vocab_size;
    if (!allowed || count != vocabulary)
        twi_fail(&job->error, TNW_ERROR_VALUE, "the mask has %lld flags, but the model %lld tokens",
                 allowed ? (long long)count : 0, (long long)vocabulary);
    else if (!memchr(allowed, true, (size_t)count))
        twi_fail(&job->error, TNW_ERROR_VALUE, "the mask allows no token");
    else
        llm_generator_allow(job->generator, allowed, &job->error);
    llm_job_failed(job);
    return job->report.status;
}

tnw_future *tnw_llm_step(tnw_llm_job *job) {
    if (!is_running(job))
        return NULL;
    tnw_llm_report *report = &job->report;
    if (!job->has_run)
        report->reused_tokens =
            llm_engine_shared(&job->model->engine, report->tokens, report->prompt_tokens, 1);
    job->has_run = true;
    tnw_future *pause;
    TWI_IN_DEFAULT_MODE(pause = llm_generator_step(job->generator, &job->error));
    llm_job_failed(job);
    return pause;
}

/* ---- From a token to a piece ---- */

static int index_of(const llm_tokens *tokens, int32_t token) {
    for (size_t i = 0; i < tokens->count; i++)
        if (tokens->items[i] == token)
            return (int)i;
    return -1;
}

/* Control tokens are no part of the text. But the splitter must see the tags of reasoning. */
static bool is_spoken(const tnw_llm_job *job, int32_t token) {
    const llm_tokenizer *tokenizer = job->model->tokenizer;
    return !llm_tokenizer_is_control(tokenizer, token) ||
           (job->splitter.start != LLM_START_ANSWER &&
            (token == llm_tokenizer_find(tokenizer, "<think>") ||
             token == llm_tokenizer_find(tokenizer, "</think>")));
}

static void clear(twi_text *text) {
    text->length = 0;
    twi_text_add(text, "");
}

/* Decodes the token, and says why it is the last, if that shows without its text. */
static tnw_llm_end decode(tnw_llm_job *job, int32_t token) {
    if ((job->report.stop = index_of(&job->stop_tokens, token)) >= 0)
        return TNW_LLM_END_STOP;
    if (!job->ignores_end && index_of(&job->model->end_tokens, token) >= 0)
        return TNW_LLM_END_TOKEN;
    if (is_spoken(job, token))
        llm_decoder_push(&job->decoder, token, &job->decoded);
    if (!llm_generator_done(job->generator))
        return TNW_LLM_END_NONE;
    return job->report.new_tokens == job->limit ? TNW_LLM_END_LENGTH : TNW_LLM_END_CONTEXT;
}

static bool write_text(tnw_llm_job *job, int32_t token) {
    twi_text *decoded = &job->decoded, *answer = &job->answer;
    clear(decoded);
    clear(answer);
    clear(&job->reasoning);
    clear(&job->text);
    bool last = (job->report.end = decode(job, token)) != TNW_LLM_END_NONE;
    if (last)
        llm_decoder_finish(&job->decoder, decoded);
    if (decoded->failed ||
        !llm_splitter_feed(&job->splitter, decoded->chars, decoded->length, last, &job->reasoning,
                           answer) ||
        answer->failed)
        return false;
    int stop = llm_stops_feed(&job->stops, answer->chars, answer->length, last, &job->text);
    if (stop >= 0) {
        job->report.stop = stop;
        job->report.end = TNW_LLM_END_STOP;
    }
    return !job->text.failed && !job->reasoning.failed;
}

static bool wait_for(tnw_future *pause, twi_error *failure) {
#if TWI_NATIVE
    if (twi_front_wait(pause))
        return true;
    *failure = twi_interrupted;
    return false;
#else
    (void)pause;
    return twi_reject(failure, TNW_ERROR_UNSUPPORTED, "a browser cannot wait: use tnw_llm_step");
#endif
}

/* A token may take less time than lies between two questions, so the job keeps that time. */
static void ask_to_stop(tnw_llm_job *job) {
    twi_interrupt interrupt = twi_front_interrupt(job->model->ctx);
    interrupt.next_time = job->next_interrupt_time;
    twi_check_interrupt(&interrupt, &job->error);
    job->next_interrupt_time = interrupt.next_time;
}

const tnw_llm_piece *tnw_llm_next(tnw_llm_job *job) {
    if (is_running(job))
        ask_to_stop(job);
    for (tnw_future *pause; (pause = tnw_llm_step(job));)
        wait_for(pause, &job->error);
    if (!is_running(job))
        return NULL;
    const llm_choice *choice = &job->choice;
    TWI_IN_DEFAULT_MODE(llm_generator_take(job->generator, &job->choice));
    job->report.new_tokens++;
    if (!write_text(job, choice->token))
        twi_out_of_memory(&job->error);
    job->piece = (tnw_llm_piece){job->text.chars,       job->text.length,   job->reasoning.chars,
                                 job->reasoning.length, choice->token,      choice->logprob,
                                 job->piece.top_count,  choice->top_tokens, choice->top_logprobs};
    return llm_job_failed(job) ? NULL : &job->piece;
}

tnw_status tnw_llm_finish(tnw_llm_job *job) {
    if (!job || job == &llm_job_without_memory)
        return job ? TNW_ERROR_MEMORY : TNW_OK;
    tnw_status status = job->report.status;
    if (status != TNW_OK && job->model && job->model->ctx)
        twi_front_return(tnw_scope_begin(job->model->ctx), NULL, 0, &job->error);
    llm_generator_free(job->generator);
    llm_splitter_free(&job->splitter);
    llm_stops_free(&job->stops);
    free(job->stop_tokens.items);
    twi_text_free(&job->decoded);
    twi_text_free(&job->reasoning);
    twi_text_free(&job->answer);
    twi_text_free(&job->text);
    tnw_llm_close(job->model);
    free(job);
    return status;
}
