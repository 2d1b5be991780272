"""Chat templates, written for these tests, that spell each built-in format. Jinja runs them."""

import re
from pathlib import Path

ALTERNATE = (
    "{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('out of turn') }}{% endif %}"
)


def when(condition, body, otherwise=""):
    return f"{{% if {condition} %}}{body}{{% else %}}{otherwise}{{% endif %}}"


def say(expression):
    return f"{{{{ {expression} }}}}"


def let(name, expression):
    return f"{{% set {name} = {expression} %}}"


def each(body, items="messages"):
    return f"{{% for m in {items} %}}{body}{{% endfor %}}"


def by_role(**bodies):
    return "".join(when(f"m.role == '{role}'", say(body)) for role, body in bodies.items())


def ask(text):
    return when("add_generation_prompt", say(repr(text)))


def headed(before, after, close, content="m.content"):
    turn = say(f"{before!r} + m.role + {after!r} + {content} + {close}")
    return each(turn) + ask(f"{before}assistant{after}")


HAS_SYSTEM = "messages[0].role == 'system'"
BOS = say("bos_token")


def split_system(value="messages[0].content", otherwise=""):
    taken = let("head", value) + let("rest", "messages[1:]")
    return when(HAS_SYSTEM, taken, otherwise + let("rest", "messages"))


def chatml_turn(role, content):
    return say(f"'<|im_start|>' + {role} + '\\n' + {content} + '<|im_end|>\\n'")


def chatml(default=None, content="m.content"):
    first = when(HAS_SYSTEM, "", chatml_turn("'system'", repr(default))) if default else ""
    return first + headed("<|im_start|>", "\n", r"'<|im_end|>\n'", content)


def qwen3(ending):
    is_result = "m.content.startswith('<tool_response>') and m.content.endswith('</tool_response>')"
    search = when(
        f"state.multi_step_tool and m.role == 'user' and not ({is_result})",
        let("at", "messages|length - 1 - loop.index0")
        + let("state.last_query_index", "at")
        + let("state.multi_step_tool", "false"),
    )
    plain = say(r"'<|im_start|>assistant\n' + text")
    whole = say(
        r"'<|im_start|>assistant\n<think>\n' + why.strip('\n') + '\n</think>\n\n'"
        r" + text.lstrip('\n')"
    )
    parts = let(
        "why", r"text.split('</think>')[0].rstrip('\n').split('<think>')[-1].lstrip('\n')"
    ) + let("text", r"text.split('</think>')[-1].lstrip('\n')")
    answer = let("text", "m.content") + let("why", "''") + when("'</think>' in text", parts)
    answer += when(
        "loop.index0 > state.last_query_index",
        when("loop.last or (not loop.last and why)", whole, plain),
        plain,
    )
    other = when("m.role == 'user' or not loop.first", chatml_turn("m.role", "m.content"))
    return (
        when(HAS_SYSTEM, chatml_turn("'system'", "messages[0].content"))
        + let("state", "namespace(multi_step_tool=true, last_query_index=messages|length - 1)")
        + each(search, "messages[::-1]")
        + each(when("m.role == 'assistant'", answer + say(r"'<|im_end|>\n'"), other))
        + ask("<|im_start|>assistant\n")
        + ending
    )


def smollm3():
    header = (Path(__file__).parents[2] / "llm/chat/format.h").read_text()
    plain, *rest = re.findall(r'"(.*)"', header.partition("define LLM_SMOLLM3_PLAIN")[2])
    thinks, empty = "mode == '/think'", r"'<think>\n\n</think>\n'"
    flags = when(
        "'/no_think' in given",
        let("mode", "'/no_think'"),
        when("'/think' in given", let("mode", "'/think'")),
    )
    own = let("own", "given.replace('/no_think', '').replace('/think', '').rstrip()")
    defaults = when(thinks, plain + "".join(rest) + "\n\n", plain + "\n\n")
    usual = let("day", "strftime_now('%d %B %Y')") + (
        "## Metadata\n\nKnowledge Cutoff Date: June 2025\nToday Date: {{ day }}\n"
        "Reasoning Mode: {{ mode }}\n\n## Custom Instructions\n\n"
    )
    text = r"m.content.lstrip('\n')"
    answer = when(thinks, *(chatml_turn("m.role", part) for part in (text, f"{empty} + {text}")))
    return (
        when("enable_thinking is defined", "", let("enable_thinking", "true"))
        + when("enable_thinking", let("mode", "'/think'"), let("mode", "'/no_think'"))
        + "<|im_start|>system\n"
        + when(HAS_SYSTEM, let("given", "messages[0].content") + flags + own)
        + when(
            "'/system_override' in given",
            say(r"own.replace('/system_override', '').rstrip() + '<|im_end|>\n'"),
            usual + when("own", "{{ own }}\n\n", defaults),
        )
        + each(
            when("m.role == 'user'", chatml_turn("m.role", "m.content"))
            + when("m.role == 'assistant'", answer)
        )
        + when(thinks, "<|im_start|>assistant\n", "<|im_start|>assistant\n" + say(empty))
    )


def deepseek(ending):
    answer = let("text", "m.content")
    answer += when("'</think>' in text", let("text", "text.split('</think>')[-1]"))
    answer += "<｜Assistant｜>{{ text }}<｜end▁of▁sentence｜>"
    return (
        let("found", "namespace(system_prompt='')")
        + each(when("m.role == 'system'", let("found.system_prompt", "m.content")))
        + say("bos_token + found.system_prompt")
        + each(by_role(user="'<｜User｜>' + m.content") + when("m.role == 'assistant'", answer))
        + ask("<｜Assistant｜>" + ending)
    )


