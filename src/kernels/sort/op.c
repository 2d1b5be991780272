/* Sorting and top-k. Both find the positions of the first k elements of each row, in order; the
 * values are gathered from there, which gives them their gradient. */
#include "kernels/sort/sort.h"
#include "ops/ops.h"

#include <math.h>

/* The first `keep` of each row of `source` are wanted, as positions in a tensor of `shape`. */
typedef struct selection {
    tnw_tensor *source;
    int64_t length; /* of its rows, in elements or pairs */
    twi_ordering ordering;
    twi_shape shape;
    int64_t rows, widest_block;
    bool runs_radix;
} selection;

/* Each of these two kernels reads the source, and `second` unless that is NULL. */
static tnw_tensor *pairs_node(twi_family_id family, const selection *s, int64_t pairs,
                              tnw_tensor *second) {
    return twi_kernel_node(family, twi_ordering_attributes(s->ordering), TNW_U32,
                           &(twi_shape){2, {s->rows, 2 * pairs}},
                           (tnw_tensor *[]){s->source, second}, second ? 2 : 1);
}

static tnw_tensor *integers_node(twi_family_id family, const selection *s, const twi_shape *shape,
                                 tnw_tensor *second) {
    return twi_kernel_node(family, twi_ordering_attributes(s->ordering), TNW_I32, shape,
                           (tnw_tensor *[]){s->source, second}, second ? 2 : 1);
}

/* A merge sort whose runs are cut short, of whole rows or of the groups that are `picked`. */
static tnw_tensor *merge_sort(selection s, tnw_tensor *picked) {
    int64_t count = twi_candidate_count(s.ordering, s.length);
    s.ordering.width = twi_min(twi_next_power_of_two(count), s.widest_block);
    for (twi_family_id family = TWI_FAMILY_SORT;; family = TWI_FAMILY_MERGE) {
        twi_parts parts = twi_parts_for(family, s.ordering, s.length);
        if (parts.count == 1)
            return integers_node(family, &s, &s.shape, picked);
        s.source = pairs_node(family, &s, parts.results, picked);
        s.length = parts.results;
        s.ordering = (twi_ordering){TWI_SOURCE_PAIRS, parts.run, s.ordering.keep};
        picked = NULL;
    }
}

/* From the lowest byte up. The keys of a narrow dtype are in order by as many bytes as it has. */
static tnw_tensor *radix_sort(selection s) {
    int64_t tiles = twi_ceil_div(s.length, TWI_RADIX_TILE);
    twi_shape all_counts = {2, {s.rows, TWI_RADIX_DIGITS * tiles}};
    for (int bytes = twi_dtype(s.source->dtype)->block_bytes;; s.ordering.byte++) {
        tnw_tensor *counts = integers_node(TWI_FAMILY_RADIX_COUNT, &s, &all_counts, NULL);
        counts = tnw_cumsum_as(tnw_reshape(counts, TNW_SHAPE(-1, tiles)), TNW_I32, 1);
        if (s.ordering.byte == bytes - 1)
            return integers_node(TWI_FAMILY_RADIX, &s, &s.shape, counts);
        s.source = pairs_node(TWI_FAMILY_RADIX, &s, s.length, counts);
        s.ordering.source = TWI_SOURCE_PAIRS;
    }
}

/* A radix sort takes a dozen kernels, and about as long as a sort with two merges. */
static tnw_tensor *sort_whole_rows(selection s) {
    bool is_large = s.length > 4 * s.widest_block && s.rows * s.length >= 1 << 19;
    return is_large && s.runs_radix && s.ordering.source != TWI_SOURCE_PAIRS ? radix_sort(s)
                                                                             : merge_sort(s, NULL);
}

static bool is_worth_grouping(int64_t length, int64_t k) { return length > 64 && length >= 16 * k; }

/* Deal a row out to groups, and rank those by their first elements: the first k of the row are all
 * in the first k groups. With about sqrt(length * k) groups, that leaves two sorts of that size.
 *
 * A long row gets more groups, so that no thread has much to do, and they are ranked in the same
 * way. Both counts are powers of two, so a position still tells its group. */
static tnw_tensor *first_positions(selection s) {
    enum { LARGEST_GROUP = 128, FEW_PAIRS = 8192 };
    int64_t k = s.ordering.keep;
    if (!is_worth_grouping(s.length, k) ||
        (s.ordering.source == TWI_SOURCE_PAIRS && s.length <= FEW_PAIRS))
        return sort_whole_rows(s);
    int64_t balanced = (int64_t)(0.75 * sqrt((double)s.length * (double)k));
    s.ordering.groups = twi_next_power_of_two(twi_max(balanced, s.length / LARGEST_GROUP));
    selection leaders = s;
    leaders.source = pairs_node(TWI_FAMILY_TOPK, &s, s.ordering.groups, NULL);
    leaders.length = s.ordering.groups;
    leaders.ordering = (twi_ordering){TWI_SOURCE_PAIRS, .keep = k};
    return merge_sort(s, first_positions(leaders));
}

static tnw_tensor *as_positions(tnw_tensor *t, int64_t length) {
    if (!twi_has_no_values(t))
        t->range = (twi_range){0, length - 1, true, tnw_dim(t, -1) == length};
    return t;
}

/* ---- Tensors past a binding ---- */

static tnw_tensor *order_rows(tnw_tensor *x, int64_t k, bool descending);

