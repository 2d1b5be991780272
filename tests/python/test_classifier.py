"""The image classifier, beside Pillow and ONNX Runtime."""

import io

import numpy as np
import pytest
from PIL import Image

import tenweft as tw
from onnx_graphs import reference
from tiny_tasks import LABELS, write_classifier

AS_BYTES = {"do_rescale": False, "do_normalize": False}


def noise(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


def opened(folder, config=None, **processor):
    return tw.tasks.image_classifier(write_classifier(folder, config, **processor))


def planes(image):
    return np.moveaxis(np.asarray(image), 2, 0).astype(np.float32)


def assert_same_bytes(got, image):
    """Pillow's weights have 22 bits, so a sum very near a half may round the other way."""
    difference = np.abs(np.asarray(got) - planes(image))
    assert difference.max() <= 1 and difference.mean() < 0.01


@pytest.mark.parametrize("resample", [0, 2, 3])
def test_resizing_is_pillows(resample, tmp_path):
    classifier = opened(tmp_path, size={"height": 24, "width": 32}, resample=resample, **AS_BYTES)
    for shape in [(48, 64), (101, 77), (7, 5), (24, 53)]:
        picture = noise(*shape, 3)
        wanted = Image.fromarray(picture).resize((32, 24), resample)
        assert_same_bytes(classifier.pixels(picture), wanted)


CONVNEXT = {"feature_extractor_type": "ConvNextFeatureExtractor"}
CROPPED = {"image_processor_type": "BitImageProcessorFast", "size": {"shortest_edge": 20}}


@pytest.mark.parametrize(
    ("processor", "size", "box"),
    [
        (CONVNEXT | {"size": 21, "crop_pct": 0.875}, (35, 24), (7, 1, 28, 22)),
        (CONVNEXT | {"size": {"shortest_edge": 384}}, (384, 384), None),
        (CROPPED | {"crop_size": 16}, (29, 20), (6, 2, 22, 18)),
        (CROPPED | {"crop_size": {"height": 23, "width": 9}}, (29, 20), (10, -2, 19, 21)),
        (CROPPED | {"do_center_crop": False}, (29, 20), None),
        ({"do_resize": False}, (61, 41), None),
    ],
)
def test_sizes_and_crops(processor, size, box, tmp_path):
    picture = noise(41, 61, 3)
    wanted = Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC).crop(box)
    assert_same_bytes(opened(tmp_path, **processor, **AS_BYTES).pixels(picture), wanted)


def test_scaling_and_normalising(tmp_path):
    picture, mean = noise(12, 12, 3), np.array([0.1, 0.2, 0.3])
    given = opened(tmp_path, rescale_factor=0.01, image_mean=list(mean), image_std=2)
    wanted = (planes(picture) * 0.01 - mean[:, None, None]) / 2
    np.testing.assert_allclose(given.pixels(picture), wanted, atol=1e-6)
    wanted = planes(picture) / 127.5 - 1
    np.testing.assert_allclose(opened(tmp_path).pixels(picture), wanted, atol=1e-6)


@pytest.mark.parametrize(
    ("problem", "score"),
    [
        (None, lambda x: np.exp(x) / np.exp(x).sum()),
        ("multi_label_classification", lambda x: 1 / (1 + np.exp(-x))),
        ("regression", lambda x: x),
    ],
)
def test_the_likeliest_labels(problem, score, tmp_path):
    classifier, picture = opened(tmp_path, {"problem_type": problem}), noise(12, 12, 3)
    inputs = {"pixel_values": planes(picture)[None] / 127.5 - 1}
    scores = score(reference(tmp_path / "model.onnx", inputs)["logits"][0])
    wanted = [(LABELS[i], pytest.approx(scores[i], abs=1e-5)) for i in np.argsort(-scores)]
    assert classifier.labels == tuple(LABELS)
    assert classifier(picture) == wanted[:5]
    assert classifier(tw.asarray(picture), top_k=100) == wanted


def test_pictures_as_users_have_them(tmp_path):
    classifier, rgba = opened(tmp_path, do_resize=False, **AS_BYTES), noise(6, 9, 4)
    rgb, grey = rgba[..., :3], rgba[..., [0, 0, 0]]
    exif, path = Image.Exif(), tmp_path / "turned.png"
    exif[0x0112] = 6
    Image.fromarray(np.rot90(rgba)).save(path, exif=exif)
    palette = Image.fromarray(rgb).quantize(7)
    for picture, wanted in [
        *((each, rgb) for each in (path, str(path), path.read_bytes(), rgba)),
        (io.BytesIO(path.read_bytes()), rgb),
        *((each, grey) for each in (rgba[..., 0], rgba[..., :2], Image.fromarray(rgba[..., 0]))),
        (palette, palette.convert("RGB")),
    ]:
        np.testing.assert_array_equal(classifier.pixels(picture), planes(wanted))


def test_bad_pictures(tmp_path):
    classifier, path = opened(tmp_path, **CROPPED), tmp_path / "holiday.png"
    with pytest.raises(FileNotFoundError, match="holiday.png"):
        classifier(path)
    Image.fromarray(noise(40, 40, 3)).save(path)
    for content in (path.read_bytes()[:200], b"no picture"):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="cannot read .*holiday.png"):
            classifier(path)
    for array in (noise(3, 8, 8), noise(0, 8, 3), noise(8), np.zeros((8, 8, 3), np.float32)):
        with pytest.raises(ValueError, match="a picture must be u8"):
            classifier(array)
    with pytest.raises(ValueError, match="over 134217728 pixels"):
        classifier(noise(1, 400_000))
    with pytest.raises(ValueError, match="6 logits for 1 labels"):
        opened(tmp_path, {"id2label": {"0": "one"}})(noise(8, 8))


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("image_processor_type", "EfficientNetImageProcessor", NotImplementedError),
        ("resample", 1, NotImplementedError),
        ("crop_pct", 0.9, NotImplementedError),
        ("do_pad", True, NotImplementedError),
        ("do_flip_channel_order", True, NotImplementedError),
        ("size", {"height": 3}, ValueError),
        ("size", 2**14 + 1, ValueError),
        ("image_mean", [0.5, 0.5], ValueError),
        ("image_mean", [0.5] * 4, ValueError),
        ("image_std", 0, ValueError),
    ],
)
def test_what_is_not_applied_is_refused_by_name(key, value, error, tmp_path):
    with pytest.raises(error, match=f"preprocessor_config.json.*{key}"):
        opened(tmp_path, **{key: value})
