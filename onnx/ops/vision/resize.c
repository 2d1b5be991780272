/* Resize and Upsample, as positions and filters for the core's resampling. */
#include "onnx/ops/nn/inputs.h"
#include "runtime/front_end.h"

#include <math.h>

enum { LONGEST = 1 << 24, FARTHEST_ROI = 1 << 16 };

typedef struct resized_axis {
    int64_t from, to;
    double grown, given; /* the scale is their quotient, which is exact for sizes */
    double roi[2];
} resized_axis;

typedef struct resizing {
    int rank;
    resized_axis along[TNW_MAX_RANK];
    int count; /* of the axes that the inputs speak of */
    int64_t axes[TNW_MAX_RANK];
} resizing;

/* The data of the rows from before opset 11, which have no choice of positions. */
static const bool old = true;

static bool is_old(const onnx_call *c) { return onnx_data(c) == &old; }

static bool transform_is(const onnx_call *c, const char *mode) {
    return onnx_string_is(c, "coordinate_transformation_mode", mode);
}

static bool crops(const onnx_call *c) { return transform_is(c, "tf_crop_and_resize"); }

/* ---- Sizes ---- */

static void set_size(onnx_call *c, resized_axis *a, double size) {
    if (size != (double)a->from && !(size >= 0 && size <= LONGEST && a->from <= LONGEST))
        onnx_fail(c, "it resizes axes of up to 2^24, not %lld to %g", (long long)a->from, size);
    else if (size > 0 && a->from == 0)
        onnx_fail(c, "an empty axis cannot grow");
    else
        a->to = (int64_t)size;
}

/* From opset 19, ONNX's node cases align the last corner with the size before it is rounded down.
 * PyTorch, TensorFlow and ONNX Runtime take the size after, so a file's own scales mean that. */
static bool has_doubtful_corner(const onnx_call *c) {
    return c->opset >= 19 && transform_is(c, "align_corners") && onnx_is_from_user(c, 2);
}

static void apply_scales(onnx_call *c, resizing *r, const double *scales) {
    for (int i = 0; i < r->count; i++) {
        resized_axis *a = &r->along[r->axes[i]];
        if (!(scales[i] > 0 && scales[i] <= LONGEST)) {
            onnx_fail(c, "scales must be above 0, and up to 2^24, not %g", scales[i]);
            return;
        }
        a->grown = scales[i];
        /* In f32, so that 10 times 0.7 is 7. */
        if (scales[i] != 1)
            set_size(c, a, floorf((float)a->from * (float)scales[i]));
        if (has_doubtful_corner(c) && a->to > 1 &&
            (float)a->from * (float)scales[i] != (float)a->to)
            onnx_unsupported(c,
                             "from opset 19, align_corners is ambiguous for a scale of %g, which "
                             "gives no whole size; give sizes",
                             scales[i]);
    }
}

static void apply_sizes(onnx_call *c, resizing *r, const int64_t *sizes) {
    bool shrinks = onnx_string_is(c, "keep_aspect_ratio_policy", "not_larger");
    bool keeps_aspect = shrinks || onnx_string_is(c, "keep_aspect_ratio_policy", "not_smaller");
    resized_axis chosen = {0};
    for (int i = 0; i < r->count; i++) {
        resized_axis *a = &r->along[r->axes[i]];
        set_size(c, a, (double)sizes[i]);
        a->grown = a->from ? (double)a->to : 1;
        a->given = a->from ? (double)a->from : 1;
        if (i == 0 || (a->grown / a->given < chosen.grown / chosen.given) == shrinks)
            chosen = *a;
    }
    for (int i = 0; i < r->count && keeps_aspect; i++) {
        resized_axis *a = &r->along[r->axes[i]];
        a->grown = chosen.grown;
        a->given = chosen.given;
        set_size(c, a, floor((double)a->from * a->grown / a->given + 0.5));
    }
}

