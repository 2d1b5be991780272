/* Every variant of every family gives the default's result, not only those that get picked.
 * The data is small integers, so all sums are exact in any order. */
#include "support.h"

#include "gpu/gpu.h"
#include "kernels/sort/sort.h"
#include "runtime/runtime.h"

#include <string.h>

typedef struct sweep {
    const tnw_device_info *device;
    twi_family_id family;
    int next, count;
} sweep;

static void choose(void *user, const twi_kernel *kernel, twi_variant *variant) {
    sweep *s = user;
    twi_variant all[TWI_MAX_VARIANTS];
    if (kernel->family != s->family)
        return;
    int count = twi_list_variants(TWI_STRATEGY_BEST, kernel, s->device, all);
    s->count = s->count ? s->count : count;
    *variant = all[s->next % count];
}

/* Its terms are no integers. */
static bool rounds(twi_family_id family) {
    return family == TWI_FAMILY_ATTENTION || family == TWI_FAMILY_ATTENTION_JOIN ||
           family == TWI_FAMILY_MOMENTS || family == TWI_FAMILY_SOFTMAX_SUM;
}

/* Under any preset. */
static int fewest_variants(twi_family_id family) {
    switch (family) {
    case TWI_FAMILY_RADIX:
        return 1;
    case TWI_FAMILY_MERGE:
    case TWI_FAMILY_RADIX_COUNT:
    case TWI_FAMILY_ATTENTION_JOIN:
        return 2;
    case TWI_FAMILY_SORT:
    case TWI_FAMILY_SCAN:
        return 3;
    default:
        return 4;
    }
}

typedef tnw_tensor *(*work)(tnw_tensor *a, tnw_tensor *b);

static void expect_all_agree(twi_family_id family, work build, tnw_tensor *a, tnw_tensor *b) {
    tnw_context *ctx = tnw_tensor_context(a);
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    double *want = DOWNLOAD(build(a, b));
    REQUIRE(want);
    sweep s = {tnw_context_device(ctx), family, 0, 0};
    gpu->choose = choose;
    gpu->choose_user = &s;
    for (; s.next == 0 || s.next < s.count; s.next++) {
        check_note("variant %d of %d", s.next, s.count);
        /* Leaves wrong numbers in the buffer that the result is likely to get. */
        tnw_scope scope = tnw_scope_begin(ctx);
        tnw_tensor *t = build(a, b);
        tnw_scope spoil = tnw_scope_begin(ctx);
        tnw_eval((tnw_tensor *[]){tnw_full(ctx, TNW_F32, tnw_shape(t), tnw_rank(t), -77)}, 1);
        tnw_scope_end(spoil);
        EXPECT_CLOSE(t, want, tnw_numel(t), 0, rounds(family) ? 2e-5 : 0);
        tnw_scope_end(scope);
    }
    gpu->choose = NULL;
    CHECK(s.count >= fewest_variants(family));
}

static tnw_tensor *integers(const int64_t *shape, int rank) {
    return upload(test_context(), TNW_F32, shape, rank,
                  random_ints(shape_numel(shape, rank), -4, 4));
}

static tnw_tensor *by_transposed(tnw_tensor *a, tnw_tensor *b) {
    return tnw_matmul(a, tnw_transpose(b, -1, -2));
}

static tnw_tensor *row_sums(tnw_tensor *a, tnw_tensor *b) {
    return tnw_sum(tnw_mul(a, b), TNW_AXES(1), false);
}

static tnw_tensor *less_row_max(tnw_tensor *a, tnw_tensor *b) {
    return tnw_sub(b, tnw_max(a, TNW_AXES(1), true));
}

static void maps(void) {
    expect_all_agree(TWI_FAMILY_MAP, tnw_add, integers(TNW_SHAPE(67, 131)),
                     integers(TNW_SHAPE(131)));
}

static tnw_tensor *pooled(tnw_tensor *a, tnw_tensor *b) {
    tnw_pool_options options = {{1, 2}, {1, 1}, {1, 1}};
    return tnw_add(tnw_max_pool2d(a, 3, 3, &options), b);
}

static void windows(void) {
    expect_all_agree(TWI_FAMILY_REDUCE, pooled, integers(TNW_SHAPE(30, 19, 21)),
                     integers(TNW_SHAPE(11)));
}

