"""tenweft.load, on files as people have them."""

import io
import json
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import tenweft as tw
from command import run
from gguf_files import write_gguf

ARRAYS = {
    "層/w:0": np.arange(6, dtype=np.float32).reshape(2, 3),
    "b.npy": np.int32([7, -8]),
}
HOSTILE = 'Zq9"\\\x1b[2J\x9b\u202e*/\n'


def save_with(save):
    def write(path, arrays):
        with path.open("wb") as file:
            save(file, **arrays)

    return write


def save_gguf(path, arrays):
    write_gguf(path, {name: (array, None) for name, array in arrays.items()}, alignment=256)


WRITERS = {
    "npz": save_with(np.savez),
    "compressed.npz": save_with(np.savez_compressed),
    "safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path, {"format": "pt"}),
    "gguf": save_gguf,
}


def assert_holds(tensors, arrays):
    assert tensors.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.asarray(tensors[name]), array, strict=True)


@pytest.mark.parametrize("kind", WRITERS)
def test_any_path_and_suffix(tmp_path, kind):
    (tmp_path / "мои файлы").mkdir()
    path = tmp_path / "мои файлы" / f"模型 12:30.{kind.upper()}"
    WRITERS[kind](path, ARRAYS)
    assert_holds(tw.load(path), ARRAYS)


@pytest.mark.parametrize("suffix", ["NPZ", "SafeTensors"])
def test_saving_takes_any_case_and_any_name(tmp_path, suffix):
    arrays, path = ARRAYS | {HOSTILE: np.uint8([1])}, tmp_path / f"é 1:2.{suffix}"
    tw.save(path, {name: tw.asarray(array) for name, array in arrays.items()})
    assert_holds(tw.load(path), arrays)
    if suffix == "SafeTensors":
        assert_holds(safetensors.numpy.load_file(path), arrays)


def test_npz_members_load_as_npy_files_do(tmp_path):
    x = np.arange(6).reshape(2, 3)
    np.savez(tmp_path / "x.npz", wide=x, swapped=x.astype(">f8", order="F"), odd=np.zeros(1, "c8"))
    with zipfile.ZipFile(tmp_path / "x.npz", "a") as archive:
        archive.writestr("README.txt", "not an array")
    loaded = tw.load(tmp_path / "x.npz", names=["wide", "swapped"])
    assert_holds(loaded, {"wide": x.astype("i4"), "swapped": x.astype("f4")})
    with pytest.raises(ValueError, match=r"x\.npz': 'odd\.npy': .* <c8"):
        tw.load(tmp_path / "x.npz")


@pytest.mark.parametrize("kind", WRITERS)
def test_a_cut_download_is_named(tmp_path, kind):
    path = tmp_path / "download"
    WRITERS[kind](path, {"x": np.ones(64, np.float32)})
    whole = path.read_bytes()
    for size in range(1, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"download': .*cut short"):
            tw.load(path)


def test_a_damaged_npz_loads_or_is_refused(tmp_path):
    path, refused = tmp_path / "x.npz", 0
    WRITERS["compressed.npz"](path, {"x": np.float32([1, 2])})
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert_holds(tw.load(path), {"x": np.float32([1, 2])})
        except ValueError as error:
            assert "x.npz" in str(error)
            refused += 1
    assert refused > len(whole) / 2


def zipped(name):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, "content")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS pointer"),
        (b"<!doctype html>\n<title>404</title>", "HTML"),
        (zipped("model/data.pkl"), "PyTorch checkpoint"),
    ],
    ids=["LFS", "HTML", "PyTorch"],
)
def test_other_files_are_named(tmp_path, content, cause):
    path = tmp_path / "run 1:2.npz"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        tw.load(path)
    assert cause in run("eval", "x", f"x={path}:w", code=1).stderr


@pytest.mark.parametrize("kind", ["npz", "safetensors"])
def test_messages_escape_names(tmp_path, kind):
    path = tmp_path / "\x1b[1m"
    WRITERS[kind](path, {HOSTILE: np.int64([2**40])})
    absent = {HOSTILE + "s": tw.Variable(tw.zeros(1))}
    calls = [lambda: tw.load(path), lambda: tw.load(path, names=absent)]
    if kind == "safetensors":
        calls.append(lambda: tw.load_checkpoint(path, absent))
    for call in calls:
        with pytest.raises(ValueError, match="Zq9") as raised:
            call()
        assert str(raised.value).isprintable()


def test_names_reach_no_shader_and_no_trace(tmp_path):
    path, trace = tmp_path / "x.safetensors", tmp_path / "trace.json"
    safetensors.numpy.save_file({HOSTILE: np.ones(8, np.float32)}, path)
    options = ["--device=gpu", "--wgsl"]
    wgsl = run("eval", "exp(x)", f"x={path}:{HOSTILE}", *options).stdout
    assert "@compute" in wgsl and "Zq9" not in wgsl
    done = run("eval", "exp(x)", f"x={path}", "--device=cpu", "--profile", "--trace", trace)
    events = json.dumps(json.loads(trace.read_text()))
    assert "exp" in events and "Zq9" not in events + done.stderr
