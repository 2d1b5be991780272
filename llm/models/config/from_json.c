/* config.json, as old and new versions of transformers write it. */
#include "base/strings/quote.h"
#include "llm/models/config/keys.h"
#include "llm/models/config/rotary.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BYTES = 4 << 20 };

static const llm_refusal refusals[] = {
    {"quantization_config", NAN, "weights that are quantised in safetensors files"},
    {"per_layer_config", NAN, "layers of different sizes"},
    {"attention_chunk_size", NAN, "chunks of attention"},
    {"attn_logit_softcapping", NAN, "caps on attention's scores"},
    {"use_bidirectional_attention", 0, "models that see later tokens"},
    {"is_causal", 1, "models that see later tokens"},
    {"rope_interleaved", 0, "interleaved rotary pairs"}};

/* Whether transformers reads the key for this family. */
static bool counts(const llm_keys *k, const char *name) {
    return twi_map_get(&k->defaults->by_name, name, strlen(name)) != NULL;
}

static void read_sizes(llm_keys *k, llm_config *c) {
    c->layers = llm_keys_integer(k, "num_hidden_layers", LLM_NO_DEFAULT, 1, LLM_MOST_LAYERS);
    c->width = llm_keys_integer(k, "hidden_size", LLM_NO_DEFAULT, 1, LLM_MOST_WIDTH);
    c->hidden_width = llm_keys_integer(k, "intermediate_size", LLM_NO_DEFAULT, 1, LLM_MOST_WIDTH);
    c->trained_context =
        llm_keys_integer(k, "max_position_embeddings", LLM_NO_DEFAULT, 1, LLM_MOST_POSITIONS);
    llm_keys_heads(k, c, "num_attention_heads", "num_key_value_heads", "head_dim");
}

static void read_activation(llm_keys *k, llm_config *c) {
    static const struct {
        const char *name;
        tnw_tensor *(*function)(tnw_tensor *x);
    } activations[] = {{"silu", tnw_silu},          {"swish", tnw_silu},
                       {"gelu", tnw_gelu},          {"gelu_pytorch_tanh", tnw_gelu_tanh},
                       {"gelu_new", tnw_gelu_tanh}, {"relu", tnw_relu}};
    const char *name =
        llm_keys_text(k, counts(k, "hidden_act") ? "hidden_act" : "hidden_activation", "");
    for (size_t i = 0; i < TWI_COUNT(activations); i++)
        if (strcmp(name, activations[i].name) == 0)
            c->activation = activations[i].function;
    if (!c->activation)
        llm_keys_fail(k, TNW_ERROR_UNSUPPORTED, "%s is %s, which is not supported", k->name,
                      twi_quote(name).text);
}

static llm_presence read_biases(llm_keys *k, const char *name) {
    return counts(k, name) && llm_keys_flag(k, name, false) ? LLM_REQUIRED : LLM_ABSENT;
}

static void read_arithmetic(llm_keys *k, llm_config *c) {
    double divisor = (double)c->depth;
    if (counts(k, "query_pre_attn_scalar"))
        divisor = llm_keys_number(k, "query_pre_attn_scalar", LLM_NO_DEFAULT, LLM_LEAST_FACTOR,
                                  LLM_MOST_FACTOR);
    c->attention_scale = 1 / sqrt(divisor);
    c->norm_epsilon = llm_keys_number(k, "rms_norm_eps", 1e-6, 0, 1);
    if (counts(k, "final_logit_softcapping"))
        c->logit_cap = llm_keys_number(k, "final_logit_softcapping", 0, 0, LLM_MOST_FACTOR);
    c->output = llm_keys_flag(k, "tie_word_embeddings", false) ? LLM_OPTIONAL : LLM_REQUIRED;
    c->attention_output_bias = read_biases(k, "attention_bias");
    c->qkv_biases = c->family->has_qkv_biases ? LLM_REQUIRED : c->attention_output_bias;
    c->feed_forward_biases = read_biases(k, "mlp_bias");
    read_activation(k, c);
}

/* ---- Layers ---- */

