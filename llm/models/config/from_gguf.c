/* GGUF's keys, with the meanings and the defaults that llama.cpp gives them. */
#include "base/strings/quote.h"
#include "llm/models/config/keys.h"
#include "llm/models/config/rotary.h"

#include <stdio.h>
#include <string.h>

static const llm_refusal refusals[] = {
    {"expert_count", 0, "mixtures of experts"},
    {"attn_logit_softcapping", 0, "caps on attention's scores"},
    {"attention.clamp_kqv", 0, "clamped queries and keys"},
    {"attention.max_alibi_bias", 0, "ALiBi biases"},
    {"attention.causal", 1, "models that see later tokens"},
    {"attention.temperature_scale", 0, "scales that follow the position"},
    {"attention.output_scale", 1, "such scales"},
    {"attention.value_scale", 1, "such scales"},
    {"embedding_scale", 1, "such scales"},
    {"residual_scale", 1, "such scales"},
    {"logit_scale", 1, "such scales"},
    {"attention.shared_kv_layers", 0, "layers that share a cache"},
    {"use_parallel_residual", 0, "parallel blocks"},
    {"rope.scaling.alpha", 0, "such scalings"},
    {"rope.scaling.yarn_log_multiplier", 0, "such scalings"}};

static void expect_size(llm_keys *k, const char *name, int64_t size) {
    int64_t found = llm_keys_integer(k, name, size, 1, LLM_MOST_WIDTH);
    if (found != size)
        llm_keys_fail(k, TNW_ERROR_UNSUPPORTED, "%s is %lld: it must be that of the keys, %lld",
                      k->name, (long long)found, (long long)size);
}

static void read_sizes(llm_keys *k, llm_config *c) {
    c->layers = llm_keys_integer(k, "block_count", LLM_NO_DEFAULT, 1, LLM_MOST_LAYERS);
    c->width = llm_keys_integer(k, "embedding_length", LLM_NO_DEFAULT, 1, LLM_MOST_WIDTH);
    c->hidden_width = llm_keys_integer(k, "feed_forward_length", LLM_NO_DEFAULT, 1, LLM_MOST_WIDTH);
    c->trained_context =
        llm_keys_integer(k, "context_length", LLM_NO_DEFAULT, 1, LLM_MOST_POSITIONS);
    llm_keys_heads(k, c, "attention.head_count", "attention.head_count_kv", "attention.key_length");
    expect_size(k, "attention.value_length", c->depth);
    expect_size(k, "attention.key_length_swa", c->depth);
    expect_size(k, "attention.value_length_swa", c->depth);
    c->rotary_depth = llm_keys_integer(k, "rope.dimension_count", c->depth, 1, (int)c->depth);
    if (c->rotary_depth % 2)
        llm_keys_fail(k, TNW_ERROR_FORMAT, "%s is %lld, which is odd", k->name,
                      (long long)c->rotary_depth);
    expect_size(k, "rope.dimension_count_swa", c->rotary_depth);
}

/* In these keys 0 stands for the default. */
static double read_factor(llm_keys *k, const char *name, double fallback) {
    if (llm_keys_number(k, name, 0, 0, LLM_MOST_FACTOR) == 0)
        return fallback;
    return llm_keys_number(k, name, fallback, LLM_LEAST_FACTOR, LLM_MOST_FACTOR);
}

static void read_scaling(llm_keys *k, llm_config *c, llm_rotary *rotary, double base) {
    /* The second is the name in older files. */
    double factor = read_factor(k, "rope.scaling.factor", read_factor(k, "rope.scale_linear", 1));
    int64_t original =
        llm_keys_integer(k, "rope.scaling.original_context_length", 0, 0, LLM_MOST_POSITIONS);
    c->short_context = original ? original : c->trained_context;
    llm_blend blend = {factor, (double)c->short_context,
                       read_factor(k, "rope.scaling.yarn_beta_slow", 1),
                       read_factor(k, "rope.scaling.yarn_beta_fast", 32)};
    double amplitude =
        read_factor(k, "rope.scaling.yarn_attn_factor", llm_yarn_amplitude(factor, 1));
    const char *type = llm_keys_text(k, "rope.scaling.type", "linear");
    bool is_yarn = strcmp(type, "yarn") == 0;
    if (is_yarn) {
        llm_rotary_blend_yarn(rotary, c->rotary_depth / 2, base, blend, true);
        rotary->amplitude = amplitude;
        c->trained_context = (int64_t)fmin(
            fmax((double)c->trained_context, (double)original * factor), LLM_MOST_POSITIONS);
    } else if (strcmp(type, "linear") == 0 || strcmp(type, "longrope") == 0) {
        llm_rotary_stretch(rotary, factor);
    } else if (strcmp(type, "none") != 0) {
        llm_keys_fail(k, TNW_ERROR_UNSUPPORTED,
                      "%s is %s: only linear, yarn and longrope scaling are supported", k->name,
                      twi_quote(type).text);
    }
    const char *blending = "rope.scaling.yarn_ext_factor"; /* negative if it is not set */
    if (llm_keys_number(k, blending, 0, -1, LLM_MOST_FACTOR) >= 0)
        llm_keys_refuse(k, &(llm_refusal){blending, is_yarn, "partial blends"}, 1);
}

