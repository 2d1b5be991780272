/* The public calls of a job, and its way through the recording. */
#include "tasks/transcribe/job.h"

#include "base/system/float_mode.h"
#include "runtime/front_end.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define MOST_SAMPLES ((int64_t)1 << 40)
#define LOUDEST 1e6f       /* Powers stay finite below it. */
#define SHARE_OF_PEAK 0.02 /* of the progress */

static tnw_transcription no_memory = {{TNW_ERROR_MEMORY, twi_no_memory.message, "", 0, ""}};
static const tnw_transcript no_job = {TNW_ERROR_VALUE, "the job is NULL", "", 0, ""};

const tnw_transcript *tnw_transcription_report(const tnw_transcription *job) {
    return job ? &job->report : &no_job;
}

/* Ends the job if it has an error. */
static bool has_failed(tnw_transcription *job) {
    if (job->error.code) {
        whisper_clear_window(job);
        job->report.status = job->error.code;
        job->report.error = job->error.message;
        job->report.wanted_count = 0;
    }
    return job->error.code != TNW_OK;
}

static bool can_run(tnw_transcription *job) {
    if (!job || job->report.status)
        return false;
    task_can_run(&job->owner->task, &whisper_kind, &job->error);
    return !has_failed(job);
}

/* A frame is centred on its sample, so this is negative at the start. */
static int64_t first_sample(const tnw_transcription *job) {
    return job->seek * job->config->hop - job->config->fft / 2;
}

void whisper_move_on(tnw_transcription *job, int32_t frames) {
    const whisper_config *c = job->config;
    tnw_transcript *report = &job->report;
    whisper_clear_window(job);
    job->seek += frames;
    int64_t total = job->padded_count / c->hop;
    if (!job->knows_peak && job->seek >= total) {
        job->knows_peak = true;
        job->seek = 0;
    }
    int64_t end = job->knows_peak ? job->count / c->hop : total;
    if (job->seek >= end || job->count < c->hop) {
        report->progress = 1;
        return;
    }
    double part = (double)job->seek / (double)end;
    report->progress =
        job->knows_peak ? SHARE_OF_PEAK + (1 - SHARE_OF_PEAK) * part : SHARE_OF_PEAK * part;
    job->frames = (int32_t)twi_min(total - job->seek, c->frames);
    report->wanted_start = twi_max(first_sample(job), 0);
    report->wanted_count =
        (int32_t)(twi_min(first_sample(job) + whisper_span(c), job->count) - report->wanted_start);
}

/* ---- Starting and ending ---- */

static tnw_status take_options(tnw_transcription *job, const tnw_transcribe_options *o) {
    const whisper_config *c = job->config;
    if (o->max_tokens < 0)
        return twi_fail(&job->error, TNW_ERROR_VALUE, "max_tokens is negative");
    job->max_tokens = o->max_tokens ? o->max_tokens : c->max_tokens;
    job->timestamps = o->timestamps || c->timestamps || job->count / c->hop > c->frames;
    job->language = o->language ? whisper_find_language(c, o->language, &job->error) : c->language;
    job->report.language = job->language ? job->language->code : "";
    job->task = c->task;
    TWI_TRY(job->error.code);
    return o->task ? whisper_find_task(c, o->task, &job->task, &job->error) : TNW_OK;
}

static tnw_status set_up(tnw_transcription *job, tnw_task *task, int64_t count,
                         const tnw_transcribe_options *options) {
    task->refs++;
    job->owner = (whisper_transcriber *)task;
    const whisper_config *c = job->config = &job->owner->config;
    if (count < 0 || count > MOST_SAMPLES)
        return twi_fail(&job->error, TNW_ERROR_VALUE, "a recording has from 0 to 2^40 samples");
    job->count = count;
    job->padded_count = twi_max(count, (int64_t)c->frames * c->hop);
    job->peak = -FLT_MAX;
    TWI_TRY(take_options(job, options));
    job->samples = calloc((size_t)whisper_span(c), sizeof *job->samples);
    job->tokens = calloc((size_t)c->positions, sizeof *job->tokens);
    job->decoder = tnw_decoder_open(job->owner->tokenizer, true);
    if (!job->samples || !job->tokens || tnw_decoder_status(job->decoder))
        return twi_out_of_memory(&job->error);
    whisper_move_on(job, 0);
    return TNW_OK;
}