/* Whether a tensor or its pairs pass a binding, by a factor that cutting can make up for. */
static bool needs_cutting(const selection *s, const tnw_device_info *device) {
    enum { MOST_PIECES = 4096 };
    bool merges = s->length > s->widest_block && !is_worth_grouping(s->length, s->ordering.keep);
    int64_t room = twi_min(twi_aligned_limit(device->max_binding_bytes) / 4, INT32_MAX);
    int64_t elements = merges ? room / 2 : room;
    return s->source->numel > elements && s->source->numel / MOST_PIECES <= elements;
}

static tnw_tensor *order_halves(tnw_tensor *x, int axis, int64_t k, bool descending) {
    int64_t half = tnw_dim(x, axis) / 2;
    tnw_tensor *orders[] = {order_rows(tnw_slice(x, axis, 0, half, 1), k, descending),
                            order_rows(tnw_slice(x, axis, half, TNW_NONE, 1), k, descending)};
    if (axis == 1)
        orders[1] = tnw_add(orders[1], twi_integer(x, half));
    return as_positions(tnw_concat(orders, 2, axis), tnw_dim(x, 1));
}

/* The first k of a row are among the first k of its halves, whose ties are still in order. */
static tnw_tensor *order_long_row(tnw_tensor *x, int64_t k, bool descending) {
    tnw_tensor *finalists = order_halves(x, 1, k, descending);
    return tnw_gather(finalists, order_rows(tnw_gather(x, finalists, 1), k, descending), 1);
}

/* The positions of the first k elements along the last axis of `x`, where k is not 0. */
static tnw_tensor *order_rows(tnw_tensor *x, int64_t k, bool descending) {
    if (twi_failed(x))
        return x;
    if (x->graph->failure->code)
        return twi_error_tensor(twi_context_of(x), x->graph->failure);
    int64_t length = tnw_dim(x, -1);
    selection s = {tnw_cast(x, x->dtype == TNW_BOOL ? TNW_U8 : twi_value_dtype(x)),
                   length,
                   {descending ? TWI_SOURCE_DESCENDING : TWI_SOURCE_ASCENDING, .keep = k},
                   x->shape,
                   x->numel / length,
                   twi_widest_block(x->graph->device),
                   twi_runs_radix(x->graph->device)};
    s.shape.size[s.shape.rank - 1] = k;
    if (!needs_cutting(&s, x->graph->device) || (s.rows == 1 && k > length / 4))
        return as_positions(first_positions(s), length);
    tnw_tensor *rows = tnw_reshape(x, TNW_SHAPE(s.rows, length));
    tnw_tensor *order =
        s.rows > 1 ? order_halves(rows, 0, k, descending) : order_long_row(rows, k, descending);
    return twi_failed(order) ? order : twi_reshaped(order, &s.shape);
}

/* ---- The ops ---- */

static tnw_tensor *order_axis(const char *name, tnw_tensor *x, int axis, int64_t k,
                              bool descending) {
    twi_shape shape = x->shape;
    if (shape.size[axis] > INT32_MAX)
        return twi_refuse(twi_context_of(x), TNW_ERROR_UNSUPPORTED,
                          "%s: the axis is too long for i32", name);
    shape.size[axis] = k;
    if (!k || !x->numel)
        return twi_const(twi_context_of(x), TNW_I32, &shape, 0);
    if (axis == shape.rank - 1)
        return order_rows(x, k, descending);
    return tnw_transpose(order_rows(tnw_transpose(x, axis, -1), k, descending), axis, -1);
}

static tnw_tensor *sorted(const char *name, tnw_tensor *x, int axis, bool descending, bool values) {
    TWI_REQUIRE(name, x);
    TWI_REQUIRE_AXIS(name, x, axis, x->shape.rank);
    tnw_scope scope = twi_enter(x);
    tnw_tensor *order = order_axis(name, x, axis, x->shape.size[axis], descending);
    return tnw_scope_return(scope, values ? tnw_gather(x, order, axis) : order);
}

tnw_tensor *tnw_sort(tnw_tensor *x, int axis, bool descending) {
    return sorted("sort", x, axis, descending, true);
}

tnw_tensor *tnw_argsort(tnw_tensor *x, int axis, bool descending) {
    return sorted("argsort", x, axis, descending, false);
}

static tnw_tensor *top_positions(tnw_tensor *x, int64_t k, int axis, bool largest) {
    TWI_REQUIRE("topk", x);
    TWI_REQUIRE_AXIS("topk", x, axis, x->shape.rank);
    if (k < 0 || k > x->shape.size[axis])
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "topk: k is %lld, but must be from 0 to the size of axis %d of %s",
                          (long long)k, axis, TWI_SHOW(&x->shape));
    return order_axis("topk", x, axis, k, largest);
}

tnw_status tnw_topk(tnw_tensor *x, int64_t k, int axis, bool largest, tnw_tensor **values,
                    tnw_tensor **indices) {
    tnw_scope scope = twi_enter(x);
    tnw_tensor *order = top_positions(x, k, axis, largest);
    tnw_tensor *results[] = {twi_failed(order) ? order : tnw_gather(x, order, axis), order};
    tnw_context *ctx;
    twi_error error;
    tnw_status status = twi_check_tensors("topk", results, 2, &ctx, &error);
    twi_scope_return_all(scope, results, results, 2, status == TNW_OK ? NULL : &error);
    tnw_tensor **wanted[] = {values, indices};
    for (int i = 0; i < 2; i++)
        if (wanted[i])
            *wanted[i] = results[i];
        else
            tnw_release(results[i]);
    return status;
}
