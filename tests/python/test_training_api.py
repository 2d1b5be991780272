"""How gradients, random tensors, optimisers and checkpoints behave in Python."""

import gc

import numpy as np
import pytest
from safetensors.numpy import load_file

import tenweft as tw
from tenweft import nn


def variable(values):
    return tw.Variable(tw.asarray(values))


def test_gradients_have_the_shape_of_their_trees():
    def loss(params, scale, *, shift):
        return tw.sum(params["w"] * params["b"][0]) * scale + shift, "aux"

    params = {"w": variable([1.0, 2.0]), "b": (tw.asarray(3.0), None)}
    (value, aux), (tree, scale) = tw.value_and_grad(loss, (0, 1), True)(params, 2.0, shift=1)
    assert (float(value), aux, float(scale)) == (19, "aux", 9)
    assert (tree["w"].tolist(), float(tree["b"][0]), tree["b"][1]) == ([6, 6], 6, None)


def test_a_function_may_read_and_rebind_its_values():
    def cube(x):
        x *= x * x
        return x if float(x) > 0 else -x

    assert float(tw.grad(cube)(-2.0)) == -12
    assert float(tw.grad(tw.grad(cube))(2.0)) == 12


def test_gradients_pass_through_lists_of_tensors():
    def total(x):
        matrix = tw.asarray([[x, 1], (x * x, 2.5)])
        assert tw.stop_gradient(matrix).tolist() == [[3, 1], [9, 2.5]]
        matrix[:, 1] = [10 * x, 0]
        return tw.sum(matrix)

    assert float(tw.grad(total)(tw.asarray(3.0, device=tw.open_device("cpu")))) == 17


