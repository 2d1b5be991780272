/* Copies of the nodes that tnw_remat has marked, which gradients read in place of those. */
#ifndef TWI_GRAD_REMAT_H
#define TWI_GRAD_REMAT_H

#include "base/map.h"
#include "ops/ops.h"

typedef struct twi_copy {
    tnw_tensor *node, *region; /* together, the key in the map */
    tnw_tensor *copy;
} twi_copy;

/* Those of one backward walk, in the order made. Zero is none. */
typedef struct twi_copies {
    twi_arena arena;
    twi_map by_key;
    TWI_VECTOR(twi_copy *) all;
} twi_copies;

static inline bool twi_is_rematerialised(const tnw_tensor *t) {
    return t->region && t->input_count;
}

/* The copy of such a node, as a result; NULL when out of memory. The copies that it needs are made
 * now, if they are not there yet, and so they run just before the gradient that first reads them.
 */
tnw_tensor *twi_recomputed(twi_copies *copies, tnw_tensor *node);

void twi_copies_free(twi_copies *copies);

#endif
