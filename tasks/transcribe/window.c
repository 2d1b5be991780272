/* One window, from its samples to its tokens. */
#include "runtime/front_end.h"
#include "tasks/transcribe/choice.h"
#include "tasks/transcribe/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Whisper makes words up for a window of silence, and is sure of them. This is -66 dB. */
#define QUIETEST 5e-4f
#define STEADY 2 /* a ratio of powers: 3 dB */

static tnw_status start_read(tnw_transcription *job, tnw_tensor *t, whisper_phase phase) {
    float *values = malloc(tnw_nbytes(t) + 1);
    if (!values)
        return twi_out_of_memory(&job->error);
    job->reads[job->read_count++] =
        (whisper_read){tnw_read_async(t, values, tnw_nbytes(t)), values};
    job->phase = phase;
    return TNW_OK;
}

static void drop_read(tnw_transcription *job) {
    twi_front_abandon(job->reads[0].future, job->reads[0].values);
    memmove(job->reads, job->reads + 1, (size_t)--job->read_count * sizeof *job->reads);
}

void whisper_clear_window(tnw_transcription *job) {
    while (job->read_count)
        drop_read(job);
    whisper_state_clear(&job->state);
    job->phase = WHISPER_IDLE;
    job->token_count = 0;
    job->logprob = 0;
}

static bool is_silent(const tnw_transcription *job) {
    for (int64_t i = 0, span = whisper_span(job->config); i < span; i++)
        if (fabsf(job->samples[i] - job->samples[0]) >= QUIETEST)
            return false;
    return true;
}

tnw_status whisper_start_window(tnw_transcription *job) {
    whisper_transcriber *t = job->owner;
    if (is_silent(job)) {
        whisper_move_on(job, job->frames);
        return TNW_OK;
    }
    if (!job->knows_peak)
        return start_read(job, whisper_mel_peak(&t->mel, job->samples, job->frames), WHISPER_PEAK);
    for (int i = 0; i < 2; i++)
        if (!job->biases[i])
            job->biases[i] = tnw_retain(whisper_bias(job->ctx, job->config, job->timestamps, i));
    tnw_tensor *features = whisper_features(&t->mel, job->samples, job->frames, job->peak);
    TWI_TRY(whisper_begin(&t->network, &job->state, features, &job->error));
    return start_read(job, job->state.tensors[WHISPER_LOGITS], WHISPER_FIRST_LOGITS);
}

/* What follows the start token tells whether there is speech, and in which language. */
static void listen(tnw_transcription *job, const float *logits) {
    const whisper_config *c = job->config;
    double total = 0;
    for (int32_t token = 0; token < c->vocabulary; token++)
        total += exp((double)logits[token] - logits[c->no_speech]);
    job->no_speech = 1 / total;
    job->heard = job->language ? job->language : c->languages.items;
    for (size_t i = 1; !job->language && i < c->languages.count; i++)
        if (logits[c->languages.items[i].token] > logits[job->heard->token])
            job->heard = &c->languages.items[i];
}

/* In a scope of its own, so that it frees the cache that it replaces. */
static tnw_status decode(tnw_transcription *job) {
    tnw_scope scope = tnw_scope_begin(job->ctx);
    tnw_status status = whisper_decode(&job->owner->network, &job->state, &job->error);
    tnw_scope_end(scope);
    return status;
}

static tnw_status choose(tnw_transcription *job, bool is_first) {
    TWI_TRY(whisper_choose(&job->owner->network, &job->state, job->timestamps,
                           job->biases[is_first], &job->error));
    return start_read(job, job->state.tensors[WHISPER_CHOICE], WHISPER_TOKENS);
}

