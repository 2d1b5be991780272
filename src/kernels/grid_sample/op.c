/* Sampling at the points of a grid. */
#include "kernels/grid_sample/grid_sample.h"
#include "ops/ops.h"

/* What is wrong with the arguments, or NULL. */
static const char *fault_of(const tnw_tensor *x, const tnw_tensor *grid,
                            const tnw_grid_sample_options *o) {
    int rank = x->shape.rank;
    if ((unsigned)o->mode > TNW_SAMPLING_BICUBIC ||
        (unsigned)o->padding_mode > TNW_GRID_PADDING_REFLECTION)
        return "there is no such mode or padding_mode";
    if ((rank != 4 && rank != 5) || grid->shape.rank != rank)
        return "both need a rank of 4, or of 5";
    if (grid->shape.size[0] != x->shape.size[0])
        return "their batches differ";
    if (tnw_dim(grid, -1) != rank - 2)
        return "the grid's last axis needs a coordinate for each axis after the channels";
    if (rank == 5 && o->mode == TNW_SAMPLING_BICUBIC)
        return "bicubic needs a rank of 4";
    for (int axis = 2; axis < rank; axis++)
        if (x->shape.size[axis] < 1 || x->shape.size[axis] > TWI_FARTHEST)
            return "the input's axes after the channels must be from 1 to 2^24 long";
    return twi_dense_view(&x->shape).stride[1] > INT32_MAX ? "a channel has 2^31 elements or more"
                                                           : NULL;
}

static tnw_tensor *sampled(tnw_tensor *x, tnw_tensor *grid, const twi_shape *shape,
                           const tnw_grid_sample_options *o) {
    int64_t results = twi_shape_numel(shape);
    if (x->shape.rank == 5 || x->graph->unfused || !twi_binds_whole(x, TNW_F32, x->numel) ||
        !twi_binds_whole(x, TNW_F32, twi_max(results, grid->numel)))
        return twi_composite_grid_sample(x, grid, o);
    bool reads_halves = twi_is_half(x->dtype) && x->graph->device->kind != TNW_DEVICE_CPU;
    tnw_tensor *inputs[] = {reads_halves ? x : tnw_cast(x, TNW_F32), tnw_cast(grid, TNW_F32)};
    twi_shape flat = {3, {shape->size[0], shape->size[1], shape->size[2] * shape->size[3]}};
    return twi_kernel_node(TWI_FAMILY_GRID_SAMPLE, twi_grid_attributes(o), TNW_F32, &flat, inputs,
                           2);
}

tnw_tensor *tnw_grid_sample(tnw_tensor *x, tnw_tensor *grid,
                            const tnw_grid_sample_options *options) {
    TWI_REQUIRE("grid_sample", x, grid);
    tnw_context *ctx = twi_context_of(x);
    tnw_grid_sample_options o =
        options ? *options : (tnw_grid_sample_options)TNW_GRID_SAMPLE_OPTIONS_INIT;
    const char *fault = fault_of(x, grid, &o);
    if (fault)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "grid_sample: input %s, grid %s: %s",
                          TWI_SHOW(&x->shape), TWI_SHOW(&grid->shape), fault);
    if (!twi_is_float(grid->dtype))
        return twi_refuse(ctx, TNW_ERROR_TYPE, "grid_sample: the grid must be floats, not %s",
                          tnw_dtype_name(grid->dtype));
    twi_shape shape = x->shape;
    for (int axis = 2; axis < shape.rank; axis++)
        shape.size[axis] = grid->shape.size[axis - 1];
    tnw_scope scope = twi_enter(x);
    tnw_tensor *y = twi_const(ctx, TNW_F32, &shape, 0);
    if (!twi_has_no_values(y))
        y = twi_reshaped(sampled(x, grid, &shape, &o), &shape);
    return tnw_scope_return(scope, tnw_cast(y, twi_float_dtype(x)));
}
