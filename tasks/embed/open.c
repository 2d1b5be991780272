/* Opening an embedder: its files, and what its model takes and gives. */
#include "base/strings/quote.h"
#include "tasks/embed/embedder.h"

#include <stdlib.h>

/* Dynamic quantisation takes one scale for a whole batch, and so mixes its texts. */
static bool mixes_rows(const tnw_onnx_info *info) {
    for (int i = 0; i < info->op_count; i++)
        if (strstr(info->ops[i].name, "DynamicQuantize"))
            return true;
    return false;
}

static void find_inputs(embedder *e, tnw_folder *folder, const tnw_onnx_info *info) {
    static const char *const names[EMBED_INPUTS] = {"input_ids", "attention_mask", "token_type_ids",
                                                    "position_ids"};
    for (const tnw_onnx_port *port = info->inputs; port < info->inputs + info->input_count;
         port++) {
        int i = 0;
        while (i < EMBED_INPUTS && strcmp(port->name, names[i]) != 0)
            i++;
        if (i == EMBED_INPUTS || (port->rank == 2 && port->shape[0] > 1)) {
            task_fail(folder, TNW_ERROR_UNSUPPORTED, "the model's input %s is not supported%s",
                      twi_quote(port->name).text, i < EMBED_INPUTS ? " with a fixed batch" : "");
            return;
        }
        e->inputs[i] = names[i];
        e->runs_alone |= port->rank == 2 && port->shape[0] == 1;
        if (port->rank == 2 && port->shape[1] > 0)
            e->fixed_length = (int)twi_min(port->shape[1], EMBED_LONGEST);
    }
    if (!e->inputs[EMBED_IDS] || (e->fixed_length && !e->inputs[EMBED_MASK]))
        task_fail(folder, TNW_ERROR_UNSUPPORTED, "the model has no input %s",
                  names[e->inputs[EMBED_IDS] ? EMBED_MASK : EMBED_IDS]);
    e->runs_alone |= !e->inputs[EMBED_MASK] || mixes_rows(info);
}

/* A model's own pooling serves only where there are no tokens to pool, and no files ask for any. */
static void find_output(embedder *e, tnw_folder *folder, const tnw_onnx_info *info) {
    static const char *const names[] = {"token_embeddings", "last_hidden_state",
                                        "sentence_embedding"};
    enum { POOLED = 2 };
    int i = 0;
    while (i < POOLED + !e->pooling_count &&
           (e->output = task_port(info->outputs, info->output_count, names[i])) < 0)
        i++;
    if (e->output < 0) {
        task_fail(folder, TNW_ERROR_UNSUPPORTED, "the model has no output %s or %s", names[0],
                  names[1]);
        return;
    }
    if (i != POOLED && !e->pooling_count)
        e->poolings[e->pooling_count++] = EMBED_MEAN;
    const tnw_onnx_port *port = &info->outputs[e->output];
    if (port->rank > 0 && port->shape[port->rank - 1] > 0)
        e->hidden = (int)twi_min(port->shape[port->rank - 1], EMBED_WIDEST);
}

static void find_max_length(embedder *e, task_config config) {
    int64_t longest = e->info.max_length;
    if (!longest) {
        int positions = task_integer(config, "max_position_embeddings", -1, -1, INT32_MAX);
        int stated = tnw_tokenizer_describe(e->tokenizer)->max_length;
        longest = twi_min(stated ? stated : EMBED_LONGEST, positions > 0 ? positions : INT32_MAX);
    }
    e->info.max_length =
        (int32_t)twi_min(longest, e->fixed_length ? e->fixed_length : EMBED_LONGEST);
}

/* Building the modules on no rows checks their shapes. */
static void find_width(embedder *e, task_config config) {
    static const char *const keys[] = {"hidden_size", "d_model", "dim", "n_embd"};
    for (size_t i = 0; i < TWI_COUNT(keys) && !e->hidden; i++)
        e->hidden = task_integer(config, keys[i], 0, 1, EMBED_WIDEST);
    if (!e->hidden)
        task_fail(config.folder, TNW_ERROR_FORMAT, "config.json has no hidden_size");
    int64_t pooled = e->hidden * twi_max(e->pooling_count, 1);
    tnw_tensor *x =
        embed_apply_modules(e, tnw_zeros(e->base.ctx, TNW_F32, TNW_SHAPE(0, pooled)), 0);
    if (tnw_tensor_status(x) != TNW_OK)
        task_fail(config.folder, TNW_ERROR_FORMAT, "a Dense module: %s", tnw_tensor_error(x));
    e->info.width = (int32_t)tnw_dim(x, 1);
    e->info.normalizes =
        e->module_count && !e->modules[e->module_count - 1].weight && !e->kept_width;
}

static void open_embedder(tnw_task *task, tnw_folder *folder, const void *options) {
    (void)options;
    embedder *e = (embedder *)task;
    task_config config = task_read_config(folder, "config.json", true);
    e->tokenizer = task_tokenizer(folder);
    if (!embed_read_modules(e, folder))
        e->module_count = 1; /* Normalize */
    if (!(e->model = task_model(folder, "model", true)))
        return;
    find_inputs(e, folder, tnw_onnx_describe(e->model));
    find_output(e, folder, tnw_onnx_describe(e->model));
    find_max_length(e, config);
    find_width(e, config);
}

static void clear_embedder(tnw_task *task) {
    embedder *e = (embedder *)task;
    for (int i = 0; i < e->module_count; i++) {
        tnw_release(e->modules[i].weight);
        tnw_release(e->modules[i].bias);
    }
    tnw_onnx_close(e->model);
    tnw_tokenizer_close(e->tokenizer);
    free(e->prompts.items);
    twi_arena_free(&e->arena);
}

const task_kind embed_kind = {"an embedder", sizeof(embedder), open_embedder, clear_embedder};

tnw_task *tnw_embedder_open(tnw_folder *folder) { return task_open(&embed_kind, folder, NULL); }

const tnw_embedder_info *tnw_embedder_describe(const tnw_task *task) {
    bool is_open = tnw_task_status(task) == TNW_OK && task->kind == &embed_kind;
    return is_open ? &((const embedder *)task)->info : NULL;
}
