#include "llm/chat/template/lexer.h"

#include "base/strings/utf8.h"
#include "base/text.h"
#include "llm/chat/span.h"

#include <stdlib.h>
#include <string.h>

#define SPACES " \t\n\v\f"
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct lexer {
    llm_template *out;
    const char *start, *at; /* in a copy that ends in a NUL */
    size_t first;           /* of this tag's words */
    twi_text string;
    twi_error *failure;
} lexer;

bool llm_word_is(const llm_word *word, const char *text) {
    return word->kind != LLM_WORD_STRING && strcmp(word->text, text) == 0;
}

static bool malformed(lexer *l) {
    return twi_reject(l->failure, TNW_ERROR_UNSUPPORTED, "cannot be read at byte %td",
                      l->at - l->start);
}

/* ---- Words ---- */

/* Whether the tag's latest words are these, of which NULL stands for a string. */
static bool ends_with(const lexer *l, const char *const *texts, size_t count) {
    if (l->out->words.count - l->first < count)
        return false;
    const llm_word *words = l->out->words.items + l->out->words.count - count;
    for (size_t i = 0; i < count; i++)
        if (texts[i] ? !llm_word_is(&words[i], texts[i]) : words[i].kind != LLM_WORD_STRING)
            return false;
    return true;
}

static bool ends_operand(const llm_word *word) {
    return word->kind == LLM_WORD_NAME ? !llm_word_is(word, "in") : llm_word_is(word, "]");
}

static void replace_end(lexer *l, size_t count, const char *sign, const char *name) {
    l->out->words.count -= count - 2;
    llm_word *end = l->out->words.items + l->out->words.count;
    end[-2] = (llm_word){LLM_WORD_SIGN, sign};
    end[-1] = (llm_word){LLM_WORD_NAME, name};
}

static void normalize_end(lexer *l) {
    static const char *const subscript[] = {"[", NULL, "]"},
                             *const get[] = {".", "get", "(", NULL, ")"},
                             *const strip[] = {".", "strip", "(", ")"};
    static const char *const synonyms[][2] = {
        {"~", "+"}, {"True", "true"}, {"False", "false"}, {"None", "none"}};
    llm_word *end = l->out->words.items + l->out->words.count;
    for (size_t i = 0; i < TWI_COUNT(synonyms); i++)
        if (llm_word_is(end - 1, synonyms[i][0]))
            end[-1].text = synonyms[i][1];
    if (ends_with(l, strip, 4)) {
        replace_end(l, 4, "|", "trim");
        return;
    }
    bool is_get = ends_with(l, get, 5);
    bool is_subscript =
        ends_with(l, subscript, 3) && l->out->words.count - l->first > 3 && ends_operand(end - 4);
    if ((is_get || is_subscript) && *end[-2].text && !end[-2].text[strspn(end[-2].text, LETTERS)])
        replace_end(l, is_get ? 5 : 3, ".", end[-2].text);
}

static bool add_word(lexer *l, int kind, const char *text, size_t length) {
    llm_word word = {kind, twi_arena_string(&l->out->strings, length ? text : "", length)};
    if (!word.text || !TWI_PUSH(l->out->words, word))
        return twi_reject_no_memory(l->failure);
    normalize_end(l);
    return true;
}

/* Reads what follows a backslash. Escapes that templates have no use for are refused. */
static bool read_escape(lexer *l) {
    static const char letters[] = "ntr\\'\"", meanings[] = "\n\t\r\\'\"";
    const char *letter = *l->at ? strchr(letters, *l->at) : NULL;
    if (letter || *l->at == '\n') {
        twi_text_append(&l->string, letter ? meanings + (letter - letters) : "", letter != NULL);
        l->at++;
        return true;
    }
    if (*l->at != 'u' || strspn(l->at + 1, DIGITS "abcdefABCDEF") < 4)
        return malformed(l);
    char digits[5] = {0}, character[4];
    uint32_t code = (uint32_t)strtoul(memcpy(digits, l->at + 1, 4), NULL, 16);
    if (!code || (code >= 0xD800 && code <= 0xDFFF))
        return malformed(l);
    twi_text_append(&l->string, character, twi_utf8_encode(code, character));
    l->at += 5;
    return true;
}

static bool read_string(lexer *l) {
    const char stops[] = {*l->at++, '\\', 0};
    l->string.length = 0;
    for (;;) {
        size_t length = strcspn(l->at, stops);
        twi_text_append(&l->string, l->at, length);
        l->at += length;
        if (!*l->at)
            return malformed(l);
        if (*l->at++ == stops[0])
            break;
        if (!read_escape(l))
            return false;
    }
    return l->string.failed ? twi_reject_no_memory(l->failure)
                            : add_word(l, LLM_WORD_STRING, l->string.chars, l->string.length);
}

