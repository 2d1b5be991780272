/* A language model: a GGUF file, or config.json, a NUL and a safetensors file. One that loads is
 * run.
 */
#include "fuzz.h"

#include "llm/sequence.h"

enum { CONTEXT = 4, MOST_BYTES = 1 << 12 };

static bool load(llm_model *model, const uint8_t *data, size_t size, twi_error *error) {
    uint64_t end = 0;
    for (llm_range r; (r = llm_model_wanted(model)).bytes; end = r.offset + r.bytes) {
        ENSURE(r.file == 0 && r.offset >= end && r.offset + r.bytes <= size);
        r.bytes = r.bytes < 21 ? r.bytes : 21;
        if (!llm_model_feed(model, data + r.offset, (size_t)r.bytes, error))
            return false;
    }
    ENSURE(model->bytes_loaded == model->bytes);
    return true;
}

static void check_logits(const llm_model *model, tnw_tensor *logits, int64_t rows) {
    ENSURE(logits && tnw_dim(logits, 0) == rows && tnw_dim(logits, 1) == model->config.vocabulary);
    tnw_release(logits);
}

static void run(const llm_model *model) {
    twi_error error;
    llm_sequence *sequence = llm_sequence_open(model, (llm_sequence_options){CONTEXT}, &error);
    ENSURE(sequence);
    check_logits(model, llm_prefill(sequence, (int32_t[]){0, 0}, 2, 2, &error), 2);
    check_logits(model, llm_step_with(sequence, 0, &error), 1);
    llm_sequence_close(sequence);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = size && data[0] == '{' ? memchr(data, 0, size) : NULL;
    size_t start = end ? (size_t)(end - data) + 1 : 0;
    tnw_file *file = tnw_file_open_memory(data + start, size - start, size - start);
    llm_source source = {(const tnw_file *[]){file}, 1, end ? (const char *)data : NULL, start - 1};
    twi_error error;
    llm_model *model =
        llm_model_open(fuzz_context(), &source, size % 2 ? TNW_Q4_0 : TNW_NO_DTYPE, &error);
    if (!model || !load(model, data + start, size - start, &error))
        fuzz_check_message(error.message);
    else if (model->bytes <= MOST_BYTES && model->config.trained_context >= CONTEXT)
        run(model);
    llm_model_close(model);
    tnw_file_close(file);
    return 0;
}
