"""Checkpoints: state by name, format 1, surplus tensors, and master weights."""

from pathlib import Path

import numpy as np
import pytest

import tenweft as tw

FORMAT_1 = Path(__file__).parents[1] / "frozen" / "data" / "by_position.safetensors"
GRADS = {"q": 1.0, "k": -100.0, "0": 10.0}


def build(order, as_list=False, dtype=tw.float32):
    model = {name: tw.Variable(tw.zeros(2, dtype=dtype)) for name in order}
    optimizer = tw.optim.SGD(list(model.values()) if as_list else model, lr=1, momentum=0.9)

    def step():
        grads = {name: tw.full(2, GRADS[name]) for name in order}
        optimizer.step(list(grads.values()) if as_list else grads)

    return model, optimizer, step


def assert_two_steps(model):
    for name, weight in model.items():
        np.testing.assert_allclose(np.asarray(weight), [-2.9 * GRADS[name]] * 2, rtol=1e-6)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint.safetensors"


@pytest.mark.parametrize("as_list", [False, True])
def test_state_goes_by_name(path, as_list):
    model, optimizer, step = build(["q", "k", "0"], as_list)
    step()
    tw.save_checkpoint(path, {"model": model, "opt": optimizer.state()})
    assert "opt.model.q.momentum_buffer" in tw.load(path)
    model, optimizer, step = build(["0", "q", "k"], as_list)
    tw.load_checkpoint(path, {"opt": optimizer.state(), "model": model})
    step()
    assert_two_steps(model)


@pytest.mark.parametrize("together", [False, True])
def test_state_goes_by_name_without_its_parameters(path, together):
    model, optimizer, step = build(["q", "k"])
    step()
    other = path if together else path.with_stem("model")
    tw.save_checkpoint(other, {"model": model})
    tw.save_checkpoint(path, {"optimizer": optimizer.state(), "model": model if together else None})
    model, optimizer, step = build(["k", "q"])
    tw.load_checkpoint(other, {"model": model})
    tw.load_checkpoint(path, {"optimizer": optimizer.state()})
    step()
    assert_two_steps(model)


def test_a_tied_parameter_keeps_its_state(path):
    for order in (["a", "b"], ["b", "a"]):
        model, optimizer, step = build(["q"])
        tree = {"model": dict.fromkeys(order, model["q"]), "optimizer": optimizer.state()}
        if path.exists():
            tw.load_checkpoint(path, tree)
        step()
        tw.save_checkpoint(path, tree)
    assert_two_steps(model)


@pytest.mark.parametrize("order", ["qk0", "kq0", "0qk", "k0q"])
def test_format_1_resumes_in_any_order(order):
    model, optimizer, step = build(order)
    tw.load_checkpoint(FORMAT_1, {"model": model, "optimizer": optimizer.state()})
    step()
    assert_two_steps(model)


def save_format_1(path, model, optimizer):
    """As version 0.1.0 did: state by position, and no master weights."""
    state = {f"optimizer.{k}": v for k, v in optimizer.state().items() if "master" not in k}
    tw.save(path, {**{f"model.{k}": v for k, v in model.items()}, **state})


def test_format_1_of_an_unchanged_program_with_two_orders(path):
    model, optimizer, step = build(["q", "k", "0"], as_list=True)
    step()
    save_format_1(path, dict(sorted(model.items())), optimizer)
    model, optimizer, step = build(["q", "k", "0"], as_list=True)
    tw.load_checkpoint(path, {"model": dict(sorted(model.items())), "optimizer": optimizer.state()})
    step()
    assert_two_steps(model)


def test_format_1_with_an_optimiser_that_kept_the_order_of_the_header():
    model, optimizer, step = build("qk0", as_list=True)
    tree = {"model": dict(reversed(model.items())), "optimizer": optimizer.state()}
    tw.load_checkpoint(FORMAT_1, tree)
    step()
    assert_two_steps(model)


def test_format_1_in_two_calls():
    model, optimizer, step = build("0kq")
    tw.load_checkpoint(FORMAT_1, {"model": model})
    tw.load_checkpoint(FORMAT_1, {"optimizer": optimizer.state()})
    step()
    assert_two_steps(model)


