"""Installs system packages on Debian and Ubuntu, and names them elsewhere."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys


def install(packages: list[str], purpose: str) -> None:
    names = " ".join(packages)
    if not shutil.which("apt-get"):
        sys.exit(f"setup: please install {purpose} (on Debian: {names}), then run this again")
    command = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    if os.geteuid() != 0:
        if not shutil.which("sudo"):
            sys.exit(f"setup: this needs {purpose}. As root, run: apt-get install {names}")
        command.insert(0, "sudo")
    print(f"setup: installing the system packages {names} ({purpose})", flush=True)
    # One broken source fails the update, though the packages may still be found.
    subprocess.run([*command, "update"], check=False)
    subprocess.run([*command, "install", "-y", "--no-install-recommends", *packages], check=True)
