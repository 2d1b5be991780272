/* A model's architecture and hyperparameters, from a GGUF file's metadata. */
#ifndef LLM_MODELS_CONFIG_H
#define LLM_MODELS_CONFIG_H

#include "base/error.h"

#include <tenweft/tenweft.h>

enum { LLM_MOST_DEPTH = 1024 };

typedef struct llm_architecture {
    const char *name;
    bool interleaved;      /* in the file, a head's rotary pairs are neighbours */
    bool needs_qkv_biases; /* otherwise any product may have a bias */
} llm_architecture;

typedef struct llm_config {
    const llm_architecture *architecture;
    int64_t vocabulary, layers, width, hidden_width;
    int64_t heads, kv_heads, depth;
    int64_t rotary_depth; /* the part of a head that is rotated */
    int64_t trained_context;
    double rotary_base, rotary_stretch, norm_epsilon;
} llm_config;

bool llm_config_read(llm_config *config, const tnw_file *file, twi_error *failure);

#endif
