/* Errors, contexts, and what all owning handles share. */
#ifndef TENWEFT_CPP_HANDLES_HPP
#define TENWEFT_CPP_HANDLES_HPP

#include "../tenweft.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace tenweft {

class Error : public std::runtime_error {
  public:
    Error(tnw_status status, const char *message) : std::runtime_error(message), status_(status) {}
    tnw_status status() const noexcept { return status_; }

  private:
    tnw_status status_;
};

template <class T> class Handle;

namespace detail {

inline void check(tnw_status status, const char *message) {
    if (status != TNW_OK)
        throw Error(status, message);
}

template <class T> T *held(const std::shared_ptr<T> &pointer) {
    if (!pointer)
        throw Error(TNW_ERROR_VALUE, "the handle is empty, or was moved from");
    return pointer.get();
}

} // namespace detail

/* A device. It closes when the last copy, and the last handle that was made on it, has gone. */
class Context {
  public:
    Context() : Context(tnw_options TNW_OPTIONS_INIT) {}

    /* By a name, as in tnw_options.device. */
    explicit Context(const std::string &device) : Context(named(device.c_str())) {}

    explicit Context(const tnw_options &options) : pointer_(tnw_open(&options), tnw_close) {
        check(tnw_context_status(get()));
    }

    /* One that C code has opened, and will close once its handles are no longer used. */
    static Context borrow(tnw_context *ctx) {
        return Context(std::shared_ptr<tnw_context>(ctx, [](tnw_context *) {}));
    }

    tnw_context *get() const { return detail::held(pointer_); }
    const tnw_device_info &device() const { return *tnw_context_device(get()); }
    const tnw_stats &stats() const { return *tnw_context_stats(get()); }

    /* Throws a C call's failure, with the message in tnw_last_error. */
    void check(tnw_status status) const { detail::check(status, tnw_last_error(get())); }

  private:
    template <class T> friend class Handle;

    explicit Context(std::shared_ptr<tnw_context> pointer) : pointer_(std::move(pointer)) {}

    static tnw_options named(const char *device) {
        tnw_options options = TNW_OPTIONS_INIT;
        options.device = device;
        return options;
    }

    std::shared_ptr<tnw_context> pointer_;
};

/* Owns a C object. It is empty at first and after a move, and to use it then throws. */
template <class T> class Handle {
  public:
    /* Borrowed, for the C API. */
    T *get() const { return detail::held(pointer_); }
    const Context &context() const { return context_; }
    bool has_value() const noexcept { return pointer_ != nullptr; }

  protected:
    Handle() : context_(std::shared_ptr<tnw_context>()) {}

    /* The deleter holds the context too, so that it outlasts the object through an assignment. */
    template <class Release>
    Handle(const Context &ctx, T *pointer, Release release)
        : context_(ctx), pointer_(pointer, [ctx, release](T *last) { release(last); }) {}

  private:
    Context context_;
    std::shared_ptr<T> pointer_;
};

} // namespace tenweft

#endif
