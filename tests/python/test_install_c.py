"""C and C++ programs outside the checkout build and run, in each way of docs/guide/install.md."""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from command import COMMAND, ROOT, RUNTIME
from installing import VERSION, commit_all, copy_sources, run

TOOLS = Path(sys.executable).parent
CMAKE = TOOLS / "cmake"
MAJOR = int(VERSION.partition(".")[0])
SONAME = f"libtenweft.so.{VERSION}"
ANSWER = f"{VERSION} 1234\n"
PROGRAMS = {"app": True, "app_static": False, "c/c_shared": True, "c/c_static": False}  # Shared?


def sample(heading):
    manual = (ROOT / "docs/guide/install.md").read_text()
    return re.search(rf"^## {heading}\n.*?^```\w+\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)[1]


def make_client(folder, cmake_code=""):
    client = shutil.copytree(ROOT / "tests/install", folder / "client")
    shutil.copy(ROOT / "examples/share_device_webgpu.c", client / "c")
    (client / "tenweft.cmake").write_text(cmake_code)
    return client


def configure(client, *options):
    ninja = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}"]
    return run(CMAKE, "-B", "build", *ninja, *options, cwd=client)


def build(client, *options):
    configure(client, *options)
    run(CMAKE, "--build", "build", cwd=client)
    return client / "build"


def install_and_move(build_folder, home):
    run(CMAKE, "--install", build_folder, "--prefix", "/opt/tw", cwd=home, DESTDIR=str(home))
    return (home / "opt/tw").rename(home / "moved")


def check_program(program, shared, device="gpu"):
    assert run(program, cwd="/", TENWEFT_DEVICE=device) == ANSWER
    assert (f"[{SONAME}]" in run("readelf", "-d", program, cwd="/")) == shared


def check_programs(built, device="gpu"):
    for name, shared in PROGRAMS.items():
        check_program(built / name, shared, device)
    if device == "gpu":
        assert "25" in run(built / "c/share_device", cwd="/")


def loaded_wgpu(*command, **variables):
    """The copies that the program loads when it opens a GPU."""
    with tempfile.TemporaryDirectory() as folder:
        tracing = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{folder}/log"}
        run(*command, cwd="/", TENWEFT_DEVICE="gpu", **tracing, **variables)
        log = "".join(path.read_text() for path in Path(folder).iterdir())
    return [
        Path(path).resolve()
        for path in re.findall(r"init: (.*lib(?:wgpu_native|tenweft_runtime).so)", log)
    ]


