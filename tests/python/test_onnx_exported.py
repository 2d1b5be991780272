"""What exporters write into ONNX files, and ONNX's own node cases do not hold."""

import numpy as np
import pytest

import onnx
import tenweft as tw
from onnx import TensorProto, helper
from onnx_graphs import (
    INT64_MAX,
    INT64_MIN,
    LOWEST,
    agree,
    assert_results,
    load,
    normal,
    parse,
    reference,
)

X = normal(3, 4)


@pytest.mark.parametrize(
    ("start", "end", "step"),
    [
        (1, INT64_MAX, 1),
        (INT64_MIN, INT64_MAX, 2),
        (-1, INT64_MIN, -1),
        (INT64_MAX, INT64_MIN + 1, -2),
        (0, 2**32 + 1, 1),
        (2**32, INT64_MAX, 1),
        (0, 4, INT64_MAX),
        (3, INT64_MIN, INT64_MIN),
        (0, INT64_MIN, 1),
    ],
)
def test_the_ends_of_a_slice(start, end, step):
    text = """(float[3,4] x, int64[1] start, int64[1] end, int64[1] step) => (float[] y) {
        y = Slice(x, start, end, axes, step) }"""
    agree(parse(text, axes=[1]), {"x": X, "start": [start], "end": [end], "step": [step]})


