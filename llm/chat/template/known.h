/* The outlines of the templates that the built-in formats stand for. */
#ifndef LLM_CHAT_TEMPLATE_KNOWN_H
#define LLM_CHAT_TEMPLATE_KNOWN_H

#include <stdbool.h>
#include <stddef.h>

enum { LLM_MOST_PATTERNS = 24 };

/* Each of these stands for any fixed text in a pattern, which the format then takes over. */
#define LLM_ANY_SYSTEM "\3"
#define LLM_ANY_DATE "\4"

/* A pattern is a line of an outline, but may start with several places, for each of which `@` is
 * the role's name. A `?` before them makes it optional. A template must have all the others and
 * nothing more, and print in their order. */
typedef struct llm_known_outline {
    const char *format;
    const char *patterns[LLM_MOST_PATTERNS];
    bool bos;        /* the patterns themselves start the text with BOS */
    bool other_trim; /* messages are trimmed where the format's are not, or the reverse */
    bool dated;      /* the default system message holds a variable, which is the date */
} llm_known_outline;

extern const llm_known_outline llm_known_outlines[];
extern const size_t llm_known_outline_count;

#endif
