/* What model.c and job.c share. */
#ifndef TENWEFT_PYTHON_LLM_H
#define TENWEFT_PYTHON_LLM_H

#include "core.h"

void close_llm(void *model);

/* As raise_status, but what is not supported raises NotImplementedError. */
PyObject *raise_llm(tnw_status status, const char *message);

PyObject *token_tuple(const int32_t *tokens, int64_t count);

bool add_job_functions(PyObject *module);

#endif
