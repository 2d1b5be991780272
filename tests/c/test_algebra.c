/* einsum, linalg and the Fourier transforms as C calls them. The Python tests have more shapes. */
#include "support.h"

#include <math.h>

static tnw_tensor *counting(const int64_t *shape, int rank) {
    int64_t count = shape_numel(shape, rank);
    double *values = check_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)i;
    return upload(test_context(), TNW_F32, shape, rank, values);
}

static void products_and_parts(void) {
    tnw_tensor *x = counting(TNW_SHAPE(2, 3));
    EXPECT_VALUES(tnw_einsum("ij,kj", (tnw_tensor *[]){x, x}, 2), 5, 14, 14, 50);
    EXPECT_VALUES(tnw_split(x, 3, 2, -1), 2, 5);
    EXPECT_VALUES(tnw_trace(x, 1, TNW_NO_DTYPE), 6);
    EXPECT_VALUES(tnw_matrix_norm(x, "-inf", false), 3);
}

/* One stage, several, and Bluestein's. */
static void cpu_transforms_match_the_definition(void) {
    static const int lengths[] = {7, 2 * 37 * 9, 263};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        int64_t n = lengths[i], bins = n / 2 + 1;
        check_note("%d points", (int)n);
        double *values = random_reals(n, -1, 1), *want = check_alloc(2 * bins, sizeof *want);
        for (int64_t k = 0; k < bins; k++)
            for (int64_t j = 0; j < n; j++) {
                double angle = -2 * acos(-1) * (double)(j * k) / (double)n;
                want[2 * k] += values[j] * cos(angle) / sqrt((double)n);
                want[2 * k + 1] += values[j] * sin(angle) / sqrt((double)n);
            }
        tnw_tensor *x = upload_vector(test_context(), TNW_F32, values, n);
        tnw_tensor *spectrum = tnw_rfft(x, TNW_NONE, -1, TNW_FFT_NORM_ORTHO);
        EXPECT_CLOSE(spectrum, want, 2 * bins, 0, 2e-6);
        EXPECT_CLOSE(tnw_irfft(spectrum, n, -1, TNW_FFT_NORM_ORTHO), values, n, 0, 2e-6);
    }
}

static void stft_has_defaults(void) {
    tnw_tensor *x = counting(TNW_SHAPE(3, 40));
    tnw_stft_options options = TNW_STFT_OPTIONS_INIT;
    EXPECT_SHAPE(tnw_stft(x, 16, NULL, NULL), TNW_SHAPE(3, 9, 11, 2));
    EXPECT_SHAPE(tnw_stft(x, 16, NULL, &options), TNW_SHAPE(3, 9, 11, 2));
    options.hop_length = INT64_MAX;
    EXPECT_SHAPE(tnw_stft(x, 16, NULL, &options), TNW_SHAPE(3, 9, 1, 2));
    options.pad_mode = (tnw_pad_mode)9;
    EXPECT_ERROR(tnw_stft(x, 16, NULL, &options), TNW_ERROR_VALUE, "pad_mode");
}

static void refuses_what_only_c_can_pass(void) {
    tnw_tensor *x = counting(TNW_SHAPE(4, 2));
    EXPECT_ERROR(tnw_einsum(NULL, &x, 1), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_einsum("i", NULL, 1), TNW_ERROR_VALUE, "NULL");
    CHECK_INT(tnw_tensor_status(tnw_einsum("", NULL, 0)), TNW_ERROR_VALUE);
    EXPECT_ERROR(tnw_split(x, 2, 2, 0), TNW_ERROR_INDEX, "no part 2");
    EXPECT_ERROR(tnw_matrix_norm(x, NULL, false), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_matrix_norm(x, "nuc", false), TNW_ERROR_UNSUPPORTED, "nuc");
    EXPECT_ERROR(tnw_logsumexp(x, NULL, 1, false), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_vector_norm(NULL, 2, TNW_ALL_AXES, false), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(tnw_fft(x, TNW_NONE, -1, (tnw_fft_norm)3), TNW_ERROR_VALUE, "norm");
    EXPECT_SHAPE(tnw_diagonal(x, INT64_MIN), TNW_SHAPE(0));
}

CHECK_MAIN(CASE(products_and_parts), CASE(cpu_transforms_match_the_definition),
           CASE(stft_has_defaults), CASE(refuses_what_only_c_can_pass))
