/* Fills a tokenizer's tables from a source that is not trusted. False means that `error` is set. */
#ifndef LLM_TOKENIZER_LOAD_BUILDER_H
#define LLM_TOKENIZER_LOAD_BUILDER_H

#include "base/strings/quote.h"
#include "llm/tokenizer/tables.h"

#define LLM_SPACE_MARK "\xE2\x96\x81" /* U+2581, which SentencePiece writes for a space */
#define LLM_GPT2_WORDS                                                                             \
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+"

/* Far past any real vocabulary. They keep sizes in 32 bits, and memory in proportion. */
enum { LLM_LARGEST_VOCABULARY = 1 << 22, LLM_MOST_MERGES = 1 << 24 };

typedef struct llm_builder {
    llm_tokenizer *tokenizer;
    twi_error *error;
    size_t added_bytes;
    int64_t id_limit;
} llm_builder;

/* Has `load` fill an empty tokenizer, and then completes it. NULL on failure. */
typedef bool llm_tokenizer_loader(llm_builder *builder, const void *source);
llm_tokenizer *llm_build_tokenizer(llm_tokenizer_loader *load, const void *source,
                                   twi_error *error);

/* Fails with "the NOUN 'NAME' FAULT". */
bool llm_refuse_named(llm_builder *builder, tnw_status status, const char *noun, llm_slice name,
                      const char *fault);

/* ---- The vocabulary: first the model's tokens, then the index, then merges and added tokens ----
 */

bool llm_set_token(llm_builder *builder, int64_t id, llm_slice name, int flags, double score);
bool llm_index_model(llm_builder *builder);

/* One that does not join two tokens into a third could never apply, and is left out. */
bool llm_add_merge(llm_builder *builder, llm_slice left, llm_slice right);
bool llm_add_spaced_merge(llm_builder *builder, llm_slice both);

/* Gives a token LLM_ADDED, and these flags in place of its earlier ones. */
bool llm_mark_added(llm_builder *builder, int32_t id, int flags);

bool llm_is_bracketed(llm_slice name);
bool llm_is_usual_ending(llm_slice name);

bool llm_set_affix(llm_builder *builder, llm_affix *affix, llm_slice text);
bool llm_add_to_template(llm_builder *builder, llm_framing *template, int32_t id, int32_t type);

/* [first] A [last] for a text, and that and [again] B [last] for a pair. Any may be no token. */
void llm_set_templates(llm_tokenizer *tokenizer, int32_t first, int32_t last, int32_t again,
                       int32_t second_type);

/* ---- Steps ---- */

bool llm_add_step(llm_builder *builder, llm_steps *steps, llm_step_kind kind, llm_slice text);
bool llm_add_replace(llm_builder *builder, llm_steps *steps, llm_slice pattern, bool literal,
                     llm_slice replacement);
bool llm_add_split(llm_builder *builder, llm_slice pattern, bool literal, llm_behavior behavior);

static inline bool llm_add_plain_step(llm_builder *builder, llm_steps *steps, llm_step_kind kind) {
    return llm_add_step(builder, steps, kind, llm_slice_of(NULL, 0));
}

static inline bool llm_split_at(llm_builder *builder, const char *pattern, llm_behavior behavior) {
    return llm_add_split(builder, llm_string(pattern), false, behavior);
}

typedef struct llm_bert_options {
    bool cleans, spaces_chinese, drops_accents, lowercases;
} llm_bert_options;

bool llm_add_bert_normalizer(llm_builder *builder, llm_bert_options options);
bool llm_add_bert_splits(llm_builder *builder);

typedef enum llm_prepending {
    LLM_PREPEND_ALWAYS,
    LLM_PREPEND_FIRST,
    LLM_PREPEND_NEVER
} llm_prepending;
bool llm_add_metaspace(llm_builder *builder, llm_slice mark, llm_prepending prepending,
                       bool splits);

#endif
