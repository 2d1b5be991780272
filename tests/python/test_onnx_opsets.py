"""An op means what it meant in the file's own opset."""

import pytest

from onnx_graphs import agree, normal, parse

WEIGHTS = {
    "scales": [1, 1, 2.5, 1.5],
    "shrink": [1, 1, 0.6, 0.7],
    "none": normal(0),
    "gain": normal(3),
    "bias": normal(3, seed=1),
    "spread": abs(normal(3)) + 0.5,
    "slope": normal(3, 1, 1),
    "kernel": normal(3, 3, 2, 3),
    "one": [1],
    "two": [2],
    "half": 0.5,
}

# The opsets in which a form holds; its first and last are tried.
FORMS = [
    *((7, 12, f"y = {op}(x)") for op in ("Softmax", "LogSoftmax", "Hardmax")),
    *((7, 13, f"y = {op}<axis=2>(x)") for op in ("Softmax", "LogSoftmax", "Hardmax")),
    (11, 13, "y = Softmax<axis=-3>(x)"),
    (7, 9, "y = Slice<starts=[1,-3], ends=[9223372036854775807,-1], axes=[1,3]>(x)"),
    (7, 9, "y = Slice<starts=[0,1], ends=[1,1000]>(x)"),
    (10, 11, "y = Slice(x, one, two, two)"),
    (7, 10, "y = Pad<pads=[0,0,1,2,0,0,2,0], value=1.5>(x)"),
    (7, 10, 'y = Pad<pads=[0,0,1,2,0,0,2,0], mode="reflect">(x)'),
    (7, 10, 'y = Pad<pads=[0,0,-1,2,0,0,2,-2], mode="edge">(x)'),
    (7, 10, "y = Clip<min=-0.5, max=0.25>(x)"),
    (7, 10, "y = Clip<max=0.25>(x)"),
    (11, 12, "y = Clip(x, half)"),
    (7, 12, "u = Unsqueeze<axes=[5,0]>(x) y = Squeeze<axes=[0]>(u)"),
    (11, 12, "u = Unsqueeze<axes=[-1,1]>(x) y = Squeeze(u)"),
    (7, 12, "y = ReduceSum<axes=[1,3], keepdims=0>(x)"),
    *(
        (7, 17, f"a = Abs(x) y = Reduce{kind}<axes=[0,2]>(a)")
        for kind in ("Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare")
    ),
    (7, 17, "y = ReduceMean(x)"),
    (7, 12, "z, y = Split<axis=3, split=[2,3]>(x)"),
    (7, 17, "z, y = Split<axis=2>(x)"),
    (7, 9, "y, i = TopK<k=2, axis=2>(x)"),
    (10, 11, "y, i = TopK(x, two)"),
    (7, 8, "y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)"),
    (7, 8, 'y = Upsample<scales=[1.0,1.0,2.5,1.5], mode="linear">(x)'),
    (9, 9, "y = Upsample(x, scales)"),
    (9, 9, 'y = Upsample<mode="linear">(x, scales)'),
    *((10, 10, f"y = Resize(x, {scales})") for scales in ("scales", "shrink")),
    *((10, 10, f'y = Resize<mode="linear">(x, {scales})') for scales in ("scales", "shrink")),
    (11, 13, "y = Resize(x, none, shrink)"),
    (11, 12, 'y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn">(x, none, scales)'),
    (7, 11, "y = Dropout<ratio=0.3>(x)"),
    (7, 8, "y = BatchNormalization<spatial=1, momentum=0.8>(x, gain, bias, bias, spread)"),
    (9, 15, "y = BatchNormalization<epsilon=0.1>(x, gain, bias, bias, spread)"),
    (7, 16, "y = PRelu(x, slope)"),
    (7, 13, "f = Flatten<axis=2>(x) s = ReduceMax(x) c = Flatten(s) y = Gemm<transB=1>(f, f, c)"),
    (7, 19, "y = AveragePool<kernel_shape=[2,3], pads=[1,1,0,1], count_include_pad=1>(x)"),
    (10, 19, "y = AveragePool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(x)"),
    (7, 12, 'y = MaxPool<kernel_shape=[2,2], strides=[2,2], auto_pad="SAME_LOWER">(x)'),
    (7, 18, "y = LpPool<kernel_shape=[2,2], p=3>(x)"),
    (7, 11, 'y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, kernel)'),
    (7, 11, "y = ConvTranspose<strides=[2,2], pads=[0,1,1,0], output_padding=[1,0]>(x, kernel)"),
    (11, 11, 'y = ConvTranspose<strides=[2,2], auto_pad="SAME_UPPER">(x, kernel)'),
    (9, 10, "i = ArgMax<axis=1>(x) m = ReduceMin<axes=[1]>(x) y = Scatter<axis=1>(x, i, m)"),
    (8, 13, "y = Max(x, slope, half)"),
]


@pytest.mark.parametrize(
    ("opset", "body"), [(opset, body) for *opsets, body in FORMS for opset in sorted(set(opsets))]
)
def test_an_older_form(opset, body):
    model = parse(f"(float[2,3,4,5] x) => (float[] y) {{ {body} }}", opset, **WEIGHTS)
    agree(model, {"x": normal(2, 3, 4, 5)})