/* A token at a time, which is all that some decoders with past take. */
static tnw_status prompt(tnw_transcription *job) {
    const whisper_config *c = job->config;
    int32_t tokens[] = {job->heard->token, job->task, job->timestamps ? -1 : c->no_timestamps};
    for (size_t i = 0; i < TWI_COUNT(tokens); i++) {
        if (tokens[i] < 0)
            continue;
        whisper_state_set(&job->state, WHISPER_CHOICE, whisper_given(job->ctx, c, tokens[i]));
        TWI_TRY(decode(job));
    }
    job->token_limit = (int32_t)twi_min(job->max_tokens, c->positions - job->state.length);
    return choose(job, true);
}

/* Whether each tenth of a second has about the same power, as in hiss or hum but not in speech.
 * The samples' differences leave out rumble, which has too few waves in that time to average. */
static bool is_steady(const tnw_transcription *job) {
    const whisper_config *c = job->config;
    int64_t block = c->rate / 10, count = twi_min(whisper_span(c), job->count - job->seek * c->hop);
    double least = INFINITY, most = 0;
    for (int64_t first = 0; first + block <= count; first += block) {
        double power = 0;
        for (int64_t i = first + 1; i < first + block; i++) {
            double change = job->samples[i] - job->samples[i - 1];
            power += change * change;
        }
        least = fmin(least, power);
        most = fmax(most, power);
    }
    return most <= STEADY * least;
}

/* The model's doubt is not enough alone, as it sometimes doubts clear speech. It doubts hiss less
 * the louder that is, so a steady sound has a lower bar. */
static bool has_speech(const tnw_transcription *job, double mean_logprob) {
    double bar = job->config->no_speech_threshold;
    if (job->no_speech > bar && mean_logprob < job->config->logprob_threshold)
        return false;
    return job->no_speech <= bar * bar || !is_steady(job);
}

static tnw_status end_window(tnw_transcription *job, double mean_logprob) {
    int32_t frames = job->frames;
    if (has_speech(job, mean_logprob)) {
        job->language = job->heard;
        job->report.language = job->heard->code;
        TWI_TRY(whisper_keep_segments(job, &frames));
    }
    whisper_move_on(job, frames);
    return TNW_OK;
}

static tnw_status take_choice(tnw_transcription *job) {
    const float *choice = job->reads[0].values;
    if (!isfinite(choice[WHISPER_LOGPROB]))
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the model's logits are not finite");
    int32_t token = (int32_t)choice[WHISPER_TOKEN];
    job->logprob += choice[WHISPER_LOGPROB];
    drop_read(job);
    if (token == job->config->end)
        return end_window(job, job->logprob / (job->token_count + 1));
    job->tokens[job->token_count++] = token;
    return job->token_count < job->token_limit ? TNW_OK
                                               : end_window(job, job->logprob / job->token_count);
}

static tnw_status take_read(tnw_transcription *job) {
    const whisper_read *read = job->reads;
    if (tnw_future_status(read->future) != TNW_OK)
        return twi_fail(&job->error, tnw_future_status(read->future), "%s",
                        tnw_future_error(read->future));
    if (job->phase == WHISPER_TOKENS)
        return take_choice(job);
    if (job->phase == WHISPER_PEAK) {
        job->peak = fmaxf(job->peak, read->values[0]);
        whisper_move_on(job, job->frames);
        return TNW_OK;
    }
    listen(job, read->values);
    drop_read(job);
    return prompt(job);
}

static bool has_result(const tnw_transcription *job) {
    return job->read_count && twi_front_is_complete(job->reads[0].future);
}

/* Steps past the end token are wasted, but the device never waits for the host. The CPU's reads are
 * complete at once, so there the job takes one step a call, and wastes none. */
tnw_status whisper_advance(tnw_transcription *job) {
    if (has_result(job))
        TWI_TRY(take_read(job));
    while (job->phase == WHISPER_TOKENS && !has_result(job) &&
           job->read_count < WHISPER_MOST_READS &&
           job->token_count + job->read_count < job->token_limit) {
        TWI_TRY(decode(job));
        TWI_TRY(choose(job, false));
    }
    return TNW_OK;
}
