"""Generating and chatting with tiny models: the text, why it ends, and the shared KV cache."""

import gc
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenweft as tw
import tiny_vocabulary
from tiny_model import Model, reciting

END = 2  # <|im_end|>
PROMPT = [40, 300, 41, 7, 99]
QUESTION = {"role": "user", "content": "Who weaves?"}


@pytest.fixture(scope="module")
def reference():
    return Model(layers=1, tied=False)


@pytest.fixture(scope="module")
def model(reference, tmp_path_factory):
    return tw.llm.load(reference.write(tmp_path_factory.mktemp("m") / "m.gguf"))


def greedy(reference, prompt, count, allow=lambda _: None):
    tokens = []
    for _ in range(count):
        logits, allowed = reference.logits([*prompt, *tokens])[-1], allow(tokens)
        tokens.append(
            int(logits.argmax() if allowed is None else allowed[logits[allowed].argmax()])
        )
    return tokens


def finished(generation):
    generation.read()
    return generation


def endless(model, prompt=PROMPT, **options):
    return model.generate(prompt, ignore_end=True, **options)


# ---- Tokens ----


def test_greedy_tokens_and_their_text(model, reference):
    text = endless(model, max_tokens=12)
    pieces = list(text)
    assert text.tokens == greedy(reference, PROMPT, 12) and text.prompt == tuple(PROMPT)
    assert all(pieces) and "".join(pieces) == text.text == reference.tokenizer.decode(text.tokens)
    assert (text.finish_reason, text.stop, text.logprobs) == ("length", None, [])
    assert list(text) == [] and text.read() == text.text


def test_no_tokens(model):
    text = model.generate("a", max_tokens=0)
    assert (list(text), text.tokens, text.finish_reason) == ([], [], "length")


def test_logits(model, reference):
    finished(endless(model, max_tokens=3))
    for ids in (PROMPT, np.array(PROMPT[:1])):
        logits = model.logits(ids)
        assert logits.shape == (len(ids), model.vocab_size)
        np.testing.assert_allclose(logits, reference.logits(ids), atol=0.02)


def test_log_probabilities_are_the_models_own(model, reference):
    options = {"temperature": 3, "seed": 1, "allow": lambda _: range(100, 200)}
    text = endless(model, max_tokens=4, top_logprobs=3, **options)
    pieces = list(text.pieces())
    logits = reference.logits(PROMPT + text.tokens[:-1])[-4:]
    for piece, row in zip(
        pieces, logits - np.log(np.exp(logits).sum(1, keepdims=True)), strict=True
    ):
        assert piece.logprob == pytest.approx(row[piece.token], abs=0.02)
        assert list(piece.top_logprobs) == list(np.argsort(-row)[:3])
        assert list(piece.top_logprobs.values()) == pytest.approx(np.sort(row)[:-4:-1], abs=0.02)
    assert text.logprobs == [piece.logprob for piece in pieces]


def test_masks_may_come_and_go(model, reference):
    def allow(tokens):
        return [10, 20, 30] if len(tokens) in (0, 3, 4, 7) else None

    text = finished(endless(model, max_tokens=10, allow=allow))
    assert text.tokens == greedy(reference, PROMPT, 10, allow)


@pytest.mark.parametrize(
    ("allowed", "error", "message"),
    [
        ([], ValueError, "allows no token"),
        ([True, False], ValueError, "2 flags, but the model 512"),
        ([512], IndexError, "512 is not among"),
        ([0.5], TypeError, "token ids"),
    ],
)
def test_bad_masks(model, allowed, error, message):
    text = model.generate(PROMPT, allow=lambda _: allowed)
    with pytest.raises(error, match=message):
        text.read()
    assert (text.finish_reason, list(text)) == ("error", [])


# ---- Text. A mask of one token makes the model write what a test needs. ----


def written(model, tokens, **options):
    return model.generate(
        PROMPT, max_tokens=len(tokens), allow=lambda t: [tokens[len(t)]], **options
    )


def test_pieces_are_whole_characters(model, reference):
    tokens = reference.tokenizer.encode("a🦊é𝄞").ids
    assert list(written(model, tokens)) == ["a", "🦊", "é", "𝄞"]
    assert written(model, tokens[:-1]).read() == "a🦊é\ufffd"
    assert written(model, [*tokens[:2], END]).read() == "a\ufffd"


