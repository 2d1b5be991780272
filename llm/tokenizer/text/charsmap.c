/* SentencePiece's precompiled normaliser: the size of a double-array trie, that trie in units of 32
 * bits, and the replacements, each with a NUL after it. */
#include "llm/tokenizer/text/steps.h"

enum { UNIT = 4, LONGEST_CLUSTER = 5 };

static uint32_t word_at(const char *at) {
    const uint8_t *bytes = (const uint8_t *)at;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool llm_charsmap_is_valid(llm_slice table) {
    return llm_length(table) > UNIT && word_at(table.start) < llm_length(table) - UNIT &&
           table.end[-1] == '\0';
}

/* A place outside the trie reads as a unit that no byte leads to. */
static uint32_t unit_at(llm_slice table, uint32_t place) {
    return place < word_at(table.start) / UNIT ? word_at(table.start + UNIT + (size_t)place * UNIT)
                                               : UINT32_MAX;
}

static uint32_t children_of(uint32_t unit) { return unit >> 10 << ((unit & 1u << 9) >> 6); }

/* The replacement of the shortest key that the text starts with, or NULL. */
static const char *find_replacement(llm_slice table, llm_slice text) {
    uint32_t place = children_of(unit_at(table, 0));
    for (const char *at = text.start; at != text.end && *at; at++) {
        place ^= (uint8_t)*at;
        uint32_t unit = unit_at(table, place);
        if ((unit & 0x800000FFu) != (uint8_t)*at)
            break;
        place ^= children_of(unit);
        if (unit & 1u << 8) {
            const char *replacements = table.start + UNIT + word_at(table.start);
            uint32_t offset = unit_at(table, place) & INT32_MAX;
            return offset < (size_t)(table.end - replacements) ? replacements + offset : NULL;
        }
    }
    return NULL;
}

/* Of the grapheme cluster at the start. The rules that join only wide characters are left out, as
 * such a cluster is taken a character at a time anyway. */
static const char *cluster_end(const llm_unicode *unicode, llm_slice text) {
    if (llm_starts_with(text, llm_string("\r\n")))
        return text.start + 2;
    const char *end = text.start;
    uint64_t before = llm_properties(unicode, llm_next(&end, text.end));
    for (const char *at = end; at != text.end; end = at) {
        uint64_t next = llm_properties(unicode, llm_next(&at, text.end));
        if (((before | next) & LLM_BREAKS_CLUSTER) ||
            !((before & LLM_LEADS_CLUSTER) || (next & LLM_EXTENDS_CLUSTER)))
            break;
        before = next;
    }
    return end;
}

/* As `tokenizers` does it: a short cluster is replaced whole, if it starts with a key. */
void llm_charsmap_apply(const llm_workspace *work, llm_slice table, llm_slice text, twi_text *out) {
    const char *cluster = text.start; /* where the next one starts */
    while (text.start != text.end && (int64_t)out->length <= work->allowance) {
        llm_slice part = {text.start, text.start};
        const char *replacement = NULL;
        if (text.start == cluster) {
            part.end = cluster = cluster_end(work->unicode, text);
            if (llm_length(part) <= LONGEST_CLUSTER)
                replacement = find_replacement(table, part);
        }
        if (!replacement) {
            part.end = part.start;
            llm_next(&part.end, text.end);
            replacement = find_replacement(table, part);
        }
        llm_append(out, replacement ? llm_string(replacement) : part);
        text.start = part.end;
    }
}
