#include "tasks/transcribe/mel.h"

#include "runtime/front_end.h"

#include <math.h>
#include <stdlib.h>

#define PI 3.14159265358979323846
#define LEAST_POWER 1e-10
#define LEAST_LOGARITHM (-10)
#define DECADES 8 /* that are kept below the peak */

/* Slaney's scale is linear up to 1 kHz, which is 15 mels; then 27 mels make a factor of 6.4. */
static double hertz_of(double mels) {
    return mels < 15 ? mels * 200 / 3 : 1000 * pow(6.4, (mels - 15) / 27);
}

/* Triangles of equal area, evenly spaced on that scale up to 8 kHz. */
static void fill_filters(const whisper_config *c, float *weights) {
    double step = (15 + 27 * log(8) / log(6.4)) / (c->bins + 1);
    for (int bin = 0; bin < c->bins; bin++) {
        double low = hertz_of(bin * step), middle = hertz_of((bin + 1) * step),
               high = hertz_of((bin + 2) * step);
        for (int k = 0; k <= c->fft / 2; k++) {
            double hertz = (double)k * c->rate / c->fft;
            double height = fmin((hertz - low) / (middle - low), (high - hertz) / (high - middle));
            *weights++ = (float)(fmax(height, 0) * 2 / (high - low));
        }
    }
}

static tnw_tensor *hann_window(tnw_context *ctx, int32_t size) {
    return tnw_square(tnw_sin(tnw_linspace(ctx, TNW_F32, 0, PI, size, false)));
}

tnw_status whisper_mel_open(whisper_mel *mel, twi_error *error) {
    const whisper_config *c = mel->config;
    float *values = calloc((size_t)c->bins, (size_t)c->fft * sizeof *values);
    if (!values)
        return twi_out_of_memory(error);
    tnw_scope scope = tnw_scope_begin(mel->ctx);
    mel->taper = tnw_retain(hann_window(mel->ctx, c->fft));
    fill_filters(c, values);
    mel->filters =
        tnw_retain(tnw_from_host(mel->ctx, TNW_F32, TNW_SHAPE(c->bins, c->fft / 2 + 1), values));
    tnw_scope_end(scope);
    free(values);
    tnw_status status = tnw_eval((tnw_tensor *[]){mel->taper, mel->filters}, 2);
    return status ? twi_fail(error, status, "%s", tnw_last_error(mel->ctx)) : TNW_OK;
}

void whisper_mel_close(whisper_mel *mel) {
    tnw_release(mel->taper);
    tnw_release(mel->filters);
}

/* [bins, frames]. Powers span more than f16 does, so this runs in full precision. */
static tnw_tensor *logarithms(const whisper_mel *mel, const float *samples) {
    const whisper_config *c = mel->config;
    tnw_context *ctx = mel->ctx;
    tnw_precision precision = twi_front_precision(ctx);
    tnw_set_precision(ctx, TNW_PRECISION_FULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_stft_options options = TNW_STFT_OPTIONS_INIT;
    options.hop_length = c->hop;
    options.center = false;
    tnw_tensor *signal = tnw_from_host(ctx, TNW_F32, TNW_SHAPE(whisper_span(c)), samples);
    tnw_tensor *spectrum = tnw_stft(signal, c->fft, mel->taper, &options);
    tnw_tensor *power = tnw_matmul(mel->filters, tnw_sum(tnw_square(spectrum), TNW_AXES(2), false));
    tnw_tensor *result =
        tnw_scope_return(scope, tnw_log10(tnw_maximum(power, tnw_scalar(ctx, LEAST_POWER))));
    tnw_eval(&result, 1); /* A failure comes again where the result is used. */
    tnw_set_precision(ctx, precision);
    return result;
}

static tnw_tensor *padded(const whisper_mel *mel, tnw_tensor *x, int32_t frames, double filler) {
    tnw_tensor *numbers = tnw_arange(mel->ctx, TNW_I32, 0, mel->config->frames, 1);
    return tnw_where(tnw_less(numbers, tnw_integer(mel->ctx, frames)), x,
                     tnw_scalar(mel->ctx, filler));
}

tnw_tensor *whisper_mel_peak(const whisper_mel *mel, const float *samples, int32_t frames) {
    return tnw_max(padded(mel, logarithms(mel, samples), frames, LEAST_LOGARITHM), TNW_ALL_AXES,
                   false);
}

tnw_tensor *whisper_features(const whisper_mel *mel, const float *samples, int32_t frames,
                             float peak) {
    tnw_tensor *four = tnw_scalar(mel->ctx, 4);
    tnw_tensor *x = tnw_maximum(logarithms(mel, samples), tnw_scalar(mel->ctx, peak - DECADES));
    return tnw_expand_dims(padded(mel, tnw_div(tnw_add(x, four), four), frames, 0), 0);
}