static void read_unturned_layers(llm_keys *k, llm_config *c) {
    /* Whatever its name says, the list has 1 for a layer with rotary embedding. */
    const llm_value *turns = llm_keys_list(k, "no_rope_layers", c->layers, INT64_MAX);
    int64_t interval = llm_keys_integer(k, "no_rope_layer_interval", 4, 1, INT32_MAX);
    for (int64_t i = 0; i < c->layers; i++)
        if (turns ? turns[i].number == 0 : (i + 1) % interval == 0)
            c->layer[i].rotary = LLM_ROTARY_NONE;
}

static bool slides_by_default(llm_keys *k, const llm_config *c, int64_t layer) {
    switch (c->family->windows) {
    case LLM_WINDOWS_LATE:
        return layer >= llm_keys_integer(k, "max_window_layers", 28, 0, INT32_MAX);
    case LLM_WINDOWS_UNTURNED:
        return llm_keys_flag(k, "use_sliding_window", false) &&
               c->layer[layer].rotary == LLM_ROTARY_NONE;
    case LLM_WINDOWS_LOCAL:
        return (layer + 1) % llm_keys_integer(k, "sliding_window_pattern", 6, 1, INT32_MAX);
    default:
        return true;
    }
}

static bool is_sliding(llm_keys *k, const char *type) {
    bool slides = type && strcmp(type, "sliding_attention") == 0;
    if (!slides && !(type && strcmp(type, "full_attention") == 0))
        llm_keys_fail(k, TNW_ERROR_UNSUPPORTED, "layer_types has %s, which is not supported",
                      twi_quote(type ? type : "").text);
    return slides;
}

static void read_windows(llm_keys *k, llm_config *c) {
    bool has_window =
        llm_keys_find(k, "sliding_window") &&
        (c->family->windows != LLM_WINDOWS_LATE || llm_keys_flag(k, "use_sliding_window", false));
    int64_t window = has_window ? llm_keys_integer(k, "sliding_window", 1, 1, INT32_MAX) : 0;
    const llm_value *types =
        counts(k, "layer_types") ? llm_keys_list(k, "layer_types", c->layers, c->layers) : NULL;
    for (int64_t i = 0; i < c->layers; i++) {
        if (!(types ? is_sliding(k, types[i].text) : slides_by_default(k, c, i)))
            continue;
        c->layer[i].window = (int32_t)window;
        if (c->family->windows == LLM_WINDOWS_LOCAL)
            c->layer[i].rotary = LLM_ROTARY_LOCAL;
    }
}

/* ---- Rotary embedding ---- */

/* One object of rotary parameters, and what the keys outside it say. */
typedef struct rope {
    llm_keys *keys;
    llm_config *config;
    llm_rotary *rotary;
    double base, share;
    int64_t original_context; /* 0 if there is none outside */
    bool may_be_partial;
} rope;

static double read_factor(const rope *r, const char *name, double fallback) {
    return llm_keys_number(r->keys, name, fallback, LLM_LEAST_FACTOR, LLM_MOST_FACTOR);
}

static double read_original_context(const rope *r) {
    int64_t inner = llm_keys_integer(r->keys, "original_max_position_embeddings",
                                     r->config->trained_context, 1, LLM_MOST_POSITIONS);
    return (double)(r->original_context ? r->original_context : inner);
}

static void read_yarn(const rope *r) {
    llm_keys *k = r->keys;
    llm_config *c = r->config;
    double original = read_original_context(r);
    double factor = read_factor(r, "factor", (double)c->trained_context / original);
    llm_blend blend = {factor, original, read_factor(r, "beta_slow", 1),
                       read_factor(r, "beta_fast", 32)};
    llm_rotary_blend_yarn(r->rotary, c->rotary_depth / 2, r->base, blend,
                          llm_keys_flag(k, "truncate", true));
    double above = llm_keys_number(k, "mscale", 0, 0, 1000);
    double below = llm_keys_number(k, "mscale_all_dim", 0, 0, 1000);
    double amplitude = above > 0 && below > 0
                           ? llm_yarn_amplitude(factor, above) / llm_yarn_amplitude(factor, below)
                           : llm_yarn_amplitude(factor, 1);
    r->rotary->amplitude = read_factor(r, "attention_factor", amplitude);
    c->trained_context =
        (int64_t)fmin(fmax((double)c->trained_context, original * factor), LLM_MOST_POSITIONS);
}

