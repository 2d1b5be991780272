"""Runs every static check and reports all that fail, or reformats the tree."""

from __future__ import annotations

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import check_includes
import rust

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
FOLDERS = ("include", "src", "tests", "cmake", "scripts", "api", *check_includes.PUBLIC_API_USERS)
CPP20 = ("-std=c++20", "-Wall", "-Wextra", "-pedantic", "-Iinclude")
# Debian's wasi-libc goes by a name for the target that clang-tidy deprecates.
OLD_TARGET = "--extra-arg=-Wno-deprecated"
NOT_FOR_WINDOWS = ("tests/faults/", "tests/fuzz/", "tests/python/", "tests/sanitizer/", "python/")


def find(*suffixes: str) -> list[str]:
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*"))
    ours = (path for path in paths if path.suffix in suffixes and "node_modules" not in path.parts)
    return sorted(path.relative_to(ROOT).as_posix() for path in ours)


def run(tool: str, *args: str) -> bool:
    """Prints the tool's output only if it fails."""
    result = subprocess.run([TOOLS / tool, *args], cwd=ROOT, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def is_for_wasm(source: str) -> bool:
    return source.startswith(("src/gpu/driver/web/", "src/base/system/wasm", "cli/expr/web"))


def compile_commands(build: Path) -> list[dict[str, str]]:
    return list(json.loads((build / "compile_commands.json").read_text()))


def tidy(build: Path, sources: list[str], *options: str) -> bool:
    compiled = {Path(command["file"]).resolve() for command in compile_commands(build)}

    def check(source: str) -> bool:
        return run("clang-tidy", "--quiet", "-p", str(build), *options, source)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, [s for s in sources if ROOT / s in compiled])))


def compiles_for_windows(build: Path, sources: list[str]) -> bool:
    """Every file, as the headers of Windows make macros of everyday names."""
    target = ["--target=x86_64-w64-mingw32", "-isystem", "/usr/share/mingw-w64/include"]
    ours = {ROOT / s for s in sources if s.endswith(".c") and not s.startswith(NOT_FOR_WINDOWS)}
    commands = [each for each in compile_commands(build) if Path(each["file"]).resolve() in ours]

    def check(command: dict[str, str]) -> bool:
        words = shlex.split(command["command"].replace("-isystem ", "-isystem"))
        flags = [word for word in words if word.startswith(("-I", "-isystem", "-D", "-m"))]
        arguments = ["-std=c11", "-fsyntax-only", "-Wall", "-Werror", *flags, command["file"]]
        return subprocess.run(["clang-19", *target, *arguments]).returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(check, commands)))


def report(messages: list[str]) -> bool:
    for message in messages:
        print(message)
    return not messages


def mypy(build: Path, sources: list[str]) -> bool:
    """Checks the package as it is built, since only there does it have its generated modules."""
    others = (path for path in sources if not path.startswith(("tests/", "python/tenweft/")))
    return run("mypy", str(build / "python" / "tenweft"), *others)


def lint(build: Path, wasm_build: Path, c_files: list[str], python_files: list[str]) -> list[str]:
    """The names of the checks that fail."""
    passed = {
        "clang-format": run("clang-format", "--dry-run", "--Werror", *c_files),
        "includes": report(check_includes.check(ROOT, c_files)),
        "folder sizes": report(check_includes.crowded_folders(ROOT)),
        "clang-tidy": tidy(build, c_files),
        "clang-tidy for WASM": tidy(wasm_build, list(filter(is_for_wasm, c_files)), OLD_TARGET),
        "clang-tidy for C++20": run("clang-tidy", "--quiet", "examples/digits.cpp", "--", *CPP20),
        "Windows": compiles_for_windows(build, c_files),
        "ruff format": run("ruff", "format", "--check", *python_files),
        "ruff check": run("ruff", "check", *python_files),
        "mypy": mypy(build, python_files),
        "rustfmt": rust.rustfmt("--check"),
        "clippy": rust.clippy(),
    }
    return [name for name, ok in passed.items() if not ok]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("build", nargs="?", type=Path, help="a configured build folder")
    mode.add_argument("--format", action="store_true", help="reformat in place")
    parser.add_argument("--wasm", type=Path, default="build-wasm", help="the same, for WASM")
    args = parser.parse_args()
    c_files, python_files = find(".c", ".h", ".cpp", ".hpp"), find(".py", ".pyi")
    if args.format:
        done = [
            run("clang-format", "-i", *c_files),
            run("ruff", "check", "--select=I", "--fix", *python_files),
            run("ruff", "format", *python_files),
            rust.rustfmt(),
        ]
        sys.exit(0 if all(done) else 1)
    if failed := lint(args.build.resolve(), args.wasm.resolve(), c_files, python_files):
        sys.exit(f"lint: failed: {', '.join(failed)}")
    print(f"lint: {len(c_files)} C and {len(python_files)} Python files are clean")


if __name__ == "__main__":
    main()
