/* Builds a tokenizer's tables from GGUF metadata, which it does not trust. */
#include <stdlib.h>
#include <string.h>

#include "base/strings/quote.h"
#include "base/strings/utf8.h"
#include "llm/tokenizer/tables.h"

#define KEY(name) "tokenizer.ggml." name

/* Far past any real vocabulary. They keep sizes in 32 bits, and the search for specials linear. */
enum { MOST_ITEMS = 1 << 24, MOST_BYTES = 1 << 28, LONGEST_TOKEN = 1024 };
enum { MOST_SPECIAL_BYTES = 1 << 22 }; /* each takes up to 36 in the trie */
enum { MERGES_IN_BATCH = 12 };

typedef struct loader {
    const tnw_file *file;
    llm_tokenizer *tokenizer;
    twi_error *error;
} loader;

/* ---- Errors ---- */

static bool fail(loader *l, const char *subject, const char *fault) {
    return twi_reject(l->error, TNW_ERROR_FORMAT, "%s%s", subject, fault);
}

static bool fail_quoting(loader *l, const char *noun, const char *text, size_t length,
                         const char *fault) {
    return twi_reject(l->error, TNW_ERROR_FORMAT, "%s %s %s", noun,
                      twi_quote_bytes(text, length).text, fault);
}

static bool unsupported(loader *l, const char *noun, const char *name, size_t length,
                        const char *known) {
    return twi_reject(l->error, TNW_ERROR_UNSUPPORTED, "%s %s is not supported, only %s", noun,
                      twi_quote_bytes(name, length).text, known);
}

static bool out_of_memory(loader *l) {
    return twi_reject(l->error, TNW_ERROR_MEMORY, "out of memory for the tokenizer");
}

/* ---- Metadata ---- */

static const char *read_name(loader *l, const char *key, size_t *length) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    const char *name = entry && !entry->is_array ? tnw_metadata_string(entry, 0, length) : NULL;
    if (!name)
        fail(l, key, entry ? " is not a string" : " is missing");
    return name;
}

static const tnw_metadata *read_strings(loader *l, const char *key) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    if (!entry)
        fail(l, key, " is missing");
    else if (!entry->is_array || entry->kind != TNW_METADATA_STRING)
        fail(l, key, " is not an array of strings");
    else if (entry->count > MOST_ITEMS)
        fail(l, key, " is too long");
    else
        return entry;
    return NULL;
}

static bool read_token_id(loader *l, const char *key, int32_t *id) {
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, key);
    int64_t value = LLM_NO_TOKEN;
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, &value) || value < 0 ||
                  value >= l->tokenizer->count))
        return fail(l, key, " is not the id of a token");
    *id = (int32_t)value;
    return true;
}

static bool load_pretokenizer(loader *l) {
    size_t length;
    const char *name = read_name(l, KEY("model"), &length);
    if (!name)
        return false;
    if (length != 4 || memcmp(name, "gpt2", 4))
        return unsupported(l, "the tokenizer", name, length, "byte-level BPE (gpt2)");
    name = read_name(l, KEY("pre"), &length);
    if (!name)
        return false;
    l->tokenizer->pretokenizer = llm_pretokenizer_find(name, length);
    return l->tokenizer->pretokenizer ||
           unsupported(l, "the pre-tokenizer", name, length, "gpt-2, llama-bpe, qwen2 and smollm");
}

/* ---- Tokens ---- */

/* Tokens are spelt with one character a byte. A byte that is visible in Latin-1 stands for itself,
 * and the others follow in order from U+0100. Returns -1 for any other character. */
static int byte_of(uint32_t code) {
    if (code < 0x100)
        return (code > ' ' && code < 0x7F) || (code > 0xA0 && code != 0xAD) ? (int)code : -1;
    if (code <= 0x120)
        return (int)code - 0x100;
    if (code <= 0x142)
        return (int)code - 0x121 + 0x7F;
    return code == 0x143 ? 0xAD : -1;
}

