"""The wheel that `make wheel` left in dist/. `make test-wheel` runs this."""

import re
import sys
import zipfile

import pytest

from command import ROOT
from installed_package import install, use
from installing import VERSION, run

TAG = "manylinux_2_28_x86_64"
WHEEL = ROOT / "dist" / f"tenweft-{VERSION}-cp310-abi3-{TAG}.whl"
SYSROOT = ROOT / ".tools/manylinux/x86_64-conda-linux-gnu/sysroot"


@pytest.fixture(scope="module")
def binaries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with zipfile.ZipFile(WHEEL) as wheel:
        names = [name for name in wheel.namelist() if wheel.read(name).startswith(b"\x7fELF")]
        wheel.extractall(folder, names)
    return {(folder / name).name: folder / name for name in names}


def test_auditwheel_agrees_with_the_tag():
    report = run(sys.executable, "-m", "auditwheel", "show", WHEEL, cwd="/")
    assert f'platform tag: "{TAG}"' in " ".join(report.split())


def test_it_has_both_runtimes_and_names_no_folder_of_the_build(binaries):
    assert set(binaries) == {
        "_core.abi3.so",
        "tenweft",
        "libtenweft_runtime.so",
        "libwgpu_native.so",
    }
    for path in binaries.values():
        search_paths = re.findall(r"PATH\).*\[(.*)\]", run("readelf", "-d", path, cwd="/"))
        assert search_paths in ([], ["$ORIGIN"]), path.name


@pytest.mark.parametrize("runtime", ["wgpu", "wgpu-native"])
def test_the_command_and_each_runtime_load_on_the_oldest_glibc(binaries, runtime):
    """A named runtime that does not load is an error, whether or not it then finds a driver."""
    libraries = f"{SYSROOT}/lib64:{SYSROOT.parents[1]}/lib"
    loader = [SYSROOT / "lib64/ld-linux-x86-64.so.2", "--library-path", libraries]
    command = [*loader, binaries["tenweft"], "eval", "1200 + 34", "--device", "auto"]
    assert "1234" in run(*command, cwd="/", TENWEFT_RUNTIME=runtime, LD_BIND_NOW="1")


def test_it_runs_a_model_in_a_clean_environment(tmp_path):
    use(install(tmp_path, WHEEL, cwd=tmp_path), "wgpu", tmp_path)
