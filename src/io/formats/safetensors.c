/* Safetensors: a 64-bit length, a JSON object with a member for each tensor, and then the data. */
#include "base/json/reader.h"
#include "base/json/writer.h"
#include "io/formats/formats.h"

#include <inttypes.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MAX_TYPE_LENGTH = 32 };

static twi_string latest_string(const twi_json *json) {
    return (twi_string){json->string.chars, json->string.length};
}

/* ---- Reading ---- */

typedef struct header_reader {
    twi_parser *parser;
    uint64_t data_start;
} header_reader;

typedef struct tensor_fields {
    twi_parser *parser;
    tnw_file_tensor *tensor;
    bool has_shape, has_offsets;
} tensor_fields;

/* The format's type names are ours in upper case. */
static tnw_status read_type(twi_json *json, twi_parser *parser, tnw_file_tensor *tensor) {
    TWI_TRY(twi_json_string(json));
    char *name = json->string.chars;
    size_t length = json->string.length;
    if (!length || length > MAX_TYPE_LENGTH ||
        strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != length)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT, "has a malformed dtype");
    for (size_t i = 0; i < length; i++) {
        if (name[i] >= 'A' && name[i] <= 'Z')
            name[i] = (char)(name[i] - 'A' + 'a');
    }
    tnw_dtype dtype = tnw_dtype_from_name(name);
    bool has_elements = dtype && tnw_dtype_bytes(dtype, 1) > 0;
    tensor->dtype = has_elements ? dtype : TNW_NO_DTYPE;
    tensor->type = twi_keep_text(parser, name, length);
    return tensor->type ? TNW_OK : twi_out_of_memory(parser->error);
}

static tnw_status read_axis(twi_json *json, void *user) {
    tensor_fields *fields = user;
    uint64_t size;
    TWI_TRY(twi_scan_size(&json->scanner, &size));
    return twi_add_axis(fields->parser, fields->tensor, size);
}

static tnw_status read_offsets(twi_text_scanner *scanner, tnw_file_tensor *tensor) {
    uint64_t end;
    TWI_TRY(twi_scan_expect(scanner, "["));
    TWI_TRY(twi_scan_size(scanner, &tensor->offset));
    TWI_TRY(twi_scan_expect(scanner, ","));
    TWI_TRY(twi_scan_size(scanner, &end));
    if (end < tensor->offset)
        return twi_tensor_fail(scanner->error, tensor, TNW_ERROR_FORMAT, "ends before it starts");
    tensor->bytes = end - tensor->offset;
    return twi_scan_expect(scanner, "]");
}

static tnw_status repeated(twi_json *json, const tnw_file_tensor *tensor) {
    return twi_tensor_fail(json->scanner.error, tensor, TNW_ERROR_FORMAT, "has %s twice",
                           json->string.chars);
}

static tnw_status read_field(twi_json *json, void *user) {
    tensor_fields *fields = user;
    tnw_file_tensor *tensor = fields->tensor;
    if (twi_json_string_is(json, "dtype"))
        return tensor->type ? repeated(json, tensor) : read_type(json, fields->parser, tensor);
    if (twi_json_string_is(json, "shape")) {
        if (fields->has_shape)
            return repeated(json, tensor);
        fields->has_shape = true;
        return twi_json_array(json, read_axis, fields);
    }
    if (twi_json_string_is(json, "data_offsets")) {
        if (fields->has_offsets)
            return repeated(json, tensor);
        fields->has_offsets = true;
        return read_offsets(&json->scanner, tensor);
    }
    return twi_json_skip(json);
}

static tnw_status read_tensor(twi_json *json, twi_parser *parser, uint64_t data_start) {
    tensor_fields fields = {parser};
    TWI_TRY(twi_add_tensor(parser, latest_string(json), &fields.tensor));
    TWI_TRY(twi_json_object(json, read_field, &fields));
    tnw_file_tensor *tensor = fields.tensor;
    if (!tensor->type || !fields.has_shape || !fields.has_offsets)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT,
                               "lacks its dtype, shape or data_offsets");
    if (tensor->dtype) {
        uint64_t needed = twi_file_elements(tensor) * (uint64_t)tnw_dtype_bytes(tensor->dtype, 1);
        if (needed != tensor->bytes)
            return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT,
                                   "has %" PRIu64 " bytes, but its dtype and shape need %" PRIu64,
                                   tensor->bytes, needed);
    }
    return twi_place_tensor(parser, tensor, data_start);
}

