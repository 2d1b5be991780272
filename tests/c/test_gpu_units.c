/* Products on matrix units, beside sums in double. The bounds follow from the rounding. */
#include "model.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <math.h>
#include <string.h>

static const double half_ulp = 0x1p-11, half_least = 0x1p-25; /* the most that f16 rounds away */

static tnw_context *open_in(tnw_precision precision) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_set_precision(ctx, precision), TNW_OK);
    return ctx;
}

static bool uses_units(tnw_tensor *t) {
    const char *text = tnw_wgsl(&t, 1);
    return text && strstr(text, "coopMultiplyAdd");
}

static array mapped(array a, double (*f)(double)) {
    array result = array_zeros(a.shape, a.rank);
    for (int64_t i = 0; i < a.count; i++)
        result.values[i] = f(a.values[i]);
    return result;
}

static double to_bits(double x, int bits, int least_exponent) {
    int exponent;
    frexp(x, &exponent);
    double step = ldexp(1, (exponent < least_exponent ? least_exponent : exponent) - bits);
    return nearbyint(x / step) * step;
}

static double to_f16(double x) { return to_bits(x, 11, -13); }
static double to_bf16(double x) { return to_bits(x, 8, -125); }

static array halves(const int64_t *shape, int rank) {
    return mapped(array_reals(shape, rank, -1, 1), to_f16);
}

/* Exact values, and how far each may be off before it is stored. */
typedef struct expected {
    array values, slack;
} expected;

/* Each of `depth` sums in f32 may lose a last place, as units need not round to nearest. */
static expected summed(array values, array sizes, int64_t depth) {
    for (int64_t i = 0; i < sizes.count; i++)
        sizes.values[i] *= (double)depth * 0x1p-23;
    return (expected){values, sizes};
}

static expected product(array a, array b) {
    return summed(array_matmul(a, b), array_matmul(mapped(a, fabs), mapped(b, fabs)),
                  a.shape[a.rank - 1]);
}

/* For a rounding of the values so far to `dtype`. */
static void allow_rounding(expected e, tnw_dtype dtype) {
    double relative = dtype == TNW_F16 ? half_ulp : dtype == TNW_BF16 ? 0x1p-8 : 0x1p-24;
    for (int64_t i = 0; i < e.values.count; i++)
        e.slack.values[i] += relative * (fabs(e.values.values[i]) + e.slack.values[i]) + half_least;
}

static void expect_within(tnw_tensor *t, expected e) {
    REQUIRE(EXPECT_SHAPE(t, e.values.shape, e.values.rank));
    allow_rounding(e, tnw_tensor_dtype(t));
    const double *got = DOWNLOAD(t);
    for (int64_t i = 0; got && i < e.values.count; i++)
        if (!CHECK_NEAR(got[i], e.values.values[i], 0, e.slack.values[i]))
            return;
}

static void expect_on_units(tnw_tensor *t, expected e) {
    CHECK(uses_units(t));
    expect_within(t, e);
    CHECK(tnw_context_device(tnw_tensor_context(t))->has_matrix_units);
}

static tnw_tensor *stored(tnw_context *ctx, tnw_dtype dtype, array a, bool transposed) {
    return transposed ? tnw_transpose(array_upload(ctx, dtype, array_transpose(a)), -1, -2)
                      : array_upload(ctx, dtype, a);
}

static tnw_tensor *f16(array a) { return array_upload(test_context(), TNW_F16, a); }

/* Whole tiles; octets in ragged tiles, for an odd count of steps; whole vectors; and odd sizes. */
static void units_take_every_transpose_and_ragged_edges(void) {
    static const int64_t sizes[][3] = {{64, 64, 128}, {40, 24, 56}, {36, 76, 44}, {67, 45, 35}};
    for (size_t s = 0; s < COUNT(sizes); s++)
        for (int flips = 0; flips < 4; flips++) {
            check_note("size %zu, transposes %d", s, flips);
            array a = halves(sizes[s], 2), b = halves(sizes[s] + 1, 2);
            expect_on_units(tnw_matmul(stored(test_context(), TNW_F16, a, flips & 1),
                                       stored(test_context(), TNW_F16, b, flips >> 1)),
                            product(a, b));
        }
}

