/* Attention's three projections of one input become one wider product, which fills a device better
 * and takes a third of the dispatches. The weights are joined by a node, so that folding stores the
 * result and a run can still replace them. They then become views of it, and take no more memory.
 */
#include "onnx/load/load.h"
#include "onnx/ops/tables.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS = 3 };

typedef struct group {
    int count;
    onnx_node *products[PARTS];
    onnx_node *sums[PARTS]; /* that add a bias; NULL if there is none */
} group;

typedef struct usage {
    int readers;
    onnx_node *reader; /* the last */
    group *group;      /* that is being gathered for this input */
} usage;

typedef struct joiner {
    tnw_onnx *model;
    usage *uses; /* for each slot */
    TWI_VECTOR(onnx_node *) nodes;
} joiner;

static bool is_op(const onnx_node *node, const char *name) { return !strcmp(node->op->name, name); }

/* NULL unless it is a float weight of that rank, which nothing else reads. */
static const onnx_value *own_weight(const joiner *j, const onnx_slot *slot, int rank) {
    const onnx_value *value = slot->constant ? slot->constant->value : NULL;
    return value && value->tensor && !value->numbers && value->refs == 1 &&
                   onnx_is_float(value->type) && value->shape.rank == rank &&
                   j->uses[slot->index].readers == 1
               ? value
               : NULL;
}

static onnx_slot *bias_of(const onnx_node *sum, const onnx_node *product) {
    return sum->in.items[sum->in.items[0] == product->out.items[0]];
}

static onnx_node *bias_sum(const joiner *j, const onnx_node *product, const onnx_value *weight) {
    const usage *use = &j->uses[product->out.items[0]->index];
    if (use->readers != 1 || !use->reader || !is_op(use->reader, "Add"))
        return NULL;
    const onnx_value *bias = own_weight(j, bias_of(use->reader, product), 1);
    return bias && bias->type == weight->type && bias->count == weight->shape.size[1] ? use->reader
                                                                                      : NULL;
}

/* ---- New nodes. After a failure they are NULL. ---- */

static void add_list(joiner *j, onnx_node *node, const char *name, char kind, int64_t number) {
    onnx_attribute *a = onnx_reader_new(&j->model->reader, 1, sizeof *a);
    int64_t *ints = onnx_reader_new(&j->model->reader, 1, sizeof *ints);
    if (!ints)
        return;
    *ints = number;
    *a = (onnx_attribute){.name = name, .kind = kind, .count = 1, .ints = ints};
    ONNX_APPEND(node->attributes, a);
}

static void become(joiner *j, onnx_node *node, const char *op, onnx_slot *const *inputs,
                   int count) {
    bool known;
    node->op = onnx_find_op(op, ONNX_NEWEST_OPSET, &known);
    node->in = node->reads = onnx_new_slots(j->model, count);
    for (int i = 0; i < node->in.count; i++)
        node->in.items[i] = inputs[i];
}

static onnx_slot *add_node(joiner *j, const onnx_node *like, const char *op,
                           onnx_slot *const *inputs, int count) {
    tnw_onnx *model = j->model;
    onnx_node *node = onnx_reader_new(&model->reader, 1, sizeof *node);
    onnx_slot *slot = onnx_reader_new(&model->reader, 1, sizeof *slot);
    onnx_slots out = onnx_new_slots(model, 1);
    if (!out.count)
        return NULL;
    *node = (onnx_node){.name = like->name, .opset = like->opset, .out = out};
    *slot = (onnx_slot){like->name, model->slots.count, &model->graph, node};
    out.items[0] = slot;
    become(j, node, op, inputs, count);
    if (is_op(node, "Concat"))
        add_list(j, node, "axis", 'i', -1);
    if (!TWI_PUSH(model->slots, slot) || !TWI_PUSH(model->nodes, node) || !TWI_PUSH(j->nodes, node))
        twi_out_of_memory(&model->reader.error);
    return slot;
}

