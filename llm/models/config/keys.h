/* A configuration as a flat table, whatever its file. A member of a JSON object is "outer.inner".
 *
 * The first failure sticks. A reader that fails gives some value in its range, so that callers
 * check once, at the end. */
#ifndef LLM_MODELS_CONFIG_KEYS_H
#define LLM_MODELS_CONFIG_KEYS_H

#include "base/map.h"
#include "base/memory.h"
#include "llm/models/config/config.h"

#include <math.h>

enum { LLM_KEY_BYTES = 160 };
#define LLM_NO_DEFAULT (-1)

typedef struct llm_value {
    double number; /* a bool is 0 or 1. NaN if it is no number */
    const char *text;
} llm_value;

typedef struct llm_key {
    const char *name;
    enum { LLM_KEY_NULL, LLM_KEY_SCALAR, LLM_KEY_LIST, LLM_KEY_OBJECT } kind;
    int64_t count; /* a list that is longer than any of use is cut */
    llm_value *values;
    bool was_read;
} llm_key;

/* Zero but for `failure` is empty. */
typedef struct llm_keys {
    twi_error *failure;
    bool failed;
    const char *prefix;        /* goes before each name that is looked up, unless NULL */
    struct llm_keys *defaults; /* asked, without the prefix, for a key that is absent */
    char name[LLM_KEY_BYTES];  /* the last one looked up */
    TWI_VECTOR(llm_key *) all;
    twi_map by_name;
    twi_arena arena;
} llm_keys;

/* Takes the keys that start with the prefix. */
void llm_keys_add_metadata(llm_keys *keys, const tnw_file *file);
void llm_keys_add_json(llm_keys *keys, const char *text, size_t length);
void llm_keys_free(llm_keys *keys);

void llm_keys_fail(llm_keys *keys, tnw_status code, const char *format, ...) TWI_PRINTF(3, 4);

/* NULL if it is absent or null. */
const llm_key *llm_keys_find(llm_keys *keys, const char *name);

/* A list of equal numbers, one for each layer, counts as one number. */
double llm_keys_number(llm_keys *keys, const char *name, double fallback, double least,
                       double most);
int64_t llm_keys_integer(llm_keys *keys, const char *name, int64_t fallback, int least, int most);
bool llm_keys_flag(llm_keys *keys, const char *name, bool fallback);
const char *llm_keys_text(llm_keys *keys, const char *name, const char *fallback);

/* NULL if it is absent, or is not a list of from `least` to `most` values. */
const llm_value *llm_keys_list(llm_keys *keys, const char *name, int64_t least, int64_t most);

/* A key whose feature is missing here, and the value that turns it off. NAN if none does. */
typedef struct llm_refusal {
    const char *name;
    double neutral;
    const char *feature;
} llm_refusal;

void llm_keys_refuse(llm_keys *keys, const llm_refusal *refusals, size_t count);

/* Refuses any key that starts so and that nobody has looked up. */
void llm_keys_refuse_unread(llm_keys *keys, const char *start);

/* Reads the three sizes of the heads, under the names that the file has for them. */
void llm_keys_heads(llm_keys *keys, llm_config *config, const char *heads, const char *kv_heads,
                    const char *depth);

#endif
