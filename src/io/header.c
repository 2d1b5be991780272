#include "io/header.h"

#include "base/strings/quote.h"
#include "graph/shape.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct stored_tensor {
    tnw_file_tensor report;
    int64_t shape[TNW_MAX_RANK];
} stored_tensor;

void *twi_table_at(const twi_table *table, int index) {
    return index >= 0 && (size_t)index < table->entries.count ? table->entries.items[index] : NULL;
}

void *twi_table_find(const twi_table *table, const char *name) {
    return name ? twi_map_get(&table->by_name, name, strlen(name)) : NULL;
}

static void free_table(twi_table *table) {
    free(table->entries.items);
    twi_map_free(&table->by_name);
}

void twi_header_free(twi_header *header) {
    free_table(&header->tensors);
    free_table(&header->metadata);
    twi_arena_free(&header->arena);
    *header = (twi_header){0};
}

tnw_status twi_past_limit(twi_error *error, const char *things, int limit) {
    return twi_fail(error, TNW_ERROR_UNSUPPORTED, "past the limit of %d %s", limit, things);
}

tnw_status twi_need(twi_parser *parser, uint64_t offset, uint64_t count, uint64_t width) {
    uint64_t size = parser->file_bytes;
    if (offset > size || count > (size - offset) / width)
        return twi_fail(
            parser->error, TNW_ERROR_FORMAT,
            "the file is cut short or damaged: its header runs past its %" PRIu64 " bytes", size);
    uint64_t end = offset + count * width;
    if (end > TWI_MAX_HEADER_BYTES)
        return twi_past_limit(parser->error, "bytes in a header", TWI_MAX_HEADER_BYTES);
    if (end <= parser->available)
        return TNW_OK;
    /* Doubling keeps the work of all the attempts together linear. */
    uint64_t doubled = 2 * (uint64_t)parser->available;
    parser->wanted = end > doubled ? end : doubled < size ? doubled : size;
    return twi_fail(parser->error, TNW_ERROR_VALUE, "the header is longer than the %zu bytes given",
                    parser->available);
}

tnw_status twi_scan_header(twi_parser *parser, uint64_t offset, uint64_t length,
                           const char *subject, twi_text_scanner *scanner) {
    TWI_TRY(twi_need(parser, offset, length, 1));
    *scanner =
        twi_scan_text((const char *)parser->data + offset, (size_t)length, subject, parser->error);
    scanner->offset = offset;
    return TNW_OK;
}

const char *twi_keep_text(twi_parser *parser, const void *chars, size_t length) {
    return twi_arena_string(&parser->header->arena, chars, length);
}

/* Returns the table's copy of the name, or NULL with the error set. */
static const char *add_entry(twi_parser *parser, twi_table *table, twi_string name, void *entry) {
    const char *kept = entry ? twi_keep_text(parser, name.chars, name.length) : NULL;
    if (kept && strlen(kept) != name.length)
        twi_fail(parser->error, TNW_ERROR_FORMAT, "the name that starts with %s holds a NUL",
                 twi_quote(kept).text);
    else if (kept && twi_table_find(table, kept))
        twi_fail(parser->error, TNW_ERROR_FORMAT, "the name %s appears twice",
                 twi_quote(kept).text);
    else if (!kept || !TWI_PUSH(table->entries, entry) ||
             !twi_map_put(&table->by_name, kept, name.length, entry))
        twi_out_of_memory(parser->error);
    else
        return kept;
    return NULL;
}

tnw_status twi_add_tensor(twi_parser *parser, twi_string name, tnw_file_tensor **out) {
    twi_header *header = parser->header;
    if (header->tensors.entries.count == TWI_MAX_FILE_TENSORS)
        return twi_past_limit(parser->error, "tensors", TWI_MAX_FILE_TENSORS);
    stored_tensor *tensor = twi_arena_alloc(&header->arena, sizeof *tensor);
    const char *kept = add_entry(parser, &header->tensors, name, tensor);
    if (!kept)
        return parser->error->code;
    tensor->report = (tnw_file_tensor){.name = kept, .shape = tensor->shape};
    *out = &tensor->report;
    return TNW_OK;
}

