"""Quantised ONNX ops, against ONNX Runtime and the files that its quantiser writes."""

import gc
import itertools

import numpy as np
import pytest
from ml_dtypes import int2, int4, uint2, uint4
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

import onnx
import tenweft as tw
from onnx import helper
from onnx_graphs import load, normal, reference
from onnx_nodes import check, expect, model_of, run, single, sweep

BYTES = [np.uint8, np.int8]
RANGES = {int2: (-2, 2), uint2: (0, 4), int4: (-8, 8), uint4: (0, 16)}


def codes(dtype, *shape, seed=0):
    low, high = RANGES.get(dtype) or (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return np.asarray(np.random.default_rng([seed, *shape]).integers(low, high, shape)).astype(
        dtype
    )


def small(dtype, *shape):
    """Without VNNI, ONNX Runtime saturates the sum of two products of whole bytes."""
    return codes(dtype, *shape) // 2


def scales(*shape, dtype=np.float32):
    return np.asarray(abs(normal(*shape, seed=7)) / 50 + 0.01, dtype)


def near_codes(op, arrays, **options):
    """A number near a tie may round either way."""
    model, inputs = single(op, arrays, **options)
    got, want = np.asarray(load(model).run(inputs)["y0"]), reference(model, inputs)["y0"]
    assert got.shape == want.shape
    assert len(np.unique(want)) > 8
    errors = abs(got.astype(int) - want)
    assert errors.max() <= 1
    assert errors.mean() < 0.01


# Data of over 1024 elements is stored packed.
GRAINS = [
    ((5, 7), (), {}),
    ((3, 15, 37), (15,), {}),
    ((3, 15, 37), (37,), {"axis": -1}),
    ((64, 40), (4, 40), {"axis": 0, "block_size": 16}),
    ((1101, 37), (1101, 3), {"axis": 1, "block_size": 16}),
    ((0, 4), (4,), {}),
]


@pytest.mark.parametrize("dtype", sweep(np.int16, np.uint16, *BYTES, *RANGES))
@pytest.mark.parametrize(("shape", "grain", "attributes"), GRAINS)
def test_quantize_and_dequantize(dtype, shape, grain, attributes):
    step = np.asarray(2.0 ** (codes(np.uint8, *grain) % 3 - 5.0), np.float32)
    for op, x in [("QuantizeLinear", normal(*shape)), ("DequantizeLinear", codes(dtype, *shape))]:
        for zero in (codes(dtype, *grain, seed=1), None):
            arrays, fed = [x, step, zero], [0 if x.dtype == np.float32 else 1]
            model, inputs = single(op, arrays, fed=fed, opset=25, **attributes)
            (want,) = ReferenceEvaluator(model).run(None, inputs)
            got = np.asarray(load(model).run(inputs)["y0"])
            np.testing.assert_array_equal(got, want.astype(np.float32), strict=False)


@pytest.mark.parametrize("shift", sweep(9, -9, 0))
def test_dynamic_quantize(shift):
    check("DynamicQuantizeLinear", [normal(5, 9) + np.float32(shift)], outputs=3)
    check("DynamicQuantizeLinear", [np.zeros(3, np.float32)], outputs=3)


@pytest.mark.parametrize(("a_type", "b_type"), sweep(*itertools.product(BYTES, BYTES)))
@pytest.mark.parametrize("depth", [0, 9, 1500])
def test_matmul_integer_is_exact(a_type, b_type, depth):
    a, b = codes(a_type, 2, 7, depth), codes(b_type, depth, 11)
    a[0, 0], b[:, 0] = np.iinfo(a_type).max, np.iinfo(b_type).max
    lowest = a_type(np.iinfo(a_type).min), b_type(np.iinfo(b_type).min)
    for a_zero, b_zero in [lowest, (codes(a_type, 2, 7, 1), codes(b_type, 11))]:
        want = (a.astype(np.int32) - a_zero) @ (b.astype(np.int32) - b_zero)
        expect(*single("MatMulInteger", [a, b, a_zero, b_zero]), {"y0": want})


@pytest.mark.parametrize("dtype", sweep(*BYTES))
@pytest.mark.parametrize("columns", sweep((), (24,)))
def test_scaled_products(dtype, columns):
    a, b = (codes(np.uint8, 5, 50), scales(), np.uint8(120)), small(dtype, 50, 24)
    step, zero, y = scales(*columns), small(dtype, *columns), (np.float32(0.4), np.uint8(130))
    check(".MatMulIntegerToFloat", [a[0], b, a[1], step, a[2], zero, normal(24)])
    check(".DynamicQuantizeMatMul", [normal(2, 5, 50), b, step, zero, normal(24)])
    near_codes("QLinearMatMul", [*a, b, step, zero, *y])
    bias = codes(np.int16, 24).astype(np.int32)
    near_codes(".QGemm", [*a, b.T, step, zero, bias, *y], transB=1, alpha=0.5)
    check(".QGemm", [a[0].T, *a[1:], b, step, zero], transA=1)


@pytest.mark.parametrize("channels", sweep(4, 80))
@pytest.mark.parametrize("attributes", [{}, {"pads": [1, 0, 2, 1], "strides": [2, 1], "group": 2}])
def test_convolutions(channels, attributes):
    x, depth = codes(np.uint8, 2, channels, 7, 6), channels // attributes.get("group", 1)
    check(
        "ConvInteger",
        [x, codes(np.uint8, 6, depth, 3, 3), np.uint8(3), np.uint8(250)],
        **attributes,
    )
    weight = [small(np.int8, 6, depth, 3, 3), scales(6), np.zeros(6, np.int8)]
    rest = [np.float32(0.5), np.uint8(100), codes(np.int16, 6).astype(np.int32)]
    near_codes("QLinearConv", [x, scales(), np.uint8(120), *weight, *rest], **attributes)


@pytest.mark.parametrize("dtype", sweep(*BYTES))
def test_qlinear_ops(dtype):
    a = [codes(dtype, 4, 6, 5, 5), np.float32(0.0213), dtype(40)]
    b = [codes(dtype, 4, 6, 5, 5, seed=1), np.float32(0.0171), dtype(7)]
    coarse, fine = [np.float32(0.0437), dtype(20)], [np.float32(1 / 256), dtype(3)]
    near_codes(".QLinearAdd", [*a, *b, *coarse])
    near_codes(".QLinearMul", [*a, b[0][0, 0], *b[1:], *coarse])
    near_codes(".QLinearWhere", [normal(4, 6, 5, 5) > 0, *a, *b, *coarse])
    near_codes(".QLinearConcat", [*coarse, *a, *b], axis=-2, fed=[2])
    near_codes(".QLinearSigmoid", [*a, *fine])
    near_codes(".QLinearLeakyRelu", [*a, *coarse], alpha=0.3)
    for last in (0, 1):
        near_codes(
            ".QLinearGlobalAveragePool", [*a, np.float32(0.021), dtype(40)], channels_last=last
        )
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "channels_last": last}
        near_codes(".QLinearAveragePool", [*a, *coarse], **window)
    for version in (12, 13):
        model, inputs = single(".QLinearSoftmax", [*a, fine[0], dtype(np.iinfo(dtype).min)], axis=2)
        model.graph.node[0].attribute.append(helper.make_attribute("opset", version))
        got = np.asarray(load(model).run(inputs)["y0"]).astype(int)
        assert abs(got - reference(model, inputs)["y0"]).max() <= 1


