/* A tokenizer from tokenizer.json: the whole, with its post-processor and its decoder. */
#include "llm/tokenizer/load/tree.h"

enum { SPARE_IDS = 1 << 18 };

/* ---- Post-processors ---- */

static bool is_id(const llm_tree_reader *r, const llm_node *node) {
    return llm_is_count(node) && node->number < (double)r->tokenizer->tokens.count;
}

static const llm_node *find_special(const llm_node *specials, llm_slice name) {
    const llm_node *node = specials ? specials->first : NULL;
    while (node && (llm_length(node->key) != llm_length(name) || !llm_starts_with(node->key, name)))
        node = node->next;
    return node;
}

static bool load_template_item(llm_tree_reader *r, const llm_node *item, const llm_node *specials,
                               llm_framing *template) {
    const llm_node *sequence = llm_member(item, "Sequence");
    const llm_node *piece = sequence ? sequence : llm_member(item, "SpecialToken");
    llm_slice name = llm_read_string(r, piece, "id", "");
    int32_t type = llm_read_count(r, piece, "type_id", 0);
    if (sequence)
        return llm_add_to_template(r->builder, template,
                                   llm_equals(name, "B") ? LLM_SECOND_TEXT : LLM_FIRST_TEXT, type);
    const llm_node *id = llm_read_items(r, find_special(specials, name), "ids");
    do {
        if (!is_id(r, id))
            return llm_refuse_named(r->builder, TNW_ERROR_FORMAT, "post-processor's token", name,
                                    "is not in the vocabulary");
        if (!llm_add_to_template(r->builder, template, (int32_t)id->number, type))
            return false;
    } while ((id = id->next));
    return true;
}

static bool load_template(llm_tree_reader *r, const llm_node *node, const char *key,
                          llm_framing *template) {
    const llm_node *specials = llm_read_member(r, node, "special_tokens", LLM_NODE_OBJECT);
    const llm_node *item = llm_read_items(r, node, key);
    if (!item)
        return llm_refuse_member(r, key, "is missing");
    template->count = 0;
    while (item && load_template_item(r, item, specials, template))
        item = item->next;
    return !item;
}

/* "cls" and "sep" are each a name and an id. */
static bool load_bert_templates(llm_tree_reader *r, const llm_node *node, bool is_roberta) {
    const llm_node *cls = llm_read_items(r, node, "cls"), *sep = llm_read_items(r, node, "sep");
    if (!cls || !sep || !is_id(r, cls->next) || !is_id(r, sep->next))
        return llm_refuse_member(r, "post_processor",
                                 "has no \"cls\" and \"sep\" in the vocabulary");
    int32_t separator = (int32_t)sep->next->number;
    llm_set_templates(r->tokenizer, (int32_t)cls->next->number, separator,
                      is_roberta ? separator : LLM_NO_TOKEN, !is_roberta);
    return true;
}

static bool load_post_processor(llm_tree_reader *r, const llm_node *node) {
    llm_framing *templates = r->tokenizer->templates;
    llm_slice type = llm_read_string(r, node, "type", "");
    if (llm_equals(type, "ByteLevel")) /* it changes only offsets */
        return true;
    if (llm_equals(type, "Sequence")) {
        const llm_node *item = llm_read_items(r, node, "processors");
        while (item && load_post_processor(r, item))
            item = item->next;
        return !item;
    }
    if (templates[0].count > 1)
        return llm_refuse_type(r, "second post-processor", node);
    if (llm_is_one_of(type, "BertProcessing RobertaProcessing"))
        return load_bert_templates(r, node, llm_equals(type, "RobertaProcessing"));
    if (!llm_equals(type, "TemplateProcessing"))
        return llm_refuse_type(r, "post-processor", node);
    return load_template(r, node, "single", &templates[0]) &&
           load_template(r, node, "pair", &templates[1]);
}

/* ---- Decoders. Only those are taken that give each token its bytes, whatever is around it. ----
 */

static bool load_replacing_decoder(llm_tree_reader *r, const llm_node *node) {
    llm_affix *space = &r->tokenizer->decoding.space;
    llm_slice pattern = llm_read_string(r, llm_member(node, "pattern"), "String", "");
    if (!pattern.start || space->text[0] ||
        !llm_equals(llm_read_string(r, node, "content", ""), " "))
        return llm_refuse_type(r, "form of the decoder", node);
    return llm_set_affix(r->builder, space, pattern);
}

static bool load_stripping_decoder(llm_tree_reader *r, const llm_node *node, bool fused) {
    int32_t count = llm_read_count(r, node, "start", 0);
    r->tokenizer->decoding.strips_first_space = count;
    return (fused && count <= 1 && llm_read_count(r, node, "stop", 0) == 0 &&
            llm_equals(llm_read_string(r, node, "content", ""), " ")) ||
           llm_refuse_type(r, "form of the decoder", node);
}

