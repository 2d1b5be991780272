"""What a training step keeps in memory, and the gradients that are built to keep little."""

import gc
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from command import ROOT, run
from gpt import Config, Model, draw_batches, draw_weights
from jax_oracle import assert_matches, assert_second_derivatives_match, reals

nn = tw.nn
CLASSES = 33_001  # past what one kernel holds, on either back end
LABELS = np.array([5, CLASSES - 1, 3], np.int32)
WEIGHTS = np.linspace(0.5, 2, CLASSES, dtype=np.float32)


def losses_of(logits, shares, weights, smoothing):
    shares = shares * (1 - smoothing) + smoothing / CLASSES
    return -(shares * weights * jax.nn.log_softmax(logits)).sum(-1)


def twins(reduction, weighted, smoothing):
    """Both take logits in units of 8, so that a few classes stand out."""
    weights, counted = WEIGHTS if weighted else np.ones(CLASSES), LABELS != 3

    def theirs(x):
        losses = losses_of(x * 8, jax.nn.one_hot(LABELS, CLASSES), weights, smoothing) * counted
        total = (weights[LABELS] * counted).sum() if reduction == "mean" else 1
        return losses if reduction == "none" else losses.sum() / total

    def ours(x):
        options = {"ignore_index": 3, "reduction": reduction, "label_smoothing": smoothing}
        weight = tw.asarray(WEIGHTS) if weighted else None
        return nn.cross_entropy(x * 8, tw.asarray(LABELS), weight, **options)

    return ours, theirs, reals((3, CLASSES))


@pytest.mark.parametrize("options", [("mean", False, 0), ("mean", True, 0.2), ("none", True, 0)])
def test_cross_entropy_over_many_classes(options):
    assert_matches(*twins(*options))


def test_its_second_derivative():
    assert_second_derivatives_match(*twins("sum", False, 0))


def test_many_classes_on_a_middle_axis_and_as_probabilities():
    labels = LABELS[None]
    assert_matches(
        lambda x, p: nn.cross_entropy(x * 8, tw.asarray(labels)) + nn.cross_entropy(x, p / CLASSES),
        lambda x, p: (
            losses_of(x.mT * 8, jax.nn.one_hot(labels, CLASSES), 1, 0)
            + losses_of(x.mT, p.mT / CLASSES, 1, 0)
        ).mean(),
        reals((1, CLASSES, 3), (1, CLASSES, 3), low=0),
    )


def test_classes_that_are_masked_out_cost_nothing():
    logits = np.full((1, CLASSES), -np.inf, np.float32)
    logits[0, -2:] = 1e4
    loss, slope = tw.value_and_grad(nn.cross_entropy)(tw.asarray(logits), tw.asarray(LABELS[1:2]))
    assert float(loss) == pytest.approx(np.log(2))
    assert slope.tolist() == [[0] * (CLASSES - 2) + [0.5, -0.5]]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("classes", "smoothing"), [(CLASSES, 0), (CLASSES, 0.1), (5000, 0)])
def test_the_logits_exist_once(compiled, classes, smoothing):
    device, rows = tw.open_device(), 256
    x, labels = tw.ones((rows, 4), device=device), tw.arange(rows, device=device)
    both = tw.value_and_grad(
        lambda w: nn.cross_entropy(nn.linear(x, w), labels, label_smoothing=smoothing)
    )
    loss, g = (tw.compile(both) if compiled else both)(tw.zeros((classes, 4), device=device))
    want = (1 - smoothing) * (1 / classes - 1 / rows)
    assert float(g[0, 0]) == pytest.approx(want, rel=1e-4)
    assert float(loss) == pytest.approx(np.log(classes), rel=1e-5)
    assert tw.stats(device)["bytes_peak"] < 1.25 * 4 * rows * classes


SLICES = {
    "filling": lambda a: a[:, 4:] * a[:, :2] + a[:, 2:4] ** 2,
    "with_a_gap": lambda a: a[:, 4:] * a[:, :2],
    "overlapping": lambda a: a[:, :3] * a[:, 2:5] + a[:, 3:] ** 2,
    "repeated": lambda a: a[:2] * a[:2] ** 2,
    "rows_and_columns": lambda a: a[0, :4] * a[:, 5] + a[3, 2:] * a[:, 0],
    "strided": lambda a: a[:, ::2] * a[:, 1::2] + a[:, 5:2:-1],
    "beside_the_whole": lambda a: a[:2] * a.T.T[2:] ** 2 + a[2:],
}


@pytest.mark.parametrize("name", SLICES)
def test_gradients_of_several_slices(name):
    check = assert_second_derivatives_match if name == "filling" else assert_matches
    check(SLICES[name], SLICES[name], reals((4, 6)))


def test_gradients_of_transposed_operands_and_a_tied_embedding():
    ids = np.array([1, 3, 1], np.int32)
    assert_matches(lambda a, b: a.mT @ b.mT, lambda a, b: a.mT @ b.mT, reals((2, 3, 4), (2, 5, 3)))
    assert_matches(
        lambda w: nn.linear(nn.embedding(tw.asarray(ids), w), w),
        lambda w: jnp.take(w, ids, 0) @ w.T,
        reals((5, 4)),
    )


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"accumulate": 2, "max_grad_norm": 0.1, "loss_scale": tw.optim.LossScale()}]
)
def test_a_gpt_step_that_runs_out_of_memory_changes_nothing(compiled, options):
    """The budget grows until the step fits, so that it fails at many different points."""
    config = Config(layers=2, width=32, heads=2, vocabulary=67, length=32, batch=4)

    def trainer():
        device = tw.open_device("cpu")
        weights = {
            name: tw.Variable(tw.asarray(x, device=device))
            for name, x in draw_weights(config).items()
        }
        optimizer = tw.optim.AdamW(weights, **options)
        tokens = tw.asarray(draw_batches(config, 1)[0], device=device)

        def step(tokens):
            both = optimizer.value_and_grad(Model(config, wrap=tw.remat).loss)
            loss, grads = both(weights, tokens)
            optimizer.step(grads)
            return loss

        def state():
            return [np.asarray(v) for v in (*weights.values(), *optimizer.state().values())]

        call = tw.compile(step) if compiled else step
        return device, lambda: call(tokens), state

    device, step, state = trainer()
    _, free_step, free_state = trainer()
    failures = 0
    for _ in range(2):
        before, room = state(), 0
        gc.collect()
        while True:
            tw.set_memory_budget(tw.stats(device)["bytes_live"] + room, device)
            try:
                step()
                break
            except MemoryError:
                room, failures = room * 2 + 4096, failures + 1
            finally:
                tw.set_memory_budget(0, device)
            np.testing.assert_equal(state(), before)
        free_step()
        np.testing.assert_equal(state(), free_state())
    assert failures > 4


def test_the_benchmark_learns(monkeypatch):
    monkeypatch.setenv("TENWEFT_DEVICE", "cpu")
    script = ROOT / "bench" / "compare_gpt2.py"
    options = "--quick", "--curves", "--profile", "--only", "f32", "remat"
    output = run(script, *options, program=sys.executable).stdout
    assert "| remat |" in output and "attention_dq" in output
