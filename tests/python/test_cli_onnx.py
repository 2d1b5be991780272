"""`tenweft run`, and `tenweft inspect` of ONNX files."""

import os
import re

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from command import run
from onnx_tiny import FLOAT, LAYER_OF_ROWS, ROWS, W, layer, model_of, put, slicer, unsupported


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "layer.onnx", layer())
    put(tmp_path / "slicer.onnx", slicer())
    np.save("x.npy", ROWS)
    bounds = {"start": np.array([1]), "end": np.array([2**63 - 1])}
    save_file({"x": np.arange(3, dtype=np.float32), **bounds}, "all.safetensors")


SLICED = ["slicer.onnx", *(f"{name}=all.safetensors:{name}" for name in ("x", "start", "end"))]


def test_inspect_needs_no_device_no_suffix_and_no_external_data(tmp_path, monkeypatch):
    monkeypatch.setenv("TENWEFT_DEVICE", "no such device")
    put(tmp_path / "model", layer("w.bin"))
    lines = {" ".join(line.split()) for line in run("inspect", "model").stdout.splitlines()}
    ports = {"x float32 [rows, 2]", "y float32 [?, 3]", "w float32 [2, 3]", "external data: w.bin"}
    counts = {"1 Gemm", "1 Relu", "stored tensors: 2, of 36 bytes", "not supported: 0"}
    assert ports | counts | {"format: onnx", "opset: 17", 'author = "test"'} <= lines


def test_inspect_lists_what_is_not_supported_and_run_refuses_it(tmp_path):
    put(tmp_path / "odd.onnx", unsupported())
    shown, refusal = run("inspect", "odd.onnx").stdout, run("run", "odd.onnx", code=1).stderr
    for text in (shown.partition("not supported: 2")[2], refusal):
        assert "Weave" in text and "Knit\\x1b" in text
    assert "\x1b" not in shown + refusal


def test_a_bad_file_is_named_by_its_cause(tmp_path):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    for content, cause in ((layer()[:50], "cut short"), (pointer, "Git LFS")):
        put(tmp_path / "bad.onnx", content)
        for command in ("inspect", "run"):
            assert cause in run(command, "bad.onnx", code=1).stderr
    assert "tenweft run" in run("eval", "x", "x=layer.onnx", code=1).stderr


def test_outputs_are_printed_with_the_times():
    done = run("run", "layer.onnx", "x.npy")
    assert done.stdout == "y  float32  [2, 3]\n[[1. 3. 5.]\n [0. 8. 0.]]\n"
    assert re.search(r"load [\d.]+ ms, first run [\d.]+ ms, warm [\d.]+ ms", done.stderr)
    np.save("many.npy", np.tile(ROWS, (50, 1)))
    done = run("run", "layer.onnx", "x=many.npy", "--profile", "--f16")
    assert re.fullmatch(r"y  float32  \[100, 3\]  min 0, max 8, mean 2\.83333\d\n", done.stdout)
    assert "GB/s" in done.stderr


def test_outputs_are_saved():
    for _ in range(2):
        assert run("run", *SLICED, "-o", "out.safetensors").stdout == ""
        run("run", "layer.onnx", "x.npy", "-o", "y.npy")
    saved = load_file("out.safetensors")
    assert {name: y.tolist() for name, y in saved.items()} == {"y": [1, 2], "shape": [2]}
    assert np.load("y.npy").tolist() == LAYER_OF_ROWS
    assert "2 outputs" in run("run", *SLICED, "-o", "y.npy", code=1).stderr


def test_names_may_hold_any_character(tmp_path):
    names = ["a", "a=b:0"]
    ports = [(name, FLOAT, None) for name in (*names, "\x1b")]
    model = model_of([("Sub", names, ["\x1b"])], ports[:2], ports[2:])
    put(tmp_path / "odd.onnx", model.SerializeToString())
    np.save("one.npy", np.float32(1))
    printed = run("run", "odd.onnx", "a=b:0=one.npy", "a=all.safetensors:x").stdout
    assert printed == "\\x1b  float32  [3]\n[-1.  0.  1.]\n"


def test_bad_inputs():
    assert re.search(r"'x'.*rows, ?2", run("run", "layer.onnx", code=1).stderr)
    assert "'z'" in run("run", "layer.onnx", "z=x.npy", code=1).stderr
    assert "absent.npy" in run("run", "layer.onnx", "absent.npy", code=1).stderr
    assert "NAME=FILE" in run("run", "slicer.onnx", "x.npy", code=2).stderr


def test_no_input_and_no_other_kind_of_file_is_overwritten(tmp_path):
    put(tmp_path / "external.onnx", layer("w.bin"))
    put(tmp_path / "w.bin", W.tobytes())
    put(tmp_path / "link.npy", "x.npy")
    os.link("all.safetensors", "hard.safetensors")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in ("external.onnx", "./w.bin", "x.npy", "link.npy"):
        assert "is an input" in run("run", "external.onnx", "x.npy", "-o", path, code=1).stderr
    assert "is an input" in run("run", *SLICED, "-o", "hard.safetensors", code=1).stderr
    for command in (["run", *SLICED], ["eval", "1"]):
        assert "would destroy" in run(*command, "-o", "layer.onnx", code=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
