/* The ways to draw a token that sampler.h lists, as lazy graphs. */
#ifndef LLM_GENERATE_METHODS_H
#define LLM_GENERATE_METHODS_H

#include <tenweft/tenweft.h>

typedef enum llm_method { LLM_GREEDY, LLM_SORTED, LLM_DIRECT, LLM_REJECTING } llm_method;

/* The places in the f32 vector of a draw's options. */
enum {
    LLM_PENALTY,
    LLM_SCALE, /* 1 / temperature */
    LLM_TOP_K,
    LLM_TOP_P,
    LLM_LEAST, /* min-p, as the least difference from the largest logit */
    LLM_KEY_LOW,
    LLM_KEY_HIGH,        /* 24 random bits each */
    LLM_FIRST_CANDIDATE, /* how many the earlier attempts drew */
    LLM_OPTION_COUNT
};

/* Lowers the logits [vocabulary] of the tokens that were seen. */
tnw_tensor *llm_penalized(tnw_tensor *logits, tnw_tensor *seen, tnw_tensor *options);

/* i32 [1], or -1 for none. `width` is how many tokens the method sorts, or draws as candidates. */
tnw_tensor *llm_drawn(llm_method method, int64_t width, tnw_tensor *logits, tnw_tensor *options);

#endif
