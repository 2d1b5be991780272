"""SmolLM2 in Chromium, from its folder's URL, beside transformers."""

import json
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from command import run
from model_files import download

SCRIPT = Path(__file__).with_name("chat_in_chromium.mjs")
QUESTIONS = ["What is the capital of France?", "And of Italy?", "Which is further south?"]
# A software GPU takes seconds for each token, so the GPU gets little work.
TURNS_AND_TOKENS = {"cpu": (3, 24), "gpu": (2, 4)}


def greedy_turns(questions, max_tokens):
    """Each answer, and the length of its prompt."""
    tokenizer = AutoTokenizer.from_pretrained(download())
    model = AutoModelForCausalLM.from_pretrained(download(), dtype=torch.float32)
    messages = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        )
        length = prompt["input_ids"].shape[1]
        ids = model.generate(**prompt, max_new_tokens=max_tokens, do_sample=False)[0, length:]
        text = tokenizer.decode(ids, skip_special_tokens=True)
        messages.append({"role": "assistant", "content": text})
        yield text, length


@pytest.mark.parametrize("device", TURNS_AND_TOKENS)
def test_a_chat_in_chromium(device, tmp_path):
    count, max_tokens = TURNS_AND_TOKENS[device]
    (tmp_path / "model").symlink_to(download())
    done = run(SCRIPT, tmp_path, device, str(max_tokens), *QUESTIONS[:count], program="node")
    result = json.loads(done.stdout)
    print(result)
    turns = result["turns"]
    want = list(greedy_turns(QUESTIONS[:count], max_tokens))
    assert [(turn["text"], turn["prompt"]) for turn in turns] == want
    assert all(turns[i]["reused"] >= turns[i - 1]["prompt"] for i in range(1, count))
    if device == "gpu":
        assert result["wasmBytes"] < (download() / "model.safetensors").stat().st_size / 3
