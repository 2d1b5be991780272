#include "llm/tokenizer/text/unicode.h"

#include <stdlib.h>

#include "llm/tokenizer/text/unicode_table.h"

enum { LONGEST_MAPPING = 18 };

static uint32_t read_varint(const uint8_t **at) {
    uint32_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint32_t)(byte & 127) << shift;
        if (byte < 128)
            return value;
    }
}

void llm_unpack_classes(llm_unicode *u) {
    const uint8_t *at = run_lengths;
    for (uint32_t run = 0, start = 0; start < LLM_DENSE_CODES; run++) {
        u->sparse_run = run;
        u->sparse_length = at;
        u->sparse_start = start;
        uint32_t length = read_varint(&at);
        memset(u->classes + start, run_classes[run],
               (size_t)twi_min(length, LLM_DENSE_CODES - start));
        start += length;
    }
}

static bool unpack_mapping(llm_unicode *u, llm_mapping mapping, const uint8_t **at,
                           const uint8_t **steps) {
    uint32_t code = 0, parts[LONGEST_MAPPING] = {0};
    for (uint32_t gap; (gap = read_varint(at));) {
        code += gap;
        uint32_t header = read_varint(at), count = header >> 1;
        if (!llm_pair_map_put(&u->places, (int32_t)code, (int32_t)mapping,
                              (int32_t)u->results.count) ||
            !TWI_RESERVE(u->results, u->results.count + count + 1))
            return false;
        u->results.items[u->results.count++] = count;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t step = read_varint(steps);
            parts[i] += step & 1 ? ~(step >> 1) : step >> 1;
            u->results.items[u->results.count++] = parts[i];
        }
        if ((header & 1) && !llm_pair_map_put(&u->compositions, (int32_t)parts[0],
                                              (int32_t)parts[1], (int32_t)code))
            return false;
    }
    return true;
}

bool llm_unpack_mappings(llm_unicode *unicode) {
    if (unicode->results.count)
        return true;
    const uint8_t *at = mapping_keys, *steps = mapping_steps;
    return llm_pair_map_reserve(&unicode->places, sizeof mapping_keys / 2) &&
           unpack_mapping(unicode, LLM_CANONICAL, &at, &steps) &&
           unpack_mapping(unicode, LLM_COMPATIBLE, &at, &steps) &&
           unpack_mapping(unicode, LLM_LOWER_CASE, &at, &steps);
}

void llm_unicode_free(llm_unicode *unicode) {
    free(unicode->places.slots);
    free(unicode->results.items);
    free(unicode->compositions.slots);
}

uint64_t llm_properties(const llm_unicode *unicode, uint32_t code) {
    if (code < LLM_DENSE_CODES)
        return classes[unicode->classes[code]];
    const uint8_t *at = unicode->sparse_length;
    size_t run = unicode->sparse_run;
    for (uint32_t end = unicode->sparse_start; (end += read_varint(&at)) <= code;)
        run++;
    return classes[run_classes[run]];
}

uint64_t llm_category(llm_slice name) {
    uint64_t bits = 0;
    for (size_t i = 0; name.start != name.end && i < sizeof CATEGORIES / 2; i++)
        bits |= (uint64_t)llm_starts_with(llm_slice_of(&CATEGORIES[2 * i], 2), name) << i;
    return bits;
}

const uint32_t *llm_map(const llm_unicode *unicode, uint32_t code, llm_mapping mapping) {
    int32_t place = llm_pair_map_find(&unicode->places, (int32_t)code, (int32_t)mapping);
    return place == LLM_NO_PAIR ? NULL : unicode->results.items + place;
}

const char *llm_after_spaces(const llm_unicode *unicode, llm_slice slice) {
    for (const char *at = slice.start; at != slice.end; slice.start = at) {
        if (!(llm_properties(unicode, llm_next(&at, slice.end)) & LLM_SPACE))
            break;
    }
    return slice.start;
}

const char *llm_before_spaces(const llm_unicode *unicode, llm_slice slice) {
    for (const char *at = slice.end; at != slice.start; slice.end = at) {
        if (!(llm_properties(unicode, llm_previous(slice.start, &at)) & LLM_SPACE))
            break;
    }
    return slice.end;
}
