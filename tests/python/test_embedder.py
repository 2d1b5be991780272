"""The embedder, beside ONNX Runtime on each text alone."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer

import onnx
import tenweft as tw
from onnx_graphs import normal, reference
from tiny_tasks import ENCODER, POSITIONS, WIDTH, WORDS, encoder, write_embedder, write_json

TEXTS = ["Hello, world!", "", "the cat sat on the mat " * 3, "a dog ran", "unknown é\0"]
POOLINGS = {
    "cls": lambda x, places: x[0],
    "max": lambda x, places: x.max(0),
    "mean": lambda x, places: x.mean(0),
    "mean_sqrt_len_tokens": lambda x, places: x.sum(0) / len(x) ** 0.5,
    "weightedmean": lambda x, places: np.average(x, 0, places + 1),
    "lasttoken": lambda x, places: x[-1],
}


@pytest.fixture
def folder(tmp_path):
    return write_embedder(tmp_path / "model")


def add_modules(folder, *kinds, transformer=None, **pooling):
    paths = ["", *(f"{index}_{kind}" for index, kind in enumerate(("Pooling", *kinds), 1))]
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{kind}"}
        for path, kind in zip(paths, ("Transformer", "Pooling", *kinds), strict=True)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "sentence_bert_config.json", transformer or {})
    write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH, **pooling})


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def pooled(folder, texts, modes=("mean",), length=POSITIONS, first=0):
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(length)
    vectors = {}
    for text in set(texts):
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        x = reference(folder / "onnx/model.onnx", inputs)["last_hidden_state"][0]
        places = np.arange(first, len(x))
        vectors[text] = np.concatenate([POOLINGS[mode](x[first:], places) for mode in modes])
    return np.array([vectors[text] for text in texts])


def assert_close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), wanted.astype(np.float32), 1e-5, 1e-5, strict=True)


def test_a_plain_folder_gives_the_normalised_mean(folder):
    embed = tw.tasks.embedder(folder)
    assert (embed.width, embed.max_length, embed.normalizes) == (WIDTH, POSITIONS, True)
    vectors, tokens = embed.embed(iter(TEXTS))
    assert_close(vectors, unit(pooled(folder, TEXTS)))
    assert tokens == 6 + 2 + 20 + 5 + 4
    assert_close(embed(TEXTS[0]), unit(pooled(folder, TEXTS))[0])
    assert_close(embed(TEXTS, dimensions=3), unit(pooled(folder, TEXTS)[:, :3]))
    assert embed([]).shape == (0, WIDTH)


def test_many_batches_keep_the_order_of_the_texts(folder):
    rng = np.random.default_rng(0)
    kinds = [" ".join(rng.choice(WORDS.split(), count)) for count in (1, 2, 19, 41, 44, 45, 70)]
    texts = [kinds[index] for index in rng.integers(len(kinds), size=1500)]
    assert_close(tw.tasks.embedder(folder)(texts), unit(pooled(folder, texts)))


def test_every_pooling_in_both_forms(folder):
    flags = "lasttoken weightedmean_tokens mean_sqrt_len_tokens mean_tokens max_tokens cls_token"
    forms = [
        ({f"pooling_mode_{flag}": True for flag in flags.split()}, list(POOLINGS)),
        ({"pooling_mode": ["max", "cls"], "pooling_mode_mean_tokens": True}, ["max", "cls"]),
        ({"pooling_mode": "lasttoken"}, ["lasttoken"]),
        ({"pooling_mode_cls_token": False}, ["mean"]),
    ]
    for config, modes in forms:
        add_modules(folder, **config)
        embed = tw.tasks.embedder(folder)
        assert (embed.width, embed.normalizes) == (WIDTH * len(modes), False)
        assert_close(embed(TEXTS), pooled(folder, TEXTS, modes))


def test_dense_and_normalize(folder):
    add_modules(folder, "Dense", "Dropout", "Dense", "Normalize")
    first, bias, second = normal(5, WIDTH), normal(5), normal(4, 5)
    write_json(folder / "2_Dense/config.json", {"in_features": WIDTH, "out_features": 5})
    save_file({"linear.weight": first, "linear.bias": bias}, folder / "2_Dense/model.safetensors")
    identity = "torch.nn.modules.linear.Identity"
    write_json(folder / "4_Dense/config.json", {"bias": False, "activation_function": identity})
    save_file({"linear.weight": second}, folder / "4_Dense/model.safetensors")
    wanted = unit(np.tanh(pooled(folder, TEXTS) @ first.T + bias) @ second.T)
    assert_close(tw.tasks.embedder(folder)(TEXTS), wanted)
    save_file({"linear.weight": first}, folder / "4_Dense/model.safetensors")
    with pytest.raises(ValueError, match="a Dense module"):
        tw.tasks.embedder(folder)


def test_prompts(folder):
    prompts = {"query": "query: ", "passage": "the passage: ", "none": ""}
    config = {"prompts": prompts, "default_prompt_name": "query"}
    write_json(folder / "config_sentence_transformers.json", config)
    add_modules(folder, pooling_mode=list(POOLINGS), include_prompt=False)
    embed = tw.tasks.embedder(folder)
    for options, prompt, first in [
        ({}, "query: ", 3),
        ({"prompt_name": "passage"}, "the passage: ", 4),
        ({"prompt_name": "none"}, "", 0),
        ({"prompt": "a "}, "a ", 2),
    ]:
        wanted = pooled(folder, [prompt + text for text in TEXTS], POOLINGS, first=first)
        assert_close(embed(TEXTS, **options), wanted)
    with pytest.raises(ValueError, match="no prompt named .other."):
        embed(TEXTS, prompt_name="other")


def test_length_and_lower_casing(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokenizer["normalizer"]["lowercase"] = False
    write_json(folder / "tokenizer.json", tokenizer)
    texts = ["Up", TEXTS[2]]
    for lowers in (False, True):
        add_modules(folder, transformer={"max_seq_length": 7, "do_lower_case": lowers})
        embed = tw.tasks.embedder(folder)
        assert_close(embed(texts), pooled(folder, ["up" if lowers else "Up", TEXTS[2]], length=7))
    with pytest.raises(ValueError, match="text 1 has 20 tokens, but at most 7 fit"):
        embed(texts, truncate=False)


QUANTIZED = """codes, step, middle = DynamicQuantizeLinear(mixed)
    coarse = DequantizeLinear(codes, step, middle)
    last_hidden_state = Add(x, coarse)"""
GRAPHS = {
    "dynamic quantisation": ENCODER.replace("last_hidden_state = Add(x, mixed)", QUANTIZED),
    "a batch of one": ENCODER.replace("[b, n", "[1, n"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_a_vector_does_not_depend_on_its_neighbours(name, tmp_path):
    folder = write_embedder(tmp_path / "model", encoder(GRAPHS[name]))
    assert_close(tw.tasks.embedder(folder)(TEXTS), unit(pooled(folder, TEXTS)))


def test_a_fixed_length(folder, tmp_path):
    fixed = write_embedder(tmp_path / "fixed", encoder(ENCODER.replace("[b, n", "[b, 10")))
    assert_close(tw.tasks.embedder(fixed)(TEXTS), unit(pooled(folder, TEXTS, length=10)))


@pytest.mark.parametrize(
    ("other_output", "mode"), [("", "cls"), (", float[b, n, width] last_hidden_state", "mean")]
)
def test_a_models_own_pooling_is_the_last_resort(folder, tmp_path, other_output, mode):
    graph = ENCODER.replace(
        "float[b, n, width] last_hidden_state", f"float[b, 8] sentence_embedding{other_output}"
    )
    first = "first = Constant<value_int = 0>()\n"
    ending = f"{first} sentence_embedding = Gather<axis = 1>(last_hidden_state, first) }}"
    own = write_embedder(tmp_path / "own", encoder(graph.replace("}", ending)))
    assert_close(tw.tasks.embedder(own)(TEXTS), unit(pooled(folder, TEXTS, [mode])))


def test_a_variant_at_the_top_with_external_data(folder, tmp_path):
    other = write_embedder(tmp_path / "other", encoder(seed=1))
    onnx.save(encoder(seed=1), folder / "model_x.onnx", save_as_external_data=True)
    config = folder / "config.json"
    config.write_text("\ufeff" + config.read_text(), encoding="utf-8")
    assert_close(tw.tasks.embedder(folder, variant="x")(TEXTS), unit(pooled(other, TEXTS)))
    with pytest.raises(FileNotFoundError, match=r"model'.*no .model_q4\.onnx."):
        tw.tasks.embedder(folder, variant="q4")


@pytest.mark.parametrize(
    ("file", "content", "error", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "median"}, NotImplementedError, "median"),
        ("1_Pooling/config.json", {"include_prompt": 1}, ValueError, "1_Pooling.*include_prompt"),
        ("sentence_bert_config.json", {"query_length": 9}, NotImplementedError, "query_length"),
        ("sentence_bert_config.json", {"max_seq_length": 0}, ValueError, "max_seq_length"),
        ("2_Normalize/config.json", {"module_input_name": "x"}, NotImplementedError, "input_name"),
        ("modules.json", [{"type": "own.Transformer"}], NotImplementedError, "own.Transformer"),
        ("modules.json", [], NotImplementedError, "no Pooling"),
        ("config_sentence_transformers.json", {"default_prompt_name": "q"}, ValueError, "default"),
        ("config.json", "text", ValueError, "config.json"),
    ],
)
def test_what_is_not_applied_is_refused_by_name(folder, file, content, error, message):
    add_modules(folder, "Normalize")
    write_json(folder / file, content)
    with pytest.raises(error, match=message):
        tw.tasks.embedder(folder)


def test_a_module_stays_in_its_folder(folder):
    add_modules(folder)
    modules = folder / "modules.json"
    modules.write_text(modules.read_text().replace("1_Pooling", "../model/1_Pooling"))
    with pytest.raises(ValueError, match="no name in a folder"):
        tw.tasks.embedder(folder)


def test_bad_arguments(folder):
    embed = tw.tasks.embedder(folder)
    with pytest.raises(TypeError, match="texts that are str"):
        embed(["a", 1])
    with pytest.raises(ValueError, match="dimensions"):
        embed(TEXTS, dimensions=WIDTH + 1)
    with pytest.raises(ValueError, match="inside a recording"):
        tw.compile(lambda x: x + embed(TEXTS))(tw.ones(WIDTH))
    with pytest.raises(NotADirectoryError):
        tw.tasks.embedder(folder / "config.json")
