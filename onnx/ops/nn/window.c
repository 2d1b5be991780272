#include "onnx/ops/nn/window.h"

#include "onnx/ops/nn/inputs.h"
#include "runtime/front_end.h"

#include <string.h>

/* Number `index` of a list of `count`, or `least` if the list is empty. */
static int64_t item(onnx_call *c, const char *name, onnx_ints list, int count, int index,
                    int64_t least) {
    if (list.count == 0)
        return least;
    if (list.count != count)
        onnx_fail(c, "%s needs %d numbers, not %lld", name, count, (long long)list.count);
    else if (list.items[index] < least || list.items[index] > ONNX_WIDEST_WINDOW)
        onnx_fail(c, "%s must be from %lld to 2^20, not %lld", name, (long long)least,
                  (long long)list.items[index]);
    return onnx_ok(c, NULL) ? list.items[index] : least;
}

static int64_t attribute(onnx_call *c, const char *name, int count, int index, int64_t least) {
    return item(c, name, onnx_int_list(c, name, -1), count, index, least);
}

static bool pads_itself(const onnx_call *c) {
    return strcmp(onnx_string(c, "auto_pad", "NOTSET"), "NOTSET") != 0;
}

bool onnx_read_window(onnx_call *c, onnx_window *w, onnx_shape input, onnx_ints taps) {
    int axes = input.rank - 2;
    if (axes < 1 || axes > ONNX_WINDOW_AXES)
        onnx_unsupported(c, "the shape %s needs 1 to 3 axes after its channels", ONNX_SHOW(&input));
    else if (taps.count != axes)
        onnx_fail(c, "a kernel of %lld axes does not fit %s", (long long)taps.count,
                  ONNX_SHOW(&input));
    *w = (onnx_window){axes, input.size[0], input.size[1]};
    for (int d = 0; d < axes && onnx_ok(c, NULL); d++) {
        onnx_window_axis *a = &w->along[d];
        a->from = input.size[2 + d];
        a->taps = item(c, "the kernel's sizes", taps, axes, d, 1);
        a->stride = attribute(c, "strides", axes, d, 1);
        a->dilation = attribute(c, "dilations", axes, d, 1);
        a->before = attribute(c, "pads", 2 * axes, d, 0);
        a->after = attribute(c, "pads", 2 * axes, axes + d, 0);
        if (a->from > INT32_MAX)
            onnx_unsupported(c, "an axis of %s is longer than 2^31", ONNX_SHOW(&input));
        if ((a->before || a->after) && pads_itself(c))
            onnx_fail(c, "it takes pads or auto_pad, not both");
    }
    return onnx_ok(c, NULL);
}

bool onnx_read_kernel(onnx_call *c, onnx_window *w, const tnw_tensor *x, const tnw_tensor *weight) {
    if (!onnx_ok(c, x) || !onnx_ok(c, weight))
        return false;
    onnx_shape shape = onnx_shape_of(weight);
    onnx_ints taps = {twi_max(shape.rank - 2, 0), shape.size + 2, true};
    onnx_ints stated = onnx_int_list(c, "kernel_shape", -1);
    if (stated.count &&
        (stated.count != taps.count ||
         memcmp(stated.items, taps.items, (size_t)taps.count * sizeof(int64_t)) != 0))
        onnx_fail(c, "kernel_shape differs from the weight %s", ONNX_SHOW(&shape));
    return onnx_read_window(c, w, onnx_shape_of(x), taps);
}

static void pad_to_same(onnx_window_axis *a, bool upper) {
    a->to = twi_ceil_div(a->from, a->stride);
    int64_t total = twi_max((a->to - 1) * a->stride + onnx_window_span(a) - a->from, 0);
    a->before = upper ? total / 2 : total - total / 2;
    a->after = total - a->before;
}

/* Negative if the window passes the padded input by more than a stride. */
static int64_t windows_along(const onnx_window_axis *a, bool rounds_up) {
    int64_t room = a->before + a->from + a->after - onnx_window_span(a) + a->stride;
    if (room < 0)
        return -1;
    int64_t count = rounds_up ? twi_ceil_div(room, a->stride) : room / a->stride;
    /* Rounding up adds no window that starts past the input. */
    return count - (rounds_up && count && (count - 1) * a->stride >= a->before + a->from);
}

bool onnx_count_windows(onnx_call *c, onnx_window *w) {
    bool upper = onnx_string_is(c, "auto_pad", "SAME_UPPER");
    for (int d = 0; d < w->axes; d++) {
        onnx_window_axis *a = &w->along[d];
        if (upper || onnx_string_is(c, "auto_pad", "SAME_LOWER"))
            pad_to_same(a, upper);
        else
            a->to = windows_along(a, onnx_int(c, "ceil_mode", 0));
        int64_t padded = a->before + a->from + a->after;
        if (a->to < 0)
            onnx_fail(c, "a window of %lld is larger than the padded axis of %lld",
                      (long long)onnx_window_span(a), (long long)padded);
    }
    return onnx_ok(c, NULL);
}

onnx_shape onnx_window_result(const onnx_window *w, int64_t channels) {
    onnx_shape shape = {2 + w->axes, {w->batch, channels}};
    for (int d = 0; d < w->axes; d++)
        shape.size[2 + d] = w->along[d].to;
    return shape;
}

tnw_tensor *onnx_windows_of(tnw_tensor *x, const onnx_window *w, double fill) {
    int64_t widths[2 * (2 + ONNX_WINDOW_AXES)] = {0};
    twi_front_window windows[ONNX_WINDOW_AXES];
    for (int d = 0; d < w->axes; d++) {
        const onnx_window_axis *a = &w->along[d];
        int64_t read = (a->to - 1) * a->stride + onnx_window_span(a);
        widths[4 + 2 * d] = a->before;
        widths[5 + 2 * d] = twi_max(read - a->before - a->from, 0);
        windows[d] = (twi_front_window){a->to, a->taps, a->stride, a->dilation};
    }
    return twi_front_windows(tnw_pad(x, widths, 2 * (2 + w->axes), fill), windows, w->axes);
}
