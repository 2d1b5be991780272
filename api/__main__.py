"""Generates one language's call layer. CMake runs this: see cmake/api.cmake."""

import argparse
import sys
from pathlib import Path

from . import ops
from .generator import javascript, layouts, python
from .generator.headers import Headers, Mismatch
from .generator.table import resolve

ROOT = Path(__file__).resolve().parent.parent


def write(folder: Path, files: dict[str, str]) -> None:
    """Replaces the folder's files, so that none is left from a namespace that has gone."""
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.glob("*.*"):
        old.unlink()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def generate(args: argparse.Namespace) -> None:
    headers = Headers.read(ROOT / "include" / "tenweft")
    functions = resolve(ops.OPS, headers, ops.PYTHON_NAMES, ops.JS_NAMES)
    if args.language == "python":
        write(args.folder, python.package(functions, headers))
        args.extension.write_text(python.extension(functions), encoding="utf-8")
    else:
        abi = layouts.module(ROOT, headers, args.compiler)
        write(args.folder, {**javascript.modules(functions), "abi.ts": abi})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m api", description=__doc__)
    languages = parser.add_subparsers(dest="language", required=True)
    for_python = languages.add_parser("python")
    for_python.add_argument("folder", type=Path, help="becomes tenweft/_generated")
    for_python.add_argument("extension", type=Path, help="the C file for tenweft._core")
    for_js = languages.add_parser("js")
    for_js.add_argument("folder", type=Path, help="js/src/generated")
    for_js.add_argument("compiler", nargs=argparse.REMAINDER, help="Clang and its wasm32 flags")
    try:
        generate(parser.parse_args())
    except Mismatch as error:
        sys.exit(f"api: {error}")


if __name__ == "__main__":
    main()
