"""Draws follow their distribution on the CPU, and a GPU draws the same tokens."""

from functools import cache

import numpy as np
import pytest

import tenweft as tw
from tiny_model import Model

# Three rows of the sampler, the last short. A few tokens have most of the weight, and some tie.
_rng = np.random.default_rng(5)
LOGITS = _rng.normal(-4, 1, 1101)
LOGITS[_rng.choice(1100, 12, replace=False)] = [3, 2.5, 2, 2, 2, 1.5, 1, 1, 0.5, 0, 0, 0]
LOGITS[-1] = 2.25
FLAT = np.zeros(1101)

OPTIONS = [
    {"temperature": 1},
    {"temperature": 0.5},
    {"temperature": 2, "min_p": 0.2},
    {"top_k": 4},
    {"temperature": 3, "top_k": 100},
    {"temperature": 2, "top_k": 9, "top_p": 0.6},
    {"top_k": 40, "top_p": 0.95, "min_p": 0.1},
    {"top_p": 0.5},
    {"top_p": 0.9, "top_k": 5000},
    {"top_p": 0.8, "min_p": 0.3},
    {"temperature": 4, "top_p": 0.03},  # Most candidates are rejected, and often all.
]


@pytest.fixture(scope="module")
def constant(tmp_path_factory):
    """Loads a model that gives the same logits after any text."""

    @cache
    def load(logits, device):
        model = Model(layers=1, width=16, heads=1, kv_heads=1, hidden=16, tied=False, context=256)
        for name in ("blk.0.attn_output.weight", "blk.0.ffn_down.weight"):
            model.set(name, 0 * model.weights[name])
        model.set("token_embd.weight", np.full((len(logits), 16), 1000.0))
        model.set("output_norm.weight", np.ones(16))
        output = np.zeros((len(logits), 16))
        output[:, 0] = logits
        with np.errstate(invalid="ignore"):
            model.set("output.weight", output)
        return tw.llm.load(model.write(tmp_path_factory.mktemp("m") / "m.gguf"), device=device)

    return lambda logits, device="cpu": load(tuple(logits), device)


def draws(model, count, seed=0, **options):
    text = model.generate([5], max_tokens=count, seed=seed, ignore_end=True, **options)
    text.read()
    return text.tokens


def chances(logits, temperature=1, top_k=0, top_p=1, min_p=0):
    """transformers' warpers, in their order."""
    order = np.argsort(-logits, kind="stable")[: top_k or None]
    weights = np.exp((logits[order] - logits.max()) / temperature)
    weights *= (weights.cumsum() - weights < top_p * weights.sum()) & (weights >= min_p)
    result = np.zeros(len(logits))
    result[order] = weights / weights.sum()
    return result


def check_counts(tokens, expected):
    """Each likely token's count, and the total of the others in each stretch of the vocabulary."""
    counts, expected = np.bincount(tokens, minlength=len(expected)), len(tokens) * expected
    assert not counts[expected == 0].any()
    groups = np.where(expected > 10, 12 + np.arange(len(counts)), np.arange(len(counts)) // 100)
    counts, expected = np.bincount(groups, counts), np.bincount(groups, expected)
    assert (abs(counts - expected) <= 4 * np.sqrt(expected) + 1).all()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_draws_follow_the_distribution(constant, options):
    tokens = [t for seed in range(6) for t in draws(constant(LOGITS), 250, seed, **options)]
    check_counts(tokens, chances(LOGITS, **options))


def test_a_mask_comes_before_the_cuts(constant):
    odd = np.arange(len(LOGITS)) % 2 == 1
    options = {"top_p": 0.6, "allow": lambda _: odd}
    tokens = [t for seed in range(4) for t in draws(constant(LOGITS), 250, seed, **options)]
    check_counts(tokens, chances(np.where(odd, LOGITS, -np.inf), top_p=0.6))


@pytest.mark.parametrize("options", [{"top_k": 3}, {"top_p": 2.5 / len(FLAT)}])
def test_of_equal_tokens_the_first_are_kept(constant, options):
    assert set(draws(constant(FLAT), 30, **options)) == {0, 1, 2}


@pytest.mark.parametrize(
    "options",
    [{}, {"top_k": 1}, {"top_p": 0}, {"top_p": 1e-300}, {"min_p": 1}, {"temperature": 1e-300}],
)
def test_the_limits_are_greedy(constant, options):
    assert draws(constant(LOGITS), 10, **options) == [LOGITS.argmax()] * 10


@pytest.mark.parametrize("options", [{}, {"top_k": 2}, {"min_p": 0.7}, {"top_p": 0.05}])
def test_the_penalty_is_transformers(constant, options):
    logits, seen = LOGITS - 1.75, [5]  # so that both signs count
    for token in draws(constant(logits), 40, repetition_penalty=8, **options):
        lowered = logits.copy()
        lowered[seen] = np.where(logits[seen] < 0, logits[seen] * 8, logits[seen] / 8)
        assert chances(lowered, **(options or {"top_k": 1}))[token] > 0
        seen.append(token)
    assert len(set(seen)) > 4


def test_a_seed_fixes_the_draws(constant):
    model = constant(LOGITS)
    first, again, other = (np.array(draws(model, 50, seed, temperature=1)) for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).mean() > 0.5
    assert draws(model, 50, 1, temperature=1, top_logprobs=2, allow=lambda _: FLAT == 0) == [*first]
    fresh = [model.generate([5], max_tokens=20, temperature=1, ignore_end=True) for _ in range(2)]
    assert fresh[0].read() != fresh[1].read()
    assert draws(model, 20, fresh[0].seed, temperature=1) == fresh[0].tokens


@pytest.mark.parametrize("options", [{}, {"temperature": 1}, {"top_k": 2}, {"top_p": 0.9}])
def test_logits_that_are_not_finite(constant, options):
    for bad in (np.nan, np.inf):
        with pytest.raises(ValueError, match="logits are not finite"):
            draws(constant([*FLAT[1:], bad]), 2, **options)
    huge = constant([-np.inf, 1e30, -1e30, 1e30, *FLAT[4:]])
    assert set(draws(huge, 30, **options)) == ({1, 3} if options else {1})


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": 2, "min_p": 0.01},
        {"temperature": 2, "top_k": 9, "top_p": 0.6},
        {"temperature": 4, "top_p": 0.03},
        {"top_p": 0.7, "repetition_penalty": 3},
        {"temperature": 2, "allow": lambda tokens: range(500) if len(tokens) % 3 == 1 else None},
    ],
)
def test_a_gpu_draws_the_same(constant, options):
    expected = draws(constant(LOGITS), 30, **options)
    assert draws(constant(LOGITS, "gpu"), 30, **options) == expected
