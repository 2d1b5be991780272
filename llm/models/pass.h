/* What the parts of the forward pass share. */
#ifndef LLM_MODELS_PASS_H
#define LLM_MODELS_PASS_H

#include "llm/models/forward.h"

typedef struct llm_pass {
    tnw_context *ctx;
    const llm_config *config;
    const llm_state *state;
    tnw_tensor *start;
    int64_t count;
    twi_error *failure;
    /* Made when a layer first needs them. */
    tnw_tensor *turns[LLM_ROTARY_KINDS], *places;
} llm_pass;

/* A matrix's input: `values` times `excess`, unless that is NULL. */
typedef struct llm_operand {
    tnw_tensor *values, *excess;
} llm_operand;

/* Whether products of so many rows round their operands to f16. */
static inline bool llm_rounds(const llm_pass *p, int64_t rows) {
    return p->state->uses_units && rows > 1;
}

/* In f32, whatever the operand and the weight are. */
static inline tnw_tensor *llm_multiply(const llm_linear *matrix, llm_operand x) {
    tnw_tensor *y = tnw_linear(tnw_cast(x.values, TNW_F32), matrix->weight, NULL);
    y = x.excess ? tnw_mul(y, x.excess) : y;
    return matrix->bias ? tnw_add(y, matrix->bias) : y;
}

/* Writes the layer's cache, and gives [count, heads * depth]; or NULL if the write fails. */
tnw_tensor *llm_attend(llm_pass *p, int64_t layer, llm_operand x);

#endif
