"""The namespace against NumPy: each expression is evaluated with both as `xp`."""

import inspect

import numpy as np
import pytest

import tenweft as tw

RANDOM = np.random.default_rng(0)
INPUTS = {
    "x": RANDOM.integers(-8, 9, (2, 3, 4)).astype(np.float32) / 4,
    "m": RANDOM.integers(-5, 6, (3, 4)).astype(np.int32),
    "b": RANDOM.random((3, 4)) < 0.5,
    "u": np.array([200, 100, 3], np.uint8),
    "i": np.array([2, 0, -1], np.int32),
    "v": np.array([-np.inf, -1, 0, 0, 0.5, 2, np.nan], np.float32),
    "none": np.zeros((0, 3), np.float32),
}
NARROWED = {"float64": "float32", "int64": "int32", "uint64": "uint32"}

CASES = """
xp.arange(5); xp.arange(5, -4, -2); xp.arange(0, 1, 0.25); xp.arange(3, 1)
xp.zeros(3); xp.ones((2, 0), dtype=xp.uint8); xp.empty((0, 2)); xp.empty_like(none)
xp.full((2,), True); xp.full((), 3); xp.full(2, 1.5); xp.full(2, 2**32 - 1, dtype=xp.uint32)
xp.zeros_like(b); xp.ones_like(u); xp.full_like(m, 7, dtype=xp.float16)
xp.linspace(-1, 2, 7); xp.linspace(0, 1, 4, endpoint=False); xp.linspace(3, 4, 1)
xp.linspace(0, 1, 0); xp.linspace(0.1, 1e-9, 12)[::11]
xp.eye(3); xp.eye(2, 4, k=1, dtype=xp.bool); xp.tril(x, k=-1); xp.triu(b, k=1)
xp.meshgrid(i, m[0], i[:2]); xp.meshgrid(i, m[0], indexing="ij"); xp.meshgrid(i)
xp.astype(x, xp.int32); xp.astype(m, xp.bool); xp.reshape(x, (4, -1))
xp.expand_dims(m, axis=-1); xp.squeeze(x[:1, :, :1], axis=(0, -1)); xp.permute_dims(x, (2, 0, 1))
xp.moveaxis(x, 0, -1); xp.moveaxis(x, (0, 1), (2, 0)); xp.matrix_transpose(x)
xp.broadcast_to(i, (2, 3)); xp.broadcast_arrays(x, i[:, None])
xp.concat([m, m[:1]]); xp.concat([m, i], axis=None); xp.stack([m, -m], axis=-1)
xp.unstack(x, axis=-2); xp.flip(x); xp.flip(x, axis=(0, -1))
xp.roll(x, 5); xp.roll(x, (1, -6), axis=(1, 2)); xp.roll(x, 1, axis=(0, 1)); xp.roll(none, 2)
xp.repeat(m, 2); xp.repeat(x, 3, axis=-2); xp.repeat(m, 0, axis=1)
xp.tile(m, (2,)); xp.tile(m, (2, 1, 3)); xp.tile(none, (2, 2))
xp.pad(m, 1); xp.pad(m, (0, 2)); xp.pad(m, ((1, 0), (2, 3)), constant_values=7)
xp.clip(x, -1, 0.5); xp.clip(m, max=1); xp.clip(v, min=0); xp.clip(m); xp.where(b, x, 0)
xp.positive(x); xp.real(x); xp.conj(x); xp.subtract(1, x)
xp.sum(x); xp.sum(x, axis=()); xp.sum(u); xp.sum(u, dtype=xp.uint8); xp.sum(x, dtype=xp.int32)
xp.prod(m, axis=0); xp.mean(x, axis=(0, 2), keepdims=True); xp.min(x, axis=1); xp.max(m)
xp.var(x, axis=-1, correction=1); xp.std(x, axis=0); xp.any(b, axis=0); xp.all(m, axis=1)
xp.all(none); xp.count_nonzero(x, axis=1); xp.count_nonzero(v)
xp.cumulative_sum(u); xp.cumulative_sum(x, axis=-2, include_initial=True)
xp.cumulative_prod(m, axis=1, include_initial=True); xp.cumulative_sum(u, dtype=xp.uint8)
xp.diff(x); xp.diff(m, axis=0, n=2, prepend=m[:1], append=m); xp.diff(b); xp.diff(i, n=4)
xp.matmul(x, m.T * 1.0); xp.tensordot(x, x[0]); xp.tensordot(i, m, axes=0)
xp.tensordot(x, x, axes=([2, 0], [2, 0])); xp.vecdot(x, x[0], axis=-2); xp.vecdot(u % 4, u % 4)
xp.argmax(x); xp.argmin(x, axis=1, keepdims=True); xp.sort(x, axis=1); xp.argsort(m, stable=True)
xp.searchsorted(v, x); xp.searchsorted(v, v); xp.searchsorted(v, v, side="right")
xp.searchsorted(v, 0.25); xp.searchsorted(v[:0], v); xp.searchsorted(i, m, sorter=xp.argsort(i))
xp.take(v, i); xp.take(x, i, axis=1); xp.take_along_axis(m, i[:, None], axis=1)
xp.nonzero(x); xp.nonzero(v); xp.nonzero(none); xp.nonzero(b & ~b); xp.nonzero(b | ~b)
xp.repeat(m, i + 1, axis=0); xp.repeat(m, [2]); xp.repeat(u, u); xp.repeat(none, i[:0], axis=0)
xp.meshgrid(); xp.broadcast_arrays(); xp.unstack(none); xp.diff(m, append=m); xp.eye(0, 2)
"""

