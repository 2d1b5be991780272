#include "llm/prompt.h"

#include <stdlib.h>
#include <string.h>

/* A turn is: open, the role, role_end, gap, the message, close, after. */
typedef struct chat_format {
    const char *open, *role_end, *close; /* control tokens; the second may be NULL */
    const char *gap, *after;             /* text */
} chat_format;

static const chat_format formats[] = {
    {"<|im_start|>", NULL, "<|im_end|>", "\n", "\n"},                       /* ChatML */
    {"<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "\n\n", ""}, /* Llama 3 */
};

typedef struct writer {
    const llm_tokenizer *tokenizer;
    const chat_format *format;
    llm_tokens *tokens;
} writer;

static bool can_spell(const llm_tokenizer *tokenizer, const chat_format *format) {
    return llm_tokenizer_find(tokenizer, format->open) != LLM_NO_TOKEN &&
           llm_tokenizer_find(tokenizer, format->close) != LLM_NO_TOKEN &&
           (!format->role_end || llm_tokenizer_find(tokenizer, format->role_end) != LLM_NO_TOKEN);
}

/* A tuned model's vocabulary may have the tokens of a format that it does not use, so a template
 * decides if there is one. */
static const chat_format *find_format(const llm_tokenizer *tokenizer, const tnw_file *file) {
    const char *template =
        tnw_metadata_string(tnw_file_find_metadata(file, "tokenizer.chat_template"), 0, NULL);
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (can_spell(tokenizer, &formats[i]) && (!template || strstr(template, formats[i].open)))
            return &formats[i];
    return NULL;
}

static bool put_control(const writer *w, const char *token) {
    return llm_tokens_append(w->tokens, llm_tokenizer_find(w->tokenizer, token));
}

/* As one text, since a token may span the joins. */
static bool put_text(const writer *w, const char *first, const char *second, const char *third) {
    size_t a = strlen(first), b = strlen(second), c = strlen(third);
    char *text = malloc(a + b + c + 1);
    if (!text)
        return false;
    memcpy(text, first, a + 1);
    memcpy(text + a, second, b + 1);
    memcpy(text + a + b, third, c + 1);
    bool ok = llm_tokenizer_encode(w->tokenizer, text, a + b + c, false, w->tokens);
    free(text);
    return ok;
}

static bool put_open_turn(const writer *w, const char *role, const char *message) {
    const chat_format *f = w->format;
    if (!put_control(w, f->open))
        return false;
    if (!f->role_end)
        return put_text(w, role, f->gap, message);
    return put_text(w, role, "", "") && put_control(w, f->role_end) &&
           put_text(w, "", f->gap, message);
}

static bool put_turn(const writer *w, const char *role, const char *message) {
    return put_open_turn(w, role, message) && put_control(w, w->format->close) &&
           put_text(w, w->format->after, "", "");
}

static bool put_prompt(const writer *w, const llm_prompt *prompt) {
    if (!prompt->chat)
        return llm_tokenizer_encode(w->tokenizer, prompt->text, strlen(prompt->text), true,
                                    w->tokens);
    return (!prompt->system || put_turn(w, "system", prompt->system)) &&
           put_turn(w, "user", prompt->text) && put_open_turn(w, "assistant", "");
}

/* One that the prompt starts with serves. */
static bool put_bos_first(const writer *w) {
    llm_tokens *tokens = w->tokens;
    int32_t bos = llm_tokenizer_bos(w->tokenizer);
    bool wanted = tokens->count ? llm_tokenizer_adds_bos(w->tokenizer) && tokens->ids[0] != bos
                                : bos != LLM_NO_TOKEN;
    if (!wanted)
        return true;
    if (!llm_tokens_append(tokens, bos))
        return false;
    memmove(tokens->ids + 1, tokens->ids, (tokens->count - 1) * sizeof *tokens->ids);
    tokens->ids[0] = bos;
    return true;
}

bool llm_prompt_encode(const llm_prompt *prompt, const llm_tokenizer *tokenizer,
                       const tnw_file *file, llm_tokens *tokens, llm_failure *failure) {
    writer w = {tokenizer, prompt->chat ? find_format(tokenizer, file) : NULL, tokens};
    if (prompt->chat && !w.format)
        return llm_fail(failure, "the model chats in neither ChatML nor Llama 3's format");
    if (!put_prompt(&w, prompt) || !put_bos_first(&w))
        return llm_fail(failure, "out of host memory");
    return tokens->count || llm_fail(failure, "the prompt is empty");
}