static void apply_roi(onnx_call *c, resizing *r, onnx_reals roi) {
    if (roi.count && roi.count != 2 * (int64_t)r->count)
        onnx_fail(c, "roi needs %d numbers, not %lld", 2 * r->count, (long long)roi.count);
    for (int i = 0; i < roi.count && onnx_ok(c, NULL); i++) {
        if (!(fabs(roi.items[i]) <= FARTHEST_ROI))
            onnx_fail(c, "roi must lie within 2^16, not at %g", roi.items[i]);
        r->along[r->axes[i % r->count]].roi[i / r->count] = roi.items[i];
    }
}

static bool read_resizing(onnx_call *c, resizing *r) {
    const onnx_shape *shape = &onnx_in(c, 0)->shape;
    r->rank = shape->rank;
    for (int axis = 0; axis < r->rank; axis++)
        r->along[axis] = (resized_axis){shape->size[axis], shape->size[axis], 1, 1, {0, 1}};
    onnx_ints axes = onnx_int_list(c, "axes", -1);
    axes.given = axes.count > 0;
    r->count = onnx_distinct_axes(c, axes, r->rank, r->axes);
    onnx_reals scales = onnx_real_list(c, "scales", is_old(c) ? 1 : 2);
    onnx_ints sizes = onnx_int_list(c, NULL, 3);
    if ((scales.count && sizes.count) || scales.count + sizes.count != r->count)
        onnx_fail(c, "it needs either %d scales or %d sizes, not %lld and %lld", r->count, r->count,
                  (long long)scales.count, (long long)sizes.count);
    else if (scales.count)
        apply_scales(c, r, scales.items);
    else
        apply_sizes(c, r, sizes.items);
    if (crops(c))
        apply_roi(c, r, onnx_real_list(c, NULL, 1));
    return onnx_ok(c, NULL);
}

/* ---- Positions ---- */

static bool is_left_alone(const resized_axis *a) {
    return a->from == a->to && a->grown == a->given && a->roi[0] == 0 && a->roi[1] == 1;
}

static void place_on_corners(twi_front_resampling *s, const double roi[2]) {
    double last = (double)(s->from - 1);
    s->divisor = s->to > 1 ? (double)(s->to - 1) : 1;
    s->start = s->to > 1 ? roi[0] * last * s->divisor : (roi[0] + roi[1]) * last / 2;
    s->step = (roi[1] - roi[0]) * last;
}

static void place(const onnx_call *c, const resized_axis *a, twi_front_resampling *s) {
    if (crops(c) || (transform_is(c, "align_corners") && a->to > 1)) {
        place_on_corners(s, a->roi);
        return;
    }
    /* A position on the border between two elements goes as in ONNX Runtime, which works in f32. */
    s->step = s->copies ? 1 : a->given;
    s->divisor = s->copies ? (float)a->grown / (float)a->given : a->grown;
    if (is_old(c) || transform_is(c, "asymmetric") || transform_is(c, "align_corners") ||
        (transform_is(c, "pytorch_half_pixel") && a->to == 1))
        return;
    s->start = s->step / 2;
    s->shift = transform_is(c, "tf_half_pixel_for_nn") ? 0 : -0.5;
    if (transform_is(c, "half_pixel_symmetric"))
        s->start += ((double)a->from * s->divisor - (double)a->to * s->step) / 2;
}

static void choose_nearest(const onnx_call *c, const resized_axis *a, twi_front_resampling *s) {
    const double half = 0.5 + 1e-6; /* a tie that rounding has moved is still one */
    if (is_old(c)) {
        s->rounds_up = a->grown < a->given;
    } else if (onnx_string_is(c, "nearest_mode", "round_prefer_ceil")) {
        s->shift += half;
    } else if (!onnx_string_is(c, "nearest_mode", "floor")) {
        s->rounds_up = true;
        s->shift -= onnx_string_is(c, "nearest_mode", "ceil") ? 0 : half;
    }
}

static bool is_nearest(const onnx_call *c) {
    return !onnx_has_attribute(c, "mode") || onnx_string_is(c, "mode", "nearest");
}

static twi_front_resampling resampling_of(const onnx_call *c, const resized_axis *a) {
    twi_front_resampling s = {a->from, a->to, .step = 1, .divisor = 1, .copies = true};
    if (is_left_alone(a) || a->to == 0)
        return s;
    s.copies = is_nearest(c);
    place(c, a, &s);
    if (s.copies) {
        choose_nearest(c, a, &s);
        return s;
    }
    s.is_cubic = onnx_string_is(c, "mode", "cubic");
    s.cubic = onnx_real(c, "cubic_coeff_a", -0.75);
    s.excludes_outside = onnx_int(c, "exclude_outside", 0);
    s.stretch = onnx_int(c, "antialias", 0) ? a->given / a->grown : 0;
    return s;
}

