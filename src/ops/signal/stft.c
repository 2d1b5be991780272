/* The short-time Fourier transform. Frames are a view of the signal, so they are not stored. */
#include "ops/signal/fourier.h"

/* What is wrong with the arguments, or NULL. */
static const char *stft_fault(const tnw_tensor *x, int64_t n_fft, const tnw_tensor *window,
                              const tnw_stft_options *o) {
    int64_t samples = tnw_dim(x, -1), edge = o->center ? n_fft / 2 : 0;
    if (x->shape.rank < 1 || x->shape.rank > TNW_MAX_RANK - 2)
        return "the signal needs a rank from 1 to 6";
    if (n_fft < 1 || n_fft > TWI_MAX_FFT_LENGTH)
        return "n_fft must be from 1 to 2^28";
    if (o->hop_length < 1)
        return "hop_length, by default n_fft / 4, must be positive";
    if (o->win_length < 1 || o->win_length > n_fft)
        return "win_length must be from 1 to n_fft";
    if (window && (window->shape.rank != 1 || window->numel != o->win_length))
        return "the window must be a vector of win_length, by default n_fft";
    if (samples + 2 * edge < n_fft)
        return "the signal is shorter than a frame";
    if ((unsigned)o->pad_mode > TNW_PAD_MODE_CIRCULAR)
        return "pad_mode is unknown";
    if (edge && o->pad_mode == TNW_PAD_MODE_REFLECT && samples <= edge)
        return "pad_mode reflect needs more than n_fft / 2 samples";
    return NULL;
}

/* [signals, frames, n_fft] */
static tnw_tensor *frames_of(tnw_tensor *rows, int64_t n_fft, int64_t hop) {
    if (twi_failed(rows))
        return rows;
    int64_t samples = tnw_dim(rows, 1);
    twi_shape shape = {3, {tnw_dim(rows, 0), (samples - n_fft) / hop + 1, n_fft}};
    return twi_viewed(rows, &shape, &(twi_view){.stride = {samples, twi_min(hop, samples), 1}});
}

static tnw_tensor *tapered(tnw_tensor *frames, tnw_tensor *window, int64_t n_fft, int64_t length) {
    int64_t spare = n_fft - length;
    if (!window && !spare)
        return frames;
    window = window ? tnw_cast(window, TNW_F32)
                    : tnw_ones(twi_context_of(frames), TNW_F32, TNW_SHAPE(length));
    return tnw_mul(frames, tnw_pad(window, TNW_SHAPE(spare / 2, spare - spare / 2), 0));
}

/* [signals, bins, frames, 2] */
static tnw_tensor *spectra(tnw_tensor *frames, const tnw_stft_options *o) {
    tnw_fft_norm norm = o->normalized ? TNW_FFT_NORM_ORTHO : TNW_FFT_NORM_BACKWARD;
    if (o->onesided)
        return tnw_transpose(tnw_rfft(frames, TNW_NONE, -1, norm), 1, 2);
    tnw_tensor *pairs = tnw_pad(tnw_expand_dims(frames, -1), TNW_SHAPE(0, 0, 0, 0, 0, 0, 0, 1), 0);
    return tnw_transpose(tnw_fft(pairs, TNW_NONE, -1, norm), 1, 2);
}

static tnw_tensor *stft(tnw_tensor *x, int64_t n_fft, tnw_tensor *window,
                        const tnw_stft_options *o) {
    twi_shape shape = x->shape;
    int64_t samples = shape.size[--shape.rank];
    tnw_tensor *y = tnw_reshape(tnw_cast(x, TNW_F32), TNW_SHAPE(twi_shape_numel(&shape), samples));
    if (o->center)
        y = tnw_pad_last_axes(y, TNW_SHAPE(n_fft / 2, n_fft / 2), o->pad_mode, 0);
    y = spectra(tapered(frames_of(y, n_fft, o->hop_length), window, n_fft, o->win_length), o);
    if (twi_failed(y))
        return y;
    for (int axis = 1; axis < 4; axis++)
        shape.size[shape.rank++] = y->shape.size[axis];
    tnw_dtype dtype = twi_common_dtype((tnw_tensor *[]){x, window}, window ? 2 : 1);
    return tnw_cast(twi_reshaped(y, &shape), twi_is_half(dtype) ? dtype : TNW_F32);
}

tnw_tensor *tnw_stft(tnw_tensor *x, int64_t n_fft, tnw_tensor *window,
                     const tnw_stft_options *options) {
    TWI_REQUIRE("stft", x, window ? window : x);
    tnw_stft_options o = options ? *options : (tnw_stft_options)TNW_STFT_OPTIONS_INIT;
    o.hop_length = o.hop_length == TNW_NONE ? n_fft / 4 : o.hop_length;
    o.win_length = o.win_length == TNW_NONE ? n_fft : o.win_length;
    const char *fault = stft_fault(x, n_fft, window, &o);
    if (fault)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE, "stft: shape %s, n_fft %lld: %s",
                          TWI_SHOW(&x->shape), (long long)n_fft, fault);
    tnw_scope scope = twi_enter(x);
    return tnw_scope_return(scope, stft(x, n_fft, window, &o));
}
