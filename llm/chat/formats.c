/* The built-in formats. */
#include "base/strings/quote.h"
#include "llm/chat/format.h"

#include <stdlib.h>
#include <string.h>

const char *const llm_role_names[] = {"system", "user", "assistant"};

#define TOKENS(...)                                                                                \
    .tokens = (const char *const[]) { __VA_ARGS__, NULL }

/* Turns that differ only in the role's name. */
#define HEADED(before, after, close, trims)                                                        \
    .turns = {{before "system" after, close, trims},                                               \
              {before "user" after, close, trims},                                                 \
              {before "assistant" after, close, trims}},                                           \
    .answer = before "assistant" after

#define CHATML                                                                                     \
    TOKENS("<|im_start|>", "<|im_end|>"), HEADED("<|im_start|>", "\n", "<|im_end|>\n", false)
#define LLAMA_3                                                                                    \
    TOKENS("<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),                              \
        HEADED("<|start_header_id|>", "<|end_header_id|>\n\n", "<|eot_id|>", true), .bos = true
#define GEMMA                                                                                      \
    TOKENS("<start_of_turn>", "<end_of_turn>"),                                                    \
        .turns = {{"", "\n\n"},                                                                    \
                  {"<start_of_turn>user\n", "<end_of_turn>\n", true},                              \
                  {"<start_of_turn>model\n", "<end_of_turn>\n", true}},                            \
        .answer = "<start_of_turn>model\n", .bos = true, .alternates = true
#define PHI_3 TOKENS("<|user|>", "<|assistant|>", "<|end|>")
#define PHI_4 TOKENS("<|im_start|>", "<|im_sep|>", "<|im_end|>")
#define MISTRAL .answer = "", .bos = true
#define EMPTY_REASONING "<think>\n\n</think>\n\n"
#define DEEPSEEK_R1                                                                                \
    TOKENS("<｜User｜>", "<｜Assistant｜>", "<｜end▁of▁sentence｜>"),                              \
        .turns = {{"", ""}, {"<｜User｜>", ""}, {"<｜Assistant｜>", "<｜end▁of▁sentence｜>"}},     \
        .answer = "<｜Assistant｜>", .no_thinking = EMPTY_REASONING, .bos = true,                  \
        .system = LLM_SYSTEM_HOISTED, .history = LLM_HISTORY_DROPPED

static const llm_chat_format formats[] = {
    {"chatml", CHATML},
    {"smollm2", CHATML,
     .default_system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"},
    {"smollm3", CHATML, .thinking = "", .no_thinking = "<think>\n\n</think>\n",
     .system = LLM_SYSTEM_SMOLLM3, .history = LLM_HISTORY_SMOLLM3},
    {"qwen2", CHATML, .default_system = "You are a helpful assistant."},
    {"qwen2.5", CHATML,
     .default_system = "You are Qwen, created by Alibaba Cloud. You are a helpful assistant."},
    {"qwen3", CHATML, .thinking = "", .no_thinking = EMPTY_REASONING, .history = LLM_HISTORY_QWEN3},
    {"qwen3-instruct", CHATML},
    {"qwen3-instruct-early", CHATML, .history = LLM_HISTORY_QWEN3},
    {"qwen3-thinking", CHATML, .thinking = "<think>\n", .no_thinking = EMPTY_REASONING,
     .history = LLM_HISTORY_QWEN3},
    {"deepseek-r1", DEEPSEEK_R1, .thinking = "<think>\n"},
    {"deepseek-r1-early", DEEPSEEK_R1, .thinking = ""},
    {"llama2",
     .turns = {{"<<SYS>>\n", "\n<</SYS>>\n\n"},
               {LLM_BOS "[INST] ", " [/INST]", true},
               {" ", " " LLM_EOS, true}},
     .answer = "", .alternates = true, .trims_joined = true, .system = LLM_SYSTEM_IN_FIRST_USER},
    {"llama3", LLAMA_3},
    {"llama3.1", LLAMA_3, .system = LLM_SYSTEM_LLAMA, .date = "26 Jul 2024"},
    {"llama3.2", LLAMA_3, .system = LLM_SYSTEM_LLAMA},
    {"mistral-v1", .turns = {{"", "\n\n"}, {" [INST] ", " [/INST]"}, {" ", LLM_EOS}}, MISTRAL,
     .alternates = true, .system = LLM_SYSTEM_IN_FIRST_USER},
    {"mistral-v1-early", .turns = {{0}, {"[INST] ", " [/INST]"}, {"", LLM_EOS}}, MISTRAL,
     .alternates = true, .system = LLM_SYSTEM_REFUSED},
    {"mistral-v3", TOKENS("[INST]", "[/INST]"),
     .turns = {{"", "\n\n"}, {"[INST] ", "[/INST]"}, {" ", LLM_EOS, true}}, MISTRAL,
     .alternates = true, .system = LLM_SYSTEM_IN_LAST_USER},
    {"mistral-v3-tekken", TOKENS("[INST]", "[/INST]"),
     .turns = {{"", "\n\n"}, {"[INST]", "[/INST]"}, {"", LLM_EOS}}, MISTRAL, .alternates = true,
     .system = LLM_SYSTEM_IN_LAST_USER},
    {"mistral-v7", TOKENS("[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[INST]", "[/INST]"),
     .turns = {{"[SYSTEM_PROMPT] ", "[/SYSTEM_PROMPT]"}, {"[INST] ", "[/INST]"}, {" ", LLM_EOS}},
     MISTRAL},
    {"mistral-v7-tekken", TOKENS("[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "[INST]", "[/INST]"),
     .turns = {{"[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"}, {"[INST]", "[/INST]"}, {"", LLM_EOS}},
     MISTRAL},
    {"gemma2", GEMMA, .system = LLM_SYSTEM_REFUSED},
    {"gemma3", GEMMA, .system = LLM_SYSTEM_IN_FIRST_USER},
    {"phi3", PHI_3, HEADED("<|", "|>\n", "<|end|>\n", false)},
    {"phi3-early", PHI_3,
     .turns = {{0}, {"<|user|>\n", "<|end|>\n<|assistant|>\n"}, {"", "<|end|>\n"}}, .answer = "",
     .bos = true, .system = LLM_SYSTEM_REFUSED},
    {"phi3.5", PHI_3, HEADED("<|", "|>\n", "<|end|>\n", false),
     .system = LLM_SYSTEM_TURN_UNLESS_EMPTY},
    {"phi4", PHI_4, HEADED("<|im_start|>", "<|im_sep|>", "<|im_end|>", false)},
    {"phi4-early", PHI_4,
     .turns = {{"<|im_start|>system<|im_sep|>", "<|im_end|>"},
               {"<|im_start|>user<|im_sep|>", "<|im_end|><|im_start|>assistant<|im_sep|>"},
               {"", "<|im_end|>"}},
     .answer = ""},
    {"phi4-mini", PHI_3, HEADED("<|", "|>", "<|end|>", false)},
    {"zephyr", HEADED("<|", "|>\n", LLM_EOS "\n", false)},
};

const llm_chat_format *llm_chat_format_find(const char *name) {
    for (size_t i = 0; i < TWI_COUNT(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

const char *llm_chat_missing_token(const llm_chat_format *format, const llm_tokenizer *tokenizer) {
    for (const char *const *token = format->tokens; token && *token; token++)
        if (llm_tokenizer_find(tokenizer, *token) == LLM_NO_TOKEN)
            return *token;
    return NULL;
}

const llm_chat_format *llm_chat_format_guess(const llm_tokenizer *tokenizer) {
    /* Phi-4's tokens include ChatML's. Versions of the rest that share tokens cannot be told apart.
     */
    static const char *const names[] = {"phi4", "chatml", "llama3", "gemma3"};
    for (size_t i = 0; i < TWI_COUNT(names); i++)
        if (!llm_chat_missing_token(llm_chat_format_find(names[i]), tokenizer))
            return llm_chat_format_find(names[i]);
    return NULL;
}

bool llm_chat_refuse(twi_error *failure, tnw_status code, const char *reason) {
    twi_text names = {0};
    for (size_t i = 0; i < TWI_COUNT(formats); i++)
        twi_text_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    if (names.failed)
        twi_reject_no_memory(failure);
    else
        twi_reject(failure, code, "%s. Write the prompt yourself, or name one of these formats: %s",
                   reason, names.chars);
    twi_text_free(&names);
    return false;
}

llm_chat_format *llm_chat_format_named(const char *name, twi_error *failure) {
    const llm_chat_format *found = llm_chat_format_find(name);
    if (!found) {
        twi_error reason;
        twi_reject(&reason, TNW_ERROR_VALUE, "there is no chat format %s", twi_quote(name).text);
        llm_chat_refuse(failure, reason.code, reason.message);
        return NULL;
    }
    llm_chat_format *format = malloc(sizeof *format);
    if (format)
        *format = *found;
    else
        twi_reject_no_memory(failure);
    return format;
}

void llm_chat_format_free(llm_chat_format *format) {
    if (format)
        twi_arena_free(&format->strings);
    free(format);
}

const char *llm_chat_format_name(const llm_chat_format *format) { return format->name; }
