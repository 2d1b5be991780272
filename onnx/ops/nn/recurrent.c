/* LSTM, GRU and RNN, unrolled. One product gives the inputs' part of every step's gates. Both
 * directions then take their steps together, each of which is a product and one more kernel.
 *
 * A state is [parts, directions, batch, hidden]: the hidden values, and then an LSTM's cell. */
#include "onnx/ops/nn/activation.h"
#include "onnx/ops/nn/inputs.h"

enum { INPUT, WEIGHT, RECURRENCE, BIAS, LENGTHS, INITIAL_STATE, PEEPHOLES = 7 };
enum { MOST_STEPS = 1 << 16, MOST_ACTIVATIONS = 3 };

typedef struct layer layer;

typedef struct cell {
    int gates, parts;
    int activation_count;
    const char *activations[MOST_ACTIVATIONS];
    /* The next state. `given` is the inputs' part of the gates, [directions, batch, gates]. */
    tnw_tensor *(*step)(const layer *l, tnw_tensor *given, tnw_tensor *state);
} cell;

struct layer {
    onnx_call *c;
    const cell *cell;
    int64_t steps, directions, batch, hidden;
    bool reverses, batch_first, resets_last, couples_gates;
    onnx_activation activations[2][MOST_ACTIVATIONS];
    tnw_tensor *recurrence;  /* [directions, hidden, gates] */
    tnw_tensor *hidden_bias; /* NULL if it is in the inputs' part */
    tnw_tensor *peepholes, *clip;
};

/* ---- One step ---- */

static tnw_tensor *gates_of(const layer *l, tnw_tensor *t, int first, int count) {
    return tnw_slice(t, -1, first * l->hidden, (first + count) * l->hidden, 1);
}

static tnw_tensor *gate(const layer *l, tnw_tensor *t, int which) {
    return gates_of(l, t, which, 1);
}

static tnw_tensor *at(tnw_tensor *t, int axis, int64_t index) {
    return tnw_squeeze(tnw_slice(t, axis, index, index + 1, 1), axis);
}

static tnw_tensor *activated(const layer *l, int which, tnw_tensor *x) {
    const onnx_activation *f = &l->activations[0][which], *g = &l->activations[1][which];
    tnw_tensor *y = onnx_activate(l->c, f, x);
    if (l->directions == 1 || (f->name == g->name && f->alpha == g->alpha && f->beta == g->beta))
        return y;
    tnw_tensor *is_second = tnw_reshape(onnx_iota(l->c, 2), TNW_SHAPE(2, 1, 1));
    return tnw_where(is_second, onnx_activate(l->c, g, x), y);
}

static tnw_tensor *opened(const layer *l, int which, tnw_tensor *sum) {
    return activated(l, which, l->clip ? tnw_clip(sum, tnw_neg(l->clip), l->clip) : sum);
}

static tnw_tensor *one_minus(const layer *l, tnw_tensor *x) {
    return tnw_sub(onnx_scalar(l->c, 1), x);
}

static tnw_tensor *rnn_step(const layer *l, tnw_tensor *given, tnw_tensor *state) {
    tnw_tensor *sums = tnw_add(tnw_matmul(at(state, 0, 0), l->recurrence), given);
    return tnw_expand_dims(opened(l, 0, sums), 0);
}

static tnw_tensor *gru_step(const layer *l, tnw_tensor *given, tnw_tensor *state) {
    enum { UPDATE, RESET, NEW };
    tnw_tensor *h = at(state, 0, 0);
    tnw_tensor *sums = tnw_matmul(h, gates_of(l, l->recurrence, 0, l->resets_last ? 3 : 2));
    sums = l->hidden_bias ? tnw_add(sums, l->hidden_bias) : sums;
    tnw_tensor *update = opened(l, 0, tnw_add(gate(l, sums, UPDATE), gate(l, given, UPDATE)));
    tnw_tensor *reset = opened(l, 0, tnw_add(gate(l, sums, RESET), gate(l, given, RESET)));
    tnw_tensor *recalled = l->resets_last
                               ? tnw_mul(reset, gate(l, sums, NEW))
                               : tnw_matmul(tnw_mul(reset, h), gate(l, l->recurrence, NEW));
    tnw_tensor *fresh = opened(l, 1, tnw_add(recalled, gate(l, given, NEW)));
    return tnw_expand_dims(tnw_add(tnw_mul(one_minus(l, update), fresh), tnw_mul(update, h)), 0);
}

