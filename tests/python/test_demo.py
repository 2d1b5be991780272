"""The demo, against nearest neighbours in NumPy."""

import re

import numpy as np

from command import COMMAND, ROOT, run

DEMO = COMMAND.parent / "examples" / "demo"
DIGITS = ROOT / "examples" / "data" / "digits.npy"


def count_right(darkest):
    table = np.load(DIGITS).astype(np.int32)
    known, queries = table[:1000], table[1000:]
    images = np.minimum(known[:, :64], darkest)
    nearest = [np.square(images - query[:64]).sum(axis=1).argmin() for query in queries]
    return int((known[nearest, 64] == queries[:, 64]).sum())


def test_accuracy():
    output = run(DIGITS, program=DEMO).stdout
    right = {kind: int(n) for kind, n in re.findall(r"(\w+) +(\d+) of 797 right", output)}
    assert right == {"f32": count_right(16), "q4_0": count_right(15)}
    assert min(right.values()) > 0.95 * 797


def test_missing_file(tmp_path):
    assert "absent.npy" in run(tmp_path / "absent.npy", program=DEMO, code=1).stderr
