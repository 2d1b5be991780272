// tenweft.hpp. Under the sanitizers, these also show that it leaks nothing and frees nothing twice.
#include <tenweft/tenweft.hpp>

#include "support.h"
extern "C" {
#include "llm_builder.h"
#include "onnx_builder.h"
}

#include <algorithm>
#include <fstream>
#include <functional>

namespace tw = tenweft;
using tw::call;
using Floats = std::vector<float>;

#define CHECK_READS(t, ...) CHECK((t).read<float>() == Floats({__VA_ARGS__}))
#define CHECK_THROWS(expression, code, part)                                                       \
    try {                                                                                          \
        (void)(expression);                                                                        \
        FAIL("%s did not throw", #expression);                                                     \
    } catch (const tw::Error &error) {                                                             \
        CHECK_INT(error.status(), code);                                                           \
        CHECK_CONTAINS(error.what(), part);                                                        \
    }

// It has a C scope open, which must own nothing of the handles'.
static tw::Context shared() { return tw::Context::borrow(test_context()); }

static std::string saved(const char *path, builder file) {
    std::ofstream(path, std::ios::binary)
        .write(reinterpret_cast<const char *>(file.data), static_cast<std::streamsize>(file.size));
    return path;
}

static std::string relu_file() {
    builder graph = {};
    graph_node(&graph, "Relu", "x", "y");
    graph_input(&graph, "x", PROTO_FLOAT, "n");
    graph_output(&graph, "y", PROTO_FLOAT, "n");
    return saved("relu.onnx", onnx_file(graph));
}

static void tensors_take_and_give_host_data() {
    const tw::Tensor x(shared(), std::vector<double>{1.5, 2, 3, 4, 5, 6}, {2, -1});
    CHECK(x.shape() == tw::Shape({2, 3}) && x.dtype() == TNW_F32 && x.size() == 6);
    CHECK(x.read<int32_t>() == std::vector<int32_t>({1, 2, 3, 4, 5, 6}));
    CHECK(tw::Tensor(shared(), {7}, {}).shape().empty());
    CHECK(tw::Tensor(shared(), Floats()).read<float>().empty());
    CHECK_READS(tw::Tensor(shared(), {true, false}), 1, 0);
    CHECK_THROWS(tw::Tensor(shared(), {1, 2, 3}, {2, 2}), TNW_ERROR_VALUE, "reshape");
    CHECK_THROWS(tw::Tensor(shared(), {INT64_MAX}), TNW_ERROR_VALUE, "out of range");
}

static void cpu_numbers_adopt_the_dtype_that_they_meet() {
    const tw::Tensor bytes(shared(), std::vector<uint8_t>{3, 255});
    const tw::Tensor half = call(tnw_cast, bytes, TNW_F16);
    CHECK((bytes + 1).dtype() == TNW_U8 && (size_t{2} * bytes).dtype() == TNW_U8);
    CHECK((0.5 * half).dtype() == TNW_F16 && (bytes * 0.5f).dtype() == TNW_F32);
    CHECK(((bytes > 3) & true).dtype() == TNW_BOOL);
    CHECK_READS(bytes + 1, 4, 0);
    CHECK_READS(bytes / 2, 1.5, 127.5);
    CHECK_READS(bytes - bytes.size() + 0, 1, 253);
    CHECK_THROWS(bytes + UINT64_MAX, TNW_ERROR_VALUE, "2^63");
}

static void cpu_each_operator_is_its_op() {
    const tw::Tensor x(shared(), {-1, 2, 5});
    CHECK_READS(10 - x * 2, 12, 6, 0);
    CHECK_READS(-x % 3, 1, 1, 1);
    CHECK_READS((~x | 1) ^ (x & 4), 5, -3, -1);
    CHECK_READS((x << 2) >> 1, -2, 4, 10);
    CHECK_READS((x < 2) * 1 + (x <= 2) * 2 + (x > 2) * 4 + (x >= 2) * 8, 3, 10, 12);
    CHECK_READS((2 == x) * 1 + (x != 5) * 2 + !(x < 0) * 4, 2, 7, 4);
    tw::Tensor y = x;
    (y += x) /= 4;
    CHECK_READS(y, -0.5, 1, 2.5);
    CHECK_READS(x, -1, 2, 5);
}

static void cpu_any_c_function_is_called() {
    const tw::Context ctx = shared();
    const tw::Tensor x = call(tnw_arange, ctx, TNW_F32, 0, 3, 1);
    CHECK_NEAR(call(tnw_sum, call(tnw_maximum, x, 1), TNW_ALL_AXES, false).item(), 4, 0, 0);
    CHECK_READS(call(tnw_linear, x, call(tnw_ones, ctx, TNW_F32, TNW_SHAPE(1, 3)), nullptr), 3);
    CHECK_READS(call(tnw_index, x, TNW_KEY(TNW_RANGE(1, TNW_NONE, 1))), 1, 2);
    CHECK_READS(tw::scoped(ctx, [&] { return tnw_neg(tnw_square(x.get())); }), 0, -1, -4);
    tw::Tensor values, places;
    call(tnw_topk, call(tnw_concat, {x, x + 1}, 2, 0), 2, -1, true, values, places);
    CHECK_READS(places, 5, 2);
    std::vector<tw::Tensor> parts(2);
    call(tnw_unstack, values, 0, parts, 2);
    CHECK_READS(call(tnw_stack, parts, 2, 0), 3, 2);
    const auto draw = [&] {
        return call(tnw_random_uniform, tw::Variable::generator(ctx, 1), TNW_RANK_0).item();
    };
    const double first = draw();
    CHECK(first > 0 && first == draw());
}

static void failures_throw_their_status_and_message() {
    const tw::Tensor x(shared(), {1.f, 2.f}), y(shared(), {1.f, 2.f, 3.f});
    CHECK_THROWS(x + y, TNW_ERROR_VALUE, "add");
    CHECK_THROWS(x << 1, TNW_ERROR_TYPE, "shift_left");
    CHECK_THROWS(x.item(), TNW_ERROR_VALUE, "element");
    CHECK_THROWS(call(tnw_assign, tw::Variable(x), y), TNW_ERROR_VALUE, "broadcast");
    CHECK_THROWS(tw::call(tnw_add, 1, 2), TNW_ERROR_VALUE, "must be a handle");
    CHECK_THROWS(tw::Context("no such device"), TNW_ERROR_DEVICE, "no such device");
    CHECK_THROWS(tw::Optimizer::sgd({tw::Variable(x)}, -1), TNW_ERROR_VALUE, "rate");
    CHECK_THROWS(tw::Onnx(shared(), "none.onnx"), TNW_ERROR_IO, "none.onnx");
    CHECK_THROWS(tw::Llm(shared(), "none.gguf"), TNW_ERROR_IO, "none.gguf");
    CHECK_READS(x, 1, 2);
}

static void cpu_copies_share_and_moves_empty() {
    tw::Variable v(tw::Tensor(shared(), {1.f}));
    const tw::Variable copy = v, moved = std::move(v);
    call(tnw_assign, copy, moved + 1);
    CHECK_READS(moved.value(), 2);
    CHECK_THROWS(v.value(), TNW_ERROR_VALUE, "moved from"); // NOLINT(bugprone-use-after-move)
    CHECK_THROWS(tw::Tensor() + 1, TNW_ERROR_VALUE, "empty");
    CHECK(copy.has_value() && !tw::Onnx().has_value());
}

static void cpu_a_tensor_and_its_gradient_cross_contexts() {
    const tw::Context other("cpu");
    const tw::Tensor x = call(tnw_watch, tw::Tensor(shared(), {3.f}));
    const tw::Tensor moved = call(tnw_to_device, x, other), slope = grad(moved * moved, {x})[0];
    call(tnw_unwatch, shared());
    CHECK(moved.context().get() == other.get() && slope.context().get() == test_context());
    CHECK_READS(slope, 6);
    CHECK_THROWS(x + moved, TNW_ERROR_VALUE, "context");
}

// Each function holds one handle, and uses it. All get their turn to be the last.
static void cpu_handles_go_in_any_order() {
    const std::string onnx = relu_file(), gguf = saved("tiny.gguf", tiny_llm_file());
    for (int last = 0; last < 7; last++) {
        std::vector<std::function<bool()>> uses;
        {
            const tw::Context ctx("cpu");
            const auto one = [](const auto &handle) { return tw::Tensor(handle.context(), {1.f}); };
            const tw::Tensor x(ctx, {1.f});
            const tw::Variable w(x);
            const tw::Optimizer sgd = tw::Optimizer::sgd({w}, 1);
            const tw::Program twice(ctx, [](const tw::Tensor &t) { return t * 2; }, x);
            const tw::Onnx relu(ctx, onnx);
            const tw::Llm llm(ctx, gguf);
            uses = {[=] { return (x + x).item() == 2; },
                    [=] { return w.value().size() == 1; },
                    [=] { return sgd.step({one(sgd)}), sgd.eval(), true; },
                    [=] { return twice(one(twice))[0].item() == 2; },
                    [=] { return relu.run({{"x", one(relu)}})["y"].item() == 1; },
                    [=] { return llm.generate("a").next() != nullptr; },
                    [job = llm.generate("b")] { return job.next() != nullptr; }};
        }
        std::rotate(uses.begin(), uses.begin() + last, uses.end());
        for (; !uses.empty(); uses.pop_back())
            CHECK(uses.back()());
    }
}

static void cpu_a_long_loop_keeps_nothing() {
    for (const tw::Context &ctx : {shared(), tw::Context("cpu")}) {
        tw::Tensor x(ctx, Floats(256, 1));
        uint64_t early = 0;
        for (int i = 0; i < 200; i++) {
            x = call(tnw_cos, x * tw::Tensor(ctx, Floats(256, 1)) + 0);
            CHECK_THROWS(x + tw::Tensor(ctx, Floats(255)), TNW_ERROR_VALUE, "add");
            tw::eval({x});
            early = i == 10 ? ctx.stats().bytes_live : early;
        }
        CHECK_INT(ctx.stats().bytes_live, early);
        CHECK_NEAR(x.read<float>()[0], 0.739085, 1e-5, 0);
    }
}

static void a_step_trains_plain_and_recorded() {
    const tw::Tensor target(shared(), {4.f});
    const tw::Variable w(tw::Tensor(shared(), {0.f}));
    const tw::Optimizer sgd = tw::Optimizer::sgd({w}, 0.25);
    const auto step = [&](const tw::Tensor &y) {
        tw::Tensor loss = (w - y) * (w - y);
        sgd.step(sgd.grad(loss));
        return loss;
    };
    CHECK_READS(grad(w * target + w, {w})[0], 5);
    step(target);
    sgd.eval();
    CHECK_THROWS(tw::Program(shared(), [&] { return ~target; }), TNW_ERROR_TYPE, "bitwise_not");
    const tw::Program recorded(shared(), step, target);
    CHECK_READS(recorded(target)[0], 4);
    CHECK_READS(w.value(), 3);
    CHECK_THROWS(recorded(), TNW_ERROR_VALUE, "input");
}

static void cpu_a_program_takes_and_gives_any_number() {
    const tw::Tensor a(shared(), {5.f}), b(shared(), {1, 2});
    const auto both = [](const auto &x, const auto &y) { return std::vector{x - y, y}; };
    CHECK_READS(tw::Program(shared(), both, a, b)(a, b).at(0), 4, 3);
    const tw::Variable w(a);
    const tw::Optimizer adamw = tw::Optimizer::adamw({w}, 1);
    CHECK(tw::Program(shared(), [&] { adamw.step({a}); })().empty());
    CHECK_NEAR(w.value().item(), 5 * 0.99 - 1, 1e-5, 0);
}

static void cpu_models_run() {
    const tw::Onnx relu(shared(), relu_file());
    CHECK_READS(relu.run({{"x", tw::Tensor(shared(), {-1.f, 2.f})}}).at("y"), 0, 2);
    CHECK_THROWS(relu.run({}), TNW_ERROR_VALUE, "x");

    const tw::Llm llm(shared(), saved("tiny.gguf", tiny_llm_file()));
    tnw_llm_job_options options = TNW_LLM_JOB_OPTIONS_INIT;
    options.max_tokens = 3;
    std::string text;
    for (const tnw_llm_piece &piece : llm.generate("abcd", options))
        text += piece.text;
    const tw::Generation again = llm.generate("abcd", options);
    CHECK(text.size() >= 3 && again.read() == text);
    CHECK_INT(again.report().end, TNW_LLM_END_LENGTH);
    CHECK_THROWS(llm.generate("dddddddddd"), TNW_ERROR_VALUE, "context");
    CHECK_THROWS(llm.chat({{"user", "a"}}), TNW_ERROR_UNSUPPORTED, "chat");
}

CHECK_MAIN(CASE(tensors_take_and_give_host_data), CASE(cpu_numbers_adopt_the_dtype_that_they_meet),
           CASE(cpu_each_operator_is_its_op), CASE(cpu_any_c_function_is_called),
           CASE(failures_throw_their_status_and_message), CASE(cpu_copies_share_and_moves_empty),
           CASE(cpu_a_tensor_and_its_gradient_cross_contexts), CASE(cpu_handles_go_in_any_order),
           CASE(cpu_a_long_loop_keeps_nothing), CASE(a_step_trains_plain_and_recorded),
           CASE(cpu_a_program_takes_and_gives_any_number), CASE(cpu_models_run))
