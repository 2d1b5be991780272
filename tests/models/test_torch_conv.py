"""Convolution and pooling beside PyTorch, values and gradients, at seeded random shapes."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import tenweft as tw


def assert_same(name, arrays, **options):
    """The data is small integers, so only an average rounds."""
    theirs = [torch.tensor(a, requires_grad=True) for a in arrays]
    try:
        want = getattr(functional, name)(*theirs, **options)
    except RuntimeError:
        want = torch.empty(0)
    if not want.numel():
        with pytest.raises(ValueError, match=name):
            getattr(tw.nn, name)(*map(tw.asarray, arrays), **options)
        return
    weights = np.random.default_rng(0).integers(-3, 4, want.shape).astype(np.float32)
    want.backward(torch.tensor(weights))

    def total(ours):
        return tw.sum(getattr(tw.nn, name)(*ours, **options) * tw.asarray(weights))

    ours = [tw.asarray(a) for a in arrays]
    got = [getattr(tw.nn, name)(*ours, **options), *tw.grad(total)(ours)]
    for a, b in zip(got, [want.detach(), *(t.grad for t in theirs)], strict=True):
        np.testing.assert_allclose(np.asarray(a), b.numpy(), atol=1e-5, strict=True)


def integers(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("seed", range(300))
def test_convolution(seed):
    rng = np.random.default_rng(seed)
    axes, transposed = seed % 3 + 1, seed % 2

    def sizes(low, high):
        return tuple(rng.integers(low, high + 1, axes).tolist())

    groups, inputs, outputs = rng.integers(1, 4, 3).tolist()
    options = {
        "stride": sizes(1, 4),
        "padding": sizes(0, 3),
        "dilation": sizes(1, 3 if seed % 5 else 1),
    }
    channels = (groups * outputs, inputs)
    if transposed:
        limits = map(max, options["stride"], options["dilation"])
        options["output_padding"] = tuple(int(rng.integers(limit)) for limit in limits)
        channels = (groups * inputs, outputs)
    arrays = [
        integers(rng, 2, groups * inputs, *sizes(1, 9)),
        integers(rng, *channels, *sizes(1, 5)),
        integers(rng, groups * outputs),
    ]
    assert_same(f"conv{'_transpose' * transposed}{axes}d", arrays, groups=groups, **options)


@pytest.mark.parametrize("seed", range(100))
def test_pooling(seed):
    rng = np.random.default_rng(seed)
    axes, size = seed % 2 + 1, int(rng.integers(1, 6))
    options = {
        "kernel_size": size,
        "stride": int(rng.integers(1, 4)),
        "padding": int(rng.integers(size // 2 + 1)),
        "ceil_mode": bool(rng.integers(2)),
    }
    x = integers(rng, 5, 21 if seed % 3 else 300, *rng.integers(1, 20, axes))
    assert_same(f"max_pool{axes}d", [x], **options)
    assert_same(f"avg_pool{axes}d", [x], count_include_pad=bool(rng.integers(2)), **options)
