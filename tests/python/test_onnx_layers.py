"""Layers, vision and signal ops: seeded combinations of attributes, against ONNX Runtime."""

import itertools
import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tenweft as tw
from onnx import helper, numpy_helper
from onnx_graphs import as_array, assert_results, load, normal, reference

SEEDS = range(12)


def single(op, *inputs, outputs=1, opset=21, constants=(), **attributes):
    """A model of one node, and its inputs. None leaves an input or an attribute out."""
    arrays = {f"x{i}": as_array(x) for i, x in enumerate(inputs) if x is not None}
    names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    domain, _, op = op.rpartition(".")
    weights = [numpy_helper.from_array(arrays.pop(f"x{i}"), f"x{i}") for i in constants]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, domain=domain, **attributes)],
        "layer",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in arrays.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        weights,
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), arrays


def by_definition(model, inputs):
    """ONNX's own reference, for what ONNX Runtime lacks."""
    evaluator = ReferenceEvaluator(model)
    return dict(zip(evaluator.output_names, evaluator.run(None, inputs), strict=True))


def check(*args, tolerance=2e-5, oracle=reference, **attributes):
    model, inputs = single(*args, **attributes)
    assert_results(load(model).run(inputs), oracle(model, inputs), tolerance)


def run(*args, **attributes):
    model, inputs = single(*args, **attributes)
    return [np.asarray(y) for y in load(model).run(inputs).values()]


def draws(rng, count, low, high):
    return [rng.randint(low, high) for _ in range(count)]


def windows(rng, axes, taps):
    """Pads are below the taps, and auto_pad has no dilation, as ONNX Runtime needs."""
    attributes = {"strides": draws(rng, axes, 1, 3)}
    if rng.random() < 0.3:
        return attributes | {"auto_pad": rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [rng.randrange(count) for count in taps * 2]
    return attributes | {"pads": pads, "dilations": draws(rng, axes, 1, 2)}


@pytest.mark.parametrize("seed", SEEDS)
def test_conv(seed):
    rng, axes, group = random.Random(seed), 1 + seed % 3, 1 + seed % 2
    taps = draws(rng, axes, 1, 3)
    x, weight = normal(2, 4, *draws(rng, axes, 5, 8)), normal(6, 4 // group, *taps)
    check("Conv", x, weight, rng.choice([None, normal(6)]), group=group, **windows(rng, axes, taps))


@pytest.mark.parametrize("seed", SEEDS)
def test_conv_transpose(seed):
    rng, axes, group = random.Random(seed), 1 + seed % 3, 1 + seed % 2
    taps, sizes = draws(rng, axes, 1, 4), draws(rng, axes, 4, 6)
    attributes = windows(rng, axes, taps) | {"group": group}
    attributes["output_padding"] = [rng.randrange(stride) for stride in attributes["strides"]]
    x, weight, bias = normal(2, 4, *sizes), normal(4, 3, *taps), normal(3 * group)
    check("ConvTranspose", x, weight, bias, **attributes)
    attributes.pop("pads", None)
    shape = [(n - 1) * s + 1 for n, s in zip(sizes, attributes["strides"], strict=True)]
    check("ConvTranspose", x, weight, bias, output_shape=shape, **attributes)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [("Relu", None), ("LeakyRelu", [0.2]), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])],
)
def test_fused_conv(activation, parameters):
    inputs = normal(1, 2, 5, 5), normal(3, 2, 2, 2), normal(3), normal(1, 3, 4, 4)
    check("com.microsoft.FusedConv", *inputs, activation=activation, activation_params=parameters)