static void divide_by_list(const rope *r, llm_rotary *rotary, const char *name) {
    int64_t pairs = r->config->rotary_depth / 2;
    const llm_value *factors = llm_keys_list(r->keys, name, pairs, pairs);
    for (int64_t j = 0; j < pairs; j++) {
        if (factors && factors[j].number > 0)
            rotary->frequencies[j] /= factors[j].number;
        else
            llm_keys_fail(r->keys, TNW_ERROR_FORMAT, "%s must be %lld positive numbers",
                          r->keys->name, (long long)pairs);
    }
}

static void read_longrope(const rope *r) {
    llm_config *c = r->config;
    double original = read_original_context(r);
    double factor = read_factor(r, "factor", (double)c->trained_context / original);
    r->rotary->amplitude =
        read_factor(r, "attention_factor",
                    factor > 1 ? sqrt(1 + logf((float)factor) / logf((float)original)) : 1);
    c->short_context = (int64_t)original;
    c->rotaries[LLM_ROTARY_LONG] = *r->rotary;
    divide_by_list(r, r->rotary, "short_factor");
    divide_by_list(r, &c->rotaries[LLM_ROTARY_LONG], "long_factor");
}

static void read_scaling(const rope *r) {
    llm_keys *k = r->keys;
    const char *old_type = llm_keys_text(k, "type", NULL);
    const char *type = llm_keys_text(k, "rope_type", old_type ? old_type : "default");
    /* Early files of Phi-3 have other names for it. */
    bool is_longrope =
        strcmp(type, "longrope") == 0 ||
        (r->may_be_partial && (strcmp(type, "su") == 0 || strcmp(type, "yarn") == 0));
    if (is_longrope && r->rotary == &r->config->rotaries[LLM_ROTARY_GLOBAL])
        read_longrope(r);
    else if (strcmp(type, "yarn") == 0)
        read_yarn(r);
    else if (strcmp(type, "linear") == 0)
        llm_rotary_stretch(r->rotary, read_factor(r, "factor", LLM_NO_DEFAULT));
    else if (strcmp(type, "llama3") == 0)
        llm_rotary_blend_llama3(r->rotary,
                                (llm_blend){read_factor(r, "factor", LLM_NO_DEFAULT),
                                            read_original_context(r),
                                            read_factor(r, "low_freq_factor", LLM_NO_DEFAULT),
                                            read_factor(r, "high_freq_factor", LLM_NO_DEFAULT)});
    /* Dynamic scaling begins only past max_position_embeddings, where no context reaches. */
    else if (strcmp(type, "default") != 0 && strcmp(type, "dynamic") != 0)
        llm_keys_fail(k, TNW_ERROR_UNSUPPORTED, "%srope_type is %s, which is not supported",
                      k->prefix, twi_quote(type).text);
}

static void read_rotary_depth(const rope *r) {
    llm_config *c = r->config;
    double share = llm_keys_number(r->keys, "partial_rotary_factor", r->share, 0, 1);
    c->rotary_depth = (int64_t)((double)c->depth * share);
    if (share != 1 && !r->may_be_partial)
        llm_keys_fail(r->keys, TNW_ERROR_UNSUPPORTED,
                      "partial_rotary_factor is %g, but a %s model turns whole heads", share,
                      c->family->name);
    if (c->rotary_depth < 2 || c->rotary_depth % 2)
        llm_keys_fail(r->keys, TNW_ERROR_FORMAT,
                      "partial_rotary_factor is %g, which leaves no even part of a head", share);
}

