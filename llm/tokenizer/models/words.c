#include "llm/tokenizer/models/words.h"

static char *copy(char *to, llm_slice text) {
    while (text.start != text.end)
        *to++ = *text.start++;
    return to;
}

int32_t llm_find_part(const llm_word_encoder *e, llm_slice word, llm_slice part) {
    const llm_word_model *model = &e->tokenizer->model;
    const char *prefix = part.start != word.start ? model->prefix.text : "";
    const char *suffix = part.end == word.end ? model->suffix.text : "";
    char name[LLM_LONGEST_TOKEN + 2 * LLM_LONGEST_AFFIX];
    if ((*prefix || *suffix) && llm_length(part) <= model->longest_name)
        part =
            (llm_slice){name, copy(copy(copy(name, llm_string(prefix)), part), llm_string(suffix))};
    return llm_allow(e, llm_find_in_model(e->tokenizer, part));
}

bool llm_has_bytes(const llm_word_encoder *e, llm_slice text) {
    const llm_word_model *model = &e->tokenizer->model;
    while (text.start != text.end &&
           llm_allow(e, model->byte_tokens[(uint8_t)*text.start]) != LLM_NO_TOKEN)
        text.start++;
    return model->byte_fallback && text.start == text.end;
}

bool llm_push_unknown(llm_word_encoder *e, llm_slice text) {
    const llm_word_model *model = &e->tokenizer->model;
    if (!llm_has_bytes(e, text))
        return model->unknown == LLM_NO_TOKEN || TWI_PUSH(*e->tokens, model->unknown);
    for (const char *at = text.start; at != text.end; at++) {
        if (!TWI_PUSH(*e->tokens, model->byte_tokens[(uint8_t)*at]))
            return false;
    }
    return true;
}
