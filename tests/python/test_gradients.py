"""The values and gradients of ops, against JAX."""

import gguf
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from gguf_files import write_gguf
from jax_oracle import assert_close, assert_matches, assert_second_derivatives_match, reals
from op_oracles import REFUSES_FLOAT, arity, words
from tenweft import _core

GIVES_BOOL = words(
    "equal not_equal less less_equal greater greater_equal isnan isinf isfinite signbit "
    "logical_and logical_or logical_xor logical_not"
)
OPS = sorted(set(_core.op_names()) - GIVES_BOOL - REFUSES_FLOAT - {"nextafter", "where"})
TWINS = {
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "neg": jnp.negative,
    "rsqrt": jax.lax.rsqrt,
    "erf": jax.lax.erf,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    **{name: getattr(jax.nn, name) for name in words("relu sigmoid softplus silu")},
}
DOMAINS = {
    **dict.fromkeys(words("sqrt rsqrt log log1p log2 log10 pow"), (0.2, 3)),
    **dict.fromkeys(words("asin acos atanh tan"), (-0.9, 0.9)),
    "acosh": (1.2, 4),
}


@pytest.mark.parametrize("name", OPS)
def test_op(name):
    low, high = DOMAINS.get(name, (-3, 3))
    arrays = reals(*[(3, 4), (3, 4)][: arity(name)], low=low, high=high)
    twin = TWINS.get(name) or getattr(jnp, name)
    assert_matches(lambda *inputs: _core.apply(name, *inputs), twin, arrays)


PICKS = np.array([[4, 0, 4], [1, -1, 2], [3, 3, 3]], np.int32)

# Each takes the namespace, which is tenweft or jax.numpy, and then arrays of the shapes.
CASES = {
    "broadcast": (lambda xp, a, b, c: a * b + c, (2, 1, 5), (3, 1), ()),
    "where": (lambda xp, a, b: xp.where(a > b, a, b * b), (3, 5), (5,)),
    "clip": (lambda xp, a: xp.clip(a, -0.3, 0.4), (3, 5)),
    "permute": (lambda xp, a: xp.reshape(xp.permute_dims(a, (2, 0, 1)), (10, 3)), (2, 3, 5)),
    "slices": (lambda xp, a: a[1:, ::-2, None, 1], (3, 5, 2)),
    "flip_and_roll": (lambda xp, a: xp.roll(xp.flip(a, axis=0), 2, axis=1), (3, 5)),
    "tile": (lambda xp, a: xp.tile(a, (2, 3)), (3, 2)),
    "repeat": (lambda xp, a: xp.repeat(a, 2, axis=1), (3, 2)),
    "triu": (lambda xp, a: xp.triu(a, k=1), (3, 5)),
    "pad": (lambda xp, a: xp.pad(a, ((1, 0), (2, 3))), (3, 5)),
    "concat": (lambda xp, a, b: xp.concat([a, b, a], axis=1), (3, 2), (3, 5)),
    "stack": (lambda xp, a, b: xp.stack([a, b], axis=1), (3, 5), (3, 5)),
    "take": (lambda xp, a: xp.take(a, xp.asarray(PICKS[0]), axis=1), (3, 5, 2)),
    "gather": (lambda xp, a: xp.take_along_axis(a, xp.asarray(PICKS), axis=1), (3, 5)),
    "sort": (lambda xp, a: xp.sort(a, axis=0, descending=True), (5, 3)),
    "sum": (lambda xp, a: xp.sum(a, axis=(0, 2)), (2, 3, 5)),
    "mean": (lambda xp, a: xp.mean(a, axis=1, keepdims=True), (2, 3, 5)),
    "prod_with_zeros": (lambda xp, a: xp.prod(xp.where(a > 0.6, a - a, a), axis=0), (3, 5)),
    "max": (lambda xp, a: xp.max(a, axis=(0, 2)), (2, 3, 5)),
    "min_with_ties": (lambda xp, a: xp.min(xp.concat([a, a[:1]]), axis=0), (3, 5)),
    "var": (lambda xp, a: xp.var(a, axis=0, correction=1), (3, 5)),
    "std": (lambda xp, a: xp.std(a, axis=1), (3, 5)),
    "cumulative_sum": (lambda xp, a: xp.cumulative_sum(a, axis=1), (3, 5)),
    "cumulative_prod": (lambda xp, a: xp.cumulative_prod(a, axis=0), (5, 3)),
    "tensordot": (lambda xp, a, b: xp.tensordot(a, b, axes=((0, 2), (1, 0))), (2, 3, 5), (5, 2, 4)),
}


def twins(name):
    function, *shapes = CASES[name]
    return (lambda *x: function(tw, *x)), (lambda *x: function(jnp, *x)), reals(*shapes)


@pytest.mark.parametrize("name", CASES)
def test_array_function(name):
    assert_matches(*twins(name))


@pytest.mark.parametrize("name", ["broadcast", "concat", "gather", "max", "std", "tensordot"])
def test_second_derivatives(name):
    assert_second_derivatives_match(*twins(name))


def test_scatter_add():
    assert_matches(
        lambda a, b: tw.scatter_add(a, tw.asarray(PICKS), b, axis=1),
        lambda a, b: a.at[np.arange(3)[:, None], PICKS].add(b),
        reals((3, 5), (3, 3)),
    )


@pytest.mark.parametrize("key", [np.s_[1:, ::2], np.array([3, 0, 1])], ids=["slice", "rows"])
def test_assignment(key):
    def assigned(a, b):
        a = a * 2
        a[tw.asarray(key) if isinstance(key, np.ndarray) else key] = b
        return a

    assert_matches(assigned, lambda a, b: (a * 2).at[key].set(b), reals((4, 5), (3, 1)))


@pytest.mark.parametrize(
    "shapes",
    [
        [(5,), (5,)],
        [(5,), (2, 5, 3)],
        [(2, 3, 5), (5,)],
        [(33, 47), (47, 21)],
        [(2, 3, 5), (5, 4)],
        [(3, 5), (2, 5, 4)],
        [(2, 1, 3, 1, 2, 1, 3, 5), (1, 2, 1, 2, 2, 3, 5, 4)],
    ],
    ids=str,
)
def test_matmul(shapes):
    assert_matches(tw.matmul, jnp.matmul, reals(*shapes))


def test_q4_0_weights_pass_gradients_to_activations(tmp_path):
    x, weight, cotangent = reals((3, 64), (5, 64), (3, 5))
    kind = gguf.GGMLQuantizationType.Q4_0
    blocks = gguf.quantize(weight, kind)
    quantised = tw.load(write_gguf(tmp_path / "w.gguf", {"w": (blocks, kind)}))["w"]
    assert quantised.dtype == tw.q4_0
    _, pull_back = tw.vjp(lambda x: tw.nn.linear(x, quantised), tw.asarray(x))
    assert_close(pull_back(tw.asarray(cotangent))[0], cotangent @ gguf.dequantize(blocks, kind))
