"""bernoulli, categorical and permutation, against the formulas of docs/reference/ops.md."""

import numpy as np
import pytest
from jax.extend.random import threefry_2x32

import tenweft as tw
from tenweft.random import Generator

SEED = 11
RANDOM = np.random.default_rng(0)


def words(*shape):
    """w0 and w1 of a generator's first draw."""
    count = int(np.prod(shape))
    counters = np.concatenate([np.arange(count), np.zeros(count)]).astype(np.uint32)
    both = threefry_2x32(np.array([SEED, 0], np.uint32), counters)
    return np.asarray(both).reshape(2, *shape)


def test_bernoulli_compares_a_word_with_p():
    p = np.array([0, 1e-3, 0.3, 0.999, 1], np.float32)
    got = Generator(SEED).bernoulli((3001, 1), p)
    np.testing.assert_array_equal(np.asarray(got), words(3001, 5)[0] < p * 2.0**32, strict=True)
    assert Generator(SEED).bernoulli(9).tolist() == (words(9)[0] < 2**31).tolist()


@pytest.mark.parametrize("draws", [30, 2000])
def test_categorical_inverts_the_distribution(draws):
    logits = RANDOM.normal(0, 2, (37, 3)).astype(np.float32) + np.float32([0, -500, 1e4])
    logits[[0, 9, 36]] = -np.inf
    got = np.asarray(Generator(SEED).categorical(tw.asarray(logits), (draws, 1), axis=0))
    totals = np.cumsum(np.exp(logits.astype(np.float64) - logits.max(0)), 0)
    points = words(draws, 3)[0] / 2.0**32 * totals[-1]
    np.testing.assert_array_equal(got, (totals[:, None] <= points).sum(0))
    assert got.dtype == np.int32


def test_categorical_is_the_same_on_the_cpu():
    """With this many classes and draws, weights that differ in a last bit would show."""
    logits = RANDOM.normal(size=50_257).astype(np.float32)
    here, on_cpu = (Generator(SEED, device=d).categorical(logits, 100_000) for d in (None, "cpu"))
    np.testing.assert_array_equal(np.asarray(here), np.asarray(on_cpu))
    totals = np.cumsum(np.exp(logits.astype(np.float64)))
    reached = totals[np.asarray(here)] / totals[-1]
    assert (reached - words(100_000)[0] / 2.0**32).min() > -1e-6
    assert abs(reached.mean() - 0.5) < 0.005


def test_permutation_sorts_by_both_words():
    w0, w1 = words(301)
    order = np.argsort(w1, kind="stable")[np.argsort(w0, kind="stable")]
    assert Generator(SEED).permutation(301).tolist() == order.tolist()
    x = RANDOM.normal(size=(2, 301)).astype(np.float32)
    np.testing.assert_array_equal(np.asarray(Generator(SEED).permutation(x, axis=1)), x[:, order])


def test_a_permutation_passes_gradients():
    weights = tw.arange(5.0)
    by_x = tw.grad(lambda x: tw.sum(Generator(SEED).permutation(x) * weights))(tw.ones(5))
    assert by_x[Generator(SEED).permutation(5)].tolist() == weights.tolist()


def test_the_smallest_cases():
    assert tw.random.permutation(0).shape == (0,)
    assert tw.random.permutation(1).tolist() == [0]
    assert tw.random.categorical(tw.zeros((2, 1))).tolist() == [0, 0]
    assert tw.random.categorical(tw.zeros((0, 3))).shape == (0,)
    assert tw.random.bernoulli(p=tw.zeros(0)).shape == (0,)


def test_a_compiled_function_draws_as_plain_calls_do():
    def draws(generator, logits):
        return generator.categorical(logits, 9), generator.bernoulli(9), generator.permutation(5)

    first, second, logits = Generator(SEED), Generator(SEED), tw.zeros(4, dtype=tw.float16)
    compiled = tw.compile(lambda logits: draws(first, logits))
    runs = [[t.tolist() for t in compiled(logits)] for _ in range(2)]
    assert runs == [[t.tolist() for t in draws(second, logits)] for _ in range(2)]
    assert runs[0] != runs[1]


@pytest.mark.parametrize(
    "call",
    ["bernoulli(2, 1.5)", "bernoulli(2, np.nan)", "bernoulli(2, [0.5] * 3)", "permutation(-1)",
     "permutation(3, axis=1)", "permutation(tw.ones(()))", "categorical(tw.zeros((2, 0)))",
     "categorical(tw.zeros(2), axis=1)", "categorical(tw.zeros((2, 3)), 3)"],
)  # fmt: skip
def test_a_refused_call_draws_nothing(call):
    generator = Generator(SEED)
    with pytest.raises(ValueError):
        eval("generator." + call)
    assert generator.state.tolist() == [SEED, 0, 0, 0]


def test_bad_probabilities_are_an_error_at_the_read():
    draws = [tw.random.categorical([[0, 0], [-np.inf, bad]]) for bad in (np.nan, np.inf, -np.inf)]
    draws += [tw.random.bernoulli(p=[0.5, bad]) for bad in (np.nan, -0.1, 1.1)]
    for draw in draws:
        with pytest.raises(ValueError, match="no probabilities"):
            draw.tolist()
