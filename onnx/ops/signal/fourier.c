/* DFT and STFT. A signal's last axis is 1 if it is real, and 2 if it is complex. */
#include "onnx/ops/nn/inputs.h"
#include "runtime/front_end.h"

static tnw_tensor *as_complex(tnw_tensor *x) {
    return tnw_pad_last_axes(x, TNW_SHAPE(0, 2 - tnw_dim(x, -1)), TNW_PAD_MODE_CONSTANT, 0);
}

/* `axis` counts from the front. */
static tnw_tensor *transform(onnx_call *c, tnw_tensor *x, int64_t n, int axis, bool onesided) {
    const tnw_fft_norm norm = TNW_FFT_NORM_BACKWARD;
    bool inverse = onnx_int(c, "inverse", 0);
    if (tnw_dim(x, -1) != 1 && tnw_dim(x, -1) != 2)
        return onnx_fail(c, "the signal's last axis must have size 1 or 2");
    if (!onesided)
        return (inverse ? tnw_ifft : tnw_fft)(as_complex(x), n, axis, norm);
    if (inverse)
        return tnw_expand_dims(tnw_irfft(as_complex(x), n, axis, norm), -1);
    if (tnw_dim(x, -1) == 2)
        return onnx_fail(c, "onesided needs a real signal");
    return tnw_rfft(tnw_squeeze(x, -1), n, axis, norm);
}

static tnw_tensor *dft(onnx_call *c) {
    tnw_tensor *x = onnx_float_input(c, 0);
    int64_t given = c->opset < 20 ? onnx_int(c, "axis", 1) : onnx_int_input(c, 2, -2);
    int axis = onnx_axis(c, given, tnw_rank(x));
    if (axis == tnw_rank(x) - 1)
        return onnx_fail(c, "the last axis holds the parts of a number, and is no signal's");
    int64_t n = onnx_int_input(c, 1, TNW_NONE);
    if (onnx_has(c, 1) && n < 1)
        return onnx_fail(c, "dft_length must be 1 or more, not %lld", (long long)n);
    return transform(c, x, n, axis, onnx_int(c, "onesided", 0));
}

static tnw_tensor *stft(onnx_call *c) {
    tnw_tensor *x = onnx_f32(onnx_float_input(c, 0));
    /* PyTorch's exporter leaves the last axis out. */
    x = tnw_rank(x) == 2 ? tnw_expand_dims(x, -1) : x;
    if (tnw_rank(x) != 3)
        return onnx_fail(c, "the signal %s must be [batch, samples, 1 or 2]", ONNX_SHOW_TENSOR(x));
    int64_t samples = tnw_dim(x, 1), step = onnx_int_input(c, 1, 0);
    int64_t length = onnx_int_input(c, 3, onnx_has(c, 2) ? onnx_in(c, 2)->count : samples);
    if (step < 1 || length < 1 || length > samples)
        return onnx_fail(c, "frames of %lld, which are %lld apart, do not fit %lld samples",
                         (long long)length, (long long)step, (long long)samples);
    twi_front_window framing = {(samples - length) / step + 1, length, step, 1};
    tnw_tensor *frames = twi_front_windows(tnw_transpose(x, 1, 2), &framing, 1);
    if (onnx_has(c, 2))
        frames = tnw_mul(frames, onnx_shaped_input(c, 2, "window", TNW_SHAPE(length)));
    return transform(c, tnw_permute(frames, TNW_AXES(0, 2, 3, 1)), length, 2,
                     onnx_int(c, "onesided", 1));
}

const onnx_op onnx_fourier_ops[] = {
    {"DFT", 17, dft, 1, 2, 1, "axis:i inverse:i onesided:i", ONNX_INPUT(1)},
    {"DFT", 20, dft, 1, 3, 1, "inverse:i onesided:i", ONNX_INPUT(1) | ONNX_INPUT(2)},
    {"STFT", 17, stft, 2, 4, 1, "onesided:i", ONNX_INPUT(1) | ONNX_INPUT(3)},
    {0},
};
