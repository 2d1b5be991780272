/* A model's weights on a device.
 *
 * The model reads nothing itself. It names the bytes that it wants next, and the caller brings
 * them, from a disk or a network, in pieces of any size. */
#ifndef LLM_MODELS_MODEL_H
#define LLM_MODELS_MODEL_H

#include "llm/models/config/config.h"

enum { LLM_MOST_PARTS = 3 };

typedef struct llm_linear {
    tnw_tensor *weight, *bias; /* the bias may be NULL */
} llm_linear;

/* Linear layers with the same input, whose results lie side by side. Adjacent ones of one dtype are
 * joined into one matrix, and so take one dispatch. */
typedef struct llm_projections {
    llm_linear matrices[LLM_MOST_PARTS];
    int count;
} llm_projections;

typedef struct llm_norm {
    tnw_tensor *weight; /* NULL if the model has no such norm */
    double excess;      /* a power of two, divided by which any result fits f16 */
} llm_norm;

/* In each head of queries and of keys, the rotary pairs are j and j + depth / 2. */
typedef struct llm_layer {
    llm_norm before_attention, after_attention, before_feed_forward, after_feed_forward;
    llm_norm heads; /* a row of weights for each head of queries, keys and values */
    llm_projections query_key_value, attention_output, gate_up, down;
} llm_layer;

typedef struct llm_model {
    tnw_context *ctx;
    llm_config config;
    tnw_tensor *embedding;
    llm_norm output_norm;
    llm_linear output; /* with no weight, it is tied to the embedding */
    llm_layer *layers;
    uint64_t bytes, bytes_loaded; /* of the files */
    struct llm_loader *loader;
} llm_model;

/* What describes a model. Only the files' headers are needed. */
typedef struct llm_source {
    /* A GGUF file, its shards in any order, or a folder's safetensors files. A split GGUF file that
     * was opened by its path is one file. They must stay open until the model is loaded. */
    const tnw_file *const *files;
    int file_count;
    const char *config; /* the text of a folder's config.json; NULL for GGUF */
    size_t config_length;
} llm_source;

typedef struct llm_range {
    int file; /* of the source */
    uint64_t offset, bytes;
} llm_range;

/* Checks the hyperparameters and every tensor's shape; NULL on failure. `quantize` is TNW_Q8_0,
 * TNW_Q4_0 or TNW_NO_DTYPE. */
llm_model *llm_model_open(tnw_context *ctx, const llm_source *source, tnw_dtype quantize,
                          twi_error *failure);

/* What is wanted next; no bytes once the model is loaded. Files come in the source's order, and
 * offsets only rise in each, so a stream never goes back. It may have to skip. */
llm_range llm_model_wanted(const llm_model *model);

/* Takes the first `bytes` of those. After a failure the model can only be closed. */
bool llm_model_feed(llm_model *model, const void *data, size_t bytes, twi_error *failure);

/* NULL is allowed. */
void llm_model_close(llm_model *model);

/* Whether `status`, the result of a public call, is TNW_OK. If not, copies the context's last
 * error. */
static inline bool llm_check(twi_error *failure, const tnw_context *ctx, tnw_status status) {
    return status == TNW_OK || twi_reject(failure, status, "%s", tnw_last_error(ctx));
}

#endif