def test_nested_gradients_keep_their_inputs_apart():
    assert float(tw.grad(lambda x: x * tw.grad(lambda y: x + y)(x))(3.0)) == 1
    assert float(tw.grad(lambda x: x * tw.stop_gradient({"x": x})["x"])(3.0)) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tw.grad(tw.sin)(tw.ones(2)), "scalar"),
        (lambda: tw.grad(tw.sum)(tw.arange(2)), "int32"),
        (lambda: tw.grad(tw.sin, 1)(1.0), "argnums"),
        (lambda: tw.grad(tw.sin, has_aux=True)(1.0), "pair"),
        (lambda: tw.vjp(lambda x: [x, x], 1.0)[1]([1.0]), "length 2"),
        (lambda: tw.optim.SGD([tw.ones(2)]), "Variable"),
        (lambda: tw.optim.SGD({"a": variable(1.0)}).step({"b": tw.ones(())}), "keys"),
    ],
)
def test_misuse_is_a_type_error(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_a_pullback_outlives_reads():
    x, w = np.linspace(-1, 1, 6).reshape(2, 3), np.linspace(0, 1, 12).reshape(3, 4)
    y, pull = tw.vjp(lambda x: tw.sum(tw.sin(tw.exp(x @ tw.asarray(w))) ** 2, axis=1), x)
    e = np.exp(x @ w)
    np.testing.assert_allclose(y, np.sum(np.sin(e) ** 2, axis=1), rtol=1e-3)
    for g in np.array([[1.0, 0], [0, 1], [1, 1], [2, 3]]):
        expected = (g[:, None] * np.sin(2 * e) * e) @ w.T
        np.testing.assert_allclose(pull(g)[0], expected, atol=1e-2)


def test_compiled_functions_and_pullbacks_can_be_differentiated():
    assert float(tw.grad(tw.compile(tw.square))(3.0)) == 6
    assert float(tw.grad(lambda x: tw.vjp(tw.square, x)[1](x)[0])(3.0)) == 12


def test_a_custom_rule_gets_all_its_cotangents_at_once():
    @tw.custom_vjp
    def both(x, unused):
        return {"same": x, "sum": tw.sum(x)}

    both.defvjp(
        lambda x, unused: (both(x, unused), x), lambda x, g: (x * g["same"] * g["sum"], None)
    )

    def loss(x, unused):
        out = both(x, unused)
        return 2 * tw.sum(out["same"]) + 5 * out["sum"]

    for gradient in (tw.grad(loss, (0, 1)), tw.compile(tw.grad(loss, (0, 1)))):
        grads = gradient(tw.asarray([1.0, 2.0]), tw.ones(1))
        assert [g.tolist() for g in grads] == [[10, 20], [0]]


def test_a_kernel_gets_gradients_of_any_order():
    k = tw.kernel("y[i] = x[i] * x[i] * x[i];", outputs="y: f32", inputs="x: f32", device="gpu")
    cube = tw.custom_vjp(lambda x: k(x, out=tw.zeros_like(x)))
    cube.defvjp(lambda x: (cube(x), x), lambda x, g: (3 * x * x * g,))
    x = tw.asarray(2.0, device="gpu")
    assert [float(f(x)) for f in (cube, tw.grad(cube), tw.grad(tw.grad(cube)))] == [8, 12, 12]


def test_an_exception_in_a_rule_reaches_the_caller():
    same = tw.custom_vjp(lambda x: x)
    same.defvjp(lambda x: (x, None), lambda _, g: (float(g) / 0,))
    with pytest.raises(ZeroDivisionError):
        tw.grad(same)(1.0)
    assert float(tw.grad(tw.square)(3.0)) == 6


@pytest.mark.parametrize("through_vjp", [False, True])
def test_a_training_loop_keeps_no_history(through_vjp):
    device = tw.open_device()
    x = tw.random.Generator(device=device).normal((8, 64))
    weight, mean, var = (tw.Variable(tw.ones(64, device=device)) for _ in range(3))
    optimizer = tw.optim.AdamW(weight)
    same = tw.custom_vjp(lambda w: w)
    same.defvjp(lambda w: (w, w), lambda w, g: (+g + 0 * weight.value * w,))

    def loss(w):
        result = tw.sum(nn.batch_norm(x * same(w), mean, var, w, training=True) ** 2)
        assert float(result) > 0
        return result

    used = []
    for _ in range(12):
        if through_vjp:
            _, pull = tw.vjp(loss, weight)
        optimizer.step(pull(1.0)[0] if through_vjp else tw.grad(loss)(weight))
        tw.synchronize(device)
        used.append(tw.stats(device)["bytes_live"])
    assert used[-1] == used[5]


def test_the_default_generator_may_start_in_a_compiled_function():
    draw = tw.compile(lambda: tw.random.uniform(4), device=tw.open_device())
    tw.random.seed(7)
    first, second = draw().tolist(), draw().tolist()
    tw.random.seed(7)
    assert draw().tolist() == first == tw.random.Generator(7).uniform(4).tolist() != second


def test_dropout_scales_in_training_only():
    assert set(nn.dropout(tw.ones(100), 0.75).tolist()) == {0, 4}
    assert nn.dropout(tw.ones(2), 0.75, training=False).tolist() == [1, 1]
    with pytest.raises(ValueError, match="from 0 to 1"):
        nn.dropout(tw.ones(2), 1.5, training=False)


def test_same_padding_puts_the_odd_element_last():
    x = tw.asarray([[1.0, 2.0, 3.0]])
    assert nn.conv1d(x, tw.ones((1, 1, 2)), padding="same").tolist() == [[3, 5, 3]]


def test_a_compiled_step_follows_the_learning_rate():
    params = {"w": variable([8.0])}
    optimizer = tw.optim.SGD(params, 0.5)
    step = tw.compile(lambda: optimizer.step(tw.grad(lambda p: tw.sum(p["w"]))(params)))
    step()
    optimizer.lr = 2
    step()
    assert (params["w"].tolist(), optimizer.lr) == ([5.5], 2)


def test_state_outlives_its_optimiser():
    state = tw.optim.SGD([variable([1.0])], 0.5).state()
    gc.collect()
    assert float(state["learning_rate"]) == 0.5


def test_training_resumes_from_a_checkpoint(tmp_path):
    def start():
        model = {"layers": [{"w": variable([1.0, 2.0])}]}
        optimizer = tw.optim.AdamW(model, 0.1)
        gradient = tw.grad(lambda m: tw.sum(m["layers"][0]["w"] ** 2))
        return {**model, "optimizer": optimizer.state()}, lambda: optimizer.step(gradient(model))

    path = tmp_path / "model.safetensors"
    (first, step_first), (second, step_second) = start(), start()
    step_first()
    tw.save_checkpoint(path, first)
    saved = load_file(path)
    assert saved["layers.0.w"].tolist() == first["layers"][0]["w"].tolist()
    assert saved["optimizer.step"] == 1
    tw.load_checkpoint(path, second)
    step_first()
    step_second()
    assert second["layers"][0]["w"].tolist() == first["layers"][0]["w"].tolist()
    with pytest.raises(ValueError, match="absent"):
        tw.load_checkpoint(path, {**second, "absent": variable(0.0)})
    assert int(second["optimizer"]["step"]) == 2


def test_uniform_numbers_are_the_top_of_the_bits():
    bits, uniform = tw.random.Generator(3).bits(9), tw.random.Generator(3).uniform(9)
    assert bits.dtype == tw.random.bits().dtype == tw.uint32
    assert ((bits >> 8) / 2**24).tolist() == uniform.tolist()


def test_nondiff_argnums_are_not_negative():
    with pytest.raises(ValueError, match="count from 0"):
        tw.custom_vjp(lambda x, n: x * n, nondiff_argnums=(-1,))
