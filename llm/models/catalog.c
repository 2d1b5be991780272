#include "llm/models/catalog.h"

#include "base/memory.h"
#include "base/strings/quote.h"

#include <stdlib.h>
#include <string.h>

static int64_t split_key(const tnw_file *file, const char *key) {
    int64_t value = 0;
    tnw_metadata_integer(tnw_file_find_metadata(file, key), 0, &value);
    return value;
}

static const tnw_file *find_shard(const llm_source *source, int64_t number) {
    for (int i = 0; i < source->file_count; i++)
        if (split_key(source->files[i], "split.no") == number)
            return source->files[i];
    return NULL;
}

/* A split file that was opened by its path has every tensor, and the first shard's metadata. */
static bool check_shards(const llm_source *source, const tnw_file **first, twi_error *failure) {
    int64_t shards = twi_max(split_key(source->files[0], "split.count"), 1), tensors = 0;
    for (int i = 0; i < source->file_count; i++) {
        tensors += tnw_file_tensor_count(source->files[i]);
        if (i >= shards || (i && split_key(source->files[i], "split.count") != shards))
            return twi_reject(failure, TNW_ERROR_FORMAT, "the GGUF files are not of one model");
    }
    *first = shards == 1 ? source->files[0] : find_shard(source, 0);
    if (shards == 1 || (*first && tensors == split_key(*first, "split.tensors.count")))
        return true;
    for (int64_t number = 0; number < shards; number++)
        if (!find_shard(source, number))
            return twi_reject(failure, TNW_ERROR_FORMAT, "shard %lld of %lld is missing",
                              (long long)number + 1, (long long)shards);
    return twi_reject(failure, TNW_ERROR_FORMAT, "the GGUF files are not of one model");
}

bool llm_check_source(const llm_source *source, const tnw_file **first, twi_error *failure) {
    if (source->file_count < 1)
        return twi_reject(failure, TNW_ERROR_VALUE, "the model has no file of weights");
    for (int i = 0; i < source->file_count; i++) {
        const tnw_file *file = source->files[i];
        if (tnw_file_error(file))
            return twi_reject(failure, tnw_file_status(file), "%s", tnw_file_error(file));
        if (strcmp(tnw_file_format(file), source->config ? "safetensors" : "gguf") != 0)
            return twi_reject(failure, TNW_ERROR_FORMAT,
                              source->config ? "a folder's weights must be safetensors, not %s"
                                             : "a model with no config.json must be a GGUF file, "
                                               "not %s",
                              tnw_file_format(file));
    }
    return source->config || check_shards(source, first, failure);
}

bool llm_catalog_fill(llm_catalog *catalog, const llm_source *source, twi_error *failure) {
    size_t count = 0;
    for (int i = 0; i < source->file_count; i++)
        count += (size_t)tnw_file_tensor_count(source->files[i]);
    if (!(catalog->entries = calloc(count + 1, sizeof *catalog->entries)))
        return twi_reject_no_memory(failure);
    for (int file = 0; file < source->file_count; file++)
        for (int i = 0; i < tnw_file_tensor_count(source->files[file]); i++) {
            const tnw_file_tensor *t = tnw_file_tensor_at(source->files[file], i);
            if (llm_catalog_find(catalog, t->name))
                return twi_reject(failure, TNW_ERROR_FORMAT, "the tensor %s is in two files",
                                  twi_quote(t->name).text);
            llm_entry *entry = &catalog->entries[catalog->count++];
            *entry = (llm_entry){t, file};
            if (!twi_map_put(&catalog->by_name, t->name, strlen(t->name), entry))
                return twi_reject_no_memory(failure);
        }
    return true;
}

void llm_catalog_free(llm_catalog *catalog) {
    free(catalog->entries);
    twi_map_free(&catalog->by_name);
}

llm_entry *llm_catalog_find(const llm_catalog *catalog, const char *name) {
    return twi_map_get(&catalog->by_name, name, strlen(name));
}

const tnw_file_tensor *llm_catalog_surplus(const llm_catalog *catalog) {
    /* The parts for images, and the copies of the frequencies that old exporters saved. */
    static const char *const idle[] = {"vision_tower.", "multi_modal_projector.",
                                       ".rotary_emb.inv_freq"};
    for (size_t i = 0; i < catalog->count; i++) {
        bool has_place = catalog->entries[i].used;
        for (size_t j = 0; j < TWI_COUNT(idle) && !has_place; j++)
            has_place = strstr(catalog->entries[i].tensor->name, idle[j]) != NULL;
        if (!has_place)
            return catalog->entries[i].tensor;
    }
    return NULL;
}
