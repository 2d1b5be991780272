/* A model's family and hyperparameters, from a GGUF file's metadata or from config.json. */
#ifndef LLM_MODELS_CONFIG_CONFIG_H
#define LLM_MODELS_CONFIG_CONFIG_H

#include "base/error.h"

#include <tenweft/tenweft.h>

enum { LLM_MOST_LAYERS = 1024, LLM_MOST_HEADS = 1024, LLM_MOST_DEPTH = 1024 };
enum { LLM_MOST_WIDTH = 1 << 20, LLM_MOST_TOKENS = 1 << 24, LLM_MOST_POSITIONS = 1 << 24 };

typedef enum llm_presence { LLM_ABSENT, LLM_OPTIONAL, LLM_REQUIRED } llm_presence;

/* Which layers have the sliding window, where config.json does not list them. */
typedef enum llm_windows {
    LLM_WINDOWS_NONE,
    LLM_WINDOWS_ALL,
    LLM_WINDOWS_LATE,     /* from max_window_layers on */
    LLM_WINDOWS_UNTURNED, /* those without rotary embedding */
    LLM_WINDOWS_LOCAL     /* all but every so many; they have rotary frequencies of their own */
} llm_windows;

typedef struct llm_family {
    const char *name;
    const char *architecture; /* GGUF's */
    const char *model_type;   /* config.json's */
    /* What transformers assumes, as JSON. A key that only some families have counts for those that
     * list it here. */
    const char *defaults;
    llm_windows windows;
    int unturned_interval; /* in GGUF, every so many layers lack rotary embedding */
    bool interleaved;      /* in GGUF, a head's rotary pairs are neighbours */
    bool has_qkv_biases, normalizes_heads;
    bool is_gemma; /* norms after each block too, stored less 1 in folders; a scaled embedding */
} llm_family;

typedef enum llm_rotary_kind {
    LLM_ROTARY_GLOBAL,
    LLM_ROTARY_LOCAL,
    LLM_ROTARY_LONG, /* LongRoPE's, in place of the global one for a long text */
    LLM_ROTARY_KINDS,
    LLM_ROTARY_NONE = LLM_ROTARY_KINDS
} llm_rotary_kind;

typedef struct llm_rotary {
    double frequencies[LLM_MOST_DEPTH / 2]; /* the angle of each pair, for each position */
    double amplitude;                       /* a factor of the turned elements */
} llm_rotary;

typedef struct llm_config {
    const llm_family *family;
    bool is_gguf;
    int64_t vocabulary, layers, width, hidden_width;
    int64_t heads, kv_heads, depth;
    int64_t rotary_depth; /* the part of a head that is turned */
    int64_t trained_context;
    int64_t short_context; /* the longest text that is not long to LongRoPE; 0 without that */
    double norm_epsilon, attention_scale;
    double logit_cap; /* 0 for none */
    tnw_tensor *(*activation)(tnw_tensor *x);
    llm_presence output, qkv_biases, attention_output_bias, feed_forward_biases;
    llm_rotary rotaries[LLM_ROTARY_KINDS];
    struct {
        int32_t window; /* 0 for none */
        llm_rotary_kind rotary;
    } layer[LLM_MOST_LAYERS];
} llm_config;

/* Both leave the vocabulary to the embedding's shape. */
bool llm_config_from_gguf(llm_config *config, const tnw_file *file, twi_error *failure);
bool llm_config_from_json(llm_config *config, const char *text, size_t length, twi_error *failure);

/* By GGUF's name or by config.json's. NULL on failure. */
const llm_family *llm_find_family(const char *name, bool is_gguf, twi_error *failure);

#endif