static bool load_decoder(llm_tree_reader *r, const llm_node *node, bool *fused) {
    llm_decoding *d = &r->tokenizer->decoding;
    llm_slice type = llm_read_string(r, node, "type", "");
    if (llm_is_one_of(type, "ByteLevel ByteFallback Fuse")) {
        d->spelt_bytes |= llm_equals(type, "ByteLevel");
        d->byte_fallback |= llm_equals(type, "ByteFallback");
        *fused |= !llm_equals(type, "ByteFallback");
        return true;
    }
    if (llm_equals(type, "Replace"))
        return load_replacing_decoder(r, node);
    if (llm_equals(type, "Strip"))
        return load_stripping_decoder(r, node, *fused);
    if (llm_equals(type, "BPEDecoder"))
        return llm_set_affix(r->builder, &d->suffix, llm_read_string(r, node, "suffix", "</w>"));
    if (llm_equals(type, "Metaspace")) {
        d->strips_first_space = llm_read_prepending(r, node) != LLM_PREPEND_NEVER;
        return llm_set_affix(r->builder, &d->space,
                             llm_read_string(r, node, "replacement", LLM_SPACE_MARK));
    }
    if (llm_equals(type, "WordPiece")) {
        d->spaces_words = true;
        d->joins_punctuation = llm_read_flag(r, node, "cleanup", true);
        return llm_set_affix(r->builder, &d->prefix, llm_read_string(r, node, "prefix", "##"));
    }
    if (!llm_equals(type, "Sequence"))
        return llm_refuse_type(r, "decoder", node);
    const llm_node *item = llm_read_items(r, node, "decoders");
    while (item && load_decoder(r, item, fused))
        item = item->next;
    return !item;
}

static bool load_decoding(llm_tree_reader *r) {
    llm_tokenizer *t = r->tokenizer;
    const llm_node *decoder = llm_member(r->root, "decoder");
    bool fused = false;
    t->decoding.spaces_words = !decoder;
    t->decoding.suffix = decoder ? t->model.suffix : (llm_affix){0};
    t->decoding.cleans_up = t->model.kind != LLM_BPE &&
                            llm_read_flag(r, r->config, "clean_up_tokenization_spaces", false);
    return !decoder || load_decoder(r, decoder, &fused);
}

/* ---- The whole ---- */

static bool is_left(llm_tree_reader *r, const char *config_key, const llm_node *in_file) {
    static const char *const sides[] = {"right", "left", NULL}, *const directions[] = {
                                                                    "Right", "Left", NULL};
    return llm_member(r->config, config_key) ? llm_read_choice(r, r->config, config_key, sides)
                                             : llm_read_choice(r, in_file, "direction", directions);
}

static void load_batch_settings(llm_tree_reader *r) {
    llm_tokenizer *t = r->tokenizer;
    const llm_node *padding = llm_member(r->root, "padding");
    const llm_node *longest = llm_member(r->config, "model_max_length"); /* 1e30 if there is none */
    const llm_node *pad = llm_member(padding, "pad_id");
    t->info.max_length = llm_is_count(longest) ? (int32_t)longest->number : 0;
    if (t->info.pad == LLM_NO_TOKEN && is_id(r, pad))
        t->info.pad = (int32_t)pad->number;
    t->pad_type = llm_read_count(r, padding, "pad_type_id", 0);
    t->pads_left = is_left(r, "padding_side", padding);
    t->cuts_left = is_left(r, "truncation_side", llm_member(r->root, "truncation"));
}

static bool load_trees(llm_tree_reader *r) {
    const llm_node *post_processor = llm_member(r->root, "post_processor");
    if (!llm_load_word_model(r) || !llm_load_added_tokens(r) || !load_decoding(r) ||
        !llm_load_steps(r) || (post_processor && !load_post_processor(r, post_processor)))
        return false;
    load_batch_settings(r);
    if (llm_read_flag(r, r->config, "split_special_tokens", false))
        return twi_reject(r->builder->error, TNW_ERROR_UNSUPPORTED,
                          "the tokenizer's \"split_special_tokens\" is not supported");
    return !r->failed;
}

static bool load(llm_builder *b, const void *source) {
    const tnw_tokenizer_json *json = source;
    if (!json || !json->tokenizer)
        return twi_reject(b->error, TNW_ERROR_VALUE, "tokenizer.json is missing");
    /* An id takes memory for all those below it, so a small file may not claim a large one. */
    b->id_limit = twi_min(b->id_limit, (int64_t)json->tokenizer_bytes + SPARE_IDS);
    twi_arena arena = {0};
    llm_tree_reader r = {.builder = b, .tokenizer = b->tokenizer};
    r.root =
        llm_parse_tree(json->tokenizer, json->tokenizer_bytes, "tokenizer.json", &arena, b->error);
    if (r.root)
        r.config = llm_parse_tree(json->config, json->config_bytes, "tokenizer_config.json", &arena,
                                  b->error);
    if (r.config)
        r.special_tokens = llm_parse_tree(json->special_tokens, json->special_tokens_bytes,
                                          "special_tokens_map.json", &arena, b->error);
    bool ok = r.special_tokens && load_trees(&r);
    twi_arena_free(&arena);
    return ok;
}

llm_tokenizer *llm_tokenizer_open_json(const tnw_tokenizer_json *json, twi_error *error) {
    return llm_build_tokenizer(load, json, error);
}
