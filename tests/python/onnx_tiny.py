"""Tiny ONNX files, for the tests of the interfaces."""

import numpy as np

from onnx import TensorProto, helper, numpy_helper

FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64
W = np.array([[1, 2, 3], [-4, 5, -6]], np.float32)
B = np.arange(3, dtype=np.float32)
ROWS = np.array([[1, 0], [1, 1]], np.float32)
LAYER_OF_ROWS = [[1, 3, 5], [0, 8, 0]]


def model_of(nodes, inputs, outputs, **weights):
    """A node is make_node's arguments, and a port is a name, a type and a shape."""
    graph = helper.make_graph(
        [helper.make_node(*node) for node in nodes],
        "tiny",
        [helper.make_tensor_value_info(*port) for port in inputs],
        [helper.make_tensor_value_info(*port) for port in outputs],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def layer(location=None, w=W, b=B):
    """relu(x @ w + b), with `w` as all of the file at `location` if that is given."""
    nodes = [("Gemm", ["x", "w", "b"], ["sum"]), ("Relu", ["sum"], ["y"])]
    ports = [("x", FLOAT, ["rows", len(w)])], [("y", FLOAT, [None, len(b)])]
    model = model_of(nodes, *ports, w=w, b=b)
    helper.set_model_props(model, {"author": "test"})
    if location:
        weight = model.graph.initializer[0]
        weight.ClearField("raw_data")
        weight.data_location = TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location)
    return model.SerializeToString()


def slicer():
    """x[start:end], and its shape."""
    nodes = [("Slice", ["x", "start", "end"], ["y"]), ("Shape", ["y"], ["shape"])]
    inputs = [("x", FLOAT, ["n"]), ("start", INT64, [1]), ("end", INT64, [1])]
    return model_of(nodes, inputs, [("y", FLOAT, None), ("shape", INT64, [1])]).SerializeToString()


def unsupported():
    nodes = [("Weave", ["x"], ["woven"]), ("Knit\x1b", ["woven"], ["y"])]
    return model_of(nodes, [("x", FLOAT, [])], [("y", FLOAT, [])]).SerializeToString()


def put(path, content):
    """Write bytes, or link to a relative path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    (path.symlink_to if isinstance(content, str) else path.write_bytes)(content)
    return path
