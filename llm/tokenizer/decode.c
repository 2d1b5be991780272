/* Tokens to text, in whole characters. */
#include <stdlib.h>

#include "llm/tokenizer/tables.h"

/* Takes one byte. The start of a character that a wrong byte follows becomes one U+FFFD. */
static void push_byte(llm_decoder *d, char byte, twi_text *out) {
    char bytes[4];
    size_t length = d->held_count + 1u;
    memcpy(bytes, d->held, sizeof d->held);
    bytes[length - 1] = byte;
    d->held_count = 0;
    uint32_t code;
    if (twi_utf8_decode(bytes, length, &code) == length && code != TWI_UTF8_INVALID) {
        twi_text_append(out, bytes, length);
    } else if (twi_utf8_unfinished(bytes, length) == length) {
        memcpy(d->held, bytes, sizeof d->held);
        d->held_count = (uint8_t)length;
    } else {
        twi_text_add(out, TWI_UTF8_REPLACEMENT);
        if (length > 1)
            push_byte(d, byte, out);
    }
}

void llm_decoder_push(llm_decoder *d, int32_t id, twi_text *out) {
    const llm_tokenizer *t = d->tokenizer;
    int flags = llm_token_flags(t, id);
    if (!flags || (d->skip_special && (flags & LLM_CONTROL)))
        return;
    size_t length;
    const char *start = llm_tokenizer_bytes(t, id, &length);
    llm_slice bytes = {start, start + length};
    if (!d->started && t->decoding.spaces_words)
        bytes = llm_token_name(t, id);
    else if (!d->started && t->decoding.strips_first_space && length && *start == ' ')
        bytes.start++;
    if (d->owes_space)
        push_byte(d, ' ', out);
    d->started = true;
    d->owes_space = flags & LLM_ENDS_WORD;
    for (; bytes.start != bytes.end; bytes.start++)
        push_byte(d, *bytes.start, out);
}

void llm_decoder_finish(llm_decoder *d, twi_text *out) {
    if (d->held_count)
        twi_text_add(out, TWI_UTF8_REPLACEMENT);
    d->held_count = 0;
}

/* ---- transformers' clean_up_tokenization_spaces ---- */

/* Drops the spaces of each such phrase from the first `length` bytes, and returns what is left. */
static size_t clean_up(char *text, size_t length) {
    static const char phrases[][5] = {" .",   " ?",  " !",  " ,",   " ' ",
                                      " n't", " 'm", " 's", " 've", " 're"};
    for (size_t p = 0; p < TWI_COUNT(phrases); p++) {
        llm_slice phrase = llm_string(phrases[p]);
        size_t kept = 0;
        for (size_t at = 0, phrase_end = 0; at < length; at++) {
            if (at >= phrase_end && text[at] == ' ' &&
                llm_starts_with((llm_slice){text + at, text + length}, phrase))
                phrase_end = at + llm_length(phrase);
            if (at >= phrase_end || text[at] != ' ')
                text[kept++] = text[at];
        }
        length = kept;
    }
    return length;
}

/* Where the end starts that more text could make such a phrase of. */
static size_t undecided_from(const twi_text *text) {
    size_t from = text->length;
    for (size_t at = from;
         at > 0 && text->length - at < 16 && strchr(" 'ntmsver", text->chars[at - 1]); at--) {
        if (text->chars[at - 1] == ' ')
            from = at - 1;
    }
    return from;
}

/* ---- The public decoder ---- */

struct tnw_decoder {
    twi_error failure;
    tnw_tokenizer *tokenizer;
    llm_decoder state;
    twi_text text, undecided;
};

static tnw_decoder no_memory = {.failure = {TNW_ERROR_MEMORY, "out of memory", true}};

tnw_decoder *tnw_decoder_open(const tnw_tokenizer *tokenizer, bool skip_special) {
    tnw_decoder *d = calloc(1, sizeof *d);
    if (!d)
        return &no_memory;
    if (tnw_tokenizer_status(tokenizer) != TNW_OK)
        twi_fail(&d->failure, tnw_tokenizer_status(tokenizer), "%s",
                 tnw_tokenizer_error(tokenizer));
    else
        d->tokenizer = tnw_tokenizer_retain(tokenizer);
    d->state = (llm_decoder){.tokenizer = d->tokenizer, .skip_special = skip_special};
    return d;
}

void tnw_decoder_close(tnw_decoder *d) {
    if (!d || d == &no_memory)
        return;
    tnw_tokenizer_close(d->tokenizer);
    twi_text_free(&d->text);
    twi_text_free(&d->undecided);
    free(d);
}

static bool check_ids(tnw_decoder *d, const int32_t *ids, size_t count) {
    if (count && !ids)
        return twi_reject(&d->failure, TNW_ERROR_VALUE, "decode: ids is NULL");
    for (size_t i = 0; i < count; i++) {
        if (ids[i] < 0 || ids[i] >= d->tokenizer->info.vocab_size)
            return twi_reject(&d->failure, TNW_ERROR_VALUE,
                              "decode: the id %d is outside a vocabulary of %d tokens", (int)ids[i],
                              (int)d->tokenizer->info.vocab_size);
    }
    return true;
}

const char *tnw_decoder_write(tnw_decoder *d, const int32_t *ids, size_t count, bool last,
                              size_t *bytes) {
    if (!d || !d->tokenizer || !check_ids(d, ids, count))
        return NULL;
    twi_text *text = &d->text;
    text->length = 0;
    twi_text_add(text, "");
    llm_append(text, llm_written(&d->undecided));
    d->undecided.length = 0;
    for (size_t i = 0; i < count; i++)
        llm_decoder_push(&d->state, ids[i], text);
    if (last) {
        llm_decoder_finish(&d->state, text);
        d->state.started = d->state.owes_space = false;
    }
    if (d->tokenizer->decoding.cleans_up && !text->failed) {
        size_t decided = last ? text->length : undecided_from(text);
        llm_append(&d->undecided, (llm_slice){text->chars + decided, text->chars + text->length});
        text->length = clean_up(text->chars, decided);
        text->chars[text->length] = '\0';
    }
    if (text->failed || d->undecided.failed) {
        d->failure = twi_no_memory;
        return NULL;
    }
    d->failure.code = TNW_OK;
    if (bytes)
        *bytes = text->length;
    return text->chars;
}

tnw_status tnw_decoder_status(const tnw_decoder *d) {
    return d ? d->failure.code : TNW_ERROR_VALUE;
}

const char *tnw_decoder_error(const tnw_decoder *d) {
    return !d ? "the decoder is NULL" : d->failure.code == TNW_OK ? NULL : d->failure.message;
}
