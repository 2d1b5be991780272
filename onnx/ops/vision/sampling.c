/* Reading an image at the points of a grid: GridSample, AffineGrid and DeformConv. */
#include "onnx/ops/nn/inputs.h"
#include "onnx/ops/nn/window.h"

static tnw_tensor *grid_sample(onnx_call *c) {
    tnw_grid_sample_options o = {
        onnx_string_is(c, "mode", "nearest") ? TNW_SAMPLING_NEAREST
        : onnx_string_is(c, "mode", "cubic") || onnx_string_is(c, "mode", "bicubic")
            ? TNW_SAMPLING_BICUBIC
            : TNW_SAMPLING_BILINEAR,
        onnx_string_is(c, "padding_mode", "border")       ? TNW_GRID_PADDING_BORDER
        : onnx_string_is(c, "padding_mode", "reflection") ? TNW_GRID_PADDING_REFLECTION
                                                          : TNW_GRID_PADDING_ZEROS,
        onnx_int(c, "align_corners", 0)};
    tnw_tensor *x = onnx_float_input(c, 0);
    if (tnw_rank(x) != 4 && tnw_rank(x) != 5)
        return onnx_unsupported(c, "the input %s needs 2 or 3 axes after its channels",
                                ONNX_SHOW_TENSOR(x));
    if (tnw_rank(x) == 5 && o.mode == TNW_SAMPLING_BICUBIC)
        return onnx_unsupported(c, "the mode cubic is not supported in a volume");
    return tnw_grid_sample(x, onnx_float_input(c, 1), &o);
}

/* The centres of an axis's elements, from -1 to 1, with `behind` axes of size 1 after them. */
static tnw_tensor *centres(onnx_call *c, int64_t size, int behind) {
    int64_t extent = onnx_int(c, "align_corners", 0) ? size - 1 : size;
    tnw_tensor *twice = tnw_arange(c->ctx, TNW_F32, (double)(1 - size), (double)size, 2);
    return tnw_reshape(tnw_div(twice, onnx_scalar(c, (double)twi_max(extent, 1))),
                       (int64_t[]){size, 1, 1, 1}, 1 + behind);
}

static tnw_tensor *affine_grid(onnx_call *c) {
    onnx_shape image = onnx_shape_from(c, onnx_int_list(c, NULL, 1));
    int axes = image.rank - 2;
    if (axes != 2 && axes != 3)
        return onnx_fail(c, "size needs 4 or 5 numbers, not %d", image.rank);
    tnw_tensor *theta =
        onnx_f32(onnx_shaped_input(c, 0, "theta", TNW_SHAPE(image.size[0], axes, axes + 1)));
    onnx_shape each = {2 + axes, {image.size[0], 1, 1, 1}};
    each.size[1 + axes] = axes;
    tnw_tensor *grid = NULL;
    for (int column = 0; column <= axes; column++) {
        tnw_tensor *term = onnx_reshape(tnw_slice(theta, 2, column, column + 1, 1), &each);
        if (column < axes)
            term = tnw_mul(term, centres(c, image.size[image.rank - 1 - column], 1 + column));
        grid = grid ? tnw_add(grid, term) : term;
    }
    return grid;
}

/* ---- DeformConv: the moved taps are sampled, and then multiplied by the weight ---- */

enum { IMAGE, WEIGHT, OFFSETS, BIAS, MASK };

/* Where each tap of each window lies along axis d, as [taps..., to...]. */
static tnw_tensor *regular_places(onnx_call *c, const onnx_window *w, int d) {
    const onnx_window_axis *a = &w->along[d];
    tnw_tensor *taps = tnw_reshape(onnx_f32(onnx_iota(c, a->taps)), (int64_t[]){-1, 1, 1, 1, 1, 1},
                                   2 * w->axes - d);
    tnw_tensor *starts =
        tnw_reshape(onnx_f32(onnx_iota(c, a->to)), (int64_t[]){-1, 1, 1}, w->axes - d);
    starts = tnw_sub(tnw_mul(starts, onnx_scalar(c, (double)a->stride)),
                     onnx_scalar(c, (double)a->before));
    return tnw_add(tnw_mul(taps, onnx_scalar(c, (double)a->dilation)), starts);
}

