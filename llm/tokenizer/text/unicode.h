/* What Unicode says of each character. The tables are stored packed, and unpacked for use. */
#ifndef LLM_TOKENIZER_TEXT_UNICODE_H
#define LLM_TOKENIZER_TEXT_UNICODE_H

#include "llm/tokenizer/pairs.h"
#include "llm/tokenizer/text/slice.h"

/* A character's properties: a bit for its general category, flags, and its combining class. */
#define LLM_CATEGORIES (LLM_FLAG(0) - 1)
#define LLM_FLAG(index) ((uint64_t)1 << (30 + (index)))
#define LLM_SPACE LLM_FLAG(0)
#define LLM_WORD LLM_FLAG(1)
#define LLM_NUMERIC LLM_FLAG(2)
#define LLM_PUNCTUATION LLM_FLAG(3) /* with ASCII's symbols */
#define LLM_INVISIBLE LLM_FLAG(4)   /* what BERT leaves out */
#define LLM_ACCENT LLM_FLAG(5)
#define LLM_MARK LLM_FLAG(6)
#define LLM_EXTENDS_CLUSTER LLM_FLAG(7)
#define LLM_BREAKS_CLUSTER LLM_FLAG(8)
#define LLM_LEADS_CLUSTER LLM_FLAG(9)
#define LLM_REGEX_WORD LLM_FLAG(10) /* \w, which differs from LLM_WORD in a few characters */
#define LLM_COMBINING_SHIFT 56

typedef enum llm_mapping { LLM_CANONICAL, LLM_COMPATIBLE, LLM_LOWER_CASE } llm_mapping;

enum { LLM_DENSE_CODES = 0x20000 };

typedef struct llm_unicode {
    uint8_t classes[LLM_DENSE_CODES];
    size_t sparse_run; /* the run that passes the dense codes, its length's place, and its start */
    const uint8_t *sparse_length;
    uint32_t sparse_start;
    llm_pair_map places;          /* from a code and an llm_mapping to a place in `results` */
    TWI_VECTOR(uint32_t) results; /* a count, and that many codes */
    llm_pair_map compositions;
} llm_unicode;

/* These fill one that is zero. Only llm_map and the normal forms need the second. */
void llm_unpack_classes(llm_unicode *unicode);
bool llm_unpack_mappings(llm_unicode *unicode); /* false if out of memory */
void llm_unicode_free(llm_unicode *unicode);

uint64_t llm_properties(const llm_unicode *unicode, uint32_t code);

/* The bits of a general category such as "Lu", or of a group such as "L"; 0 if there is none. */
uint64_t llm_category(llm_slice name);

/* A count and then that many codes, or NULL if the character stays as it is. */
const uint32_t *llm_map(const llm_unicode *unicode, uint32_t code, llm_mapping mapping);

/* Passes white space: forward from a slice's start, and back from its end. */
const char *llm_after_spaces(const llm_unicode *unicode, llm_slice slice);
const char *llm_before_spaces(const llm_unicode *unicode, llm_slice slice);

/* Appends the text in NFD, NFKD, NFC or NFKC. */
void llm_normal_form(const llm_unicode *unicode, llm_slice text, bool compatible, bool composed,
                     twi_text *out);

#endif