def llama2():
    joined = let("text", r"'<<SYS>>\n' + head + '\n<</SYS>>\n\n' + m.content")
    turn = when("loop.first and head != false", joined, let("text", "m.content"))
    turn += by_role(
        user="bos_token + '[INST] ' + text|trim + ' [/INST]'",
        assistant="' ' + text|trim + ' ' + eos_token",
    )
    return split_system(otherwise=let("head", "false")) + each(ALTERNATE + turn, "rest")


def llama3(content="m.content|trim"):
    return headed("<|start_header_id|>", "<|end_header_id|>\n\n", "'<|eot_id|>'", content)


def dated_llama(date):
    return (
        BOS
        + let("date_string", date)
        + split_system("messages[0].content|trim")
        + "<|start_header_id|>system<|end_header_id|>\n\nCutting Knowledge Date: December 2023\n"
        + "Today Date: {{ date_string }}\n\n{{ head }}<|eot_id|>"
        + llama3().replace("in messages", "in rest")
    )


def mistral(which, before, after, answer):
    user = when(
        f"loop.{which} and head is defined",
        f"{before}{{{{ head }}}}\n\n{{{{ m.content }}}}{after}",
        f"{before}{{{{ m.content }}}}{after}",
    )
    turn = when("m.role == 'user'", user) + by_role(assistant=f"{answer} + eos_token")
    return BOS + split_system() + each(ALTERNATE + turn, "rest")


def mistral_v7(gap):
    return by_role(
        system=f"'[SYSTEM_PROMPT]{gap}' + m.content + '[/SYSTEM_PROMPT]'",
        user=f"'[INST]{gap}' + m.content + '[/INST]'",
        assistant=f"'{gap}' + m.content + eos_token",
    )


def mistral_small():
    return (
        let("day", "strftime_now('%Y-%m-%d')")
        + let("usual", "'It is ' + day + '. Be {brief}.'")
        + BOS
        + split_system(otherwise=let("head", "usual"))
        + "[SYSTEM_PROMPT]{{ head }}[/SYSTEM_PROMPT]"
        + each(mistral_v7(""), "rest")
    )


def gemma(start, prefix, items):
    name = when("m.role == 'assistant'", let("name", "'model'"), let("name", "m.role"))
    turn = f"<start_of_turn>{{{{ name }}}}\n{prefix}{{{{ m.content|trim }}}}<end_of_turn>\n"
    return BOS + start + each(ALTERNATE + name + turn, items) + ask("<start_of_turn>model\n")


PHI_3 = headed("<|", "|>\n", r"'<|end|>\n'")
PHI_3_TURN = r"{{ '<|' + m.role + '|>\n' + m.content + '<|end|>\n' }}"
SWITCH = "enable_thinking is defined and enable_thinking is false"

# The name that each gets, and its text.
TEMPLATES = [
    ("chatml", chatml()),
    ("chatml", BOS + chatml("Reply in {JSON} with 'quotes'.")),
    ("chatml", chatml(content="m.content.strip()")),
    ("qwen2", chatml("You are a helpful assistant.")),
    ("qwen3", qwen3(when(SWITCH, "<think>\n\n</think>\n\n"))),
    ("qwen3-thinking", qwen3(say(r"'<think>\n'"))),
    ("qwen3-instruct-early", qwen3("")),
    ("smollm3", smollm3()),
    ("deepseek-r1", deepseek("<think>\n")),
    ("deepseek-r1-early", deepseek("")),
    ("llama2", llama2()),
    ("llama3", BOS + llama3()),
    ("llama3", llama3("m.content")),
    ("llama3.1", dated_llama("'1 May 2024'")),
    ("llama3.2", dated_llama("strftime_now('%d %b %Y')")),
    ("mistral-v1", mistral("first", " [INST] ", " [/INST]", "' ' + m.content")),
    (
        "mistral-v1-early",
        BOS
        + each(
            ALTERNATE
            + by_role(user="'[INST] ' + m.content + ' [/INST]'", assistant="m.content + eos_token")
        ),
    ),
    ("mistral-v3", mistral("last", "[INST] ", "[/INST]", "' ' + m.content|trim")),
    ("mistral-v3-tekken", mistral("last", "[INST]", "[/INST]", "m.content")),
    ("mistral-v7", BOS + each(mistral_v7(" "))),
    ("mistral-v7-tekken", BOS + each(mistral_v7(""))),
    ("mistral-v7-tekken", mistral_small()),
    ("gemma2", gemma("", "", "messages")),
    (
        "gemma3",
        gemma(
            split_system(r"messages[0].content + '\n\n'"), say("head if loop.first else ''"), "rest"
        ),
    ),
    ("phi3", PHI_3),
    ("phi3.5", each(when("m.role != 'system' or m.content", PHI_3_TURN)) + ask("<|assistant|>\n")),
    (
        "phi3-early",
        BOS
        + each(
            when("m.role == 'system'", say("raise_exception('no system')"))
            + by_role(
                user=r"'<|user|>\n' + m.content + '<|end|>\n<|assistant|>\n'",
                assistant=r"m.content + '<|end|>\n'",
            )
        ),
    ),
    ("phi4", headed("<|im_start|>", "<|im_sep|>", "'<|im_end|>'")),
    (
        "phi4-early",
        each(
            when("m.role != 'assistant'", "<|im_start|>{{ m.role }}<|im_sep|>")
            + "{{ m.content }}<|im_end|>"
            + by_role(user="'<|im_start|>assistant<|im_sep|>'")
        ),
    ),
    ("phi4-mini", headed("<|", "|>", "'<|end|>'")),
    ("zephyr", headed("<|", "|>\n", r"eos_token + '\n'")),
]
