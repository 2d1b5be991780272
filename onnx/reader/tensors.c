/* TensorProto, whose data is raw, in a field of its type, or in another file. */
#include "base/strings/quote.h"
#include "onnx/reader/reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    DIMS = 1,
    DATA_TYPE,
    SEGMENT,
    FLOAT_DATA,
    INT32_DATA,
    INT64_DATA = 7,
    NAME,
    RAW_DATA,
    DOUBLE_DATA,
    UINT64_DATA,
    EXTERNAL_DATA = 13,
    DATA_LOCATION
};

static void refuse(onnx_reader *r, const onnx_constant *c, const char *fault) {
    if (!r->error.code)
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the tensor %s, %s %s, %s", twi_quote(c->name).text,
                 onnx_type_of(c->type)->name, c->value ? ONNX_SHOW(&c->value->shape) : "[?]",
                 fault);
}

void onnx_fill_constant(onnx_reader *r, onnx_constant *c, const void *data) {
    twi_error error;
    if (!r->error.code && onnx_value_fill(r->ctx, c->value, data, r->halves, &error) != TNW_OK)
        twi_fail(&r->error, error.code, "the tensor %s cannot be loaded: %s",
                 twi_quote(c->name).text, error.message);
}

static onnx_repeated typed_items(onnx_type type, onnx_bytes message) {
    switch (type) {
    case ONNX_FLOAT:
        return (onnx_repeated){message, FLOAT_DATA, ONNX_FIXED32};
    case ONNX_DOUBLE:
        return (onnx_repeated){message, DOUBLE_DATA, ONNX_FIXED64};
    case ONNX_INT64:
        return (onnx_repeated){message, INT64_DATA, ONNX_VARINT};
    case ONNX_UINT32:
    case ONNX_UINT64:
        return (onnx_repeated){message, UINT64_DATA, ONNX_VARINT};
    default:
        return (onnx_repeated){message, INT32_DATA, ONNX_VARINT};
    }
}

/* Each item holds an element's bits, or a byte of several small ones. */
static void read_typed(onnx_reader *r, onnx_constant *c, onnx_bytes message) {
    onnx_repeated items = typed_items(c->value->type, message), first = items;
    size_t size = (size_t)twi_ceil_div(onnx_type_of(c->type)->bits, 8);
    uint64_t item;
    if ((uint64_t)onnx_count_items(items, &r->error) * size != c->bytes) {
        refuse(r, c, "has too few or too many elements");
        return;
    }
    if (items.wire != ONNX_VARINT && onnx_next_item(&first, &item, &r->error) && c->bytes > size &&
        onnx_length(first.packed) == c->bytes - size) {
        onnx_fill_constant(r, c, first.packed.at - size);
        return;
    }
    uint8_t *data = c->bytes < SIZE_MAX ? malloc((size_t)c->bytes + 1) : NULL;
    if (!data) {
        twi_out_of_memory(&r->error);
        return;
    }
    for (uint8_t *at = data; onnx_next_item(&items, &item, &r->error); at += size)
        memcpy(at, &item, size);
    onnx_fill_constant(r, c, data);
    free(data);
}

static uint64_t read_decimal(onnx_reader *r, const onnx_constant *c, const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 18 || text[digits])
        refuse(r, c, "has an offset or a length that is no number");
    return r->error.code ? 0 : strtoull(text, NULL, 10);
}

static void read_location(onnx_reader *r, onnx_constant *c, onnx_bytes message) {
    c->location = "";
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number != EXTERNAL_DATA)
            continue;
        tnw_onnx_property entry = onnx_read_property(r, onnx_field_bytes(&field, &r->error));
        if (!strcmp(entry.key, "location"))
            c->location = entry.value;
        else if (!strcmp(entry.key, "offset"))
            c->offset = read_decimal(r, c, entry.value);
        else if (!strcmp(entry.key, "length") && read_decimal(r, c, entry.value) != c->bytes)
            refuse(r, c, "has external data of another length");
    }
}

/* Gives the constant a value with no data yet, unless it is not supported. */
static void read_form(onnx_reader *r, onnx_constant *c, onnx_bytes message) {
    const onnx_type_info *info = onnx_type_of(c->type);
    onnx_repeated sizes = {message, DIMS, ONNX_VARINT};
    onnx_shape shape = {0};
    if (!info->dtype) {
        onnx_note_unsupported(r, "the type %s", info->name);
        return;
    }
    for (uint64_t size; onnx_next_item(&sizes, &size, &r->error);) {
        if (shape.rank == TNW_MAX_RANK) {
            onnx_note_unsupported(r, "tensors of over %d axes", TNW_MAX_RANK);
            return;
        }
        shape.size[shape.rank++] = (int64_t)size;
    }
    if (onnx_count(&shape) < 0)
        refuse(r, c, "has a negative size, or too many elements");
    else if (!(c->value = onnx_value_new((onnx_type)c->type, &shape)))
        twi_out_of_memory(&r->error);
    else
        c->bytes = (uint64_t)twi_ceil_div(c->value->count * info->bits, 8);
}

onnx_constant *onnx_read_tensor(onnx_reader *r, onnx_bytes message) {
    onnx_constant *c = onnx_reader_new(r, 1, sizeof *c);
    onnx_bytes fields = message, raw = {0};
    bool is_external = false;
    if (!c)
        return NULL;
    if (!TWI_PUSH(r->constants, c))
        twi_out_of_memory(&r->error);
    c->name = "";
    ONNX_EACH_FIELD (r, field, fields) {
        if (field.number == DATA_TYPE)
            c->type = onnx_field_integer(&field, &r->error);
        else if (field.number == NAME)
            c->name = onnx_read_text(r, &field);
        else if (field.number == RAW_DATA)
            raw = onnx_field_bytes(&field, &r->error);
        else if (field.number == DATA_LOCATION)
            is_external = onnx_field_integer(&field, &r->error) != 0;
        else if (field.number == SEGMENT)
            onnx_note_unsupported(r, "tensors in segments");
    }
    if (!r->error.code)
        read_form(r, c, message);
    if (!c->value)
        return c;
    if (is_external && c->bytes)
        read_location(r, c, message);
    else if (raw.at == raw.end)
        read_typed(r, c, message);
    else if (onnx_length(raw) == c->bytes)
        onnx_fill_constant(r, c, raw.at);
    else
        refuse(r, c, "has too few or too many bytes");
    return c;
}
