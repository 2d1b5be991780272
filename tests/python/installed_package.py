"""Installs the Python package into a new environment, and uses it there."""

import os
import sys
import venv
from pathlib import Path

import numpy as np

from command import ROOT
from installing import VERSION, run

DIGITS = [ROOT / "examples/data" / name for name in ("digits.onnx", "digits.npy")]

USE = f"""
import sys
from importlib import metadata, resources
import numpy as np
import tenweft as tw

assert tw.__file__.startswith(sys.prefix)
assert float(tw.sum(tw.asarray([1.0, 2.0]) * 2)) == 6
table = np.load(sys.argv[2])[:4]
outputs = tw.onnx.load(sys.argv[1]).run({{"pixels": table[:, :64]}})
assert tw.argmax(outputs["probabilities"], axis=1).tolist() == table[:, 64].tolist()
for name in ("py.typed", "_core.pyi", "_generated/calls.pyi"):
    assert resources.files(tw).joinpath(name).is_file()
package = metadata.distribution("tenweft")
assert package.version == tw.__version__ == "{VERSION}"
assert [need.partition(">")[0] for need in package.requires if "extra ==" not in need] == ["numpy"]
assert not [file for file in package.files if file.suffix in (".h", ".a", ".pc", ".cmake")]
assert "Permission is hereby" in package.read_text("licenses/licenses/wgpu-native-MIT.txt")
"""


def install(home, *arguments, cwd):
    """Gives the environment's Python."""
    venv.create(home / "venv", symlinks=os.name != "nt")
    python = home / "venv" / ("Scripts" if os.name == "nt" else "bin") / Path(sys.executable).name
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *arguments, cwd=cwd)
    return python


def use(python, runtime, home):
    programs = python.parent
    run(python, "-c", USE, *DIGITS, cwd=home)
    report = "import tenweft as tw; print(tw.open_device('gpu').info()['runtime'])"
    assert run(python, "-c", report, cwd=home) == f"{runtime}\n"
    assert f"runtime     {runtime}\n" in run(programs / "tenweft", "devices", cwd=home)
    np.save(home / "x.npy", np.array([1200, 34], np.float32))
    assert VERSION in run(programs / "tenweft", "--version", cwd=home)
    assert "1234" in run(programs / "tenweft", "eval", "sum(x)", "x=x.npy", cwd=home)
