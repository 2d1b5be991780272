/* Windows that slide over the one to three axes of [batch, channels, ...], as a node's attributes
 * place them. */
#ifndef ONNX_OPS_NN_WINDOW_H
#define ONNX_OPS_NN_WINDOW_H

#include "onnx/op.h"

#define ONNX_WINDOW_ATTRIBUTES                                                                     \
    "auto_pad:s=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations:I pads:I strides:I"
#define ONNX_CONV_ATTRIBUTES ONNX_WINDOW_ATTRIBUTES " group:i kernel_shape:I"

enum {
    ONNX_WINDOW_AXES = 3,
    ONNX_WIDEST_WINDOW = 1 << 20 /* also the most of a stride, a dilation or a pad */
};

/* Tap t of window o reads the input at o * stride + t * dilation - before. */
typedef struct onnx_window_axis {
    int64_t from, to; /* the input's size, and the number of windows */
    int64_t taps, stride, dilation, before, after;
} onnx_window_axis;

typedef struct onnx_window {
    int axes;
    int64_t batch, channels;
    onnx_window_axis along[ONNX_WINDOW_AXES];
} onnx_window;

/* From a window's first tap to its last, both included. */
static inline int64_t onnx_window_span(const onnx_window_axis *a) {
    return (a->taps - 1) * a->dilation + 1;
}

/* Sets all but `to`, from the attributes and the sizes of a window. False after a failure. */
bool onnx_read_window(onnx_call *c, onnx_window *w, onnx_shape input, onnx_ints taps);

/* The same for a weight of [outputs, inputs, taps...], which `kernel_shape` must agree with. */
bool onnx_read_kernel(onnx_call *c, onnx_window *w, const tnw_tensor *x, const tnw_tensor *weight);

/* Applies auto_pad and ceil_mode, and sets `to`. */
bool onnx_count_windows(onnx_call *c, onnx_window *w);

/* [batch, channels, to...] */
onnx_shape onnx_window_result(const onnx_window *w, int64_t channels);

/* A view of `x` as [batch, channels, to..., taps...], with `fill` outside it. The batch and the
 * channels are x's own. */
tnw_tensor *onnx_windows_of(tnw_tensor *x, const onnx_window *w, double fill);

/* ---- conv.c ---- */

/* Conv by the node's attributes, of floats or of i32. `bias` may be NULL. */
tnw_tensor *onnx_convolve(onnx_call *c, tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias);

/* `y` plus a bias for each channel, which may be NULL. */
tnw_tensor *onnx_add_bias(onnx_call *c, tnw_tensor *y, tnw_tensor *bias);

/* ---- pools.c ---- */

/* AveragePool by the node's attributes. NULL after a failure. */
tnw_tensor *onnx_average_pool(onnx_call *c, tnw_tensor *x);

#endif
