/* Knuth, Morris and Pratt's search, which looks at each byte once for each string. */
#include "llm/generate/stops.h"

#include "base/strings/utf8.h"

#include <string.h>

typedef struct llm_stop {
    const char *chars;
    size_t length;
    size_t *fallback; /* for each length matched, the longest start of the string that ends it */
    size_t matched;
} stop;

static size_t advance(const stop *s, size_t matched, char byte) {
    while (matched && s->chars[matched] != byte)
        matched = s->fallback[matched];
    return matched + (s->chars[matched] == byte);
}

static bool prepare(stop *s, const char *string, twi_arena *arena, twi_error *failure) {
    if (!string || !*string || !twi_is_utf8(string))
        return twi_reject(failure, TNW_ERROR_VALUE, "a stop string must be UTF-8, and not empty");
    s->length = strlen(string);
    s->chars = twi_arena_string(arena, string, s->length);
    s->fallback = twi_arena_alloc(arena, s->length * sizeof *s->fallback);
    if (!s->chars || !s->fallback)
        return twi_reject_no_memory(failure);
    for (size_t i = 2; i < s->length; i++)
        s->fallback[i] = advance(s, s->fallback[i - 1], s->chars[i - 1]);
    return true;
}

bool llm_stops_init(llm_stops *stops, const char *const *strings, int count, twi_error *failure) {
    if (count < 0 || (count && !strings))
        return twi_reject(failure, TNW_ERROR_VALUE, "stops is NULL, or its count is negative");
    if (count && !(stops->strings = twi_arena_alloc(&stops->arena, (size_t)count * sizeof(stop))))
        return twi_reject_no_memory(failure);
    for (; stops->count < count; stops->count++)
        if (!prepare(&stops->strings[stops->count], strings[stops->count], &stops->arena, failure))
            return false;
    return true;
}

void llm_stops_free(llm_stops *stops) {
    twi_arena_free(&stops->arena);
    twi_text_free(&stops->held);
}

/* Gives the longest string that the byte completes, or -1; and how much of any is matched. */
static int feed_byte(llm_stops *stops, char byte, size_t *matched) {
    int found = -1;
    *matched = 0;
    for (int i = 0; i < stops->count; i++) {
        stop *s = &stops->strings[i];
        s->matched = advance(s, s->matched, byte);
        *matched = s->matched > *matched ? s->matched : *matched;
        if (s->matched == s->length && (found < 0 || s->length > stops->strings[found].length))
            found = i;
    }
    return found;
}

int llm_stops_feed(llm_stops *stops, const char *text, size_t length, bool last, twi_text *out) {
    twi_text *held = &stops->held;
    size_t at = held->length, kept = held->length;
    int found = -1;
    twi_text_append(held, text, length);
    if (held->failed) {
        out->failed = true;
        return -1;
    }
    while (found < 0 && at < held->length)
        found = feed_byte(stops, held->chars[at++], &kept);
    size_t safe = at - (found >= 0 ? stops->strings[found].length : last ? 0 : kept);
    twi_text_append(out, held->chars, safe);
    memmove(held->chars, held->chars + safe, held->length - safe + 1);
    held->length -= safe;
    return found;
}