tnw_status twi_add_metadata(twi_parser *parser, twi_string key, twi_metadata **out) {
    twi_header *header = parser->header;
    if (header->metadata.entries.count == TWI_MAX_METADATA_ENTRIES)
        return twi_past_limit(parser->error, "metadata entries", TWI_MAX_METADATA_ENTRIES);
    twi_metadata *entry = twi_arena_alloc(&header->arena, sizeof *entry);
    const char *kept = add_entry(parser, &header->metadata, key, entry);
    if (!kept)
        return parser->error->code;
    entry->report.key = kept;
    *out = entry;
    return TNW_OK;
}

tnw_status twi_add_axis(twi_parser *parser, tnw_file_tensor *tensor, uint64_t size) {
    if (tensor->rank == TNW_MAX_RANK)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_UNSUPPORTED,
                               "has more axes than the limit of %d", TNW_MAX_RANK);
    /* Empty axes count as 1, so that no product of sizes can overflow. */
    uint64_t room = TWI_MAX_ELEMENTS;
    for (int axis = 0; axis < tensor->rank; axis++)
        room /= (uint64_t)twi_max(tensor->shape[axis], 1);
    if (size > room)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_UNSUPPORTED,
                               "has more elements than the limit of 2^48");
    ((stored_tensor *)tensor)->shape[tensor->rank++] = (int64_t)size;
    return TNW_OK;
}

uint64_t twi_file_elements(const tnw_file_tensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->shape[axis];
    return count;
}

tnw_status twi_place_tensor(twi_parser *parser, tnw_file_tensor *tensor, uint64_t data_start) {
    uint64_t room = parser->file_bytes > data_start ? parser->file_bytes - data_start : 0;
    if (data_start > parser->file_bytes || tensor->offset > room ||
        tensor->bytes > room - tensor->offset)
        return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT,
                               "needs %" PRIu64 " bytes from byte %" PRIu64
                               " of the data, which has %" PRIu64 ": the file is cut short",
                               tensor->bytes, tensor->offset, room);
    tensor->offset += data_start;
    return TNW_OK;
}

static int by_offset(const void *a, const void *b) {
    const tnw_file_tensor *x = *(tnw_file_tensor *const *)a, *y = *(tnw_file_tensor *const *)b;
    return x->offset != y->offset ? (x->offset > y->offset ? 1 : -1) : strcmp(x->name, y->name);
}

static tnw_status unused_bytes(twi_error *error, uint64_t from, uint64_t to) {
    return twi_fail(error, TNW_ERROR_FORMAT,
                    "the file is damaged: bytes %" PRIu64 " to %" PRIu64 " belong to no tensor",
                    from, to);
}

static tnw_status check_sorted(twi_parser *parser, tnw_file_tensor *const *sorted, size_t count,
                               uint64_t end, bool packed) {
    const char *last = "";
    for (size_t i = 0; i < count; i++) {
        const tnw_file_tensor *tensor = sorted[i];
        if (!tensor->bytes)
            continue;
        if (tensor->offset < end)
            return twi_tensor_fail(parser->error, tensor, TNW_ERROR_FORMAT, "overlaps tensor %s",
                                   twi_quote(last).text);
        if (packed && tensor->offset > end)
            return unused_bytes(parser->error, end, tensor->offset);
        end = tensor->offset + tensor->bytes;
        last = tensor->name;
    }
    bool has_surplus = packed && end < parser->file_bytes;
    return has_surplus ? unused_bytes(parser->error, end, parser->file_bytes) : TNW_OK;
}

tnw_status twi_check_layout(twi_parser *parser, uint64_t data_start, bool packed) {
    size_t count = parser->header->tensors.entries.count, width = sizeof(tnw_file_tensor *);
    tnw_file_tensor **sorted = (tnw_file_tensor **)malloc((count + 1) * width);
    if (!sorted)
        return twi_out_of_memory(parser->error);
    for (size_t i = 0; i < count; i++)
        sorted[i] = parser->header->tensors.entries.items[i];
    qsort((void *)sorted, count, width, by_offset);
    tnw_status status = check_sorted(parser, sorted, count, data_start, packed);
    free((void *)sorted);
    return status;
}

tnw_status twi_tensor_fail(twi_error *error, const tnw_file_tensor *tensor, tnw_status code,
                           const char *format, ...) {
    twi_error cause;
    va_list args;
    va_start(args, format);
    twi_vfail(&cause, code, format, args);
    va_end(args);
    if (!tensor->name[0])
        return twi_fail(error, code, "the tensor %s", cause.message);
    return twi_fail(error, code, "tensor %s %s", twi_quote(tensor->name).text, cause.message);
}