tnw_transcription *tnw_transcription_start(tnw_task *task, int64_t count,
                                           const tnw_transcribe_options *options) {
    static const tnw_transcribe_options defaults = TNW_TRANSCRIBE_OPTIONS_INIT;
    tnw_transcription *job = calloc(1, sizeof *job);
    if (!job)
        return &no_memory;
    job->report.text = job->report.language = "";
    job->ctx = task ? task->ctx : NULL;
    twi_front_retain(job->ctx);
    if (task_can_run(task, &whisper_kind, &job->error))
        TWI_IN_DEFAULT_MODE(set_up(job, task, count, options ? options : &defaults));
    has_failed(job);
    return job;
}

tnw_status tnw_transcription_finish(tnw_transcription *job) {
    if (!job || job == &no_memory)
        return job ? TNW_ERROR_MEMORY : TNW_OK;
    tnw_status status = job->report.status;
    if (status != TNW_OK && job->ctx)
        twi_front_return(tnw_scope_begin(job->ctx), NULL, 0, &job->error);
    whisper_clear_window(job);
    tnw_release(job->biases[0]);
    tnw_release(job->biases[1]);
    free(job->samples);
    free(job->tokens);
    tnw_decoder_close(job->decoder);
    twi_text_free(&job->text);
    free(job->segments.items);
    twi_arena_free(&job->arena);
    tnw_task_close(job->owner ? &job->owner->task : NULL);
    twi_front_release(job->ctx);
    free(job);
    return status;
}

/* ---- Running ---- */

/* The padded recording is mirrored at both ends. */
static tnw_status take_samples(tnw_transcription *job, const float *samples, int32_t count) {
    int64_t start = job->report.wanted_start, last = job->padded_count - 1;
    if (!samples || !count || count != job->report.wanted_count)
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the job wants %d samples, not %d",
                        job->report.wanted_count, samples ? count : 0);
    for (int32_t i = 0; i < count; i++)
        if (!(fabsf(samples[i]) <= LOUDEST))
            return twi_fail(&job->error, TNW_ERROR_VALUE, "sample %lld is %g: full scale is 1",
                            (long long)start + i, (double)samples[i]);
    for (int64_t i = 0, first = first_sample(job), span = whisper_span(job->config); i < span;
         i++) {
        int64_t at = last - twi_abs(last - twi_abs(first + i)) - start;
        job->samples[i] = at >= 0 && at < count ? samples[at] : 0;
    }
    job->report.wanted_count = 0;
    return whisper_start_window(job);
}

void tnw_transcription_write(tnw_transcription *job, const float *samples, int32_t count) {
    if (!can_run(job))
        return;
    tnw_scope scope = tnw_scope_begin(job->ctx);
    TWI_IN_DEFAULT_MODE(take_samples(job, samples, count));
    tnw_scope_end(scope);
    has_failed(job);
}

tnw_future *tnw_transcription_step(tnw_transcription *job) {
    if (!can_run(job))
        return NULL;
    tnw_scope scope = tnw_scope_begin(job->ctx);
    TWI_IN_DEFAULT_MODE(whisper_advance(job));
    tnw_scope_end(scope);
    return !has_failed(job) && job->read_count ? job->reads[0].future : NULL;
}

#if TWI_NATIVE
void tnw_transcription_wait(tnw_transcription *job) {
    if (!can_run(job))
        return;
    twi_interrupt interrupt = twi_front_interrupt(job->ctx);
    interrupt.next_time = job->next_interrupt_time;
    for (tnw_future *pause;
         !twi_check_interrupt(&interrupt, &job->error) && (pause = tnw_transcription_step(job));)
        interrupt.stopped = !twi_front_wait(pause);
    job->next_interrupt_time = interrupt.next_time;
    has_failed(job);
}

tnw_transcription *tnw_transcribe(tnw_task *task, const float *samples, int64_t count,
                                  const tnw_transcribe_options *options) {
    tnw_transcription *job = tnw_transcription_start(task, count, options);
    for (const tnw_transcript *report = &job->report; report->wanted_count;) {
        tnw_transcription_write(job, samples ? samples + report->wanted_start : NULL,
                                report->wanted_count);
        tnw_transcription_wait(job);
    }
    return job;
}
#endif
