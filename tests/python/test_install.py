"""Each way to install gives a package and a command that work with the sources gone."""

import os
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from command import RUNTIME, RUNTIME_NAME
from installing import VERSION, commit_all, copy_sources, run

# Optimising takes most of a build's time, and has no bearing on what is installed where.
UNOPTIMISED = [
    f"--config-settings=cmake.define.{name}=-O0"
    for name in ("CMAKE_C_FLAGS_RELEASE", "TWI_SIMD_FLAGS")
]

USE = f"""
import sys
from importlib import metadata, resources
import tenweft as tw

assert tw.__file__.startswith(sys.prefix)
assert float(tw.sum(tw.asarray([1.0, 2.0]) * 2)) == 6
for name in ("py.typed", "_core.pyi", "_generated/calls.pyi"):
    assert resources.files(tw).joinpath(name).is_file()
package = metadata.distribution("tenweft")
assert package.version == tw.__version__ == "{VERSION}"
assert [need.partition(">")[0] for need in package.requires if "extra ==" not in need] == ["numpy"]
assert not [file for file in package.files if file.suffix in (".h", ".a", ".pc", ".cmake")]
assert "Permission is hereby" in package.read_text("licenses/licenses/wgpu-native-MIT.txt")
"""


@pytest.fixture
def source(tmp_path):
    return copy_sources(tmp_path / "source")


def define(name, value):
    return f"--config-settings=cmake.define.{name}={value}"


def install_and_use(requirement, source, runtime, *options):
    home = source.parent
    venv.create(home / "venv", symlinks=os.name != "nt")
    programs = home / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python = programs / Path(sys.executable).name
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", *UNOPTIMISED, *options, requirement, cwd=source)
    source.rename(home / "gone")
    run(python, "-c", USE, cwd=home)
    report = "import tenweft as tw; print(tw.open_device('gpu').info()['runtime'])"
    assert run(python, "-c", report, cwd=home) == f"{runtime}\n"
    assert f"runtime     {runtime}\n" in run(programs / "tenweft", "devices", cwd=home)
    np.save(home / "x.npy", np.array([1200, 34], np.float32))
    assert VERSION in run(programs / "tenweft", "--version", cwd=home)
    assert "1234" in run(programs / "tenweft", "eval", "sum(x)", "x=x.npy", cwd=home)


def test_install_from_a_folder(source):
    """This one runs cargo, which finds the dependencies built in make's CARGO_TARGET_DIR."""
    if RUNTIME.exists():
        install_and_use(".", source, "wgpu")
    else:
        install_and_use(".", source, "wgpu-native", define("TENWEFT_RUST", "OFF"))


def test_install_from_a_wheel(source, tmp_path):
    options = [*UNOPTIMISED, define("TENWEFT_RUST", "OFF")]
    if RUNTIME.exists():
        options.append(define("TENWEFT_RUNTIME_LIBRARY", RUNTIME))
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", *options, source, cwd=tmp_path)
    (wheel,) = tmp_path.glob(f"tenweft-{VERSION}-cp310-abi3-*.whl")
    install_and_use(wheel, source, RUNTIME_NAME)


def test_install_from_git_without_rust(source):
    commit_all(source)
    install_and_use(f"git+{source.as_uri()}", source, "wgpu-native", define("TENWEFT_RUST", "OFF"))
