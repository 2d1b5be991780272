"""Whole ONNX models in Chromium, loaded from URLs, beside ONNX Runtime on the CPU."""

import json
from pathlib import Path

import numpy as np
import pytest

from command import run
from onnx_files import exported_file, published_file
from test_onnx_models import assert_close, reference, two_inputs

SCRIPT = Path(__file__).with_name("onnx_in_chromium.mjs")
FILES = {
    "minilm": lambda: published_file("minilm"),
    "resnet-50": lambda: exported_file("resnet-50", "dynamo"),  # It has external data.
}


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("name", FILES)
def test_in_chromium(name, device, tmp_path):
    path, cases = FILES[name](), list(two_inputs(name))
    for file in path.parent.iterdir():
        (tmp_path / file.name).symlink_to(file)
    listed = [{key: array.tolist() for key, array in case.items()} for case in cases]
    (tmp_path / "cases.json").write_text(json.dumps(listed))
    results = json.loads(run(SCRIPT, tmp_path, device, program="node").stdout)
    theirs = reference(path)
    for case, outputs in zip(cases, results, strict=True):
        got = {key: np.reshape(y["data"], y["shape"]) for key, y in outputs.items()}
        assert_close(got, theirs(case))
