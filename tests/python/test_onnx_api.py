"""tw.onnx: sources, inputs, transforms, threads and signals."""

import gc
import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import jax.numpy as jnp
import numpy as np
import pytest

import onnx
import tenweft as tw
from onnx import helper
from onnx_tiny import (
    FLOAT,
    INT64,
    LAYER_OF_ROWS,
    ROWS,
    B,
    W,
    layer,
    model_of,
    put,
    slicer,
    unsupported,
)  # fmt: skip
from test_runtime import posix_only
from test_runtime import run as output_of


def is_layer(model):
    return model.run({"x": ROWS})["y"].tolist() == LAYER_OF_ROWS


@pytest.fixture
def model():
    return tw.onnx.load(layer())


def test_what_a_model_holds(model):
    assert model.inputs == [tw.onnx.Port("x", "float32", ("rows", 2))]
    assert model.outputs == [("y", "float32", (None, 3))]
    assert tw.onnx.load(slicer()).outputs == [("y", "float32", None), ("shape", "int64", (1,))]
    assert model.metadata == {"author": "test"}
    assert model.device is tw.ones(1).device
    assert {name: w.tolist() for name, w in model.weights.items()} == {
        "w": W.tolist(),
        "b": B.tolist(),
    }


def test_changing_a_weight_that_was_handed_out_leaves_the_model(model):
    weights = model.weights
    weights["w"] *= 0
    assert is_layer(model) and model.weights["w"].tolist() == W.tolist()
    assert model.run({"x": ROWS}, weights)["y"].tolist() == [B.tolist()] * 2
    assert is_layer(model)


def test_sources(tmp_path):
    content = layer()
    path = put(tmp_path / "é.onnx", content)
    spaced = np.repeat(np.frombuffer(content, np.uint8), 2)[::2]
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        for source in (path, str(path), content, bytearray(content), spaced, mapped):
            assert is_layer(tw.onnx.load(source))
    with pytest.raises(TypeError, match="a path or bytes, not a ModelProto"):
        tw.onnx.load(onnx.load(path))
    with pytest.raises(FileNotFoundError, match=r"absent\.onnx"):
        tw.onnx.load(tmp_path / "absent.onnx")
    with pytest.raises(ValueError, match=r"an ONNX model: use onnx\.load"):
        tw.load(path)


def test_a_file_of_several_pieces(tmp_path):
    w = np.arange(2 * 700_000, dtype=np.float32).reshape(2, -1)
    put(tmp_path / "w.bin", w.tobytes())
    for location in (None, "w.bin"):
        path = put(tmp_path / "model.onnx", layer(location, w, w[0]))
        np.testing.assert_array_equal(tw.onnx.load(path).weights["w"], w)


def test_half_precision():
    w = np.arange(2048, dtype=np.float32).reshape(2, -1)
    model = tw.onnx.load(layer(w=w, b=w[0]), dtype=tw.float16)
    y = model.run({"x": ROWS})["y"]
    assert (model.weights["w"].dtype, y.dtype) == (tw.float16, tw.float32)
    np.testing.assert_array_equal(y, ROWS @ w + w[0])
    with pytest.raises(ValueError, match="f16"):
        tw.onnx.load(layer(), dtype=tw.int32)


def test_bad_files():
    with pytest.raises(NotImplementedError, match=r"(?=.*Weave)(?=.*Knit\\x1b)"):
        tw.onnx.load(unsupported())
    for content, cause in ((layer()[:50], "cut short"), (b"", "empty"), (layer("w.bin"), "w.bin")):
        with pytest.raises(ValueError, match=cause):
            tw.onnx.load(content)


def test_external_data(tmp_path, monkeypatch):
    path = put(tmp_path / "model.onnx", layer("data/w.bin"))
    with pytest.raises(FileNotFoundError, match=r"model\.onnx.*'data/w\.bin'"):
        tw.onnx.load(path)
    put(tmp_path / "data/w.bin", W.tobytes())
    monkeypatch.chdir(tmp_path)
    assert is_layer(tw.onnx.load(path)) and is_layer(tw.onnx.load("model.onnx"))


@pytest.mark.parametrize(
    ("folder", "model_link", "data_link", "allowed"),
    [
        ("m", None, "sub/data", True),
        ("m", None, "../m2/data", False),
        ("m", "../store/model", "../store/data", True),
        ("m", "../store/model", "../store2/data", False),
        ("hub/models--a/snapshots/1/onnx", "../../../blobs/model", "../../../blobs/data", True),
        ("hub/models--a/snapshots/1", None, "../../blobs/data", True),
        ("hub/models--a/snapshots/1", None, "../../../blobs/data", True),
        ("hub/models--a/snapshots/1", None, "../../../blobs2/data", False),
        ("hub/models--a/snapshots/1", None, "../../../models--ab/blobs/data", False),
        ("hub/models--a/snapshots/1", None, "../../../../token", False),
        ("hub/a/snapshots/1", None, "../../blobs/data", False),
    ],
)
def test_where_a_link_may_lead(folder, model_link, data_link, allowed, tmp_path):
    folder = tmp_path / folder
    path = put(folder / "model.onnx", model_link or layer("w.bin"))
    if model_link:
        put((folder / model_link).resolve(), layer("w.bin"))
    put(folder / "w.bin", data_link)
    put((folder / data_link).resolve(), W.tobytes())
    if allowed:
        assert is_layer(tw.onnx.load(path))
    else:
        with pytest.raises(ValueError, match=r"'w\.bin': a link leads out of the model's folder"):
            tw.onnx.load(path)