static void units_take_batches(void) {
    array a = halves(TNW_SHAPE(2, 3, 21, 40)), b = halves(TNW_SHAPE(3, 40, 19));
    expect_on_units(tnw_matmul(f16(a), f16(b)), product(a, b));
}

/* What keeps an operand from moving in octets: a shared buffer, a stride or an offset. */
static void units_take_views_of_halves(void) {
    array a = halves(TNW_SHAPE(40, 32)), b = halves(TNW_SHAPE(32, 48));
    tnw_tensor *x = f16(a), *y = f16(b);
    expect_on_units(tnw_matmul(x, tnw_transpose(x, 0, 1)), product(a, array_transpose(a)));
    expect_on_units(tnw_matmul(x, tnw_slice(y, 0, 31, -33, -1)),
                    product(a, array_slice(b, 0, 31, 32, -1)));
    expect_on_units(tnw_matmul(x, tnw_slice(y, 1, 4, 44, 1)),
                    product(a, array_slice(b, 1, 4, 40, 1)));
}

static double relu(double x) { return fmax(x, 0); }

static void units_take_an_epilogue(void) {
    array a = halves(TNW_SHAPE(45, 52)), b = halves(TNW_SHAPE(52, 38)),
          bias = halves(TNW_SHAPE(38));
    tnw_tensor *y = tnw_relu(tnw_add(tnw_matmul(f16(a), f16(b)), f16(bias)));
    expected e = product(a, b);
    allow_rounding(e, TNW_F16);
    e.values = mapped(array_add(e.values, bias), relu);
    test_count_kernels(test_context());
    expect_on_units(y, e);
    CHECK_INT(tnw_context_stats(test_context())->dispatches, 1);
}

static void units_take_convolutions(void) {
    for (int64_t stride = 1; stride <= 2; stride++) {
        array x = halves(TNW_SHAPE(2, 3 + stride, 11, 13));
        array w = halves(TNW_SHAPE(19, 3 + stride, 3, 3));
        array padded = array_pad(x, (const int64_t[]){0, 0, 0, 0, 1, 1, 1, 1}, 0);
        tnw_conv_options options = {{stride, stride}, {1, 1}, {1, 1}, .groups = 1};
        expect_on_units(tnw_conv2d(f16(x), f16(w), NULL, &options),
                        summed(array_conv2d(padded, w, stride),
                               array_conv2d(mapped(padded, fabs), mapped(w, fabs), stride),
                               9 * x.shape[1]));
    }
}

static void split_in_four(void *user, const twi_kernel *kernel, twi_variant *variant) {
    (void)user;
    if (kernel->family == TWI_FAMILY_MATMUL)
        variant->splits = 4;
}

/* Whole numbers keep the sums exact, and in f16 they would not be: each piece passes 2048. */
static void units_take_a_split_depth_and_sum_in_f32(void) {
    tnw_context *ctx = open_in(TNW_PRECISION_FULL);
    twi_gpu_of(ctx->backend)->choose = split_in_four;
    array a = array_ints(TNW_SHAPE(9, 1001), 1, 7), b = array_ints(TNW_SHAPE(1001, 10), 1, 7);
    tnw_tensor *y = tnw_matmul(array_upload(ctx, TNW_F16, a), array_upload(ctx, TNW_F16, b));
    CHECK(uses_units(y));
    CHECK(strstr(strstr(tnw_wgsl(&y, 1), "// kernel") + 1, "// kernel"));
    EXPECT_ARRAY(y, mapped(array_matmul(a, b), to_f16));
}

