"""The limits of docs/reference/limits.md, in processes with 1 GiB of memory and 5 s of CPU time."""

import io
import os
import struct
import subprocess
import sys
import zipfile

import pytest

from command import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
HEADER_BYTES, TENSORS, ENTRIES = 100_000_000, 500_000, 100_000


def capped(*command):
    script = 'ulimit -v 1048576 && ulimit -t 5 && exec "$@"'
    small = {"TENWEFT_DEVICE": "cpu", "TENWEFT_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        ["sh", "-c", script, "sh", *command], capture_output=True, text=True, env=os.environ | small
    )


def npy(shape):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(4)


def safetensors(members, data=b""):
    header = ("{" + ",".join(members) + "}").encode()
    return struct.pack("<Q", len(header)) + header + data


def tensor(name, size=0, more=""):
    return f'"{name}":{{"dtype":"U8","shape":[{size}],"data_offsets":[0,{size}]{more}}}'


def many_tensors(count):
    return safetensors(map(tensor, range(count)))


def many_entries(count):
    return safetensors(['"__metadata__":{' + ",".join(f'"{i}":""' for i in range(count)) + "}"])


def nested_json(depth):
    return safetensors([tensor("x", more=',"y":' + "[" * (depth - 2) + "0" + "]" * (depth - 2))])


def gguf(tensors, entries, rest=b""):
    return b"GGUF" + struct.pack("<IQQ", 3, tensors, entries) + rest


def gguf_array(*levels):
    """A file with one entry, an array. Each level is the type and the count of its items."""
    arrays = b"".join(struct.pack("<IQ", *level) for level in levels)
    return gguf(0, 1, struct.pack("<Q1sI", 1, b"k", 9) + arrays)


def nested_gguf(depth):
    return gguf_array(*[(9, 1)] * (depth - 1), (8, 0))


def gguf_tensors(count, elements):
    """All start at the same byte."""
    lines = (struct.pack("<Q5sIQIQ", 5, b"%05d" % i, 1, elements, 0, 0) for i in range(count))
    return gguf(count, 0, b"".join(lines))


def write(path, content, zeros=0):
    path.write_bytes(content)
    os.truncate(path, len(content) + zeros)
    return path


def case(name, make, message, zeros=0):
    return pytest.param(make, zeros, message, id=name)


STRINGS = (HEADER_BYTES - len(gguf_array((8, 0)))) // 8


@pytest.mark.parametrize(
    ("make", "zeros", "message"),
    [
        case("rank", lambda: npy((1,) * 8), "[1, 1, 1, 1, 1, 1, 1, 1]"),
        case("elements", lambda: npy((2**48, 0)), f"[{2**48}, 0]"),
        case("tensors", lambda: many_tensors(TENSORS), f"tensors: {TENSORS}"),
        case("entries", lambda: many_entries(ENTRIES), f"metadata: {ENTRIES}"),
        case("JSON", lambda: nested_json(32), "tensors: 1"),
        case("arrays", lambda: nested_gguf(32), "metadata: 1"),
        case("header", lambda: gguf_array((8, STRINGS)), f"{STRINGS} items", 8 * STRINGS),
    ],
)
def test_a_file_at_a_limit_opens(tmp_path, make, zeros, message):
    done = capped(COMMAND, "inspect", write(tmp_path / "x", make(), zeros))
    assert done.returncode == 0, done.stderr
    assert message in done.stdout[:1000]


