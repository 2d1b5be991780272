/* Einstein summation, as products of two tensors at a time. Each is a matmul over views. */
#include "ops/linalg/contraction.h"

#include <string.h>

/* A tensor whose elements run row-major over these labels, whatever its shape. None of them repeats
 * or has size 1. */
typedef struct term {
    tnw_tensor *tensor;
    twi_labels labels;
} term;

static twi_label_set set_of(const twi_labels *labels) {
    twi_label_set set = 0;
    for (int i = 0; i < labels->count; i++)
        set |= (twi_label_set)1 << labels->at[i];
    return set;
}

static int place_of(const twi_labels *labels, int label) {
    int place = 0;
    while (place < labels->count && labels->at[place] != label)
        place++;
    return place;
}

/* Appends those labels of `from` that are in the set, and gives the product of their sizes. */
static int64_t append(twi_labels *to, const twi_labels *from, twi_label_set set,
                      const int64_t *size) {
    int64_t product = 1;
    for (int i = 0; i < from->count; i++)
        if (set >> from->at[i] & 1) {
            to->at[to->count++] = from->at[i];
            product *= size[from->at[i]];
        }
    return product;
}

/* How many elements lie between two positions along the label at this place. */
static int64_t stride_at(const twi_labels *labels, int place, const int64_t *size) {
    int64_t stride = 1;
    for (int i = place + 1; i < labels->count; i++)
        stride *= size[labels->at[i]];
    return stride;
}

/* Takes diagonals, and drops axes of size 1, which is all that broadcasting needs. */
static term term_of(tnw_tensor *x, const twi_labels *subscripts) {
    term t = {x};
    twi_shape shape = {0};
    twi_view dense = twi_dense_view(&x->shape), view = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (x->shape.size[axis] == 1)
            continue;
        int place = place_of(&t.labels, subscripts->at[axis]);
        if (place == t.labels.count) {
            t.labels.at[t.labels.count++] = subscripts->at[axis];
            shape.size[shape.rank++] = x->shape.size[axis];
        }
        view.stride[place] += dense.stride[axis];
    }
    if (twi_shape_numel(&shape) < x->numel)
        t.tensor = twi_viewed(x, &shape, &view);
    return t;
}

static term moved_last(term t, int label, const int64_t *size) {
    int place = place_of(&t.labels, label);
    tnw_tensor *blocks =
        tnw_reshape(t.tensor, TNW_SHAPE(-1, size[label], stride_at(&t.labels, place, size)));
    t.tensor = tnw_transpose(blocks, 1, 2);
    memmove(t.labels.at + place, t.labels.at + place + 1, (size_t)(t.labels.count - place - 1));
    t.labels.at[t.labels.count - 1] = (uint8_t)label;
    return t;
}

/* The term's elements with its labels in another order. */
static tnw_tensor *arranged(term t, const twi_labels *order, const int64_t *size) {
    if (!memcmp(t.labels.at, order->at, (size_t)order->count))
        return t.tensor;
    if (order->count > TNW_MAX_RANK) { /* Too many for one view. */
        for (int i = 0; i < order->count; i++)
            t = moved_last(t, order->at[i], size);
        return t.tensor;
    }
    twi_shape shape = {.rank = order->count};
    twi_view view = {0};
    for (int i = 0; i < order->count; i++) {
        shape.size[i] = size[order->at[i]];
        view.stride[i] = stride_at(&t.labels, place_of(&t.labels, order->at[i]), size);
    }
    return twi_viewed(t.tensor, &shape, &view);
}

/* In the rows' own dtype, as a matmul's sums are. */
static tnw_tensor *row_sums(tnw_tensor *rows) {
    if (rows->dtype == TNW_BOOL)
        return tnw_any(rows, TNW_AXES(1), false);
    tnw_tensor *sums = tnw_sum(rows, TNW_AXES(1), false);
    if (rows->dtype != TNW_U8)
        return sums;
    return twi_unwrapped(tnw_cast(sums, TNW_U8), tnw_cast(sums, TNW_F32));
}

static term summed_down_to(term t, twi_label_set kept, const int64_t *size) {
    if (!(set_of(&t.labels) & ~kept))
        return t;
    term sums = {0};
    int64_t count = append(&sums.labels, &t.labels, kept, size);
    twi_labels order = sums.labels;
    append(&order, &t.labels, ~kept, size);
    sums.tensor = row_sums(tnw_reshape(arranged(t, &order, size), TNW_SHAPE(count, -1)));
    return sums;
}

