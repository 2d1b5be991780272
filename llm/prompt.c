#include "llm/prompt.h"

#include "base/text.h"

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
    for (size_t i = 0; i < TWI_COUNT(formats); i++)
        if (can_spell(tokenizer, &formats[i]) && (!template || strstr(template, formats[i].open)))
            return &formats[i];
    return NULL;
}

static bool put_control(const writer *w, const char *token) {
    return TWI_PUSH(*w->tokens, llm_tokenizer_find(w->tokenizer, token));
}

/* The three are encoded as one text, since a token may span their joins. */
static bool put_text(const writer *w, const char *first, const char *second, const char *third) {
    twi_text text = {0};
    twi_text_printf(&text, "%s%s%s", first, second, third);
    bool ok = !text.failed &&
              llm_tokenizer_encode(w->tokenizer, text.chars, text.length, false, w->tokens);
    twi_text_free(&text);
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

/* Adds no second BOS if the prompt starts with one. */
static bool put_bos_first(const writer *w) {
    llm_tokens *tokens = w->tokens;
    int32_t bos = llm_tokenizer_bos(w->tokenizer);
    bool wanted = tokens->count ? llm_tokenizer_adds_bos(w->tokenizer) && tokens->items[0] != bos
                                : bos != LLM_NO_TOKEN;
    if (!wanted)
        return true;
    if (!TWI_PUSH(*tokens, bos))
        return false;
    memmove(tokens->items + 1, tokens->items, (tokens->count - 1) * sizeof *tokens->items);
    tokens->items[0] = bos;
    return true;
}

bool llm_prompt_encode(const llm_prompt *prompt, const llm_tokenizer *tokenizer,
                       const tnw_file *file, llm_tokens *tokens, twi_error *failure) {
    writer w = {tokenizer, prompt->chat ? find_format(tokenizer, file) : NULL, tokens};
    if (prompt->chat && !w.format)
        return twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                          "the model chats in neither ChatML nor Llama 3's format");
    if (!put_prompt(&w, prompt) || !put_bos_first(&w))
        return twi_reject_no_memory(failure);
    return tokens->count || twi_reject(failure, TNW_ERROR_VALUE, "the prompt is empty");
}
