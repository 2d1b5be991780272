"""The report and the trace of `tenweft eval`."""

import json

from command import run

EXPRESSION = "exp(arange(6144.0).reshape((96, 64)) / 6144) @ sin(arange(8192.0).reshape((64, 128)))"
PRODUCT = "matmul f32->f32 [96x128|64]"


def test_the_report_and_the_trace_agree(tmp_path):
    path = tmp_path / "trace.json"
    done = run("eval", EXPRESSION, "--profile", "--trace", path, "--device", "cpu")
    assert done.stdout == run("eval", EXPRESSION, "--device", "cpu").stdout
    row = next(line for line in done.stderr.splitlines() if line.endswith(PRODUCT)).split()
    slices = [e for e in json.loads(path.read_text())["traceEvents"] if e["ph"] == "X"]
    (product,) = (e for e in slices if e["name"] == PRODUCT)
    assert row[0] == "1"
    assert abs(float(row[2]) - product["dur"]) < 0.011
    assert product["args"]["flops"] == 2 * 96 * 128 * 64
    assert product["ts"] == max(e["ts"] for e in slices) > 0


def test_a_trace_alone_prints_no_report(tmp_path):
    path = tmp_path / "trace.json"
    assert "GFLOP/s" not in run("eval", EXPRESSION, "--trace", path).stderr
    assert PRODUCT in {e["name"] for e in json.loads(path.read_text())["traceEvents"]}


def test_a_trace_that_cannot_be_written_is_a_failure(tmp_path):
    path = tmp_path / "missing" / "trace.json"
    assert "cannot write" in run("eval", "ones(3) + 1", "--trace", path, code=1).stderr
