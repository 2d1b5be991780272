"""The server's endpoints for text, through the official client, which checks each reply's type."""

import json

import jsonschema
import openai
import pytest

import tenweft as tw
import tiny_vocabulary
from serving import error_of, serving
from tiny_model import Model, reciting

# The client warns of every use of /v1/completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

QUESTION = [{"role": "user", "content": "Who weaves?"}]
THINKING = (*tiny_vocabulary.CHATML, "<think>", "</think>")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("m") / "m.gguf"
    return tw.llm.load(Model(layers=1, tied=False, context=128).write(path))


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    """It thinks "xy", and says "é!" in three tokens."""
    words = ["Ċ", "<think>", "x", "y", "</think>", "Ã", "©", "!", "<|im_end|>"]
    script = list(map(tiny_vocabulary.train("smollm", control=THINKING).token_to_id, words))
    path = tmp_path_factory.mktemp("m") / "m.gguf"
    return tw.llm.load(reciting(script, control=THINKING).write(path))


@pytest.fixture(scope="module")
def server(model, thinker):
    with serving({"owner/tiny": model, "thinker": thinker}) as running:
        yield running


def chat(server, **options):
    options = {"model": "owner/tiny", "messages": QUESTION} | options
    return server.client.chat.completions.create(**options)


def complete(server, **options):
    return server.client.completions.create(**{"model": "owner/tiny"} | options)


def test_models(server):
    assert [each.id for each in server.client.models.list()] == ["owner/tiny", "thinker"]
    assert server.client.models.retrieve("owner/tiny").id == "owner/tiny"
    with pytest.raises(openai.NotFoundError) as caught:
        chat(server, model="gpt-4o")
    assert (caught.value.code, caught.value.param) == ("model_not_found", "model")


@pytest.mark.parametrize(
    ("sent", "options"),
    [
        ({}, {}),
        ({"temperature": 1.5, "seed": 3}, {"temperature": 1.5, "seed": 3}),
        ({"top_p": 0.5, "seed": -1}, {"top_p": 0.5, "seed": 2**64 - 1}),
        ({"temperature": 2, "top_p": 0}, {}),
        (
            {"extra_body": {"top_k": 5, "min_p": 0.1}, "seed": 1},
            {"top_k": 5, "min_p": 0.1, "seed": 1},
        ),
        ({"extra_body": {"repetition_penalty": 0.5}}, {"repetition_penalty": 0.5}),
    ],
)
def test_a_chat_is_the_librarys(server, model, sent, options):
    reply = chat(server, max_completion_tokens=9, **sent)
    expected = model.chat(QUESTION, max_tokens=9, **options)
    assert reply.choices[0].message.content == expected.read()
    assert (reply.choices[0].finish_reason, reply.choices[0].logprobs) == ("length", None)
    usage, prompt = reply.usage, len(expected.prompt)
    assert (usage.prompt_tokens, usage.completion_tokens) == (prompt, 9)
    assert usage.total_tokens == prompt + 9


def test_what_real_clients_send(server, model):
    parts = [{"type": "text", "text": "Who "}, {"type": "text", "text": "weaves?"}]
    earlier = chat(server, model="thinker").choices[0].message.model_dump()
    messages = [{"role": "developer", "content": "Be"}, earlier, {"role": "user", "content": parts}]
    defaults = {"n": 1, "frequency_penalty": 0.0, "presence_penalty": 0, "tools": [], "stop": None}
    defaults |= {"tool_choice": "auto", "logit_bias": {}, "response_format": {"type": "text"}}
    reply = chat(server, messages=messages, max_tokens=5, user="me", store=False, **defaults)
    plain = [{"role": "system", "content": "Be"}, {"role": "assistant", "content": "é!"}, *QUESTION]
    expected = model.chat(plain, max_tokens=5)
    assert reply.choices[0].message.content == expected.read()
    assert reply.usage.prompt_tokens == len(expected.prompt)


