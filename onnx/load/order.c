/* The order in which nodes run, and how long their results live. */
#include "base/strings/quote.h"
#include "onnx/load/load.h"

#include <stdlib.h>

enum { PLACED = -1 }; /* Before that, a node's `visit` is 1 more than the reads that it has met. */

/* Depth first, with a stack of its own, as a chain of nodes can be long. */
static void place(onnx_reader *r, onnx_graph *graph, onnx_node *root, onnx_node **stack,
                  onnx_node **sorted, int *count) {
    int depth = 0;
    if (root->visit != PLACED) {
        root->visit = 1;
        stack[depth++] = root;
    }
    while (depth) {
        onnx_node *node = stack[depth - 1];
        if (node->visit > node->reads.count) {
            node->visit = PLACED;
            sorted[(*count)++] = stack[--depth];
            continue;
        }
        const onnx_slot *slot = node->reads.items[node->visit++ - 1];
        if (!slot || slot->graph != graph || !slot->producer || slot->producer->visit == PLACED)
            continue;
        if (slot->producer->visit) {
            twi_fail(&r->error, TNW_ERROR_FORMAT, "the value %s depends on itself",
                     twi_quote(slot->name).text);
            return;
        }
        slot->producer->visit = 1;
        stack[depth++] = slot->producer;
    }
}

void onnx_sort(tnw_onnx *model, onnx_graph *graph) {
    onnx_reader *r = &model->reader;
    size_t size = (size_t)graph->node_count;
    onnx_node **sorted = (onnx_node **)onnx_reader_new(r, size, sizeof(onnx_node *));
    onnx_node **stack = (onnx_node **)onnx_reader_new(r, size, sizeof(onnx_node *));
    int count = 0;
    for (size_t i = 0; i < size && !r->error.code; i++)
        place(r, graph, graph->nodes[i], stack, sorted, &count);
    if (!r->error.code)
        graph->nodes = sorted;
}

static void schedule_graph(tnw_onnx *model, onnx_graph *graph);

/* Leaves out the outputs that nothing reads, and says whether any is left. */
static bool trim_outputs(onnx_node *node) {
    bool any = false;
    for (int i = 0; i < node->out.count; i++) {
        if (node->out.items[i] && !node->out.items[i]->used)
            node->out.items[i] = NULL;
        any |= node->out.items[i] != NULL;
    }
    return any;
}

static void note_last_reads(tnw_onnx *model, const onnx_graph *graph, onnx_node *node) {
    onnx_slots room = onnx_new_slots(model, node->reads.count);
    node->dead = (onnx_slots){0, room.items};
    for (int i = 0; i < room.count; i++) {
        onnx_slot *slot = node->reads.items[i];
        if (slot && !slot->used && slot->graph == graph) {
            slot->used = true;
            room.items[node->dead.count++] = slot;
        }
    }
    ONNX_EACH (onnx_attribute, a, node->attributes) {
        if (a->graph)
            schedule_graph(model, a->graph);
    }
}

static void schedule_graph(tnw_onnx *model, onnx_graph *graph) {
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i]->used |= graph->outputs.items[i]->graph == graph;
    int first = graph->node_count;
    for (int i = graph->node_count; i-- > 0;) {
        onnx_node *node = graph->nodes[i];
        if (!trim_outputs(node))
            continue;
        note_last_reads(model, graph, node);
        graph->nodes[--first] = node;
    }
    graph->nodes += first;
    graph->node_count -= first;
}

void onnx_schedule(tnw_onnx *model) {
    for (size_t i = 0; i < model->slots.count; i++)
        model->slots.items[i]->used = false;
    schedule_graph(model, &model->graph);
}
