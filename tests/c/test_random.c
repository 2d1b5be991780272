/* Random tensors, against a host Threefry that is itself held to the published vectors. */
#include "support.h"

#include <math.h>
#include <tenweft/random.h>

static const uint64_t seed = 0x0123456789abcdefu;

static void release_variable(void *variable) { tnw_variable_release(variable); }
static void release_program(void *program) { tnw_program_release(program); }

static tnw_variable *owned(tnw_variable *variable) {
    check_defer(release_variable, variable);
    return variable;
}

static tnw_variable *generator(void) { return owned(tnw_generator_new(test_context(), seed)); }

/* Key and counter have word 0 in their low half; the result has it in its high half. */
static uint64_t threefry(uint64_t key, uint64_t counter) {
    static const int turns[] = {13, 15, 26, 6, 17, 29, 16, 24};
    uint32_t k[3] = {(uint32_t)key, (uint32_t)(key >> 32),
                     (uint32_t)(key ^ key >> 32) ^ 0x1bd11bdau};
    uint32_t a = (uint32_t)counter + k[0];
    uint32_t b = (uint32_t)(counter >> 32) + k[1];
    for (uint32_t round = 1; round <= 20; round++) {
        int turn = turns[(round - 1) % 8];
        a += b;
        b = (b << turn | b >> (32 - turn)) ^ a;
        if (round % 4 == 0) {
            a += k[round / 4 % 3];
            b += k[(round / 4 + 1) % 3] + round / 4;
        }
    }
    return (uint64_t)a << 32 | b;
}

static uint64_t element(uint64_t draw, int n) {
    return threefry(seed + (draw >> 32 << 32), draw << 32 | (uint32_t)n);
}

static double unit(uint64_t word) { return (double)((uint32_t)word >> 8) * 0x1p-24; }

static double *uniforms(uint64_t draw, int count) {
    double *want = check_alloc((size_t)count, sizeof *want);
    for (int n = 0; n < count; n++)
        want[n] = unit(element(draw, n) >> 32);
    return want;
}

/* From Random123's kat_vectors. */
static void threefry_gives_the_published_answers(void) {
    CHECK(threefry(0, 0) == 0x6b20015999ba4efeu);
    CHECK(threefry(UINT64_MAX, UINT64_MAX) == 0x1cb996fcbb002be7u);
    CHECK(threefry(0x0370734413198a2eu, 0x85a308d3243f6a88u) == 0xc4923a9c483df7a0u);
    EXPECT_VALUES(tnw_random_bits(owned(tnw_generator_new(test_context(), 0)), TNW_RANK_0),
                  0x6b200159);
}

static void draws_are_exact_in_any_order_of_reading(void) {
    enum { N = 7 * 1001 };
    tnw_variable *g = generator();
    tnw_tensor *bits = tnw_random_bits(g, TNW_SHAPE(7, 1001));
    EXPECT_SHAPE(tnw_random_normal(g, TNW_SHAPE(0, 3)), TNW_SHAPE(0, 3));
    EXPECT_CLOSE(tnw_random_uniform(g, TNW_SHAPE(1001, 7)), uniforms(2, N), N, 0, 0);
    EXPECT_VALUES(tnw_value(g), 0x89abcdef, 0x01234567, 3, 0);
    double *want = check_alloc(N, sizeof *want);
    for (int n = 0; n < N; n++)
        want[n] = (double)(element(0, n) >> 32);
    EXPECT_CLOSE(bits, want, N, 0, 0);
    EXPECT_CLOSE(tnw_random_uniform(generator(), TNW_SHAPE(9)), uniforms(0, 9), 9, 0, 0);
}

static void the_count_of_draws_carries(void) {
    tnw_variable *g = owned(tnw_variable_new(
        upload_vector(test_context(), TNW_U32, VALUES(0x89abcdef, 0x01234567, UINT32_MAX, 0))));
    for (uint64_t draw = UINT32_MAX; draw < UINT32_MAX + 3ull; draw++)
        EXPECT_CLOSE(tnw_random_uniform(g, TNW_SHAPE(9)), uniforms(draw, 9), 9, 0, 0);
}

static void integers_scale_64_bits_exactly(void) {
    enum { N = 999 };
    static const int64_t bounds[][2] = {
        {0, 10}, {-7, -6}, {-5, 70001}, {-2000000001, 2000000002}, {INT32_MIN, INT32_MAX + 1ll}};
    tnw_variable *g = generator();
    for (size_t draw = 0; draw < COUNT(bounds); draw++) {
        int64_t low = bounds[draw][0];
        uint64_t span = (uint64_t)(bounds[draw][1] - low);
        double want[N];
        for (int n = 0; n < N; n++) {
            uint64_t r = element(draw, n);
            want[n] =
                (double)(low + (int64_t)(((r >> 32) * span + ((uint32_t)r * span >> 32)) >> 32));
        }
        EXPECT_CLOSE(tnw_random_integers(g, TNW_SHAPE(N), low, bounds[draw][1]), want, N, 0, 0);
    }
}

static void normals_have_their_values_and_moments(void) {
    enum { N = 100000 };
    double *want = check_alloc(N, sizeof *want);
    for (int n = 0; n < N; n++) {
        uint64_t r = element(0, n);
        want[n] = sqrt(-2 * log(1 - unit(r >> 32))) * cos(2 * acos(-1) * unit(r));
    }
    tnw_tensor *x = tnw_random_normal(generator(), TNW_SHAPE(N));
    /* Four standard errors each. These come first, so that the draw fuses into a reduction. */
    EXPECT_CLOSE(tnw_mean(x, TNW_ALL_AXES, false), VALUES(0), 0, 4 * sqrt(1.0 / N));
    EXPECT_CLOSE(tnw_mean(tnw_square(x), TNW_ALL_AXES, false), VALUES(1), 0, 4 * sqrt(2.0 / N));
    EXPECT_CLOSE(tnw_mean(tnw_square(tnw_square(x)), TNW_ALL_AXES, false), VALUES(3), 0,
                 4 * sqrt(96.0 / N));
    EXPECT_CLOSE(x, want, N, 0, 1e-5);
}

