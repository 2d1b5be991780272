"""A model over many runs and shapes, in half precision, compiled, and differentiated."""

import gc

import jax
import numpy as np
import pytest

import tenweft as tw
from onnx_graphs import assert_results, load, normal, on_device, parse, reference

MIB = 2**20
WIDTH = 64

# One step of a decoder with two heads. `cache` holds the earlier keys, which are the values too.
DECODER = """(int64[n] ids, float[2,past,32] cache) => (float[n,64] y, float[2,total,32] kept) {
    e = Gather(table, ids) x = LayerNormalization(e, gain) p = MatMul(x, w)
    n = Shape(ids) split = Concat<axis=0>(n, heads) r = Reshape(p, split)
    q = Transpose<perm=[1,0,2]>(r) kept = Concat<axis=1>(cache, q)
    k = Transpose<perm=[0,2,1]>(kept) s = MatMul(q, k) d = Mul(s, scale) a = Softmax(d)
    o = MatMul(a, kept) t = Transpose<perm=[1,0,2]>(o) f = Flatten(t) y = Add(f, e) }"""


def decoder():
    weights = {"table": normal(100, WIDTH), "gain": normal(WIDTH), "w": normal(WIDTH, WIDTH) / 8}
    return parse(DECODER, heads=[2, 32], scale=0.1, **weights)


def step(length, past=0, seed=0):
    ids = np.random.default_rng(seed).integers(0, 100, length)
    return {"ids": ids, "cache": normal(2, past, 32, seed=seed)}


@pytest.fixture
def device():
    return tw.open_device()


def test_a_repeated_shape_takes_new_data_and_keeps_old_results():
    model, sets = load(decoder()), [step(5, 3, seed) for seed in range(6)]
    for results, inputs in zip([model.run(inputs) for inputs in sets], sets, strict=True):
        assert_results(results, reference(decoder(), inputs))


def test_an_array_may_change_after_the_run():
    model, inputs = load(decoder()), step(5, 3)
    for _ in range(4):
        wanted, results = reference(decoder(), inputs), model.run(inputs)
        inputs["cache"] += 1
        inputs["ids"] //= 2
        assert_results(results, wanted)


def test_an_output_feeds_the_next_run_on_the_device(device):
    model, ours, theirs = load(decoder(), device=device), step(4), step(4)
    for token in range(8):
        results, wanted = model.run(ours), reference(decoder(), theirs)
        ours = {"ids": np.array([token]), "cache": results["kept"]}
        theirs = {"ids": np.array([token]), "cache": wanted["kept"]}
    assert device.stats()["bytes_downloaded"] == 0
    assert_results(results, wanted)


def test_a_new_length_compiles_nothing(device):
    """A few lengths come first, since a kernel may depend on whether vectors of 4 fit."""
    model = load(decoder(), device=device)

    def compiles(lengths):
        tw.reset_stats(device)
        for length in lengths:
            np.asarray(model.run(step(length, 4))["y"])
        return device.stats()["compiles"]

    compiles([33, 34, 36, 63, 64])
    assert compiles(range(37, 63, 5)) == 0


def test_memory_is_bounded_over_many_shapes(device):
    """Each shape is recorded, and stores a result on the way."""
    text = "(float[n,64] x) => (float[] y) { p = MatMul(x, w) y = MatMul(p, v) }"
    model = load(parse(text, w=normal(64, 64), v=normal(64)), device=device)
    for rows in range(256, 356):
        for _ in range(2):
            np.asarray(model.run({"x": np.zeros((rows, 64), np.float32)})["y"])
    assert device.stats()["bytes_peak"] < MIB


def test_results_outlive_the_model_and_nothing_else_does(device):
    model, inputs = load(decoder(), device=device), step(5, 3)
    results = [model.run(inputs) for _ in range(3)][-1]
    del model
    gc.collect()
    assert_results(results, reference(decoder(), inputs))
    del results
    assert device.stats()["bytes_live"] < 4 * WIDTH * WIDTH


def test_half_precision_halves_the_weights(device):
    weight, x = normal(512, 512) / 20, normal(3, 512)
    text = "(float[n,512] x) => (float[n,512] y) { m = MatMul(x, w) y = Max(m, lowest) }"
    model = load(parse(text, w=weight, lowest=-1e30), device=device, dtype=tw.float16)
    assert model.weights["w"].dtype == tw.float16
    assert_results(model.run({"x": x}), {"y": x @ weight}, 5e-3)
    assert device.stats()["bytes_live"] < 0.6 * weight.nbytes


def test_half_precision_spares_what_it_cannot_hold():
    weight = normal(128, 128) * 1e6
    text = "(float[128,128] x) => (float[128,128] y) { y = Div(w, x) }"
    x = np.full((128, 128), 1e6, np.float32)
    assert_results(load(parse(text, w=weight), dtype=tw.float16).run({"x": x}), {"y": weight / x})


