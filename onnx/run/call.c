/* An op's view of its node: failures, inputs, outputs and values. */
#include "base/system/clock.h"
#include "onnx/run/control.h"
#include "runtime/front_end.h"

#include <stdlib.h>

/* What stands for a value after a failure. Nothing writes to it. */
static onnx_number no_numbers[1];
static onnx_value nothing = {0, ONNX_TENSOR, ONNX_FLOAT, {1, {0}}, 0, no_numbers};

const void *onnx_data(const onnx_call *c) { return c->node->op->data; }

/* ---- Failing ---- */

static tnw_tensor *failure(onnx_call *c) { return twi_front_error(c->ctx, &c->error); }

#define FAIL(c, status, format)                                                                    \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        if (!(c)->error.code)                                                                      \
            twi_vfail(&(c)->error, status, format, args);                                          \
        va_end(args);                                                                              \
    } while (0)

tnw_tensor *onnx_fail(onnx_call *c, const char *format, ...) {
    FAIL(c, TNW_ERROR_VALUE, format);
    return failure(c);
}

tnw_tensor *onnx_unsupported(onnx_call *c, const char *format, ...) {
    FAIL(c, TNW_ERROR_UNSUPPORTED, format);
    return failure(c);
}

tnw_tensor *onnx_no_memory(onnx_call *c) {
    if (!c->error.code)
        twi_out_of_memory(&c->error);
    return failure(c);
}

bool onnx_ok(onnx_call *c, const tnw_tensor *t) {
    if (t && !c->error.code && tnw_tensor_status(t) != TNW_OK)
        twi_fail(&c->error, tnw_tensor_status(t), "%s", tnw_tensor_error(t));
    return !c->error.code;
}

void *onnx_allocate(onnx_call *c, int64_t count, size_t size) {
    bool fits = c->frame && count >= 0 && (uint64_t)count < SIZE_MAX / 2 / size;
    void *memory = fits ? twi_arena_alloc(&c->frame->arena, (size_t)count * size + 1) : NULL;
    if (!memory)
        onnx_no_memory(c);
    return memory;
}

/* ---- Values ---- */

static onnx_value *temporary(onnx_call *c, onnx_type type, const onnx_shape *shape) {
    if (onnx_count(shape) < 0)
        onnx_fail(c, "no tensor can have the shape %s", ONNX_SHOW(shape));
    if (c->error.code)
        return &nothing;
    onnx_value *value = onnx_value_new(type, shape);
    if (value && TWI_PUSH(c->frame->temporaries, value))
        return value;
    onnx_value_release(value);
    onnx_no_memory(c);
    return &nothing;
}

onnx_value *onnx_host_value(onnx_call *c, onnx_type type, const onnx_shape *shape) {
    onnx_value *value = temporary(c, type, shape);
    if (value == &nothing || onnx_value_reserve(value))
        return value;
    onnx_no_memory(c);
    return &nothing;
}

onnx_value *onnx_stored_value(onnx_call *c, onnx_type type, tnw_tensor *t) {
    onnx_shape shape = onnx_shape_of(t);
    if (!onnx_ok(c, t))
        return &nothing;
    onnx_value *value = temporary(c, type, &shape);
    if (value != &nothing)
        value->tensor = tnw_retain(t);
    return value;
}

onnx_value *onnx_device_value(onnx_call *c, onnx_type type, tnw_tensor *t) {
    onnx_value *value = onnx_stored_value(c, type, tnw_cast(t, onnx_type_of(type)->dtype));
    if (value != &nothing)
        value->saturated = c->frame->saturates && onnx_is_wide(type);
    return value;
}

onnx_value *onnx_new_sequence(onnx_call *c, onnx_type type, int64_t count) {
    if (count > ONNX_MOST_NODES)
        onnx_unsupported(c, "a sequence has over %d items", ONNX_MOST_NODES);
    onnx_value *value = temporary(c, type, &(onnx_shape){0});
    if (value == &nothing)
        return NULL;
    value->kind = ONNX_SEQUENCE;
    value->items = (onnx_value **)calloc((size_t)count + 1, sizeof(onnx_value *));
    value->count = count;
    if (!value->items)
        onnx_no_memory(c);
    return value->items ? value : NULL;
}

/* Beside a saturated input, the others must not hold what would then be taken for an end. */
tnw_tensor *onnx_tensor_of(onnx_call *c, onnx_value *value) {
    if (c->error.code)
        return failure(c);
    tnw_tensor *t = onnx_value_tensor(c->ctx, value);
    bool is_mixed = onnx_is_wide(value->type) && value->saturated != c->frame->saturates;
    t = is_mixed ? onnx_without_ends(t) : t;
    onnx_ok(c, t);
    return t;
}

