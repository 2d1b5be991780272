"""Builds and runs a user's program against the headers and the shared library."""

import os
import subprocess

from command import COMMAND, ROOT

BUILD = COMMAND.parent
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wno-unused-variable"]


def output_of(*command, cwd=None, **variables):
    env = os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(source, folder):
    compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc", "-std=c11"]
    library = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltenweft", "-lm"]
    program = folder / source.stem
    output_of(*compiler, *WARNINGS, f"-I{ROOT / 'include'}", source, *library, "-o", program)
    return program
