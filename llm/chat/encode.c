/* Writes messages in a format, as pieces for the tokenizer: the format's own text is trusted, and a
 * message's is not. */
#include "base/strings/quote.h"
#include "llm/chat/format.h"
#include "llm/chat/span.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct writer {
    const llm_chat_format *format;
    const llm_tokenizer *tokenizer;
    const llm_message *messages;
    size_t count;
    size_t last_question; /* the latest message that a user wrote */
    bool thinks;
    llm_date today;
    char date[32];
    twi_arena strings;
    TWI_VECTOR(llm_piece) pieces;
    const char *lacking; /* a token that the vocabulary does not name */
    bool out_of_memory;
} writer;

/* LLM_ROLE_COUNT if it has none of them. */
static llm_role role_of(const llm_message *message) {
    llm_role role = 0;
    while (role < LLM_ROLE_COUNT && strcmp(message->role, llm_role_names[role]) != 0)
        role++;
    return role;
}

static llm_span content_of(const llm_message *message) {
    return (llm_span){message->length ? message->content : "", message->length};
}

/* ---- Pieces ---- */

static void put_piece(writer *w, llm_span span, bool trusted) {
    llm_piece piece = {span.text, span.length, trusted};
    w->out_of_memory |= span.length && !TWI_PUSH(w->pieces, piece);
}

static void put_content(writer *w, llm_span content) { put_piece(w, content, false); }

static void put_token(writer *w, int32_t id, const char *name) {
    llm_span spelling;
    spelling.text = llm_tokenizer_bytes(w->tokenizer, id, &spelling.length);
    put_piece(w, spelling, true);
    if (!spelling.length)
        w->lacking = name;
}

static void put(writer *w, const char *text) {
    while (*text) {
        size_t length = strcspn(text, LLM_BOS LLM_EOS);
        if (length)
            put_piece(w, (llm_span){text, length}, true);
        else if (*text == *LLM_BOS)
            put_token(w, llm_tokenizer_bos(w->tokenizer), "BOS");
        else
            put_token(w, llm_tokenizer_eos(w->tokenizer), "EOS");
        text += length ? length : 1;
    }
}

/* An answer of a model that reasons keeps its tags as the tokens that the model wrote. */
static void put_answer(writer *w, llm_span text) {
    while (text.length) {
        size_t size = llm_span_starts(text, "<think>")    ? 7
                      : llm_span_starts(text, "</think>") ? 8
                                                          : 0;
        bool is_tag = size != 0;
        if (!is_tag)
            size = 1 + llm_span_find((llm_span){text.text + 1, text.length - 1}, "<");
        put_piece(w, (llm_span){text.text, size}, is_tag);
        text = (llm_span){text.text + size, text.length - size};
    }
}

/* ---- Headers ---- */

static llm_date clock_date(void) {
    struct tm local = {.tm_year = 70, .tm_mday = 1};
#ifndef __wasm__ /* JavaScript always gives the date. */
    time_t now = time(NULL);
#ifdef _WIN32
    localtime_s(&local, &now);
#else
    localtime_r(&now, &local);
#endif
#endif
    return (llm_date){local.tm_year + 1900, local.tm_mon + 1, local.tm_mday};
}

/* As in "05 March 2025", with at most so many letters of the month. */
static void put_date(writer *w, int letters) {
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    snprintf(w->date, sizeof w->date, "%02d %.*s %d", w->today.day, letters,
             months[w->today.month - 1], w->today.year);
    put(w, w->date);
}

static void put_default_system(writer *w) {
    const llm_chat_format *f = w->format;
    put(w, f->turns[LLM_SYSTEM].open);
    put_piece(w, llm_span_of(f->default_system), true);
    if (f->after_date) {
        snprintf(w->date, sizeof w->date, "%d-%02d-%02d", w->today.year, w->today.month,
                 w->today.day);
        put(w, w->date);
        put_piece(w, llm_span_of(f->after_date), true);
    }
    put(w, f->turns[LLM_SYSTEM].close);
}

static void put_llama_header(writer *w, llm_span system) {
    put(w, w->format->turns[LLM_SYSTEM].open);
    put(w, LLM_LLAMA_DATES);
    if (w->format->date)
        put_piece(w, llm_span_of(w->format->date), true);
    else
        put_date(w, 3);
    put(w, "\n\n");
    put_content(w, llm_span_trim(system, NULL));
    put(w, w->format->turns[LLM_SYSTEM].close);
}

