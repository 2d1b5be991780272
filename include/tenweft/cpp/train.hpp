/* Gradients, optimisers and recorded programs. */
#ifndef TENWEFT_CPP_TRAIN_HPP
#define TENWEFT_CPP_TRAIN_HPP

#include "call.hpp"

#include <array>
#include <tuple>

namespace tenweft {

/* The gradient of `loss` by each input. Take it before the loss is read: see tnw_grad. */
inline std::vector<Tensor> grad(const Tensor &loss, const Operands &inputs) {
    std::vector<Tensor> grads(inputs.size());
    call(tnw_grad, loss, inputs, detail::count(inputs), grads);
    return grads;
}

class Optimizer : public Handle<tnw_optimizer> {
  public:
    using Parameters = std::vector<Variable>;

    Optimizer() = default;

    static Optimizer sgd(const Parameters &parameters, double learning_rate,
                         const tnw_sgd_options &options = TNW_SGD_OPTIONS_INIT) {
        return {parameters, call(tnw_sgd_new, context_of(parameters), parameters,
                                 detail::count(parameters), learning_rate, &options)};
    }

    static Optimizer adamw(const Parameters &parameters, double learning_rate,
                           const tnw_adamw_options &options = TNW_ADAMW_OPTIONS_INIT) {
        return {parameters, call(tnw_adamw_new, context_of(parameters), parameters,
                                 detail::count(parameters), learning_rate, &options)};
    }

    /* Takes over what tnw_optimizer_new has made of these, with groups or a schedule. */
    Optimizer(const Parameters &parameters, tnw_optimizer *made)
        : Handle(context_of(parameters), made, tnw_optimizer_release), parameters_(parameters) {
        context().check(tnw_optimizer_status(made));
    }

    /* The gradients by its parameters, with loss scaling if it has that. */
    std::vector<Tensor> grad(const Tensor &loss) const {
        std::vector<Tensor> grads(parameters_.size());
        call(tnw_optimizer_grad, *this, loss, parameters_, detail::count(grads), grads);
        return grads;
    }

    /* Assigns the parameters their next values, lazily. */
    void step(const Operands &grads) const {
        call(tnw_optimizer_step, *this, grads, detail::count(grads));
    }

    /* Queues the steps so far. A loop that is not recorded calls this after each step. */
    void eval() const { call(tnw_optimizer_eval, *this); }

  private:
    static const Context &context_of(const Parameters &parameters) {
        if (parameters.empty())
            throw Error(TNW_ERROR_VALUE, "an optimiser needs at least one variable");
        return parameters.front().context();
    }

    Parameters parameters_;
};

/* A function, recorded once, which then runs without planning. */
class Program : public Handle<tnw_program> {
  public:
    Program() = default;

    /* `body` gets an input with the dtype and shape of each example. It gives nothing, a Tensor or
     * a vector of them. An exception from it abandons the recording. */
    template <class Body, class... Examples>
    Program(const Context &ctx, Body &&body, const Examples &...examples)
        : Handle(ctx, tnw_record_begin(ctx.get()), tnw_program_release) {
        const std::array<Tensor, sizeof...(Examples)> inputs = {input(examples)...};
        using Result = decltype(std::apply(body, inputs));
        std::vector<Tensor> outputs;
        if constexpr (std::is_void_v<Result>)
            std::apply(body, inputs);
        else
            outputs = {std::apply(body, inputs)};
        output_count_ = outputs.size();
        call(tnw_record_end, *this, outputs, detail::count(outputs));
    }

    /* Queues its work, makes its assignments, and gives its outputs. */
    template <class... Inputs> std::vector<Tensor> operator()(const Inputs &...inputs) const {
        const std::initializer_list<Operand> given = {inputs...};
        std::vector<Tensor> outputs(output_count_);
        call(tnw_run, *this, given, detail::count(given), outputs, detail::count(outputs));
        return outputs;
    }

  private:
    Tensor input(const Tensor &example) const {
        const Shape shape = example.shape();
        return call(tnw_record_input, *this, example.dtype(), shape.data(), detail::count(shape));
    }

    size_t output_count_ = 0;
};

} // namespace tenweft

#endif
