/* Ends a text that comes in pieces before the first stop string, and lets no part of one out. */
#ifndef LLM_GENERATE_STOPS_H
#define LLM_GENERATE_STOPS_H

#include "base/memory.h"
#include "base/text.h"

/* Zero has no strings. */
typedef struct llm_stops {
    twi_arena arena;
    struct llm_stop *strings;
    int count;
    twi_text held; /* what may be the start of one */
} llm_stops;

/* Copies the strings. Free it even if this fails. */
bool llm_stops_init(llm_stops *stops, const char *const *strings, int count, twi_error *failure);
void llm_stops_free(llm_stops *stops);

/* Takes whole characters, and appends those that are safe; with `last`, nothing is held back. Gives
 * the string that the text completes first, or -1. */
int llm_stops_feed(llm_stops *stops, const char *text, size_t length, bool last, twi_text *out);

#endif
