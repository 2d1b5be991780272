/* Exporters take norms and activations apart. This puts them together again, so that they are
 * quicker, and so that a half model works them out in f32. The parts stay if anything else reads
 * them. Attention and rotary embedding depend on shapes, and so are left to run/fusion. */
#include "onnx/load/load.h"
#include "onnx/ops/tables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A pattern is an op with its inputs in brackets; x for the input; e for any one number, which
 * becomes the second input; or a number, in thousandths. Mean is over one axis, and Square is
 * either way to write one. Add and Mul match both ways round. */
#define CENTRED "Sub(x,Mean(x))"
#define ROOT(of) "Sqrt(Add(Mean(Square(" of ")),e))"
#define ERF "Add(Erf(Div(x,1414)),1000)"
#define ERF_BY_PRODUCT "Add(Erf(Mul(x,707)),1000)"
#define TANH(cube) "Add(Tanh(Mul(Add(x,Mul(" cube ",45)),798)),1000)"
#define HALF_OF(gate, op)                                                                          \
    {"Mul(Mul(x," gate "),500)", op}, {"Mul(Mul(x,500)," gate ")", op}, {                          \
        "Mul(x,Mul(" gate ",500))", op                                                             \
    }

static const struct {
    const char *pattern, *op;
} rewrites[] = {
    {"Div(" CENTRED "," ROOT(CENTRED) ")", "#LayerNorm"},
    {"Mul(" CENTRED ",Reciprocal(" ROOT(CENTRED) "))", "#LayerNorm"},
    {"Div(x," ROOT("x") ")", "#RMSNorm"},
    {"Mul(x,Reciprocal(" ROOT("x") "))", "#RMSNorm"},
    {"Mul(x,Div(1000," ROOT("x") "))", "#RMSNorm"},
    HALF_OF(ERF, "#Gelu"),
    HALF_OF(ERF_BY_PRODUCT, "#Gelu"),
    HALF_OF(TANH("Pow(x,3000)"), "#GeluTanh"),
    HALF_OF(TANH("Mul(x,Mul(x,x))"), "#GeluTanh"),
    {"Mul(x,Sigmoid(x))", "#Silu"},
};

typedef struct match {
    onnx_slot *x, *e;
    const onnx_node *mean; /* the first, whose axis the others have */
} match;

static bool is_op(const onnx_slot *slot, const char *name, size_t length) {
    const onnx_op *op = slot && slot->producer ? slot->producer->op : NULL;
    return op && !strncmp(op->name, name, length) && !op->name[length];
}

#define IS_OP(slot, name) is_op(slot, name, sizeof(name) - 1)

static onnx_slot *through_identities(onnx_slot *slot) {
    for (int i = 0; i < ONNX_MOST_DEPTH && IS_OP(slot, "Identity"); i++)
        slot = slot->producer->in.items[0];
    return slot;
}

static const onnx_value *fixed_value(const onnx_slot *slot) {
    const onnx_value *value = slot && !slot->replaceable ? onnx_slot_constant(slot) : NULL;
    return value && value->numbers && value->count == 1 ? value : NULL;
}

/* The number must be the exact one, but for its type's rounding. */
static bool is_number(const onnx_slot *slot, long thousandths) {
    static const double exact[] = {1.4142135623730951, 0.7071067811865476, 0.7978845608028654,
                                   0.044715};
    const onnx_value *value = fixed_value(slot);
    double wanted = (double)thousandths / 1000, slack = 0;
    for (size_t i = 0; value && i < TWI_COUNT(exact); i++)
        if (lround(exact[i] * 1000) == thousandths) {
            wanted = exact[i];
            slack = onnx_type_of(value->type)->bits == 16 ? 0x1p-8 : 0x1p-22;
        }
    return value && !value->shape.rank && fabs(onnx_real_at(value, 0) - wanted) <= wanted * slack;
}

/* INT64_MAX unless it has one fixed axis, which it keeps. */
static int64_t axis_of_mean(const onnx_node *node) {
    const onnx_attribute *axes = onnx_find_attribute(&node->attributes, "axes");
    const onnx_attribute *keeps = onnx_find_attribute(&node->attributes, "keepdims");
    const onnx_value *given = node->in.count > 1 ? fixed_value(node->in.items[1]) : NULL;
    if (keeps && !keeps->ints[0])
        return INT64_MAX;
    return axes && axes->count == 1 ? axes->ints[0] : given ? onnx_integer_at(given, 0) : INT64_MAX;
}

