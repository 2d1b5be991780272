/* GGUF 2 and 3: counts, typed metadata, tensor descriptions, and then the aligned data. */
#include "graph/dtype.h"
#include "io/formats/formats.h"
#include "io/formats/gguf_types.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_ALIGNMENT = 32 };

typedef struct value_type {
    const char *name;
    tnw_metadata_kind kind;
    int width; /* for strings and arrays, the least they can take */
} value_type;

static const value_type value_types[] = {
    {"u8", TNW_METADATA_INTEGER, 1},    {"i8", TNW_METADATA_INTEGER, 1},
    {"u16", TNW_METADATA_INTEGER, 2},   {"i16", TNW_METADATA_INTEGER, 2},
    {"u32", TNW_METADATA_INTEGER, 4},   {"i32", TNW_METADATA_INTEGER, 4},
    {"f32", TNW_METADATA_FLOAT, 4},     {"bool", TNW_METADATA_BOOL, 1},
    {"string", TNW_METADATA_STRING, 8}, {"array", TNW_METADATA_ARRAY, 12},
    {"u64", TNW_METADATA_INTEGER, 8},   {"i64", TNW_METADATA_INTEGER, 8},
    {"f64", TNW_METADATA_FLOAT, 8},
};

typedef struct reader {
    twi_parser *parser;
    uint64_t at;
} reader;

static tnw_status read_integer(reader *in, int width, uint64_t *out) {
    TWI_TRY(twi_need(in->parser, in->at, 1, width));
    *out = twi_little_endian(in->parser->data + in->at, width);
    in->at += width;
    return TNW_OK;
}

/* The string stays in the file's bytes, with no NUL. */
static tnw_status read_string(reader *in, twi_string *out) {
    uint64_t length;
    TWI_TRY(read_integer(in, 8, &length));
    TWI_TRY(twi_need(in->parser, in->at, length, 1));
    *out = (twi_string){(const char *)in->parser->data + in->at, (size_t)length};
    in->at += length;
    return TNW_OK;
}

/* ---- Metadata ---- */

static tnw_status read_value_type(reader *in, const value_type **out) {
    uint64_t number;
    TWI_TRY(read_integer(in, 4, &number));
    if (number >= TWI_COUNT(value_types)) {
        twi_fail(in->parser->error, TNW_ERROR_FORMAT,
                 "malformed GGUF header: unknown value type %" PRIu64 " at byte %" PRIu64, number,
                 in->at - 4);
        return TNW_ERROR_FORMAT;
    }
    *out = &value_types[number];
    return TNW_OK;
}

static tnw_status skip_values(reader *in, const value_type *type, uint64_t count, int depth) {
    TWI_TRY(twi_need(in->parser, in->at, count, type->width));
    if (type->kind != TNW_METADATA_STRING && type->kind != TNW_METADATA_ARRAY) {
        in->at += count * type->width;
        return TNW_OK;
    }
    if (depth > TWI_MAX_NESTING)
        return twi_past_limit(in->parser->error, "levels of nesting", TWI_MAX_NESTING);
    for (uint64_t i = 0; i < count; i++) {
        if (type->kind == TNW_METADATA_STRING) {
            twi_string ignored;
            TWI_TRY(read_string(in, &ignored));
            continue;
        }
        const value_type *inner;
        uint64_t inner_count;
        TWI_TRY(read_value_type(in, &inner));
        TWI_TRY(read_integer(in, 8, &inner_count));
        TWI_TRY(skip_values(in, inner, inner_count, depth + 1));
    }
    return TNW_OK;
}

static tnw_status keep_strings(reader in, twi_metadata *entry) {
    size_t count = (size_t)entry->report.count;
    twi_string *strings = twi_arena_alloc(&in.parser->header->arena, count * sizeof *strings);
    if (!strings)
        return twi_out_of_memory(in.parser->error);
    for (size_t i = 0; i < count; i++) {
        TWI_TRY(read_string(&in, &strings[i]));
        strings[i].chars = twi_keep_text(in.parser, strings[i].chars, strings[i].length);
        if (!strings[i].chars)
            return twi_out_of_memory(in.parser->error);
    }
    entry->strings = strings;
    return TNW_OK;
}

static tnw_status read_metadata(reader *in) {
    twi_string key;
    twi_metadata *entry;
    const value_type *type;
    uint64_t count = 1;
    TWI_TRY(read_string(in, &key));
    TWI_TRY(twi_add_metadata(in->parser, key, &entry));
    TWI_TRY(read_value_type(in, &type));
    bool is_array = type->kind == TNW_METADATA_ARRAY;
    if (is_array) {
        TWI_TRY(read_value_type(in, &type));
        TWI_TRY(read_integer(in, 8, &count));
    }
    /* Walking the values first means that memory is taken only for those that are there. */
    reader values = *in;
    TWI_TRY(skip_values(in, type, count, 1));
    entry->report =
        (tnw_metadata){entry->report.key, type->name, type->kind, is_array, (int64_t)count};
    entry->numbers = in->parser->data + values.at;
    entry->width = type->width;
    entry->is_signed = type->name[0] == 'i';
    return type->kind == TNW_METADATA_STRING ? keep_strings(values, entry) : TNW_OK;
}

/* ---- Tensors ---- */