def pkg_config_path(prefix):
    return {"PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}


def compile_with_pkg_config(prefix, client, source, *arguments):
    flags = run("pkg-config", "--cflags", "--libs", *arguments, cwd="/", **pkg_config_path(prefix))
    compiler = os.getenv("CC", "cc") if source.endswith(".c") else os.getenv("CXX", "c++")
    rpath = f"-Wl,-rpath,{next(prefix.rglob('pkgconfig')).parent}" if "tenweft" in arguments else ""
    run(*shlex.split(f"{compiler} {source} -o app {flags} {rpath}"), cwd=client)
    return client / "app"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install_and_move(COMMAND.parent, tmp_path_factory.mktemp("prefix"))


def test_the_command_runs_from_a_moved_prefix(prefix, tmp_path):
    command = prefix / "bin/tenweft"
    np.save(tmp_path / "x.npy", np.array([1200, 34], np.float32))
    assert VERSION in run(command, "--version", cwd=tmp_path)
    assert "1234" in run(command, "eval", "sum(x)", "x=x.npy", cwd=tmp_path, TENWEFT_DEVICE="gpu")


@pytest.mark.parametrize("choice", ["", "wgpu-native"])
def test_the_runtime_is_private_and_is_the_copy_that_loads(prefix, tmp_path, choice):
    (wgpu,) = prefix.rglob(RUNTIME.name if RUNTIME.exists() and not choice else "libwgpu_native.so")
    assert wgpu.parent.name == "tenweft"
    assert loaded_wgpu(prefix / "bin/tenweft", "devices", TENWEFT_RUNTIME=choice) == [wgpu]
    client = make_client(tmp_path)
    for name in ("tenweft", "tenweft-static"):
        program = compile_with_pkg_config(prefix, client, "c/main.c", name)
        assert loaded_wgpu(program, TENWEFT_RUNTIME=choice) == [wgpu]


@pytest.mark.parametrize("name", ["tenweft", "tenweft-static"])
def test_a_program_runs_on_the_cpu_without_a_runtime(prefix, tmp_path, name):
    prefix = shutil.copytree(
        prefix, tmp_path / "prefix", ignore=shutil.ignore_patterns("libwgpu*", RUNTIME.name)
    )
    program = compile_with_pkg_config(prefix, make_client(tmp_path), "c/main.c", name)
    check_program(program, shared=name == "tenweft", device="auto")


def test_the_built_command_loads_nothing_from_the_working_folder():
    search_path = re.search(r"PATH\).*\[(.*)\]", run("readelf", "-d", COMMAND, cwd="/"))[1]
    assert "" not in search_path.split(":")


def test_the_licences_are_installed(prefix):
    wanted = {"LICENSE", *os.listdir(ROOT / "licenses")}
    assert set(os.listdir(prefix / "share/doc/tenweft")) == wanted


def test_the_notices_are_those_of_the_pinned_wgpu_native():
    pin = re.search(r"wgpu-native [\d.]+", (ROOT / "scripts/requirements/wgpu.txt").read_text())
    assert (ROOT / "licenses/wgpu-native-NOTICES.txt").read_text().startswith(f"{pin[0]} ")


def test_the_notices_are_those_of_the_locked_wgpu():
    pin = re.search(r'name = "wgpu"\nversion = "(.+)"', (ROOT / "runtime/Cargo.lock").read_text())
    assert (ROOT / "licenses/wgpu-NOTICES.txt").read_text().startswith(f"wgpu {pin[1]} ")


def test_no_package_file_names_where_it_was_made(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    for file in files:
        for place in (ROOT, COMMAND.parent, "/opt/tw", "/usr/local"):
            assert f"{place}/" not in file.read_text(), file


def test_find_package(prefix, tmp_path):
    versions = f"""
        find_package(tenweft {MAJOR + 1} QUIET)
        message(STATUS "next major: ${{tenweft_FOUND}}")
        find_package(tenweft {VERSION} EXACT REQUIRED)
    """
    client = make_client(tmp_path, sample("find_package") + versions)
    assert "next major: 0" in configure(client, f"-DCMAKE_PREFIX_PATH={prefix}")
    check_programs(build(client))


def test_pkg_config_as_in_the_manual(prefix, tmp_path):
    folder = make_client(tmp_path) / "c"
    run("sh", "-c", sample("pkg-config"), cwd=folder, **pkg_config_path(prefix))
    check_program(folder / "app", shared=True)
    run("pkg-config", f"--exact-version={VERSION}", "tenweft", cwd="/", **pkg_config_path(prefix))


@pytest.mark.parametrize("source", ["c/main.c", "main.cpp"])
@pytest.mark.parametrize("name", ["tenweft", "tenweft-static"])
def test_pkg_config(prefix, tmp_path, source, name):
    program = compile_with_pkg_config(prefix, make_client(tmp_path), source, name)
    check_program(program, shared=name == "tenweft")


def test_pkg_config_lists_what_the_archive_needs(prefix, tmp_path):
    unshared = shutil.ignore_patterns("libtenweft.so*")
    prefix = shutil.copytree(prefix, tmp_path / "static", ignore=unshared)
    client = make_client(tmp_path)
    program = compile_with_pkg_config(prefix, client, "c/main.c", "--static", "tenweft")
    check_program(program, shared=False)


def test_pkg_config_shares_a_device(prefix, tmp_path):
    client, source = make_client(tmp_path), "c/share_device_webgpu.c"
    program = compile_with_pkg_config(prefix, client, source, "tenweft", "tenweft-wgpu")
    assert "25" in run(program, cwd="/")
    own = Path(shutil.copy(next(prefix.rglob("libwgpu_native.so")), tmp_path))
    assert loaded_wgpu(program, LD_LIBRARY_PATH=str(tmp_path)) == [own]


def check_the_parent_is_untouched(client):
    built = client / "build"
    assert "\nCMAKE_BUILD_TYPE:STRING=\n" in (built / "CMakeCache.txt").read_text()
    assert not (built / "compile_commands.json").exists()
    run(CMAKE, "--install", built, "--prefix", client / "nothing", cwd=client)
    assert not (client / "nothing").exists()
    steps = json.loads(run(TOOLS / "ninja", "-t", "compdb", cwd=built))
    compiles = [step for step in steps if step["output"].endswith(".o")]
    folders = {re.search(r"-src/(\w+)/", step["file"]) for step in compiles}
    assert {folder[1] for folder in folders if folder} == {"src", "llm", "onnx", "tasks"}
    ours = [step["command"] for step in compiles if "_deps" not in step["file"]]
    assert ours and not re.search(r" -(W|D|O|std)", " ".join(ours))


def test_fetch_content_and_then_an_install_without_webgpu(tmp_path):
    """One build serves both, and has no build type, so it is not optimised."""
    source = copy_sources(tmp_path / "source")
    origin = [f"-DTENWEFT_COMMIT={commit_all(source)}", f"-DTENWEFT_URL={source.as_uri()}"]
    client = make_client(tmp_path, sample("FetchContent"))
    assert "Fetching wgpu-native" in configure(client, *origin, "-DTWI_SIMD_FLAGS=-O0")
    assert "Fetching wgpu-native" not in configure(client)
    check_programs(build(client))
    check_the_parent_is_untouched(client)

    built = build(client, "-DTENWEFT_WEBGPU=OFF", "-DTENWEFT_INSTALL=ON")
    prefix = install_and_move(built, tmp_path)
    shutil.rmtree(client)
    assert not list(prefix.rglob("*wgpu*"))
    client = make_client(tmp_path, sample("find_package"))
    check_programs(build(client, f"-DCMAKE_PREFIX_PATH={prefix}"), "cpu")
    program = compile_with_pkg_config(prefix, client, "c/main.c", "tenweft-static")
    check_program(program, shared=False, device="cpu")