static tnw_tensor *lstm_gate(const layer *l, tnw_tensor *sums, int which, tnw_tensor *memory) {
    tnw_tensor *sum = gate(l, sums, which);
    return opened(l, 0,
                  l->peepholes ? tnw_add(sum, tnw_mul(gate(l, l->peepholes, which), memory)) : sum);
}

static tnw_tensor *lstm_step(const layer *l, tnw_tensor *given, tnw_tensor *state) {
    enum { IN, OUT, FORGET, NEW };
    tnw_tensor *sums = tnw_add(tnw_matmul(at(state, 0, 0), l->recurrence), given);
    tnw_tensor *memory = at(state, 0, 1);
    tnw_tensor *in = lstm_gate(l, sums, IN, memory);
    tnw_tensor *kept = l->couples_gates ? one_minus(l, in) : lstm_gate(l, sums, FORGET, memory);
    memory = tnw_add(tnw_mul(kept, memory), tnw_mul(in, opened(l, 1, gate(l, sums, NEW))));
    tnw_tensor *h = tnw_mul(lstm_gate(l, sums, OUT, memory), activated(l, 2, memory));
    /* A choice between the two is one kernel, where joining them would be two. */
    return tnw_where(tnw_reshape(onnx_iota(l->c, 2), TNW_SHAPE(2, 1, 1, 1)), memory, h);
}

/* ---- Reading the node ---- */

/* Each activation takes the next alpha and beta, if it has such parameters. */
static void read_activations(layer *l) {
    onnx_call *c = l->c;
    onnx_reals alphas = onnx_real_list(c, "activation_alpha", -1);
    onnx_reals betas = onnx_real_list(c, "activation_beta", -1);
    int each = l->cell->activation_count, count = each * (int)l->directions, alpha = 0, beta = 0;
    bool named = onnx_string_at(c, "activations", 0) != NULL;
    /* RNN's default names two, even for one direction. */
    if (named && (!onnx_string_at(c, "activations", count - 1) ||
                  onnx_string_at(c, "activations", (int)twi_max(count, 2)))) {
        onnx_fail(c, "activations needs %d names", count);
        return;
    }
    for (int i = 0; i < count; i++) {
        onnx_activation *f = &l->activations[i / each][i % each];
        *f = onnx_activation_named(named ? onnx_string_at(c, "activations", i)
                                         : l->cell->activations[i % each]);
        if (f->parameters > 0 && alpha < alphas.count)
            f->alpha = alphas.items[alpha++];
        if (f->parameters > 1 && beta < betas.count)
            f->beta = betas.items[beta++];
    }
}

static bool read_layer(onnx_call *c, layer *l) {
    const onnx_shape *x = &onnx_in(c, INPUT)->shape, *r = &onnx_in(c, RECURRENCE)->shape;
    *l = (layer){c,
                 onnx_data(c),
                 .directions = onnx_string_is(c, "direction", "bidirectional") ? 2 : 1,
                 .reverses = onnx_string_is(c, "direction", "reverse"),
                 .batch_first = onnx_int(c, "layout", 0),
                 .resets_last = onnx_int(c, "linear_before_reset", 0),
                 .couples_gates = onnx_int(c, "input_forget", 0)};
    if (x->rank != 3 || r->rank != 3 || onnx_int(c, "hidden_size", r->size[2]) != r->size[2]) {
        onnx_fail(c, "X %s and R %s need three axes, of which R's last is hidden_size",
                  ONNX_SHOW(x), ONNX_SHOW(r));
        return false;
    }
    l->steps = x->size[l->batch_first];
    l->batch = x->size[!l->batch_first];
    l->hidden = r->size[2];
    if (l->steps > MOST_STEPS)
        onnx_unsupported(c, "a sequence of %lld steps is past %d", (long long)l->steps, MOST_STEPS);
    if (!(onnx_real(c, "clip", 1) > 0))
        onnx_fail(c, "clip must be above 0");
    l->clip = onnx_has_attribute(c, "clip") ? onnx_scalar(c, onnx_real(c, "clip", 0)) : NULL;
    read_activations(l);
    return onnx_ok(c, NULL);
}

/* An input of [directions, gates * hidden], as [directions, 1, gates * hidden]; or NULL. */
static tnw_tensor *read_vectors(const layer *l, int input, const char *name, int gates) {
    tnw_tensor *t =
        onnx_shaped_input(l->c, input, name, TNW_SHAPE(l->directions, gates * l->hidden));
    return t ? tnw_expand_dims(onnx_f32(t), 1) : NULL;
}

