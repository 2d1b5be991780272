/* Loading from memory and from a path: both only bring the ranges that the model wants. */
#include "base/strings/quote.h"
#include "base/system/system.h"
#include "llm/handle.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_BYTES = 4 << 20 };

static size_t piece_of(const tnw_llm_range *range) {
    return range->bytes < PIECE_BYTES ? (size_t)range->bytes : PIECE_BYTES;
}

/* The next range, unless the caller wants to stop. */
static const tnw_llm_range *next_range(tnw_llm *model, twi_interrupt *interrupt) {
    if (twi_should_stop(interrupt))
        llm_load_fail(model, &twi_interrupted);
    return tnw_llm_wanted(model);
}

tnw_llm *tnw_llm_load_memory(tnw_context *ctx, const void *data, size_t bytes,
                             const tnw_llm_options *options) {
    /* The name of no shard, so that there is only ever one file. */
    tnw_llm *model = tnw_llm_begin(ctx, "the bytes", options);
    if (tnw_llm_set_size(model, (int64_t)bytes) != TNW_OK)
        return model;
    twi_interrupt interrupt = twi_front_interrupt(ctx);
    for (const tnw_llm_range *range; (range = next_range(model, &interrupt));)
        tnw_llm_write(model, data ? (const char *)data + range->offset : NULL, piece_of(range));
    return model;
}

#if TWI_NATIVE

typedef struct open_file {
    const char *name; /* the model's own string */
    twi_input input;
} open_file;

typedef struct loading {
    tnw_llm *model;
    twi_text path; /* the folder, and after it the name of the latest file */
    size_t folder_length;
    bool is_folder;
    TWI_VECTOR(open_file) files; /* they stay open, so that a change to one shows */
    twi_error error;
} loading;

static const char *path_of(loading *l, const char *name) {
    l->path.length = l->folder_length;
    twi_text_add(&l->path, name);
    return l->path.failed ? NULL : l->path.chars;
}

static tnw_status give_size(loading *l, const char *name) {
    const char *path = path_of(l, name);
    open_file file = {name};
    if (!path || !TWI_RESERVE(l->files, l->files.count + 1))
        return twi_out_of_memory(&l->error);
    /* The file that the caller named fails with the system's own words. */
    bool is_missing = twi_path_kind(path) == TWI_PATH_NONE && (l->is_folder || l->files.count);
    if (!is_missing)
        TWI_TRY(twi_input_open(path, &file.input, &l->error));
    l->files.items[l->files.count++] = file;
    tnw_llm_set_size(l->model, is_missing ? -1 : (int64_t)file.input.size);
    return TNW_OK;
}

static tnw_status give_bytes(loading *l, const tnw_llm_range *range, void *piece) {
    const open_file *file = &l->files.items[l->files.count - 1];
    while (file->name != range->file)
        file--;
    TWI_TRY(twi_input_read(&file->input, range->offset, piece, piece_of(range), &l->error));
    tnw_llm_write(l->model, piece, piece_of(range));
    return TNW_OK;
}

static void give_all(loading *l, twi_interrupt interrupt) {
    void *piece = malloc(PIECE_BYTES);
    if (!piece)
        llm_load_fail(l->model, &twi_no_memory);
    for (const tnw_llm_range *range; (range = next_range(l->model, &interrupt));) {
        if ((range->bytes ? give_bytes(l, range, piece) : give_size(l, range->file)) == TNW_OK)
            continue;
        const char *path = path_of(l, range->file);
        twi_error error;
        twi_fail(&error, l->error.code, "%s: %s", twi_quote(path ? path : range->file).text,
                 l->error.message);
        llm_load_fail(l->model, &error);
    }
    free(piece);
}

tnw_llm *tnw_llm_load(tnw_context *ctx, const char *path, const tnw_llm_options *options) {
    const char *name = path && twi_path_kind(path) != TWI_PATH_FOLDER ? twi_last_name(path) : NULL;
    loading l = {tnw_llm_begin(ctx, name, options)};
    if (!path)
        llm_load_fail(l.model, &(twi_error){TNW_ERROR_VALUE, "the path is NULL"});
    if (!path || !tnw_llm_wanted(l.model))
        return l.model;
    twi_text_append(&l.path, path, name ? (size_t)(name - path) : strlen(path));
    twi_text_add(&l.path, name || !*twi_last_name(path) ? "" : "/");
    l.folder_length = l.path.length;
    l.is_folder = !name;
    give_all(&l, twi_front_interrupt(ctx));
    for (size_t i = 0; i < l.files.count; i++)
        twi_input_close(&l.files.items[i].input);
    free(l.files.items);
    twi_text_free(&l.path);
    return l.model;
}

#endif
