#include "llm/tokenizer/load/tree.h"

enum { MOST_NODES = 1 << 22 };

typedef struct parser {
    twi_arena *arena;
    llm_node **link; /* where the next node goes */
    bool has_keys;
    size_t *count;
} parser;

static tnw_status keep_string(twi_json *json, twi_arena *arena, llm_slice *out) {
    const char *copy = twi_arena_string(arena, json->string.chars, json->string.length);
    *out = llm_slice_of(copy, copy ? json->string.length : 0);
    return copy ? TNW_OK : twi_out_of_memory(json->scanner.error);
}

static tnw_status read_node(twi_json *json, void *user);

static tnw_status read_value(twi_json *json, const parser *p, llm_node *node) {
    char first = twi_scan_peek(&json->scanner);
    parser children = {p->arena, &node->first, first == '{', p->count};
    if (first == '{' || first == '[') {
        node->kind = first == '{' ? LLM_NODE_OBJECT : LLM_NODE_ARRAY;
        if (json->depth != 2 || !llm_is_one_of(node->key, "vocab merges"))
            return (first == '{' ? twi_json_object : twi_json_array)(json, read_node, &children);
        node->kind = LLM_NODE_UNREAD;
        node->text.start = json->scanner.at;
        TWI_TRY(twi_json_skip(json));
        node->text.end = json->scanner.at;
    } else if (first == '"') {
        node->kind = LLM_NODE_STRING;
        TWI_TRY(twi_json_string(json));
        return keep_string(json, p->arena, &node->text);
    } else if (first == 't' || first == 'f') {
        bool value;
        TWI_TRY(twi_json_bool(json, &value));
        node->kind = LLM_NODE_BOOL;
        node->number = value;
    } else if (!twi_json_accept_null(json)) {
        node->kind = LLM_NODE_NUMBER;
        return twi_json_number(json, &node->number);
    }
    return TNW_OK;
}

static tnw_status read_node(twi_json *json, void *user) {
    parser *p = user;
    if (++*p->count > MOST_NODES)
        return twi_fail(json->scanner.error, TNW_ERROR_UNSUPPORTED, "%s has over %d values",
                        json->scanner.subject, MOST_NODES);
    llm_node *node = twi_arena_alloc(p->arena, sizeof *node);
    if (!node)
        return twi_out_of_memory(json->scanner.error);
    *p->link = node;
    p->link = &node->next;
    if (p->has_keys)
        TWI_TRY(keep_string(json, p->arena, &node->key));
    return read_value(json, p, node);
}

const llm_node *llm_parse_tree(const char *text, size_t length, const char *name, twi_arena *arena,
                               twi_error *error) {
    static const llm_node empty = {.kind = LLM_NODE_OBJECT};
    if (!text)
        return &empty;
    twi_json json = {.scanner = twi_scan_text(text, length, name, error)};
    twi_scan_accept(&json.scanner, "\xEF\xBB\xBF");
    llm_node *root = NULL;
    size_t count = 0;
    tnw_status status = twi_scan_peek(&json.scanner) == '{'
                            ? read_node(&json, &(parser){arena, &root, false, &count})
                            : twi_scan_fail(&json.scanner, "an object");
    return twi_json_finish(&json, status) == TNW_OK ? root : NULL;
}

/* Of two members with one key, the last counts, as in Python. */
const llm_node *llm_member(const llm_node *object, const char *key) {
    const llm_node *found = NULL;
    for (const llm_node *node = object ? object->first : NULL; node; node = node->next) {
        if (llm_equals(node->key, key))
            found = node->kind == LLM_NODE_NULL ? NULL : node;
    }
    return found;
}

bool llm_refuse_member(llm_tree_reader *r, const char *key, const char *fault) {
    r->failed = true;
    return twi_reject(r->builder->error, TNW_ERROR_FORMAT, "the tokenizer's \"%s\" %s", key, fault);
}

bool llm_refuse_type(llm_tree_reader *r, const char *noun, const llm_node *node) {
    llm_slice type = llm_read_string(r, node, "type", "");
    r->failed = true;
    return llm_refuse_named(r->builder, TNW_ERROR_UNSUPPORTED, noun, type, "is not supported");
}

const llm_node *llm_read_member(llm_tree_reader *r, const llm_node *object, const char *key,
                                llm_node_kind kind) {
    static const char *const faults[] = {
        [LLM_NODE_BOOL] = "is not true or false", [LLM_NODE_NUMBER] = "is not a number",
        [LLM_NODE_STRING] = "is not a string",    [LLM_NODE_ARRAY] = "is not an array",
        [LLM_NODE_OBJECT] = "is not an object",   [LLM_NODE_UNREAD] = "is not a list"};
    const llm_node *node = llm_member(object, key);
    if (!node || node->kind == kind)
        return node;
    llm_refuse_member(r, key, faults[kind]);
    return NULL;
}

const llm_node *llm_read_items(llm_tree_reader *r, const llm_node *object, const char *key) {
    const llm_node *node = llm_read_member(r, object, key, LLM_NODE_ARRAY);
    return node ? node->first : NULL;
}

bool llm_read_flag(llm_tree_reader *r, const llm_node *object, const char *key, bool missing) {
    const llm_node *node = llm_read_member(r, object, key, LLM_NODE_BOOL);
    return node ? node->number != 0 : missing;
}

bool llm_is_count(const llm_node *node) {
    return node && node->kind == LLM_NODE_NUMBER && node->number >= 0 &&
           node->number <= INT32_MAX && node->number == (int32_t)node->number;
}

int32_t llm_read_count(llm_tree_reader *r, const llm_node *object, const char *key,
                       int32_t missing) {
    const llm_node *node = llm_member(object, key);
    if (llm_is_count(node))
        return (int32_t)node->number;
    if (node)
        llm_refuse_member(r, key, "is not a count");
    return missing;
}

llm_slice llm_read_string(llm_tree_reader *r, const llm_node *object, const char *key,
                          const char *missing) {
    const llm_node *node = llm_read_member(r, object, key, LLM_NODE_STRING);
    return node ? node->text : llm_string(missing);
}

int llm_read_choice(llm_tree_reader *r, const llm_node *object, const char *key,
                    const char *const *choices) {
    llm_slice name = llm_read_string(r, object, key, choices[0]);
    for (int i = 0; choices[i]; i++) {
        if (llm_equals(name, choices[i]))
            return i;
    }
    r->failed = true;
    return llm_refuse_named(r->builder, TNW_ERROR_UNSUPPORTED, key, name, "is not supported");
}
