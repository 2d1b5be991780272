/* Protobuf's wire format, for messages that are whole in memory. */
#ifndef ONNX_READER_WIRE_H
#define ONNX_READER_WIRE_H

#include "base/error.h"

enum { ONNX_VARINT = 0, ONNX_FIXED64 = 1, ONNX_DELIMITED = 2, ONNX_FIXED32 = 5 };

typedef struct onnx_bytes {
    const uint8_t *at, *end;
} onnx_bytes;

static inline size_t onnx_length(onnx_bytes bytes) { return (size_t)(bytes.end - bytes.at); }

typedef struct onnx_field {
    uint64_t number;
    int wire;
    uint64_t value; /* of a delimited field, its length */
    onnx_bytes bytes;
} onnx_field;

/* The longest tag with the longest number after it. */
enum { ONNX_HEAD_BYTES = 20 };

/* Reads a field's tag, and its number or length. False if the bytes end first, or are no field. */
bool onnx_read_head(onnx_bytes *bytes, onnx_field *field);

/* The functions below do nothing once `error` is set. */

bool onnx_damaged(twi_error *error, const char *what);

/* False at the message's end. */
bool onnx_next_field(onnx_bytes *message, onnx_field *field, twi_error *error);

/* A field's contents, if it has that wire type. */
int64_t onnx_field_integer(const onnx_field *field, twi_error *error);
onnx_bytes onnx_field_bytes(const onnx_field *field, twi_error *error);

/* The items of a repeated number, packed or not, in any mix. Start with the first three set. */
typedef struct onnx_repeated {
    onnx_bytes message;
    uint64_t number;
    int wire;
    onnx_bytes packed;
} onnx_repeated;

bool onnx_next_item(onnx_repeated *items, uint64_t *item, twi_error *error);
int64_t onnx_count_items(onnx_repeated items, twi_error *error);

#endif