static void reductions(void) {
    tnw_tensor *rows = integers(TNW_SHAPE(3, 5003));
    tnw_tensor *columns = integers(TNW_SHAPE(2, 1001, 37));
    expect_all_agree(TWI_FAMILY_REDUCE, row_sums, rows, rows);
    expect_all_agree(TWI_FAMILY_REDUCE, less_row_max, rows, rows);
    expect_all_agree(TWI_FAMILY_REDUCE, row_sums, columns, columns);
}

static tnw_tensor *first_greatest(tnw_tensor *a, tnw_tensor *b) {
    (void)b;
    return tnw_argmax(a, TNW_AXES(1), false);
}

static tnw_tensor *log_shares(tnw_tensor *a, tnw_tensor *b) {
    return tnw_log_softmax(tnw_add(a, b), 1);
}

static void summaries(void) {
    tnw_tensor *rows = integers(TNW_SHAPE(2, 33001));
    expect_all_agree(TWI_FAMILY_ARGMAX, first_greatest, rows, rows);
    expect_all_agree(TWI_FAMILY_SOFTMAX_SUM, log_shares, rows, rows);
}

static void aligned_tiles(void) {
    expect_all_agree(TWI_FAMILY_MATMUL, tnw_matmul, integers(TNW_SHAPE(2, 260, 96)),
                     integers(TNW_SHAPE(2, 96, 132)));
}

static tnw_tensor *with_residual(tnw_tensor *a, tnw_tensor *b) {
    return tnw_add(tnw_matmul(a, b), tnw_slice(a, 1, 0, tnw_shape(b)[1], 1));
}

/* Tiles at the edge load ahead for places past it. */
static void hardware_residuals(void) {
    expect_all_agree(TWI_FAMILY_MATMUL, with_residual, integers(TNW_SHAPE(270, 288)),
                     integers(TNW_SHAPE(288, 260)));
}

static void ragged_tiles(void) {
    expect_all_agree(TWI_FAMILY_MATMUL, by_transposed, integers(TNW_SHAPE(257, 37)),
                     integers(TNW_SHAPE(129, 37)));
}

/* Software would take minutes to compile these. */
static void hardware_streams_and_units(void) {
    static const int64_t sizes[][3] = {
        {260, 520, 300}, {7, 2051, 133}, {264, 384, 296}, {8, 640, 200}};
    for (size_t s = 0; s < COUNT(sizes); s++) {
        const int64_t m = sizes[s][0], k = sizes[s][1], n = sizes[s][2];
        tnw_tensor *a = upload(test_context(), TNW_F16, TNW_SHAPE(m, k), random_ints(m * k, -4, 4));
        tnw_tensor *b = upload(test_context(), TNW_F16, TNW_SHAPE(k, n), random_ints(k * n, -4, 4));
        expect_all_agree(TWI_FAMILY_MATMUL, s % 2 ? by_transposed : tnw_matmul, a,
                         s % 2 ? tnw_reshape(b, TNW_SHAPE(n, k)) : b);
    }
}

static void block_products(void) {
    enum { ROWS = 37, LENGTH = 4096 + 64, BYTES = ROWS * LENGTH / 32 * 18 };
    uint8_t *blocks = check_alloc(BYTES, 1);
    for (int i = 0; i < BYTES; i++)
        blocks[i] = (uint8_t)(i % 18 == 0   ? 0
                              : i % 18 == 1 ? 0x3c + 4 * (i / 18 % 2)
                                            : random_int(0, 255));
    expect_all_agree(TWI_FAMILY_MATMUL, by_transposed, integers(TNW_SHAPE(2, LENGTH)),
                     tnw_from_host(test_context(), TNW_Q4_0, TNW_SHAPE(ROWS, LENGTH), blocks));
}

/* One operand is masked, and the other is a program of two loads. */
static tnw_tensor *padded_by_scaled(tnw_tensor *a, tnw_tensor *b) {
    return by_transposed(tnw_pad(a, TNW_SHAPE(4, 4, 0, 0), 2),
                         tnw_mul(b, tnw_slice(a, 0, 0, 1, 1)));
}

static void operand_programs(void) {
    expect_all_agree(TWI_FAMILY_MATMUL, padded_by_scaled, integers(TNW_SHAPE(28, 44)),
                     integers(TNW_SHAPE(30, 44)));
}

static tnw_tensor *order_of_sum(tnw_tensor *a, tnw_tensor *b) {
    return tnw_argsort(tnw_add(a, b), 1, false);
}

