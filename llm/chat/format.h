/* A chat format as a row of data. */
#ifndef LLM_CHAT_FORMAT_H
#define LLM_CHAT_FORMAT_H

#include "llm/chat/chat.h"

typedef enum llm_role { LLM_SYSTEM, LLM_USER, LLM_ASSISTANT, LLM_ROLE_COUNT } llm_role;
extern const char *const llm_role_names[LLM_ROLE_COUNT];

/* In a format's text, these stand for the vocabulary's own tokens. */
#define LLM_BOS "\1"
#define LLM_EOS "\2"

typedef struct llm_turn {
    const char *open, *close;
    bool trims; /* the message loses the white space around it */
} llm_turn;

/* What becomes of system messages. */
typedef enum llm_system_style {
    LLM_SYSTEM_TURN,
    LLM_SYSTEM_TURN_UNLESS_EMPTY,
    LLM_SYSTEM_REFUSED,
    LLM_SYSTEM_IN_FIRST_USER, /* its turn is written inside that one */
    LLM_SYSTEM_IN_LAST_USER,
    LLM_SYSTEM_HOISTED, /* the last one goes before all turns */
    LLM_SYSTEM_LLAMA,   /* the first turn is always a system's, and states two dates */
    LLM_SYSTEM_SMOLLM3  /* the same, and it sets the mode of reasoning */
} llm_system_style;

/* What becomes of the reasoning in earlier answers. */
typedef enum llm_history_style {
    LLM_HISTORY_KEPT,
    LLM_HISTORY_DROPPED,
    LLM_HISTORY_QWEN3, /* dropped, but for answers after the last question */
    LLM_HISTORY_SMOLLM3
} llm_history_style;

struct llm_chat_format {
    const char *name;
    const char *const *tokens; /* that the vocabulary must have; NULL ends the list */
    llm_turn turns[LLM_ROLE_COUNT];
    const char *answer; /* opens the turn that the model writes */
    /* One of these follows it. Both are NULL if the models do not reason. */
    const char *thinking, *no_thinking;
    bool bos;
    bool alternates;   /* after a system message, users and the assistant must take turns */
    bool trims_joined; /* a user's message is trimmed after the system's has joined it */
    llm_system_style system;
    llm_history_style history;
    const char *default_system; /* may be NULL */
    const char *after_date;     /* if not NULL, the default goes on with today's date and this */
    const char *date;           /* of LLM_SYSTEM_LLAMA; NULL for today's */
    twi_arena strings;          /* those that came from a template */
};

/* The built-in format, or NULL. */
const llm_chat_format *llm_chat_format_find(const char *name);

/* The format that a vocabulary's tokens suggest, or NULL. */
const llm_chat_format *llm_chat_format_guess(const llm_tokenizer *tokenizer);

/* The first token that the format needs and the vocabulary lacks, or NULL. */
const char *llm_chat_missing_token(const llm_chat_format *format, const llm_tokenizer *tokenizer);

/* Fails with the reason, and then what the caller can do and the formats' names. */
bool llm_chat_refuse(twi_error *failure, tnw_status code, const char *reason);

/* The parts of SmolLM3's and Llama's headers, which the models were trained on. */
#define LLM_LLAMA_DATES "Cutting Knowledge Date: December 2023\nToday Date: "
#define LLM_SMOLLM3_DATES "## Metadata\n\nKnowledge Cutoff Date: June 2025\nToday Date: "
#define LLM_SMOLLM3_PLAIN "You are a helpful AI assistant named SmolLM, trained by Hugging Face."
#define LLM_SMOLLM3_THINKING                                                                       \
    LLM_SMOLLM3_PLAIN                                                                              \
    " Your role as an assistant involves thoroughly exploring questions through a systematic "     \
    "thinking process before providing the final precise and accurate solutions. This requires "   \
    "engaging in a comprehensive cycle of analysis, summarizing, exploration, reassessment, "      \
    "reflection, backtracking, and iteration to develop well-considered thinking process. Please " \
    "structure your response into two main sections: Thought and Solution using the specified "    \
    "format: <think> Thought section </think> Solution section. In the Thought section, detail "   \
    "your reasoning process in steps. Each step should include detailed considerations such as "   \
    "analysing questions, summarizing relevant findings, brainstorming new ideas, verifying the "  \
    "accuracy of the current steps, refining any errors, and revisiting previous steps. In the "   \
    "Solution section, based on various attempts, explorations, and reflections from the Thought " \
    "section, systematically present the final solution that you deem correct. The Solution "      \
    "section should be logical, accurate, and concise and detail necessary steps needed to reach " \
    "the conclusion."

#endif
