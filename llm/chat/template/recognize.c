/* Tells which built-in format a template is, by holding its outline against the known ones. */
#include "base/strings/quote.h"
#include "llm/chat/format.h"
#include "llm/chat/span.h"
#include "llm/chat/template/known.h"
#include "llm/chat/template/outline.h"

#include <string.h>

#define PLACES "^sua$"
enum { PLACE_COUNT = sizeof PLACES - 1 };

typedef struct match {
    const llm_known_outline *known;
    llm_span system, date; /* as the outline spells them; NULL if it does not */
    bool is_met[LLM_MOST_PATTERNS][PLACE_COUNT];
    int next_print[PLACE_COUNT];
    int score;      /* the number of lines that fit, less those that do not */
    bool has_stray; /* some line does not */
} match;

static int place_of(char letter) { return (int)(strchr(PLACES, letter) - PLACES); }

static llm_span places_of(const char *pattern) {
    pattern += *pattern == '?';
    return (llm_span){pattern, strspn(pattern, PLACES)};
}

static size_t count_variables(llm_span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        if (text.text[i] == '{' && (i + 1 == text.length || text.text[++i] != '{'))
            count++;
    return count;
}

/* What follows a wildcard in a pattern is plain text. */
static bool capture(match *m, const char *pattern, const char *line) {
    llm_span text = llm_span_of(line), *kept = *pattern == *LLM_ANY_DATE ? &m->date : &m->system;
    if (!llm_span_ends(text, pattern + 1))
        return false;
    text.length -= strlen(pattern + 1);
    if (count_variables(text) != m->known->dated || (m->known->dated && !llm_span_has(text, "{_}")))
        return false;
    if (kept->text)
        return kept->length == text.length && memcmp(kept->text, text.text, text.length) == 0;
    *kept = text;
    return true;
}

static bool fits(match *m, const char *pattern, const char *line) {
    llm_span places = places_of(pattern);
    if (!memchr(places.text, *line, places.length))
        return false;
    int place = place_of(*line++);
    for (pattern = places.text + places.length; *pattern; pattern++) {
        if (*pattern == *LLM_ANY_SYSTEM || *pattern == *LLM_ANY_DATE)
            return capture(m, pattern, line);
        llm_span part =
            *pattern == '@' ? llm_span_of(llm_role_names[place - 1]) : (llm_span){pattern, 1};
        if (strncmp(line, part.text, part.length) != 0)
            return false;
        line += part.length;
    }
    return !*line;
}

/* No condition of a pattern holds a colon, or ends before an equals sign. */
static bool prints(const char *pattern) {
    llm_span places = places_of(pattern);
    const char *rest = places.text + places.length;
    return *rest == ':' || (*rest == '[' && strstr(rest, "]:"));
}

static bool take_line(match *m, const char *line) {
    int place = place_of(*line);
    for (int i = 0; i < LLM_MOST_PATTERNS && m->known->patterns[i]; i++) {
        const char *pattern = m->known->patterns[i];
        if (m->is_met[i][place] || (prints(pattern) && i < m->next_print[place]) ||
            !fits(m, pattern, line))
            continue;
        m->next_print[place] = prints(pattern) ? i : m->next_print[place];
        m->is_met[i][place] = true;
        return true;
    }
    return false;
}

static int count_unmet(const match *m) {
    int count = 0;
    for (int i = 0; i < LLM_MOST_PATTERNS && m->known->patterns[i]; i++) {
        llm_span places = places_of(m->known->patterns[i]);
        for (size_t j = 0; j < places.length && *m->known->patterns[i] != '?'; j++)
            count += !m->is_met[i][place_of(places.text[j])];
    }
    return count;
}

static bool compare(match *m, const llm_outline *outline) {
    for (int i = 0; i < outline->count; i++) {
        bool is_taken = take_line(m, outline->lines[i]);
        m->score += is_taken ? 1 : -1;
        m->has_stray |= !is_taken;
    }
    return !m->has_stray && !count_unmet(m) && !(outline->bos && m->known->bos);
}

/* ---- The format ---- */

