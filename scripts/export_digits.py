"""Trains a small convolutional network on the digits, and writes it as an ONNX file.

    python scripts/export_digits.py examples/data/digits.npy examples/data/digits.onnx

The first 450 rows are held out, for examples/run_onnx.c.
"""

import math
import sys
from collections.abc import Mapping

import numpy as np

import onnx
import tenweft as tw
from onnx import TensorProto, helper, numpy_helper
from tenweft import nn

HELD_OUT = 450
STEPS = 300
LAYERS = {"conv1": (16, 1, 3, 3), "conv2": (32, 16, 3, 3), "output": (10, 32 * 4 * 4)}

Parameters = Mapping[str, tw.Tensor]


def logits(p: Parameters, pixels: tw.Tensor) -> tw.Tensor:
    x = tw.reshape(pixels / 16, (-1, 1, 8, 8))
    x = nn.relu(nn.conv2d(x, p["conv1.weight"], p["conv1.bias"], padding=1))
    x = nn.relu(nn.conv2d(x, p["conv2.weight"], p["conv2.bias"], stride=2, padding=1))
    return nn.linear(tw.reshape(x, (x.shape[0], -1)), p["output.weight"], p["output.bias"])


def train(pixels: tw.Tensor, labels: tw.Tensor) -> Parameters:
    generator = tw.random.Generator(0)
    parameters = {}
    for name, shape in LAYERS.items():
        noise = generator.normal(shape)
        parameters[f"{name}.weight"] = tw.Variable(noise / math.sqrt(math.prod(shape[1:])))
        parameters[f"{name}.bias"] = tw.Variable(tw.zeros(shape[0]))
    optimizer = tw.optim.AdamW(parameters, 0.01)

    def loss(p: Parameters) -> tw.Tensor:
        return nn.cross_entropy(logits(p, pixels), labels, label_smoothing=0.1)

    step = tw.compile(lambda: optimizer.step(tw.grad(loss)(parameters)))
    for _ in range(STEPS):
        step()
    return parameters


def to_onnx(parameters: Parameters) -> onnx.ModelProto:
    """The same network as `logits`, from bytes to probabilities."""
    node, port, pads = helper.make_node, helper.make_tensor_value_info, [1, 1, 1, 1]
    nodes = [
        node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        node("Div", ["floats", "brightest"], ["scaled"]),
        node("Reshape", ["scaled", "image_shape"], ["images"]),
        node("Conv", ["images", "conv1.weight", "conv1.bias"], ["conv1"], pads=pads),
        node("Relu", ["conv1"], ["relu1"]),
        node("Conv", ["relu1", "conv2.weight", "conv2.bias"], ["conv2"], pads=pads, strides=[2, 2]),
        node("Relu", ["conv2"], ["relu2"]),
        node("Flatten", ["relu2"], ["features"]),
        node("Gemm", ["features", "output.weight", "output.bias"], ["logits"], transB=1),
        node("Softmax", ["logits"], ["probabilities"]),
    ]
    arrays = {"brightest": np.array(16, np.float32), "image_shape": np.array([-1, 1, 8, 8])}
    arrays |= {name: np.asarray(value) for name, value in parameters.items()}
    graph = helper.make_graph(
        nodes,
        "digits",
        [port("pixels", TensorProto.UINT8, ["batch", 64])],
        [port("probabilities", TensorProto.FLOAT, ["batch", 10])],
        [numpy_helper.from_array(array, name) for name, array in arrays.items()],
    )
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, producer_name="tenweft", ir_version=8, opset_imports=opsets)


def main(data_path: str, model_path: str) -> None:
    table = tw.asarray(np.load(data_path)[HELD_OUT:])
    model = to_onnx(train(tw.astype(table[:, :64], tw.float32), tw.astype(table[:, 64], tw.int32)))
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, model_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
