"""The command and the package where a runtime is missing, damaged or another version."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tenweft as tw
from command import COMMAND, ROOT, RUNTIME
from installing import ENVIRONMENT, run

LIBRARY = "libwgpu_native.so"
PIN = re.search(r"wgpu-native ([\d.]+)", (ROOT / "scripts/requirements/wgpu.txt").read_text())[1]


@pytest.fixture
def home(tmp_path):
    """A folder that holds the command alone."""
    (tmp_path / "bin").mkdir()
    return Path(shutil.copy(COMMAND, tmp_path / "bin")).parent


def evaluate(home, device, cwd="/"):
    command = [home / "tenweft", "eval", "1200 + 34", "--device", device]
    return subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)


def check_only_the_cpu_works(home, *words, cwd="/"):
    assert "1234" in evaluate(home, "auto", cwd).stdout
    refused = evaluate(home, "gpu", cwd)
    assert refused.returncode > 0
    for word in words:
        assert word in refused.stderr


def test_a_missing_runtime_is_named_with_the_places_searched(home):
    check_only_the_cpu_works(home, LIBRARY, PIN, f"{home}/,", f"{home}/tenweft/", "search path")
    assert "cpu: " in run(home / "tenweft", "devices", cwd="/")


def test_the_working_folder_is_not_searched(home, tmp_path):
    (tmp_path / LIBRARY).symlink_to(COMMAND.parent / LIBRARY)
    check_only_the_cpu_works(home, f"no {LIBRARY}", cwd=tmp_path)


def test_a_copy_beside_the_program_is_found(home):
    (home / LIBRARY).symlink_to(COMMAND.parent / LIBRARY)
    assert "1234" in evaluate(home, "gpu").stdout


@pytest.mark.parametrize("name", [LIBRARY, RUNTIME.name])
def test_a_damaged_copy_is_an_error(home, name):
    (home / name).write_text("not a library")
    check_only_the_cpu_works(home, f"cannot load {home / name}")


def test_the_crate_of_another_version_is_an_error(home):
    (home / "fake.c").write_text("void *twi_runtime_table(unsigned version) { return 0; }")
    run(os.getenv("CC", "cc"), "-shared", "-fPIC", "fake.c", "-o", RUNTIME.name, cwd=home)
    check_only_the_cpu_works(home, f"{home / RUNTIME.name} is not the runtime of this version")


def test_a_named_runtime_is_not_replaced_by_the_other_or_the_cpu(home, monkeypatch):
    (home / LIBRARY).symlink_to(COMMAND.parent / LIBRARY)
    monkeypatch.setitem(ENVIRONMENT, "TENWEFT_RUNTIME", "wgpu")
    refused = evaluate(home, "auto")
    assert refused.returncode > 0
    assert f"no {RUNTIME.name} in {home}/" in refused.stderr


def test_the_command_and_the_package_tell_of_matrix_units(home):
    (home / LIBRARY).symlink_to(COMMAND.parent / LIBRARY)
    assert "no matrix units: wgpu-native cannot" in run(home / "tenweft", "devices", cwd="/")
    *gpus, cpu = json.loads(subprocess.check_output([COMMAND, "devices", "--json"]))
    for listed, name in [(gpus[0], "0"), (cpu, "cpu")]:
        info = tw.open_device(name, preset="auto").info()
        assert listed["features"]["matrix_units"] is info["has_matrix_units"]
        assert listed["matrix_note"] == info["matrix_note"] != ""
        assert listed["runtime"] == info["runtime"]


@pytest.mark.parametrize(
    ("version", "words"), [("1.2.3.4", "is wgpu-native 1.2.3.4"), (PIN, "lacks the function wgpu")]
)
def test_another_version_or_a_missing_function_is_an_error(home, version, words):
    code = int.from_bytes(bytes(map(int, version.split("."))), "big")
    (home / "fake.c").write_text(f"unsigned wgpuGetVersion(void) {{ return {code}; }}")
    run(os.getenv("CC", "cc"), "-shared", "-fPIC", "fake.c", "-o", LIBRARY, cwd=home)
    check_only_the_cpu_works(home, f"{home / LIBRARY} {words}")


def test_the_package_runs_without_a_runtime(tmp_path):
    site = tmp_path / "python"
    shutil.copytree(
        Path(tw.__file__).parent,
        site / "tenweft",
        ignore=shutil.ignore_patterns(LIBRARY, RUNTIME.name),
    )
    program = """
import tenweft as tw
print(float(tw.sum(tw.asarray([1200.0, 34.0]))), tw.asarray(0).device.kind)
try:
    tw.asarray(0, device="gpu")
except RuntimeError as error:
    print(error)
"""
    output = run(sys.executable, "-c", program, cwd="/", PYTHONPATH=str(site), TENWEFT_DEVICE="")
    assert output.startswith("1234.0 cpu\n")
    assert f"no {LIBRARY} in {site}/tenweft/" in output