/* Makes each doubled brace single, and ends the text at a variable. Gives NULL if out of memory. */
static const char *unescape(llm_chat_format *format, llm_span *text) {
    char *copy = twi_arena_alloc(&format->strings, text->length + 1), *end = copy;
    while (copy && text->length) {
        bool is_variable = llm_span_starts(*text, "{_}");
        size_t size = is_variable ? 3 : llm_span_starts(*text, "{{") ? 2 : 1;
        if (!is_variable)
            *end++ = *text->text;
        *text = (llm_span){text->text + size, text->length - size};
        if (is_variable)
            break;
    }
    return copy;
}

static bool take_over(llm_chat_format *format, match *m) {
    return (!m->date.text || (format->date = unescape(format, &m->date))) &&
           (!m->system.text || (format->default_system = unescape(format, &m->system))) &&
           (!m->known->dated || (format->after_date = unescape(format, &m->system)));
}

/* Some formats are ChatML with a certain default. */
static void refine_name(llm_chat_format *format) {
    static const char *const names[] = {"smollm2", "qwen2", "qwen2.5"};
    if (strcmp(format->name, "chatml") != 0 || !format->default_system)
        return;
    for (size_t i = 0; i < TWI_COUNT(names); i++)
        if (strcmp(llm_chat_format_find(names[i])->default_system, format->default_system) == 0)
            format->name = names[i];
}

static llm_chat_format *make_format(match *m, const llm_outline *outline, twi_error *failure) {
    llm_chat_format *format = llm_chat_format_named(m->known->format, failure);
    if (!format)
        return NULL;
    format->bos = outline->bos || m->known->bos;
    format->alternates |= outline->alternates;
    for (int role = 0; role < LLM_ROLE_COUNT; role++)
        format->turns[role].trims ^= m->known->other_trim;
    if (!take_over(format, m)) {
        llm_chat_format_free(format);
        twi_reject_no_memory(failure);
        return NULL;
    }
    refine_name(format);
    return format;
}

/* Fails as llm_template_read does. */
static llm_chat_format *find_format(const llm_outline *outline, twi_error *failure) {
    match nearest = {0};
    for (size_t i = 0; i < llm_known_outline_count; i++) {
        match m = {&llm_known_outlines[i]};
        if (compare(&m, outline))
            return make_format(&m, outline, failure);
        nearest = m.score > nearest.score ? m : nearest;
    }
    if (nearest.known) {
        twi_reject(failure, TNW_ERROR_UNSUPPORTED, "resembles %s, but may give other tokens",
                   nearest.known->format);
        return NULL;
    }
    const char *line = outline->count ? outline->lines[0] : "";
    line += strcspn(line, ":=");
    twi_reject(
        failure, TNW_ERROR_UNSUPPORTED, "is of no known format: it has %s",
        twi_quote_bytes(line + (*line != 0), (size_t)twi_clamp((int64_t)strlen(line) - 1, 0, 60))
            .text);
    return NULL;
}

llm_chat_format *llm_chat_format_recognize(const char *template, size_t length,
                                           const llm_tokenizer *tokenizer, twi_error *failure) {
    if (!length) {
        const llm_chat_format *guess = llm_chat_format_guess(tokenizer);
        if (!guess)
            llm_chat_refuse(failure, TNW_ERROR_UNSUPPORTED, "the model has no chat template");
        return guess ? llm_chat_format_named(guess->name, failure) : NULL;
    }
    llm_template tags = {0};
    llm_outline outline = {0};
    twi_error cause, reason;
    llm_chat_format *format = NULL;
    if (llm_template_read(&tags, template, length, &cause) &&
        llm_outline_template(&outline, &tags, &cause))
        format = find_format(&outline, &cause);
    llm_template_free(&tags);
    twi_arena_free(&outline.strings);
    if (!format && cause.code == TNW_ERROR_MEMORY) {
        *failure = cause;
    } else if (!format) {
        twi_reject(&reason, cause.code, "the model's chat template %s", cause.message);
        llm_chat_refuse(failure, reason.code, reason.message);
    }
    return format;
}