@pytest.mark.parametrize("seed", SEEDS)
def test_pools(seed):
    rng, axes = random.Random(seed), 1 + seed % 3
    taps, x = draws(rng, axes, 3, 4), normal(2, 3, *draws(rng, axes, 7, 10))
    attributes = windows(rng, axes, taps) | {"kernel_shape": taps, "ceil_mode": seed // 3 % 2}
    check("MaxPool", x, outputs=2, storage_order=seed % 2, **attributes)
    check("MaxPool", (x > 1).astype(np.uint8), **attributes)
    check("AveragePool", x, count_include_pad=seed % 2, **attributes)
    check("LpPool", x, p=rng.randint(1, 3), **attributes)
    check("GlobalLpPool", x, p=rng.randint(1, 3))


def test_the_indices_of_a_maximum_never_lie_in_the_padding():
    x = np.zeros((1, 2, 3), np.uint8)
    _, places = run("MaxPool", x, outputs=2, kernel_shape=[2], pads=[1, 1])
    assert places.tolist() == [[[0, 0, 1, 2], [3, 3, 4, 5]]]


def test_unpooling_undoes_pooling():
    x, attributes = normal(2, 3, 6, 7), {"kernel_shape": [2, 3], "strides": [2, 2]}
    y, places = run("MaxPool", x, outputs=2, **attributes)
    check("MaxUnpool", y, places.astype(np.int64), x.shape, **attributes)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    x = normal(3, 6, 7)
    check("Pad", x, [1, -2, 3, 2, 1, -1], 1.5, mode=mode)
    check("Pad", x, [2, 0, 1, 3], 1.5, [-1, 1], mode=mode, constants=[1, 2, 3])
    check("Pad", x, [7, 0, 15, 4, 13, 0], mode=mode, oracle=by_definition)


def test_the_constant_of_pad_may_be_computed():
    model, inputs = single("Pad", normal(2, 3), [1, 0, 0, 2], 3.0)
    computed = inputs | {"x2": tw.asarray(inputs["x2"] - 1) + 1}
    assert_results(load(model).run(computed), reference(model, inputs))


def test_norms():
    x, spread = normal(2, 4, 3, 5), abs(normal(4, 3, 5)) + 0.5
    each = [normal(4, 3, 5, seed=seed) for seed in range(3)]
    check("BatchNormalization", x, *each, spread, spatial=0, opset=7)
    check("BatchNormalization", x, *abs(normal(4, 4)), training_mode=1, outputs=3, momentum=0.7)
    check("LayerNormalization", x, normal(5), normal(3, 1), axis=2, outputs=3)
    check("LayerNormalization", x, normal(2, 1, 1, 5), None)
    check("SimplifiedLayerNormalization", x, normal(5), outputs=2, opset=14)
    check("GroupNormalization", x, normal(4), normal(4, seed=1), num_groups=2)
    check("InstanceNormalization", x[..., :1, :1], normal(4), normal(4, seed=1), tolerance=1e-4)
    check("LRN", x, size=3, alpha=0.5, beta=0.6, bias=2.0)
    check("LpNormalization", x * (x > 1), axis=1, p=1)
    check("MeanVarianceNormalization", x, axes=[1, 3])


def test_group_norm_once_had_a_scale_for_each_group():
    x, scale, bias = normal(2, 4, 3), normal(2), normal(2, seed=1)
    (old,) = run("GroupNormalization", x, scale, bias, num_groups=2, opset=18)
    (new,) = run("GroupNormalization", x, scale.repeat(2), bias.repeat(2), num_groups=2)
    np.testing.assert_array_equal(old, new)


def recurrent_inputs(op, directions, steps=8, batch=3, hidden=4):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * hidden
    inputs = [normal(steps, batch, 2), normal(directions, gates, 2)]
    inputs += [normal(directions, gates, hidden) / 2, normal(directions, 2 * gates)]
    inputs += [np.int32([steps, 2, 0][:batch]), normal(directions, batch, hidden)]
    cell = [normal(directions, batch, hidden, seed=1), normal(directions, 3 * hidden)]
    return inputs + cell * (op == "LSTM")


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers(op, direction):
    directions, outputs = 1 + (direction == "bidirectional"), 2 + (op == "LSTM")
    inputs = recurrent_inputs(op, directions)
    attributes = {"hidden_size": 4, "direction": direction, "outputs": outputs}
    check(op, *inputs[:3], **attributes)
    check(op, *inputs, **attributes)
    other = {"RNN": {}, "GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}[op]
    check(op, *inputs, clip=0.8, **other, **attributes)


def test_recurrent_activations_take_their_parameters_in_order():
    check(
        "LSTM",
        *recurrent_inputs("LSTM", 2),
        hidden_size=4,
        direction="bidirectional",
        activations=["HardSigmoid", "Elu", "Softsign", "Sigmoid", "ScaledTanh", "LeakyRelu"],
        activation_alpha=[0.3, 0.9, 1.2, 0.1],
        activation_beta=[0.4, 0.7],
    )


def test_a_recurrent_layer_may_have_its_batch_first():
    inputs, attributes = recurrent_inputs("LSTM", 2), {"direction": "bidirectional", "outputs": 3}
    y, *state = run("LSTM", *inputs, **attributes)
    for i in (0, 5, 6):
        inputs[i] = inputs[i].swapaxes(0, 1).copy()
    wanted = [y.transpose(2, 0, 1, 3), *(part.swapaxes(0, 1) for part in state)]
    for got, want in zip(run("LSTM", *inputs, layout=1, **attributes), wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-6)


TRANSFORMS = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]


@pytest.mark.parametrize("transform", [*TRANSFORMS, "tf_half_pixel_for_nn"])
def test_nearest_resizing(transform):
    rng = random.Random(transform)
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] * 2:
        attributes = {"coordinate_transformation_mode": transform, "nearest_mode": rounding}
        x, sizes = normal(1, 2, *draws(rng, 2, 5, 14)), [1, 2, *draws(rng, 2, 1, 30)]
        scales = [1, 1, rng.choice([0.5, 0.7, 1.2, 3]), rng.choice([0.3, 0.6, 1.5, 2.0])]
        check("Resize", x, None, None, sizes, opset=18, **attributes)
        check("Resize", x, None, scales, opset=18, **attributes)