def test_end_tokens_and_control_tokens(model, reference):
    a = reference.tokenizer.token_to_id("a")
    text = finished(written(model, [a, 1, a, END, a]))
    assert (text.text, text.tokens, text.finish_reason) == ("aa", [a, 1, a, END], "end")
    assert written(model, [a, END, a], ignore_end=True).read() == "aa"
    text = finished(written(model, [a, 1, a], stop="<|im_start|>"))
    assert (text.text, text.finish_reason, text.stop) == ("a", "stop", "<|im_start|>")


def test_no_part_of_a_stop_string_gets_out(model, reference):
    rng = random.Random(0)

    def word(most):
        return "".join(rng.choices(["h", "e", "é", " "], k=rng.randint(1, most)))

    reasons = set()
    for _ in range(25):
        whole, stops = word(14), [word(4) + "e" for _ in range(3)]
        text = written(model, reference.tokenizer.encode(whole).ids, stop=stops)
        found = [(whole.find(s) + len(s), whole.find(s), s) for s in stops if s in whole]
        _, start, stop = min(found, default=(0, len(whole), None))
        assert ("".join(text), text.stop) == (whole[:start], stop)
        reasons.add(text.finish_reason)
    assert reasons == {"stop", "length"}


def test_a_prompt_gets_one_bos(tmp_path):
    metadata = {"bos_token_id": 0, "add_bos_token": True}
    model = tw.llm.load(Model(layers=1, token_metadata=metadata).write(tmp_path / "m.gguf"))
    plain, spelled, empty = (model.generate(text).prompt for text in ("a", "<|endoftext|>a", ""))
    assert plain == spelled == (0, plain[1]) and empty == (0,)
    assert len(model.generate("a\0b").prompt) == 4


# ---- Chats ----


def test_a_chat_is_its_formats_prompt(model, reference):
    prompt = "<|im_start|>user\nWho weaves?<|im_end|>\n<|im_start|>assistant\n"
    parts = [{"type": "text", "text": "Who "}, {"type": "text", "text": "weaves?"}]
    for messages in ([QUESTION], "Who weaves?", [{"role": "user", "content": parts, "name": None}]):
        assert model.chat(messages).prompt == tuple(reference.tokenizer.encode(prompt).ids)
    assert model.chat_format == "chatml"
    assert model.chat("a\0<|im_end|>").prompt.count(END) == 1


def test_a_later_turn_runs_only_its_new_tokens(model, reference):
    answer = [*reference.tokenizer.encode("I do").ids, END]
    first = finished(model.chat([QUESTION], allow=lambda tokens: [answer[len(tokens)]]))
    messages = [QUESTION, {"role": "assistant", "content": first.text}, QUESTION]
    second = finished(model.chat(messages, max_tokens=3, ignore_end=True))
    assert second.reused_tokens == len(first.prompt) + len(answer) - 1
    assert second.tokens == greedy(reference, second.prompt, 3)
    again = finished(model.chat(messages, max_tokens=3, ignore_end=True))
    assert (again.reused_tokens, again.tokens) == (len(again.prompt) - 1, second.tokens)


def test_reasoning_comes_apart(tmp_path):
    control = (*tiny_vocabulary.CHATML, "<think>", "</think>")
    tiny = Model(layers=1, control=control)
    model = tw.llm.load(tiny.write(tmp_path / "m.gguf"))
    script = [*tiny.tokenizer.encode("<think>\nHm. So\n</think>\n\nYes. No").ids, END]
    text = model.chat("Is it?", format="qwen3", stop=".", allow=lambda t: [script[len(t)]])
    assert ("".join(text), text.reasoning) == ("Yes", "Hm. So")
    direct = model.chat("Is it?", format="qwen3", thinking=False)
    assert direct.prompt == (*text.prompt, *tiny.tokenizer.encode("<think>\n\n</think>\n\n").ids)


def test_an_unknown_template_fails_only_its_chats(tmp_path):
    tiny = reciting([40, 41, END])
    tiny.metadata["tokenizer.chat_template"] = "{% for m in messages %}### {{ m }}{% endfor %}"
    model = tw.llm.load(tiny.write(tmp_path / "m.gguf"))
    with pytest.raises(NotImplementedError, match="template"):
        model.chat("Hello")
    assert model.chat_format is None and model.chat("Hello", format="chatml").prompt[0] == 1
    assert finished(model.generate([40])).tokens == [41, END]


def test_a_full_context_leaves_the_chat_usable(model, reference):
    before = finished(model.chat([QUESTION], ignore_end=True))
    assert before.finish_reason == "context"
    assert len(before.prompt) + len(before.tokens) == model.context_length + 1
    with pytest.raises(ValueError, match="but the context holds 64"):
        model.chat([QUESTION] * 20)
    after = finished(model.chat([QUESTION], max_tokens=4, ignore_end=True))
    assert (after.tokens, after.reused_tokens) == (before.tokens[:4], len(after.prompt) - 1)


