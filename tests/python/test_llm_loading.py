"""Where a language model comes from: files, shards, folders, bytes and the hub."""

import json
import os
import sys
import types

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import errors

import tenweft as tw
import tiny_vocabulary
from c_program import build, output_of
from command import COMMAND, ROOT, run
from gguf_files import write_split_gguf
from tiny_families import Family
from tiny_model import Model, reciting

IDS = [4, 30, 41]
INDEX = "model.safetensors.index.json"


@pytest.fixture(scope="module")
def tiny():
    return Model(layers=1)


@pytest.fixture(scope="module")
def family():
    return Family("llama 3")


def write_json(path, value):
    path.write_text(json.dumps(value))


def write_folder(family, folder, shards=1):
    family.write_folder(folder, shards=shards)
    tiny_vocabulary.train().save(str(folder / "tokenizer.json"))
    if shards > 1:
        places = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(family.weights)}
        write_json(folder / INDEX, {"metadata": {}, "weight_map": places})
    return folder


def check(model, reference):
    np.testing.assert_allclose(model.logits(IDS), reference.logits(np.array(IDS)), atol=0.03)


def command_error(source):
    return run("generate", source, "--prompt", "a", code=1).stderr


def test_a_file_and_its_bytes(tiny, tmp_path):
    path, progress = tiny.write(tmp_path / "m.gguf"), []
    model = tw.llm.load(path, context_length=32, progress=lambda *both: progress.append(both))
    check(model, tiny)
    assert (model.architecture, model.context_length, model.trained_context_length) == (
        "llama",
        32,
        64,
    )
    assert model.tokenizer.encode("The loom") == tiny.tokenizer.encode("The loom").ids
    assert progress == sorted(progress) and progress[0][0] < progress[-1][0] == progress[-1][1]
    for source in (str(path), path.read_bytes(), memoryview(bytearray(path.read_bytes()))):
        check(tw.llm.load(source), tiny)


def test_any_shard_stands_for_all(tiny, tmp_path):
    shards = write_split_gguf(tmp_path / "m.gguf", tiny.stored, 4, tiny.describe, "llama", True)
    for shard in (shards[0], shards[2]):
        check(tw.llm.load(shard), tiny)
    run("generate", shards[-1], "--prompt", "a", "-n", "1")
    with pytest.raises(ValueError, match="shard 1 of 4"):
        tw.llm.load(shards[0].read_bytes())
    shards[1].unlink()
    with pytest.raises(OSError, match=f"{shards[1].name}.* is missing"):
        tw.llm.load(shards[0])
    assert shards[1].name in command_error(shards[0])


@pytest.mark.parametrize("shards", [1, 3])
def test_a_folder(family, shards, tmp_path):
    config = write_folder(family, tmp_path, shards) / "config.json"
    config.write_bytes(b"\xef\xbb\xbf" + config.read_bytes())
    check(tw.llm.load(tmp_path), family)
    run("generate", tmp_path, "--prompt", "!", "-n", "1")


def test_quantizing(family, tmp_path):
    exact = np.asarray(tw.llm.load(write_folder(family, tmp_path)).logits(IDS))
    fine, coarse = (
        np.linalg.norm(np.asarray(tw.llm.load(tmp_path, quantize=kind).logits(IDS)) - exact)
        for kind in ("q8_0", tw.q4_0)
    )
    assert 0 < 4 * fine < coarse < np.linalg.norm(exact) / 2


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", INDEX, "model-1.safetensors"])
def test_a_missing_file_is_named(family, name, tmp_path):
    (write_folder(family, tmp_path, 2) / name).unlink()
    with pytest.raises(OSError, match=name):
        tw.llm.load(tmp_path)
    assert name in command_error(tmp_path)


@pytest.mark.parametrize("name", ["../model.safetensors", "/model.safetensors", "a\\b", "a\0", ""])
def test_an_index_names_only_files_beside_it(family, name, tmp_path):
    write_json(write_folder(family, tmp_path, 2) / INDEX, {"weight_map": {"x": name}})
    with pytest.raises(ValueError, match="not the name of a file beside it"):
        tw.llm.load(tmp_path)


def test_what_is_no_model(tiny, family, tmp_path):
    whole = tiny.write(tmp_path / "m.gguf").read_bytes()
    for source in (b"", whole[:100], whole[:-100], write_folder(family, tmp_path) / "config.json"):
        with pytest.raises(ValueError):
            tw.llm.load(source)
    with pytest.raises(ValueError, match="a folder with config.json"):
        tw.llm.load(tmp_path / "model.safetensors")
    for path in (tmp_path / "none", "none/such.gguf"):
        with pytest.raises(FileNotFoundError):
            tw.llm.load(path)
    for name, value in [
        ("quantize", "q5_0"),
        ("context_length", 0),
        ("context_length", 65),
        ("revision", "a"),
    ]:
        with pytest.raises(ValueError, match=name.removesuffix("_length")):
            tw.llm.load(tmp_path / "m.gguf", **{name: value})


