/* The names of the files that hold a model's weights. */
#include "base/json/reader.h"
#include "base/strings/quote.h"
#include "base/strings/utf8.h"
#include "llm/load/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool llm_add_shard(llm_reader *reader, const char *name, size_t length, twi_error *failure) {
    if (reader->shards.count == LLM_MOST_SHARDS)
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED, "the model has over %d shards",
                          LLM_MOST_SHARDS);
    llm_input shard = {twi_arena_string(&reader->names, name, length)};
    return (shard.name && TWI_PUSH(reader->shards, shard)) || twi_reject_no_memory(failure);
}

/* ---- A folder's index ---- */

typedef struct indexing {
    llm_reader *reader;
    twi_error *failure;
} indexing;

/* Callers join a name to a path or a URL, which it must not lead out of. */
static bool is_plain_name(const twi_text *name) {
    return name->length && name->length < 256 && name->chars[0] != '.' &&
           strcspn(name->chars, "/\\:%?#") == name->length && twi_is_utf8(name->chars);
}

static tnw_status read_place(twi_json *json, void *user) {
    const indexing *in = user;
    TWI_TRY(twi_json_string(json));
    const twi_text *name = &json->string;
    if (!is_plain_name(name))
        return twi_fail(in->failure, TNW_ERROR_FORMAT, "%s: %s is not the name of a file beside it",
                        in->reader->texts[LLM_FILE_INDEX].name,
                        twi_quote_bytes(name->chars, name->length).text);
    for (size_t i = in->reader->shards.count; i-- > 0;)
        if (!strcmp(in->reader->shards.items[i].name, name->chars))
            return TNW_OK;
    return llm_add_shard(in->reader, name->chars, name->length, in->failure) ? TNW_OK
                                                                             : in->failure->code;
}

static tnw_status read_member(twi_json *json, void *user) {
    return twi_json_string_is(json, "weight_map") ? twi_json_object(json, read_place, user)
                                                  : twi_json_skip(json);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const llm_input *)a)->name, ((const llm_input *)b)->name);
}

bool llm_add_indexed_shards(llm_reader *reader, twi_error *failure) {
    const llm_input *index = &reader->texts[LLM_FILE_INDEX];
    twi_json json = {twi_scan_text(index->data, index->held, index->name, failure)};
    if (twi_json_finish(&json, twi_json_object(&json, read_member, &(indexing){reader, failure})))
        return false;
    qsort(reader->shards.items, reader->shards.count, sizeof(llm_input), by_name);
    return reader->shards.count ||
           twi_reject(failure, TNW_ERROR_FORMAT, "%s has no weight_map", index->name);
}

/* ---- A split GGUF file: NAME-00001-of-00003.gguf and so on ---- */

static bool add_sibling(llm_reader *reader, const char *name, size_t digits_at, int index,
                        twi_error *failure) {
    twi_text sibling = {0};
    twi_text_printf(&sibling, "%.*s%05d%s", (int)digits_at, name, index + 1, name + digits_at + 5);
    bool ok = sibling.failed ? twi_reject_no_memory(failure)
                             : llm_add_shard(reader, sibling.chars, sibling.length, failure);
    twi_text_free(&sibling);
    return ok;
}

bool llm_add_split_shards(llm_reader *reader, twi_error *failure) {
    llm_input given = reader->shards.items[0];
    int64_t place = 0, count = 1;
    tnw_metadata_integer(tnw_file_find_metadata(given.header, "split.no"), 0, &place);
    tnw_metadata_integer(tnw_file_find_metadata(given.header, "split.count"), 0, &count);
    if (count <= 1)
        return true;
    if (place < 0 || place >= count)
        return twi_reject(failure, TNW_ERROR_FORMAT, "split.no is not below split.count");
    char mark[48];
    snprintf(mark, sizeof mark, "-%05lld-of-%05lld", (long long)place + 1, (long long)count);
    const char *last = NULL;
    for (const char *at = given.name; (at = strstr(at, mark)) != NULL; at++)
        last = at;
    if (!last)
        return twi_reject(failure, TNW_ERROR_FORMAT,
                          "the file is shard %lld of %lld, and the others are found by its name: "
                          "load it as NAME%s.gguf, beside them",
                          (long long)place + 1, (long long)count, mark);
    for (int i = 0; i < count; i++)
        if (i != place &&
            !add_sibling(reader, given.name, (size_t)(last - given.name) + 1, i, failure))
            return false;
    qsort(reader->shards.items, reader->shards.count, sizeof(llm_input), by_name);
    return true;
}
