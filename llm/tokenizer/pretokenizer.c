/* Each scanner follows a regular expression, whose alternatives stand beside the code. */
#include "llm/tokenizer/pretokenizer.h"

#include <string.h>

#include "base/strings/utf8.h"
#include "llm/tokenizer/unicode.h"

#define NO_LIMIT SIZE_MAX

/* ---- Parts of the expressions. Each returns where its match ends: `text` if there is none. ----
 */

static const char *skip_character(const char *text, const char *end) {
    uint32_t code;
    return text + twi_utf8_decode(text, (size_t)(end - text), &code);
}

static const char *skip_class(const char *text, const char *end, llm_char_class wanted,
                              size_t most) {
    for (; text < end && most > 0; most--) {
        uint32_t code;
        size_t size = twi_utf8_decode(text, (size_t)(end - text), &code);
        if (llm_classify(code) != wanted)
            break;
        text += size;
    }
    return text;
}

static bool starts_with_class(const char *text, const char *end, llm_char_class wanted) {
    return skip_class(text, end, wanted, 1) != text;
}

static bool is_newline(char c) { return c == '\r' || c == '\n'; }

/* " ?" and then one or more of a class */
static const char *skip_spaced_class(const char *text, const char *end, llm_char_class wanted) {
    const char *start = text + (*text == ' ');
    const char *after = skip_class(start, end, wanted, NO_LIMIT);
    return after == start ? text : after;
}

static uint32_t fold_case(uint32_t code) {
    if (code == 0x17F)
        return 's'; /* the long s */
    return code >= 'A' && code <= 'Z' ? code + ('a' - 'A') : code;
}

static const char *skip_literal(const char *text, const char *end, const char *literal,
                                bool any_case) {
    const char *at = text;
    for (; *literal; literal++) {
        if (at == end)
            return text;
        uint32_t code;
        at += twi_utf8_decode(at, (size_t)(end - at), &code);
        if ((any_case ? fold_case(code) : code) != (uint32_t)*literal)
            return text;
    }
    return at;
}

static const char *skip_contraction(const char *text, const char *end, bool any_case) {
    static const char contractions[][4] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    if (*text != '\'')
        return text;
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++) {
        const char *after = skip_literal(text, end, contractions[i], any_case);
        if (after != text)
            return after;
    }
    return text;
}

/* \s+(?!\S)|\s+ on the white space from `text` to `after`, which leaves its last character to a
 * word that follows. */
static const char *spare_last_space(const char *text, const char *after, const char *end) {
    if (after == end)
        return after;
    const char *last = after - 1;
    while (twi_utf8_continues(*last))
        last--;
    return last == text ? after : last;
}

/* ---- The scanners ---- */

/* contraction| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+ */
static const char *gpt2_word_end(const char *text, const char *end) {
    const char *after = skip_contraction(text, end, false);
    if (after == text)
        after = skip_spaced_class(text, end, LLM_CHAR_LETTER);
    if (after == text)
        after = skip_spaced_class(text, end, LLM_CHAR_NUMBER);
    if (after == text)
        after = skip_spaced_class(text, end, LLM_CHAR_OTHER);
    if (after != text)
        return after;
    return spare_last_space(text, skip_class(text, end, LLM_CHAR_SPACE, NO_LIMIT), end);
}

/* Each \p{N} stands alone, and what lies between them is a text of its own for GPT-2's scanner. */
static const char *smollm_word_end(const char *text, const char *end) {
    const char *after = skip_class(text, end, LLM_CHAR_NUMBER, 1);
    if (after != text)
        return after;
    after = skip_class(text, end, LLM_CHAR_SPACE, NO_LIMIT);
    return starts_with_class(after, end, LLM_CHAR_NUMBER) ? after : gpt2_word_end(text, end);
}

static const char *gpt4_word_end(const char *text, const char *end, size_t most_digits) {
    /* (?i:contraction)|\p{N}{1,most_digits} */
    const char *after = skip_contraction(text, end, true);
    if (after == text)
        after = skip_class(text, end, LLM_CHAR_NUMBER, most_digits);
    if (after != text)
        return after;

    /* [^\r\n\p{L}\p{N}]?\p{L}+ */
    const char *second = skip_character(text, end);
    if (starts_with_class(text, end, LLM_CHAR_LETTER) ||
        (!is_newline(*text) && starts_with_class(second, end, LLM_CHAR_LETTER)))
        return skip_class(second, end, LLM_CHAR_LETTER, NO_LIMIT);

    /* " ?"[^\s\p{L}\p{N}]+[\r\n]* */
    after = skip_spaced_class(text, end, LLM_CHAR_OTHER);
    if (after != text) {
        while (after < end && is_newline(*after))
            after++;
        return after;
    }

    /* \s*[\r\n]+|\s+(?!\S)|\s+ */
    after = skip_class(text, end, LLM_CHAR_SPACE, NO_LIMIT);
    for (const char *line_end = after; line_end > text; line_end--) {
        if (is_newline(line_end[-1]))
            return line_end;
    }
    return spare_last_space(text, after, end);
}

static const char *llama3_word_end(const char *text, const char *end) {
    return gpt4_word_end(text, end, 3);
}

static const char *qwen2_word_end(const char *text, const char *end) {
    return gpt4_word_end(text, end, 1);
}

const llm_pretokenizer *llm_pretokenizer_find(const char *name, size_t length) {
    static const llm_pretokenizer known[] = {
        {"gpt-2", gpt2_word_end, false, false},
        {"phi-2", gpt2_word_end, false, false},
        {"smollm", smollm_word_end, false, false},
        {"starcoder", smollm_word_end, false, false},
        {"llama-bpe", llama3_word_end, true, true},
        {"llama-v3", llama3_word_end, true, true},
        {"llama3", llama3_word_end, true, true},
        {"smaug-bpe", llama3_word_end, false, false},
        {"qwen2", qwen2_word_end, false, false},
        {"deepseek-r1-qwen", qwen2_word_end, false, false},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (strlen(known[i].name) == length && !memcmp(known[i].name, name, length))
            return &known[i];
    }
    return NULL;
}