REFUSED = """
xp.nonzero(v[0]); xp.repeat(m, i + 1); xp.broadcast_arrays(m, i); xp.unstack(m, axis=2)
xp.repeat(i, i); xp.repeat(i, -1); xp.full(2, 256, dtype=xp.uint8); xp.eye(-1); xp.tril(v)
xp.linspace(0, 1, -1); xp.meshgrid(i, indexing="yx"); xp.squeeze(x, axis=0); xp.flip(x, axis=3)
xp.flip(x, axis=(0, -3)); xp.moveaxis(x, (0, 1), 0); xp.roll(x, (1, 2), axis=0); xp.stack([m, i])
xp.cumulative_sum(x); xp.diff(x, n=-1); xp.take(x, i); xp.tensordot(m, m.T); xp.vecdot(m, m[:, :1])
xp.searchsorted(m, i); xp.searchsorted(v, v, side="up"); xp.finfo(m); xp.iinfo(x); xp.result_type(1)
xp.isdtype(xp.bool, "real"); xp.nn.gelu(x, "erf"); xp.nn.pad(x, (1,)); xp.nn.pad(x, (1, 1), "wrap")
"""


def split(cases):
    return [case for line in cases.strip().splitlines() for case in line.split("; ")]


def evaluate(expression, xp):
    return eval(expression, {"xp": xp} | {name: xp.asarray(a) for name, a in INPUTS.items()})


def check(got, expected):
    assert got.shape == expected.shape
    assert got.dtype.name == NARROWED.get(expected.dtype.name, expected.dtype.name)
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(np.asarray(got), expected, rtol=1e-6)
    else:
        np.testing.assert_array_equal(np.asarray(got), expected)


@pytest.mark.parametrize("expression", split(CASES))
def test_matches_numpy(expression):
    got, expected = evaluate(expression, tw), evaluate(expression, np)
    if not isinstance(expected, list | tuple):
        got, expected = [got], [expected]
    for pair in zip(got, expected, strict=True):
        check(*pair)


@pytest.mark.parametrize("expression", split(REFUSED))
def test_refused(expression):
    with pytest.raises(ValueError):
        evaluate(expression, tw)


ELEMENTWISE = [
    name
    for name in tw.__all__
    if isinstance(getattr(np, name, None), np.ufunc) and name not in ("matmul", "vecdot")
]


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_each_name_reaches_its_op(name):
    if name.startswith(("bitwise", "logical", "invert", "left_shift", "right_shift")):
        args = np.array([[0, 5, 12, 0], [3, 0, 6, 0]], np.int32)
    else:
        args = np.array([[0.5, -0.75, 2.5, 3, np.inf, np.nan], [2, 3, -1.5, 3, 1, 1]], np.float32)
    args = args[: getattr(np, name).nin]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*args)
    check(getattr(tw, name)(*map(tw.asarray, args)), expected)


@pytest.mark.parametrize(
    "expression",
    split("""
xp.positive(t); xp.clip(t); xp.astype(t, t.dtype); xp.reshape(t, (3,)); xp.squeeze(t, axis=())
xp.roll(t, 0, axis=0); xp.flip(t, axis=()); xp.tile(t, ()); xp.diff(t, n=0); xp.concat([t]); t[...]
"""),
)
def test_assigning_to_a_result_leaves_the_argument(expression):
    t = tw.arange(3)
    result = eval(expression, {"xp": tw, "t": t})
    result[0] = 9
    assert t.tolist() == [0, 1, 2]


def test_descending_sorts_are_stable():
    t = tw.asarray([1, 3, 1, 3])
    assert tw.sort(t, descending=True).tolist() == [3, 3, 1, 1]
    assert tw.argsort(t, descending=True).tolist() == [1, 3, 0, 2]


def test_scatter_add_sums_repeats():
    assert tw.scatter_add(tw.ones(3), tw.asarray([2, 0, 2]), 1.5).tolist() == [2.5, 1, 4]


NAMES = ["bool", "uint8", "int32", "uint32", "float16", "float32"]


@pytest.mark.parametrize("name", NAMES)
def test_dtype_questions(name):
    ours, theirs = getattr(tw, name), np.dtype(name)
    for other in NAMES:
        assert tw.can_cast(ours, getattr(tw, other)) == np.can_cast(theirs, other)
    for kind in ["bool", "signed integer", "integral", "numeric", ("bool", "real floating")]:
        assert tw.isdtype(ours, kind) == np.isdtype(theirs, kind)
    for other in [True, 1, 1.0, tw.ones(1, dtype=tw.uint8)]:
        assert tw.result_type(ours, other) == (tw.ones(1, dtype=ours) * other).dtype


def test_limits():
    for name in ["float16", "float32"]:
        for field in ["bits", "eps", "max", "min", "smallest_normal"]:
            assert getattr(tw.finfo(getattr(tw, name)), field) == getattr(np.finfo(name), field)
    for name in ["uint8", "int32", "uint32"]:
        for field in ["bits", "max", "min"]:
            assert getattr(tw.iinfo(getattr(tw, name)), field) == getattr(np.iinfo(name), field)


def test_namespace_info():
    info = tw.__array_namespace_info__()
    assert info.default_device() == tw.zeros(1).device
    assert info.default_device().name in [device.name for device in info.devices()]
    assert info.default_dtypes()["indexing"] == tw.argmax(tw.zeros(1)).dtype
    assert info.dtypes(kind="unsigned integer") == {"uint8": tw.uint8, "uint32": tw.uint32}
    highest = tw.zeros((1,) * info.capabilities()["max dimensions"])
    with pytest.raises(ValueError):
        tw.expand_dims(highest)


def test_public_functions_have_docstrings():
    public = [getattr(module, name) for module in (tw, tw.nn) for name in module.__all__]
    assert [f.__name__ for f in public if inspect.isfunction(f) and not f.__doc__] == []
