"""`tenweft generate`: its text, its prompts and its refusals."""

import re

import numpy as np
import pytest

import tenweft as tw
from command import run
from tiny_model import Format, Model, reciting
from tiny_vocabulary import CHATML, LLAMA_3, train

PROMPT = "The weaver's loom"
LLAMA_3_TOKENS = {
    "pre": "llama-bpe",
    "control": LLAMA_3,
    "token_metadata": {"bos_token_id": 0, "eos_token_id": 1, "add_bos_token": True},
}


@pytest.fixture(scope="module")
def model():
    return Model(tied=False)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    return model.write(tmp_path_factory.mktemp("model") / "m.gguf")


def generate(path, *options, prompt=PROMPT, code=0):
    return run("generate", path, "--prompt", prompt, *map(str, options), code=code)


def without_broken_characters(text):
    return text.replace("\ufffd", "").replace("\r", "\n").strip()


def test_greedy_text_matches_numpy(model, path):
    tokens = model.tokenizer.encode(PROMPT).ids
    count = len(tokens)
    for _ in range(12):
        tokens.append(int(model.logits(tokens)[-1].argmax()))
    assert len(set(tokens[count:])) > 6
    expected = without_broken_characters(model.tokenizer.decode(tokens[count:]))
    for options in ((), ("--top-k", 1)):  # on the device, and on the host
        done = generate(path, "-n", 12, *options)
        assert without_broken_characters(done.stdout) == expected
        speeds = rf"prompt: {count} tokens, [\d.]+ tokens/s; generated: 12 tokens, [\d.]+ tokens/s"
        assert re.fullmatch(rf"loaded .* context 64.*\n{speeds}\n", done.stderr)


def test_the_reported_seed_repeats_a_sample(path):
    def sample(*options):
        return generate(path, "-n", 8, "--device", "cpu", *options)

    first = sample("--temperature", 1)
    seed = int(re.search(r"seed (\d+)", first.stderr)[1])
    assert sample("--temperature", 1, "--seed", seed).stdout == first.stdout
    assert sample("--top-p", 0.9, "--seed", 1).stdout != sample("--top-p", 0.9, "--seed", 2).stdout


def test_whole_characters_no_markup_and_an_end(tmp_path):
    tokenizer = train()
    start, euro, yak, after = (tokenizer.encode(text).ids for text in ("Q", "€", "🦬", "Z"))
    stray = tokenizer.token_to_id("ÿ")  # the byte 0xff
    assert len(euro) > 1 and len(yak) > 1
    script = [*start, *euro, CHATML.index("<|im_start|>"), stray, *yak[:-1]]
    script += [*tokenizer.encode("🦫").ids[-1:], CHATML.index("<|im_end|>"), *after]
    path = reciting(script).write(tmp_path / "m.gguf")
    done = generate(path, prompt="Q")
    assert done.stdout == "€\ufffd🦫\n"
    assert f"generated: {len(script) - 2} tokens" in done.stderr and "full" not in done.stderr
    assert generate(path, "-n", len(euro) - 1, "--device", "cpu", prompt="Q").stdout == "\ufffd\n"


@pytest.mark.parametrize("room", [0, 3])
def test_a_full_context_ends_the_text(model, path, room):
    context = len(model.tokenizer.encode(PROMPT).ids) + room
    report = generate(path, "--context", context).stderr
    assert f"the context of {context} tokens is full" in report
    assert f"generated: {room + 1} tokens" in report


def test_the_default_context_is_bounded(tmp_path):
    path = Model(context=131072).write(tmp_path / "m.gguf")
    report = generate(path, prompt="7" * 4097, code=1).stderr
    assert "the prompt has 4097 tokens, but the context holds 4096" in report


# ---- Prompts ----


def prompt_tokens(path, text):
    return list(tw.llm.load(path, device="cpu").generate(text).prompt)


def test_a_prompt_may_spell_control_tokens_and_gets_one_bos(tmp_path):
    model = Model(**LLAMA_3_TOKENS)
    path = model.write(tmp_path / "m.gguf")
    expected = model.tokenizer.encode("<|begin_of_text|>The loom<|eot_id|>").ids
    assert prompt_tokens(path, "<|begin_of_text|>The loom<|eot_id|>") == expected
    assert prompt_tokens(path, "The loom<|eot_id|>") == expected
    assert prompt_tokens(path, "") == [0]


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--min-p 0.1 --seed 3", {"temperature": 1, "min_p": 0.1, "seed": 3}),
        ("--repetition-penalty 0.2", {"repetition_penalty": 0.2}),
        ("--format qwen3 --no-thinking", {"format": "qwen3", "thinking": False}),
        ("--quantize q4_0", {}),
    ],
)
def test_options_reach_the_model(options, arguments, path):
    quantize = "q4_0" if "q4_0" in options else None
    messages = [{"role": "system", "content": "Weave."}, {"role": "user", "content": "Hi"}]
    model = tw.llm.load(path, device="cpu", quantize=quantize)
    expected = without_broken_characters(model.chat(messages, max_tokens=16, **arguments).read())
    usual = ("--chat", "--system", "Weave.", "-n", 16, "--device", "cpu")
    for given, is_same in ((options.split(), True), ((), False)):
        text = generate(path, *usual, *given, prompt="Hi").stdout
        assert (without_broken_characters(text) == expected) == is_same


