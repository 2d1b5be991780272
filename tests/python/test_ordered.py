"""Top-k, sorts and running totals against NumPy, at sizes that reach every kernel."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from jax_oracle import assert_matches, assert_second_derivatives_match, reals

SPECIAL = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1e-40], np.float32)


@functools.cache
def small_device():
    """On a GPU, blocks have 256 elements and a binding 8,192."""
    return tw.open_device(max_invocations=32, max_workgroup_bytes=4096, max_binding_bytes=32768)


def with_ties(shape, special=True):
    generator = np.random.default_rng(shape)
    x = np.round(generator.standard_normal(shape, np.float32) * 300) / 7
    if special:
        x.flat[generator.integers(x.size, size=16)] = np.tile(SPECIAL, 2)
    return x


def order_of(x, axis, descending):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis, kind="stable")


def assert_top(x, k, axis=-1, largest=True, device=None):
    values, indices = tw.topk(tw.asarray(x, device=device), k, axis, largest)
    want = np.take(order_of(x, axis, largest), range(k), axis)
    assert indices.dtype == tw.int32
    np.testing.assert_array_equal(np.asarray(indices), want)
    np.testing.assert_array_equal(
        np.asarray(values), np.take_along_axis(x, want, axis), strict=True
    )


@pytest.mark.parametrize(
    "shape", [(1,), (700, 3), (41, 9), (5, 250), (3, 1000), (2, 4097), (530_001,)], ids=str
)
@pytest.mark.parametrize("descending", [False, True])
def test_sorts_are_stable(shape, descending):
    x = with_ties(shape)
    want = order_of(x, -1, descending)
    np.testing.assert_array_equal(
        np.asarray(tw.argsort(tw.asarray(x), descending=descending)), want
    )
    values = np.asarray(tw.sort(tw.asarray(x), descending=descending))
    assert values.tobytes() == np.take_along_axis(x, want, -1).tobytes()


@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((300, 7), 2),
        ((33, 65), 1),
        ((9, 1000), 10),
        ((3, 50_257), 50),
        ((2, 9000), 700),
        ((70_001,), 4000),
        ((1_100_000,), 20),
    ],
    ids=str,
)
@pytest.mark.parametrize("largest", [False, True])
def test_topk(shape, k, largest):
    assert_top(with_ties(shape), k, largest=largest)


@pytest.mark.parametrize("largest", [False, True])
def test_topk_of_rows_that_defeat_grouping(largest):
    at = np.arange(5000, dtype=np.float32)
    rows = [at, -at, at * 0, at * np.nan, at * 0 - np.inf, at % 256, -(at % 256), at // 700]
    assert_top(np.stack(rows), 12, largest=largest)


def test_most_of_many_long_rows():
    assert_top(with_ties((59, 9001)), 5000)


@pytest.mark.parametrize("dtype", ["float16", "int32", "uint32", "uint8", "bool"])
def test_topk_orders_each_dtype(dtype):
    x = with_ties((5, 63), special=dtype == "float16")
    if dtype != "float16":
        x = x > 0 if dtype == "bool" else x.astype(np.int64) * 16_000_001
    for largest in (False, True):
        assert_top(x.astype(dtype), 40, largest=largest)


def test_topk_along_any_axis_and_of_nothing():
    x = with_ties((4, 90, 3))
    for axis, k in [(0, 4), (1, 2), (-2, 0), (2, 1)]:
        assert_top(x, k, axis)
    assert [t.shape for t in tw.topk(tw.zeros((0, 5)), 3)] == [(0, 3), (0, 3)]
    assert [t.shape for t in tw.topk(tw.zeros((2, 0)), 0)] == [(2, 0), (2, 0)]


@pytest.mark.parametrize(
    ("shape", "k", "axis", "message"),
    [((3,), 4, 0, "k is 4"), ((3,), -1, 0, "k is -1"), ((3,), 1, 1, "axis 1"), ((), 1, -1, "axis")],
)
def test_topk_refuses(shape, k, axis, message):
    with pytest.raises(ValueError, match=f"topk: {message}"):
        tw.topk(tw.zeros(shape), k, axis)


@pytest.mark.parametrize(("shape", "k"), [((3, 3000), 3000), ((20_001,), 300)], ids=str)
def test_rows_past_a_binding_and_a_workgroup(shape, k):
    assert_top(with_ties(shape), k, device=small_device())


def test_topk_in_a_compiled_function():
    top = tw.compile(lambda x: tw.topk(x * 2, 3))
    for x in reals((2, 500), (2, 500)):
        values, indices = top(tw.asarray(x))
        np.testing.assert_array_equal(np.asarray(indices), np.argsort(-x)[:, :3])
        np.testing.assert_array_equal(np.asarray(values), -np.sort(-2 * x)[:, :3])


def test_topk_gradients():
    twins = (lambda x: tw.topk(x, 3)[0]), (lambda x: jax.lax.top_k(x, 3)[0])
    assert_matches(*twins, reals((2, 100)))
    assert_second_derivatives_match(*twins, reals((2, 100)))


@pytest.mark.parametrize(
    "shape",
    [
        (999, 3, 1),
        (7, 100, 1),
        (2, 9001, 1),
        (2, 40_001, 1),
        (3, 17_000, 3),
        (2, 2100, 37),
        (1, 2, 1100),
    ],
    ids=str,
)
def test_running_sums(shape):
    x = np.random.default_rng(0).integers(-9, 10, shape).astype(np.float32)
    got = tw.cumulative_sum(tw.asarray(x), axis=1)
    np.testing.assert_array_equal(np.asarray(got), np.cumsum(x, 1))


def test_running_sums_of_views_and_of_narrow_dtypes():
    x = np.random.default_rng(0).integers(0, 3, (40, 300))
    for dtype, view, axis in [
        (np.float32, np.s_[::2, :2:-1], 1),
        (np.float16, np.s_[1:, ::-1], 0),
        (np.uint8, np.s_[:, 1:], 1),
    ]:
        got = tw.cumulative_sum(tw.asarray(x.astype(dtype))[view], axis=axis)
        np.testing.assert_array_equal(np.asarray(got), np.cumsum(x[view], axis))


@pytest.mark.parametrize("shape", [(40_001, 1), (1100, 20)], ids=str)
def test_running_products_of_integers_wrap_if_asked(shape):
    x = np.random.default_rng(0).integers(-9, 10, shape, np.int32) * 2 + 1
    got = tw.cumulative_prod(tw.asarray(x), axis=0, dtype=tw.int32)
    np.testing.assert_array_equal(np.asarray(got), np.cumprod(x, 0, np.int32))


@pytest.mark.parametrize("shape", [(1 << 21, 1), (1 << 16, 32)], ids=str)
def test_a_running_sum_has_the_error_of_a_tree(shape):
    x = np.full(shape, 0.1, np.float32)
    got = np.asarray(tw.cumulative_sum(tw.asarray(x), axis=0))
    np.testing.assert_allclose(got, np.cumsum(x, 0, np.float64), rtol=2e-6)


def test_a_special_value_reaches_only_later_sums():
    x = np.ones((3, 40_001), np.float32)
    x[0, 20_000], x[1, [9, 30_000]], x[2, -1] = np.nan, [np.inf, -np.inf], -np.inf
    with np.errstate(invalid="ignore"):
        want = np.cumsum(x, 1)
    np.testing.assert_array_equal(np.asarray(tw.cumulative_sum(tw.asarray(x), axis=1)), want)


@pytest.mark.parametrize("length", [8000, 9000])
def test_running_sums_within_and_past_a_small_binding(length):
    x = np.arange(length, dtype=np.float32) % 7
    got = tw.cumulative_sum(tw.asarray(x, device=small_device()))
    np.testing.assert_array_equal(np.asarray(got), np.cumsum(x))


def test_running_sum_gradients():
    twins = (lambda x: tw.cumulative_sum(x, axis=1)), (lambda x: jnp.cumsum(x, 1))
    assert_second_derivatives_match(*twins, reals((2, 11, 3), low=-0.3, high=0.3))
    gradient = tw.grad(lambda x: tw.sum(tw.cumulative_sum(x)))(tw.ones(40_001))
    np.testing.assert_array_equal(np.asarray(gradient), np.arange(40_001, 0, -1))
