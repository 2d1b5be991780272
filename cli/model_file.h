/* Brings a language model its weights from a file. */
#ifndef CLI_MODEL_FILE_H
#define CLI_MODEL_FILE_H

#include "model.h"

/* Calls `on_progress`, unless it is NULL, whenever another hundredth is loaded. */
bool model_file_load(llm_model *model, const char *path, void (*on_progress)(int percent),
                     llm_failure *failure);

#endif