static llm_span without(writer *w, llm_span text, const char *word) {
    char *copy = twi_arena_alloc(&w->strings, text.length + 1);
    size_t length = 0;
    w->out_of_memory |= !copy;
    for (size_t at = 0; copy && at < text.length;)
        if (llm_span_starts((llm_span){text.text + at, text.length - at}, word))
            at += strlen(word);
        else
            copy[length++] = text.text[at++];
    return (llm_span){copy ? copy : "", length};
}

/* Flags in the system message win over the option. The turn is closed only if the message replaces
 * the header, as in the model's own template. */
static void put_smollm3_header(writer *w, llm_span system) {
    w->thinks = !llm_span_has(system, "/no_think") && (w->thinks || llm_span_has(system, "/think"));
    llm_span custom =
        llm_span_trim_end(without(w, without(w, system, "/no_think"), "/think"), NULL);
    put(w, w->format->turns[LLM_SYSTEM].open);
    if (llm_span_has(system, "/system_override")) {
        put_content(w, llm_span_trim_end(without(w, custom, "/system_override"), NULL));
        put(w, w->format->turns[LLM_SYSTEM].close);
        return;
    }
    put(w, LLM_SMOLLM3_DATES);
    put_date(w, 9);
    put(w, w->thinks ? "\nReasoning Mode: /think" : "\nReasoning Mode: /no_think");
    put(w, "\n\n## Custom Instructions\n\n");
    if (custom.length)
        put_content(w, custom);
    else
        put(w, w->thinks ? LLM_SMOLLM3_THINKING : LLM_SMOLLM3_PLAIN);
    put(w, "\n\n");
}

/* Writes all that goes before the turns. */
static void put_header(writer *w) {
    const llm_chat_format *f = w->format;
    bool has_system = role_of(w->messages) == LLM_SYSTEM;
    llm_span system = has_system ? content_of(w->messages) : llm_span_of("");
    put(w, f->bos ? LLM_BOS : "");
    if (f->system == LLM_SYSTEM_LLAMA) {
        put_llama_header(w, system);
    } else if (f->system == LLM_SYSTEM_SMOLLM3) {
        put_smollm3_header(w, system);
    } else if (f->system == LLM_SYSTEM_HOISTED) {
        for (size_t i = 0; i < w->count; i++)
            system = role_of(&w->messages[i]) == LLM_SYSTEM ? content_of(&w->messages[i]) : system;
        put_content(w, system);
    } else if (f->default_system && !has_system) {
        put_default_system(w);
    }
}

/* ---- Turns ---- */

static bool has_own_turn(const writer *w, size_t index) {
    llm_system_style style = w->format->system;
    return role_of(&w->messages[index]) != LLM_SYSTEM || style == LLM_SYSTEM_TURN ||
           (style == LLM_SYSTEM_TURN_UNLESS_EMPTY && w->messages[index].length) ||
           (style == LLM_SYSTEM_LLAMA && index > 0);
}

static void put_user(writer *w, size_t index) {
    const llm_chat_format *f = w->format;
    llm_span content = content_of(&w->messages[index]);
    bool joins = role_of(w->messages) == LLM_SYSTEM &&
                 ((f->system == LLM_SYSTEM_IN_FIRST_USER && index == 1) ||
                  (f->system == LLM_SYSTEM_IN_LAST_USER && index == w->count - 1));
    if (f->turns[LLM_USER].trims)
        content = joins && f->trims_joined ? llm_span_trim_end(content, NULL)
                                           : llm_span_trim(content, NULL);
    if (joins) {
        llm_span close = llm_span_of(f->turns[LLM_SYSTEM].close);
        put(w, f->turns[LLM_SYSTEM].open);
        put_content(w, content_of(w->messages));
        put_piece(w, f->trims_joined && !content.length ? llm_span_trim_end(close, NULL) : close,
                  true);
    }
    put_content(w, content);
}

static void put_qwen3_answer(writer *w, size_t index, llm_span content) {
    llm_span reasoning = llm_span_of("");
    if (llm_span_has(content, "</think>")) {
        reasoning = llm_span_after_last(llm_span_before_first(content, "</think>"), "<think>");
        reasoning = llm_span_trim(reasoning, "\n");
        content = llm_span_trim_start(llm_span_after_last(content, "</think>"), "\n");
    }
    if (index > w->last_question && (reasoning.length || index == w->count - 1)) {
        put(w, "<think>\n");
        put_content(w, reasoning);
        put(w, "\n</think>\n\n");
        content = llm_span_trim_start(content, "\n");
    }
    put_answer(w, content);
}

