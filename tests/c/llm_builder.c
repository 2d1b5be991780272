#include "llm_builder.h"

#include <string.h>

enum { WIDTH = 8, VOCABULARY = 8 };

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

builder tiny_llm_file(void) {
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
    return b;
}
