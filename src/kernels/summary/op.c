/* When each kernel suits, and its form in ordinary ops. */
#include "kernels/summary/summary.h"

/* A short row stays in registers anyway. A row is never split, so a few long ones would leave most
 * of a device idle. */
static bool suits_kernel(const tnw_tensor *x, int64_t length, int64_t short_length) {
    return length > short_length && length <= (x->numel / length < 64 ? 1 << 18 : 1 << 20) &&
           twi_carries_gradient(x) && twi_binds_whole(x, x->dtype, x->numel) && !x->graph->unfused;
}

static bool is_on_gpu(const tnw_tensor *x) { return x->graph->device->kind != TNW_DEVICE_CPU; }

/* ---- moments ---- */

/* A watched tensor's gradient would work the moments out again. */
tnw_tensor *twi_row_moments(tnw_tensor *x, int64_t rows, double eps) {
    if (!suits_kernel(x, x->numel / rows, 2048) || twi_is_watched(x))
        return NULL;
    return twi_kernel_node(TWI_FAMILY_MOMENTS, twi_moments_attributes(eps), TNW_F32,
                           &(twi_shape){2, {rows, TWI_MOMENT_COUNT}}, &x, 1);
}

tnw_tensor *twi_unfused_moments(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_tensor *rows = tnw_reshape(inputs[0], TNW_SHAPE(node->shape.size[0], -1));
    tnw_tensor *pivot = twi_pivot(rows, 2), *shifted = tnw_sub(rows, pivot);
    tnw_tensor *rest = tnw_mean(shifted, TNW_AXES(1), true);
    tnw_tensor *variance = tnw_mean(tnw_square(tnw_sub(shifted, rest)), TNW_AXES(1), true);
    tnw_tensor *eps = twi_number(rows, twi_moments_eps(&node->kernel.attributes));
    tnw_tensor *columns[] = {pivot, rest, variance, tnw_rsqrt(tnw_add(variance, eps))};
    return tnw_concat(columns, TWI_MOMENT_COUNT, 1);
}

/* ---- argmax ---- */

/* Whether the last axis will lie in memory anyway. If not, a reduction saves storing it. */
static bool has_stored_rows(const tnw_tensor *x) {
    for (; !x->storage && x->kind == TWI_NODE_VIEW; x = x->inputs[0])
        if (!x->shape.rank || x->view.stride[x->shape.rank - 1] != 1)
            return false;
    return x->storage || x->kind == TWI_NODE_DATA || x->kind >= TWI_NODE_MATMUL;
}

tnw_tensor *twi_row_argmax(tnw_tensor *x, int64_t length, bool finds_least) {
    if (!suits_kernel(x, length, 2048) || !is_on_gpu(x) || !has_stored_rows(x))
        return NULL;
    return twi_kernel_node(TWI_FAMILY_ARGMAX, twi_argmax_attributes(finds_least), TNW_I32,
                           &(twi_shape){1, {x->numel / length}}, &x, 1);
}

/* ---- softmax_sum ---- */

/* A reduction keeps up to 32 elements for each thread in registers, and then also writes the result
 * in the same pass. */
tnw_tensor *twi_softmax_sum(tnw_tensor *x) {
    int64_t length = tnw_dim(x, -1);
    if (!suits_kernel(x, length, 32 * twi_min(x->graph->device->max_invocations, 1024)) ||
        !is_on_gpu(x))
        return NULL;
    twi_shape shape = x->shape;
    shape.size[shape.rank - 1] = 2;
    tnw_tensor *pairs = twi_kernel_node(TWI_FAMILY_SOFTMAX_SUM, (twi_attributes){0}, TNW_F32,
                                        &(twi_shape){2, {x->numel / length, 2}}, &x, 1);
    return twi_reshaped(pairs, &shape);
}

tnw_tensor *twi_unfused_softmax_sum(const tnw_tensor *node, tnw_tensor *const *inputs) {
    tnw_tensor *rows = tnw_reshape(inputs[0], TNW_SHAPE(node->shape.size[0], -1));
    tnw_tensor *peak = tnw_max(tnw_stop_gradient(rows), TNW_AXES(1), true);
    tnw_tensor *sum = tnw_sum(tnw_exp(tnw_sub(rows, peak)), TNW_AXES(1), true);
    return tnw_concat((tnw_tensor *[]){peak, sum}, 2, 1);
}
