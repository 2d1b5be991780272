/* Making nodes, and counting references to them. */
#include "graph/graph.h"

#include <stdlib.h>

void twi_graph_release(twi_graph *graph) {
    if (!graph->destroy || --graph->refs)
        return;
    twi_watch_leave(graph);
    graph->destroy(graph);
}

static const twi_error no_context = {TNW_ERROR_VALUE, "a context or tensor argument is NULL"};

/* For failures that leave no way to make a node. Nothing writes to them. */
tnw_tensor twi_no_memory_tensor = {.kind = TWI_NODE_ERROR, .error = &twi_no_memory};
static tnw_tensor no_context_tensor = {.kind = TWI_NODE_ERROR, .error = &no_context};

tnw_status twi_report(tnw_context *ctx, const twi_error *error) {
    twi_graph *graph = twi_graph_of(ctx);
    if (graph && graph->destroy && error != &graph->last_error)
        graph->last_error = *error;
    return error->code;
}

tnw_status twi_report_no_memory(tnw_context *ctx) { return twi_report(ctx, &twi_no_memory); }

/* A scope needs no reference to it, as none outlasts the close. */
static tnw_tensor *out_of_memory(twi_graph *graph) {
    twi_report_no_memory((tnw_context *)graph);
    if (!graph->no_memory)
        return &twi_no_memory_tensor;
    return graph->scope_depth ? graph->no_memory : tnw_retain(graph->no_memory);
}

tnw_tensor *twi_ref(tnw_tensor *t) {
    if (t && t->graph)
        t->refs++;
    return t;
}

/* Dead nodes wait in a list through `scratch`, so that a long chain needs no deep stack. */
static tnw_tensor *unref_onto(tnw_tensor *t, tnw_tensor *dead) {
    if (!t || !t->graph || --t->refs)
        return dead;
    t->scratch = dead;
    return t;
}

static void release_attachments(tnw_tensor *t) {
    if (t->kind == TWI_NODE_CALL)
        twi_call_release(t->call);
    if (t->kind != TWI_NODE_CAST || !t->rule.release || (t->rule.sharers && --*t->rule.sharers))
        return;
    free(t->rule.sharers);
    t->rule.release(t->rule.user);
}

/* For one more node. False when out of memory. */
static bool share_attachments(tnw_tensor *t) {
    if (t->kind == TWI_NODE_CALL)
        t->call->refs++;
    if (t->kind != TWI_NODE_CAST || !t->rule.release)
        return true;
    if (!t->rule.sharers && (t->rule.sharers = malloc(sizeof(size_t))) != NULL)
        *t->rule.sharers = 1;
    return t->rule.sharers && ++*t->rule.sharers;
}

static void enlist(tnw_tensor *t) {
    t->listed = true;
    t->older = t->graph->newest;
    if (t->older)
        t->older->newer = t;
    t->graph->newest = t;
}

static void delist(tnw_tensor *t) {
    if (!t->listed)
        return;
    t->listed = false;
    *(t->newer ? &t->newer->older : &t->graph->newest) = t->older;
    if (t->older)
        t->older->newer = t->newer;
}

void twi_unref(tnw_tensor *t) {
    tnw_tensor *dead = unref_onto(t, NULL);
    while (dead) {
        tnw_tensor *node = dead;
        twi_graph *graph = node->graph;
        dead = unref_onto(node->region, unref_onto(node->guard, node->scratch));
        for (int i = 0; i < node->input_count + node->hidden_count; i++)
            dead = unref_onto(node->inputs[i], dead);
        release_attachments(node);
        delist(node);
        if (node->partner)
            node->partner->partner = NULL;
        twi_storage_release(node->storage);
        free(node);
        twi_graph_release(graph);
    }
}

void twi_drop_rule(tnw_tensor *t) {
    if (t->kind != TWI_NODE_CAST || !t->rule.custom)
        return;
    release_attachments(t);
    t->rule = (twi_rule_of_gradient){.passes = true, .custom = true};
    while (t->hidden_count)
        twi_unref(t->inputs[t->input_count + --t->hidden_count]);
}

void twi_drop_history(tnw_tensor *t) {
    int count = t->input_count + t->hidden_count;
    if (twi_is_watched(t))
        return;
    /* A stopped gradient has no history to miss. */
    t->dropped = count && !twi_stops_gradient(t);
    release_attachments(t);
    delist(t);
    t->kind = TWI_NODE_DATA;
    t->input_count = t->hidden_count = 0;
    for (int i = 0; i < count; i++)
        twi_unref(t->inputs[i]);
}

