"""Models made from nodes and arrays, for ops with too many inputs to write as text."""

import os

import numpy as np

from onnx import helper, numpy_helper
from onnx_graphs import assert_results, load, on_device, reference


def sweep(*values):
    """All on the CPU, and else the last: a software GPU takes seconds to compile each."""
    return values if os.environ.get("TENWEFT_DEVICE") == "cpu" else values[-1:]


def type_of(array):
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def model_of(nodes, inputs, outputs, weights, opset=21):
    """`inputs` and `weights` hold arrays by name. The inputs' sizes are left open."""
    graph = helper.make_graph(
        nodes,
        "main",
        [helper.make_tensor_value_info(n, type_of(a), [None] * a.ndim) for n, a in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def single(op, arrays, *, outputs=1, fed=(0,), opset=21, **attributes):
    """A model of one node, and its inputs: the arrays numbered in `fed`. The rest are weights, and
    None is left out. An op that starts with a dot is ONNX Runtime's."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(arrays)]
    given = {name: np.asarray(array) for name, array in zip(names, arrays, strict=True) if name}
    inputs = {names[i]: given.pop(names[i]) for i in fed if i < len(names) and names[i]}
    results = [f"y{i}" for i in range(outputs)]
    domain = "com.microsoft" if op.startswith(".") else ""
    node = helper.make_node(op.lstrip("."), names, results, domain=domain, **attributes)
    return model_of([node], inputs, results, given, opset), inputs


def run(op, arrays, **options):
    model, inputs = single(op, arrays, **options)
    return [np.asarray(tensor) for tensor in load(model).run(inputs).values()]


def expect(model, inputs, wanted=None, tolerance=2e-5):
    """Often enough to be recorded, then from tensors. ONNX Runtime says what is `wanted`."""
    wanted, loaded = wanted or reference(model, inputs), load(model)
    for given in (inputs, inputs, inputs, {name: on_device(a) for name, a in inputs.items()}):
        assert_results(loaded.run(given), wanted, tolerance)


def check(op, arrays, tolerance=2e-5, **options):
    expect(*single(op, arrays, **options), tolerance=tolerance)
