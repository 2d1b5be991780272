"""Custom WGSL kernels."""

import re
from pathlib import Path

import pytest

import tenweft as tw

SHADER = """
@group(0) @binding(0) var<storage, read_write> y: array<u32>;
@compute @workgroup_size(2)
fn count(@builtin(global_invocation_id) id: vec3u) { y[id.x] = id.x; }
"""


def gpu(values):
    return tw.asarray(values, device="gpu")


@pytest.fixture
def axpy():
    lists = {"outputs": "y: f32", "inputs": "x: f32", "scalars": "a: f32"}
    return tw.kernel("y[i] += a * x[i];", **lists, device="gpu")


def test_a_body_runs_among_other_ops(axpy):
    start = gpu([1.0, 2.0])
    assert (axpy(start + 1, 10, out=start) * 2).tolist() == [42, 64]
    assert start.tolist() == [1, 2]


def test_a_variable_is_updated_in_replays_too(axpy):
    v = tw.Variable(gpu([0.0, 1.0]))
    assert axpy(gpu([1.0, 1.0]), 2, out=v) is v
    step = tw.compile(lambda x: axpy(x, 10, out=v))
    step(gpu([1.0, 2.0]))
    step(gpu([3.0, 4.0]))
    assert v.tolist() == [42, 63]


def test_several_outputs_over_a_grid():
    body = "x[i] = i32(id.x); y[i] = i32(id.y);"
    k = tw.kernel(body, outputs="x: i32, y: i32", writes_all=True, device="gpu")
    x, y = k(out=[gpu([9] * 6)] * 2, grid=(3, 2))
    assert (x.tolist(), y.tolist()) == ([0, 1, 2, 0, 1, 2], [0, 0, 0, 1, 1, 1])


def test_a_whole_shader_needs_a_grid_of_workgroups():
    k = tw.kernel(SHADER, outputs="y: u32", entry="count", device="gpu")
    start = tw.full(5, 9, dtype=tw.uint32, device="gpu")
    assert k(out=start, grid=2).tolist() == [0, 1, 2, 3, 9]
    with pytest.raises(TypeError, match="grid"):
        k(out=start)


def test_mistakes_raise_and_the_device_lives_on(axpy):
    x = gpu([1.0])
    with pytest.raises(ValueError, match=r"line 2, column \d+"):
        tw.kernel("y[i] = 1;\ny[i] = nothing;", outputs="y: f32", device="gpu")
    with pytest.raises(ValueError, match="CPU"):
        tw.kernel("y[i] = 1;", outputs="y: f32", device="cpu")
    with pytest.raises(ValueError, match="scalar"):
        axpy(x, out=x)
    with pytest.raises(TypeError, match="first"):
        axpy(1, x, out=x)
    assert axpy(x, 1, out=x).tolist() == [2]


PORTABLE = re.findall(
    r"^// ---- (\w+): ([^\n]+)\n(.*?)(?=^// ----|\Z)",
    (Path(__file__).parents[1] / "kernels/portable.wgsl").read_text(),
    re.MULTILINE | re.DOTALL,
)
BINDING = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;"


@pytest.mark.parametrize("preset", ["auto", "portable"])
@pytest.mark.parametrize("form, name, source", PORTABLE, ids=[name for _, name, _ in PORTABLE])
def test_a_browsers_source_runs_or_names_the_missing_feature(form, name, source, preset):
    device = tw.open_device("gpu", preset=preset)
    text, entry, grid = (source + BINDING, "main", 2) if form == "shader" else (source, None, 256)
    lacking = [f for f in ("subgroups", "f16") if f in name and not device.info()[f"has_{f}"]]
    if lacking:
        with pytest.raises(ValueError, match="(?i)subgroup|f16|float16"):
            tw.kernel(text, outputs="y: u32", entry=entry, device=device)
        return
    k = tw.kernel(text, outputs="y: u32", entry=entry, device=device)
    result = k(out=tw.zeros(256, dtype=tw.uint32, device=device), grid=grid)
    assert result.tolist() == list(range(1, 257))


@pytest.mark.parametrize(
    "source, entry, place",
    [
        ("@compute @workgroup_size(1, 1,\n128) fn main() { _ = absent; }", "main", "2, column 22"),
        (
            "@compute @workgroup_size(1) fn main() { _ = subgroupAdd(absent); }",
            "main",
            "1, column 57",
        ),
        ("diagnostic(off,\nderivative_uniformity); y[i] = absent;", None, "2, column 32"),
    ],
)
def test_rewriting_moves_no_error(source, entry, place):
    with pytest.raises(ValueError, match=f"line {place}: .*absent"):
        tw.kernel(source, outputs="y: u32", entry=entry, device="gpu")


def test_remat_calls_a_kernel_again_and_updates_once(axpy):
    total = tw.Variable(gpu([0.0, 0.0]))

    @tw.remat
    def layer(x):
        constant = tw.stop_gradient(x)
        axpy(constant, 1, out=total)
        return x * tw.stop_gradient(axpy(constant, 10, out=constant))

    assert tw.grad(lambda x: tw.sum(layer(x)))(gpu([1.0, 2.0])).tolist() == [11, 22]
    assert total.tolist() == [1, 2]
