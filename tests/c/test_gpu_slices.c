/* Cutting long kernels into short dispatches. */
#include "support.h"

#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <string.h>

static twi_pace *pace_of(tnw_context *ctx) { return &twi_gpu_of(ctx->backend)->pace; }

static void assume(tnw_context *ctx, double slowdown) {
    for (int load = 0; load < TWI_LOADS; load++)
        pace_of(ctx)->slowdown[load] = slowdown;
}

static tnw_tensor *noise(tnw_context *ctx, const int64_t *shape, int rank) {
    return upload(ctx, TNW_F32, shape, rank, random_reals(shape_numel(shape, rank), -1, 1));
}

enum {
    MATMUL,
    DEEP_MATMUL,
    BLOCKS,
    CONVOLUTION,
    ATTENTION,
    CAUSAL,
    ROWS,
    COLUMNS,
    SOFTMAX,
    MAP,
    SORT,
    KINDS
};

static tnw_tensor *work(int kind, tnw_tensor *x) {
    tnw_tensor *heads = tnw_reshape(x, TNW_SHAPE(1, 4, 256, 64));
    tnw_attention_options causal = TNW_ATTENTION_OPTIONS_INIT;
    causal.causal = true;
    switch (kind) {
    case MATMUL:
        return tnw_matmul(x, x);
    case DEEP_MATMUL:
        return tnw_matmul(tnw_reshape(x, TNW_SHAPE(64, -1)), tnw_reshape(x, TNW_SHAPE(-1, 64)));
    case BLOCKS:
        return tnw_matmul(tnw_slice(x, 0, 0, 2, 1), tnw_transpose(tnw_quantize(x, TNW_Q4_0), 0, 1));
    case CONVOLUTION:
        return tnw_conv2d(heads,
                          tnw_reshape(tnw_slice(tnw_reshape(x, TNW_SHAPE(-1)), 0, 0, 288, 1),
                                      TNW_SHAPE(8, 4, 3, 3)),
                          NULL, NULL);
    case ATTENTION:
    case CAUSAL:
        return tnw_scaled_dot_product_attention(heads, heads, heads, NULL,
                                                kind == CAUSAL ? &causal : NULL);
    case ROWS:
    case COLUMNS:
        return tnw_sum(x, TNW_AXES(kind == ROWS), false);
    case SOFTMAX:
        return tnw_softmax(x, 1);
    case MAP:
        return tnw_tanh(x);
    default:
        return tnw_sort(x, 1, false);
    }
}

/* Gives the dispatches that the tensor takes, starting from this idea of the device. */
static uint64_t read_at(double slowdown, tnw_tensor *t, void **values) {
    tnw_context *ctx = tnw_tensor_context(t);
    *values = check_alloc(tnw_nbytes(t), 1);
    assume(ctx, slowdown);
    tnw_reset_stats(ctx);
    CHECK_INT(tnw_read(t, *values, tnw_nbytes(t)), TNW_OK);
    return tnw_context_stats(ctx)->dispatches;
}

static void results_do_not_depend_on_the_cut(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *x = noise(ctx, TNW_SHAPE(256, 256));
    for (int kind = 0; kind < KINDS; kind++) {
        check_note("kind %d", kind);
        void *want, *got;
        tnw_tensor *t = work(kind, x);
        uint64_t whole = read_at(1, work(kind, x), &want);
        CHECK(read_at(1e12, t, &got) > whole);
        CHECK(tnw_context_stats(ctx)->submits > 2);
        CHECK(!memcmp(got, want, tnw_nbytes(t)));
    }
}

