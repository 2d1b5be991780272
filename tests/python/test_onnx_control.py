"""If, Loop, Scan, local functions, and shapes that depend on data."""

import numpy as np
import pytest

from onnx_graphs import INT64_MAX, agree, load, normal, parse

X = normal(3, 4)


def test_branches_use_outer_names_and_differ_in_rank():
    text = """(float[3,4] x) => (float[] y, int64[] shape) {
        total = ReduceSum<keepdims=0>(x) c = Greater(total, zero) twice = Add(x, x)
        i = If(c) <then_branch = t() => (float[] u) { u = MatMul(twice, w) },
                   else_branch = e() => (float[] v) <float[1] own = {7}> { v = Add(x, own) }>
        y = Relu(i) shape = Shape(y) }"""
    agree(parse(text, zero=0.0, w=normal(4)), {"x": abs(X)}, {"x": -abs(X)}, {"x": abs(X) + 1})


def test_the_branch_not_taken_may_be_impossible():
    """PyTorch writes this for `squeeze` of an axis whose size it does not know."""
    text = """(float[n,4] x) => (float[] y) {
        s = Shape<end=1>(x) c = Equal(s, one)
        y = If(c) <then_branch = t() => (float[] u) { u = Squeeze(x, zero) },
                   else_branch = e() => (float[] u) { u = Identity(x) }> }"""
    agree(parse(text, one=[1], zero=[0]), {"x": X}, {"x": X[:1]})


def test_nested_branches_see_all_outer_graphs():
    text = """(float[3,4] x, bool a, bool b) => (float[] y) {
        y = If(a) <then_branch = t() => (float[] u) {
            n = Neg(x)
            u = If(b) <then_branch = tt() => (float[] p) { p = Mul(n, w) },
                       else_branch = te() => (float[] q) { q = Sub(n, x) }> },
          else_branch = e() => (float[] v) { n = Abs(x) v = Identity(n) }> }"""
    cases = [{"x": X, "a": a, "b": b} for a in (True, False) for b in (True, False)]
    agree(parse(text, w=normal(4)), *cases)


DOUBLING = """(float[3,4] x, int64 count, bool go) => (float[3,4] y, float[] sums) {{
    y, sums = Loop({limits}, x) <body = b(int64 i, bool c, float[3,4] v)
        => (bool again, float[3,4] next, float[1,1] total) {{
        f = Cast<to=1>(i) d = Add(v, v) next = Add(d, f) total = ReduceSum(next)
        s = Squeeze(total) again = Less(s, limit) }}> }}"""


@pytest.mark.parametrize("limits", ["count, go", '"", go'])
def test_a_loop_ends_by_its_count_or_its_condition(limits):
    model = parse(DOUBLING.format(limits=limits), limit=1000.0)
    counts = [(3, True), (INT64_MAX, True), (0, True), (-1, True), (5, False)]
    counts += [(2**32, True)] * ("count" in limits)
    agree(model, *({"x": abs(X), "count": count, "go": go} for count, go in counts))


def test_a_loop_carries_a_value_that_grows():
    text = """(float[1,4] x, int64 count) => (float[] y) {
        y = Loop(count, "", x) <body = b(int64 i, bool c, float[n,4] v)
            => (bool again, float[m,4] next) {
            last = Gather(v, i) row = MatMul(last, w) t = Tanh(row) u = Unsqueeze(t, zero)
            next = Concat<axis=0>(v, u) again = Identity(c) }> }"""
    agree(parse(text, w=normal(4, 4), zero=[0]), {"x": X[:1], "count": 6})


def test_nested_loops_and_values_that_change_places():
    text = """(float[4] a, float[4] b) => (float[] p, float[] q, float[] all) {
        p, q, all = Loop(three, "", a, b) <body = outer(int64 i, bool c, float[4] u, float[4] v)
            => (bool c, float[4] v, float[4] w, float[4] u) {
            w = Loop(i, "", u) <body = inner(int64 j, bool d, float[4] s) => (bool d, float[4] t) {
                t = Add(s, v) }> }> }"""
    agree(parse(text, three=3), {"a": X[0], "b": X[1]})


