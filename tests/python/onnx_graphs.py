"""Small ONNX models from ONNX's text form, and their comparison with ONNX Runtime."""

import numpy as np
import onnxruntime

import onnx
import tenweft as tw
from onnx import numpy_helper
from onnx_cases import assert_same

INT64_MAX, INT64_MIN = 2**63 - 1, -(2**63)
LOWEST = np.finfo(np.float32).min


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def as_array(value):
    """Python's floats are float32, as in most models."""
    array = np.asarray(value)
    is_plain = not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if is_plain and array.dtype == np.float64 else array


def parse(text, opset=18, **weights):
    """`text` is a graph from its inputs on, and any local functions."""
    imports = f'"": {opset}, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> main {text}")
    for name, value in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(as_array(value), name))
    return model


def load(model, **options):
    return tw.onnx.load(model.SerializeToString(), **options)


def reference(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(source, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def assert_results(results, wanted, tolerance=1e-5):
    assert list(results) == list(wanted)
    for name, want in wanted.items():
        assert_same(results[name], want, name, tolerance, tolerance)


def with_inputs_as_weights(model, inputs):
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    frozen.graph.ClearField("input")
    frozen.graph.input.extend(value for value in model.graph.input if value.name not in inputs)
    frozen.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in inputs.items())
    return frozen


def on_device(array):
    """A computed tensor, of which the host has no copy; or the array, if none can hold it."""
    if array.dtype.kind in "iu" and (array.astype(np.int32) != array).any():
        return array
    if array.dtype.name in ("int8", "int16", "uint16", "uint64"):
        return array
    tensor = tw.asarray(array)
    return tw.where(tw.asarray(True), tensor, tensor)


def agree(model, *input_sets, tolerance=1e-5):
    """A value may be worked out at load, on the host, on the device or in a recording, so each
    set of inputs comes as arrays (often enough to be recorded), as tensors and as weights."""
    loaded = load(model)
    for values in input_sets or [{}]:
        inputs = {name: as_array(value) for name, value in values.items()}
        wanted = reference(model, inputs)
        tensors = {name: on_device(array) for name, array in inputs.items()}
        for given in (inputs, inputs, inputs, tensors):
            assert_results(loaded.run(given), wanted, tolerance)
        assert_results(load(with_inputs_as_weights(model, inputs)).run({}), wanted, tolerance)
