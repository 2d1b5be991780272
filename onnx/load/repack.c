/* Moves the weights of MatMulNBits into the core's block formats, whose products are many times
 * faster than one that unpacks as it goes. The node then reads new slots, and the old ones go. */
#include "onnx/load/load.h"
#include "onnx/ops/quantized/quantized.h"

#include <string.h>

enum { BYTES, SCALES, ZEROS, PARTS, GROUPS = PARTS }; /* the node's inputs after the first */

/* It belongs to the slot of its bytes, and serves every node that reads those in the same way. */
typedef struct onnx_repack {
    onnx_nbits weights;
    onnx_slot *parts[PARTS];
    onnx_slot *blocks, *shifts;
} onnx_repack;

static onnx_slot *part_of(const onnx_node *node, int part) {
    return part + 1 < node->in.count ? node->in.items[part + 1] : NULL;
}

static onnx_value *fixed_value(const onnx_slot *slot) {
    return slot && slot->constant && !slot->port ? slot->constant->value : NULL;
}

static onnx_slot *slot_like(tnw_onnx *model, const onnx_slot *like) {
    onnx_slot *slot = onnx_reader_new(&model->reader, 1, sizeof *slot);
    if (slot)
        *slot = (onnx_slot){like->name, model->slots.count, like->graph};
    if (slot && !TWI_PUSH(model->slots, slot))
        twi_out_of_memory(&model->reader.error);
    return slot;
}

static onnx_repack *new_repack(tnw_onnx *model, const onnx_node *node, const onnx_nbits *weights) {
    onnx_repack *repack = onnx_reader_new(&model->reader, 1, sizeof *repack);
    if (!repack)
        return NULL;
    repack->weights = *weights;
    for (int i = 0; i < PARTS; i++)
        if ((repack->parts[i] = part_of(node, i)) != NULL)
            repack->parts[i]->repacks++;
    repack->blocks = slot_like(model, part_of(node, BYTES));
    if (weights->zeros && !onnx_nbits_format_has_zeros(weights))
        repack->shifts = slot_like(model, part_of(node, BYTES));
    return repack;
}

void onnx_plan_repack(tnw_onnx *model, onnx_node *node) {
    if (!node->op || model->reader.unsupported.count ||
        strcmp(node->op->name, "com.microsoft.MatMulNBits") != 0)
        return;
    onnx_nbits w = onnx_nbits_of(&(onnx_call){NULL, node});
    w.bytes = fixed_value(part_of(node, BYTES));
    w.scales = fixed_value(part_of(node, SCALES));
    w.zeros = fixed_value(part_of(node, ZEROS));
    if (!w.bytes || !w.scales || (!w.zeros && part_of(node, ZEROS)) || part_of(node, GROUPS) ||
        !onnx_nbits_has_format(&w))
        return;
    onnx_repack **repack = &part_of(node, BYTES)->repack;
    *repack = *repack ? *repack : new_repack(model, node, &w);
    const onnx_nbits *first = *repack ? &(*repack)->weights : NULL;
    if (!first || first->n != w.n || first->bits != w.bits || first->block != w.block ||
        first->scales != w.scales || first->zeros != w.zeros)
        return;
    node->in.items[1 + BYTES] = (*repack)->blocks;
    node->in.items[1 + SCALES] = NULL;
    if (w.zeros)
        node->in.items[1 + ZEROS] = (*repack)->shifts;
}

static void fill(tnw_onnx *model, onnx_slot *slot, tnw_tensor *t) {
    onnx_shape shape = onnx_shape_of(t);
    tnw_status status = tnw_eval(&t, 1);
    if (model->reader.error.code)
        return;
    if (status != TNW_OK)
        twi_fail(&model->reader.error, status, "%s", tnw_last_error(model->ctx));
    else if ((slot->folded = onnx_value_new(ONNX_FLOAT, &shape)) != NULL)
        slot->folded->tensor = tnw_retain(t);
    else
        twi_out_of_memory(&model->reader.error);
}

/* Each part goes as soon as it can, so that the device never holds the model twice. */
static void repack_weights(tnw_onnx *model, const onnx_repack *repack) {
    onnx_call call = {model->ctx};
    tnw_scope scope = tnw_scope_begin(model->ctx);
    fill(model, repack->blocks, onnx_nbits_blocks(&call, &repack->weights));
    if (repack->shifts)
        fill(model, repack->shifts, onnx_nbits_shifts(&call, &repack->weights));
    tnw_scope_end(scope);
    for (int i = 0; i < PARTS; i++) {
        onnx_slot *part = repack->parts[i];
        if (part && !--part->repacks && !part->used) {
            onnx_value_release(part->constant->value);
            part->constant->value = NULL;
        }
    }
}

void onnx_repack_weights(tnw_onnx *model) {
    for (size_t i = 0; i < model->slots.count && !model->reader.error.code; i++) {
        const onnx_repack *repack = model->slots.items[i]->repack;
        if (repack && repack->blocks->used)
            repack_weights(model, repack);
    }
}
