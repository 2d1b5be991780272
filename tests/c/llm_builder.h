/* Builds a language model of one tiny layer. */
#ifndef TESTS_LLM_BUILDER_H
#define TESTS_LLM_BUILDER_H

#include "file_builder.h"

/* A GGUF file. Its tokens are the letters a to f, "ab" and "abc", and its context holds 8. */
builder tiny_llm_file(void);

#endif
