/* What a Whisper folder's three configuration files say. */
#ifndef TASKS_TRANSCRIBE_CONFIG_H
#define TASKS_TRANSCRIBE_CONFIG_H

#include "tasks/folder.h"

enum { WHISPER_MOST_LAYERS = 64 };
enum { WHISPER_SUPPRESSED = 1, WHISPER_SUPPRESSED_FIRST = 2 };

/* The encoder halves the frames, and a timestamp counts its positions. */
enum { WHISPER_FRAMES_PER_STAMP = 2 };

typedef struct whisper_language {
    char code[8];
    int32_t token;
} whisper_language;

typedef struct whisper_config {
    int32_t vocabulary, layers, heads, depth, positions; /* of the decoder */
    int32_t rate, fft, hop, bins, frames;                /* of a window's spectrogram */

    int32_t start, end, no_speech, no_timestamps;
    int32_t first_stamp;                    /* this token and all after it are timestamps */
    int32_t latest_start;                   /* the last of them that may begin a window */
    int32_t transcribe, translate;          /* -1 if the model knows only English */
    uint8_t *flags;                         /* for each token */
    TWI_VECTOR(whisper_language) languages; /* then one, whose token is -1 */

    const whisper_language *language; /* NULL to detect it */
    int32_t task;
    int32_t max_tokens;
    bool timestamps;
    double no_speech_threshold, logprob_threshold;
} whisper_config;

/* Reports through task_fail. Free it even then. */
void whisper_read_config(whisper_config *config, tnw_folder *folder);
void whisper_config_free(whisper_config *config);

/* By "de", "<|de|>" or "German". NULL on failure. */
const whisper_language *whisper_find_language(const whisper_config *config, const char *name,
                                              twi_error *error);

/* The token of "transcribe" or "translate". */
tnw_status whisper_find_task(const whisper_config *config, const char *name, int32_t *token,
                             twi_error *error);

#endif
