"""Numbers, operands and writes that could go wrong in silence give the right value or an error."""

import array
import fractions
import operator
import subprocess
import sys

import numpy as np
import pytest

import tenweft as tw
from tenweft import nn


def half(values):
    return tw.asarray(values, dtype=tw.float16)


@pytest.mark.parametrize("read_first", [False, True])
def test_a_half_op_rounds_whether_it_is_read_or_not(read_first):
    x = half([300])
    y = x * x
    if read_first:
        y.tolist()
    assert (y / x).tolist() == tw.astype(y, tw.float32).tolist() == [np.inf]
    assert tw.isfinite(y).tolist() == [False]


@pytest.mark.parametrize("fusion", [False, True])
def test_half_pooling_does_not_overflow(fusion):
    device = tw.open_device()
    tw.set_fusion(fusion, device)
    x = tw.asarray(np.full((1, 1, 56, 56), 30, np.float16), device=device)
    assert (nn.avg_pool2d(x, 56) + 0).item() == 30


def test_half_composites_round_once():
    assert nn.rms_norm(half([0.02] * 4), 4).tolist() == [1] * 4
    assert tw.vecdot(half([300, 300]), half([300, -299])).item() == 300
    assert nn.linear(half([300, 1]), half([300, 0]), half(-60000)).item() == 30000
    assert tw.diff(half([-40000, 30000, 60000]), n=2).tolist() == [-40000]
    x = np.linspace(-4, 4, 200).astype(np.float16)
    wide = nn.softplus(tw.asarray(x, dtype=tw.float32), beta=3.3)
    assert nn.softplus(half(x), beta=3.3).tolist() == tw.astype(wide, tw.float16).tolist()


def test_comparisons_are_exact():
    assert (half([0.1]) >= 0.1).tolist() == [True]
    assert (tw.asarray([3e9], dtype=tw.uint32) > tw.asarray([5])).tolist() == [True]
    assert (tw.asarray([3e9], dtype=tw.uint32) == np.int64(3e9)).tolist() == [True]


@pytest.mark.parametrize(
    ("scalar", "dtype", "value"),
    [
        (np.int64(2), tw.int32, 400),
        (np.int8(-2), tw.int32, -400),
        (np.uint32(2), tw.uint32, 400),
        (np.uint8(2), tw.uint8, 144),
        (np.float16(2), tw.float16, 400),
        (np.float64(2), tw.float32, 400),
    ],
)
def test_a_numpy_scalar_keeps_its_dtype(scalar, dtype, value):
    x = tw.asarray([200], dtype=tw.uint8)
    for product in (x * scalar, scalar * x, tw.multiply(x, scalar)):
        assert (product.dtype, product.tolist()) == (dtype, [value])
    assert tw.result_type(x, scalar) == tw.full(1, scalar).dtype == dtype


@pytest.mark.parametrize(
    "total",
    [
        lambda: tw.sum(tw.arange(100_000)),
        lambda: tw.sum(tw.full((3000, 4000, 3), 200, dtype=tw.uint8)),
        lambda: tw.prod(tw.arange(1, 20)),
        lambda: tw.cumulative_sum(tw.arange(100_000)),
        lambda: tw.cumulative_prod(tw.arange(1, 20)),
        lambda: tw.vecdot(tw.asarray([70_000]), tw.asarray([70_000])),
    ],
)
def test_an_integer_total_that_does_not_fit_is_an_error(total):
    with pytest.raises(ValueError, match="float"):
        total().tolist()


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("sum", np.sum),
        ("prod", np.prod),
        ("cumulative_sum", np.cumsum),
        ("cumulative_prod", np.cumprod),
    ],
)
def test_a_total_wraps_in_a_named_dtype(name, twin):
    x = np.arange(2**30 + 1, 2**30 + 12, 2, dtype=np.int32)
    got = getattr(tw, name)(tw.asarray(x), dtype=tw.int32)
    assert got.tolist() == twin(x, dtype=np.int32).tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: tw.asarray(np.array([1, 1e39])),
        lambda: tw.asarray([[-1e39]]),
        lambda: tw.full(2, 1e39),
        lambda: tw.full_like(tw.ones(2), 1e39),
        lambda: tw.ones(2) * 1e39,
        lambda: tw.ones(2) * np.float64(1e39),
        lambda: tw.ones(2) + [1, 1e39],
        lambda: tw.arange(1e39, 2e39, 1e39),
        lambda: tw.linspace(0, 1e39, 3),
        lambda: tw.pad(tw.ones(2), 1, constant_values=1e39),
        lambda: tw.random.normal(2, std=1e39),
        lambda: tw.Variable(tw.ones(2)).__setitem__(0, 1e39),
        lambda: tw.Variable(tw.ones(2)).__setitem__(..., np.array([1, 1e39])),
        lambda: tw.matmul_streamed([[1e39]], [[1.0]]),
    ],
)
def test_a_number_past_float32_is_refused(call):
    with pytest.raises(ValueError, match="fit|range"):
        call()