/* The divisors of Llama 3 and of LongRoPE are tensors, and come later. */
static void read_rotaries(llm_keys *k, llm_config *c) {
    llm_rotary *global = &c->rotaries[LLM_ROTARY_GLOBAL], *local = &c->rotaries[LLM_ROTARY_LOCAL];
    double base = llm_keys_number(k, "rope.freq_base", 10000, 1, LLM_MOST_BASE);
    llm_rotary_init(global, c->rotary_depth / 2, base);
    read_scaling(k, c, global, base);
    llm_rotary_init(local, c->rotary_depth / 2,
                    llm_keys_number(k, "rope.freq_base_swa", 10000, 1, LLM_MOST_BASE));
    local->amplitude = read_factor(k, "rope.scaling.attn_factor", 1);
    global->amplitude *= local->amplitude;
    c->rotaries[LLM_ROTARY_LONG] = *global;
    llm_keys_find(k, "rope.scaling.finetuned"); /* only a remark */
    llm_keys_refuse_unread(k, "rope.");
}

/* The pattern is a flag for each layer, or the period of the layers that have no window. */
static void read_layers(llm_keys *k, llm_config *c) {
    const char *name = "attention.sliding_window_pattern";
    bool is_local = c->family->windows == LLM_WINDOWS_LOCAL;
    int64_t window = llm_keys_integer(k, "attention.sliding_window", 0, 0, INT32_MAX);
    const llm_key *pattern = llm_keys_find(k, name);
    bool is_list = pattern && pattern->kind == LLM_KEY_LIST;
    const llm_value *flags = is_list ? llm_keys_list(k, name, c->layers, c->layers) : NULL;
    int64_t period = is_list ? 0 : llm_keys_integer(k, name, is_local ? 6 : 0, 0, INT32_MAX);
    is_local |= llm_keys_find(k, "rope.freq_base_swa") != NULL;
    int64_t interval = c->family->unturned_interval;
    for (int64_t i = 0; i < c->layers; i++) {
        bool slides = window && (flags ? flags[i].number != 0 : !period || (i + 1) % period);
        c->layer[i].window = slides ? (int32_t)window : 0;
        c->layer[i].rotary = interval && (i + 1) % interval == 0 ? LLM_ROTARY_NONE
                             : slides && is_local                ? LLM_ROTARY_LOCAL
                                                                 : LLM_ROTARY_GLOBAL;
    }
}

static void read_arithmetic(llm_keys *k, llm_config *c) {
    enum { GEMMA_27B_LAYERS = 62 }; /* its files do not state their other scale */
    bool is_gemma = c->family->is_gemma;
    int64_t divisor = is_gemma && c->layers == GEMMA_27B_LAYERS ? c->width / c->heads : c->depth;
    c->attention_scale = read_factor(k, "attention.scale", 1 / sqrt((double)divisor));
    c->norm_epsilon = llm_keys_number(k, "attention.layer_norm_rms_epsilon", LLM_NO_DEFAULT, 0, 1);
    c->logit_cap = read_factor(k, "final_logit_softcapping", 0);
    c->activation = is_gemma ? tnw_gelu_tanh : tnw_silu;
    c->output = c->qkv_biases = c->attention_output_bias = c->feed_forward_biases = LLM_OPTIONAL;
}

bool llm_config_from_gguf(llm_config *config, const tnw_file *file, twi_error *failure) {
    const char *name =
        tnw_metadata_string(tnw_file_find_metadata(file, "general.architecture"), 0, NULL);
    if (!name)
        return twi_reject(failure, TNW_ERROR_FORMAT,
                          "not a language model: there is no general.architecture");
    *config = (llm_config){llm_find_family(name, true, failure), .is_gguf = true};
    if (!config->family)
        return false;
    char prefix[32];
    snprintf(prefix, sizeof prefix, "%s.", name);
    llm_keys keys = {failure, .prefix = prefix};
    llm_keys_add_metadata(&keys, file);
    llm_keys_refuse(&keys, refusals, TWI_COUNT(refusals));
    read_sizes(&keys, config);
    read_arithmetic(&keys, config);
    read_layers(&keys, config);
    read_rotaries(&keys, config);
    llm_keys_free(&keys);
    return !keys.failed;
}
