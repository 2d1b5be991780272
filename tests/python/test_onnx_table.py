"""The manual's table of ONNX ops is the code's."""

from command import COMMAND, ROOT, run


def test_the_table_of_ops_is_current():
    printed = run(program=COMMAND.parent / "onnx" / "onnx_ops").stdout
    assert "| Slice | 1 |" in printed
    assert printed == (ROOT / "docs/reference/onnx-ops.md").read_text(), "run `make onnx-ops`"