static bool read_word(lexer *l, int *depth) {
    const char *start = l->at;
    if (*start == '\'' || *start == '"')
        return read_string(l);
    size_t length = strspn(start, LETTERS DIGITS);
    int kind = !length ? LLM_WORD_SIGN : strchr(DIGITS, *start) ? LLM_WORD_NUMBER : LLM_WORD_NAME;
    if (!length) {
        if (!*start || !strchr("+-*/%~[](){}=!<>.:|,", *start))
            return malformed(l);
        *depth += (strchr("([{", *start) != NULL) - (strchr(")]}", *start) != NULL);
        if (*depth < 0 || *depth > LLM_TEMPLATE_MOST_DEPTH)
            return malformed(l);
        length = strchr("=!<>", *start) && start[1] == '=' ? 2 : 1;
    }
    l->at += length;
    return add_word(l, kind, start, length);
}

/* ---- Tags ---- */

static bool end_tag(lexer *l, bool prints) {
    llm_tag tag = {prints, l->first, l->out->words.count};
    l->first = tag.end;
    return tag.first == tag.end ? malformed(l)
                                : TWI_PUSH(l->out->tags, tag) || twi_reject_no_memory(l->failure);
}

/* Passes the end of a tag, if it is next, and the white space that goes with it. */
static bool accept_close(lexer *l, char sign) {
    const char *close = l->at + (*l->at == '-' || *l->at == '+');
    if (close[0] != sign || close[1] != '}')
        return false;
    char control = *l->at;
    l->at = close + 2;
    if (control == '-')
        l->at += strspn(l->at, SPACES);
    else if (control != '+' && sign != '}' && *l->at == '\n')
        l->at++;
    return true;
}

static bool read_tag(lexer *l) {
    char sign = l->at[1];
    l->at += l->at[2] == '-' || l->at[2] == '+' ? 3 : 2;
    if (sign == '#') {
        while (!accept_close(l, '#'))
            if (!*l->at++)
                return malformed(l);
        return true;
    }
    for (int depth = 0;;) {
        l->at += strspn(l->at, SPACES);
        if (!depth && accept_close(l, sign == '{' ? '}' : '%'))
            return end_tag(l, sign == '{');
        if (!read_word(l, &depth))
            return false;
    }
}

static bool read_text(lexer *l) {
    llm_span text = {l->at, 0};
    while (*l->at && !(l->at[0] == '{' && l->at[1] && strchr("{%#", l->at[1])))
        l->at++;
    text.length = (size_t)(l->at - text.text);
    if (*l->at && l->at[2] == '-') {
        text = llm_span_trim_end(text, NULL);
    } else if (*l->at && l->at[1] != '{' && l->at[2] != '+') {
        /* A statement or a comment takes the indent of its line with it. */
        llm_span bare = llm_span_trim_end(text, " \t");
        const char *end = bare.text + bare.length;
        text = end == l->start || end[-1] == '\n' ? bare : text;
    }
    return !text.length ||
           (add_word(l, LLM_WORD_STRING, text.text, text.length) && end_tag(l, true));
}

/* Every line ends in \n, and the last in nothing. */
static char *copy_lines(twi_arena *arena, const char *text, size_t length) {
    char *copy = twi_arena_alloc(arena, length + 1);
    size_t used = 0;
    for (size_t i = 0; copy && i < length; i++)
        if (text[i] != '\r')
            copy[used++] = text[i];
        else if (i + 1 == length || text[i + 1] != '\n')
            copy[used++] = '\n';
    if (used && copy[used - 1] == '\n')
        copy[used - 1] = 0;
    return copy;
}

bool llm_template_read(llm_template *out, const char *text, size_t length, twi_error *failure) {
    if (length > LLM_TEMPLATE_MOST_BYTES)
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED, "has over %d bytes",
                          LLM_TEMPLATE_MOST_BYTES);
    if (memchr(text, 0, length))
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED, "holds a NUL");
    const char *copy = copy_lines(&out->strings, text, length);
    lexer l = {out, copy, copy, .failure = failure};
    bool ok = copy || twi_reject_no_memory(failure);
    while (ok && *l.at)
        ok = read_text(&l) && (!*l.at || read_tag(&l));
    twi_text_free(&l.string);
    return ok;
}

void llm_template_free(llm_template *template) {
    free(template->tags.items);
    free(template->words.items);
    twi_arena_free(&template->strings);
}
