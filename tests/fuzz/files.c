#include "fuzz.h"

static void read_metadata(const tnw_file *file, const tnw_metadata *entry) {
    ENSURE(tnw_file_find_metadata(file, entry->key) == entry);
    for (int64_t i = -1; i <= entry->count; i++) {
        bool inside = i >= 0 && i < entry->count;
        bool is_string = entry->kind == TNW_METADATA_STRING;
        bool is_number = !is_string && entry->kind != TNW_METADATA_ARRAY;
        int64_t integer;
        double number;
        size_t length;
        const char *string = tnw_metadata_string(entry, i, &length);
        ENSURE(string ? inside && is_string && !string[length] : !inside || !is_string);
        ENSURE(tnw_metadata_number(entry, i, &number) == (inside && is_number));
        ENSURE(!tnw_metadata_integer(entry, i, &integer) || (double)integer == number);
    }
}

static void read_tensor(const tnw_file *file, const tnw_file_tensor *stored, size_t file_bytes) {
    ENSURE(tnw_file_find_tensor(file, stored->name) == stored);
    ENSURE(stored->offset <= file_bytes && stored->bytes <= file_bytes - stored->offset);
    for (const char *c = stored->type; *c; c++)
        ENSURE(*c >= ' ' && *c <= '~');
    tnw_scope scope = tnw_scope_begin(fuzz_context());
    tnw_tensor *t = tnw_file_load(fuzz_context(), file, stored->name);
    if (tnw_tensor_status(t) == TNW_OK) {
        ENSURE(tnw_rank(t) == stored->rank);
        for (int axis = 0; axis < stored->rank; axis++)
            ENSURE(tnw_dim(t, axis) == stored->shape[axis]);
        fuzz_evaluate(t);
    } else {
        fuzz_check_message(tnw_tensor_error(t));
    }
    tnw_scope_end(scope);
}

/* Given only the bytes that it asks for, the parser must come to the same end. */
static void check_streaming(const tnw_file *whole, const uint8_t *data, size_t size) {
    size_t given = 0, wanted = size / 16;
    do {
        given = wanted;
        uint8_t *start = malloc(given ? given : 1);
        ENSURE(start && given <= size);
        tnw_file *file = tnw_file_open_memory(memcpy(start, data, given), given, size);
        wanted = (size_t)tnw_file_bytes_wanted(file);
        ENSURE(wanted ? wanted > given : tnw_file_status(file) == tnw_file_status(whole));
        ENSURE(wanted || tnw_file_tensor_count(file) == tnw_file_tensor_count(whole));
        tnw_file_close(file);
        free(start);
    } while (wanted);
}

void fuzz_file(const uint8_t *data, size_t size) {
    tnw_file *file = tnw_file_open_memory(data, size, size);
    ENSURE(!tnw_file_bytes_wanted(file));
    if (tnw_file_status(file) != TNW_OK)
        fuzz_check_message(tnw_file_error(file));
    for (int i = 0; i < tnw_file_metadata_count(file); i++)
        read_metadata(file, tnw_file_metadata_at(file, i));
    for (int i = 0; i < tnw_file_tensor_count(file); i++)
        read_tensor(file, tnw_file_tensor_at(file, i), size);
    check_streaming(file, data, size);
    tnw_file_close(file);
}

void fuzz_framed_file(const char *magic, size_t magic_bytes, size_t width, const uint8_t *data,
                      size_t size) {
    const uint8_t *end = memchr(data, 0, size);
    uint64_t header = end ? (size_t)(end - data) : size;
    size_t body = end ? size - (size_t)header - 1 : 0;
    size_t start = magic_bytes + width, total = start + (size_t)header + body;
    uint8_t *file = malloc(total);
    ENSURE(file);
    memcpy(file, magic, magic_bytes);
    for (size_t i = 0; i < width; i++)
        file[magic_bytes + i] = (uint8_t)(header >> 8 * i);
    memcpy(file + start, data, (size_t)header);
    memcpy(file + total - body, data + size - body, body);
    fuzz_file(file, total);
    free(file);
}