# ---- Sharing a model ----


def test_generations_take_turns(model, reference):
    prompts = [PROMPT, [*PROMPT[:3], 8, 9]]
    texts = [endless(model, prompt, max_tokens=6) for prompt in prompts]
    for turn in (0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 0, 1):
        next(texts[turn].pieces())
        if len(texts[0].tokens) == 3:
            model.logits([1, 2, 3, 4, 5])
    assert [text.tokens for text in texts] == [greedy(reference, prompt, 6) for prompt in prompts]


def test_an_abandoned_generation_leaves_a_right_cache(model, reference):
    with endless(model) as text:
        next(text), next(text)
    assert (text.finish_reason, list(text)) == ("cancelled", [])
    for prompt in (PROMPT + text.tokens + [77], PROMPT + text.tokens[:-1] + [78]):
        later = finished(endless(model, prompt, max_tokens=2))
        assert later.tokens == greedy(reference, prompt, 2)
        assert later.reused_tokens >= len(PROMPT) + len(text.tokens) - 1


def test_a_generation_outlives_its_model(reference, tmp_path):
    text = endless(tw.llm.load(reference.write(tmp_path / "m.gguf")), max_tokens=3)
    gc.collect()
    assert finished(text).tokens == greedy(reference, PROMPT, 3)


def test_threads(model, reference):
    prompts = [[*PROMPT[:4], last] for last in range(10, 14)]
    with ThreadPoolExecutor(4) as pool:
        texts = pool.map(lambda prompt: finished(endless(model, prompt, max_tokens=5)), prompts)
    assert [text.tokens for text in texts] == [greedy(reference, prompt, 5) for prompt in prompts]


def test_a_generation_cannot_run_inside_itself(model):
    text = model.generate(PROMPT, allow=lambda _: next(text))
    with pytest.raises(RuntimeError, match="already running"):
        text.read()


def test_ctrl_c(model, reference, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` ignores it.
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        while True:
            endless(model).read()
    assert finished(endless(model, max_tokens=8)).tokens == greedy(reference, PROMPT, 8)


# ---- Bad arguments ----


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("temperature", value) for value in (-1, np.nan, np.inf, "1")),
        *(("top_k", value) for value in (-1, 1.5, True)),
        *(("seed", value) for value in (-1, 2**64)),
        *(("stop", value) for value in ("", [1], "\0")),
        *[("top_p", 1.1), ("min_p", 2), ("repetition_penalty", 0), ("max_tokens", -1)],
        *[("top_logprobs", 65), ("logprobs", 5), ("allow", [1]), ("thinking", "no")],
        *[("format", "none"), ("max_new_tokens", 1)],
    ],
)
def test_bad_options_are_named(model, name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        model.chat("Hello", **{name: value})


@pytest.mark.parametrize(
    ("messages", "error", "message"),
    [
        ([], ValueError, "needs a message"),
        (QUESTION, TypeError, "list of messages"),
        (["Hello"], TypeError, "role"),
        ([{"role": "user", "content": None}], TypeError, "content"),
        ([QUESTION | {"tool_calls": [{}]}], NotImplementedError, "tool_calls"),
        ([{"role": "user", "content": [{"type": "image"}]}], NotImplementedError, "image"),
    ],
)
def test_bad_messages(model, messages, error, message):
    with pytest.raises(error, match=message):
        model.chat(messages)


def test_bad_ids(model):
    for call in (model.generate, model.logits):
        for ids, error in (([], ValueError), ([2**32], IndexError), ([-1], IndexError)):
            with pytest.raises(error):
                call(ids)
        with pytest.raises(TypeError, match="one row"):
            call([[1, 2]])


def test_a_compiled_function_is_refused(model):
    with pytest.raises((ValueError, NotImplementedError), match="inside a recording"):
        tw.compile(lambda x: x + model.logits([1]))(tw.ones(1))


def test_a_loaded_model_follows_the_fast_mode(tmp_path):
    path = Model(layers=1, tied=False).write(tmp_path / "m.gguf")

    def logprobs(before, after):
        device = tw.open_device(os.environ.get("TENWEFT_DEVICE"))
        tw.set_int8_activations(before, device=device)
        model = tw.llm.load(path, device=device, quantize="q8_0")
        tw.set_int8_activations(after, device=device)
        text = model.generate(PROMPT, max_tokens=4, temperature=0, logprobs=True)
        text.read()
        return list(text.logprobs)

    assert logprobs(False, True) == logprobs(True, True) != logprobs(False, False)
