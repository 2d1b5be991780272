/* From the file's messages to graphs over slots. A call of a local function becomes its nodes. */
#include "base/strings/quote.h"
#include "onnx/load/load.h"
#include "onnx/ops/tables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The names that a graph, or one call of a function, can see. */
typedef struct scope {
    const struct scope *outer;
    twi_map names;
    const onnx_opsets *opsets;
    const onnx_node *caller; /* of the function that this lies in, or NULL */
    const onnx_function_proto *function;
} scope;

typedef struct resolver {
    tnw_onnx *model;
    onnx_reader *r;
    twi_map functions;
    TWI_VECTOR(onnx_node *) pending; /* a stack: the nodes of the graphs that are being made */
    onnx_graph *graph;
    int depth;
} resolver;

/* Stands for a function's input that its caller leaves out. */
static onnx_slot absent;

static void resolve_nodes(resolver *v, scope *s, const onnx_graph_proto *source);
static void resolve_graph(resolver *v, const scope *outer, const onnx_graph_proto *source,
                          onnx_graph *graph);

static void refuse_name(resolver *v, const char *name, const char *fault) {
    if (!v->r->error.code)
        twi_fail(&v->r->error, TNW_ERROR_FORMAT, "the value %s %s", twi_quote(name).text, fault);
}

onnx_slots onnx_new_slots(tnw_onnx *model, int count) {
    void *items = onnx_reader_new(&model->reader, (size_t)count, sizeof(onnx_slot *));
    return (onnx_slots){items ? count : 0, (onnx_slot **)items};
}

/* ---- Names ---- */

static void bind(resolver *v, scope *s, const char *name, onnx_slot *slot) {
    if (!twi_map_put(&s->names, name, strlen(name), slot))
        twi_out_of_memory(&v->r->error);
}

static onnx_slot *declare(resolver *v, scope *s, const char *name) {
    if (*name && twi_map_get(&s->names, name, strlen(name)))
        refuse_name(v, name, "is defined twice");
    onnx_slot *slot = onnx_reader_new(v->r, 1, sizeof *slot);
    if (!slot)
        return NULL;
    *slot = (onnx_slot){name, v->model->slots.count, v->graph};
    if (!TWI_PUSH(v->model->slots, slot))
        twi_out_of_memory(&v->r->error);
    else if (*name)
        bind(v, s, name, slot);
    return slot;
}

static onnx_slot *look_up(resolver *v, const scope *s, const char *name) {
    for (; s && *name; s = s->outer) {
        onnx_slot *slot = twi_map_get(&s->names, name, strlen(name));
        if (slot)
            return slot == &absent ? NULL : slot;
    }
    if (*name)
        refuse_name(v, name, "is used, but nothing defines it");
    return NULL;
}

static onnx_slots look_up_all(resolver *v, const scope *s, onnx_names names) {
    onnx_slots slots = onnx_new_slots(v->model, names.count);
    for (int i = 0; i < slots.count; i++)
        slots.items[i] = look_up(v, s, names.items[i]);
    return slots;
}

/* ---- Nodes ---- */

const onnx_attribute *onnx_find_attribute(const onnx_attributes *attributes, const char *name) {
    ONNX_EACH (onnx_attribute, a, *attributes) {
        if (!strcmp(a->name, name))
            return a;
    }
    return NULL;
}

/* NULL if it refers to one that the function's caller leaves out, and that has no default. */
static const onnx_attribute *referred(const scope *s, const onnx_attribute *a) {
    if (!a->reference)
        return a;
    if (!s->caller)
        return NULL;
    const onnx_attribute *given = onnx_find_attribute(&s->caller->attributes, a->reference);
    given = given ? given : onnx_find_attribute(&s->function->defaults, a->reference);
    return given && !given->reference ? given : NULL;
}

static void copy_attributes(resolver *v, const scope *s, const onnx_node_proto *source,
                            onnx_node *node) {
    ONNX_EACH (onnx_attribute, a, source->attributes) {
        const onnx_attribute *value = referred(s, a);
        onnx_attribute *copy = value ? onnx_reader_new(v->r, 1, sizeof *copy) : NULL;
        if (!copy)
            continue;
        *copy = *value;
        copy->next = NULL;
        copy->name = a->name;
        ONNX_APPEND(node->attributes, copy);
    }
}

static void capture(onnx_node *node, const onnx_graph *graph, onnx_slots slots, onnx_slots *reads) {
    for (int i = 0; i < slots.count; i++) {
        onnx_slot *slot = slots.items[i];
        if (!slot || slot->graph == graph || slot->mark == (reads->items ? (void *)reads : node))
            continue;
        slot->mark = reads->items ? (void *)reads : node;
        if (reads->items)
            reads->items[reads->count] = slot;
        reads->count++;
    }
}

/* Adds the outer slots that the node's graphs use; or if `reads` has no items, counts them. */
static void capture_all(onnx_node *node, onnx_slots *reads) {
    ONNX_EACH (onnx_attribute, a, node->attributes) {
        for (int i = 0; a->graph && i < a->graph->node_count; i++)
            capture(node, a->graph, a->graph->nodes[i]->reads, reads);
        if (a->graph)
            capture(node, a->graph, a->graph->outputs, reads);
    }
}

