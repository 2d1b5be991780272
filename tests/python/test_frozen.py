"""Programs and files of earlier versions still work. See tests/frozen/README.md."""

import runpy
import sys

import pytest

import tenweft as tw
from c_program import build, output_of
from command import ROOT

FROZEN = ROOT / "tests" / "frozen"
TUNING = (FROZEN / "data/tuning.txt").read_text()


def test_image_filter(tmp_path):
    output_of(build(FROZEN / "image_filter.c", tmp_path))


def test_transformer():
    # A software adapter would take many seconds to compile its kernels.
    output_of(sys.executable, FROZEN / "transformer.py", TENWEFT_DEVICE="cpu")


def test_checkpoints_resume():
    runpy.run_path(FROZEN / "resume.py")


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("TENWEFT_CACHE_DIR", str(tmp_path))
    return tw.open_device("gpu")


def section(*lines):
    text = "".join(f"{line}\n" for line in lines)
    value = 0xCBF29CE484222325
    for byte in text.encode():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{text}end\t{value:016x}\n"


def test_old_tuning_text_is_accepted_and_measured_again(device):
    """The same result counts under this version's heading, and not under the old one."""
    heading = tw.tuning.export_results(device).splitlines()[0].split("\t")
    old_heading, *results, _ = TUNING.splitlines()
    tw.tuning.import_results(TUNING, device)
    on_this_device = [*old_heading.split("\t")[:2], *heading[2:]]
    tw.tuning.import_results(section("\t".join(on_this_device), *results), device)
    assert tw.tuning.results(device) == []
    tw.tuning.import_results(section("\t".join(heading), *results), device)
    assert len(tw.tuning.results(device)) == 1


def test_tuning_text_of_another_layout_is_passed_over(device):
    heading = tw.tuning.export_results(device).splitlines()[0]
    for other in (heading, "tenweft-tuning 2\tanything"):
        tw.tuning.import_results(section(other, "map 1\tan unknown layout"), device)
    assert tw.tuning.results(device) == []
