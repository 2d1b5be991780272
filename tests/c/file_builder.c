#include "file_builder.h"

#include <string.h>

void put_zeros(builder *b, size_t count) {
    if (!b->data || b->size + count > b->capacity) {
        b->capacity = 2 * (b->size + count) + 1;
        unsigned char *grown = check_alloc(b->capacity, 1);
        b->data = b->data ? memcpy(grown, b->data, b->size) : grown;
    }
    b->size += count;
}

void put_bytes(builder *b, const void *data, size_t size) {
    put_zeros(b, size);
    if (data)
        memcpy(b->data + b->size - size, data, size);
}

void put_text(builder *b, const char *text) { put_bytes(b, text, strlen(text)); }

void put_integer(builder *b, uint64_t value, int width) {
    for (int i = 0; i < width; i++)
        put_bytes(b, &(unsigned char){(unsigned char)(value >> 8 * i)}, 1);
}

void put_padding(builder *b, size_t alignment) {
    put_zeros(b, (alignment - b->size % alignment) % alignment);
}

builder npy_file(int version, const char *dict, const void *data, size_t data_bytes) {
    builder b = {0};
    put_text(&b, "\x93NUMPY");
    put_integer(&b, (uint64_t)version, 2);
    put_integer(&b, strlen(dict), version == 1 ? 2 : 4);
    put_text(&b, dict);
    put_bytes(&b, data, data_bytes);
    return b;
}

builder safetensors_file(const char *json, const void *data, size_t data_bytes) {
    builder b = {0};
    put_integer(&b, strlen(json), 8);
    put_text(&b, json);
    put_bytes(&b, data, data_bytes);
    return b;
}

builder gguf_start(uint32_t version, uint64_t tensors, uint64_t entries) {
    builder b = {0};
    put_text(&b, "GGUF");
    put_integer(&b, version, 4);
    put_integer(&b, tensors, 8);
    put_integer(&b, entries, 8);
    return b;
}

void gguf_string(builder *b, const char *text) {
    put_integer(b, strlen(text), 8);
    put_text(b, text);
}

void gguf_key(builder *b, const char *key, uint32_t type) {
    gguf_string(b, key);
    put_integer(b, type, 4);
}

void gguf_array(builder *b, uint32_t type, uint64_t count) {
    put_integer(b, type, 4);
    put_integer(b, count, 8);
}

void gguf_matrix(builder *b, const char *name, uint64_t rows, uint64_t columns, uint32_t type,
                 uint64_t offset) {
    gguf_string(b, name);
    put_integer(b, 2, 4);
    put_integer(b, columns, 8);
    put_integer(b, rows, 8);
    put_integer(b, type, 4);
    put_integer(b, offset, 8);
}

static void close_file(void *file) { tnw_file_close(file); }

tnw_file *open_part(builder b, size_t available, uint64_t file_bytes) {
    void *copy = available ? memcpy(check_alloc(available, 1), b.data, available) : NULL;
    tnw_file *file = tnw_file_open_memory(copy, available, file_bytes);
    check_defer(close_file, file);
    return file;
}

tnw_file *open_built(builder b) { return open_part(b, b.size, b.size); }
