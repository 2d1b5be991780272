/* C++: runs an ONNX classifier on handwritten digits, and trains a linear one to compare it with.
 *
 *     digits examples/data/digits.onnx examples/data/digits.npy
 */
#include <iostream>

#include <tenweft/tenweft.hpp>

namespace tw = tenweft;
using tw::call;

constexpr int PIXELS = 64, CLASSES = 10, HELD_OUT = 450, STEPS = 200;

struct Digits {
    tw::Tensor pixels, labels;
};

/* Each row of the table holds the pixels, and then the label. */
static Digits rows(const tw::Tensor &table, int64_t start, int64_t stop) {
    return {call(tnw_index, table, TNW_KEY(TNW_RANGE(start, stop, 1), TNW_RANGE(0, PIXELS, 1))),
            call(tnw_index, table, TNW_KEY(TNW_RANGE(start, stop, 1), TNW_AT(PIXELS)))};
}

static double percent_right(const tw::Tensor &scores, const tw::Tensor &labels) {
    const tw::Tensor is_right = call(tnw_argmax, scores, TNW_AXES(1), false) == labels;
    return 100 * call(tnw_mean, is_right, TNW_ALL_AXES, false).item();
}

static tw::Tensor fit(const tw::Context &ctx, const Digits &digits) {
    const tw::Variable weights(call(tnw_zeros, ctx, TNW_F32, TNW_SHAPE(PIXELS, CLASSES)));
    const tw::Optimizer optimizer = tw::Optimizer::adamw({weights}, 0.01);
    const tw::Program step(ctx, [&] {
        const tw::Tensor logits = call(tnw_matmul, digits.pixels, weights);
        optimizer.step(optimizer.grad(call(tnw_cross_entropy, logits, digits.labels, nullptr)));
    });
    for (int i = 0; i < STEPS; i++)
        step();
    return weights.value();
}

int main(int argc, char **argv) try {
    if (argc != 3) {
        std::cerr << "usage: digits MODEL.onnx DIGITS.npy\n";
        return 2;
    }
    const tw::Context ctx;
    const tw::Tensor table = call(tnw_load, ctx, argv[2], nullptr);
    const auto [pixels, labels] = rows(table, 0, HELD_OUT);

    const tw::Tensor scores = tw::Onnx(ctx, argv[1]).run({{"pixels", pixels}}).at("probabilities");
    std::cout << "The ONNX model: " << percent_right(scores, labels) << "% right\n";

    const tw::Tensor weights = fit(ctx, rows(table, HELD_OUT, TNW_NONE));
    std::cout << "A linear model: " << percent_right(call(tnw_matmul, pixels, weights), labels)
              << "% right, on " << ctx.device().name << '\n';
} catch (const std::exception &error) {
    std::cerr << "digits: " << error.what() << '\n';
    return 1;
}