static bool is_mean(const onnx_slot *slot, match *m) {
    if (!IS_OP(slot, "ReduceMean") || axis_of_mean(slot->producer) == INT64_MAX)
        return false;
    m->mean = m->mean ? m->mean : slot->producer;
    return axis_of_mean(m->mean) == axis_of_mean(slot->producer);
}

/* What `slot` is the square of, or NULL. */
static onnx_slot *root_of(const onnx_slot *slot) {
    if (!IS_OP(slot, "Mul") && !IS_OP(slot, "Pow"))
        return NULL;
    onnx_slot **in = slot->producer->in.items;
    return (IS_OP(slot, "Mul") ? in[0] == in[1] : is_number(in[1], 2000)) ? in[0] : NULL;
}

static const char *after_argument(const char *pattern) {
    for (int depth = 0; depth || (*pattern != ',' && *pattern != ')'); pattern++)
        depth += (*pattern == '(') - (*pattern == ')');
    return pattern;
}

static bool matches(const char *pattern, onnx_slot *slot, match *m);

static bool matches_pair(const char *first, onnx_slot *a, onnx_slot *b, match *m) {
    match tried = *m;
    if (!matches(first, a, &tried) || !matches(after_argument(first) + 1, b, &tried))
        return false;
    *m = tried;
    return true;
}

static bool matches_op(const char *pattern, onnx_slot *slot, match *m) {
    size_t length = strcspn(pattern, "(");
    const char *first = pattern + length + 1;
    if (!strncmp(pattern, "Square(", length + 1))
        return matches(first, root_of(slot), m);
    if (!strncmp(pattern, "Mean(", length + 1) ? !is_mean(slot, m) : !is_op(slot, pattern, length))
        return false;
    onnx_slot **in = slot->producer->in.items;
    if (*after_argument(first) == ')')
        return matches(first, in[0], m);
    bool commutes = IS_OP(slot, "Add") || IS_OP(slot, "Mul");
    return matches_pair(first, in[0], in[1], m) ||
           (commutes && matches_pair(first, in[1], in[0], m));
}

static bool matches(const char *pattern, onnx_slot *slot, match *m) {
    if (!slot)
        return false;
    if (*pattern >= '0' && *pattern <= '9')
        return is_number(slot, strtol(pattern, NULL, 10)) ||
               is_number(through_identities(slot), strtol(pattern, NULL, 10));
    if (*pattern == 'e') {
        const onnx_value *value = fixed_value(m->e = slot);
        return value && !value->shape.rank && onnx_is_float(value->type) &&
               onnx_real_at(value, 0) >= 0;
    }
    slot = through_identities(slot);
    if (*pattern != 'x')
        return matches_op(pattern, slot, m);
    m->x = m->x ? m->x : slot;
    return m->x == slot;
}

/* At a run a folded node may have left no value, and that of an outer graph may be gone. */
static bool can_read(const onnx_slot *result, const onnx_slot *x) {
    return x->graph == result->graph && !(x->producer && x->producer->folded);
}

static void rewrite_node(tnw_onnx *model, onnx_node *node) {
    onnx_slot *result = node->out.items[0];
    for (size_t i = 0; i < TWI_COUNT(rewrites); i++) {
        match m = {0};
        bool known;
        if (!matches_op(rewrites[i].pattern, result, &m) || !can_read(result, m.x))
            continue;
        onnx_slots in = onnx_new_slots(model, 3);
        if (!in.count)
            return;
        in.items[0] = m.x;
        in.items[1] = m.e;
        in.items[2] = m.mean && m.mean->in.count > 1 ? m.mean->in.items[1] : NULL;
        node->op = onnx_find_op(rewrites[i].op, ONNX_NEWEST_OPSET, &known);
        node->in = node->reads = in;
        node->attributes = m.mean ? m.mean->attributes : node->attributes;
        return;
    }
}

/* From the last node back, so that a whole pattern is met before its parts. */
void onnx_rewrite(tnw_onnx *model) {
    for (size_t i = model->nodes.count; i-- > 0;) {
        onnx_node *node = model->nodes.items[i];
        if (!node->folded && node->out.count == 1 && node->out.items[0])
            rewrite_node(model, node);
    }
}
