"""The demo, against nearest neighbours in NumPy; the network that it trains; and its ONNX model."""

import re

import gguf
import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from command import COMMAND, ROOT, run

GGML = gguf.GGMLQuantizationType
DEMO = COMMAND.parent / "examples" / "demo"
TRAIN = COMMAND.parent / "examples" / "train_digits"
DIGITS = ROOT / "examples" / "data" / "digits.npy"
RUN_ONNX = COMMAND.parent / "examples" / "run_onnx"
MODEL = DIGITS.with_suffix(".onnx")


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


def test_the_onnx_model_gets_as_many_right_as_in_the_reference():
    held_out = np.load(DIGITS)[:450]
    [probabilities] = ReferenceEvaluator(str(MODEL)).run(None, {"pixels": held_out[:, :64]})
    right = (probabilities.argmax(axis=1) == held_out[:, 64]).sum()
    assert f" {right} of 450 " in run(MODEL, DIGITS, program=RUN_ONNX).stdout
    assert right > 0.95 * 450
    for files in ((MODEL, "absent.npy"), ("absent.onnx", DIGITS)):
        assert "absent" in run(*files, program=RUN_ONNX, code=1).stderr
