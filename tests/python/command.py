"""Runs the built command, which TENWEFT_BIN names."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TENWEFT_BIN", ROOT / "build" / "tenweft")).resolve()
PROBE = COMMAND.parent / "llm" / "llm_probe"


def run(*args, code=0, cwd=None, program=COMMAND):
    done = subprocess.run([program, *args], cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stderr
    return done
