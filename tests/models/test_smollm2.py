"""A real model, against tokenizers, transformers and llama.cpp. Each check prints its figures."""

import os
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM

import tenweft as tw
from command import PROBE, run
from model_files import FORMATS, decoded_weights, download, model_file, run_llama_cpp
from reference import transformers_logits
from tokenizer_checks import check_ids, mixed_texts

PROSE = Path(__file__).with_name("prose.txt")
MODES = {"default": (), "fast": ("--fast",)}
RUNS = [(name, mode) for name in FORMATS for mode in MODES if (name, mode) != ("f16", "fast")]
WINDOW = 256

# A software GPU takes seconds for each token, so the GPU gets little work.
PREFILL_AND_STEPS = {"cpu": (40, 8), "gpu": (5, 2)}
PERPLEXITY_DEVICE = os.environ.get("TENWEFT_DEVICE", "cpu")


@cache
def tokenizer():
    return Tokenizer.from_file(str(download() / "tokenizer.json"))


@cache
def prose_ids():
    return np.array(tokenizer().encode(PROSE.read_text(encoding="utf-8")).ids, np.int32)


def probe(folder, work, file_format, ids, *options):
    np.save(folder / "ids.npy", ids)
    files = (model_file(file_format), folder / "ids.npy", folder / "out.npy")
    run(work, *files, *options, program=PROBE)
    return np.load(folder / "out.npy").astype(np.float64)


@cache
def reference_logits(file_format):
    return transformers_logits(file_format, prose_ids()[: sum(PREFILL_AND_STEPS["cpu"])])


@cache
def llama_cpp_perplexity(file_format):
    options = ("-c", WINDOW, "-b", WINDOW, "--device", "none", "--no-warmup")
    output = run_llama_cpp("llama-perplexity", "-m", model_file(file_format), "-f", PROSE, *options)
    assert f"over {len(prose_ids()) // WINDOW} chunks" in output
    return float(re.search(r"Final estimate: PPL = ([\d.]+)", output)[1])


def test_token_ids():
    texts = mixed_texts(20_000, ("<|im_start|>", "<|im_end|>", "<file_sep>"))
    texts.append(PROSE.read_text(encoding="utf-8"))
    check_ids(tw.llm.load_tokenizer(model_file("q4_0")), tokenizer(), texts)


def test_the_converter_keeps_the_weights():
    original = AutoModelForCausalLM.from_pretrained(download(), dtype=torch.float16).state_dict()
    decoded = decoded_weights("f16")
    assert decoded.keys() == original.keys()
    assert all(torch.equal(decoded[name].half(), original[name]) for name in original)


@pytest.mark.parametrize(("file_format", "mode"), RUNS)
@pytest.mark.parametrize("device", PREFILL_AND_STEPS)
def test_logits(tmp_path, file_format, device, mode):
    """The error may be twice what the same roundings cause in transformers."""
    prefill, steps = PREFILL_AND_STEPS[device]
    ids = prose_ids()[: prefill + steps]
    options = ("--prefill", str(prefill), "--context", "64", "--device", device, *MODES[mode])
    ours = probe(tmp_path, "logits", file_format, ids, *options)
    exact, rounded = (reference_logits(file_format)[name][: len(ids)] for name in ("exact", mode))
    assert ours.shape == exact.shape
    error, expected = (np.sqrt(np.mean((logits - exact) ** 2)) for logits in (ours, rounded))
    print(f"RMS error {error:.2g}, {expected:.2g} expected; largest {abs(ours - exact).max():.2g}")
    assert error < 2 * expected


@pytest.mark.parametrize(("file_format", "mode"), RUNS)
def test_perplexity(tmp_path, file_format, mode):
    """llama-perplexity drops what fills no window, and scores the second half of each."""
    windows = prose_ids()[: len(prose_ids()) // WINDOW * WINDOW].reshape(-1, WINDOW)
    options = ("--device", PERPLEXITY_DEVICE, *MODES[mode])
    losses = probe(tmp_path, "losses", file_format, windows, *options)
    ours, expected = np.exp(losses[:, WINDOW // 2 :].mean()), llama_cpp_perplexity(file_format)
    print(f"{ours:.4f} against {expected:.4f}: {ours / expected - 1:+.2%}")
    assert ours == pytest.approx(expected, rel=0.01)


def generate(file_format, prompt, count, *options):
    greedy = ("--prompt", prompt, "-n", str(count), "--temperature", "0", "--context", "64")
    text = run("generate", model_file(file_format), *greedy, *options).stdout
    print(repr(text))
    return text


@pytest.mark.parametrize(("file_format", "mode"), RUNS)
def test_chat_answer(file_format, mode):
    options = ("--chat", "--device", "cpu", *MODES[mode])
    answer = generate(file_format, "What is the capital of France?", 20, *options)
    assert answer.startswith("The capital of France is Paris")


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_completion(device):
    text = generate("q4_k_m", "Monday, Tuesday,", 5, "--device", device)
    assert "Wednesday, Thursday, Friday" in text
