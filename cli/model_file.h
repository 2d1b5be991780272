/* Brings a language model its weights from a file. */
#ifndef CLI_MODEL_FILE_H
#define CLI_MODEL_FILE_H

#include "llm/models/model.h"

enum { MODEL_FILE_PIECE_BYTES = 4 << 20 };

/* Calls `on_progress`, unless it is NULL, whenever another hundredth is loaded. */
bool model_file_load(llm_model *model, const tnw_file *file, size_t piece_bytes,
                     void (*on_progress)(int percent), twi_error *failure);

#endif
