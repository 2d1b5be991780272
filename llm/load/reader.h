/* Finds a model's files, and gathers all of them but the weights: a folder's JSON, and the headers.
 * It opens nothing itself, but names each range that it wants. */
#ifndef LLM_LOAD_READER_H
#define LLM_LOAD_READER_H

#include "base/memory.h"
#include "base/text.h"

#include <tenweft/tenweft.h>

enum { LLM_MOST_SHARDS = 1024, LLM_MOST_TEXT_BYTES = 256 << 20 };

typedef enum llm_text_file {
    LLM_FILE_CONFIG,
    LLM_FILE_TOKENIZER,
    LLM_FILE_TOKENIZER_CONFIG,
    LLM_FILE_SPECIAL_TOKENS,
    LLM_FILE_GENERATION_CONFIG,
    LLM_FILE_TEMPLATE_JINJA,
    LLM_FILE_TEMPLATE_JSON,
    LLM_FILE_INDEX,
    LLM_TEXT_FILE_COUNT
} llm_text_file;

typedef struct llm_input {
    const char *name;
    bool is_sized;
    uint64_t size;
    char *data; /* its first bytes; NULL if it is missing. A text has a NUL after it, and no BOM. */
    size_t held, wanted;
    tnw_file *header; /* of a shard */
} llm_input;

typedef struct llm_reader {
    bool is_folder;
    llm_input texts[LLM_TEXT_FILE_COUNT];
    TWI_VECTOR(llm_input) shards;
    twi_arena names;
    llm_input *current; /* what is being read; NULL once all is there */
    tnw_llm_range range;
} llm_reader;

/* `name` is as in tnw_llm_begin. NULL if there is no memory. */
llm_reader *llm_reader_new(const char *name);
void llm_reader_free(llm_reader *reader); /* NULL is allowed */

/* These answer `range`, while there is a current input, and set the next. */
bool llm_reader_set_size(llm_reader *reader, int64_t bytes, twi_error *failure);
bool llm_reader_write(llm_reader *reader, const void *data, size_t bytes, twi_error *failure);

/* Frees the texts, once they have been used. */
void llm_reader_drop_texts(llm_reader *reader);

/* ---- shards.c ---- */

/* Appends a shard that has not been read. */
bool llm_add_shard(llm_reader *reader, const char *name, size_t length, twi_error *failure);

/* Appends the files that a folder's index names. */
bool llm_add_indexed_shards(llm_reader *reader, twi_error *failure);

/* If the only shard is part of a split GGUF file, puts the others around it. */
bool llm_add_split_shards(llm_reader *reader, twi_error *failure);

#endif
