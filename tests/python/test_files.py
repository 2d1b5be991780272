"""Files as the numpy, safetensors and gguf packages write them, in the command and Python."""

import io

import gguf
import numpy as np
import pytest
import safetensors.numpy

import tenweft as tw
from command import run
from gguf_files import write_gguf

NARROWED = {"f8": "f4", "i8": "i4", "u8": "u4", "i1": "i4", "i2": "i4", "u2": "i4"}
CODES = ["f2", "f4", "i4", "u1", "u4", "b1", *NARROWED]
GGML = gguf.GGMLQuantizationType


def sample(code, shape=(3, 5, 2)):
    """Values that use the whole range of the type that they load as."""
    rng = np.random.default_rng(0)
    if code[0] == "f":
        return np.asarray(rng.normal(size=shape), code)
    if code == "b1":
        return rng.random(shape) < 0.5
    limits = np.iinfo(code.replace("8", "4"))
    return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(code)


@pytest.fixture
def load(tmp_path):
    def evaluate(source, expression="x"):
        run("eval", expression, f"x={source}", "-o", tmp_path / "out.npy")
        return np.load(tmp_path / "out.npy")

    return evaluate


def assert_loaded(got, stored):
    code = stored.dtype.str[1:]
    np.testing.assert_array_equal(got, stored.astype(NARROWED.get(code, code)), strict=True)


@pytest.mark.parametrize("code", CODES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_npy_types_and_orders(tmp_path, load, code, byte_order, order):
    x = sample(code).astype(byte_order + code, order=order)
    np.save(tmp_path / "x.npy", x)
    assert_loaded(load(tmp_path / "x.npy"), x)


@pytest.mark.parametrize(
    ("version", "shape"), [(1, ()), (2, (7,)), (3, (2, 0, 3)), (1, (2, 1, 3, 1, 2, 1, 2, 2))]
)
def test_npy_versions_and_shapes(tmp_path, load, version, shape):
    x = sample("f4", shape)
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version=(version, 0))
    assert_loaded(load(tmp_path / "x.npy"), x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros(2, "c8"), "<c8"),
        (np.zeros(2, [("é]'", "f4", (2,)), ("b", "i1")]), "structured"),
        (np.array(["text"]), "<U4"),
        (np.array([{}]), "|O"),
    ],
)
def test_npy_unsupported_types_are_named(tmp_path, x, message):
    np.save(tmp_path / "x.npy", x)
    assert f"type {message}" in run("eval", "x", f"x={tmp_path / 'x.npy'}", code=1).stderr


def test_safetensors(tmp_path, load):
    tensors = {f'層."{code}"': sample(code) for code in CODES}
    path = tmp_path / "模型 1.SAFETENSORS"
    safetensors.numpy.save_file(tensors, path, metadata={"format": "pt"})
    assert 'format = "pt"' in run("inspect", path).stdout
    for name, x in tensors.items():
        assert_loaded(load(f"{path}:{name}"), x)


@pytest.mark.parametrize("alignment", [None, 8, 4096])
def test_gguf_tensors(tmp_path, load, alignment):
    weights = sample("f4", (3, 96))
    packed = {kind.name: (gguf.quantize(weights, kind), kind) for kind in (GGML.Q4_0, GGML.BF16)}
    plain = {code: (sample(code), None) for code in ("f2", "i1", "f8")}
    path = write_gguf(tmp_path / "x.gguf", plain | packed, alignment)
    for name, (x, _) in plain.items():
        assert_loaded(load(f"{path}:{name}"), x)
    for name, (data, kind) in packed.items():
        np.testing.assert_array_equal(load(f"{path}:{name}", "x * 1"), gguf.dequantize(data, kind))


def test_gguf_lists_every_type(tmp_path):
    # The package's size for Q8_1, which files never hold, differs from ggml's.
    sizes = {kind: size for kind, size in gguf.GGML_QUANT_SIZES.items() if kind != GGML.Q8_1}
    tensors = {
        kind.name: (np.zeros((3, 256 // elements * size), np.uint8), kind)
        for kind, (elements, size) in sizes.items()
    }
    path = write_gguf(tmp_path / "x.gguf", tensors)
    listed = [line.split()[:3] for line in run("inspect", path).stdout.splitlines()]
    for name, (data, _) in tensors.items():
        assert [name, name.lower(), str(data.nbytes)] in listed
    error = run("eval", "x", f"x={path}:IQ1_S", code=1).stderr
    assert "'IQ1_S' has the type iq1_s" in error


def test_gguf_metadata(tmp_path):
    def describe(writer):
        writer.add_int8("small", -3)
        writer.add_uint64("large", 2**40)
        writer.add_float32("eps", 0.25)
        writer.add_bool("flag", True)
        writer.add_array("nested", [[1, 2], [3]])
        writer.add_array("tokens", [f"t{i}" for i in range(150_000)])
        writer.add_array("scores", [0.5, -1.5])

    shown = run("inspect", write_gguf(tmp_path / "x.gguf", {}, describe=describe)).stdout
    for part in ["small = -3", f"large = {2**40}", "eps = 0.25", "flag = true", "[0.5, -1.5]"]:
        assert part in shown
    assert '["t0", "t1"' in shown and "150000" in shown


def written_by(save):
    buffer = io.BytesIO()
    save(buffer, sample("f4"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (written_by(np.save)[:-1], "cut short"),
        (safetensors.numpy.save({"x": sample("f4")})[:-1], "cut short"),
        (written_by(np.savez), ".npz"),
        (written_by(np.savez_compressed), ".npz"),
    ],
    ids=["empty", "cut npy", "cut safetensors", "npz", "compressed npz"],
)
def test_bad_files_name_the_path_and_the_cause(tmp_path, content, message):
    (tmp_path / "weights").write_bytes(content)
    error = run("inspect", "weights", cwd=tmp_path, code=1).stderr
    assert "'weights'" in error and message in error


def test_metadata_is_saved_and_inspected(tmp_path):
    path = tmp_path / "m.safetensors"
    tw.save(path, {"w": tw.ones((2, 3))}, metadata={"époque": "3"})
    info = tw.inspect_file(path)
    assert (info.format, info.metadata) == ("safetensors", {"époque": "3"})
    assert info.entries == [tw.FileTensor("w", "f32", (2, 3), path.stat().st_size - 24, 24)]
    with pytest.raises(TypeError):
        tw.save(path, {"w": tw.ones(1)}, metadata={"epoch": 3})
    with pytest.raises(ValueError, match="cannot hold metadata"):
        tw.save(tmp_path / "m.npy", tw.ones(1), metadata={"epoch": "3"})
    with pytest.raises(FileNotFoundError):
        tw.inspect_file(tmp_path / "absent")


def test_gguf_metadata_keeps_its_types(tmp_path):
    def describe(writer):
        writer.add_int64("wide", -(2**60) - 1)
        writer.add_float32("whole", 2)
        writer.add_bool("on", True)
        writer.add_array("words", ["a", "b\0c"])
        writer.add_array("nested", [[1], [2]])

    found = tw.inspect_file(write_gguf(tmp_path / "m.gguf", {}, describe=describe)).metadata
    assert repr(list(found.values())[1:]) == repr(
        [-(2**60) - 1, 2.0, True, ["a", "b\0c"], [None, None]]
    )
