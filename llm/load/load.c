/* Loading, from the first byte to a model that can run. All that can be found wrong in the headers
 * is found before the weights are asked for. */
#include "base/system/float_mode.h"
#include "llm/handle.h"
#include "llm/load/defaults.h"
#include "llm/load/reader.h"
#include "runtime/front_end.h"

#include <stdlib.h>

static tnw_llm no_memory;

/* ---- Once the headers are there ---- */

static bool open_weights(tnw_llm *model) {
    const llm_reader *r = model->reader;
    const tnw_file **files = (const tnw_file **)calloc(r->shards.count, sizeof(tnw_file *));
    if (!files)
        return twi_reject_no_memory(&model->error);
    for (size_t i = 0; i < r->shards.count; i++)
        files[i] = r->shards.items[i].header;
    const llm_input *config = &r->texts[LLM_FILE_CONFIG];
    llm_source source = {files, (int)r->shards.count, config->data, config->held};
    model->weights = llm_model_open(model->ctx, &source, model->options.quantize, &model->error);
    free((void *)files);
    return model->weights &&
           llm_context_size(&model->weights->config, model->options.context_length, &model->error);
}

static bool read_gguf(tnw_llm *model, tnw_llm_sampling *sampling) {
    const tnw_file *file = model->reader->shards.items[0].header;
    twi_error *failure = &model->error;
    if (!(model->tokenizer = llm_tokenizer_open(file, failure)))
        return false;
    if (llm_tokenizer_count(model->tokenizer) > model->weights->config.vocabulary)
        return twi_reject(failure, TNW_ERROR_FORMAT,
                          "the tokenizer has %d tokens, but token_embd.weight only %lld rows",
                          llm_tokenizer_count(model->tokenizer),
                          (long long)model->weights->config.vocabulary);
    model->format = llm_chat_format_of_gguf(file, model->tokenizer, &model->format_error);
    return llm_end_tokens_of_gguf(file, model->tokenizer, &model->end_tokens, failure) &&
           llm_sampling_of_gguf(file, sampling, failure);
}

static llm_chat_file text_of(const tnw_llm *model, llm_text_file which) {
    return (llm_chat_file){model->reader->texts[which].data, model->reader->texts[which].held};
}

/* Its tokenizer may have more tokens than the model, such as Gemma's for images. */
static bool read_folder(tnw_llm *model, tnw_llm_sampling *sampling) {
    twi_error *failure = &model->error;
    llm_chat_files files = {
        text_of(model, LLM_FILE_TEMPLATE_JINJA), text_of(model, LLM_FILE_TEMPLATE_JSON),
        text_of(model, LLM_FILE_TOKENIZER_CONFIG), text_of(model, LLM_FILE_CONFIG),
        text_of(model, LLM_FILE_GENERATION_CONFIG)};
    llm_chat_file tokenizer = text_of(model, LLM_FILE_TOKENIZER);
    llm_chat_file special = text_of(model, LLM_FILE_SPECIAL_TOKENS);
    tnw_tokenizer_json json = {tokenizer.text,
                               tokenizer.length,
                               files.tokenizer_config.text,
                               files.tokenizer_config.length,
                               special.text,
                               special.length};
    if (!(model->tokenizer = llm_tokenizer_open_json(&json, failure)))
        return false;
    model->format = llm_chat_format_of_folder(&files, model->tokenizer, &model->format_error);
    return llm_end_tokens_of_folder(&files, model->tokenizer, &model->end_tokens, failure) &&
           llm_sampling_of_folder(files.generation_config.text, files.generation_config.length,
                                  sampling, failure);
}

static bool read_headers(tnw_llm *model) {
    if (!open_weights(model) ||
        !(model->reader->is_folder ? read_folder : read_gguf)(model, &model->info.sampling))
        return false;
    llm_reader_drop_texts(model->reader);
    return model->format_error.code != TNW_ERROR_MEMORY || twi_reject_no_memory(&model->error);
}

/* ---- Once the weights are ---- */

static void make_ready(tnw_llm *model) {
    llm_sequence_options options = {.context = model->options.context_length};
    if (!llm_engine_init(&model->engine, model->weights, options, &model->error))
        return;
    const llm_config *config = &model->weights->config;
    tnw_llm_info *info = &model->info;
    info->architecture = config->family->name;
    info->chat_format = model->format ? llm_chat_format_name(model->format) : NULL;
    info->vocab_size = config->vocabulary;
    info->context_length = model->engine.sequence->options.context;
    info->trained_context_length = config->trained_context;
    info->end_token_count = (int)model->end_tokens.count;
    info->end_tokens = model->end_tokens.items;
}