static tnw_status read_shape(reader *in, tnw_file_tensor *tensor) {
    uint64_t rank;
    TWI_TRY(read_integer(in, 4, &rank));
    TWI_TRY(twi_need(in->parser, in->at, rank, 8));
    /* GGUF lists the innermost axis first. */
    for (uint64_t axis = rank; axis-- > 0;) {
        uint64_t size = twi_little_endian(in->parser->data + in->at + 8 * axis, 8);
        TWI_TRY(twi_add_axis(in->parser, tensor, size));
    }
    in->at += 8 * rank;
    return TNW_OK;
}

static tnw_status set_type(twi_parser *parser, tnw_file_tensor *tensor, uint64_t number) {
    const twi_gguf_type *type = twi_find_gguf_type(number);
    if (!type) {
        char name[32];
        int length = snprintf(name, sizeof name, "gguf_type_%" PRIu64, number);
        tensor->type = twi_keep_text(parser, name, (size_t)length);
        return tensor->type ? TNW_OK : twi_out_of_memory(parser->error);
    }
    int64_t row = tensor->rank ? tensor->shape[tensor->rank - 1] : 1;
    if (row % type->block_elements)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT,
                               "has rows of %" PRId64 ", but %s needs a multiple of %d", row,
                               type->name, type->block_elements);
    const twi_dtype_info *ours = twi_dtype_from_gguf((uint32_t)number);
    tensor->type = type->name;
    tensor->dtype = ours ? ours->dtype : TNW_NO_DTYPE;
    tensor->bytes = twi_file_elements(tensor) / type->block_elements * type->block_bytes;
    return TNW_OK;
}

static tnw_status read_tensor(reader *in) {
    twi_string name;
    tnw_file_tensor *tensor;
    uint64_t type;
    TWI_TRY(read_string(in, &name));
    TWI_TRY(twi_add_tensor(in->parser, name, &tensor));
    TWI_TRY(read_shape(in, tensor));
    TWI_TRY(read_integer(in, 4, &type));
    TWI_TRY(read_integer(in, 8, &tensor->offset));
    return set_type(in->parser, tensor, type);
}

static tnw_status place_tensors(twi_parser *parser, uint64_t header_end) {
    const tnw_metadata *entry = twi_table_find(&parser->header->metadata, "general.alignment");
    int64_t alignment = DEFAULT_ALIGNMENT;
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, &alignment) || alignment < 1 ||
                  alignment > UINT32_MAX))
        return twi_fail(parser->error, TNW_ERROR_FORMAT,
                        "general.alignment is not a positive 32-bit integer");
    uint64_t data_start = (uint64_t)twi_round_up((int64_t)header_end, alignment);
    const twi_table *tensors = &parser->header->tensors;
    for (size_t i = 0; i < tensors->entries.count; i++) {
        tnw_file_tensor *tensor = tensors->entries.items[i];
        if (tensor->offset % (uint64_t)alignment)
            return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT,
                                   "is not aligned to %" PRId64 " bytes", alignment);
        TWI_TRY(twi_place_tensor(parser, tensor, data_start));
    }
    return twi_check_layout(parser, data_start, false);
}

/* ---- The whole ---- */

/* -1 unless the key holds one integer. */
static int64_t count_in(const twi_header *header, const char *key) {
    const tnw_metadata *entry = twi_table_find(&header->metadata, key);
    int64_t count;
    return tnw_metadata_integer(entry, 0, &count) && !entry->is_array ? count : -1;
}

/* llama.cpp leaves a count of 0 in a file that it has merged. */
static tnw_status read_split(twi_parser *parser) {
    twi_header *header = parser->header;
    int64_t count = count_in(header, "split.count"), index = count_in(header, "split.no");
    int64_t tensors = count_in(header, "split.tensors.count");
    if (count == 0 || count == 1 || !twi_table_find(&header->metadata, "split.count"))
        return TNW_OK;
    if (index < 0 || index >= count || count > UINT16_MAX || tensors < 0)
        return twi_fail(parser->error, TNW_ERROR_FORMAT,
                        "split.no, split.count and split.tensors.count describe no shard");
    header->split = (twi_split){(int)index, (int)count, tensors};
    return TNW_OK;
}

static tnw_status read_version(reader *in) {
    uint64_t version;
    TWI_TRY(read_integer(in, 4, &version));
    if (version == 2 << 24 || version == 3 << 24)
        return twi_fail(in->parser->error, TNW_ERROR_UNSUPPORTED,
                        "big-endian GGUF is not supported");
    if (version != 2 && version != 3)
        return twi_fail(in->parser->error, TNW_ERROR_UNSUPPORTED,
                        "GGUF version %" PRIu64 " is not supported, only 2 and 3", version);
    return TNW_OK;
}

tnw_status twi_parse_gguf(twi_parser *parser) {
    parser->header->format = "gguf";
    reader in = {parser, 4};
    uint64_t tensors, entries;
    TWI_TRY(read_version(&in));
    TWI_TRY(read_integer(&in, 8, &tensors));
    TWI_TRY(read_integer(&in, 8, &entries));
    if (tensors > TWI_MAX_FILE_TENSORS)
        return twi_past_limit(parser->error, "tensors", TWI_MAX_FILE_TENSORS);
    if (entries > TWI_MAX_METADATA_ENTRIES)
        return twi_past_limit(parser->error, "metadata entries", TWI_MAX_METADATA_ENTRIES);
    for (uint64_t i = 0; i < entries; i++)
        TWI_TRY(read_metadata(&in));
    for (uint64_t i = 0; i < tensors; i++)
        TWI_TRY(read_tensor(&in));
    TWI_TRY(read_split(parser));
    return place_tensors(parser, in.at);
}
