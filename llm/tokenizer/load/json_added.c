/* The added tokens of tokenizer.json, and those that transformers adds from the other two files. */
#include "llm/tokenizer/load/tree.h"

static llm_slice content_of(llm_tree_reader *r, const llm_node *token) {
    return token->kind == LLM_NODE_STRING ? token->text : llm_read_string(r, token, "content", "");
}

static int flags_of(llm_tree_reader *r, const llm_node *token, bool special) {
    special |= llm_read_flag(r, token, "special", false);
    return (special ? LLM_CONTROL : 0) |
           (llm_read_flag(r, token, "normalized", !special) ? LLM_NORMALIZED : 0) |
           (llm_read_flag(r, token, "lstrip", false) ? LLM_LSTRIP : 0) |
           (llm_read_flag(r, token, "rstrip", false) ? LLM_RSTRIP : 0) |
           (llm_read_flag(r, token, "single_word", false) ? LLM_SINGLE_WORD : 0);
}

/* One that the vocabulary has keeps its id. Another takes the id that it asks for, or the next. */
static bool add_token(llm_tree_reader *r, const llm_node *token, int32_t wanted, bool special) {
    llm_tokenizer *t = r->tokenizer;
    llm_slice name = content_of(r, token);
    if (!name.start)
        return true;
    int32_t id = llm_find_token(t, name);
    if (id == LLM_NO_TOKEN) {
        id = wanted < 0 || llm_token_flags(t, wanted) ? (int32_t)t->tokens.count : wanted;
        if (!llm_set_token(r->builder, id, name, 0, 0))
            return false;
    }
    return llm_mark_added(r->builder, id, flags_of(r, token, special));
}

static int32_t id_in_key(llm_slice key) {
    int32_t id = 0;
    for (const char *at = key.start; at != key.end; at++) {
        if (*at < '0' || *at > '9' || id > LLM_LARGEST_VOCABULARY)
            return LLM_NO_TOKEN;
        id = id * 10 + (*at - '0');
    }
    return id;
}

/* A token that the configuration names is special, and added if it was not. */
static bool add_named(llm_tree_reader *r, const llm_node *token, int32_t *id) {
    llm_slice name = token ? content_of(r, token) : llm_string("");
    if (!name.start)
        return true;
    if (!(llm_token_flags(r->tokenizer, llm_find_token(r->tokenizer, name)) & LLM_ADDED) &&
        !add_token(r, token, LLM_NO_TOKEN, true))
        return false;
    *id = llm_find_token(r->tokenizer, name);
    return true;
}

/* special_tokens_map.json counts only beside an older tokenizer_config.json, and then goes first.
 */
static const llm_node *setting(const llm_tree_reader *r, const char *key) {
    const llm_node *node = llm_member(r->special_tokens, key);
    return node && !llm_member(r->config, "added_tokens_decoder") ? node
                                                                  : llm_member(r->config, key);
}

/* transformers has the usual names in its classes, so files often leave them out. */
static int32_t find_usual(const llm_tokenizer *t, const char *name, const char *other) {
    int32_t id = llm_trie_find(&t->added, name, strlen(name));
    return id != LLM_NO_TOKEN ? id : llm_trie_find(&t->added, other, strlen(other));
}

static bool load_named_tokens(llm_tree_reader *r) {
    llm_tokenizer *t = r->tokenizer;
    int32_t other;
    t->info.bos = find_usual(t, "<s>", "<bos>");
    t->info.eos = find_usual(t, "</s>", "<|endoftext|>");
    t->info.pad = find_usual(t, "<pad>", "[PAD]");
    t->info.unknown = t->model.unknown;
    const struct {
        const char *key;
        int32_t *id;
    } named[] = {{"bos_token", &t->info.bos},     {"eos_token", &t->info.eos},
                 {"unk_token", &t->info.unknown}, {"sep_token", &other},
                 {"pad_token", &t->info.pad},     {"cls_token", &other},
                 {"mask_token", &other}};
    for (size_t i = 0; i < TWI_COUNT(named); i++) {
        if (!add_named(r, setting(r, named[i].key), named[i].id))
            return false;
    }
    static const char *const lists[] = {"additional_special_tokens", "extra_special_tokens"};
    for (size_t i = 0; i < TWI_COUNT(lists); i++) {
        const llm_node *list = setting(r, lists[i]);
        for (const llm_node *token = list ? list->first : NULL; token; token = token->next) {
            if (!add_named(r, token, &other))
                return false;
        }
    }
    return true;
}

bool llm_load_added_tokens(llm_tree_reader *r) {
    for (const llm_node *token = llm_read_items(r, r->root, "added_tokens"); token;
         token = token->next) {
        if (!add_token(r, token, llm_read_count(r, token, "id", LLM_NO_TOKEN), false))
            return false;
    }
    const llm_node *by_id = llm_read_member(r, r->config, "added_tokens_decoder", LLM_NODE_OBJECT);
    for (const llm_node *token = by_id ? by_id->first : NULL; token; token = token->next) {
        if (!add_token(r, token, id_in_key(token->key), false))
            return false;
    }
    return load_named_tokens(r);
}
