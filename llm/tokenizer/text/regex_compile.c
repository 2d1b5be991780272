/* Compiles a pattern by recursive descent. Jumps are relative, so code can be moved and copied. */
#include <stdlib.h>

#include "base/strings/quote.h"
#include "llm/tokenizer/text/regex.h"

enum { LONGEST_PROGRAM = 4096, LONGEST_PATTERN = 16384, DEEPEST = 16 };
#define NO_LIMIT UINT32_MAX
#define NO_CHARACTER UINT32_MAX

typedef struct parser {
    llm_regex *regex;
    const llm_unicode *unicode;
    const char *at, *end;
    const char *item; /* the start of what is being read */
    bool any_case;
    int depth;
    twi_error *error;
} parser;

static bool refuse(parser *p) {
    size_t length = (size_t)twi_min(p->end - p->item, 24);
    return twi_reject(p->error, TNW_ERROR_UNSUPPORTED,
                      "the tokenizer's regular expression is not supported at %s",
                      twi_quote_bytes(p->item, length).text);
}

static bool sees(const parser *p, const char *text) {
    return llm_starts_with((llm_slice){p->at, p->end}, llm_string(text));
}

static bool accept(parser *p, const char *text) {
    bool found = sees(p, text);
    p->at += found ? strlen(text) : 0;
    return found;
}

static bool sees_one_of(const parser *p, const char *characters) {
    return p->at != p->end && *p->at && strchr(characters, *p->at);
}

/* False if there is no digit. */
static bool read_number(parser *p, uint32_t base, int most_digits, uint32_t *value) {
    const char *start = p->at;
    *value = 0;
    while (p->at - start < most_digits &&
           sees_one_of(p, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")) {
        char digit = *p->at++;
        *value = *value * base + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 32) - 'a' + 10);
    }
    return p->at != start;
}

/* ---- Code ---- */

static int32_t here(const parser *p) { return (int32_t)p->regex->program.count; }

static bool insert(parser *p, int32_t place, llm_instruction instruction) {
    if (here(p) == LONGEST_PROGRAM)
        return refuse(p);
    if (!TWI_PUSH(p->regex->program, instruction))
        return twi_reject_no_memory(p->error);
    llm_instruction *slot = p->regex->program.items + place;
    memmove(slot + 1, slot, (size_t)(here(p) - 1 - place) * sizeof *slot);
    *slot = instruction;
    return true;
}

static bool insert_op(parser *p, int32_t place, llm_regex_op op, int32_t jump) {
    return insert(p, place, (llm_instruction){.op = op, .jump = jump});
}

/* ---- Sets of characters ---- */

static bool push_range(parser *p, llm_char_set *set, uint32_t first, uint32_t last) {
    if (!set->range_count++)
        set->first_range = (uint32_t)p->regex->ranges.count;
    return TWI_PUSH(p->regex->ranges, ((llm_code_range){first, last})) ||
           twi_reject_no_memory(p->error);
}

static bool add_range(parser *p, llm_char_set *set, uint32_t first, uint32_t last) {
    if (first > last || (p->any_case && last >= 0x80))
        return refuse(p);
    for (uint32_t code = first; p->any_case && code <= last; code++) {
        uint32_t lower = code | 32;
        uint32_t third = lower == 's' ? 0x17F : lower == 'k' ? 0x212A : 0; /* long s; Kelvin */
        if (lower >= 'a' && lower <= 'z' &&
            (!push_range(p, set, code ^ 32, code ^ 32) ||
             (third && !push_range(p, set, third, third))))
            return false;
    }
    return push_range(p, set, first, last);
}

/* After \p or \P. The long names are for the pre-tokenizers that have no pattern in a file. */
static uint64_t read_property(parser *p) {
    const char *close = accept(p, "{") ? memchr(p->at, '}', (size_t)(p->end - p->at)) : NULL;
    if (!close)
        return 0;
    llm_slice name = {p->at, close};
    p->at = close + 1;
    if (llm_equals(name, "Numeric"))
        return LLM_NUMERIC;
    if (llm_equals(name, "Word"))
        return LLM_WORD;
    return llm_equals(name, "BertPunctuation") ? LLM_PUNCTUATION : llm_category(name);
}