/* Works out the next range, and says whether there is one. */
static bool want_more(tnw_llm *model) {
    llm_reader *r = model->reader;
    if (r->current)
        return true;
    if (!model->weights && !read_headers(model))
        return false;
    model->info.bytes = model->weights->bytes;
    model->info.bytes_loaded = model->weights->bytes_loaded;
    llm_range next = llm_model_wanted(model->weights);
    if (next.bytes)
        r->range = (tnw_llm_range){r->shards.items[next.file].name, next.offset, next.bytes};
    else
        make_ready(model);
    return next.bytes != 0;
}

/* Follows each answer of the caller's. A model that fails gives its memory back at once. */
static tnw_status advance(tnw_llm *model) {
    bool goes_on = false;
    if (!model->error.code)
        TWI_IN_DEFAULT_MODE(goes_on = want_more(model));
    if (model->error.code) {
        llm_engine_free(&model->engine);
        llm_model_close(model->weights);
        model->weights = NULL;
    }
    if (!goes_on) {
        llm_reader_free(model->reader);
        model->reader = NULL;
    }
    return model->error.code;
}

/* ---- The public calls ---- */

/* Its last error may be a later one, but an upload fails with the cause. */
static bool refuse_failed_context(tnw_context *ctx, twi_error *failure) {
    tnw_scope scope = tnw_scope_begin(ctx);
    const char *cause = tnw_tensor_error(tnw_from_host(ctx, TNW_F32, TNW_SHAPE(1), &(float){0}));
    twi_reject(failure, tnw_context_status(ctx), "%s", cause ? cause : tnw_last_error(ctx));
    tnw_scope_end(scope);
    return false;
}

static bool check_arguments(tnw_context *ctx, const tnw_llm_options *o, twi_error *failure) {
    if (!ctx)
        return twi_reject(failure, TNW_ERROR_VALUE, "the context is NULL");
    if (tnw_context_status(ctx) != TNW_OK)
        return refuse_failed_context(ctx, failure);
    if (o->quantize != TNW_NO_DTYPE && o->quantize != TNW_Q8_0 && o->quantize != TNW_Q4_0)
        return twi_reject(failure, TNW_ERROR_VALUE, "quantize can be q8_0 or q4_0, not %s",
                          tnw_dtype_name(o->quantize));
    if (twi_front_is_recording(ctx))
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                          "a language model cannot load inside a recording or a compiled function");
    return o->context_length >= 0 ||
           twi_reject(failure, TNW_ERROR_VALUE, "context_length is negative");
}

tnw_llm *tnw_llm_begin(tnw_context *ctx, const char *name, const tnw_llm_options *options) {
    tnw_llm *model = calloc(1, sizeof *model);
    if (!model)
        return &no_memory;
    model->refs = 1;
    model->ctx = ctx;
    model->options = options ? *options : (tnw_llm_options)TNW_LLM_OPTIONS_INIT;
    twi_front_retain(ctx);
    if (check_arguments(ctx, &model->options, &model->error) &&
        !(model->reader = llm_reader_new(name)))
        twi_out_of_memory(&model->error);
    return model;
}

const tnw_llm_range *tnw_llm_wanted(tnw_llm *model) {
    return model && model->reader ? &model->reader->range : NULL;
}

/* The status of an answer that nothing asked for. */
static tnw_status unasked(const tnw_llm *model) {
    return tnw_llm_status(model) != TNW_OK ? tnw_llm_status(model) : TNW_ERROR_VALUE;
}

tnw_status tnw_llm_set_size(tnw_llm *model, int64_t bytes) {
    const tnw_llm_range *range = tnw_llm_wanted(model);
    if (!range)
        return unasked(model);
    if (range->bytes)
        twi_fail(&model->error, TNW_ERROR_VALUE, "a size was given where bytes were wanted");
    else
        TWI_IN_DEFAULT_MODE(llm_reader_set_size(model->reader, bytes, &model->error));
    return advance(model);
}

tnw_status tnw_llm_write(tnw_llm *model, const void *data, size_t bytes) {
    const tnw_llm_range *range = tnw_llm_wanted(model);
    if (!range || !bytes)
        return bytes ? unasked(model) : tnw_llm_status(model);
    if (!data || bytes > range->bytes)
        twi_fail(&model->error, TNW_ERROR_VALUE,
                 data ? "more bytes were written than were wanted" : "the data is NULL");
    else if (model->reader->current)
        TWI_IN_DEFAULT_MODE(llm_reader_write(model->reader, data, bytes, &model->error));
    else
        TWI_IN_DEFAULT_MODE(llm_model_feed(model->weights, data, bytes, &model->error));
    if (advance(model) == TNW_OK && model->info.bytes && model->options.progress)
        model->options.progress(model->info.bytes_loaded, model->info.bytes, model->options.user);
    return model->error.code;
}

void llm_load_fail(tnw_llm *model, const twi_error *error) {
    if (tnw_llm_wanted(model)) {
        model->error = *error;
        advance(model);
    }
}
