/* Every block format, beside a decoder of GGUF's bytes that shares nothing with the library's. */
#include "model.h"

#include <math.h>
#include <string.h>

static double half_at(const uint8_t *b) { return f16_value((uint16_t)(b[0] | b[1] << 8)); }

/* Value `i` of a field in which `width` neighbours lie in neighbouring bytes. */
static int field(const uint8_t *b, int bits, int width, int i) {
    int layer = i / width, layers = 8 / bits;
    return b[layer / layers * width + i % width] >> layer % layers * bits & ((1 << bits) - 1);
}

static int five_bits(const uint8_t *b, int i) {
    return field(b + 4, 4, 16, i) + 16 * field(b, 1, 1, i);
}

/* Of Q4_K and Q5_K: a run's scale, or with `which` 1 its minimum. */
static int six_bits(const uint8_t *b, int run, int which) {
    int first = b[4 + 4 * which + run % 4];
    return run < 4 ? first % 64 : (b[8 + run] >> 4 * which & 15) + first / 64 * 16;
}

static double with_minimum(const uint8_t *b, int i, int code) {
    return half_at(b) * six_bits(b, i / 32, 0) * code - half_at(b + 2) * six_bits(b, i / 32, 1);
}

static const int iq4_values[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                 1,    13,   25,  38,  53,  69,  89,  113};

/* A sign, two bits of exponent and one of mantissa. */
static double e2m1(int bits) {
    int exponent = bits / 2 % 4, mantissa = bits % 2;
    return (bits & 8 ? -1 : 1) * (exponent ? ldexp(2 + mantissa, exponent - 2) : mantissa / 2.0);
}

static double decode(tnw_dtype dtype, const uint8_t *b, int i) {
    switch (dtype) {
    case TNW_Q4_0:
        return half_at(b) * (field(b + 2, 4, 16, i) - 8);
    case TNW_Q4_1:
        return half_at(b) * field(b + 4, 4, 16, i) + half_at(b + 2);
    case TNW_Q5_0:
        return half_at(b) * (five_bits(b + 2, i) - 16);
    case TNW_Q5_1:
        return half_at(b) * five_bits(b + 4, i) + half_at(b + 2);
    case TNW_Q8_0:
        return half_at(b) * (int8_t)b[2 + i];
    case TNW_Q2_K:
        return half_at(b + 80) * (b[i / 16] & 15) * field(b + 16, 2, 32, i) -
               half_at(b + 82) * (b[i / 16] >> 4);
    case TNW_Q3_K:
        return half_at(b + 108) *
               (field(b + 96, 4, 8, i / 16) + 16 * field(b + 104, 2, 4, i / 16) - 32) *
               (field(b + 32, 2, 32, i) + 4 * field(b, 1, 32, i) - 4);
    case TNW_Q4_K:
        return with_minimum(b, i, field(b + 16, 4, 32, i));
    case TNW_Q5_K:
        return with_minimum(b, i, field(b + 48, 4, 32, i) + 16 * field(b + 16, 1, 32, i));
    case TNW_IQ4_NL:
        return half_at(b) * iq4_values[field(b + 2, 4, 16, i)];
    case TNW_IQ4_XS:
        return half_at(b) * (field(b + 4, 4, 1, i / 32) + 16 * field(b + 2, 2, 1, i / 32) - 32) *
               iq4_values[field(b + 8, 4, 16, i)];
    case TNW_MXFP4:
        return ldexp(e2m1(field(b + 1, 4, 16, i)), b[0] - 127);
    default:
        return half_at(b + 208) * (int8_t)b[192 + i / 16] *
               (field(b, 4, 64, i) + 16 * field(b + 128, 2, 32, i) - 32);
    }
}

typedef struct format {
    tnw_dtype dtype;
    int elements, bytes;
    int halves_at, halves; /* its f16 numbers */
} format;

