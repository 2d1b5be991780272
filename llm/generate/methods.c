/* A draw is a race: each token takes a random time, exponential at the rate of its weight, and the
 * quickest wins. Unlike a search in running sums, no rounding lets a token of weight 0 win. */
#include "llm/generate/methods.h"

#include "base/memory.h"
#include "runtime/front_end.h"

#include <math.h>

enum { LONGEST_ROW = 512, SHORTEST_ROW = 64 };

static tnw_tensor *option(tnw_tensor *options, int which) {
    return tnw_slice(options, 0, which, which + 1, 1);
}

static tnw_tensor *real(const tnw_tensor *beside, double value) {
    return tnw_scalar(tnw_tensor_context(beside), value);
}

static tnw_tensor *whole(const tnw_tensor *beside, int64_t value) {
    return tnw_integer(tnw_tensor_context(beside), value);
}

static tnw_tensor *counting(const tnw_tensor *beside, tnw_dtype dtype, int64_t count) {
    return tnw_arange(tnw_tensor_context(beside), dtype, 0, (double)count, 1);
}

tnw_tensor *llm_penalized(tnw_tensor *logits, tnw_tensor *seen, tnw_tensor *options) {
    tnw_tensor *penalty = option(options, LLM_PENALTY);
    tnw_tensor *lowered = tnw_where(tnw_less(logits, real(logits, 0)), tnw_mul(logits, penalty),
                                    tnw_div(logits, penalty));
    return tnw_where(seen, lowered, logits);
}

/* ---- Races ---- */

static tnw_tensor *fold(tnw_tensor *bits, int shift) {
    return tnw_bitwise_xor(bits, tnw_shift_right(bits, whole(bits, shift)));
}

/* MurmurHash3's finaliser. A hash fuses into the race's kernel; a generator's state would take
 * dispatches of its own, and could not go back with the steps that are thrown away. */
static tnw_tensor *mix(tnw_tensor *bits) {
    bits = tnw_mul(fold(bits, 16), whole(bits, 0x85ebca6b));
    return fold(tnw_mul(fold(bits, 13), whole(bits, 0xc2b2ae35)), 16);
}

/* The i32 [candidates] winners among weights [candidates or 1, runners]. `lane`, 0 or 1, tells a
 * candidate's two races apart. */
static tnw_tensor *race(tnw_tensor *weights, int64_t candidates, int lane, tnw_tensor *options) {
    tnw_tensor *words = tnw_cast(options, TNW_U32);
    tnw_tensor *candidate = tnw_add(tnw_expand_dims(counting(words, TNW_U32, candidates), 1),
                                    option(words, LLM_FIRST_CANDIDATE));
    tnw_tensor *heat = tnw_add(tnw_mul(candidate, whole(words, 2)), whole(words, lane));
    tnw_tensor *key = tnw_add(tnw_shift_left(heat, whole(words, 24)), option(words, LLM_KEY_HIGH));
    tnw_tensor *runner = counting(words, TNW_U32, tnw_dim(weights, 1));
    tnw_tensor *bits = mix(tnw_add(mix(tnw_bitwise_xor(runner, option(words, LLM_KEY_LOW))), key));
    /* Above 0 and below 1, even when rounded. */
    tnw_tensor *uniform =
        tnw_mul(tnw_add(tnw_cast(bits, TNW_F32), real(bits, 0.5)), real(bits, 0x1p-32 - 0x1p-55));
    tnw_tensor *time = tnw_neg(tnw_log1p(tnw_neg(uniform)));
    return tnw_argmax(tnw_div(weights, time), TNW_AXES(1), false);
}

/* `below` is a logit less the largest. */
static tnw_tensor *weight_of(tnw_tensor *below, tnw_tensor *options) {
    return tnw_exp(tnw_mul(below, option(options, LLM_SCALE)));
}

static tnw_tensor *kept(tnw_tensor *condition, tnw_tensor *weights) {
    return tnw_where(condition, weights, real(weights, 0));
}

/* It compares logits, on which kernels agree exactly, and not weights. */
static tnw_tensor *after_min_p(tnw_tensor *below, tnw_tensor *options) {
    return kept(tnw_greater_equal(below, option(options, LLM_LEAST)), weight_of(below, options));
}

/* The largest of logits that hold a NaN is NaN. */
static tnw_tensor *if_finite(tnw_tensor *largest, tnw_tensor *token) {
    return tnw_where(tnw_isfinite(largest), token, whole(token, -1));
}

/* ---- The methods ---- */

static tnw_tensor *greedy(tnw_tensor *logits) {
    tnw_tensor *token = tnw_argmax(logits, TNW_AXES(0), true);
    return if_finite(tnw_take(logits, token, 0), token);
}

