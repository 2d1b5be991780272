#include "tasks/transcribe/choice.h"

#include "runtime/front_end.h"

#include <stdlib.h>

#define HIDDEN (-1e30f) /* Finite, so that a range of hidden tokens has a log-sum-exp. */

/* A timestamp after text closes a segment; any other opens one. */
enum { TEXT, CLOSES, OPENS, PROMPT };

tnw_tensor *whisper_given(tnw_context *ctx, const whisper_config *config, int32_t token) {
    float choice[WHISPER_CHOICE_SIZE] = {(float)token, 0, PROMPT, (float)(config->first_stamp - 1)};
    return tnw_from_host(ctx, TNW_F32, TNW_SHAPE(WHISPER_CHOICE_SIZE), choice);
}

tnw_tensor *whisper_bias(tnw_context *ctx, const whisper_config *c, bool timestamps,
                         bool is_first) {
    float *bias = calloc((size_t)c->vocabulary, sizeof *bias);
    if (!bias)
        return twi_front_error(ctx, &twi_no_memory);
    for (int32_t token = 0; token < c->vocabulary; token++) {
        bool is_misplaced = is_first ? token < c->first_stamp || token > c->latest_start
                                     : token == c->no_timestamps;
        if ((is_first ? c->flags[token] : c->flags[token] & WHISPER_SUPPRESSED) ||
            (timestamps && is_misplaced))
            bias[token] = HIDDEN;
    }
    tnw_tensor *result = tnw_from_host(ctx, TNW_F32, TNW_SHAPE(c->vocabulary), bias);
    free(bias);
    return result;
}

static tnw_tensor *number(const tnw_tensor *beside, double value) {
    return tnw_scalar(tnw_tensor_context(beside), value);
}

static tnw_tensor *is(tnw_tensor *x, int value) { return tnw_equal(x, number(x, value)); }
static tnw_tensor *below(tnw_tensor *x, int value) { return tnw_less(x, number(x, value)); }

static tnw_tensor *field(tnw_tensor *choice, int which) {
    return tnw_slice(choice, 0, which, which + 1, 1);
}

static tnw_tensor *places_of(tnw_tensor *x) {
    return tnw_arange(tnw_tensor_context(x), TNW_F32, 0, (double)tnw_numel(x), 1);
}

/* Timestamps never go back. Text follows one that opens, and no text one that closes. Where all
 * timestamps together are likelier than any other token, one of them is taken. */
static tnw_tensor *with_stamp_rules(const whisper_config *c, tnw_tensor *scores, tnw_tensor *last) {
    tnw_tensor *ids = places_of(scores), *hidden = number(scores, HIDDEN);
    tnw_tensor *kind = field(last, WHISPER_KIND), *latest = field(last, WHISPER_LATEST_STAMP);
    tnw_tensor *is_text = below(ids, c->first_stamp), *closes = is(kind, CLOSES);
    tnw_tensor *is_past = tnw_where(closes, tnw_less(ids, latest), tnw_less_equal(ids, latest));
    tnw_tensor *is_banned = tnw_where(is_text, tnw_logical_and(closes, below(ids, c->end)),
                                      tnw_logical_or(is(kind, OPENS), is_past));
    scores = tnw_where(is_banned, hidden, scores);
    tnw_tensor *wants_stamp =
        tnw_greater(tnw_logsumexp(tnw_where(is_text, hidden, scores), TNW_ALL_AXES, false),
                    tnw_max(tnw_where(is_text, scores, hidden), TNW_ALL_AXES, false));
    return tnw_where(tnw_logical_and(wants_stamp, is_text), hidden, scores);
}

static tnw_tensor *best_of(const whisper_config *c, tnw_tensor *scores, tnw_tensor *last) {
    tnw_tensor *token = tnw_cast(tnw_argmax(scores, TNW_ALL_AXES, false), TNW_F32);
    tnw_tensor *is_text = below(token, c->first_stamp);
    tnw_tensor *stamp_kind =
        tnw_where(is(field(last, WHISPER_KIND), TEXT), number(last, CLOSES), number(last, OPENS));
    tnw_tensor *fields[WHISPER_CHOICE_SIZE] = {
        token,
        tnw_sub(tnw_max(scores, TNW_ALL_AXES, false), tnw_logsumexp(scores, TNW_ALL_AXES, false)),
        tnw_where(is_text, number(last, TEXT), stamp_kind),
        tnw_where(is_text, field(last, WHISPER_LATEST_STAMP), token)};
    tnw_tensor *choice = token; /* Selects make one kernel, where a concat makes one a field. */
    for (int i = 1; i < WHISPER_CHOICE_SIZE; i++)
        choice = tnw_where(is(places_of(last), i), fields[i], choice);
    return choice;
}

tnw_status whisper_record_choice(tnw_context *ctx, const whisper_config *c, bool timestamps,
                                 tnw_program **program) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_program *p = *program = tnw_record_begin(ctx);
    tnw_tensor *logits = tnw_record_input(p, TNW_F32, TNW_SHAPE(c->vocabulary));
    tnw_tensor *scores = tnw_add(logits, tnw_record_input(p, TNW_F32, TNW_SHAPE(c->vocabulary)));
    tnw_tensor *last = tnw_record_input(p, TNW_F32, TNW_SHAPE(WHISPER_CHOICE_SIZE));
    tnw_tensor *choice = best_of(c, timestamps ? with_stamp_rules(c, scores, last) : scores, last);
    tnw_status status = tnw_record_end(p, &choice, 1);
    tnw_scope_end(scope);
    if (status != TNW_OK) {
        tnw_program_release(p);
        *program = NULL;
    }
    return status;
}

tnw_tensor *whisper_input_ids(const whisper_config *config, tnw_tensor *choice) {
    tnw_tensor *token = tnw_reshape(field(choice, WHISPER_TOKEN), TNW_SHAPE(1, 1));
    return twi_front_bounded(tnw_cast(token, TNW_I32), 0, config->vocabulary - 1);
}