@pytest.mark.parametrize(
    ("make", "zeros", "message"),
    [
        case("rank", lambda: npy((1,) * 9), "more axes than the limit of 8"),
        case("elements", lambda: npy((2**48 + 1, 0)), "limit of 2^48"),
        case("tensors", lambda: many_tensors(TENSORS + 1), f"{TENSORS} tensors"),
        case("entries", lambda: many_entries(ENTRIES + 1), f"{ENTRIES} metadata entries"),
        case("JSON", lambda: nested_json(33), "32 levels"),
        case("arrays", lambda: nested_gguf(33), "32 levels"),
        case("header", lambda: gguf_array((8, STRINGS + 1)), "in a header", HEADER_BYTES),
        case("JSON header", lambda: struct.pack("<Qc", HEADER_BYTES, b"{"), "in a header", 10**8),
        case("claimed .npy data", lambda: npy((2**40,)), "cut short"),
        case("claimed .npy header", lambda: b"\x93NUMPY\2\0\xff\xff\xff\xff{", "cut short"),
        case("claimed JSON data", lambda: safetensors([tensor("x", 2**40)]), "cut short"),
        case("claimed JSON header", lambda: struct.pack("<Qc", 2**50, b"{"), "cut short"),
        case("claimed GGUF data", lambda: gguf_tensors(1, 2**40), "cut short", 64),
        case("claimed tensors", lambda: gguf(2**60, 0), f"{TENSORS} tensors"),
        case("claimed entries", lambda: gguf(0, 2**60), f"{ENTRIES} metadata entries"),
        case("claimed strings", lambda: gguf_array((8, 2**40)), "cut short"),
        case("shared GGUF data", lambda: gguf_tensors(9999, 2**18), "overlap", 2**20 + 32),
        case(
            "shared JSON data",
            lambda: safetensors(tensor(i, 2**20) for i in range(9999)),
            "overlap",
            2**20,
        ),
    ],
)
def test_a_file_past_a_limit_is_refused(tmp_path, make, zeros, message):
    done = capped(COMMAND, "eval", "x", f"x={write(tmp_path / 'x', make(), zeros)}")
    assert done.returncode == 1
    assert message in done.stderr


@pytest.mark.parametrize(
    ("expression", "code", "message"),
    [
        ("(" * 100 + "1" + ")" * 100, 0, "i32 []"),
        ("(" * 101 + "1" + ")" * 101, 1, "more than 100 deep"),
        ("[-~(" * 30_000, 1, "more than 100 deep"),
        ("2**" * 40_000, 1, "more than 100 deep"),
        ("ones(2)" + "+1" * 60_000, 0, "f32 [2]"),
        ("ones((2**24, 2**24))[5, 7]", 0, "f32 []"),
        ("ones((2**24, 2**24 + 1))", 1, "elements"),
        ("ones((1,1,1,1,1,1,1,1,1))", 1, "8"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_expressions(expression, code, message):
    done = capped(COMMAND, "eval", expression)
    assert done.returncode == code
    assert message in done.stderr.splitlines()[0]


def npz(content, method=zipfile.ZIP_DEFLATED, **claims):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr("x.npy", content)
        for field, value in claims.items():
            setattr(archive.infolist()[0], field, value)
    return buffer.getvalue()


def test_an_npz_takes_no_memory_for_what_it_claims(tmp_path):
    files = [
        npz(npy((2**40,))),
        npz(npy((2**38,)), file_size=2**41),
        npz(npy((2**38,)), zipfile.ZIP_STORED, file_size=2**41, compress_size=2**41),
    ]
    script = """
import sys, tenweft
for path in sys.argv[1:]:
    try:
        tenweft.load(path)
    except ValueError as error:
        print(error)
"""
    paths = [write(tmp_path / f"{i}.npz", content) for i, content in enumerate(files)]
    done = capped(sys.executable, "-c", script, *paths)
    assert done.stdout.count("cut short") == len(files), done.stderr


def test_an_npz_takes_no_memory_for_what_follows_an_array(tmp_path):
    path = write(tmp_path / "x.npz", npz(npy((1,)) + bytes(2**27)))
    script = """
import sys, tenweft, tracemalloc
tracemalloc.start()
print(tenweft.load(sys.argv[1])["x"].tolist(), tracemalloc.get_traced_memory()[1] < 2**23)
"""
    done = capped(sys.executable, "-c", script, path)
    assert done.stdout == "[0.0] True\n", done.stderr