def nbits_weights(bits, block, n, k, zeros, dtype=np.float32):
    """The inputs from B to zero_points, the attributes, and the weights that they stand for."""
    blocks, shifts = -(-k // block), np.arange(0, 8, bits)
    data, step = codes(np.uint8, n, blocks, block * bits // 8), scales(n, blocks, dtype=dtype)
    zero, points = None, 2 ** (bits - 1)
    if zeros == "packed":
        zero = codes(np.uint8, n, -(-blocks * bits // 8))
        points = (zero[..., None] >> shifts & 2**bits - 1).reshape(n, -1, 1)[:, :blocks]
    elif zeros == "float":
        zero = (normal(n, blocks) + points).astype(dtype)
        points = zero[..., None]
    fields = (data[..., None] >> shifts & 2**bits - 1).reshape(n, blocks, block)
    weights = ((fields - points) * step[..., None].astype(float)).reshape(n, -1)[:, :k]
    return [data, step, zero], {"bits": bits, "block_size": block, "N": n, "K": k}, weights


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", sweep(None, "float", "packed"))
@pytest.mark.parametrize(("block", "n", "k"), sweep((16, 9, 40), (32, 37, 96), (128, 16, 200)))
def test_matmul_nbits(bits, zeros, block, n, k):
    arrays, attributes, weights = nbits_weights(bits, block, n, k, zeros)
    for x in (normal(k), normal(2, 9, k), normal(0, k)):
        wanted = {"y0": np.float32(x @ weights.T + normal(n))}
        for fed in ([0], [0, 1, 2]):
            model = single(".MatMulNBits", [x, *arrays, None, normal(n)], fed=fed, **attributes)
            expect(*model, wanted, 2e-6 * 2**bits)
    if zeros != "float" or bits == 4:
        check(".MatMulNBits", [normal(3, k), *arrays], 2e-6 * 2**bits, **attributes)


def test_matmul_nbits_in_halves_and_with_g_idx():
    arrays, attributes, weights = nbits_weights(4, 32, 20, 96, "packed", np.float16)
    x = normal(3, 96).astype(np.float16)
    expect(
        *single(".MatMulNBits", [x, *arrays], **attributes), {"y0": np.float16(x @ weights.T)}, 1e-3
    )
    # Beside g_idx, ONNX Runtime ignores packed zero points.
    arrays, attributes, _ = nbits_weights(4, 32, 20, 96, "float")
    check(".MatMulNBits", [normal(3, 96), *arrays, np.arange(96, dtype=np.int32) % 3], **attributes)


def test_matmul_nbits_has_gradients():
    arrays, attributes, weights = nbits_weights(4, 32, 40, 96, "packed")
    x, step = normal(3, 96), tw.asarray(arrays[1])
    model = load(single(".MatMulNBits", [x, *arrays], **attributes)[0])
    by_x = tw.grad(lambda x: tw.sum(model.run({"x0": x})["y0"]))(tw.asarray(x))
    np.testing.assert_allclose(by_x, np.tile(weights.sum(0), (3, 1)), atol=1e-5)
    # Stored scales are part of the blocks, so they cannot be replaced.
    with pytest.raises(ValueError, match="x2"):
        model.run({"x0": x, "x2": step})
    model = load(single(".MatMulNBits", [x, *arrays], fed=[0, 2], **attributes)[0])
    by_scales = tw.grad(lambda s: tw.sum(model.run({"x0": x, "x2": s})["y0"]))(step)
    want = (weights * x.sum(0)).reshape(40, 3, 32).sum(-1) / arrays[1]
    np.testing.assert_allclose(by_scales, want, atol=1e-3)


def test_nodes_share_repacked_weights():
    arrays, attributes, _ = nbits_weights(4, 32, 64, 64, None)
    weights = {"b": arrays[0], "shape": np.array([64, 32]), "s": arrays[1], "t": arrays[1] * 2}
    sources = [["x", "b", "s"], ["y0", "b", "s"], ["x", "b", "t"], ["rows", "ids", "s"]]
    nodes = [
        helper.make_node("MatMulNBits", names, [f"y{i}"], domain="com.microsoft", **attributes)
        for i, names in enumerate(sources[:3])
    ]
    gather = helper.make_node(
        "GatherBlockQuantized", sources[3], ["y3"], domain="com.microsoft", block_size=32
    )
    inputs = {"x": normal(2, 64), "ids": np.array([5, 63])}
    expect(
        model_of(
            [*nodes, helper.make_node("Reshape", ["b", "shape"], ["rows"]), gather],
            inputs,
            ["y1", "y2", "y3"],
            weights,
        ),
        inputs,
    )


@pytest.mark.parametrize("has_zeros", sweep(False, True))
def test_gather_block_quantized(has_zeros):
    ids = np.array([[3, -1, 0], [39, 7, 3]])
    for dtype, axis in itertools.product((int4, uint4), (0, 1)):
        zero = codes(dtype, 40, 3) if has_zeros else None
        arrays = [codes(dtype, 40, 48), ids, scales(40, 3), zero]
        check(".GatherBlockQuantized", arrays, fed=[1], block_size=16, gather_axis=axis)
    for bits in (4, 8):
        zero = codes(np.uint8, 40, bits // 2) if has_zeros else None
        arrays = [codes(np.uint8, 40, 8 * bits), ids, scales(40, 4), zero]
        check(".GatherBlockQuantized", arrays, fed=[1], block_size=16, bits=bits)


def large_layers(rows, size):
    x, byte_weights = normal(rows, size), codes(np.int8, size, size)
    for bits, block, zeros in [(4, 32, None), (4, 64, "packed"), (8, 32, "packed"), (4, 16, None)]:
        arrays, attributes, _ = nbits_weights(bits, block, size, size, zeros)
        yield single(".MatMulNBits", [x, *arrays], **attributes)
    yield single("MatMulInteger", [codes(np.uint8, rows, size), byte_weights])
    yield single(".DynamicQuantizeMatMul", [x, byte_weights, scales(size), codes(np.int8, size)])
    table = [codes(int4, size, size), np.arange(rows), scales(size, size // 32)]
    yield single(
        ".GatherBlockQuantized", [*table, codes(int4, size, size // 32)], fed=[1], block_size=32
    )
    arrays, _, _ = nbits_weights(4, 32, size, size, "packed")
    table = [arrays[0].reshape(size, -1), np.arange(rows), *arrays[1:]]
    yield single(".GatherBlockQuantized", table, fed=[1], block_size=32)
    for dtype, grain, block in [(np.int8, (size,), 0), (int4, (size // 16, size), 16)]:
        weights = {"q": codes(dtype, size, size), "s": scales(*grain), "z": codes(dtype, *grain)}
        nodes = [
            helper.make_node("DequantizeLinear", list(weights), ["w"], axis=0, block_size=block),
            helper.make_node("MatMul", ["x", "w"], ["y"]),
        ]
        yield model_of(nodes, {"x": x}, ["y"], weights), {"x": x}


@pytest.mark.parametrize("rows", sweep(12, 1))
def test_weights_stay_small(rows):
    size = 512
    for index, (model, inputs) in enumerate(large_layers(rows, size)):
        gc.collect()
        before, loaded = tw.stats()["bytes_live"], load(model)
        loaded.run(inputs)
        tw.reset_stats()
        for _ in range(3):
            np.asarray(next(iter(loaded.run(inputs).values())))
        assert tw.stats()["bytes_peak"] - before < 2 * size * size, index
        del loaded


def network():
    """Its windows are odd, as the mean of an even number of codes is often a tie."""
    weights = {"k": normal(8, 3, 3, 3) / 4, "b": normal(8), "w": normal(8, 200) / 3}
    weights |= {"v": normal(10, 200) / 9, "c": normal(10)}
    text = """<ir_version: 10, opset_import: ["": 21]>
        main (float[N, 3, 9, 9] x) => (float[N, 10] y) {
            a = Conv<pads=[1,1,1,1]>(x, k, b) r = LeakyRelu(a) s = Sigmoid(a) m = Mul(r, s)
            t = Add(m, a) p = AveragePool<kernel_shape=[3,3]>(t) g = GlobalAveragePool(p)
            f = Flatten(g) h = MatMul(f, w) y = Gemm<transB=1>(h, v, c) }"""
    model = onnx.parser.parse_model(text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(a, n) for n, a in weights.items())
    return model


class Samples:
    def __init__(self, inputs):
        self.rest = iter([inputs])

    def get_next(self):
        return next(self.rest, None)


@pytest.mark.parametrize("per_channel", sweep(False, True))
@pytest.mark.parametrize("form", sweep("dynamic", "QOperator", "QDQ"))
def test_files_from_the_quantiser(form, per_channel, tmp_path):
    path, inputs = tmp_path / "model.onnx", {"x": normal(4, 3, 9, 9)}
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(network(), path, **options)
    else:
        options |= {"quant_format": quantization.QuantFormat[form]}
        options |= {"activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(network(), path, Samples(inputs), **options)
    got, want = np.asarray(tw.onnx.load(path).run(inputs)["y"]), reference(str(path), inputs)["y"]
    # A step of the output is 1/255 of its range. Quantising moves the results by more than this.
    assert abs(got - want).max() < 1.01 * np.ptp(want) / 255
    assert abs(got - want).mean() < abs(reference(network(), inputs)["y"] - want).mean() / 4


def test_faults_are_named():
    x = codes(np.uint8, 4, 6)
    with pytest.raises(ValueError, match=r"shape \[5\] does not fit data of shape \[4,6\]"):
        run("DequantizeLinear", [x, scales(5)])
    with pytest.raises(ValueError, match="zero point of uint8 data is int8"):
        run("DequantizeLinear", [x, scales(), np.int8(1)])
    with pytest.raises(ValueError, match="does not fit"):
        run("MatMulInteger", [x, x.T, codes(np.uint8, 1, 6)])
    with pytest.raises(NotImplementedError, match="(?i)float8"):
        run("QuantizeLinear", [normal(3), scales()], output_dtype=onnx.TensorProto.FLOAT8E4M3FN)
    arrays, attributes, _ = nbits_weights(4, 32, 8, 64, None)
    with pytest.raises(ValueError, match="type of B does not suit"):
        run(".MatMulNBits", [normal(64), *arrays], **attributes | {"N": 9})
    for name, value in [("bits", 3), ("block_size", -32), ("weight_prepacked", 1), ("K", 2**62)]:
        with pytest.raises(NotImplementedError, match=name):
            run(".MatMulNBits", [normal(64), *arrays], **attributes | {name: value})
