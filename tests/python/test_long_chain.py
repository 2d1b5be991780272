"""A loop may go on for long without reading a result."""

import numpy as np

import tenweft as tw


def test_100_000_dependent_ops():
    want = np.arange(5, dtype=np.uint32)
    x = tw.asarray(want)
    for _ in range(50_000):  # A random number generator, so a lost or reordered step shows.
        x = x * 1664525 + 1013904223
        want = want * 1664525 + 1013904223
    np.testing.assert_array_equal(np.asarray(x), want, strict=True)
