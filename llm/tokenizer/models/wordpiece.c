/* WordPiece: the longest token each time. A word that cannot be covered is unknown as a whole. */
#include "llm/tokenizer/models/words.h"

static size_t count_characters(llm_slice text) {
    size_t count = 0;
    for (; text.start != text.end; count++)
        llm_next(&text.start, text.end);
    return count;
}

/* Shortens the part until it is a token. */
static int32_t longest_token(const llm_word_encoder *e, llm_slice word, llm_slice *part) {
    if (llm_length(*part) > e->tokenizer->model.longest_name)
        part->end = part->start + e->tokenizer->model.longest_name;
    for (; part->end != part->start; llm_previous(part->start, &part->end)) {
        int32_t id = llm_find_part(e, word, *part);
        if (id != LLM_NO_TOKEN)
            return id;
    }
    return LLM_NO_TOKEN;
}

bool llm_encode_wordpiece(llm_word_encoder *e, llm_slice word) {
    if (count_characters(word) > e->tokenizer->model.longest_word)
        return llm_push_unknown(e, word);
    size_t before = e->tokens->count;
    for (llm_slice part = word; part.start != word.end; part = (llm_slice){part.end, word.end}) {
        int32_t id = longest_token(e, word, &part);
        if (id == LLM_NO_TOKEN) {
            e->tokens->count = before;
            return llm_push_unknown(e, word);
        }
        if (!TWI_PUSH(*e->tokens, id))
            return false;
    }
    return true;
}
