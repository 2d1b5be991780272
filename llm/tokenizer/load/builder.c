#include "llm/tokenizer/load/builder.h"

#include <math.h>
#include <stdio.h>

enum { MOST_NAME_BYTES = 1 << 26, MOST_ADDED_BYTES = 1 << 22, UNKNOWN_PENALTY = 10 };

bool llm_refuse_named(llm_builder *b, tnw_status status, const char *noun, llm_slice name,
                      const char *fault) {
    return twi_reject(b->error, status, "the %s %s %s", noun,
                      twi_quote_bytes(name.start ? name.start : "", llm_length(name)).text, fault);
}

/* ---- The vocabulary ---- */

bool llm_set_token(llm_builder *b, int64_t id, llm_slice name, int flags, double score) {
    llm_tokenizer *t = b->tokenizer;
    if (llm_length(name) > LLM_LONGEST_TOKEN)
        return llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "token", name, "is too long");
    if (id < 0 || id >= b->id_limit)
        return llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "token", name, "has an id out of range");
    if (llm_token_flags(t, (int32_t)id))
        return llm_refuse_named(b, TNW_ERROR_FORMAT, "token", name, "has the id of another");
    if (t->pool.length > MOST_NAME_BYTES)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED, "there are over 64 MiB of tokens");
    while (t->tokens.count <= (size_t)id) {
        if (!TWI_PUSH(t->tokens, (llm_token){0}))
            return twi_reject_no_memory(b->error);
    }
    t->tokens.items[id] = (llm_token){.name = (uint32_t)t->pool.length,
                                      .name_length = (uint16_t)llm_length(name),
                                      .flags = (uint16_t)flags,
                                      .score = score};
    twi_text_append(&t->pool, name.start, llm_length(name));
    return !t->pool.failed || twi_reject_no_memory(b->error);
}

static bool index_pieces(llm_tokenizer *t) {
    double lowest = INFINITY;
    for (int32_t id = 0; (size_t)id < t->tokens.count; id++) {
        llm_slice name = llm_token_name(t, id);
        if (!(llm_token_flags(t, id) & LLM_IN_MODEL))
            continue;
        if (!llm_trie_put(&t->model.pieces, name.start, llm_length(name), id))
            return false;
        if (t->tokens.items[id].score < lowest)
            lowest = t->tokens.items[id].score;
    }
    t->model.unknown_score = lowest - UNKNOWN_PENALTY;
    return true;
}

bool llm_index_model(llm_builder *b) {
    llm_tokenizer *t = b->tokenizer;
    if (t->tokens.count == 0)
        return twi_reject(b->error, TNW_ERROR_FORMAT, "the tokenizer's vocabulary is empty");
    if (!llm_index_names(t) || (t->model.kind == LLM_UNIGRAM && !index_pieces(t)))
        return twi_reject_no_memory(b->error);
    char name[8];
    for (uint32_t code = 0; code < LLM_QUICK_CHARACTERS; code++)
        t->model.character_tokens[code] =
            llm_find_in_model(t, llm_slice_of(name, twi_utf8_encode(code, name)));
    for (unsigned byte = 0; byte < 256; byte++) {
        snprintf(name, sizeof name, "<0x%02X>", byte);
        t->model.byte_tokens[byte] = llm_find_in_model(t, llm_string(name));
    }
    /* Most vocabularies have a merge for each token. */
    return t->model.kind != LLM_BPE || llm_pair_map_reserve(&t->model.ranks, t->tokens.count) ||
           twi_reject_no_memory(b->error);
}

bool llm_add_merge(llm_builder *b, llm_slice left, llm_slice right) {
    llm_tokenizer *t = b->tokenizer;
    int32_t first = llm_find_in_model(t, left), second = llm_find_in_model(t, right);
    if (first == LLM_NO_TOKEN || second == LLM_NO_TOKEN || !llm_length(left) || !llm_length(right))
        return true;
    if (llm_starts_with(right, llm_string(t->model.prefix.text)))
        right.start += strlen(t->model.prefix.text);
    char name[2 * LLM_LONGEST_TOKEN];
    memcpy(name, left.start, llm_length(left));
    memcpy(name + llm_length(left), right.start, llm_length(right));
    int32_t both = llm_find_in_model(t, llm_slice_of(name, llm_length(left) + llm_length(right)));
    if (both == LLM_NO_TOKEN)
        return true;
    if (t->model.merged.count == LLM_MOST_MERGES)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED, "there are over %d merges",
                          LLM_MOST_MERGES);
    return (llm_pair_map_put(&t->model.ranks, first, second, (int32_t)t->model.merged.count) &&
            TWI_PUSH(t->model.merged, both)) ||
           twi_reject_no_memory(b->error);
}

bool llm_add_spaced_merge(llm_builder *b, llm_slice both) {
    const char *space =
        llm_length(both) > 1 ? memchr(both.start + 1, ' ', llm_length(both) - 1) : NULL;
    return !space ||
           llm_add_merge(b, (llm_slice){both.start, space}, (llm_slice){space + 1, both.end});
}

