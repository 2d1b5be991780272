#include "llm/tokenizer/text/steps.h"

enum { ALLOWANCE_PER_BYTE = 256 };

llm_workspace llm_workspace_for(const llm_unicode *unicode, size_t length, twi_error *error) {
    int64_t allowance = ((int64_t)length + 256) * ALLOWANCE_PER_BYTE;
    return (llm_workspace){.unicode = unicode, .allowance = allowance, .error = error};
}

static bool check_search(llm_workspace *work, const llm_search *search) {
    if (search->status == TNW_ERROR_MEMORY)
        return twi_reject_no_memory(work->error);
    return search->status == TNW_OK ||
           twi_reject(work->error, search->status,
                      "the tokenizer's regular expression backtracks too much on this text");
}

/* ---- One character at a time ---- */

/* A byte that is visible in Latin-1 stands for itself, and the others follow from U+0100. */
static uint32_t spelling_of(uint8_t byte) {
    if (byte <= ' ')
        return 0x100u + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return 0x121u + byte - 0x7F;
    return byte == 0xAD ? 0x143 : byte;
}

int llm_spelt_byte(uint32_t code) {
    uint32_t byte = code < 0x100    ? code
                    : code <= 0x120 ? code - 0x100
                    : code < 0x143  ? code - 0x121 + 0x7F
                                    : 0xAD;
    return spelling_of((uint8_t)byte) == code ? (int)byte : -1;
}

/* The blocks that BERT takes for Chinese. */
static bool is_ideograph(uint32_t code) {
    static const llm_code_range blocks[] = {
        {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
        {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
    for (size_t i = 0; i < TWI_COUNT(blocks) && code >= blocks[i].first; i++) {
        if (code <= blocks[i].last)
            return true;
    }
    return false;
}

static void rewrite_character(const llm_unicode *unicode, llm_step_kind kind, uint32_t code,
                              twi_text *out) {
    uint64_t properties = llm_properties(unicode, code);
    uint64_t dropped = kind == LLM_DROP_MARKS     ? LLM_MARK
                       : kind == LLM_DROP_ACCENTS ? LLM_ACCENT
                       : kind == LLM_CLEAN        ? LLM_INVISIBLE
                                                  : 0;
    const uint32_t *lower = kind == LLM_LOWERCASE ? llm_map(unicode, code, LLM_LOWER_CASE) : NULL;
    if (lower) {
        for (uint32_t i = 1; i <= lower[0]; i++)
            llm_append_character(out, lower[i]);
    } else if (kind == LLM_SPACE_CHINESE && is_ideograph(code)) {
        llm_append_character(out, ' ');
        llm_append_character(out, code);
        llm_append_character(out, ' ');
    } else if (!(properties & dropped)) {
        llm_append_character(out, kind == LLM_CLEAN && (properties & LLM_SPACE) ? ' ' : code);
    }
}

static void spell_bytes(llm_slice text, twi_text *out) {
    for (const char *at = text.start; at != text.end; at++) {
        uint32_t code = spelling_of((uint8_t)*at);
        if (code >= 0x80) {
            llm_append(out, (llm_slice){text.start, at});
            llm_append_character(out, code);
            text.start = at + 1;
        }
    }
    llm_append(out, text);
}

/* ---- Rewriting ---- */

static bool replace(llm_workspace *work, const llm_text_step *step, llm_slice text, twi_text *out) {
    llm_search search = llm_search_start(&step->pattern, work->unicode, text, &work->choices);
    llm_slice match;
    while ((int64_t)out->length <= work->allowance && llm_search_next(&search, &match)) {
        llm_append(out, (llm_slice){text.start, match.start});
        llm_append(out, llm_written(&step->text));
        text.start = match.end;
    }
    llm_append(out, text);
    return check_search(work, &search);
}

static bool write_result(llm_workspace *work, const llm_text_step *step, llm_slice text,
                         twi_text *out) {
    llm_step_kind kind = step->kind;
    llm_slice own = llm_written(&step->text);
    if (kind == LLM_REPLACE)
        return replace(work, step, text, out);
    if (kind <= LLM_NFKC) {
        llm_normal_form(work->unicode, text, kind == LLM_NFKD || kind == LLM_NFKC, kind >= LLM_NFC,
                        out);
    } else if (kind <= LLM_SPACE_CHINESE) {
        while (text.start != text.end)
            rewrite_character(work->unicode, kind, llm_next(&text.start, text.end), out);
    } else if (kind == LLM_SPELL_BYTES) {
        spell_bytes(text, out);
    } else if (kind == LLM_STRIP_LEFT) {
        llm_append(out, (llm_slice){llm_after_spaces(work->unicode, text), text.end});
    } else if (kind == LLM_STRIP_RIGHT) {
        llm_append(out, (llm_slice){text.start, llm_before_spaces(work->unicode, text)});
    } else if (kind == LLM_CHARSMAP) {
        llm_charsmap_apply(work, own, text, out);
    } else {
        if (kind == LLM_PREPEND || !llm_starts_with(text, own))
            llm_append(out, own);
        llm_append(out, text);
    }
    return true;
}

bool llm_rewrite(llm_workspace *work, const llm_text_step *step, llm_slice *text,
                 twi_text *buffer) {
    buffer->length = 0;
    if (!write_result(work, step, *text, buffer))
        return false;
    if (buffer->failed)
        return twi_reject_no_memory(work->error);
    *text = llm_written(buffer);
    work->allowance -= (int64_t)buffer->length;
    return work->allowance >= 0 ||
           twi_reject(work->error, TNW_ERROR_UNSUPPORTED,
                      "the tokenizer's steps write over %d times the text", ALLOWANCE_PER_BYTE);
}

bool llm_normalize(llm_workspace *work, const llm_steps *steps, llm_slice *text,
                   twi_text buffers[2]) {
    for (int i = 0; i < steps->count && text->start != text->end; i++) {
        if (!llm_rewrite(work, &steps->items[i], text, &buffers[i % 2]))
            return false;
    }
    return true;
}

/* ---- Splitting ---- */

typedef struct splitter {
    const llm_text_step *step;
    llm_part_visitor *visit;
    void *user;
    llm_slice part; /* which may still grow */
    bool after_match;
} splitter;

static bool flush(splitter *s) {
    return s->part.start == s->part.end || s->visit(s->user, s->part);
}

static bool add_stretch(splitter *s, llm_slice stretch, bool matches) {
    llm_behavior behavior = s->step->behavior;
    matches = matches != s->step->invert;
    bool joins = behavior == LLM_WITH_PREVIOUS ? matches && !s->after_match
                 : behavior == LLM_WITH_NEXT
                     ? !matches && s->after_match
                     : behavior == LLM_CONTIGUOUS && matches == s->after_match;
    s->after_match = matches;
    if (!joins) {
        if (!flush(s))
            return false;
        s->part.start = behavior == LLM_REMOVED && matches ? stretch.end : stretch.start;
    }
    s->part.end = stretch.end;
    return true;
}

bool llm_split(llm_workspace *work, const llm_text_step *step, llm_slice text,
               llm_part_visitor *visit, void *user) {
    splitter s = {step, visit, user, {text.start, text.start}, false};
    llm_search search = llm_search_start(&step->pattern, work->unicode, text, &work->choices);
    for (llm_slice match; llm_search_next(&search, &match); text.start = match.end) {
        if ((match.start != text.start &&
             !add_stretch(&s, (llm_slice){text.start, match.start}, false)) ||
            !add_stretch(&s, match, true))
            return false;
    }
    return check_search(work, &search) &&
           (text.start == text.end || add_stretch(&s, text, false)) && flush(&s);
}