tnw_tensor *twi_result(tnw_tensor *t) {
    twi_graph *graph = t->graph;
    if (!graph)
        return t;
    t->refs++;
    if (!graph->scope_depth) {
        t->handles++;
    } else if (TWI_PUSH(graph->scoped, t)) {
        t->scoped++;
    } else {
        tnw_tensor *failure = out_of_memory(graph);
        twi_unref(t);
        return failure;
    }
    return t;
}

/* A node with `extra` bytes behind it. */
static tnw_tensor *allocate(twi_graph *graph, size_t extra) {
    tnw_tensor *t = graph->destroy ? malloc(sizeof *t + extra) : NULL;
    if (t) {
        *t = (tnw_tensor){.graph = graph, .serial = graph->next_serial++};
        t->watch_epoch = graph->watching ? graph->watch_epoch : 0;
        graph->refs++;
    }
    return t;
}

void twi_graph_reserve_error(twi_graph *graph) {
    graph->no_memory = twi_ref(allocate(graph, 0));
    if (graph->no_memory)
        graph->no_memory->error = &twi_no_memory;
}

tnw_tensor *twi_error_tensor(tnw_context *ctx, const twi_error *error) {
    if (!ctx)
        return error->code == TNW_ERROR_MEMORY ? &twi_no_memory_tensor : &no_context_tensor;
    twi_report(ctx, error);
    tnw_tensor *t = allocate(twi_graph_of(ctx), sizeof *error);
    if (!t)
        return out_of_memory(twi_graph_of(ctx));
    twi_error *copy = (twi_error *)(t + 1);
    *copy = *error;
    t->error = copy;
    return twi_result(t);
}

tnw_tensor *twi_refuse(tnw_context *ctx, tnw_status code, const char *format, ...) {
    twi_error error;
    va_list args;
    va_start(args, format);
    twi_vfail(&error, code, format, args);
    va_end(args);
    return twi_error_tensor(ctx, &error);
}

static void attach_inputs(tnw_tensor *t, tnw_tensor *const *inputs, int count) {
    t->inputs = (tnw_tensor **)(t + 1);
    t->input_count = count;
    for (int i = 0; i < count; i++) {
        t->inputs[i] = twi_ref(inputs[i]);
        t->symbolic |= inputs[i]->symbolic;
        t->watched |= twi_carries_gradient(t) && twi_is_watched(inputs[i]);
        t->imported |= twi_carries_gradient(t) && inputs[i]->imported;
        twi_join_updates(&t->updates, inputs[i]->updates);
    }
    if (count && !t->symbolic)
        enlist(t);
}

static bool guard_covers(const tnw_tensor *guard, const tnw_tensor *other) {
    for (int i = 0; guard->kind == TWI_NODE_OP && i < guard->input_count; i++)
        if (guard->inputs[i] == other)
            return true;
    return guard == other;
}

bool twi_add_guard(tnw_tensor *t, tnw_tensor *guard) {
    tnw_tensor *old = t->guard;
    if (!guard || twi_guard_is_clear(guard) || (old && guard_covers(old, guard)))
        return true;
    if (old && !guard_covers(guard, old)) {
        tnw_tensor *both = allocate(t->graph, 2 * sizeof(tnw_tensor *));
        if (!both)
            return false;
        both->kind = TWI_NODE_OP;
        both->op = TWI_OP_MAXIMUM;
        both->dtype = TNW_U32;
        both->numel = 1;
        attach_inputs(both, (tnw_tensor *[]){old, guard}, 2);
        guard = both;
    }
    t->guard = twi_ref(guard);
    t->symbolic |= guard->symbolic;
    twi_unref(old);
    return true;
}

tnw_status twi_guard_error(uint32_t value, twi_error *error) {
    if (value == TWI_FAULT_TOTAL)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "an integer total does not fit its dtype; sum as floats by casting to f32 "
                        "first, or name an integer dtype to let the total wrap");
    if (value == TWI_FAULT_SIGN)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "a u32 value of 2^31 or more does not fit i32, which u32 with i32 gives; "
                        "cast both to the dtype that you want");
    if (value == TWI_FAULT_WIDE)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "an integer in the model is out of range for its type, or for the 32 bits "
                        "in which a tensor holds int64");
    if (value == TWI_FAULT_CHANCE)
        return twi_fail(
            error, TNW_ERROR_VALUE,
            "a random draw had no probabilities to follow: bernoulli needs p in [0, 1], "
            "and categorical a finite logit in each row, and no NaN or +infinity");
    if (value == TWI_FAULT_INPUT)
        return twi_fail(
            error, TNW_ERROR_INDEX,
            "an input was out of range for what its program declared; if the value is "
            "meant, as a label of -100 may be, widen the range: " TWI_DECLARE("-100", "n"));
    return twi_fail(error, TNW_ERROR_INDEX, "an index was out of range for an axis of size %u",
                    (unsigned)value);
}