bool llm_mark_added(llm_builder *b, int32_t id, int flags) {
    llm_tokenizer *t = b->tokenizer;
    llm_token *token = &t->tokens.items[id];
    b->added_bytes += token->flags & LLM_ADDED ? 0 : token->name_length;
    if (b->added_bytes > MOST_ADDED_BYTES)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED,
                          "there are over 4 MiB of special tokens");
    token->flags = (uint16_t)((token->flags & LLM_IN_MODEL) | LLM_ADDED | flags);
    return llm_trie_put(&t->added, llm_token_name(t, id).start, token->name_length, id) ||
           twi_reject_no_memory(b->error);
}

bool llm_set_affix(llm_builder *b, llm_affix *affix, llm_slice text) {
    if (llm_length(text) > LLM_LONGEST_AFFIX)
        return llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "prefix or suffix", text, "is too long");
    *affix = (llm_affix){0};
    if (llm_length(text))
        memcpy(affix->text, text.start, llm_length(text));
    return true;
}

static void extend_template(llm_framing *template, int32_t id, int32_t type) {
    template->items[template->count].id = id;
    template->items[template->count++].type = type;
}

bool llm_add_to_template(llm_builder *b, llm_framing *template, int32_t id, int32_t type) {
    if (template->count == LLM_LONGEST_TEMPLATE)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED,
                          "the tokenizer's template has over %d items", LLM_LONGEST_TEMPLATE);
    extend_template(template, id, type);
    return true;
}

void llm_set_templates(llm_tokenizer *t, int32_t first, int32_t last, int32_t again,
                       int32_t second_type) {
    llm_framing template = {0};
    for (int32_t text = 0; text < 2; text++) {
        int32_t before = text ? again : first, type = text * second_type;
        if (before != LLM_NO_TOKEN)
            extend_template(&template, before, type);
        extend_template(&template, text ? LLM_SECOND_TEXT : LLM_FIRST_TEXT, type);
        if (last != LLM_NO_TOKEN)
            extend_template(&template, last, type);
        t->templates[text] = template;
    }
}

/* ---- Steps ---- */

bool llm_add_step(llm_builder *b, llm_steps *steps, llm_step_kind kind, llm_slice text) {
    if (steps->count == LLM_MOST_STEPS)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED, "the tokenizer has over %d steps",
                          LLM_MOST_STEPS);
    if (kind == LLM_CHARSMAP && !llm_charsmap_is_valid(text))
        return twi_reject(b->error, TNW_ERROR_FORMAT, "precompiled_charsmap is malformed");
    if (kind <= LLM_LOWERCASE && !llm_unpack_mappings(&b->tokenizer->unicode))
        return twi_reject_no_memory(b->error);
    llm_text_step *step = &steps->items[steps->count++];
    step->kind = kind;
    llm_append(&step->text, text);
    return !step->text.failed || twi_reject_no_memory(b->error);
}

bool llm_add_replace(llm_builder *b, llm_steps *steps, llm_slice pattern, bool literal,
                     llm_slice replacement) {
    return llm_add_step(b, steps, LLM_REPLACE, replacement) &&
           llm_regex_compile(&steps->items[steps->count - 1].pattern, &b->tokenizer->unicode,
                             pattern, literal, b->error);
}

bool llm_add_split(llm_builder *b, llm_slice pattern, bool literal, llm_behavior behavior) {
    llm_steps *steps = &b->tokenizer->pretokenizer;
    if (!llm_add_plain_step(b, steps, LLM_SPLIT))
        return false;
    llm_text_step *step = &steps->items[steps->count - 1];
    step->behavior = behavior;
    return llm_regex_compile(&step->pattern, &b->tokenizer->unicode, pattern, literal, b->error);
}

bool llm_add_bert_normalizer(llm_builder *b, llm_bert_options options) {
    llm_steps *steps = &b->tokenizer->normalizer;
    return (!options.cleans || llm_add_plain_step(b, steps, LLM_CLEAN)) &&
           (!options.spaces_chinese || llm_add_plain_step(b, steps, LLM_SPACE_CHINESE)) &&
           (!options.drops_accents || (llm_add_plain_step(b, steps, LLM_NFD) &&
                                       llm_add_plain_step(b, steps, LLM_DROP_ACCENTS))) &&
           (!options.lowercases || llm_add_plain_step(b, steps, LLM_LOWERCASE));
}

bool llm_add_bert_splits(llm_builder *b) {
    return llm_split_at(b, "\\s+", LLM_REMOVED) &&
           llm_split_at(b, "\\p{BertPunctuation}", LLM_ISOLATED);
}

bool llm_add_metaspace(llm_builder *b, llm_slice mark, llm_prepending prepending, bool splits) {
    llm_steps *steps = &b->tokenizer->pretokenizer;
    llm_step_kind ensure = prepending == LLM_PREPEND_FIRST ? LLM_ENSURE_FIRST : LLM_ENSURE_PREFIX;
    return llm_add_replace(b, steps, llm_string(" "), true, mark) &&
           (prepending == LLM_PREPEND_NEVER || llm_add_step(b, steps, ensure, mark)) &&
           (!splits || llm_add_split(b, mark, true, LLM_WITH_NEXT));
}
