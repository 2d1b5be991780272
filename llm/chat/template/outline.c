#include "llm/chat/template/outline.h"

#include "base/strings/quote.h"
#include "llm/chat/format.h"
#include "llm/chat/span.h"
#include "llm/chat/template/phrase.h"

#include <string.h>

enum { MOST_CONDITION_BYTES = 1024 };

typedef struct block {
    bool is_loop;
    bool is_dead;         /* this branch is never taken */
    bool is_settled;      /* nor is any later one */
    size_t start, latest; /* in the conditions: this block's own, and this branch's own */
} block;

/* One reading of the template, for messages of one role. */
typedef struct reader {
    llm_outline *outline;
    llm_role role;
    block blocks[LLM_TEMPLATE_MOST_DEPTH + 1]; /* the first is the whole template */
    int depth, loops;
    bool has_printed, has_printed_message;
    twi_text conditions;
    twi_text printing; /* a line that the next tag may add to */
    size_t printing_start;
    twi_text head, value;
    twi_error *failure;
} reader;

static const char *role_at_hand(const reader *r) {
    return r->loops ? llm_role_names[r->role] : NULL;
}

static void cut(twi_text *text, size_t length) {
    if (length < text->length)
        text->chars[text->length = length] = 0;
}

static llm_span span_of(const twi_text *text) {
    return (llm_span){text->length ? text->chars : "", text->length};
}

static bool refuse(reader *r, const char *why) {
    return twi_reject(r->failure, TNW_ERROR_UNSUPPORTED, "%s", why);
}

/* ---- Lines ---- */

/* What lies outside the loops is the same for all roles, and is kept once. */
static bool add_line(reader *r, twi_text *line) {
    llm_outline *outline = r->outline;
    llm_span text = span_of(line);
    bool is_kept = text.length && (r->role == LLM_USER || !strchr("^$", *text.text));
    if (is_kept && outline->count == LLM_OUTLINE_MOST_LINES)
        return refuse(r, "prints more than any known format does");
    const char *copy = is_kept ? twi_arena_string(&outline->strings, text.text, text.length) : "";
    if (is_kept && copy)
        outline->lines[outline->count++] = copy;
    cut(line, 0);
    return (copy && !line->failed) || twi_reject_no_memory(r->failure);
}

static void write_head(reader *r, char sign) {
    const char *place = r->loops ? role_at_hand(r) : r->has_printed_message ? "$" : "^";
    cut(&r->head, 0);
    twi_text_printf(&r->head, "%c%s%c", *place, span_of(&r->conditions).text, sign);
}

static bool read_print(reader *r, llm_words words) {
    if (llm_word_is(words.at, "raise_exception")) {
        r->outline->alternates |= llm_span_has(span_of(&r->conditions), "%2==0");
        return true;
    }
    cut(&r->value, 0);
    llm_phrase_text(words, role_at_hand(r), &r->value);
    llm_span text = span_of(&r->value);
    if (!r->has_printed && !r->loops && !r->conditions.length &&
        llm_span_starts(text, "{bos_token}")) {
        r->outline->bos = r->has_printed = true;
        text = llm_span_of(text.text + strlen("{bos_token}"));
    }
    if (!text.length)
        return true;
    write_head(r, ':');
    if (r->printing_start != r->head.length ||
        !llm_span_starts(span_of(&r->printing), span_of(&r->head).text)) {
        if (!add_line(r, &r->printing))
            return false;
        twi_text_add(&r->printing, span_of(&r->head).text);
        r->printing_start = r->head.length;
    }
    twi_text_append(&r->printing, text.text, text.length);
    r->has_printed = true;
    r->has_printed_message |= r->loops != 0;
    return true;
}

/* Whether it only copies, counts or clears. */
static bool is_bookkeeping(llm_words words) {
    bool adds = false, has_number = false;
    for (const llm_word *word = words.at; word < words.end; word++) {
        bool is_applied =
            word->kind == LLM_WORD_NAME && ((word > words.at && llm_word_is(word - 1, "|")) ||
                                            (word + 1 < words.end && llm_word_is(word + 1, "(")));
        if ((word->kind == LLM_WORD_STRING && *word->text) || llm_word_is(word, ":") ||
            (is_applied && !llm_word_is(word, "length") && !llm_word_is(word, "namespace")))
            return false;
        if (llm_word_is(word, "messages") && words.end - word > 2 && llm_word_is(word + 1, "[") &&
            word[2].kind != LLM_WORD_NAME && !llm_word_is(word + 2, "0"))
            return false;
        adds |= llm_word_is(word, "+") || llm_word_is(word, "*");
        has_number |= word->kind == LLM_WORD_NUMBER;
    }
    return !adds || (has_number && llm_words_find(words, "*") == words.end &&
                     llm_word_is(words.end - 1, "1"));
}

static bool read_set(reader *r, llm_words words) {
    const llm_word *equals = llm_words_find(words, "=");
    if (words.end - equals < 2)
        return refuse(r, "has a 'set' with no value");
    llm_words value = {equals + 1, words.end};
    /* What the caller gives, and the message from which Qwen3 keeps reasoning. */
    bool matters = llm_word_is(words.at, "bos_token") || llm_word_is(words.at, "eos_token") ||
                   llm_word_is(words.at, "add_generation_prompt") ||
                   llm_word_is(equals - 1, "last_query_index");
    if (is_bookkeeping(value) && !matters)
        return true;
    write_head(r, '=');
    llm_phrase_text(value, role_at_hand(r), &r->head);
    return add_line(r, &r->head);
}

