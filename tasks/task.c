#include "tasks/task.h"

#include "base/system/float_mode.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

static tnw_task no_memory = {.error = {TNW_ERROR_MEMORY, "out of host memory"}};

static bool is_free(const tnw_context *ctx, twi_error *failure) {
    return !twi_front_is_recording(ctx) ||
           twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                      "a task cannot open or run inside a recording or a compiled function");
}

tnw_task *task_open(const task_kind *kind, tnw_folder *folder, const void *options) {
    if (tnw_folder_wanted(folder))
        folder->wanted = NULL;
    tnw_task *task = calloc(1, kind->bytes);
    if (!task)
        return &no_memory;
    *task = (tnw_task){1, kind, folder ? folder->ctx : NULL};
    twi_front_retain(task->ctx);
    task->error = folder ? folder->broken : (twi_error){TNW_ERROR_VALUE, "the folder is NULL"};
    if (!folder || task->error.code || !is_free(task->ctx, &task->error))
        return task;
    folder->error = task->error;
    tnw_scope scope = tnw_scope_begin(task->ctx);
    TWI_IN_DEFAULT_MODE(kind->open(task, folder, options));
    tnw_scope_end(scope);
    task->error = folder->error;
    return task;
}

void tnw_task_close(tnw_task *task) {
    if (!task || !task->refs || --task->refs)
        return;
    task->kind->clear(task);
    twi_front_release(task->ctx);
    free(task);
}

tnw_status tnw_task_status(const tnw_task *task) {
    return task ? task->error.code : TNW_ERROR_VALUE;
}

const char *tnw_task_error(const tnw_task *task) {
    return !task ? "the task is NULL" : task->error.code ? task->error.message : NULL;
}

bool task_can_run(const tnw_task *task, const task_kind *kind, twi_error *failure) {
    if (tnw_task_status(task) != TNW_OK)
        return twi_reject(failure, tnw_task_status(task), "%s", tnw_task_error(task));
    if (task->kind != kind)
        return twi_reject(failure, TNW_ERROR_VALUE, "the task is %s, not %s", task->kind->name,
                          kind->name);
    return is_free(task->ctx, failure);
}

int task_port(const tnw_onnx_port *ports, int count, const char *name) {
    while (count-- && strcmp(ports[count].name, name) != 0)
        continue;
    return count;
}
