"""SmolLM2, by its name on the hub, writes what transformers does."""

import json

import jsonschema
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tenweft as tw
from model_files import MODEL

TURNS = ["What is the capital of France?", "And of Japan? Answer in one sentence.", "Thanks! 🙂"]


@pytest.fixture(scope="module")
def theirs():
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    return model, AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def ours():
    return tw.llm.load(MODEL, device="cpu")


@pytest.mark.parametrize("penalty", [1.0, 1.3])
def test_a_chat_of_several_turns(ours, theirs, penalty):
    model, tokenizer = theirs
    messages, had = [], 0
    for turn in TURNS:
        messages.append({"role": "user", "content": turn})
        inputs = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=True
        )
        prompt = inputs["input_ids"][0].tolist()
        options = {"repetition_penalty": penalty}
        written = model.generate(**inputs, max_new_tokens=30, do_sample=False, **options)
        expected = written[0, len(prompt) :].tolist()
        answer = ours.chat(messages, max_tokens=30, temperature=0, **options)
        assert "".join(answer) == tokenizer.decode(expected, skip_special_tokens=True)
        assert (list(answer.prompt), answer.tokens) == (prompt, expected)
        assert answer.reused_tokens >= had
        had = len(prompt) + len(expected) - 1
        messages.append({"role": "assistant", "content": answer.text})
        print(f"{turn!r}: {answer.text!r}; {answer.reused_tokens} of {len(prompt)} reused")


def test_quantised_while_loading():
    model = tw.llm.load(MODEL, device="cpu", quantize="q8_0")
    assert "Paris" in model.chat(TURNS[0], max_tokens=20).read()


def test_answers_fit_a_schema(ours):
    properties = {
        "city": {"type": "string", "maxLength": 30},
        "population": {"type": "integer", "minimum": 0, "maximum": 10**8},
        "sights": {"type": "array", "items": {"type": "string", "maxLength": 30}, "maxItems": 2},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    schema["additionalProperties"] = False
    question = "Describe the capital of France in JSON, with its city, population and sights."
    cities = []
    for seed in range(10):
        answer = ours.chat(question, schema=schema, temperature=0.7, seed=seed)
        jsonschema.validate(value := json.loads(answer.read()), schema)
        cities.append(value["city"])
        print(answer.text)
    assert cities.count("Paris") > 5
