/* What a key selects, by NumPy's rules: a box that a view cuts out of the tensor, and the index
 * tensors that then pick from the box. Intermediate results are left to the open scope. */
#ifndef TWI_OPS_ARRAY_SELECTION_H
#define TWI_OPS_ARRAY_SELECTION_H

#include "ops/array/array.h"

/* An index tensor, over `axis_count` axes of the box from `axis` on. */
typedef struct twi_pick {
    tnw_tensor *tensor; /* a mask, or positions that count row-major over those axes */
    int axis, axis_count;
    bool is_mask;      /* until twi_resolve_mask */
    bool has_no_twins; /* no position occurs twice */
} twi_pick;

typedef struct twi_selection {
    twi_shape box; /* integers have removed their axes, and new axes have size 1 */
    twi_view view;
    int64_t bounds[3 * TNW_MAX_RANK]; /* the same box, as tnw_set_slice takes it */
    twi_shape part;                   /* and its shape there */
    twi_pick picks[TNW_MAX_RANK];
    int pick_count;
    int place; /* where the result has the picks' axes */
} twi_selection;

/* NULL if the key suits `x`, else an error tensor. The selection borrows the key's tensors. */
tnw_tensor *twi_parse_key(tnw_tensor *x, const tnw_key_item *key, int count, twi_selection *s);

bool twi_has_masks(const twi_selection *s);

/* Replaces a mask by the positions of its true elements, of which there are `count`. */
void twi_resolve_mask(twi_pick *pick, int64_t count);

/* x[key]. The selection has no masks left. */
tnw_tensor *twi_selected(tnw_tensor *x, const twi_selection *s);

/* Whether twi_replaced can do without the positions that the selection's mask picks. */
bool twi_fills_mask(const twi_selection *s, const tnw_tensor *values);

/* `x` after x[key] = values. The selection has no masks left, unless twi_fills_mask says so. */
tnw_tensor *twi_replaced(tnw_tensor *x, const twi_selection *s, tnw_tensor *values);

#endif
