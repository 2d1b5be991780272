#include "llm/tokenizer/load/presets.h"

#include "llm/tokenizer/load/builder.h"

#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define GPT4_WORDS(number)                                                                         \
    CONTRACTION "|" LEAD "\\p{L}+|" number "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|" SPACES

#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS(ending, number)                                                                \
    LEAD UPPER "*" LOWER "+" ending "|" LEAD UPPER "+" LOWER "*" ending "|" number                 \
               "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n/]*|" SPACES

static const llm_word_preset presets[] = {
    {.names = "default", .patterns = {"[\\p{P}$+<=>^~|]+", LLM_GPT2_WORDS, "\\p{N}+", "[0-9]{3}"}},
    {.names = "gpt-2 phi-2 roberta-bpe jina-v2-code", .patterns = {LLM_GPT2_WORDS}},
    {.names = "olmo mpt", .patterns = {LLM_GPT2_WORDS}, .composes = true},
    {.names = "smollm starcoder refact command-r codeshell minerva-7b",
     .patterns = {"\\p{Numeric}", LLM_GPT2_WORDS}},
    {.names = "llama-bpe llama-v3 llama3",
     .patterns = {GPT4_WORDS("\\p{N}{1,3}")},
     .takes_whole_words = true,
     .adds_bos = true},
    {.names = "smaug-bpe dbrx", .patterns = {GPT4_WORDS("\\p{N}{1,3}")}},
    {.names = "qwen2 deepseek-r1-qwen", .patterns = {GPT4_WORDS("\\p{N}")}, .composes = true},
    {.names = "tekken",
     .patterns = {CASED_WORDS("", "\\p{N}")},
     .takes_whole_words = true,
     .adds_bos = true},
    {.names = "gpt-4o llama4", .patterns = {CASED_WORDS(CONTRACTION "?", "\\p{N}{1,3}")}},
};

const llm_word_preset *llm_find_word_preset(llm_slice name) {
    for (size_t i = 0; i < TWI_COUNT(presets); i++) {
        if (llm_is_one_of(name, presets[i].names))
            return &presets[i];
    }
    return NULL;
}
