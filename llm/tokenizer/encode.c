/* Text to tokens: the added tokens first, then words, and the model within each word. */
#include <stdlib.h>

#include "llm/tokenizer/models/words.h"

enum { LONGEST_TEXT = 1 << 30 };

typedef struct encoder {
    const llm_tokenizer *tokenizer;
    llm_word_encoder words;
    llm_workspace work;
    twi_text joined, normalized[2], rewritten[LLM_MOST_STEPS];
    TWI_VECTOR(size_t) trusted; /* the start and the end of each trusted stretch of the text */
    bool at_start;              /* nothing of the text has passed yet */
} encoder;

/* ---- Words ---- */

typedef struct stage {
    encoder *encoder;
    int step;
} stage;

static bool encode_word(encoder *e, llm_slice word) {
    llm_model_kind kind = e->tokenizer->model.kind;
    e->at_start = false;
    return (llm_length(word) < LONGEST_TEXT &&
            (kind == LLM_UNIGRAM     ? llm_encode_unigram(&e->words, word)
             : kind == LLM_WORDPIECE ? llm_encode_wordpiece(&e->words, word)
                                     : llm_encode_bpe(&e->words, word))) ||
           twi_reject_no_memory(e->work.error);
}

/* Takes a text through the pre-tokenizer, from some step on. */
static bool encode_from_step(void *user, llm_slice text) {
    encoder *e = ((const stage *)user)->encoder;
    const llm_steps *steps = &e->tokenizer->pretokenizer;
    for (int i = ((const stage *)user)->step; i < steps->count && text.start != text.end; i++) {
        const llm_text_step *step = &steps->items[i];
        if (step->kind == LLM_SPLIT)
            return llm_split(&e->work, step, text, encode_from_step, &(stage){e, i + 1});
        if ((step->kind != LLM_ENSURE_FIRST || e->at_start) &&
            !llm_rewrite(&e->work, step, &text, &e->rewritten[i]))
            return false;
    }
    return text.start == text.end || encode_word(e, text);
}

/* ---- Added tokens ---- */

