/* The families. All share one forward pass. */
#include "llm/models/config/config.h"

#include "base/memory.h"
#include "base/strings/quote.h"

#include <string.h>

#define JSON(...) #__VA_ARGS__

/* clang-format off */
static const char llama[] = JSON({
    "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
    "num_attention_heads": 32, "max_position_embeddings": 2048, "hidden_act": "silu",
    "attention_bias": false, "mlp_bias": false});
static const char mistral[] = JSON({
    "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131072,
    "hidden_act": "silu", "sliding_window": 4096, "layer_types": null});
static const char qwen2[] = JSON({
    "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 32, "max_position_embeddings": 32768,
    "hidden_act": "silu", "sliding_window": 4096, "layer_types": null});
static const char qwen3[] = JSON({
    "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
    "num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128,
    "max_position_embeddings": 32768, "hidden_act": "silu", "attention_bias": false,
    "sliding_window": 4096, "layer_types": null});
static const char smollm3[] = JSON({
    "hidden_size": 2048, "intermediate_size": 11008, "num_hidden_layers": 36,
    "num_attention_heads": 16, "num_key_value_heads": 4, "max_position_embeddings": 32768,
    "hidden_act": "silu", "attention_bias": false, "mlp_bias": false, "tie_word_embeddings": true,
    "rope_theta": 2e6, "no_rope_layers": null, "sliding_window": null, "layer_types": null});
static const char gemma3[] = JSON({
    "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
    "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
    "max_position_embeddings": 131072, "hidden_activation": "gelu_pytorch_tanh",
    "attention_bias": false, "tie_word_embeddings": true, "rope_theta": 1e6,
    "query_pre_attn_scalar": 256, "final_logit_softcapping": null, "sliding_window": 4096,
    "layer_types": null});
static const char phi3[] = JSON({
    "hidden_size": 3072, "intermediate_size": 8192, "num_hidden_layers": 32,
    "num_attention_heads": 32, "max_position_embeddings": 4096, "hidden_act": "silu",
    "rms_norm_eps": 1e-5, "original_max_position_embeddings": 4096, "partial_rotary_factor": 1,
    "sliding_window": null});
/* clang-format on */

static const llm_family families[] = {
    {"llama", "llama", "llama", llama, LLM_WINDOWS_NONE, .interleaved = true},
    {"mistral", "mistral3", "mistral", mistral, LLM_WINDOWS_ALL, .interleaved = true},
    {"qwen2", "qwen2", "qwen2", qwen2, LLM_WINDOWS_LATE, .has_qkv_biases = true},
    {"qwen3", "qwen3", "qwen3", qwen3, LLM_WINDOWS_LATE, .normalizes_heads = true},
    {"smollm3", "smollm3", "smollm3", smollm3, LLM_WINDOWS_UNTURNED, .unturned_interval = 4,
     .interleaved = true},
    {"gemma3", "gemma3", "gemma3_text", gemma3, LLM_WINDOWS_LOCAL, .normalizes_heads = true,
     .is_gemma = true},
    {"phi3", "phi3", "phi3", phi3, LLM_WINDOWS_ALL}};

const llm_family *llm_find_family(const char *name, bool is_gguf, twi_error *failure) {
    if (!is_gguf && strcmp(name, "ministral") == 0) /* Mistral, with layer_types */
        name = "mistral";
    for (size_t i = 0; i < TWI_COUNT(families); i++)
        if (strcmp(name, is_gguf ? families[i].architecture : families[i].model_type) == 0)
            return &families[i];
    twi_reject(failure, TNW_ERROR_UNSUPPORTED,
               "the %s %s is not supported, only Llama, Mistral, Qwen2, Qwen3, SmolLM3, Gemma 3 "
               "and Phi-3",
               is_gguf ? "architecture" : "model_type", twi_quote(name).text);
    return NULL;
}
