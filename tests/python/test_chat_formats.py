"""The built-in chat formats against Jinja, which runs their templates as transformers does."""

import datetime
import json
import random

import gguf
import jinja2
import numpy as np
import pytest
from safetensors.numpy import save_file

import tenweft as tw
import tiny_vocabulary
from chat_templates import BOS, TEMPLATES, chatml, llama3
from tiny_model import Model, reciting

MARKERS = (
    *("<s>", "</s>", "<|im_start|>", "<|im_end|>", "<|im_sep|>", "<|end|>", "<|eot_id|>"),
    *("<|system|>", "<|user|>", "<|assistant|>", "<|start_header_id|>", "<|end_header_id|>"),
    *("<｜User｜>", "<｜Assistant｜>", "<｜end▁of▁sentence｜>", "<start_of_turn>", "<end_of_turn>"),
    *("[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]", "<think>", "</think>"),
)
FRAGMENTS = ("the loom", "é", " ", "\n", "\n\n", "\t", "\u3000", "/think", "/no_think")
TODAY = datetime.date(2025, 3, 5)
TOKENIZER = tiny_vocabulary.train(control=MARKERS)
BY_NAME = dict(reversed(TEMPLATES))


def refuse(message):
    raise jinja2.TemplateError(message)


JINJA = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
JINJA.globals.update(raise_exception=refuse, strftime_now=TODAY.strftime)
JINJA.globals.update(bos_token="<s>", eos_token="</s>", add_generation_prompt=True)


@pytest.fixture
def load(tmp_path):
    def load(template, script=None, **tokens):
        tokens = {"bos_token_id": 0, "eos_token_id": 1} | tokens
        options = {"control": MARKERS, "token_metadata": tokens, "context": 2048}
        model = reciting(script, **options) if script else Model(layers=1, hidden=32, **options)
        if template:
            model.metadata["tokenizer.chat_template"] = template
        return tw.llm.load(model.write(tmp_path / "m.gguf"), device="cpu")

    return load


def prompt(model, messages, **options):
    return list(model.chat(messages, date=TODAY, **options).prompt)


