/* Runs a graph's nodes in order. */
#include "onnx/run/job.h"

#include "base/strings/quote.h"
#include "onnx/run/control.h"
#include "runtime/front_end.h"

#include <stdlib.h>

bool onnx_values_add(onnx_values *values, onnx_value *value) {
    if (!TWI_PUSH(*values, value))
        return false;
    onnx_value_retain(value);
    return true;
}

void onnx_values_clear(onnx_values *values) {
    while (values->count)
        onnx_value_release(values->items[--values->count]);
}

static void free_values(onnx_values *values) {
    onnx_values_clear(values);
    free((void *)values->items);
}

onnx_value *onnx_job_value(const tnw_onnx_job *job, const onnx_slot *slot) {
    onnx_value *value = job->values[slot->index];
    return value ? value : onnx_slot_constant(slot);
}

void onnx_job_set(tnw_onnx_job *job, const onnx_slot *slot, onnx_value *value) {
    onnx_value *old = job->values[slot->index];
    job->values[slot->index] = onnx_value_retain(value);
    onnx_value_release(old);
}

/* ---- Frames ---- */

static bool push_frame(tnw_onnx_job *job, const onnx_graph *graph) {
    onnx_frame *frame = calloc(1, sizeof *frame);
    if (!frame)
        return twi_reject_no_memory(&job->error);
    frame->job = job;
    frame->outer = job->frame;
    frame->graph = graph;
    job->frame = frame;
    return true;
}

static void end_node(onnx_frame *frame) {
    onnx_values_clear(&frame->fetched);
    onnx_values_clear(&frame->results);
    onnx_values_clear(&frame->held);
    twi_arena_free(&frame->arena);
    frame->state = NULL;
}

static void pop_frame(tnw_onnx_job *job) {
    onnx_frame *frame = job->frame;
    job->frame = frame->outer;
    free_values(&frame->temporaries);
    free_values(&frame->fetched);
    free_values(&frame->results);
    free_values(&frame->held);
    twi_arena_free(&frame->arena);
    free(frame);
}

static void drop_slots(tnw_onnx_job *job, const onnx_graph *graph, onnx_slots slots) {
    for (int i = 0; i < slots.count; i++)
        if (slots.items[i]->graph == graph)
            onnx_job_set(job, slots.items[i], NULL);
}

/* Hands the graph's outputs to the node that entered it, or to the job. */
static void leave_graph(tnw_onnx_job *job) {
    const onnx_graph *graph = job->frame->graph;
    onnx_values *results = job->frame->outer ? &job->frame->outer->results : &job->outputs;
    onnx_values_clear(results);
    for (int i = 0; i < graph->outputs.count; i++)
        if (!onnx_values_add(results, onnx_job_value(job, graph->outputs.items[i])))
            twi_out_of_memory(&job->error);
    drop_slots(job, graph, graph->outputs);
    drop_slots(job, graph, graph->inputs);
    pop_frame(job);
    job->done = !job->frame;
}

tnw_onnx_job *onnx_job_new(tnw_onnx *model) {
    tnw_onnx_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->model = model;
    job->ctx = model->ctx;
    model->refs++;
    job->values = (onnx_value **)calloc(model->slots.count + 1, sizeof(onnx_value *));
    if (job->values && push_frame(job, &model->graph))
        return job;
    onnx_job_free(job);
    return NULL;
}

void onnx_job_free(tnw_onnx_job *job) {
    if (!job || !job->model)
        return;
    onnx_abandon_reading(job);
    while (job->frame)
        pop_frame(job);
    for (size_t i = 0; job->values && i < job->model->slots.count; i++)
        onnx_value_release(job->values[i]);
    free((void *)job->values);
    free((void *)job->given.items);
    free_values(&job->outputs);
    twi_text_free(&job->key);
    tnw_onnx_close(job->model);
    free(job);
}

/* ---- Nodes ---- */

static bool is_host_input(const onnx_op *op, int input) {
    return input < 32 && op->host & ONNX_INPUT(input);
}

