/* From a picture's bytes to what a model takes. */
#include "runtime/front_end.h"
#include "tasks/classify/processor.h"

/* As Pillow's, each pass gives bytes again, and rounds a half up. */
static tnw_tensor *resize_pass(tnw_tensor *x, int64_t height, int64_t width,
                               tnw_interpolation filter) {
    if (height == tnw_dim(x, 2) && width == tnw_dim(x, 3))
        return x;
    tnw_interpolate_options options = {filter};
    options.antialias = filter != TNW_INTERPOLATION_NEAREST_EXACT;
    tnw_tensor *sums = tnw_interpolate(tnw_cast(x, TNW_F32), TNW_SHAPE(height, width), &options);
    return tnw_cast(tnw_add(sums, tnw_scalar(tnw_tensor_context(x), 0.5)), TNW_U8);
}

static tnw_tensor *resize(const image_processor *p, tnw_tensor *x) {
    int64_t from[] = {tnw_dim(x, 2), tnw_dim(x, 3)}, to[] = {p->size.height, p->size.width};
    for (int i = 0; i < 2 && !p->size.width; i++)
        to[i] = p->size.height * from[i] / twi_min(from[0], from[1]);
    if (twi_max(from[0], to[0]) > IMAGE_MOST_PIXELS / to[1]) {
        twi_error error;
        twi_fail(&error, TNW_ERROR_VALUE, "resizing this picture would take over %d pixels",
                 IMAGE_MOST_PIXELS);
        return twi_front_error(tnw_tensor_context(x), &error);
    }
    return resize_pass(resize_pass(x, from[0], to[1], p->filter), to[0], to[1], p->filter);
}

/* A picture that is too small gets a black border, with the odd pixel first. */
static tnw_tensor *crop_axis(tnw_tensor *x, int axis, int64_t size) {
    int64_t extra = tnw_dim(x, axis) - size, widths[8] = {0};
    if (extra >= 0)
        return tnw_slice(x, axis, extra / 2, extra / 2 + size, 1);
    widths[2 * axis] = (1 - extra) / 2;
    widths[2 * axis + 1] = -extra / 2;
    return tnw_pad(x, widths, 8, 0);
}

static bool is_picture(const tnw_tensor *t) {
    int64_t channels = tnw_rank(t) == 3 ? tnw_dim(t, 2) : tnw_rank(t) == 2;
    return tnw_tensor_dtype(t) == TNW_U8 && channels >= 1 && channels <= 4 && tnw_numel(t) &&
           tnw_numel(t) / channels <= IMAGE_MOST_PIXELS;
}

tnw_tensor *image_process(const image_processor *p, tnw_tensor *picture) {
    tnw_context *ctx = tnw_tensor_context(picture);
    if (!is_picture(picture))
        return twi_front_error(ctx, &(twi_error){TNW_ERROR_VALUE,
                                                 "a picture must be u8 [height, width] or [height, "
                                                 "width, 1 to 4], with from 1 to 2^27 pixels"});
    tnw_tensor *x =
        tnw_reshape(picture, TNW_SHAPE(1, tnw_dim(picture, 0), tnw_dim(picture, 1), -1));
    x = tnw_permute(tnw_slice(x, 3, 0, tnw_dim(x, 3) < 3 ? 1 : 3, 1), TNW_AXES(0, 3, 1, 2));
    if (p->size.height)
        x = resize(p, x);
    for (int i = 0; i < 2; i++)
        if (p->crops[i].height)
            x = crop_axis(crop_axis(x, 2, p->crops[i].height), 3, p->crops[i].width);
    x = tnw_mul(tnw_cast(tnw_squeeze(x, 0), TNW_F32), tnw_scalar(ctx, p->scale));
    x = tnw_sub(x, tnw_from_host(ctx, TNW_F32, TNW_SHAPE(3, 1, 1), p->mean));
    return tnw_div(x, tnw_from_host(ctx, TNW_F32, TNW_SHAPE(3, 1, 1), p->deviation));
}
