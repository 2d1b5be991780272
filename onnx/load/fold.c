/* Works out once what depends on constants alone. */
#include "onnx/load/load.h"
#include "onnx/run/job.h"

#include <stdlib.h>

enum { MOST_HOST_NUMBERS = 1 << 23, SLACK_BYTES = 4096 };

typedef struct folder {
    tnw_onnx *model;
    tnw_onnx_job *job;
    int64_t *source_bytes; /* for each slot, of the stored tensors that it is made from */
    int64_t host_numbers;
} folder;

static int64_t bytes_of(const onnx_value *value) {
    return value->tensor ? (int64_t)tnw_nbytes(value->tensor) : value->count * 4;
}

static bool can_run(const onnx_node *node, const folder *f) {
    if (node->op->flags & ONNX_VARIES || f->host_numbers > MOST_HOST_NUMBERS)
        return false;
    for (int i = 0; i < node->in.count; i++)
        if (node->in.items[i] && !onnx_job_value(f->job, node->in.items[i]))
            return false;
    return true;
}

/* A node that fails here is left to the run, which reports it if it gets that far. */
static void try_node(folder *f, onnx_node *node) {
    if (!can_run(node, f) || !onnx_job_run_node(f->job, node))
        return;
    int64_t bytes = 0;
    bool replaceable = false;
    for (int i = 0; i < node->in.count; i++) {
        const onnx_slot *slot = node->in.items[i];
        if (!slot)
            continue;
        bytes += slot->constant ? bytes_of(slot->constant->value) : f->source_bytes[slot->index];
        bytes = twi_min(bytes, INT64_MAX / 8);
        replaceable |= slot->replaceable;
    }
    node->folded = true;
    for (int i = 0; i < node->out.count; i++) {
        onnx_slot *slot = node->out.items[i];
        if (!slot)
            continue;
        const onnx_value *value = onnx_job_value(f->job, slot);
        f->host_numbers += value->numbers || value->items ? value->count : 0;
        f->source_bytes[slot->index] = bytes;
        slot->replaceable = replaceable;
    }
}

/* Views and dequantised weights stay lazy, so that weights are stored once, in their small form. */
static bool is_worth_keeping(const folder *f, const onnx_node *node, const onnx_slot *slot) {
    const onnx_value *value = onnx_job_value(f->job, slot);
    if (value->kind != ONNX_TENSOR || value->numbers)
        return value->kind == ONNX_TENSOR;
    return bytes_of(value) <= SLACK_BYTES ||
           (!(node->op->flags & ONNX_LAZY) && bytes_of(value) <= 2 * f->source_bytes[slot->index]);
}

static void mark_needed(folder *f, onnx_slots slots) {
    for (int i = 0; i < slots.count; i++)
        if (slots.items[i])
            slots.items[i]->mark = f;
}

/* Keeps the results that a node which still runs needs, or else has this one run too. */
static void keep_results(folder *f, onnx_node *node) {
    for (int i = 0; node->folded && i < node->out.count; i++) {
        const onnx_slot *slot = node->out.items[i];
        node->folded = !slot || slot->mark != f || is_worth_keeping(f, node, slot);
    }
    for (int i = 0; node->folded && i < node->out.count; i++) {
        onnx_slot *slot = node->out.items[i];
        if (slot && slot->mark == f)
            slot->folded = onnx_value_retain(onnx_job_value(f->job, slot));
    }
    if (!node->folded)
        mark_needed(f, node->reads);
}

/* Together, so that their shaders compile together. */
static void evaluate_kept(tnw_onnx *model) {
    TWI_VECTOR(tnw_tensor *) kept = {0};
    bool listed = true;
    for (size_t i = 0; i < model->slots.count && listed; i++) {
        const onnx_value *value = model->slots.items[i]->folded;
        listed = !value || value->numbers || TWI_PUSH(kept, value->tensor);
    }
    tnw_status status = listed && kept.count ? tnw_eval(kept.items, (int)kept.count) : TNW_OK;
    if (!listed)
        twi_out_of_memory(&model->reader.error);
    else if (status != TNW_OK)
        twi_fail(&model->reader.error, status, "%s", tnw_last_error(model->ctx));
    free((void *)kept.items);
}

void onnx_fold(tnw_onnx *model) {
    onnx_graph *graph = &model->graph;
    folder f = {model, onnx_job_new(model), calloc(model->slots.count + 1, sizeof(int64_t))};
    if (f.job && f.source_bytes) {
        for (int i = 0; i < graph->node_count; i++)
            try_node(&f, graph->nodes[i]);
        for (size_t i = 0; i < model->slots.count; i++)
            model->slots.items[i]->mark = NULL;
        mark_needed(&f, graph->outputs);
        for (int i = graph->node_count; i-- > 0;)
            keep_results(&f, graph->nodes[i]);
    } else {
        twi_out_of_memory(&model->reader.error);
    }
    onnx_job_free(f.job);
    free(f.source_bytes);
    if (!model->reader.error.code)
        evaluate_kept(model);
}
