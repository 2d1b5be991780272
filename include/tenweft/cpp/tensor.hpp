/* Tensors and variables, and the scopes that collect the C API's temporaries. */
#ifndef TENWEFT_CPP_TENSOR_HPP
#define TENWEFT_CPP_TENSOR_HPP

#include "handles.hpp"

#include <cstdint>
#include <initializer_list>
#include <type_traits>
#include <vector>

namespace tenweft {

using Shape = std::vector<int64_t>;

namespace detail {

template <class T> constexpr tnw_dtype dtype_of() {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "a tensor's elements are numbers");
    constexpr bool is_signed = std::is_signed_v<T>;
    if (std::is_same_v<T, bool>)
        return TNW_BOOL;
    if (std::is_floating_point_v<T>)
        return sizeof(T) == 4 ? TNW_F32 : TNW_F64;
    if (sizeof(T) <= 2)
        return sizeof(T) == 1 ? (is_signed ? TNW_I8 : TNW_U8) : (is_signed ? TNW_I16 : TNW_U16);
    return sizeof(T) == 4 ? (is_signed ? TNW_I32 : TNW_U32) : (is_signed ? TNW_I64 : TNW_U64);
}

template <class List> int count(const List &list) { return static_cast<int>(list.size()); }

class Scope {
  public:
    explicit Scope(const Context &ctx) : context_(ctx), scope_(tnw_scope_begin(ctx.get())) {}
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() { tnw_scope_end(scope_); }
    const Context &context() const { return context_; }

  private:
    Context context_;
    tnw_scope scope_;
};

} // namespace detail

/* It never changes, and is never an error tensor: that is thrown. */
class Tensor : public Handle<tnw_tensor> {
  public:
    Tensor() = default;

    /* Takes a reference of its own to a C tensor of `ctx`. */
    static Tensor retain(const Context &ctx, tnw_tensor *t) { return Tensor(Retain(), ctx, t); }

    /* These copy row-major numbers, as tnw_from_host does. With no shape they make a vector. */
    template <class T>
    Tensor(const Context &ctx, const T *data, size_t count, const Shape &shape = {-1})
        : Tensor(upload(ctx, detail::dtype_of<T>(), data, count, shape)) {}
    template <class T>
    Tensor(const Context &ctx, const std::vector<T> &data, const Shape &shape = {-1})
        : Tensor(ctx, data.data(), data.size(), shape) {}
    template <class T>
    Tensor(const Context &ctx, std::initializer_list<T> data, const Shape &shape = {-1})
        : Tensor(ctx, data.begin(), data.size(), shape) {}

    tnw_dtype dtype() const { return tnw_tensor_dtype(get()); }
    Shape shape() const { return Shape(tnw_shape(get()), tnw_shape(get()) + tnw_rank(get())); }
    int64_t size() const { return tnw_numel(get()); }

    /* Evaluates it and copies it, cast as by tnw_cast to float, int32_t, uint32_t or uint8_t. */
    template <class T> std::vector<T> read() const {
        constexpr tnw_dtype wanted = detail::dtype_of<T>();
        static_assert(wanted == TNW_F32 || wanted == TNW_I32 || wanted == TNW_U32 ||
                          wanted == TNW_U8,
                      "read float, int32_t, uint32_t or uint8_t");
        const detail::Scope scope(context());
        std::vector<T> out(static_cast<size_t>(size()));
        tnw_tensor *t = dtype() == wanted ? get() : tnw_cast(get(), wanted);
        context().check(tnw_read(t, out.data(), out.size() * sizeof(T)));
        return out;
    }

    /* The value of a tensor of one element. */
    double item() const {
        double value = 0;
        context().check(tnw_item(get(), &value));
        return value;
    }

  private:
    struct Retain {};

    Tensor(Retain, const Context &ctx, tnw_tensor *t) : Handle(ctx, tnw_retain(t), tnw_release) {
        detail::check(tnw_tensor_status(t), tnw_tensor_error(t));
        if (tnw_tensor_context(t) != ctx.get())
            throw Error(TNW_ERROR_VALUE, "the tensor belongs to another context");
    }

    /* A reshape that is never evaluated checks the count, and works out a size of -1. */
    static Tensor upload(const Context &ctx, tnw_dtype dtype, const void *data, size_t count,
                         const Shape &shape) {
        const detail::Scope scope(ctx);
        tnw_tensor *flat = tnw_zeros(ctx.get(), TNW_F32, TNW_SHAPE(count));
        const Shape sizes =
            retain(ctx, tnw_reshape(flat, shape.data(), detail::count(shape))).shape();
        return retain(ctx,
                      tnw_from_host(ctx.get(), dtype, sizes.data(), detail::count(sizes), data));
    }
};

/* Keeps the tensor that `compute` gives, and releases all else that its C calls make on `ctx`. */
template <class Compute> Tensor scoped(const Context &ctx, Compute &&compute) {
    const detail::Scope scope(ctx);
    return Tensor::retain(ctx, compute());
}

/* Where a tensor is wanted, it stands for its value at that time. call(tnw_assign, ...) sets it. */
class Variable : public Handle<tnw_variable> {
  public:
    Variable() = default;
    explicit Variable(const Tensor &initial)
        : Variable(initial.context(), tnw_variable_new(initial.get())) {}

    /* The state of a random generator, as from tnw_generator_new. */
    static Variable generator(const Context &ctx, uint64_t seed) {
        return Variable(ctx, tnw_generator_new(ctx.get(), seed));
    }

    Tensor value() const {
        return scoped(context(), [this] { return tnw_value(get()); });
    }

  private:
    Variable(const Context &ctx, tnw_variable *variable)
        : Handle(ctx, variable, tnw_variable_release) {
        value(); /* It throws if the variable has failed. */
    }
};

} // namespace tenweft

#endif
