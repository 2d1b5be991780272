/* Carries an access through a view. */
#ifndef TWI_PLAN_ACCESS_H
#define TWI_PLAN_ACCESS_H

#include "graph/shape.h"
#include "plan/kernel.h"

/* Dimension `dim` is to become two, the faster of extent `inner`; `dim` is -1 if that won't help.
 */
typedef struct twi_cut {
    int dim;
    int64_t inner;
} twi_cut;

/* `access` numbers the elements of a tensor of `shape`. Makes it number those of the tensor under
 * `view` instead. False, with the access unchanged, if the result would not be affine. */
bool twi_compose(const twi_space *space, twi_access *access, const twi_shape *shape,
                 const twi_view *view, twi_cut *cut);

/* The access to `view` from a space whose dimensions are the view's axes longer than 1. */
twi_access twi_access_of(const twi_shape *shape, const twi_view *view);
twi_space twi_space_of(const twi_shape *shape);

bool twi_access_equal(const twi_access *a, const twi_access *b);

#endif
