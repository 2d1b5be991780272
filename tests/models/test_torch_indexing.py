"""Indexing, sizes that depend on data and the array functions against PyTorch, with gradients."""

import numpy as np
import pytest
import torch

import tenweft as tw

RANDOM = np.random.default_rng(0)
SHAPES = [(1, 1, 1), (3, 5, 7), (2, 67, 129), (5, 1, 1031)]


def written(x, key, values):
    y = x * 1
    y[key] = values
    return y


# Ours, and PyTorch's if that reads differently.
CASES = [
    ("x[x > 0]",),
    ("x[x > 9]",),
    ("x[x[..., 0] > -1, ::2]",),
    ("x[:, x[0] > 0]",),
    ("written(x, x > 0, x[x > 0] ** 2)",),
    ("written(x, x[..., 0] > 0, x[0, 0])",),
    ("x[xp.nonzero(x > 1)]", "x[xp.nonzero(x > 1, as_tuple=True)]"),
    ("xp.repeat(x, xp.sum(x[0] > 1, axis=0), axis=2)", "x.repeat_interleave((x[0] > 1).sum(0), 2)"),
    ("xp.repeat(x, 3, axis=1)", "x.repeat_interleave(3, 1)"),
    ("xp.tile(x, (2, 1, 3, 2))",),
    ("xp.flip(x, axis=(0, 2))", "x.flip(0, 2)"),
    ("xp.roll(x, (4, -1100), axis=(1, 2))", "x.roll((4, -1100), (1, 2))"),
    ("xp.moveaxis(x, (0, 2), (1, 0))",),
    ("xp.tril(x, k=3) - xp.triu(x, k=-1) * 2", "x.tril(3) - x.triu(-1) * 2"),
    ("xp.diff(x, n=2, prepend=x)",),
    ("xp.vecdot(x, x[:1])", "xp.linalg.vecdot(x, x[:1])"),
    ("xp.tensordot(x, x, axes=([2, 0], [2, 0]))", "xp.tensordot(x, x, ([2, 0], [2, 0]))"),
    ("xp.stack(xp.meshgrid(x[0, 0], x[:, 0, 0], indexing='xy'))",),
]


def close(got, expected):
    expected = expected.detach().numpy()
    assert got.shape == expected.shape
    bound = 1e-5 * abs(expected).max(initial=0)
    np.testing.assert_allclose(np.asarray(got), expected, rtol=0, atol=bound)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_values_and_gradients(case, shape):
    data = RANDOM.normal(size=shape).astype(np.float32)
    x = torch.tensor(data, requires_grad=True)
    expected = eval(case[-1], {"xp": torch, "x": x, "written": written})
    weights = RANDOM.normal(size=expected.shape).astype(np.float32)
    expected.backward(torch.tensor(weights))

    def ours(x):
        y = eval(case[0], {"xp": tw, "x": x, "written": written})
        return tw.sum(y * tw.asarray(weights)), y

    gradient, got = tw.grad(ours, has_aux=True)(tw.asarray(data))
    close(got, expected)
    close(gradient, x.grad)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_unique_and_searchsorted(shape):
    data = np.round(RANDOM.normal(size=shape) * 30).astype(np.float32)
    values, _, inverse, counts = tw.unique_all(tw.asarray(data))
    expected = torch.unique(torch.tensor(data), return_inverse=True, return_counts=True)
    for got, want in zip((values, inverse, counts), expected, strict=True):
        assert got.tolist() == want.tolist()
    places = torch.searchsorted(expected[0], torch.tensor(data * 2), side="right")
    assert tw.searchsorted(values, tw.asarray(data * 2), side="right").tolist() == places.tolist()
