"""Finds or installs Rust, and builds runtime/ once for all of make's build folders."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import system_packages

ROOT = Path(__file__).resolve().parent.parent
CRATE = ROOT / "runtime"
TOOLS = ROOT / ".tools"
OWN_RUST = TOOLS / "rust"
BUILT = TOOLS / "runtime"
STAMP = TOOLS / "runtime.pins"
VERSION = "1.96.0"  # What is installed where the machine's own will not do.
LIBRARY = {"win32": "tenweft_runtime.dll", "darwin": "libtenweft_runtime.dylib"}.get(
    sys.platform, "libtenweft_runtime.so"
)


def environment() -> dict[str, str]:
    path = os.pathsep.join([str(OWN_RUST / "bin"), *os.get_exec_path()])
    return os.environ | {"PATH": path, "CARGO_TARGET_DIR": str(TOOLS / "cargo")}


def version_of(tool: str) -> tuple[int, ...]:
    """Empty if the tool does not run, as with a rustup that lacks it."""
    program = shutil.which(tool, path=environment()["PATH"])
    if not program:
        return ()
    output = subprocess.run([program, "-V"], env=environment(), capture_output=True, text=True)
    found = re.search(r" (\d+)\.(\d+)", output.stdout)
    return tuple(map(int, found.groups())) if found else ()


def is_usable(*extras: str) -> bool:
    (least,) = re.findall(r'^rust-version = "(.+)"', (CRATE / "Cargo.toml").read_text(), re.M)
    return version_of("rustc") >= tuple(map(int, least.split("."))) and all(
        map(version_of, ("cargo", *extras))
    )


def install() -> None:
    if shutil.which("micromamba"):
        print(f"setup: installing Rust {VERSION} from conda-forge into .tools/", flush=True)
        create = ["micromamba", "create", "-q", "-y", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "-p", OWN_RUST, f"rust={VERSION}"], check=True)
    elif shutil.which("rustup"):
        print(f"setup: installing Rust {VERSION} with rustup into .tools/", flush=True)
        home = TOOLS / "rustup"
        add = ["rustup", "toolchain", "install", VERSION, "--no-self-update", "--profile=minimal"]
        env = os.environ | {"RUSTUP_HOME": str(home)}
        subprocess.run([*add, "--component=clippy,rustfmt"], env=env, check=True)
        OWN_RUST.unlink(missing_ok=True)
        OWN_RUST.symlink_to(next(home.glob(f"toolchains/{VERSION}-*")).relative_to(TOOLS))
    else:
        print("setup: `make RUST=OFF` builds without Rust, and so without matrix units", flush=True)
        packages = ["cargo-web", "rust-web-clippy", "rustfmt-web"]
        system_packages.install(packages, "a recent Rust, or rustup")


def ensure_rust(*extras: str) -> None:
    if not is_usable(*extras):
        install()
    if not is_usable(*extras):
        sys.exit("setup: the Rust on PATH is too old or lacks a part. Update it, or use RUST=OFF.")


def cargo(*arguments: str, **variables: str) -> subprocess.CompletedProcess[bytes]:
    env = environment() | variables
    return subprocess.run(["cargo", *arguments], cwd=CRATE, env=env)


def fingerprint() -> str:
    sources = sorted([*CRATE.glob("Cargo.*"), *CRATE.glob("src/*.rs")])
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()


def drop_stale_runtime() -> None:
    if not STAMP.exists() or STAMP.read_text() != fingerprint():
        (BUILT / LIBRARY).unlink(missing_ok=True)


def ensure_runtime() -> None:
    drop_stale_runtime()
    if (BUILT / LIBRARY).exists():
        return
    ensure_rust()
    print("setup: building runtime/ into .tools/; the first time takes minutes", flush=True)
    cargo("build", "--release", "--locked", "--quiet").check_returncode()
    BUILT.mkdir(exist_ok=True)
    STAMP.unlink(missing_ok=True)
    shutil.copy(TOOLS / "cargo" / "release" / LIBRARY, BUILT)
    STAMP.write_text(fingerprint())


def rustfmt(*options: str) -> bool:
    return cargo("fmt", *options).returncode == 0


def clippy() -> bool:
    """As a build, which has the dependencies already; `cargo clippy` would compile them anew."""
    build = ["rustc", "--release", "--locked", "--quiet", "--crate-type=rlib"]
    return (
        cargo(*build, "--", "-Dwarnings", RUSTC_WORKSPACE_WRAPPER="clippy-driver").returncode == 0
    )