def conversations(count):
    """Seeded, with a system message or not, in turn. Answers may hold reasoning."""
    rng = random.Random(0)
    for _ in range(count):
        roles = ["system"] * rng.randrange(2) + (["user", "assistant"] * 3)[: rng.randrange(1, 6)]
        texts = ["".join(rng.choices(FRAGMENTS, k=rng.randrange(5))) for _ in roles]
        yield [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


@pytest.mark.parametrize(("name", "template"), TEMPLATES, ids=[name for name, _ in TEMPLATES])
def test_the_templates_ids(name, template, load):
    model, oracle = load(template), JINJA.from_string(template)
    assert model.chat_format == name
    reasons, switches = "think>" in template, "enable_thinking" in template
    for number, messages in enumerate(conversations(40)):
        for message in messages:
            if reasons and message["role"] == "assistant" and number % 3:
                message["content"] = f"<think>\n{'why' * (number % 2)}\n</think>\n\n{number}"
        if number % 8 == 0:
            messages[0]["content"] += "/system_override"
        thinking = not switches or number % 4 < 2
        try:
            text = oracle.render(messages=messages, enable_thinking=thinking)
        except jinja2.TemplateError:
            with pytest.raises(ValueError, match="has no system messages"):
                prompt(model, messages)
        else:
            assert prompt(model, messages, thinking=thinking) == TOKENIZER.encode(text).ids, text


@pytest.mark.parametrize("name", ["qwen3", "llama3.2", "smollm3", "deepseek-r1", "phi3.5"])
def test_later_system_messages(name, load):
    roles = ["system", "user", "system", "user"]
    messages = [{"role": role, "content": f" {index} "} for index, role in enumerate(roles)]
    text = JINJA.from_string(BY_NAME[name]).render(messages=messages)
    assert prompt(load(BY_NAME[name]), messages) == TOKENIZER.encode(text).ids


def test_a_named_format_wins(load):
    model = load("{{ messages }}")
    assert model.chat_format is None
    messages = [{"role": "user", "content": " Hi\n"}]
    for name in ("qwen3", "llama2", "llama3", "llama3.2", "gemma3", "mistral-v3", "phi3", "zephyr"):
        text = JINJA.from_string(BY_NAME[name]).render(messages=messages)
        assert prompt(model, messages, format=name) == TOKENIZER.encode(text).ids
    with pytest.raises(ValueError, match="no chat format 'alpaca'.*chatml, smollm2"):
        model.chat("Hi", format="alpaca")


def test_layout_makes_no_difference(load):
    template = """{# A comment. #}
{% for turn in messages %}
    {% if loop.index0 == 0 and not turn.get("role") == "system" %}
<|im_start|>system
Weave \u00e9.<|im_end|>
    {% endif %}
    {% if tools %}{{ tools | tojson }}{% endif %}
<|im_start|>{{ turn["role"] ~ "\\n" }}
    {{- turn['content'] -}}  <|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""
    expected = prompt(load(chatml("Weave é.")), "Hi")
    assert (
        TOKENIZER.encode(
            JINJA.from_string(template).render(messages=[{"role": "user", "content": "Hi"}])
        ).ids
        == expected
    )
    assert prompt(load(template), "Hi") == expected
    assert prompt(load(template.replace("\n", "\r\n")), "Hi") == expected


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("chatml", r"<|im_end|>\n", "<|im_end|>"),
        ("chatml", "m.content", "m.content|upper"),
        ("chatml", "m.role", "m.name"),
        ("chatml", "in messages", "in messages[-2:]"),
        ("chatml", "in messages", "in messages if m.role != 'system'"),
        ("chatml", r"assistant\n", r"assistant\n<think>\n"),
        ("chatml", "add_generation_prompt", "false"),
        ("chatml", "{% for", "{% set messages = messages[1:] %}{% for"),
        ("chatml", "{% for", "{% macro f() %}{% endmacro %}{% for"),
        ("chatml", "{% endfor %}", ""),
        ("qwen2", "== 'system'", "== 'user'"),
        ("qwen2", "'You are", "date + 'You are"),
        ("qwen3", "[-1]", "[1]"),
        ("qwen3", "m.role == 'user' and", "m.role == 'assistant' and"),
        ("llama3.2", "December 2023", "December 2024"),
        ("mistral-v3", "loop.last", "loop.first"),
        ("gemma3", "'model'", "'assistant'"),
    ],
)
def test_a_template_that_only_resembles_one_is_refused(name, old, new, load):
    assert old in BY_NAME[name]
    model = load(BY_NAME[name].replace(old, new))
    with pytest.raises(NotImplementedError, match="the model's chat template .* formats: chatml"):
        model.chat("Hi")
    assert model.generate("Hi").prompt


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (chatml().replace("m.content", "m.content|lower"), "no known format: it has '<|im_start|>"),
        (BY_NAME["qwen3"] + "!", "resembles qwen3"),
        (" " * 2**18 + chatml(), "over 262144 bytes"),
        ("{% if a %}" * 33, "nested too deeply"),
        ("{{" + "(" * 33, "cannot be read at byte 34"),
        ("{% if a %}b{% endif %}c" * 100, "prints more than"),
    ],
    ids=range(6),
)
def test_a_refusal_says_why(template, message, load):
    with pytest.raises(NotImplementedError) as caught:
        load(template).chat("Hi")
    assert message in str(caught.value)


def test_roles_are_checked(load):
    model = load(BY_NAME["gemma3"])
    for roles, message in (
        (["user", "user"], "message 1 must be the assistant's"),
        (["system", "assistant"], "message 1 must be the user's"),
        (["system"], "needs a user's message"),
        (["tool"], "the role 'tool'"),
    ):
        with pytest.raises(ValueError, match=message):
            model.chat([{"role": role, "content": "Hi"} for role in roles])


def test_with_no_template_the_vocabulary_decides(tmp_path):
    def load(control):
        return tw.llm.load(Model(layers=1, control=control).write(tmp_path / "m"), device="cpu")

    assert load(tiny_vocabulary.CHATML).chat_format == "chatml"
    assert load(tiny_vocabulary.LLAMA_3).chat_format == "llama3"
    model = load(("<a>", "<b>", "<c>"))
    with pytest.raises(NotImplementedError, match="no chat template"):
        model.chat("Hi")
    with pytest.raises(ValueError, match="gemma3 needs the token"):
        model.chat("Hi", format="gemma3")


@pytest.mark.parametrize("kind", ["CONTROL", "USER_DEFINED", "NORMAL"])
def test_a_formats_token_is_one_token_and_no_message_spells_it(kind, load):
    kinds = [int(gguf.TokenType[kind])] * len(MARKERS) + [1] * (512 - len(MARKERS))
    model = load(None, token_type=kinds)

    def markers(name, text):
        messages = [{"role": role, "content": text} for role in ("user", "assistant", "user")]
        messages[1]["content"] = text.replace("think>", "")
        return [token for token in prompt(model, messages, format=name) if token < len(MARKERS)]

    for name in BY_NAME.keys() - {"llama3.1", "qwen2"}:
        usual = markers(name, "Hi")
        assert usual and markers(name, "".join(MARKERS)) == usual, name
    assert markers("chatml", "Hi") == [2, 3, 2, 3, 2, 3, 2]


# ---- Reasoning, and the end of a text ----


def ids(*tokens):
    return [TOKENIZER.token_to_id(token) for token in tokens]


@pytest.mark.parametrize(
    ("name", "thinking", "script", "reasoning", "answer"),
    [
        ("qwen3", True, "Ċ <think> Ġ a < b ĉ </think> c", "a<b", "c"),
        ("qwen3", True, "Ċ Ġ < t c", "", " <tc"),
        ("qwen3", True, "Ċ <think> a < /", "a</", ""),
        ("deepseek-r1", True, "Ċ a b </think> c", "ab", "c"),
        ("deepseek-r1", False, "Ċ a b", "", "ab"),
    ],
)
def test_reasoning_comes_apart(name, thinking, script, reasoning, answer, load):
    last = prompt(load(None), "Hi", format=name, thinking=thinking)[-1]
    model = load(None, script=[last, *ids(*script.split()[1:], "</s>")])
    stream = model.chat("Hi", format=name, thinking=thinking)
    assert (stream.read(), stream.reasoning, stream.finish_reason) == (answer, reasoning, "end")


def test_thinking_is_turned_off_where_the_template_has_no_switch(load):
    tokens = prompt(load(BY_NAME["qwen3-thinking"]), "Hi", thinking=False)
    assert TOKENIZER.decode(tokens, False).endswith("assistant\n<think>\n\n</think>\n\n")


@pytest.mark.parametrize("end", ["</s>", "<end_of_turn>", "<|end|>", "<｜end▁of▁sentence｜>", "z"])
def test_any_end_token_ends_the_text(end, load):
    tokens = {"eos_token_id": 3, "fim_sep_token_id": ids("z")[0]}
    stream = load(None, script=ids("Q", "a", end, "b"), **tokens).generate("Q", max_tokens=4)
    assert (stream.read(), stream.finish_reason) == ("a", "end")


# ---- Folders ----


def load_folder(folder, files):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 1}
    config = {"model_type": "llama", "vocab_size": 512, "num_hidden_layers": 1, **sizes}
    parts = ["self_attn." + part for part in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]
    norms = ["layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"]
    shapes = {f"layers.0.{part}_proj": (32, 32) for part in parts} | dict.fromkeys(norms, 32)
    shapes["embed_tokens"] = (512, 32)
    weights = {f"model.{name}.weight": np.ones(shape, "f4") for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    TOKENIZER.save(str(folder / "tokenizer.json"))
    config |= {"tie_word_embeddings": True, "max_position_embeddings": 256, "eos_token_id": 40}
    for name, value in ({"config.json": config} | files).items():
        text = value if isinstance(value, str) else json.dumps(value)
        (folder / name).write_text("\ufeff" * (name != "config.json") + text, "utf-8")
    return tw.llm.load(folder, device="cpu")


LISTED = [{"name": "tool_use", "template": "?"}, {"template": BOS + llama3(), "name": "default"}]


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"tokenizer_config.json": {"chat_template": BY_NAME["qwen3"]}}, "qwen3"),
        ({"tokenizer_config.json": {"chat_template": LISTED}}, "llama3"),
        ({"tokenizer_config.json": {"chat_template": LISTED[:1]}}, None),
        ({"chat_template.json": {"chat_template": BY_NAME["gemma3"]}}, "gemma3"),
        (
            {
                "chat_template.jinja": BY_NAME["zephyr"],
                "tokenizer_config.json": {"chat_template": LISTED},
            },
            "zephyr",
        ),
    ],
)
def test_where_a_folder_keeps_its_template(files, name, tmp_path):
    assert load_folder(tmp_path, files).chat_format == name


def test_a_folders_end_tokens(tmp_path):
    model = load_folder(tmp_path, {"generation_config.json": {"eos_token_id": [41, 42, 41, 9999]}})
    assert sorted(token for token in model.end_tokens if token >= len(MARKERS)) == [40, 41, 42]
    assert set(ids("<|im_end|>", "<end_of_turn>")) <= set(model.end_tokens)