def test_a_loop_of_many_turns():
    text = """(float[4] x) => (float[4] y) {
        y = Loop(count, "", x) <body = b(int64 i, bool c, float[4] v) => (bool c, float[4] w) {
            w = Add(v, x) }> }"""
    y = load(parse(text, count=5000)).run({"x": np.arange(4, dtype=np.float32)})["y"]
    np.testing.assert_array_equal(y, 5001 * np.arange(4))


@pytest.mark.parametrize(
    "options",
    [
        "",
        ", scan_input_directions=[1,0], scan_output_directions=[1]",
        ", scan_input_axes=[1,-1], scan_output_axes=[-1]",
    ],
)
def test_scan_in_each_direction_and_along_each_axis(options):
    text = f"""(float[4] h, float[4,4] a, float[4,4] b) => (float[] last, float[] all) {{
        last, all = Scan(h, a, b) <num_scan_inputs=2{options},
            body = step(float[4] s, float[4] p, float[4] q) => (float[4] t, float[4] o) {{
            m = MatMul(s, w) u = Sum(m, p) t = Tanh(u) o = Mul(t, q) }}> }}"""
    inputs = {"h": X[0], "a": normal(4, 4, seed=1), "b": normal(4, 4, seed=2)}
    agree(parse(text, w=normal(4, 4)), inputs)


@pytest.mark.parametrize(
    "body",
    [
        "b = Greater(x, zero) i = NonZero(b) t = Transpose(i) y = GatherND(x, t)",
        "f = Flatten<axis=0>(x) b = Greater(f, zero) s = Squeeze(b) y = Compress<axis=1>(f, s)",
        "y = Range(zero, most, half)",
        "n = Cast<to=7>(most) k = Unsqueeze(n, first) y, i = TopK(x, k)",
        "n = Cast<to=7>(most) k = Unsqueeze(n, first) y = Slice(x, first, k)",
        "n = Cast<to=7>(most) k = Unsqueeze(n, first) c = ConstantOfShape(k) y = Exp(c)",
        "r = Round(x) y = Unique(r)",
    ],
)
def test_the_same_input_shape_gives_other_shapes(body):
    text = f"(float[3,4] x) => (float[] y) {{ most = ReduceMax<keepdims=0>(x) {body} }}"
    model = parse(text, zero=0.0, half=0.5, first=[0])
    agree(model, *({"x": X - X.max() + most} for most in (1.2, 3.4, 0.0, 2.1)))


FUNCTIONS = """
<domain: "local", opset_import: ["": 18]>
Leak <slope, axis: int = 0> (x, low) => (y, unused) {
    a = LeakyRelu<alpha: float = @slope>(x) c = Clip(a, low)
    y = Softmax<axis: int = @axis>(c) unused = Neg(x) }
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <gain> (x) => (y) {
    a, b = local.Leak<slope: float = @gain>(x) y, z = local.Leak<slope=0.5, axis=1>(a) }
<domain: "local", opset_import: ["": 18]>
Choose <gain> (x, c) => (y) {
    y = If(c) <then_branch = t() => (float[] a) { a = Elu<alpha: float = @gain>(x) },
               else_branch = e() => (float[] b) { b = Neg(x) }> }
<domain: "local", opset_import: ["": 18]>
Relu (x) => (y) { y = Abs(x) }
"""


@pytest.mark.parametrize(
    "body",
    [
        "y, z = local.Leak<slope=0.3, axis=1>(x, low)",
        "y, z = local.Leak(x)",
        "a = local.Twice<gain=0.2>(x) y = local.Twice<gain=3.0>(a)",
        "c = Less(low, low) d = Not(c) y = local.Choose<gain=2.0>(x, d)",
        "a = local.Relu(x) b = Relu(x) y = Sub(a, b)",
    ],
)
def test_local_functions(body):
    text = f"(float[3,4] x) => (float[] y) {{ {body} }} {FUNCTIONS}"
    agree(parse(text, low=-0.1), {"x": X})
