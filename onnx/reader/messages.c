/* The messages that make up a model, by the field numbers of onnx.proto. */
#include "onnx/reader/reader.h"

#include <string.h>

static onnx_bytes bytes_of(onnx_reader *r, const onnx_field *field) {
    return onnx_field_bytes(field, &r->error);
}

static const char *domain_of(onnx_reader *r, const onnx_field *field) {
    const char *domain = onnx_read_text(r, field);
    return strcmp(domain, "ai.onnx") ? domain : "";
}

/* An attribute's string, or a property's, may hold any bytes. What follows a NUL is no part of any
 * value that an op knows, so the NUL becomes a character that matches none. */
static const char *read_blob(onnx_reader *r, const onnx_field *field) {
    onnx_bytes bytes = bytes_of(r, field);
    char *text = onnx_reader_new(r, onnx_length(bytes) + 1, 1);
    for (size_t i = 0; text && i < onnx_length(bytes); i++)
        text[i] = (char)(bytes.at[i] ? bytes.at[i] : 0x1a);
    return text ? text : "";
}

static bool is_over(onnx_reader *r, int64_t count, int most, const char *what) {
    if (count > most && !r->error.code)
        twi_fail(&r->error, TNW_ERROR_UNSUPPORTED, "a list has over %d %s", most, what);
    return r->error.code != TNW_OK;
}

static onnx_names read_names(onnx_reader *r, onnx_bytes message, uint64_t number,
                             const char *(*read)(onnx_reader *, const onnx_field *)) {
    onnx_bytes again = message;
    int64_t count = 0;
    ONNX_EACH_FIELD (r, field, again) {
        count += field.number == number;
    }
    if (!count || is_over(r, count, ONNX_MOST_RECORDS, "items"))
        return (onnx_names){0};
    onnx_names names = {0, (const char **)onnx_reader_new(r, (size_t)count, sizeof(char *))};
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == number)
            names.items[names.count++] = read(r, &field);
    }
    return names;
}

/* ---- Attributes ---- */

enum { NAME = 1, F, I, S, T, G, FLOATS, INTS, STRINGS, TYPE = 20, REFERENCE, SPARSE };

static double real_with(uint64_t bits) {
    return onnx_decode(ONNX_FLOAT, &(uint32_t){(uint32_t)bits}, 0).real;
}

/* A single number is its last occurrence, or 0: a proto3 writer leaves a zero out. */
static void read_numbers(onnx_reader *r, onnx_attribute *a, onnx_bytes message, uint64_t number) {
    bool is_real = number == F || number == FLOATS, is_list = number > I;
    onnx_repeated items = {message, number, is_real ? ONNX_FIXED32 : ONNX_VARINT};
    int64_t count = is_list ? onnx_count_items(items, &r->error) : 1;
    void *memory =
        is_over(r, count, ONNX_MOST_RECORDS, "items") ? NULL : onnx_reader_new(r, (size_t)count, 8);
    if (!memory)
        return;
    a->count = (int)count;
    a->reals = is_real ? memory : NULL;
    a->ints = is_real ? NULL : memory;
    uint64_t item;
    for (int i = 0; onnx_next_item(&items, &item, &r->error); i += is_list) {
        if (is_real)
            a->reals[i] = real_with(item);
        else
            a->ints[i] = (int64_t)item;
    }
}

static onnx_graph_proto *read_graph(onnx_reader *r, onnx_bytes message) {
    onnx_graph_proto *graph = onnx_reader_new(r, 1, sizeof *graph);
    if (++r->depth > ONNX_MOST_DEPTH && graph)
        twi_fail(&r->error, TNW_ERROR_UNSUPPORTED, "graphs are nested over %d deep",
                 ONNX_MOST_DEPTH);
    ONNX_EACH_FIELD (r, field, message) {
        onnx_read_graph_field(r, graph, &field);
    }
    r->depth--;
    return graph;
}

static void read_attribute_value(onnx_reader *r, onnx_attribute *a, onnx_bytes message,
                                 const onnx_field *last) {
    static const char *no_text[] = {""};
    onnx_names texts;
    switch (a->kind) {
    case 'f':
    case 'i':
        read_numbers(r, a, message, a->kind == 'f' ? F : I);
        break;
    case 'F':
    case 'I':
        read_numbers(r, a, message, a->kind == 'F' ? FLOATS : INTS);
        break;
    case 's':
        texts = read_names(r, message, S, read_blob);
        a->strings = texts.count ? &texts.items[texts.count - 1] : no_text;
        a->count = 1;
        break;
    case 'S':
        texts = read_names(r, message, STRINGS, read_blob);
        a->strings = texts.items;
        a->count = texts.count;
        break;
    case 't':
        a->tensor = onnx_read_tensor(r, bytes_of(r, &last[T]));
        break;
    case 'g':
        a->source = read_graph(r, bytes_of(r, &last[G]));
        break;
    }
}

