/* How a task reads its folder. Opening is straight code: the first failure sticks, every reader
 * then gives its fallback, and task_open looks once, at the end. A file that the caller has yet to
 * bring is such a failure. What has been read or loaded is kept for the next try. */
#ifndef TASKS_FOLDER_H
#define TASKS_FOLDER_H

#include "base/error.h"
#include "base/memory.h"

#include <tenweft/tenweft.h>

enum { TASK_MOST_FILE_BYTES = 256 << 20, TASK_NAME_BYTES = 256 };

typedef struct task_file {
    const char *name;
    char *data; /* with a NUL after it; NULL if it is missing, or a model */
    size_t bytes;
    tnw_onnx *model;
    const struct llm_node *tree; /* once it has been parsed */
    struct task_file *next;
} task_file;

struct tnw_folder {
    tnw_context *ctx;
    const char *path; /* NULL if the caller brings the files */
    tnw_folder_options options;
    twi_error broken; /* fails every task */
    twi_error error;  /* of the task that is being opened */
    const char *wanted;
    task_file *files;
    tnw_tokenizer *tokenizer;
    twi_arena arena;
};

/* Keeps the first failure. It returns false. */
bool task_fail(tnw_folder *folder, tnw_status code, const char *format, ...) TWI_PRINTF(3, 4);
static inline bool task_failed(const tnw_folder *folder) { return folder->error.code != TNW_OK; }

/* The folder owns it. NULL if it is missing, which is a failure if it is `required`. */
task_file *task_read(tnw_folder *folder, const char *name, bool required);

/* onnx/STEM.onnx or STEM.onnx, with the folder's variant: a new reference to close, or NULL. Load
 * models last, so that a fault in a small file shows before a large download. */
tnw_onnx *task_model(tnw_folder *folder, const char *stem, bool required);

/* From tokenizer.json and its companions: a new reference to close, or NULL after a failure. */
tnw_tokenizer *task_tokenizer(tnw_folder *folder);

#endif
