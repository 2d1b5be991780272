"""A load gives all that a file holds, as it was at one time, or else an error."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile

import gguf
import numpy as np
import pytest

import tenweft as tw
from command import run
from gguf_files import write_gguf, write_split_gguf
from tiny_model import Model

ARRAYS = {name: np.arange(8, dtype="f4") + 10 * i for i, name in enumerate("abcde")}
STORED = {name: (array, None) for name, array in ARRAYS.items()}


def as_lists(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


# ---- Split files ----


@pytest.fixture
def shards(tmp_path):
    return write_split_gguf(tmp_path / "m.gguf", STORED, 2)


@pytest.mark.parametrize("bare_first", [False, True])
def test_any_shard_stands_for_all(tmp_path, bare_first):
    paths = write_split_gguf(tmp_path / "m.gguf", STORED, 2, bare_first=bare_first)
    assert len(paths) == 3 + bare_first
    joined = b"".join(path.read_bytes() for path in paths)
    for path in paths:
        assert as_lists(tw.load(path)) == as_lists(ARRAYS)
        info = tw.inspect_file(path)
        assert info.metadata["general.architecture"] == "test"
        stored = {e.name: joined[e.offset : e.offset + e.bytes] for e in info.entries}
        assert stored == {name: array.tobytes() for name, array in ARRAYS.items()}
    assert run("eval", "x[0]", f"x={paths[0]}:e").stdout.startswith("40")


@pytest.mark.parametrize("missing", range(3))
def test_a_missing_shard_is_named(shards, missing):
    shards[missing].unlink()
    path = shards[missing - 1]
    with pytest.raises(FileNotFoundError, match=shards[missing].name):
        tw.load(path)
    for args in (("eval", "x", f"x={path}:a"), ("generate", path, "--prompt", "a")):
        assert shards[missing].name in run(*args, code=1).stderr


def test_a_renamed_shard_is_refused(shards):
    with pytest.raises(ValueError, match=r"shard 1 of 3.*NAME-00002-of-00003"):
        tw.load(shards[0].rename(shards[0].with_name("m.gguf")))


def test_shards_must_belong_together(tmp_path, shards):
    second = shards[1].read_bytes()
    shards[1].write_bytes(shards[2].read_bytes())
    with pytest.raises(ValueError, match=r"00002-of-00003\.gguf': it is another shard"):
        tw.load(shards[0])
    shards[1].write_bytes(second.replace(b"\1" + bytes(7) + b"c", b"\1" + bytes(7) + b"a"))
    with pytest.raises(ValueError, match="'a' appears twice"):
        tw.load(shards[0])
    shards[1].write_bytes(second)
    key = b"split.tensors.count" + struct.pack("<I", gguf.GGUFValueType.INT32)
    for path in shards:
        path.write_bytes(path.read_bytes().replace(key + b"\5", key + b"\6"))
    with pytest.raises(ValueError, match="count is 6, but the shards hold 5"):
        tw.load(shards[0])


def test_a_merged_file_is_no_shard(tmp_path):
    path = write_gguf(tmp_path / "m", STORED, describe=lambda w: w.add_uint16("split.count", 0))
    assert as_lists(tw.load(path)) == as_lists(ARRAYS)


def test_a_split_model_generates_the_same_text(tmp_path):
    model = Model(tied=False)
    paths = write_split_gguf(
        tmp_path / "m.gguf", model.stored, 4, model.describe, model.architecture
    )
    texts = [
        run("generate", path, "--prompt", "The loom", "-n", "8").stdout
        for path in (model.write(tmp_path / "whole.gguf"), paths[0], paths[-1])
    ]
    assert len(paths) > 2 and texts[0].strip() and texts == [texts[0]] * 3


# ---- Files that contradict themselves ----


def safetensors(spans, data_bytes, before=""):
    members = {
        name: {"dtype": "U8", "shape": [end - start], "data_offsets": [start, end]}
        for name, (start, end) in zip("abc", spans, strict=False)
    }
    header = (before + json.dumps(members)).encode()
    return struct.pack("<Q", len(header)) + header + bytes(range(data_bytes))


def gguf_at(*offsets):
    lines = (struct.pack("<QcIQIQ", 1, b"%d" % i, 1, 16, 0, at) for i, at in enumerate(offsets))
    return b"GGUF" + struct.pack("<IQQ", 3, len(offsets), 0) + b"".join(lines) + bytes(256)


PAIR = npy_bytes(np.float32([1, 2]))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (safetensors([(0, 4), (0, 4)], 8), "'b' overlaps tensor 'a'"),
        (safetensors([(4, 8), (0, 5)], 12), "'a' overlaps tensor 'b'"),
        (safetensors([(0, 4), (6, 8)], 8), "belong to no tensor"),
        (safetensors([(4, 8)], 8), "belong to no tensor"),
        (safetensors([(0, 4)], 8), "belong to no tensor"),
        (gguf_at(0, 0), "overlaps"),
        (gguf_at(32, 0), "overlaps"),
        (PAIR.replace(b"\n", b"\r\n"), "belong to no tensor"),
        (PAIR[:8] + bytes([PAIR[8] - 16]) + PAIR[9:], "belong to no tensor"),
    ],
    ids=["same", "part", "gap", "late", "surplus", "GGUF same", "GGUF part", "CRLF", "length"],
)
def test_a_contradiction_is_refused(tmp_path, content, cause):
    (tmp_path / "x").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        tw.load(tmp_path / "x")


@pytest.mark.parametrize("before", ["", " ", "\r\n\t", " " * 100])
def test_safetensors_in_any_order_and_after_white_space(tmp_path, before):
    (tmp_path / "x").write_bytes(safetensors([(2, 3), (2, 2), (0, 2)], 3, before))
    assert as_lists(tw.load(tmp_path / "x")) == {"a": [2], "b": [], "c": [0, 1]}


SPELLINGS = [order + code for code in "?bBhHiIqQefd" for order in ("", "<", ">")]
SPELLINGS += ["float32", "float16", "double", "int64", "uint8", "bool", "short"]


@pytest.mark.parametrize("descr", SPELLINGS)
def test_npy_types_as_numpy_spells_them(tmp_path, descr):
    header = repr({"descr": descr, "fortran_order": False, "shape": (3,)}).encode() + b"\n"
    data = np.array([0, 1, -3]).astype("i1" if np.dtype(descr).kind != "u" else "u1").astype(descr)
    path = tmp_path / "x.npy"
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data.tobytes())
    expected, loaded = tw.asarray(np.load(path)), tw.load(path)
    assert (loaded.dtype, loaded.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8", "u1", ">i2"])
def test_a_tensor_of_several_pieces(tmp_path, dtype):
    array = (np.arange(2**21 + 3) % 251).astype(dtype)
    np.save(tmp_path / "x.npy", array)
    np.testing.assert_array_equal(np.asarray(tw.load(tmp_path / "x.npy")), array)


# ---- .npz ----


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_an_npz_that_macos_zipped_again(tmp_path):
    attributes = b"\0\5\x16\7\0\2\0\0Mac OS X        "
    members = {"a.npy": PAIR, "__MACOSX/": b"", "__MACOSX/._a.npy": attributes}
    members |= {"._a.npy": attributes, "._b.npy": PAIR, ".DS_Store": b"\0"}
    assert as_lists(tw.load(write_zip(tmp_path / "x", members))) == {"a": [1, 2], "._b": [1, 2]}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_npz_is_inspected(tmp_path, save):
    save(tmp_path / "x.npz", w=np.ones((2, 3)), odd=np.zeros(1, "c8"))
    info = tw.inspect_file(tmp_path / "x.npz")
    assert (info.format, info.metadata) == ("npz", {})
    assert [(e.name, e.type, e.shape) for e in info.entries] == [
        ("w", "f64", (2, 3)),
        ("odd", "<c8", (1,)),
    ]
    assert (info.entries[0].offset, info.entries[0].bytes) == (128, 48)


def test_an_npz_member_must_be_a_whole_npy(tmp_path):
    path = write_zip(tmp_path / "x", {"a.npy": safetensors([(0, 4)], 4)})
    with pytest.raises(ValueError, match=r"not a \.npy file"):
        tw.load(path)
    write_zip(path, {"a.npy": b"\x93NUMPY\2\0" + struct.pack("<I", 2**21) + b" " * 2**21})
    with pytest.raises(ValueError, match="past the limit"):
        tw.load(path)
    whole = write_zip(path, {"a.npy": PAIR + bytes(2**21)}).read_bytes()
    assert as_lists(tw.load(path)) == {"a": [1, 2]}
    path.write_bytes(whole.replace(PAIR, npy_bytes(np.float32([1, 3]))))
    with pytest.raises(ValueError, match="damaged"):
        tw.load(path)


def test_a_saved_npz_has_its_sizes_before_its_data(tmp_path):
    """Simple readers know no data descriptors."""
    tw.save(tmp_path / "x.npz", {name: tw.asarray(array) for name, array in ARRAYS.items()})
    with zipfile.ZipFile(tmp_path / "x.npz") as archive:
        assert archive.testzip() is None
        assert not any(member.flag_bits & 8 for member in archive.infolist())
    with np.load(tmp_path / "x.npz") as loaded:
        assert as_lists(loaded) == as_lists(ARRAYS)


# ---- Files that change ----

REWRITE = """
import itertools, sys, time
import numpy as np
path = sys.argv[1]
for i in itertools.count():
    array = np.full(2**21, i, "f4")
    np.savez(path, a=array, b=array) if path.endswith("z") else np.save(path, array)
    print(flush=True)
    time.sleep(i % 8 * 0.005)
"""


@pytest.mark.parametrize("name", ["x.npy", "x.npz"])
def test_loading_while_another_process_rewrites(tmp_path, name):
    path = tmp_path / name
    with subprocess.Popen([sys.executable, "-c", REWRITE, path], stdout=subprocess.PIPE) as writer:
        try:
            for _ in range(40):
                assert writer.stdout.readline()
                try:
                    loaded = tw.load(path)
                except (OSError, ValueError) as error:
                    assert name in str(error)
                    continue
                values = np.asarray(list(loaded.values()) if name == "x.npz" else loaded)
                assert values.min() == values.max()
        finally:
            writer.kill()


def test_an_npz_that_changes_between_members(tmp_path, monkeypatch):
    path, load_bytes = tmp_path / "x.npz", tw._core.load_bytes
    np.savez(path, **ARRAYS)

    def shorten_and_load(*args):
        os.truncate(path, 10)
        return load_bytes(*args)

    monkeypatch.setattr(tw._core, "load_bytes", shorten_and_load)
    with pytest.raises(OSError, match="changed while"):
        tw.load(path)
