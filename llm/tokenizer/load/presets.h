/* How a byte-level BPE cuts text into words, which a GGUF file gives only as a name. */
#ifndef LLM_TOKENIZER_LOAD_PRESETS_H
#define LLM_TOKENIZER_LOAD_PRESETS_H

#include "llm/tokenizer/text/slice.h"

typedef struct llm_word_preset {
    const char *names;       /* llama.cpp's, with a space between them */
    const char *patterns[4]; /* each cuts the parts that the one before left */
    bool composes;           /* the text is put in NFC first */
    bool takes_whole_words, adds_bos;
} llm_word_preset;

/* NULL if there is none. */
const llm_word_preset *llm_find_word_preset(llm_slice name);

#endif
