/* The gradients of views, indexing, reductions and matmul. */
#include "grad/rules.h"

static tnw_tensor *zeros_like(const tnw_tensor *x) {
    return twi_const(twi_context_of(x), TNW_F32, &x->shape, 0);
}

/* The view's axes from the longest stride down. */
static void order_by_stride(const twi_view *view, int rank, int64_t *order) {
    for (int axis = 0; axis < rank; axis++) {
        int at = axis;
        for (; at > 0 && twi_abs(view->stride[order[at - 1]]) < twi_abs(view->stride[axis]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
}

/* Sums over the broadcast axes. What is left is a permutation, which is undone for free; or else it
 * is scattered, and added up if it may overlap. */
static tnw_tensor *view_gradient(tnw_tensor *node, tnw_tensor *g) {
    const tnw_tensor *x = node->inputs[0];
    const twi_view *view = &node->view;
    int rank = node->shape.rank;
    int64_t axes[TNW_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (view->stride[axis] == 0 && node->shape.size[axis] > 1)
            axes[count++] = axis;
    if (count)
        g = tnw_sum(g, axes, count, true);
    if (twi_failed(g))
        return g;
    order_by_stride(view, rank, axes);
    int64_t span = 1;
    bool dense = g->numel == x->numel;
    bool overlaps = false;
    for (int i = rank - 1; i >= 0; i--) {
        int64_t size = g->shape.size[axes[i]];
        int64_t stride = view->stride[axes[i]];
        dense &= size == 1 || stride == span;
        overlaps |= size > 1 && twi_abs(stride) < span;
        span += (size - 1) * twi_abs(stride);
    }
    if (dense)
        return twi_reshaped(tnw_permute(g, axes, rank), &x->shape);
    return twi_scatter(zeros_like(x), g, NULL, view, overlaps);
}

static tnw_tensor *pad_gradient(const tnw_tensor *node, tnw_tensor *g) {
    int64_t back[TNW_MAX_RANK];
    for (int axis = 0; axis < node->shape.rank; axis++)
        back[axis] = -node->before[axis];
    return twi_padded(g, &node->inputs[0]->shape, back, 0);
}

static tnw_tensor *scatter_gradient(tnw_tensor *node, int i, tnw_tensor *g) {
    tnw_tensor *values = node->inputs[1];
    tnw_tensor *index = node->input_count > 2 ? node->inputs[2] : NULL;
    bool replaces = !node->adds && !node->fills_gap;
    if (i == 0)
        return replaces ? twi_scatter(g, zeros_like(values), index, &node->view, false) : g;
    g = index ? twi_gather(g, index, &node->view) : twi_viewed(g, &values->shape, &node->view);
    /* Once a small piece has been taken out, the base's gradient can clear it without a copy. */
    return replaces && twi_is_small_piece(values, node) ? twi_stored(g) : g;
}

/* Along each row, the product of the elements before each one. */
static tnw_tensor *product_before(tnw_tensor *rows) {
    return tnw_cumprod(tnw_pad(tnw_slice(rows, 1, 0, -1, 1), TNW_SHAPE(0, 0, 1, 0), 1), 1);
}

static tnw_tensor *reversed(tnw_tensor *rows) { return tnw_slice(rows, 1, TNW_NONE, TNW_NONE, -1); }

/* The extreme is found again beside its use: worked out in another kernel, it might round apart. */
static tnw_tensor *extreme_gradient(const tnw_tensor *node, tnw_tensor *rows, tnw_tensor *g) {
    twi_shape per_row = {2, {node->numel, 1}};
    tnw_tensor *hit = tnw_logical_or(
        tnw_equal(rows, twi_reduce_runs(rows, node->op, TNW_F32, &per_row)), tnw_isnan(rows));
    if (!node->first_wins)
        return tnw_where(hit, tnw_div(g, twi_reduce_runs(hit, TWI_OP_ADD, TNW_F32, &per_row)),
                         twi_number(g, 0));
    int64_t length = node->inputs[0]->numel / node->numel;
    tnw_tensor *position = twi_iota(twi_context_of(node), &(twi_shape){1, {length}});
    tnw_tensor *first = twi_reduce_runs(tnw_where(hit, position, twi_integer(g, length)),
                                        TWI_OP_MINIMUM, TNW_I32, &per_row);
    return tnw_where(tnw_equal(position, first), g, twi_number(g, 0));
}

static tnw_tensor *reduce_gradient(tnw_tensor *node, tnw_tensor *g) {
    tnw_tensor *x = node->inputs[0];
    twi_shape shape = {2, {node->numel, x->numel / node->numel}};
    tnw_tensor *rows = tnw_cast(twi_reshaped(x, &shape), TNW_F32);
    g = tnw_reshape(g, TNW_SHAPE(node->numel, 1));
    if (node->op == TWI_OP_ADD)
        g = twi_broadcast(g, &shape);
    else if (node->op == TWI_OP_MUL) /* Without dividing, as an element may be 0. */
        g = tnw_mul(g, tnw_mul(product_before(rows), reversed(product_before(reversed(rows)))));
    else
        g = extreme_gradient(node, rows, g);
    return twi_reshaped(g, &x->shape);
}

static bool is_transposed(const tnw_tensor *x, int64_t rows, int64_t columns) {
    while (x->kind == TWI_NODE_CAST)
        x = x->inputs[0];
    return x->kind == TWI_NODE_VIEW && x->shape.rank > 1 && rows > 1 && columns > 1 &&
           tnw_dim(x, -2) == rows && tnw_dim(x, -1) == columns &&
           x->view.stride[x->shape.rank - 2] == 1;
}

static tnw_tensor *swapped(tnw_tensor *x, int64_t rows, int64_t columns) {
    return tnw_transpose(tnw_reshape(x, TNW_SHAPE(-1, rows, columns)), 1, 2);
}

/* The gradient by a transposed matrix, as a linear layer's weight is, lies in memory as that does.
 */
static tnw_tensor *matmul_gradient(tnw_tensor *node, int i, tnw_tensor *g) {
    int64_t m = node->matmul.m;
    int64_t n = node->matmul.n;
    int64_t k = node->matmul.k;
    tnw_tensor *other = node->inputs[1 - i];
    twi_shape shape = node->inputs[i]->shape;
    int64_t rows = i ? k : m, columns = i ? n : k;
    if (!is_transposed(node->inputs[i], rows, columns))
        return i ? twi_matmul_runs(swapped(other, m, k), g, k, n, m, &shape)
                 : twi_matmul_runs(g, swapped(other, k, n), m, k, n, &shape);
    shape.size[shape.rank - 2] = columns;
    shape.size[shape.rank - 1] = rows;
    g = swapped(g, m, n);
    return tnw_transpose(i ? twi_matmul_runs(g, other, n, k, m, &shape)
                           : twi_matmul_runs(other, g, k, m, n, &shape),
                         -2, -1);
}

tnw_tensor *twi_input_gradient(tnw_tensor *node, int i, tnw_tensor *g) {
    tnw_tensor *x = node->inputs[i];
    switch (node->kind) {
    case TWI_NODE_OP:
        g = twi_op_gradient(node, i, g);
        if (!g || twi_failed(g) || g->numel == x->numel)
            return g ? twi_reshaped(g, &x->shape) : NULL;
        return twi_reduce_runs(g, TWI_OP_ADD, TNW_F32, &x->shape);
    case TWI_NODE_CAST:
        return g;
    case TWI_NODE_VIEW:
        return view_gradient(node, g);
    case TWI_NODE_PAD:
        return i == 0 ? pad_gradient(node, g) : NULL;
    case TWI_NODE_GATHER:
        return twi_scatter(zeros_like(x), g, node->inputs[1], &node->view, true);
    case TWI_NODE_SCATTER:
        return scatter_gradient(node, i, g);
    case TWI_NODE_REDUCE:
        return reduce_gradient(node, g);
    case TWI_NODE_MATMUL:
        return matmul_gradient(node, i, g);
    default:
        return twi_refuse(twi_context_of(node), TNW_ERROR_UNSUPPORTED,
                          "grad: a custom kernel has no gradient; give it one with a custom "
                          "gradient, or stop it");
    }
}