def test_kinds_of_input(model):
    elsewhere = tw.asarray(ROWS, device=tw.open_device("cpu", threads=1))
    arrays = [ROWS.astype(">f4"), np.asfortranarray(ROWS), jnp.asarray(ROWS)]
    numbers = [ROWS.astype(np.float64), ROWS.tolist(), [[1, 0], [1, 1]]]
    for x in (*arrays, *numbers, tw.asarray(ROWS), tw.Variable(tw.asarray(ROWS)), elsewhere):
        y = model.run({"x": x})["y"]
        assert y.tolist() == LAYER_OF_ROWS and y.device is model.device


def test_int64_keeps_its_bits():
    model = tw.onnx.load(slicer())
    for start in (np.array([1]), [1], tw.asarray([1])):
        outputs = model.run({"x": [1.0, 2.0, 3.0], "start": start, "end": np.array([2**63 - 1])})
        assert {name: y.tolist() for name, y in outputs.items()} == {"y": [2, 3], "shape": [2]}


@pytest.mark.parametrize(
    ("inputs", "weights", "message"),
    [
        ({}, None, r"'x'.*rows, ?2"),
        ({"x": ROWS[0]}, None, r"'x'.*rows, ?2"),
        ({"x": ROWS, "z": ROWS}, None, "'z'"),
        ({"x": ROWS.astype(int)}, None, "'x' must be float32"),
        ({"x": "text"}, None, "'x'"),
        ({"x": None}, None, "'x'"),
        ({"x": [[1, 2], [3]]}, None, "'x'"),
        ({"x": np.ones([1] * 9)}, None, "'x'"),
        ({"x": ROWS}, {"w": B}, r"'w'.*2, ?3"),
        ({"x": ROWS, "w": W}, {"w": W}, "'w'"),
    ],
)
def test_bad_inputs(model, inputs, weights, message):
    with pytest.raises(ValueError, match=message):
        model.run(inputs, weights)
    assert is_layer(model)


def test_inputs_need_names(model):
    with pytest.raises(TypeError, match=r"the inputs are \['x'\]"):
        model.run(ROWS)


def test_compile_records_once_for_each_model(model):
    traces = []

    @tw.compile
    def captured(x):
        traces.append(1)
        return model.run({"x": x})["y"]

    @tw.compile
    def passed(each, x):
        traces.append(1)
        return each.run({"x": x})["y"]

    for sign in (1, -1):
        model = tw.onnx.load(layer(w=sign * W))
        for scale in range(4):
            x, want = tw.asarray(scale * ROWS), np.maximum(sign * scale * ROWS @ W + B, 0).tolist()
            assert captured(x).tolist() == passed(model, x).tolist() == want
    assert len(traces) == 4


def test_gradients_and_training(model):
    def total(x, weights=None):
        return tw.sum(model.run({"x": x}, weights)["y"])

    for device in (None, tw.open_device("cpu", threads=1)):
        assert tw.grad(total)(tw.asarray(ROWS, device=device)).tolist() == [[6, -5], [2, 5]]
    weights = {name: tw.Variable(w) for name, w in model.weights.items()}
    optimizer = tw.optim.SGD(weights, 0.125)
    step = tw.compile(lambda: optimizer.step(tw.grad(lambda p: total(ROWS, p))(weights)))
    for _ in range(2):
        step()
    assert weights["w"].tolist() == (W - 0.25 * np.array([[1, 2, 1], [0, 1, 0]])).tolist()
    assert is_layer(model)


def test_a_model_frees_its_memory_and_its_outputs_stay():
    device = tw.open_device("cpu", threads=1)
    model = tw.onnx.load(layer(), device=device)
    outputs = [model.run({"x": ROWS})["y"] for _ in range(4)]
    del model
    gc.collect()
    assert [y.tolist() for y in outputs] == [LAYER_OF_ROWS] * 4
    del outputs
    assert device.stats()["bytes_live"] == 0


def test_threads_share_a_model(model):
    def work(k):
        return [model.run({"x": k * ROWS[:1]})["y"].tolist() for _ in range(10)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [
            [[(k * W[0] + B).tolist()]] * 10 for k in range(4)
        ]


@posix_only
def test_ctrl_c_ends_an_endless_loop(tmp_path):
    ports = [("i", INT64, []), ("go", onnx.TensorProto.BOOL, []), ("in", FLOAT, [])]
    nodes = [("Identity", ["go"], ["again"]), ("Neg", ["in"], ["out"])]
    body = model_of(nodes, ports, [("again", *ports[1][1:]), ("out", FLOAT, [])]).graph
    loop = model_of([], [("count", INT64, []), ("x", FLOAT, [])], [("y", FLOAT, [])])
    loop.graph.node.append(helper.make_node("Loop", ["count", "", "x"], ["y"], body=body))
    path = put(tmp_path / "loop.onnx", loop.SerializeToString())
    script = f"""
        import signal
        model, x = tw.onnx.load({str(path)!r}), tw.asarray(1.0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        try:
            model.run(dict(count=2**63 - 1, x=x))
        except KeyboardInterrupt:
            print("interrupted", float(model.run(dict(count=3, x=x))["y"]))
    """
    assert output_of(script) == "interrupted -1.0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_children_use_an_inherited_model():
    script = f"""
        import multiprocessing
        model = tw.onnx.load({layer()!r}, device="cpu")
        def last(k):
            return float(model.run(dict(x=[[k, 0.0]]))["y"][0, 2])
        print([last(0) for _ in range(3)], end=" ")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(last, [1, 2]))
    """
    assert output_of(script) == "[2.0, 2.0, 2.0] [5.0, 8.0]"
