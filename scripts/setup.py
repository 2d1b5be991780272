"""Installs what a make target needs. Pinned tools go into .tools/; a second run does nothing.

build, test, lint   the Python packages of scripts/requirements/NAME.txt
hub                 the same, for the Hugging Face hub's client
wgpu                wgpu-native and its headers
runtime             the library of runtime/, and Rust to build it if the machine's will not do
no-stale-runtime    nothing: it removes that library if its sources have changed
clippy              Rust with clippy and rustfmt, if the machine's lacks them
driver              a software Vulkan driver, if the machine has no Vulkan device
lavapipe            conda-forge's build of that driver, which has matrix units; it takes micromamba
c++                 a C++ compiler, if the machine has none
pkg-config          pkg-config, if the machine lacks it
headers             Python's C headers, if this Python lacks them
aarch64             a cross compiler for 64-bit Arm and its emulator, if the machine lacks them
windows             MinGW and Wine if the machine lacks them, and wgpu-native for Windows
windows-headers     MinGW's headers, if the machine lacks them
manylinux           auditwheel, and a compiler for an old glibc; it takes micromamba
wasm                Clang, its linker and a C library for WebAssembly, if the machine lacks them
fuzzer              Clang with libFuzzer and the sanitizers, if the machine lacks them
node                Node.js and npm if the machine lacks them, and the packages of js/
chromium            Chromium, if the machine lacks it
firefox             Firefox, if the machine lacks it
models              PyTorch, transformers and llama.cpp, in an environment of their own
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

import fetch_wgpu
import rust
import system_packages

SCRIPTS = Path(__file__).resolve().parent
TOOLS = SCRIPTS.parent / ".tools"
VENV = TOOLS / "venv"
MODELS = TOOLS / "models"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def create_venv(home: Path) -> None:
    if not importlib.util.find_spec("ensurepip"):
        system_packages.install(["python3-venv"], "Python's venv and pip modules")
    subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)


def make_venv() -> None:
    """Makes the environment, anew if the checkout has moved: its scripts hold absolute paths."""
    stamp = VENV / "location"
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == str(VENV):
        return
    create_venv(VENV)
    stamp.write_text(str(VENV))


def install_packages(requirements: Path, python: Path = PYTHON) -> None:
    pip: list[str | Path] = [python, "-m", "pip", "-q", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--no-compile", "-r", requirements], check=True)


def install_wgpu(_requirements: Path) -> None:
    fetch_wgpu.fetch(PYTHON, TOOLS / "wgpu")


def ensure(group: str, home: Path, install: Callable[[Path], None]) -> None:
    """Installs a group unless `home` already holds these very pins."""
    make_venv()
    requirements = SCRIPTS / "requirements" / f"{group}.txt"
    stamp = home / f"{group}.pins"
    pins = requirements.read_text()
    if stamp.exists() and stamp.read_text() == pins:
        return
    print(f"setup: installing {requirements.relative_to(SCRIPTS.parent)} into .tools/", flush=True)
    stamp.unlink(missing_ok=True)  # An install that fails half way holds neither set of pins.
    install(requirements)
    stamp.write_text(pins)


def ensure_driver() -> None:
    """macOS and Windows come with Metal and Direct3D, so only Linux can lack a driver."""
    if sys.platform != "linux":
        return
    probe = subprocess.run([sys.executable, SCRIPTS / "has_vulkan.py"], capture_output=True)
    if probe.returncode != 0:
        packages = ["libvulkan1", "mesa-vulkan-drivers"]
        system_packages.install(packages, "a Vulkan loader and Mesa's software driver, lavapipe")


def ensure_cxx() -> None:
    if not os.environ.get("CXX") and not any(map(shutil.which, ("c++", "g++", "clang++", "cl"))):
        system_packages.install(["g++"], "a C++ compiler, to test the headers")


def ensure_pkg_config() -> None:
    if not shutil.which("pkg-config"):
        system_packages.install(["pkgconf"], "pkg-config, to test the installed library")


def ensure_headers() -> None:
    if not (Path(sysconfig.get_path("include")) / "Python.h").exists():
        package = f"python{sysconfig.get_python_version()}-dev"
        system_packages.install([package], "Python's C headers, to build the extension")


def ensure_aarch64() -> None:
    has_tools = all(map(shutil.which, ("aarch64-linux-gnu-gcc", "qemu-aarch64")))
    if not has_tools or not Path("/usr/aarch64-linux-gnu/include/stdio.h").exists():
        packages = ["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross", "qemu-user"]
        system_packages.install(packages, "a cross compiler for 64-bit Arm, and an emulator")


def ensure_windows() -> None:
    if not all(map(shutil.which, ("x86_64-w64-mingw32-gcc", "wine", "xvfb-run"))):
        packages = ["gcc-mingw-w64-x86-64-win32", "wine", "wine64", "xvfb", "xauth"]
        system_packages.install(packages, "a cross compiler for Windows, Wine and a display")
    home = TOOLS / "wgpu-windows"
    ensure("wgpu", home, lambda _: fetch_wgpu.fetch(PYTHON, home, "--platform=win_amd64"))


def ensure_windows_headers() -> None:
    if not Path("/usr/share/mingw-w64/include/windows.h").exists():
        system_packages.install(["mingw-w64-common"], "the headers of Windows, to check its code")


def ensure_wasm() -> None:
    has_tools = all(map(shutil.which, ("clang-19", "wasm-ld-19", "wasm-opt")))
    has_runtime = any(Path("/usr/lib/llvm-19").glob("lib/clang/*/lib/wasi/*wasm32.a"))
    if not (has_tools and has_runtime and Path("/usr/lib/wasm32-wasi/libc.a").exists()):
        packages = ["clang-19", "lld-19", "wasi-libc", "libclang-rt-19-dev-wasm32", "binaryen"]
        system_packages.install(packages, "a C compiler and library for WebAssembly")


def ensure_fuzzer() -> None:
    has_runtime = any(Path("/usr/lib/llvm-19").glob("lib/clang/*/lib/linux/libclang_rt.fuzzer*"))
    if not (has_runtime and all(map(shutil.which, ("clang-19", "llvm-symbolizer-19")))):
        packages = ["clang-19", "libclang-rt-19-dev", "llvm-19"]
        system_packages.install(packages, "Clang, libFuzzer and a symbolizer for its reports")


def ensure_node() -> None:
    if not shutil.which("npm"):
        system_packages.install(["nodejs", "npm"], "Node.js and its package manager")
    package = SCRIPTS.parent / "js"
    stamp = package / "node_modules" / "lock.pins"
    pins = (package / "package-lock.json").read_text()
    if not stamp.exists() or stamp.read_text() != pins:
        print("setup: installing js/package-lock.json into js/node_modules/", flush=True)
        subprocess.run(["npm", "ci", "--no-audit", "--no-fund"], cwd=package, check=True)
        stamp.write_text(pins)


def ensure_chromium() -> None:
    if not shutil.which("chromium"):
        system_packages.install(["chromium"], "a browser, to test the package and the page")


def ensure_firefox() -> None:
    if not os.environ.get("TENWEFT_FIREFOX") and not any(
        map(shutil.which, ("firefox-esr", "firefox"))
    ):
        system_packages.install(["firefox-esr"], "a second browser, to test the package")


def ensure_conda(group: str, home: Path) -> None:
    def create(requirements: Path) -> None:
        shutil.rmtree(home, ignore_errors=True)
        command = ["micromamba", "create", "-q", "-y", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*command, "-p", home, "-f", requirements], check=True)

    ensure(group, home, create)


def ensure_lavapipe() -> None:
    if not shutil.which("micromamba"):
        sys.exit("setup: the tests of matrix units need micromamba. `UNITS=OFF` leaves them out.")
    ensure_conda("lavapipe-conda", TOOLS / "lavapipe")


def ensure_manylinux() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or not shutil.which("micromamba"):
        sys.exit(
            "setup: a manylinux wheel needs Linux on x86-64, and micromamba. "
            "`pip wheel .` makes a wheel for systems like this one."
        )
    ensure("wheel", VENV, install_packages)
    ensure_conda("wheel-conda", TOOLS / "manylinux")


def ensure_models() -> None:
    """With micromamba, conda-forge gives llama.cpp and PyTorch; without, PATH and pip do."""
    python = MODELS / "bin" / "python"
    path = os.pathsep.join([str(MODELS / "bin"), *os.get_exec_path()])
    if shutil.which("micromamba"):
        ensure_conda("models-conda", MODELS)
    elif not all(shutil.which(name, path=path) for name in ("llama-quantize", "llama-perplexity")):
        sys.exit(
            "setup: the checks of a real model need llama.cpp. Put llama-quantize and "
            "llama-perplexity on PATH, or micromamba, with which set-up installs them."
        )
    elif not python.exists():
        create_venv(MODELS)
    ensure("models", MODELS, lambda requirements: install_packages(requirements, python))


STEPS: dict[str, Callable[[], None]] = {
    "build": lambda: ensure("build", VENV, install_packages),
    "test": lambda: ensure("test", VENV, install_packages),
    "lint": lambda: ensure("lint", VENV, install_packages),
    "hub": lambda: ensure("hub", VENV, install_packages),
    "wgpu": lambda: ensure("wgpu", TOOLS / "wgpu", install_wgpu),
    "runtime": rust.ensure_runtime,
    "no-stale-runtime": rust.drop_stale_runtime,
    "clippy": lambda: rust.ensure_rust("clippy-driver", "rustfmt"),
    "driver": ensure_driver,
    "lavapipe": ensure_lavapipe,
    "c++": ensure_cxx,
    "pkg-config": ensure_pkg_config,
    "headers": ensure_headers,
    "aarch64": ensure_aarch64,
    "windows": ensure_windows,
    "windows-headers": ensure_windows_headers,
    "manylinux": ensure_manylinux,
    "wasm": ensure_wasm,
    "fuzzer": ensure_fuzzer,
    "node": ensure_node,
    "chromium": ensure_chromium,
    "firefox": ensure_firefox,
    "models": ensure_models,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("steps", nargs="+", choices=STEPS)
    for step in parser.parse_args().steps:
        try:
            STEPS[step]()
        except subprocess.CalledProcessError as error:
            sys.exit(f"setup: this command failed: {' '.join(map(str, error.cmd))}")


if __name__ == "__main__":
    main()