def test_a_model_runs_inside_a_compiled_function():
    model = load(decoder())
    compiled = tw.compile(lambda ids, cache: 2 * model.run({"ids": ids, "cache": cache})["y"])
    for inputs in (step(5, 3, 0), step(5, 3, 1), step(2, 0), step(5, 3, 2)):
        want = 2 * reference(decoder(), inputs)["y"]
        assert_results({"y": compiled(*map(on_device, inputs.values()))}, {"y": want})


def test_a_compiled_function_does_not_freeze_a_branch():
    text = """(float[1] x) => (float[] y) { c = Greater(x, zero)
        y = If(c) <then_branch = t() => (float[] u) { u = Identity(x) },
                   else_branch = e() => (float[] v) { v = Neg(x) }> }"""
    model = load(parse(text, zero=0.0))
    compiled = tw.compile(lambda x: model.run({"x": x})["y"])
    with pytest.raises((RuntimeError, ValueError), match="record|compil"):
        compiled(tw.ones(1))


def decoder_in_jax(weights, cache, ids):
    e = weights["table"][ids]
    x = jax.nn.standardize(e, epsilon=1e-5) * weights["gain"]
    q = (x @ weights["w"]).reshape(-1, 2, 32).swapaxes(0, 1)
    kept = jax.numpy.concatenate([cache, q], 1)
    mixed = jax.nn.softmax(0.1 * q @ kept.mT) @ kept
    return mixed.swapaxes(0, 1).reshape(-1, WIDTH) + e


@pytest.mark.parametrize("transform", [lambda function: function, tw.compile])
def test_gradients_reach_inputs_and_weights(transform):
    model, inputs = load(decoder()), step(5, 3)
    for _ in range(3):  # The shape is recorded by now.
        model.run(inputs)
    weights = {name: model.weights[name] for name in ("table", "gain", "w")}

    def loss(given):
        y = model.run(inputs | {"cache": given["cache"]}, weights=given["weights"])["y"]
        return tw.sum(tw.sin(y))

    got = transform(tw.grad(loss))({"weights": weights, "cache": tw.asarray(inputs["cache"])})
    theirs = jax.grad(lambda *given: jax.numpy.sin(decoder_in_jax(*given)).sum(), (0, 1))
    arrays = {name: np.asarray(weight) for name, weight in weights.items()}
    want, want_cache = jax.jit(theirs)(arrays, inputs["cache"], inputs["ids"])
    for name, gradient in (got["weights"] | {"cache": got["cache"]}).items():
        np.testing.assert_allclose(gradient, want.get(name, want_cache), 1e-3, 1e-4, err_msg=name)


def test_a_replaced_weight_counts_where_its_constants_were_folded():
    text = """(float[4] x) => (float[] y) {
        e = Exp(w) t = Transpose(e) m = MatMul(x, t) y = Mul(m, scale) }"""
    model, x = load(parse(text, w=normal(3, 4), scale=[2.0] * 3)), normal(4)
    other = {"w": normal(3, 4, seed=1), "scale": np.full(3, 3, np.float32)}
    for weights in [{}] * 3 + [other] * 3 + [{}]:
        w, scale = ({"w": normal(3, 4), "scale": 2} | weights).values()
        results = model.run({"x": x}, weights={k: tw.asarray(v) for k, v in weights.items()})
        assert_results(results, {"y": scale * (np.exp(w) @ x)})
    gradient = tw.grad(lambda w: tw.sum(model.run({"x": x}, weights={"w": w})["y"]))
    np.testing.assert_allclose(gradient(model.weights["w"]), 2 * np.exp(normal(3, 4)) * x, 1e-5)


def test_a_gradient_passes_through_a_loop_and_a_branch():
    text = """(float[1] x) => (float[] y) {
        cube = Loop(two, "", x) <body = b(int64 i, bool c, float[1] v) => (bool c, float[1] w) {
            w = Mul(v, x) }>
        positive = Greater(cube, zero)
        y = If(positive) <then_branch = t() => (float[] p) { p = Identity(cube) },
                          else_branch = e() => (float[] q) { q = Neg(x) }> }"""
    model = load(parse(text, two=2, zero=0.0))
    gradient = tw.grad(lambda x: tw.sum(model.run({"x": x})["y"]))
    assert [float(gradient(tw.asarray([x]))[0]) for x in (2.0, -2.0)] == [12, -1]


def test_random_ops_draw_anew_at_each_run():
    text = """(float[n] x) => (float[n] y, float[2000] u) {
        y = RandomNormalLike<mean=3.0, scale=0.5>(x)
        u = RandomUniform<shape=[2000], low=1.0, high=2.0>() }"""
    model = load(parse(text))
    draws = [model.run({"x": normal(2000)}) for _ in range(5)]
    y, u = (np.stack([np.asarray(draw[name]) for draw in draws]) for name in "yu")
    assert len(set(y[:, 0])) == len(set(u[:, 0])) == 5
    assert (y.mean(), y.std(), u.mean()) == pytest.approx((3, 0.5, 1.5), abs=0.03)
    assert 1 <= u.min() <= u.max() < 2
