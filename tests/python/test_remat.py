"""remat changes how much memory a gradient takes, and nothing else."""

import numpy as np
import pytest

import tenweft as tw
from jax_oracle import assert_close, reals

nn = tw.nn


def plain(function):
    return function


@tw.custom_vjp
def doubling(x):
    return x


doubling.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))


def trees(wrap, x, w):
    def inner(given, *, scale):
        first = tw.tanh(given["x"] @ w)
        return {
            "first": first,
            "rest": (tw.exp(first) * scale, given["x"], tw.argmax(first), "text"),
        }

    out = wrap(inner)({"x": x}, scale=3)
    assert out["rest"][3] == "text"
    return out["first"] * out["rest"][0] + out["rest"][1] * out["rest"][2]


def nested(wrap, x, w):
    layer = wrap(lambda h: tw.sin(h @ w) * h)
    pair = wrap(lambda h: layer(tw.tanh(layer(h))) * h)
    return wrap(lambda: pair(pair(x)))()


def layers(wrap, x, w):
    def inner(h):
        heads = tw.reshape(nn.layer_norm(h @ w, (4,), w[0], w[1]), (1, 1, 4, 4))
        h = nn.scaled_dot_product_attention(heads, heads, heads, is_causal=True)[0, 0]
        h = nn.batch_norm(h + x, None, None, training=True)
        return tw.concat([tw.sort(h)[:, :2], tw.cumulative_sum(doubling(h), axis=1)[:, 2:]], axis=1)

    return wrap(inner)(x)


def inner_gradient(wrap, x, w):
    return wrap(tw.grad(lambda h: tw.sum(wrap(lambda: tw.sin(h @ w) * h)())))(x)


def gradients(case, wrap, order):
    def loss(pair):
        return tw.sum(tw.sin(case(wrap, *pair)))

    def size_of_gradient(pair):
        return sum(tw.sum(g * g) for g in tw.grad(loss)(pair))

    return tw.grad(loss if order == 1 else size_of_gradient)


@pytest.mark.parametrize(
    ("case", "order", "transform"),
    [
        (trees, 1, plain),
        (trees, 2, plain),
        (nested, 1, tw.compile),
        (nested, 2, plain),
        (layers, 1, tw.compile),
        (inner_gradient, 1, plain),
    ],
)
def test_gradients_are_unchanged(case, order, transform):
    pair = [tw.asarray(x, device="cpu") for x in reals((4, 4), (4, 4))]
    got, want = (transform(gradients(case, wrap, order))(pair) for wrap in (tw.remat, plain))
    for ours, theirs in zip(got, want, strict=True):
        assert np.asarray(theirs).any()
        assert_close(ours / tw.max(abs(theirs)), theirs / tw.max(abs(theirs)))


@pytest.mark.parametrize("transform", [plain, tw.compile])
def test_dropout_draws_once_and_variables_change_once(transform):
    weight, calls = tw.Variable(tw.ones(64)), tw.Variable(tw.ones(()))
    generator = tw.random.Generator(1)

    @tw.remat
    def layer():
        before = +calls
        calls.assign(calls + 1)
        return nn.dropout(tw.exp(weight) * before * calls, generator=generator)

    def loss(_):
        y = layer()
        return tw.sum(y), y

    step = transform(lambda: tw.grad(loss, has_aux=True)(weight))
    masks = []
    for count in (1, 2):
        slope, y = map(np.asarray, step())
        assert_close(slope, y)
        assert_close(np.unique(y), [0, 2 * np.e * count * (count + 1)])
        assert float(calls) == count + 1
        masks.append((y != 0).tolist())
    assert masks[0] != masks[1]


def test_a_read_inside_keeps_the_gradient():
    @tw.remat
    def layer(x):
        h = tw.exp(x)
        return h * h * float(tw.stop_gradient(h))

    assert float(tw.grad(layer)(1.0)) == pytest.approx(2 * np.e**3)


def test_nesting_has_a_limit():
    def deep(levels, x):
        return tw.remat(deep)(levels - 1, x) if levels else x * x

    assert float(tw.grad(lambda x: deep(64, x))(3.0)) == 6
    with pytest.raises(ValueError, match="over 64"):
        tw.grad(lambda x: deep(65, x))(3.0)


def by_step(loss, weights):
    tw.optim.SGD(weights).step(tw.grad(loss)(weights))


def by_recorded_step(loss, weights):
    optimizer = tw.optim.SGD(weights)
    tw.compile(lambda: optimizer.step(tw.grad(loss)(weights)), device=weights[0].device)()


def by_reading_the_loss_first(loss, weights):
    value, grads = tw.value_and_grad(loss)(weights)
    float(value)
    tw.eval(*grads)


def by_vjp(loss, weights):
    tw.eval(*tw.vjp(loss, weights)[1](1.0)[0])


@pytest.mark.parametrize("train", [by_step, by_recorded_step, by_reading_the_loss_first, by_vjp])
def test_memory_holds_one_block_at_a_time(train):
    rows, wide, blocks = 8192, 256, 12

    def peak(wrap):
        device = tw.open_device("cpu")
        weights = [tw.Variable(tw.full((32, wide), 0.01, device=device)) for _ in range(blocks)]

        def loss(weights):
            x = tw.ones((rows, 32), device=device)
            for w in weights:
                x = wrap(lambda x, w=w: x + nn.linear(tw.sin(x @ w), w))(x)
            return tw.mean(x)

        train(loss, weights)
        return tw.stats(device)["bytes_peak"] / (4 * rows * wide)

    assert peak(plain) > blocks
    assert peak(tw.remat) < blocks * 32 / wide + 6


def test_low_rank_gradients_do_not_wait_for_the_optimiser():
    device, rows, width, blocks = tw.open_device("cpu"), 256, 512, 12
    frozen = tw.asarray(np.eye(width, dtype=np.float32), device=device)
    adapters = [tw.Variable(tw.full((width, 4), 0.01, device=device)) for _ in range(4 * blocks)]

    @tw.remat
    def block(x, own):
        for down, up in (own[:2], own[2:]):
            x = tw.sin(x @ frozen + x @ down @ up.T)
        return x

    def loss(adapters):
        x = tw.ones((rows, width), device=device)
        for first in range(0, len(adapters), 4):
            x = block(x, adapters[first : first + 4])
        return tw.mean(x)

    by_recorded_step(loss, adapters)
    assert tw.stats(device)["bytes_peak"] / (4 * rows * width) < 2 * blocks
