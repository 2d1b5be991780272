/* A draw as a function of a generator's state. Element n is Threefry of (n, the draw's number)
 * under the seed. Nothing here counts the draw. */
#ifndef TWI_OPS_RANDOM_H
#define TWI_OPS_RANDOM_H

#include "ops/ops.h"

#include <math.h>

enum { TWI_SEED_LOW, TWI_SEED_HIGH, TWI_DRAWS_LOW, TWI_DRAWS_HIGH, TWI_STATE_WORDS };

/* NULL if it is a generator's state, else an error tensor. */
tnw_tensor *twi_bad_state(const char *name, tnw_tensor *state);

tnw_tensor *twi_state_word(tnw_tensor *state, int word);

/* Word 0 or 1 of each element, as u32. */
tnw_tensor *twi_draw_word(tnw_tensor *state, const twi_shape *shape, int word);

/* For a p above 0: dropout keeps an element whose word 0 is over the threshold, times the factor.
 */
static inline uint32_t twi_dropout_threshold(double p) { return (uint32_t)(ceil(p * 0x1p32) - 1); }
static inline double twi_dropout_factor(double p) { return p < 1 ? 1 / (1 - p) : 0; }

tnw_tensor *twi_dropped(tnw_tensor *state, tnw_tensor *x, double p);

#endif
