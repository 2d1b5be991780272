"""Every way to save honours a file's permissions, owners, attributes and links.

Root may write anything, so the tests that need an ordinary user save in a child that becomes one.
"""

import os
import shutil
import struct
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tenweft as tw
from command import COMMAND, run
from gguf_files import write_gguf

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("TENWEFT_DEVICE", "cpu") != "cpu",
    reason="the calls are Linux's, and the device plays no part",
)
needs_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can give files away"
)

OLD = b"the old file"
USER, OTHER_USER, SHARED_GROUP, FOREIGN_GROUP = 60001, 60002, 60003, 60004
ACL = "system.posix_acl_access"

BECOME_USER = f"""
import os, sys
def become_user():
    if os.geteuid() == 0:
        os.setgroups([{SHARED_GROUP}])
        os.setgid({USER})
        os.setuid({USER})
"""
# Each does its imports first, as the user may be unable to reach the build folder.
SAVE = f"""{BECOME_USER}
import tempfile
import tenweft as tw
def save(path):
    x = tw.Variable(tw.arange(100.0))
    if path.endswith(".checkpoint"):
        tw.save_checkpoint(path, {{"x": x}})
    else:
        tw.save(path, x if path.endswith(".npy") else {{"x": x}})
with tempfile.TemporaryDirectory() as folder:
    save(folder + "/" + os.path.basename(sys.argv[1]))
become_user()
save(sys.argv[1])
"""
RUN = f"""{BECOME_USER}
become_user()
os.execv(sys.argv[1], sys.argv[1:])
"""
SAVERS = {
    "x.npy": (None, b"\x93NUMPY"),
    "x.npz": (None, b"PK"),
    "x.safetensors": (None, b'"x":'),
    "x.checkpoint": (None, b'"x":'),
    "result": (["eval", "arange(100)", "-o"], b"\x93NUMPY"),
    "trace": (["eval", "1 + 2", "--trace"], b"traceEvents"),
}


@pytest.fixture(scope="module")
def public_command():
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)
        for library in COMMAND.parent.rglob("libwgpu_native.so"):
            shutil.copy(library, home)
        yield Path(shutil.copy(COMMAND, home))


class Saver:
    """Saves to `path`, in a folder of its own, as an ordinary user."""

    def __init__(self, path, command):
        self.path, self.command = path, command
        self.options, self.mark = SAVERS[path.name]

    def make_old(self, mode, owner=USER, group=USER, content=OLD):
        self.path.write_bytes(content)
        if os.geteuid() == 0:
            os.chown(self.path, owner, group)
        self.path.chmod(mode)

    def attempt(self):
        program = [RUN, self.command, *self.options] if self.options else [SAVE]
        env = os.environ | {"TENWEFT_DEVICE": "cpu", "LD_LIBRARY_PATH": str(self.command.parent)}
        args = [sys.executable, "-c", *program, self.path]
        done = subprocess.run(args, env=env, capture_output=True, text=True, timeout=120)
        assert not list(self.path.parent.rglob("*.tmp"))
        return done

    def save(self):
        done = self.attempt()
        assert done.returncode == 0, done.stderr

    def check_saved(self, content):
        assert self.mark in content and OLD not in content

    def check_refused(self):
        done = self.attempt()
        assert done.returncode == 1 and "Permission denied" in done.stderr
        assert self.options or "PermissionError" in done.stderr
        assert self.path.read_bytes() == OLD


@pytest.fixture(params=SAVERS)
def saver(request, public_command):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Saver(Path(folder, request.param), public_command)


def protection(path):
    info = path.stat()
    attributes = {name: os.getxattr(path, name) for name in os.listxattr(path)}
    return info.st_mode, info.st_uid, info.st_gid, attributes


def test_a_read_only_file_is_refused(saver):
    saver.make_old(0o444)
    saver.check_refused()


def test_a_read_only_folder_is_refused(saver):
    saver.make_old(0o644)
    saver.path.parent.chmod(0o555)
    saver.check_refused()


@needs_root
def test_another_users_file_is_refused(saver):
    saver.make_old(0o644, OTHER_USER)
    saver.check_refused()


@needs_root
@pytest.mark.parametrize(
    ("mode", "owner", "group"),
    [(0o640, USER, SHARED_GROUP), (0o640, USER, FOREIGN_GROUP), (0o660, OTHER_USER, SHARED_GROUP)],
    ids=["the user's other group", "a foreign group", "another owner"],
)
def test_owners_and_mode_are_kept(saver, mode, owner, group):
    saver.make_old(mode, owner, group)
    before = protection(saver.path)
    saver.save()
    saver.check_saved(saver.path.read_bytes())
    assert protection(saver.path) == before


def acl_letting_read(user):
    """As Linux stores it: a version, then each entry's tag, permissions and id."""
    entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("has_acl", [True, False])
