"""What the tests of the installs share: a user's environment, and copies of the sources."""

import os
import re
import shutil
import subprocess

from command import ROOT

VERSION = re.search(r'TNW_VERSION "(.+)"', (ROOT / "include/tenweft/core.h").read_text())[1]
HIDDEN = ("PYTHONPATH", "LD_LIBRARY_PATH", "GIT_", "TENWEFT_RUNTIME")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(HIDDEN)}


def run(*command, cwd, **variables):
    env = ENVIRONMENT | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_sources(copy):
    """The working tree, without what git ignores."""
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def commit_all(folder):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", *author, "commit", "--no-gpg-sign", "-m", "Snapshot", cwd=folder)
    return run("git", "rev-parse", "HEAD", cwd=folder).strip()