static void choose_small_tiles(void *buffers, const twi_kernel *kernel, twi_variant *variant) {
    twi_variant all[TWI_MAX_VARIANTS];
    const tnw_device_info *device = tnw_context_device(test_context());
    int count = twi_list_variants(TWI_STRATEGY_BEST, kernel, device, all);
    for (int i = 0; i < count; i++) /* The last compiles fastest. */
        if (all[i].tile_m == 32 && all[i].tile_n == 32 && all[i].splits == 1 &&
            all[i].tile_k > (int)device->matrix_k && all[i].buffers == *(int *)buffers)
            *variant = all[i];
}

/* Slabs of several steps, an odd number of them, and an epilogue whose loads run a round ahead. */
static void units_load_fragments_ahead_from_one_or_two_slabs(void) {
    array a = array_ints(TNW_SHAPE(40, 288), -2, 2), b = array_ints(TNW_SHAPE(288, 56), -2, 2);
    array residual = array_ints(TNW_SHAPE(40, 56), -9, 9);
    twi_gpu *gpu = twi_gpu_of(test_context()->backend);
    for (int buffers = 1; buffers <= 2; buffers++) {
        gpu->choose = choose_small_tiles;
        gpu->choose_user = &buffers;
        tnw_tensor *y = tnw_add(tnw_matmul(f16(a), f16(b)), f16(residual));
        const char *text = tnw_wgsl(&y, 1);
        CHECK_CONTAINS(text, "var a1_0: Left");
        CHECK_INT(strstr(text, "half0 ^=") != NULL, buffers == 2);
        EXPECT_ARRAY(y, array_add(array_matmul(a, b), residual));
        gpu->choose = NULL;
    }
}

static void units_round_f32_and_bf16_in_half_precision(void) {
    tnw_context *ctx = open_in(TNW_PRECISION_HALF);
    for (int i = 0; i < 4; i++) {
        tnw_dtype dtype = i / 2 ? TNW_BF16 : TNW_F32;
        check_note("%s, transposes %d", tnw_dtype_name(dtype), i % 2);
        array a = array_reals(TNW_SHAPE(37, 44), -1, 1), b = array_reals(TNW_SHAPE(44, 35), -1, 1);
        if (dtype == TNW_BF16)
            a = mapped(a, to_bf16), b = mapped(b, to_bf16);
        expect_on_units(tnw_matmul(stored(ctx, dtype, a, i % 2), stored(ctx, dtype, b, i % 2)),
                        product(mapped(a, to_f16), mapped(b, to_f16)));
    }
}

