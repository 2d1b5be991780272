"""Answers under a JSON schema. The models are random, so only the mask can make them fit."""

import json

import jsonschema
import pytest

import tenweft as tw
import tiny_vocabulary
from test_tokenizer import vocabulary_of
from test_tokenizer_json import build
from tiny_model import Model, reciting

THINKING = (*tiny_vocabulary.CHATML, "<think>", "</think>")
SCHEMA = {
    "type": "object",
    "properties": {
        "näme": {"type": "string", "minLength": 2, "maxLength": 6},
        "year": {"type": "integer", "minimum": 1700, "maximum": 1900},
        "yarns": {"type": "array", "items": {"$ref": "#/$defs/yarn"}, "maxItems": 2},
        "code": {"type": "string", "pattern": "^[A-C]{2}[0-9]$"},
    },
    "required": ["näme", "year", "yarns"],
    "additionalProperties": False,
    "$defs": {"yarn": {"enum": ["silk 🧵", "<|im_end|>", "<think>", None]}},
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    tiny = Model(layers=1, tied=False, context=256, control=THINKING)
    return tw.llm.load(tiny.write(tmp_path_factory.mktemp("m") / "m.gguf"))


def test_answers_fit(model):
    options = {"schema": SCHEMA, "temperature": 2, "format": "qwen3", "thinking": False}
    answers = [model.chat("A loom", seed=seed, **options) for seed in range(20)]
    for answer in answers:
        jsonschema.validate(json.loads(answer.read()), SCHEMA)
        assert answer.finish_reason == "end"
    assert len({answer.text for answer in answers}) == 20


def test_sentencepiece_which_puts_a_space_before_a_text(tmp_path, monkeypatch):
    pieces = build("fallback")
    monkeypatch.setattr(tiny_vocabulary, "train", lambda *_, **__: pieces)
    scores = [-float(place) for place in range(pieces.get_vocab_size())]
    values = vocabulary_of(pieces, "llama", scores=scores, pre=None, merges=None)
    tiny = Model(layers=1, tied=False, context=256, token_metadata=values)
    model = tw.llm.load(tiny.write(tmp_path / "m.gguf"))
    for seed in range(5):
        answer = model.chat("A loom", schema=SCHEMA, temperature=2, seed=seed, format="llama2")
        jsonschema.validate(json.loads(answer.read()), SCHEMA)


def test_the_length_limit_still_ends_it(model):
    answer = model.chat("A loom", schema=SCHEMA, max_tokens=4)
    assert answer.read().lstrip().startswith('{"') and answer.finish_reason == "length"


@pytest.mark.parametrize("format", ["qwen3", "qwen3-thinking"])
def test_reasoning_is_free_and_the_answer_is_not(tmp_path, format):
    """Left alone, it thinks "xy" and says "z". One format opens the reasoning itself."""
    words = ["Ċ", "<think>"][: 2 if format == "qwen3" else 1] + ["x", "y", "</think>", "z"]
    script = list(map(tiny_vocabulary.train("smollm", control=THINKING).token_to_id, words))
    model = tw.llm.load(reciting(script, control=THINKING).write(tmp_path / "m.gguf"))
    answer = model.chat("A loom", schema={"const": [1]}, format=format)
    assert (json.loads(answer.read()), answer.reasoning) == ([1], "xy")


def test_the_limits(model):
    def chain(links):
        steps = {str(i): {"$ref": f"#/$defs/{i + 1}"} for i in range(links)}
        return {"$ref": "#/$defs/0", "$defs": steps | {str(links): {"const": 7}}}

    def nest(levels):
        return {"items": nest(levels - 1)} if levels > 1 else {}

    assert (
        json.loads(model.chat("A loom", schema=chain(998), thinking=False, format="qwen3").read())
        == 7
    )
    model.chat("A loom", schema=nest(127))
    for schema, message in ((chain(999), "over 1000"), (nest(128), "recursion limit")):
        with pytest.raises(ValueError, match=message):
            model.chat("A loom", schema=schema)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"schema": "{}"}, TypeError, "as a dict"),
        ({"schema": {"type": "loom"}}, ValueError, "loom"),
        ({"schema": {"const": float("nan")}}, ValueError, "not JSON"),
        ({"schema": {"type": "integer", "minimum": 2, "maximum": 1}}, ValueError, "minimum"),
        ({"schema": {"uniqueItems": True, "x-guidance": {"lenient": True}}}, ValueError, "unique"),
        ({"schema": {"oneOf": [{"type": "integer"}, {}]}}, ValueError, "oneOf .* not supported$"),
        ({"schema": {}, "stop": "}"}, ValueError, "stop cannot"),
        ({"schema": {}, "ignore_end": True}, ValueError, "ignore_end cannot"),
        ({"schema": {}, "allow": lambda _: None}, ValueError, "allow cannot"),
    ],
)
def test_refusals_come_at_the_call(model, options, error, message):
    with pytest.raises(error, match=message):
        model.chat("A loom", **options)