static bool has_an_end(const onnx_value *value) {
    for (int64_t i = 0; !value->tensor && i < value->count; i++) {
        int64_t number = value->numbers[i].integer;
        if (value->type == ONNX_UINT64 ? number == -1 : number == INT64_MAX || number == INT64_MIN)
            return true;
    }
    return value->saturated;
}

/* False if the node has to wait, or cannot run. */
static bool inputs_are_ready(onnx_call *c) {
    const onnx_op *op = c->node->op;
    c->frame->saturates = false;
    for (int i = 0; i < c->in_count; i++) {
        onnx_value *value = onnx_in(c, i);
        if (!value)
            continue;
        if (value->kind != ONNX_TENSOR && (!(op->flags & ONNX_ANY_KIND) || is_host_input(op, i)))
            return !onnx_fail(c, "input %d is no tensor", i);
        if (is_host_input(op, i) && !onnx_await(c, value))
            return false;
        if (op->flags & ONNX_MOVES && value->kind == ONNX_TENSOR && onnx_is_wide(value->type) &&
            !is_host_input(op, i))
            c->frame->saturates |= has_an_end(value);
    }
    return true;
}

static void check_outputs(onnx_call *c) {
    for (int i = 0; i < c->out_count; i++)
        if (onnx_wants(c, i) && !c->frame->job->values[c->node->out.items[i]->index])
            onnx_fail(c, "it has no output %d with these inputs and attributes", i);
}

/* True if the node is done. Else it has failed, or its frame says what it waits for. */
static bool call_op(onnx_frame *frame, const onnx_node *node) {
    onnx_call *c = &frame->call;
    c->ctx = frame->job->ctx;
    c->node = node;
    c->opset = node->opset;
    c->in_count = node->in.count;
    c->out_count = node->out.count;
    c->frame = frame;
    c->error.code = TNW_OK;
    c->type = onnx_has(c, 0) ? onnx_in(c, 0)->type : ONNX_FLOAT;
    frame->fetch_count = 0;
    frame->wanted = NULL;
    frame->entering = NULL;
    tnw_scope scope = tnw_scope_begin(c->ctx);
    tnw_tensor *first = inputs_are_ready(c) ? node->op->run(c) : NULL;
    bool done = !frame->wanted && !frame->entering;
    if (first && done)
        onnx_set(c, 0, c->type, first);
    if (done)
        check_outputs(c);
    if (done && !c->error.code)
        onnx_fuse(c);
    onnx_values_clear(&frame->temporaries);
    tnw_scope_end(scope);
    if (done || c->error.code)
        end_node(frame);
    return done && !c->error.code;
}

bool onnx_job_run_node(tnw_onnx_job *job, const onnx_node *node) {
    if (call_op(job->frame, node))
        return true;
    end_node(job->frame);
    for (int i = 0; i < node->out.count; i++)
        if (node->out.items[i])
            onnx_job_set(job, node->out.items[i], NULL);
    return false;
}

static void take_node(tnw_onnx_job *job, onnx_frame *frame, const onnx_node *node) {
    const twi_error *error = &frame->call.error;
    if (call_op(frame, node)) {
        for (int i = 0; i < node->dead.count; i++)
            onnx_job_set(job, node->dead.items[i], NULL);
        frame->next++;
    } else if (error->code) {
        twi_fail(&job->error, error->code, "the node %s (%s): %s", twi_quote(node->name).text,
                 node->op->name + (*node->op->name == '#'), error->message);
    } else if (frame->entering && twi_check_interrupt(&job->interrupt, &job->error) == TNW_OK) {
        push_frame(job, frame->entering);
    }
}

onnx_value *onnx_job_advance(tnw_onnx_job *job) {
    job->interrupt = twi_front_interrupt(job->ctx);
    while (!job->done && !job->error.code) {
        onnx_frame *frame = job->frame;
        if (frame->next == frame->graph->node_count) {
            leave_graph(job);
        } else if (frame->graph->nodes[frame->next]->folded && !job->replaces) {
            frame->next++;
        } else {
            take_node(job, frame, frame->graph->nodes[frame->next]);
            if (frame->wanted && !job->error.code)
                return frame->wanted;
        }
    }
    return NULL;
}