/* ---- Blocks ---- */

static bool open_block(reader *r, bool is_loop) {
    if (r->depth == LLM_TEMPLATE_MOST_DEPTH)
        return refuse(r, "is nested too deeply");
    bool is_dead = r->blocks[r->depth].is_dead;
    size_t start = r->conditions.length;
    r->blocks[++r->depth] = (block){is_loop, is_dead, is_dead, start, start};
    r->loops += is_loop;
    return true;
}

static bool close_block(reader *r, bool is_loop) {
    if (!r->depth || r->blocks[r->depth].is_loop != is_loop)
        return refuse(r, "ends a block that is not open");
    cut(&r->conditions, r->blocks[r->depth--].start);
    r->loops -= is_loop;
    return true;
}

/* The branch before this one was not taken, so its condition is turned round. */
static void negate_latest(reader *r, block *b) {
    if (b->latest == r->conditions.length)
        return;
    const char *test = r->conditions.chars + b->latest + 1;
    cut(&r->value, 0);
    twi_text_printf(&r->value, "[%s%s", *test == '!' ? "" : "!", test + (*test == '!'));
    cut(&r->conditions, b->latest);
    twi_text_add(&r->conditions, span_of(&r->value).text);
    b->latest = r->conditions.length;
}

/* `else` has no words. */
static bool open_branch(reader *r, llm_words words) {
    block *b = &r->blocks[r->depth];
    if (!r->depth || b->is_loop)
        return refuse(r, "has an 'else' with no 'if'");
    b->is_dead = b->is_settled;
    if (b->is_dead)
        return true;
    negate_latest(r, b);
    cut(&r->value, 0);
    llm_truth truth = words.at == words.end
                          ? LLM_ALWAYS
                          : llm_phrase_condition(words, role_at_hand(r), &r->value);
    if (truth == LLM_SOMETIMES)
        twi_text_printf(&r->conditions, "[%s]", span_of(&r->value).text);
    b->is_dead = truth == LLM_NEVER;
    b->is_settled = truth == LLM_ALWAYS;
    return true;
}

/* Any loop but a plain one over the messages counts as a condition. */
static bool open_loop(reader *r, llm_words words) {
    if (!open_block(r, true))
        return false;
    const llm_word *in = llm_words_find(words, "in");
    llm_words items = {in + (in < words.end), words.end};
    cut(&r->value, 0);
    llm_phrase_words(items, &r->value);
    const char *text = span_of(&r->value).text;
    r->blocks[r->depth].is_dead |= strcmp(text, "_.tool_calls") == 0;
    if (r->loops > 1 || (strcmp(text, "messages") != 0 && strcmp(text, "_") != 0))
        twi_text_printf(&r->conditions, "[for %s]", text);
    /* A second loop's text does not go on from the first's. */
    r->printing_start = r->loops == 1 && r->has_printed_message && !r->blocks[r->depth].is_dead
                            ? 0
                            : r->printing_start;
    return true;
}

static bool read_statement(reader *r, llm_words words) {
    const llm_word *name = words.at++;
    if (llm_word_is(name, "if"))
        return open_block(r, false) && open_branch(r, words);
    if (llm_word_is(name, "elif") || llm_word_is(name, "else"))
        return open_branch(r, words);
    if (llm_word_is(name, "for"))
        return open_loop(r, words);
    if (llm_word_is(name, "endif") || llm_word_is(name, "endfor"))
        return close_block(r, llm_word_is(name, "endfor"));
    if (r->blocks[r->depth].is_dead || llm_word_is(name, "generation") ||
        llm_word_is(name, "endgeneration"))
        return true;
    if (llm_word_is(name, "set"))
        return read_set(r, words);
    return twi_reject(r->failure, TNW_ERROR_UNSUPPORTED, "uses the statement %s",
                      twi_quote(name->text).text);
}

static bool read_tags(reader *r, const llm_template *template) {
    for (size_t i = 0; i < template->tags.count; i++) {
        llm_tag tag = template->tags.items[i];
        llm_words words = {template->words.items + tag.first, template->words.items + tag.end};
        bool ok = !tag.prints ? read_statement(r, words)
                              : r->blocks[r->depth].is_dead || read_print(r, words);
        if (r->conditions.failed || r->printing.failed || r->head.failed || r->value.failed)
            return twi_reject_no_memory(r->failure);
        if (!ok)
            return false;
        if (r->conditions.length > MOST_CONDITION_BYTES)
            return refuse(r, "has more conditions than any known format");
    }
    return r->depth ? refuse(r, "leaves a block open") : add_line(r, &r->printing);
}

bool llm_outline_template(llm_outline *outline, const llm_template *template, twi_error *failure) {
    bool ok = true;
    for (llm_role role = 0; ok && role < LLM_ROLE_COUNT; role++) {
        reader r = {outline, role, .failure = failure};
        ok = read_tags(&r, template);
        twi_text_free(&r.conditions);
        twi_text_free(&r.printing);
        twi_text_free(&r.head);
        twi_text_free(&r.value);
    }
    return ok;
}
