/* Sequences and optionals, which live inside a model: its inputs and outputs are tensors. */
#include "onnx/ops/control/steps.h"
#include "onnx/ops/tables.h"
#include "onnx/value/moves.h"

/* NULL, and a failure, if the input is of another kind. */
static onnx_value *input_of_kind(onnx_call *c, int input, onnx_kind kind) {
    if (onnx_in(c, input)->kind != kind)
        onnx_fail(c, "input %d is no %s", input, kind == ONNX_SEQUENCE ? "sequence" : "tensor");
    return c->error.code ? NULL : onnx_in(c, input);
}

static tnw_tensor *give_items(onnx_call *c, int output, onnx_type type, onnx_value *const *items,
                              int64_t count, int64_t stride) {
    onnx_value *y = onnx_new_sequence(c, count ? items[0]->type : type, count);
    for (int64_t i = 0; y && i < count; i++) {
        if (items[i * stride]->kind != ONNX_TENSOR)
            return onnx_fail(c, "a sequence holds only tensors");
        y->items[i] = onnx_value_retain(items[i * stride]);
    }
    return onnx_set_value(c, output, y);
}

/* `reach` is 1 if the place after the last item counts too. */
static int64_t position(onnx_call *c, const onnx_value *sequence, int input, int reach) {
    int64_t count = sequence->count, at = onnx_int_input(c, input, count - 1 + reach);
    if ((at < -count || at >= count + reach) && !c->error.code)
        twi_fail(&c->error, TNW_ERROR_INDEX, "position %lld is out of range for %lld items",
                 (long long)at, (long long)count);
    return c->error.code ? -1 : at < 0 ? at + count : at;
}

static tnw_tensor *empty(onnx_call *c) {
    int64_t type = onnx_int(c, "dtype", 0);
    return give_items(c, 0, type ? (onnx_type)type : ONNX_FLOAT, NULL, 0, 1);
}

static tnw_tensor *construct(onnx_call *c) {
    onnx_value *y = onnx_new_sequence(c, c->type, c->in_count);
    for (int i = 0; y && i < c->in_count; i++)
        y->items[i] = onnx_value_retain(onnx_in(c, i));
    return onnx_set_value(c, 0, y);
}

static tnw_tensor *length(onnx_call *c) {
    const onnx_value *x = input_of_kind(c, 0, ONNX_SEQUENCE);
    return x ? onnx_set_value(c, 0, onnx_whole_number(c, ONNX_INT64, x->count)) : NULL;
}

static tnw_tensor *item_at(onnx_call *c) {
    const onnx_value *x = input_of_kind(c, 0, ONNX_SEQUENCE);
    int64_t at = x ? position(c, x, 1, 0) : -1;
    return at < 0 ? NULL : onnx_set_value(c, 0, x->items[at]);
}

static tnw_tensor *insert(onnx_call *c) {
    onnx_value *item = input_of_kind(c, 1, ONNX_TENSOR), *x = input_of_kind(c, 0, ONNX_SEQUENCE);
    int64_t at = x ? position(c, x, 2, 1) : -1;
    onnx_value *y = at < 0 ? NULL : onnx_new_sequence(c, item->type, x->count + 1);
    for (int64_t i = 0; y && i < y->count; i++)
        y->items[i] = onnx_value_retain(i == at ? item : x->items[i - (i > at)]);
    return onnx_set_value(c, 0, y);
}

static tnw_tensor *erase(onnx_call *c) {
    const onnx_value *x = input_of_kind(c, 0, ONNX_SEQUENCE);
    int64_t at = x ? position(c, x, 1, 0) : -1;
    onnx_value *y = at < 0 ? NULL : onnx_new_sequence(c, x->type, x->count - 1);
    for (int64_t i = 0; y && i < y->count; i++)
        y->items[i] = onnx_value_retain(x->items[i + (i >= at)]);
    return onnx_set_value(c, 0, y);
}

static tnw_tensor *split_to_sequence(onnx_call *c) {
    onnx_value *x = onnx_in(c, 0);
    int axis = onnx_axis(c, onnx_int(c, "axis", 0), x->shape.rank);
    onnx_ints sizes = onnx_int_list(c, NULL, 1);
    bool is_listed = sizes.given && onnx_in(c, 1)->shape.rank;
    int64_t total = x->shape.size[axis], start = 0;
    int64_t even = sizes.given && !is_listed ? twi_min(sizes.items[0], total + 1) : 1;
    if (even < 1)
        return onnx_fail(c, "the size of a part is not positive");
    onnx_value *y =
        onnx_new_sequence(c, x->type, is_listed ? sizes.count : twi_ceil_div(total, even));
    bool squeezes = !sizes.given && !onnx_int(c, "keepdims", 1);
    for (int64_t i = 0; y && i < y->count && start <= total; i++) {
        int64_t size = is_listed ? sizes.items[i] : twi_min(even, total - start);
        if (size >= 0 && size <= total - start)
            y->items[i] = onnx_value_retain(squeezes ? onnx_item(c, x, axis, i)
                                                     : onnx_sliced(c, x, axis, start, size, 1));
        start += y->items[i] ? size : total + 1;
    }
    return start == total ? onnx_set_value(c, 0, y)
                          : onnx_fail(c, "the parts do not add up to axis %d of %s", axis,
                                      ONNX_SHOW(&x->shape));
}

