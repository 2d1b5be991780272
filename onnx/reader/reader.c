/* The reader's memory and notes. */
#include "onnx/reader/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *onnx_reader_new(onnx_reader *r, size_t count, size_t size) {
    if (r->error.code)
        return NULL;
    r->records += 1 + (int64_t)((uint64_t)count * size / 64);
    if (r->records > ONNX_MOST_RECORDS) {
        twi_fail(&r->error, TNW_ERROR_UNSUPPORTED,
                 "the model has over %d names, nodes and attributes", ONNX_MOST_RECORDS);
        return NULL;
    }
    void *memory = twi_arena_alloc(&r->arena, count * size + 1);
    if (!memory)
        twi_out_of_memory(&r->error);
    return memory;
}

static const char *kept_text(onnx_reader *r, const void *chars, size_t length) {
    char *text = length ? onnx_reader_new(r, length + 1, 1) : NULL;
    return text ? memcpy(text, chars, length) : "";
}

const char *onnx_read_text(onnx_reader *r, const onnx_field *field) {
    onnx_bytes bytes = onnx_field_bytes(field, &r->error);
    if (memchr(bytes.at, 0, onnx_length(bytes)))
        onnx_damaged(&r->error, "a name holds a NUL");
    return kept_text(r, bytes.at, onnx_length(bytes));
}

void onnx_note_unsupported(onnx_reader *r, const char *format, ...) {
    char phrase[800];
    va_list args;
    va_start(args, format);
    vsnprintf(phrase, sizeof phrase, format, args);
    va_end(args);
    size_t length = strlen(phrase);
    if (twi_map_get(&r->noted, phrase, length))
        return;
    const char *kept = kept_text(r, phrase, length);
    if (!r->error.code &&
        !(twi_map_put(&r->noted, kept, length, r) && TWI_PUSH(r->unsupported, kept)))
        twi_out_of_memory(&r->error);
}

/* The buffer grows with what has come, never to a length that the file only claims. */
bool onnx_gather(onnx_reader *r, onnx_bytes *piece, onnx_bytes *whole) {
    onnx_gatherer *g = &r->gatherer;
    size_t length = onnx_length(*piece) < g->missing ? onnx_length(*piece) : (size_t)g->missing;
    *whole = (onnx_bytes){piece->at, piece->at + length};
    piece->at += length;
    r->position += length;
    g->missing -= length;
    if (!g->missing && !g->buffer.count)
        return true;
    if (!length)
        return false;
    if (length > SIZE_MAX - g->buffer.count || !TWI_RESERVE(g->buffer, g->buffer.count + length))
        return twi_reject_no_memory(&r->error);
    memcpy(g->buffer.items + g->buffer.count, whole->at, length);
    g->buffer.count += length;
    if (g->missing)
        return false;
    *whole = (onnx_bytes){g->buffer.items, g->buffer.items + g->buffer.count};
    g->buffer.count = 0;
    return true;
}

void onnx_reader_free(onnx_reader *r) {
    for (size_t i = 0; i < r->constants.count; i++)
        onnx_value_release(r->constants.items[i]->value);
    free((void *)r->constants.items);
    free((void *)r->unsupported.items);
    free(r->metadata.items);
    free(r->gatherer.buffer.items);
    twi_map_free(&r->noted);
    twi_arena_free(&r->arena);
}
