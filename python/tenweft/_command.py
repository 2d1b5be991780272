"""Starts the `tenweft` command, a C program that a wheel keeps beside the WebGPU runtime."""

import os
import signal
import subprocess
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).with_name("tenweft")
    if sys.platform == "win32":  # There, exec would return to the shell before the program ends.
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec keeps that.
    os.execv(program, ["tenweft", *sys.argv[1:]])
