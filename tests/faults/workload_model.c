/* The parts that load and run a language model of one tiny layer. */
#include "workloads.h"

#include "file_builder.h"
#include "llm/generator.h"
#include "llm/prompt.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 8, VOCABULARY = 8 };

static builder model_file;

static void put_size(builder *b, const char *key, uint32_t value) {
    gguf_key(b, key, GGUF_U32);
    put_integer(b, value, 4);
}

static void put_name(builder *b, const char *key, const char *value) {
    gguf_key(b, key, GGUF_STRING);
    gguf_string(b, value);
}

static void put_names(builder *b, const char *key, const char *const *values, size_t count) {
    gguf_key(b, key, GGUF_ARRAY);
    gguf_array(b, GGUF_STRING, count);
    for (size_t i = 0; i < count; i++)
        gguf_string(b, values[i]);
}

enum { METADATA_ENTRIES = 11 };

static void put_metadata(builder *b) {
    put_name(b, "general.architecture", "llama");
    put_size(b, "llama.block_count", 1);
    put_size(b, "llama.embedding_length", WIDTH);
    put_size(b, "llama.feed_forward_length", WIDTH);
    put_size(b, "llama.context_length", 8);
    put_size(b, "llama.attention.head_count", 1);
    gguf_key(b, "llama.attention.layer_norm_rms_epsilon", GGUF_F32);
    put_bytes(b, &(float){1e-5f}, sizeof(float));
    put_name(b, "tokenizer.ggml.model", "gpt2");
    put_name(b, "tokenizer.ggml.pre", "gpt-2");
    const char *tokens[VOCABULARY] = {"a", "b", "c", "d", "e", "f", "ab", "abc"};
    put_names(b, "tokenizer.ggml.tokens", tokens, VOCABULARY);
    put_names(b, "tokenizer.ggml.merges", (const char *[]){"a b", "ab c"}, 2);
}

void build_tiny_model(void) {
    static const char *const names[] = {
        "token_embd.weight",     "output_norm.weight",    "blk.0.attn_norm.weight",
        "blk.0.attn_q.weight",   "blk.0.attn_k.weight",   "blk.0.attn_v.weight",
        "blk.0.ffn_norm.weight", "blk.0.ffn_gate.weight", "blk.0.attn_output.weight",
        "blk.0.ffn_up.weight",   "blk.0.ffn_down.weight"};
    builder b = gguf_start(3, COUNT(names), METADATA_ENTRIES);
    put_metadata(&b);
    for (size_t i = 0; i < COUNT(names); i++) {
        int rank = strstr(names[i], "norm") ? 1 : 2;
        gguf_string(&b, names[i]);
        put_integer(&b, (uint64_t)rank, 4);
        for (int axis = 0; axis < rank; axis++)
            put_integer(&b, WIDTH, 8);
        put_integer(&b, GGML_F32, 4);
        put_integer(&b, i * WIDTH * WIDTH * sizeof(float), 8);
    }
    put_padding(&b, 32);
    for (int i = 0; i < (int)COUNT(names) * WIDTH * WIDTH; i++)
        put_bytes(&b, &(float){(float)(i * i % 31 - 15) / 16}, sizeof(float));
    model_file = b;
}

static bool went_well(outcome *o, bool ok, const twi_error *failure) {
    return needed(o, ok ? TNW_OK : failure->code, failure->message) && ok;
}

static llm_model *open_model(outcome *o, const tnw_file *file) {
    twi_error failure = {0};
    llm_model *model = llm_model_open(o->ctx, &(llm_source){&file, 1}, TNW_NO_DTYPE, &failure);
    bool ok = model != NULL;
    for (llm_range piece; ok && (piece = llm_model_wanted(model)).bytes;)
        ok = llm_model_feed(model, model_file.data + piece.offset, (size_t)piece.bytes, &failure);
    if (went_well(o, ok, &failure))
        return model;
    llm_model_close(model);
    return NULL;
}

static tnw_file *open_file(void) {
    return tnw_file_open_memory(model_file.data, model_file.size, model_file.size);
}

void load_model(outcome *o) {
    twi_error failure = {0};
    llm_tokens tokens = {0};
    tnw_file *file = open_file();
    llm_model *model = open_model(o, file);
    llm_tokenizer *tokenizer = model ? llm_tokenizer_open(file, &failure) : NULL;
    llm_prompt prompt = {"abcabd", false, NULL};
    if (went_well(o, tokenizer && llm_prompt_encode(&prompt, tokenizer, file, &tokens, &failure),
                  &failure))
        for (size_t i = 0; i < tokens.count; i++)
            note_value(o, tokens.items[i]);
    free(tokens.items);
    llm_tokenizer_close(tokenizer);
    llm_model_close(model);
    tnw_file_close(file);
}

static bool generate(outcome *o, llm_sequence *sequence, twi_error *failure) {
    const int32_t prompt[] = {7, 3};
    llm_generator *generator =
        llm_generator_new(sequence, prompt, 2, 2, (llm_sampling){1, 0, 1, 0}, failure);
    bool ok = generator != NULL;
    while (ok && !llm_generator_done(generator)) {
        int32_t token = 0;
        tnw_future *ready = llm_generator_request(generator, failure);
        tnw_future_wait(ready);
        ok = ready && llm_generator_take(generator, &token, failure);
        note_value(o, token);
    }
    llm_generator_free(generator);
    return ok;
}

void generate_text(outcome *o) {
    twi_error failure = {0};
    tnw_file *file = open_file();
    llm_model *model = open_model(o, file);
    llm_sequence *sequence =
        model ? llm_sequence_open(model, (llm_sequence_options){.greedy = true}, &failure) : NULL;
    went_well(o, sequence && generate(o, sequence, &failure), &failure);
    llm_sequence_close(sequence);
    llm_model_close(model);
    tnw_file_close(file);
}
