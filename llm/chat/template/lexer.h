/* Cuts a Jinja template into tags and words, under the rules for white space that transformers
 * sets. Spellings that mean the same become one: x['k'] and x.get('k') are x.k, and x.strip() is
 * x|trim. */
#ifndef LLM_CHAT_TEMPLATE_LEXER_H
#define LLM_CHAT_TEMPLATE_LEXER_H

#include "base/error.h"
#include "base/memory.h"

typedef struct llm_word {
    enum { LLM_WORD_NAME, LLM_WORD_NUMBER, LLM_WORD_STRING, LLM_WORD_SIGN } kind;
    const char *text; /* a string's has no quotes or escapes */
} llm_word;

typedef struct llm_words {
    const llm_word *at, *end;
} llm_words;

/* Plain text is a tag that prints one string. Brackets in a tag are balanced. */
typedef struct llm_tag {
    bool prints; /* else it is a statement */
    size_t first, end;
} llm_tag;

/* Zero is empty. */
typedef struct llm_template {
    TWI_VECTOR(llm_tag) tags;
    TWI_VECTOR(llm_word) words;
    twi_arena strings;
} llm_template;

enum { LLM_TEMPLATE_MOST_BYTES = 1 << 18, LLM_TEMPLATE_MOST_DEPTH = 32 };

/* A failure is TNW_ERROR_MEMORY, or has a message that goes on from "the template ...". Free the
 * template either way. */
bool llm_template_read(llm_template *out, const char *text, size_t length, twi_error *failure);
void llm_template_free(llm_template *template);

/* Whether it is this name, number or sign. */
bool llm_word_is(const llm_word *word, const char *text);

#endif
