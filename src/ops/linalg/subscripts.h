/* Reads an einsum's equation, and checks it against the operands' shapes. */
#ifndef TWI_OPS_LINALG_SUBSCRIPTS_H
#define TWI_OPS_LINALG_SUBSCRIPTS_H

#include "ops/ops.h"

/* Labels number the axes of an ellipsis, aligned at its end, and then the letters as in ASCII. */
enum { TWI_FIRST_LETTER = TNW_MAX_RANK, TWI_LABELS = TWI_FIRST_LETTER + 52, TWI_MAX_OPERANDS = 64 };

/* A label for each axis of a tensor. A partial product may have more than a tensor has axes. */
typedef struct twi_labels {
    int count;
    uint8_t at[TWI_LABELS];
} twi_labels;

typedef struct twi_equation {
    twi_labels inputs[TWI_MAX_OPERANDS], output;
    int64_t size[TWI_LABELS]; /* after broadcasting; 1 for a label that is not used */
} twi_equation;

tnw_status twi_read_equation(twi_equation *equation, const char *text, tnw_tensor *const *operands,
                             int count, twi_error *error);

#endif
