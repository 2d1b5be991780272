/* A step under construction. */
#ifndef TWI_TRAIN_RULES_H
#define TWI_TRAIN_RULES_H

#include "train/optimizer.h"

/* The numbers that the updates of one group share. NULL for those that it has no use for. */
enum { RATE, DECAY, UNBIAS, GRAD_FACTOR, APPLIES, STARTS_SUM, NUMBER_COUNT };
typedef tnw_tensor *twi_numbers[NUMBER_COUNT];

typedef struct twi_training_step {
    const tnw_optimizer *o;
    tnw_tensor **values; /* of the variables; each is replaced by its next */
    tnw_tensor **grads;  /* for each trained parameter, in f32; NULL for the others */
    tnw_tensor **spare;  /* room for as many */
    twi_numbers *groups;
    tnw_tensor *guard; /* of the gradients, or NULL */
} twi_training_step;

/* Replaces the values by their next ones. */
void twi_apply_rule(const twi_training_step *s);

#endif
