/* The four Fourier transforms: their shapes, lengths and scales. */
#include "ops/signal/fourier.h"

#include <math.h>

typedef struct fft_kind {
    const char *name;
    int sign;
    bool takes_real, gives_real;
} fft_kind;

/* A tensor of numbers, as signals along one axis. */
typedef struct layout {
    twi_shape shape; /* without the axis of the pairs */
    int axis;
    int64_t before, after; /* the products of the sizes on each side of the axis */
} layout;

static layout layout_of(const twi_shape *shape, int axis) {
    layout l = {*shape, axis, 1, 1};
    for (int i = 0; i < shape->rank; i++) {
        l.before *= i < axis ? shape->size[i] : 1;
        l.after *= i > axis ? shape->size[i] : 1;
    }
    return l;
}

/* [signals, planes, at most `most`] in f32. */
static tnw_tensor *as_planes(tnw_tensor *x, const layout *l, int planes, int64_t most) {
    int64_t length = l->shape.size[l->axis];
    x = tnw_reshape(tnw_cast(x, TNW_F32), TNW_SHAPE(l->before, length, l->after, planes));
    x = tnw_permute(tnw_slice(x, 1, 0, most, 1), TNW_AXES(0, 2, 3, 1));
    return tnw_reshape(x, TNW_SHAPE(l->before * l->after, planes, twi_min(length, most)));
}

static tnw_tensor *from_planes(tnw_tensor *x, const layout *l) {
    if (twi_failed(x))
        return x;
    int64_t planes = tnw_dim(x, 1), length = tnw_dim(x, 2);
    twi_shape shape = l->shape;
    shape.size[l->axis] = length;
    if (planes == 2)
        shape.size[shape.rank++] = 2;
    x = tnw_reshape(x, TNW_SHAPE(l->before, l->after, planes, length));
    return twi_reshaped(tnw_permute(x, TNW_AXES(0, 3, 1, 2)), &shape);
}

/* [2, bins]: how often each part of half a spectrum counts in a real signal's whole one. Most bins
 * have a mirror image. Those that are their own count once, and have no imaginary part. */
static tnw_tensor *multiplicities(const tnw_tensor *half, int64_t n) {
    tnw_tensor *bin = twi_iota(twi_context_of(half), &(twi_shape){1, {tnw_dim(half, 2)}});
    tnw_tensor *plane = twi_iota(twi_context_of(half), &(twi_shape){2, {2, 1}});
    tnw_tensor *mirrored = tnw_logical_and(bin, tnw_less(bin, twi_integer(bin, (n + 1) / 2)));
    tnw_tensor *counts = tnw_where(mirrored, twi_number(bin, 2), tnw_logical_not(plane));
    return tnw_stop_gradient(twi_stored(counts));
}

/* Makes the parts that do not count exactly 0, and may weigh the others. */
static tnw_tensor *counted(tnw_tensor *half, int64_t n, bool weighs) {
    if (twi_has_no_values(half))
        return half;
    tnw_tensor *counts = multiplicities(half, n);
    return tnw_where(counts, weighs ? tnw_mul(half, counts) : half, twi_number(half, 0));
}

static tnw_tensor *normalised(tnw_tensor *x, int64_t n, int sign, tnw_fft_norm norm) {
    if (norm == TNW_FFT_NORM_ORTHO)
        return twi_times(x, 1 / sqrt((double)n));
    return (norm == TNW_FFT_NORM_FORWARD) == (sign < 0) ? twi_times(x, 1 / (double)n) : x;
}

static tnw_tensor *along_axis(fft_kind kind, tnw_tensor *x, const layout *l, int64_t n,
                              tnw_fft_norm norm) {
    int64_t half = n / 2 + 1;
    x = as_planes(x, l, kind.takes_real ? 1 : 2, kind.gives_real ? half : n);
    if (kind.gives_real)
        x = counted(x, n, true);
    x = twi_transformed(
        x, (twi_transform){n, kind.sign, kind.gives_real ? 1 : 2, kind.takes_real ? half : n});
    if (kind.takes_real)
        x = counted(x, n, false);
    return from_planes(normalised(x, n, kind.sign, norm), l);
}

/* NULL if the shape suits the kind, else an error tensor. */
static tnw_tensor *bad_signal(fft_kind kind, const tnw_tensor *x) {
    const char *fault = NULL;
    if (kind.takes_real && (x->shape.rank == 0 || x->shape.rank == TNW_MAX_RANK))
        fault = "real signals of a rank from 1 to 7";
    if (!kind.takes_real && (x->shape.rank < 2 || tnw_dim(x, -1) != 2))
        fault = "complex signals, as pairs on a last axis of 2";
    return fault ? twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "%s: takes %s, not shape %s",
                              kind.name, fault, TWI_SHOW(&x->shape))
                 : NULL;
}

static tnw_tensor *fourier(fft_kind kind, tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm) {
    TWI_REQUIRE(kind.name, x);
    tnw_context *ctx = twi_context_of(x);
    tnw_tensor *bad = bad_signal(kind, x);
    if (bad)
        return bad;
    twi_shape shape = x->shape;
    shape.rank -= !kind.takes_real;
    if (axis < -shape.rank || axis >= shape.rank)
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "%s: axis %d is out of range for %s numbers of shape %s", kind.name, axis,
                          kind.takes_real ? "real" : "complex", TWI_SHOW(&shape));
    layout l = layout_of(&shape, axis < 0 ? axis + shape.rank : axis);
    if (n == TNW_NONE)
        n = kind.gives_real ? 2 * (shape.size[l.axis] - 1) : shape.size[l.axis];
    if (n < 1 || n > TWI_MAX_FFT_LENGTH)
        return twi_refuse(ctx, n < 1 ? TNW_ERROR_VALUE : TNW_ERROR_UNSUPPORTED,
                          "%s: the length must be from 1 to 2^28, not %lld", kind.name,
                          (long long)n);
    if ((unsigned)norm > TNW_FFT_NORM_FORWARD)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "%s: unknown norm %d", kind.name, (int)norm);
    tnw_scope scope = tnw_scope_begin(ctx);
    return tnw_scope_return(scope, tnw_cast(along_axis(kind, x, &l, n, norm), twi_float_dtype(x)));
}

tnw_tensor *tnw_fft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm) {
    return fourier((fft_kind){"fft", -1}, x, n, axis, norm);
}

tnw_tensor *tnw_ifft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm) {
    return fourier((fft_kind){"ifft", 1}, x, n, axis, norm);
}

tnw_tensor *tnw_rfft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm) {
    return fourier((fft_kind){"rfft", -1, .takes_real = true}, x, n, axis, norm);
}

tnw_tensor *tnw_irfft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm) {
    return fourier((fft_kind){"irfft", 1, .gives_real = true}, x, n, axis, norm);
}
