#include "llm/models/tensors.h"

#include "base/strings/quote.h"
#include "llm/models/loader.h"
#include "runtime/front_end.h"

#include <stdio.h>
#include <string.h>

enum { NO_LAYER = -1, NAME_BYTES = 96 };

typedef struct stem {
    const char *gguf, *folder;
} stem;

static const stem embedding = {"token_embd", "embed_tokens"}, output = {"output", "lm_head"};

typedef struct planner {
    llm_model *model;
    const llm_catalog *catalog;
    tnw_dtype quantize;
    twi_error *failure;
    const char *prefix; /* of a folder's names */
    int layer;
    bool failed; /* the first failure is the one reported */
} planner;

/* ---- Finding and checking ---- */

static const llm_entry *look_up(const planner *p, stem s, const char *kind, char name[NAME_BYTES]) {
    bool is_gguf = p->model->config.is_gguf;
    if (p->layer == NO_LAYER)
        snprintf(name, NAME_BYTES, "%s%s.%s", p->prefix, is_gguf ? s.gguf : s.folder, kind);
    else
        snprintf(name, NAME_BYTES, "%s%s.%d.%s.%s", p->prefix, is_gguf ? "blk" : "layers", p->layer,
                 is_gguf ? s.gguf : s.folder, kind);
    return llm_catalog_find(p->catalog, name);
}

static const tnw_file_tensor *peek(const planner *p, stem s) {
    char name[NAME_BYTES];
    const llm_entry *entry = look_up(p, s, "weight", name);
    return entry ? entry->tensor : NULL;
}

static void show_shape(char text[static 48], const int64_t *shape, int rank) {
    if (rank == 1)
        snprintf(text, 48, "[%lld]", (long long)shape[0]);
    else if (rank == 2)
        snprintf(text, 48, "[%lld, %lld]", (long long)shape[0], (long long)shape[1]);
    else
        snprintf(text, 48, "of rank %d", rank);
}

static bool is_float(tnw_dtype dtype) {
    return dtype == TNW_F32 || dtype == TNW_F16 || dtype == TNW_BF16;
}

static bool check_tensor(const planner *p, const tnw_file_tensor *t, int64_t rows,
                         int64_t columns) {
    const int64_t shape[] = {rows, columns};
    int rank = columns ? 2 : 1;
    if (t->rank != rank || t->shape[0] != rows || t->shape[rank - 1] != shape[rank - 1]) {
        char has[48], needs[48];
        show_shape(has, t->shape, t->rank);
        show_shape(needs, shape, rank);
        return twi_reject(p->failure, TNW_ERROR_FORMAT, "the tensor %s is %s, not %s", t->name, has,
                          needs);
    }
    if (is_float(t->dtype))
        return true;
    if (!columns || t->dtype < TNW_Q4_0)
        return twi_reject(p->failure, TNW_ERROR_UNSUPPORTED,
                          "the tensor %s is in the format %s, which is not supported", t->name,
                          t->type);
    return !p->quantize || p->quantize == t->dtype ||
           twi_reject(p->failure, TNW_ERROR_VALUE,
                      "cannot quantize to %s: the tensor %s is %s already",
                      tnw_dtype_name(p->quantize), t->name, t->type);
}

/* NULL if the tensor is absent or unfit. A vector has no columns. */
static const llm_entry *find(planner *p, stem s, const char *kind, llm_presence presence,
                             int64_t rows, int64_t columns) {
    char name[NAME_BYTES];
    bool exists = look_up(p, s, kind, name) != NULL;
    if (p->failed || presence == LLM_ABSENT || (!exists && presence == LLM_OPTIONAL))
        return NULL;
    llm_entry *entry = llm_catalog_find(p->catalog, name);
    if (entry && check_tensor(p, entry->tensor, rows, columns)) {
        entry->used = true;
        return entry;
    }
    if (!entry)
        twi_reject(p->failure, TNW_ERROR_FORMAT, "the tensor %s is missing", name);
    p->failed = true;
    return NULL;
}

/* ---- Giving the loader work ---- */

static llm_target *add_target(planner *p, llm_target model) {
    llm_target *target = p->failed ? NULL : llm_loader_add_target(p->model->loader, model);
    if (!target && !p->failed)
        p->failed = !twi_reject_no_memory(p->failure);
    return target;
}

/* Completes a part of the entry's rows from `first` on, and adds it. */
static void add_part(planner *p, const llm_entry *entry, int64_t first, llm_part part) {
    if (!entry || !part.target || p->failed)
        return;
    const tnw_file_tensor *t = entry->tensor;
    uint64_t row_bytes = t->bytes / (uint64_t)t->shape[0];
    part.name = t->name;
    part.dtype = t->dtype;
    part.copies = twi_max(part.copies, 1);
    part.range = (llm_range){entry->file, t->offset + (uint64_t)first * row_bytes,
                             (uint64_t)part.rows * row_bytes};
    p->model->bytes += part.range.bytes;
    if (!llm_loader_add_part(p->model->loader, part))
        p->failed = !twi_reject_no_memory(p->failure);
}