static void dropout_and_its_gradient_share_a_mask(void) {
    enum { N = 33 * 21 };
    tnw_variable *g = generator();
    double *values = random_reals(N, 1, 2);
    tnw_tensor *x = upload(test_context(), TNW_F32, TNW_SHAPE(33, 21), values);
    EXPECT_CLOSE(tnw_dropout(g, x, 0), values, N, 0, 0);
    tnw_tensor *y = tnw_dropout(g, x, 0.75);
    tnw_tensor *grad;
    CHECK_INT(tnw_grad(tnw_sum(y, TNW_ALL_AXES, false), &x, 1, &grad), TNW_OK);
    double *mask = uniforms(0, N);
    for (int n = 0; n < N; n++) {
        mask[n] = mask[n] >= 0.75 ? 4 : 0;
        values[n] *= mask[n];
    }
    EXPECT_CLOSE(y, values, N, 0, 0);
    EXPECT_CLOSE(grad, mask, N, 0, 0);
    EXPECT_CLOSE(tnw_dropout(g, x, 1), check_alloc(N, sizeof(double)), N, 0, 0);
}

static void a_replay_draws_fresh_numbers(void) {
    tnw_variable *g = generator();
    tnw_program *program = tnw_record_begin(test_context());
    check_defer(release_program, program);
    tnw_tensor *out[2];
    for (int i = 0; i < 2; i++)
        out[i] = tnw_random_uniform(g, TNW_SHAPE(50));
    REQUIRE(tnw_record_end(program, out, 2) == TNW_OK);
    for (uint64_t draw = 0; draw < 6; draw += 2) {
        REQUIRE(tnw_run(program, NULL, 0, out, 2) == TNW_OK);
        EXPECT_CLOSE(out[0], uniforms(draw, 50), 50, 0, 0);
        EXPECT_CLOSE(out[1], uniforms(draw + 1, 50), 50, 0, 0);
    }
}

static void a_refused_call_draws_nothing(void) {
    tnw_variable *g = generator();
    tnw_tensor *x = tnw_ones(test_context(), TNW_F32, TNW_SHAPE(4));
    EXPECT_ERROR(tnw_dropout(g, x, 1.5), TNW_ERROR_VALUE, "outside [0, 1]");
    EXPECT_ERROR(tnw_dropout(g, x, -0.1), TNW_ERROR_VALUE, "outside [0, 1]");
    EXPECT_ERROR(tnw_dropout(g, x, NAN), TNW_ERROR_VALUE, "outside [0, 1]");
    EXPECT_ERROR(tnw_dropout(g, tnw_cast(x, TNW_I32), 0.5), TNW_ERROR_TYPE, "i32");
    EXPECT_ERROR(tnw_random_integers(g, TNW_SHAPE(2), 3, 3), TNW_ERROR_VALUE, "empty");
    EXPECT_ERROR(tnw_random_uniform(g, TNW_SHAPE(-1)), TNW_ERROR_VALUE, "random_uniform");
    EXPECT_ERROR(tnw_random_normal(g, TNW_SHAPE(65536, 65536)), TNW_ERROR_UNSUPPORTED, "i32");
    EXPECT_ERROR(tnw_random_bits(owned(tnw_variable_new(x)), TNW_RANK_0), TNW_ERROR_TYPE,
                 "u32 [4]");
    tnw_tensor *orphan = tnw_random_bits(NULL, TNW_RANK_0);
    CHECK_INT(tnw_tensor_status(orphan), TNW_ERROR_VALUE);
    tnw_release(orphan);
    EXPECT_CLOSE(tnw_random_uniform(g, TNW_SHAPE(4)), uniforms(0, 4), 4, 0, 0);
}

/* A query sees its own key alone, so its result is that weight's factor. There are over 2^32. */
static void attentions_dropout_never_repeats_its_mask(void) {
    enum { LENGTH = 70000, ROWS_PER_KEY = 32768 };
    tnw_tensor *x = tnw_ones(test_context(), TNW_F32, TNW_SHAPE(LENGTH, 4));
    tnw_attention_options o = {
        .causal = true, .dropout_p = 0.5, .generator = generator(), .window = 1};
    double *want = check_alloc(LENGTH, sizeof *want);
    for (uint64_t draw = 0; draw < 2; draw++) {
        for (uint32_t i = 0; i < LENGTH; i++) {
            uint64_t key = seed + ((uint64_t)(i / ROWS_PER_KEY) << 32);
            want[i] = threefry(key, draw << 32 | (i * LENGTH + i)) >> 63 ? 2 : 0;
        }
        tnw_tensor *y = tnw_scaled_dot_product_attention(x, x, x, NULL, &o);
        EXPECT_CLOSE(tnw_slice(y, 1, 0, 1, 1), want, LENGTH, 0, 1e-6);
    }
}

CHECK_MAIN(CASE(threefry_gives_the_published_answers),
           CASE(attentions_dropout_never_repeats_its_mask),
           CASE(draws_are_exact_in_any_order_of_reading), CASE(the_count_of_draws_carries),
           CASE(integers_scale_64_bits_exactly), CASE(normals_have_their_values_and_moments),
           CASE(dropout_and_its_gradient_share_a_mask), CASE(a_replay_draws_fresh_numbers),
           CASE(a_refused_call_draws_nothing))
