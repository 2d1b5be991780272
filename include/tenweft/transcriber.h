/* From speech to text, with Whisper. docs/guide/tasks.md is the guide. */
#ifndef TENWEFT_TRANSCRIBER_H
#define TENWEFT_TRANSCRIBER_H

#include "tasks.h"

/* The folder has encoder_model.onnx; and decoder_model_merged.onnx, or else decoder_model.onnx and
 * decoder_with_past_model.onnx. */
TNW_API tnw_task *tnw_transcriber_open(tnw_folder *folder);

/* The samples a second that it takes. They are mono, with full scale at 1. 0 if it failed. */
TNW_API int32_t tnw_transcriber_rate(const tnw_task *transcriber);

/* Start from TNW_TRANSCRIBE_OPTIONS_INIT, which leaves all to generation_config.json. */
typedef struct tnw_transcribe_options {
    const char *language; /* such as "de" or "german"; if none is named, it is detected */
    const char *task;     /* "transcribe", or "translate" for English text */
    bool timestamps;      /* cut a recording of one window into segments too, as longer ones are */
    int32_t max_tokens;   /* for each window, unless 0 */
} tnw_transcribe_options;
#define TNW_TRANSCRIBE_OPTIONS_INIT {NULL, NULL, false, 0}

typedef struct tnw_segment {
    double start, end; /* in seconds */
    const char *text;  /* UTF-8, with a NUL after it */
    size_t length;
    const int32_t *tokens; /* with its timestamps */
    int32_t token_count;
} tnw_segment;

/* It tells of all that has been transcribed so far, also after a failure. */
typedef struct tnw_transcript {
    tnw_status status;
    const char *error; /* NULL if none */
    const char *text;  /* of all the segments */
    size_t length;
    const char *language; /* its code; empty until it is known */
    int32_t segment_count;
    const tnw_segment *segments;
    double progress; /* from 0 to 1 */
    /* The samples to write next. There are none while the job is busy, and once it has ended. */
    int64_t wanted_start;
    int32_t wanted_count;
} tnw_transcript;

typedef struct tnw_transcription tnw_transcription;

/* Transcribes a whole recording, and gives the job, which has ended. tnw_set_interrupt stops it. */
TNW_API tnw_transcription *tnw_transcribe(tnw_task *transcriber, const float *samples,
                                          int64_t count, const tnw_transcribe_options *options);

/* The job owns it, and keeps it up to date. What it points to lasts until the job's next call. */
TNW_API const tnw_transcript *tnw_transcription_report(const tnw_transcription *job);

/* Frees the job, at any point, and gives its status. A failure's message is then in tnw_last_error.
 * NULL is allowed. */
TNW_API tnw_status tnw_transcription_finish(tnw_transcription *job);

/* The same a window at a time, so that only one is in memory. The job goes through the recording
 * twice: quickly for its loudness, and then for its words.
 *
 *     tnw_transcription *job = tnw_transcription_start(transcriber, count, NULL);
 *     const tnw_transcript *report = tnw_transcription_report(job);
 *     while (report->wanted_count) {
 *         tnw_transcription_write(job, samples + report->wanted_start, report->wanted_count);
 *         tnw_transcription_wait(job);
 *     }
 *
 * The options and the samples are copied. A caller that cannot block takes steps in place of the
 * wait, until one gives NULL, and lets each future complete. The job owns those. */
TNW_API tnw_transcription *tnw_transcription_start(tnw_task *transcriber, int64_t count,
                                                   const tnw_transcribe_options *options);
TNW_API void tnw_transcription_write(tnw_transcription *job, const float *samples, int32_t count);
TNW_API void tnw_transcription_wait(tnw_transcription *job);
TNW_API tnw_future *tnw_transcription_step(tnw_transcription *job);

#endif