static tnw_tensor *concat_from_sequence(onnx_call *c) {
    const onnx_value *x = input_of_kind(c, 0, ONNX_SEQUENCE);
    if (!x || !x->count)
        return onnx_fail(c, "the sequence is empty");
    int64_t axis = onnx_int(c, "axis", 0);
    return onnx_set_value(
        c, 0,
        onnx_int(c, "new_axis", 0)
            ? onnx_stacked(c, x->items, x->count, axis)
            : onnx_joined(c, x->items, x->count, onnx_axis(c, axis, x->items[0]->shape.rank)));
}

static tnw_tensor *map(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    const onnx_value *first = input_of_kind(c, 0, ONNX_SEQUENCE);
    onnx_steps *steps = first ? onnx_collect_step(c, 0) : NULL;
    if (!steps)
        return NULL;
    for (int i = 0; steps->count == first->count && i < c->out_count; i++)
        give_items(c, i, first->type, first->count ? c->frame->held.items + i : NULL, first->count,
                   body->outputs.count);
    if (steps->count == first->count)
        return NULL;
    for (int i = 0; i < c->in_count; i++) {
        onnx_value *x = onnx_in(c, i);
        if (x->kind == ONNX_SEQUENCE && x->count != first->count)
            return onnx_fail(c, "its sequences differ in length");
        onnx_pass(c, body, i, x->kind == ONNX_SEQUENCE ? x->items[steps->count] : x);
    }
    return onnx_take_step(c, steps, body);
}

static const char *unsupported_map(onnx_call *c) {
    const onnx_graph *body = onnx_graph_attribute(c, "body");
    bool fits = !body || (body->inputs.count == c->in_count && body->outputs.count >= c->out_count);
    return fits ? NULL : "a body that has another number of inputs or outputs";
}

/* ---- An optional that has an element is that element. ---- */

static bool has_element(const onnx_call *c) {
    return onnx_has(c, 0) && onnx_in(c, 0)->kind != ONNX_EMPTY_OPTIONAL;
}

static tnw_tensor *optional(onnx_call *c) {
    static onnx_value nothing = {0, ONNX_EMPTY_OPTIONAL, ONNX_FLOAT};
    return onnx_set_value(c, 0, onnx_has(c, 0) ? onnx_in(c, 0) : &nothing);
}

static tnw_tensor *optional_has(onnx_call *c) {
    return onnx_set_value(c, 0, onnx_whole_number(c, ONNX_BOOL, has_element(c)));
}

static tnw_tensor *optional_get(onnx_call *c) {
    return has_element(c) ? optional(c) : onnx_fail(c, "the optional is empty");
}

#define CONTAINER (ONNX_ANY_KIND | ONNX_LAZY)

const onnx_op onnx_sequences_ops[] = {
    {"SequenceEmpty", 11, empty, 0, 0, 1, "dtype:y"},
    {"SequenceConstruct", 11, construct, 1, ONNX_ANY, 1},
    {"SequenceLength", 11, length, 1, 1, 1, "", 0, CONTAINER},
    {"SequenceAt", 11, item_at, 2, 2, 1, "", ONNX_INPUT(1), CONTAINER | ONNX_HOSTED},
    {"SequenceInsert", 11, insert, 2, 3, 1, "", ONNX_INPUT(2), CONTAINER},
    {"SequenceErase", 11, erase, 1, 2, 1, "", ONNX_INPUT(1), CONTAINER},
    {"SplitToSequence", 11, split_to_sequence, 1, 2, 1, "axis:i keepdims:i", ONNX_INPUT(1),
     ONNX_HOSTED},
    {"ConcatFromSequence", 11, concat_from_sequence, 1, 1, 1, "axis:i! new_axis:i", 0,
     ONNX_ANY_KIND},
    {"SequenceMap", 17, map, 1, ONNX_ANY, ONNX_ANY, "body:g!", 0, ONNX_ANY_KIND | ONNX_VARIES,
     .unsupported = unsupported_map},
    {"Optional", 15, optional, 0, 1, 1, "type:p", 0, CONTAINER},
    {"OptionalHasElement", 15, optional_has, 0, 1, 1, "", 0, CONTAINER},
    {"OptionalGetElement", 15, optional_get, 1, 1, 1, "", 0, CONTAINER},
    {0},
};
