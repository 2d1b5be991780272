/* An embedder is a tokenizer, a model, a pooling of its tokens, and modules that follow. */
#ifndef TASKS_EMBED_EMBEDDER_H
#define TASKS_EMBED_EMBEDDER_H

#include "tasks/config.h"
#include "tasks/task.h"

enum { EMBED_MOST_MODULES = 16, EMBED_LONGEST = 1 << 20, EMBED_WIDEST = 1 << 20 };

typedef enum embed_pooling {
    EMBED_CLS,
    EMBED_MAX,
    EMBED_MEAN,
    EMBED_MEAN_SQRT,
    EMBED_WEIGHTED_MEAN,
    EMBED_LAST,
    EMBED_POOLINGS
} embed_pooling;

typedef enum embed_input {
    EMBED_IDS,
    EMBED_MASK,
    EMBED_TYPES,
    EMBED_POSITIONS,
    EMBED_INPUTS
} embed_input;

/* Dense; or with no weight, Normalize. */
typedef struct embed_module {
    tnw_tensor *weight, *bias;
    tnw_tensor *(*activation)(tnw_tensor *x); /* or NULL */
} embed_module;

typedef struct embed_prompt {
    const char *name, *text;
} embed_prompt;

typedef struct embedder {
    tnw_task base;
    tnw_embedder_info info;
    tnw_tokenizer *tokenizer;

    tnw_onnx *model;
    const char *inputs[EMBED_INPUTS]; /* NULL for one that the model does not take */
    int output;
    int hidden;       /* the output's width */
    int fixed_length; /* of the inputs, or 0 */
    bool runs_alone;  /* each text needs a run of its own */

    embed_pooling poolings[EMBED_POOLINGS]; /* none if the model pools for itself */
    int pooling_count;
    bool skips_prompt;
    embed_module modules[EMBED_MOST_MODULES];
    int module_count;
    int kept_width; /* truncate_dim, or 0 */

    TWI_VECTOR(embed_prompt) prompts;
    const char *default_prompt;
    twi_arena arena;
} embedder;

extern const task_kind embed_kind;

/* ---- modules.c ---- */

/* Reads what sentence-transformers' files say. False if the folder has none. */
bool embed_read_modules(embedder *e, tnw_folder *folder);

/* ---- pool.c ---- */

/* From [rows, length, hidden]. Row i counts from token `first` up to `ends[i]`. */
tnw_tensor *embed_pool(const embedder *e, tnw_tensor *tokens, int first, const int32_t *ends);

/* From pooled vectors to the result. */
tnw_tensor *embed_apply_modules(const embedder *e, tnw_tensor *x, int dimensions);

#endif
