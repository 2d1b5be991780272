/* PyTorch's kinds of resizing, as positions and filters. */
#include "kernels/resample/resampling.h"
#include "ops/ops.h"

#include "base/system/float_mode.h"

#include <math.h>

/* Indexed by the mode. 0 axes stands for any number. */
static const struct mode {
    const char *name;
    twi_filter filter;
    int axes;
} modes[] = {{"nearest", TWI_FILTER_FLOOR, 0},    {"nearest-exact", TWI_FILTER_FLOOR, 0},
             {"linear", TWI_FILTER_LINEAR, 1},    {"bilinear", TWI_FILTER_LINEAR, 2},
             {"trilinear", TWI_FILTER_LINEAR, 3}, {"bicubic", TWI_FILTER_CUBIC, 2},
             {"area", TWI_FILTER_AREA, 0}};

/* PyTorch multiplies in f32, which decides the element for a position on the border between two.
 * That is followed where it does no more, so that a ported model sees the same pixels. */
static void round_as_f32(twi_resampling *r) {
    if (r->from * r->to > 1 << 23)
        return;
    double scale = (float)(r->step / r->divisor);
    *r = (twi_resampling){r->from, r->to, TWI_FILTER_FLOOR_OF_F32, r->start / r->step * scale,
                          scale,   1};
}

/* `factor` is 0 if the positions follow from the sizes. */
static twi_resampling along(int64_t from, int64_t to, double factor,
                            const tnw_interpolate_options *o) {
    twi_resampling r = {from,
                        to,
                        modes[o->mode].filter,
                        .step = (double)from,
                        .divisor = (double)to,
                        .cubic = o->antialias ? -0.5 : -0.75,
                        .excludes_outside = o->antialias};
    bool keeps_size = from == to && (r.filter == TWI_FILTER_LINEAR || o->antialias);
    if (o->align_corners) {
        r.step = to > 1 ? (double)(from - 1) : 0;
        r.divisor = (double)twi_max(to - 1, 1);
    } else if (factor > 0 && !keeps_size) {
        r.step = 1;
        r.divisor = factor;
    }
    if (o->mode == TNW_INTERPOLATION_NEAREST_EXACT)
        r.start = r.step / 2;
    else if (r.filter != TWI_FILTER_FLOOR && (!o->align_corners || o->antialias))
        r.start = (r.step - r.divisor) / 2;
    if (o->antialias)
        r.stretch = r.step / r.divisor;
    if (r.filter == TWI_FILTER_FLOOR)
        round_as_f32(&r);
    return r;
}

/* These give what is wrong with the arguments, or NULL. */
static const char *mode_fault(const tnw_tensor *x, const tnw_interpolate_options *o) {
    const struct mode *mode = &modes[o->mode];
    static const char *const needs[] = {"the input needs a rank from 3 to 5",
                                        "this mode needs [batch, channels, length]",
                                        "this mode needs [batch, channels, height, width]",
                                        "this mode needs [batch, channels, depth, height, width]"};
    int axes = x->shape.rank - 2;
    if (mode->axes ? axes != mode->axes : axes < 1 || axes > 3)
        return needs[mode->axes];
    if (o->align_corners && !mode->axes)
        return "align_corners needs a linear or cubic mode";
    return o->antialias && mode->axes != 2 ? "antialias needs bilinear or bicubic" : NULL;
}

