/* A tokenizer from GGUF metadata, with llama.cpp's defaults for what a file leaves out. */
#include <math.h>

#include "llm/tokenizer/load/builder.h"
#include "llm/tokenizer/load/presets.h"

#define KEY(name) "tokenizer.ggml." name

enum token_type { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE };

typedef struct loader {
    llm_builder *builder;
    llm_tokenizer *tokenizer;
    const tnw_file *file;
    const tnw_metadata *types;
    bool adds_bos, adds_eos;
} loader;

/* ---- Metadata ---- */

static bool fail(loader *l, const char *key, const char *fault) {
    return twi_reject(l->builder->error, TNW_ERROR_FORMAT, "%s %s", key, fault);
}

static llm_slice string_at(const tnw_metadata *entry, int64_t index) {
    size_t length = 0;
    const char *text = tnw_metadata_string(entry, index, &length);
    return llm_slice_of(text, length);
}

/* These three leave the value as it is if the key is missing. */
static bool read_name(loader *l, const char *key, llm_slice *name) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    if (entry && (entry->is_array || entry->kind != TNW_METADATA_STRING))
        return fail(l, key, "is not a string");
    if (llm_length(string_at(entry, 0)))
        *name = string_at(entry, 0);
    return true;
}

static bool read_flag(loader *l, const char *key, bool *flag) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    int64_t value = *flag;
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, &value)))
        return fail(l, key, "is not a bool");
    *flag = value != 0;
    return true;
}

/* An id out of range counts as missing: converters write such ids for tokens that are not used. */
static bool read_id(loader *l, const char *key, int32_t *id) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    int64_t value = *id, count = (int64_t)l->tokenizer->tokens.count;
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, &value)))
        return fail(l, key, "is not the id of a token");
    *id = value >= 0 && value < count ? (int32_t)value : *id < count ? *id : LLM_NO_TOKEN;
    return true;
}

static const tnw_metadata *read_strings(loader *l, const char *key) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    if (entry && entry->is_array && entry->kind == TNW_METADATA_STRING)
        return entry;
    fail(l, key, entry ? "is not an array of strings" : "is missing");
    return NULL;
}

/* ---- Tokens ---- */

static int64_t type_of(const loader *l, int32_t id) {
    int64_t type = l->types ? 0 : NORMAL;
    tnw_metadata_integer(l->types, id, &type);
    return type;
}

static int flags_of(const loader *l, int64_t type) {
    if (type == NORMAL || type == BYTE ||
        (type == USER_DEFINED && l->tokenizer->model.kind != LLM_BPE))
        return LLM_IN_MODEL;
    return LLM_CONTROL; /* until it is marked as added */
}

/* The converter marks the start of each word, where WordPiece marks the rest. */
static llm_slice wordpiece_name(llm_slice name, char buffer[LLM_LONGEST_TOKEN + 2]) {
    if (llm_starts_with(name, llm_string(LLM_SPACE_MARK)))
        return (llm_slice){name.start + strlen(LLM_SPACE_MARK), name.end};
    if (!name.start || llm_is_bracketed(name) || llm_length(name) > LLM_LONGEST_TOKEN)
        return name;
    buffer[0] = buffer[1] = '#';
    memcpy(buffer + 2, name.start, llm_length(name));
    return llm_slice_of(buffer, llm_length(name) + 2);
}

static bool load_tokens(loader *l) {
    const tnw_metadata *names = read_strings(l, KEY("tokens"));
    const tnw_metadata *scores = tnw_file_find_metadata(l->file, KEY("scores"));
    l->types = tnw_file_find_metadata(l->file, KEY("token_type"));
    if (!names)
        return false;
    if (l->types && l->types->count < names->count)
        return fail(l, KEY("token_type"), "does not have one type for each token");
    for (int32_t id = 0; id < names->count; id++) {
        char buffer[LLM_LONGEST_TOKEN + 2];
        llm_slice name = string_at(names, id);
        int64_t type = type_of(l, id);
        double score = 0;
        if (type < NORMAL || type > BYTE)
            return fail(l, KEY("token_type"), "holds an unknown type");
        if (scores && (!tnw_metadata_number(scores, id, &score) || isnan(score)))
            return fail(l, KEY("scores"), "does not have a number for each token");
        if (l->tokenizer->model.kind == LLM_WORDPIECE && type == NORMAL)
            name = wordpiece_name(name, buffer);
        if (!llm_set_token(l->builder, id, name, flags_of(l, type), score))
            return false;
    }
    return llm_index_model(l->builder);
}

