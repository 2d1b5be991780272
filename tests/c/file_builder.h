/* Builds tensor files byte by byte, without the library's writers. */
#ifndef TESTS_FILE_BUILDER_H
#define TESTS_FILE_BUILDER_H

#include "check.h"

#include <tenweft/file.h>

/* Zero is empty. Its memory lasts until the case ends. */
typedef struct builder {
    unsigned char *data;
    size_t size, capacity;
} builder;

void put_bytes(builder *b, const void *data, size_t size);
void put_text(builder *b, const char *text);
void put_zeros(builder *b, size_t count);
void put_integer(builder *b, uint64_t value, int width); /* little-endian */
void put_padding(builder *b, size_t alignment);

/* A header, and then `data_bytes` of `data`, or of zeros if that is NULL. */
builder npy_file(int version, const char *dict, const void *data, size_t data_bytes);
builder safetensors_file(const char *json, const void *data, size_t data_bytes);

enum { GGUF_U8, GGUF_I8, GGUF_U16, GGUF_I16, GGUF_U32, GGUF_I32, GGUF_F32, GGUF_BOOL };
enum { GGUF_STRING = 8, GGUF_ARRAY, GGUF_U64, GGUF_I64, GGUF_F64 };
enum { GGML_F32 = 0, GGML_Q4_0 = 2, GGML_IQ1_S = 19 };

builder gguf_start(uint32_t version, uint64_t tensors, uint64_t entries);
void gguf_string(builder *b, const char *text);
void gguf_key(builder *b, const char *key, uint32_t type);
void gguf_array(builder *b, uint32_t type, uint64_t count);
void gguf_matrix(builder *b, const char *name, uint64_t rows, uint64_t columns, uint32_t type,
                 uint64_t offset);

/* Opens a copy of exactly the first `available` bytes, so that a sanitizer sees any overread.
 * Both close the file when the case ends. */
tnw_file *open_part(builder b, size_t available, uint64_t file_bytes);
tnw_file *open_built(builder b);

#endif
