/* Takes a model's reasoning apart from its answer, as the text streams. */
#include "llm/chat/chat.h"
#include "llm/chat/span.h"

#include <string.h>

#define OPEN "<think>"
#define CLOSE "</think>"

static llm_span skip(llm_span span, size_t count) {
    return (llm_span){span.text + count, span.length - count};
}

/* How many bytes at the end of the text could be the start of the tag. */
static size_t unfinished_tag(llm_span text, const char *tag) {
    size_t count = strlen(tag) - 1;
    while (count &&
           (count > text.length || memcmp(text.text + text.length - count, tag, count) != 0))
        count--;
    return count;
}

/* Each of these three takes what it can of the text, and returns the rest. */

static llm_span take_start(llm_splitter *s, llm_span text, bool last) {
    llm_span rest = llm_span_trim_start(text, NULL);
    if (llm_span_starts(rest, OPEN)) {
        s->start = LLM_START_REASONING;
        return skip(rest, strlen(OPEN));
    }
    if (last || unfinished_tag(rest, OPEN) < rest.length)
        s->start = LLM_START_ANSWER;
    return text;
}

static llm_span take_reasoning(llm_splitter *s, llm_span text, bool last, twi_text *reasoning) {
    if (!s->has_begun)
        text = llm_span_trim_start(text, NULL);
    llm_span ready = llm_span_before_first(text, CLOSE);
    size_t close = ready.length;
    if (close == text.length && !last)
        ready.length -= unfinished_tag(text, CLOSE);
    ready = llm_span_trim_end(ready, NULL);
    twi_text_append(reasoning, ready.text, ready.length);
    s->has_begun |= ready.length != 0;
    if (close == text.length)
        return skip(text, last ? text.length : ready.length);
    s->start = LLM_START_ANSWER;
    s->follows_reasoning = true;
    return skip(text, close + strlen(CLOSE));
}

static llm_span take_answer(llm_splitter *s, llm_span text, twi_text *answer) {
    if (s->follows_reasoning)
        text = llm_span_trim_start(text, "\n");
    s->follows_reasoning &= text.length == 0;
    twi_text_append(answer, text.text, text.length);
    return skip(text, text.length);
}

bool llm_splitter_feed(llm_splitter *splitter, const char *text, size_t length, bool last,
                       twi_text *reasoning, twi_text *answer) {
    llm_splitter *s = splitter;
    twi_text_append(&s->held, length ? text : "", length);
    if (s->held.failed || !s->held.length)
        return !s->held.failed;
    llm_span rest = {s->held.chars, s->held.length};
    if (s->start == LLM_START_EITHER)
        rest = take_start(s, rest, last);
    if (s->start == LLM_START_REASONING)
        rest = take_reasoning(s, rest, last, reasoning);
    if (s->start == LLM_START_ANSWER)
        rest = take_answer(s, rest, answer);
    memmove(s->held.chars, rest.text, rest.length + 1);
    s->held.length = rest.length;
    return !reasoning->failed && !answer->failed;
}

void llm_splitter_free(llm_splitter *splitter) { twi_text_free(&splitter->held); }
