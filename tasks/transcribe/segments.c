/* From a window's tokens to segments of text. Two timestamps in a row part one from the next. */
#include "tasks/transcribe/job.h"

#include <string.h>

static bool is_stamp(const tnw_transcription *job, int32_t place) {
    return place >= 0 && job->tokens[place] >= job->config->first_stamp;
}

/* From the window's start. */
static int32_t frame_at(const tnw_transcription *job, int32_t place) {
    return (int32_t)twi_max(job->tokens[place] - job->config->first_stamp, 0) *
           WHISPER_FRAMES_PER_STAMP;
}

static double seconds_at(const tnw_transcription *job, int32_t frame) {
    return (double)twi_min((job->seek + frame) * job->config->hop, job->count) / job->config->rate;
}

static tnw_status write_text(tnw_transcription *job, int32_t first, int32_t stop) {
    for (int32_t place = first; place < stop; place++) {
        size_t bytes;
        const char *text = tnw_decoder_write(job->decoder, &job->tokens[place],
                                             !is_stamp(job, place), place == stop - 1, &bytes);
        if (!text)
            return twi_fail(&job->error, tnw_decoder_status(job->decoder), "%s",
                            tnw_decoder_error(job->decoder));
        twi_text_append(&job->text, text, bytes);
        job->report.text = job->text.chars ? job->text.chars : "";
        job->report.length = job->text.length;
    }
    return job->text.failed ? twi_out_of_memory(&job->error) : TNW_OK;
}

/* Of the tokens from `first` up to `stop`, unless they have no text. */
static tnw_status add_segment(tnw_transcription *job, int32_t first, int32_t stop, int32_t start,
                              int32_t end) {
    size_t before = job->text.length, bytes = (size_t)(stop - first) * sizeof *job->tokens;
    TWI_TRY(write_text(job, first, stop));
    size_t length = job->text.length - before;
    if (!length)
        return TNW_OK;
    const char *text = twi_arena_string(&job->arena, job->text.chars + before, length);
    int32_t *tokens = twi_arena_alloc(&job->arena, bytes);
    tnw_segment segment = {
        seconds_at(job, start), seconds_at(job, end), text, length, tokens, stop - first};
    if (!text || !tokens || !TWI_PUSH(job->segments, segment))
        return twi_out_of_memory(&job->error);
    memcpy(tokens, job->tokens + first, bytes);
    job->report.segments = job->segments.items;
    job->report.segment_count++;
    return TNW_OK;
}

tnw_status whisper_keep_segments(tnw_transcription *job, int32_t *frames) {
    int32_t count = job->token_count, first = 0, last_stamp = 0;
    for (int32_t place = 0; place < count; place++) {
        if (!is_stamp(job, place))
            continue;
        last_stamp = frame_at(job, place);
        if (is_stamp(job, place - 1)) {
            TWI_TRY(add_segment(job, first, place, frame_at(job, first), frame_at(job, place - 1)));
            first = place;
        }
    }
    *frames = job->frames;
    if (!first)
        return add_segment(job, 0, count, 0, last_stamp ? last_stamp : job->frames);
    if (is_stamp(job, count - 1) && !is_stamp(job, count - 2)) /* No speech follows. */
        return add_segment(job, first, count, frame_at(job, first), last_stamp);
    if (frame_at(job, first - 1)) /* The rest was cut off, and is heard again. */
        *frames = frame_at(job, first - 1);
    return TNW_OK;
}