/* ---- The op ---- */

static bool lies_inside(const twi_front_resampling *s, int64_t i) {
    double position = (s->start + (double)i * s->step) / s->divisor;
    return position >= 0 && position <= (double)(s->from - 1);
}

/* Puts the extrapolation value where the region leaves the input, which is at its ends. */
static tnw_tensor *extrapolated(onnx_call *c, tnw_tensor *y, const resizing *r) {
    int64_t widths[TNW_MAX_RANK][2] = {{0}};
    for (int axis = 0; axis < r->rank && tnw_numel(y); axis++) {
        const resized_axis *a = &r->along[axis];
        twi_front_resampling s = {a->from, a->to};
        place_on_corners(&s, a->roi);
        while (widths[axis][0] < a->to && !lies_inside(&s, widths[axis][0]))
            widths[axis][0]++;
        while (widths[axis][0] + widths[axis][1] < a->to &&
               !lies_inside(&s, a->to - 1 - widths[axis][1]))
            widths[axis][1]++;
    }
    for (int axis = 0; axis < r->rank; axis++)
        y = tnw_slice(y, axis, widths[axis][0], r->along[axis].to - widths[axis][1], 1);
    onnx_number fill = {.real = onnx_real(c, "extrapolation_value", 0)};
    double value = onnx_is_float(c->type) ? fill.real
                                          : (double)onnx_convert(fill, ONNX_FLOAT, c->type).integer;
    return tnw_pad(y, (const int64_t *)widths, 2 * r->rank, value);
}

static tnw_tensor *resampled(onnx_call *c, const twi_front_resampling *axes, int rank) {
    tnw_tensor *x = onnx_tensor(c, 0);
    if (is_nearest(c) || onnx_is_float(c->type) || c->type == ONNX_UINT8)
        return twi_front_resample(x, axes, rank);
    const onnx_type_info *type = onnx_type_of(c->type);
    if (c->type == ONNX_BOOL)
        return onnx_unsupported(c, "only the nearest mode takes bool");
    tnw_tensor *y = tnw_round(twi_front_resample(onnx_f32(x), axes, rank));
    y = tnw_clip(y, onnx_scalar(c, (double)type->low), onnx_scalar(c, (double)type->high));
    return tnw_cast(y, type->dtype);
}

static tnw_tensor *resize(onnx_call *c) {
    resizing r;
    if (!read_resizing(c, &r))
        return NULL;
    twi_front_resampling axes[TNW_MAX_RANK];
    for (int axis = 0; axis < r.rank; axis++)
        axes[axis] = resampling_of(c, &r.along[axis]);
    tnw_tensor *y = resampled(c, axes, r.rank);
    return crops(c) ? extrapolated(c, y, &r) : y;
}

/* Early exporters wrote "bilinear". */
#define OLD_MODES "mode:s=nearest|linear|bilinear"

const onnx_op onnx_resize_ops[] = {
    {"Upsample", 7, resize, 1, 1, 1, OLD_MODES " scales:F!", .data = &old},
    {"Upsample", 9, resize, 2, 2, 1, OLD_MODES, ONNX_INPUT(1), .data = &old},
    {"Resize", 10, resize, 2, 2, 1, OLD_MODES, ONNX_INPUT(1), .data = &old},
    {"Resize", 11, resize, 1, 4, 1,
     "mode:s=nearest|linear|cubic antialias:i axes:I cubic_coeff_a:f exclude_outside:i "
     "extrapolation_value:f keep_aspect_ratio_policy:s=stretch|not_larger|not_smaller "
     "nearest_mode:s=round_prefer_floor|round_prefer_ceil|floor|ceil "
     "coordinate_transformation_mode:s=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
     "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize",
     ONNX_INPUT(1) | ONNX_INPUT(2) | ONNX_INPUT(3)},
    {0},
};