/* Converters miss some of a format's tokens, and mark them normal. */
static int64_t true_type(const loader *l, int32_t id) {
    const llm_tokenizer *t = l->tokenizer;
    llm_slice name = llm_token_name(t, id);
    int64_t type = type_of(l, id);
    if ((type != NORMAL && type != USER_DEFINED) || !llm_is_bracketed(name))
        return type;
    if (id == t->info.bos || id == t->info.eos)
        return CONTROL;
    /* In Qwen's vocabulary it is merged from text, and in Gemma's it is one of HTML's tags. */
    if (llm_equals(name, "</s>") && (llm_tokenizer_find(t, "</s") != LLM_NO_TOKEN ||
                                     llm_tokenizer_find(t, "</sub>") != LLM_NO_TOKEN))
        return type;
    if (llm_is_usual_ending(name))
        return CONTROL;
    if (type == USER_DEFINED ||
        llm_is_one_of(name, "<think> </think> <tool_call> </tool_call> [THINK] [/THINK]"))
        return USER_DEFINED;
    bool has_bars = llm_length(name) > 5 && name.start[1] == '|' && name.end[-2] == '|';
    return has_bars || llm_is_one_of(name, "<start_of_turn> [INST] [/INST] [SYSTEM_PROMPT] "
                                           "[/SYSTEM_PROMPT]")
               ? CONTROL
               : NORMAL;
}

/* Phi-3's tokens take the white space after them, which only the model's name shows. */
static bool is_phi_3(const loader *l) {
    llm_slice name = string_at(tnw_file_find_metadata(l->file, "general.name"), 0);
    for (const char *at = name.start; llm_length((llm_slice){at, name.end}) >= 4; at++) {
        const char *version = at + 3 + (name.end - at > 4 && (at[3] == '-' || at[3] == ' '));
        if ((at[0] | 32) == 'p' && (at[1] | 32) == 'h' && (at[2] | 32) == 'i' && *version == '3')
            return true;
    }
    return false;
}

static bool load_added_tokens(loader *l) {
    bool strips = is_phi_3(l);
    for (int32_t id = 0; (size_t)id < l->tokenizer->tokens.count; id++) {
        int64_t type = true_type(l, id);
        if (type != CONTROL && type != UNKNOWN && type != USER_DEFINED)
            continue;
        int flags = type == USER_DEFINED ? 0 : LLM_CONTROL;
        if (strips && !llm_is_one_of(llm_token_name(l->tokenizer, id), "<unk> <s> <|endoftext|>"))
            flags |= LLM_RSTRIP;
        if (!llm_mark_added(l->builder, id, flags))
            return false;
    }
    return true;
}

static bool load_named_tokens(loader *l) {
    tnw_tokenizer_info *info = &l->tokenizer->info;
    if (!read_id(l, KEY("bos_token_id"), &info->bos) ||
        !read_id(l, KEY("eos_token_id"), &info->eos) ||
        !read_id(l, KEY("padding_token_id"), &info->pad) ||
        !read_id(l, KEY("unknown_token_id"), &info->unknown))
        return false;
    if (l->tokenizer->model.kind != LLM_BPE)
        l->tokenizer->model.unknown = info->unknown;
    return true;
}

