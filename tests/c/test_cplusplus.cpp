// The public headers compile, link and run as C++11.
extern "C" { // Needless, but a common habit.
#include <tenweft/tenweft.h>
}

#include "support.h"

#include <vector>

static void shorthands_take_any_integer_type() {
    tnw_context *ctx = test_context();
    const std::vector<float> data = {1, 2, 3, 4, 5, 6};
    tnw_tensor *x = tnw_from_host(ctx, TNW_F32, TNW_SHAPE(2, data.size() / 2), data.data());
    tnw_tensor *sums = tnw_add(tnw_sum(x, TNW_AXES(-1), false), tnw_ones(ctx, TNW_F32, TNW_RANK_0));
    std::vector<float> out(2);
    CHECK_INT(tnw_read(sums, out.data(), tnw_nbytes(sums)), TNW_OK);
    CHECK(out == std::vector<float>({7, 16}));
    double top = 0;
    CHECK_INT(tnw_item(tnw_max(x, TNW_ALL_AXES, false), &top), TNW_OK);
    CHECK_NEAR(top, 6, 0, 0);
    CHECK_INT(tnw_item(tnw_index(x, TNW_KEY(TNW_AT(out.size() - 1), TNW_AT(0))), &top), TNW_OK);
    CHECK_NEAR(top, 4, 0, 0);
}

static void a_shape_is_evaluated_once() {
    int size = 2;
    // NOLINTNEXTLINE(bugprone-macro-repeated-side-effects): the repeat is inside sizeof.
    tnw_tensor *x = tnw_zeros(test_context(), TNW_F32, TNW_SHAPE(size++));
    CHECK_INT(tnw_dim(x, 0), 2);
    CHECK_INT(size, 3);
}

static void options_and_lambdas() {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = test_options().device;
    tnw_future *future = tnw_synchronize_async(test_open(options));
    int calls = 0;
    tnw_future_then(future, [](tnw_future *, void *user) { ++*static_cast<int *>(user); }, &calls);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    CHECK_INT(calls, 1);
    tnw_future_release(future);
}

CHECK_MAIN(CASE(shorthands_take_any_integer_type), CASE(a_shape_is_evaluated_once),
           CASE(options_and_lambdas))
