/* A tokenizer's JSON files as trees, since their keys come in any order. */
#ifndef LLM_TOKENIZER_LOAD_TREE_H
#define LLM_TOKENIZER_LOAD_TREE_H

#include "base/json/reader.h"
#include "llm/tokenizer/load/builder.h"

typedef enum llm_node_kind {
    LLM_NODE_NULL,
    LLM_NODE_BOOL,
    LLM_NODE_NUMBER,
    LLM_NODE_STRING,
    LLM_NODE_ARRAY,
    LLM_NODE_OBJECT,
    LLM_NODE_UNREAD /* "vocab" and "merges", which are large: `text` is their JSON */
} llm_node_kind;

typedef struct llm_node {
    llm_node_kind kind;
    llm_slice key, text;
    double number;
    struct llm_node *first, *next; /* its first child, and its parent's next */
} llm_node;

/* A file's object. NULL text gives an empty one. NULL on failure. */
const llm_node *llm_parse_tree(const char *text, size_t length, const char *name, twi_arena *arena,
                               twi_error *error);

/* NULL if the object is NULL or none, or if the member is missing or null. */
const llm_node *llm_member(const llm_node *object, const char *key);

/* Reads members. A member of the wrong kind counts as missing, and fails the reader for good. */
typedef struct llm_tree_reader {
    llm_builder *builder;
    llm_tokenizer *tokenizer;
    const llm_node *root, *config, *special_tokens;
    bool failed;
} llm_tree_reader;

const llm_node *llm_read_member(llm_tree_reader *reader, const llm_node *object, const char *key,
                                llm_node_kind kind);
const llm_node *llm_read_items(llm_tree_reader *reader, const llm_node *object, const char *key);
bool llm_read_flag(llm_tree_reader *reader, const llm_node *object, const char *key, bool missing);
int32_t llm_read_count(llm_tree_reader *reader, const llm_node *object, const char *key,
                       int32_t missing);
llm_slice llm_read_string(llm_tree_reader *reader, const llm_node *object, const char *key,
                          const char *missing);

/* The place of a string among the choices, which end in NULL. If it is missing, 0. */
int llm_read_choice(llm_tree_reader *reader, const llm_node *object, const char *key,
                    const char *const *choices);

/* Whether a node is a whole number from 0 to INT32_MAX. */
bool llm_is_count(const llm_node *node);

/* Both fail the reader. The second takes the node's "type" for its name. */
bool llm_refuse_member(llm_tree_reader *reader, const char *key, const char *fault);
bool llm_refuse_type(llm_tree_reader *reader, const char *noun, const llm_node *node);

/* ---- The parts of tokenizer.json ---- */

bool llm_load_word_model(llm_tree_reader *reader);
bool llm_load_added_tokens(llm_tree_reader *reader);
bool llm_load_steps(llm_tree_reader *reader); /* the normaliser and the pre-tokenizer */

llm_prepending llm_read_prepending(llm_tree_reader *reader, const llm_node *metaspace);

#endif