static bool read_class_escape(parser *p, llm_char_set *set) {
    char letter = (char)(*p->at | 32);
    bool negated = *p->at++ != letter;
    uint64_t bits = letter == 's'   ? LLM_SPACE
                    : letter == 'w' ? LLM_REGEX_WORD
                    : letter == 'd' ? llm_category(llm_string("Nd"))
                                    : read_property(p);
    if (!negated)
        set->has |= bits;
    else if (bits & LLM_CATEGORIES)
        set->has |= LLM_CATEGORIES & ~bits;
    else
        set->lacks |= bits;
    return (bits && !(p->any_case && letter == 'p')) || refuse(p);
}

/* Reads a character; or a class such as \s, which it adds to the set, giving NO_CHARACTER. */
static bool read_member(parser *p, llm_char_set *set, uint32_t *code) {
    static const char letters[] = "tnvfr";
    p->item = p->at;
    *code = NO_CHARACTER;
    bool escaped = accept(p, "\\");
    if (p->at == p->end)
        return refuse(p);
    if (escaped && sees_one_of(p, "sSwWdDpP"))
        return read_class_escape(p, set);
    if (escaped && accept(p, "x{"))
        return (read_number(p, 16, 6, code) && accept(p, "}")) || refuse(p);
    if (escaped && accept(p, "x"))
        return (read_number(p, 16, 2, code) && *code < 0x80) || refuse(p);
    if (escaped && accept(p, "u"))
        return read_number(p, 16, 4, code) || refuse(p);
    if (escaped && sees_one_of(p, letters)) {
        *code = '\t' + (uint32_t)(strchr(letters, *p->at++) - letters);
        return true;
    }
    *code = llm_next(&p->at, p->end);
    return !escaped || ((*code | 32) - 'a' >= 26 && *code - '0' >= 10) || refuse(p);
}

/* Up to the closing bracket. A class inside it adds its members. */
static bool read_class(parser *p, llm_char_set *set) {
    for (int depth = 1; depth > 0;) {
        p->item = p->at;
        if (sees(p, "&&") || sees(p, "[^") || sees(p, "[:") || sees(p, "[]"))
            return refuse(p);
        if (sees_one_of(p, "[]")) {
            depth += *p->at++ == '[' ? 1 : -1;
            continue;
        }
        uint32_t first, last;
        if (!read_member(p, set, &first))
            return false;
        last = first;
        if (first != NO_CHARACTER && !sees(p, "-]") && accept(p, "-") &&
            (!read_member(p, set, &last) || (last == NO_CHARACTER && !refuse(p))))
            return false;
        if (first != NO_CHARACTER && !add_range(p, set, first, last))
            return false;
    }
    return true;
}

static bool emit_set(parser *p, llm_char_set set) {
    for (uint32_t code = 0; code < 0x80; code++)
        set.ascii[code >> 6] |= (uint64_t)llm_set_holds(p->regex, p->unicode, &set, code)
                                << (code & 63);
    return insert(
        p, here(p),
        (llm_instruction){.op = LLM_REGEX_SET, .jump = 1, .least = 1, .most = 1, .set = set});
}

static bool emit_character(parser *p, uint32_t code, bool negated) {
    llm_char_set set = {.negated = negated};
    return add_range(p, &set, code, code) && emit_set(p, set);
}

/* ---- Expressions ---- */

static bool read_alternatives(parser *p);

static bool read_group(parser *p) {
    int32_t start = here(p);
    bool outer_case = p->any_case, negated = accept(p, "?!"), ahead = negated || accept(p, "?=");
    if (!ahead && accept(p, "?i:"))
        p->any_case = true;
    else if (!ahead)
        accept(p, "?:");
    if (sees(p, "?") || ++p->depth > DEEPEST)
        return refuse(p);
    if (!read_alternatives(p) || (!accept(p, ")") && !refuse(p)))
        return false;
    p->depth--;
    p->any_case = outer_case;
    llm_instruction look = {.op = LLM_REGEX_AHEAD, .jump = here(p) - start + 2, .negated = negated};
    return !ahead || (insert_op(p, here(p), LLM_REGEX_MATCH, 0) && insert(p, start, look));
}

static bool read_atom(parser *p) {
    p->item = p->at;
    if (sees_one_of(p, "*+?"))
        return refuse(p);
    if (accept(p, "("))
        return read_group(p);
    if (accept(p, "."))
        return emit_character(p, '\n', true);
    if (accept(p, "^") || accept(p, "$") || accept(p, "\\A") || accept(p, "\\z") ||
        accept(p, "\\b") || accept(p, "\\B"))
        return insert(p, here(p),
                      (llm_instruction){.op = LLM_REGEX_ANCHOR, .jump = 1, .anchor = p->at[-1]});
    llm_char_set set = {0};
    if (accept(p, "[")) {
        set.negated = accept(p, "^");
        return (!sees(p, "]") || refuse(p)) && read_class(p, &set) && emit_set(p, set);
    }
    uint32_t code;
    return read_member(p, &set, &code) &&
           (code == NO_CHARACTER ? emit_set(p, set) : emit_character(p, code, false));
}

