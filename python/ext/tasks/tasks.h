/* What the tasks share. */
#ifndef TENWEFT_PYTHON_TASKS_H
#define TENWEFT_PYTHON_TASKS_H

#include "core.h"

void close_task(void *task);

/* The folder in an owner, with its device locked; or NULL with an exception. */
tnw_folder *lock_folder(PyObject *owner, Device **device);

/* Unlocks the device. Gives the task's owner, None if the folder wants a file, or an exception. */
PyObject *finish_open(Device *device, const tnw_folder *folder, tnw_task *task);

#endif