static const char *plan_axes(const tnw_tensor *x, const int64_t *size, int count,
                             const tnw_interpolate_options *o, twi_resampling *axes) {
    const double all_factors[] = {o->scale_depth, o->scale_height, o->scale_width};
    int rank = x->shape.rank - 2;
    const double *factors = all_factors + 3 - rank;
    for (int i = 0; i < 3; i++)
        if (all_factors[i] != 0 && (count || i < 3 - rank))
            return count ? "it takes a size or a scale_factor, not both"
                         : "scale_factor has more axes than follow the channels";
    if (count && (count != rank || !size))
        return "size needs a number for each axis after the channels";
    if (count && o->recompute_scale_factor)
        return "recompute_scale_factor needs a scale_factor, not a size";
    for (int i = 0; i < rank; i++) {
        if (!count && !(factors[i] > 0))
            return "it needs a size, or a scale_factor above 0 for each axis after the channels";
        int64_t from = x->shape.size[2 + i];
        double to = count ? (double)size[i] : floor((double)from * factors[i]);
        if (from < 1 || from > TWI_LONGEST_RESAMPLED_AXIS || to < 1 ||
            to > TWI_LONGEST_RESAMPLED_AXIS)
            return "the sizes before and after must be from 1 to 2^28";
        axes[i] = along(from, (int64_t)to, o->recompute_scale_factor ? 0 : factors[i], o);
    }
    return NULL;
}

tnw_tensor *tnw_interpolate(tnw_tensor *x, const int64_t *size, int count,
                            const tnw_interpolate_options *options) {
    TWI_REQUIRE("interpolate", x);
    tnw_context *ctx = twi_context_of(x);
    tnw_interpolate_options o =
        options ? *options : (tnw_interpolate_options)TNW_INTERPOLATE_OPTIONS_INIT;
    if ((unsigned)o.mode >= TWI_COUNT(modes))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "interpolate: %d is not a mode", (int)o.mode);
    twi_resampling axes[3];
    const char *fault = mode_fault(x, &o);
    if (!fault)
        TWI_IN_DEFAULT_MODE(fault = plan_axes(x, size, count, &o, axes));
    if (fault)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "interpolate: input %s, mode %s: %s",
                          TWI_SHOW(&x->shape), modes[o.mode].name, fault);
    if (!twi_filter_copies(modes[o.mode].filter) && !twi_is_float(x->dtype) && x->dtype != TNW_U8)
        return twi_refuse(ctx, TNW_ERROR_TYPE, "interpolate: mode %s needs floats or u8, not %s",
                          modes[o.mode].name, tnw_dtype_name(x->dtype));
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, twi_resample(x, axes, x->shape.rank - 2));
}

/* Windows that tile the image are a plain mean, which fuses. */
static tnw_tensor *tiled_mean(tnw_tensor *x, int64_t height, int64_t width) {
    int rank = x->shape.rank;
    twi_shape tiles = x->shape;
    tiles.rank += 2;
    tiles.size[rank - 2] = height;
    tiles.size[rank - 1] = tnw_dim(x, -2) / height;
    tiles.size[rank] = width;
    tiles.size[rank + 1] = tnw_dim(x, -1) / width;
    return tnw_mean(twi_reshaped(x, &tiles), TNW_AXES(-3, -1), false);
}

tnw_tensor *tnw_adaptive_avg_pool2d(tnw_tensor *x, int64_t height, int64_t width) {
    TWI_REQUIRE("adaptive_avg_pool2d", x);
    twi_resampling axes[] = {{tnw_dim(x, -2), height, TWI_FILTER_AREA},
                             {tnw_dim(x, -1), width, TWI_FILTER_AREA}};
    const char *fault = x->shape.rank == 3 || x->shape.rank == 4 ? NULL : "its rank must be 3 or 4";
    for (int i = 0; i < 2 && !fault; i++)
        if (axes[i].from < 1 || axes[i].to < 0 ||
            twi_max(axes[i].from, axes[i].to) > TWI_LONGEST_RESAMPLED_AXIS)
            fault = "the input's sizes must be from 1 to 2^28, and the result's from 0";
    if (fault)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "adaptive_avg_pool2d: input %s, size %lldx%lld: %s", TWI_SHOW(&x->shape),
                          (long long)height, (long long)width, fault);
    tnw_scope scope = twi_enter(x);
    if (height && width && axes[0].from % height == 0 && axes[1].from % width == 0)
        return tnw_scope_return(scope, tiled_mean(x, height, width));
    return tnw_scope_return(scope, twi_resample(tnw_cast(x, twi_float_dtype(x)), axes, 2));
}