/* Appends the bytes that a text spells. False if it spells none, or more than a token has. */
static bool append_spelt(const char *text, const char *end, char *bytes, size_t *used) {
    while (text < end) {
        uint32_t code = (uint8_t)*text;
        text += code < 0x80 ? 1 : twi_utf8_decode(text, (size_t)(end - text), &code);
        int byte = byte_of(code);
        if (byte < 0 || *used == LONGEST_TOKEN)
            return false;
        bytes[(*used)++] = (char)byte;
    }
    return true;
}

static bool read_kind(loader *l, const tnw_metadata *types, int32_t id, uint8_t *kind) {
    /* GGUF's types, from 1: normal, unknown, control, user-defined, unused and byte. */
    static const uint8_t kinds[] = {LLM_TOKEN_PLAIN,        LLM_TOKEN_CONTROL, LLM_TOKEN_CONTROL,
                                    LLM_TOKEN_USER_DEFINED, LLM_TOKEN_UNUSED,  LLM_TOKEN_PLAIN};
    int64_t type = 1;
    if (types && (!tnw_metadata_integer(types, id, &type) || type < 1 || type > 6))
        return fail(l, KEY("token_type"), " holds an unknown type");
    *kind = kinds[type - 1];
    return true;
}

static bool allocate_tokens(loader *l, const tnw_metadata *texts) {
    llm_tokenizer *t = l->tokenizer;
    if (texts->count == 0)
        return fail(l, KEY("tokens"), " is empty");
    t->count = (int32_t)texts->count;
    size_t total = 0;
    for (int32_t id = 0; id < t->count; id++) {
        size_t length;
        const char *text = tnw_metadata_string(texts, id, &length);
        if (length > LONGEST_TOKEN)
            return fail_quoting(l, "the token", text, length, "is too long");
        if (length > MOST_BYTES - total)
            return fail(l, KEY("tokens"), " is too long");
        total += length;
    }
    t->tokens = calloc((size_t)t->count, sizeof *t->tokens);
    t->bytes = malloc(total + 1);
    return (t->tokens && t->bytes) || out_of_memory(l);
}

static bool load_tokens(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    const tnw_metadata *texts = read_strings(l, KEY("tokens"));
    if (!texts || !allocate_tokens(l, texts))
        return false;
    const tnw_metadata *types = tnw_file_find_metadata(l->file, KEY("token_type"));
    if (types && types->count != t->count)
        return fail(l, KEY("token_type"), " does not have one type for each token");
    uint32_t offset = 0;
    for (int32_t id = 0; id < t->count; id++) {
        llm_token *token = &t->tokens[id];
        if (!read_kind(l, types, id, &token->kind))
            return false;
        size_t length, used = 0;
        const char *text = tnw_metadata_string(texts, id, &length);
        char *bytes = t->bytes + offset;
        if (token->kind == LLM_TOKEN_PLAIN && !append_spelt(text, text + length, bytes, &used))
            token->kind = LLM_TOKEN_UNREACHABLE;
        if (token->kind != LLM_TOKEN_PLAIN) {
            memcpy(bytes, text, length);
            used = length;
        }
        token->offset = offset;
        token->length = (uint32_t)used;
        offset += token->length;
    }
    return true;
}

/* Here and below, the first of two equal entries wins. */
static bool index_plain_tokens(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    size_t slots = llm_hash_slots((size_t)t->count);
    t->plain_mask = slots - 1;
    t->plain_slots = calloc(slots, sizeof *t->plain_slots);
    if (!t->plain_slots)
        return out_of_memory(l);
    for (int32_t id = 0; id < t->count; id++) {
        if (t->tokens[id].kind == LLM_TOKEN_PLAIN)
            llm_add_plain(t, id);
    }
    for (int value = 0; value < 256; value++) {
        char byte = (char)value;
        t->byte_tokens[value] = llm_find_plain(t, &byte, 1);
    }
    return true;
}