/* `object` may be absent. */
static void read_rope(rope r, const char *object) {
    static const char *const idle[] = {"factor", "original_max_position_embeddings", "finetuned"};
    llm_keys *k = r.keys, *defaults = k->defaults;
    const llm_key *key = llm_keys_find(k, object);
    if (key && key->kind != LLM_KEY_OBJECT)
        llm_keys_fail(k, TNW_ERROR_FORMAT, "%s is not an object", k->name);
    const char *outer = k->prefix;
    char prefix[LLM_KEY_BYTES + 1];
    snprintf(prefix, sizeof prefix, "%s.", k->name);
    k->prefix = prefix;
    k->defaults = NULL;
    read_rotary_depth(&r);
    r.base = llm_keys_number(k, "rope_theta", r.base, 1, LLM_MOST_BASE);
    llm_rotary_init(r.rotary, r.config->rotary_depth / 2, r.base);
    read_scaling(&r);
    for (size_t i = 0; i < TWI_COUNT(idle); i++) /* of no effect where a type does not read them */
        llm_keys_find(k, idle[i]);
    llm_keys_refuse_unread(k, "");
    k->prefix = outer;
    k->defaults = defaults;
}

static void read_rotaries(llm_keys *k, llm_config *c) {
    rope r = {k, c, &c->rotaries[LLM_ROTARY_GLOBAL]};
    r.base = llm_keys_number(k, "rope_theta", 10000, 1, LLM_MOST_BASE);
    r.share = llm_keys_number(k, "partial_rotary_factor", 1, 0, 1);
    r.may_be_partial = counts(k, "partial_rotary_factor");
    bool is_old = llm_keys_find(k, "rope_scaling") != NULL;
    if (c->family->windows != LLM_WINDOWS_LOCAL) {
        r.original_context =
            llm_keys_integer(k, "original_max_position_embeddings", 0, 0, LLM_MOST_POSITIONS);
        read_rope(r, is_old ? "rope_scaling" : "rope_parameters");
        return;
    }
    llm_keys_find(k, "rope_parameters.full_attention");
    read_rope(r, is_old ? "rope_scaling" : "rope_parameters.full_attention");
    r.rotary = &c->rotaries[LLM_ROTARY_LOCAL];
    r.base = llm_keys_number(k, "rope_local_base_freq", 10000, 1, LLM_MOST_BASE);
    read_rope(r, "rope_parameters.sliding_attention");
    llm_keys_refuse_unread(k, "rope_parameters.");
}

/* ---- The whole ---- */

/* A model that also sees images has the keys of its text part in an object. */
static const llm_family *read_family(llm_keys *k) {
    const char *type = llm_keys_text(k, "model_type", NULL);
    if (!type)
        llm_keys_fail(k, TNW_ERROR_FORMAT, "not a language model: config.json has no model_type");
    if (!type || k->failed)
        return NULL;
    if (strcmp(type, "gemma3") == 0) {
        llm_keys_refuse(k, refusals, TWI_COUNT(refusals));
        k->prefix = "text_config.";
        type = "gemma3_text";
    }
    return llm_find_family(type, false, k->failure);
}

bool llm_config_from_json(llm_config *config, const char *text, size_t length, twi_error *failure) {
    if (length > MOST_BYTES)
        return twi_reject(failure, TNW_ERROR_FORMAT, "config.json has more than 4 MiB");
    llm_keys keys = {failure}, defaults = {failure};
    llm_keys_add_json(&keys, text, length);
    *config = (llm_config){read_family(&keys)};
    if (config->family)
        llm_keys_add_json(&defaults, config->family->defaults, strlen(config->family->defaults));
    bool ok = config->family && !defaults.failed;
    if (ok) {
        keys.defaults = &defaults;
        llm_keys_refuse(&keys, refusals, TWI_COUNT(refusals));
        read_sizes(&keys, config);
        read_arithmetic(&keys, config);
        if (counts(&keys, "no_rope_layers"))
            read_unturned_layers(&keys, config);
        if (counts(&keys, "sliding_window"))
            read_windows(&keys, config);
        read_rotaries(&keys, config);
    }
    llm_keys_free(&keys);
    llm_keys_free(&defaults);
    return ok && !keys.failed;
}
