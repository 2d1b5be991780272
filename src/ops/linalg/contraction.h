/* Chooses the order in which an einsum multiplies its operands. */
#ifndef TWI_OPS_LINALG_CONTRACTION_H
#define TWI_OPS_LINALG_CONTRACTION_H

#include "ops/linalg/subscripts.h"

/* A bit for each label. */
typedef uint64_t twi_label_set;

/* The tensors that are still to be multiplied. A label that one alone has is in the output. */
typedef struct twi_network {
    int count;
    twi_label_set terms[TWI_MAX_OPERANDS], output;
    const int64_t *size; /* of each label */
} twi_network;

/* Two terms; `first` is the lower. */
typedef struct twi_term_pair {
    int first, second;
} twi_term_pair;

/* The labels of the output and of every term outside the pair: those that it may not sum over. */
twi_label_set twi_labels_beside(const twi_network *network, twi_term_pair pair);

/* The pair to multiply next, of two terms or more. */
twi_term_pair twi_next_pair(const twi_network *network);

#endif
