/* Tells the constants that shape a run, which stay on the host, from the weights. */
#include "onnx/load/load.h"

#include <string.h>

static bool any_on_host(onnx_slots slots) {
    for (int i = 0; i < slots.count; i++)
        if (slots.items[i] && slots.items[i]->on_host)
            return true;
    return false;
}

static void need(onnx_slots slots, int index) {
    if (index >= 0 && index < slots.count && slots.items[index])
        slots.items[index]->on_host = true;
}

static void find_needs(const onnx_graph *graph);

/* A Loop's body has its condition before the values that it passes on, and the count before that.
 */
static void find_needs_inside(const onnx_node *node, const onnx_graph *body) {
    bool is_loop = node->op && !strcmp(node->op->name, "Loop");
    if (is_loop)
        need(body->outputs, 0);
    for (int i = 0; i < node->out.count; i++)
        if (node->out.items[i] && node->out.items[i]->on_host)
            need(body->outputs, i + is_loop);
    find_needs(body);
    for (int i = 1; is_loop && i < body->inputs.count; i++)
        if (body->inputs.items[i]->on_host)
            need(node->in, i);
}

/* A need that this misses costs only a pause. */
static void find_needs(const onnx_graph *graph) {
    for (int n = graph->node_count; n-- > 0;) {
        const onnx_node *node = graph->nodes[n];
        unsigned flags = node->op ? node->op->flags : 0, host = node->op ? node->op->host : 0;
        bool passes = flags & ONNX_HOSTED && !(flags & ONNX_SHAPE_ONLY) && any_on_host(node->out);
        for (int i = 0; i < node->in.count; i++)
            if (passes || (i < 32 && host & ONNX_INPUT(i)))
                need(node->in, i);
        ONNX_EACH (onnx_attribute, a, node->attributes) {
            if (a->graph)
                find_needs_inside(node, a->graph);
        }
    }
}

void onnx_find_host_needs(tnw_onnx *model) { find_needs(&model->graph); }

/* Exporters store their own numbers as initializers too, but those are no learnt weights: they have
 * no axes, or one element that scales or is an exponent. */
static void mark_learnt(tnw_onnx *model) {
    static const char *const scalings[] = {"Mul", "Div", "Pow", "Where"};
    for (size_t n = 0; n < model->nodes.count; n++) {
        const onnx_node *node = model->nodes.items[n];
        bool scales = false;
        for (size_t i = 0; node->op && i < TWI_COUNT(scalings); i++)
            scales |= !strcmp(node->op->name, scalings[i]);
        for (int i = 0; !scales && i < node->in.count; i++)
            if (node->in.items[i])
                node->in.items[i]->mark = model;
    }
}

static bool is_weight(const tnw_onnx *model, const onnx_slot *slot) {
    const onnx_value *value = slot->constant ? slot->constant->value : NULL;
    return value && slot->graph == &model->graph && slot->constant->name == slot->name &&
           slot->used && !slot->repacks && onnx_is_float(value->type) && value->shape.rank &&
           value->count && (value->count > 1 || slot->mark == model) &&
           (!slot->on_host || value->count > ONNX_SMALL);
}

void onnx_find_weights(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    tnw_onnx_port *ports = onnx_reader_new(r, (size_t)r->graph.initializers.count, sizeof *ports);
    mark_learnt(model);
    for (size_t i = 0; ports && i < model->slots.count; i++) {
        onnx_slot *slot = model->slots.items[i];
        if (!is_weight(model, slot))
            continue;
        const onnx_type_info *info = onnx_type_of(slot->constant->type);
        onnx_shape *shape = onnx_reader_new(r, 1, sizeof *shape);
        if (!shape)
            return;
        *shape = slot->constant->value->shape;
        static const char *const no_symbols[TNW_MAX_RANK];
        ports[model->info.weight_count++] = (tnw_onnx_port){slot->name,  info->name,  info->dtype,
                                                            shape->rank, shape->size, no_symbols};
        slot->replaceable = true;
        if (!twi_map_put(&model->by_name, slot->name, strlen(slot->name), slot))
            twi_out_of_memory(&r->error);
    }
    model->info.weights = ports;
}

static onnx_value *weight_at(const tnw_onnx *model, int index) {
    const char *name = model->info.weights[index].name;
    return ((onnx_slot *)twi_map_get(&model->by_name, name, strlen(name)))->constant->value;
}

/* A weight that the host knew would take part in its arithmetic, which no gradient follows. */
void onnx_upload_weights(tnw_onnx *model) {
    for (int i = 0; i < model->info.weight_count && !model->reader.error.code; i++)
        if (onnx_value_upload(model->ctx, weight_at(model, i), &model->reader.error) == TNW_OK)
            onnx_value_forget(weight_at(model, i));
    for (size_t i = 0; i < model->slots.count; i++) {
        const onnx_slot *slot = model->slots.items[i];
        bool is_initializer = slot->constant && slot->constant->name == slot->name;
        if (is_initializer && !slot->used && !slot->port && slot->graph == &model->graph) {
            onnx_value_release(slot->constant->value);
            slot->constant->value = NULL;
        }
    }
}

void onnx_publish_weights(tnw_onnx *model) {
    for (int i = 0; i < model->info.weight_count; i++) {
        tnw_onnx_port *port = (tnw_onnx_port *)&model->info.weights[i];
        port->tensor = weight_at(model, i)->tensor;
        port->dtype = tnw_tensor_dtype(port->tensor);
    }
}
