"""What NumPy, PyTorch and JAX hand over every day is taken as they mean it."""

import re
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw

BF16 = np.dtype(jnp.bfloat16)  # ml_dtypes'
VALUES = np.float32([[1.5, -2, 2.0**100], [0, np.inf, 2.0**-120]])


class LikeTorch:
    """It has a dtype of its own, and gives bfloat16 only through DLPack."""

    dtype = "torch.bfloat16"

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array__(self, *args, **options):
        raise TypeError("Got unsupported ScalarType BFloat16")


SOURCES = {
    "ml_dtypes": lambda: VALUES.astype(BF16),
    "strided": lambda: VALUES.T.astype(BF16, order="C").T,
    "jax": lambda: jnp.asarray(VALUES, BF16),
    "torch": lambda: LikeTorch(jnp.asarray(VALUES, BF16)),
    "tenweft": lambda: LikeTorch(tw.asarray(VALUES, dtype=tw.bfloat16)),
}


@pytest.mark.parametrize("source", SOURCES)
def test_bfloat16_comes_in(source):
    data = SOURCES[source]()
    assigned = tw.zeros((2, 3), dtype=tw.bfloat16)
    assigned[:] = data
    for x in (tw.asarray(data), tw.from_dlpack(data), tw.zeros_like(assigned) + data, assigned):
        assert (x.dtype, x.tolist()) == (tw.bfloat16, VALUES.tolist())
    assert tw.asarray(data, dtype=tw.float32).tolist() == VALUES.tolist()


def test_bfloat16_in_other_forms():
    row = LikeTorch(jnp.asarray(VALUES[0], BF16))
    for other, dtype in (
        (LikeTorch(jnp.asarray(VALUES[1], BF16)), tw.bfloat16),
        (VALUES[1], tw.float32),
    ):
        stacked = tw.asarray([[row, other]])
        assert (stacked.dtype, stacked.tolist()) == (dtype, [VALUES.tolist()])
    assert tw.asarray(BF16.type(1.5)).dtype is tw.bfloat16
    assert tw.from_bytes(VALUES.astype(BF16), tw.bfloat16, (2, 3)).tolist() == VALUES.tolist()
    assert tw.matmul_streamed(np.ones((1, 2), BF16), np.ones((2, 1), BF16)).tolist() == [[2]]
    for dtype in (jnp.float8_e5m2, jnp.float8_e4m3fn):
        with pytest.raises(TypeError, match="float8"):
            tw.asarray(np.zeros(2, dtype))


def test_bfloat16_goes_out():
    x = tw.asarray(VALUES, dtype=tw.bfloat16)
    for array in (jnp.from_dlpack(x), np.asarray(x, BF16)):
        assert array.dtype == BF16
        np.testing.assert_array_equal(np.asarray(array, np.float32), VALUES)


def test_uint16_is_not_taken_for_bfloat16():
    assert tw.from_dlpack(jnp.asarray([16320], jnp.uint16)).tolist() == [16320]


@pytest.mark.parametrize("k", [-(2**70), -(2**31) - 1, -3, -2, 3, 4, 2**31, 2**32 + 1, 2**70])
def test_diagonals_past_the_corners(k):
    near, ones = max(min(k, 99), -99), np.ones((3, 4), np.float32)
    assert tw.eye(3, 4, k=k).tolist() == np.eye(3, 4, near).tolist()
    assert tw.tril(tw.asarray(ones), k=k).tolist() == np.tril(ones, near).tolist()
    assert tw.triu(tw.asarray(ones), k=k).tolist() == np.triu(ones, near).tolist()


CALLS = {
    "zeros": lambda xp, x, ints: xp.zeros(ints([2, 3])),
    "ones": lambda xp, x, ints: xp.ones(ints([2])),
    "full": lambda xp, x, ints: xp.full(ints([2, 3]), 7),
    "reshape": lambda xp, x, ints: xp.reshape(x, ints([3, -1])),
    "broadcast_to": lambda xp, x, ints: xp.broadcast_to(x, ints([2, 2, 3])),
    "tile": lambda xp, x, ints: xp.tile(x, ints([2, 1])),
    "roll": lambda xp, x, ints: xp.roll(x, ints([1, 2]), axis=ints([0, 1])),
    "sum": lambda xp, x, ints: xp.sum(x, axis=ints([0, 1])),
    "flip": lambda xp, x, ints: xp.flip(x, axis=ints([1])),
    "permute_dims": lambda xp, x, ints: xp.permute_dims(x, ints([1, 0])),
    "moveaxis": lambda xp, x, ints: xp.moveaxis(x, ints([0]), ints([1])),
    "tensordot": lambda xp, x, ints: xp.tensordot(x, x, axes=ints([[1], [1]])),
    "pad": lambda xp, x, ints: xp.pad(x, ints([1, 2])),
}


@pytest.mark.parametrize("ints", [np.array, tw.asarray, jnp.array], ids=["numpy", "own", "jax"])
@pytest.mark.parametrize("call", CALLS)
def test_an_array_serves_as_a_list_of_integers(call, ints):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert CALLS[call](tw, tw.asarray(x), ints).tolist() == CALLS[call](np, x, tuple).tolist()


def test_arrays_as_sizes_beyond_numpy():
    image = tw.ones((1, 1, 4, 6))
    assert tw.random.normal(np.array([2, 3])).shape == (2, 3)
    assert tw.nn.max_pool2d(image, np.array([2, 3])).shape == (1, 1, 2, 2)
    assert tw.nn.pad(image, np.array([1, 2])).shape == (1, 1, 4, 9)
    assert tw.nn.layer_norm(image, np.array([6])).shape == image.shape
    grads = tw.grad(lambda a, b: a * b, argnums=np.array([0, 1]))(tw.asarray(2.0), tw.asarray(3.0))
    assert [float(each) for each in grads] == [3, 2]
    with pytest.raises(TypeError):
        tw.zeros(np.array([2.5, 3]))


@pytest.mark.parametrize("is_computed", [False, True])
def test_an_ignored_label_in_a_compiled_function(is_computed):
    logits = tw.reshape(tw.arange(12.0), (3, 4))
    labels = tw.asarray([1, -100, 3])
    labels = labels * 1 if is_computed else labels

    def loss(logits, labels):
        return tw.nn.cross_entropy(logits, labels)

    with pytest.raises(IndexError, match=r"range\(-100, [4n]\) in compile's integers="):
        float(tw.compile(loss, integers={"labels": range(4)})(logits, labels))
    compiled = tw.compile(loss, integers={"labels": range(-100, 4)})
    kept = float(loss(logits[::2], tw.asarray([1, 3])))
    assert float(compiled(logits, labels)) == pytest.approx(kept)
    with pytest.raises(IndexError):
        float(compiled(logits, tw.asarray([1, -50, 3])))
    with pytest.raises(IndexError, match=r"integers=\{'labels': range\(-100, 4\)\}"):
        tw.compile(loss, integers={"labels": range(4)})(logits[0], -100)


def test_the_extension_means_the_same_to_every_python():
    """From 3.12 and 3.13, the headers compile these into what 3.10 and 3.11 crash on or refuse."""
    sources = list((Path(__file__).parents[2] / "python" / "ext").rglob("*.[ch]"))
    trap = re.compile(r'\bPy_RETURN_|"[^"\s]*[szyuU]#[^"\s]*"')
    assert sources and not [path.name for path in sources if trap.search(path.read_text())]
