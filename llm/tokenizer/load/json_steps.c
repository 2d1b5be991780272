/* The "normalizer" and the "pre_tokenizer" of tokenizer.json, as lists of steps. */
#include "llm/tokenizer/load/tree.h"

static llm_slice class_of(llm_tree_reader *r) {
    return llm_read_string(r, r->config, "tokenizer_class", "");
}

/* transformers' class for a model lets tokenizer_config.json overrule a few of the file's keys.
 * Its general class does not. */
static bool read_overruled(llm_tree_reader *r, const char *key, bool in_file) {
    return llm_is_one_of(class_of(r), "PreTrainedTokenizerFast TokenizersBackend")
               ? in_file
               : llm_read_flag(r, r->config, key, in_file);
}

static llm_slice read_pattern(llm_tree_reader *r, const llm_node *node, bool *literal) {
    const llm_node *pattern = llm_read_member(r, node, "pattern", LLM_NODE_OBJECT);
    *literal = !llm_member(pattern, "Regex");
    return llm_read_string(r, pattern, *literal ? "String" : "Regex", "");
}

/* ---- Normalisers ---- */

static bool load_charsmap(llm_tree_reader *r, const llm_node *node) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    llm_slice base64 = llm_read_string(r, node, "precompiled_charsmap", "");
    twi_text table = {0};
    uint32_t bits = 0;
    const char *at = base64.start, *digit;
    for (int count = 0; at != base64.end && *at && (digit = strchr(digits, *at)); at++) {
        bits = bits << 6 | (uint32_t)(digit - digits);
        count += 6;
        if (count >= 8) {
            count -= 8;
            twi_text_append(&table, &(char){(char)(bits >> count)}, 1);
        }
    }
    bool ok = at != base64.end && *at != '='
                  ? llm_refuse_member(r, "precompiled_charsmap", "is not base64")
              : table.failed ? twi_reject_no_memory(r->builder->error)
                             : !table.length || llm_add_step(r->builder, &r->tokenizer->normalizer,
                                                             LLM_CHARSMAP, llm_written(&table));
    twi_text_free(&table);
    return ok;
}

static bool load_bert(llm_tree_reader *r, const llm_node *node) {
    llm_bert_options options = {
        .cleans = llm_read_flag(r, node, "clean_text", true),
        .spaces_chinese = read_overruled(r, "tokenize_chinese_chars",
                                         llm_read_flag(r, node, "handle_chinese_chars", true)),
        .lowercases =
            read_overruled(r, "do_lower_case", llm_read_flag(r, node, "lowercase", true))};
    options.drops_accents = read_overruled(
        r, "strip_accents", llm_read_flag(r, node, "strip_accents", options.lowercases));
    return llm_add_bert_normalizer(r->builder, options);
}

static bool load_nmt(llm_builder *b, llm_steps *steps) {
    const char *dropped = "[\\x01-\\x08\\v\\x0E-\\x1F\\x7F\\u008F\\u009F]";
    const char *spaces = "[\\t\\n\\f\\r\\u1680\\u200B-\\u200F\\u2028\\u2029\\u2581\\uFEFF\\uFFFD]";
    return llm_add_replace(b, steps, llm_string(dropped), false, llm_string("")) &&
           llm_add_replace(b, steps, llm_string(spaces), false, llm_string(" "));
}

static bool load_normalizer(llm_tree_reader *r, const llm_node *node) {
    static const struct {
        const char *type;
        llm_step_kind kind;
    } plain[] = {{"NFD", LLM_NFD},
                 {"NFKD", LLM_NFKD},
                 {"NFC", LLM_NFC},
                 {"NFKC", LLM_NFKC},
                 {"Lowercase", LLM_LOWERCASE},
                 {"StripAccents", LLM_DROP_MARKS},
                 {"ByteLevel", LLM_SPELL_BYTES}};
    llm_builder *b = r->builder;
    llm_steps *steps = &r->tokenizer->normalizer;
    llm_slice type = llm_read_string(r, node, "type", "");
    for (size_t i = 0; i < TWI_COUNT(plain); i++) {
        if (llm_equals(type, plain[i].type))
            return llm_add_plain_step(b, steps, plain[i].kind);
    }
    if (llm_equals(type, "BertNormalizer"))
        return load_bert(r, node);
    if (llm_equals(type, "Precompiled"))
        return load_charsmap(r, node);
    if (llm_equals(type, "Nmt"))
        return load_nmt(b, steps);
    if (llm_equals(type, "Prepend"))
        return llm_add_step(b, steps, LLM_PREPEND, llm_read_string(r, node, "prepend", ""));
    if (llm_equals(type, "Strip"))
        return (!llm_read_flag(r, node, "strip_left", true) ||
                llm_add_plain_step(b, steps, LLM_STRIP_LEFT)) &&
               (!llm_read_flag(r, node, "strip_right", true) ||
                llm_add_plain_step(b, steps, LLM_STRIP_RIGHT));
    if (llm_equals(type, "Replace")) {
        bool literal;
        llm_slice pattern = read_pattern(r, node, &literal);
        return llm_add_replace(b, steps, pattern, literal, llm_read_string(r, node, "content", ""));
    }
    if (!llm_equals(type, "Sequence"))
        return llm_refuse_type(r, "normalizer", node);
    const llm_node *item = llm_read_items(r, node, "normalizers");
    while (item && load_normalizer(r, item))
        item = item->next;
    return !item;
}