static void resolve_subgraphs(resolver *v, const scope *s, onnx_node *node) {
    ONNX_EACH (onnx_attribute, a, node->attributes) {
        if (a->source && (a->graph = onnx_reader_new(v->r, 1, sizeof *a->graph)))
            resolve_graph(v, s, a->source, a->graph);
    }
    onnx_slots counted = {node->in.count};
    capture_all(node, &counted);
    node->reads =
        counted.count > node->in.count ? onnx_new_slots(v->model, counted.count) : node->in;
    if (node->reads.count <= node->in.count)
        return;
    memcpy((void *)node->reads.items, (void *)node->in.items,
           (size_t)node->in.count * sizeof(onnx_slot *));
    node->reads.count = node->in.count;
    capture_all(node, &node->reads);
}

static void add_node(resolver *v, onnx_node *node, const char *op) {
    if (v->r->error.code)
        return;
    for (int i = 0; i < node->out.count; i++)
        if (node->out.items[i])
            node->out.items[i]->producer = node;
    if (v->model->nodes.count == ONNX_MOST_NODES)
        twi_fail(&v->r->error, TNW_ERROR_UNSUPPORTED, "the model has over %d nodes",
                 ONNX_MOST_NODES);
    else if (!TWI_PUSH(v->model->nodes, node) || !TWI_PUSH(v->pending, node))
        twi_out_of_memory(&v->r->error);
    else
        onnx_check_node(v->model, node, op);
    onnx_plan_repack(v->model, node);
}

/* ---- Functions ---- */

static const char *function_key(resolver *v, const char *domain, const char *name,
                                const char *overload) {
    if (!*domain && !*overload)
        return name;
    size_t size = strlen(domain) + strlen(name) + strlen(overload) + 3;
    char *key = onnx_reader_new(v->r, size, 1);
    if (key)
        snprintf(key, size, "%s%s%s%s%s", domain, *domain ? "." : "", name, *overload ? ":" : "",
                 overload);
    return key ? key : "";
}

static bool descend(resolver *v) {
    if (++v->depth > ONNX_MOST_DEPTH && !v->r->error.code)
        twi_fail(&v->r->error, TNW_ERROR_UNSUPPORTED,
                 "graphs and function calls are nested over %d deep", ONNX_MOST_DEPTH);
    return !v->r->error.code;
}

static void pass_result(resolver *v, const onnx_node *call, onnx_slot *from, onnx_slot *to) {
    onnx_node *node = onnx_reader_new(v->r, 1, sizeof *node);
    onnx_slots in = onnx_new_slots(v->model, 1), out = onnx_new_slots(v->model, 1);
    if (v->r->error.code)
        return;
    in.items[0] = from;
    out.items[0] = to;
    *node = (onnx_node){NULL, call->name, ONNX_NEWEST_OPSET, in, out, in};
    add_node(v, node, "Identity");
}

static void check_call(resolver *v, const onnx_node *call, const onnx_function_proto *f) {
    if (call->in.count > f->inputs.count || call->out.count > f->outputs.count)
        twi_fail(&v->r->error, TNW_ERROR_FORMAT,
                 "a call of the function %s has too many inputs or outputs",
                 twi_quote(f->name).text);
    ONNX_EACH (onnx_attribute, a, call->attributes) {
        bool known = onnx_find_attribute(&f->defaults, a->name) != NULL;
        for (int i = 0; i < f->attribute_names.count && i < ONNX_MOST_ATTRIBUTES; i++)
            known |= !strcmp(f->attribute_names.items[i], a->name);
        if (!known || a->source)
            onnx_note_unsupported(v->r, "the attribute %s of the function %s",
                                  twi_quote(a->name).text, twi_quote(f->name).text);
    }
}

static void inline_call(resolver *v, const scope *outer, const onnx_node *call,
                        const onnx_function_proto *f) {
    scope s = {NULL, {0}, f->opsets.count ? &f->opsets : outer->opsets, call, f};
    check_call(v, call, f);
    v->r->records += f->inputs.count;
    if (descend(v)) {
        for (int i = 0; i < f->inputs.count; i++) {
            onnx_slot *given = i < call->in.count ? call->in.items[i] : NULL;
            bind(v, &s, f->inputs.items[i], given ? given : &absent);
        }
        resolve_nodes(v, &s, &f->body);
        for (int i = 0; i < call->out.count; i++)
            if (call->out.items[i])
                pass_result(v, call, look_up(v, &s, f->outputs.items[i]), call->out.items[i]);
    }
    v->depth--;
    twi_map_free(&s.names);
}

/* ---- Graphs ---- */

static int opset_of(const onnx_opsets *opsets, const char *domain) {
    int64_t version = 0;
    ONNX_EACH (onnx_opset, opset, *opsets) {
        if (!strcmp(opset->domain, domain))
            version = twi_max(version, opset->version);
    }
    return (int)twi_min(version, INT32_MAX);
}

