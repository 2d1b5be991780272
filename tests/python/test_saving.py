"""The command and the package keep the old file when a write fails, or kills the process.

A limit on the size of files does both: a write past it fails if SIGXFSZ is ignored, and else ends
the process there. tests/faults/test_saving.c fails each system call of the library's own savers.
"""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import tenweft as tw
from command import COMMAND, run

resource = pytest.importorskip("resource")

OLD = b"the old file"
LIMIT = 64

SAVE = """
import signal, sys
import tenweft as tw
path, killed = sys.argv[1:]
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed == "True" else signal.SIG_IGN)
x = tw.arange(100.0)
tw.save(path, x if path.endswith(".npy") else {"x": x})
"""

on_cpu = pytest.mark.skipif(
    os.environ.get("TENWEFT_DEVICE", "cpu") != "cpu", reason="the device plays no part"
)


def check_old_file_survives(args, path, killed):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, LIMIT))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)

    path.write_bytes(OLD)
    env = {**os.environ, "TENWEFT_DEVICE": "cpu", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(args, preexec_fn=limit, env=env, capture_output=True, text=True)
    assert path.read_bytes() == OLD
    left = [other.stat().st_size for other in path.parent.iterdir() if other != path]
    if killed:
        assert (done.returncode, left) == (-signal.SIGXFSZ, [LIMIT])
    else:
        assert (done.returncode, left) == (1, [])
        assert "File too large" in done.stderr


@on_cpu
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("suffix", [".npy", ".npz", ".safetensors"])
def test_save(tmp_path, suffix, killed):
    path = tmp_path / f"x{suffix}"
    check_old_file_survives([sys.executable, "-c", SAVE, path, str(killed)], path, killed)


@on_cpu
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("option", ["-o", "--trace"])
def test_command(tmp_path, option, killed):
    path = tmp_path / "out.npy"
    check_old_file_survives([COMMAND, "eval", "1 + 2", option, path], path, killed)


@pytest.fixture
def link(tmp_path):
    """A link to a private file."""
    target = tmp_path / "target"
    target.write_bytes(OLD)
    target.chmod(0o600)
    (tmp_path / "link.npz").symlink_to(target)
    yield tmp_path / "link.npz"
    assert (tmp_path / "link.npz").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600


def test_npz_keeps_links_and_permissions(link):
    tw.save(link, {"x": tw.arange(3.0)})
    with np.load(link) as archive:
        assert archive["x"].tolist() == [0, 1, 2]


@on_cpu
def test_trace_keeps_links_and_permissions(link):
    run("eval", "1 + 2", "--device", "cpu", "--trace", link)
    assert "traceEvents" in link.read_text()


@on_cpu
def test_trace_goes_down_a_pipe():
    assert "traceEvents" in run("eval", "1 + 2", "--device", "cpu", "--trace", "/dev/stdout").stdout
