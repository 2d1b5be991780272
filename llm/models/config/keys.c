#include "llm/models/config/keys.h"

#include "base/json/reader.h"
#include "base/strings/quote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LIST = LLM_MOST_LAYERS + 1 };

void llm_keys_fail(llm_keys *keys, tnw_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!keys->failed)
        twi_vfail(keys->failure, code, format, args);
    va_end(args);
    keys->failed = true;
}

void llm_keys_free(llm_keys *keys) {
    free((void *)keys->all.items);
    twi_map_free(&keys->by_name);
    twi_arena_free(&keys->arena);
}

/* ---- Filling the table ---- */

/* Of two keys with one name, the later counts, as in Python. */
static tnw_status add(llm_keys *keys, llm_key model) {
    size_t length = strlen(model.name), bytes = (size_t)model.count * sizeof(llm_value);
    llm_key *key = twi_arena_alloc(&keys->arena, sizeof *key + bytes);
    model.name = twi_arena_string(&keys->arena, model.name, length);
    llm_key *earlier = model.name ? twi_map_get(&keys->by_name, model.name, length) : NULL;
    if (!key || !model.name || !TWI_PUSH(keys->all, key) ||
        !twi_map_put(&keys->by_name, model.name, length, key))
        return twi_out_of_memory(keys->failure);
    if (earlier)
        earlier->was_read = true;
    *key = model;
    key->values = memcpy(key + 1, model.values, bytes);
    return TNW_OK;
}

void llm_keys_add_metadata(llm_keys *keys, const tnw_file *file) {
    llm_value values[LONGEST_LIST];
    for (int i = 0; i < tnw_file_metadata_count(file) && !keys->failed; i++) {
        const tnw_metadata *entry = tnw_file_metadata_at(file, i);
        if (strncmp(entry->key, keys->prefix, strlen(keys->prefix)) != 0)
            continue;
        llm_key key = {entry->key, entry->is_array ? LLM_KEY_LIST : LLM_KEY_SCALAR,
                       twi_min(entry->count, LONGEST_LIST), values};
        for (int64_t j = 0; j < key.count; j++) {
            values[j] = (llm_value){NAN, tnw_metadata_string(entry, j, NULL)};
            tnw_metadata_number(entry, j, &values[j].number);
        }
        keys->failed = add(keys, key) != TNW_OK;
    }
}

typedef struct walk {
    llm_keys *keys;
    char path[LLM_KEY_BYTES];
    int64_t count;
    llm_value values[LONGEST_LIST];
} walk;

static tnw_status read_value(twi_json *json, void *user) {
    walk *w = user;
    if (w->count == LONGEST_LIST)
        return twi_json_skip(json);
    llm_value *value = &w->values[w->count++];
    *value = (llm_value){NAN};
    char first = twi_scan_peek(&json->scanner);
    if (first == '"') {
        TWI_TRY(twi_json_string(json));
        const twi_text *s = &json->string;
        value->text = twi_arena_string(&w->keys->arena, s->length ? s->chars : "", s->length);
        return value->text ? TNW_OK : twi_out_of_memory(w->keys->failure);
    }
    if (first == 't' || first == 'f') {
        bool truth;
        TWI_TRY(twi_json_bool(json, &truth));
        value->number = truth;
        return TNW_OK;
    }
    bool is_number = first == '-' || (first >= '0' && first <= '9');
    return is_number ? twi_json_number(json, &value->number) : twi_json_skip(json);
}

static tnw_status read_member(twi_json *json, void *user) {
    walk *w = user;
    size_t outer = strlen(w->path);
    if (!json->string.length || outer + json->string.length + 2 > sizeof w->path)
        return twi_json_skip(json);
    snprintf(w->path + outer, sizeof w->path - outer, "%s%s", outer ? "." : "", json->string.chars);
    llm_key key = {w->path, LLM_KEY_NULL, .values = w->values};
    char first = twi_scan_peek(&json->scanner);
    w->count = 0;
    if (first == '{') {
        key.kind = LLM_KEY_OBJECT;
        TWI_TRY(twi_json_object(json, read_member, w));
    } else if (!twi_json_accept_null(json)) {
        key.kind = first == '[' ? LLM_KEY_LIST : LLM_KEY_SCALAR;
        TWI_TRY(first == '[' ? twi_json_array(json, read_value, w) : read_value(json, w));
        key.count = w->count;
    }
    TWI_TRY(add(w->keys, key));
    w->path[outer] = '\0';
    return TNW_OK;
}

void llm_keys_add_json(llm_keys *keys, const char *text, size_t length) {
    if (keys->failed)
        return;
    size_t mark = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    twi_json json = {twi_scan_text(text + mark, length - mark, "config.json", keys->failure)};
    walk w = {keys};
    keys->failed = twi_json_finish(&json, twi_json_object(&json, read_member, &w)) != TNW_OK;
}