static bool is_trusted(const encoder *e, llm_slice slice) {
    size_t start = (size_t)(slice.start - e->joined.chars), low = 0, high = e->trusted.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (e->trusted.items[middle] <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low % 2 && start + llm_length(slice) <= e->trusted.items[low];
}

/* Trust is known only before the normaliser, so that is where a guarded text's formats are found.
 */
static bool is_wanted(const encoder *e, int32_t id, llm_slice match, bool normalized) {
    int flags = llm_token_flags(e->tokenizer, id);
    if (flags & e->words.barred)
        return !normalized && is_trusted(e, match);
    return flags && normalized == ((flags & LLM_NORMALIZED) != 0);
}

/* The longest added token that the slice starts with, to which it shortens the slice. */
static int32_t match_added(const encoder *e, const llm_trie *trie, llm_slice *slice,
                           bool normalized) {
    int32_t longest = LLM_NO_TOKEN, node = 0;
    for (const char *at = slice->start, *end = slice->end; at != end;) {
        node = llm_trie_next(trie, node, *at++);
        if (node == LLM_NO_PAIR)
            break;
        if (is_wanted(e, trie->ends.items[node], (llm_slice){slice->start, at}, normalized)) {
            longest = trie->ends.items[node];
            slice->end = at;
        }
    }
    return longest;
}

static bool touches_word(const llm_unicode *unicode, llm_slice text, llm_slice match) {
    return (match.start != text.start &&
            (llm_properties(unicode, llm_previous(text.start, &match.start)) & LLM_WORD)) ||
           (match.end != text.end &&
            (llm_properties(unicode, llm_next(&match.end, text.end)) & LLM_WORD));
}

static bool encode_around_added(encoder *e, llm_slice text, bool normalized);

static bool encode_between(encoder *e, llm_slice text, bool normalized) {
    if (normalized)
        return encode_from_step(&(stage){e, 0}, text);
    return llm_normalize(&e->work, &e->tokenizer->normalizer, &text, e->normalized) &&
           encode_around_added(e, text, true);
}

static bool encode_around_added(encoder *e, llm_slice text, bool normalized) {
    const llm_tokenizer *t = e->tokenizer;
    const llm_trie *trie = normalized ? &t->normalized_added : &t->added;
    const char *done = text.start;
    for (const char *at = text.start; at != text.end;) {
        llm_slice match = {at, text.end};
        int32_t id =
            trie->starts[(uint8_t)*at] ? match_added(e, trie, &match, normalized) : LLM_NO_TOKEN;
        at = id == LLM_NO_TOKEN ? at + 1 : match.end;
        int flags = llm_token_flags(t, id);
        if (!flags || ((flags & LLM_SINGLE_WORD) && touches_word(&t->unicode, text, match)))
            continue;
        llm_slice before = {done, match.start};
        if (flags & LLM_LSTRIP)
            before.end = llm_before_spaces(&t->unicode, before);
        if (flags & LLM_RSTRIP)
            at = llm_after_spaces(&t->unicode, (llm_slice){at, text.end});
        if (!encode_between(e, before, normalized))
            return false;
        if (!TWI_PUSH(*e->words.tokens, id))
            return twi_reject_no_memory(e->work.error);
        e->at_start = false;
        done = at;
    }
    return encode_between(e, (llm_slice){done, text.end}, normalized);
}

/* ---- Pieces ---- */

static bool join_pieces(encoder *e, const llm_piece *pieces, size_t count, twi_error *error) {
    for (const llm_piece *piece = pieces; piece != pieces + count; piece++) {
        if (piece->length == 0)
            continue;
        if (piece->length >= LONGEST_TEXT - e->joined.length)
            return twi_reject(error, TNW_ERROR_UNSUPPORTED, "a text must be shorter than 1 GiB");
        if (!piece->trusted)
            e->words.barred = LLM_FORMAT;
        if (piece->trusted != e->trusted.count % 2 && !TWI_PUSH(e->trusted, e->joined.length))
            return twi_reject_no_memory(error);
        twi_text_append(&e->joined, piece->text, piece->length);
    }
    return (!e->joined.failed && TWI_PUSH(e->trusted, e->joined.length)) ||
           twi_reject_no_memory(error);
}

static void free_encoder(encoder *e) {
    free(e->words.symbols.items);
    free(e->words.heap.items);
    free(e->words.paths.items);
    free(e->work.choices.items);
    free(e->trusted.items);
    twi_text_free(&e->joined);
    twi_text_free(&e->normalized[0]);
    twi_text_free(&e->normalized[1]);
    for (int i = 0; i < LLM_MOST_STEPS; i++)
        twi_text_free(&e->rewritten[i]);
}

bool llm_encode(const llm_tokenizer *tokenizer, const llm_piece *pieces, size_t count,
                llm_tokens *tokens, twi_error *error) {
    encoder e = {.tokenizer = tokenizer, .at_start = true};
    e.words = (llm_word_encoder){.tokenizer = tokenizer, .tokens = tokens};
    bool ok = count == 0 || join_pieces(&e, pieces, count, error);
    e.work = llm_workspace_for(&tokenizer->unicode, e.joined.length, error);
    ok = ok && encode_around_added(&e, llm_written(&e.joined), false);
    free_encoder(&e);
    return ok;
}

bool llm_tokenizer_encode_pieces(const llm_tokenizer *tokenizer, const llm_piece *pieces,
                                 size_t count, llm_tokens *tokens) {
    twi_error error;
    return llm_encode(tokenizer, pieces, count, tokens, &error);
}

bool llm_tokenizer_encode(const llm_tokenizer *tokenizer, const char *text, size_t length,
                          bool trusted, llm_tokens *tokens) {
    return llm_tokenizer_encode_pieces(tokenizer, &(llm_piece){text, length, trusted}, 1, tokens);
}
