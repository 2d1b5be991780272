"""Checks that includes run one way, down the layers, and that no folder is crowded."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path, PurePosixPath

# A folder includes only from itself and from the folders before it.
LAYERS = (
    *("base", "graph", "plan", "ops", "grad"),
    *("cpu", "wgsl", "kernels", "gpu", "runtime", "io", "train"),
)
# The back ends know nothing of each other, and ops know nothing of plans.
APART = {("ops", "plan"), ("wgsl", "cpu"), ("gpu", "cpu")}
# These use the public API, src/base and one header more. Each may include from those before it.
FRONT_END_HEADER = "runtime/front_end.h"
FRONT_ENDS = ("llm", "onnx", "tasks", "cli")
PUBLIC_API_USERS = (*FRONT_ENDS, "python", "js", "examples", "bench")
WEBGPU_HEADERS = ("webgpu.h", "wgpu.h")
WEBGPU_USERS = ("src/gpu/driver/wgpu", "cmake/")

SOURCE_TREES = ("src", "js/src", *FRONT_ENDS)
MOST_ENTRIES = 24

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def front_end_fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    top, target = source.parts[0], header.parts[0]
    if ".." in header.parts or "src" in header.parts:
        return "name a header by its path under src/ or under the root"
    if target in LAYERS and target != "base" and str(header) != FRONT_END_HEADER:
        return f"{top}/ may use only the public headers and base/"
    is_program = source.parts[1] == "tools"
    if target in FRONT_ENDS[FRONT_ENDS.index(top) + 1 :] and not is_program:
        return f"{top}/ may not include from {target}/"
    return None


def fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `source` may not include `header`, or None if it may."""
    top, target = source.parts[0], header.parts[0]
    shares_device = source.name.endswith("_webgpu.c")
    is_webgpu = header.name in WEBGPU_HEADERS and target != "tenweft"
    if is_webgpu and not shares_device and not str(source).startswith(WEBGPU_USERS):
        return "only the native driver speaks to WebGPU"
    if top in FRONT_ENDS:
        return front_end_fault(source, header)
    if top in (*PUBLIC_API_USERS, "include"):
        is_private = target in (*LAYERS, *FRONT_ENDS) or "src" in header.parts
        return f"{top}/ may use only the public headers" if is_private else None
    if top != "src":
        return None
    layer = source.parts[1]
    if layer not in LAYERS:
        return f"src/{layer}/ has no place among the layers"
    if ".." in header.parts:
        return "name a header by its path under src/"
    if target in (*LAYERS[LAYERS.index(layer) + 1 :], *FRONT_ENDS) or (layer, target) in APART:
        return f"{layer}/ may not include from {target}/"
    return None


def check(root: Path, sources: list[str]) -> list[str]:
    """One message for each include that breaks a rule. The sources are relative to `root`."""
    messages = []
    for source in sources:
        lines = (root / source).read_text(encoding="utf-8").splitlines()
        for number, line in enumerate(lines, 1):
            match = INCLUDE.match(line)
            if match and (why := fault(PurePosixPath(source), PurePosixPath(match[1]))):
                messages.append(f"{source}:{number}: {match[1]}: {why}")
    return messages


def crowded_folders(root: Path) -> list[str]:
    """One message for each source folder that holds too many files and folders."""
    entries = Counter(path.parent for tree in SOURCE_TREES for path in (root / tree).rglob("*"))
    return [
        f"{folder.relative_to(root).as_posix()}: {count} entries, but at most {MOST_ENTRIES} fit"
        for folder, count in sorted(entries.items())
        if count > MOST_ENTRIES
    ]