/* ---- Reading it ---- */

const llm_key *llm_keys_find(llm_keys *keys, const char *name) {
    snprintf(keys->name, sizeof keys->name, "%s%s", keys->prefix ? keys->prefix : "", name);
    llm_key *key = twi_map_get(&keys->by_name, keys->name, strlen(keys->name));
    if (!key && keys->defaults)
        key = twi_map_get(&keys->defaults->by_name, name, strlen(name));
    if (key)
        key->was_read = true;
    return key && key->kind != LLM_KEY_NULL ? key : NULL;
}

static bool is_one_number(const llm_key *key) {
    bool same = key->count > 0 && !key->values[0].text;
    for (int64_t i = 1; i < key->count; i++)
        same &= key->values[i].number == key->values[0].number;
    return same;
}

static double read_number(llm_keys *keys, const char *name, double fallback, double least,
                          double most, bool whole) {
    const llm_key *key = llm_keys_find(keys, name);
    double value = key && key->count ? key->values[0].number : fallback;
    if (!key && fallback == LLM_NO_DEFAULT)
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "the metadata has no %s", keys->name);
    else if (key && (!is_one_number(key) || (whole && value != floor(value))))
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is not one %s", keys->name,
                      whole ? "integer" : "number");
    else if (!(value >= least && value <= most))
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is %.10g, not from %.10g to %.10g", keys->name,
                      value, least, most);
    else
        return value;
    return least;
}

double llm_keys_number(llm_keys *keys, const char *name, double fallback, double least,
                       double most) {
    return read_number(keys, name, fallback, least, most, false);
}

int64_t llm_keys_integer(llm_keys *keys, const char *name, int64_t fallback, int least, int most) {
    return (int64_t)read_number(keys, name, (double)fallback, least, most, true);
}

bool llm_keys_flag(llm_keys *keys, const char *name, bool fallback) {
    return llm_keys_integer(keys, name, fallback, 0, 1);
}

const char *llm_keys_text(llm_keys *keys, const char *name, const char *fallback) {
    const llm_key *key = llm_keys_find(keys, name);
    if (key && key->kind == LLM_KEY_SCALAR && key->values[0].text)
        return key->values[0].text;
    if (key)
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is not a string", keys->name);
    return fallback;
}

const llm_value *llm_keys_list(llm_keys *keys, const char *name, int64_t least, int64_t most) {
    const llm_key *key = llm_keys_find(keys, name);
    if (key && key->kind == LLM_KEY_LIST && key->count >= least && key->count <= most)
        return key->values;
    if (key)
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is not a list of %lld", keys->name,
                      (long long)least);
    return NULL;
}

void llm_keys_refuse(llm_keys *keys, const llm_refusal *refusals, size_t count) {
    for (const llm_refusal *r = refusals; r < refusals + count; r++) {
        const llm_key *key = llm_keys_find(keys, r->name);
        if (key && !(is_one_number(key) && key->values[0].number == r->neutral))
            llm_keys_fail(keys, TNW_ERROR_UNSUPPORTED, "%s is set: %s are not supported",
                          keys->name, r->feature);
    }
}

void llm_keys_refuse_unread(llm_keys *keys, const char *start) {
    llm_keys_find(keys, start);
    for (size_t i = 0; i < keys->all.count; i++) {
        const llm_key *key = keys->all.items[i];
        if (!key->was_read && key->kind != LLM_KEY_NULL &&
            strncmp(key->name, keys->name, strlen(keys->name)) == 0)
            llm_keys_fail(keys, TNW_ERROR_UNSUPPORTED, "the key %s is not supported",
                          twi_quote(key->name).text);
    }
}

void llm_keys_heads(llm_keys *keys, llm_config *config, const char *heads, const char *kv_heads,
                    const char *depth) {
    llm_config *c = config;
    c->heads = llm_keys_integer(keys, heads, LLM_NO_DEFAULT, 1, LLM_MOST_HEADS);
    c->kv_heads = llm_keys_integer(keys, kv_heads, c->heads, 1, LLM_MOST_HEADS);
    if (c->heads % c->kv_heads)
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is %lld, which does not divide the %lld heads",
                      keys->name, (long long)c->kv_heads, (long long)c->heads);
    c->depth = llm_keys_integer(keys, depth, c->width / c->heads, 2, LLM_MOST_DEPTH);
    if (c->depth % 2)
        llm_keys_fail(keys, TNW_ERROR_FORMAT, "%s is %lld, which is odd", keys->name,
                      (long long)c->depth);
}
