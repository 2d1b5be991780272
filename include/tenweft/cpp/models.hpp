/* ONNX models and language models. Paths and texts are UTF-8. */
#ifndef TENWEFT_CPP_MODELS_HPP
#define TENWEFT_CPP_MODELS_HPP

#include "tensor.hpp"

#include <map>

namespace tenweft {

class Onnx : public Handle<tnw_onnx> {
  public:
    using Tensors = std::map<std::string, Tensor>;

    Onnx() = default;
    Onnx(const Context &ctx, const std::string &path,
         const tnw_onnx_options &options = TNW_ONNX_OPTIONS_INIT)
        : Handle(ctx, tnw_onnx_load(ctx.get(), path.c_str(), &options), tnw_onnx_close) {
        detail::check(tnw_onnx_status(get()), tnw_onnx_error(get()));
    }

    const tnw_onnx_info &info() const { return *tnw_onnx_describe(get()); }

    /* Queues its work, and gives its outputs. An input may also stand in for a weight. */
    Tensors run(const Tensors &inputs) const {
        const detail::Scope scope(context());
        std::vector<tnw_onnx_input> given;
        given.reserve(inputs.size());
        for (const auto &[name, tensor] : inputs)
            given.push_back({name.c_str(), tensor.get(), TNW_NO_DTYPE, nullptr, 0, nullptr});
        std::vector<tnw_tensor *> results(static_cast<size_t>(info().output_count));
        context().check(tnw_onnx_run(get(), given.data(), detail::count(given), results.data(),
                                     detail::count(results)));
        Tensors outputs;
        for (size_t i = 0; i < results.size(); i++)
            outputs[info().outputs[i].name] = Tensor::retain(context(), results[i]);
        return outputs;
    }
};

/* A text that is being written. It runs only as far as it is read, and may be dropped early. */
class Generation : public Handle<tnw_llm_job> {
  public:
    Generation() = default;

    /* Takes over a job that C has started. */
    Generation(const Context &ctx, tnw_llm_job *job) : Handle(ctx, job, tnw_llm_finish) { check(); }

    const tnw_llm_report &report() const { return *tnw_llm_job_report(get()); }

    /* What the next token adds, which lasts until the next call; or nullptr at the end. */
    const tnw_llm_piece *next() const {
        const tnw_llm_piece *piece = tnw_llm_next(get());
        if (!piece)
            check();
        return piece;
    }

    /* Runs to the end, and gives the text that has not been taken yet. */
    std::string read() const {
        std::string text;
        while (const tnw_llm_piece *piece = next())
            text.append(piece->text, piece->length);
        return text;
    }

    /* For a range-based loop over the pieces. */
    struct Cursor {
        const Generation *generation;
        const tnw_llm_piece *piece;
        const tnw_llm_piece &operator*() const { return *piece; }
        void operator++() { piece = generation->next(); }
        bool operator!=(const Cursor &other) const { return piece != other.piece; }
    };
    Cursor begin() const { return {this, next()}; }
    Cursor end() const { return {this, nullptr}; }

  private:
    void check() const { detail::check(report().status, report().error); }
};

struct Message {
    std::string role, content;
};

class Llm : public Handle<tnw_llm> {
  public:
    Llm() = default;
    Llm(const Context &ctx, const std::string &path,
        const tnw_llm_options &options = TNW_LLM_OPTIONS_INIT)
        : Handle(ctx, tnw_llm_load(ctx.get(), path.c_str(), &options), tnw_llm_close) {
        detail::check(tnw_llm_status(get()), tnw_llm_error(get()));
    }

    const tnw_llm_info &info() const { return *tnw_llm_describe(get()); }

    /* The assistant's answer. Give each turn all the messages. */
    Generation chat(const std::vector<Message> &messages,
                    const tnw_llm_job_options &options = TNW_LLM_JOB_OPTIONS_INIT) const {
        std::vector<tnw_llm_message> given;
        given.reserve(messages.size());
        for (const Message &each : messages)
            given.push_back({each.role.c_str(), each.content.c_str(), each.content.size()});
        return {context(), tnw_llm_chat(get(), given.data(), detail::count(given), &options)};
    }

    /* Goes on from a text, which may spell out control tokens. */
    Generation generate(const std::string &prompt,
                        const tnw_llm_job_options &options = TNW_LLM_JOB_OPTIONS_INIT) const {
        return {context(), tnw_llm_generate(get(), prompt.c_str(), prompt.size(), &options)};
    }
};

} // namespace tenweft

#endif
