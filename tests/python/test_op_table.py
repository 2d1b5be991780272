"""Every op of the table against NumPy, over dtypes, special values and awkward shapes."""

import ml_dtypes
import numpy as np
import pytest

import op_oracles as oracles
import tenweft as tw
from tenweft import _core

NAMES = list(_core.op_names())
HALVES = {"float16": (2.0**-11, 2.0**-25), "bfloat16": (2.0**-8, 0)}  # Half a step, and its least.
INTEGERS = ("int32", "uint32", "uint8", "bool")
SHAPES = [(), (0,), (1,), (7,), (257,), (1025,), (3, 0, 2), (13, 17)]
TINY = np.finfo(np.float32).tiny


def samples(dtype):
    rng = np.random.default_rng(0)
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        edges = [0, 1, 2, 3, 7, 31, 32, 33, 128, 255, -1, -2, -7, 2**31 - 1, -(2**31)]
        return np.array([*edges, *rng.integers(0, 2**32, 8)]).astype(dtype)
    edges = np.array([0, 1e-30, 1e-4, 0.5, 1, 1.5, 2, 2.5, 3, 20, 88, 1e4, 1e30, 3e38, np.inf])
    values = np.array([*edges, *-edges, np.nan, *rng.normal(0, 2, 22)], np.float32)
    if dtype == "bfloat16":
        return (values.view(np.uint32) & 0xFFFF0000).view(np.float32)
    with np.errstate(over="ignore"):
        return values.astype(dtype)


def combinations(name, dtype):
    """Every sample meets every other."""
    values = samples(dtype)
    axes = [samples("bool"), values, values] if name == "where" else [values] * oracles.arity(name)
    return [grid.ravel() for grid in np.meshgrid(*axes)]


def refuses(name, dtype):
    if dtype in INTEGERS:
        return dtype == "bool" and name in oracles.REFUSES_BOOL
    return name in oracles.REFUSES_FLOAT


def dtypes_of(name):
    return [dtype for dtype in ("float32", *HALVES, *INTEGERS) if not refuses(name, dtype)]


def upload(x, dtype):
    is_bfloat = dtype == "bfloat16" and x.dtype != bool
    return tw.asarray(x, dtype=tw.bfloat16) if is_bfloat else tw.asarray(x)


def assert_floats(name, result, want, dtype):
    stored = dtype if dtype in HALVES else "float32"
    assert result.dtype == getattr(tw, stored)
    got = np.asarray(result).astype(np.float64)
    relative, absolute = np.add(oracles.BOUNDS.get(name, (0, 0)), HALVES.get(dtype, (0, 0)))
    overflow = {"float16": 65520, "bfloat16": 2.0**128 - 2.0**119}.get(stored, 2.0**128 - 2.0**103)
    want = np.where(abs(want) >= overflow, np.copysign(np.inf, want), want)
    if name not in oracles.EITHER_ZERO:
        zeros = (want == 0) & (got == 0)
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]))
    normal = ~((abs(want) < TINY) & (abs(got) < TINY) & (want != 0))  # Subnormals may be flushed.
    np.testing.assert_allclose(got[normal], want[normal], rtol=relative, atol=absolute)


def check(name, operands, dtype):
    result = _core.apply(name, *(upload(x, dtype) for x in operands))
    if name in oracles.GIVES_FLOAT and dtype in INTEGERS:
        operands = [x.astype(np.float32) for x in operands]
    want = oracles.expected(name, operands)
    if name == "nextafter" and dtype in HALVES:
        halves = [x.astype(getattr(ml_dtypes, dtype, dtype)) for x in operands]
        with np.errstate(all="ignore"):
            stepped = np.nextafter(*halves).astype(np.float64)
        # Between equal zeros C gives the second, and NumPy's float16 the first.
        want = np.where(operands[0] == operands[1], operands[1], stepped)
    assert result.shape == want.shape
    if want.dtype.kind == "f":
        assert_floats(name, result, want, dtype)
    else:
        np.testing.assert_array_equal(np.asarray(result), want, strict=True)


@pytest.mark.parametrize("name, dtype", [(n, d) for n in NAMES for d in dtypes_of(n)])
def test_special_values(name, dtype):
    check(name, combinations(name, dtype), dtype)


@pytest.mark.parametrize("name", NAMES)
def test_awkward_shapes(name):
    dtype = dtypes_of(name)[0]
    operands = combinations(name, dtype)
    for shape in SHAPES:
        picks = np.random.default_rng(1).integers(len(operands[0]), size=shape)
        check(name, [np.asarray(x[picks]) for x in operands], dtype)


@pytest.mark.parametrize("dtype", [*HALVES, *INTEGERS, "float32"])
def test_broadcasting_over_packed_rows(dtype):
    values = samples(dtype)
    check("add", [np.resize(values, (5, 1, 7)), np.resize(values[::-1], (3, 1))], dtype)


@pytest.mark.parametrize(
    "name, dtype", [(n, d) for n in NAMES for d in ("float32", "bool") if refuses(n, d)]
)
def test_refused_dtypes(name, dtype):
    with pytest.raises(TypeError):
        _core.apply(name, *map(tw.asarray, combinations(name, dtype)))
