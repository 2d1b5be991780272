"""Files that are broken or not supported, wrong inputs, and external data."""

import numpy as np
import pytest

import onnx
import tenweft as tw
from onnx import TensorProto, helper
from onnx_cases import REFUSALS
from onnx_graphs import assert_results, load, normal, parse

X, W, B = normal(3, 40), normal(40, 50), normal(50)
WANTED = {"y": X @ W + B}


def linear():
    return parse("(float[batch,40] x) => (float[batch,50] y) { y = Gemm(x, w, b) }", w=W, b=B)


def refusal(source, kinds=REFUSALS):
    with pytest.raises(kinds) as caught:
        tw.onnx.load(source.SerializeToString() if isinstance(source, onnx.ModelProto) else source)
    return str(caught.value)


def test_one_error_names_all_that_is_not_supported():
    text = """(float[2] x, string[2] words, complex64[2] z, bool c) => (float[] y) {
        a = Imagined(x) b = com.example.Custom(a) r = Relu<slant=2.0>(b)
        p = Pad<mode="mirrored">(r, pads)
        y = If(c) <then_branch = t() => (float[] u) { u = InABranch(p) },
                   else_branch = e() => (float[] v) { v = local.Function(p) }> }
        <domain: "local", opset_import: ["": 18]> Function (x) => (y) { y = InAFunction(x) }"""
    model = parse(text, pads=[1, 1])
    model.opset_import.add(domain="com.example", version=1)
    message = refusal(model)
    names = ["Imagined", "Custom", "slant", "mirrored", "InABranch", "InAFunction", "string"]
    assert [name for name in [*names, "complex64"] if name not in message] == []


def test_the_error_has_room_for_many_names():
    nodes = " ".join(f"v{i + 1} = ImaginedOperator{i}x(v{i})" for i in range(60))
    message = refusal(parse(f"(float[2] v0) => (float[2] v60) {{ {nodes} }}"))
    assert all(f"ImaginedOperator{i}x" in message for i in range(60))


@pytest.mark.parametrize(
    ("opset", "body", "name"),
    [
        (18, "y = Softmax<axis=1.5>(x)", "axis"),
        (18, "y = Concat(x, x)", "axis"),
        (18, "y = Cast<to=99>(x)", "Cast"),
        (20, 'y = Gelu<approximate="sigmoid">(x)', "sigmoid"),
        (18, "y = Add(x)", "Add"),
        (18, 'y = Add(x, "")', "Add"),
        (18, "y = Relu(x, x)", "Relu"),
        (18, "y, z = Relu(x)", "Relu"),
        (18, "y = Add(x, undefined)", "undefined"),
        (18, "z = Relu(x)", "y"),
        (18, "y = Relu(x) y = Neg(x)", "y"),
        (18, "y = Relu(z) z = Relu(y)", "depends on itself"),
        (6, "y = Add<broadcast=1, axis=0>(x, x)", "broadcast|opset"),
        (99, "y = Relu(x)", "99"),
    ],
)
def test_a_malformed_graph_is_refused_at_load(opset, body, name):
    with pytest.raises(REFUSALS, match=name):
        load(parse(f"(float[2,2] x) => (float[] y) {{ {body} }}", opset))


def test_a_function_that_calls_itself():
    text = """(float[2] x) => (float[2] y) { y = local.Again(x) }
        <domain: "local", opset_import: ["": 18, "local": 1]> Again (x) => (y) {
            a = local.Again(x) y = local.Again(a) }"""
    assert any(word in refusal(parse(text)) for word in ("Again", "deep", "nest"))


def field(number, payload):
    """A protobuf field of bytes, for files that the onnx package will not write."""
    size, length = len(payload), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def test_nesting_has_a_limit():
    graph = b""
    for _ in range(3000):
        branch = field(1, b"then_branch") + field(6, graph)
        graph = field(1, field(4, b"If") + field(5, branch))
    assert any(word in refusal(b"\x08\x08" + field(7, graph)) for word in ("deep", "nest"))


@pytest.mark.parametrize("dims", [[2**40], [2**62, 2**62], [-1, 50], [49], [51]])
def test_a_weight_whose_shape_and_data_differ(dims):
    model = linear()
    model.graph.initializer[1].dims[:] = dims
    model.graph.initializer[1].name = model.graph.node[0].input[2] = "the_bias"
    assert "the_bias" in refusal(model)


def test_a_file_cut_anywhere_is_refused():
    whole = linear().SerializeToString()
    for size in [*range(1, 60), *range(60, len(whole) - 200, 499), len(whole) - 1]:
        message = refusal(whole[:size])
        assert size < 20 or "truncated" in message or "cut" in message, (size, message)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n", "LFS"),
        (b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML"),
        (b"\n  <html lang='en'><head><title>404</title></head></html>", "HTML"),
        (b"", "empty"),
        (b"PK\x03\x04" + bytes(60), "ONNX"),
        (b'{"error": "Entry not found"}', "ONNX"),
    ],
)
def test_what_is_often_downloaded_in_place_of_a_model(content, cause, tmp_path):
    (tmp_path / "model").write_bytes(content)
    assert cause in refusal(content, ValueError)
    assert cause in refusal(tmp_path / "model", ValueError)


def test_a_missing_file(tmp_path):
    assert "absent.onnx" in refusal(tmp_path / "absent.onnx", FileNotFoundError)


