#include "llm/chat/template/phrase.h"

#include "llm/chat/span.h"

#include <string.h>

/* Names that the template does not choose. */
static const char *const fixed_names[] = {"and",
                                          "or",
                                          "not",
                                          "in",
                                          "is",
                                          "if",
                                          "else",
                                          "true",
                                          "false",
                                          "none",
                                          "loop",
                                          "messages",
                                          "bos_token",
                                          "eos_token",
                                          "add_generation_prompt",
                                          "enable_thinking",
                                          "date_string",
                                          "tools",
                                          "builtin_tools",
                                          "custom_tools",
                                          "xml_tools",
                                          "python_tools",
                                          "documents",
                                          NULL};

static const char *const always[] = {"true",
                                     "true==true",
                                     "messages",
                                     "add_generation_prompt",
                                     "add_generation_prompt is defined",
                                     "tools is none",
                                     "tools is defined",
                                     "_.content is string",
                                     "_.content is defined",
                                     "messages[0].content is string",
                                     "strftime_now is defined",
                                     NULL};

static const char *const never[] = {"false",
                                    "false==true",
                                    "tools",
                                    "xml_tools",
                                    "python_tools",
                                    "documents",
                                    "builtin_tools is defined",
                                    "custom_tools is defined",
                                    "date_string is defined",
                                    "_.content is none",
                                    "_.tool_calls",
                                    "_.tool_calls is defined",
                                    "'tool_calls'in _",
                                    "'tools'in _",
                                    "_.is_tool",
                                    "_.reasoning_content",
                                    "_.reasoning_content is defined",
                                    "_.reasoning_content is string",
                                    NULL};

static const char *const synonyms[][2] = {{"messages[0].role=='system'", "system"},
                                          {"loop.index0==0", "loop.first"},
                                          {"loop.index==1", "loop.first"}};

static bool is_listed(const char *const *list, const char *text) {
    while (*list && strcmp(*list, text) != 0)
        list++;
    return *list != NULL;
}

/* ---- Words ---- */

static int depth_change(const llm_word *word) {
    if (word->kind != LLM_WORD_SIGN)
        return 0;
    return (strchr("([{", *word->text) != NULL) - (strchr(")]}", *word->text) != NULL);
}

const llm_word *llm_words_find(llm_words words, const char *text) {
    for (int depth = 0; words.at < words.end; words.at++) {
        if (!depth && llm_word_is(words.at, text))
            break;
        depth += depth_change(words.at);
    }
    return words.at;
}

static llm_words without_parentheses(llm_words words) {
    while (words.end - words.at > 2 && llm_word_is(words.at, "(") &&
           llm_words_find((llm_words){words.at + 1, words.end}, ")") == words.end - 1)
        words = (llm_words){words.at + 1, words.end - 1};
    return words;
}

static bool is_variable(llm_words words, const llm_word *word) {
    if (word->kind != LLM_WORD_NAME || is_listed(fixed_names, word->text) ||
        llm_word_is(word, "strftime_now") || (word + 1 < words.end && llm_word_is(word + 1, "(")))
        return false;
    const llm_word *before = word > words.at ? word - 1 : NULL;
    if (before > words.at && llm_word_is(before, "not") && llm_word_is(before - 1, "is"))
        return false;
    return !before ||
           !(llm_word_is(before, ".") || llm_word_is(before, "|") || llm_word_is(before, "is"));
}

/* Leaves out the `not` of `is not` and `not in`, and the `!` of `!=`, if that is `negation`. */
static void spell(llm_words words, const llm_word *negation, twi_text *out) {
    bool after_name = false;
    for (const llm_word *word = words.at; word < words.end; word++) {
        bool is_name = word->kind == LLM_WORD_NAME || word->kind == LLM_WORD_NUMBER;
        if (word == negation && is_name)
            continue;
        if (word->kind == LLM_WORD_STRING)
            twi_text_printf(out, "'%s'", word->text);
        else
            twi_text_printf(out, "%s%s", is_name && after_name ? " " : "",
                            word == negation           ? "=="
                            : is_variable(words, word) ? "_"
                                                       : word->text);
        after_name = is_name;
    }
}

void llm_phrase_words(llm_words words, twi_text *out) { spell(words, NULL, out); }

/* Appends the text, with each message's content as `_`, and frees it. */
static void move_phrase(twi_text *text, twi_text *out) {
    llm_span rest = {text->chars, text->length};
    while (rest.length) {
        size_t size = llm_span_starts(rest, "_.content")             ? 9
                      : llm_span_starts(rest, "messages[0].content") ? 19
                                                                     : 1;
        twi_text_append(out, size > 1 ? "_" : rest.text, 1);
        rest = (llm_span){rest.text + size, rest.length - size};
    }
    out->failed |= text->failed;
    twi_text_free(text);
}

/* ---- Conditions ---- */

static llm_truth negate(llm_truth truth, bool negated) {
    return !negated || truth == LLM_SOMETIMES ? truth : truth == LLM_NEVER ? LLM_ALWAYS : LLM_NEVER;
}

static const llm_word *find_negation(llm_words words) {
    const llm_word *word = llm_words_find(words, "not");
    if (word == words.end)
        word = llm_words_find(words, "!=");
    return word < words.end ? word : NULL;
}