def test_a_stream(server):
    whole = chat(server, max_tokens=40, logprobs=True)
    options = {"stream": True, "stream_options": {"include_usage": True}, "logprobs": True}
    *chunks, last = chat(server, max_tokens=40, **options)
    choices = [chunk.choices[0] for chunk in chunks]
    assert choices[0].delta.role == "assistant" and not any(c.delta.role for c in choices[1:])
    assert "".join(c.delta.content or "" for c in choices) == whole.choices[0].message.content
    tokens = [entry.bytes for c in choices for entry in c.logprobs.content]
    assert tokens == [entry.bytes for entry in whole.choices[0].logprobs.content]
    assert [c.finish_reason for c in choices] == [None] * (len(choices) - 1) + ["length"]
    assert {chunk.id for chunk in chunks} == {last.id} != {whole.id}
    assert not any(chunk.usage for chunk in chunks) and last.choices == []
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens == last.usage.prompt_tokens - 1
    raw = server.ask("chat/completions", {"messages": QUESTION, "max_tokens": 2, "stream": True})
    assert raw.headers.get_content_type() == "text/event-stream"
    assert raw.data.endswith(b"}\n\ndata: [DONE]\n\n") and b"usage" not in raw.data


def test_reasoning_comes_apart(server):
    reply = chat(server, model="thinker", logprobs=True)
    choice = reply.choices[0]
    assert (choice.message.reasoning_content, choice.message.content) == ("xy", "é!")
    assert [entry.bytes for entry in choice.logprobs.content] == [[0xC3], [0xA9], [ord("!")]]
    assert (choice.finish_reason, reply.usage.completion_tokens) == ("stop", 8)
    assert reply.usage.completion_tokens_details.reasoning_tokens == 4
    deltas = [chunk.choices[0].delta for chunk in chat(server, model="thinker", stream=True)]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "xy"
    assert "".join(delta.content or "" for delta in deltas) == "é!"


@pytest.mark.parametrize(
    "off", [{"reasoning_effort": "none"}, {"chat_template_kwargs": {"enable_thinking": False}}]
)
def test_thinking_can_be_turned_off(server, thinker, monkeypatch, off):
    plain = thinker.chat  # Its own format has no such switch.
    monkeypatch.setattr(thinker, "chat", lambda *a, **options: plain(*a, format="qwen3", **options))
    assert chat(server, model="thinker", max_tokens=1, extra_body=off).usage.prompt_tokens == len(
        plain(QUESTION, format="qwen3", thinking=False).prompt
    )


def test_other_ends(server):
    stopped = chat(server, model="thinker", stop="!").choices[0]
    assert (stopped.message.content, stopped.finish_reason) == ("é", "stop")
    full = chat(server, max_tokens=10**6, extra_body={"ignore_eos": True})
    assert (full.choices[0].finish_reason, full.usage.total_tokens) == ("length", 129)
    for stream in (False, True):
        with pytest.raises(openai.BadRequestError) as caught:
            chat(server, messages=QUESTION * 30, stream=stream)
        assert caught.value.code == "context_length_exceeded"


def test_log_probabilities(server, model):
    choice = chat(server, max_tokens=6, logprobs=True, top_logprobs=3).choices[0]
    pieces = list(model.chat(QUESTION, max_tokens=6, top_logprobs=3).pieces())
    for entry, piece in zip(choice.logprobs.content, pieces, strict=True):
        assert entry.logprob == pytest.approx(piece.logprob, abs=0.01)
        tops = [top.logprob for top in entry.top_logprobs]
        assert tops == pytest.approx(list(piece.top_logprobs.values()), abs=0.01)
    spelled = b"".join(bytes(entry.bytes) for entry in choice.logprobs.content)
    assert spelled.decode(errors="replace") == choice.message.content


def test_completions(server, model):
    texts = [model.generate(prompt, max_tokens=16) for prompt in ("A loom", [40, 41])]
    expected = [text.read() for text in texts]
    assert complete(server, prompt="A loom").choices[0].text == expected[0]
    assert complete(server, prompt=[40, 41]).choices[0].text == expected[1]
    both = complete(server, prompt=["A loom", [40, 41]])
    assert [(c.index, c.text) for c in both.choices] == list(enumerate(expected))
    assert both.usage.total_tokens == sum(len(text.prompt) + 16 for text in texts)
    assert complete(server, prompt="a", max_tokens=0).choices[0].text == ""
    # The client's type for these chunks wrongly demands a finish reason.
    body = {"prompt": ["A loom", [40, 41]], "stream": True}
    events = server.ask("completions", body).data.split(b"\n\n")[:-2]
    choices = [json.loads(event.removeprefix(b"data: "))["choices"][0] for event in events]
    assert ["".join(c["text"] for c in choices if c["index"] == i) for i in (0, 1)] == expected
    assert [c["index"] for c in choices if c["finish_reason"]] == [0, 1]


