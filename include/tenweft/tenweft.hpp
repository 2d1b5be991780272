/* tenweft for C++17: owning handles, operators and exceptions, over the C API.
 * docs/guide/cpp.md is the guide.
 *
 *     tenweft::Context ctx;
 *     tenweft::Tensor x(ctx, {1.0f, 2.0f, 3.0f});
 *     std::vector<float> y = tenweft::call(tnw_softmax, 2 * x + 1, -1).read<float>();
 *
 * Ownership  Copies of a handle share its object, and each keeps its context open.
 * Errors     A failure throws Error.
 * Threads    One thread at a time may use a context and its handles, or let them go.
 */
#ifndef TENWEFT_HPP
#define TENWEFT_HPP

#include "cpp/call.hpp"
#include "cpp/handles.hpp"
#include "cpp/models.hpp"
#include "cpp/operators.hpp"
#include "cpp/tensor.hpp"
#include "cpp/train.hpp"

#endif
