"""Each way to install gives a package and a command that work with the sources gone."""

import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest

from command import ROOT

VERSION = re.search(r'TNW_VERSION "(.+)"', (ROOT / "include/tenweft/core.h").read_text())[1]
HIDDEN = ("PYTHONPATH", "LD_LIBRARY_PATH", "GIT_")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(HIDDEN)}
# Optimising takes most of a build's time, and has no bearing on what is installed where.
UNOPTIMISED = "--config-settings=cmake.define.CMAKE_C_FLAGS_RELEASE=-O0"

USE = f"""
import sys
from importlib import metadata, resources
import tenweft as tw

assert tw.__file__.startswith(sys.prefix)
assert float(tw.sum(tw.asarray([1.0, 2.0]) * 2)) == 6
assert resources.files(tw).joinpath("py.typed").is_file()
package = metadata.distribution("tenweft")
assert package.version == tw.__version__ == "{VERSION}"
assert [need.partition(">")[0] for need in package.requires] == ["numpy"]
assert "Permission is hereby" in package.read_text("licenses/licenses/wgpu-native-MIT.txt")
"""


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree, without what git ignores."""
    copy = tmp_path / "source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def install_and_use(requirement, source):
    home = source.parent
    venv.create(home / "venv", symlinks=os.name != "nt")
    programs = home / "venv" / ("Scripts" if os.name == "nt" else "bin")
    python = programs / Path(sys.executable).name
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-compile", UNOPTIMISED, requirement, cwd=source)
    source.rename(home / "gone")
    run(python, "-c", USE, cwd=home)
    np.save(home / "x.npy", np.array([1200, 34], np.float32))
    assert VERSION in run(programs / "tenweft", "--version", cwd=home)
    assert "1234" in run(programs / "tenweft", "eval", "sum(x)", "x=x.npy", cwd=home)


def test_install_from_a_folder(source):
    install_and_use(".", source)


def test_install_from_a_wheel(source, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", UNOPTIMISED, source, cwd=tmp_path)
    (wheel,) = tmp_path.glob(f"tenweft-{VERSION}-cp310-abi3-*.whl")
    install_and_use(wheel, source)


def test_install_from_git(source):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Snapshot", cwd=source)
    install_and_use(f"git+{source.as_uri()}", source)
