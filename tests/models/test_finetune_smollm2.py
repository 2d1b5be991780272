"""The LoRA example on SmolLM2: a few steps of short rows."""

import re
from pathlib import Path

import numpy as np
import torch
import transformers as hf

import finetune_lora as lora
import tenweft as tw
from tiny_families import TOLERANCE, worst_error


def test_the_held_out_loss_falls_and_the_result_loads(tmp_path, capsys):
    """In capitals, a short text has a style to learn."""
    text = tmp_path / "capitals.txt"
    text.write_text(Path(__file__).with_name("prose.txt").read_text("utf-8").upper(), "utf-8")
    options = ["--steps", "8", "--batch", "2", "--length", "48"]
    args = lora.parse([str(text), str(tmp_path), *options])
    model = lora.finetune(args)
    before, after = map(float, re.findall(r"held-out loss ([\d.]+)", capsys.readouterr().out))
    print(f"held-out loss: {before} to {after}")
    assert after < before - 0.05

    merged = tw.llm.load(tmp_path)
    prompt = merged.chat("What is a loom?", max_tokens=1).prompt
    assert prompt == tw.llm.load(args.model).chat("What is a loom?", max_tokens=1).prompt
    adapted = np.asarray(model.logits(model.adapters, tw.asarray([prompt])))[0]
    theirs = hf.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    with torch.no_grad():
        for logits in (merged.logits(prompt), theirs(torch.tensor([prompt])).logits[0]):
            assert worst_error(np.asarray(logits), adapted) < TOLERANCE
