/* Encodes texts and pairs into rows: with special tokens, cut to a length, and padded. */
#include <stdlib.h>

#include "llm/tokenizer/tables.h"

enum { MOST_CELLS = 1 << 28 };

typedef struct encoding {
    tnw_encoding report;
    twi_error failure;
    int32_t *cells;
} encoding;

typedef struct batch {
    const llm_tokenizer *tokenizer;
    tnw_encode_options options;
    llm_tokens texts[2];     /* of the latest input */
    llm_tokens ids, types;   /* of all rows, end to end */
    TWI_VECTOR(size_t) ends; /* of each row */
    twi_error *error;
} batch;

static encoding no_memory = {.report = {.status = TNW_ERROR_MEMORY, .error = "out of memory"}};

static bool encode_text(batch *b, const char *text, size_t length, llm_tokens *tokens) {
    tokens->count = 0;
    if (length && !text)
        return twi_reject(b->error, TNW_ERROR_VALUE, "encode: a text is NULL");
    uint32_t code = 0;
    for (size_t at = 0; at < length;) {
        at += (uint8_t)text[at] < 0x80 ? 1 : twi_utf8_decode(text + at, length - at, &code);
        if (code == TWI_UTF8_INVALID)
            return twi_reject(b->error, TNW_ERROR_VALUE,
                              "encode: a text of row %zu is not UTF-8 at byte %zu", b->ends.count,
                              at - 1);
    }
    llm_piece piece = {text, length, b->options.parse_special};
    return llm_encode(b->tokenizer, &piece, 1, tokens, b->error);
}

/* The longer text gives way first. If both must, they share the room, and the longer has the odd
 * token. */
static void share_room(size_t kept[2], size_t room) {
    if (kept[0] + kept[1] <= room)
        return;
    size_t *shorter = &kept[kept[0] > kept[1]], *longer = &kept[kept[0] <= kept[1]];
    if (*shorter > room / 2)
        *shorter = room / 2;
    *longer = room - *shorter;
}

static bool find_kept(batch *b, const llm_framing *template, size_t kept[2]) {
    int specials = 0;
    for (int i = 0; i < template->count; i++)
        specials += b->options.add_special && template->items[i].id >= 0;
    kept[0] = b->texts[0].count;
    kept[1] = b->texts[1].count;
    if (!b->options.max_length)
        return true;
    if (b->options.max_length < specials)
        return twi_reject(b->error, TNW_ERROR_VALUE,
                          "encode: a max_length of %d has no room for the %d special tokens",
                          (int)b->options.max_length, specials);
    share_room(kept, (size_t)(b->options.max_length - specials));
    return true;
}

static bool add_cell(batch *b, int32_t id, int32_t type) {
    return (TWI_PUSH(b->ids, id) && TWI_PUSH(b->types, type)) || twi_reject_no_memory(b->error);
}

static bool add_row(batch *b, const tnw_encode_input *input) {
    const llm_framing *template = &b->tokenizer->templates[input->pair != NULL];
    size_t kept[2];
    if (!encode_text(b, input->text, input->text_bytes, &b->texts[0]) ||
        !encode_text(b, input->pair, input->pair_bytes, &b->texts[1]) ||
        !find_kept(b, template, kept))
        return false;
    for (int i = 0; i < template->count; i++) {
        int32_t id = template->items[i].id, type = template->items[i].type;
        if (id >= 0) {
            if (b->options.add_special && !add_cell(b, id, type))
                return false;
            continue;
        }
        const llm_tokens *text = &b->texts[id == LLM_SECOND_TEXT];
        size_t count = kept[id == LLM_SECOND_TEXT];
        size_t first = b->tokenizer->cuts_left ? text->count - count : 0;
        for (size_t at = first; at < first + count; at++) {
            if (!add_cell(b, text->items[at], type))
                return false;
        }
    }
    return TWI_PUSH(b->ends, b->ids.count) || twi_reject_no_memory(b->error);
}

static size_t row_start(const batch *b, size_t row) { return row ? b->ends.items[row - 1] : 0; }

/* With no padding token, any serves, as the mask hides it. */
static int32_t padding_of(const tnw_tokenizer_info *info) {
    return info->pad >= 0 ? info->pad : info->eos >= 0 ? info->eos : 0;
}

static bool lay_out(const batch *b, encoding *out) {
    const llm_tokenizer *t = b->tokenizer;
    size_t rows = b->ends.count, columns = 0;
    for (size_t row = 0; row < rows; row++)
        columns =
            (size_t)twi_max((int64_t)columns, (int64_t)(b->ends.items[row] - row_start(b, row)));
    if (rows && columns > MOST_CELLS / rows)
        return twi_reject(b->error, TNW_ERROR_UNSUPPORTED,
                          "encode: %zu rows of %zu tokens are past the limit of %d", rows, columns,
                          MOST_CELLS);
    out->cells = calloc(rows * columns + 1, 3 * sizeof *out->cells);
    if (!out->cells)
        return twi_reject_no_memory(b->error);
    int32_t *ids = out->cells, *mask = ids + rows * columns, *types = mask + rows * columns;
    out->report = (tnw_encoding){TNW_OK, NULL, (int32_t)rows, (int32_t)columns, ids, mask, types};
    for (size_t row = 0; row < rows; row++) {
        size_t start = row_start(b, row), length = b->ends.items[row] - start;
        size_t before = t->pads_left ? columns - length : 0;
        for (size_t column = 0; column < columns; column++) {
            bool is_token = column >= before && column < before + length;
            *ids++ = is_token ? b->ids.items[start + column - before] : padding_of(&t->info);
            *types++ = is_token ? b->types.items[start + column - before] : t->pad_type;
            *mask++ = is_token;
        }
    }
    return true;
}

static bool encode_batch(batch *b, const tnw_encode_input *inputs, int count, encoding *out) {
    if (tnw_tokenizer_status(b->tokenizer) != TNW_OK)
        return twi_reject(b->error, tnw_tokenizer_status(b->tokenizer), "%s",
                          tnw_tokenizer_error(b->tokenizer));
    if (count < 0 || (count && !inputs))
        return twi_reject(b->error, TNW_ERROR_VALUE, "encode: inputs is NULL, or count negative");
    if (b->options.max_length < 0)
        return twi_reject(b->error, TNW_ERROR_VALUE, "encode: max_length is negative");
    for (int i = 0; i < count; i++) {
        if (!add_row(b, &inputs[i]))
            return false;
    }
    return lay_out(b, out);
}

tnw_encoding *tnw_tokenizer_encode(const tnw_tokenizer *tokenizer, const tnw_encode_input *inputs,
                                   int count, const tnw_encode_options *options) {
    encoding *out = calloc(1, sizeof *out);
    if (!out)
        return &no_memory.report;
    batch b = {.tokenizer = tokenizer, .options = TNW_ENCODE_OPTIONS_INIT, .error = &out->failure};
    if (options)
        b.options = *options;
    if (!encode_batch(&b, inputs, count, out))
        out->report = (tnw_encoding){.status = out->failure.code, .error = out->failure.message};
    free(b.texts[0].items);
    free(b.texts[1].items);
    free(b.ids.items);
    free(b.types.items);
    free(b.ends.items);
    return &out->report;
}

void tnw_encoding_free(tnw_encoding *report) {
    if (!report || report == &no_memory.report)
        return;
    free(((encoding *)report)->cells);
    free(report);
}
