"""Compares a function's values and gradients with those of its twin in JAX, run in float64."""

import jax
import numpy as np

import tenweft as tw

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_enable_x64", True)


def reals(*shapes, low=-1.0, high=1.0):
    """A seeded float32 array for each shape."""
    generator = np.random.default_rng(len(shapes))
    return [generator.uniform(low, high, shape).astype(np.float32) for shape in shapes]


def assert_close(got, want):
    want = np.asarray(want)
    assert got.shape == want.shape
    assert np.isfinite(want).all()
    np.testing.assert_allclose(np.asarray(got), want, rtol=2e-5, atol=1e-5)


def assert_matches(ours, theirs, arrays):
    value, pull_back = tw.vjp(ours, *map(tw.asarray, arrays))
    (cotangent,) = reals(value.shape)
    results = [value, *pull_back(tw.asarray(cotangent))]

    def reference(cotangent, *inputs):
        value, pull_back = jax.vjp(theirs, *inputs)
        return value, *pull_back(cotangent)

    wide = [x.astype(np.float64) for x in (cotangent, *arrays)]
    expected = jax.jit(reference, compiler_options={"xla_backend_optimization_level": 0})(*wide)
    for got, want in zip(results, expected, strict=True):
        assert_close(got, want)


def gradient_of(grad, xp, function):
    """A gradient that depends on the inputs even where `function` is linear."""
    return grad(lambda *inputs: xp.sum(xp.sin(function(*inputs))))


def assert_second_derivatives_match(ours, theirs, arrays):
    assert_matches(gradient_of(tw.grad, tw, ours), gradient_of(jax.grad, jax.numpy, theirs), arrays)
