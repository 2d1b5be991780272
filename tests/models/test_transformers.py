"""A tiny random model of each family against transformers, and its GGUF file in llama.cpp."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from model_files import download
from tiny_families import CASES, TOKENS, TOLERANCE, Family, probed, stepwise, worst_error

PREFILL = 13


def expected_of(folder):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    @torch.no_grad()
    def logits(tokens):
        return model(torch.tensor(tokens)[None]).logits[0].numpy()

    return model, stepwise(logits, PREFILL)


@pytest.mark.parametrize("device", ["cpu", "gpu"])
@pytest.mark.parametrize("name", CASES)
def test_logits_are_those_of_transformers(name, device, tmp_path):
    family, saved = Family(name), tmp_path / "saved"
    sources = [family.write_folder(tmp_path)]
    model, expected = expected_of(tmp_path)
    assert worst_error(stepwise(family.logits, PREFILL), expected) < 1e-5
    model.save_pretrained(saved, max_shard_size="200KB")
    shards = ",".join(map(str, sorted(saved.glob("*.safetensors"))))
    sources.append([shards, "--config", saved / "config.json"])
    if family.case.metadata is not None:
        sources.append(family.write_gguf(tmp_path))
    for files in sources:
        logits = probed(tmp_path, files, "--prefill", PREFILL, "--device", device)
        assert worst_error(logits, expected) < TOLERANCE


@pytest.mark.parametrize(
    "scaling",
    [
        {"rope_type": "dynamic", "factor": 2.0},
        {"rope_type": "yarn", "factor": 4.0, "truncate": False, "beta_fast": 4, "beta_slow": 0.5},
        {"rope_type": "yarn", "factor": 4.0, "mscale": 2.0, "mscale_all_dim": 0.5},
        {"rope_type": "yarn", "factor": 4.0, "attention_factor": 0.7},
    ],
    ids=str,
)
def test_other_scalings(scaling, tmp_path):
    family = Family("qwen3")
    family.config["rope_scaling"] = scaling
    files = family.write_folder(tmp_path)
    logits = probed(tmp_path, files, "--prefill", len(TOKENS), "--device", "cpu")
    assert worst_error(logits, expected_of(tmp_path)[1]) < TOLERANCE


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].metadata is not None])
def test_llama_cpp_runs_the_same_files(name, tmp_path):
    (path,) = Family(name).write_gguf(tmp_path)
    program = Path(sys.executable).with_name("llama-bench")
    options = ["-m", path, "-p", "8", "-n", "0", "-r", "1", "-t", "1", "-dev", "none"]
    subprocess.run([program, *options], check=True, capture_output=True)


def test_a_real_folder(tmp_path):
    files = [download() / "model.safetensors", "--config", download() / "config.json"]
    model = AutoModelForCausalLM.from_pretrained(download(), dtype=torch.float32)
    with torch.no_grad():
        expected = model(torch.tensor(TOKENS)[None]).logits[0].numpy()
    logits = probed(tmp_path, files, "--prefill", PREFILL, "--device", "cpu", "--context", 64)
    assert worst_error(logits, expected) < TOLERANCE
    assert np.array_equal(logits.argmax(1), expected.argmax(1))
