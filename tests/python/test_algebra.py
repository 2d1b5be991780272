"""einsum, split, logsumexp and linalg, against NumPy's values and JAX's gradients."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from jax_oracle import assert_close, assert_matches, assert_second_derivatives_match, reals

INF, NAN = np.inf, np.nan


def on_cpu(*arrays):
    """For cases that test how a graph is built, and would only cost a GPU its shaders."""
    return [tw.asarray(array, device="cpu") for array in arrays]


def by_the_cpu(function):
    """The same, for a function that is differentiated."""
    return lambda *x: function(*(t.to_device("cpu") for t in x)).to_device(x[0].device)


def ones(*shapes):
    return [tw.ones(shape) for shape in shapes]


EQUATIONS = {
    "ij,jk": [(3, 5), (5, 7)],
    "ba": [(3, 5)],
    "aZ": [(3, 5)],
    "ii": [(4, 4)],
    "iji->ji": [(4, 3, 4)],
    "iii,ij->j": [(3, 3, 3), (3, 2)],
    " i , j -> j i ": [(3,), (5,)],
    ",i->": [(), (5,)],
    "->": [()],
    "ij,ij->ij": [(3, 1), (1, 5)],
    "ij,jk->ik": [(3, 1), (5, 7)],
    "ij,kl->li": [(2, 3), (4, 5)],
    "...qd,...kd->...qk": [(2, 1, 3, 5), (4, 7, 5)],
    "i...j,j...": [(2, 3, 1, 5), (5, 4)],
    "...ii->...i": [(2, 3, 3)],
    "i...,i->i...": [(3,), (3,)],
    "bhqd,dbkh->khbq": [(2, 3, 5, 7), (7, 2, 4, 3)],
    "bn,anm,bm->ba": [(2, 5), (3, 5, 4), (2, 4)],
    "i,i,i,ij->j": [(3,), (3,), (3,), (3, 2)],
    "ij,jk->ki": [(3, 0), (0, 2)],
    "ij,ij->j": [(1, 0), (3, 1)],
    "ab,bc,cd,de,ef,fg,gh,hi,ij,jk,ka": [(3, 3)] * 11,
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation):
    arrays = reals(*EQUATIONS[equation])
    assert_close(tw.einsum(equation, *on_cpu(*arrays)), np.einsum(equation, *arrays))


def test_einsum_of_random_equations():
    random = np.random.default_rng(0)
    for _ in range(200):
        size = dict(zip("abcdeF", random.integers(1, 5, 6), strict=True))
        inputs = ["".join(random.choice(list(size), n)) for n in random.integers(5, size=5)]
        inputs = inputs[: random.integers(1, 6)]
        used = random.permutation(sorted(set("".join(inputs))))
        equation = ",".join(inputs) + "->" + "".join(used[: random.integers(5)])
        arrays = [random.integers(-3, 4, [size[c] for c in each]) for each in inputs]
        got = tw.einsum(equation, on_cpu(*(np.asarray(a, np.float32) for a in arrays)))
        np.testing.assert_array_equal(got, np.einsum(equation, *arrays), equation)


def test_einsum_with_more_labels_than_a_tensor_has_axes():
    """Any first product has 9 labels or more."""
    inputs = ["abcdefgp", "abhijklq", "cdehimnr", "fgjklmns"]
    arrays = reals(*[(2,) * 8] * 4)
    equation = ",".join(inputs) + "->sqpr"
    want = np.einsum(equation, *(a.astype(np.float64) for a in arrays), optimize=True)
    np.testing.assert_allclose(tw.einsum(equation, *on_cpu(*arrays)), want, atol=1e-4)


def test_einsum_sums_an_ellipsis_that_the_output_leaves_out():
    (x,) = reals((2, 3, 4))
    assert_close(tw.einsum("...i->i", *on_cpu(x)), x.sum((0, 1)))


@pytest.mark.parametrize("equation", ["bhqd,dbkh->khbq", "iii,ij->j"])
def test_einsum_gradients(equation):
    arrays = reals(*EQUATIONS[equation])
    assert_matches(lambda *x: tw.einsum(equation, *x), lambda *x: jnp.einsum(equation, *x), arrays)


@pytest.mark.parametrize("count", [3, 12])
def test_einsum_picks_an_order_that_stores_nothing_large(count):
    """From left to right, the first product would take 64 MiB."""
    device = tw.open_device("cpu")
    tw.set_memory_budget(4 << 20, device)
    tall = tw.asarray(np.full((4096, 2), 0.5, np.float32), device=device)
    extra = count - 3
    turns = [tw.asarray(np.eye(2, dtype=np.float32), device=device)] * extra
    links = "cdefghijklm"
    equation = "Ab,Bb,Bc" + "".join(f",{links[i : i + 2]}" for i in range(extra))
    assert np.all(np.asarray(tw.einsum(equation, tall, tall, tall, *turns)) == 1024)


def test_einsum_of_two_is_one_kernel():
    q, k = on_cpu(*reals((2, 9, 3, 16), (2, 11, 3, 16)))
    tw.reset_stats("cpu")
    tw.eval(tw.einsum("bqhd,bkhd->bhqk", q, k))
    assert tw.stats("cpu")["dispatches"] == 1


def test_einsum_dtypes():
    for dtype in (np.int32, np.uint8, np.bool_):
        x = (np.arange(12).reshape(3, 4) % 3).astype(dtype)
        for equation in ("ij,kj", "ij,kl->ik", "ij,ij->ij"):
            got, want = np.asarray(tw.einsum(equation, *on_cpu(x, x))), np.einsum(equation, x, x)
            assert got.dtype == dtype and got.tolist() == want.tolist()
    large, small = on_cpu(np.full(4, 300, np.float16), np.full(4, 2**-10, np.float16))
    product = tw.einsum("i,i,j->j", large, large, small)  # 360,000 is past f16
    assert product.dtype == tw.float16 and product.tolist() == [351.5] * 4
    for equation, x in (("i->", np.full(3, 200, np.uint8)), ("i,j", np.full(2, 2**16))):
        with pytest.raises(ValueError, match="does not fit"):
            tw.einsum(equation, *on_cpu(x) * (equation.count(",") + 1)).tolist()


@pytest.mark.parametrize(
    "equation, shapes, message",
    [
        ("ij,jk", [(2, 3)], "for 2 operands, but got 1"),
        ("ij", [(2, 3, 4)], "but 2 subscripts"),
        ("...ij", [(2,)], "but 2 subscripts"),
        ("ij,jk", [(2, 3), (4, 5)], "'j' has size 4 in operand 1"),
        ("...,...", [(2,), (3,)], r"'\.\.\.' has size 3"),
        ("ii", [(1, 3)], "different sizes"),
        ("i->j", [(2,)], "'j' is in no operand"),
        ("i->ii", [(2,)], "'i' is repeated"),
        ("i1", [(2, 2)], "column 2"),
        ("..i", [(2, 2)], "column 1"),
        ("...i...", [(2, 2)], "column 5"),
        ("i-", [(2,)], "column 2"),
        ("i->i->i", [(2,)], "only one output"),
        ("abcdefghi", [(2,)], "at most 8 axes"),
        ("abcde,fghij", [(1,) * 5] * 2, "rank 10"),
        ("," * 64, [()] * 65, "limit of 64"),
        ("", [], "at least one operand"),
    ],
)
def test_einsum_refuses(equation, shapes, message):
    with pytest.raises(ValueError, match=message):
        tw.einsum(equation, *ones(*shapes))


def test_split():
    (x,) = reals((4, 30))
    for cuts in (1, 3, [], [2], [5, 2, -1, 99], np.arange(30)):
        parts, expected = tw.split(*on_cpu(x), cuts, axis=-1), np.split(x, cuts, axis=-1)
        for got, want in zip(parts, expected, strict=True):
            assert_close(got, want)
    assert [part.shape for part in tw.split(tw.ones((4, 0)), 2)] == [(2, 0)] * 2
    for sections in (3, 0, -2):
        with pytest.raises(ValueError, match=f"does not make {sections} equal sections"):
            tw.split(tw.ones(4), sections)


def test_logsumexp():
    arrays = reals((3, 5, 7), low=-200, high=200)
    assert_matches(
        lambda x: tw.logsumexp(x, axis=(0, -1)), lambda x: jax.nn.logsumexp(x, (0, 2)), arrays
    )
    rows = [[-INF, -INF], [INF, INF], [INF, -INF], [-INF, 2], [NAN, INF], [3e38, -3e38], [INF, 1]]
    got = tw.logsumexp(tw.asarray(rows), axis=1, keepdims=True)
    np.testing.assert_array_equal(got, np.float32([[-INF, INF, INF, 2, NAN, 3e38, INF]]).T)
    assert tw.logsumexp(tw.ones((2, 0)), axis=1).tolist() == [-INF, -INF]
    assert tw.logsumexp(tw.asarray(3)).tolist() == 3.0
    with pytest.raises(ValueError, match="logsumexp: axis 2"):
        tw.logsumexp(tw.ones((2, 0)), axis=2)


@pytest.mark.parametrize("order", [2, 1, 0, INF, -INF, 3, 0.5, -1, -2.5, 200])
def test_vector_norm(order):
    (x,) = reals((3, 4, 5))
    for axis, keepdims in itertools.product([None, 1, (-1, 0), ()], [False, True]):
        options = {"ord": order, "axis": axis, "keepdims": keepdims}
        want = np.linalg.vector_norm(x.astype(np.longdouble), **options)
        assert_close(tw.linalg.vector_norm(*on_cpu(x), **options), want)


@pytest.mark.parametrize("order", [2, 3, -2])
def test_vector_norm_has_the_whole_range(order):
    rows = np.float32([[3e30, -4e30], [3e-30, 4e-30], [2e38, 1e38], [1e-30, 1e30], [0, 0], [0, 1]])
    rows = np.concatenate([rows, np.float32([[INF, 1], [INF, INF], [NAN, INF]])])
    with np.errstate(divide="ignore"):
        want = np.linalg.vector_norm(rows.astype(np.float64), ord=order, axis=1)
    got = tw.linalg.vector_norm(tw.asarray(rows), ord=order, axis=1)
    np.testing.assert_allclose(got, want, rtol=1e-6)


def test_norm_gradients():
    for order in (2, 3):
        assert_second_derivatives_match(
            by_the_cpu(lambda x, p=order: tw.linalg.vector_norm(x, ord=p, axis=0)),
            lambda x, p=order: jnp.linalg.vector_norm(x, ord=p, axis=0),
            reals((3, 4)),
        )
    slopes = tw.grad(lambda x: 100 * tw.sum(tw.linalg.vector_norm(x, axis=1)))
    got = slopes(tw.asarray([[0, 0], [3e37, -4e37], [3e-37, 4e-37]]))
    assert_close(got, [[0, 0], [60, -80], [60, 80]])
    slopes = tw.grad(lambda x: tw.linalg.vector_norm(x, ord=0.5))
    assert_close(slopes(*on_cpu([0.0, -1, 4])), [0, -3, 1.5])


def test_norm_dtypes_and_empty_axes():
    half = tw.linalg.vector_norm(*on_cpu(np.float16([3000, 4000])))
    assert (half.dtype, half.tolist()) == (tw.float16, 5000)
    assert tw.linalg.vector_norm(*on_cpu([-(2**31), 0])).tolist() == 2.0**31
    assert tw.linalg.vector_norm(tw.ones((2, 0)), axis=1, ord=INF).tolist() == [0, 0]
    assert tw.linalg.matrix_norm(tw.ones((0, 3)), ord=-1).tolist() == 0
    assert tw.linalg.matrix_norm(tw.ones((0, 3, 3))).shape == (0,)


@pytest.mark.parametrize("order", ["fro", 1, -1.0, INF, -INF])
def test_matrix_norm(order):
    (x,) = reals((2, 3, 5))
    for keepdims in (False, True):
        got = tw.linalg.matrix_norm(*on_cpu(x), ord=order, keepdims=keepdims)
        assert_close(got, np.linalg.matrix_norm(x, ord=order, keepdims=keepdims))


def test_diagonal_and_trace():
    x = np.arange(30).reshape(2, 3, 5)
    for offset in (-4, -3, -1, 0, 3, 5, 2**62):
        want = np.linalg.diagonal(x, offset=min(offset, 9))
        assert tw.linalg.diagonal(*on_cpu(x), offset=offset).tolist() == want.tolist()
        assert tw.linalg.trace(*on_cpu(x), offset=offset).tolist() == want.sum(-1).tolist()
    (bytes,) = on_cpu(np.full((2, 2), 200, np.uint8))
    assert tw.linalg.trace(bytes).tolist() == 400
    assert tw.linalg.trace(bytes, dtype=tw.uint8).tolist() == 144
    assert_matches(tw.linalg.trace, jnp.linalg.trace, reals((2, 3, 5)))


def test_outer_and_cross():
    assert_matches(by_the_cpu(tw.linalg.outer), jnp.outer, reals((3,), (5,)))
    assert_matches(by_the_cpu(tw.linalg.cross), jnp.cross, reals((4, 1, 3), (5, 3)))
    for axis, shapes in {-2: [(2, 3, 4), (3, 1)], 0: [(3, 2, 4), (3, 4)]}.items():
        a, b = (np.int32(9 * x) for x in reals(*shapes))
        got = tw.linalg.cross(*on_cpu(a, b), axis=axis)
        assert got.dtype == tw.int32 and got.tolist() == np.cross(a, b, axis=axis).tolist()


@pytest.mark.parametrize(
    "call, message",
    [
        ("matrix_norm(square, ord=2)", "order 2 needs singular values"),
        ("matrix_norm(square, ord=-2)", "order -2 needs singular values"),
        ("matrix_norm(square, ord='nuc')", "order nuc needs singular values"),
        ("matrix_norm(square, ord=1.5)", "not 1.5"),
        ("matrix_norm(vector)", "takes a matrix"),
        ("vector_norm(vector, ord=float('nan'))", "NaN"),
        ("vector_norm(vector[:0], ord=-1)", "empty axis"),
        ("vector_norm(square, axis=(0, -2))", "vector_norm: axis 0 is named twice"),
        ("outer(square, vector)", "two vectors"),
        ("cross(vector, vector[:1])", "does not have size 3"),
        ("cross(square, square[:2])", "do not broadcast"),
        ("cross(square, vector, axis=-2)", "out of range"),
        ("trace(vector)", "trace: takes a matrix"),
    ],
)
def test_linalg_refuses(call, message):
    with pytest.raises(ValueError, match=message):
        eval(call, vars(tw.linalg) | {"square": tw.ones((3, 3)), "vector": tw.ones(3)})


def test_linalg_has_the_products_of_the_top_level():
    for name in ("matmul", "matrix_transpose", "tensordot", "vecdot"):
        assert getattr(tw.linalg, name) is getattr(tw, name)
