/* Works out what follows from a tokenizer's tables, whichever kind of file filled them. */
#include <stdlib.h>

#include "llm/tokenizer/load/builder.h"

#define WIDE_BAR "\xEF\xBD\x9C"

/* ---- Kinds of tokens ---- */

bool llm_is_bracketed(llm_slice name) {
    return llm_length(name) > 2 && ((*name.start == '<' && name.end[-1] == '>') ||
                                    (*name.start == '[' && name.end[-1] == ']'));
}

/* A file often names only one of the tokens with which its model stops. llama.cpp stops at these.
 */
bool llm_is_usual_ending(llm_slice name) {
    return llm_length(name) && name.end[-1] && strchr(">]", name.end[-1]) &&
           llm_is_one_of(
               name, "<|endoftext|> <|end_of_text|> <|im_end|> <|eot_id|> <|eom_id|> <|end|> "
                     "<end_of_turn> <end_of_utterance> </s> <eos> <turn|> <EOT> _<EOT> "
                     "[EOT] [EOS] <|return|> <|call|> <|calls|> <|flush|> <|tool_response> "
                     "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD] <|fim_repo|> <|repo_name|> "
                     "<fim-repo> <REPO> <reponame> <|file_sep|> "
                     "<" WIDE_BAR "end" LLM_SPACE_MARK "of" LLM_SPACE_MARK "sentence" WIDE_BAR ">");
}

/* Gemma's vocabulary has these as added tokens, and they are ordinary text. */
static bool is_html_tag(llm_slice name) {
    llm_slice inside = {name.start + 1 + (name.start[1] == '/'), name.end - 1};
    return llm_is_one_of(inside, "table caption thead tbody tfoot tr th td h1 h2 h3 h4 h5 h6 "
                                 "blockquote strong em b i u s sub sup code a html body img span "
                                 "bbox ul li div iframe footer");
}

static void mark_formats(llm_tokenizer *t) {
    bool has_html = llm_find_token(t, llm_string("<table>")) != LLM_NO_TOKEN;
    for (int32_t id = 0; id < t->info.vocab_size; id++) {
        llm_token *token = &t->tokens.items[id];
        llm_slice name = llm_token_name(t, id);
        bool is_markup = (token->flags & LLM_ADDED) && llm_is_bracketed(name) &&
                         !(has_html && is_html_tag(name));
        if (id == t->info.eos || (is_markup && llm_is_usual_ending(name)))
            token->flags |= LLM_ENDS_GENERATION;
        if (is_markup || (token->flags & LLM_CONTROL))
            token->flags |= LLM_FORMAT;
    }
}

/* Such a token is sought in normalised text, so by its own normalised form. */
static bool index_normalized(llm_builder *b) {
    llm_tokenizer *t = b->tokenizer;
    llm_workspace work = llm_workspace_for(&t->unicode, b->added_bytes, b->error);
    twi_text buffers[2] = {0};
    bool ok = true;
    for (int32_t id = 0; ok && id < t->info.vocab_size; id++) {
        llm_slice name = llm_token_name(t, id);
        if (!(llm_token_flags(t, id) & LLM_NORMALIZED))
            continue;
        ok = llm_normalize(&work, &t->normalizer, &name, buffers) &&
             (llm_length(name) <= LLM_LONGEST_TOKEN ||
              llm_refuse_named(b, TNW_ERROR_UNSUPPORTED, "token", name, "is too long")) &&
             (llm_trie_put(&t->normalized_added, name.start, llm_length(name), id) ||
              twi_reject_no_memory(b->error));
    }
    free(work.choices.items);
    twi_text_free(&buffers[0]);
    twi_text_free(&buffers[1]);
    return ok;
}

/* ---- Each token's bytes ---- */

static bool is_closing_punctuation(llm_slice name) {
    static const char starts[][4] = {".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"};
    for (size_t i = 0; i < TWI_COUNT(starts); i++) {
        if (llm_starts_with(name, llm_string(starts[i])))
            return true;
    }
    return false;
}