static bool is_special(const llm_token *token) {
    return token->kind == LLM_TOKEN_CONTROL || token->kind == LLM_TOKEN_USER_DEFINED;
}

static bool index_special_tokens(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    size_t edges = 0;
    for (const llm_token *token = t->tokens; token < t->tokens + t->count; token++) {
        if (is_special(token))
            edges += token->length + 1;
    }
    if (edges > MOST_SPECIAL_BYTES)
        return fail(l, KEY("tokens"), " has more than 4 MiB of special tokens");
    if (!llm_pair_map_init(&t->trie, edges))
        return out_of_memory(l);
    int32_t new_node = LLM_TRIE_ROOT + 1;
    for (int32_t id = 0; id < t->count; id++) {
        const llm_token *token = &t->tokens[id];
        if (!is_special(token))
            continue;
        int32_t node = LLM_TRIE_ROOT;
        for (uint32_t i = 0; i < token->length; i++)
            node =
                llm_pair_map_add(&t->trie, node, (uint8_t)t->bytes[token->offset + i], new_node++);
        llm_pair_map_add(&t->trie, node, LLM_TRIE_END, id);
    }
    return true;
}

/* ---- Merges ---- */

static bool is_special_text(const llm_tokenizer *t, const char *text, size_t length) {
    int32_t id = llm_match_special(t, text, length, true);
    return id != LLM_NO_TOKEN && t->tokens[id].length == length;
}

typedef struct merge {
    const char *text; /* two tokens with a space between them */
    size_t text_length;
    size_t starts[3], lengths[3]; /* in `bytes`: the left token, the right one, and both */
    int32_t ids[3];
    char bytes[LONGEST_TOKEN];
} merge;

static bool refuse_merge(loader *l, const merge *m) {
    return fail_quoting(l, "the merge", m->text, m->text_length,
                        "does not join two tokens into a third");
}

static bool spell_merge(loader *l, const tnw_metadata *merges, int32_t rank, merge *m) {
    m->text = tnw_metadata_string(merges, rank, &m->text_length);
    const char *space = memchr(m->text, ' ', m->text_length), *end = m->text + m->text_length;
    size_t used = 0;
    if (!space || !append_spelt(m->text, space, m->bytes, &used))
        return refuse_merge(l, m);
    m->lengths[0] = m->starts[1] = used;
    if (!append_spelt(space + 1, end, m->bytes, &used))
        return refuse_merge(l, m);
    m->starts[0] = m->starts[2] = 0;
    m->lengths[1] = used - m->starts[1];
    m->lengths[2] = used;
    for (int i = 0; i < 3; i++)
        llm_prefetch_plain(l->tokenizer, m->bytes + m->starts[i], m->lengths[i]);
    return true;
}

/* A trained token may have been made special since. Plain text must not merge into it, so such a
 * merge is left without a result. */
static bool resolve_merge(loader *l, merge *m) {
    for (int i = 0; i < 3; i++) {
        const char *part = m->bytes + m->starts[i];
        m->ids[i] = llm_find_plain(l->tokenizer, part, m->lengths[i]);
        if (m->ids[i] == LLM_NO_TOKEN) {
            m->ids[2] = LLM_NO_TOKEN;
            return is_special_text(l->tokenizer, part, m->lengths[i]) || refuse_merge(l, m);
        }
    }
    llm_pair_map_prefetch(&l->tokenizer->ranks, m->ids[0], m->ids[1]);
    return true;
}

