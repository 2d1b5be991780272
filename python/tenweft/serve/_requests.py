"""From the bodies of requests for text to the arguments of `chat` and `generate`."""

from typing import Any, NamedTuple

from ._fields import Fields

MOST_PROMPTS = 128
MOST_STOPS = 64
MOST_LOGPROBS = 20

_DEFAULTS: dict[str, tuple[Any, ...]] = {
    "n": (1,),
    "frequency_penalty": (0,),
    "presence_penalty": (0,),
    "logit_bias": ({},),
}
_COMPLETION_DEFAULTS = _DEFAULTS | {"best_of": (1,), "echo": (False,), "suffix": ("",)}
_CHAT_DEFAULTS = _DEFAULTS | {
    "tools": ([],),
    "tool_choice": ("none", "auto"),
    "functions": ([],),
    "function_call": ("none", "auto"),
    "modalities": (["text"],),
    "verbosity": ("medium",),
}
# These bear on OpenAI's accounts, storage and speed, or on tools.
_CHAT_IDLE = (
    "user", "safety_identifier", "metadata", "store", "service_tier", "prediction",
    "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "parallel_tool_calls",
)  # fmt: skip
# Clients send an answer back as they got it.
_MESSAGE_IDLE = ("reasoning_content", "annotations", "parsed")


class TextRequest(NamedTuple):
    prompts: list[Any]  # one for each choice: messages, a text or ids
    options: dict[str, Any]
    is_streamed: bool
    streams_usage: bool


def chat_request(body: Fields) -> TextRequest:
    messages = body.required("messages", list)
    turns = [_message(Fields(each, f"messages[{i}]")) for i, each in enumerate(messages)]
    old, new = body.integer("max_tokens", 1), body.integer("max_completion_tokens", 1)
    if old and new and old != new:
        body.refuse("max_tokens", "differs from max_completion_tokens")
    options = _sampling(body) | {
        "max_tokens": new or old,
        "logprobs": bool(body.optional("logprobs", bool)),
        "top_logprobs": body.integer("top_logprobs", 0, MOST_LOGPROBS) or 0,
        "schema": _schema(body.child("response_format")),
        "thinking": _thinking(body),
    }
    if options["top_logprobs"] and not options["logprobs"]:
        body.refuse("top_logprobs", "needs logprobs to be true")
    for key, option in (("stop", "stop"), ("ignore_eos", "ignore_end")):
        if options[option] and options["schema"] is not None:
            body.refuse(key, "cannot go with a JSON response_format, which it could break")
    request = TextRequest([turns], options, *_streaming(body))
    body.finish(_CHAT_IDLE, _CHAT_DEFAULTS)
    return request


def completion_request(body: Fields) -> TextRequest:
    limit, top = body.integer("max_tokens", 0), body.integer("logprobs", 0, MOST_LOGPROBS)
    options = _sampling(body) | {
        "max_tokens": 16 if limit is None else limit,
        "logprobs": top is not None,
        "top_logprobs": top or 0,
    }
    request = TextRequest(_prompts(body), options, *_streaming(body))
    body.finish(["user"], _COMPLETION_DEFAULTS)
    return request


def _sampling(body: Fields) -> dict[str, Any]:
    seed = body.integer("seed", -(2**63), 2**64 - 1)
    options = {
        "temperature": body.number("temperature", 0, 2),
        "top_p": body.number("top_p", 0, 1),
        "top_k": body.integer("top_k", -1),
        "min_p": body.number("min_p", 0, 1),
        "repetition_penalty": body.number("repetition_penalty", 0.01, 100),
        "seed": None if seed is None else seed % 2**64,
        "stop": _stops(body),
        "ignore_end": bool(body.optional("ignore_eos", bool)),
    }
    if options["top_k"] == -1:  # as other servers spell "all"
        options["top_k"] = 0
    if options["top_p"] == 0:
        options |= {"top_p": 1, "top_k": 1}
    return options


def _stops(body: Fields) -> list[str]:
    stop = body.take("stop")
    stops = [] if stop in (None, "") else stop if isinstance(stop, list) else [stop]
    if len(stops) > MOST_STOPS or not all(_is_stop(each) for each in stops):
        body.refuse("stop", f"must be up to {MOST_STOPS} texts, not empty and with no NUL")
    return stops


def _is_stop(value: Any) -> bool:
    return is_text(value) and value != "" and "\0" not in value


def is_text(value: Any) -> bool:
    """JSON can spell half of a surrogate pair, which is no text."""
    return isinstance(value, str) and value.encode(errors="replace").decode() == value


def _streaming(body: Fields) -> tuple[bool, bool]:
    options = body.child("stream_options")
    usage = options.optional("include_usage", bool)
    options.finish(defaults={"include_obfuscation": (False,)})
    return bool(body.optional("stream", bool)), bool(usage)


def _prompts(body: Fields) -> list[Any]:
    def is_ids(value: Any) -> bool:
        return isinstance(value, list) and all(type(each) is int for each in value)

    prompt = body.take("prompt")
    prompts = prompt if isinstance(prompt, list) and not is_ids(prompt) else [prompt]
    if len(prompts) > MOST_PROMPTS or not all(is_text(each) or is_ids(each) for each in prompts):
        body.refuse("prompt", f"must be a text or token ids, or up to {MOST_PROMPTS} of those")
    return prompts


def _message(message: Fields) -> dict[str, str]:
    role = message.choice("role", "system", "developer", "user", "assistant")
    content = message.take("content")
    message.finish(_MESSAGE_IDLE, {"tool_calls": ([],), "name": ("",), "refusal": ("",)})
    if role is None:
        message.refuse("role", "is missing")
    if isinstance(content, list):
        content = "".join(_part(message, part, i) for i, part in enumerate(content))
    if not is_text(content):
        message.refuse("content", "must be a text, or an array of text parts")
    return {"role": "system" if role == "developer" else role, "content": content}


def _part(message: Fields, part: Any, index: int) -> str:
    match part:
        case {"type": "text", "text": str() as text}:
            return text
    message.refuse(f"content[{index}]", "must be a text part: no other kind is supported")


def _schema(format: Fields) -> dict[str, Any] | None:
    kind = format.choice("type", "text", "json_object", "json_schema")
    schema = {"type": "object"} if kind == "json_object" else None
    if kind == "json_schema":
        wrapper = format.child("json_schema")
        schema = wrapper.required("schema", dict)
        wrapper.finish(["name", "description", "strict"])
    format.finish()
    return schema


def _thinking(body: Fields) -> bool:
    effort = body.choice("reasoning_effort", "none", "medium")
    template = body.child("chat_template_kwargs")
    enabled = template.optional("enable_thinking", bool)
    template.finish()
    return effort != "none" and enabled is not False
