/* Language models, from GGUF files and Hugging Face folders. See docs/guide/language-models.md.
 *
 *     tnw_llm *model = tnw_llm_load(ctx, "model.gguf", NULL);
 *     tnw_llm_message question = {.role = "user", .content = "Why is the sky blue?"};
 *     tnw_llm_job *job = tnw_llm_chat(model, &question, 1, NULL);
 *     for (const tnw_llm_piece *piece; (piece = tnw_llm_next(job));)
 *         fputs(piece->text, stdout);
 *     if (tnw_llm_finish(job) != TNW_OK)
 *         puts(tnw_last_error(ctx));
 *     tnw_llm_close(model);
 */
#ifndef TENWEFT_LLM_H
#define TENWEFT_LLM_H

#include "tokenizer.h"

/* ---- Loading ----
 *
 * Close the model even if it failed. Its jobs then fail with the same cause. */

typedef struct tnw_llm tnw_llm;

/* Called as the bytes of the weights arrive. It must not use the model. */
typedef void (*tnw_llm_progress)(uint64_t loaded, uint64_t total, void *user);

/* Start from TNW_LLM_OPTIONS_INIT. */
typedef struct tnw_llm_options {
    /* TNW_Q8_0 or TNW_Q4_0 quantises float matrices as they load. TNW_NO_DTYPE keeps the file's. */
    tnw_dtype quantize;
    /* The most tokens of a prompt and its answer. 0 is 4096, or what the model was trained for if
     * that is less. */
    int64_t context_length;
    tnw_llm_progress progress; /* or NULL */
    void *user;
} tnw_llm_options;
#define TNW_LLM_OPTIONS_INIT {TNW_NO_DTYPE, 0, NULL, NULL}

/* From the UTF-8 path of a GGUF file, any shard of a split one, or a folder. */
TNW_API tnw_llm *tnw_llm_load(tnw_context *ctx, const char *path, const tnw_llm_options *options);

/* From a whole GGUF file. The bytes are not kept. */
TNW_API tnw_llm *tnw_llm_load_memory(tnw_context *ctx, const void *data, size_t bytes,
                                     const tnw_llm_options *options);

/* From bytes that the caller brings, in pieces of any sizes:
 *
 *     tnw_llm *model = tnw_llm_begin(ctx, name, NULL);
 *     for (const tnw_llm_range *range; (range = tnw_llm_wanted(model));)
 *         if (range->bytes == 0)
 *             tnw_llm_set_size(model, ... that file's size, or -1 if there is no such file ...);
 *         else
 *             tnw_llm_write(model, ... the range's first bytes, or all of them ...);
 *
 * `name` is a GGUF file's, from which those of its other shards follow; or NULL for a folder. The
 * first failure sticks. */
typedef struct tnw_llm_range {
    const char *file; /* a name in the model's folder, with no folder in it */
    uint64_t offset, bytes;
} tnw_llm_range;
TNW_API tnw_llm *tnw_llm_begin(tnw_context *ctx, const char *name, const tnw_llm_options *options);
TNW_API const tnw_llm_range *tnw_llm_wanted(tnw_llm *model); /* NULL once whole, or failed */
TNW_API tnw_status tnw_llm_set_size(tnw_llm *model, int64_t bytes);
TNW_API tnw_status tnw_llm_write(tnw_llm *model, const void *data, size_t bytes);

/* NULL is allowed. Jobs that were started can still run. */
TNW_API void tnw_llm_close(tnw_llm *model);

/* Of loading. */
TNW_API tnw_status tnw_llm_status(const tnw_llm *model);
TNW_API const char *tnw_llm_error(const tnw_llm *model); /* NULL if none */

/* ---- What a model is ---- */

/* In a job's options, this leaves a number to the model's files. */
#define TNW_LLM_DEFAULT (-1)

/* How a token is drawn. These apply in order, each to what the one before it left. */
typedef struct tnw_llm_sampling {
    double repetition_penalty; /* above 1, tokens that the text has get less likely; 1 is none */
    double temperature;        /* 0 takes the likeliest token */
    int64_t top_k;             /* keeps so many of the likeliest; 0 keeps all */
    double top_p;              /* keeps the fewest that have this share; 1 keeps all */
    double min_p;              /* keeps those with this share of the likeliest's chance */
} tnw_llm_sampling;

typedef struct tnw_llm_info {
    const char *architecture;
    const char *chat_format; /* NULL if the model's is not known */
    int64_t vocab_size;      /* the number of logits, which may be more than the tokenizer has */
    int64_t context_length, trained_context_length;
    uint64_t bytes, bytes_loaded; /* of the weights, as the files store them */
    tnw_llm_sampling sampling;    /* what the files ask for; greedy if they are silent */
    int end_token_count;
    const int32_t *end_tokens;
} tnw_llm_info;

/* A report that the model owns; never NULL. Until the model is whole, it has only the bytes, which
 * are 0 until the headers are read. */
TNW_API const tnw_llm_info *tnw_llm_describe(const tnw_llm *model);

/* The model owns it. NULL until the model is whole. */
TNW_API const tnw_tokenizer *tnw_llm_tokenizer(const tnw_llm *model);

/* f32 [count, vocab_size]: row i has the logits of the token that follows ids[0] to ids[i]. The
 * work is queued, as by tnw_eval. */
TNW_API tnw_tensor *tnw_llm_logits(tnw_llm *model, const int32_t *ids, int64_t count);

