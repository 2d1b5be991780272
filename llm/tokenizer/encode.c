/* Text to tokens: special tokens first, then words, then merges within each word. */
#include <stdlib.h>

#include "llm/tokenizer/tables.h"

#define NO_SYMBOL (-1)

/* A link in the list of a word's tokens. One that was merged away has LLM_NO_TOKEN. */
typedef struct symbol {
    int32_t token, previous, next;
} symbol;

/* Merges wait in a heap, so that a word of n bytes takes n log n steps. */
typedef struct encoder {
    const llm_tokenizer *tokenizer;
    llm_tokens *tokens;
    size_t capacity; /* in bytes of a word */
    symbol *symbols;
    uint64_t *heap; /* rank << 32 | left symbol: the lowest rank first, and then the leftmost */
    size_t waiting;
} encoder;

static void heap_push(encoder *e, uint64_t entry) {
    size_t at = e->waiting++;
    for (; at > 0 && e->heap[(at - 1) / 2] > entry; at = (at - 1) / 2)
        e->heap[at] = e->heap[(at - 1) / 2];
    e->heap[at] = entry;
}

static uint64_t heap_pop(encoder *e) {
    uint64_t lowest = e->heap[0], last = e->heap[--e->waiting];
    size_t at = 0;
    for (size_t child = 1; child < e->waiting; at = child, child = 2 * at + 1) {
        if (child + 1 < e->waiting && e->heap[child + 1] < e->heap[child])
            child++;
        if (last <= e->heap[child])
            break;
        e->heap[at] = e->heap[child];
    }
    e->heap[at] = last;
    return lowest;
}

/* Of the merge of a symbol with the next, or LLM_NO_PAIR. */
static int32_t rank_at(const encoder *e, int32_t at) {
    if (at == NO_SYMBOL)
        return LLM_NO_PAIR;
    const symbol *left = &e->symbols[at];
    if (left->token == LLM_NO_TOKEN || left->next == NO_SYMBOL)
        return LLM_NO_PAIR;
    return llm_pair_map_find(&e->tokenizer->ranks, left->token, e->symbols[left->next].token);
}

static void offer_merge(encoder *e, int32_t at) {
    int32_t rank = rank_at(e, at);
    if (rank != LLM_NO_PAIR)
        heap_push(e, (uint64_t)rank << 32 | (uint64_t)at);
}

static void merge_all(encoder *e, int32_t count) {
    for (int32_t at = 0; at < count; at++)
        offer_merge(e, at);
    while (e->waiting) {
        uint64_t entry = heap_pop(e);
        int32_t rank = (int32_t)(entry >> 32), at = (int32_t)(entry & INT32_MAX);
        if (rank_at(e, at) != rank)
            continue; /* another merge took one of the two */
        symbol *left = &e->symbols[at], *right = &e->symbols[left->next];
        left->token = e->tokenizer->merged[rank];
        right->token = LLM_NO_TOKEN;
        left->next = right->next;
        if (left->next != NO_SYMBOL)
            e->symbols[left->next].previous = at;
        offer_merge(e, left->previous);
        offer_merge(e, at);
    }
}

static bool make_room(encoder *e, size_t length) {
    if (length <= e->capacity)
        return true;
    free(e->symbols);
    free(e->heap);
    e->capacity = length;
    e->symbols = calloc(length, sizeof *e->symbols);
    e->heap = calloc(length, 2 * sizeof *e->heap); /* a merge takes one entry and adds two */
    return e->symbols && e->heap;
}

static bool encode_word(encoder *e, const char *word, size_t length) {
    if (e->tokenizer->pretokenizer->takes_whole_words) {
        int32_t whole = llm_find_plain(e->tokenizer, word, length);
        if (whole != LLM_NO_TOKEN)
            return TWI_PUSH(*e->tokens, whole);
    }
    if (!make_room(e, length))
        return false;
    int32_t count = 0;
    for (size_t i = 0; i < length; i++) {
        int32_t token = e->tokenizer->byte_tokens[(uint8_t)word[i]];
        if (token == LLM_NO_TOKEN)
            continue;
        e->symbols[count] = (symbol){token, count - 1, count + 1};
        count++;
    }
    if (count == 0)
        return true;
    e->symbols[count - 1].next = NO_SYMBOL;
    merge_all(e, count);
    for (int32_t at = 0; at != NO_SYMBOL; at = e->symbols[at].next) {
        if (!TWI_PUSH(*e->tokens, e->symbols[at].token))
            return false;
    }
    return true;
}

static bool encode_words(encoder *e, const char *text, const char *end) {
    while (text < end) {
        const char *word_end = e->tokenizer->pretokenizer->word_end(text, end);
        if (!encode_word(e, text, (size_t)(word_end - text)))
            return false;
        text = word_end;
    }
    return true;
}

static bool encode_text(encoder *e, const char *text, const char *end, bool parse_special) {
    for (const char *at = text; at < end;) {
        int32_t special = llm_match_special(e->tokenizer, at, (size_t)(end - at), parse_special);
        if (special == LLM_NO_TOKEN) {
            at++;
            continue;
        }
        if (!encode_words(e, text, at) || !TWI_PUSH(*e->tokens, special))
            return false;
        at += e->tokenizer->tokens[special].length;
        text = at;
    }
    return encode_words(e, text, end);
}

bool llm_tokenizer_encode(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool parse_special, llm_tokens *tokens) {
    if (length == 0)
        return true;
    encoder e = {.tokenizer = tokenizer, .tokens = tokens};
    bool ok = length < INT32_MAX && encode_text(&e, text, text + length, parse_special);
    free(e.symbols);
    free(e.heap);
    return ok;
}