static const format formats[] = {
    {TNW_Q4_0, 32, 18, 0, 1},     {TNW_Q4_1, 32, 20, 0, 2},   {TNW_Q5_0, 32, 22, 0, 1},
    {TNW_Q5_1, 32, 24, 0, 2},     {TNW_Q8_0, 32, 34, 0, 1},   {TNW_Q2_K, 256, 84, 80, 2},
    {TNW_Q3_K, 256, 110, 108, 1}, {TNW_Q4_K, 256, 144, 0, 2}, {TNW_Q5_K, 256, 176, 0, 2},
    {TNW_Q6_K, 256, 210, 208, 1}, {TNW_IQ4_NL, 32, 18, 0, 1}, {TNW_IQ4_XS, 256, 136, 0, 1},
    {TNW_MXFP4, 32, 17, 0, 0}};

typedef struct weights {
    uint8_t *bytes;
    array values;
    tnw_tensor *tensor;
} weights;

/* Scales of 1 and 2, of either sign, keep products with small whole numbers exact. Rows of five
 * blocks start inside the device's groups. */
static weights random_weights(format f) {
    check_note("%s", tnw_dtype_name(f.dtype));
    weights w = {.values = array_zeros(TNW_SHAPE(37, 5 * f.elements))};
    w.bytes = check_alloc((size_t)(w.values.count / f.elements), (size_t)f.bytes);
    uint8_t *block = w.bytes;
    for (int64_t first = 0; first < w.values.count; first += f.elements, block += f.bytes) {
        for (int i = 0; i < f.bytes; i++)
            block[i] = (uint8_t)random_bits();
        for (int at = f.halves_at; at < f.halves_at + 2 * f.halves; at += 2) {
            block[at + 1] = (uint8_t)(0x3c + (block[at] & 0x84));
            block[at] = 0;
        }
        if (f.dtype == TNW_MXFP4)
            block[0] = (uint8_t)(126 + block[0] % 4);
        for (int i = 0; i < f.elements; i++)
            w.values.values[first + i] = decode(f.dtype, block, i);
    }
    w.tensor = tnw_from_host(test_context(), f.dtype, w.values.shape, 2, w.bytes);
    return w;
}

static tnw_tensor *linear(array x, weights w) {
    return tnw_matmul(array_upload(test_context(), TNW_F32, x), tnw_transpose(w.tensor, 0, 1));
}

static void values_bytes_and_rows(void) {
    tnw_tensor *rows = upload_vector(test_context(), TNW_I32, VALUES(-1, 19, 2));
    for (size_t i = 0; i < COUNT(formats); i++) {
        weights w = random_weights(formats[i]);
        size_t size = (size_t)formats[i].bytes * 37 * 5;
        uint8_t *back = check_alloc(size, 1);
        CHECK_INT(tnw_read(w.tensor, back, size), TNW_OK);
        CHECK(memcmp(back, w.bytes, size) == 0);
        EXPECT_ARRAY(tnw_dequantize(w.tensor), w.values);
        EXPECT_ARRAY(tnw_take(w.tensor, rows, 0), array_slice(w.values, 0, 36, 3, -17));
    }
}

static void products(void) {
    static const int64_t row_counts[] = {1, 2, 3, 8, 19};
    for (size_t i = 0; i < COUNT(formats); i++) {
        weights w = random_weights(formats[i]);
        for (size_t r = 0; r < COUNT(row_counts); r++) {
            array x = array_ints(TNW_SHAPE(row_counts[r], w.values.shape[1]), -4, 4);
            EXPECT_ARRAY(linear(x, w), array_matmul(x, array_transpose(w.values)));
        }
    }
}

