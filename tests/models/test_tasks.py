"""The embedder and the image classifier, beside sentence-transformers and transformers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import onnx_exports
import tenweft as tw
from command import ROOT, run
from onnx_files import exported_file

MINILM = "Xenova/all-MiniLM-L6-v2"
PROSE = Path(__file__).with_name("prose.txt").read_text("utf-8")
TEXTS = [
    *PROSE.split(". ")[:6],
    *("", " Spaces around ", "Größe, ÉTÉ, naïve", "Где находится вокзал?", "今天天气很好 🙂"),
]


def assert_close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), wanted, atol=1e-4, strict=True)


def test_minilm_from_the_hub():
    theirs = SentenceTransformer(onnx_exports.NETWORKS["minilm"].repository, device="cpu")
    assert_close(tw.tasks.embedder(MINILM)(TEXTS), theirs.encode(TEXTS))


def test_a_quantised_vector_does_not_depend_on_its_neighbours():
    embed = tw.tasks.embedder(MINILM, variant="quantized")
    np.testing.assert_array_equal(embed(TEXTS[:4]), [embed(text) for text in TEXTS[:4]])


def test_multilingual_minilm_with_every_module(tmp_path):
    theirs = SentenceTransformer(onnx_exports.NETWORKS["multilingual"].repository, device="cpu")

    def compare(texts, **options):
        theirs.save(str(tmp_path), create_model_card=False)
        ours = tw.tasks.embedder(tmp_path)
        assert ours.max_length == 128
        assert_close(ours(texts, **options), theirs.encode(texts, **options))

    (tmp_path / "onnx").symlink_to(exported_file("multilingual", "torchscript").parent)
    compare([*TEXTS, PROSE])
    torch.manual_seed(0)
    pooling = modules.Pooling(384, modules.Pooling.POOLING_MODES, include_prompt=False)
    theirs = SentenceTransformer(
        modules=[theirs[0], pooling, modules.Dense(6 * 384, 64), modules.Normalize()],
        prompts={"query": "A question: "},
        device="cpu",
    )
    compare(TEXTS[4:], prompt_name="query")


# ---- Pictures ----


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder, exif = tmp_path_factory.mktemp("pictures"), Image.Exif()
    page = Image.open(ROOT / "docs/page.png").convert("RGB")
    exif[0x0112] = 6
    page.resize((333, 501)).save(folder / "turned.jpg", exif=exif)
    page.convert("L").resize((90, 120)).save(folder / "grey.png")
    page.putalpha(Image.linear_gradient("L").resize(page.size))
    page.save(folder / "transparent.png")
    return sorted(folder.iterdir())


def classifier_folder(name, folder):
    """With the files as they are published."""
    for file in ("config.json", "preprocessor_config.json"):
        shutil.copy(hf.utils.cached_file(onnx_exports.NETWORKS[name].repository, file), folder)
    (folder / "onnx").symlink_to(exported_file(name, "torchscript").parent)
    return folder


def pipeline(name):
    return hf.pipeline("image-classification", onnx_exports.NETWORKS[name].repository, device="cpu")


def assert_same_labels(got, wanted):
    assert got == [{**each, "score": pytest.approx(each["score"], abs=1e-3)} for each in wanted]


@pytest.mark.parametrize("name", ["resnet-50", "vit"])
def test_classifying(name, pictures, tmp_path):
    ours, theirs = tw.tasks.image_classifier(classifier_folder(name, tmp_path)), pipeline(name)
    for path in pictures:
        assert_same_labels([each._asdict() for each in ours(path)], theirs(str(path)))


@pytest.mark.parametrize(
    "family",
    ["ViT", "DeiT", "Beit", "Siglip", "Bit", "CLIP", "MobileNetV1", "MobileNetV2", "ConvNext"],
)
def test_each_processor_by_its_defaults_and_as_it_is_saved(family, pictures, tmp_path):
    theirs = getattr(hf, f"{family}ImageProcessorPil")()
    image = hf.image_utils.load_image(str(pictures[-1]))
    wanted = theirs(image, return_tensors="np").pixel_values[0]
    bare = json.dumps({"image_processor_type": f"{family}ImageProcessor"})
    classifier_folder("resnet-50", tmp_path)
    for config in (bare, theirs.to_json_string()):
        (tmp_path / "preprocessor_config.json").write_text(config)
        difference = np.abs(np.asarray(tw.tasks.image_classifier(tmp_path).pixels(image)) - wanted)
        # A few bytes round the other way: each by 1 / 255, before a deviation of 0.26 or more.
        assert difference.max() < 0.016 and (difference > 1e-5).mean() < 1e-3


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_in_chromium(device, pictures, tmp_path):
    (tmp_path / "resnet").mkdir()
    classifier_folder("resnet-50", tmp_path / "resnet")
    for file in ("config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"):
        (tmp_path / "minilm" / file).parent.mkdir(exist_ok=True)
        (tmp_path / "minilm" / file).symlink_to(hf.utils.cached_file(MINILM, file))
    for path in pictures:
        shutil.copy(path, tmp_path)
    cases = {"texts": TEXTS[4:], "pictures": [path.name for path in pictures]}
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    script = Path(__file__).with_name("tasks_in_chromium.mjs")
    results = json.loads(run(script, tmp_path, device, program="node").stdout)
    theirs = SentenceTransformer(onnx_exports.NETWORKS["minilm"].repository, device="cpu")
    assert_close(np.float32(results["vectors"]), theirs.encode(cases["texts"]).ravel())
    theirs = pipeline("resnet-50")
    for path, labels in zip(pictures, results["labels"], strict=True):
        assert_same_labels(labels, theirs(str(path)))