def test_format_1_gets_master_weights(path):
    model, optimizer, step = build(["q", "k"], dtype=tw.float16)
    step()
    save_format_1(path, model, optimizer)
    model, optimizer, step = build(["k", "q"], dtype=tw.float16)
    tw.load_checkpoint(path, {"model": model, "optimizer": optimizer.state()})
    assert optimizer.state()["0.master_weight"].tolist() == [100, 100]
    step()
    assert float(model["k"][0]) == 290


def test_a_later_format_is_refused(path):
    tw.save(path, {"w": tw.ones(1)}, metadata={"tenweft.checkpoint": "3"})
    with pytest.raises(ValueError, match="later version"):
        tw.load_checkpoint(path, {"w": tw.Variable(tw.zeros(1))})


def layers(count):
    return [{"w": tw.Variable(tw.zeros(2))} for _ in range(count)]


@pytest.mark.parametrize(
    ("tree", "surplus"),
    [
        (lambda n: {"layers": layers(n)}, "layers.2.w"),
        (layers, "2.w"),
        (lambda n: {f"layer{i}": layer for i, layer in enumerate(layers(n))}, "layer2.w"),
        (lambda n: {k: x["w"] for k, x in zip("abcd", layers(n), strict=False)}, "c"),
    ],
)
def test_part_of_a_model_is_refused(path, tree, surplus):
    tw.save_checkpoint(path, tree(4))
    with pytest.raises(ValueError, match=f"{surplus}. and 1 more"):
        tw.load_checkpoint(path, tree(2))


def test_whole_parts_can_be_left_out(path):
    model, optimizer, step = build(["q", "k"])
    step()
    run = {"model": model, "optimizer": optimizer.state()}
    tw.save_checkpoint(path, {"run": run, "ema": layers(1), "best": tw.ones(())})
    model, _, _ = build(["q", "k"])
    tw.load_checkpoint(path, {"run": {"model": model}})
    assert model["k"].tolist() == [100, 100]


def test_the_later_parts_of_a_tuple_can_be_left_out(path):
    model, optimizer, step = build(["q"])
    step()
    tw.save_checkpoint(path, (model, optimizer.state(), tw.random.Generator().state))
    model, _, _ = build(["q"])
    tw.load_checkpoint(path, (model,))
    assert model["q"].tolist() == [-1, -1]


def test_state_that_the_optimiser_lacks_is_refused(path):
    model, optimizer, step = build(["q"])
    step()
    tw.save_checkpoint(path, {"model": model, "optimizer": optimizer.state()})
    model, _, _ = build(["q"])
    with pytest.raises(ValueError, match="momentum_buffer"):
        tw.load_checkpoint(path, {"model": model, "optimizer": tw.optim.SGD(model).state()})
    assert model["q"].tolist() == [0, 0]


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("dtype", [tw.bfloat16, tw.float16])
def test_small_updates_add_up_across_a_resume(path, dtype, compiled):
    for _ in range(2):
        weight = tw.Variable(tw.ones(4, dtype=dtype))
        optimizer = tw.optim.AdamW([weight], lr=1e-3, weight_decay=0)
        tree = {"weight": weight, "optimizer": optimizer.state()}
        if path.exists():
            tw.load_checkpoint(path, tree)
        step = tw.compile(optimizer.step) if compiled else optimizer.step
        for _ in range(100):
            step([tw.ones(4, dtype=dtype)])
        tw.save_checkpoint(path, tree)
    assert float(tw.load(path)["optimizer.weight.master_weight"][0]) == pytest.approx(0.8, abs=1e-5)
    assert float(weight[0]) == float(tw.asarray(0.8, dtype=dtype))


def test_an_assignment_overrules_the_master_weight():
    model, _, step = build(["q"], dtype=tw.bfloat16)
    step()
    model["q"].assign(tw.asarray([10.0, -1.0]))
    step()
    np.testing.assert_allclose(tw.astype(model["q"], tw.float32), [8.1, -2.9], rtol=2**-8)
