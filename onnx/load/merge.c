/* Exporters repeat work, such as a mask for each layer or a NonZero for each use. A node that does
 * just what an earlier one of the main graph did becomes an Identity of that one's result. */
#include "onnx/load/load.h"
#include "onnx/ops/tables.h"

#include <string.h>

enum { MOST_INPUTS = 8, MOST_NUMBERS = 8, MOST_KEY_BYTES = 1024 };

static void add_word(twi_text *key, int64_t word) {
    twi_text_append(key, (const char *)&word, sizeof word);
}

/* Small constants count by their contents, as each use tends to have a copy. */
static void add_input(twi_text *key, const onnx_slot *slot) {
    slot = slot && slot->mark ? slot->mark : slot;
    const onnx_value *value = slot && !slot->replaceable ? onnx_slot_constant(slot) : NULL;
    if (!value || !value->numbers || value->count > MOST_NUMBERS) {
        add_word(key, slot ? (int64_t)slot->index : -1);
        return;
    }
    add_word(key, -1 - (int64_t)value->type);
    add_word(key, value->shape.rank);
    twi_text_append(key, (const char *)value->shape.size, (size_t)value->shape.rank * 8);
    twi_text_append(key, (const char *)value->numbers, (size_t)value->count * 8);
}

/* False if the node is not one to merge. */
static bool make_key(twi_text *key, const onnx_node *node) {
    if (node->folded || node->op->flags & ONNX_VARIES || node->out.count != 1 ||
        node->in.count > MOST_INPUTS)
        return false;
    key->length = 0;
    add_word(key, (intptr_t)node->op);
    add_word(key, node->opset);
    add_word(key, node->in.count);
    for (int i = 0; i < node->in.count; i++)
        add_input(key, node->in.items[i]);
    ONNX_EACH (onnx_attribute, a, node->attributes) {
        if ((!a->ints && !a->reals) || a->count > MOST_NUMBERS)
            return false;
        twi_text_append(key, a->name, strlen(a->name) + 1);
        add_word(key, a->count);
        twi_text_append(key, a->ints ? (char *)a->ints : (char *)a->reals, (size_t)a->count * 8);
    }
    return !key->failed && key->length <= MOST_KEY_BYTES;
}

static void become_identity(tnw_onnx *model, onnx_node *node, onnx_slot *earlier) {
    onnx_slots in = onnx_new_slots(model, 1);
    bool known;
    if (!in.count)
        return;
    node->out.items[0]->mark = in.items[0] = earlier;
    earlier->on_host |= node->out.items[0]->on_host;
    node->op = onnx_find_op("Identity", ONNX_NEWEST_OPSET, &known);
    node->in = node->reads = in;
    node->attributes = (onnx_attributes){0};
}

/* A slot's mark is the earlier one that it equals. */
void onnx_merge(tnw_onnx *model) {
    twi_arena keys = {0};
    twi_map results = {0};
    twi_text key = {0};
    for (size_t i = 0; i < model->slots.count; i++)
        model->slots.items[i]->mark = NULL;
    for (int i = 0; i < model->graph.node_count && !model->reader.error.code; i++) {
        onnx_node *node = model->graph.nodes[i];
        if (!make_key(&key, node))
            continue;
        onnx_slot *earlier = twi_map_get(&results, key.chars, key.length);
        char *kept = earlier ? NULL : twi_arena_string(&keys, key.chars, key.length);
        if (earlier)
            become_identity(model, node, earlier);
        else if (!kept || !twi_map_put(&results, kept, key.length, node->out.items[0]))
            twi_out_of_memory(&model->reader.error);
    }
    twi_text_free(&key);
    twi_map_free(&results);
    twi_arena_free(&keys);
}
