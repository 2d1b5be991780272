/* Opening files, and looking up what they hold. */
#include "io/file.h"

#include "io/formats/formats.h"

#include <stdlib.h>

static const tnw_file no_memory = {.error = {TNW_ERROR_MEMORY, "out of host memory"}};
static const tnw_file no_file = {.error = {TNW_ERROR_VALUE, "the file is NULL"}};

static const tnw_file *or_none(const tnw_file *file) { return file ? file : &no_file; }

void twi_prefix_path(twi_error *error, const twi_quoted *path) {
    twi_error cause = *error;
    if (path->text[0])
        twi_fail(error, cause.code, "%s: %s", path->text, cause.message);
}

static void parse(tnw_file *file, const void *data, size_t available, uint64_t file_bytes) {
    twi_parser parser = {data, available, file_bytes, 0, &file->header, &file->error};
    if (twi_parse(&parser) != TNW_OK)
        twi_header_free(&file->header);
    file->data = data;
    file->available = available;
    file->wanted = parser.wanted;
}

tnw_file *tnw_file_open(const char *path) {
    tnw_file *file = calloc(1, sizeof *file);
    if (!file)
        return (tnw_file *)&no_memory;
    if (path)
        twi_open_shards(file, path);
    else
        twi_fail(&file->error, TNW_ERROR_VALUE, "file_open: the path is NULL");
    return file;
}

tnw_file *tnw_file_open_memory(const void *data, size_t bytes, uint64_t file_bytes) {
    tnw_file *file = calloc(1, sizeof *file);
    if (!file)
        return (tnw_file *)&no_memory;
    if (!data && bytes)
        twi_fail(&file->error, TNW_ERROR_VALUE, "file_open_memory: the data is NULL");
    else if (bytes > file_bytes)
        twi_fail(&file->error, TNW_ERROR_VALUE, "file_open_memory: bytes exceeds file_bytes");
    else
        parse(file, data, bytes, file_bytes);
    return file;
}

void tnw_file_close(tnw_file *file) {
    if (!file || file == &no_memory)
        return;
    twi_header_free(&file->header);
    twi_close_shards(file);
    free(file);
}

uint64_t tnw_file_bytes_wanted(const tnw_file *file) { return or_none(file)->wanted; }

tnw_status tnw_file_status(const tnw_file *file) { return or_none(file)->error.code; }

const char *tnw_file_error(const tnw_file *file) {
    return tnw_file_status(file) == TNW_OK ? NULL : or_none(file)->error.message;
}

const char *tnw_file_format(const tnw_file *file) {
    return tnw_file_status(file) == TNW_OK ? file->header.format : "";
}

int tnw_file_tensor_count(const tnw_file *file) {
    return (int)or_none(file)->header.tensors.entries.count;
}

const tnw_file_tensor *tnw_file_tensor_at(const tnw_file *file, int index) {
    return twi_table_at(&or_none(file)->header.tensors, index);
}

const tnw_file_tensor *tnw_file_find_tensor(const tnw_file *file, const char *name) {
    return twi_table_find(&or_none(file)->header.tensors, name);
}

int tnw_file_metadata_count(const tnw_file *file) {
    return (int)or_none(file)->header.metadata.entries.count;
}

const tnw_metadata *tnw_file_metadata_at(const tnw_file *file, int index) {
    return twi_table_at(&or_none(file)->header.metadata, index);
}

const tnw_metadata *tnw_file_find_metadata(const tnw_file *file, const char *key) {
    return twi_table_find(&or_none(file)->header.metadata, key);
}