def test_stop_strings_and_values_that_look_like_options(tmp_path):
    path = reciting([train().token_to_id(letter) for letter in "Qabcde"]).write(tmp_path / "m.gguf")
    options = ("--stop", "de", "--stop", "--help", "--stop=cd", "--device", "cpu")
    assert generate(path, *options, prompt="Q").stdout == "ab\n"
    assert (
        "generated: 1 tokens" in generate(path, "-n", 1, "--device", "cpu", prompt="--help").stderr
    )
    assert "'--help'" in generate(path, "--device", "--help", code=3).stderr
    assert "--prompt TEXT" in generate(path, "--help").stdout


# ---- Refusals ----


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("block_count", None, "the metadata has no llama.block_count"),
        ("block_count", 2**30, "llama.block_count is 1073741824, not from 1 to 1024"),
        ("block_count", 3, "the tensor blk.2.attn_norm.weight is missing"),
        ("block_count", 1, "the tensor 'blk.1.attn_norm.weight' has no place"),
        ("embedding_length", "wide", "llama.embedding_length is not one integer"),
        ("feed_forward_length", 128, "blk.0.ffn_gate.weight is [256, 64], not [128, 64]"),
        ("attention.head_count", 0, "llama.attention.head_count is 0"),
        ("attention.head_count_kv", 3, "head_count_kv is 3, which does not divide the 4 heads"),
        ("attention.head_count_kv", [2, 1], "head_count_kv is not one integer"),
        ("attention.value_length", 8, "value_length is 8"),
        ("attention.layer_norm_rms_epsilon", float("nan"), "layer_norm_rms_epsilon is nan"),
        ("rope.dimension_count", 18, "dimension_count is 18, not from 1 to 16"),
        ("rope.dimension_count", 7, "dimension_count is 7, which is odd"),
        ("rope.freq_base", -1.0, "llama.rope.freq_base is -1"),
        ("rope.scaling.type", "ntk", "llama.rope.scaling.type is 'ntk'"),
        ("expert_count", 8, "mixtures of experts are not supported"),
    ],
)
def test_bad_hyperparameters(key, value, message, tmp_path):
    model = Model()
    model.metadata[f"llama.{key}"] = value
    if value is None:
        del model.metadata[f"llama.{key}"]
    assert message in generate(model.write(tmp_path / "m.gguf"), "--device", "cpu", code=1).stderr


@pytest.mark.parametrize(
    ("name", "stored", "message"),
    [
        ("token_embd.weight", None, "token_embd.weight is missing"),
        ("blk.1.attn_k.weight", None, "blk.1.attn_k.weight is missing"),
        ("token_embd.weight", (np.ones((300, 64), "f4"), None), "512 tokens, but token_embd"),
        ("output_norm.weight", (np.ones((1, 64), "f4"), None), "is [1, 64], not [64]"),
        (
            "output_norm.weight",
            (np.ones(64, "i4"), None),
            "output_norm.weight is in the format i32",
        ),
        ("blk.0.ffn_up.weight", (np.ones((256, 80), "u1"), Format.Q8_1), "format q8_1"),
        ("output_norm.weight", (np.full(64, np.nan, "f4"), None), "logits are not finite"),
    ],
)
def test_bad_tensors(name, stored, message, tmp_path):
    model = Model(architecture="qwen2")
    model.stored[name] = stored
    if stored is None:
        del model.stored[name]
    path = model.write(tmp_path / "m.gguf")
    assert message in generate(path, "--device", "cpu", "--top-k", 5, code=1).stderr


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_greedy_decoding_refuses_one_logit_that_is_not_finite(value, tmp_path):
    model = Model(tied=False)
    output = np.zeros((512, 64), "f4")
    output[300:302, 0] = value, -value
    model.stored["output.weight"] = (output, None)
    path = model.write(tmp_path / "m.gguf")
    for prompt in (PROMPT, "Q"):  # by prefill, and by the recorded step
        done = generate(path, "-n", 3, prompt=prompt, code=1)
        assert "logits are not finite" in done.stderr and not done.stdout.strip()


def test_files_that_are_no_such_model(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(3))
    for path, message in (
        (Model(architecture="mamba").write(tmp_path / "a.gguf"), "architecture 'mamba'"),
        (Model(token_metadata={"model": "rwkv"}).write(tmp_path / "b.gguf"), "rwkv"),
        (tmp_path / "x.npy", "is a npy file, but a model is a GGUF file"),
        (tmp_path / "absent.gguf", "absent.gguf"),
    ):
        assert message in generate(path, code=1).stderr


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-n 0", 2, "-n takes an integer from 1"),
        ("--top-k 2.5", 2, "--top-k takes an integer"),
        ("--top-p 1.5", 2, "--top-p takes a number from 0 to 1, not '1.5'"),
        ("--temperature nan", 2, "--temperature takes a number"),
        ("--seed 99999999999999999999", 2, "--seed takes an integer"),
        ("--system Weave", 2, "--system needs --chat"),
        ("--format qwen3", 2, "--format needs --chat"),
        ("--no-thinking", 2, "--no-thinking needs --chat"),
        ("--quantize q3", 2, "--quantize takes q8_0 or q4_0"),
        ("--context 2", 1, "but the context holds 2"),
        ("--context 65", 1, "more than the 64 that the model was trained for"),
        ("--prompt=", 2, "--prompt is given twice"),
        ("--device no-such-device", 3, "no-such-device"),
    ],
)
def test_bad_options(options, code, message, path):
    done = generate(path, *options.split(), code=code)
    assert message in done.stderr and not done.stdout


def test_a_prompt_is_needed(path):
    assert "--prompt is missing" in run("generate", path, code=2).stderr
    assert "the prompt is empty" in run("generate", path, "--prompt=", code=1).stderr
