/* How a model's files say that its tokens should be drawn. Files that are silent mean greedy. */
#ifndef LLM_LOAD_DEFAULTS_H
#define LLM_LOAD_DEFAULTS_H

#include "base/error.h"

#include <tenweft/tenweft.h>

bool llm_sampling_of_gguf(const tnw_file *file, tnw_llm_sampling *sampling, twi_error *failure);

/* From the text of generation_config.json, which may be NULL. */
bool llm_sampling_of_folder(const char *text, size_t length, tnw_llm_sampling *sampling,
                            twi_error *failure);

#endif
