/* A queue of tensors to upload, each joined from the rows of some tensors of a file. */
#ifndef LLM_MODELS_LOADER_H
#define LLM_MODELS_LOADER_H

#include "llm/models/model.h"

typedef struct llm_load {
    tnw_tensor **target; /* is set once the last part has come; the loader owns the tensor */
    const tnw_file_tensor *parts[LLM_MOST_PARTS];
    bool interleaved[LLM_MOST_PARTS];
    int part_count;
} llm_load;

typedef struct llm_loader {
    tnw_context *ctx;
    const llm_config *config;
    /* Where the next byte goes. */
    int load, part;
    uint64_t byte;
    tnw_upload *upload;
    char *head; /* room for a head's rows, while a part is interleaved */

    int count;
    llm_load loads[];
} llm_loader;

/* NULL if there is no memory. */
llm_loader *llm_loader_new(tnw_context *ctx, const llm_config *config, int most_loads);
void llm_loader_free(llm_loader *loader);

/* Parts for one target follow each other, and agree in all but their number of rows.
 *
 * In an `interleaved` part, the rotary pairs of a head are neighbouring rows. They load as the
 * head's two halves, which kernels turn several times as fast. A query's product with a key is the
 * same in any order that they share. */
void llm_loader_add(llm_loader *loader, tnw_tensor **target, const tnw_file_tensor *part,
                    bool interleaved);
bool llm_loader_has(const llm_loader *loader, const tnw_file_tensor *part);

/* As llm_model_wanted and llm_model_feed. */
uint64_t llm_loader_wanted(const llm_loader *loader, uint64_t *offset);
bool llm_loader_feed(llm_loader *loader, const void *data, size_t bytes, twi_error *failure);

#endif
