"""Checks that includes run one way, down the layers of src/."""

from __future__ import annotations

import re
from pathlib import Path, PurePosixPath

# A folder includes only from itself and from the folders before it.
LAYERS = ("base", "graph", "ops", "grad", "plan", "cpu", "wgsl", "gpu", "runtime", "io", "train")
# The back ends know nothing of each other.
APART = {("wgsl", "cpu"), ("gpu", "cpu")}
PUBLIC_API_USERS = ("cli", "llm", "python", "js", "examples", "bench")
WEBGPU_HEADERS = ("webgpu.h", "wgpu.h")
WEBGPU_USERS = ("src/gpu/driver/wgpu", "cmake/")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def fault(source: PurePosixPath, header: PurePosixPath) -> str | None:
    """Why `source` may not include `header`, or None if it may."""
    top, target = source.parts[0], header.parts[0]
    shares_device = source.name.endswith("_webgpu.c")
    is_webgpu = header.name in WEBGPU_HEADERS and target != "tenweft"
    if is_webgpu and not shares_device and not str(source).startswith(WEBGPU_USERS):
        return "only the native driver speaks to WebGPU"
    if top in (*PUBLIC_API_USERS, "include"):
        is_private = target in LAYERS or "src" in header.parts
        return f"{top}/ may use only the public headers" if is_private else None
    if top != "src":
        return None
    layer = source.parts[1]
    if layer not in LAYERS:
        return f"src/{layer}/ has no place among the layers"
    if ".." in header.parts:
        return "name a header by its path under src/"
    if target in LAYERS and (
        LAYERS.index(target) > LAYERS.index(layer) or (layer, target) in APART
    ):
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
