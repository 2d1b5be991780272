/* Normalisers and pre-tokenizers are both lists of steps. A step rewrites a text, or splits it. */
#ifndef LLM_TOKENIZER_TEXT_STEPS_H
#define LLM_TOKENIZER_TEXT_STEPS_H

#include "llm/tokenizer/text/regex.h"

enum { LLM_MOST_STEPS = 32 };

typedef enum llm_step_kind {
    LLM_NFD,
    LLM_NFKD,
    LLM_NFC,
    LLM_NFKC,
    LLM_LOWERCASE,
    LLM_DROP_MARKS,
    LLM_DROP_ACCENTS,
    LLM_CLEAN,         /* drops invisible characters, and makes all white space a space */
    LLM_SPACE_CHINESE, /* puts spaces around each ideograph */
    LLM_SPELL_BYTES,   /* writes each byte as a visible character */
    LLM_STRIP_LEFT,
    LLM_STRIP_RIGHT,
    LLM_PREPEND,       /* `text` */
    LLM_ENSURE_PREFIX, /* the same, unless it is there */
    LLM_ENSURE_FIRST,  /* the same, only at the start of the whole input */
    LLM_REPLACE,       /* each match with `text` */
    LLM_CHARSMAP,      /* by SentencePiece's table in `text` */
    LLM_SPLIT
} llm_step_kind;

/* What a split does with a match. */
typedef enum llm_behavior {
    LLM_ISOLATED,
    LLM_REMOVED,
    LLM_WITH_PREVIOUS,
    LLM_WITH_NEXT,
    LLM_CONTIGUOUS
} llm_behavior;

typedef struct llm_text_step {
    llm_step_kind kind;
    llm_behavior behavior;
    bool invert; /* what lies between the matches counts as the matches */
    llm_regex pattern;
    twi_text text;
} llm_text_step;

typedef struct llm_steps {
    llm_text_step items[LLM_MOST_STEPS];
    int count;
} llm_steps;

/* What steps work with. */
typedef struct llm_workspace {
    const llm_unicode *unicode;
    llm_forks choices; /* to free */
    int64_t allowance; /* of bytes that they may still write */
    twi_error *error;
} llm_workspace;

/* With an allowance for a text of this length. */
llm_workspace llm_workspace_for(const llm_unicode *unicode, size_t length, twi_error *error);

/* Applies a step that is no split to a text that is not empty. The result may lie in `buffer`. */
bool llm_rewrite(llm_workspace *work, const llm_text_step *step, llm_slice *text, twi_text *buffer);

/* Applies all the steps. The result may lie in either buffer. */
bool llm_normalize(llm_workspace *work, const llm_steps *steps, llm_slice *text,
                   twi_text buffers[2]);

/* Visits each part of the text that is not empty, until one visit fails. */
typedef bool llm_part_visitor(void *user, llm_slice part);
bool llm_split(llm_workspace *work, const llm_text_step *step, llm_slice text,
               llm_part_visitor *visit, void *user);

/* The byte that LLM_SPELL_BYTES writes as this character, or -1. */
int llm_spelt_byte(uint32_t code);

bool llm_charsmap_is_valid(llm_slice table);
void llm_charsmap_apply(const llm_workspace *work, llm_slice table, llm_slice text, twi_text *out);

#endif
