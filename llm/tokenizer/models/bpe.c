/* Byte-pair encoding: a word starts as its characters, and the best pair of neighbours merges until
 * none can. Merges wait in a heap, so a word of n bytes takes n log n steps. */
#include "llm/tokenizer/models/words.h"

#define NO_SYMBOL (-1)
#define NO_MERGE UINT32_MAX

/* A link in the list of a word's tokens. One that was merged away has no next. */
typedef struct llm_symbol {
    int32_t token, previous, next;
    llm_slice text;
} llm_symbol;

/* An entry is rank << 32 | left symbol: the lowest rank first, and then the leftmost. */
static void heap_push(llm_word_encoder *e, uint64_t entry) {
    uint64_t *heap = e->heap.items;
    size_t at = e->heap.count++;
    for (; at > 0 && heap[(at - 1) / 2] > entry; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = entry;
}

static uint64_t heap_pop(llm_word_encoder *e) {
    uint64_t *heap = e->heap.items, lowest = heap[0], last = heap[--e->heap.count];
    size_t at = 0;
    for (size_t child = 1; child < e->heap.count; at = child, child = 2 * at + 1) {
        if (child + 1 < e->heap.count && heap[child + 1] < heap[child])
            child++;
        if (last <= heap[child])
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return lowest;
}

/* The higher the score, the lower the rank. */
static uint32_t rank_of_score(double score) {
    float negated = 0 - (float)score;
    uint32_t bits;
    memcpy(&bits, &negated, sizeof bits);
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

/* The rank of the merge of a symbol with the next, or NO_MERGE. */
static uint32_t find_merge(const llm_word_encoder *e, int32_t at, int32_t *result) {
    if (at == NO_SYMBOL || e->symbols.items[at].next == NO_SYMBOL)
        return NO_MERGE;
    const llm_tokenizer *t = e->tokenizer;
    const llm_symbol *left = &e->symbols.items[at], *right = &e->symbols.items[left->next];
    if (t->model.kind == LLM_SCORED_BPE) {
        *result =
            llm_allow(e, llm_find_in_model(t, (llm_slice){left->text.start, right->text.end}));
        return *result == LLM_NO_TOKEN ? NO_MERGE : rank_of_score(t->tokens.items[*result].score);
    }
    int32_t rank = llm_pair_map_find(&t->model.ranks, left->token, right->token);
    *result = rank == LLM_NO_PAIR ? LLM_NO_TOKEN : llm_allow(e, t->model.merged.items[rank]);
    return *result == LLM_NO_TOKEN ? NO_MERGE : (uint32_t)rank;
}

static void offer_merge(llm_word_encoder *e, int32_t at) {
    int32_t result;
    uint32_t rank = find_merge(e, at, &result);
    if (rank != NO_MERGE)
        heap_push(e, (uint64_t)rank << 32 | (uint64_t)at);
}

static void merge_all(llm_word_encoder *e) {
    llm_symbol *symbols = e->symbols.items;
    for (int32_t at = 0; (size_t)at < e->symbols.count; at++)
        offer_merge(e, at);
    while (e->heap.count) {
        uint64_t entry = heap_pop(e);
        int32_t at = (int32_t)(entry & INT32_MAX), result = LLM_NO_TOKEN;
        if (find_merge(e, at, &result) != entry >> 32)
            continue; /* another merge took one of the two */
        llm_symbol *left = &symbols[at], *right = &symbols[left->next];
        left->token = result;
        left->text.end = right->text.end;
        left->next = right->next;
        right->next = NO_SYMBOL;
        if (left->next != NO_SYMBOL)
            symbols[left->next].previous = at;
        offer_merge(e, left->previous);
        offer_merge(e, at);
    }
}

static void add_symbol(llm_word_encoder *e, int32_t token, llm_slice text) {
    int32_t at = (int32_t)e->symbols.count++;
    e->symbols.items[at] = (llm_symbol){token, at - 1, at + 1, text};
}

/* With scores, a character that is no token may still merge into one, so it falls back later. */
static void add_characters(llm_word_encoder *e, llm_slice word) {
    const llm_word_model *model = &e->tokenizer->model;
    bool has_affixes = model->prefix.text[0] || model->suffix.text[0];
    const char *unknown_end = NULL;
    for (llm_slice part = {word.start, word.start}; part.end != word.end; part.start = part.end) {
        uint32_t code = llm_next(&part.end, word.end);
        int32_t token = code < LLM_QUICK_CHARACTERS && !has_affixes
                            ? llm_allow(e, model->character_tokens[code])
                            : llm_find_part(e, word, part);
        if (token != LLM_NO_TOKEN || model->kind == LLM_SCORED_BPE) {
            add_symbol(e, token, part);
        } else if (llm_has_bytes(e, part)) {
            for (const char *at = part.start; at != part.end; at++)
                add_symbol(e, model->byte_tokens[(uint8_t)*at], part);
        } else if (model->unknown != LLM_NO_TOKEN) {
            if (!model->fuses_unknown || unknown_end != part.start)
                add_symbol(e, model->unknown, part);
            unknown_end = part.end;
        }
    }
}

bool llm_encode_bpe(llm_word_encoder *e, llm_slice word) {
    if (e->tokenizer->model.takes_whole_words) {
        int32_t whole = llm_allow(e, llm_find_in_model(e->tokenizer, word));
        if (whole != LLM_NO_TOKEN)
            return TWI_PUSH(*e->tokens, whole);
    }
    /* A merge takes one entry of the heap, and adds two. */
    if (!TWI_RESERVE(e->symbols, llm_length(word)) || !TWI_RESERVE(e->heap, 2 * llm_length(word)))
        return false;
    e->symbols.count = 0;
    add_characters(e, word);
    if (e->symbols.count == 0)
        return true;
    e->symbols.items[e->symbols.count - 1].next = NO_SYMBOL;
    merge_all(e);
    for (int32_t at = 0; at != NO_SYMBOL; at = e->symbols.items[at].next) {
        const llm_symbol *symbol = &e->symbols.items[at];
        if (symbol->token == LLM_NO_TOKEN ? !llm_push_unknown(e, symbol->text)
                                          : !TWI_PUSH(*e->tokens, symbol->token))
            return false;
    }
    return true;
}
