"""Where a tensor could leave the graph, the gradient is right or the call fails."""

import copy
import types

import numpy as np
import pytest

import tenweft as tw
from tenweft import nn

EXITS = {
    "asarray": np.asarray,
    "concatenate": lambda x: np.concatenate([x, x]),
    "list of scalars": lambda x: np.array([x[0], x[1]]),
    "dlpack": np.from_dlpack,
    "tolist": lambda x: x.tolist(),
    "to_bytes": tw.to_bytes,
    "quantize": lambda x: tw.quantize(x, tw.q8_0),
    "matmul_streamed": lambda x: tw.matmul_streamed(x[None], x[:, None]),
    "npy": lambda x: tw.save("x.npy", x),
    "npz": lambda x: tw.save("x.npz", {"x": x}),
    "safetensors": lambda x: tw.save("x.safetensors", {"x": x}),
    "checkpoint": lambda x: tw.save_checkpoint("x.safetensors", [x]),
}


@pytest.mark.parametrize("name", EXITS)
def test_leaving_the_graph_needs_stop_gradient(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def loss(x, hold):
        EXITS[name](hold(2 * x))
        return tw.sum(x)

    with pytest.raises((ValueError, TypeError), match="stop_gradient"):
        tw.grad(loss)(tw.ones(32), tw.asarray)
    assert tw.grad(loss)(tw.ones(32), tw.stop_gradient).tolist() == [1] * 32


def test_what_loses_no_gradient_can_be_read():
    def loss(x):
        assert (repr(x), f"{x:.1f}", float(x)) == ("Tensor(3., dtype=float32)", "3.0", 3)
        assert (x > 0).tolist() is True
        return x * x, x

    gradient, aux = tw.grad(loss, has_aux=True)(3.0)
    assert (gradient.tolist(), aux.tolist()) == (6, 3)


KEPT = {
    "copy": (copy.deepcopy, 1),
    "full": (lambda m: tw.full(3, m), 3),
    "full_like": (lambda m: tw.full_like(tw.ones(2), m), 2),
    "slope": (lambda m: nn.leaky_relu(tw.asarray([-2.0, 5]), m), -2),
    "mean": (lambda m: tw.random.normal(4, mean=m), 4),
    "bounds": (lambda m: tw.random.uniform(4, m, m + 1), 4),
    "operand": (lambda m: tw.ones(2) * [m, 2 * m], 3),
    "Variable": (lambda m: 2 * tw.Variable(m), 2),
}


@pytest.mark.parametrize("name", KEPT)
def test_a_tensor_in_place_of_a_number_gets_its_gradient(name):
    function, expected = KEPT[name]
    assert float(tw.grad(lambda m: tw.sum(function(m)))(0.0)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("scale", lambda x, m: nn.scaled_dot_product_attention(x, x, x, scale=m)),
        ("dropout_p", lambda x, m: nn.scaled_dot_product_attention(x, x, x, dropout_p=m)),
        ("constant_values", lambda x, m: tw.pad(x, 1, constant_values=m)),
        ("value", lambda x, m: nn.pad(x, (1, 1), value=m)),
        ("eps", lambda x, m: nn.layer_norm(x, 2, eps=m)),
        ("eps", lambda x, m: nn.rms_norm(x, 2, eps=m)),
        ("eps", lambda x, m: nn.batch_norm(x, None, None, training=True, eps=m)),
        ("p", lambda x, m: nn.dropout(x, m)),
        ("label_smoothing", lambda x, m: nn.cross_entropy(x, x, label_smoothing=m)),
        ("correction", lambda x, m: tw.var(x, correction=m)),
        ("step", lambda x, m: tw.arange(0, 2, m)),
        ("stop", lambda x, m: tw.linspace(0, m, 3)),
        ("lr", lambda x, m: tw.optim.SGD([tw.Variable(x)], m)),
    ],
)
def test_or_the_argument_is_named(name, call):
    with pytest.raises(TypeError, match=f"^{name} is a tensor"):
        tw.grad(lambda m: tw.sum(call(tw.ones((2, 2)), m)))(0.5)


@pytest.mark.parametrize(
    "move",
    [
        lambda x, device: x.to_device(device),
        lambda x, device: tw.asarray(x, device=device),
        lambda x, device: tw.astype(x, tw.float32, device=device),
        lambda x, device: (x.to_device(device) + 0).to_device(x.device),
    ],
)
def test_a_gradient_crosses_devices(move):
    x, other = tw.asarray([1.0, 2.0]), tw.open_device("cpu")

    def loss(x):
        return tw.sum(move(2 * x, other) ** 2)

    for gradient in (tw.grad(loss)(x), tw.vjp(loss, x)[1](1.0)[0]):
        assert (gradient.device, gradient.tolist()) == (x.device, [8, 16])


def test_a_closure_over_the_variable_counts():
    v = tw.Variable(tw.asarray(3.0))
    gradient = tw.grad(lambda w: w * v * v.value)
    assert float(gradient(v)) == float(tw.compile(gradient)(v)) == 27
    assert float(tw.grad(gradient)(v)) == 18
    assert float(tw.vjp(lambda _: 2 * v, v)[1](1.0)[0]) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda v, optimizer: v.assign(1),
        lambda v, optimizer: v.__iadd__(1),
        lambda v, optimizer: v.assign_rows(0, tw.ones(1)),
        lambda v, optimizer: optimizer.step([tw.ones(1)]),
    ],
)
def test_the_differentiated_variable_cannot_change(change):
    v = tw.Variable(tw.asarray([3.0]))
    optimizer = tw.optim.SGD([v])
    with pytest.raises(ValueError, match="differentiated"):
        tw.grad(lambda w: change(v, optimizer))(v)
    assert v.tolist() == [3]


def test_a_custom_rule_cannot_drop_a_closure():
    def loss(x):
        times = tw.custom_vjp(lambda y: y * x)
        times.defvjp(lambda y: (y * x, None), lambda _, g: (g * x,))
        return times(x)

    with pytest.raises(ValueError, match="custom"):
        tw.grad(loss)(3.0)


def test_a_custom_rule_may_use_numpy_for_one_order():
    square = tw.custom_vjp(lambda x: tw.asarray(np.square(np.asarray(x))))
    square.defvjp(lambda x: (square(x), x), lambda x, g: (2 * np.asarray(x) * np.asarray(g),))
    gradient = tw.grad(lambda x: square(x) ** 2)
    assert float(gradient(2.0)) == 32
    with pytest.raises(ValueError, match="stop_gradient"):
        tw.grad(gradient)(2.0)


def test_objects_hide_no_tensor():
    assert float(tw.grad(lambda x: x * tw.stop_gradient(types.SimpleNamespace(x=x)).x)(3.0)) == 3
    with pytest.raises(TypeError, match="SimpleNamespace"):
        tw.vjp(lambda x: types.SimpleNamespace(x=x), 3.0)


def test_corners():
    assert tw.grad(tw.std)(tw.ones(3)).tolist() == [0, 0, 0]

    def assigned(v):
        t = tw.zeros(2)
        t[[1, 1, 1]] = v
        return tw.sum(t)

    value, gradient = tw.value_and_grad(assigned)(tw.asarray([1.0, 2.0, 3.0]))
    assert (float(value), gradient.tolist()) == (3, [0, 0, 1])
