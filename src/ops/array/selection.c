/* Reads and writes through a selection. The picked axes of the box are merged into one, so that any
 * number of index tensors come to one gather or one scatter. */
#include "ops/array/selection.h"

bool twi_has_masks(const twi_selection *s) {
    for (int i = 0; i < s->pick_count; i++)
        if (s->picks[i].is_mask)
            return true;
    return false;
}

void twi_resolve_mask(twi_pick *pick, int64_t count) {
    pick->tensor = twi_true_places(pick->tensor, count);
    pick->is_mask = false;
}

/* Whether the box is all of `x`, in the same order. */
static bool is_whole(const tnw_tensor *x, const twi_selection *s) {
    return s->view.offset == 0 && twi_shape_equal(&s->part, &x->shape);
}

static tnw_tensor *box_of(tnw_tensor *x, const twi_selection *s) {
    return is_whole(x, s) ? twi_reshaped(x, &s->box) : twi_viewed(x, &s->box, &s->view);
}

static int64_t size_under(const twi_selection *s, const twi_pick *pick) {
    int64_t size = 1;
    for (int i = 0; i < pick->axis_count; i++)
        size *= s->box.size[pick->axis + i];
    return size;
}

typedef struct merging {
    int64_t order[TNW_MAX_RANK]; /* the box's axes, with the picked ones together at their place */
    twi_shape ordered;
    twi_shape merged; /* with one axis for those */
} merging;

static merging merging_of(const twi_selection *s) {
    unsigned picked = 0;
    for (int i = 0; i < s->pick_count; i++)
        picked |= ((1u << s->picks[i].axis_count) - 1) << s->picks[i].axis;
    merging m = {0};
    for (int group = 0; group < 3; group++) { /* before, picked, after */
        if (group == 1)
            m.merged.size[m.merged.rank++] = 1;
        for (int axis = 0; axis < s->box.rank; axis++) {
            if (group != (picked >> axis & 1 ? 1 : axis < s->place ? 0 : 2))
                continue;
            m.order[m.ordered.rank] = axis;
            m.ordered.size[m.ordered.rank++] = s->box.size[axis];
            if (group == 1)
                m.merged.size[s->place] *= s->box.size[axis];
            else
                m.merged.size[m.merged.rank++] = s->box.size[axis];
        }
    }
    return m;
}

/* Positions on the merged axis. Each pick is checked alone, which keeps a large index from
 * reaching the next row. */
static tnw_tensor *merged_positions(const twi_selection *s, int64_t merged_size) {
    tnw_tensor *positions = NULL;
    for (int i = 0; i < s->pick_count; i++) {
        tnw_tensor *next = s->picks[i].tensor;
        int64_t size = size_under(s, &s->picks[i]);
        if (!twi_failed(next))
            next = twi_checked_indices("index", next, size);
        twi_shape shape = next->shape;
        if (twi_failed(next))
            return next;
        if (positions && !twi_shape_broadcast(&shape, &positions->shape))
            return twi_refuse(twi_context_of(next), TNW_ERROR_INDEX,
                              "index tensors of shapes %s and %s do not broadcast",
                              TWI_SHOW(&positions->shape), TWI_SHOW(&next->shape));
        positions = positions ? tnw_add(tnw_mul(positions, twi_integer(next, size)), next) : next;
    }
    return twi_ranged(positions, 0, merged_size - 1);
}

static tnw_tensor *positions_of(const twi_selection *s, const merging *m) {
    return s->pick_count == 1 ? s->picks[0].tensor : merged_positions(s, m->merged.size[s->place]);
}

static tnw_tensor *merged_box(tnw_tensor *x, const twi_selection *s, const merging *m) {
    return twi_reshaped(tnw_permute(box_of(x, s), m->order, s->box.rank), &m->merged);
}

tnw_tensor *twi_selected(tnw_tensor *x, const twi_selection *s) {
    if (!s->pick_count)
        return box_of(x, s);
    merging m = merging_of(s);
    return tnw_take(merged_box(x, s, &m), positions_of(s, &m), s->place);
}

/* ---- Writing ---- */

/* An assignment drops the values' leading axes of size 1, if they have more axes than the place. */
static tnw_tensor *trimmed(tnw_tensor *values, int rank) {
    while (values->shape.rank > rank && values->shape.size[0] == 1)
        values = tnw_squeeze(values, 0);
    return values;
}

static tnw_tensor *fitted(tnw_tensor *x, tnw_tensor *values, const twi_shape *shape) {
    values = trimmed(values, shape->rank);
    return twi_failed(values) ? values : twi_assignable(x, values, shape);
}

bool twi_fills_mask(const twi_selection *s, const tnw_tensor *values) {
    if (s->pick_count != 1 || !s->picks[0].is_mask)
        return false;
    int rank = s->box.rank - s->picks[0].axis_count + 1;
    int axis = values->shape.rank - rank + s->place;
    return axis < 0 || values->shape.size[axis] == 1;
}

static tnw_tensor *filled(tnw_tensor *x, const twi_selection *s, const merging *m,
                          tnw_tensor *values) {
    twi_shape one_place = m->merged;
    one_place.size[s->place] = 1;
    twi_shape line = {m->merged.rank - s->place, {m->merged.size[s->place], 1, 1, 1, 1, 1, 1, 1}};
    return tnw_where(twi_reshaped(s->picks[0].tensor, &line), fitted(x, values, &one_place),
                     merged_box(x, s, m));
}

/* tnw_put, for a vector of positions that are in range and distinct. That spares it the search for
 * the last value that goes to each. */
static tnw_tensor *put_distinct(tnw_tensor *x, tnw_tensor *positions, tnw_tensor *values,
                                int axis) {
    TWI_REQUIRE("index", x, positions, values);
    twi_shape shape = x->shape;
    shape.size[axis] = positions->numel;
    twi_view into_x = twi_dense_view(&x->shape), spread = {0};
    into_x.index_stride = into_x.stride[axis];
    into_x.index_size = x->shape.size[axis];
    into_x.stride[axis] = 0;
    spread.stride[axis] = 1;
    return twi_scatter(x, fitted(x, values, &shape), twi_viewed(positions, &shape, &spread),
                       &into_x, false);
}

static tnw_tensor *put_picked(tnw_tensor *x, const twi_selection *s, const merging *m,
                              tnw_tensor *values) {
    tnw_tensor *positions = positions_of(s, m), *box = merged_box(x, s, m);
    if (s->pick_count == 1 && s->picks[0].has_no_twins)
        return put_distinct(box, positions, values, s->place);
    return tnw_put(box, positions, trimmed(values, m->merged.rank - 1 + positions->shape.rank),
                   s->place);
}

static tnw_tensor *new_box(tnw_tensor *x, const twi_selection *s, tnw_tensor *values) {
    if (!s->pick_count)
        return fitted(x, values, &s->box);
    merging m = merging_of(s);
    tnw_tensor *merged = (twi_has_masks(s) ? filled : put_picked)(x, s, &m, values);
    int64_t back[TNW_MAX_RANK];
    for (int axis = 0; axis < s->box.rank; axis++)
        back[m.order[axis]] = axis;
    return tnw_permute(twi_reshaped(merged, &m.ordered), back, s->box.rank);
}

tnw_tensor *twi_replaced(tnw_tensor *x, const twi_selection *s, tnw_tensor *values) {
    tnw_tensor *part = twi_reshaped(new_box(x, s, values), &s->part);
    return is_whole(x, s) ? part : tnw_set_slice(x, s->bounds, 3 * x->shape.rank, part);
}
