"""The demo, against nearest neighbours in NumPy; and the network that it trains."""

import re

import gguf
import numpy as np
import pytest

from command import COMMAND, ROOT, run

GGML = gguf.GGMLQuantizationType
DEMO = COMMAND.parent / "examples" / "demo"
TRAIN = COMMAND.parent / "examples" / "train_digits"
DIGITS = ROOT / "examples" / "data" / "digits.npy"


def count_right(kind):
    table = np.load(DIGITS).astype(np.int32)
    known, queries = table[:1000], table[1000:]
    centred = known[:, :64].astype(np.float32) - 8
    images = gguf.dequantize(gguf.quantize(centred, kind), kind) + 8
    nearest = [np.square(images - query[:64]).sum(axis=1).argmin() for query in queries]
    return int((known[nearest, 64] == queries[:, 64]).sum())


def test_accuracy():
    output = run(DIGITS, program=DEMO).stdout
    right = {kind: int(n) for kind, n in re.findall(r"(\w+) +(\d+) of 797 right", output)}
    assert right == {"f32": count_right(GGML.F32), "q4_0": count_right(GGML.Q4_0)}
    assert min(right.values()) > 0.95 * 797


@pytest.mark.parametrize("program", [DEMO, TRAIN], ids=lambda path: path.name)
def test_missing_file(program, tmp_path):
    assert "absent.npy" in run(tmp_path / "absent.npy", program=program, code=1).stderr


def test_training_generalises():
    output = run(DIGITS, program=TRAIN).stdout
    known = int(re.search(r"on (\d+) digits", output)[1])
    right, held_out = map(int, re.search(r"(\d+) of (\d+) held-out", output).groups())
    assert known + held_out == len(np.load(DIGITS))
    assert right >= 0.96 * held_out > 400
