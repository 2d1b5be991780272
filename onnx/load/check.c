/* Holds a node against the row of its op, so that all that is not supported is known at load. */
#include "base/strings/quote.h"
#include "onnx/load/load.h"
#include "onnx/ops/tables.h"

#include <stdio.h>
#include <string.h>

/* One word of a row's attributes, such as "mode:s!=edge|wrap". */
typedef struct attribute_rule {
    const char *name;
    size_t name_length;
    char kind;
    bool required;
    const char *values, *end; /* `values` is NULL if any will do */
} attribute_rule;

static bool next_rule(const char **text, attribute_rule *out) {
    const char *word = *text + strspn(*text, " ");
    if (!*word)
        return false;
    size_t length = strcspn(word, ":");
    *out = (attribute_rule){word, length, word[length + 1], word[length + 2] == '!'};
    *text = out->end = word + strcspn(word, " ");
    const char *rest = word + length + 2 + out->required;
    out->values = *rest == '=' ? rest + 1 : NULL;
    return true;
}

static bool names(const attribute_rule *rule, const onnx_attribute *a) {
    return strlen(a->name) == rule->name_length && !memcmp(a->name, rule->name, rule->name_length);
}

static bool allows(const attribute_rule *rule, const char *value) {
    for (const char *at = rule->values; at < rule->end; at++) {
        size_t length = strcspn(at, "| ");
        if (length == strlen(value) && !memcmp(at, value, length))
            return true;
        at += length;
    }
    return false;
}

static void check_values(onnx_reader *r, const char *op, const attribute_rule *rule,
                         const onnx_attribute *a) {
    for (int i = 0; rule->values && i < a->count; i++) {
        char number[24] = "";
        if (a->ints)
            snprintf(number, sizeof number, "%lld", (long long)a->ints[i]);
        if (!allows(rule, a->strings ? a->strings[i] : number))
            onnx_note_unsupported(r, "%s with %s=%s", op, a->name,
                                  a->strings ? twi_quote(a->strings[i]).text : number);
    }
    if (rule->kind == 'y' && a->ints[0] && !onnx_type_of(a->ints[0])->dtype)
        onnx_note_unsupported(r, "the type %s (%s's %s)", onnx_type_of(a->ints[0])->name, op,
                              a->name);
}

static void check_attribute(onnx_reader *r, const onnx_node *node, const onnx_attribute *a) {
    const char *op = node->op->name, *text = node->op->attributes;
    attribute_rule rule;
    while (text && next_rule(&text, &rule)) {
        if (!names(&rule, a))
            continue;
        if (onnx_find_attribute(&node->attributes, a->name) != a)
            onnx_note_unsupported(r, "%s with its attribute %s twice", op, a->name);
        else if (a->kind != (rule.kind == 'y' ? 'i' : rule.kind))
            onnx_note_unsupported(r, "%s with an attribute %s of another type", op, a->name);
        else
            check_values(r, op, &rule, a);
        return;
    }
    onnx_note_unsupported(r, "the attribute %s of %s", twi_quote(a->name).text, op);
}

static void check_attributes(onnx_reader *r, const onnx_node *node) {
    ONNX_EACH (onnx_attribute, a, node->attributes) {
        check_attribute(r, node, a);
    }
    attribute_rule rule;
    for (const char *text = node->op->attributes; text && next_rule(&text, &rule);) {
        bool found = !rule.required;
        ONNX_EACH (onnx_attribute, a, node->attributes) {
            found |= names(&rule, a);
        }
        if (!found)
            onnx_note_unsupported(r, "%s without its attribute %.*s", node->op->name,
                                  (int)rule.name_length, rule.name);
    }
}

static int last_present(onnx_slots slots) {
    while (slots.count && !slots.items[slots.count - 1])
        slots.count--;
    return slots.count;
}

static void check_ports(onnx_reader *r, onnx_node *node) {
    const onnx_op *op = node->op;
    int inputs = last_present(node->in);
    if (inputs > op->most)
        onnx_note_unsupported(r, "%s with %d inputs", op->name, inputs);
    if (last_present(node->out) > op->outputs)
        onnx_note_unsupported(r, "%s with %d outputs", op->name, last_present(node->out));
    /* Of a list of any length, all are needed. */
    int needed = op->most == ONNX_ANY ? (int)twi_max(node->in.count, op->least) : op->least;
    for (int i = 0; i < needed; i++)
        if ((i >= inputs || !node->in.items[i]) && !(i < 32 && op->optional & ONNX_INPUT(i)))
            onnx_note_unsupported(r, "%s without its input %d", op->name, (int)twi_min(i, 32));
}

static void note_unknown(onnx_reader *r, const onnx_node *node, const char *op, bool known) {
    if (known)
        onnx_note_unsupported(r, "the op %s of opset %d", op, node->opset);
    else
        onnx_note_unsupported(r, "the op %s", twi_quote(op).text);
}

void onnx_check_node(tnw_onnx *model, onnx_node *node, const char *op) {
    onnx_reader *r = &model->reader;
    bool known, is_default = !strchr(op, '.');
    if (!is_default && !node->opset)
        node->opset = 1;
    node->op = onnx_find_op(*op == '#' ? "" : op, node->opset, &known);
    if (is_default && node->opset > ONNX_NEWEST_OPSET) {
        onnx_note_unsupported(r, "opset %d (the newest is %d)", node->opset, ONNX_NEWEST_OPSET);
    } else if (!node->op && known && is_default && node->opset < ONNX_OLDEST_OPSET) {
        onnx_note_unsupported(r, "the op %s of opset %d (the oldest is %d)", op, node->opset,
                              ONNX_OLDEST_OPSET);
        return;
    }
    if (!node->op) {
        note_unknown(r, node, op, known);
        return;
    }
    size_t before = r->unsupported.count;
    check_ports(r, node);
    check_attributes(r, node);
    if (!node->op->unsupported || r->unsupported.count > before)
        return;
    onnx_call call = {NULL, node, node->opset, node->in.count, node->out.count};
    const char *what = node->op->unsupported(&call);
    if (what)
        onnx_note_unsupported(r, "%s with %s", op, what);
}
