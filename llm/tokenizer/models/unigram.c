/* Unigram: of all the ways to cover a word with tokens, that of the highest total score. */
#include "llm/tokenizer/models/words.h"

/* The best way to some byte of the word, by its last token. */
typedef struct llm_path {
    double score;
    int32_t id;
    uint32_t length; /* 0 until there is a way */
} llm_path;

static void offer(llm_path *from, size_t length, int32_t id, double score) {
    llm_path path = {from->score + score, id, (uint32_t)length};
    if (!from[length].length || path.score > from[length].score)
        from[length] = path;
}

/* Offers each token that the rest starts with. Its first character always leads on. */
static void extend(const llm_word_encoder *e, llm_path *from, llm_slice rest, size_t first_length) {
    const llm_tokenizer *t = e->tokenizer;
    bool covers_first = false;
    int32_t node = 0;
    for (size_t length = 1; length <= llm_length(rest); length++) {
        node = llm_trie_next(&t->model.pieces, node, rest.start[length - 1]);
        if (node == LLM_NO_PAIR)
            break;
        int32_t id = llm_allow(e, t->model.pieces.ends.items[node]);
        if (id != LLM_NO_TOKEN) {
            offer(from, length, id, t->tokens.items[id].score);
            covers_first |= length == first_length;
        }
    }
    if (!covers_first)
        offer(from, first_length, t->model.unknown, t->model.unknown_score);
}

/* Moves each step of the best way from where it ends to where it starts. */
static void turn_around(llm_path *paths, size_t end) {
    for (llm_path step = paths[end]; end > 0;) {
        end -= step.length;
        llm_path earlier = paths[end];
        paths[end] = step;
        step = earlier;
    }
}

bool llm_encode_unigram(llm_word_encoder *e, llm_slice word) {
    size_t length = llm_length(word);
    if (!TWI_RESERVE(e->paths, length + 1))
        return false;
    llm_path *paths = memset(e->paths.items, 0, (length + 1) * sizeof *paths);
    for (const char *at = word.start; at != word.end;) {
        llm_slice rest = {at, word.end};
        llm_next(&at, word.end);
        extend(e, paths + (rest.start - word.start), rest, (size_t)(at - rest.start));
    }
    turn_around(paths, length);
    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length && paths[end].id == e->tokenizer->model.unknown)
            end += paths[end].length;
        if (end > start ? !llm_push_unknown(e, (llm_slice){word.start + start, word.start + end})
                        : !TWI_PUSH(*e->tokens, paths[start].id))
            return false;
        if (end == start)
            end += paths[start].length;
    }
    return true;
}