static bool load_endings(loader *l) {
    static const char *const keys[] = {KEY("eot_token_id"), KEY("eom_token_id"),
                                       KEY("fim_pad_token_id"), KEY("fim_rep_token_id"),
                                       KEY("fim_sep_token_id")};
    for (int32_t id = 0; (size_t)id < l->tokenizer->tokens.count; id++) {
        if (llm_is_usual_ending(llm_token_name(l->tokenizer, id)))
            l->tokenizer->tokens.items[id].flags |= LLM_ENDS_GENERATION;
    }
    for (size_t i = 0; i < TWI_COUNT(keys); i++) {
        int32_t id = LLM_NO_TOKEN;
        if (!read_id(l, keys[i], &id))
            return false;
        if (id != LLM_NO_TOKEN)
            l->tokenizer->tokens.items[id].flags |= LLM_ENDS_GENERATION;
    }
    return true;
}

static bool load_templates(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    if (t->model.kind == LLM_WORDPIECE) {
        llm_set_templates(t, t->info.bos, t->info.eos, LLM_NO_TOKEN, 1);
        return true;
    }
    l->adds_bos &= t->info.bos != LLM_NO_TOKEN;
    if (!read_flag(l, KEY("add_bos_token"), &l->adds_bos) ||
        !read_flag(l, KEY("add_eos_token"), &l->adds_eos))
        return false;
    if (l->adds_bos && t->info.bos == LLM_NO_TOKEN)
        return fail(l, KEY("bos_token_id"), "is missing or out of range, but add_bos_token is set");
    int32_t first = l->adds_bos ? t->info.bos : LLM_NO_TOKEN;
    int32_t last = l->adds_eos ? t->info.eos : LLM_NO_TOKEN;
    bool is_roberta = l->adds_bos && l->adds_eos && t->model.kind != LLM_SCORED_BPE;
    llm_set_templates(t, first, last, is_roberta ? last : first,
                      t->model.kind != LLM_UNIGRAM && !is_roberta);
    return true;
}

/* ---- What each kind adds ---- */

static bool load_gpt2(loader *l) {
    llm_builder *b = l->builder;
    llm_tokenizer *t = l->tokenizer;
    llm_slice name = llm_string("default");
    if (!read_name(l, KEY("pre"), &name))
        return false;
    const llm_word_preset *preset = llm_find_word_preset(name);
    if (!preset)
        return llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "pre-tokenizer", name,
                                "is not supported");
    t->model.takes_whole_words = preset->takes_whole_words;
    t->decoding.spelt_bytes = true;
    l->adds_bos = preset->adds_bos;
    for (size_t i = 0; i < TWI_COUNT(preset->patterns) && preset->patterns[i]; i++) {
        if (!llm_split_at(b, preset->patterns[i], LLM_ISOLATED))
            return false;
    }
    const tnw_metadata *merges = read_strings(l, KEY("merges"));
    for (int64_t i = 0; merges && i < merges->count; i++) {
        if (!llm_add_spaced_merge(b, string_at(merges, i)))
            return false;
    }
    return merges && llm_add_plain_step(b, &t->pretokenizer, LLM_SPELL_BYTES) &&
           (!preset->composes || llm_add_plain_step(b, &t->normalizer, LLM_NFC));
}

static bool load_llama(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    llm_slice mark = llm_string(LLM_SPACE_MARK);
    bool prefixes = true;
    if (!read_flag(l, KEY("add_space_prefix"), &prefixes))
        return false;
    l->adds_bos = t->model.byte_fallback = t->decoding.byte_fallback = true;
    t->decoding.space = (llm_affix){LLM_SPACE_MARK};
    t->decoding.strips_first_space = prefixes;
    /* Mistral's tokenizers that have this token put no space after a control token. */
    if (prefixes && llm_find_token(t, llm_string("[INST]")) != LLM_NO_TOKEN)
        return llm_add_metaspace(l->builder, mark, LLM_PREPEND_FIRST, false);
    return (!prefixes || llm_add_step(l->builder, &t->pretokenizer, LLM_PREPEND, mark)) &&
           llm_add_metaspace(l->builder, mark, LLM_PREPEND_NEVER, false);
}

