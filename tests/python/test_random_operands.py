"""Products and reductions over padded, viewed and scaled inputs, at seeded random shapes.

The data is small integers, so every sum is exact. TENWEFT_SEEDS asks for more seeds.
"""

import os

import numpy as np
import pytest

import tenweft as tw

SIZES = (3, 4, 7, 8, 12, 20, 33, 64)
DTYPES = (np.float32, np.float32, np.float16, np.uint8)


def widths(rng, size):
    before, after = (int(rng.choice([0, 0, 1, 3, 4, 8])) for _ in range(2))
    return (before, after) if before + after < size else (0, 0)


def operand(rng, shape):
    """The same values as a tensor and as an array."""
    order = rng.permutation(len(shape)) if rng.integers(2) else np.arange(len(shape))
    stored = [shape[axis] for axis in order]
    flat = [stored[0], int(np.prod(stored[1:]))] if rng.integers(3) == 0 else stored
    around = [widths(rng, size) for size in flat]
    inner = [size - sum(both) for size, both in zip(flat, around, strict=True)]
    data, fill = rng.integers(0, 4, inner).astype(DTYPES[rng.integers(4)]), int(rng.integers(3))
    back = tuple(np.argsort(order).tolist())
    ours = tw.pad(tw.asarray(data), around, constant_values=fill)
    ours = tw.astype(tw.permute_dims(tw.reshape(ours, stored), back), tw.float32)
    theirs = np.pad(data, around, constant_values=fill).reshape(stored).transpose(back).astype("f")
    if rng.integers(4) == 0:
        ours, theirs = ours[..., ::-1], theirs[..., ::-1]
    if rng.integers(2):
        shift = rng.integers(-2, 3, [size if rng.integers(2) else 1 for size in shape]).astype("f")
        ours, theirs = ours + tw.asarray(shift), theirs + shift
    return ours, theirs


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENWEFT_SEEDS", "12"))))
def test_against_numpy(seed):
    rng = np.random.default_rng(seed)
    batch, m, k, n = (int(rng.choice(SIZES)) for _ in range(4))
    n += 600 * (seed % 4 == 0)
    a, want_a = operand(rng, [batch, m, k] if seed % 3 else [m, k])
    b, want_b = operand(rng, [batch, k, n])
    bias, want_bias = operand(rng, [m, n])
    np.testing.assert_array_equal(a @ b + bias, want_a @ want_b + want_bias)
    axis = seed % 3
    np.testing.assert_array_equal(tw.sum(b, axis=axis), want_b.sum(axis))
    np.testing.assert_array_equal(
        b - tw.max(b, axis=axis, keepdims=True), want_b - want_b.max(axis, keepdims=True)
    )
