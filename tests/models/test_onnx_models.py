"""Whole ONNX models beside ONNX Runtime on the CPU. Each runs at two sizes after one load."""

import numpy as np
import onnxruntime
import pytest

import onnx
import onnx_exports
import tenweft as tw
from onnx_files import exported_file, published_file

TOLERANCE = 2e-4  # of an output's largest value


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    return tw.open_device(request.param)


def reference(source):
    session = onnxruntime.InferenceSession(source)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def assert_close(results, wanted, tolerance=TOLERANCE):
    assert list(results) == list(wanted)
    for name, want in wanted.items():
        assert results[name].shape == want.shape, name
        bound = tolerance * np.abs(want).max()
        np.testing.assert_allclose(np.asarray(results[name]), want, 0, bound, err_msg=name)


def random_inputs(name, **sizes):
    tensors = onnx_exports.random_inputs(onnx_exports.NETWORKS[name], **sizes)
    return {key: tensor.numpy() for key, tensor in tensors.items()}


def two_inputs(name):
    yield random_inputs(name, batch=1, length=9, height=224, width=224)
    yield random_inputs(name, batch=2, length=23, height=97, width=130)


@pytest.mark.parametrize("exporter", onnx_exports.EXPORTERS)
@pytest.mark.parametrize(
    "name", ["resnet-50", "vit", "detr", "whisper-encoder", "whisper-decoder", "bert"]
)
def test_an_export(name, exporter, device):
    path = exported_file(name, exporter)
    model, theirs = tw.onnx.load(path, device=device), reference(path)
    for inputs in two_inputs(name):
        assert_close(model.run(inputs), theirs(inputs))


def next_step(inputs, outputs):
    """The inputs that follow, with the likeliest token and the cache just as it came."""
    mask = np.pad(inputs["attention_mask"], [(0, 0), (0, 1)], constant_values=1)
    step = {
        "input_ids": np.asarray(outputs["logits"])[:, -1:].argmax(-1),
        "attention_mask": mask,
        "position_ids": inputs["position_ids"][:, -1:] + 1,
    }
    cache = (name for name in outputs if name.startswith("present"))
    return step | {name.replace("present", "past"): outputs[name] for name in cache}


@pytest.mark.parametrize("exporter", onnx_exports.EXPORTERS)
def test_gpt2_feeds_on_its_own_cache(exporter, device):
    path = exported_file("gpt2", exporter)
    model, run_theirs = tw.onnx.load(path, device=device), reference(path)
    ours = theirs = random_inputs("gpt2", batch=2, length=6, past=0, total=6)
    for _ in range(5):
        results, wanted = model.run(ours), run_theirs(theirs)
        assert_close(results, wanted)
        ours, theirs = next_step(ours, results), next_step(theirs, wanted)


def test_minilm(device):
    path = published_file("minilm")
    model, theirs = tw.onnx.load(path, device=device), reference(path)
    for inputs in two_inputs("minilm"):
        assert_close(model.run(inputs), theirs(inputs))


def test_minilm_in_half_precision(device):
    path = published_file("minilm")
    model, theirs = tw.onnx.load(path, device=device, dtype=tw.float16), reference(path)
    for inputs in two_inputs("minilm"):
        assert_close(model.run(inputs), theirs(inputs), 1e-2)


def test_quantized_minilm(device):
    """An activation that rounds the other way changes all later ones, so no two runtimes agree
    closely. The measure is the error that quantising itself makes."""
    path = published_file("minilm-quantized")
    model, theirs = tw.onnx.load(path, device=device), reference(path)
    unquantized = reference(published_file("minilm"))
    for inputs in two_inputs("minilm"):
        got, want, exact = (
            np.asarray(run(inputs)["last_hidden_state"]) for run in (model.run, theirs, unquantized)
        )
        assert np.linalg.norm(got - want) < np.linalg.norm(want - exact)
        assert np.linalg.norm(got - exact) < 1.1 * np.linalg.norm(want - exact)


def test_piper_without_noise(device):
    path, rng = published_file("piper"), np.random.default_rng(0)
    model, theirs = tw.onnx.load(path, device=device), reference(path)
    for length in (12, 25):
        inputs = {
            "input": rng.integers(3, 100, (1, length)),
            "input_lengths": np.array([length]),
            "scales": np.array([0, 1, 0], np.float32),
        }
        assert_close(model.run(inputs), theirs(inputs), 1e-3)


KOKORO_INPUTS = {
    "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 0]]),
    "style": np.random.default_rng(2).normal(0, 0.1, (1, 256)).astype(np.float32),
    "speed": np.ones(1, np.float32),
}


def cut_at_the_spectrum(path):
    """The model gives the result of its STFT as `computed`, and goes on from the input `given`."""
    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    for node in model.graph.node:
        node.input[:] = ["given" if name == stft.output[0] else name for name in node.input]
    stft.output[0] = "computed"
    for values, name in ((model.graph.input, "given"), (model.graph.output, "computed")):
        values.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    return model.SerializeToString()


def spectrum_of_kokoro(path):
    model = onnx.load(path)
    (stft,) = (node for node in model.graph.node if node.op_type == "STFT")
    model.graph.output.add(name=stft.output[0])
    return reference(model.SerializeToString())(KOKORO_INPUTS)[stft.output[0]]


def test_kokoro_on_both_sides_of_its_spectrum(device):
    """It takes the phase of bins that hold only rounding errors, so the waveform changes by half
    its size when ONNX Runtime merely stops optimising. Both sides get the same spectrum here."""
    path = published_file("kokoro")
    source, inputs = cut_at_the_spectrum(path), KOKORO_INPUTS | {"given": spectrum_of_kokoro(path)}
    results, wanted = tw.onnx.load(source, device=device).run(inputs), reference(source)(inputs)
    for name, tolerance in (("waveform", 2e-3), ("computed", 2e-2)):  # Sines of up to 6,000
        assert_close({name: results[name]}, {name: wanted[name]}, tolerance)


def test_kokoro_as_published(device):
    path = published_file("kokoro")
    got = np.asarray(tw.onnx.load(path, device=device).run(KOKORO_INPUTS)["waveform"])
    want = reference(path)(KOKORO_INPUTS)["waveform"]
    assert got.shape == want.shape
    loudness = [np.log(wave.reshape(-1, 600).std(axis=1)) for wave in (got, want)]
    assert np.corrcoef(*loudness)[0, 1] > 0.95
