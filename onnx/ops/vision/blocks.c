/* Moving blocks of an image into its channels, and back. */
#include "onnx/ops/nn/inputs.h"
#include "onnx/ops/nn/window.h"
#include "runtime/front_end.h"

/* 0 after a failure. */
static int64_t block_size(onnx_call *c) {
    int64_t size = onnx_int(c, "blocksize", 0);
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    if (size < 1 || size > 1 << 14)
        onnx_fail(c, "blocksize must be from 1 to 2^14, not %lld", (long long)size);
    if (shape->rank != 4)
        onnx_fail(c, "it needs [batch, channels, height, width], not %s", ONNX_SHOW(shape));
    return onnx_ok(c, NULL) ? size : 0;
}

static tnw_tensor *depth_to_space(onnx_call *c) {
    int64_t b = block_size(c);
    const int64_t *size = onnx_in(c, 0)->shape.size;
    if (!b || size[1] % (b * b))
        return onnx_fail(c, "the square of blocksize must divide the channels");
    tnw_tensor *x = onnx_tensor(c, 0);
    int64_t depth = size[1] / (b * b);
    if (onnx_string_is(c, "mode", "CRD"))
        return tnw_pixel_shuffle(x, b);
    x = tnw_permute(tnw_reshape(x, TNW_SHAPE(size[0], b, b, depth, size[2], size[3])),
                    TNW_AXES(0, 3, 4, 1, 5, 2));
    return tnw_reshape(x, TNW_SHAPE(size[0], depth, size[2] * b, size[3] * b));
}

static tnw_tensor *space_to_depth(onnx_call *c) {
    int64_t b = block_size(c);
    const int64_t *size = onnx_in(c, 0)->shape.size;
    if (!b || size[2] % b || size[3] % b)
        return onnx_fail(c, "blocksize must divide the height and the width");
    if (size[1] > INT32_MAX)
        return onnx_unsupported(c, "the input has over 2^31 channels");
    int64_t height = size[2] / b, width = size[3] / b;
    tnw_tensor *x =
        tnw_reshape(onnx_tensor(c, 0), TNW_SHAPE(size[0], size[1], height, b, width, b));
    x = onnx_string_is(c, "mode", "CRD") ? tnw_permute(x, TNW_AXES(0, 1, 3, 5, 2, 4))
                                         : tnw_permute(x, TNW_AXES(0, 3, 5, 1, 2, 4));
    return tnw_reshape(x, TNW_SHAPE(size[0], size[1] * b * b, height, width));
}

/* ---- Col2Im adds each tap of each window to its place in the padded image ---- */

/* [taps, windows], which number the elements of `canvas`. */
static tnw_tensor *places_in(onnx_call *c, const onnx_shape *canvas, onnx_window w) {
    onnx_shape windows = onnx_window_result(&w, 1);
    windows.size[0] = 1;
    for (int d = 0; d < w.axes; d++) {
        w.along[d].from = canvas->size[2 + d];
        w.along[d].before = 0;
    }
    int64_t count = onnx_count(canvas);
    tnw_tensor *places = onnx_windows_of(onnx_reshape(onnx_iota(c, count), canvas), &w, 0);
    return tnw_transpose(tnw_reshape(places, TNW_SHAPE(onnx_count(&windows), -1)), 0, 1);
}

static tnw_tensor *col2im(onnx_call *c) {
    const onnx_shape *given = &onnx_in(c, 0)->shape;
    onnx_shape sizes = onnx_shape_from(c, onnx_int_list(c, NULL, 1));
    if (sizes.rank < 1 || sizes.rank > ONNX_WINDOW_AXES)
        return onnx_unsupported(c, "image_shape needs 1 to 3 numbers, not %d", sizes.rank);
    onnx_shape canvas = {2 + sizes.rank, {1, 1, sizes.size[0], sizes.size[1], sizes.size[2]}};
    onnx_window w;
    if (!onnx_read_window(c, &w, canvas, onnx_int_list(c, NULL, 2)) || !onnx_count_windows(c, &w))
        return NULL;
    for (int d = 0; d < w.axes; d++)
        canvas.size[2 + d] += w.along[d].before + w.along[d].after;
    int64_t count = onnx_count(&canvas);
    if (count < 0 || count > INT32_MAX)
        return onnx_unsupported(c, "the padded image has over 2^31 elements");
    tnw_tensor *places = places_in(c, &canvas, w);
    int64_t taps = tnw_dim(places, 0);
    if (taps < 1 || given->rank != 3 || given->size[1] % taps ||
        given->size[2] != tnw_dim(places, 1))
        return onnx_fail(c, "the input %s does not fit the blocks of the image", ONNX_SHOW(given));
    canvas.size[0] = given->size[0];
    canvas.size[1] = given->size[1] / taps;
    int64_t planes = canvas.size[0] * canvas.size[1];
    tnw_tensor *y = tnw_scatter_add(
        tnw_zeros(c->ctx, onnx_type_of(c->type)->dtype, TNW_SHAPE(planes, count)),
        twi_front_bounded(tnw_reshape(places, TNW_SHAPE(1, -1)), 0, count - 1),
        tnw_reshape(onnx_float_input(c, 0), TNW_SHAPE(planes, tnw_numel(places))), 1);
    y = onnx_reshape(y, &canvas);
    for (int d = 0; d < w.axes; d++)
        y = tnw_slice(y, 2 + d, w.along[d].before, w.along[d].before + w.along[d].from, 1);
    return y;
}

const onnx_op onnx_blocks_ops[] = {
    {"DepthToSpace", 1, depth_to_space, 1, 1, 1, "blocksize:i! mode:s=DCR|CRD", 0, ONNX_MOVES},
    {"SpaceToDepth", 1, space_to_depth, 1, 1, 1, "blocksize:i! mode:s=DCR|CRD", 0, ONNX_MOVES},
    {"Col2Im", 18, col2im, 3, 3, 1, "dilations:I pads:I strides:I", ONNX_INPUT(1) | ONNX_INPUT(2)},
    {0},
};
