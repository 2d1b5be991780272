/* Unicode's normal forms (UAX 15): decompose, put the marks in order, and compose. */
#include <stdlib.h>

#include "llm/tokenizer/text/unicode.h"

/* Hangul's syllables are a leading consonant, a vowel and perhaps a trailing consonant. */
enum { SYLLABLE = 0xAC00, LEAD = 0x1100, VOWEL = 0x1161, TRAIL = 0x11A7 };
enum { LEADS = 19, VOWELS = 21, TRAILS = 28, SYLLABLES = LEADS * VOWELS * TRAILS };

enum { CODE_BITS = 21 };

/* An item is a combining class, a place and a code, so sorting items is a stable sort by class. */
typedef struct stretch {
    const llm_unicode *unicode;
    bool compatible;
    TWI_VECTOR(uint64_t) characters;
} stretch;

static uint32_t code_of(uint64_t item) { return item & ((1u << CODE_BITS) - 1); }
static int class_of(uint64_t item) { return (int)(item >> LLM_COMBINING_SHIFT); }

static bool decompose(stretch *s, uint32_t code) {
    uint32_t syllable = code - SYLLABLE;
    if (syllable < SYLLABLES)
        return decompose(s, LEAD + syllable / (VOWELS * TRAILS)) &&
               decompose(s, VOWEL + syllable / TRAILS % VOWELS) &&
               (syllable % TRAILS == 0 || decompose(s, TRAIL + syllable % TRAILS));
    const uint32_t *parts = llm_map(s->unicode, code, LLM_CANONICAL);
    if (!parts && s->compatible)
        parts = llm_map(s->unicode, code, LLM_COMPATIBLE);
    if (!parts) {
        uint64_t item = (uint64_t)class_of(llm_properties(s->unicode, code))
                            << LLM_COMBINING_SHIFT |
                        (uint64_t)s->characters.count << CODE_BITS | code;
        return TWI_PUSH(s->characters, item);
    }
    for (uint32_t i = 1; i <= parts[0]; i++) {
        if (!decompose(s, parts[i]))
            return false;
    }
    return true;
}

static int compare_items(const void *a, const void *b) {
    uint64_t first = *(const uint64_t *)a, second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

static void order_marks(uint64_t *items, size_t count) {
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && class_of(items[end]))
            end++;
        if (end - start > 1)
            qsort(items + start, end - start, sizeof *items, compare_items);
    }
}

static int32_t composition(const llm_unicode *unicode, uint32_t first, uint32_t second) {
    if (first - LEAD < LEADS && second - VOWEL < VOWELS)
        return (int32_t)(SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TRAILS);
    if (first - SYLLABLE < SYLLABLES && (first - SYLLABLE) % TRAILS == 0 &&
        second - TRAIL - 1 < TRAILS - 1)
        return (int32_t)(first + second - TRAIL);
    return llm_pair_map_find(&unicode->compositions, (int32_t)first, (int32_t)second);
}

/* Returns how many items are left. */
static size_t compose(const llm_unicode *unicode, uint64_t *items, size_t count) {
    uint64_t *starter = NULL, *next = items;
    for (size_t i = 0; i < count; i++) {
        bool reaches = starter && (next - 1 == starter || class_of(next[-1]) < class_of(items[i]));
        int32_t both =
            reaches ? composition(unicode, code_of(*starter), code_of(items[i])) : LLM_NO_PAIR;
        if (both != LLM_NO_PAIR) {
            *starter = (uint64_t)both;
            continue;
        }
        if (!class_of(items[i]))
            starter = next;
        *next++ = items[i];
    }
    return (size_t)(next - items);
}

/* ASCII stays as it is and joins nothing before it, so the text is taken in stretches that each
 * start with at most one such character. */
void llm_normal_form(const llm_unicode *unicode, llm_slice text, bool compatible, bool composed,
                     twi_text *out) {
    stretch s = {.unicode = unicode, .compatible = compatible};
    for (const char *at = text.start; at != text.end && !out->failed;) {
        const char *start = at;
        while (text.end - at > 1 && (uint8_t)(at[0] | at[1]) < 0x80)
            at++;
        llm_append(out, (llm_slice){start, at});
        s.characters.count = 0;
        do
            out->failed |= !decompose(&s, llm_next(&at, text.end));
        while (at != text.end && (uint8_t)*at >= 0x80);
        size_t count = s.characters.count;
        order_marks(s.characters.items, count);
        if (composed && count)
            count = compose(unicode, s.characters.items, count);
        for (size_t i = 0; i < count; i++)
            llm_append_character(out, code_of(s.characters.items[i]));
    }
    free(s.characters.items);
}