def test_a_named_dtype_is_a_cast():
    assert tw.asarray([1e39], dtype=tw.float32).tolist() == [np.inf]
    assert tw.full(1, -1e39, dtype=tw.float32).tolist() == [-np.inf]


class Foreign:
    """Another library's tensor."""

    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2])


class Exporter:
    def __dlpack__(self, **options):
        return np.array([1, 2]).__dlpack__(**options)

    def __dlpack_device__(self):
        return (1, 0)


@pytest.mark.parametrize(
    "other",
    [[1, 2], (1, 2), range(1, 3), array.array("i", [1, 2]), Foreign(), Exporter()],
    ids=type,
)
def test_what_is_like_an_array_is_an_operand(other):
    x, mine, theirs = tw.asarray([1, 3]), np.array([1, 3]), np.array([1, 2])
    for op in (operator.eq, operator.ne, operator.gt, operator.add, operator.mul, operator.matmul):
        assert op(x, other).tolist() == op(mine, theirs).tolist()
        assert op(other, x).tolist() == op(theirs, mine).tolist()


def test_other_operands():
    x = tw.asarray([0.5, 1])
    assert (x == fractions.Fraction(1, 2)).tolist() == [True, False]
    assert operator.eq(x, None) is operator.eq(x, "auto") is False
    for other in (1j, {0.5, 1}, iter([0.5, 1])):
        with pytest.raises(TypeError):
            operator.eq(x, other)


@pytest.mark.parametrize(
    "use",
    [
        tw.asarray,
        tw.from_dlpack,
        lambda m: tw.asarray([m, m]),
        lambda m: tw.ones(2) + m,
        lambda m: tw.ones(2)[m],
        lambda m: tw.Variable(tw.ones(2)).__setitem__(..., m),
        lambda m: tw.matmul_streamed(m[None], m[:, None]),
    ],
)
def test_a_masked_array_is_refused(use):
    with pytest.raises(TypeError, match="filled"):
        use(np.ma.array([0, 1], mask=[False, True]))


@pytest.mark.parametrize("make", [tw.asarray, tw.Variable])
def test_a_write_is_made_or_refused(make):
    v = make(tw.zeros((2, 2)))
    for statement in ("v[0][1] = 5", "v[0][1] += 5", "v.T[0] = 5", "tw.reshape(v, 4)[1] = 5"):
        with pytest.raises(ValueError, match=r"v\[0, 1\]"):
            exec(statement, {"v": v, "tw": tw})
    with pytest.raises(ValueError, match=r"x\[i, j\]"):
        for row in v:
            row[0] = 5
    with pytest.raises(ValueError, match="inplace"):
        nn.relu(v[0], inplace=True)
    v[0] += 1
    held = {"row": v[1]}
    held["row"][0] = 7
    assert (v.tolist(), held["row"].tolist()) == ([[1, 1], [0, 0]], [7, 0])
    for row in v:
        row += 1
        assert float(row[0]) > 0


def test_regrouping_does_not_overflow():
    assert tw.cumulative_prod(tw.asarray([0] + [1e6] * 20)).tolist() == [0] * 21
    assert tw.cumulative_prod(tw.asarray([0] + [2.0] * 299)).tolist() == [0] * 300
    ends = tw.cumulative_prod(tw.asarray([1e-30] + [1] * 7 + [1e30] * 2))[-2:]
    np.testing.assert_allclose(ends, [1, 1e30], rtol=1e-6)


def test_norms_of_a_constant_are_zero():
    x = tw.asarray(np.full((768, 1), 1000.1))
    assert not tw.any(nn.layer_norm(x.T, 768))
    assert not tw.any(nn.batch_norm(x, None, None, training=True))


@pytest.mark.parametrize("wrap", [float, tw.asarray])
@pytest.mark.parametrize("bounds", [(1000.0, 1001.0), (1001.0, 1000.0), (-1001.0, -1000.0)])
def test_uniform_never_reaches_high(bounds, wrap):
    draws = np.asarray(tw.random.Generator(1).uniform(200_000, *map(wrap, bounds)))
    assert min(bounds) <= draws.min() < draws.max() <= max(bounds)
    assert bounds[1] not in draws


def test_each_element_of_a_parameter_gets_its_own_draw():
    assert len(set(tw.random.Generator(1).normal(mean=tw.zeros(5)).tolist())) == 5


def test_processes_draw_other_numbers_unless_seeded():
    program = (
        "import tenweft as tw; draw = lambda: print(tw.random.bits(4, device='cpu').tolist());"
        "draw(); tw.random.seed(3); draw()"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", program]).splitlines() for _ in range(2)
    )
    assert first[0] != second[0] and first[1] == second[1]


def test_no_argument_is_ignored():
    x = tw.ones((2, 2))
    with pytest.raises(ValueError, match="copy=False"):
        tw.reshape(x, 4, copy=False)
    with pytest.raises(ValueError, match="causal_offset"):
        nn.scaled_dot_product_attention(x, x, x, causal_offset=1)
    with pytest.raises(ValueError, match="ignore_index"):
        nn.cross_entropy(x, x, ignore_index=0)
