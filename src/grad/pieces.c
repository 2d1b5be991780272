/* A slice or a gather passes back a scatter into zeros. Aiming that at the sum so far saves a pass
 * over the whole tensor, which for n slices would make the work quadratic. */
#include "grad/rules.h"

/* False unless the view shows a box of its input's elements, each once. */
static bool find_box(const tnw_tensor *node, twi_box *box) {
    const twi_shape *whole = &node->inputs[0]->shape;
    twi_view dense = twi_dense_view(whole);
    int64_t volume = 1;
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t size = 1;
        for (int own = 0; own < node->shape.rank && whole->size[axis] > 1; own++)
            if (node->view.stride[own] == dense.stride[axis] && node->shape.size[own] > 1)
                size = node->shape.size[own];
        box->low[axis] = node->view.offset / dense.stride[axis] % whole->size[axis];
        box->high[axis] = box->low[axis] + size;
        volume *= box->high[axis] <= whole->size[axis] ? size : 0;
    }
    return volume == node->numel;
}

/* Widens `all` to hold the box, and says whether it lay outside. */
static bool widen(twi_box *all, const twi_box *box, int rank) {
    bool apart = false;
    for (int axis = 0; axis < rank; axis++) {
        apart |= box->low[axis] >= all->high[axis] || box->high[axis] <= all->low[axis];
        all->low[axis] = twi_min(all->low[axis], box->low[axis]);
        all->high[axis] = twi_max(all->high[axis], box->high[axis]);
    }
    return apart;
}

/* Pieces that do not meet need no adding, and those that fill the tensor no zeros. */
static tnw_tensor *set_beside(twi_pieces *pieces, const tnw_tensor *g) {
    tnw_tensor *t = twi_scatter(pieces->sum, g->inputs[1], NULL, &g->view, false);
    if (twi_failed(t))
        return t;
    t->fills_gap = true;
    pieces->count += g->inputs[1]->numel;
    if (pieces->count == t->numel)
        pieces->zeros->kind = TWI_NODE_UNSET;
    return pieces->sum = t;
}

tnw_tensor *twi_join_piece(twi_pieces *pieces, const tnw_tensor *node, tnw_tensor *sum,
                           tnw_tensor *g) {
    twi_box box;
    bool is_box = node->kind == TWI_NODE_VIEW && find_box(node, &box);
    if (!sum) {
        if (is_box)
            *pieces = (twi_pieces){g->inputs[0], g, box, node->numel};
        return g;
    }
    if (is_box && sum == pieces->sum && widen(&pieces->bounds, &box, g->shape.rank))
        return set_beside(pieces, g);
    if (node->kind != TWI_NODE_GATHER && !twi_is_small_piece(node, g))
        return tnw_add(sum, g);
    return twi_scatter(sum, g->inputs[1], g->input_count > 2 ? g->inputs[2] : NULL, &g->view, true);
}
