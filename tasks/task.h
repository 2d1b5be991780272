/* What all tasks share. A task's own struct starts with a tnw_task. */
#ifndef TASKS_TASK_H
#define TASKS_TASK_H

#include "tasks/folder.h"

typedef struct task_kind {
    const char *name; /* with its article: "an embedder" */
    size_t bytes;     /* of its struct */
    /* Fills a zeroed task from the folder, and reports through task_fail. */
    void (*open)(tnw_task *task, tnw_folder *folder, const void *options);
    /* Frees what it holds, however far opening came. */
    void (*clear)(tnw_task *task);
} task_kind;

struct tnw_task {
    int refs; /* the caller's, and one for each job; 0 in the handle that stands for no memory */
    const task_kind *kind;
    tnw_context *ctx;
    twi_error error;
};

/* Never NULL. It runs `kind->open` in a scope of its own, so retain the tensors to keep. */
tnw_task *task_open(const task_kind *kind, tnw_folder *folder, const void *options);

/* Whether the task has opened, is of that kind, and has a context that is free to run it. */
bool task_can_run(const tnw_task *task, const task_kind *kind, twi_error *failure);

/* The place of the port with that name, or -1. */
int task_port(const tnw_onnx_port *ports, int count, const char *name);

#endif
