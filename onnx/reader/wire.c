#include "onnx/reader/wire.h"

#include <string.h>

static bool read_number(onnx_bytes *bytes, int wire, uint64_t *value) {
    *value = 0;
    if (wire == ONNX_FIXED32 || wire == ONNX_FIXED64) {
        size_t size = wire == ONNX_FIXED32 ? 4 : 8;
        if (onnx_length(*bytes) < size)
            return false;
        memcpy(value, bytes->at, size);
        bytes->at += size;
        return true;
    }
    for (int shift = 0; shift < 70 && bytes->at < bytes->end; shift += 7) {
        uint8_t byte = *bytes->at++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return wire == ONNX_VARINT || wire == ONNX_DELIMITED;
    }
    return false;
}

bool onnx_read_head(onnx_bytes *bytes, onnx_field *field) {
    uint64_t tag;
    if (!read_number(bytes, ONNX_VARINT, &tag))
        return false;
    *field = (onnx_field){tag >> 3, (int)(tag & 7)};
    return field->number && read_number(bytes, field->wire, &field->value);
}

bool onnx_damaged(twi_error *error, const char *what) {
    return !error->code &&
           twi_reject(error, TNW_ERROR_FORMAT, "the file is damaged, or no ONNX model: %s", what);
}

bool onnx_next_field(onnx_bytes *message, onnx_field *field, twi_error *error) {
    if (error->code || message->at == message->end)
        return false;
    if (!onnx_read_head(message, field))
        return onnx_damaged(error, "a field is malformed");
    if (field->wire != ONNX_DELIMITED)
        return true;
    if (field->value > onnx_length(*message))
        return onnx_damaged(error, "a field is longer than its message");
    field->bytes = (onnx_bytes){message->at, message->at + field->value};
    message->at = field->bytes.end;
    return true;
}

static bool has_wire(const onnx_field *field, int wire, twi_error *error) {
    return field->wire == wire || onnx_damaged(error, "a field has the wrong type");
}

int64_t onnx_field_integer(const onnx_field *field, twi_error *error) {
    return has_wire(field, ONNX_VARINT, error) ? (int64_t)field->value : 0;
}

onnx_bytes onnx_field_bytes(const onnx_field *field, twi_error *error) {
    static const uint8_t nothing[1];
    bool has_bytes = has_wire(field, ONNX_DELIMITED, error) && field->value;
    return has_bytes ? field->bytes : (onnx_bytes){nothing, nothing};
}

bool onnx_next_item(onnx_repeated *items, uint64_t *item, twi_error *error) {
    onnx_field field;
    while (items->packed.at == items->packed.end) {
        if (!onnx_next_field(&items->message, &field, error))
            return false;
        if (field.number != items->number)
            continue;
        if (field.wire != ONNX_DELIMITED) {
            *item = field.value;
            return has_wire(&field, items->wire, error);
        }
        items->packed = field.bytes;
    }
    return read_number(&items->packed, items->wire, item) ||
           onnx_damaged(error, "a list of numbers is malformed");
}

int64_t onnx_count_items(onnx_repeated items, twi_error *error) {
    int64_t count = 0;
    for (uint64_t item; onnx_next_item(&items, &item, error);)
        count++;
    return count;
}
