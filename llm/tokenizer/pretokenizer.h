/* Cuts text into the words within which tokens merge. */
#ifndef LLM_TOKENIZER_PRETOKENIZER_H
#define LLM_TOKENIZER_PRETOKENIZER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct llm_pretokenizer {
    const char *name; /* as in tokenizer.ggml.pre */
    /* The end of the first word of a text that is not empty. A byte that is not valid UTF-8 counts
     * as punctuation. */
    const char *(*word_end)(const char *text, const char *end);
    bool takes_whole_words; /* a word that is in the vocabulary needs no merges */
    bool adds_bos;          /* if the file does not say */
} llm_pretokenizer;

/* NULL if there is none of this name. */
const llm_pretokenizer *llm_pretokenizer_find(const char *name, size_t length);

#endif