/* [directions, inputs, gates * hidden] */
static tnw_tensor *read_matrices(const layer *l, int input, const char *name, int64_t inputs) {
    tnw_tensor *t = onnx_shaped_input(l->c, input, name,
                                      TNW_SHAPE(l->directions, l->cell->gates * l->hidden, inputs));
    return tnw_transpose(onnx_f32(t), 1, 2);
}

/* Sets the hidden bias, unless it can join the inputs' bias, which it gives. */
static tnw_tensor *read_bias(layer *l) {
    int gates = l->cell->gates;
    tnw_tensor *both = read_vectors(l, BIAS, "B", 2 * gates);
    if (!both)
        return NULL;
    tnw_tensor *own = gates_of(l, both, 0, gates), *hidden = gates_of(l, both, gates, gates);
    l->hidden_bias = l->resets_last ? hidden : NULL;
    return l->resets_last ? own : tnw_add(own, hidden);
}

/* [directions, batch, hidden] */
static tnw_tensor *initial_part(const layer *l, int part) {
    const char *name = part ? "initial_c" : "initial_h";
    int input = INITIAL_STATE + part;
    if (!onnx_has(l->c, input))
        return tnw_zeros(l->c->ctx, TNW_F32, TNW_SHAPE(l->directions, l->batch, l->hidden));
    if (!l->batch_first)
        return onnx_shaped_input(l->c, input, name, TNW_SHAPE(l->directions, l->batch, l->hidden));
    return tnw_transpose(
        onnx_shaped_input(l->c, input, name, TNW_SHAPE(l->batch, l->directions, l->hidden)), 0, 1);
}

static tnw_tensor *initial_state(const layer *l) {
    tnw_tensor *parts[2];
    for (int part = 0; part < l->cell->parts; part++)
        parts[part] = onnx_f32(initial_part(l, part));
    return tnw_stack(parts, l->cell->parts, 0);
}

/* [batch, 1]; or NULL if all the sequences are known to be whole. */
static tnw_tensor *read_lengths(const layer *l) {
    const onnx_value *lengths = onnx_in(l->c, LENGTHS);
    if (!lengths)
        return NULL;
    if (lengths->shape.rank != 1 || lengths->count != l->batch)
        return onnx_fail(l->c, "sequence_lens must have shape [%lld], not %s", (long long)l->batch,
                         ONNX_SHOW(&lengths->shape));
    bool whole = lengths->numbers != NULL;
    for (int64_t i = 0; whole && i < l->batch; i++)
        whole = onnx_integer_at(lengths, i) == l->steps;
    if (whole)
        return NULL;
    return tnw_expand_dims(onnx_indices_below(l->c, onnx_tensor(l->c, LENGTHS), l->steps + 1), 1);
}

/* ---- All the steps ---- */

/* Takes [directions or 1, steps, ...] from the order of time to that of the steps, or back. */
static tnw_tensor *reordered(const layer *l, tnw_tensor *t) {
    if (l->directions == 1)
        return l->reverses ? tnw_flip(t, TNW_AXES(1)) : t;
    tnw_tensor *parts[] = {tnw_slice(t, 0, 0, 1, 1),
                           tnw_flip(tnw_slice(t, 0, -1, TNW_NONE, 1), TNW_AXES(1))};
    return tnw_concat(parts, 2, 0);
}

/* [directions, steps, batch, gates * hidden] */
static tnw_tensor *given_gates(layer *l) {
    tnw_tensor *x = onnx_f32(onnx_float_input(l->c, INPUT)), *bias = read_bias(l);
    int64_t inputs = tnw_dim(x, 2);
    x = reordered(l, tnw_expand_dims(l->batch_first ? tnw_transpose(x, 0, 1) : x, 0));
    tnw_tensor *sums =
        tnw_matmul(tnw_reshape(x, TNW_SHAPE(l->directions, l->steps * l->batch, inputs)),
                   read_matrices(l, WEIGHT, "W", inputs));
    return tnw_reshape(bias ? tnw_add(sums, bias) : sums,
                       TNW_SHAPE(l->directions, l->steps, l->batch, l->cell->gates * l->hidden));
}

