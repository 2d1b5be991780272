/* Windows and the mel filter bank. They depend on a few numbers, which the host must know. */
#include "onnx/ops/math/arithmetic.h"

#include <math.h>

enum { MOST_ELEMENTS = 1 << 24 };

#define TURN 6.283185307179586

static onnx_shape table_shape(onnx_call *c, onnx_shape shape) {
    int64_t count = onnx_count(&shape);
    if (count >= 0 && count <= MOST_ELEMENTS)
        return shape;
    onnx_fail(c, "the result %s must have from 0 to 2^24 elements", ONNX_SHOW(&shape));
    return (onnx_shape){1, {0}};
}

static onnx_type table_type(const onnx_call *c) {
    onnx_type type = (onnx_type)onnx_int(c, "output_datatype", ONNX_FLOAT);
    return type == ONNX_UNDEFINED ? ONNX_FLOAT : type;
}

static void set_element(onnx_value *table, int64_t index, double value) {
    table->numbers[index] = onnx_convert((onnx_number){.real = value}, ONNX_DOUBLE, table->type);
}

/* The row's data is a, b and c in a - b cos(x) + c cos(2 x). ONNX defines it in float. */
static tnw_tensor *cosine_window(onnx_call *c) {
    const double *terms = onnx_data(c);
    double alpha = onnx_real(c, "alpha", terms[0]), beta = onnx_real(c, "beta", terms[1]);
    int64_t size = table_shape(c, (onnx_shape){1, {onnx_int_input(c, 0, 0)}}).size[0];
    int64_t period = twi_max(size - !onnx_int(c, "periodic", 1), 1);
    tnw_tensor *angle = tnw_mul(tnw_arange(c->ctx, TNW_F32, 0, (double)size, 1),
                                onnx_scalar(c, TURN / (double)period));
    tnw_tensor *window =
        tnw_sub(onnx_scalar(c, alpha), tnw_mul(tnw_cos(angle), onnx_scalar(c, beta)));
    if (terms[2] != 0)
        window = tnw_add(window, tnw_mul(tnw_cos(tnw_add(angle, angle)), onnx_scalar(c, terms[2])));
    return onnx_set_value(c, 0,
                          onnx_cast(c, onnx_device_value(c, ONNX_FLOAT, window), table_type(c)));
}

typedef struct mel_scale {
    double first, step; /* in log(1 + hertz / 700), to which mels are proportional */
    double length, rate;
} mel_scale;

/* The spectrum's bin in which filter i starts, filter i - 1 peaks and filter i - 2 ends. */
static int64_t corner(const mel_scale *s, int64_t i) {
    return (int64_t)floor((s->length + 1) * 700 * expm1(s->first + (double)i * s->step) / s->rate);
}

static tnw_tensor *mel_weight_matrix(onnx_call *c) {
    int64_t filters = onnx_int_input(c, 0, 0), length = onnx_int_input(c, 1, 0);
    double rate = (double)onnx_int_input(c, 2, 0);
    double lower = onnx_real_input(c, 3, 0), upper = onnx_real_input(c, 4, 0);
    int64_t bins = length / 2 + 1;
    if (length < 1 || rate < 1 || !(lower >= 0 && lower <= upper) ||
        !(((double)length + 1) * upper / rate < (double)bins + 1))
        return onnx_fail(c, "the edges must rise from 0 to half the sample rate, and dft_length "
                            "must be positive");
    onnx_shape shape = table_shape(c, (onnx_shape){2, {bins, filters}});
    onnx_value *matrix = onnx_host_value(c, table_type(c), &shape);
    mel_scale scale = {log1p(lower / 700), 0, (double)length, rate};
    scale.step = (log1p(upper / 700) - scale.first) / ((double)filters + 2);
    for (int64_t i = 0; matrix->count && i < filters; i++) {
        int64_t low = corner(&scale, i), peak = corner(&scale, i + 1), high = corner(&scale, i + 2);
        for (int64_t bin = low; bin <= high && bin < bins; bin++)
            set_element(matrix, bin * filters + i,
                        bin == peak  ? 1
                        : bin < peak ? (double)(bin - low) / (double)(peak - low)
                                     : (double)(high - bin) / (double)(high - peak));
    }
    return onnx_set_value(c, 0, matrix);
}

static const double hann[] = {0.5, 0.5, 0}, blackman[] = {0.42, 0.5, 0.08};
static const double hamming_17[] = {25.0 / 46, 21.0 / 46, 0}, hamming[] = {0.54, 0.46, 0};

#define ATTRIBUTES "output_datatype:y periodic:i"

const onnx_op onnx_filters_ops[] = {
    {"HannWindow", 17, cosine_window, 1, 1, 1, ATTRIBUTES, ONNX_INPUT(0), .data = hann},
    {"BlackmanWindow", 17, cosine_window, 1, 1, 1, ATTRIBUTES, ONNX_INPUT(0), .data = blackman},
    {"HammingWindow", 17, cosine_window, 1, 1, 1, ATTRIBUTES, ONNX_INPUT(0), .data = hamming_17},
    {"HammingWindow", 29, cosine_window, 1, 1, 1, ATTRIBUTES " alpha:f beta:f", ONNX_INPUT(0),
     .data = hamming},
    {"MelWeightMatrix", 17, mel_weight_matrix, 5, 5, 1, "output_datatype:y", ONNX_INPUT(5) - 1},
    {0},
};
