"""The node cases that come inside the onnx package, and what it takes to get one right."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from onnx.backend.test.loader import load_model_tests

import onnx
import tenweft as tw
from onnx import TensorProto, numpy_helper

# What a tensor holds in place of a dtype that tensors lack.
STAND_INS = {
    "float64": "float32",
    "int8": "int32",
    "int16": "int32",
    "int64": "int32",
    "uint16": "int32",
    "uint64": "uint32",
}
PLAIN_TYPES = set(range(TensorProto.FLOAT, TensorProto.COMPLEX64)) - {TensorProto.STRING}
RANDOM_OPS = {"Bernoulli", "RandomUniform", "RandomUniformLike"}
REFUSALS = (NotImplementedError, ValueError)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def type_name(code):
    return TensorProto.DataType.Name(code).lower()


@dataclass
class Case:
    name: str
    folder: Path
    model: onnx.ModelProto
    rtol: float
    atol: float

    @property
    def path(self):
        return self.folder / "model.onnx"

    @property
    def ops(self):
        return {node.op_type for node in all_nodes(self.model.graph)}

    @property
    def values(self):
        return [*self.model.graph.input, *self.model.graph.output]

    @property
    def is_plain(self):
        """Whether it has only plain numeric tensors and ops of the default domain."""
        domains = {node.domain for node in all_nodes(self.model.graph)}
        types = {value.type.tensor_type.elem_type for value in self.values}
        return domains <= {"", "ai.onnx"} and types <= PLAIN_TYPES

    def arrays(self, kind):
        """The inputs or the outputs, by name."""
        data = self.folder / "test_data_set_0"
        return {
            value.name: numpy_helper.to_array(onnx.load_tensor(data / f"{kind}_{index}.pb"))
            for index, value in enumerate(getattr(self.model.graph, kind))
        }

    def is_named_in(self, message):
        """Whether a refusal names one of the case's ops, types, inputs or outputs."""
        types = {type_name(value.type.tensor_type.elem_type) for value in self.values}
        kinds = {value.type.WhichOneof("value").removesuffix("_type") for value in self.values}
        names = self.ops | (types | kinds) - {"float", "tensor", "undefined"}
        return any(name.lower() in message.lower() for name in names)


@cache
def cases():
    found = {}
    for test in sorted(load_model_tests(kind="node"), key=lambda test: test.name):
        folder, name = Path(test.model_dir), test.name.removeprefix("test_")
        found[name] = Case(name, folder, onnx.load(folder / "model.onnx"), test.rtol, test.atol)
    return found


def read(tensor, want, name):
    """The tensor's values, once its shape and dtype are known to be those of the array `want`."""
    dtype = STAND_INS.get(want.dtype.name, want.dtype.name)
    assert tensor.shape == want.shape, f"{name} has shape {tensor.shape}, not {want.shape}"
    if not hasattr(tw, dtype):  # a float or an integer of 8 bits or fewer
        return np.asarray(tensor)
    assert tensor.dtype == getattr(tw, dtype), f"{name} is {tensor.dtype}, not {dtype}"
    return np.asarray(tw.astype(tensor, tw.float32) if dtype == "bfloat16" else tensor)


def assert_same(tensor, want, name, rtol, atol):
    got = read(tensor, want, name)
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want, err_msg=name)
    else:
        wide = got.astype(np.float64), want.astype(np.float64)
        np.testing.assert_allclose(*wide, rtol=rtol, atol=atol, err_msg=name)


def check_dropout(inputs, results, wanted):
    """The mask is drawn at random, so each element is either dropped or scaled."""
    (x, ratio, _), (y, *masks) = inputs.values(), (read(results[n], wanted[n], n) for n in wanted)
    kept = masks[0] if masks else y != 0
    np.testing.assert_allclose(y, np.where(kept, x / (1 - ratio), 0), rtol=1e-6)
    assert abs(kept.mean() - (1 - ratio)) < 4 * np.sqrt(ratio * (1 - ratio) / x.size)


def exact_inverse_dft(x):
    """The stored result was worked out in f32, and has 1.9e-7 where the true value is 0."""
    y = np.fft.ifft(x[..., 0].astype(np.float64) + 1j * x[..., 1], axis=1)
    return np.stack([y.real, y.imag], -1)


def check(case, model):
    """Runs the case, and raises AssertionError unless every output is right."""
    inputs, wanted = case.arrays("input"), case.arrays("output")
    if case.name.startswith("dft_inverse"):
        wanted = {"y": exact_inverse_dft(inputs["x"])}
    results = model.run(inputs)
    assert list(results) == list(wanted), f"the outputs are {list(results)}"
    if case.name.startswith("training_dropout") and "zero_ratio" not in case.name:
        return check_dropout(inputs, results, wanted)
    for name, want in wanted.items():
        if case.ops & RANDOM_OPS:
            got = read(results[name], want, name)
            assert np.isin(got, (0, 1)).all(), f"{name} holds more than zeros and ones"
        else:
            assert_same(results[name], want, name, case.rtol, case.atol)