static void put_turn(writer *w, size_t index) {
    const llm_chat_format *f = w->format;
    llm_role role = role_of(&w->messages[index]);
    llm_span content = content_of(&w->messages[index]);
    put(w, f->turns[role].open);
    if (role == LLM_USER) {
        put_user(w, index);
    } else if (role == LLM_SYSTEM || f->history == LLM_HISTORY_KEPT) {
        put_content(w, f->turns[role].trims ? llm_span_trim(content, NULL) : content);
    } else if (f->history == LLM_HISTORY_QWEN3) {
        put_qwen3_answer(w, index, content);
    } else if (f->history == LLM_HISTORY_SMOLLM3) {
        put(w, w->thinks ? "" : f->no_thinking);
        put_answer(w, llm_span_trim_start(content, "\n"));
    } else {
        put_answer(w, llm_span_after_last(content, "</think>"));
    }
    put(w, f->turns[role].close);
}

static size_t find_last_question(const llm_message *messages, size_t count) {
    for (size_t i = count; i-- > 0;) {
        llm_span content = content_of(&messages[i]);
        if (role_of(&messages[i]) == LLM_USER && !(llm_span_starts(content, "<tool_response>") &&
                                                   llm_span_ends(content, "</tool_response>")))
            return i;
    }
    return count - 1;
}

static llm_answer_start put_chat(writer *w) {
    const llm_chat_format *f = w->format;
    put_header(w);
    for (size_t i = 0; i < w->count; i++)
        if (has_own_turn(w, i))
            put_turn(w, i);
    put(w, f->answer);
    if (!f->thinking) /* A model that was tuned to reason may have kept a plain format. */
        return llm_tokenizer_find(w->tokenizer, "<think>") == LLM_NO_TOKEN ? LLM_START_ANSWER
                                                                           : LLM_START_EITHER;
    put(w, w->thinks ? f->thinking : f->no_thinking);
    return w->thinks && *f->thinking ? LLM_START_REASONING : LLM_START_EITHER;
}

/* ---- Checks ---- */

static bool check_roles(const llm_chat_format *f, const llm_message *messages, size_t count,
                        twi_error *failure) {
    size_t first = count && role_of(messages) == LLM_SYSTEM;
    for (size_t i = 0; i < count; i++) {
        llm_role role = role_of(&messages[i]), due = (i - first) % 2 ? LLM_ASSISTANT : LLM_USER;
        if (role == LLM_ROLE_COUNT)
            return twi_reject(failure, TNW_ERROR_VALUE,
                              "message %zu has the role %s, not system, user or assistant", i,
                              twi_quote(messages[i].role).text);
        if (role == LLM_SYSTEM && f->system == LLM_SYSTEM_REFUSED)
            return twi_reject(failure, TNW_ERROR_VALUE,
                              "the chat format %s has no system messages: put that text in the "
                              "user's",
                              f->name);
        if (f->alternates && i >= first && role != due)
            return twi_reject(failure, TNW_ERROR_VALUE,
                              "in the chat format %s the roles must alternate, so message %zu must "
                              "be the %s's",
                              f->name, i, llm_role_names[due]);
    }
    return count > (f->alternates ? first : 0) ||
           twi_reject(failure, TNW_ERROR_VALUE, "a chat needs a user's message");
}

static bool check_date(llm_date date, twi_error *failure) {
    return (date.year >= 1 && date.year <= 9999 && date.month >= 1 && date.month <= 12 &&
            date.day >= 1 && date.day <= 31) ||
           twi_reject(failure, TNW_ERROR_VALUE, "%d-%02d-%02d is no date", date.year, date.month,
                      date.day);
}

bool llm_chat_encode(const llm_chat_format *format, const llm_tokenizer *tokenizer,
                     const llm_message *messages, size_t count, llm_chat_options options,
                     llm_tokens *tokens, llm_answer_start *start, twi_error *failure) {
    llm_date today = options.today;
    if (!today.year && !today.month && !today.day)
        today = clock_date();
    if (!check_roles(format, messages, count, failure) || !check_date(today, failure))
        return false;
    writer w = {format,
                tokenizer,
                messages,
                count,
                find_last_question(messages, count),
                !options.no_thinking,
                today,
                .lacking = llm_chat_missing_token(format, tokenizer)};
    *start = put_chat(&w);
    bool ok = w.lacking
                  ? twi_reject(failure, TNW_ERROR_VALUE,
                               "the chat format %s needs the token %s, which the model lacks",
                               format->name, w.lacking)
                  : (!w.out_of_memory && llm_tokenizer_encode_pieces(tokenizer, w.pieces.items,
                                                                     w.pieces.count, tokens)) ||
                        twi_reject_no_memory(failure);
    free(w.pieces.items);
    twi_arena_free(&w.strings);
    return ok;
}