static onnx_attribute *read_attribute(onnx_reader *r, onnx_bytes message) {
    static const char kinds[] = "?fistgFIS????p";
    onnx_attribute *a = onnx_reader_new(r, 1, sizeof *a);
    onnx_field last[G + 1] = {[T].wire = ONNX_DELIMITED, [G].wire = ONNX_DELIMITED};
    onnx_bytes fields = message;
    int64_t type = 0, filled = 0;
    if (!a)
        return NULL;
    a->name = "";
    ONNX_EACH_FIELD (r, field, fields) {
        if (field.number == NAME)
            a->name = onnx_read_text(r, &field);
        else if (field.number == TYPE)
            type = onnx_field_integer(&field, &r->error);
        else if (field.number == REFERENCE && field.value)
            a->reference = onnx_read_text(r, &field);
        else if (field.number >= F && field.number <= STRINGS)
            filled = (int64_t)field.number - 1;
        if (field.number == T || field.number == G)
            last[field.number] = field;
    }
    type = type ? type : filled; /* The oldest files do not state it. */
    a->kind = kinds[type > 0 && type < (int64_t)sizeof kinds - 1 ? type : 0];
    if (!a->reference)
        read_attribute_value(r, a, message, last);
    return a;
}

static void add_attribute(onnx_reader *r, onnx_attributes *list, const onnx_field *field) {
    onnx_attribute *attribute = read_attribute(r, bytes_of(r, field));
    if (!is_over(r, list->count + 1, ONNX_MOST_ATTRIBUTES, "attributes"))
        ONNX_APPEND(*list, attribute);
}

/* ---- Nodes and graphs ---- */

static void add_node(onnx_reader *r, onnx_graph_proto *graph, onnx_bytes message) {
    onnx_node_proto *node = onnx_reader_new(r, 1, sizeof *node);
    if (!node)
        return;
    *node = (onnx_node_proto){NULL, "", "", "", ""};
    node->inputs = read_names(r, message, 1, onnx_read_text);
    node->outputs = read_names(r, message, 2, onnx_read_text);
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 3)
            node->name = onnx_read_text(r, &field);
        else if (field.number == 4)
            node->op = onnx_read_text(r, &field);
        else if (field.number == 5)
            add_attribute(r, &node->attributes, &field);
        else if (field.number == 7)
            node->domain = domain_of(r, &field);
        else if (field.number == 8)
            node->overload = onnx_read_text(r, &field);
    }
    ONNX_APPEND(graph->nodes, node);
}

void onnx_read_graph_field(onnx_reader *r, onnx_graph_proto *graph, const onnx_field *field) {
    enum { NODE = 1, INITIALIZER = 5, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };
    onnx_constant *constant;
    onnx_port_proto *port;
    switch (field->number) {
    case NODE:
        add_node(r, graph, bytes_of(r, field));
        break;
    case INITIALIZER:
        if ((constant = onnx_read_tensor(r, bytes_of(r, field))))
            ONNX_APPEND(graph->initializers, constant);
        break;
    case INPUT:
        if ((port = onnx_read_port(r, bytes_of(r, field))))
            ONNX_APPEND(graph->inputs, port);
        break;
    case OUTPUT:
        if ((port = onnx_read_port(r, bytes_of(r, field))))
            ONNX_APPEND(graph->outputs, port);
        break;
    case SPARSE_INITIALIZER:
        onnx_note_unsupported(r, "sparse initializers");
        break;
    }
}

/* ---- The model ---- */

static void add_opset(onnx_reader *r, onnx_opsets *list, onnx_bytes message) {
    onnx_opset *opset = onnx_reader_new(r, 1, sizeof *opset);
    if (is_over(r, list->count + 1, ONNX_MOST_ATTRIBUTES, "opsets"))
        return;
    opset->domain = "";
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            opset->domain = domain_of(r, &field);
        else if (field.number == 2)
            opset->version = onnx_field_integer(&field, &r->error);
    }
    ONNX_APPEND(*list, opset);
}

static void add_function(onnx_reader *r, onnx_bytes message) {
    onnx_function_proto *f = onnx_reader_new(r, 1, sizeof *f);
    if (!f)
        return;
    *f = (onnx_function_proto){NULL, "", "", ""};
    f->inputs = read_names(r, message, 4, onnx_read_text);
    f->outputs = read_names(r, message, 5, onnx_read_text);
    f->attribute_names = read_names(r, message, 6, onnx_read_text);
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            f->name = onnx_read_text(r, &field);
        else if (field.number == 7)
            add_node(r, &f->body, bytes_of(r, &field));
        else if (field.number == 9)
            add_opset(r, &f->opsets, bytes_of(r, &field));
        else if (field.number == 10)
            f->domain = domain_of(r, &field);
        else if (field.number == 11)
            add_attribute(r, &f->defaults, &field);
        else if (field.number == 13)
            f->overload = onnx_read_text(r, &field);
    }
    ONNX_APPEND(r->functions, f);
}

tnw_onnx_property onnx_read_property(onnx_reader *r, onnx_bytes message) {
    tnw_onnx_property property = {"", ""};
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1 || field.number == 2)
            *(field.number == 1 ? &property.key : &property.value) = read_blob(r, &field);
    }
    return property;
}

void onnx_read_model_field(onnx_reader *r, const onnx_field *field) {
    enum { IR_VERSION = 1, PRODUCER = 2, OPSET = 8, METADATA = 14, FUNCTION = 25 };
    tnw_onnx_property property;
    switch (field->number) {
    case IR_VERSION:
        r->ir_version = onnx_field_integer(field, &r->error);
        break;
    case PRODUCER:
        r->producer = read_blob(r, field);
        break;
    case OPSET:
        add_opset(r, &r->opsets, bytes_of(r, field));
        break;
    case METADATA:
        property = onnx_read_property(r, bytes_of(r, field));
        if (*property.key && !TWI_PUSH(r->metadata, property))
            twi_out_of_memory(&r->error);
        break;
    case FUNCTION:
        add_function(r, bytes_of(r, field));
        break;
    }
}
