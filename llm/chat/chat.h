/* Chat formats: how a model's messages are spelled in tokens. Every format is built in. A file's
 * Jinja template is never run: it is only read, to tell which format it is. */
#ifndef LLM_CHAT_CHAT_H
#define LLM_CHAT_CHAT_H

#include "base/text.h"
#include "llm/tokenizer/tokenizer.h"

/* ---- Formats. Those that make one give NULL on failure. ---- */

/* It never changes, and keeps nothing of what it was made from. */
typedef struct llm_chat_format llm_chat_format;

/* The error for an unknown name lists the names. */
llm_chat_format *llm_chat_format_named(const char *name, twi_error *failure);

/* The format that a template spells out, with its default system message. An unknown template is
 * TNW_ERROR_UNSUPPORTED. With NULL for a template, the vocabulary's control tokens decide. */
llm_chat_format *llm_chat_format_recognize(const char *template, size_t length,
                                           const llm_tokenizer *tokenizer, twi_error *failure);

/* The same, for the template in a GGUF file's metadata, if any. */
llm_chat_format *llm_chat_format_of_gguf(const tnw_file *file, const llm_tokenizer *tokenizer,
                                         twi_error *failure);

typedef struct llm_chat_file {
    const char *text; /* NULL if the folder lacks the file */
    size_t length;
} llm_chat_file;

typedef struct llm_chat_files {
    llm_chat_file template_jinja;    /* chat_template.jinja */
    llm_chat_file template_json;     /* chat_template.json */
    llm_chat_file tokenizer_config;  /* tokenizer_config.json */
    llm_chat_file config;            /* config.json */
    llm_chat_file generation_config; /* generation_config.json */
} llm_chat_files;

/* The same, for the template in a Hugging Face folder, if any. */
llm_chat_format *llm_chat_format_of_folder(const llm_chat_files *files,
                                           const llm_tokenizer *tokenizer, twi_error *failure);

void llm_chat_format_free(llm_chat_format *format); /* NULL is allowed */

/* A static string. */
const char *llm_chat_format_name(const llm_chat_format *format);

/* ---- Messages to tokens ---- */

typedef struct llm_message {
    const char *role; /* "system", "user" or "assistant" */
    const char *content;
    size_t length;
} llm_message;

typedef struct llm_date {
    int year, month, day; /* months and days count from 1 */
} llm_date;

/* Zeros are the defaults. */
typedef struct llm_chat_options {
    bool no_thinking; /* a model that reasons is given an empty reasoning */
    llm_date today;   /* some formats state it; zeros stand for the clock's */
} llm_chat_options;

/* Where an answer's text starts. */
typedef enum llm_answer_start {
    LLM_START_ANSWER,   /* no reasoning will come */
    LLM_START_EITHER,   /* the model may open its reasoning with <think> */
    LLM_START_REASONING /* the prompt has opened it */
} llm_answer_start;

/* Appends the whole prompt for the assistant's next turn, with BOS if the format has it. */
bool llm_chat_encode(const llm_chat_format *format, const llm_tokenizer *tokenizer,
                     const llm_message *messages, size_t count, llm_chat_options options,
                     llm_tokens *tokens, llm_answer_start *start, twi_error *failure);

/* ---- The tokens that end a text. These append each once, and suit plain prompts too. ---- */

/* Those at which llama.cpp stops. */
bool llm_end_tokens_of_gguf(const tnw_file *file, const llm_tokenizer *tokenizer, llm_tokens *ends,
                            twi_error *failure);

/* The control tokens that end a turn or a text, and every eos_token_id of generation_config.json
 * and config.json. */
bool llm_end_tokens_of_folder(const llm_chat_files *files, const llm_tokenizer *tokenizer,
                              llm_tokens *ends, twi_error *failure);

/* ---- Reasoning, apart from the answer ---- */

/* Start it as `(llm_splitter){.start = start}`. */
typedef struct llm_splitter {
    llm_answer_start start;
    bool has_begun;         /* the reasoning has some text */
    bool follows_reasoning; /* and the answer none yet */
    twi_text held;          /* white space, and what may be the start of a tag */
} llm_splitter;

/* Takes the next text, in whole characters, and appends to `reasoning` and then to `answer`. The
 * tags, the white space inside them and the line breaks after them go to neither. With `last`,
 * nothing is held back. False if out of memory. */
bool llm_splitter_feed(llm_splitter *splitter, const char *text, size_t length, bool last,
                       twi_text *reasoning, twi_text *answer);
void llm_splitter_free(llm_splitter *splitter);

#endif
