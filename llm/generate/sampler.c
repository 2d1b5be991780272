#include "llm/generate/sampler.h"

#include "llm/generate/methods.h"
#include "llm/models/model.h"
#include "runtime/front_end.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* A GPU draws its candidates side by side, and the CPU one in each attempt. They are the same. */
enum { GPU_CANDIDATES = 8, MOST_CANDIDATES = 32, LEAST_SORTED = 64 };

typedef struct llm_draw_program {
    llm_method method;
    int64_t width;
    bool penalizes;
    tnw_program *program;
} draw_program;

void llm_sampler_free(llm_sampler *sampler) {
    for (size_t i = 0; i < sampler->programs.count; i++)
        tnw_program_release(sampler->programs.items[i].program);
    free(sampler->programs.items);
}

static bool within(const char *name, double value, double low, double high, twi_error *failure) {
    return (value >= low && value <= high) ||
           twi_reject(failure, TNW_ERROR_VALUE, "%s must be from %g to %g, not %g", name, low, high,
                      value);
}

bool llm_sampling_check(const tnw_llm_sampling *s, twi_error *failure) {
    return within("repetition_penalty", s->repetition_penalty, 1e-3, 1e6, failure) &&
           within("temperature", s->temperature, 0, 1e6, failure) &&
           within("top_k", (double)s->top_k, 0, 0x1p63, failure) &&
           within("top_p", s->top_p, 0, 1, failure) && within("min_p", s->min_p, 0, 1, failure);
}

/* ---- Choosing a method ---- */

static int64_t candidates_at_once(const llm_sampler *sampler) {
    return tnw_context_device(sampler->ctx)->kind == TNW_DEVICE_CPU ? 1 : GPU_CANDIDATES;
}

static draw_program choose(const llm_sampler *sampler, const llm_draw *draw) {
    const tnw_llm_sampling *s = &draw->sampling;
    int64_t all = sampler->vocabulary, at_once = candidates_at_once(sampler);
    bool penalizes = draw->seen != NULL;
    if (s->temperature == 0 || s->top_k == 1 || s->top_p == 0)
        return (draw_program){LLM_GREEDY, 1, penalizes};
    if (s->top_k && s->top_k < all) {
        int64_t width = twi_max(twi_next_power_of_two(s->top_k), LEAST_SORTED);
        return (draw_program){LLM_SORTED, twi_min(width, all), penalizes};
    }
    if (s->top_p == 1)
        return (draw_program){LLM_DIRECT, 1, penalizes};
    if (draw->attempt * at_once < MOST_CANDIDATES)
        return (draw_program){LLM_REJECTING, at_once, penalizes};
    return (draw_program){LLM_SORTED, all, penalizes};
}

bool llm_may_retry(const llm_sampler *sampler, const llm_draw *draw) {
    return choose(sampler, draw).method == LLM_REJECTING;
}

/* ---- Programs. Their inputs are the logits, the options and the tokens seen, as needed. ---- */

static int input_count(const draw_program *p) {
    return p->penalizes ? 3 : p->method == LLM_GREEDY ? 1 : 2;
}

static bool record(const llm_sampler *sampler, draw_program *p, twi_error *failure) {
    tnw_context *ctx = sampler->ctx;
    int64_t all = sampler->vocabulary;
    p->program = tnw_record_begin(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *logits = tnw_squeeze(tnw_record_input(p->program, TNW_F32, TNW_SHAPE(1, all)), 0);
    tnw_tensor *options = NULL, *seen = NULL;
    if (input_count(p) > 1)
        options = tnw_record_input(p->program, TNW_F32, TNW_SHAPE(LLM_OPTION_COUNT));
    if (p->penalizes) {
        seen = tnw_record_input(p->program, TNW_BOOL, TNW_SHAPE(all));
        logits = llm_penalized(logits, seen, options);
    }
    /* With its range known, the next step takes the token with no check on the device. */
    tnw_tensor *token =
        twi_front_bounded(llm_drawn(p->method, p->width, logits, options), -1, all - 1);
    if (p->penalizes)
        seen = tnw_logical_or(seen, tnw_equal(tnw_arange(ctx, TNW_I32, 0, (double)all, 1), token));
    tnw_tensor *outputs[] = {tnw_retain(token), tnw_retain(seen)};
    tnw_scope_end(scope);
    bool ok = llm_check(failure, ctx, tnw_record_end(p->program, outputs, 1 + p->penalizes));
    tnw_release(outputs[0]);
    tnw_release(outputs[1]);
    return ok;
}

static bool find_program(llm_sampler *sampler, draw_program *wanted, twi_error *failure) {
    for (size_t i = 0; i < sampler->programs.count; i++) {
        const draw_program *p = &sampler->programs.items[i];
        if (p->method == wanted->method && p->width == wanted->width &&
            p->penalizes == wanted->penalizes) {
            wanted->program = p->program;
            return true;
        }
    }
    if (record(sampler, wanted, failure) &&
        (TWI_PUSH(sampler->programs, *wanted) || twi_reject_no_memory(failure)))
        return true;
    tnw_program_release(wanted->program);
    return false;
}

/* SplitMix64's output function. */
static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* The least numbers keep 0 times infinity away, and the likeliest token in top-p. */
tnw_tensor *llm_draw_options(const llm_sampler *sampler, const llm_draw *draw) {
    draw_program p = choose(sampler, draw);
    if (input_count(&p) == 1)
        return NULL;
    const tnw_llm_sampling *s = &draw->sampling;
    uint64_t key =
        scramble(scramble(draw->seed) + (uint64_t)(draw->number + 1) * 0x9e3779b97f4a7c15);
    const float options[LLM_OPTION_COUNT] = {
        [LLM_PENALTY] = (float)s->repetition_penalty,
        [LLM_SCALE] = (float)(1 / fmax(s->temperature, 1e-20)),
        [LLM_TOP_K] = (float)(s->top_k ? s->top_k : sampler->vocabulary),
        [LLM_TOP_P] = s->top_p == 1 ? 2 : (float)fmax(s->top_p, 1e-20),
        [LLM_LEAST] = s->min_p > 0 ? (float)(s->temperature * logf((float)s->min_p)) : -FLT_MAX,
        [LLM_KEY_LOW] = (float)(key & 0xffffff),
        [LLM_KEY_HIGH] = (float)(key >> 40),
        [LLM_FIRST_CANDIDATE] = (float)(draw->attempt * candidates_at_once(sampler))};
    return tnw_from_host(sampler->ctx, TNW_F32, TNW_SHAPE(LLM_OPTION_COUNT), options);
}

bool llm_sample(llm_sampler *sampler, const llm_draw *draw, tnw_tensor *options, tnw_tensor *logits,
                tnw_tensor **token, tnw_tensor **seen, twi_error *failure) {
    draw_program p = choose(sampler, draw);
    if (!find_program(sampler, &p, failure))
        return false;
    tnw_tensor *inputs[] = {logits, options, draw->seen}, *outputs[2] = {0};
    tnw_status status = tnw_run(p.program, inputs, input_count(&p), outputs, 1 + p.penalizes);
    *token = outputs[0];
    *seen = outputs[1];
    return llm_check(failure, sampler->ctx, status);
}
