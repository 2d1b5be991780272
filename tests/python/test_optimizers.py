"""Groups, schedules, accumulation, clipping and loss scaling, against the rules in NumPy."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest

import gpt
import tenweft as tw
from tenweft.optim import SGD, AdamW, LossScale, Schedule

FORMAT_2 = Path(__file__).parents[1] / "frozen" / "data" / "mid_accumulation.safetensors"
SHAPES = {"w": (5, 7), "bias": (7,), "gain": (), "fixed": (3,), "tied": (5, 7)}
EVERYTHING = {
    "schedule": Schedule(warmup_steps=2, total_steps=5, final_ratio=0.1),
    "accumulate": 3,
    "max_grad_norm": 2.0,
    "loss_scale": LossScale(1024, growth_interval=2),
}
RULES = {"sgd": (SGD, {"momentum": 0.9, "nesterov": True}), "adamw": (AdamW, {})}
BOTH_WAYS = pytest.mark.parametrize("wrap", [lambda f: f, tw.compile], ids=["eager", "compiled"])


@pytest.fixture
def cpu():
    return tw.open_device("cpu")


def batch(n):
    """The gradients of call `n`. One is not finite, and some need no clipping."""
    size = 0.1 if n // 3 == 3 else 1
    grads = {
        name: size * np.cos(np.arange(math.prod(shape)) * (n + k) + n).reshape(shape)
        for k, (name, shape) in enumerate(SHAPES.items())
    }
    grads["bias"][2] = np.inf if n == 7 else grads["bias"][2]
    return {name: np.asarray(grad, np.float32) for name, grad in grads.items()}


class Run:
    """A model whose loss has a batch as its gradients."""

    def __init__(self, rule, device, wrap=lambda f: f, dtype=tw.float32, order=1, **options):
        names = list(SHAPES)[::order]
        ones = {name: tw.ones(SHAPES[name], dtype=dtype, device=device) for name in names}
        p = self.params = tw.tree_map(tw.Variable, ones)
        p["tied"] = p["w"]
        kind, own = RULES[rule]
        groups = [{"params": [p["bias"], p["gain"]], "lr": 0.3, "weight_decay": 0.0}]
        self.optimizer = kind(
            p, 0.1, weight_decay=0.2, groups=groups, frozen=p["fixed"], **own, **options
        )
        self.state = {"model": p, "optimizer": self.optimizer.state()}
        self.device, self.step = device, wrap(self._step)

    def _step(self, x, labels=None):
        def loss(p):
            total = sum(tw.sum(p[name] * x[name]) for name in SHAPES)
            return total if labels is None else total + tw.sum(p["bias"][labels])

        value, grads = self.optimizer.value_and_grad(loss)(self.params)
        self.optimizer.step(grads)
        return value

    def on_device(self, n):
        return tw.tree_map(lambda x: tw.asarray(x, device=self.device), batch(n))

    def train(self, calls):
        for n in calls:
            self.step(self.on_device(n))
        return self

    def values(self):
        return tw.tree_map(lambda x: x.tolist(), self.state)


def reference(rule, calls, schedule=None, accumulate=1, max_grad_norm=np.inf, loss_scale=None):
    weights = {name: np.ones(SHAPES[name]) for name in ("w", "bias", "gain")}
    first, second, t = dict.fromkeys(weights, 0), dict.fromkeys(weights, 0), 0
    for start in range(0, calls, accumulate):
        parts = [batch(n) for n in range(start, start + accumulate)]
        grads = {name: np.mean([x[name] for x in parts], 0, np.float64) for name in SHAPES}
        grads["w"] += grads["tied"]
        norm = math.sqrt(sum(np.sum(grads[name] ** 2) for name in weights))
        if loss_scale and not math.isfinite(norm):
            continue
        cosine = 0.1 + 0.45 * (1 + math.cos(math.pi * min(1, (t - 2) / 3)))
        factor = 1 if not schedule else t / 2 if t < 2 else cosine
        t += 1
        for name, w in weights.items():
            lr, decay = (0.1 * factor, 0.2) if name == "w" else (0.3 * factor, 0)
            g = grads[name] * min(1, max_grad_norm / (norm + 1e-6))
            if rule == "sgd":
                first[name] = 0.9 * first[name] + g + decay * w
                w -= lr * (g + decay * w + 0.9 * first[name])
                continue
            first[name] = 0.9 * first[name] + 0.1 * g
            second[name] = 0.999 * second[name] + 0.001 * g * g
            spread = np.sqrt(second[name] / (1 - 0.999**t)) + 1e-8
            w -= lr * (decay * w + first[name] / (1 - 0.9**t) / spread)
    return weights | {"fixed": np.ones(3), "tied": weights["w"]}


def assert_follows(run, rule, calls, **options):
    for name, want in reference(rule, calls, **options).items():
        np.testing.assert_allclose(np.asarray(run.params[name]), want, atol=2e-5, err_msg=name)


@BOTH_WAYS
@pytest.mark.parametrize("rule", RULES)
def test_each_mix_of_options_follows_the_rule(rule, wrap, cpu):
    for chosen in itertools.product([False, True], repeat=len(EVERYTHING)):
        options = dict(itertools.compress(EVERYTHING.items(), chosen))
        calls = 24 if "loss_scale" in options else 6
        assert_follows(Run(rule, cpu, wrap, **options).train(range(calls)), rule, calls, **options)


def test_one_recording_serves_every_call_with_no_read():
    device, recordings = tw.open_device(), []
    run = Run(
        "adamw", device, lambda f: tw.compile(lambda x: recordings.append(f(x))), **EVERYTHING
    )
    run.train([0])
    before = tw.stats(device)["bytes_downloaded"]
    run.train(range(1, 24))
    assert (len(recordings), tw.stats(device)["bytes_downloaded"]) == (1, before)
    assert_follows(run, "adamw", 24, **EVERYTHING)
    assert float(run.optimizer.current_lr()) == pytest.approx(0.01)


@BOTH_WAYS
def test_a_skipped_update_changes_only_the_scale(wrap, cpu):
    run = Run("adamw", cpu, wrap, tw.bfloat16, **EVERYTHING | {"accumulate": 1})
    scales = [float(run.train([n]).state["optimizer"]["loss_scale"]) for n in range(7)]
    assert scales == [1024, 2048, 2048, 4096, 4096, 8192, 8192]
    before = run.values()
    before["optimizer"] |= {"loss_scale": 4096, "growth_step": 0}
    assert run.train([7]).values() == before
    assert not math.isfinite(run.optimizer.grad_norm())


def test_scaling_keeps_small_gradients_and_backs_off_from_large_ones(cpu):
    w = tw.Variable(tw.zeros(2, dtype=tw.float16, device=cpu))
    optimizer = SGD([w], 1.0, loss_scale=LossScale())
    with pytest.raises(ValueError, match="own value_and_grad"):
        optimizer.step([w])
    both = optimizer.value_and_grad(
        lambda w, k: ((tw.sum(tw.astype(w, tw.float32)) + 1) * k, 5), 0, True
    )
    (loss, aux), grad = both(w, 2.0**-30)
    assert (float(loss), aux, grad.tolist()) == (2.0**-30, 5, [2.0**-30] * 2)
    for _ in range(4):
        optimizer.step([both(w, 4.0)[1]])
    assert (w.tolist(), float(optimizer.state()["loss_scale"])) == ([-4, -4], 8192)


@BOTH_WAYS
def test_a_bad_label_changes_nothing(wrap, cpu):
    run = Run("adamw", cpu, wrap, tw.float16, **EVERYTHING).train(range(5))
    before, labels = run.values(), tw.astype(tw.asarray([9.0], device=cpu), tw.int32)
    with pytest.raises(IndexError):
        float(run.step(run.on_device(5), labels))
    assert run.values() == before


def test_running_out_of_memory_changes_nothing(cpu):
    w = tw.Variable(tw.ones(4, device=cpu))
    optimizer = AdamW([w], **EVERYTHING)
    both = optimizer.value_and_grad(lambda w, n: tw.sum(tw.sort(tw.arange(n, device=cpu) * w[0])))
    for _ in range(5):
        optimizer.step([both(w, 8)[1]])
    before = tw.tree_map(lambda x: x.tolist(), [w, optimizer.state()])
    tw.set_memory_budget(1 << 20, device=cpu)
    with pytest.raises(MemoryError):
        optimizer.step([both(w, 1 << 20)[1]])
    assert tw.tree_map(lambda x: x.tolist(), [w, optimizer.state()]) == before


@pytest.mark.parametrize("stop", [4, 8, 12])
def test_a_resumed_run_goes_on_as_if_it_had_not_stopped(stop, cpu, tmp_path):
    first = Run("adamw", cpu, dtype=tw.float16, **EVERYTHING).train(range(stop))
    tw.save_checkpoint(tmp_path / "run", first.state)
    second = Run("adamw", cpu, dtype=tw.float16, order=-1, **EVERYTHING)
    tw.load_checkpoint(tmp_path / "run", {"model": second.params})
    tw.load_checkpoint(tmp_path / "run", {"optimizer": second.optimizer.state()})
    first, second = (run.train(range(stop, 18)) for run in (first, second))
    assert second.values()["model"] == first.values()["model"]
    assert second.values()["optimizer"]["loss_scale"] == first.values()["optimizer"]["loss_scale"]


def test_a_stored_checkpoint_of_format_2_resumes(cpu):
    run = Run("adamw", cpu, **EVERYTHING)
    tw.load_checkpoint(FORMAT_2, run.state)
    assert_follows(run.train(range(13, 24)), "adamw", 24, **EVERYTHING)


def dispatches(count, rule, dtype, wrap, shape, device, options):
    params = [tw.Variable(tw.ones(shape, dtype=dtype, device=device)) for _ in range(count)]
    optimizer = RULES[rule][0](params, weight_decay=0.1, **RULES[rule][1], **options)
    optimizer.value_and_grad(tw.sum)(params[0])
    grads = [tw.asarray(np.ones(shape, np.float32), device=device) for _ in params]
    step = wrap(optimizer.step)
    for _ in range(2):
        tw.reset_stats(device)
        step(grads)
    return tw.stats(device)["dispatches"]


@BOTH_WAYS
@pytest.mark.parametrize("dtype", [tw.float32, tw.float16])
@pytest.mark.parametrize("rule", RULES)
def test_a_tensor_takes_one_dispatch_and_one_more_for_a_norm(rule, dtype, wrap):
    device = tw.open_device("cpu", max_storage_buffers=8)
    for chosen in itertools.product([False, True], repeat=len(EVERYTHING)):
        options = dict(itertools.compress(EVERYTHING.items(), chosen))
        each = 2 if {"max_grad_norm", "loss_scale"} & options.keys() else 1
        for shape in [(7,), (160, 128)]:
            few, many = (dispatches(n, rule, dtype, wrap, shape, device, options) for n in (2, 5))
            assert many - few <= 3 * each, (options, shape)
            assert few <= 2 * each + 12


@BOTH_WAYS
def test_checked_tokens_add_no_dispatch_for_each_tensor(wrap, cpu):
    def count(layers, **options):
        config = gpt.Config(layers=layers, width=8, heads=1, vocabulary=11, length=4, batch=1)
        weights = gpt.draw_weights(config)
        p = tw.tree_map(lambda x: tw.Variable(tw.asarray(x, device=cpu)), weights)
        optimizer = AdamW(p, **options)
        both = optimizer.value_and_grad(gpt.Model(config).loss)
        step = wrap(lambda tokens: optimizer.step(both(p, tokens)[1]))
        tokens = tw.astype(tw.ones((1, 5), device=cpu), tw.int32)
        for _ in range(2):
            tw.reset_stats(cpu)
            step(tokens)
        return np.array([tw.stats(cpu)["dispatches"], len(p)])

    (plain, tensors), (full, _) = (count(2, **x) - count(1, **x) for x in ({}, EVERYTHING))
    assert full <= plain + tensors


@pytest.mark.parametrize("options", [{}, EVERYTHING], ids=["plain", "everything"])
@pytest.mark.parametrize("rule", RULES)
def test_a_step_keeps_no_more_activations_than_its_gradients_do(rule, options):
    def loss(weights, x):
        for w in weights:
            x = tw.tanh(x @ w.T)
        return tw.sum(x)

    def peak(updates):
        device = tw.open_device("cpu")
        weights = [tw.Variable(tw.ones((32, 32), device=device)) for _ in range(8)]
        optimizer = RULES[rule][0](weights, **RULES[rule][1], **options)
        both = optimizer.value_and_grad(loss) if updates else tw.value_and_grad(loss)
        use = optimizer.step if updates else lambda grads: grads
        tw.compile(lambda x: use(both(weights, x)[1]))(tw.ones((4096, 32), device=device))
        return tw.stats(device)["bytes_peak"]

    assert peak(True) < peak(False) + 4096 * 32 * 4


@BOTH_WAYS
def test_clipping_keeps_the_tree_and_does_not_overflow(wrap):
    clip = wrap(tw.optim.clip_by_global_norm)
    grads = {"a": tw.full((4,), 24576, dtype=tw.float16), "b": (tw.asarray(-65536.0), None)}
    clipped, norm = clip(grads, 5.0)
    assert (norm.dtype, float(norm)) == (tw.float32, pytest.approx(81920))
    assert (clipped["a"].dtype, clipped["a"].tolist()) == (tw.float16, [1.5] * 4)
    assert (float(clipped["b"][0]), clipped["b"][1]) == (pytest.approx(-4), None)
    assert float(clip(grads, math.inf)[0]["b"][0]) == -65536


def test_a_frozen_parameter_has_no_state_and_needs_no_gradient(cpu):
    w, count = tw.Variable(tw.ones(2, device=cpu)), tw.Variable(tw.asarray(3, device=cpu))
    optimizer = SGD([count, w], 1, 0.5, groups=[{"params": [count, w], "lr": 2}], frozen=[count])
    optimizer.lr = 0.25
    optimizer.step([None, w])
    assert (w.tolist(), int(count)) == ([0.5, 0.5], 3)
    assert list(optimizer.state()) == ["step", "learning_rate", "1.momentum_buffer"]


def test_bad_options_are_refused_by_name(cpu):
    w, other = (tw.Variable(tw.ones(2, device=cpu)) for _ in range(2))
    for options, message in [
        ({"groups": [{"params": w, "momentum": 0.9}]}, "cannot set 'momentum'"),
        ({"groups": {"params": w}}, "list of dicts"),
        ({"groups": [{"params": w}, {"params": w}]}, "two groups"),
        ({"groups": [{"params": w, "lr": 1}], "lr": 0}, "ratio"),
        ({"groups": [{"params": w, "betas": (0.9, 1)}]}, "beta2"),
        ({"frozen": other}, "among params"),
        ({"schedule": Schedule(warmup_steps=5, total_steps=5)}, "total_steps"),
        ({"schedule": Schedule(final_ratio=0.1)}, "total_steps"),
        ({"accumulate": 0}, "accumulate"),
        ({"max_grad_norm": 0}, "max_grad_norm"),
        ({"loss_scale": 1024}, "LossScale"),
        ({"loss_scale": LossScale(backoff_factor=2)}, "backoff_factor"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            AdamW([w], **options)
    with pytest.raises(ValueError, match="no clipping"):
        AdamW([w]).grad_norm()
    with pytest.raises(ValueError, match="max_norm"):
        tw.optim.clip_by_global_norm([w], -1)
