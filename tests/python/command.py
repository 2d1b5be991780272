"""Runs the built command, which TENWEFT_BIN names."""

import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TENWEFT_BIN", ROOT / "build" / "tenweft")).resolve()
RUNTIME = COMMAND.parent / "libtenweft_runtime.so"  # A build without Rust lacks it.
RUNTIME_NAME = "wgpu" if RUNTIME.exists() else "wgpu-native"
PROBE = COMMAND.parent / "llm" / "llm_probe"


def run(*args, code=0, cwd=None, program=COMMAND):
    # Without this variable, as in a container, Mesa complains on stderr, which tests read.
    env = {"XDG_RUNTIME_DIR": tempfile.gettempdir(), **os.environ}
    done = subprocess.run([program, *args], cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stderr
    return done
