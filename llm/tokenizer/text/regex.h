/* The regular expressions of tokenizers, in Oniguruma's syntax: alternatives, groups, classes,
 * general categories, repeats that are greedy or possessive, look-ahead, anchors and (?i:). */
#ifndef LLM_TOKENIZER_TEXT_REGEX_H
#define LLM_TOKENIZER_TEXT_REGEX_H

#include "llm/tokenizer/text/unicode.h"

typedef struct llm_code_range {
    uint32_t first, last;
} llm_code_range;

typedef struct llm_char_set {
    uint64_t ascii[2];   /* the answers for these characters */
    uint64_t has, lacks; /* a character is in if it has, or lacks, any of these properties */
    uint32_t first_range, range_count;
    bool negated;
} llm_char_set;

typedef enum llm_regex_op {
    LLM_REGEX_SET,  /* from `least` to `most` characters of a set */
    LLM_REGEX_FORK, /* go on, and if that fails, jump */
    LLM_REGEX_JUMP,
    LLM_REGEX_AHEAD, /* jump if what follows matches, or with `negated` if it does not */
    LLM_REGEX_ANCHOR,
    LLM_REGEX_MATCH
} llm_regex_op;

typedef struct llm_instruction {
    llm_regex_op op;
    int32_t jump; /* from this instruction */
    uint32_t least, most;
    bool possessive, negated;
    char anchor; /* as the pattern writes it: ^ $ A z b B */
    llm_char_set set;
} llm_instruction;

typedef struct llm_regex {
    TWI_VECTOR(llm_instruction) program;
    TWI_VECTOR(llm_code_range) ranges;
} llm_regex;

/* Fills one that is zero; free it even if this fails. A literal pattern stands for itself. */
bool llm_regex_compile(llm_regex *regex, const llm_unicode *unicode, llm_slice pattern,
                       bool literal, twi_error *error);
void llm_regex_free(llm_regex *regex);

bool llm_set_holds(const llm_regex *regex, const llm_unicode *unicode, const llm_char_set *set,
                   uint32_t code);

/* A way on that is yet to be tried: an instruction, at each place from `at` back to `least`. */
typedef struct llm_fork {
    const llm_instruction *next;
    const char *at, *least;
} llm_fork;

typedef TWI_VECTOR(llm_fork) llm_forks;

/* The matches of a pattern in a text, in turn. */
typedef struct llm_search {
    const llm_regex *regex;
    const llm_unicode *unicode;
    llm_forks *choices; /* working memory, which is empty between calls */
    llm_slice text;
    const char *last_end; /* of the latest match, or NULL */
    int64_t fuel;         /* in proportion to the text, so that no pattern takes longer */
    tnw_status status;    /* TNW_ERROR_UNSUPPORTED once that has run out */
} llm_search;

llm_search llm_search_start(const llm_regex *regex, const llm_unicode *unicode, llm_slice text,
                            llm_forks *choices);

/* False at the end, or on failure. */
bool llm_search_next(llm_search *search, llm_slice *match);

#endif
