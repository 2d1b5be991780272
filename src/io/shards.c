/* Files on the disk. A split GGUF file is several, named NAME-00001-of-00003.gguf and so on. */
#include "base/system/system.h"
#include "io/file.h"
#include "io/formats/formats.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_READ_BYTES = 1 << 16 };

/* Reads as much as the parser wants into `*head`, which the caller frees. */
static tnw_status read_header(const twi_input *input, unsigned char **head, twi_header *header,
                              twi_error *error) {
    size_t held = 0, wanted = (size_t)twi_min((int64_t)input->size, FIRST_READ_BYTES);
    for (;;) {
        unsigned char *longer = realloc(*head, wanted + 1);
        if (!longer)
            return twi_out_of_memory(error);
        *head = longer;
        TWI_TRY(twi_input_read(input, held, longer + held, wanted - held, error));
        held = wanted;
        twi_parser parser = {longer, held, input->size, 0, header, error};
        error->code = twi_parse(&parser);
        if (!parser.wanted)
            return error->code;
        twi_header_free(header);
        wanted = (size_t)twi_min((int64_t)parser.wanted, TWI_MAX_HEADER_BYTES);
    }
}

/* Appends a shard, and parses its header. */
static tnw_status add_shard(tnw_file *file, const char *path, unsigned char **head,
                            twi_header *header) {
    if (!TWI_PUSH(file->shards, ((twi_shard){.path = twi_quote(path), .start = file->available})))
        return twi_out_of_memory(&file->error);
    twi_input *input = &file->shards.items[file->shards.count - 1].input;
    TWI_TRY(twi_input_open(path, input, &file->error));
    file->available += input->size;
    return read_header(input, head, header, &file->error);
}

void twi_close_shards(tnw_file *file) {
    for (size_t i = 0; i < file->shards.count; i++)
        twi_input_close(&file->shards.items[i].input);
    free(file->shards.items);
    free(file->head);
    twi_header_free(&file->header);
    *file = (tnw_file){.error = file->error, .path = file->path};
}

/* ---- Split files ---- */

static tnw_status copy_tensor(twi_parser *into, const tnw_file_tensor *from, uint64_t start) {
    tnw_file_tensor *to, copy = *from;
    TWI_TRY(twi_add_tensor(into, (twi_string){from->name, strlen(from->name)}, &to));
    for (int axis = 0; axis < from->rank; axis++)
        TWI_TRY(twi_add_axis(into, to, (uint64_t)from->shape[axis]));
    copy.name = to->name;
    copy.shape = to->shape;
    copy.type = twi_keep_text(into, from->type, strlen(from->type));
    copy.offset += start;
    *to = copy;
    return copy.type ? TNW_OK : twi_out_of_memory(into->error);
}

static tnw_status check_place(const twi_header *header, twi_split wanted, twi_error *error) {
    twi_split found = header->split;
    if (found.index == wanted.index && found.count == wanted.count &&
        found.tensors == wanted.tensors)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_FORMAT, "it is another shard, or belongs to another file");
}

/* The first shard's header becomes the file's, and the others add their tensors to it. */
static tnw_status join_shard(tnw_file *file, const char *path, twi_split split) {
    if (split.index == 0) {
        TWI_TRY(add_shard(file, path, &file->head, &file->header));
        return check_place(&file->header, split, &file->error);
    }
    unsigned char *head = NULL;
    twi_header header = {0};
    twi_parser into = {.header = &file->header, .error = &file->error};
    uint64_t start = file->available;
    tnw_status status = add_shard(file, path, &head, &header);
    if (status == TNW_OK)
        status = check_place(&header, split, &file->error);
    for (size_t i = 0; status == TNW_OK && i < header.tensors.entries.count; i++)
        status = copy_tensor(&into, header.tensors.entries.items[i], start);
    twi_header_free(&header);
    free(head);
    return status;
}

/* `number` points into `path`, at the five digits that count the shards. */
static tnw_status join_all(tnw_file *file, char *path, char *number, twi_split split) {
    for (split.index = 0; split.index < split.count; split.index++) {
        snprintf(number, 6, "%05d", split.index + 1);
        number[5] = '-';
        if (join_shard(file, path, split) == TNW_OK)
            continue;
        twi_error cause = file->error;
        return twi_fail(&file->error, cause.code, "shard %d of %d, %s: %s", split.index + 1,
                        split.count, twi_quote(twi_last_name(path)).text, cause.message);
    }
    size_t found = file->header.tensors.entries.count;
    if ((int64_t)found != split.tensors)
        return twi_fail(&file->error, TNW_ERROR_FORMAT,
                        "split.tensors.count is %lld, but the shards hold %zu tensors",
                        (long long)split.tensors, found);
    return TNW_OK;
}

static tnw_status open_split(tnw_file *file, const char *given, twi_split split) {
    char mark[32];
    snprintf(mark, sizeof mark, "-%05d-of-%05d", split.index + 1, split.count);
    const char *last = NULL;
    for (const char *at = given; (at = strstr(at, mark)) != NULL; at++)
        last = at;
    if (!last || last < twi_last_name(given))
        return twi_fail(&file->error, TNW_ERROR_FORMAT,
                        "it is shard %d of %d, and the others are found by its name: call it "
                        "NAME%s.gguf, beside NAME-%05d-of-%05d.gguf and any more",
                        split.index + 1, split.count, mark, split.index ? 1 : 2, split.count);
    twi_text path = {0};
    twi_text_add(&path, given);
    twi_close_shards(file);
    tnw_status status = path.failed
                            ? twi_out_of_memory(&file->error)
                            : join_all(file, path.chars, path.chars + (last - given) + 1, split);
    twi_text_free(&path);
    return status;
}

tnw_status twi_open_shards(tnw_file *file, const char *path) {
    file->path = twi_quote(path);
    tnw_status status = add_shard(file, path, &file->head, &file->header);
    if (status == TNW_OK && file->header.split.count > 1)
        status = open_split(file, path, file->header.split);
    if (status != TNW_OK) {
        twi_prefix_path(&file->error, &file->path);
        twi_close_shards(file);
    }
    return status;
}

/* ---- Reading ---- */

tnw_status twi_file_read(const tnw_file *file, uint64_t offset, void *out, size_t bytes,
                         twi_error *error) {
    if (bytes && !file->shards.count)
        memcpy(out, file->data + offset, bytes);
    uint64_t end = offset + bytes;
    for (size_t i = 0; i < file->shards.count; i++) {
        const twi_shard *shard = &file->shards.items[i];
        int64_t from = twi_max((int64_t)offset, (int64_t)shard->start);
        int64_t to = twi_min((int64_t)end, (int64_t)(shard->start + shard->input.size));
        if (from < to && twi_input_read(&shard->input, (uint64_t)from - shard->start,
                                        (char *)out + ((uint64_t)from - offset),
                                        (size_t)(to - from), error) != TNW_OK) {
            twi_prefix_path(error, &shard->path);
            return error->code;
        }
    }
    return TNW_OK;
}
