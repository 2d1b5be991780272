"""Results whose size depends on the data. test_indexing.py and test_array_api.py have more."""

import numpy as np
import pytest

import tenweft as tw

RANDOM = np.random.default_rng(0)


def same(got, expected):
    assert got.shape == expected.shape
    np.testing.assert_array_equal(np.asarray(got), expected)


@pytest.mark.parametrize(
    "x",
    [
        RANDOM.integers(-40, 40, (13, 79)).astype(np.int32),
        np.array([2**32 - 1, 0, 2**31, 0], np.uint32),
        np.array([0.0, np.inf, -0.0, 1.5, -np.inf, 1.5], np.float16),
        np.array([True, False, True]),
        np.array(7, np.int32),
        np.zeros((2, 0), np.int32),
    ],
    ids=lambda x: f"{x.dtype}{x.shape}",
)
def test_unique_matches_numpy(x):
    got, expected = tw.unique_all(tw.asarray(x)), np.unique_all(x)
    assert got._fields == expected._fields
    assert [t.dtype.name for t in got] == [x.dtype.name, "int32", "int32", "int32"]
    for pair in zip(got, expected, strict=True):
        same(*pair)


def test_every_nan_is_distinct():
    x = tw.asarray([tw.nan, 2, tw.nan, 2])
    same(tw.unique_values(x), np.array([2, np.nan, np.nan]))
    assert tw.unique_counts(x).counts.tolist() == [2, 1, 1]
    assert tw.unique_inverse(x).inverse_indices.tolist() == [1, 0, 2, 0]


def test_only_the_count_comes_to_the_host():
    x = RANDOM.normal(size=70_001).astype(np.float32)
    t = tw.asarray(x)
    tw.reset_stats()
    picked = t[t > 1]
    tw.eval(picked, *tw.nonzero(t))
    assert tw.stats()["bytes_downloaded"] <= 8
    same(picked, x[x > 1])


def test_a_mask_passes_gradients():
    def loss(x):
        y = tw.exp(x)
        return tw.sum(y[y > 1] ** 2)

    x = np.array([[-1, 0.5, 1], [2, -2, 0]], np.float32)
    expected = np.where(x > 0, 2 * np.exp(2 * x), 0)
    np.testing.assert_allclose(np.asarray(tw.grad(loss)(tw.asarray(x))), expected, rtol=1e-5)

    def written(x, values):
        y = +x
        y[x > 0] = values
        return tw.sum(y * tw.reshape(tw.arange(6), (2, 3)))

    by_x, by_values = tw.grad(written, (0, 1))(tw.asarray(x), tw.ones(3))
    assert (by_x.tolist(), by_values.tolist()) == ([[0, 0, 0], [0, 4, 5]], [1, 2, 3])


def test_a_result_keeps_the_values_of_its_call():
    v = tw.Variable(tw.asarray([3.0, -1.0, 2.0]))
    picked, values = v[v > 0], tw.unique_values(v)
    v[v > 0] *= 10
    assert (v.tolist(), picked.tolist(), values.tolist()) == ([30, -1, 20], [3, 2], [-1, 2, 3])


def test_the_values_must_fit_the_count():
    t = tw.arange(4)
    with pytest.raises(ValueError, match="broadcast"):
        t[t > 0] = [1, 2]
    assert t.tolist() == [0, 1, 2, 3]


def test_a_fault_in_the_data_is_raised_by_the_call():
    with pytest.raises(IndexError):
        tw.nonzero(tw.take(tw.ones(3), tw.arange(3) * 2))
    with pytest.raises(ValueError, match="does not fit"):
        tw.repeat(tw.ones(2), [2**30, 2**30])
    with pytest.raises(TypeError, match="integers"):
        tw.repeat(tw.ones(2), tw.ones(2))


def test_a_recording_takes_what_needs_no_count_from_its_inputs():
    @tw.compile
    def clear_rows(x):
        y = +x
        y[x[:, 0] > 0] = tw.asarray([7, 8])
        return y[[True, False, True]]

    assert clear_rows(tw.asarray([[1, 2], [3, 4], [0, 5]])).tolist() == [[7, 8], [0, 5]]
    assert clear_rows(tw.asarray([[0, 2], [3, 4], [1, 5]])).tolist() == [[0, 2], [7, 8]]
    with pytest.raises(IndexError, match="fixed shapes: use where"):
        tw.compile(lambda x: x[x > 0])(tw.ones(3))


def test_the_namespace_says_so():
    capabilities = tw.__array_namespace_info__().capabilities()
    assert capabilities["boolean indexing"] and capabilities["data-dependent shapes"]
