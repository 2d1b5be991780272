/* Calls any C function with handles and numbers in place of its pointers. */
#ifndef TENWEFT_CPP_CALL_HPP
#define TENWEFT_CPP_CALL_HPP

#include "tensor.hpp"

#include <cstddef>
#include <forward_list>

namespace tenweft {
namespace detail {

/* A scope on each context that a call's arguments have. Numbers are made on the first. */
class Scopes {
  public:
    void open(const Context &ctx) {
        if (find(ctx.get()))
            return;
        scopes_.emplace_front(ctx);
        first_ = first_ ? first_ : &scopes_.front().context();
    }

    const Context &first() const {
        if (!first_)
            throw Error(TNW_ERROR_VALUE, "one argument must be a handle, to give the context");
        return *first_;
    }

    Tensor keep(tnw_tensor *t) const {
        const Context *own = find(tnw_tensor_context(t));
        return Tensor::retain(own ? *own : first(), t);
    }

  private:
    const Context *find(const tnw_context *ctx) const {
        for (const Scope &scope : scopes_)
            if (scope.context().get() == ctx)
                return &scope.context();
        return nullptr;
    }

    std::forward_list<Scope> scopes_;
    const Context *first_ = nullptr;
};

} // namespace detail

/* A tensor, a variable's value or a number, borrowed for one call. A number adopts the dtype that
 * it meets, as tnw_scalar and tnw_integer do. An optional tensor is left out with nullptr. */
class Operand {
  public:
    Operand(const Tensor &t) : context_(&t.context()), tensor_(t.get()) {}
    Operand(const Variable &v) : context_(&v.context()), variable_(v.get()) {}
    Operand(std::nullptr_t) {}
    Operand(long long value) : kind_(TNW_I64), integer_(value) {}

    /* A long goes above. So NULL, which is often one, is ambiguous and does not pass for 0. */
    template <class T,
              class = std::enable_if_t<std::is_arithmetic_v<T> && !std::is_same_v<T, long>>>
    Operand(T value) {
        if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, bool>) {
            kind_ = std::is_same_v<T, bool> ? TNW_BOOL : TNW_F64;
            real_ = static_cast<double>(value);
        } else {
            kind_ = TNW_I64;
            integer_ = static_cast<int64_t>(value);
            if (std::is_unsigned_v<T> && integer_ < 0)
                throw Error(TNW_ERROR_VALUE, "an integer must be under 2^63");
        }
    }

    void open(detail::Scopes &scopes) const {
        if (context_)
            scopes.open(*context_);
    }

    tnw_tensor *get(const detail::Scopes &scopes) const {
        if (kind_ == TNW_NO_DTYPE)
            return variable_ ? tnw_value(variable_) : tensor_;
        tnw_context *ctx = scopes.first().get();
        if (kind_ == TNW_BOOL)
            return tnw_full(ctx, TNW_BOOL, nullptr, 0, real_);
        return kind_ == TNW_F64 ? tnw_scalar(ctx, real_) : tnw_integer(ctx, integer_);
    }

  private:
    const Context *context_ = nullptr;
    tnw_tensor *tensor_ = nullptr;
    tnw_variable *variable_ = nullptr;
    tnw_dtype kind_ = TNW_NO_DTYPE; /* of a number */
    double real_ = 0;
    int64_t integer_ = 0;
};

namespace detail {

/* Stands for the C pointer `T *`: a handle, or that pointer itself. */
template <class T> class Borrowed {
  public:
    Borrowed(T *pointer) : pointer_(pointer) {}
    Borrowed(const Handle<T> &handle) : context_(&handle.context()), pointer_(handle.get()) {}
    Borrowed(const Context &ctx) : context_(&ctx), pointer_(ctx.get()) {}

    void open(Scopes &scopes) const {
        if (context_)
            scopes.open(*context_);
    }
    T *get(const Scopes &) const { return pointer_; }

  private:
    const Context *context_ = nullptr;
    T *pointer_;
};

/* Stands for an array of `T *`. */
template <class T, class Item> class List {
  public:
    List(std::nullptr_t) {}
    List(std::initializer_list<Item> items) : items_(items) {}
    template <class H> List(const std::vector<H> &items) : items_(items.begin(), items.end()) {}

    size_t size() const { return items_.size(); }

    void open(Scopes &scopes) const {
        for (const Item &item : items_)
            item.open(scopes);
    }
    T *const *get(const Scopes &scopes) {
        for (const Item &item : items_)
            pointers_.push_back(item.get(scopes));
        return pointers_.data();
    }

  private:
    std::vector<Item> items_;
    std::vector<T *> pointers_;
};

/* Stands for `tnw_tensor **`: a tensor to set, or a vector that has a place for each result. */
class Results {
  public:
    Results(std::nullptr_t) {}
    Results(Tensor &one) : tensors_(&one), pointers_(1) {}
    Results(std::vector<Tensor> &all) : tensors_(all.data()), pointers_(all.size()) {}

