"""Builds a manylinux wheel with set-up's compiler for an old glibc, and has auditwheel check it."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rust

PLATFORM = "manylinux_2_28_x86_64"  # That of wgpu-native, which the wheel holds too.
COMPILER = rust.TOOLS / "manylinux" / "bin" / "x86_64-conda-linux-gnu-gcc"
PLAIN_LINK = "-specs=builtin.specs"  # conda-forge's own would put its folder in every rpath.


def build_runtime(folder: Path) -> Path:
    """Only the link differs from set-up's build, so the dependencies are not compiled anew."""
    rust.ensure_rust()
    link = [f"-Clinker={COMPILER}", f"-Clink-arg={PLAIN_LINK}"]
    rust.cargo("rustc", "--release", "--locked", "--quiet", "--", *link).check_returncode()
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(rust.TOOLS / "cargo" / "release" / rust.LIBRARY, folder))


def run_module(*arguments: str | Path) -> None:
    variables = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        "CC": str(COMPILER),
        "CFLAGS": "-idirafter /usr/include",  # Debian keeps a part of Python's headers there.
        "LDFLAGS": PLAIN_LINK,
    }
    subprocess.run([sys.executable, "-m", *arguments], env=os.environ | variables, check=True)


def build_wheel(build: Path, output: Path) -> None:
    runtime = build_runtime(build / "runtime")
    settings = [f"build-dir={build}", f"cmake.define.TENWEFT_RUNTIME_LIBRARY={runtime}"]
    options = ["--no-deps", "--no-build-isolation", *(f"--config-settings={s}" for s in settings)]
    with tempfile.TemporaryDirectory() as folder:
        run_module("pip", "--disable-pip-version-check", "wheel", *options, "-w", folder, rust.ROOT)
        (wheel,) = Path(folder).glob("*.whl")
        # It gives the tag only if no binary needs a newer symbol.
        run_module("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", output, wheel)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, which is kept")
    parser.add_argument("output", type=Path, help="the folder for the wheel")
    args = parser.parse_args()
    build_wheel(args.build.resolve(), args.output)