/* ---- Pre-tokenizers ---- */

static llm_behavior read_behavior(llm_tree_reader *r, const llm_node *node) {
    static const char *const names[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    return (llm_behavior)llm_read_choice(r, node, "behavior", names);
}

llm_prepending llm_read_prepending(llm_tree_reader *r, const llm_node *metaspace) {
    static const char *const names[] = {"always", "first", "never", NULL};
    return llm_read_flag(r, metaspace, "add_prefix_space", true)
               ? (llm_prepending)llm_read_choice(r, metaspace, "prepend_scheme", names)
               : LLM_PREPEND_NEVER;
}

static bool load_split(llm_tree_reader *r, llm_slice pattern, bool literal, llm_behavior behavior,
                       bool invert) {
    llm_steps *steps = &r->tokenizer->pretokenizer;
    if (!llm_add_split(r->builder, pattern, literal, behavior))
        return false;
    steps->items[steps->count - 1].invert = invert;
    return true;
}

static bool load_byte_level(llm_tree_reader *r, const llm_node *node) {
    llm_steps *steps = &r->tokenizer->pretokenizer;
    bool prefixes = llm_read_flag(r, node, "add_prefix_space", true);
    if (node == llm_member(r->root, "pre_tokenizer"))
        prefixes = read_overruled(r, "add_prefix_space", prefixes);
    return (!prefixes || llm_add_step(r->builder, steps, LLM_ENSURE_PREFIX, llm_string(" "))) &&
           (!llm_read_flag(r, node, "use_regex", true) ||
            llm_split_at(r->builder, LLM_GPT2_WORDS, LLM_ISOLATED)) &&
           llm_add_plain_step(r->builder, steps, LLM_SPELL_BYTES);
}

static bool load_pretokenizer(llm_tree_reader *r, const llm_node *node) {
    llm_builder *b = r->builder;
    llm_slice type = llm_read_string(r, node, "type", "");
    if (llm_equals(type, "ByteLevel"))
        return load_byte_level(r, node);
    if (llm_equals(type, "BertPreTokenizer"))
        return llm_add_bert_splits(b);
    if (llm_equals(type, "WhitespaceSplit"))
        return llm_split_at(b, "\\s+", LLM_REMOVED);
    if (llm_equals(type, "Whitespace"))
        return load_split(r, llm_string("\\p{Word}+|[^\\p{Word}\\s]+"), false, LLM_REMOVED, true);
    if (llm_equals(type, "Punctuation"))
        return llm_split_at(b, "\\p{BertPunctuation}", read_behavior(r, node));
    if (llm_equals(type, "Digits"))
        return llm_split_at(b, "\\p{Numeric}",
                            llm_read_flag(r, node, "individual_digits", false) ? LLM_ISOLATED
                                                                               : LLM_CONTIGUOUS);
    if (llm_equals(type, "CharDelimiterSplit"))
        return llm_add_split(b, llm_read_string(r, node, "delimiter", ""), true, LLM_REMOVED);
    if (llm_equals(type, "Metaspace"))
        return llm_add_metaspace(b, llm_read_string(r, node, "replacement", LLM_SPACE_MARK),
                                 llm_read_prepending(r, node),
                                 llm_read_flag(r, node, "split", true));
    if (llm_equals(type, "Split")) {
        bool literal;
        llm_slice pattern = read_pattern(r, node, &literal);
        return load_split(r, pattern, literal, read_behavior(r, node),
                          llm_read_flag(r, node, "invert", false));
    }
    if (!llm_equals(type, "Sequence"))
        return llm_refuse_type(r, "pre-tokenizer", node);
    const llm_node *item = llm_read_items(r, node, "pretokenizers");
    while (item && load_pretokenizer(r, item))
        item = item->next;
    return !item;
}

/* transformers takes the spaces of an older Llama file from tokenizer_config.json. It leaves those
 * of Phi-3 alone, which names the same class. */
static bool is_older_llama(llm_tree_reader *r, const llm_node *normalizer) {
    const llm_node *first = llm_read_items(r, normalizer, "normalizers");
    return llm_is_one_of(class_of(r), "LlamaTokenizer LlamaTokenizerFast") &&
           llm_equals(llm_read_string(r, first, "type", ""), "Prepend") &&
           llm_find_token(r->tokenizer, llm_string("<|placeholder1|>")) == LLM_NO_TOKEN;
}

bool llm_load_steps(llm_tree_reader *r) {
    const llm_node *normalizer = llm_member(r->root, "normalizer");
    const llm_node *pretokenizer = llm_member(r->root, "pre_tokenizer");
    if (!pretokenizer && is_older_llama(r, normalizer)) {
        bool prefixes = llm_read_flag(r, r->config, "add_prefix_space", true);
        llm_prepending prepending =
            llm_read_flag(r, r->config, "legacy", false) ? LLM_PREPEND_ALWAYS : LLM_PREPEND_FIRST;
        r->tokenizer->decoding.strips_first_space = prefixes;
        return llm_add_metaspace(r->builder, llm_string(LLM_SPACE_MARK),
                                 prefixes ? prepending : LLM_PREPEND_NEVER, false);
    }
    return (!normalizer || load_normalizer(r, normalizer)) &&
           (!pretokenizer || load_pretokenizer(r, pretokenizer));
}
