#include "llm/chat/span.h"

#include "base/strings/utf8.h"

#include <string.h>

llm_span llm_span_of(const char *string) { return (llm_span){string, strlen(string)}; }

bool llm_span_starts(llm_span span, const char *start) {
    size_t length = strlen(start);
    return length <= span.length && memcmp(span.text, start, length) == 0;
}

bool llm_span_ends(llm_span span, const char *end) {
    size_t length = strlen(end);
    return length <= span.length && memcmp(span.text + span.length - length, end, length) == 0;
}

size_t llm_span_find(llm_span span, const char *part) {
    size_t at = 0;
    while (at < span.length &&
           !(span.text[at] == part[0] &&
             llm_span_starts((llm_span){span.text + at, span.length - at}, part)))
        at++;
    return at;
}

bool llm_span_has(llm_span span, const char *part) {
    return llm_span_find(span, part) < span.length;
}

llm_span llm_span_before_first(llm_span span, const char *part) {
    return (llm_span){span.text, llm_span_find(span, part)};
}

llm_span llm_span_after_last(llm_span span, const char *part) {
    for (size_t at; (at = llm_span_find(span, part)) < span.length;)
        span = (llm_span){span.text + at + strlen(part), span.length - at - strlen(part)};
    return span;
}

static bool is_in(uint32_t code, const char *set) {
    if (set)
        return code && code < 0x80 && strchr(set, (int)code);
    return (code >= 0x09 && code <= 0x0D) || (code >= 0x1C && code <= 0x20) || code == 0x85 ||
           code == 0xA0 || code == 0x1680 || (code >= 0x2000 && code <= 0x200A) || code == 0x2028 ||
           code == 0x2029 || code == 0x202F || code == 0x205F || code == 0x3000;
}

llm_span llm_span_trim_start(llm_span span, const char *set) {
    while (span.length) {
        uint32_t code;
        size_t size = twi_utf8_decode(span.text, span.length, &code);
        if (!is_in(code, set))
            break;
        span = (llm_span){span.text + size, span.length - size};
    }
    return span;
}

llm_span llm_span_trim_end(llm_span span, const char *set) {
    while (span.length) {
        size_t size = 1;
        while (size < 4 && size < span.length && twi_utf8_continues(span.text[span.length - size]))
            size++;
        if (llm_span_trim_start((llm_span){span.text + span.length - size, size}, set).length)
            break;
        span.length -= size;
    }
    return span;
}

llm_span llm_span_trim(llm_span span, const char *set) {
    return llm_span_trim_end(llm_span_trim_start(span, set), set);
}
