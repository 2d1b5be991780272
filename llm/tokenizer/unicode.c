#include "llm/tokenizer/unicode.h"

#include <stddef.h>

#include "llm/tokenizer/unicode_table.h"

static size_t group_of(uint32_t code) {
    size_t first = 0, end = sizeof group_starts / sizeof *group_starts;
    while (end - first > 1) {
        size_t middle = (first + end) / 2;
        if (group_starts[middle] <= code)
            first = middle;
        else
            end = middle;
    }
    return first;
}

llm_char_class llm_classify(uint32_t code) {
    size_t group = group_of(code);
    uint32_t end = group_starts[group];
    for (size_t i = group * RUNS_IN_GROUP; i < sizeof runs / sizeof *runs; i++) {
        end += runs[i] >> 2;
        if (code < end)
            return (llm_char_class)(runs[i] & 3);
    }
    return LLM_CHAR_OTHER;
}
