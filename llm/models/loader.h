/* Turns ranges of files into tensors, in the order of the files. */
#ifndef LLM_MODELS_LOADER_H
#define LLM_MODELS_LOADER_H

#include "base/memory.h"
#include "llm/models/model.h"

/* A tensor that is filled from parts. A matrix goes straight to the device. A vector is gathered on
 * the host, in f32. */
typedef struct llm_target {
    tnw_tensor *
        *tensor; /* is set once the last part has come; NULL to leave a vector on the host */
    tnw_dtype dtype;
    int64_t rows, columns; /* a vector has no columns */
    double *excess;        /* of a norm, or NULL */
    float offset;          /* is added to a vector's elements */

    int parts_left;
    tnw_upload *upload;
    float *values;
} llm_target;

/* Some rows of a file's tensor, or some elements of its vector. */
typedef struct llm_part {
    const char *name;
    llm_range range;
    tnw_dtype dtype;
    int64_t rows;
    bool is_turned; /* the rows are heads of queries or of keys */
    llm_target *target;
    int64_t first_row; /* in the target */
    int64_t copies;    /* of a vector, one after another */
} llm_part;

typedef struct llm_loader {
    tnw_context *ctx;
    twi_arena arena;
    TWI_VECTOR(llm_target *) targets;
    TWI_VECTOR(llm_part) parts;
    /* A query's product with a key is the same in any order of elements that they share. So each
     * head is sorted into two halves that turn with each other, whatever part of it turns. */
    int64_t depth;
    bool reorders;
    uint16_t order[LLM_MOST_DEPTH]; /* each row's place in the file */
    /* GGUF's divisors of the rotary frequencies, or NULL. */
    const llm_target *divisors[LLM_ROTARY_KINDS];

    /* Where the next byte goes. */
    size_t part;
    uint64_t byte;
    char *held;     /* a row or a head, while a part cannot go as it is */
    float *widened; /* a row, while a part is quantised */
} llm_loader;

/* NULL if there is no memory. The loader owns the tensors that it makes. */
llm_loader *llm_loader_new(tnw_context *ctx, const llm_config *config);
void llm_loader_free(llm_loader *loader);

/* Both fail only for want of memory. A target's rows may grow until loading starts. */
llm_target *llm_loader_add_target(llm_loader *loader, llm_target target);
bool llm_loader_add_part(llm_loader *loader, llm_part part);

/* Call it once, after the last part is added. */
void llm_loader_start(llm_loader *loader);

/* As llm_model_wanted and llm_model_feed. */
llm_range llm_loader_wanted(const llm_loader *loader);
bool llm_loader_feed(llm_loader *loader, const void *data, size_t bytes, twi_error *failure);

#endif
