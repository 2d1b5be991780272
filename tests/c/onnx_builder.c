/* The numbers are those of the fields in onnx.proto. */
#include "onnx_builder.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { IR_VERSION = 8, OPSET = 17 };

static void put_varint(builder *b, uint64_t value) {
    for (; value > 0x7F; value >>= 7)
        put_integer(b, (value & 0x7F) | 0x80, 1);
    put_integer(b, value, 1);
}

static void number_field(builder *b, unsigned field, uint64_t value) {
    put_varint(b, field << 3);
    put_varint(b, value);
}

static void bytes_field(builder *b, unsigned field, const void *data, size_t size) {
    put_varint(b, field << 3 | 2);
    put_varint(b, size);
    if (size)
        put_bytes(b, data, size);
}

static void text_field(builder *b, unsigned field, const char *text) {
    bytes_field(b, field, text, strlen(text));
}

static void message_field(builder *b, unsigned field, builder message) {
    bytes_field(b, field, message.data, message.size);
}

static void pair_field(builder *b, unsigned field, const char *key, const char *value) {
    builder pair = {0};
    text_field(&pair, 1, key);
    text_field(&pair, 2, value);
    message_field(b, field, pair);
}

static const char *next_word(const char *word) {
    word += strcspn(word, " ");
    return *word ? word + 1 : word;
}

static void put_port(builder *graph, unsigned field, const char *name, int type,
                     const char *sizes) {
    builder shape = {0}, tensor = {0}, kind = {0}, port = {0};
    for (const char *word = sizes; *word; word = next_word(word)) {
        builder size = {0};
        if (isdigit((unsigned char)*word))
            number_field(&size, 1, strtoull(word, NULL, 10));
        else
            bytes_field(&size, 2, word, strcspn(word, " "));
        message_field(&shape, 1, size);
    }
    number_field(&tensor, 1, (uint64_t)type);
    message_field(&tensor, 2, shape);
    message_field(&kind, 1, tensor);
    text_field(&port, 1, name);
    message_field(&port, 2, kind);
    message_field(graph, field, port);
}

void graph_input(builder *graph, const char *name, int type, const char *sizes) {
    put_port(graph, 11, name, type, sizes);
}

void graph_output(builder *graph, const char *name, int type, const char *sizes) {
    put_port(graph, 12, name, type, sizes);
}

void graph_node(builder *graph, const char *op, const char *inputs, const char *outputs) {
    builder node = {0};
    for (const char *word = inputs; *word; word = next_word(word))
        bytes_field(&node, 1, word, strcspn(word, " "));
    for (const char *word = outputs; *word; word = next_word(word))
        bytes_field(&node, 2, word, strcspn(word, " "));
    text_field(&node, 4, op);
    message_field(graph, 1, node);
}

static builder start_weight(const char *name, const char *sizes) {
    builder tensor = {0};
    for (const char *word = sizes; *word; word = next_word(word))
        number_field(&tensor, 1, strtoull(word, NULL, 10));
    number_field(&tensor, 2, PROTO_FLOAT);
    text_field(&tensor, 8, name);
    return tensor;
}

void graph_weight(builder *graph, const char *name, const char *sizes, const float *values,
                  size_t count) {
    builder tensor = start_weight(name, sizes);
    bytes_field(&tensor, 9, values, count * sizeof *values);
    message_field(graph, 5, tensor);
}

void graph_external(builder *graph, const char *name, const char *sizes, const char *location) {
    builder tensor = start_weight(name, sizes);
    pair_field(&tensor, 13, "location", location);
    number_field(&tensor, 14, 1);
    message_field(graph, 5, tensor);
}

builder onnx_file(builder graph) {
    builder file = {0}, opset = {0};
    number_field(&file, 1, IR_VERSION);
    message_field(&file, 7, graph);
    number_field(&opset, 2, OPSET);
    message_field(&file, 8, opset);
    pair_field(&file, 14, "author", "test");
    return file;
}