/* Stacks the steps' values along axis 1, and overwrites the list. Each piece of a join is a kernel,
 * so a piece chooses among as many steps as a kernel can bind. */
static tnw_tensor *stacked(const layer *l, tnw_tensor **values) {
    enum { TOGETHER = 6 };
    int pieces = 0;
    for (int64_t first = 0; first < l->steps; first += TOGETHER) {
        int64_t count = twi_min(l->steps - first, TOGETHER);
        tnw_tensor *step = tnw_reshape(onnx_iota(l->c, count), TNW_SHAPE(count, 1, 1));
        tnw_tensor *piece = tnw_expand_dims(values[first], 1);
        for (int64_t i = 1; i < count; i++)
            piece = tnw_where(tnw_equal(step, onnx_integer(l->c, i)),
                              tnw_expand_dims(values[first + i], 1), piece);
        values[pieces++] = piece;
    }
    return tnw_concat(values, pieces, 1);
}

/* Moves the state on, and gives the hidden values as [directions, steps, batch, hidden]. A step
 * that is not `live`, as [directions, steps, batch, 1] says, keeps the state. */
static tnw_tensor *unrolled(const layer *l, tnw_tensor *given, tnw_tensor *live,
                            tnw_tensor **state) {
    if (!l->steps || !tnw_numel(*state))
        return tnw_zeros(l->c->ctx, TNW_F32,
                         TNW_SHAPE(l->directions, l->steps, l->batch, l->hidden));
    tnw_tensor **hidden = (tnw_tensor **)onnx_allocate(l->c, l->steps, sizeof(tnw_tensor *));
    for (int64_t t = 0; t < l->steps && onnx_ok(l->c, *state); t++) {
        tnw_tensor *next = l->cell->step(l, at(given, 1, t), *state);
        *state = live ? tnw_where(at(live, 1, t), next, *state) : next;
        hidden[t] = at(*state, 0, 0);
    }
    return onnx_ok(l->c, *state) ? stacked(l, hidden) : NULL;
}

static tnw_tensor *recurrent(onnx_call *c) {
    layer l;
    if (!read_layer(c, &l))
        return NULL;
    l.recurrence = read_matrices(&l, RECURRENCE, "R", l.hidden);
    l.peepholes = read_vectors(&l, PEEPHOLES, "P", 3);
    tnw_tensor *given = given_gates(&l), *state = initial_state(&l), *lengths = read_lengths(&l);
    tnw_tensor *times = tnw_reshape(onnx_iota(c, l.steps), TNW_SHAPE(1, l.steps, 1, 1));
    tnw_tensor *live = lengths ? tnw_less(times, lengths) : NULL, *zero = onnx_scalar(c, 0);
    if (!onnx_ok(c, given))
        return NULL;
    tnw_tensor *y = unrolled(&l, given, live ? reordered(&l, live) : NULL, &state);
    if (!y)
        return NULL;
    /* As in ONNX Runtime, a sequence of length 0 ends in zeros. */
    state = lengths ? tnw_where(lengths, state, zero) : state;
    for (int part = 0; part < l.cell->parts; part++)
        onnx_set(c, 1 + part, c->type, tnw_transpose(at(state, 0, part), 0, l.batch_first));
    y = live ? tnw_where(live, reordered(&l, y), zero) : reordered(&l, y);
    return l.batch_first ? tnw_permute(y, TNW_AXES(2, 1, 0, 3)) : tnw_transpose(y, 0, 1);
}

static const cell rnn = {1, 1, 1, {"Tanh"}, rnn_step};
static const cell gru = {3, 1, 2, {"Sigmoid", "Tanh"}, gru_step};
static const cell lstm = {4, 2, 3, {"Sigmoid", "Tanh", "Tanh"}, lstm_step};

#define ATTRIBUTES                                                                                 \
    "activation_alpha:F activation_beta:F clip:f hidden_size:i layout:i=0|1 "                      \
    "direction:s=forward|reverse|bidirectional activations:S=" ONNX_ACTIVATIONS

const onnx_op onnx_recurrent_ops[] = {
    {"RNN", 1, recurrent, 3, 6, 2, ATTRIBUTES, .data = &rnn},
    {"GRU", 1, recurrent, 3, 6, 2, ATTRIBUTES " linear_before_reset:i", .data = &gru},
    {"LSTM", 1, recurrent, 3, 8, 3, ATTRIBUTES " input_forget:i", .data = &lstm},
    {0},
};
