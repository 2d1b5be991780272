"""The C examples of custom kernels and interop, which are built beside the command."""

import os
import subprocess
from pathlib import Path


def output_of(name):
    program = Path(os.environ["TENWEFT_BIN"]).parent / "examples" / name
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout


def test_custom_kernel_finds_the_known_area():
    assert output_of("custom_kernel") == "the Mandelbrot set's area is about 1.5\n"


def test_shared_device_needs_no_transfers():
    assert output_of("share_device_webgpu").splitlines() == [
        "lengths: 5.0 13.0 17.0 25.0",
        "tenweft moved 0 bytes through the host",
    ]
