"""The values and gradients of layers, against JAX with torch.nn.functional's conventions."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tenweft as tw
from jax_oracle import assert_close, assert_matches, assert_second_derivatives_match, reals
from tenweft import nn


def channels(vector, x):
    return vector.reshape(-1, *[1] * (x.ndim - 2))


def conv(x, weight, bias, stride, padding, dilation, groups):
    borders = [(p, p) for p in padding]
    y = lax.conv_general_dilated(x, weight, stride, borders, None, dilation, None, groups)
    return y + channels(bias, y)


# The input's shape, the weight's, stride, padding, dilation and groups.
CONVOLUTIONS = {
    "1d": ((2, 4, 11), (6, 2, 3), (2,), (3,), (2,), 2),
    "same": ((2, 3, 6, 9), (5, 3, 3, 3), (1, 1), (1, 1), (1, 1), 1),
    "strided": ((2, 3, 8, 9), (4, 3, 3, 2), (2, 3), (0, 2), (1, 1), 1),
    "dilated_groups": ((2, 4, 9, 7), (6, 2, 2, 3), (1, 2), (2, 1), (3, 2), 2),
    "depthwise": ((2, 3, 5, 7), (3, 1, 3, 2), (1, 1), (1, 0), (1, 1), 3),
    "3d": ((2, 4, 4, 5, 6), (6, 2, 3, 2, 2), (2, 1, 2), (1, 0, 1), (1, 2, 1), 2),
    "patches": ((2, 3, 8, 9), (5, 3, 4, 4), (4, 4), (0, 0), (1, 1), 1),
    "pointwise": ((1, 3, 4, 5), (2, 3, 1, 1), (2, 1), (1, 0), (1, 1), 1),
}


def convolution(name):
    image, kernel, *options = CONVOLUTIONS[name]
    ours = getattr(nn, f"conv{len(image) - 2}d")
    arrays = reals(image, kernel, kernel[:1])
    return (lambda *x: ours(*x, *options)), (lambda *x: conv(*x, *options)), arrays


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution(name):
    assert_matches(*convolution(name))


def test_second_derivatives_of_convolution():
    ours, theirs, arrays = convolution("dilated_groups")
    assert_second_derivatives_match(ours, theirs, [x / 2 for x in arrays])


@pytest.mark.parametrize(
    ("stride", "padding", "extra", "groups", "dilation", "output"),
    [
        ((2, 3), (1, 2), (1, 2), 1, (1, 1), (2, 3, 6, 12)),
        ((1, 2), (0, 1), (0, 0), 2, (2, 3), (2, 6, 7, 10)),
    ],
)
def test_conv_transpose2d(stride, padding, extra, groups, dilation, output):
    def adjoint(x, weight, bias):
        def forward(y):
            return conv(y, weight, jnp.zeros(4), stride, padding, dilation, groups)

        return jax.vjp(forward, jnp.zeros(output))[1](x)[0] + channels(bias, x)

    assert_matches(
        lambda *x: nn.conv_transpose2d(*x, stride, padding, extra, groups, dilation),
        adjoint,
        reals((2, 4, 3, 5), (4, 3, 3, 2), output[1:2]),
    )


@pytest.mark.parametrize(("taps", "stride", "padding", "dilation"), [(4, 2, 1, 1), (3, 4, 0, 6)])
def test_conv_transpose1d(taps, stride, padding, dilation):
    length = 4 * stride - 2 * padding + (taps - 1) * dilation + 1

    def adjoint(x, weight):
        def forward(y):
            return conv(y, weight, jnp.zeros(4), (stride,), (padding,), (dilation,), 1)

        return jax.vjp(forward, jnp.zeros((2, 3, length)))[1](x)[0]

    assert_matches(
        lambda *x: nn.conv_transpose1d(*x, None, stride, padding, dilation=dilation),
        adjoint,
        reals((2, 4, 5), (4, 3, taps)),
    )


def test_a_transposed_convolution_multiplies_no_inserted_zeros():
    x = tw.asarray([[[1, np.inf, 2]]], dtype=tw.float32)
    y = nn.conv_transpose1d(x, tw.ones((1, 1, 3)), stride=2)
    assert y.tolist() == [[[1, 1, np.inf, np.inf, np.inf, 2, 2]]]


def test_pooling_along_one_axis():
    x = tw.asarray([[1.0, 5, 2, 8, 3, 4]])
    assert nn.max_pool1d(x, 2, 2, 1, dilation=2).tolist() == [[5, 8, 8]]
    assert nn.avg_pool1d(x, 4, 3, 1, True, False).tolist()[0] == pytest.approx([8 / 3, 4.25, 4])
    with pytest.raises(ValueError, match=r"max_pool1d.*rank must be 2 or 3"):
        nn.max_pool1d(x[None, None], 2)


def windows(x, window, stride, borders, fill, dilation=(1, 1)):
    """Stacks, on a new first axis, the image as each place of the window sees it."""
    x = jnp.pad(x, [(0, 0), (0, 0), *borders], constant_values=fill)
    height, width = (x.shape[2 + d] - (window[d] - 1) * dilation[d] for d in (0, 1))
    corners = [(i * dilation[0], j * dilation[1]) for i, j in np.ndindex(window)]
    return jnp.stack(
        [x[..., i : i + height : stride[0], j : j + width : stride[1]] for i, j in corners]
    )


@pytest.mark.parametrize(
    ("window", "stride", "padding", "dilation", "ceil_mode", "borders"),
    [
        ((2, 2), (2, 2), 0, (1, 1), False, [(0, 0), (0, 0)]),
        ((3, 2), (2, 1), (1, 0), (1, 2), False, [(1, 1), (0, 0)]),
        ((3, 2), (2, 2), 0, (1, 1), True, [(0, 1), (0, 1)]),
    ],
)
def test_max_pool2d(window, stride, padding, dilation, ceil_mode, borders):
    assert_matches(
        lambda x: nn.max_pool2d(x, window, stride, padding, dilation, ceil_mode),
        lambda x: windows(x, window, stride, borders, -np.inf, dilation).max(0),
        reals((2, 3, 6, 9)),
    )


@pytest.mark.parametrize("counts_padding", [True, False])
def test_avg_pool2d(counts_padding):
    def average(x):
        def sums(x, fill):
            padded = jnp.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=fill)
            return windows(padded, (3, 2), (2, 2), [(0, 1), (0, 1)], 0).sum(0)

        return sums(x, 0) / sums(jnp.ones_like(x), counts_padding)

    assert_matches(
        lambda x: nn.avg_pool2d(x, (3, 2), 2, (1, 0), True, counts_padding),
        average,
        reals((2, 3, 6, 9)),
    )


def standardised(x, axes):
    return (x - x.mean(axes, keepdims=True)) / jnp.sqrt(x.var(axes, keepdims=True) + 1e-5)


def batch_norm_training(x, weight, bias):
    return standardised(x, (0, *range(2, x.ndim))) * channels(weight, x) + channels(bias, x)


def our_batch_norm_training(x, weight, bias):
    return nn.batch_norm(x, None, None, weight, bias, training=True)


@pytest.mark.parametrize("shape", [(7, 3), (2, 3, 4, 5), (2, 3, 2, 1, 4)], ids=str)
def test_batch_norm_training(shape):
    assert_matches(our_batch_norm_training, batch_norm_training, reals(shape, 3, 3))


def test_second_derivatives_of_batch_norm():
    arrays = reals((2, 3, 5), 3, 3)
    assert_second_derivatives_match(our_batch_norm_training, batch_norm_training, arrays)


def test_batch_norm_infers_from_what_training_saw():
    x, weight, bias = reals((4, 3, 5), 3, 3)
    running = tw.Variable(tw.zeros(3)), tw.Variable(tw.ones(3))
    nn.batch_norm(tw.asarray(x), *running, training=True)
    mean, variance = 0.1 * x.mean((0, 2)), 0.9 + 0.1 * x.var((0, 2), ddof=1)
    assert_close(running[0].value, mean)
    assert_close(running[1].value, variance)
    assert_matches(
        lambda x, weight, bias: nn.batch_norm(x, *running, weight, bias),
        lambda x, w, b: (x - mean[:, None]) * (w / np.sqrt(variance + 1e-5))[:, None] + b[:, None],
        [x, weight, bias],
    )


ROWS = np.array([[3, 0, 3], [1, 3, 4]], np.int32)
LAYERS = {
    "linear": (nn.linear, lambda x, w, b: x @ w.T + b, (2, 3, 5), (4, 5), 4),
    "embedding": (lambda w: nn.embedding(tw.asarray(ROWS), w), lambda w: w[ROWS], (6, 4)),
    "softmax": (lambda x: nn.softmax(x, 0), lambda x: jax.nn.softmax(x, 0), (3, 5)),
    "log_softmax": (lambda x: nn.log_softmax(x, 1), jax.nn.log_softmax, (3, 5)),
    "mse_loss": (nn.mse_loss, lambda x, y: ((x - y) ** 2).mean(), (3, 5), (3, 5)),
    "layer_norm": (
        lambda x, w, b: nn.layer_norm(x, (3, 5), w, b),
        lambda x, w, b: standardised(x, (1, 2)) * w + b,
        *[(2, 3, 5), (3, 5), (3, 5)],
    ),
    "rms_norm": (
        lambda x, w: nn.rms_norm(x, (5,), w, 0.01),
        lambda x, w: x / jnp.sqrt((x * x).mean(-1, keepdims=True) + 0.01) * w,
        *[(2, 3, 5), 5],
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    ours, theirs, *shapes = LAYERS[name]
    assert_matches(ours, theirs, reals(*shapes))


CLASS_WEIGHTS = np.array([0.5, 1, 2, 0.25, 3], np.float32)


def class_losses(logits, shares, weights, smoothing):
    shares = shares * (1 - smoothing) + smoothing / 5
    return -(shares * weights[:, None] * jax.nn.log_softmax(logits, 1)).sum(1)


@pytest.mark.parametrize(
    ("reduction", "weighted", "ignored", "smoothing"),
    [("mean", False, -100, 0), ("mean", True, 3, 0.2), ("sum", False, 0, 0), ("none", True, 3, 0)],
)
def test_cross_entropy_of_labels(reduction, weighted, ignored, smoothing):
    weights = CLASS_WEIGHTS if weighted else np.ones(5)
    counted = ignored != ROWS

    def theirs(logits):
        losses = class_losses(logits, jax.nn.one_hot(ROWS, 5, axis=1), weights, smoothing) * counted
        total = (weights[ROWS] * counted).sum() if reduction == "mean" else 1
        return losses if reduction == "none" else losses.sum() / total

    options = {"ignore_index": ignored, "reduction": reduction, "label_smoothing": smoothing}
    weight = tw.asarray(weights) if weighted else None
    assert_matches(
        lambda x: nn.cross_entropy(x, tw.asarray(ROWS), weight, **options), theirs, reals((2, 5, 3))
    )


def test_cross_entropy_of_probabilities():
    assert_matches(
        lambda x, p: nn.cross_entropy(x, p, tw.asarray(CLASS_WEIGHTS), label_smoothing=0.1),
        lambda x, p: class_losses(x, p, CLASS_WEIGHTS, 0.1).mean(),
        reals((2, 5, 3), (2, 5, 3), low=0),
    )


def attention(*arrays, **options):
    """JAX puts positions before heads, and takes its softmax in float32."""
    swapped = [x.swapaxes(1, 2) for x in arrays]
    return jax.nn.dot_product_attention(*swapped, **options).swapaxes(1, 2)


QUERIES, KEYS = (2, 6, 3, 4), (2, 2, 5, 4)
SEEN = np.arange(90).reshape(1, 6, 3, 5) % 4 > 0


def test_causal_attention():
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(*x, is_causal=True, scale=0.7),
        lambda *x: attention(*x, is_causal=True, scale=0.7),
        reals((2, 2, 3, 4), KEYS, KEYS),
    )


@pytest.mark.parametrize(("queries", "offset"), [(1, 290), (21, 40)])
def test_attention_over_a_half_cache(queries, offset):
    q, k, v = reals((2, 6, queries, 32), (2, 2, 300, 32), (2, 2, 300, 32))
    k, v = (x.astype(np.float16) for x in (k, v))
    seen = np.arange(300) <= np.arange(queries)[:, None] + offset
    want = attention(*(x.astype(np.float32) for x in (q, k, v)), mask=seen)
    k[:, :, offset + queries :] = v[:, :, offset + queries :] = np.nan
    got = nn.scaled_dot_product_attention(
        *map(tw.asarray, (q, k, v)), is_causal=True, enable_gqa=True, causal_offset=offset
    )
    assert_close(got, want)


def test_attention_with_a_window():
    seen = np.tri(3, 5, 1, dtype=bool) & ~np.tri(3, 5, -1, dtype=bool)
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(*x, is_causal=True, causal_offset=1, window=2),
        lambda *x: attention(*x, mask=seen),
        reals((2, 2, 3, 4), KEYS, KEYS),
    )
    x = tw.ones((2, 4))
    for causal, window in ((False, 2), (True, 0), (True, 2**40)):
        with pytest.raises(ValueError, match="window"):
            nn.scaled_dot_product_attention(x, x, x, is_causal=causal, window=window)


def test_gradients_of_attention_with_an_offset():
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(*x, is_causal=True, causal_offset=1),
        lambda *x: attention(*x, mask=np.tri(3, 5, 1, dtype=bool)),
        reals((2, 2, 3, 4), KEYS, KEYS),
    )


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("pairs", [2, 4])
def test_rotary_embedding_multiplies_complex_numbers(pairs, interleaved):
    positions = np.array([0, 3, 11], np.int32)
    first = np.arange(pairs) * (2 if interleaved else 1)
    second = first + (1 if interleaved else pairs)

    def rotate(x, frequencies):
        z = (x[..., first] + 1j * x[..., second]) * jnp.exp(1j * positions[:, None] * frequencies)
        return x.at[..., first].set(z.real).at[..., second].set(z.imag)

    assert_matches(
        lambda x, f: nn.rotary_embedding(x, tw.asarray(positions), f, interleaved=interleaved),
        rotate,
        reals((2, 3, 8), (pairs,)),
    )


def test_attention_drops_weights_as_dropout_does():
    kept = np.asarray(nn.dropout(tw.ones((2, 2, 3, 5)), 0.4, generator=tw.random.Generator(7)))
    assert 0 < np.count_nonzero(kept) < kept.size
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(
            *x, dropout_p=0.4, generator=tw.random.Generator(7)
        ),
        lambda q, k, v: jax.nn.softmax(q @ k.mT / 2) * kept @ v,
        reals((2, 2, 3, 4), KEYS, KEYS),
    )


def test_grouped_attention_with_a_bool_mask():
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(*x, tw.asarray(SEEN), enable_gqa=True),
        lambda *x: attention(*x, mask=SEEN),
        reals(QUERIES, KEYS, KEYS),
    )


def test_grouped_attention_with_an_added_mask():
    assert_matches(
        lambda *x: nn.scaled_dot_product_attention(*x, enable_gqa=True),
        lambda q, k, v, mask: attention(q, k, v, bias=mask),
        reals(QUERIES, KEYS, KEYS, (2, 1, 3, 5)),
    )
