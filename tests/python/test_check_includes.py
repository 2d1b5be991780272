"""The lint rules that keep includes one-way and folders small."""

import pytest

import check_includes


@pytest.mark.parametrize(
    ("source", "header", "allowed"),
    [
        ("src/io/a.c", '"base/error.h"', True),
        ("src/gpu/a.c", '"wgsl/a.h"', True),
        ("src/gpu/driver/wgpu/commands.c", "<webgpu.h>", True),
        ("cli/a.c", "<tenweft/tenweft.h>", True),
        ("src/base/a.c", '"graph/a.h"', False),
        ("src/base/a.c", '"../graph/a.h"', False),
        ("src/gpu/a.c", '"cpu/a.h"', False),
        ("src/cpu/a.c", '"wgsl/a.h"', False),
        ("src/kernels/map/cpu.c", '"cpu/a.h"', True),
        ("src/plan/a.c", '"kernels/map/a.h"', False),
        ("src/cpu/a.c", '"kernels/map/a.h"', False),
        ("src/ops/a.c", '"plan/a.h"', False),
        ("src/gpu/a.c", "<webgpu.h>", False),
        ("src/new/a.c", "<stdio.h>", False),
        ("cli/a.c", '"base/error.h"', True),
        ("cli/a.c", '"llm/a.h"', True),
        ("llm/tools/a.c", '"cli/cli.h"', True),
        ("llm/a.c", '"cli/cli.h"', False),
        ("llm/a.c", '"graph/graph.h"', False),
        ("llm/a.c", '"src/graph/graph.h"', False),
        ("src/io/a.c", '"llm/a.h"', False),
        ("python/a.c", '"base/error.h"', False),
        ("examples/a.c", '"../src/base/error.h"', False),
        ("include/tenweft/a.h", '"base/error.h"', False),
    ],
)
def test_rules(tmp_path, source, header, allowed):
    (tmp_path / source).parent.mkdir(parents=True)
    (tmp_path / source).write_text(f"#include {header}\n")
    assert bool(check_includes.check(tmp_path, [source])) != allowed


def test_a_folder_holds_at_most_24_entries(tmp_path):
    folder = tmp_path / "js/src/core"
    folder.mkdir(parents=True)
    for number in range(24):
        (folder / f"{number}.ts").touch()
    assert check_includes.crowded_folders(tmp_path) == []
    (folder / "more").mkdir()
    (message,) = check_includes.crowded_folders(tmp_path)
    assert message.startswith("js/src/core: 25 entries")
