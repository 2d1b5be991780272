"""The generated pages are current. js/test/docs.test.mjs checks JavaScript's."""

import sys

from c_program import output_of
from command import COMMAND, ROOT

REFERENCE = ROOT / "docs/reference"


def test_the_table_of_onnx_ops():
    printed = output_of(COMMAND.parent / "onnx" / "onnx_ops")
    assert "| Slice | 1 |" in printed
    assert printed == (REFERENCE / "onnx-ops.md").read_text("utf-8"), "run `make docs`"


def test_the_python_reference():
    printed = output_of(sys.executable, ROOT / "scripts/python_reference.py")
    assert "- `where(condition, x1, x2, /)`: " in printed
    assert printed == (REFERENCE / "python.md").read_text("utf-8"), "run `make docs`"
