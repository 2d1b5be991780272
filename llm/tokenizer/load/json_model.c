/* The "model" of tokenizer.json: its kind, its vocabulary and its merges. */
#include "llm/tokenizer/load/tree.h"

/* An entry of a large list, as it goes by. */
typedef struct entry {
    llm_builder *builder;
    twi_text first; /* its first string */
    double score;
    int fields;
    int64_t index;
} entry;

static tnw_status status_of(const entry *e, bool ok) {
    return ok ? TNW_OK : e->builder->error->code;
}

static tnw_status keep_first(twi_json *json, entry *e) {
    e->first.length = 0;
    llm_append(&e->first, llm_written(&json->string));
    return e->first.failed ? twi_out_of_memory(e->builder->error) : TNW_OK;
}

static tnw_status read_two(twi_json *json, twi_json_visitor *field, entry *e) {
    e->fields = 0;
    TWI_TRY(twi_json_array(json, field, e));
    return e->fields == 2 ? TNW_OK : twi_scan_fail(&json->scanner, "a list of two");
}

static tnw_status read_token(twi_json *json, void *user) {
    entry *e = user;
    int64_t id;
    TWI_TRY(twi_json_integer(json, &id));
    return status_of(e, llm_set_token(e->builder, id, llm_written(&json->string), LLM_IN_MODEL, 0));
}

static tnw_status read_piece_field(twi_json *json, void *user) {
    entry *e = user;
    if (e->fields++)
        return twi_json_number(json, &e->score);
    return twi_json_string(json);
}

static tnw_status read_piece(twi_json *json, void *user) {
    entry *e = user;
    TWI_TRY(read_two(json, read_piece_field, e));
    return status_of(e, llm_set_token(e->builder, e->index++, llm_written(&json->string),
                                      LLM_IN_MODEL, e->score));
}

static tnw_status read_merge_field(twi_json *json, void *user) {
    entry *e = user;
    TWI_TRY(twi_json_string(json));
    return e->fields++ ? TNW_OK : keep_first(json, e);
}

/* Either "a b" or ["a", "b"]. */
static tnw_status read_merge(twi_json *json, void *user) {
    entry *e = user;
    if (twi_scan_peek(&json->scanner) == '"') {
        TWI_TRY(twi_json_string(json));
        return status_of(e, llm_add_spaced_merge(e->builder, llm_written(&json->string)));
    }
    TWI_TRY(read_two(json, read_merge_field, e));
    return status_of(e,
                     llm_add_merge(e->builder, llm_written(&e->first), llm_written(&json->string)));
}

static bool read_list(llm_tree_reader *r, const llm_node *model, const char *key,
                      twi_json_visitor *visit) {
    const llm_node *list = llm_read_member(r, model, key, LLM_NODE_UNREAD);
    if (!list)
        return !r->failed && llm_refuse_member(r, key, "is missing");
    entry e = {.builder = r->builder};
    twi_json json = {
        .scanner = twi_scan_text(list->text.start, llm_length(list->text), key, r->builder->error)};
    tnw_status status = (visit == read_token ? twi_json_object : twi_json_array)(&json, visit, &e);
    twi_text_free(&e.first);
    return twi_json_finish(&json, status) == TNW_OK;
}

static bool load_unknown(llm_tree_reader *r, const llm_node *model, const char *missing) {
    llm_slice name = llm_read_string(r, model, "unk_token", missing);
    if (name.start)
        r->tokenizer->model.unknown = llm_find_in_model(r->tokenizer, name);
    /* A byte-level vocabulary may name one that it lacks, as it never needs it. */
    return r->tokenizer->model.unknown != LLM_NO_TOKEN || !*missing ||
           llm_refuse_member(r, "unk_token", "is not in the vocabulary");
}

static bool load_bpe(llm_tree_reader *r, const llm_node *node) {
    llm_word_model *model = &r->tokenizer->model;
    const llm_node *dropout = llm_read_member(r, node, "dropout", LLM_NODE_NUMBER);
    if (dropout && dropout->number != 0)
        return twi_reject(r->builder->error, TNW_ERROR_UNSUPPORTED,
                          "the tokenizer's \"dropout\" is not supported");
    model->kind = LLM_BPE;
    model->fuses_unknown = llm_read_flag(r, node, "fuse_unk", false);
    model->byte_fallback = llm_read_flag(r, node, "byte_fallback", false);
    model->takes_whole_words = llm_read_flag(r, node, "ignore_merges", false);
    return llm_set_affix(r->builder, &model->prefix,
                         llm_read_string(r, node, "continuing_subword_prefix", "")) &&
           llm_set_affix(r->builder, &model->suffix,
                         llm_read_string(r, node, "end_of_word_suffix", "")) &&
           read_list(r, node, "vocab", read_token) && llm_index_model(r->builder) &&
           read_list(r, node, "merges", read_merge) && load_unknown(r, node, "");
}

static bool load_wordpiece(llm_tree_reader *r, const llm_node *node) {
    llm_word_model *model = &r->tokenizer->model;
    model->kind = LLM_WORDPIECE;
    model->longest_word = (size_t)llm_read_count(r, node, "max_input_chars_per_word", 100);
    return llm_set_affix(r->builder, &model->prefix,
                         llm_read_string(r, node, "continuing_subword_prefix", "##")) &&
           read_list(r, node, "vocab", read_token) && llm_index_model(r->builder) &&
           load_unknown(r, node, "[UNK]");
}

static bool load_unigram(llm_tree_reader *r, const llm_node *node) {
    llm_word_model *model = &r->tokenizer->model;
    model->kind = LLM_UNIGRAM;
    model->byte_fallback = llm_read_flag(r, node, "byte_fallback", false);
    model->unknown = llm_read_count(r, node, "unk_id", LLM_NO_TOKEN);
    return read_list(r, node, "vocab", read_piece) && llm_index_model(r->builder) &&
           (model->unknown < (int64_t)r->tokenizer->tokens.count ||
            llm_refuse_member(r, "unk_id", "is not in the vocabulary"));
}

/* Older files leave the type out. */
static const char *likely_type(const llm_node *model) {
    const llm_node *vocabulary = llm_member(model, "vocab");
    if (vocabulary && llm_starts_with(vocabulary->text, llm_string("[")))
        return "Unigram";
    return llm_member(model, "max_input_chars_per_word") ? "WordPiece" : "BPE";
}

bool llm_load_word_model(llm_tree_reader *r) {
    const llm_node *model = llm_read_member(r, r->root, "model", LLM_NODE_OBJECT);
    if (!model)
        return !r->failed && llm_refuse_member(r, "model", "is missing");
    llm_slice type = llm_read_string(r, model, "type", likely_type(model));
    return llm_equals(type, "BPE")         ? load_bpe(r, model)
           : llm_equals(type, "WordPiece") ? load_wordpiece(r, model)
           : llm_equals(type, "Unigram")   ? load_unigram(r, model)
                                           : llm_refuse_type(r, "tokenizer model", model);
}
