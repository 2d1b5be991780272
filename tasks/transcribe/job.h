/* A transcriber, and its job on one recording. The job follows transformers' long-form algorithm:
 * it decodes a window, keeps the segments that are whole, and starts the next window after them. */
#ifndef TASKS_TRANSCRIBE_JOB_H
#define TASKS_TRANSCRIBE_JOB_H

#include "base/text.h"
#include "tasks/task.h"
#include "tasks/transcribe/mel.h"
#include "tasks/transcribe/network.h"

typedef struct whisper_transcriber {
    tnw_task task;
    whisper_config config;
    tnw_tokenizer *tokenizer;
    whisper_mel mel;
    whisper_network network;
} whisper_transcriber;

extern const task_kind whisper_kind;

enum { WHISPER_MOST_READS = 4 }; /* how many steps the host may be ahead of the device */

typedef struct whisper_read {
    tnw_future *future;
    float *values;
} whisper_read;

/* What the reads that are under way will bring. */
typedef enum whisper_phase {
    WHISPER_IDLE,
    WHISPER_PEAK,
    WHISPER_FIRST_LOGITS,
    WHISPER_TOKENS
} whisper_phase;

struct tnw_transcription {
    tnw_transcript report;
    twi_error error;
    whisper_transcriber *owner; /* NULL if the job could not start */
    const whisper_config *config;
    tnw_context *ctx;

    const whisper_language *language; /* NULL until a window has had speech */
    int32_t task, max_tokens;
    bool timestamps;
    tnw_tensor *biases[2]; /* for later tokens, and for a window's first */

    int64_t count, padded_count; /* of samples: a short recording is padded to one window */
    int64_t seek;                /* the window's first frame */
    bool knows_peak;
    float peak;
    double next_interrupt_time; /* A window may take less time than lies between two questions. */

    /* ---- Of the window ---- */
    int32_t frames;
    float *samples; /* whisper_span of them */
    whisper_phase phase;
    whisper_read reads[WHISPER_MOST_READS]; /* the oldest first */
    int read_count;
    whisper_state state;
    const whisper_language *heard;
    double no_speech, logprob; /* a probability, and the sum over the tokens */
    int32_t *tokens;
    int32_t token_count, token_limit;

    /* ---- Results ---- */
    tnw_decoder *decoder;
    twi_text text;
    TWI_VECTOR(tnw_segment) segments;
    twi_arena arena;
};

/* ---- job.c ---- */

/* Ends the window, and asks for the samples of the one that starts so many frames on. */
void whisper_move_on(tnw_transcription *job, int32_t frames);

/* ---- window.c. The first two need an open scope. ---- */

/* Starts on the job's samples. */
tnw_status whisper_start_window(tnw_transcription *job);

/* Takes the reads that are complete, and queues more work. */
tnw_status whisper_advance(tnw_transcription *job);

void whisper_clear_window(tnw_transcription *job);

/* ---- segments.c ---- */

/* Keeps the window's whole segments, and sets how many frames they cover. */
tnw_status whisper_keep_segments(tnw_transcription *job, int32_t *frames);

#endif