def test_log_probabilities_of_completions(server):
    found = complete(server, model="thinker", prompt="a</think>", logprobs=0).choices[0].logprobs
    assert found.tokens == ["bytes:\\xc3", "bytes:\\xa9", "!"] and found.text_offset == [9, 9, 10]
    pairs = zip(found.tokens, found.token_logprobs, strict=True)
    assert found.top_logprobs == [{token: logprob} for token, logprob in pairs]


def test_json(server):
    schema = {"type": "array", "items": {"enum": ["warp", "weft"]}, "minItems": 2, "maxItems": 3}
    wanted = {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": schema}}
    choice = chat(server, response_format=wanted).choices[0]
    jsonschema.validate(json.loads(choice.message.content), schema)
    assert choice.finish_reason == "stop"
    anything = chat(server, response_format={"type": "json_object"}, max_tokens=3)
    assert anything.choices[0].message.content.lstrip().startswith("{")


def user(**message):
    return {"messages": [QUESTION[0] | message]}


def under(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


@pytest.mark.parametrize(
    ("body", "param"),
    [
        *(
            ({key: value}, key)
            for key, value in {
                "n": 2,
                "frequency_penalty": 0.5,
                "presence_penalty": -1,
                "logit_bias": {"5": 100},
                "tools": [{"type": "function", "function": {"name": "f"}}],
                "tool_choice": "required",
                "modalities": ["text", "audio"],
                "web_search_options": {},
                "reasoning_effort": "high",
                "temprature": 1,
                "temperature": float("nan"),
                "top_p": "1",
                "max_tokens": 0,
                "max_completion_tokens": True,
                "seed": 0.5,
                "stop": ["\ud800"],
                "stream": "yes",
                "top_logprobs": 2,
                "messages": [],
                "model": 5,
            }.items()
        ),
        ({"max_tokens": 1, "max_completion_tokens": 2}, "max_tokens"),
        ({"stream_options": {"other": True}}, "stream_options.other"),
        ({"messages": ["Hello"]}, "messages[0]"),
        (user(role="tool"), "messages[0].role"),
        (user(name="Ada"), "messages[0].name"),
        (user(content=None), "messages[0].content"),
        (user(content="\ud800"), "messages[0].content"),
        (
            user(content=[{"type": "image_url", "image_url": {"url": "a"}}]),
            "messages[0].content[0]",
        ),
        ({"response_format": {"type": "grammar"}}, "response_format.type"),
        ({"response_format": {"type": "json_schema"}}, "response_format.json_schema.schema"),
        (under({"type": "array", "uniqueItems": True}), "response_format"),
        (under({}) | {"stop": "}"}, "stop"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_parameter(server, body, param):
    error = error_of(server.ask("chat/completions", {"messages": QUESTION} | body), 400)
    assert error["param"] == param and param in error["message"]
    assert error["type"] == "invalid_request_error"


@pytest.mark.parametrize(
    ("key", "value"),
    [("echo", True), ("suffix", "a"), ("best_of", 2), ("logprobs", 21)]
    + [("prompt", bad) for bad in (None, [], [512], [2**70], ["a", 1], ["a"] * 129)],
)
def test_refusals_of_completions(server, key, value):
    assert error_of(server.ask("completions", {"prompt": "a", key: value}), 400)["param"] == key


def test_other_errors_have_the_same_shape(server):
    for body in (b"", b"{", b"[]", b"\xff", b"[" * 100_000):
        error_of(server.ask("completions", body), 400)
    error_of(server.ask("responses", {}), 404)
    error_of(server.ask("completions"), 405)
