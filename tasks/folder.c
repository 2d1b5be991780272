/* A task's files: from the disk, or from the caller. */
#include "tasks/folder.h"

#include "base/strings/quote.h"
#include "base/system/system.h"
#include "base/text.h"
#include "onnx/model.h"
#include "runtime/front_end.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* It has no context, so nothing writes to it. */
static tnw_folder no_memory = {.broken = {TNW_ERROR_MEMORY, "out of host memory"}};

static const char *keep(tnw_folder *folder, const char *text) {
    const char *copy = twi_arena_string(&folder->arena, text, strlen(text));
    if (!copy)
        folder->error = folder->broken = twi_no_memory;
    return copy;
}

static tnw_folder *new_folder(tnw_context *ctx, const tnw_folder_options *options) {
    tnw_folder *folder = calloc(1, sizeof *folder);
    if (!folder)
        return &no_memory;
    folder->ctx = ctx;
    twi_front_retain(ctx);
    folder->options = options ? *options : (tnw_folder_options)TNW_FOLDER_OPTIONS_INIT;
    folder->options.variant = keep(folder, folder->options.variant ? folder->options.variant : "");
    if (!ctx)
        twi_fail(&folder->broken, TNW_ERROR_VALUE, "the context is NULL");
    return folder;
}

tnw_folder *tnw_folder_begin(tnw_context *ctx, const tnw_folder_options *options) {
    tnw_folder *folder = new_folder(ctx, options);
    if (!folder->broken.code && folder->options.dtype)
        twi_fail(&folder->broken, TNW_ERROR_VALUE,
                 "this folder loads no model: give the dtype in each model's tnw_onnx_options");
    return folder;
}

void tnw_folder_close(tnw_folder *folder) {
    if (!folder || folder == &no_memory)
        return;
    for (const task_file *file = folder->files; file; file = file->next) {
        free(file->data);
        tnw_onnx_close(file->model);
    }
    tnw_tokenizer_close(folder->tokenizer);
    twi_arena_free(&folder->arena);
    twi_front_release(folder->ctx);
    free(folder);
}

bool task_fail(tnw_folder *folder, tnw_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (!task_failed(folder))
        twi_vfail(&folder->error, code, format, args);
    va_end(args);
    return false;
}

/* ---- Adding the wanted file ---- */

const char *tnw_folder_wanted(const tnw_folder *folder) { return folder ? folder->wanted : NULL; }

/* It starts as a missing one. */
static task_file *add_wanted(tnw_folder *folder) {
    if (!tnw_folder_wanted(folder))
        return NULL;
    task_file *file = twi_arena_alloc(&folder->arena, sizeof *file);
    if (file) {
        *file = (task_file){folder->wanted, .next = folder->files};
        folder->files = file;
    } else {
        twi_out_of_memory(&folder->broken);
    }
    folder->wanted = NULL;
    return file;
}

static bool make_room(tnw_folder *folder, task_file *file, uint64_t bytes) {
    if (bytes > TASK_MOST_FILE_BYTES)
        return twi_reject(&folder->broken, TNW_ERROR_UNSUPPORTED, "%s has over %d MiB",
                          twi_quote(file->name).text, TASK_MOST_FILE_BYTES >> 20);
    file->bytes = (size_t)bytes;
    return (file->data = calloc(file->bytes + 1, 1)) || twi_reject_no_memory(&folder->broken);
}

void tnw_folder_add_file(tnw_folder *folder, const void *data, size_t bytes) {
    task_file *file = add_wanted(folder);
    if (file && data && make_room(folder, file, bytes))
        memcpy(file->data, data, bytes);
}

void tnw_folder_add_model(tnw_folder *folder, tnw_onnx *model) {
    task_file *file = add_wanted(folder);
    if (!file || !model)
        return;
    if (tnw_onnx_status(model) != TNW_OK) {
        twi_fail(&folder->broken, tnw_onnx_status(model), "%s", tnw_onnx_error(model));
    } else if (model->ctx != folder->ctx || model->stage != ONNX_LOADED) {
        twi_fail(&folder->broken, TNW_ERROR_VALUE,
                 "the model is not loaded on the folder's device");
    } else {
        model->refs++;
        file->model = model;
    }
}

/* ---- From the disk ---- */

#if TWI_NATIVE
tnw_folder *tnw_folder_open(tnw_context *ctx, const char *path, const tnw_folder_options *options) {
    tnw_folder *folder = new_folder(ctx, options);
    if (folder->broken.code)
        return folder;
    if (path && twi_path_kind(path) == TWI_PATH_FOLDER)
        folder->path = keep(folder, path);
    else
        twi_fail(&folder->broken, TNW_ERROR_IO, "%s is no folder",
                 twi_quote(path ? path : "").text);
    return folder;
}