static void join_group(joiner *j, const group *g) {
    const onnx_node *first = g->products[0];
    onnx_slot *weights[PARTS], *biases[PARTS];
    for (int i = 0; i < PARTS; i++) {
        weights[i] = g->products[i]->in.items[1];
        biases[i] = g->sums[i] ? bias_of(g->sums[i], g->products[i]) : NULL;
    }
    onnx_slot *joined = add_node(j, first, "Concat", weights, PARTS);
    onnx_slot *y = add_node(j, first, "MatMul", (onnx_slot *[]){first->in.items[0], joined}, 2);
    if (biases[0] && biases[1] && biases[2])
        y = add_node(j, first, "Add",
                     (onnx_slot *[]){y, add_node(j, first, "Concat", biases, PARTS)}, 2);
    int64_t start = 0;
    for (int i = 0; i < PARTS && !j->model->reader.error.code; i++) {
        onnx_node *node = is_op(y->producer, "Add") ? g->sums[i] : g->products[i];
        become(j, node, "Slice", &y, 1);
        add_list(j, node, "axes", 'I', -1);
        add_list(j, node, "starts", 'I', start);
        add_list(j, node, "ends", 'I', start += weights[i]->constant->value->shape.size[1]);
        joined->producer->joins_weights = true;
    }
}

/* ---- Finding them ---- */

static void count_readers(joiner *j, onnx_slots slots, onnx_node *reader) {
    for (int i = 0; i < slots.count; i++) {
        usage *use = slots.items[i] ? &j->uses[slots.items[i]->index] : NULL;
        if (use)
            *use = (usage){use->readers + 1, reader};
    }
}

static bool suits(const group *g, const onnx_value *weight) {
    const onnx_value *first = g->products[0]->in.items[1]->constant->value;
    return first->type == weight->type && first->shape.size[0] == weight->shape.size[0] &&
           tnw_tensor_dtype(first->tensor) == tnw_tensor_dtype(weight->tensor);
}

static void meet_product(joiner *j, onnx_node *node) {
    const onnx_value *weight = own_weight(j, node->in.items[1], 2);
    group **g = &j->uses[node->in.items[0]->index].group;
    if (!weight || (!*g && !(*g = onnx_reader_new(&j->model->reader, 1, sizeof **g))))
        return;
    if ((*g)->count && !suits(*g, weight))
        return;
    (*g)->products[(*g)->count] = node;
    (*g)->sums[(*g)->count++] = bias_sum(j, node, weight);
    if ((*g)->count == PARTS) {
        join_group(j, *g);
        (*g)->count = 0;
    }
}

static void replace_nodes(joiner *j, onnx_graph *graph) {
    onnx_node **nodes =
        (onnx_node **)onnx_reader_new(&j->model->reader, j->nodes.count, sizeof *nodes);
    if (!nodes)
        return;
    for (size_t i = 0; i < j->nodes.count; i++)
        (nodes[i] = j->nodes.items[i])->visit = 0;
    graph->nodes = nodes;
    graph->node_count = (int)j->nodes.count;
    onnx_sort(j->model, graph);
}

void onnx_join_projections(tnw_onnx *model) {
    onnx_graph *graph = &model->graph;
    joiner j = {model, calloc(model->slots.count + 1, sizeof(usage))};
    if (!j.uses || !TWI_RESERVE(j.nodes, (size_t)graph->node_count + 1))
        twi_out_of_memory(&model->reader.error);
    for (int i = 0; i < graph->node_count && !model->reader.error.code; i++)
        count_readers(&j, graph->nodes[i]->reads, j.nodes.items[j.nodes.count++] = graph->nodes[i]);
    if (!model->reader.error.code)
        count_readers(&j, graph->outputs, NULL);
    for (int i = 0; i < graph->node_count && !model->reader.error.code; i++)
        if (is_op(graph->nodes[i], "MatMul"))
            meet_product(&j, graph->nodes[i]);
    if (j.nodes.count > (size_t)graph->node_count)
        replace_nodes(&j, graph);
    free(j.uses);
    free((void *)j.nodes.items);
}

static void view_parts(tnw_onnx *model, const onnx_node *node) {
    tnw_tensor *whole = node->out.items[0]->folded->tensor;
    tnw_scope scope = tnw_scope_begin(model->ctx);
    int64_t start = 0;
    for (int i = 0; i < PARTS; i++) {
        onnx_value *part = node->in.items[i]->constant->value;
        tnw_tensor *view = tnw_slice(whole, 1, start, start + part->shape.size[1], 1);
        start += part->shape.size[1];
        if (tnw_tensor_status(view) != TNW_OK)
            continue; /* It keeps its own copy. */
        tnw_release(part->tensor);
        part->tensor = tnw_retain(view);
    }
    tnw_scope_end(scope);
}

void onnx_share_projections(tnw_onnx *model) {
    for (int i = 0; i < model->graph.node_count; i++) {
        const onnx_node *node = model->graph.nodes[i];
        if (node->joins_weights && node->out.items[0]->folded)
            view_parts(model, node);
    }
}