static tnw_status read_metadata(twi_json *json, void *user) {
    twi_parser *parser = user;
    twi_metadata *entry;
    TWI_TRY(twi_add_metadata(parser, latest_string(json), &entry));
    TWI_TRY(twi_json_string(json));
    twi_string *value = twi_arena_alloc(&parser->header->arena, sizeof *value);
    const char *chars = twi_keep_text(parser, json->string.chars, json->string.length);
    if (!value || !chars)
        return twi_out_of_memory(parser->error);
    *value = (twi_string){chars, json->string.length};
    entry->strings = value;
    entry->report = (tnw_metadata){entry->report.key, "string", TNW_METADATA_STRING, false, 1};
    return TNW_OK;
}

static tnw_status read_member(twi_json *json, void *user) {
    const header_reader *reader = user;
    if (!twi_json_string_is(json, TWI_SAFETENSORS_METADATA))
        return read_tensor(json, reader->parser, reader->data_start);
    if (twi_json_accept_null(json))
        return TNW_OK;
    return twi_json_object(json, read_metadata, reader->parser);
}

tnw_status twi_parse_safetensors(twi_parser *parser) {
    parser->header->format = "safetensors";
    TWI_TRY(twi_need(parser, 0, LENGTH_BYTES, 1));
    uint64_t length = twi_little_endian(parser->data, LENGTH_BYTES);
    twi_json json = {0};
    TWI_TRY(twi_scan_header(parser, LENGTH_BYTES, length, "safetensors header", &json.scanner));
    header_reader reader = {parser, LENGTH_BYTES + length};
    TWI_TRY(twi_json_finish(&json, twi_json_object(&json, read_member, &reader)));
    return twi_check_layout(parser, reader.data_start, true);
}

/* ---- Writing ---- */

static void write_tensor(twi_json_writer *writer, const tnw_file_tensor *tensor) {
    char type[MAX_TYPE_LENGTH + 1] = "";
    const char *name = tnw_dtype_name(tensor->dtype);
    for (size_t i = 0; name[i]; i++)
        type[i] = (char)(name[i] >= 'a' ? name[i] - 'a' + 'A' : name[i]);
    twi_json_begin_object(writer, tensor->name);
    twi_json_put_string(writer, "dtype", type);
    twi_json_begin_array(writer, "shape");
    for (int axis = 0; axis < tensor->rank; axis++)
        twi_json_put_integer(writer, NULL, tensor->shape[axis]);
    twi_json_end_array(writer);
    twi_json_begin_array(writer, "data_offsets");
    twi_json_put_size(writer, NULL, tensor->offset);
    twi_json_put_size(writer, NULL, tensor->offset + tensor->bytes);
    twi_json_end_array(writer);
    twi_json_end_object(writer);
}

static void write_metadata(twi_json_writer *writer, const tnw_save_options *options) {
    twi_json_begin_object(writer, TWI_SAFETENSORS_METADATA);
    for (int i = 0; i < options->metadata_count; i++)
        twi_json_put_string(writer, options->metadata_keys[i], options->metadata_values[i]);
    twi_json_end_object(writer);
}

void twi_write_safetensors_header(twi_text *out, const tnw_file_tensor *tensors, int count,
                                  const tnw_save_options *options) {
    twi_text_printf(out, "%*s", LENGTH_BYTES, "");
    twi_json_writer writer = {out};
    twi_json_begin_object(&writer, NULL);
    if (options->metadata_count)
        write_metadata(&writer, options);
    for (int i = 0; i < count; i++)
        write_tensor(&writer, &tensors[i]);
    twi_json_end_object(&writer);
    /* Spaces align the data to 8 bytes. */
    twi_text_printf(out, "%*s", (int)((8 - out->length % 8) % 8), "");
    for (int i = 0; i < LENGTH_BYTES && !out->failed; i++)
        out->chars[i] = (char)((uint64_t)(out->length - LENGTH_BYTES) >> 8 * i & 0xFF);
}
