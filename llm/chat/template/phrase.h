/* Spells a template's expressions in a form that does not depend on how they were typed. A variable
 * of the template's own, and a message's content, are both `_`. */
#ifndef LLM_CHAT_TEMPLATE_PHRASE_H
#define LLM_CHAT_TEMPLATE_PHRASE_H

#include "base/text.h"
#include "llm/chat/template/lexer.h"

/* The first such word outside all brackets, or the end. */
const llm_word *llm_words_find(llm_words words, const char *text);

void llm_phrase_words(llm_words words, twi_text *out);

typedef enum llm_truth { LLM_NEVER, LLM_ALWAYS, LLM_SOMETIMES } llm_truth;

/* In both of these, `role` is that of the message at hand, or NULL. */

/* Whether a condition holds in a chat of plain text, with no tools, that asks for an answer. If
 * only sometimes, appends what that depends on, as in `(loop.first&!system)`. `system` is whether
 * the first message is a system's. */
llm_truth llm_phrase_condition(llm_words words, const char *role, twi_text *out);

/* Appends a sum of strings and values, as in `<|user|>{_|trim}{eos_token}`. A string's own `{` is
 * doubled. */
void llm_phrase_text(llm_words words, const char *role, twi_text *out);

#endif
