"""Data on its way between the host, files and tensors, and the Tensor object's own methods."""

import copy
import operator

import numpy as np
import pytest

import tenweft as tw

BASE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
LAYOUTS = {
    "strided": BASE[:, ::-1, ::2],
    "fortran": np.asfortranarray(BASE),
    "read-only": np.broadcast_to(BASE[0, 0], (3, 4)),
    "byte-swapped": BASE.astype(BASE.dtype.newbyteorder()),
    "unaligned": np.frombuffer(b"\0" + BASE.tobytes(), np.float32, offset=1),
    "empty": BASE[:, :0],
    "no axes": np.array(2.5, np.float32),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_round_trip(layout):
    result = np.asarray(tw.asarray(LAYOUTS[layout]))
    assert (result.shape, result.dtype) == (LAYOUTS[layout].shape, np.float32)
    assert result.tolist() == LAYOUTS[layout].tolist()
    assert result.flags.writeable


@pytest.mark.parametrize(
    ("value", "given", "dtype"),
    [
        (True, None, tw.bool),
        ([[1, 2], [3, 4]], None, tw.int32),
        ([1, 2.5], None, tw.float32),
        ([2**32 - 1], tw.uint32, tw.uint32),
        ([2**40, 2**70], tw.float32, tw.float32),
        ([2.0**24 + 1], tw.int32, tw.int32),
        ([1.5], tw.bfloat16, tw.bfloat16),
    ],
)
def test_python_values(value, given, dtype):
    x = tw.asarray(value, dtype=given)
    assert (x.dtype, x.tolist()) == (dtype, value)


@pytest.mark.parametrize(
    ("value", "options", "error"),
    [
        ([2**31], {}, ValueError),
        ([256], {"dtype": tw.uint8}, ValueError),
        ([[1], [1, 2]], {}, ValueError),
        (np.zeros((1,) * 9), {}, ValueError),
        ([1j], {}, TypeError),
        ("text", {}, TypeError),
        ([1], {"dtype": "float64"}, TypeError),
        ([1], {"copy": False}, ValueError),
    ],
)
def test_bad_data_is_refused(value, options, error):
    with pytest.raises(error):
        tw.asarray(value, **options)


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [tw.int32, tw.uint32, tw.uint8], ids=str)
def test_floats_of_any_width_truncate_and_saturate(source, dtype):
    low, high = tw.iinfo(dtype).min, tw.iinfo(dtype).max
    values = np.array([1e10, -1e10, np.inf, -np.inf, np.nan, 7.9, -0.9], source)
    assert tw.asarray(values, dtype=dtype).tolist() == [high, low, high, low, 0, 7, 0]
    assert tw.asarray(values[0], dtype=dtype).tolist() == high


def test_copies_are_independent():
    source = np.zeros(2, np.float32)
    x = tw.asarray(source)
    same, copies = tw.asarray(x), [tw.asarray(x, copy=True), copy.deepcopy(x), +x]
    source[:] = 7
    x += 1
    assert same.tolist() == [1, 1]
    assert [each.tolist() for each in copies] == [[0, 0]] * 3


def test_in_place_operators_keep_shape_and_dtype():
    half, whole = tw.asarray([1], dtype=tw.float16), tw.asarray([1])
    half += tw.asarray([2.0])
    assert (half.dtype, half.tolist()) == (tw.float16, [3])
    with pytest.raises(TypeError):
        whole /= 2
    with pytest.raises(ValueError):
        whole += tw.asarray([1, 2])
    assert whole.tolist() == [1]


@pytest.mark.parametrize("left", [3, np.int64(3), np.array([3, 3], np.int32)])
@pytest.mark.parametrize("op", [operator.sub, operator.pow, operator.lt, operator.eq])
def test_reflected_operators_give_tensors(left, op):
    result = op(left, tw.asarray([3, 4]))
    assert isinstance(result, tw.Tensor)
    assert result.tolist() == op(left, np.array([3, 4])).tolist()


def test_numbers_are_weak():
    assert (tw.asarray([1], dtype=tw.float16) * 2.0).dtype == tw.float16
    assert (tw.asarray([True]) & True).dtype == tw.bool
    assert float(tw.asarray(1.0) * 2**70) == 2.0**70
    with pytest.raises(OverflowError):
        tw.asarray(1) * 2**70
    with pytest.raises(TypeError):
        tw.asarray(1) + "1"


def test_python_protocols():
    x = tw.asarray([[1, 2], [3, 4]])
    assert [row.tolist() for row in x.T] == [[1, 3], [2, 4]]
    assert (len(x), 3 in x, 5 in x, "abc"[x[0, 1]], f"{x[1, 0]:03d}") == (
        2,
        True,
        False,
        "c",
        "003",
    )
    assert repr(x) == "Tensor([[1, 2],\n        [3, 4]], dtype=int32)"
    assert x.__array_namespace__() is tw
    for convert, error in [(bool, ValueError), (float, TypeError), (hash, TypeError)]:
        with pytest.raises(error):
            convert(x)


def test_dlpack_round_trip():
    np.testing.assert_array_equal(np.from_dlpack(tw.from_dlpack(BASE.T)), BASE.T)
    with pytest.raises(BufferError):
        tw.asarray(BASE).__dlpack__(copy=False)


def test_npy_round_trip(tmp_path):
    tw.save(tmp_path / "x.npy", tw.asarray(BASE) + 1)
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy"), BASE + 1)
    assert tw.load(tmp_path / "x.npy").tolist() == (BASE + 1).tolist()


@pytest.mark.parametrize("name", ["x.npz", "x.safetensors"])
@pytest.mark.parametrize("values", [{}, {"file": [1.5, 2.5], "é": [[True]]}])
def test_dict_round_trip(tmp_path, name, values):
    tw.save(tmp_path / name, {key: tw.asarray(value) for key, value in values.items()})
    assert {key: x.tolist() for key, x in tw.load(tmp_path / name).items()} == values
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_file_errors(tmp_path):
    with pytest.raises(FileNotFoundError):
        tw.load(tmp_path / "missing.npy")
    with pytest.raises(OSError):
        tw.save(tmp_path / "missing" / "x.npy", tw.asarray(1))
    with pytest.raises(TypeError):
        tw.save(tmp_path / "x.safetensors", tw.asarray(1))
    for start in (b"\x93NUMPY", b"PK\x03\x04"):
        (tmp_path / "cut").write_bytes(start)
        with pytest.raises(ValueError):
            tw.load(tmp_path / "cut")
