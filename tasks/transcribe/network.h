/* Whisper's ONNX files, by the names that Optimum gives their inputs and outputs.
 *
 * Their KV cache grows by a concat, so each length has other shapes. But every window goes through
 * the same lengths, so the step at each is recorded once, and kept. */
#ifndef TASKS_TRANSCRIBE_NETWORK_H
#define TASKS_TRANSCRIBE_NETWORK_H

#include "tasks/transcribe/config.h"

#include <tenweft/tenweft.h>

/* What one step hands to the next. A layer has four places from WHISPER_CACHE on: the keys and
 * values of its own attention, then those of its attention to the encoder. */
enum {
    WHISPER_CHOICE,
    WHISPER_HIDDEN,
    WHISPER_LOGITS, /* f32 [vocabulary] */
    WHISPER_CACHE,
    WHISPER_MOST_PLACES = WHISPER_CACHE + 4 * WHISPER_MOST_LAYERS
};

typedef struct whisper_state {
    int32_t length;                           /* of the cache */
    tnw_tensor *tensors[WHISPER_MOST_PLACES]; /* a reference to each, or NULL */
} whisper_state;

typedef struct whisper_network {
    tnw_context *ctx;
    const whisper_config *config;
    tnw_onnx *encoder, *decoder, *decoder_with_past; /* the last is NULL if they are merged */
    int mode;                                        /* of the context, at the recordings */
    tnw_program **steps;                             /* by length */
    tnw_program *choices[2];                         /* without timestamps, and with them */
} whisper_network;

/* Checks the models' names. */
tnw_status whisper_network_open(whisper_network *network, twi_error *error);
void whisper_network_close(whisper_network *network);

void whisper_state_set(whisper_state *state, int place, tnw_tensor *t);
void whisper_state_clear(whisper_state *state);

/* These queue work, and need an open scope. */

/* Starts a window: encodes it, and decodes the start token. */
tnw_status whisper_begin(whisper_network *network, whisper_state *state, tnw_tensor *features,
                         twi_error *error);

/* Decodes the state's choice. */
tnw_status whisper_decode(whisper_network *network, whisper_state *state, twi_error *error);

/* Makes the next choice from the state's logits. */
tnw_status whisper_choose(whisper_network *network, whisper_state *state, bool timestamps,
                          tnw_tensor *bias, twi_error *error);

#endif