/* Writes nothing if some character spells no byte. */
static char *write_spelt(llm_slice name, char *out) {
    char *end = out;
    while (name.start != name.end) {
        int byte = llm_spelt_byte(llm_next(&name.start, name.end));
        if (byte < 0)
            return out;
        *end++ = (char)byte;
    }
    return end;
}

/* Writes at most one byte more than the name has, and returns their end. */
static char *write_bytes(const llm_decoding *d, llm_token *token, llm_slice name, char *out) {
    llm_slice prefix = llm_string(d->prefix.text), suffix = llm_string(d->suffix.text);
    llm_slice space = llm_string(d->space.text);
    if (suffix.start && llm_length(name) >= llm_length(suffix) &&
        llm_starts_with((llm_slice){name.end - llm_length(suffix), name.end}, suffix)) {
        name.end -= llm_length(suffix);
        token->flags |= LLM_ENDS_WORD;
    }
    if (prefix.start && llm_starts_with(name, prefix))
        name.start += llm_length(prefix);
    else if (d->spaces_words && !(d->joins_punctuation && is_closing_punctuation(name)))
        *out++ = ' ';
    char *end = d->spelt_bytes && !(token->flags & LLM_ADDED) ? write_spelt(name, out) : out;
    if (end != out)
        return end;
    while (name.start != name.end) {
        bool is_space = space.start && llm_starts_with(name, space);
        *end++ = (char)(is_space ? ' ' : *name.start);
        name.start += is_space ? llm_length(space) : 1;
    }
    return end;
}

static void store_bytes(llm_tokenizer *t, int32_t id, const char *bytes, size_t length) {
    t->tokens.items[id].bytes = (uint32_t)t->pool.length;
    t->tokens.items[id].length = (uint16_t)length;
    twi_text_append(&t->pool, bytes, length);
}

static bool decode_tokens(llm_builder *b) {
    llm_tokenizer *t = b->tokenizer;
    char bytes[LLM_LONGEST_TOKEN + 1];
    for (int32_t id = 0; id < t->info.vocab_size; id++) {
        char *end = write_bytes(&t->decoding, &t->tokens.items[id], llm_token_name(t, id), bytes);
        store_bytes(t, id, bytes, (size_t)(end - bytes));
    }
    for (int byte = 0; byte < 256 && t->decoding.byte_fallback; byte++) {
        if (t->model.byte_tokens[byte] != LLM_NO_TOKEN)
            store_bytes(t, t->model.byte_tokens[byte], &(char){(char)byte}, 1);
    }
    return !t->pool.failed || twi_reject_no_memory(b->error);
}

/* ---- The whole ---- */

static bool complete(llm_builder *b) {
    llm_tokenizer *t = b->tokenizer;
    t->info.vocab_size = (int32_t)t->tokens.count;
    if (t->model.kind == LLM_UNIGRAM && t->model.unknown == LLM_NO_TOKEN && !t->model.byte_fallback)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED,
                          "a Unigram tokenizer with no unknown token is not supported");
    mark_formats(t);
    return index_normalized(b) && decode_tokens(b);
}

llm_tokenizer *llm_build_tokenizer(llm_tokenizer_loader *load, const void *source,
                                   twi_error *error) {
    llm_tokenizer *t = calloc(1, sizeof *t);
    if (!t) {
        twi_out_of_memory(error);
        return NULL;
    }
    t->references = 1;
    t->info.bos = t->info.eos = t->info.pad = t->info.unknown = t->model.unknown = LLM_NO_TOKEN;
    llm_set_templates(t, LLM_NO_TOKEN, LLM_NO_TOKEN, LLM_NO_TOKEN, 1);
    llm_builder b = {.tokenizer = t, .error = error, .id_limit = LLM_LARGEST_VOCABULARY};
    llm_unpack_classes(&t->unicode);
    if (load(&b, source) && complete(&b))
        return t;
    llm_tokenizer_close(t);
    return NULL;
}