static tnw_tensor *sorted(tnw_tensor *logits, int64_t width, tnw_tensor *options) {
    tnw_tensor *tokens;
    tnw_topk(logits, width, 0, true, NULL, &tokens);
    tnw_tensor *first = tnw_slice(tokens, 0, 0, 1, 1);
    tnw_tensor *below = tnw_sub(tnw_take(logits, tokens, 0), tnw_take(logits, first, 0));
    tnw_tensor *in_top_k = tnw_less(counting(logits, TNW_F32, width), option(options, LLM_TOP_K));
    tnw_tensor *weights = kept(in_top_k, weight_of(below, options));
    tnw_tensor *sums = tnw_cumsum(weights, 0);
    tnw_tensor *share =
        tnw_mul(tnw_slice(sums, 0, width - 1, width, 1), option(options, LLM_TOP_P));
    tnw_tensor *least = weight_of(option(options, LLM_LEAST), options);
    weights = kept(
        tnw_logical_and(tnw_less(tnw_sub(sums, weights), share), tnw_greater_equal(weights, least)),
        weights);
    tnw_tensor *place = race(tnw_expand_dims(weights, 0), 1, 0, options);
    return if_finite(tnw_take(logits, first, 0), tnw_take(tokens, place, 0));
}

/* One that divides the vocabulary, if any does, since padding takes dispatches. */
static int64_t row_length(int64_t vocabulary) {
    for (int64_t length = LONGEST_ROW; length >= SHORTEST_ROW; length -= 4)
        if (vocabulary % length == 0)
            return length;
    return LONGEST_ROW;
}

/* Independent draws, by temperature and min-p. Two short races need few random numbers. Each works
 * the weights out anew, which is cheaper than storing them all. */
static tnw_tensor *draw_candidates(tnw_tensor *logits, tnw_tensor *largest, int64_t count,
                                   tnw_tensor *options) {
    int64_t vocabulary = tnw_numel(logits), length = row_length(vocabulary);
    if (vocabulary % length)
        logits = tnw_pad(logits, TNW_SHAPE(0, length - vocabulary % length), -INFINITY);
    tnw_tensor *rows = tnw_reshape(logits, TNW_SHAPE(-1, length));
    tnw_tensor *totals = tnw_sum(after_min_p(tnw_sub(rows, largest), options), TNW_AXES(1), false);
    tnw_tensor *row = race(tnw_expand_dims(totals, 0), count, 0, options);
    tnw_tensor *weights = after_min_p(tnw_sub(tnw_take(rows, row, 0), largest), options);
    tnw_tensor *token = tnw_add(tnw_mul(row, whole(row, length)), race(weights, count, 1, options));
    return twi_front_bounded(tnw_minimum(token, whole(row, vocabulary - 1)), 0, vocabulary - 1);
}

/* Whether the tokens that are likelier than each candidate have less than top-p's share. */
static tnw_tensor *in_top_p(tnw_tensor *logits, tnw_tensor *weights, tnw_tensor *candidates,
                            tnw_tensor *options) {
    tnw_tensor *token = tnw_expand_dims(candidates, 1), *own = tnw_take(logits, token, 0);
    tnw_tensor *is_earlier = tnw_less(counting(logits, TNW_I32, tnw_numel(logits)), token);
    tnw_tensor *is_likelier =
        tnw_where(is_earlier, tnw_greater_equal(logits, own), tnw_greater(logits, own));
    tnw_tensor *part = tnw_sub(tnw_cast(is_likelier, TNW_F32), option(options, LLM_TOP_P));
    return tnw_less(tnw_sum(tnw_mul(weights, part), TNW_AXES(1), false), real(logits, 0));
}

/* The first accepted candidate, or -1, by one reduction: its place leads its token in a number. */
static tnw_tensor *first_accepted(tnw_tensor *candidates, tnw_tensor *accepted,
                                  int64_t vocabulary) {
    int64_t count = tnw_numel(candidates);
    tnw_tensor *size = whole(candidates, vocabulary), *none = whole(size, count * vocabulary);
    tnw_tensor *codes = tnw_add(tnw_mul(counting(size, TNW_I32, count), size), candidates);
    tnw_tensor *first = tnw_min(tnw_where(accepted, codes, none), TNW_AXES(0), true);
    return tnw_where(tnw_less(first, none), tnw_remainder(first, size), whole(size, -1));
}

tnw_tensor *llm_drawn(llm_method method, int64_t width, tnw_tensor *logits, tnw_tensor *options) {
    if (method == LLM_GREEDY)
        return greedy(logits);
    if (method == LLM_SORTED)
        return sorted(logits, width, options);
    tnw_tensor *largest = tnw_max(logits, TNW_AXES(0), true);
    tnw_tensor *candidates = draw_candidates(logits, largest, width, options);
    if (method == LLM_DIRECT)
        return if_finite(largest, candidates);
    tnw_tensor *weights = weight_of(tnw_sub(logits, largest), options);
    tnw_tensor *accepted = in_top_p(logits, weights, candidates, options);
    return if_finite(largest, first_accepted(candidates, accepted, tnw_numel(logits)));
}