static bool load_charsmap(loader *l) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, KEY("precompiled_charsmap"));
    twi_text table = {0};
    int64_t byte;
    for (int64_t i = 0; tnw_metadata_integer(entry, i, &byte); i++)
        twi_text_append(&table, &(char){(char)byte}, 1);
    bool ok = table.failed ? twi_reject_no_memory(l->builder->error)
                           : !entry || !entry->count ||
                                 llm_add_step(l->builder, &l->tokenizer->normalizer, LLM_CHARSMAP,
                                              llm_written(&table));
    twi_text_free(&table);
    return ok;
}

static bool load_t5(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    bool prefixes = true, squeezes = false;
    if (!read_flag(l, KEY("add_space_prefix"), &prefixes) ||
        !read_flag(l, KEY("remove_extra_whitespaces"), &squeezes) || !load_charsmap(l))
        return false;
    l->adds_eos = true;
    t->decoding.space = (llm_affix){LLM_SPACE_MARK};
    t->decoding.strips_first_space = prefixes;
    return (!squeezes ||
            llm_add_replace(l->builder, &t->pretokenizer, llm_string("\\A +| +\\z| +(?= )"), false,
                            llm_string(""))) &&
           llm_add_metaspace(l->builder, llm_string(LLM_SPACE_MARK),
                             prefixes ? LLM_PREPEND_ALWAYS : LLM_PREPEND_NEVER, true);
}

/* A vocabulary with capitals was not trained on lower case. */
static bool load_bert(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    bool lowercases = llm_find_in_model(t, llm_string("A")) == LLM_NO_TOKEN;
    if (!read_flag(l, KEY("normalizer.lowercase"), &lowercases))
        return false;
    bool drops_accents = lowercases;
    t->model.prefix = (llm_affix){"##"};
    t->model.longest_word = 100;
    t->decoding = (llm_decoding){.spaces_words = true, .prefix = {"##"}, .joins_punctuation = true};
    return read_flag(l, KEY("normalizer.strip_accents"), &drops_accents) &&
           read_id(l, KEY("cls_token_id"), &t->info.bos) &&
           read_id(l, KEY("seperator_token_id"), &t->info.eos) &&
           llm_add_bert_normalizer(l->builder,
                                   (llm_bert_options){true, true, drops_accents, lowercases}) &&
           llm_add_bert_splits(l->builder);
}

static const struct kind {
    const char *name;
    llm_model_kind model;
    bool (*load)(loader *l);
    tnw_tokenizer_info defaults;
} kinds[] = {
    {"gpt2", LLM_BPE, load_gpt2, {.bos = -1, .eos = -1, .pad = -1, .unknown = -1}},
    {"llama", LLM_SCORED_BPE, load_llama, {.bos = 1, .eos = 2, .pad = -1, .unknown = 0}},
    {"t5", LLM_UNIGRAM, load_t5, {.bos = -1, .eos = 1, .pad = 0, .unknown = 2}},
    {"bert", LLM_WORDPIECE, load_bert, {.bos = 101, .eos = 102, .pad = 0, .unknown = 100}},
};

static bool load(llm_builder *b, const void *file) {
    loader l = {.builder = b, .tokenizer = b->tokenizer, .file = file};
    llm_slice name = {0};
    if (tnw_file_status(file) != TNW_OK)
        return twi_reject(b->error, tnw_file_status(file), "%s", tnw_file_error(file));
    if (!read_name(&l, KEY("model"), &name))
        return false;
    if (!name.start)
        return fail(&l, KEY("model"), "is missing");
    for (const struct kind *kind = kinds; kind < kinds + TWI_COUNT(kinds); kind++) {
        if (!llm_equals(name, kind->name))
            continue;
        b->tokenizer->model.kind = kind->model;
        b->tokenizer->info = kind->defaults;
        return load_tokens(&l) && load_named_tokens(&l) && load_added_tokens(&l) &&
               kind->load(&l) && load_templates(&l) && load_endings(&l);
    }
    return llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "tokenizer", name,
                            "is not supported, only gpt2, llama, t5 and bert");
}

llm_tokenizer *llm_tokenizer_open(const tnw_file *file, twi_error *error) {
    return llm_build_tokenizer(load, file, error);
}