static tnw_tensor *top_of_sum(tnw_tensor *a, tnw_tensor *b) {
    tnw_tensor *indices;
    tnw_topk(tnw_add(a, b), 7, 1, true, NULL, &indices);
    return indices;
}

static void sorts(void) {
    tnw_tensor *rows = integers(TNW_SHAPE(21, 201)), *long_rows = integers(TNW_SHAPE(2, 5003));
    expect_all_agree(TWI_FAMILY_SORT, order_of_sum, rows, rows);
    expect_all_agree(TWI_FAMILY_MERGE, order_of_sum, long_rows, long_rows);
    expect_all_agree(TWI_FAMILY_TOPK, top_of_sum, long_rows, long_rows);
}

static tnw_tensor *order_of_bytes(tnw_tensor *a, tnw_tensor *b) {
    return tnw_argsort(tnw_cast(tnw_mul(tnw_abs(a), tnw_abs(b)), TNW_U8), 1, true);
}

static void radix_passes(void) {
    tnw_tensor *rows = integers(TNW_SHAPE(3, 175001));
    if (!twi_runs_radix(tnw_context_device(test_context())))
        return;
    expect_all_agree(TWI_FAMILY_RADIX_COUNT, order_of_bytes, rows, rows);
    expect_all_agree(TWI_FAMILY_RADIX, order_of_bytes, rows, rows);
}

static tnw_tensor *running_sum(tnw_tensor *a, tnw_tensor *b) {
    return tnw_cumsum(tnw_add(a, b), 1);
}

static void scans(void) {
    tnw_tensor *lines = integers(TNW_SHAPE(2, 5003, 3));
    expect_all_agree(TWI_FAMILY_SCAN, running_sum, lines, lines);
}

static tnw_tensor *attended(tnw_tensor *queries, tnw_tensor *keys) {
    return tnw_scaled_dot_product_attention(queries, keys, keys, NULL, NULL);
}

static void attention(void) {
    tnw_tensor *keys = integers(TNW_SHAPE(2, 700, 8));
    expect_all_agree(TWI_FAMILY_ATTENTION, attended, integers(TNW_SHAPE(2, 37, 8)), keys);
    expect_all_agree(TWI_FAMILY_ATTENTION_JOIN, attended, integers(TNW_SHAPE(2, 3, 8)), keys);
}

static tnw_tensor *doubled(tnw_tensor *a, tnw_tensor *b) {
    tnw_interpolate_options o = {TNW_INTERPOLATION_BILINEAR, .scale_height = 2, .scale_width = 2};
    return tnw_interpolate(tnw_add(a, b), NULL, 0, &o);
}

static tnw_tensor *sampled(tnw_tensor *image, tnw_tensor *eighths) {
    return tnw_grid_sample(image, tnw_mul(eighths, tnw_scalar(test_context(), 0.125)), NULL);
}

static tnw_tensor *normed(tnw_tensor *x, tnw_tensor *weight) {
    return tnw_group_norm(x, 1, weight, NULL, 0);
}

static void images(void) {
    tnw_tensor *image = integers(TNW_SHAPE(2, 19, 5, 7));
    expect_all_agree(TWI_FAMILY_RESAMPLE, doubled, image, image);
    expect_all_agree(TWI_FAMILY_GRID_SAMPLE, sampled, image, integers(TNW_SHAPE(2, 3, 5, 2)));
    expect_all_agree(TWI_FAMILY_MOMENTS, normed, integers(TNW_SHAPE(2, 4, 2501)),
                     integers(TNW_SHAPE(4)));
}

static void metal_stays_at_256_invocations(void) {
    CHECK_INT(twi_dependable_invocations("Metal", 1024), 256);
    CHECK_INT(twi_dependable_invocations("Metal", 128), 128);
    CHECK_INT(twi_dependable_invocations("Vulkan", 1024), 1024);
}

CHECK_MAIN(CASE(maps), CASE(windows), CASE(reductions), CASE(summaries), CASE(aligned_tiles),
           CASE(ragged_tiles), CASE(block_products), CASE(hardware_streams_and_units),
           CASE(hardware_residuals), CASE(operand_programs), CASE(sorts), CASE(radix_passes),
           CASE(scans), CASE(attention), CASE(images), CASE(metal_stays_at_256_invocations))
