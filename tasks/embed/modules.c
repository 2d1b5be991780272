/* The files of sentence-transformers: modules.json, each module's own, and the prompts. */
#include "llm/tokenizer/tables.h"
#include "tasks/embed/embedder.h"

#include <stdio.h>

#define VECTOR "sentence_embedding"

/* The name in a dotted path from this package; else "". */
static const char *class_in(const char *path, const char *package) {
    return strncmp(path, package, strlen(package)) ? "" : strrchr(path, '.') + 1;
}

typedef struct file_name {
    char text[TASK_NAME_BYTES];
} file_name;

static file_name name_in(task_config module, const char *file) {
    const char *path = task_text(module, "path", "");
    file_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s", path, *path ? "/" : "", file);
    return name;
}

/* ---- The Transformer ---- */

static void add_lower_casing(tnw_tokenizer *t, task_config config) {
    llm_steps *steps = &t->normalizer;
    for (int i = 0; i < steps->count; i++)
        if (steps->items[i].kind == LLM_LOWERCASE)
            return;
    if (steps->count == LLM_MOST_STEPS) {
        task_refuse(config, "do_lower_case", NULL);
    } else if (!llm_unpack_mappings(&t->unicode)) {
        task_fail(config.folder, TNW_ERROR_MEMORY, "%s", twi_no_memory.message);
    } else {
        memmove(steps->items + 1, steps->items, (size_t)steps->count++ * sizeof *steps->items);
        steps->items[0] = (llm_text_step){LLM_LOWERCASE};
    }
}

static void read_transformer(embedder *e, task_config module) {
    static const char *const families[] = {"bert",   "roberta",     "distilbert", "camembert",
                                           "albert", "xlm-roberta", "xlnet"};
    task_expect(module, "path", "");
    task_config config = {0};
    for (size_t i = 0; i < TWI_COUNT(families) && !config.node; i++) {
        file_name name;
        snprintf(name.text, sizeof name.text, "sentence_%s_config.json", families[i]);
        config = task_read_config(module.folder, name.text, false);
    }
    task_refuse_others(config, "max_seq_length do_lower_case transformer_task modality_config "
                               "module_output_name unpad_inputs");
    task_expect(config, "transformer_task", "feature-extraction");
    task_expect(config, "module_output_name", "token_embeddings");
    task_config modalities = task_object(config, "modality_config");
    task_refuse_others(modalities, "text");
    task_expect(task_object(modalities, "text"), "method", "forward");
    task_expect(task_object(modalities, "text"), "method_output_name", "last_hidden_state");
    e->info.max_length = task_integer(config, "max_seq_length", 0, 1, EMBED_LONGEST);
    if (task_flag(config, "do_lower_case", false) && e->tokenizer)
        add_lower_casing(e->tokenizer, config);
}

/* ---- Pooling ---- */