static void a_program_is_cut_by_what_is_known_when_it_runs(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *x = noise(ctx, TNW_SHAPE(256, 256)), *results[2];
    uint64_t dispatches[2];
    tnw_program *program = tnw_record_begin(ctx);
    tnw_tensor *out = work(MATMUL, tnw_record_input(program, TNW_F32, TNW_SHAPE(256, 256)));
    CHECK_INT(tnw_record_end(program, &out, 1), TNW_OK);
    for (int slow = 0; slow < 2; slow++) {
        assume(ctx, slow ? 1e12 : 1);
        tnw_reset_stats(ctx);
        CHECK_INT(tnw_run(program, &x, 1, &results[slow], 1), TNW_OK);
        dispatches[slow] = tnw_context_stats(ctx)->dispatches;
    }
    CHECK(dispatches[1] > dispatches[0]);
    EXPECT_CLOSE(results[1], DOWNLOAD(results[0]), 256 * 256, 0, 0);
    tnw_program_release(program);
}

static void reads_and_waits_measure_the_device(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_tensor *x = noise(ctx, TNW_SHAPE(16, 16)); /* one workgroup, so nothing else waits */
    void *values;
    read_at(1e15, tnw_tanh(x), &values);
    CHECK(pace_of(ctx)->slowdown[TWI_LOAD_STREAMING] < 1e15);
    tnw_tensor *t = tnw_tanh(x);
    assume(ctx, 1e15);
    CHECK_INT(tnw_eval(&t, 1), TNW_OK);
    CHECK_INT(tnw_synchronize(ctx), TNW_OK);
    CHECK(pace_of(ctx)->slowdown[TWI_LOAD_STREAMING] < 1e15);
    CHECK(pace_of(ctx)->slowdown[TWI_LOAD_TILED] == 1e15);
    CHECK_INT(pace_of(ctx)->count, 0);
}

/* A product of matrices of 8192 x 8192, on the slowest device of each kind. */
static void the_first_guess_is_cautious(void) {
    static const struct {
        tnw_device_kind kind;
        double flops_per_second;
    } devices[] = {{TNW_DEVICE_DISCRETE_GPU, 80e9},
                   {TNW_DEVICE_INTEGRATED_GPU, 15e9},
                   {TNW_DEVICE_OTHER_GPU, 15e9},
                   {TNW_DEVICE_SOFTWARE_GPU, 1e9}};
    const double flops = 2.0 * 8192 * 8192 * 8192, seconds = flops / 40e12;
    const int64_t groups = 65536;
    for (size_t i = 0; i < COUNT(devices); i++) {
        twi_pace pace = {0};
        twi_pace_init(&pace, devices[i].kind);
        int64_t slice =
            twi_pace_slice(&pace, &(twi_cost){.most[TWI_LOAD_TILED] = seconds}, groups, groups);
        CHECK(flops * (double)slice / (double)groups / devices[i].flops_per_second < 0.6);
    }
}

static void a_long_wait_shortens_the_slices(void) {
    twi_pace pace = {.slowdown = {10, 10}};
    twi_cost slice = {.most[TWI_LOAD_TILED] = 5e-3};
    uint64_t batch = 0;
    while (!twi_pace_is_ahead(&pace) && batch < 5)
        twi_pace_submitted(&pace, ++batch, &slice);
    REQUIRE(twi_pace_is_ahead(&pace));
    twi_pace_waited(&pace, &slice, 0.06);
    CHECK_INT(twi_pace_slice(&pace, &slice, 1000, 1000), 1000);
    twi_pace_waited(&pace, &slice, 0.19);
    CHECK_INT(twi_pace_slice(&pace, &slice, 1000, 1000), 250);
}

static void short_work_is_neither_timed_nor_waited_for(void) {
    twi_pace pace = {.slowdown = {4, 4}};
    for (uint64_t batch = 1; batch < 1000; batch++)
        twi_pace_submitted(&pace, batch, &(twi_cost){.most = {5e-4, 5e-4}});
    CHECK_INT(pace.count, 0);
}

CHECK_MAIN(CASE(results_do_not_depend_on_the_cut),
           CASE(a_program_is_cut_by_what_is_known_when_it_runs),
           CASE(reads_and_waits_measure_the_device), CASE(the_first_guess_is_cautious),
           CASE(a_long_wait_shortens_the_slices), CASE(short_work_is_neither_timed_nor_waited_for))