/* A Constant with a tensor is as an initializer, so that it is known without running. */
static bool take_constant(const onnx_node *node, const char *op) {
    const onnx_attribute *a = node->attributes.first;
    if (strcmp(op, "Constant") || node->attributes.count != 1 || strcmp(a->name, "value") ||
        !a->tensor || node->out.count != 1 || !node->out.items[0])
        return false;
    node->out.items[0]->constant = a->tensor;
    return true;
}

static void resolve_node(resolver *v, const scope *s, const onnx_node_proto *source) {
    onnx_node *node = onnx_reader_new(v->r, 1, sizeof *node);
    const char *op = function_key(v, source->domain, source->op, source->overload);
    if (!node)
        return;
    node->name = *source->name || !source->outputs.count ? source->name : source->outputs.items[0];
    node->opset = opset_of(s->opsets, source->domain);
    node->opset = node->opset ? node->opset : opset_of(&v->r->opsets, source->domain);
    node->in = look_up_all(v, s, source->inputs);
    node->out = look_up_all(v, s, source->outputs);
    copy_attributes(v, s, source, node);
    const onnx_function_proto *function = twi_map_get(&v->functions, op, strlen(op));
    if (v->r->error.code)
        return;
    if (function) {
        inline_call(v, s, node, function);
        return;
    }
    onnx_count_op(v->model, op);
    if (take_constant(node, op))
        return;
    resolve_subgraphs(v, s, node);
    add_node(v, node, op);
}

/* All the results are declared first, as the nodes may be in any order. */
static void resolve_nodes(resolver *v, scope *s, const onnx_graph_proto *source) {
    ONNX_EACH (onnx_node_proto, node, source->nodes) {
        v->r->records += node->outputs.count;
        for (int i = 0; i < node->outputs.count && !v->r->error.code; i++)
            if (*node->outputs.items[i])
                declare(v, s, node->outputs.items[i]);
    }
    for (const onnx_node_proto *node = source->nodes.first; node && !v->r->error.code;
         node = node->next)
        resolve_node(v, s, node);
}

static void declare_inputs(resolver *v, scope *s, const onnx_graph_proto *source) {
    onnx_slots inputs = v->graph->inputs = onnx_new_slots(v->model, source->inputs.count);
    const onnx_port_proto *port = source->inputs.first;
    for (int i = 0; i < inputs.count; i++, port = port->next)
        if ((inputs.items[i] = declare(v, s, port->port.name)))
            inputs.items[i]->port = port;
    ONNX_EACH (onnx_constant, constant, source->initializers) {
        onnx_slot *slot = twi_map_get(&s->names, constant->name, strlen(constant->name));
        slot = slot ? slot : declare(v, s, constant->name);
        if (!slot)
            return;
        slot->constant = constant;
        slot->name = constant->name;
        /* Before IR version 4 every initializer had to be an input, though it was a constant. */
        slot->replaceable = slot->port && v->r->ir_version >= 4;
    }
}

static void take_nodes(resolver *v, onnx_graph *graph, size_t first) {
    size_t count = v->pending.count - first;
    graph->nodes = (onnx_node **)onnx_reader_new(v->r, count, sizeof(onnx_node *));
    for (; graph->nodes && (size_t)graph->node_count < count; graph->node_count++)
        graph->nodes[graph->node_count] = v->pending.items[first + (size_t)graph->node_count];
    v->pending.count = first;
}

static void resolve_graph(resolver *v, const scope *outer, const onnx_graph_proto *source,
                          onnx_graph *graph) {
    scope s = {outer, {0}, outer->opsets, outer->caller, outer->function};
    onnx_graph *enclosing = v->graph;
    size_t first = v->pending.count;
    v->graph = graph;
    if (descend(v)) {
        declare_inputs(v, &s, source);
        resolve_nodes(v, &s, source);
        graph->outputs = onnx_new_slots(v->model, source->outputs.count);
        const onnx_port_proto *port = graph->stated_outputs = source->outputs.first;
        for (int i = 0; i < graph->outputs.count; i++, port = port->next)
            if (!(graph->outputs.items[i] = look_up(v, &s, port->port.name)))
                refuse_name(v, port->port.name, "is a graph's output, but nothing defines it");
        take_nodes(v, graph, first);
        onnx_sort(v->model, graph);
    }
    v->depth--;
    v->graph = enclosing;
    twi_map_free(&s.names);
}

void onnx_resolve(tnw_onnx *model) {
    resolver v = {model, &model->reader};
    ONNX_EACH (onnx_function_proto, f, v.r->functions) {
        const char *key = function_key(&v, f->domain, f->name, f->overload);
        if (!twi_map_put(&v.functions, key, strlen(key), f))
            twi_out_of_memory(&v.r->error);
    }
    model->info.opset = opset_of(&v.r->opsets, "");
    resolve_graph(&v, &(scope){.opsets = &v.r->opsets}, &v.r->graph, &model->graph);
    twi_map_free(&v.functions);
    free((void *)v.pending.items);
}
