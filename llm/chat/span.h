/* Borrowed text, with the few methods of Python's strings that chat formats rely on. */
#ifndef LLM_CHAT_SPAN_H
#define LLM_CHAT_SPAN_H

#include <stdbool.h>
#include <stddef.h>

typedef struct llm_span {
    const char *text;
    size_t length;
} llm_span;

llm_span llm_span_of(const char *string);

bool llm_span_starts(llm_span span, const char *start);
bool llm_span_ends(llm_span span, const char *end);

/* Where `part` first starts, or the span's length. */
size_t llm_span_find(llm_span span, const char *part);
bool llm_span_has(llm_span span, const char *part);

/* What precedes the first `part`, and what follows the last. Without one, both give the span. */
llm_span llm_span_before_first(llm_span span, const char *part);
llm_span llm_span_after_last(llm_span span, const char *part);

/* These drop the ASCII characters in `set`; or, if that is NULL, white space as Python has it. */
llm_span llm_span_trim_start(llm_span span, const char *set);
llm_span llm_span_trim_end(llm_span span, const char *set);
llm_span llm_span_trim(llm_span span, const char *set);

#endif