static tnw_dtype dtype_on_device(const planner *p, const tnw_file_tensor *t) {
    return p->quantize && t->shape[1] % 32 == 0 ? p->quantize : t->dtype;
}

/* Gives the target, or NULL if the entry is. */
static llm_target *add_whole(planner *p, const llm_entry *entry, llm_target model) {
    if (!entry)
        return NULL;
    const tnw_file_tensor *t = entry->tensor;
    model.rows = t->shape[0];
    if (t->rank == 2) {
        model.columns = t->shape[1];
        model.dtype = dtype_on_device(p, t);
    }
    llm_target *target = add_target(p, model);
    add_part(p, entry, 0, (llm_part){.rows = model.rows, .target = target});
    return target;
}

static llm_target norm_target(const planner *p, llm_norm *norm, int64_t length) {
    const llm_config *c = &p->model->config;
    return (llm_target){&norm->weight, .rows = length, .excess = &norm->excess,
                        .offset = c->family->is_gemma && !c->is_gguf ? 1 : 0};
}

static void add_norm(planner *p, llm_norm *norm, stem s) {
    int64_t width = p->model->config.width;
    add_whole(p, find(p, s, "weight", LLM_REQUIRED, width, 0), norm_target(p, norm, width));
}

static void add_head_norms(planner *p, llm_norm *norm) {
    static const stem stems[] = {{"attn_q_norm", "self_attn.q_norm"},
                                 {"attn_k_norm", "self_attn.k_norm"}};
    const llm_config *c = &p->model->config;
    llm_target *target =
        add_target(p, norm_target(p, norm, (c->heads + 2 * c->kv_heads) * c->depth));
    for (int i = 0; i < 2; i++)
        add_part(p, find(p, stems[i], "weight", LLM_REQUIRED, c->depth, 0), 0,
                 (llm_part){.rows = c->depth,
                            .is_turned = true,
                            .target = target,
                            .first_row = i * c->heads * c->depth,
                            .copies = i ? c->kv_heads : c->heads});
}

typedef struct projection {
    stem stem;
    int64_t rows;
    bool is_turned;
} projection;

typedef struct projections {
    int64_t columns;
    llm_presence biases;
    const stem *joint; /* of one tensor that holds them all; NULL if each has its own */
    projection each[LLM_MOST_PARTS + 1];
} projections;

static void add_projections(planner *p, llm_projections *out, const projections *in) {
    int64_t total = 0, before = 0;
    for (const projection *e = in->each; e->rows; e++)
        total += e->rows;
    llm_target *matrix = NULL, *biases = NULL;
    for (const projection *e = in->each; e->rows; before += e++->rows) {
        stem s = in->joint ? *in->joint : e->stem;
        int64_t rows = in->joint ? total : e->rows, first = in->joint ? before : 0;
        const llm_entry *weight = find(p, s, "weight", LLM_REQUIRED, rows, in->columns);
        const llm_entry *bias = find(p, s, "bias", in->biases, rows, 0);
        if (!weight)
            return;
        tnw_dtype dtype = dtype_on_device(p, weight->tensor);
        if (!matrix || matrix->dtype != dtype ||
            !twi_front_starts_part(dtype, matrix->rows * in->columns)) {
            matrix = add_target(
                p, (llm_target){&out->matrices[out->count++].weight, dtype, 0, in->columns});
            biases = NULL;
        }
        if (bias && !biases)
            biases = add_target(p, (llm_target){&out->matrices[out->count - 1].bias});
        if (!matrix || p->failed)
            return;
        llm_part part = {.rows = e->rows,
                         .is_turned = e->is_turned,
                         .target = matrix,
                         .first_row = matrix->rows};
        add_part(p, weight, first, part);
        part.target = biases;
        add_part(p, bias, first, part);
        matrix->rows += e->rows;
        if (biases)
            biases->rows = matrix->rows;
    }
}

/* ---- The model ---- */

static void add_attention(planner *p, llm_layer *layer) {
    static const stem joint = {"attn_qkv", "self_attn.qkv_proj"};
    const llm_config *c = &p->model->config;
    int64_t queries = c->heads * c->depth, keys = c->kv_heads * c->depth;
    add_norm(p, &layer->before_attention, (stem){"attn_norm", "input_layernorm"});
    add_projections(p, &layer->query_key_value,
                    &(projections){c->width,
                                   c->qkv_biases,
                                   peek(p, joint) ? &joint : NULL,
                                   {{{"attn_q", "self_attn.q_proj"}, queries, true},
                                    {{"attn_k", "self_attn.k_proj"}, keys, true},
                                    {{"attn_v", "self_attn.v_proj"}, keys}}});
    if (c->family->normalizes_heads)
        add_head_norms(p, &layer->heads);
    add_projections(p, &layer->attention_output,
                    &(projections){queries,
                                   c->attention_output_bias,
                                   NULL,
                                   {{{"attn_output", "self_attn.o_proj"}, c->width}}});
    if (c->family->is_gemma)
        add_norm(p, &layer->after_attention,
                 (stem){"post_attention_norm", "post_attention_layernorm"});
}