def test_inputs_and_outputs_are_described():
    text = """(int64[batch,7,?] ids, float16[] any, bool flag) => (double[batch,7,-1] y) {
        y = Cast<to=11>(ids) }"""
    model = load(parse(text))
    assert [(value.name, value.dtype, value.shape) for value in model.inputs + model.outputs] == [
        ("ids", "int64", ("batch", 7, None)),
        ("any", "float16", None),
        ("flag", "bool", ()),
        ("y", "float64", ("batch", 7, None)),
    ]


@pytest.mark.parametrize("given", [None, normal(3, 41), normal(40), normal(1, 3, 40)])
def test_a_missing_or_misshapen_input_is_named_with_its_shape(given):
    model = linear()
    model.graph.input[0].name = model.graph.node[0].input[0] = "features"
    loaded = load(model)
    with pytest.raises(ValueError, match=r"features.*batch, 40"):
        loaded.run({} if given is None else {"features": given})
    assert_results(loaded.run({"features": X}), WANTED)


def test_an_unknown_input_is_named():
    with pytest.raises(ValueError, match="surplus"):
        load(linear()).run({"x": X, "surplus": X})


def test_floats_are_not_taken_for_integers():
    model = load(parse("(int64[n] ids) => (float[] y) { y = Gather(w, ids) }", w=W))
    with pytest.raises((TypeError, ValueError), match="ids"):
        model.run({"ids": np.array([1.5], np.float32)})


@pytest.mark.parametrize("place", [np.array, lambda ids: tw.asarray(ids) + 0])
def test_an_index_out_of_range_fails_only_its_run(place):
    model = load(parse("(int64[n] ids) => (float[] y) { y = Gather(w, ids) }", w=W))
    for _ in range(3):
        with pytest.raises((IndexError, ValueError)):
            np.asarray(model.run({"ids": place([1, 40])})["y"])
        assert_results(model.run({"ids": place([-1, 2])}), {"y": W[[-1, 2]]})


def test_a_failure_in_a_run_names_the_node():
    model = parse("(float[n] x) => (float[] y) { [the_node] y = Reshape(x, s) }", s=[2, 2])
    with pytest.raises(ValueError, match="the_node"):
        load(model).run({"x": normal(5)})


def save_external(folder, location="data", **changes):
    """The weights lie in folder/data in the other order, after a gap that leaves them unaligned."""
    model = linear()
    (folder / "data").write_bytes(bytes(3) + B.tobytes() + W.tobytes())
    for tensor, offset in zip(model.graph.initializer, (3 + B.nbytes, 3), strict=True):
        keys = {"location": location, "offset": offset, "length": len(tensor.raw_data)} | changes
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in keys.items():
            if value is not None:
                tensor.external_data.add(key=key, value=str(value))
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


@pytest.mark.parametrize("location", ["data", "./data", "inner/wé..ights"])
def test_external_data_at_offsets(location, tmp_path):
    path = save_external(tmp_path, location)
    (tmp_path / "inner").mkdir()
    (tmp_path / "data").rename(tmp_path / location)
    assert_results(tw.onnx.load(path).run({"x": X}), WANTED)


def test_external_data_without_a_length(tmp_path):
    assert_results(tw.onnx.load(save_external(tmp_path, length=None)).run({"x": X}), WANTED)


@pytest.mark.parametrize("together", [False, True])
def test_external_data_of_constants_shapes_and_branches(together, tmp_path, monkeypatch):
    text = """(float[3,40] x, bool c) => (float[] y) {
        i = If(c) <then_branch = t() => (float[] u) { u = Gemm(x, w, b) },
                   else_branch = e() => (float[] v) { v = Identity(x) }>
        y = Reshape(i, shape) }"""
    model = parse(text, w=W, b=B, shape=[3, -1])
    w, b = (model.graph.initializer.pop(0) for _ in range(2))
    model.graph.node[0].attribute[0].g.initializer.append(w)
    model.graph.node.insert(0, helper.make_node("Constant", [], ["b"], value=b))
    monkeypatch.chdir(tmp_path)
    options = {"all_tensors_to_one_file": together, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, "model.onnx", save_as_external_data=True, **options)
    assert_results(tw.onnx.load("model.onnx").run({"x": X, "c": np.array(True)}), WANTED)


def test_the_links_of_a_hugging_face_cache(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "0a1b" / "onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_external(snapshot)
    for name, digest in (("model.onnx", "5e3f"), ("data", "9c2d")):
        (snapshot / name).rename(blobs / digest)
        (snapshot / name).symlink_to(f"../../../blobs/{digest}")
    assert_results(tw.onnx.load(snapshot / "model.onnx").run({"x": X}), WANTED)


@pytest.mark.parametrize("location", ["{}/data", "../data", "inner/../../data", "..\\data"])
def test_external_data_stays_in_the_folder(location, tmp_path):
    (tmp_path / "model" / "inner").mkdir(parents=True)
    save_external(tmp_path)
    assert "folder" in refusal(save_external(tmp_path / "model", location.format(tmp_path)))


@pytest.mark.parametrize(
    "changes",
    [{"offset": 10**6}, {"offset": -1}, {"offset": "3x"}, {"offset": 2**64 + 3}, {"length": 8}],
)
def test_external_data_that_is_not_where_it_is_said_to_be(changes, tmp_path):
    refusal(save_external(tmp_path, **changes), ValueError)


def test_external_data_that_is_missing_or_was_not_fetched(tmp_path):
    path = save_external(tmp_path, "weights.bin")
    assert "weights.bin" in refusal(path, FileNotFoundError)
    assert "weights.bin" in refusal(path.read_bytes(), ValueError)
    (tmp_path / "weights.bin").write_text("version https://git-lfs.github.com/spec/v1\nsize 8203\n")
    assert "LFS" in refusal(path, ValueError)
