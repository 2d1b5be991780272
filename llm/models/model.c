/* Which tensors a model has, and their shapes. */
#include "llm/models/model.h"

#include "llm/models/loader.h"

#include <stdio.h>
#include <stdlib.h>

enum { OUTER_TENSORS = 4, LAYER_TENSORS = 16, NO_LAYER = -1 };

typedef struct finder {
    llm_model *model;
    const tnw_file *file;
    twi_error *failure;
    int layer;
    bool failed; /* the first failure is the one reported */
} finder;

typedef struct part {
    const char *name;
    int64_t rows;
    bool interleaved;
} part;

static void show_shape(char text[static 48], const int64_t *shape, int rank) {
    if (rank == 1)
        snprintf(text, 48, "[%lld]", (long long)shape[0]);
    else if (rank == 2)
        snprintf(text, 48, "[%lld, %lld]", (long long)shape[0], (long long)shape[1]);
    else
        snprintf(text, 48, "of rank %d", rank);
}

static bool check_tensor(const tnw_file_tensor *t, const int64_t *shape, int rank,
                         twi_error *failure) {
    if (t->rank != rank || t->shape[0] != shape[0] || t->shape[rank - 1] != shape[rank - 1]) {
        char has[48], needs[48];
        show_shape(has, t->shape, t->rank);
        show_shape(needs, shape, rank);
        return twi_reject(failure, TNW_ERROR_FORMAT, "the tensor %s is %s, not %s", t->name, has,
                          needs);
    }
    bool is_float = t->dtype == TNW_F32 || t->dtype == TNW_F16 || t->dtype == TNW_BF16;
    return is_float || t->dtype >= TNW_Q4_0 ||
           twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                      "the tensor %s is in the format %s, which is not supported", t->name,
                      t->type);
}

/* NULL if the tensor is absent or unfit. */
static const tnw_file_tensor *find(finder *f, const char *stem, const char *kind, bool required,
                                   const int64_t *shape, int rank) {
    char name[64];
    if (f->layer == NO_LAYER)
        snprintf(name, sizeof name, "%s.%s", stem, kind);
    else
        snprintf(name, sizeof name, "blk.%d.%s.%s", f->layer, stem, kind);
    const tnw_file_tensor *t = tnw_file_find_tensor(f->file, name);
    if (f->failed || (!t && !required))
        return NULL;
    f->failed = t ? !check_tensor(t, shape, rank, f->failure)
                  : !twi_reject(f->failure, TNW_ERROR_FORMAT, "the tensor %s is missing", name);
    return f->failed ? NULL : t;
}

static void queue(finder *f, tnw_tensor **target, const tnw_file_tensor *t, bool interleaved) {
    if (t) {
        llm_loader_add(f->model->loader, target, t, interleaved);
        f->model->bytes += t->bytes;
    }
}

static void add_weight(finder *f, tnw_tensor **target, const char *stem, bool required,
                       const int64_t *shape, int rank) {
    queue(f, target, find(f, stem, "weight", required, shape, rank), false);
}

static tnw_dtype dtype_of(const tnw_file_tensor *t) { return t ? t->dtype : TNW_NO_DTYPE; }

/* `parts` ends with a zeroed one. */
static void add_projections(finder *f, llm_projections *p, int64_t columns, bool needs_biases,
                            const part *parts) {
    const tnw_file_tensor *last_weight = NULL, *last_bias = NULL;
    int matrix = -1;
    int64_t row = 0;
    for (int i = 0; parts[i].name; i++) {
        int64_t rows = parts[i].rows;
        const tnw_file_tensor *weight =
            find(f, parts[i].name, "weight", true, TNW_SHAPE(rows, columns));
        const tnw_file_tensor *bias = find(f, parts[i].name, "bias", needs_biases, TNW_SHAPE(rows));
        if (f->failed)
            return;
        if (dtype_of(weight) != dtype_of(last_weight) || dtype_of(bias) != dtype_of(last_bias)) {
            matrix++;
            row = 0;
        }
        queue(f, &p->matrices[matrix].weight, last_weight = weight, parts[i].interleaved);
        queue(f, &p->matrices[matrix].bias, last_bias = bias, parts[i].interleaved);
        p->parts[i].matrix = matrix;
        p->parts[i].start = row;
        p->parts[i].stop = row += rows;
        p->part_count++;
    }
}

