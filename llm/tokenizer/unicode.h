/* The classes of characters that pre-tokenizers tell apart. */
#ifndef LLM_TOKENIZER_UNICODE_H
#define LLM_TOKENIZER_UNICODE_H

#include <stdint.h>

typedef enum llm_char_class {
    LLM_CHAR_OTHER,  /* also what is unassigned, or no code point */
    LLM_CHAR_LETTER, /* general category L */
    LLM_CHAR_NUMBER, /* general category N */
    LLM_CHAR_SPACE   /* the property White_Space */
} llm_char_class;

llm_char_class llm_classify(uint32_t code);

#endif
