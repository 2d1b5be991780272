/* What model.c and job.c share. */
#ifndef TENWEFT_PYTHON_LLM_H
#define TENWEFT_PYTHON_LLM_H

#include "core.h"

void close_llm(void *model);

PyObject *token_tuple(const int32_t *tokens, int64_t count);

bool add_job_functions(PyObject *module);

#endif
