"""Top-k, sorts and running sums beside PyTorch, values and gradients, at seeded random shapes."""

import numpy as np
import pytest
import torch

import tenweft as tw


def draw(seed, most_elements):
    """An array whose sizes are near powers of two or anywhere, an axis, and the generator."""
    generator = np.random.default_rng(seed)
    shape = []
    for _ in range(generator.integers(1, 4)):
        room = np.log2(most_elements / np.prod(shape))
        size = 2 ** generator.uniform(0, room)
        near = 2 ** int(np.log2(size)) + generator.integers(-1, 2)
        shape.append(max(1, int(min(near, 2**room) if seed % 2 else size)))
    order = generator.permutation(len(shape))
    x = generator.standard_normal([shape[i] for i in order], np.float32)
    return x, int(order.argmin()) if seed % 4 else len(shape) - 1, generator


def assert_same(ours, theirs, x):
    """The weights are small integers, so the gradients are exact."""
    peer = torch.tensor(x, requires_grad=True)
    want = theirs(peer)
    weights = np.random.default_rng(0).integers(-3, 4, want.shape).astype(np.float32)
    want.backward(torch.tensor(weights))
    got, pull_back = tw.vjp(ours, tw.asarray(x))
    np.testing.assert_array_equal(np.asarray(got), want.detach().numpy())
    np.testing.assert_array_equal(np.asarray(pull_back(tw.asarray(weights))[0]), peer.grad.numpy())


@pytest.mark.parametrize("seed", range(80))
def test_topk(seed):
    x, axis, generator = draw(seed, 1 << 21)
    x = np.round(x * 10.0 ** generator.integers(0, 5))
    x.flat[generator.integers(x.size, size=3)] = np.nan
    k, largest = int(x.shape[axis] ** generator.uniform()), seed % 3 > 0
    # PyTorch's topk leaves the order of ties open, and its stable sort does not.
    order = torch.tensor(x).argsort(dim=axis, descending=largest, stable=True).narrow(axis, 0, k)
    values, indices = tw.topk(tw.asarray(x), k, axis, largest)
    np.testing.assert_array_equal(np.asarray(indices), order.numpy())
    np.testing.assert_array_equal(np.asarray(values), torch.tensor(x).topk(k, axis, largest)[0])
    assert_same(lambda t: tw.topk(t, k, axis, largest)[0], lambda t: t.gather(axis, order), x)


@pytest.mark.parametrize("seed", range(60))
def test_sort(seed):
    x, axis, generator = draw(seed, 1 << 22)
    down = seed % 3 == 0
    assert_same(
        lambda t: tw.sort(t, axis=axis, descending=down),
        lambda t: t.sort(dim=axis, descending=down, stable=True).values,
        np.round(x * 10.0 ** generator.integers(0, 5)),
    )


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int32", "uint8"])
def test_each_dtype(dtype):
    x = np.random.default_rng(0).uniform(0 if dtype == "uint8" else -250, 250, (27, 20_001))
    theirs = torch.tensor(x.astype(np.float32)).to(getattr(torch, dtype))
    ours = tw.astype(tw.asarray(theirs.float().numpy()), getattr(tw, dtype))
    want = theirs.argsort(descending=True, stable=True).numpy()
    np.testing.assert_array_equal(np.asarray(tw.argsort(ours, descending=True)), want)
    np.testing.assert_array_equal(np.asarray(tw.topk(ours, 99)[1]), want[:, :99])


@pytest.mark.parametrize("seed", range(80))
def test_cumsum(seed):
    x, axis, _ = draw(seed, 1 << 22)
    assert_same(
        lambda t: tw.cumulative_sum(t, axis=axis), lambda t: t.cumsum(axis), np.round(x * 3)
    )