/* ---- Inputs and outputs ---- */

bool onnx_has(const onnx_call *c, int input) {
    return input >= 0 && input < c->in_count && c->node->in.items[input];
}

bool onnx_wants(const onnx_call *c, int output) {
    return output < c->out_count && c->node->out.items[output];
}

bool onnx_is_from_user(const onnx_call *c, int input) {
    const onnx_slot *slot = onnx_has(c, input) ? c->node->in.items[input] : NULL;
    return slot && slot->port && !slot->constant;
}

onnx_value *onnx_in(const onnx_call *c, int input) {
    return c->frame && onnx_has(c, input) ? onnx_job_value(c->frame->job, c->node->in.items[input])
                                          : NULL;
}

tnw_tensor *onnx_tensor(onnx_call *c, int input) {
    return onnx_has(c, input) ? onnx_tensor_of(c, onnx_in(c, input)) : NULL;
}

tnw_tensor *onnx_set_value(onnx_call *c, int output, onnx_value *value) {
    if (!c->error.code && onnx_wants(c, output))
        onnx_job_set(c->frame->job, c->node->out.items[output], value);
    return NULL;
}

tnw_tensor *onnx_set(onnx_call *c, int output, onnx_type type, tnw_tensor *t) {
    return onnx_wants(c, output) ? onnx_set_value(c, output, onnx_device_value(c, type, t)) : NULL;
}

/* ---- Waiting for the device ---- */

bool onnx_await(onnx_call *c, onnx_value *value) {
    if (c->error.code || value->numbers)
        return !c->error.code;
    if (value->kind != ONNX_TENSOR)
        onnx_fail(c, "it needs a tensor, not a sequence or an optional");
    else if (!value->count && !onnx_value_reserve(value))
        onnx_no_memory(c);
    else if (!value->count)
        return true;
    else if (twi_front_is_symbolic(value->tensor))
        onnx_fail(c,
                  "a shape or a branch depends on the data, but a compiled function or recording "
                  "has fixed shapes: run this model outside it");
    else if (tnw_is_watched(value->tensor))
        onnx_fail(c, "it needs as numbers a tensor that is being differentiated, which would lose "
                     "the gradient: use stop_gradient on what that is made from");
    else
        c->frame->wanted = value;
    return false;
}

onnx_value *onnx_fetch(onnx_call *c, tnw_tensor *t) {
    onnx_frame *frame = c->frame;
    if (frame->wanted || !onnx_ok(c, t))
        return NULL;
    if (frame->fetch_count == frame->fetched.count) {
        onnx_type type = onnx_type_with(tnw_tensor_dtype(t));
        onnx_value *value =
            onnx_stored_value(c, type, onnx_is_float(type) ? tnw_stop_gradient(t) : t);
        if (!onnx_values_add(&frame->fetched, value))
            onnx_no_memory(c);
    }
    onnx_value *value = c->error.code ? NULL : frame->fetched.items[frame->fetch_count++];
    return value && onnx_await(c, value) ? value : NULL;
}

/* ---- Running graphs ---- */

void *onnx_state(onnx_call *c, size_t size) {
    return c->frame->state ? c->frame->state : (c->frame->state = onnx_allocate(c, 1, size));
}

void onnx_pass(onnx_call *c, const onnx_graph *graph, int input, onnx_value *value) {
    if (!c->error.code)
        onnx_job_set(c->frame->job, graph->inputs.items[input], value);
}

tnw_tensor *onnx_enter(onnx_call *c, const onnx_graph *graph) {
    c->frame->entering = graph;
    return NULL;
}

void onnx_hold(onnx_call *c, onnx_value *value) {
    if (!onnx_values_add(&c->frame->held, value))
        onnx_no_memory(c);
}

tnw_variable *onnx_generator(onnx_call *c) {
    onnx_node *node = (onnx_node *)c->node;
    const onnx_attribute *given = onnx_find_attribute(&node->attributes, "seed");
    if (node->generator)
        return node->generator;
    uint64_t seed = given ? twi_hash(given->ints ? (void *)given->ints : given->reals, 8)
                          : twi_mix((uintptr_t)node, (int64_t)(twi_now() * 1e9));
    tnw_variable *generator = tnw_generator_new(c->ctx, seed);
    if (onnx_ok(c, tnw_value(generator)))
        return node->generator = generator;
    tnw_variable_release(generator);
    return NULL;
}
