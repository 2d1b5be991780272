"""The Fashion-MNIST examples and their converter, on made-up images."""

import functools
import gzip
import re
import shutil
import struct
import sys

import numpy as np
import pytest

import fashion_data
import tenweft as tw
from command import COMMAND, ROOT, run

C = (COMMAND.parent / "examples" / "fashion",)
PYTHON = (sys.executable, ROOT / "examples" / "fashion.py")
CONVERT = [sys.executable, ROOT / "scripts" / "fashion_data.py"]
both = pytest.mark.parametrize("example", [C, PYTHON], ids=["c", "python"])


def call(command, *args, code=0):
    return run(*command[1:], *map(str, args), program=command[0], code=code)


def stripes(rows, seed):
    """Noise, with a bright stripe whose place is the label."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(10, size=rows, dtype=np.uint8)
    images = generator.integers(64, size=(rows, 28, 28), dtype=np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[4 + 2 * label : 6 + 2 * label] = 255
    return images, labels


ARRAYS = dict(zip(fashion_data.FILES, [*stripes(270, 0), *stripes(140, 1)], strict=True))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fashion")
    for name, array in ARRAYS.items():
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (folder / fashion_data.FILES[name]).write_bytes(gzip.compress(header + array.tobytes()))
    call(CONVERT, folder / "data.safetensors", "--source", folder)
    return folder / "data.safetensors"


def load(path):
    return {name: np.asarray(tensor) for name, tensor in tw.load(path).items()}


def accuracies(done):
    found = re.findall(r"After epoch (\d+): test accuracy ([\d.]+)%", done.stdout)
    return {int(epoch): float(percent) for epoch, percent in found}


def test_conversion(data):
    np.testing.assert_equal(load(data), ARRAYS)


def test_conversion_refuses_other_files(tmp_path):
    (tmp_path / fashion_data.FILES["train_images"]).write_bytes(gzip.compress(b"some text"))
    done = call(CONVERT, tmp_path / "data.safetensors", "--source", tmp_path, code=1)
    assert "not an IDX file" in done.stderr


@both
def test_learns(example, data, tmp_path, monkeypatch):
    monkeypatch.setenv("TENWEFT_DEVICE", "cpu")  # a software GPU would take a minute
    done = call(example, data, tmp_path / "model.safetensors", 4)
    assert "step 1 of 2, loss" in done.stderr
    assert accuracies(done)[4] > 80


@functools.cache  # a step takes seconds on a software GPU
def trained(example, data, epochs):
    """A checkpoint to leave alone, and the accuracies on the way to it."""
    path = data.with_name(f"{example[-1].name}-{epochs}.safetensors")
    return path, accuracies(call(example, data, path, epochs, 128))


@both
def test_resuming_equals_not_stopping(example, data, tmp_path):
    whole, expected = trained(example, data, 2)
    halves = shutil.copy(trained(example, data, 1)[0], tmp_path)
    resumed = call(example, data, halves, 2, 128)
    assert "Resuming" in resumed.stdout
    assert accuracies(resumed) == expected
    assert load(halves)["optimizer.step"] == 2
    np.testing.assert_equal(load(halves), load(whole))


def test_python_resumes_what_c_began(data, tmp_path):
    mixed = shutil.copy(trained(C, data, 1)[0], tmp_path)
    call(PYTHON, data, mixed, 2, 128)
    got = load(mixed)
    for name, expected in load(trained(C, data, 2)[0]).items():
        np.testing.assert_allclose(got[name], expected, atol=1e-4, err_msg=name)


@both
def test_a_damaged_checkpoint_is_kept(example, data, tmp_path):
    path = tmp_path / "damaged.safetensors"
    path.write_bytes(b"not a checkpoint")
    assert path.name in call(example, data, path, 1, code=1).stderr
    assert path.read_bytes() == b"not a checkpoint"


@both
def test_too_few_rows(example, data, tmp_path):
    assert "at least 128" in call(example, data, tmp_path / "model", 1, 5, code=2).stderr
