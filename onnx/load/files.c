/* Loading from a path: the model's file, and then its external data, a piece at a time. */
#include "onnx/load/load.h"

#if TWI_NATIVE

#include "base/strings/quote.h"
#include "base/system/system.h"
#include "base/text.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 4 << 20 };

typedef struct reading {
    tnw_onnx *model;
    const char *path;
    twi_interrupt interrupt;
    twi_error error;
} reading;

/* It stops early if the model fails, which then has the error. */
static tnw_status write_pieces(reading *r, const twi_input *input, void *piece) {
    for (uint64_t at = 0; at < input->size; at += PIECE_BYTES) {
        size_t bytes = input->size - at < PIECE_BYTES ? (size_t)(input->size - at) : PIECE_BYTES;
        TWI_TRY(twi_check_interrupt(&r->interrupt, &r->error));
        TWI_TRY(twi_input_read(input, at, piece, bytes, &r->error));
        if (tnw_onnx_write(r->model, piece, bytes) != TNW_OK)
            break;
    }
    return TNW_OK;
}

static tnw_status write_file(reading *r, const char *path) {
    twi_input input = {0};
    TWI_TRY(twi_input_open(path, &input, &r->error));
    void *piece = malloc(input.size < PIECE_BYTES ? (size_t)input.size + 1 : PIECE_BYTES);
    tnw_status status = piece ? write_pieces(r, &input, piece) : twi_out_of_memory(&r->error);
    free(piece);
    twi_input_close(&input);
    return status;
}

/* ---- Where external data may lie ---- */

static bool is_separator(char c) { return c && strchr(TWI_SEPARATORS, c); }

/* The length of the folder, with its separator, in the first `length` characters of a path. */
static size_t folder_length(const char *path, size_t length) {
    while (length && !is_separator(path[length - 1]))
        length--;
    return length;
}

static bool starts_with_folder(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return !strncmp(path, folder, length) &&
           (is_separator(path[length]) || is_separator(folder[length - 1]));
}

/* A Hugging Face cache has CACHE/models--X/snapshots/..., whose files are links to others in
 * CACHE/models--X or CACHE/blobs. */
static bool is_in_same_cache(const char *data, const char *folder) {
    for (const char *at = folder; (at = strstr(at, "snapshots")); at++) {
        size_t repository = (size_t)(at - folder);
        if (!repository || !is_separator(at[-1]) || !starts_with_folder(at, "snapshots"))
            continue;
        size_t cache = folder_length(folder, repository - 1);
        if (strncmp(folder + cache, "models--", strlen("models--")) != 0 ||
            strncmp(data, folder, cache) != 0)
            continue;
        if (!strncmp(data, folder, repository) || starts_with_folder(data + cache, "blobs"))
            return true;
    }
    return false;
}

/* The real path of a file that is named from the model's folder, to free; or NULL. */
static char *find_beside(reading *r, const char *name) {
    twi_text path = {0};
    twi_text_append(&path, r->path, folder_length(r->path, strlen(r->path)));
    twi_text_add(&path, name);
    char *real = path.failed ? NULL : twi_real_path(path.chars, &r->error);
    if (path.failed)
        twi_out_of_memory(&r->error);
    twi_text_free(&path);
    return real;
}

/* A link may not lead out of the model's folder, unless the model's own file lies there too. */
static tnw_status check_place(reading *r, const char *data) {
    char *folder = find_beside(r, ".");
    char *model = folder ? twi_real_path(r->path, &r->error) : NULL;
    tnw_status status = model ? TNW_OK : r->error.code;
    if (model && !starts_with_folder(data, folder) && !is_in_same_cache(data, folder) &&
        strncmp(data, model, folder_length(model, strlen(model))) != 0)
        status = twi_fail(&r->error, TNW_ERROR_VALUE, "a link leads out of the model's folder");
    free(folder);
    free(model);
    return status;
}

static tnw_status write_external(reading *r, const char *location) {
    twi_quoted name = twi_quote(location);
    char *data = find_beside(r, location);
    tnw_status status = data ? check_place(r, data) : r->error.code;
    if (status == TNW_OK)
        status = write_file(r, data);
    free(data);
    if (status == TNW_ERROR_IO || status == TNW_ERROR_VALUE) {
        twi_error cause = r->error;
        twi_fail(&r->error, status, "the external data %s: %s", name.text, cause.message);
    }
    return status;
}

tnw_onnx *tnw_onnx_load(tnw_context *ctx, const char *path, const tnw_onnx_options *options) {
    reading r = {.model = tnw_onnx_begin(ctx, options), .path = path};
    if (path)
        onnx_load_name(r.model, path);
    if (tnw_onnx_status(r.model) != TNW_OK)
        return r.model;
    if (ctx)
        r.interrupt = twi_front_interrupt(ctx);
    tnw_status status =
        path ? write_file(&r, path) : twi_fail(&r.error, TNW_ERROR_VALUE, "the path is NULL");
    for (const char *location; status == TNW_OK && (location = tnw_onnx_next_file(r.model));)
        status = write_external(&r, location);
    if (status != TNW_OK)
        onnx_load_fail(r.model, &r.error);
    return r.model;
}

#endif