/* From offsets of [images, taps, axes, places], the grid [images, taps, places, axes]. */
static tnw_tensor *moved_grid(onnx_call *c, const onnx_window *w, tnw_tensor *offsets) {
    onnx_shape spread = {1 + 2 * w->axes, {tnw_dim(offsets, 0)}};
    for (int d = 0; d < w->axes; d++) {
        spread.size[1 + d] = w->along[d].taps;
        spread.size[1 + w->axes + d] = w->along[d].to;
    }
    tnw_tensor *coordinates[ONNX_WINDOW_AXES];
    for (int d = 0; d < w->axes; d++) {
        double size = (double)w->along[d].from;
        tnw_tensor *place = tnw_add(onnx_reshape(tnw_slice(offsets, 2, d, d + 1, 1), &spread),
                                    regular_places(c, w, d));
        coordinates[w->axes - 1 - d] =
            tnw_div(tnw_sub(place, onnx_scalar(c, (size - 1) / 2)), onnx_scalar(c, size / 2));
    }
    return tnw_reshape(tnw_stack(coordinates, w->axes, -1),
                       TNW_SHAPE(spread.size[0], tnw_dim(offsets, 1), -1, w->axes));
}

/* [batch * parts, channels / parts, taps, places], where each part has its own offsets. */
static tnw_tensor *moved_taps(onnx_call *c, const onnx_window *w, int64_t parts, int64_t taps) {
    onnx_shape moves = onnx_window_result(w, parts * taps * w->axes);
    onnx_shape shares = onnx_window_result(w, parts * taps), image = onnx_in(c, IMAGE)->shape;
    tnw_tensor *offsets = onnx_f32(onnx_shaped_input(c, OFFSETS, "offset", moves.size, moves.rank));
    tnw_tensor *mask = onnx_shaped_input(c, MASK, "mask", shares.size, shares.rank);
    if (!onnx_ok(c, offsets))
        return offsets;
    int64_t images = image.size[0] *= parts;
    image.size[1] /= parts;
    tnw_tensor *grid = moved_grid(c, w, tnw_reshape(offsets, TNW_SHAPE(images, taps, w->axes, -1)));
    tnw_tensor *read = tnw_grid_sample(onnx_reshape(onnx_f32(onnx_float_input(c, IMAGE)), &image),
                                       w->axes == 3 ? tnw_expand_dims(grid, 1) : grid, NULL);
    read = tnw_reshape(read, TNW_SHAPE(images, image.size[1], taps, -1));
    return mask ? tnw_mul(read, tnw_reshape(mask, TNW_SHAPE(images, 1, taps, -1))) : read;
}

static tnw_tensor *deform_conv(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, IMAGE), *weight = onnx_f32(onnx_float_input(c, WEIGHT));
    onnx_window w;
    if (!onnx_read_kernel(c, &w, x, weight) || !onnx_count_windows(c, &w))
        return NULL;
    if (w.axes == 1)
        return onnx_unsupported(c, "the input needs 2 or 3 axes after its channels");
    int64_t groups = onnx_int(c, "group", 1), parts = onnx_int(c, "offset_group", 1);
    int64_t outputs = tnw_dim(weight, 0), inputs = tnw_dim(weight, 1);
    if (groups < 1 || parts < 1 || outputs % groups || w.channels % groups || w.channels % parts ||
        w.channels / groups != inputs)
        return onnx_fail(c, "the input %s does not fit the weight %s, group and offset_group",
                         ONNX_SHOW_TENSOR(x), ONNX_SHOW_TENSOR(weight));
    onnx_shape shape = onnx_window_result(&w, outputs);
    tnw_tensor *y = tnw_zeros(c->ctx, TNW_F32, shape.size, shape.rank);
    if (tnw_numel(x) && tnw_numel(y)) {
        int64_t taps = tnw_numel(weight) / (outputs * inputs);
        if ((double)parts * (double)taps > INT32_MAX)
            return onnx_unsupported(c, "the offsets would have over 2^31 channels");
        tnw_tensor *columns = tnw_reshape(moved_taps(c, &w, parts, taps),
                                          TNW_SHAPE(w.batch, groups, inputs * taps, -1));
        y = tnw_matmul(tnw_reshape(weight, TNW_SHAPE(groups, -1, inputs * taps)), columns);
    }
    return onnx_add_bias(c, onnx_reshape(y, &shape), onnx_float_input(c, BIAS));
}

const onnx_op onnx_sampling_ops[] = {
    {"GridSample", 16, grid_sample, 2, 2, 1,
     "align_corners:i mode:s=linear|bilinear|nearest|cubic|bicubic "
     "padding_mode:s=zeros|border|reflection"},
    {"AffineGrid", 20, affine_grid, 2, 2, 1, "align_corners:i", ONNX_INPUT(1)},
    {"DeformConv", 19, deform_conv, 3, 5, 1,
     "dilations:I group:i kernel_shape:I offset_group:i pads:I strides:I"},
    {0},
};
