/* Whisper's log-mel spectrogram, a window at a time. */
#ifndef TASKS_TRANSCRIBE_MEL_H
#define TASKS_TRANSCRIBE_MEL_H

#include "tasks/transcribe/config.h"

#include <tenweft/tenweft.h>

typedef struct whisper_mel {
    tnw_context *ctx;
    const whisper_config *config;
    tnw_tensor *taper, *filters;
} whisper_mel;

/* How many samples lie under a window's frames. */
static inline int64_t whisper_span(const whisper_config *c) {
    return (int64_t)(c->frames - 1) * c->hop + c->fft;
}

tnw_status whisper_mel_open(whisper_mel *mel, twi_error *error);
void whisper_mel_close(whisper_mel *mel);

/* Both take whisper_span samples, of whose frames the first `frames` count. */

/* The largest logarithm, as a scalar. */
tnw_tensor *whisper_mel_peak(const whisper_mel *mel, const float *samples, int32_t frames);

/* The encoder's input, given the peak of the whole recording. */
tnw_tensor *whisper_features(const whisper_mel *mel, const float *samples, int32_t frames,
                             float peak);

#endif
