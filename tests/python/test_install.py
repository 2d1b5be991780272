"""Each way to install gives a package and a command that work with the sources gone."""

import sys

import pytest

from command import RUNTIME, RUNTIME_NAME
from installed_package import install, use
from installing import VERSION, commit_all, copy_sources, run

# Optimising takes most of a build's time, and has no bearing on what is installed where.
UNOPTIMISED = [
    f"--config-settings=cmake.define.{name}=-O0"
    for name in ("CMAKE_C_FLAGS_RELEASE", "TWI_SIMD_FLAGS")
]


@pytest.fixture
def source(tmp_path):
    return copy_sources(tmp_path / "source")


def define(name, value):
    return f"--config-settings=cmake.define.{name}={value}"


def install_and_use(requirement, source, runtime, *options):
    home = source.parent
    python = install(home, *UNOPTIMISED, *options, requirement, cwd=source)
    source.rename(home / "gone")
    use(python, runtime, home)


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