/* With 127 in each run the step is 1, so the fast mode drops the quarters. */
static void check_fast_product(weights w, int64_t rows) {
    array x = array_ints(TNW_SHAPE(rows, w.values.shape[1]), -99, 99);
    array rounded = array_zeros(x.shape, 2);
    for (int64_t i = 0; i < x.count; i++) {
        rounded.values[i] = i % 32 == i / 32 % 32 ? 127 : x.values[i];
        x.values[i] = fmin(rounded.values[i] + 0.25, 127);
    }
    array want = array_matmul(rounded, array_transpose(w.values));
    double largest = 0;
    for (int64_t i = 0; i < want.count; i++)
        largest = fmax(largest, fabs(want.values[i]));
    EXPECT_ARRAY_CLOSE(linear(x, w), want, 0, 2e-6 * largest);
}

static void fast_products(void) {
    tnw_set_int8_activations(test_context(), true);
    for (size_t i = 0; i < COUNT(formats); i++) {
        weights w = random_weights(formats[i]);
        check_fast_product(w, 1);
        check_fast_product(w, 3);
    }
    tnw_set_int8_activations(test_context(), false);
}

static void quantizing_rounds_to_the_nearest_step(void) {
    array x = array_reals(TNW_SHAPE(9, 64), -7, 7), want = array_zeros(x.shape, 2);
    for (int bits = 4; bits <= 8; bits += 4) {
        for (int64_t i = 0; i < x.count; i++) {
            if (i % 32 == 3) /* which makes the step 1 */
                x.values[i] = bits == 4 ? -8 : 127;
            want.values[i] = round(x.values[i]);
        }
        tnw_dtype dtype = bits == 4 ? TNW_Q4_0 : TNW_Q8_0;
        tnw_tensor *q = tnw_quantize(array_upload(test_context(), TNW_F32, x), dtype);
        CHECK_INT(tnw_tensor_dtype(q), dtype);
        EXPECT_ARRAY(tnw_dequantize(q), want);
    }
}

static void quantizing_takes_any_float(void) {
    static const float extremes[] = {0, 1e-44f, 1e-38f, 3e38f, INFINITY, NAN};
    static const uint8_t starts[][3] = {{0, 0x80, 0x88}, {0, 0x80, 0},    {0, 0x80, 0},
                                        {0, 0xfc, 0x80}, {0, 0xfc, 0x80}, {0, 0x7e, 0}};
    for (size_t i = 0; i < COUNT(extremes); i++) {
        check_note("%g", (double)extremes[i]);
        uint8_t block[18];
        CHECK_INT(tnw_quantize_blocks(TNW_Q4_0, (float[32]){extremes[i]}, 32, block), TNW_OK);
        if (isnan(extremes[i]))
            block[1] &= 0x7f; /* NaN may have either sign */
        CHECK(memcmp(block, starts[i], 3) == 0);
    }
}

static void bad_requests_are_errors(void) {
    tnw_context *ctx = test_context();
    float values[256] = {0};
    CHECK_INT(tnw_quantize_blocks(TNW_Q4_K, values, 256, values), TNW_ERROR_TYPE);
    CHECK_INT(tnw_quantize_blocks(TNW_Q8_0, values, 33, values), TNW_ERROR_VALUE);
    CHECK_INT(tnw_quantize_blocks(TNW_Q8_0, values, -32, values), TNW_ERROR_VALUE);
    CHECK_INT(tnw_quantize_blocks(TNW_Q8_0, NULL, 32, values), TNW_ERROR_VALUE);
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(32, 8));
    EXPECT_ERROR(tnw_quantize(x, TNW_Q4_K), TNW_ERROR_TYPE, "q4_k");
    EXPECT_ERROR(tnw_quantize(x, TNW_Q4_0), TNW_ERROR_VALUE, "multiple of 32");
    EXPECT_ERROR(tnw_from_host(ctx, TNW_Q6_K, TNW_SHAPE(8, 32), values), TNW_ERROR_VALUE, "256");
}

CHECK_MAIN(CASE(values_bytes_and_rows), CASE(products), CASE(fast_products),
           CASE(quantizing_rounds_to_the_nearest_step), CASE(quantizing_takes_any_float),
           CASE(bad_requests_are_errors))