static const struct {
    const char *name, *flag;
} modes[EMBED_POOLINGS] = {{"cls", "pooling_mode_cls_token"},
                           {"max", "pooling_mode_max_tokens"},
                           {"mean", "pooling_mode_mean_tokens"},
                           {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
                           {"weightedmean", "pooling_mode_weightedmean_tokens"},
                           {"lasttoken", "pooling_mode_lasttoken"}};

static void add_mode(embedder *e, task_config config, const llm_node *name) {
    int mode = 0;
    while (mode < EMBED_POOLINGS && !llm_equals(name->text, modes[mode].name))
        mode++;
    if (mode == EMBED_POOLINGS || e->pooling_count == EMBED_POOLINGS)
        task_refuse(config, "pooling_mode", task_string(name->text));
    else
        e->poolings[e->pooling_count++] = (embed_pooling)mode;
}

static void read_pooling(embedder *e, task_config module) {
    task_config config = task_read_config(module.folder, name_in(module, "config.json").text, true);
    const llm_node *named = llm_member(config.node, "pooling_mode");
    if (named && !named->first)
        add_mode(e, config, named);
    for (const llm_node *each = named ? named->first : NULL; each; each = each->next)
        add_mode(e, config, each);
    for (int mode = 0; mode < EMBED_POOLINGS && !named; mode++)
        if (task_flag(config, modes[mode].flag, false))
            e->poolings[e->pooling_count++] = (embed_pooling)mode;
    if (!e->pooling_count)
        e->poolings[e->pooling_count++] = EMBED_MEAN;
    e->skips_prompt = !task_flag(config, "include_prompt", true);
    e->hidden = task_integer(config, "word_embedding_dimension", 0, 1, EMBED_WIDEST);
    e->hidden = task_integer(config, "embedding_dimension", e->hidden, 1, EMBED_WIDEST);
    task_refuse_others(config,
                       "pooling_mode include_prompt word_embedding_dimension embedding_dimension "
                       "pooling_mode_cls_token pooling_mode_max_tokens pooling_mode_mean_tokens "
                       "pooling_mode_mean_sqrt_len_tokens pooling_mode_weightedmean_tokens "
                       "pooling_mode_lasttoken");
}

/* ---- Dense and Normalize ---- */

static task_config read_vector_module(task_config module, bool required) {
    task_config config =
        task_read_config(module.folder, name_in(module, "config.json").text, required);
    task_expect(config, "module_input_name", VECTOR);
    task_expect(config, "module_output_name", VECTOR);
    task_refuse_others(config, "module_input_name module_output_name in_features out_features "
                               "bias activation_function");
    return config;
}

static tnw_tensor *load_weight(tnw_folder *folder, const task_file *file, const char *name) {
    tnw_file *weights = tnw_file_open_memory(file->data, file->bytes, file->bytes);
    tnw_tensor *t = tnw_file_load(folder->ctx, weights, name);
    tnw_file_close(weights);
    if (tnw_tensor_status(t) != TNW_OK)
        task_fail(folder, tnw_tensor_status(t), "a Dense module: %s", tnw_tensor_error(t));
    return tnw_retain(t);
}

static void read_dense(embed_module *dense, task_config module) {
    static const struct {
        const char *name;
        tnw_tensor *(*apply)(tnw_tensor *x);
    } activations[] = {{"Identity", NULL}, {"Tanh", tnw_tanh}, {"ReLU", tnw_relu},
                       {"GELU", tnw_gelu}, {"SiLU", tnw_silu}, {"Sigmoid", tnw_sigmoid}};
    task_config config = read_vector_module(module, true);
    const char *path = task_text(config, "activation_function", "torch.nn.Tanh");
    size_t i = 0;
    while (i < TWI_COUNT(activations) && strcmp(class_in(path, "torch."), activations[i].name) != 0)
        i++;
    if (i < TWI_COUNT(activations))
        dense->activation = activations[i].apply;
    else
        task_refuse(config, "activation_function", path);
    const task_file *file =
        task_read(module.folder, name_in(module, "model.safetensors").text, true);
    if (file)
        dense->weight = load_weight(module.folder, file, "linear.weight");
    if (file && task_flag(config, "bias", true))
        dense->bias = load_weight(module.folder, file, "linear.bias");
}

/* ---- The whole ---- */

static void read_module(embedder *e, task_config module, int place) {
    const char *type = task_text(module, "type", "");
    const char *name = class_in(type, "sentence_transformers.");
    bool follows = place > 1 && place < EMBED_MOST_MODULES;
    if (place == 0 && !strcmp(name, "Transformer")) {
        read_transformer(e, module);
    } else if (place == 1 && !strcmp(name, "Pooling")) {
        read_pooling(e, module);
    } else if (follows && !strcmp(name, "Dense")) {
        read_dense(&e->modules[e->module_count++], module);
    } else if (follows && !strcmp(name, "Normalize")) {
        read_vector_module(module, false);
        e->module_count++;
    } else if (!follows || strcmp(name, "Dropout") != 0) {
        task_refuse(module, "type", type);
    }
}

static const char *keep(embedder *e, llm_slice text) {
    return twi_arena_string(&e->arena, task_string(text), llm_length(text));
}

static void read_prompts(embedder *e, tnw_folder *folder) {
    task_config config = task_read_config(folder, "config_sentence_transformers.json", false);
    task_expect(config, "model_type", "SentenceTransformer");
    e->kept_width = task_integer(config, "truncate_dim", 0, 1, EMBED_WIDEST);
    const char *usual = task_text(config, "default_prompt_name", NULL);
    const llm_node *prompts = task_member(config, "prompts", LLM_NODE_OBJECT);
    for (const llm_node *node = prompts ? prompts->first : NULL; node; node = node->next) {
        embed_prompt prompt = {keep(e, node->key), keep(e, node->text)};
        if (node->kind != LLM_NODE_STRING && node->kind != LLM_NODE_NULL)
            task_malformed(config, "prompts");
        if (!prompt.name || !prompt.text || !TWI_PUSH(e->prompts, prompt))
            task_fail(folder, TNW_ERROR_MEMORY, "%s", twi_no_memory.message);
        if (usual && llm_equals(node->key, usual))
            e->default_prompt = prompt.text;
    }
    if (usual && !e->default_prompt)
        task_malformed(config, "default_prompt_name");
}

bool embed_read_modules(embedder *e, tnw_folder *folder) {
    task_config list = task_read_config(folder, "modules.json", false);
    const llm_node *items = task_member(list, "items", LLM_NODE_ARRAY);
    int place = 0;
    for (const llm_node *node = items ? items->first : NULL; node; node = node->next)
        read_module(e, (task_config){folder, list.file, node}, place++);
    if (list.node && !e->pooling_count)
        task_fail(folder, TNW_ERROR_UNSUPPORTED, "modules.json has no Pooling module");
    read_prompts(e, folder);
    return list.node != NULL;
}
