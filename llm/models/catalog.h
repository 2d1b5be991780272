/* The tensors of all a model's files, by name. */
#ifndef LLM_MODELS_CATALOG_H
#define LLM_MODELS_CATALOG_H

#include "base/map.h"
#include "llm/models/model.h"

typedef struct llm_entry {
    const tnw_file_tensor *tensor;
    int file;
    bool used;
} llm_entry;

/* Zero is empty. */
typedef struct llm_catalog {
    llm_entry *entries;
    size_t count;
    twi_map by_name;
} llm_catalog;

/* Checks that the files are of the right format, and that no shard is missing. For GGUF, `*first`
 * becomes the file that has the metadata. */
bool llm_check_source(const llm_source *source, const tnw_file **first, twi_error *failure);

/* Free the catalog even after a failure. */
bool llm_catalog_fill(llm_catalog *catalog, const llm_source *source, twi_error *failure);
void llm_catalog_free(llm_catalog *catalog);

llm_entry *llm_catalog_find(const llm_catalog *catalog, const char *name);

/* The first tensor that is not used, and is not known to be of no use; or NULL. */
const tnw_file_tensor *llm_catalog_surplus(const llm_catalog *catalog);

#endif