static void add_feed_forward(planner *p, llm_layer *layer) {
    static const stem gate = {"ffn_gate", "mlp.gate_proj"}, joint = {"ffn_up", "mlp.gate_up_proj"};
    const llm_config *c = &p->model->config;
    bool is_gemma = c->family->is_gemma;
    const tnw_file_tensor *both = peek(p, gate) ? NULL : peek(p, joint);
    bool is_joint = both && both->rank == 2 && both->shape[0] != c->hidden_width;
    add_norm(
        p, &layer->before_feed_forward,
        (stem){"ffn_norm", is_gemma ? "pre_feedforward_layernorm" : "post_attention_layernorm"});
    add_projections(
        p, &layer->gate_up,
        &(projections){c->width,
                       c->feed_forward_biases,
                       is_joint ? &joint : NULL,
                       {{gate, c->hidden_width}, {{"ffn_up", "mlp.up_proj"}, c->hidden_width}}});
    add_projections(p, &layer->down,
                    &(projections){c->hidden_width,
                                   c->feed_forward_biases,
                                   NULL,
                                   {{{"ffn_down", "mlp.down_proj"}, c->width}}});
    if (is_gemma)
        add_norm(p, &layer->after_feed_forward,
                 (stem){"post_ffw_norm", "post_feedforward_layernorm"});
}

static const llm_target *add_divisors(planner *p, const char *name, llm_presence presence) {
    int64_t pairs = p->model->config.rotary_depth / 2;
    return add_whole(p, find(p, (stem){name}, "weight", presence, pairs, 0), (llm_target){0});
}

static void add_rotary_divisors(planner *p) {
    const llm_target **divisors = p->model->loader->divisors;
    if (peek(p, (stem){"rope_factors_long"})) {
        divisors[LLM_ROTARY_GLOBAL] = add_divisors(p, "rope_factors_short", LLM_REQUIRED);
        divisors[LLM_ROTARY_LONG] = add_divisors(p, "rope_factors_long", LLM_REQUIRED);
    } else {
        divisors[LLM_ROTARY_GLOBAL] = add_divisors(p, "rope_freqs", LLM_OPTIONAL);
        p->model->config.short_context = 0;
    }
}

/* Sets the prefix to one under which the tensor exists, else to the usual one. */
static const tnw_file_tensor *find_prefix(planner *p, stem s, const char *usual) {
    static const char *const prefixes[] = {"model.", "", "language_model.model.",
                                           "model.language_model.", "language_model."};
    for (size_t i = 0; i < TWI_COUNT(prefixes) && !p->model->config.is_gguf; i++) {
        p->prefix = prefixes[i];
        if (peek(p, s))
            return peek(p, s);
    }
    p->prefix = p->model->config.is_gguf ? "" : usual;
    return peek(p, s);
}

/* A folder may hold a tied matrix under either of its names. */
static void add_vocabulary(planner *p) {
    llm_model *m = p->model;
    llm_config *c = &m->config;
    bool as_output = !c->is_gguf && c->output == LLM_OPTIONAL && !find_prefix(p, embedding, "") &&
                     find_prefix(p, output, "");
    stem s = as_output ? output : embedding;
    const tnw_file_tensor *table = find_prefix(p, s, "model.");
    c->vocabulary = table && table->rank == 2 ? table->shape[0] : 0;
    if (table && (c->vocabulary < 1 || c->vocabulary > LLM_MOST_TOKENS))
        p->failed =
            !twi_reject(p->failure, TNW_ERROR_FORMAT, "the tensor %s is no matrix of 1 to %d rows",
                        table->name, LLM_MOST_TOKENS);
    add_whole(p, find(p, s, "weight", LLM_REQUIRED, c->vocabulary, c->width),
              (llm_target){&m->embedding});
    find_prefix(p, output, "");
    add_whole(
        p, find(p, output, "weight", as_output ? LLM_ABSENT : c->output, c->vocabulary, c->width),
        (llm_target){&m->output.weight});
    add_whole(p, find(p, output, "bias", c->is_gguf ? LLM_OPTIONAL : LLM_ABSENT, c->vocabulary, 0),
              (llm_target){&m->output.bias});
}

bool llm_plan_tensors(llm_model *model, const llm_catalog *catalog, tnw_dtype quantize,
                      twi_error *failure) {
    static const stem output_norm = {"output_norm", "norm"};
    planner p = {model, catalog, quantize, failure, "", NO_LAYER};
    add_vocabulary(&p);
    find_prefix(&p, output_norm, "model.");
    add_norm(&p, &model->output_norm, output_norm);
    if (model->config.is_gguf)
        add_rotary_divisors(&p);
    for (p.layer = 0; p.layer < model->config.layers && !p.failed; p.layer++) {
        add_attention(&p, &model->layers[p.layer]);
        add_feed_forward(&p, &model->layers[p.layer]);
    }
    if (p.failed)
        return false;
    /* Ignoring a tensor would change the model. */
    const tnw_file_tensor *surplus = llm_catalog_surplus(catalog);
    return !surplus ||
           twi_reject(failure, TNW_ERROR_FORMAT, "the tensor %s has no place in this %s model",
                      twi_quote(surplus->name).text, model->config.family->name);
}
