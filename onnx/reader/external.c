/* Tensors whose data is in other files. Each file is read once, from its start. */
#include "base/strings/quote.h"
#include "onnx/reader/reader.h"

#include <stdlib.h>
#include <string.h>

/* By the rules of every platform, so that a model is safe or refused on them all. */
static bool stays_inside(const char *location) {
    if (!*location || strchr("/\\", *location) || strpbrk(location, ":\x1a"))
        return false;
    for (const char *part = location; *part; part += strspn(part, "/\\")) {
        size_t length = strcspn(part, "/\\");
        if (!strncmp(part, "..", 2) && strspn(part, ". ") >= length)
            return false;
        part += length;
    }
    return true;
}

static int by_place(const void *left, const void *right) {
    const onnx_constant *a = *(onnx_constant *const *)left, *b = *(onnx_constant *const *)right;
    if (!a->location || !b->location)
        return !a->location - !b->location;
    int order = strcmp(a->location, b->location);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static bool is_twin(const onnx_constant *a, const onnx_constant *b) {
    return !by_place((const void *)&a, (const void *)&b) && a->type == b->type &&
           onnx_same_shape(&a->value->shape, &b->value->shape);
}

/* Tied weights may name the same data. Any other overlap would take memory that no file holds. */
static void check_neighbours(onnx_reader *r, const onnx_constant *before, onnx_constant *c) {
    if (is_twin(before, c)) {
        onnx_value_release(c->value);
        c->value = onnx_value_retain(before->value);
    } else if (!strcmp(before->location, c->location) &&
               before->offset + before->bytes > c->offset) {
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the external data of %s and of %s overlap",
                 twi_quote(before->name).text, twi_quote(c->name).text);
    }
}

void onnx_external_begin(onnx_reader *r) {
    onnx_constant **items = r->constants.items;
    if (r->constants.count)
        qsort((void *)items, r->constants.count, sizeof *items, by_place);
    for (size_t i = 0; i < r->constants.count && items[i]->location && !r->error.code; i++) {
        r->external_count++;
        if (!stays_inside(items[i]->location))
            twi_fail(&r->error, TNW_ERROR_FORMAT,
                     "the external data of %s is at %s, which is not inside the model's folder: "
                     "the path must be relative, with no `..`",
                     twi_quote(items[i]->name).text, twi_quote(items[i]->location).text);
        else if (i)
            check_neighbours(r, items[i - 1], items[i]);
    }
}

/* The next tensor that the current file has yet to give, or NULL. */
static onnx_constant *awaited(onnx_reader *r) {
    for (; r->next_external < r->external_count; r->next_external++) {
        onnx_constant *c = r->constants.items[r->next_external];
        if (!c->value->numbers && !c->value->tensor)
            return r->location && !strcmp(c->location, r->location) ? c : NULL;
    }
    return NULL;
}

static bool starts_with(const onnx_reader *r, const char *text) {
    return r->start_bytes >= strlen(text) && !memcmp(r->start, text, strlen(text));
}

/* Raw data can start with anything, but never by chance with these. */
static void refuse_impostor(onnx_reader *r) {
    const char *what = starts_with(r, "version https://git-lfs")
                           ? "a Git LFS pointer: fetch it with `git lfs pull`"
                       : starts_with(r, "<!DOCTYPE ") || starts_with(r, "<!doctype ") ||
                               starts_with(r, "<html>") || starts_with(r, "<html ")
                           ? "an HTML page, probably from a download that failed"
                           : NULL;
    if (what && !r->error.code)
        twi_fail(&r->error, TNW_ERROR_FORMAT, "the external data %s is %s",
                 twi_quote(r->location).text, what);
}

void onnx_external_next(onnx_reader *r) {
    const onnx_constant *c = awaited(r);
    if (r->location)
        refuse_impostor(r);
    if (c && !r->error.code)
        twi_fail(&r->error, TNW_ERROR_FORMAT,
                 "the external data %s is cut short (truncated): it has %llu bytes, and %s ends "
                 "at %llu",
                 twi_quote(r->location).text, (unsigned long long)r->position,
                 twi_quote(c->name).text, (unsigned long long)c->offset + c->bytes);
    bool more = !r->error.code && r->next_external < r->external_count;
    r->location = more ? r->constants.items[r->next_external]->location : NULL;
    r->position = r->start_bytes = 0;
}

void onnx_external_write(onnx_reader *r, onnx_bytes piece) {
    for (const uint8_t *at = piece.at; at < piece.end && r->start_bytes < sizeof r->start; at++)
        r->start[r->start_bytes++] = *at;
    onnx_bytes whole;
    for (onnx_constant *c; piece.at < piece.end && !r->error.code && (c = awaited(r));) {
        if (r->position < c->offset) {
            uint64_t gap = c->offset - r->position;
            size_t skipped = gap < onnx_length(piece) ? (size_t)gap : onnx_length(piece);
            piece.at += skipped;
            r->position += skipped;
            continue;
        }
        if (r->position == c->offset)
            r->gatherer.missing = c->bytes;
        if (onnx_gather(r, &piece, &whole))
            onnx_fill_constant(r, c, whole.at);
    }
}