/* Random bytes, but any scale among them is less than 2. */
static tnw_tensor *random_blocks(tnw_context *ctx, tnw_dtype dtype, int64_t rows, int64_t depth) {
    size_t size = (size_t)tnw_dtype_bytes(dtype, rows * depth);
    uint8_t *bytes = check_alloc(size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(random_bits() & (i % 2 ? 0xbf : 0xff));
    for (size_t i = 0; dtype == TNW_MXFP4 && i < size; i += 17)
        bytes[i] = (uint8_t)(120 + bytes[i] % 8);
    return tnw_from_host(ctx, dtype, TNW_SHAPE(rows, depth), bytes);
}

static double rounding_of(double x) { return half_ulp * fabs(x) + half_least; }

static void units_take_each_block_format_in_half_precision(void) {
    tnw_context *ctx = open_in(TNW_PRECISION_HALF);
    for (tnw_dtype dtype = TNW_Q4_0; dtype <= TNW_MXFP4; dtype++) {
        check_note("%s", tnw_dtype_name(dtype));
        int64_t depth = tnw_dtype_bytes(dtype, 160) > 0 ? 160 : 256;
        tnw_tensor *blocks = random_blocks(ctx, dtype, 37, depth);
        array x = halves(TNW_SHAPE(35, depth)), w = array_zeros(TNW_SHAPE(37, depth));
        REQUIRE((w.values = DOWNLOAD(tnw_dequantize(blocks))));
        w = array_transpose(w);
        expected e = product(x, w);
        e.slack = array_add(e.slack, array_matmul(mapped(x, fabs), mapped(w, rounding_of)));
        expect_on_units(tnw_matmul(array_upload(ctx, TNW_F32, x), tnw_transpose(blocks, 0, 1)), e);
    }
}

static void units_never_clip_an_operand(void) {
    tnw_context *ctx = open_in(TNW_PRECISION_HALF);
    static const double firsts[] = {65519, 65520, -1e5, 3e38, NAN};
    array a = halves(TNW_SHAPE(37, 44)), b = halves(TNW_SHAPE(44, 35));
    for (size_t row = 0; row < COUNT(firsts); row++)
        a.values[row * 44] = firsts[row];
    const double *got =
        DOWNLOAD(tnw_matmul(stored(ctx, TNW_F32, a, 0), stored(ctx, TNW_F32, b, 0)));
    for (size_t i = 0; got && i < (size_t)37 * 35; i++)
        REQUIRE(!isfinite(got[i]) == (i / 35 >= 1 && i / 35 < COUNT(firsts)));
}

static void f32_is_rounded_only_in_half_precision_on_units(void) {
    tnw_context *ctx = test_open(test_options());
    array a = array_reals(TNW_SHAPE(37, 44), -1, 1), b = array_reals(TNW_SHAPE(44, 35), -1, 1);
    tnw_tensor *x = array_upload(ctx, TNW_F32, a), *w = array_upload(ctx, TNW_F32, b);
    for (int turn = 0; turn < 3; turn++) {
        check_note("turn %d", turn);
        bool rounds = turn == 1 && tnw_context_device(ctx)->has_matrix_units;
        CHECK_INT(uses_units(tnw_matmul(x, w)), rounds);
        expect_within(tnw_matmul(x, w),
                      rounds ? product(mapped(a, to_f16), mapped(b, to_f16)) : product(a, b));
        tnw_set_precision(ctx, turn ? TNW_PRECISION_FULL : TNW_PRECISION_HALF);
    }
    CHECK_INT(tnw_set_precision(ctx, (tnw_precision)2), TNW_ERROR_VALUE);
}

static void units_serve_a_program_as_at_its_recording(void) {
    tnw_context *ctx = open_in(TNW_PRECISION_HALF);
    array a = array_reals(TNW_SHAPE(37, 44), -1, 1), b = array_reals(TNW_SHAPE(44, 35), -1, 1);
    tnw_tensor *x = array_upload(ctx, TNW_F32, a), *w = array_upload(ctx, TNW_F32, b);
    tnw_program *program = tnw_record_begin(ctx);
    tnw_tensor *y = tnw_matmul(tnw_record_input(program, TNW_F32, a.shape, 2), w);
    CHECK_INT(tnw_record_end(program, &y, 1), TNW_OK);
    tnw_set_precision(ctx, TNW_PRECISION_FULL);
    CHECK_INT(tnw_run(program, &x, 1, &y, 1), TNW_OK);
    expect_within(y, product(mapped(a, to_f16), mapped(b, to_f16)));
    tnw_program_release(program);
}

CHECK_MAIN(CASE(units_take_every_transpose_and_ragged_edges), CASE(units_take_batches),
           CASE(units_take_views_of_halves), CASE(units_take_an_epilogue),
           CASE(units_take_convolutions), CASE(units_take_a_split_depth_and_sum_in_f32),
           CASE(units_load_fragments_ahead_from_one_or_two_slabs),
           CASE(units_round_f32_and_bf16_in_half_precision),
           CASE(units_take_each_block_format_in_half_precision), CASE(units_never_clip_an_operand),
           CASE(f32_is_rounded_only_in_half_precision_on_units),
           CASE(units_serve_a_program_as_at_its_recording))