static void add_layer(finder *f, llm_layer *layer) {
    const llm_config *c = &f->model->config;
    int64_t queries = c->heads * c->depth, keys = c->kv_heads * c->depth;
    bool interleaved = c->architecture->interleaved;
    const part qkv[] = {
        {"attn_q", queries, interleaved}, {"attn_k", keys, interleaved}, {"attn_v", keys}, {0}};
    add_weight(f, &layer->attention_norm, "attn_norm", true, TNW_SHAPE(c->width));
    add_projections(f, &layer->query_key_value, c->width, c->architecture->needs_qkv_biases, qkv);
    add_projections(f, &layer->attention_output, queries, false,
                    (part[]){{"attn_output", c->width}, {0}});
    add_weight(f, &layer->feed_forward_norm, "ffn_norm", true, TNW_SHAPE(c->width));
    add_projections(f, &layer->gate_up, c->width, false,
                    (part[]){{"ffn_gate", c->hidden_width}, {"ffn_up", c->hidden_width}, {0}});
    add_projections(f, &layer->down, c->hidden_width, false, (part[]){{"ffn_down", c->width}, {0}});
}

/* An unused tensor is an error, as ignoring it would change the model. */
static bool uses_every_tensor(const finder *f) {
    for (int i = 0; i < tnw_file_tensor_count(f->file); i++) {
        const tnw_file_tensor *t = tnw_file_tensor_at(f->file, i);
        if (!llm_loader_has(f->model->loader, t))
            return twi_reject(f->failure, TNW_ERROR_FORMAT,
                              "the tensor %s has no place in this %s model", t->name,
                              f->model->config.architecture->name);
    }
    return true;
}

static bool add_tensors(llm_model *model, const tnw_file *file, twi_error *failure) {
    const llm_config *c = &model->config;
    finder f = {model, file, failure, NO_LAYER, false};
    add_weight(&f, &model->embedding, "token_embd", true, TNW_SHAPE(c->vocabulary, c->width));
    add_weight(&f, &model->output, "output", false, TNW_SHAPE(c->vocabulary, c->width));
    add_weight(&f, &model->output_norm, "output_norm", true, TNW_SHAPE(c->width));
    add_weight(&f, &model->rotary_divisors, "rope_freqs", false, TNW_SHAPE(c->rotary_depth / 2));
    for (f.layer = 0; f.layer < c->layers; f.layer++)
        add_layer(&f, &model->layers[f.layer]);
    return !f.failed && uses_every_tensor(&f);
}

llm_model *llm_model_open(tnw_context *ctx, const llm_source *source, tnw_dtype quantize,
                          twi_error *failure) {
    if (source->file_count != 1 || source->config || quantize != TNW_NO_DTYPE) {
        twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                   "a model must be one GGUF file, loaded as it is");
        return NULL;
    }
    const tnw_file *file = source->files[0];
    llm_config config;
    if (!llm_config_read(&config, file, failure))
        return NULL;
    llm_model *model = calloc(1, sizeof *model);
    if (model) {
        *model = (llm_model){ctx, config};
        model->layers = calloc((size_t)config.layers, sizeof *model->layers);
        model->loader =
            llm_loader_new(ctx, &model->config, OUTER_TENSORS + (int)config.layers * LAYER_TENSORS);
    }
    if (!model || !model->layers || !model->loader)
        twi_reject_no_memory(failure);
    else if (add_tensors(model, file, failure))
        return model;
    llm_model_close(model);
    return NULL;
}

llm_range llm_model_wanted(const llm_model *model) {
    llm_range piece = {0};
    piece.bytes = llm_loader_wanted(model->loader, &piece.offset);
    return piece;
}

bool llm_model_feed(llm_model *model, const void *data, size_t bytes, twi_error *failure) {
    if (!llm_loader_feed(model->loader, data, bytes, failure))
        return false;
    model->bytes_loaded += bytes;
    return true;
}

void llm_model_close(llm_model *model) {
    if (!model)
        return;
    llm_loader_free(model->loader);
    free(model->layers);
    free(model);
}