@pytest.mark.parametrize("transform", [*TRANSFORMS, "half_pixel_symmetric"])
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_blended_resizing(mode, transform):
    x, none = normal(1, 2, 9, 7), normal(0)
    attributes = {"coordinate_transformation_mode": transform, "mode": mode, "opset": 18}
    check(
        "Resize",
        x,
        none,
        [1, 1, 0.6, 1.7],
        cubic_coeff_a=-0.5,
        exclude_outside=mode == "cubic",
        **attributes,
    )
    check("Resize", x, none, none, [1, 2, 13, 1], **attributes | {"opset": 11}, constants=[1, 2])
    check("Resize", x, None, None, [3, 4], axes=[3, 2], antialias=1, **attributes)


def test_a_files_own_scales_align_the_corners_with_the_rounded_size():
    attributes = {"coordinate_transformation_mode": "align_corners", "mode": "linear"}
    check("Resize", normal(1, 2, 9, 7), None, [1, 1, 0.6, 1.5], constants=[2], **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing_a_region(mode):
    roi = [0, 0, -0.21, 1.13, 1, 1, 1.32, 0.1]
    attributes = {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 7.0,
    }
    check("Resize", normal(1, 2, 6, 7), roi, None, [1, 2, 9, 5], mode=mode, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resizing(mode):
    x = normal(1, 2, 6, 7)
    check("Upsample", x, scales=[1.0, 1.0, 2.5, 1.2], mode=mode, opset=7)
    check("Resize", x, [1, 1, 0.6, 1.7], mode=mode, opset=10)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample(padding):
    for mode, corners in itertools.product(["linear", "nearest", "cubic"], [0, 1]):
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        check("GridSample", normal(2, 2, 4, 5), normal(2, 6, 7, 2), **attributes)


ROIS = np.float32([[1, 2, 17, 13], [-5, -4, 6, 30], [8, 8, 8.2, 8.4], [40, 2, 50, 9]])


@pytest.mark.parametrize("transform", ["half_pixel", "output_half_pixel"])
def test_roi_align(transform):
    attributes = {"coordinate_transformation_mode": transform, "spatial_scale": 0.5}
    attributes |= {"output_height": 3, "output_width": 2}
    for mode, ratio in itertools.product(["avg", "max"], [0, 2]):
        inputs = normal(2, 3, 9, 11), ROIS, [1, 0, 1, 0]
        check("RoiAlign", *inputs, mode=mode, sampling_ratio=ratio, **attributes)


def test_max_roi_pool():
    rois = np.hstack([np.float32([[1], [0], [1], [0]]), ROIS])
    check("MaxRoiPool", normal(2, 3, 9, 11), rois, pooled_shape=[3, 2], spatial_scale=0.5)


def test_deform_conv():
    inputs = normal(2, 4, 6, 7), normal(6, 2, 2, 3), normal(2, 24, 3, 6), normal(6)
    attributes = {"strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [2, 1]}
    check("DeformConv", *inputs, normal(2, 12, 3, 6), group=2, offset_group=2, **attributes)


def test_col2im():
    attributes = {"strides": [2, 1], "pads": [1, 0, 0, 1], "dilations": [2, 1]}
    check("Col2Im", normal(2, 12, 18), [6, 7], [2, 3], **attributes)


@pytest.mark.parametrize("least", [None, 0.5, 100.0])
def test_suppression(least):
    boxes, scores = normal(2, 300, 4), normal(2, 3, 300)
    check("NonMaxSuppression", boxes, scores, [2**63 - 1], [0.3], least and [least])
    check(
        "NonMaxSuppression", abs(boxes), scores, [5], [0.1], least and [least], center_point_box=1
    )


def test_a_gradient_reaches_the_boxes_that_are_chosen():
    model, inputs = single("NonMaxSuppression", normal(1, 9, 4), normal(1, 1, 9), [3], [0.3])
    loaded, boxes = load(model), inputs["x0"]

    def total(boxes):
        return tw.sum(tw.take(boxes, loaded.run(inputs | {"x0": boxes})["y0"][:, 2], axis=1))

    chosen = np.flatnonzero(np.asarray(tw.grad(total)(tw.asarray(boxes)))[0, :, 0])
    assert chosen.tolist() == sorted(reference(model, inputs)["y0"][:, 2])


def test_fourier_transforms():
    for parts, inverse, length in itertools.product([1, 2], [0, 1], [None, 5, 12]):
        check("DFT", normal(2, 7, 3, parts), length, 1, inverse=inverse, tolerance=1e-4)
    check("STFT", normal(2, 40, 1), 3, normal(8))
    check("STFT", normal(2, 40), 5, None, 16)
    check("STFT", normal(2, 40, 2), 3, None, 8, onesided=0)


EMPTY = [
    ("Conv", [normal(0, 2, 5), normal(3, 2, 2), normal(3)], {}, (0, 3, 4)),
    ("ConvTranspose", [normal(0, 2, 5), normal(2, 3, 2)], {}, (0, 3, 6)),
    ("MaxPool", [normal(0, 2, 5)], {"kernel_shape": [2], "outputs": 2}, (0, 2, 4)),
    ("AveragePool", [normal(2, 0, 5)], {"kernel_shape": [2], "pads": [1, 0]}, (2, 0, 5)),
    ("Pad", [normal(0, 2), [1, 0, 1, 1]], {}, (2, 3)),
    ("Pad", [normal(0, 2), [0, 1, 0, 1]], {"mode": "reflect"}, (0, 4)),
    ("LayerNormalization", [normal(0, 2), normal(2)], {"outputs": 3}, (0, 2)),
    ("InstanceNormalization", [normal(0, 2, 3), normal(2), normal(2)], {}, (0, 2, 3)),
    ("LSTM", recurrent_inputs("LSTM", 1, steps=0)[:4], {"outputs": 3}, (0, 1, 3, 4)),
    ("GRU", recurrent_inputs("GRU", 1, batch=0), {}, (8, 1, 0, 4)),
    ("Resize", [normal(0, 2, 3), None, [1.0, 1, 2]], {"mode": "linear"}, (0, 2, 6)),
    ("RoiAlign", [normal(1, 2, 3, 3), normal(0, 4), np.int64([])], {}, (0, 2, 1, 1)),
    ("GridSample", [normal(1, 2, 3, 3), normal(1, 0, 4, 2)], {}, (1, 2, 0, 4)),
    ("NonMaxSuppression", [normal(1, 0, 4), normal(1, 2, 0), [3]], {}, (0, 3)),
    ("DepthToSpace", [normal(0, 4, 2, 3)], {"blocksize": 2}, (0, 1, 4, 6)),
    ("STFT", [normal(0, 9, 1), 2, None, 4], {}, (0, 3, 3, 2)),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "shape"), EMPTY)
def test_tensors_of_no_elements(op, inputs, attributes, shape):
    assert run(op, *inputs, **attributes)[0].shape == shape


IMAGE, KERNEL = normal(1, 2, 5, 5), normal(2, 2, 3, 3)
WRONG = [
    ("Conv", [IMAGE, KERNEL], {"strides": [0, 1]}, "strides"),
    ("Conv", [IMAGE, KERNEL], {"pads": [1, 1]}, "pads"),
    ("Conv", [IMAGE, KERNEL], {"pads": [1] * 4, "auto_pad": "VALID"}, "auto_pad"),
    ("Conv", [IMAGE, KERNEL], {"kernel_shape": [2, 2]}, "kernel_shape"),
    ("Conv", [IMAGE, KERNEL], {"group": 2**62}, "group"),
    ("ConvTranspose", [IMAGE, KERNEL], {"output_padding": [1, 0]}, "output_padding"),
    ("MaxPool", [IMAGE], {"kernel_shape": [9, 1]}, "larger"),
    (
        "MaxUnpool",
        [IMAGE, np.zeros((1, 2, 5, 5), int), [1, 2, 7, 7]],
        {"kernel_shape": [2, 2]},
        "output_shape",
    ),
    ("Pad", [IMAGE, [0, 0, -3, 0] * 2], {}, "pads"),
    ("LayerNormalization", [IMAGE, normal(2, 1, 1, 5)], {}, "broadcast"),
    ("LSTM", recurrent_inputs("LSTM", 2), {}, "shape"),
    ("Resize", [IMAGE, None, [1, 1, np.nan, 1]], {}, "scales"),
    (
        "Resize",
        [IMAGE, None, [1, 1, 0.5, 1]],
        {"coordinate_transformation_mode": "align_corners"},
        "align_corners",
    ),
    ("GridSample", [IMAGE[None], normal(1, 1, 1, 1, 3)], {"mode": "cubic"}, "cubic"),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "cause"), WRONG)
def test_what_is_wrong_is_named(op, inputs, attributes, cause):
    with pytest.raises((ValueError, NotImplementedError), match=f"{op}.*{cause}"):
        run(op, *inputs, **attributes)


def test_a_length_past_the_sequence_is_an_error():
    inputs = recurrent_inputs("GRU", 1)
    with pytest.raises(IndexError):
        run("GRU", *inputs[:4], np.int32([1, 9, 2]))


SMOOTH = [
    ("Conv", [IMAGE, KERNEL, normal(2)], {"pads": [1, 0, 0, 2]}),
    ("ConvTranspose", [IMAGE, KERNEL], {"pads": [1, 0, 0, 2], "strides": [2, 2]}),
    ("MaxPool", [IMAGE], {"kernel_shape": [2, 3], "pads": [1, 0, 0, 2]}),
    ("AveragePool", [IMAGE], {"kernel_shape": [2, 3], "pads": [1, 0, 0, 2]}),
    ("LayerNormalization", [IMAGE, normal(5, 1)], {}),
    ("LSTM", recurrent_inputs("LSTM", 2), {"direction": "bidirectional", "hidden_size": 4}),
    ("GRU", recurrent_inputs("GRU", 1), {"hidden_size": 4}),
    ("Resize", [IMAGE, None, None, [1, 2, 7, 3]], {"mode": "cubic"}),
    ("STFT", [normal(1, 20, 1), 3, normal(8)], {}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), SMOOTH)
def test_a_gradient_is_the_slope(op, inputs, attributes):
    model, arrays = single(op, *inputs, **attributes)
    loaded, floats = load(model), [name for name, a in arrays.items() if a.dtype == np.float32]
    weights = normal(*reference(model, arrays)["y0"].shape, seed=2)

    def loss(values):
        return tw.sum(loaded.run(arrays | values)["y0"] * tw.asarray(weights))

    gradients = tw.grad(loss)({name: tw.asarray(arrays[name]) for name in floats})
    for name in floats:
        step = normal(*arrays[name].shape, seed=3) * np.float32(1e-3)
        ahead, behind = (
            reference(model, arrays | {name: arrays[name] + s})["y0"] for s in (step, -step)
        )
        slope = np.sum((ahead - behind) * weights, dtype=np.float64) / 2
        assert np.sum(np.asarray(gradients[name]) * step) == pytest.approx(
            slope, rel=0.01, abs=1e-5
        )
