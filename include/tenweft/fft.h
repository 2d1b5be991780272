/* Fourier transforms of any length up to 2^28, in n log n time. A complex number is a pair, real
 * part first, on a last axis of 2. They work in f32, which is also the result for integers. */
#ifndef TENWEFT_FFT_H
#define TENWEFT_FFT_H

#include "core.h"
#include "nn.h"
#include "shape.h"

/* Which direction is divided by n, as in NumPy. ORTHO divides each by the root of n. */
typedef enum tnw_fft_norm {
    TNW_FFT_NORM_BACKWARD = 0,
    TNW_FFT_NORM_ORTHO = 1,
    TNW_FFT_NORM_FORWARD = 2
} tnw_fft_norm;

/* The signal is first cut, or padded with zeros, to `n` points; TNW_NONE keeps its length. `axis`
 * does not count the axis of the pairs, so -1 is the one before it. */
TNW_API tnw_tensor *tnw_fft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm);
TNW_API tnw_tensor *tnw_ifft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm);

/* The first n / 2 + 1 bins of a real signal's spectrum. */
TNW_API tnw_tensor *tnw_rfft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm);

/* The real signal of `n` points that has those bins. For m bins, TNW_NONE is 2 (m - 1). The
 * imaginary parts of bins 0 and n / 2, which a real signal does not have, are not used. */
TNW_API tnw_tensor *tnw_irfft(tnw_tensor *x, int64_t n, int axis, tnw_fft_norm norm);

/* Start from TNW_STFT_OPTIONS_INIT. */
typedef struct tnw_stft_options {
    int64_t hop_length; /* TNW_NONE for n_fft / 4 */
    int64_t win_length; /* TNW_NONE for n_fft. A shorter window lies in the middle of its frame */
    bool center;        /* pad each end by n_fft / 2, so that frame t is around t * hop_length */
    tnw_pad_mode pad_mode;
    bool normalized; /* divide by the root of n_fft */
    bool onesided;   /* give n_fft / 2 + 1 bins, not n_fft */
} tnw_stft_options;
#define TNW_STFT_OPTIONS_INIT {TNW_NONE, TNW_NONE, true, TNW_PAD_MODE_REFLECT, false, true}

/* torch.stft of real signals: [..., samples] gives [..., bins, frames, 2]. `window` is a vector of
 * win_length, or NULL for ones. */
TNW_API tnw_tensor *tnw_stft(tnw_tensor *x, int64_t n_fft, tnw_tensor *window,
                             const tnw_stft_options *options);

#endif
