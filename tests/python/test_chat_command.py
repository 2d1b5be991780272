"""`tenweft chat`, through pipes and on a terminal."""

import signal
import subprocess

import pytest

import tenweft as tw
from command import COMMAND, run
from terminal import Terminal
from tiny_model import Model, reciting
from tiny_vocabulary import CHATML, train


def chat(path, text, *options, code=0):
    command = [COMMAND, "chat", path, "--device", "cpu", *map(str, options)]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)
    assert done.returncode == code, done.stderr
    return done.stdout.decode(), done.stderr.decode()


def write_reciter(path, tokens, **options):
    """It answers every message with the tokens."""
    tokenizer = train(control=options.get("control", CHATML))
    return reciting([tokenizer.token_to_id(token) for token in ["Ċ", *tokens]], **options).write(
        path
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Its answers depend on all of the chat, and are printable."""
    model = Model(tied=False, context=256)
    output = 0 * model.weights["output.weight"]
    letters = [model.tokenizer.token_to_id(letter) for letter in "abcdefghijklmnopqrstuvwxyz"]
    output[letters] = model.weights["output.weight"][letters]
    model.set("output.weight", output)
    return model.write(tmp_path_factory.mktemp("model") / "m.gguf")


def test_each_turn_sees_the_chat_until_a_reset(path):
    model, expected = tw.llm.load(path, device="cpu"), []
    messages = [{"role": "system", "content": "Weave."}]
    for question in ("Hi", "One\ntwo", "/no_think"):
        messages.append({"role": "user", "content": question})
        expected.append(model.chat(messages, max_tokens=6).read())
        messages.append({"role": "assistant", "content": expected[-1]})
    assert len(set(expected)) == 3
    lines = "\ufeffHi\r\n \nOne\\\r\ntwo\n/no_think\n/help\n/reset \nHi"
    out, err = chat(path, lines, "-n", 6, "--system", "Weave.")
    assert out.splitlines() == [*expected, expected[0]]
    assert "/reset starts again" in err and ">" not in err
    assert chat(path, "/exit\nHi\n")[0] == ""


def test_a_full_context_leaves_the_chat_usable(path):
    lines = f"{'7' * 50}\nHi\nHi\n/reset\nHi\n"
    out, err = chat(path, lines, "--context", 40, code=1)
    first, second = out.splitlines()
    assert first == second
    assert err.count("the context of 40 tokens is full: /reset") == 2
    assert err.count("that message was left out") == 2


def test_a_bad_format_is_found_before_any_input(path):
    assert "no chat format 'alpaca'" in chat(path, "", "--format", "alpaca", code=1)[1]
    assert "unknown option '--prompt'" in chat(path, "", "--prompt", "Hi", code=2)[1]
    assert "--no-thinking" in run("chat", "--help").stdout


def test_reasoning_goes_to_stderr_and_no_text_steers_the_terminal(tmp_path):
    escape, bell, back = "ě", "ć", "č"  # as byte-level vocabularies spell \x1b, \a and \r
    script = ["<think>", "a", bell, "</think>", escape, "[", back, "J", "<|im_end|>"]
    path = write_reciter(tmp_path / "m.gguf", script, control=(*CHATML, "<think>", "</think>"))
    out, err = chat(path, "Hi\n", "--format", "qwen3")
    assert out == "\\x1b[J\n" and err.endswith("\na\\x07\n\n")
    with on_terminal("generate", path, "--chat", "--prompt", "Hi") as terminal:
        assert "\x1b[J" not in terminal.read_until("\\x1b[J")


def on_terminal(*args):
    return Terminal([COMMAND, *args, "--device", "cpu"])


def test_ctrl_c_stops_an_answer_and_not_the_chat(tmp_path):
    path = write_reciter(tmp_path / "m.gguf", ["z", "Ċ"], context=2**20)  # It never ends.
    with on_terminal("chat", path, "--context", "100000") as terminal:
        terminal.read_until("\n> ")
        for _ in range(2):
            terminal.type("Hi\n")
            terminal.read_until("z\r\nz\r\n")
            terminal.process.send_signal(signal.SIGINT)
            terminal.read_until("(stopped)\r\n\r\n> ")
        terminal.process.send_signal(signal.SIGINT)
        terminal.read_until("Ctrl-D leaves)")
        terminal.type("\x04")
        assert terminal.process.wait(60) == 0
