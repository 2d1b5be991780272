"""The public ops. The build checks each row against its C declaration, and generates the Python and
JavaScript functions from it. api/README.md explains the notation.

An op in elementwise.h that takes only tensors needs no row.
"""

from .generator.table import BY_HAND, Op

# Names of ops and of arguments that are not C's. JavaScript has all others in camelCase.
PYTHON_NAMES = {
    "a": "x1",
    "b": "x2",
    "ctx": "device",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "neg": "negative",
    "bitwise_not": "bitwise_invert",
    "shift_left": "bitwise_left_shift",
    "shift_right": "bitwise_right_shift",
    "gather": "take_along_axis",
    "permute": "permute_dims",
}
JS_NAMES = {
    "ctx": "context",
    "isnan": "isNaN",
    "isinf": "isInf",
    "isfinite": "isFinite",
    "var": "variance",
    "keepdims": "keepDims",
}


def internal(signature: str, *, is_part: bool = False, waits: bool = False) -> Op:
    """A C function that both languages call only from code that is written by hand."""
    return Op(signature, python=BY_HAND, js=BY_HAND, is_part=is_part, waits=waits)


def reduction(name: str, doc: str, kind_in_python: str = "Axes") -> Op:
    return Op(
        name + "(x, axes: Axes = None, {keepdims=False})",
        doc,
        python=f"{name}(x, /, axes as axis: {kind_in_python}, *, keepdims)",
    )


def spread(name: str, what: str) -> Op:
    return Op(
        name + "(x, axes: Axes = None, {keepdims=False, correction=0.0})",
        what + ": of a population, or of a sample with a `correction` of 1.",
        python=name + "(x, /, axes as axis, *, correction, keepdims)",
    )


def scattering(name: str, doc: str) -> Op:
    return Op(
        name + "(x, indices, values: Stored, /, *, axis=-1)",
        doc,
        js=name + "(x, indices: Operand, values, axis)",
    )


def fourier(name: str, doc: str) -> Op:
    return Op(f"signal.{name}(x, {{n: Size = None, axis=-1, norm='backward'}})", doc)


