/* A template's outline: a line for each stretch of text that it can print, and for each text that
 * it keeps in a variable, with the conditions for that. It is the same however the template is laid
 * out, and leaves out what serves only tools, images or errors. ChatML with a default has these:
 *
 *     u[(loop.first&!system)]:<|im_start|>system\nBe brief.<|im_end|>\n
 *     u:<|im_start|>user\n{_}<|im_end|>\n
 *     $:<|im_start|>assistant\n
 *
 * A line starts with its place: `^` before the messages, `$` after them, or the first letter of a
 * role for that role's messages. `:` prints, and `=` sets a variable. phrase.h has the rest. */
#ifndef LLM_CHAT_TEMPLATE_OUTLINE_H
#define LLM_CHAT_TEMPLATE_OUTLINE_H

#include "llm/chat/template/lexer.h"

enum { LLM_OUTLINE_MOST_LINES = 64 };

/* Zero is empty. */
typedef struct llm_outline {
    const char *lines[LLM_OUTLINE_MOST_LINES];
    int count;
    bool bos;        /* it starts with BOS, which the lines leave out */
    bool alternates; /* it raises an error unless the roles do */
    twi_arena strings;
} llm_outline;

/* Fails as llm_template_read does. Free the outline's strings either way. */
bool llm_outline_template(llm_outline *outline, const llm_template *template, twi_error *failure);

#endif
