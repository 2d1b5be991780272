/* What the distributions share. */
#ifndef TWI_TRAIN_RANDOM_DRAW_H
#define TWI_TRAIN_RANDOM_DRAW_H

#include "ops/array/array.h"
#include "ops/random.h"

typedef struct twi_draw {
    tnw_variable *generator;
    tnw_scope scope;
    tnw_tensor *state;
    twi_shape shape;
} twi_draw;

/* Opens the draw's scope. NULL if all is well, else an error tensor. */
tnw_tensor *twi_draw_begin(twi_draw *d, const char *name, tnw_variable *generator,
                           const int64_t *shape, int rank);

/* Counts the draw, unless it failed, and ends its scope. */
tnw_tensor *twi_draw_finish(const twi_draw *d, tnw_tensor *result);

static inline tnw_tensor *twi_random_word(const twi_draw *d, int word) {
    return twi_draw_word(d->state, &d->shape, word);
}

/* The high word of the product of two u32. */
tnw_tensor *twi_high_product(tnw_tensor *a, tnw_tensor *b);

static inline tnw_tensor *twi_with(tnw_tensor *(*op)(tnw_tensor *, tnw_tensor *), tnw_tensor *x,
                                   int64_t n) {
    return op(x, twi_integer(x, n));
}

#endif
