/* Whole tasks: from texts to vectors, and from pictures to labels. Each opens a folder in the
 * layout of Optimum and transformers.js. docs/guide/tasks.md is the guide.
 *
 *     tnw_folder *folder = tnw_folder_open(ctx, "all-MiniLM-L6-v2", NULL);
 *     tnw_task *embedder = tnw_embedder_open(folder);
 *     tnw_folder_close(folder);
 *     tnw_text text = {"Hello", 5};
 *     tnw_tensor *vectors = tnw_task_finish(tnw_task_wait(tnw_embed(embedder, &text, 1, NULL)));
 *     tnw_task_close(embedder);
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
    tnw_dtype dtype;     /* as in tnw_onnx_options, for tnw_folder_open alone */
} tnw_folder_options;
#define TNW_FOLDER_OPTIONS_INIT {NULL, TNW_NO_DTYPE}

/* From a UTF-8 path. Its ONNX files are in onnx/, or else at its top. */
TNW_API tnw_folder *tnw_folder_open(tnw_context *ctx, const char *path,
                                    const tnw_folder_options *options);

/* A folder whose files the caller brings. A task that needs one more fails, and is opened again:
 *
 *     tnw_task *task = tnw_embedder_open(folder);
 *     for (const char *name; (name = tnw_folder_wanted(folder));) {
 *         ... tnw_folder_add_model if the name ends in ".onnx", else tnw_folder_add_file ...
 *         tnw_task_close(task);
 *         task = tnw_embedder_open(folder);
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

/* ---- Jobs ----
 *
 * Starting a job copies its arguments. In a browser, nothing blocks:
 *
 *     for (tnw_future *pause; (pause = tnw_task_step(job));)
 *         ... wait until it completes ...
 *     tnw_tensor *result = tnw_task_finish(job);
 */

typedef struct tnw_task_job tnw_task_job;

/* Queues more work. NULL once all is queued, or the job has failed. The job owns the futures. */
TNW_API tnw_future *tnw_task_step(tnw_task_job *job);

/* Steps until then, and returns the job. */
TNW_API tnw_task_job *tnw_task_wait(tnw_task_job *job);

/* The tokens of the texts so far, with prompts and special tokens, and after cutting. */
TNW_API int64_t tnw_task_tokens(const tnw_task_job *job);

/* Frees the job, and gives its result or an error tensor. It abandons one that is not done. */
TNW_API tnw_tensor *tnw_task_finish(tnw_task_job *job);

/* ---- Embedding ---- */

TNW_API tnw_task *tnw_embedder_open(tnw_folder *folder);

typedef struct tnw_embedder_info {
    int32_t width;
    int32_t max_length; /* in tokens */
    bool normalizes;    /* whether vectors have length 1 */
} tnw_embedder_info;

/* A report that the task owns. NULL unless it is an embedder that has opened. */
TNW_API const tnw_embedder_info *tnw_embedder_describe(const tnw_task *embedder);

typedef struct tnw_text {
    const char *text; /* UTF-8 */
    size_t bytes;
} tnw_text;

/* Start from TNW_EMBED_OPTIONS_INIT. */
typedef struct tnw_embed_options {
    /* What goes before each text, or the folder's name for it. With neither, its default. */
    const char *prompt, *prompt_name;
    int32_t dimensions; /* keeps so many, before a last normalising; 0 keeps all */
    bool truncate;      /* whether a text past max_length is cut; else it is an error */
} tnw_embed_options;
#define TNW_EMBED_OPTIONS_INIT {NULL, NULL, 0, true}

/* Its result is f32 [count, width]. */
TNW_API tnw_task_job *tnw_embed(tnw_task *embedder, const tnw_text *texts, int count,
                                const tnw_embed_options *options);

/* ---- Classifying ----
 *
 * A picture is u8 [height, width] for grey, or [height, width, channels]: grey, grey and alpha, RGB
 * or RGBA. Alpha is dropped. */

TNW_API tnw_task *tnw_classifier_open(tnw_folder *folder);

/* The task owns it. NULL past the last, and unless the task is a classifier that has opened. */
TNW_API const char *tnw_classifier_label(const tnw_task *classifier, int index);

/* What the model sees: f32 [3, height, width], resized, cropped and normalised. */
TNW_API tnw_tensor *tnw_classifier_pixels(tnw_task *classifier, tnw_tensor *picture);

/* Its result is the f32 score of each label. tnw_topk finds the likeliest. */
TNW_API tnw_task_job *tnw_classify(tnw_task *classifier, tnw_tensor *picture);

#endif
