/* Whole tasks: from texts to vectors, and from pictures to labels. Each opens a folder in the
 * layout of Optimum and transformers.js. docs/tasks.md is the guide.
 *
 *     tnw_folder *folder = tnw_folder_open(ctx, "all-MiniLM-L6-v2", NULL);
 *     tnw_task *embedder = tnw_embedder_open(folder, NULL);
 *     tnw_folder_close(folder);
 */
#ifndef TENWEFT_TASKS_H
#define TENWEFT_TASKS_H

#include "onnx.h"

/* ---- Folders ----
 *
 * A folder only finds files. Its failure shows in the task that opens it. */

typedef struct tnw_folder tnw_folder;

/* Start from TNW_FOLDER_OPTIONS_INIT. */
typedef struct tnw_folder_options {
    const char *variant; /* "fp16" picks model_fp16.onnx in place of model.onnx; or NULL */
    tnw_dtype dtype;     /* as in tnw_onnx_options, for the models that the folder loads itself */
} tnw_folder_options;
#define TNW_FOLDER_OPTIONS_INIT {NULL, TNW_NO_DTYPE}

/* From a UTF-8 path. Its ONNX files are in onnx/, or else at its top. */
TNW_API tnw_folder *tnw_folder_open(tnw_context *ctx, const char *path,
                                    const tnw_folder_options *options);

/* A folder whose files the caller brings. A task that needs one more fails, and is opened again:
 *
 *     tnw_task *task = tnw_embedder_open(folder, NULL);
 *     for (const char *name; (name = tnw_folder_wanted(folder));) {
 *         ... tnw_folder_add_model if the name ends in ".onnx", else tnw_folder_add_file ...
 *         tnw_task_close(task);
 *         task = tnw_embedder_open(folder, NULL);
 *     }
 *
 * A name is a relative path that stays inside the folder. */
TNW_API tnw_folder *tnw_folder_begin(tnw_context *ctx, const tnw_folder_options *options);
TNW_API const char *tnw_folder_wanted(const tnw_folder *folder);

/* These give the wanted file, or with NULL say that there is none. The bytes are copied, and the
 * model is still the caller's to close. */
TNW_API void tnw_folder_add_file(tnw_folder *folder, const void *data, size_t bytes);
TNW_API void tnw_folder_add_model(tnw_folder *folder, tnw_onnx *model);

TNW_API void tnw_folder_close(tnw_folder *folder); /* NULL is allowed; its tasks stay open */

/* ---- Tasks. Close one even if it failed. Its jobs then fail with the same cause. ---- */

typedef struct tnw_task tnw_task;

TNW_API void tnw_task_close(tnw_task *task); /* NULL is allowed; its jobs can still run */

/* Of opening. With TNW_ERROR_UNSUPPORTED, the message names the file and the key. */
TNW_API tnw_status tnw_task_status(const tnw_task *task);
TNW_API const char *tnw_task_error(const tnw_task *task); /* NULL if none */

#endif
