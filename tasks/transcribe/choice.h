/* The greedy choice of a token under Whisper's rules. It runs on the device, so that the host can
 * queue a step before it has seen the last one's token. */
#ifndef TASKS_TRANSCRIBE_CHOICE_H
#define TASKS_TRANSCRIBE_CHOICE_H

#include "tasks/transcribe/config.h"

#include <tenweft/tenweft.h>

/* A choice is a vector of these, in f32: all that the next one depends on. */
enum { WHISPER_TOKEN, WHISPER_LOGPROB, WHISPER_KIND, WHISPER_LATEST_STAMP, WHISPER_CHOICE_SIZE };

/* A token of the prompt, as a choice. */
tnw_tensor *whisper_given(tnw_context *ctx, const whisper_config *config, int32_t token);

/* What to add to the logits, to hide the tokens that are never allowed at a place. */
tnw_tensor *whisper_bias(tnw_context *ctx, const whisper_config *config, bool timestamps,
                         bool is_first);

/* Records the program from the logits, a bias and the last choice to the next choice. */
tnw_status whisper_record_choice(tnw_context *ctx, const whisper_config *config, bool timestamps,
                                 tnw_program **program);

/* A choice's token, as the decoder takes it. */
tnw_tensor *whisper_input_ids(const whisper_config *config, tnw_tensor *choice);

#endif