# fmt: off
OPS = [
    # Creation and conversion
    internal("full(ctx, dtype, shape, value)"),
    internal("zeros(ctx, dtype, shape)"),
    internal("ones(ctx, dtype, shape)"),
    internal("arange(ctx, dtype, start, stop, step)"),
    internal("integer(ctx, value)"),
    Op("cast(x, dtype)", "To `dtype`. Floats become integers by truncating and saturating.",
       python=BY_HAND, js="cast(x: Operand, dtype)"),
    Op("dequantize(x, /)", "The f32 values of a tensor in a block format.",
       js="dequantize(x: Operand)"),
    Op("stop_gradient(x)", "`x`, as a constant.", python=BY_HAND, js="stop_gradient(x: Operand)"),
    internal("remat_begin(ctx)"),
    internal("remat(output, mark)"),

    # Elementwise
    Op("leaky_relu(x, negative_slope=0.01)", "`x`, with its negative values times the slope.",
       python=BY_HAND, js="leaky_relu(x: Operand, negative_slope as slope)"),
    Op("clip(x: Operand, low: Operand, high: Operand)", "minimum(maximum(x, low), high).",
       python=BY_HAND),

    # Reductions and scans
    internal("sum(x, axes: Axes = None, keepdims)"),
    internal("prod(x, axes: Axes = None, keepdims)"),
    internal("sum_as(x, dtype, axes: Axes = None, keepdims)"),
    internal("prod_as(x, dtype, axes: Axes = None, keepdims)"),
    internal("cumsum(x, axis)"),
    internal("cumprod(x, axis)"),
    internal("cumsum_as(x, dtype, axis)"),
    internal("cumprod_as(x, dtype, axis)"),
    reduction("mean", "The mean, in f32 for integers."),
    reduction("min", "The smallest element; a NaN wins."),
    reduction("max", "The largest element; a NaN wins."),
    reduction("argmin", "The first position of the smallest element, counted row-major.", "Axis"),
    reduction("argmax", "The first position of the largest element, counted row-major.", "Axis"),
    reduction("any", "Whether any element is not zero."),
    reduction("all", "Whether no element is zero."),
    reduction("logsumexp", "log(sum(exp(x))), with no overflow on the way."),
    spread("var", "The variance"),
    spread("std", "The standard deviation"),
    Op("softmax(x, axis=-1)", "Exponentials that sum to 1 along `axis`.", python=BY_HAND),
    Op("log_softmax(x, axis=-1)", "The logarithm of softmax, without its underflow.",
       python=BY_HAND),
    Op("sort(x, axis=-1, {descending=False})", "Sorts stably. NaN counts as the largest value.",
       python=BY_HAND),
    Op("argsort(x, axis=-1, {descending=False})", "The positions that put an axis in order.",
       python=BY_HAND),
    Op("topk(x, /, k, axis=-1, {largest=True})",
       "The `k` largest or smallest values along an axis, in order, and their positions. Ties go "
       "to the lower position, and NaN counts as the largest value."),

    # Products
    Op("matmul(a, b, /)",
       "The matrix product. Batch axes broadcast, and a vector gains and then loses an axis.",
       js="matmul(a: Operand, b: Operand)"),
    internal("einsum(equation, operands)"),

    # Linear algebra
    Op("linalg.outer(a, b, /)", "out[i, j] = `a`[i] * `b`[j], of two vectors."),
    Op("linalg.cross(a, b, /, *, {axis=-1})",
       "Cross products along an axis of size 3. The other axes broadcast."),
    Op("linalg.diagonal(x, /, *, {offset: Diagonal = 0})",
       "The diagonals of the last two axes. A positive `offset` is above the main one.",
       is_part=True),
    Op("linalg.trace(x, /, *, {offset: Diagonal = 0, dtype=None})",
       "The sums of the diagonals of the last two axes."),
    Op("linalg.vector_norm(x, /, *, {axes as axis: Axes = None, keepdims=False,"
       " order as ord: Order = 2})",
       "sum(|x|^ord)^(1 / ord), with no overflow on the way. The order may be 0 or infinite."),
    Op("linalg.matrix_norm(x, /, *, {keepdims=False, order as ord: NamedOrder = 'fro'})",
       "A norm of the last two axes. The order is 'fro', or 1 or infinity with either sign."),

    # Fourier transforms
    fourier("fft", "The spectrum of `n` complex points. `axis` does not count that of the pairs."),
    fourier("ifft", "The inverse of fft."),
    fourier("rfft", "The first n / 2 + 1 bins of the spectrum of `n` real points, as pairs."),
    fourier("irfft", "The inverse of rfft. For m bins, `n` is by default 2 (m - 1)."),
    Op("signal.stft(x, n_fft, {hop_length: Size, win_length: Size, window=None, center, pad_mode,"
       " normalized, onesided})",
       "torch.stft of real signals: [..., samples] gives [..., bins, frames, 2].", python=BY_HAND),

    # Views and joins
    Op("reshape(x, shape)", "The same elements in another shape; one size may be -1.",
       python=BY_HAND),
    Op("expand_dims(x, axis=0)", "Inserts an axis of size 1.", python=BY_HAND),
    Op("squeeze(x, axis)", "Removes an axis of size 1.", python=BY_HAND, is_part=True),
    Op("permute(x, /, axes)", "Axis i of the result is axis `axes`[i] of `x`."),
    Op("transpose(x, axis_a as a = -2, axis_b as b = -1)",
       "Swaps two axes: the last two, unless others are named.", python=BY_HAND, is_part=True),
    Op("broadcast_to(x, /, shape: Shape)",
       "Stretches axes of size 1, and adds leading axes, to reach `shape`.",
       js="broadcast_to(x: Operand, shape)"),
    Op("concat(tensors, axis=0)", "Joins tensors along an axis that they have.", python=BY_HAND),
    internal("slice(x, axis, start: Bound, stop: Bound, step: Bound)", is_part=True),
    internal("split(x, sections, part, axis)", is_part=True),
    internal("set_slice(x, bounds: Bounds, values: Operand)"),
    internal("pad(x, widths, value)"),

    # Indexing
    Op("take(x, indices: Operand, axis=0)", "The axes of `indices` replace `axis`.",
       python=BY_HAND),
    Op("put(x, indices: Operand, values: Stored, axis=0)",
       "A copy of `x`, with what take would pick replaced by `values`.", python=BY_HAND),
    Op("gather(x, indices, /, *, axis=-1)",
       "out[i, j] = x[i, indices[i, j]], for axis 1. The other axes broadcast.",
       js="gather(x, indices: Operand, axis)"),
    scattering("scatter",
        "`x` with out[i, indices[i, j]] = values[i, j], for axis 1. The last repeat stays."),
    scattering("scatter_add",
        "`x` with out[i, indices[i, j]] += values[i, j], for axis 1. Repeats add up."),

    # Array functions
    Op("eye(rows, columns: Size = None, {k: Diagonal = 0, dtype=None, ctx=None})",
       "A matrix with ones on diagonal `k`, and zeros elsewhere.",
       python="eye(rows as n_rows, columns as n_cols, /, *, k, dtype, ctx)"),
    Op("linspace(start, stop, /, num, *, {dtype=None, ctx=None, endpoint=True})",
       "`num` evenly spaced values from `start` to `stop`."),
    internal("full_like(x, value, dtype=None)"),
    Op("zeros_like(x, {dtype=None})", "Zeros with the shape and dtype of `x`.", python=BY_HAND),
    Op("ones_like(x, {dtype=None})", "Ones with the shape and dtype of `x`.", python=BY_HAND),
    Op("tril(x, /, *, k: Diagonal = 0)", "Each matrix with zeros above diagonal `k`."),
    Op("triu(x, /, *, k: Diagonal = 0)", "Each matrix with zeros below diagonal `k`."),
    Op("moveaxis(x, source: Axes, destination: Axes)",
       "Moves axes to new places; the others keep their order.",
       python="moveaxis(x, source: Shape, destination: Shape, /)"),
    Op("flip(x, axes: Axes = None)", "Reverses the given axes, or all.",
       python="flip(x, /, axes as axis)"),
    Op("roll(x, shift: Axes, axes: Axes = None)",
       "Shifts elements round the given axes, or round the flattened tensor.",
       python="roll(x, /, shift: Shape, axes as axis)"),
    Op("repeat(x, repeats, axes as axis: Axis = None)",
       "Repeats each position of an axis, or each element of the flattened tensor.",
       python=BY_HAND),
    Op("tile(x, repetitions: Shape, /)", "Repeats the whole tensor along each axis."),
    Op("stack(tensors, axis=0)", "Joins tensors of one shape along a new axis.",
       python="stack(tensors as arrays, /, axis)"),
    reduction("count_nonzero", "The number of elements that are not zero."),
    Op("diff(x, /, *, axis=-1, {n=1, prepend=None, append=None})",
       "Differences of neighbours along an axis, taken `n` times."),
    Op("searchsorted(a, b: Operand, /, *, {side='left', sorter=None})",
       "Where each value of `b` would go in the ascending vector `a`."),
    Op("vecdot(a, b, /, *, axis=-1)", "Dot products along an axis. The other axes broadcast."),
    internal("tensordot(a, b, axes_a, axes_b)"),

    # Results whose size depends on data
    internal("nonzero(x)", waits=True),
    internal("unique_all(x)", waits=True),
    internal("repeat_each(x, repeats, axes: Axis = None)", waits=True),

    # Convolution and pooling
    Op("nn.conv1d(x, weight, {bias=None, stride: Length, padding: Length, dilation: Length,"
       " groups})",
       "Correlates [batch, channels, length] with [out channels, channels / groups, length].",
       python=BY_HAND),
    Op("nn.conv2d(x, weight, {bias=None, stride, padding, dilation, groups})",
       "The same as conv1d, over height and width.", python=BY_HAND),
    Op("nn.conv3d(x, weight, {bias=None, stride, padding, dilation, groups})",
       "The same as conv1d, over depth, height and width.", python=BY_HAND),
    Op("nn.conv_transpose1d(x, weight, bias=None, stride: Length, padding: Length,"
       " output_padding: Length, groups, dilation: Length)",
       "The adjoint of conv1d. The weight is [channels, out channels / groups, length].",
       js="nn.conv_transpose1d(x, weight, {bias, stride, padding, dilation, groups,"
          " output_padding})"),
    Op("nn.conv_transpose3d(x, weight, bias=None, stride, padding, output_padding, groups,"
       " dilation)", "The adjoint of conv3d.",
       js="nn.conv_transpose3d(x, weight, {bias, stride, padding, dilation, groups,"
          " output_padding})"),
    Op("nn.conv_transpose2d(x, weight, bias=None, stride, padding, output_padding, groups,"
       " dilation)",
       "The adjoint of conv2d. The weight is [channels, out channels / groups, height, width].",
       js="nn.conv_transpose2d(x, weight, {bias, stride, padding, dilation, groups,"
          " output_padding})"),
    Op("nn.max_pool1d(x, length as window, {stride: Length, padding: Length, dilation: Length,"
       " ceil_mode})", "The same as max_pool2d, over the last axis.", python=BY_HAND),
    Op("nn.avg_pool1d(x, length as window, {stride: Length, padding: Length, ceil_mode,"
       " count_include_pad})", "The same as avg_pool2d, over the last axis.", python=BY_HAND),
    Op("nn.max_pool2d(x, height as window: Pair, {stride, padding, dilation, ceil_mode})",
       "The maximum of each window. The stride is by default the window's size.", python=BY_HAND),
    Op("nn.avg_pool2d(x, height as window: Pair, {stride, padding, dilation, ceil_mode,"
       " count_include_pad, divisor})",
       "The mean of each window. The stride is by default the window's size.", python=BY_HAND),

    # Resizing and sampling
    internal("interpolate(x, size, mode, scale_depth, scale_height, scale_width, align_corners,"
             " recompute_scale_factor, antialias)"),
    Op("nn.grid_sample(x, grid, {mode, padding_mode, align_corners})",
       "Reads `x` at the points of `grid`, whose last axis holds x, y and z, each from -1 to 1.",
       python=BY_HAND),
    Op("nn.adaptive_avg_pool2d(x, height as output_size: Pair)",
       "Means over windows that cover the last two axes evenly.", python=BY_HAND),
    Op("nn.pixel_shuffle(x, upscale_factor)",
       "Moves blocks of channels into the height and the width, which grow by the factor."),
    internal("pad_last_axes(x, widths, mode, value)"),

    # Layers
    Op("nn.linear(x, weight, bias=None)", "`x` is [..., in], and the weight [out, in].",
       python=BY_HAND),
    internal("embedding(indices, weight)"),
    internal("padded_embedding(indices, weight, padding_idx)"),
    Op("nn.one_hot(indices, num_classes)", "A new last axis, of 1 at each index and 0 elsewhere.",
       python=BY_HAND),
    Op("nn.layer_norm(x, {weight=None, bias=None, eps=1e-5, axes=1})",
       "Gives the last `axes` axes a mean of 0 and a variance of 1, then scales and shifts.",
       python=BY_HAND),
    Op(f"nn.rms_norm(x, {{weight=None, eps={2**-23}, axes=1}})",
       "Divides by the root mean square of the last `axes` axes, then scales.", python=BY_HAND),
    Op("nn.batch_norm(x, mean, variance, {weight=None, bias=None, eps=1e-5})",
       "For inference. `x` is [batch, channels, ...], and the rest [channels].", python=BY_HAND),
    Op("nn.batch_norm_training(x, {weight=None, bias=None, eps=1e-5, running_mean=None,"
       " running_variance=None, momentum=0.1})",
       "Normalises by the batch's own statistics, and moves the running ones towards them.",
       python=BY_HAND),
    Op("nn.group_norm(x, num_groups, {weight=None, bias=None, eps=1e-5})",
       "Normalises each sample in groups of channels, then scales and shifts each channel."),
    Op("nn.instance_norm(x, {weight=None, bias=None, eps=1e-5, running_mean=None,"
       " running_variance=None, momentum=0.1})",
       "Normalises each channel of each sample, and moves the running statistics towards theirs.",
       python=BY_HAND),
    internal("normalize(x, p, axes: Axes, eps)"),
    Op("nn.dropout(x, p=0.5, generator=None)",
       "Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p).",
       python=BY_HAND),
    Op("nn.rotary_embedding(x, positions, frequencies, {interleaved=False})",
       "Turns pair j of the last axis by position * frequencies[j]. A pair is j and j + pairs,"
       " or 2j and 2j + 1 if interleaved.",
       python=BY_HAND, js="nn.rotary_embedding(x, positions: Operand, frequencies, {interleaved})"),
    internal("scaled_dot_product_attention(query, key, value, mask=None, causal, has_scale, scale,"
             " dropout_p, generator, causal_offset, window)"),

    # Losses
    Op("nn.cross_entropy(logits, target, {reduction, ignore_index, label_smoothing, weight})",
       "The target is integer labels, or probabilities of the logits' shape.", python=BY_HAND),
    Op("nn.mse_loss(x, target, *, {reduction='mean'})", "The squared differences."),
    Op("nn.smooth_l1_loss(x, target, *, {reduction='mean', beta=1.0})",
       "The size of each difference, rounded off to a parabola below `beta`."),
    Op("nn.binary_cross_entropy_with_logits(x, target, {weight=None, reduction='mean',"
       " pos_weight=None})",
       "The loss of sigmoid(`x`) against probabilities. `pos_weight` weighs the term for a 1.",
       python="nn.binary_cross_entropy_with_logits(x, target, weight, *, reduction, pos_weight)"),
    Op("nn.kl_div(x, target, *, {reduction='mean', log_target=False})",
       "target * (log(target) - `x`). The reduction 'batchmean' gives the divergence itself."),

    # Random tensors, which users draw by the methods of a Generator
    internal("random_uniform(generator, shape)"),
    internal("random_normal(generator, shape)"),
    internal("random_integers(generator, shape, low, high)"),
    internal("random_bits(generator, shape)"),
    internal("random_bernoulli(generator, shape, p: Operand)"),
    internal("random_categorical(generator, logits, axis, shape)"),
    internal("random_permutation(generator, count)"),
    internal("random_shuffle(generator, x, axis)"),
]
# fmt: on
