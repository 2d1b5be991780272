/* What names a model's files, and its defaults. The input stands in turn for a GGUF file with all
 * its shards, for a folder's index with its shards, and for generation_config.json. */
#include "fuzz.h"

#include "llm/load/defaults.h"
#include "llm/load/reader.h"

static void read_files(const char *name, const uint8_t *data, size_t size) {
    llm_reader *reader = llm_reader_new(name);
    twi_error error = {0};
    for (bool ok = true; ok && reader->current;) {
        tnw_llm_range range = reader->range;
        bool is_missing = !strcmp(range.file, "model.safetensors");
        ENSURE(*range.file && *range.file != '.' && !strpbrk(range.file, "/\\"));
        ENSURE(range.offset + range.bytes <= size);
        ok = range.bytes ? llm_reader_write(reader, data + range.offset,
                                            (size_t)(range.bytes + 1) / 2, &error)
                         : llm_reader_set_size(reader, is_missing ? -1 : (int64_t)size, &error);
    }
    tnw_llm_sampling sampling;
    if (error.code || !llm_sampling_of_gguf(reader->shards.items[0].header, &sampling, &error))
        fuzz_check_message(error.message);
    llm_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_files("m-00001-of-00002.gguf", data, size);
    read_files(NULL, data, size);
    twi_error error;
    tnw_llm_sampling sampling;
    if (llm_sampling_of_folder((const char *)data, size, &sampling, &error))
        ENSURE(sampling.temperature >= 0 && sampling.top_k >= 0 && sampling.top_p <= 1);
    else
        fuzz_check_message(error.message);
    return 0;
}
