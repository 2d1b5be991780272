/* Which tensors a model has, and their names and shapes. */
#ifndef LLM_MODELS_TENSORS_H
#define LLM_MODELS_TENSORS_H

#include "llm/models/catalog.h"

/* Checks every tensor, and gives the model's loader its work. Also sets the vocabulary's size. */
bool llm_plan_tensors(llm_model *model, const llm_catalog *catalog, tnw_dtype quantize,
                      twi_error *failure);

#endif