tnw_tensor *twi_node(tnw_context *ctx, twi_node_kind kind, tnw_dtype dtype, const twi_shape *shape,
                     tnw_tensor *const *inputs, int input_count) {
    twi_graph *graph = twi_graph_of(ctx);
    for (int i = 0; i < input_count; i++)
        if (twi_failed(inputs[i]))
            return twi_result(inputs[i]);
    if (!graph)
        return &no_context_tensor;
    if (graph->failure->code)
        return twi_error_tensor(ctx, graph->failure);
    int64_t numel = twi_shape_numel(shape);
    if (numel < 0)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "shape %s is too large: over 2^48 elements",
                          TWI_SHOW(shape));
    tnw_tensor *t = allocate(graph, (size_t)input_count * sizeof(tnw_tensor *));
    if (!t)
        return out_of_memory(graph);
    t->kind = numel ? kind : TWI_NODE_CONST;
    t->dtype = dtype;
    t->shape = *shape;
    t->numel = numel;
    attach_inputs(t, inputs, t->kind == TWI_NODE_CONST ? 0 : input_count);
    for (int i = 0; i < input_count; i++)
        if (!twi_add_guard(t, inputs[i]->guard)) {
            twi_unref(twi_ref(t));
            return out_of_memory(graph);
        }
    return twi_result(t);
}

tnw_tensor *twi_copy_node(tnw_tensor *node, tnw_tensor *const *inputs) {
    int count = node->input_count + node->hidden_count;
    tnw_tensor *t = allocate(node->graph, (size_t)count * sizeof(tnw_tensor *));
    if (!t || !share_attachments(node)) {
        twi_unref(twi_ref(t));
        return out_of_memory(node->graph);
    }
    uint64_t serial = t->serial;
    *t = *node;
    t->serial = serial;
    t->refs = t->handles = t->scoped = t->variables = 0;
    t->computed = t->assigned = t->superseded = t->listed = false;
    t->storage = NULL;
    t->region = t->partner = t->newer = NULL;
    t->pinned_bytes = 0;
    twi_ref(t->guard);
    t->inputs = (tnw_tensor **)(t + 1);
    for (int i = 0; i < count; i++)
        t->inputs[i] = twi_ref(inputs[i]);
    if (!t->symbolic)
        enlist(t);
    return twi_result(t);
}

tnw_status twi_check_tensors(const char *name, tnw_tensor *const *tensors, int count,
                             tnw_context **ctx, twi_error *error) {
    *ctx = NULL;
    if (count < 0 || (count && !tensors))
        return twi_fail(error, TNW_ERROR_VALUE, "%s: the list of tensors is NULL", name);
    for (int i = 0; i < count && !*ctx; i++)
        *ctx = twi_context_of(tensors[i]);
    for (int i = 0; i < count; i++) {
        if (!tensors[i])
            return twi_fail(error, TNW_ERROR_VALUE, "%s: a tensor argument is NULL", name);
        if (twi_failed(tensors[i])) {
            *error = *tensors[i]->error;
            return error->code;
        }
        if (twi_context_of(tensors[i]) != *ctx)
            return twi_fail(error, TNW_ERROR_VALUE,
                            "%s: the tensors belong to different contexts or devices", name);
    }
    return TNW_OK;
}

tnw_tensor *twi_bad_inputs(const char *name, tnw_tensor *const *tensors, int count) {
    tnw_context *ctx;
    twi_error error;
    tnw_status status = twi_check_tensors(name, tensors, count, &ctx, &error);
    if (status == TNW_OK && ctx)
        status = twi_graph_of(ctx)->collect(twi_graph_of(ctx), &error);
    return status == TNW_OK ? NULL : twi_error_tensor(ctx, &error);
}

int twi_by_serial(const void *a, const void *b) {
    uint64_t first = (*(tnw_tensor *const *)a)->serial;
    uint64_t second = (*(tnw_tensor *const *)b)->serial;
    return (first > second) - (first < second);
}