@pytest.mark.parametrize("size", [4, 5000])
@pytest.mark.parametrize(
    "body",
    [
        "y = Clip(x, least, most)",
        "y = Clip(x, zero, most)",
        "y = Min(x, most)",
        "y = Max(least, x)",
        "b = Less(x, most) y = Cast<to=7>(b)",
        "b = Equal(x, least) y = Cast<to=7>(b)",
        "b = Less(x, zero) m = Where(b, most, x) y = ReduceMin(m)",
        "b = Greater(x, zero) m = Where(b, least, x) y = ArgMax(m)",
        "b = Less(x, zero) m = Where(b, least, x) e = Equal(m, least) y = Cast<to=7>(e)",
        "s = Shape(x) m = ConstantOfShape<value=int64[1]{9223372036854775807}>(s) y = Min(m, x)",
    ],
)
def test_the_limits_of_int64_as_bounds_and_fillers(body, size):
    text = f"(int64[n] x) => (int64[] y) {{ {body} }}"
    model = parse(text, least=INT64_MIN, most=INT64_MAX, zero=0)
    agree(model, {"x": np.random.default_rng(0).permutation(size) - size // 2})


def test_a_mask_filled_with_the_least_int64_and_cast():
    text = """(bool[n] keep) => (float[n] y) {
        m = Where(keep, zero, least) f = Cast<to=1>(m) y = Softmax(f) }"""
    agree(parse(text, zero=0, least=INT64_MIN), {"keep": np.arange(3000) % 3 == 0})


@pytest.mark.parametrize("size", [2, 3000])
@pytest.mark.parametrize(
    "body",
    [
        "y = Identity(x) y2 = Identity(x)",
        "m = Mul(x, big) y = Div(m, big)",
        "m = Add(x, big) y = Mod(m, seven)",
        "m = Mul(x, x) y = Mod(m, seven)",
        "m = Mul(x, x) y = Div(m, x)",
        "m = Mul(x, x) b = Greater(m, x) y = Cast<to=7>(b)",
        "m = Pow(x, two) y = Div(m, x)",
        "m = Mul(x, thousands) s = Add(m, m) y = Div(s, x)",
        "m = Mul(x, thousands) s = ReduceSum(m) y = Div(s, thousands)",
        "m = Mul(x, thousands) s = CumSum(m, axis) y = Div(s, thousands)",
        "f = Cast<to=1>(x) g = Mul(f, f) m = Cast<to=7>(g) y = Div(m, thousands)",
        "y = Mul(x, x)",
        "m = MatMul(x, x) y = Div(m, thousands)",
        'm = Einsum<equation="i,i->">(x, x) y = Div(m, thousands)',
        'm = Mul(x, thousands) i = Sub(x, x) s = ScatterElements<reduction="add">(m, i, m)'
        " y = Div(s, thousands)",
    ],
)
def test_int64_past_32_bits_is_right_or_an_error(body, size):
    weights = {"big": 2**32 + 5, "seven": 7, "two": 2, "thousands": 20000, "axis": 0}
    model = parse(f"(int64[n] x) => (int64[] y) {{ {body} }}", **weights)
    x = np.full(size, 100_003 if "y2" not in body else 2**40)
    for given in [x] if x[0] > 2**31 else [x, tw.asarray(x) + 0]:
        try:
            got = np.asarray(load(model).run({"x": given})["y"])
        except (OverflowError, ValueError, NotImplementedError) as error:
            assert "32" in str(error)
        else:
            np.testing.assert_array_equal(got, reference(model, {"x": x})["y"])


def test_shape_arithmetic_has_64_bits():
    text = """(float[3,4] x) => (float[] y) {
        s = Shape(x) m = Mul(s, big) d = Div(m, big) r = Gather(d, swap) y = Reshape(x, r) }"""
    agree(parse(text, big=2**40 + 1, swap=[1, 0]), {"x": X})


@pytest.mark.parametrize(
    ("filler", "clears"), [(LOWEST, False), (LOWEST, True), (-np.inf, True), (-1e9, False)]
)
def test_masks_that_are_added_together(filler, clears):
    """Padding on the left hides every key from the first queries, once or twice over."""
    guard = "n = IsNaN(p) o = Where(n, zero, p)" if clears else "o = Reshape(p, same)"
    text = f"""(float[2,2,5,8] q, float[2,2,5,8] k, float[2,2,5,8] v, bool[2,1,1,5] keep)
        => (float[] y) {{
        padding = Where(keep, zero, filler) mask = Add(padding, causal)
        t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) d = Div(s, root) a = Add(d, mask)
        p = Softmax<axis=-1>(a) {guard} y = MatMul(o, v) }}"""
    causal = np.triu(np.full((5, 5), filler, np.float32), 1)
    model = parse(
        text, zero=0.0, filler=np.float32(filler), causal=causal, root=8**0.5, same=[0] * 4
    )
    keep = np.array([[1, 1, 1, 1, 0], [0, 0, 1, 1, 1]], bool).reshape(2, 1, 1, 5)
    q, k, v = (normal(2, 2, 5, 8, seed=seed) for seed in range(3))
    agree(model, {"q": q, "k": k, "v": v, "keep": keep})


def test_a_mask_made_by_multiplying_the_lowest_float():
    text = """(float[3,4] x, int64[3,4] keep) => (float[3,4] y) {
        f = Cast<to=1>(keep) h = Sub(one, f) m = Mul(h, lowest) a = Add(x, m) y = Softmax(a) }"""
    agree(parse(text, one=1.0, lowest=LOWEST), {"x": X, "keep": np.tri(3, 4, -1, np.int64)})


@pytest.mark.parametrize(
    "body",
    [
        "d = Cast<to=11>(x) m = Mul(d, third) r = Sqrt(third) a = Add(m, r) y = Cast<to=1>(a)",
        "d = Cast<to=11>(x) c = Clip(d, least, most) y = Cast<to=1>(c)",
        "d = Cast<to=11>(x) b = Less(d, third) m = Where(b, least, d) s = Softmax<axis=0>(m)"
        " z = Where(b, third, s) y = Cast<to=1>(z)",
        "h = Mul(huge, huge) r = Div(h, huge) q = Div(r, huge) f = Cast<to=1>(q) y = Mul(x, f)",
    ],
)
def test_doubles_inside_a_float_model(body):
    limits = np.finfo(np.float64)
    weights = {"third": 1 / 3, "least": limits.min, "most": limits.max, "huge": 1e100}
    doubles = {name: np.float64(value) for name, value in weights.items()}
    agree(parse(f"(float[3,4] x) => (float[] y) {{ {body} }}", **doubles), {"x": X})


def test_a_size_that_is_worked_out_in_doubles():
    text = """(float[n] x) => (int64[1] y) {
        s = Shape(x) d = Cast<to=11>(s) a = Add(d, big) b = Sub(a, big) y = Cast<to=7>(b) }"""
    agree(parse(text, big=np.float64(2**40)), {"x": normal(7)})


CHAINS = ["int64", "bool", "float16", "int32 bool int64", "int32 uint8", "int64 int8"]
CHAINS += ["int32 int16 uint16", "double float16 double", "int32 int8 uint8 int64", "bfloat16"]


@pytest.mark.parametrize("chain", CHAINS)
def test_each_cast_of_a_chain_counts(chain):
    codes = [TensorProto.DataType.Value(name.upper()) for name in chain.split()]
    casts = " ".join(f"v{i + 1} = Cast<to={code}>(v{i})" for i, code in enumerate(codes))
    model = parse(f"(float[n] v0) => (float[n] y) {{ {casts} y = Cast<to=1>(v{len(codes)}) }}")
    agree(model, {"v0": [0, 0.4, -0.6, 1.7, -2.5, 200.3, 300.9, -129.2, 40001.0]})


@pytest.mark.parametrize(
    "body",
    [
        "y = Concat<axis=0>(none, x)",
        "y = Concat<axis=0>(none, none)",
        "t = Transpose(none) y = MatMul(t, none)",
        "y = Gemm<transB=1>(x, none)",
        "t = Transpose(none) s = MatMul(x, t) p = Softmax(s) y = MatMul(p, none)",
        "r = Relu(none) y = ReduceSum(r, zero)",
        "y = ReduceMax(none, one)",
        "y = Softmax(none)",
        "y = LayerNormalization(none, gain)",
        "s = Shape(none) y = Reshape<allowzero=1>(none, s)",
        "s = Shape(none) y = ConstantOfShape(s)",
        "s = Shape(none) y = Expand(gain, s)",
        "y = Gather(x, nowhere)",
        "y = Gather<axis=1>(none, one)",
        "i = Unsqueeze(nowhere, one) y = ScatterND(x, i, none)",
        "i = Unsqueeze(nowhere, one) y = GatherND(x, i)",
        "y = Pad(none, pads)",
        "y = Slice(x, one, zero)",
        "y, i = TopK(x, zero)",
        "y, z = Split<axis=1, num_outputs=2>(none)",
        "s = Squeeze(zero) y = CumSum(none, s)",
        "i = ArgMax<axis=1>(none) y = Cast<to=1>(i)",
        "n = Mul(zero, zero) r = Concat<axis=0>(n, one) y = Tile(x, r)",
        "y = Flatten<axis=2>(none)",
    ],
)
def test_tensors_of_no_elements(body):
    text = f"(float[3,4] x, float[n,4] none, int64[m] nowhere) => (float[] y) {{ {body} }}"
    model = parse(text, zero=[0], one=[1], gain=normal(4), pads=[1, 0, 1, 0])
    agree(model, {"x": X, "none": normal(0, 4), "nowhere": np.zeros(0, np.int64)})


def test_a_detector_that_may_find_nothing():
    text = """(float[n,4] boxes, float[n] scores) => (float[k,4] found, float[k] best) {
        b = Greater(scores, half) z = NonZero(b) i = Squeeze(z, zero)
        likely = Gather(boxes, i) s = Gather(scores, i)
        b3 = Unsqueeze(likely, zero) s3 = Unsqueeze(s, first_two)
        kept = NonMaxSuppression(b3, s3, most, half) k = Gather<axis=1>(kept, two)
        found = Gather(likely, k) best = Gather(s, k) }"""
    model = parse(text, half=0.5, zero=[0], first_two=[0, 1], most=[INT64_MAX], two=2)
    corners = np.abs(normal(40, 2))
    boxes = np.hstack([corners, corners + 1])
    agree(model, *({"boxes": boxes, "scores": normal(40) + shift} for shift in (0, -9, 1)))


@pytest.mark.parametrize("opset", [11, 13, 19])
def test_empty_tensors_stand_in_for_the_absent_inputs_of_resize(opset):
    text = """(float[1,1,3,4] x) => (float[] y) {
        y = Resize<mode="linear">(x, nothing, nothing, sizes) }"""
    model = parse(text, opset, nothing=normal(0), sizes=[1, 1, 5, 7])
    agree(model, {"x": normal(1, 1, 3, 4)})


def test_aligned_corners_with_a_scale_that_gives_no_whole_size():
    text = """(float[1,1,5,7] x) => (float[] y) {
        y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, "", by) }"""
    agree(parse(text, 20, by=[1, 1, 0.5, 1.5]), {"x": normal(1, 1, 5, 7)})


@pytest.mark.parametrize(
    "body",
    [
        'y = Clip(x, "", half)',
        'y = Clip(x, half, "")',
        'y = Slice(x, zero, two, "", two)',
        'y = Pad(x, pads, "", zero)',
        'y = ReduceSum(x, "")',
        'y = Gemm<transB=1>(x, x, "")',
        'd, "" = Dropout(x) y, "" = Dropout(d)',
        'n, "", y = LayerNormalization(x, gain, "")',
        's = Unsqueeze(x, zero) "", "", y = LSTM<hidden_size=1>(s, w, r, "", "", "")',
    ],
)
def test_the_empty_name_for_an_input_or_an_output(body):
    weights = {"half": 0.5, "zero": [0], "two": [2], "pads": [1, 2], "gain": normal(4)}
    text = f"(float[3,4] x) => (float[] y) {{ {body} }}"
    agree(parse(text, w=normal(1, 4, 4), r=normal(1, 4, 1), **weights), {"x": X})


@pytest.mark.parametrize("ir_version", [3, 10])
def test_weights_that_are_also_listed_as_inputs(ir_version):
    text = "(float[4] w, float[3,4] x, int64[1] s) => (float[] y) { m=Mul(x, w) y=Reshape(m, s) }"
    model = parse(text, 8, w=normal(4), s=[12])
    model.ir_version = ir_version
    assert [value.name for value in load(model).inputs] == ["x"]
    agree(model, {"x": X})


def test_a_weight_that_is_listed_as_an_input_is_a_default():
    text = "(float[3,4] x, float[4] w) => (float[] y) { n = Neg(w) y = Mul(x, n) }"
    model = parse(text, w=normal(4))
    loaded = load(model)
    for inputs in [{"x": X}] * 3 + [{"x": X, "w": normal(4, seed=1)}, {"x": X}]:
        assert_results(loaded.run(inputs), reference(model, inputs))


def test_outputs_that_are_an_input_a_weight_or_used_again():
    text = """(float[3,4] x, float[2] unused) => (float[3,4] x, float[4] w, int64[2] c,
        float[3,4] y, float[3,4] z, int64[2] s) { y = Add(x, w) z = Relu(y) s = Shape(z) }"""
    agree(parse(text, w=normal(4), c=[5, -6]), {"x": X, "unused": normal(2)})


def test_a_graph_without_nodes():
    agree(parse("(float[3,4] x) => (float[3,4] x) {}"), {"x": X})


def test_nodes_out_of_order():
    text = """(float[3,4] x, bool c) => (float[] y) {
        y = Add(i, a)
        i = If(c) <then_branch = t() => (float[] u) { u = Mul(b, b) },
                   else_branch = e() => (float[] v) { v = Identity(a) }>
        b = Exp(a) a = Mul(x, k) k = Constant<value_float=0.5>() }"""
    agree(parse(text), {"x": X, "c": True}, {"x": X, "c": False})


def test_a_long_chain_in_reverse_order():
    nodes = " ".join(f"v{i + 1} = Neg(v{i})" for i in reversed(range(20001)))
    results = load(parse(f"(float[3,4] v0) => (float[3,4] v20001) {{ {nodes} }}")).run({"v0": X})
    assert_results(results, {"v20001": -X})


TYPED = ["float32", "float16", "float64", "int8", "uint8", "int16", "uint16", "int32", "uint32"]


@pytest.mark.parametrize("size", [5, 3000])
@pytest.mark.parametrize("dtype", [*TYPED, "int64", "uint64", "bool"])
def test_weights_in_the_typed_fields(dtype, size):
    values = np.random.default_rng(0).integers(-100, 100, size) * (np.arange(size) % 3)
    weight = (np.abs(values) if dtype[0] == "u" else values / 2).astype(dtype)
    model = parse("(float[n] x) => (float[n] y) { f = Cast<to=1>(w) y = Add(x, f) }")
    code = helper.np_dtype_to_tensor_dtype(weight.dtype)
    model.graph.initializer.append(helper.make_tensor("w", code, [size], weight))
    agree(model, {"x": normal(size)})


@pytest.mark.parametrize(
    "value",
    ["value_float=1.5", "value_floats=[1.5,2.0,0.0,-1.0]", "value_int=-3", "value_ints=[4]"],
)
def test_each_form_of_a_constant(value):
    text = f"""(float[3,4] x) => (float[] y) {{
        c = Constant<{value}>() f = CastLike(c, x) y = Mul(x, f) }}"""
    agree(parse(text), {"x": X})


def rewritten(model, change):
    """The model's bytes from a writer whose schema has had `change` made to each field."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    schema = descriptor_pb2.FileDescriptorProto()
    model.DESCRIPTOR.file.CopyToProto(schema)
    change(schema)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("onnx.ModelProto"))
    return kind.FromString(model.SerializeToString()).SerializeToString()


def packing(packed):
    def change(schema):
        for field in (field for message in schema.message_type for field in message.field):
            is_number = field.type not in (field.TYPE_STRING, field.TYPE_BYTES, field.TYPE_MESSAGE)
            if field.label == field.LABEL_REPEATED and is_number:
                field.options.packed = packed

    return change


def proto3(schema):
    schema.syntax = "proto3"


@pytest.mark.parametrize("change", [packing(True), packing(False), proto3])
def test_the_habits_of_other_protobuf_writers(change):
    """Each zero here differs from its attribute's default, and a proto3 writer leaves it out."""
    text = """(float[3,4] x) => (float[] y, int64[] i)
        <float[4] w = {1, -2, 3, 0}, int64[3] shape = {-1, 2, 2}, double[2] d = {0.5, 4},
         int32[2] n = {-7, 0}> {
        m = Mul(x, w) l = LeakyRelu<alpha=0.0>(m) s = Softmax<axis=0>(l) r = Reshape(s, shape)
        t = Transpose<perm=[2,0,1]>(r) c = Constant<value_floats=[2.0,3.0]>() u = Mul(t, c)
        zero = Constant<value_int=0>() g = Gather(u, zero) e = Cast<to=1>(d) f = Cast<to=1>(n)
        y = Sum(g, e, f) i = ArgMax<keepdims=0>(x) }"""
    model = parse(text)
    source = rewritten(model, change)
    assert source != model.SerializeToString()
    assert_results(tw.onnx.load(source).run({"x": X}), reference(model, {"x": X}))


def test_fields_in_any_order_and_unknown_ones():
    model = parse("(float[3,4] x) => (float[] y) { y = Softmax<axis=0>(x) }", 11)
    graph_first = onnx.ModelProto(graph=model.graph).SerializeToString()
    rest = onnx.ModelProto(ir_version=7, opset_import=model.opset_import).SerializeToString()
    unknown = b"\xa0\x06\x01" + b"\xaa\x06\x02hi" + b"\xb5\x06abcd" + b"\xb9\x06abcdefgh"
    results = tw.onnx.load(graph_first + unknown + rest).run({"x": X})
    assert_results(results, reference(model, {"x": X}))


def test_the_default_domain_by_its_long_name():
    model = parse("(float[3,4] x) => (float[] y) { y = Softmax<axis=0>(x) }", 11)
    wanted = reference(model, {"x": X})
    model.opset_import[0].domain = model.graph.node[0].domain = "ai.onnx"
    assert_results(load(model).run({"x": X}), wanted)


def test_stale_shapes_of_results_are_passed_over():
    text = """(float[n,4] x) => (float[1,4] y, int64[2] s) <float[1,4] r> {
        r = Relu(x) s = Shape(r) y = Reshape(r, s) }"""
    assert_results(load(parse(text)).run({"x": X}), {"y": X.clip(0), "s": np.array([3, 4])})


@pytest.mark.parametrize("shape", ["-1,-1", "n,n", "?,?", ""])
def test_stated_sizes_that_fix_nothing(shape):
    text = f"""(float[{shape}] x, float[{shape}] z) => (float[{shape}] y) {{
        y = Concat<axis=0>(x, z) }}"""
    agree(parse(text), {"x": X, "z": normal(2, 4)})


def test_names_are_any_text():
    model = parse("(float[3,4] x) => (float[] y) { y = Relu(x) }")
    given, made = "onnx::Relu_0 é", "/layer.0/out:0"
    model.graph.input[0].name = model.graph.node[0].input[0] = given
    model.graph.output[0].name = model.graph.node[0].output[0] = made
    agree(model, {given: X})