static void read_file(tnw_folder *folder, const char *path) {
    task_file *file = add_wanted(folder);
    twi_input input = {0};
    twi_error error;
    if (file && (twi_input_open(path, &input, &error) ||
                 (make_room(folder, file, input.size) &&
                  twi_input_read(&input, 0, file->data, file->bytes, &error))))
        twi_fail(&folder->broken, error.code, "%s: %s", twi_quote(path).text, error.message);
    twi_input_close(&input);
}

static void read_wanted(tnw_folder *folder, bool is_model) {
    twi_text path = {0};
    twi_text_printf(&path, "%s/%s", folder->path, folder->wanted);
    if (path.failed)
        twi_out_of_memory(&folder->broken);
    if (path.failed || twi_path_kind(path.chars) == TWI_PATH_NONE) {
        add_wanted(folder);
    } else if (is_model) {
        tnw_onnx_options options = {folder->options.dtype};
        tnw_onnx *model = tnw_onnx_load(folder->ctx, path.chars, &options);
        tnw_folder_add_model(folder, model);
        tnw_onnx_close(model);
    } else {
        read_file(folder, path.chars);
    }
    twi_text_free(&path);
}
#endif

/* ---- For tasks ---- */

/* Files name other files, and none may lead out of the folder, on a disk or on a server. */
static bool is_plain(const char *name) {
    return name[0] != '/' && !strstr(name, "..") && !strpbrk(name, "\\:") &&
           strlen(name) < TASK_NAME_BYTES - 1;
}

/* NULL after a failure. */
static task_file *find(tnw_folder *folder, const char *name, bool is_model) {
    if (!is_plain(name))
        task_fail(folder, TNW_ERROR_VALUE, "%s is no name in a folder", twi_quote(name).text);
    if (task_failed(folder))
        return NULL;
    for (task_file *file = folder->files; file; file = file->next)
        if (!strcmp(file->name, name))
            return file;
    folder->wanted = keep(folder, name);
#if TWI_NATIVE
    if (folder->path && folder->wanted) {
        read_wanted(folder, is_model);
        folder->error = folder->broken;
        return task_failed(folder) ? NULL : folder->files;
    }
#endif
    (void)is_model;
    task_fail(folder, TNW_ERROR_IO, "%s has not been added to the folder", twi_quote(name).text);
    return NULL;
}

task_file *task_read(tnw_folder *folder, const char *name, bool required) {
    task_file *file = find(folder, name, false);
    if (file && file->data)
        return file;
    if (required)
        task_fail(folder, TNW_ERROR_IO, "the folder has no %s", twi_quote(name).text);
    return NULL;
}

tnw_onnx *task_model(tnw_folder *folder, const char *stem, bool required) {
    const char *variant = folder->options.variant;
    char name[TASK_NAME_BYTES];
    snprintf(name, sizeof name, "onnx/%s%s%s.onnx", stem, *variant ? "_" : "", variant);
    const char *at_top = name + strlen("onnx/");
    const task_file *file = find(folder, name, true);
    if (file && !file->model)
        file = find(folder, at_top, true);
    if (file && file->model) {
        file->model->refs++;
        return file->model;
    }
    if (required)
        task_fail(folder, TNW_ERROR_IO, "the folder has no %s, in onnx/ or at its top",
                  twi_quote(at_top).text);
    return NULL;
}

static task_file text_of(tnw_folder *folder, const char *name, bool required) {
    const task_file *file = task_read(folder, name, required);
    return file ? *file : (task_file){0};
}

tnw_tokenizer *task_tokenizer(tnw_folder *folder) {
    task_file json = text_of(folder, "tokenizer.json", true);
    task_file config = text_of(folder, "tokenizer_config.json", false);
    task_file special = text_of(folder, "special_tokens_map.json", false);
    if (task_failed(folder))
        return NULL;
    if (!folder->tokenizer)
        folder->tokenizer = tnw_tokenizer_from_json(&(tnw_tokenizer_json){
            json.data, json.bytes, config.data, config.bytes, special.data, special.bytes});
    if (tnw_tokenizer_status(folder->tokenizer) == TNW_OK)
        return tnw_tokenizer_retain(folder->tokenizer);
    task_fail(folder, tnw_tokenizer_status(folder->tokenizer), "%s",
              tnw_tokenizer_error(folder->tokenizer));
    return NULL;
}
