/* When the kernel suits, and its form in ordinary ops. */
#include "kernels/moments/moments.h"

/* A short row stays in registers anyway. A row is never split, so a few long ones would leave most
 * of a device idle. A watched tensor's gradient would work the moments out again. */
static bool suits_kernel(const tnw_tensor *x, int64_t rows) {
    int64_t length = x->numel / rows;
    return length > 2048 && length <= (rows < 64 ? 1 << 18 : 1 << 20) && !twi_is_watched(x) &&
           !x->graph->unfused && twi_carries_gradient(x) && twi_binds_whole(x, x->dtype, x->numel);
}

tnw_tensor *twi_row_moments(tnw_tensor *x, int64_t rows, double eps) {
    if (!suits_kernel(x, rows))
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