/* ---- Starting a job ----
 *
 * A job writes one text. Starting it copies all its arguments, and runs nothing. The model has one
 * KV cache, and a job runs only the tokens that follow what its text shares with that cache. So
 * give each turn of a chat all the messages. Jobs may take turns, at the cost of those tokens. */

typedef struct tnw_llm_job tnw_llm_job;

enum { TNW_LLM_MOST_LOGPROBS = 64 };

/* Start from TNW_LLM_JOB_OPTIONS_INIT. */
typedef struct tnw_llm_job_options {
    int64_t max_tokens; /* TNW_LLM_DEFAULT is no limit but the context */
    /* Where the files ask for no draws, top_k, top_p or min_p makes the default temperature 1. */
    tnw_llm_sampling sampling;
    bool has_seed; /* without one, each job draws differently */
    uint64_t seed;
    int stop_count;
    const char *const *stops; /* the answer ends before the first of these UTF-8 strings */
    bool ignore_end;          /* end tokens do not end the text */
    bool logprobs;            /* pieces get a log-probability */
    int top_logprobs;         /* and so many of the likeliest tokens; this implies `logprobs` */

    /* The rest are for chats alone. */
    const char *format; /* a chat format's name, in place of the model's own */
    bool thinking;      /* false asks a model that reasons to answer at once */
    int date;           /* such as 20250131, for formats that state it; 0 is today */
} tnw_llm_job_options;
#define TNW_LLM_JOB_OPTIONS_INIT                                                                   \
    {-1, {-1, -1, -1, -1, -1}, false, 0, 0, NULL, false, false, 0, NULL, true, 0}

typedef struct tnw_llm_message {
    const char *role;    /* "system", "user" or "assistant" */
    const char *content; /* UTF-8. It never becomes a control token. */
    size_t length;       /* 0 if the content ends at its NUL */
} tnw_llm_message;

/* The assistant's answer to the messages. */
TNW_API tnw_llm_job *tnw_llm_chat(tnw_llm *model, const tnw_llm_message *messages, int count,
                                  const tnw_llm_job_options *options);

/* Goes on from a text, which may spell out control tokens. It gets the model's BOS, if it lacks it.
 * As in a message, `length` is 0 if the text ends at its NUL. */
TNW_API tnw_llm_job *tnw_llm_generate(tnw_llm *model, const char *prompt, size_t length,
                                      const tnw_llm_job_options *options);

/* Goes on from exactly these tokens. */
TNW_API tnw_llm_job *tnw_llm_generate_ids(tnw_llm *model, const int32_t *ids, int64_t count,
                                          const tnw_llm_job_options *options);

/* ---- Running a job ---- */

/* What one token adds. Both texts are whole characters, and end in a NUL. They are often empty:
 * the start of a character or of a stop string waits for a later piece. */
typedef struct tnw_llm_piece {
    const char *text;
    size_t length;
    const char *reasoning; /* in a chat, what the model writes before its answer */
    size_t reasoning_length;
    int32_t token;
    /* If asked for: the model's own natural logarithms, before masks and sampling options. */
    float logprob;
    int top_count;
    const int32_t *top_tokens; /* the likeliest first */
    const float *top_logprobs;
} tnw_llm_piece;

/* Waits for the next token. The piece lasts until the next call on the job. NULL once the job has
 * ended, or has failed; an interrupt is a failure, after which the model is as good as before. */
TNW_API const tnw_llm_piece *tnw_llm_next(tnw_llm_job *job);

/* For callers that cannot block. Once this gives NULL, tnw_llm_next does not wait:
 *
 *     for (tnw_future *pause; (pause = tnw_llm_step(job));)
 *         ... wait until it completes ...
 *     piece = tnw_llm_next(job);
 *
 * The job owns the futures. */
TNW_API tnw_future *tnw_llm_step(tnw_llm_job *job);

/* Limits the next piece's token to those that are true in `allowed`, which has one for each of the
 * vocabulary, and is copied. Call it before that piece's first step. A failure ends the job. */
TNW_API tnw_status tnw_llm_allow(tnw_llm_job *job, const bool *allowed, int64_t count);

typedef enum tnw_llm_end {
    TNW_LLM_END_NONE = 0,    /* it has not ended */
    TNW_LLM_END_TOKEN = 1,   /* the model wrote an end token */
    TNW_LLM_END_STOP = 2,    /* or a stop string */
    TNW_LLM_END_LENGTH = 3,  /* max_tokens */
    TNW_LLM_END_CONTEXT = 4, /* the context is full. A prompt that does not fit is an error. */
    TNW_LLM_END_ERROR = 5
} tnw_llm_end;

typedef struct tnw_llm_report {
    tnw_llm_end end; /* set along with the last piece */
    tnw_status status;
    const char *error; /* NULL if none */
    int64_t prompt_tokens;
    int64_t reused_tokens; /* those of the prompt that the cache had, once the job has run */
    int64_t new_tokens;    /* with the end token */
    const int32_t *tokens; /* the prompt's, then the new ones */
    int stop;              /* which stop string ended it, or -1 */
    uint64_t seed;
    tnw_llm_sampling sampling; /* with the defaults filled in */
} tnw_llm_report;

/* The job owns it, and keeps it up to date. */
TNW_API const tnw_llm_report *tnw_llm_job_report(const tnw_llm_job *job);

/* Frees the job, at any point, and gives its status. A failure's message is then in tnw_last_error.
 * NULL is allowed. */
TNW_API tnw_status tnw_llm_finish(tnw_llm_job *job);

#endif