def test_a_file_that_changes_while_it_loads(tiny, tmp_path):
    path = tiny.write(tmp_path / "m.gguf")
    with pytest.raises(OSError, match="changed"):
        tw.llm.load(path, progress=lambda *_: os.truncate(path, 100))


# ---- What the files say of sampling ----


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"eos_token_id": [5, 6]}, (1, 0, 0, 1, 0)),
        ({"do_sample": True, "top_k": -1, "top_p": None}, (1, 1, 0, 1, 0)),
        ({"temperature": 0.5, "repetition_penalty": 1.5}, (1.5, 0, 0, 1, 0)),
        ({"temperature": 9, "top_k": 20, "min_p": 0.1, "do_sample": True}, (1, 9, 20, 1, 0.1)),
    ],
)
def test_a_folders_defaults(family, config, expected, tmp_path):
    write_json(write_folder(family, tmp_path) / "generation_config.json", config)
    model = tw.llm.load(tmp_path, device="cpu")
    assert model.sampling == expected
    assert set(config.get("eos_token_id", ())) <= set(model.end_tokens)
    given = model.sampling._asdict()
    texts = [model.generate(IDS, max_tokens=9, seed=1, ignore_end=True, **o) for o in ({}, given)]
    assert [p.token for p in texts[0].pieces()] == [p.token for p in texts[1].pieces()]


def test_a_gguf_files_defaults(tmp_path):
    tiny = Model(layers=1)
    tiny.metadata |= {"general.sampling.temp": 0.5, "general.sampling.top_k": 20}
    assert tw.llm.load(tiny.write(tmp_path / "m.gguf")).sampling == (1, 0.5, 20, 1, 0)
    tiny.metadata["general.sampling.top_p"] = 2.0
    with pytest.raises(ValueError, match="general.sampling: top_p"):
        tw.llm.load(tiny.write(tmp_path / "m.gguf"))


# ---- The hub, with a stand-in for its client ----


@pytest.fixture
def asked(tmp_path, monkeypatch):
    """The requests for the repository "some/model", whose files are those of tmp_path."""
    requests = []

    def download(repository, file, revision):
        assert repository == "some/model"
        if not (tmp_path / file).exists():
            raise errors.EntryNotFoundError(file)
        requests.append((file, revision))
        return str(tmp_path / file)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return requests


def test_only_the_files_needed_are_downloaded(family, asked, tmp_path):
    write_folder(family, tmp_path, 2)
    for other in ("consolidated.safetensors", "pytorch_model.bin", "README.md"):
        (tmp_path / other).touch()
    check(tw.llm.load("some/model", revision="v2"), family)
    needed = ["config.json", "tokenizer.json", INDEX, "model-0.safetensors", "model-1.safetensors"]
    assert asked == [(name, "v2") for name in needed]


def test_a_split_file_on_the_hub(tiny, asked, tmp_path):
    (tmp_path / "f16").mkdir()
    shards = write_split_gguf(tmp_path / "f16" / "m.gguf", tiny.stored, 6, tiny.describe, "llama")
    check(tw.llm.load(f"some/model/f16/{shards[0].name}"), tiny)
    assert asked == [(f"f16/{shard.name}", None) for shard in shards]


def test_a_file_is_not_missing_because_the_hub_is_out_of_reach(family, tmp_path, monkeypatch):
    def download(repository, file, revision):
        if (tmp_path / file).exists():
            return str(tmp_path / file)
        raise errors.LocalEntryNotFoundError(file) from cause

    write_folder(family, tmp_path)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    cause = OSError("no answer")
    with pytest.raises(errors.LocalEntryNotFoundError):
        tw.llm.load("some/model")
    cause.response = types.SimpleNamespace(status_code=404)
    tw.llm.load("some/model")
    cause = errors.OfflineModeIsEnabled()
    tw.llm.load("some/model")


def test_without_the_hubs_client(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"tenweft\[hub\]"):
        tw.llm.load("some/model")


# ---- C ----


def test_the_calls_that_only_c_has(tiny, tmp_path):
    output_of(build(ROOT / "tests/python/llm_calls.c", tmp_path), tiny.write(tmp_path / "m.gguf"))


def test_the_example_chats(tmp_path):
    ids = tiny_vocabulary.train().encode("\nloom").ids
    path = reciting([*ids, 2]).write(tmp_path / "m.gguf")
    lines = run(path, "Hi", "Hi", program=COMMAND.parent / "examples" / "chat").stdout.splitlines()
    assert lines[::2] == ["loom", "loom"]
    assert "had 0 of" in lines[1] and "had 0 of" not in lines[3]