/* Nearly every look-up misses the cache. In a batch, each step fetches what the next will read. */
static bool load_batch(loader *l, const tnw_metadata *merges, int32_t first, int32_t count) {
    merge batch[MERGES_IN_BATCH];
    for (int32_t i = 0; i < count; i++) {
        if (!spell_merge(l, merges, first + i, &batch[i]))
            return false;
    }
    for (int32_t i = 0; i < count; i++) {
        if (!resolve_merge(l, &batch[i]))
            return false;
    }
    for (int32_t i = 0; i < count; i++) {
        const int32_t *ids = batch[i].ids;
        l->tokenizer->merged[first + i] = ids[2];
        if (ids[2] != LLM_NO_TOKEN)
            llm_pair_map_add(&l->tokenizer->ranks, ids[0], ids[1], first + i);
    }
    return true;
}

static bool load_merges(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    const tnw_metadata *merges = read_strings(l, KEY("merges"));
    if (!merges)
        return false;
    t->merged = calloc((size_t)merges->count + 1, sizeof *t->merged);
    if (!t->merged || !llm_pair_map_init(&t->ranks, (size_t)merges->count))
        return out_of_memory(l);
    for (int32_t first = 0; first < merges->count; first += MERGES_IN_BATCH) {
        int32_t left = (int32_t)merges->count - first;
        if (!load_batch(l, merges, first, left < MERGES_IN_BATCH ? left : MERGES_IN_BATCH))
            return false;
    }
    return true;
}

/* ---- The start and the end of a text ---- */

static bool load_bos(loader *l) {
    llm_tokenizer *t = l->tokenizer;
    if (!read_token_id(l, KEY("bos_token_id"), &t->bos))
        return false;
    const tnw_metadata *entry = tnw_file_find_metadata(l->file, KEY("add_bos_token"));
    int64_t adds = t->pretokenizer->adds_bos && t->bos != LLM_NO_TOKEN;
    if (entry && (entry->is_array || !tnw_metadata_integer(entry, 0, &adds)))
        return fail(l, KEY("add_bos_token"), " is not a bool");
    if (adds && t->bos == LLM_NO_TOKEN)
        return fail(l, KEY("bos_token_id"), " is missing");
    t->adds_bos = adds != 0;
    return true;
}

static bool load_endings(loader *l) {
    /* A file often names only one of the tokens with which its model stops. */
    static const char *const usual[] = {"<|endoftext|>", "<|end_of_text|>", "<|im_end|>",
                                        "<|eot_id|>", "<|eom_id|>"};
    static const char *const keys[] = {KEY("eos_token_id"), KEY("eot_token_id"),
                                       KEY("eom_token_id")};
    llm_tokenizer *t = l->tokenizer;
    for (size_t i = 0; i < TWI_COUNT(usual); i++) {
        int32_t id = llm_tokenizer_find(t, usual[i]);
        if (id != LLM_NO_TOKEN)
            t->tokens[id].ends_generation = true;
    }
    for (size_t i = 0; i < TWI_COUNT(keys); i++) {
        int32_t id = LLM_NO_TOKEN;
        if (!read_token_id(l, keys[i], &id))
            return false;
        if (id != LLM_NO_TOKEN)
            t->tokens[id].ends_generation = true;
        if (i == 0)
            t->eos = id;
    }
    return true;
}

llm_tokenizer *llm_tokenizer_open(const tnw_file *file, twi_error *error) {
    loader l = {file, calloc(1, sizeof(llm_tokenizer)), error};
    if (!l.tokenizer)
        out_of_memory(&l);
    else if (tnw_file_status(file) != TNW_OK)
        twi_reject(error, tnw_file_status(file), "%s", tnw_file_error(file));
    else if (load_pretokenizer(&l) && load_tokens(&l) && index_plain_tokens(&l) &&
             index_special_tokens(&l) && load_merges(&l) && load_bos(&l) && load_endings(&l))
        return l.tokenizer;
    llm_tokenizer_close(l.tokenizer);
    return NULL;
}

void llm_tokenizer_close(llm_tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    free(tokenizer->tokens);
    free(tokenizer->bytes);
    free(tokenizer->plain_slots);
    free(tokenizer->ranks.slots);
    free(tokenizer->merged);
    free(tokenizer->trie.slots);
    free(tokenizer);
}
