"""SmolLM2 in Chromium, from its folder's URL, beside transformers."""

import json
import os
from itertools import pairwise
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from command import run
from model_files import download

SCRIPT = Path(__file__).with_name("chat_in_chromium.mjs")
QUESTIONS = ["What is the capital of France?", "And of Italy?", "Which is further south?"]
MAX_TOKENS = 24
# On a software GPU this chat takes many minutes.
DEVICE = os.environ.get("TENWEFT_DEVICE", "cpu")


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


def test_a_chat_in_chromium(tmp_path):
    (tmp_path / "model").symlink_to(download())
    done = run(SCRIPT, tmp_path, DEVICE, str(MAX_TOKENS), *QUESTIONS, program="node")
    turns = json.loads(done.stdout)
    print(turns)
    want = list(greedy_turns(QUESTIONS, MAX_TOKENS))
    assert [(turn["text"], turn["prompt"]) for turn in turns] == want
    assert all(later["reused"] >= earlier["prompt"] for earlier, later in pairwise(turns))