/* Reads {n}, {n,}, {,m} or {n,m}. Any other brace stands for itself. */
static bool accept_counts(parser *p, uint32_t *least, uint32_t *most) {
    const char *start = p->at;
    if (accept(p, "{")) {
        bool has_least = read_number(p, 10, 5, least), has_most = false;
        *most = *least;
        if (accept(p, ",") && !(has_most = read_number(p, 10, 5, most)))
            *most = NO_LIMIT;
        if ((has_least || has_most) && accept(p, "}"))
            return true;
    }
    p->at = start;
    return false;
}

/* Writes the code from `start` on once for each turn. A turn past `least` may be left out. */
static bool unroll(parser *p, int32_t start, uint32_t least, uint32_t most) {
    int32_t size = here(p) - start;
    uint32_t turns = most == NO_LIMIT ? least + 1 : most;
    for (uint32_t copied = 0; copied < (turns - 1) * (uint32_t)size; copied++) {
        if (!insert(p, here(p), p->regex->program.items[start + (int32_t)copied]))
            return false;
    }
    if (most == NO_LIMIT && !insert_op(p, here(p), LLM_REGEX_JUMP, -size - 1))
        return false;
    for (uint32_t turn = turns; turn-- > least;) {
        int32_t place = start + (int32_t)turn * size;
        if (!insert_op(p, place, LLM_REGEX_FORK, here(p) - place + 1))
            return false;
    }
    return true;
}

/* A repeat of a repeat, such as \p{N}{1,3}+, is what Oniguruma takes it for. */
static bool read_repeats(parser *p, int32_t start) {
    for (;;) {
        p->item = p->at;
        uint32_t least = sees(p, "+"), most = sees(p, "?") ? 1 : NO_LIMIT;
        bool is_sign = accept(p, "?") || accept(p, "*") || accept(p, "+");
        if (!is_sign && !accept_counts(p, &least, &most))
            return true;
        bool possessive = is_sign && accept(p, "+");
        if (sees(p, "?") || least > most || most == 0 || start == here(p))
            return refuse(p);
        llm_instruction *only = &p->regex->program.items[start];
        if (here(p) == start + 1 && only->op == LLM_REGEX_SET && only->least == 1 &&
            only->most == 1) {
            only->least = least;
            only->most = most;
            only->possessive = possessive;
        } else if (possessive ? !refuse(p) : !unroll(p, start, least, most)) {
            return false;
        }
    }
}

/* Until its target is known, each alternative's last jump holds the place of the one before. */
static bool read_alternatives(parser *p) {
    int32_t latest_jump = -1;
    for (;;) {
        int32_t start = here(p);
        while (p->at != p->end && !sees_one_of(p, "|)")) {
            int32_t atom = here(p);
            if (!read_atom(p) || !read_repeats(p, atom))
                return false;
        }
        if (!accept(p, "|"))
            break;
        if (!insert_op(p, here(p), LLM_REGEX_JUMP, latest_jump) ||
            !insert_op(p, start, LLM_REGEX_FORK, here(p) - start + 1))
            return false;
        latest_jump = here(p) - 1;
    }
    while (latest_jump >= 0) {
        int32_t place = latest_jump;
        latest_jump = p->regex->program.items[place].jump;
        p->regex->program.items[place].jump = here(p) - place;
    }
    return true;
}

bool llm_regex_compile(llm_regex *regex, const llm_unicode *unicode, llm_slice pattern,
                       bool literal, twi_error *error) {
    parser p = {regex, unicode, pattern.start, pattern.end, pattern.start, false, 0, error};
    if (p.at == p.end)
        return twi_reject(error, TNW_ERROR_UNSUPPORTED, "the tokenizer has an empty pattern");
    if (llm_length(pattern) > LONGEST_PATTERN)
        return refuse(&p);
    while (literal && p.at != p.end) {
        if (!emit_character(&p, llm_next(&p.at, p.end), false))
            return false;
    }
    if (!read_alternatives(&p))
        return false;
    p.item = p.at;
    return p.at == p.end ? insert_op(&p, here(&p), LLM_REGEX_MATCH, 0) : refuse(&p);
}

void llm_regex_free(llm_regex *regex) {
    free(regex->program.items);
    free(regex->ranges.items);
}
