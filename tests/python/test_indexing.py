"""Reading and assigning through an index, against NumPy."""

import numpy as np
import pytest

import tenweft as tw

X = np.arange(120, dtype=np.int32).reshape(2, 3, 4, 5)
s = np.s_
KEYS = [
    (), ..., None, -1, np.int64(1), s[1, -2, 3, 0], s[:, 1:], s[..., ::-2], s[:, 5:], s[:, -9::-1],
    s[None, 0, ..., None, 3:0:-1], s[:, : 10**30, :: -(10**30)], s[:, 2:1],
    [1, 0], [], s[:, [[0], [-1]]], s[:, [0, 2], [1, -1]], s[:, [[0], [2]], [1, 3], ::-2],
    s[[1, 0], :, [3, 1]], s[0, :, [3, 1]], s[:, 1, [3, 1]], s[:, [0, 1], None, [2, 3]],
    s[:, [0, 1], ..., [2, 3], :], s[None, ..., np.array([4, 0], np.uint8)], s[:, np.array(1), :, 2],
    s[:0, [1, 2]], s[[0, 1], [1, 2], [2, 3], [-1, 0]], s[-(10**30) :, : -(10**30)],
    X % 3 == 0, X < 0, X >= 0, [False, True], s[1, X[0, :, :, 0] % 2 == 0, ::2], True, False,
    s[..., X[0, 0, 0] > 2], s[0, :, X[0, 0, :, 0] > 0], s[:, True, 1], s[[True, True], [2, 0]],
    s[[True, False], :, X[0, 0, :, 0] > 0], s[[[1], [0]], :, X[0, 0] % 7 == 0],
]  # fmt: skip


def briefly(key):
    return " ".join(str(key).split())[:60]


@pytest.mark.parametrize("key", KEYS, ids=briefly)
def test_read(key):
    np.testing.assert_array_equal(np.asarray(tw.asarray(X)[key]), X[key], strict=True)


@pytest.mark.parametrize("key", KEYS, ids=briefly)
def test_assign(key):
    for value in (-7.5, -1 - X[key]):
        t, expected = tw.asarray(X), X.copy()
        t[key] = expected[key] = value
        np.testing.assert_array_equal(np.asarray(t), expected, strict=True)


@pytest.mark.parametrize("key", [s[1, :, 2], s[:, [2, 0]], s[:, [True, False, True]]], ids=str)
def test_a_tensor_value_is_broadcast_and_cast(key):
    value = np.arange(5, dtype=np.float32).reshape(1, 1, 1, 1, 5) + 0.5
    t, expected = tw.asarray(X), X.copy()
    t[key], expected[key] = tw.asarray(value), value
    np.testing.assert_array_equal(np.asarray(t), expected, strict=True)


@pytest.mark.parametrize(
    "key",
    [2, -3, s[0, 0, 0, 0, 0], s[..., 0, ...], 1.0, "a", [0.5], [2], s[[0], [3]], s[[1], [-4]],
     s[[0, 1], [0, 1, 2]], [True, False, True], 10**30, s[[True, True], [0, 1, 2]]],
    ids=str,
)  # fmt: skip
def test_bad_keys_fail_at_the_call(key):
    t = tw.asarray(X)
    with pytest.raises(IndexError):
        t[key]
    with pytest.raises(IndexError):
        t[key] = 0


def test_computed_indices_are_checked_on_each_axis():
    t, i = tw.asarray(X), tw.arange(2)
    np.testing.assert_array_equal(np.asarray(t[i, i + 1]), X[[0, 1], [1, 2]])
    with pytest.raises(IndexError):
        np.asarray(t[i, 3 - i])


def test_a_bad_value_changes_nothing():
    t = tw.zeros(3, dtype=tw.uint8)
    for value in (256, [1, 2]):
        with pytest.raises(ValueError):
            t[:] = value
    assert t.tolist() == [0, 0, 0]


@pytest.mark.parametrize("shape", [(300, 41), (3, 277, 24), (2, 256, 16)])
def test_large_transposes(shape):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    for rows in (slice(None), slice(None, None, -1)):
        got = tw.asarray(x)[..., rows, :].mT + 1
        np.testing.assert_array_equal(np.asarray(got), x[..., rows, :].swapaxes(-1, -2) + 1)


def test_scatter_sets_positions_along_an_axis():
    placed = tw.scatter(tw.zeros((2, 3)), tw.asarray([[2], [0]]), tw.asarray([[5.0], [7.0]]))
    assert placed.tolist() == [[0, 0, 5], [7, 0, 0]]