/* Knows `_.role=='user'` and `_.role in['user','system']`. */
static llm_truth test_role(llm_words words, const char *text, const char *role) {
    bool is_equality = words.end - words.at == 5 && llm_span_starts(llm_span_of(text), "_.role=='");
    if (!role || !(is_equality || llm_span_starts(llm_span_of(text), "_.role in[")))
        return LLM_SOMETIMES;
    for (const llm_word *word = words.at; word < words.end; word++)
        if (word->kind == LLM_WORD_STRING && strcmp(word->text, role) == 0)
            return LLM_ALWAYS;
    return LLM_NEVER;
}

static llm_truth phrase_test(llm_words words, const char *role, bool negated, twi_text *out) {
    const llm_word *negation = find_negation(words);
    twi_text text = {0};
    spell(words, negation, &text);
    negated ^= negation != NULL;
    const char *spelling = text.failed || !text.chars ? "" : text.chars;
    llm_truth truth = is_listed(always, spelling)  ? LLM_ALWAYS
                      : is_listed(never, spelling) ? LLM_NEVER
                                                   : test_role(words, spelling, role);
    for (size_t i = 0; i < TWI_COUNT(synonyms); i++)
        if (strcmp(spelling, synonyms[i][0]) == 0) {
            text.length = 0;
            twi_text_add(&text, synonyms[i][1]);
            break;
        }
    if (truth == LLM_SOMETIMES)
        twi_text_add(out, negated ? "!" : "");
    else
        text.length = 0;
    move_phrase(&text, out);
    return negate(truth, negated);
}

static llm_truth phrase_condition(llm_words words, const char *role, bool negated, twi_text *out);

/* The parts of an `and` or an `or`, without those that cannot change its value. */
static llm_truth phrase_parts(llm_words words, const char *joint, const char *role, bool negated,
                              twi_text *out) {
    bool is_and = (*joint == 'a') != negated;
    llm_truth decisive = is_and ? LLM_NEVER : LLM_ALWAYS, truth = negate(decisive, true);
    twi_text parts = {0};
    int count = 0;
    while (truth != decisive) {
        const llm_word *end = llm_words_find(words, joint);
        llm_truth part = phrase_condition((llm_words){words.at, end}, role, negated, &parts);
        if (part == LLM_SOMETIMES && ++count)
            twi_text_add(&parts, is_and ? "&" : "|");
        truth = part == decisive || part == LLM_SOMETIMES ? part : truth;
        if (end == words.end)
            break;
        words.at = end + 1;
    }
    if (truth == LLM_SOMETIMES && !parts.failed)
        twi_text_printf(out, count > 1 ? "(%.*s)" : "%.*s", (int)parts.length - 1, parts.chars);
    out->failed |= parts.failed;
    twi_text_free(&parts);
    return truth;
}

/* A negation is carried down to the single tests. */
static llm_truth phrase_condition(llm_words words, const char *role, bool negated, twi_text *out) {
    words = without_parentheses(words);
    if (llm_words_find(words, "if") == words.end) {
        if (llm_words_find(words, "or") < words.end)
            return phrase_parts(words, "or", role, negated, out);
        if (llm_words_find(words, "and") < words.end)
            return phrase_parts(words, "and", role, negated, out);
        if (words.end - words.at > 1 && llm_word_is(words.at, "not") &&
            !llm_word_is(words.at + 1, "not"))
            return phrase_condition((llm_words){words.at + 1, words.end}, role, !negated, out);
    }
    return phrase_test(words, role, negated, out);
}

llm_truth llm_phrase_condition(llm_words words, const char *role, twi_text *out) {
    return phrase_condition(words, role, false, out);
}

/* ---- Text ---- */

static void phrase_term(llm_words words, const char *role, twi_text *out) {
    if (words.end - words.at == 1 && words.at->kind == LLM_WORD_STRING) {
        for (const char *c = words.at->text; *c; c++)
            twi_text_append(out, *c == '{' ? "{{" : c, *c == '{' ? 2 : 1);
        return;
    }
    twi_text text = {0};
    llm_phrase_words(words, &text);
    bool is_role = role && text.chars && strcmp(text.chars, "_.role") == 0;
    text.length = is_role ? 0 : text.length;
    twi_text_add(out, is_role ? role : "{");
    move_phrase(&text, out);
    twi_text_add(out, is_role ? "" : "}");
}

/* The side of `a if condition else b` that is always taken; or all of it. */
static llm_words choose(llm_words words, const char *role, twi_text *out) {
    const llm_word *when = llm_words_find(words, "if");
    const llm_word *otherwise = llm_words_find((llm_words){when, words.end}, "else");
    if (otherwise == words.end)
        return words;
    twi_text unused = {0};
    llm_truth truth = llm_phrase_condition((llm_words){when + 1, otherwise}, role, &unused);
    out->failed |= unused.failed;
    twi_text_free(&unused);
    return truth == LLM_ALWAYS  ? (llm_words){words.at, when}
           : truth == LLM_NEVER ? (llm_words){otherwise + 1, words.end}
                                : words;
}

void llm_phrase_text(llm_words words, const char *role, twi_text *out) {
    words = without_parentheses(choose(without_parentheses(words), role, out));
    if (llm_words_find(words, "if") < words.end || llm_words_find(words, "+") == words.end) {
        phrase_term(words, role, out);
        return;
    }
    for (const llm_word *end = words.at; end < words.end; words.at = end + (end < words.end)) {
        end = llm_words_find(words, "+");
        llm_phrase_text((llm_words){words.at, end}, role, out);
    }
}