    void open(Scopes &) const {}
    tnw_tensor **get(const Scopes &) { return tensors_ ? pointers_.data() : nullptr; }

    void keep(const Scopes &scopes) const {
        for (size_t i = 0; i < pointers_.size(); i++)
            tensors_[i] = scopes.keep(pointers_[i]);
    }

  private:
    Tensor *tensors_ = nullptr;
    std::vector<tnw_tensor *> pointers_;
};

} // namespace detail

/* Several of those: {a, b}, or a vector of tensors or of variables. */
using Operands = detail::List<tnw_tensor, Operand>;

namespace detail {

template <class T, class... Any> constexpr bool is_one_of = (std::is_same_v<T, Any> || ...);

/* What stands for a C parameter of type P. */
template <class P, class T = std::remove_const_t<std::remove_pointer_t<P>>>
using Argument = std::conditional_t<
    is_one_of<T, tnw_tensor>, Operand,
    std::conditional_t<
        is_one_of<T, tnw_context, tnw_variable, tnw_program, tnw_optimizer, tnw_onnx, tnw_llm,
                  tnw_llm_job>,
        Borrowed<T>,
        std::conditional_t<
            is_one_of<P, tnw_tensor *const *>, Operands,
            std::conditional_t<is_one_of<P, tnw_variable *const *>,
                               List<tnw_variable, Borrowed<tnw_variable>>,
                               std::conditional_t<is_one_of<P, tnw_tensor **>, Results, P>>>>>;

template <class P> void open(Argument<P> &argument, Scopes &scopes) {
    if constexpr (!std::is_same_v<Argument<P>, P>)
        argument.open(scopes);
}

template <class P> P pass(Argument<P> &argument, const Scopes &scopes) {
    if constexpr (std::is_same_v<Argument<P>, P>)
        return argument;
    else
        return argument.get(scopes);
}

template <class P> void keep(Argument<P> &argument, const Scopes &scopes) {
    if constexpr (std::is_same_v<Argument<P>, Results>)
        argument.keep(scopes);
}

} // namespace detail

/* Calls a C function, with its arguments in C's order. A resulting tensor becomes a Tensor, and a
 * status is checked; any other result comes as it is. Nothing else that the call makes is left.
 *
 *     Tensor sums = call(tnw_sum, x, TNW_AXES(-1), false), values, places;
 *     call(tnw_topk, call(tnw_concat, {sums, sums}, 2, 0), 3, -1, true, values, places);
 */
template <class R, class... P> auto call(R (*function)(P...), detail::Argument<P>... arguments) {
    detail::Scopes scopes;
    (detail::open<P>(arguments, scopes), ...);
    [[maybe_unused]] const Context &ctx = scopes.first();
    if constexpr (std::is_same_v<R, tnw_status>) {
        ctx.check(function(detail::pass<P>(arguments, scopes)...));
        (detail::keep<P>(arguments, scopes), ...);
    } else if constexpr (std::is_same_v<R, tnw_tensor *>) {
        return scopes.keep(function(detail::pass<P>(arguments, scopes)...));
    } else {
        return function(detail::pass<P>(arguments, scopes)...);
    }
}

/* Starts the work of these together, without waiting, and so drops their history. */
inline void eval(const Operands &tensors) { call(tnw_eval, tensors, detail::count(tensors)); }

} // namespace tenweft

#endif
