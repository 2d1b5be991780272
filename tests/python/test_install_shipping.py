"""What docs/guide/shipping.md says to copy is enough, and the installed C++ header works."""

import os
import re
import shutil
from pathlib import Path

import pytest

from command import COMMAND, ROOT, RUNTIME
from installing import VERSION, run
from test_install_c import ANSWER, install_and_move, loaded_wgpu

PAGE = (ROOT / "docs/guide/shipping.md").read_text().replace("VERSION", VERSION)
LIBRARY, *RUNTIMES = re.findall(r"^\|[^|]*\| `lib/(\S+)`", PAGE, re.MULTILINE)
RPATH = re.search(r"`(\S+)` on Linux", PAGE)[1].replace("'", "")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(COMMAND.parent, tmp_path_factory.mktemp("prefix"))


def ship(prefix, folder, *compile, is_shared=True):
    """Builds a program into a folder that is then moved. It has no path to the prefix."""
    libraries = next(prefix.rglob("libtenweft.a")).parent
    link = [f"-L{libraries}", "-ltenweft", RPATH] if is_shared else [libraries / "libtenweft.a"]
    (folder / "built").mkdir()
    run(*compile, f"-I{prefix}/include", *link, "-lm", "-o", "built/app", cwd=folder)
    if is_shared:
        shutil.copy(libraries / LIBRARY, folder / "built")
    return (folder / "built").rename(folder / "shipped") / "app"


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_copied_folder_runs_with_either_runtime_or_none(prefix, tmp_path, is_shared):
    source = ROOT / "tests/install/c/main.c"
    app = ship(prefix, tmp_path, os.getenv("CC", "cc"), source, is_shared=is_shared)
    assert run(app, cwd="/", TENWEFT_DEVICE="auto") == ANSWER
    assert len(RUNTIMES) == 2
    for name in RUNTIMES[0 if RUNTIME.exists() else 1 :]:
        copy = Path(shutil.copy(next(prefix.glob(f"**/lib*/{name}")), app.parent))
        assert loaded_wgpu(app, TENWEFT_CACHE_DIR="/dev/null/unwritable") == [copy]
        copy.unlink()


def test_the_stated_glibc_is_that_of_wgpu_native(prefix):
    symbols = run("objdump", "-T", next(prefix.rglob("libwgpu_native.so")), cwd="/")
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", symbols)))
    assert f"glibc 2.{newest} " in PAGE


def test_the_cpp_example_builds_from_the_prefix(prefix, tmp_path):
    flags = ["-std=c++20", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    app = ship(prefix, tmp_path, os.getenv("CXX", "c++"), *flags, ROOT / "examples/digits.cpp")
    output = run(app, "digits.onnx", "digits.npy", cwd=ROOT / "examples/data", TENWEFT_DEVICE="cpu")
    from_file, trained = map(float, re.findall(r"([\d.]+)% right", output))
    assert from_file > 95 and trained > 90
