#include "llm/models/config.h"

#include "base/memory.h"

#include <stdio.h>
#include <string.h>

enum { MOST_LAYERS = 1024, MOST_HEADS = 1024 };
enum { MOST_WIDTH = 1 << 20, MOST_TOKENS = 1 << 24, MOST_POSITIONS = 1 << 24 };
enum { REQUIRED = -1 };

static const llm_architecture architectures[] = {{"llama", true, false}, {"qwen2", false, true}};

typedef struct reader {
    const tnw_file *file;
    const char *architecture;
    twi_error *failure;
    char key[64]; /* the last one looked up */
} reader;

static const tnw_metadata *find(reader *r, const char *name) {
    snprintf(r->key, sizeof r->key, "%s.%s", r->architecture, name);
    return tnw_file_find_metadata(r->file, r->key);
}

static bool read_size(reader *r, const char *name, int64_t fallback, int most, int64_t *out) {
    const tnw_metadata *entry = find(r, name);
    *out = fallback;
    if (!entry && fallback == REQUIRED)
        return twi_reject(r->failure, TNW_ERROR_FORMAT, "the metadata has no %s", r->key);
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, out)))
        return twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is not one integer", r->key);
    return (*out >= 1 && *out <= most) ||
           twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is %lld, not from 1 to %d", r->key,
                      (long long)*out, most);
}

static bool read_number(reader *r, const char *name, double fallback, double least, double most,
                        double *out) {
    const tnw_metadata *entry = find(r, name);
    *out = fallback;
    if (!entry)
        return fallback != REQUIRED ||
               twi_reject(r->failure, TNW_ERROR_FORMAT, "the metadata has no %s", r->key);
    if (entry->is_array || !tnw_metadata_number(entry, 0, out))
        return twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is not one number", r->key);
    return (*out >= least && *out <= most) ||
           twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is %g, not from %g to %g", r->key, *out,
                      least, most);
}

static bool read_architecture(reader *r, llm_config *c) {
    const char *name =
        tnw_metadata_string(tnw_file_find_metadata(r->file, "general.architecture"), 0, NULL);
    if (!name)
        return twi_reject(r->failure, TNW_ERROR_FORMAT,
                          "not a language model: there is no general.architecture");
    for (size_t i = 0; i < TWI_COUNT(architectures); i++)
        if (strcmp(name, architectures[i].name) == 0)
            c->architecture = &architectures[i];
    if (!c->architecture)
        return twi_reject(r->failure, TNW_ERROR_UNSUPPORTED,
                          "the architecture '%s' is not supported, only llama and qwen2", name);
    r->architecture = name;
    int64_t experts = 0;
    tnw_metadata_integer(find(r, "expert_count"), 0, &experts);
    return !experts || twi_reject(r->failure, TNW_ERROR_UNSUPPORTED,
                                  "%s is %lld: mixtures of experts are not supported", r->key,
                                  (long long)experts);
}

static bool read_heads(reader *r, llm_config *c) {
    int64_t value_depth;
    if (!read_size(r, "attention.head_count", REQUIRED, MOST_HEADS, &c->heads) ||
        !read_size(r, "attention.head_count_kv", c->heads, MOST_HEADS, &c->kv_heads))
        return false;
    if (c->heads % c->kv_heads)
        return twi_reject(r->failure, TNW_ERROR_FORMAT,
                          "%s is %lld, which does not divide the %lld heads", r->key,
                          (long long)c->kv_heads, (long long)c->heads);
    if (!read_size(r, "attention.key_length", c->width / c->heads, LLM_MOST_DEPTH, &c->depth) ||
        !read_size(r, "attention.value_length", c->depth, LLM_MOST_DEPTH, &value_depth))
        return false;
    return value_depth == c->depth ||
           twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is %lld: it must be that of the keys, %lld",
                      r->key, (long long)value_depth, (long long)c->depth);
}

static bool read_rotary_stretch(reader *r, llm_config *c) {
    const char *scaling = tnw_metadata_string(find(r, "rope.scaling.type"), 0, NULL);
    c->rotary_stretch = 1;
    if (scaling && strcmp(scaling, "none") == 0)
        return true;
    if (scaling && strcmp(scaling, "linear") != 0)
        return twi_reject(r->failure, TNW_ERROR_UNSUPPORTED,
                          "%s is '%s': only linear scaling is supported", r->key, scaling);
    /* The second is the name in older files. */
    const char *name = find(r, "rope.scaling.factor") ? "rope.scaling.factor" : "rope.scale_linear";
    return read_number(r, name, 1, 1e-3, 1e6, &c->rotary_stretch);
}

static bool read_rotary(reader *r, llm_config *c) {
    if (!read_size(r, "rope.dimension_count", c->depth, (int)c->depth, &c->rotary_depth))
        return false;
    if (c->rotary_depth % 2)
        return twi_reject(r->failure, TNW_ERROR_FORMAT, "%s is %lld, which is odd", r->key,
                          (long long)c->rotary_depth);
    return read_number(r, "rope.freq_base", 10000, 1, 1e12, &c->rotary_base) &&
           read_rotary_stretch(r, c);
}

static bool read_vocabulary(reader *r, llm_config *c) {
    const tnw_file_tensor *table = tnw_file_find_tensor(r->file, "token_embd.weight");
    if (!table)
        return twi_reject(r->failure, TNW_ERROR_FORMAT, "the tensor token_embd.weight is missing");
    c->vocabulary = table->rank == 2 ? table->shape[0] : 0;
    return (c->vocabulary >= 1 && c->vocabulary <= MOST_TOKENS) ||
           twi_reject(r->failure, TNW_ERROR_FORMAT,
                      "the tensor token_embd.weight is no matrix of 1 to %d rows", MOST_TOKENS);
}

bool llm_config_read(llm_config *config, const tnw_file *file, twi_error *failure) {
    reader r = {file, NULL, failure};
    *config = (llm_config){0};
    if (tnw_file_error(file))
        return twi_reject(failure, tnw_file_status(file), "%s", tnw_file_error(file));
    if (strcmp(tnw_file_format(file), "gguf") != 0)
        return twi_reject(failure, TNW_ERROR_FORMAT, "a model must be a GGUF file, not %s",
                          tnw_file_format(file));
    return read_architecture(&r, config) &&
           read_size(&r, "block_count", REQUIRED, MOST_LAYERS, &config->layers) &&
           read_size(&r, "embedding_length", REQUIRED, MOST_WIDTH, &config->width) &&
           read_size(&r, "feed_forward_length", REQUIRED, MOST_WIDTH, &config->hidden_width) &&
           read_size(&r, "context_length", REQUIRED, MOST_POSITIONS, &config->trained_context) &&
           read_number(&r, "attention.layer_norm_rms_epsilon", REQUIRED, 0, 1,
                       &config->norm_epsilon) &&
           read_heads(&r, config) && read_rotary(&r, config) && read_vocabulary(&r, config);
}