def test_attributes_are_kept_and_none_inherited(saver, has_acl):
    saver.make_old(0o640)
    try:
        os.setxattr(saver.path, "user.origin", b"run 7")
        os.setxattr(saver.path.parent, "system.posix_acl_default", acl_letting_read(60005))
    except OSError:
        pytest.skip("the file system has no extended attributes")
    if has_acl:
        os.setxattr(saver.path, ACL, acl_letting_read(OTHER_USER))
    before = protection(saver.path)
    saver.save()
    saver.check_saved(saver.path.read_bytes())
    assert protection(saver.path) == before


@pytest.mark.parametrize("copies", [1, 1000], ids=["growing", "shrinking"])
def test_hard_links_see_the_new_file(saver, copies):
    saver.make_old(0o644, content=OLD * copies)
    twin = saver.path.with_name("twin")
    os.link(saver.path, twin)
    saver.save()
    assert twin.samefile(saver.path)
    saver.check_saved(twin.read_bytes())


def test_links_to_no_file_yet_are_followed(saver):
    runs = saver.path.with_name("runs")
    runs.mkdir()
    runs.chmod(0o777)
    saver.path.symlink_to("runs/latest")
    (runs / "latest").symlink_to("7")
    saver.save()
    assert saver.path.is_symlink() and (runs / "latest").is_symlink()
    saver.check_saved((runs / "7").read_bytes())


def test_a_loop_of_links_is_refused(saver):
    saver.path.symlink_to(saver.path.name)
    assert "Too many levels" in saver.attempt().stderr
    assert saver.path.is_symlink()


def test_a_pipe_is_written_to(saver):
    os.mkfifo(saver.path)
    saver.path.chmod(0o666)
    received = []
    reader = threading.Thread(target=lambda: received.append(saver.path.read_bytes()), daemon=True)
    reader.start()
    saver.save()
    reader.join(60)
    assert saver.path.is_fifo()
    saver.check_saved(received[0])


def test_a_device_is_written_to(saver):
    saver.path.symlink_to("/dev/full")
    assert "No space left" in saver.attempt().stderr
    assert saver.path.is_symlink() and saver.path.is_char_device()


@needs_root
def test_root_leaves_a_file_to_its_owner(tmp_path):
    path = tmp_path / "x.npy"
    path.write_bytes(OLD)
    os.chown(path, USER, SHARED_GROUP)
    before = protection(path)
    tw.save(path, tw.ones(3))
    assert protection(path) == before and np.load(path).tolist() == [1, 1, 1]


def test_a_failed_npz_keeps_the_old_file(tmp_path):
    path = tmp_path / "x.npz"
    path.write_bytes(OLD)
    bad = tw.take(tw.ones(2), tw.ones(1, dtype=tw.int32) * 9)
    with pytest.raises(IndexError):
        tw.save(path, {"good": tw.ones(2), "bad": bad})
    with pytest.raises(ValueError, match="cannot hold the name"):
        tw.save(path, {"a\0b": tw.ones(2)})
    assert path.read_bytes() == OLD and list(tmp_path.iterdir()) == [path]


# ---- The command ----


def save_npz(path, arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


WRITERS = {
    "safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path),
    "gguf": lambda path, arrays: write_gguf(path, {k: (v, None) for k, v in arrays.items()}),
    "zip": save_npz,
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    "args", [("eval", "1", "-o"), ("eval", "1", "--trace"), ("tune", "--list", "--export")]
)
def test_the_command_keeps_files_of_tensors(tmp_path, kind, args):
    path = tmp_path / "weights"
    WRITERS[kind](path, {"a": np.ones(2, "f4"), "b": np.zeros(2, "f4")})
    before = path.read_bytes()
    assert f"is a {kind} file" in run(*args, path, code=1).stderr
    assert path.read_bytes() == before


def test_the_command_updates_only_a_npy_input(tmp_path):
    path, weights = tmp_path / "x.npy", tmp_path / "in.safetensors"
    np.save(path, np.float32([1, 2]))
    safetensors.numpy.save_file({"a": np.ones(2, "f4"), "b": np.zeros(2, "f4")}, weights)
    run("eval", "x", f"x={weights}:b", "-o", weights, code=1)
    assert tw.load(weights).keys() == {"a", "b"}
    run("eval", "x", f"x={path}", "--trace", path, code=1)
    run("eval", "2 * x", f"x={path}", "-o", path)
    assert np.load(path).tolist() == [2, 4]


def test_a_trace_does_not_replace_the_result(tmp_path):
    run("eval", "1 + 2", "-o", "x.npy", "--trace", "./x.npy", cwd=tmp_path, code=1)
    assert np.load(tmp_path / "x.npy") == 3


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize(("option", "mark"), [("-o", b"\x93NUMPY"), ("--trace", b"traceEvents")])
@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_standard_output_is_written_where_it_stands(tmp_path, name, option, mark, mode):
    log = tmp_path / "log"
    with log.open(mode, buffering=0) as file:
        file.write(OLD)
        subprocess.run([COMMAND, "eval", "1 + 2", option, name], stdout=file, check=True)
        file.write(b"the end")
    content = log.read_bytes()
    assert content.startswith(OLD) and mark in content and content.endswith(b"the end")