static term multiplied(term a, term b, twi_label_set kept, const int64_t *size) {
    twi_label_set shared = set_of(&a.labels) & set_of(&b.labels);
    /* The larger operand is read in the order in which it is stored. */
    const twi_labels *larger = a.tensor->numel >= b.tensor->numel ? &a.labels : &b.labels;
    term product = {0};
    int64_t batch = append(&product.labels, larger, shared & kept, size);
    twi_labels right = product.labels;
    int64_t m = append(&product.labels, &a.labels, ~shared, size);
    twi_labels left = product.labels;
    int64_t k = append(&left, larger, shared & ~kept, size);
    append(&right, larger, shared & ~kept, size);
    int64_t n = append(&right, &b.labels, ~shared, size);
    append(&product.labels, &b.labels, ~shared, size);

    tnw_tensor *x = arranged(a, &left, size), *y = arranged(b, &right, size);
    /* With nothing to sum, a plain product fuses further. A matmul notices an integer overflow. */
    if (k == 1 && !twi_is_integer(x->dtype))
        product.tensor =
            tnw_mul(tnw_reshape(x, TNW_SHAPE(batch, m, 1)), tnw_reshape(y, TNW_SHAPE(batch, 1, n)));
    else
        product.tensor = twi_matmul_runs(x, y, m, n, k, &(twi_shape){3, {batch, m, n}});
    return product;
}

/* Multiplies the terms until one is left. */
static term contracted(term *terms, twi_network *network) {
    for (int i = 0; i < network->count; i++)
        network->terms[i] = set_of(&terms[i].labels);
    for (int i = 0; i < network->count; i++) {
        twi_label_set kept = twi_labels_beside(network, (twi_term_pair){i, i});
        terms[i] = summed_down_to(terms[i], kept, network->size);
        network->terms[i] &= kept;
    }
    while (network->count > 1) {
        twi_term_pair pair = twi_next_pair(network);
        term product = multiplied(terms[pair.first], terms[pair.second],
                                  twi_labels_beside(network, pair), network->size);
        if (twi_failed(product.tensor))
            return product;
        terms[pair.first] = product;
        network->terms[pair.first] = set_of(&product.labels);
        network->count--;
        terms[pair.second] = terms[network->count];
        network->terms[pair.second] = network->terms[network->count];
    }
    return terms[0];
}

/* Floats are f32 throughout, so that halves round once. */
static tnw_tensor *working_copy(tnw_tensor *x, tnw_dtype dtype) {
    return twi_is_float(dtype) ? tnw_cast(x, TNW_F32) : tnw_cast(twi_coerce(x, dtype), dtype);
}

static tnw_tensor *evaluated(const twi_equation *e, tnw_tensor *const *operands, int count) {
    tnw_dtype dtype = twi_common_dtype(operands, count);
    twi_shape shape = {.rank = e->output.count};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.size[axis] = e->size[e->output.at[axis]];
    term terms[TWI_MAX_OPERANDS] = {{0}};
    for (int i = 0; i < count; i++) {
        if (operands[i]->numel == 0)
            return twi_const(twi_context_of(operands[i]), dtype, &shape, 0);
        terms[i] = term_of(working_copy(operands[i], dtype), &e->inputs[i]);
    }
    twi_network network = {count, .output = set_of(&e->output), .size = e->size};
    term result = contracted(terms, &network);
    if (twi_failed(result.tensor))
        return result.tensor;
    twi_labels order = {0};
    append(&order, &e->output, set_of(&result.labels), e->size);
    return tnw_cast(twi_reshaped(arranged(result, &order, e->size), &shape), dtype);
}

tnw_tensor *tnw_einsum(const char *equation, tnw_tensor *const *operands, int count) {
    tnw_tensor *bad = twi_bad_inputs("einsum", operands, count);
    if (bad)
        return bad;
    if (count == 0)
        return twi_refuse(NULL, TNW_ERROR_VALUE, "einsum: there are no operands");
    tnw_context *ctx = twi_context_of(operands[0]);
    if (!equation)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "einsum: the equation is NULL");
    twi_equation e;
    twi_error error;
    if (twi_read_equation(&e, equation, operands, count, &error) != TNW_OK)
        return twi_refuse(ctx, error.code, "einsum: %s", error.message);
    tnw_scope scope = tnw_scope_begin(ctx);
    return tnw_scope_return(scope, evaluated(&e, operands, count));
}
