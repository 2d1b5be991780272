"""The transformer, through llm_probe. test_generate.py covers the command."""

import json
import os
import sys

import numpy as np
import pytest

import tenweft as tw
import tiny_families
from command import PROBE, ROOT, run
from tiny_families import worst_error
from tiny_model import Model

TOKENS = np.random.default_rng(3).integers(0, 512, 21)
MIXED = {
    "token_embd": "Q8_0",
    "output": "Q5_0",
    "attn_q": "Q4_0",
    "attn_k": "Q4_0",
    "blk.0.attn_v": "Q5_1",
    "blk.1.attn_v": "Q4_0",
    "attn_output": "Q4_1",
    "ffn_gate": "Q4_0",
    "blk.0.ffn_up": "Q4_0",
    "blk.0.ffn_down": "Q6_K",
    "blk.1.ffn_down": "Q4_K",
}
MODELS = {
    "llama": {},
    "llama 3": {"divisors": True, "base": 500000.0, "tied": False, "formats": MIXED},
    "linear scaling of part of a head": {
        "stretch": 4.0,
        "turned": 24,
        "kv_heads": 4,
        "depth": 32,
        "layers": 1,
    },
    "qwen2": {"architecture": "qwen2", "base": 1e6, "kv_heads": 1, "formats": MIXED},
}
# A value that rounds to the other side in the f16 cache moves by a thousandth of itself.
TOLERANCE = 3e-4


def probe(*args, **options):
    return run(*map(str, args), program=PROBE, **options)


def computed(command, model, folder, *options, tokens=TOKENS):
    np.save(folder / "tokens.npy", tokens)
    probe(command, model.write(folder / "m.gguf"), "tokens.npy", "out.npy", *options, cwd=folder)
    return np.load(folder / "out.npy")


@pytest.fixture
def in_f32(monkeypatch):
    monkeypatch.setenv("TENWEFT_MATRIX_UNITS", "0")


@pytest.fixture(scope="module")
def on_hardware():
    return tw.open_device().info()["kind"] not in ("cpu", "software")


def test_prompts_on_matrix_units_are_near(tmp_path):
    """There each of a pass's dozen products rounds both operands, by up to 2^-11."""
    model = Model(**MODELS["llama 3"])
    logits = computed("logits", model, tmp_path, "--prefill", 13)
    assert worst_error(logits, model.logits(TOKENS)) < 8 * 2**-11


@pytest.mark.usefixtures("in_f32")
@pytest.mark.parametrize("name", MODELS)
def test_prefill_then_steps_match_numpy(name, on_hardware, tmp_path):
    model = Model(**MODELS[name])
    # Another depth would cost a GPU's run new shaders, and only the loader differs.
    device = ("--device", "cpu") if model.turned < model.depth else ()
    logits = computed("logits", model, tmp_path, "--prefill", 13, "--piece", 777, *device)
    # On a real GPU, a step's queries pass through the cache.
    rounded = slice(13, None) if on_hardware and not device else slice(0)
    assert worst_error(logits, model.logits(TOKENS, rounded)) < TOLERANCE


def test_gemma_keeps_activations_past_the_range_of_halves(tmp_path):
    family = tiny_families.Family("gemma3 in the new form")
    for name in family.weights:
        if "pre_feedforward" in name:
            family.weights[name] *= 2**19
    logits = tiny_families.probed(tmp_path, family.write_folder(tmp_path), "--prefill", 13)
    assert worst_error(logits, family.logits(tiny_families.TOKENS)) < tiny_families.TOLERANCE


@pytest.mark.usefixtures("in_f32")
def test_steps_and_chunks_equal_one_prefill(tmp_path):
    model = Model()
    whole = computed("logits", model, tmp_path)
    steps = computed("logits", model, tmp_path, "--prefill", 0, "--context", len(TOKENS))
    assert worst_error(steps, whole) < TOLERANCE
    chunks = computed("logits", model, tmp_path, "--prefill", 17, "--chunk", 8, "--last")
    assert worst_error(chunks, whole[16:]) < TOLERANCE


def test_fast_mode_is_near(tmp_path):
    model = Model(**MODELS["llama 3"])
    logits = computed("logits", model, tmp_path, "--prefill", 13, "--fast")
    assert TOLERANCE < worst_error(logits, model.logits(TOKENS)) < 0.05


def test_each_text_has_its_own_losses(tmp_path):
    model, texts = Model(), TOKENS.reshape(3, 7)
    logits = np.stack([model.logits(text[:-1]) for text in texts])
    chosen = np.take_along_axis(logits, texts[:, 1:, None], -1)[..., 0]
    expected = np.log(np.exp(logits).sum(-1)) - chosen
    losses = computed("losses", model, tmp_path, "--device", "cpu", tokens=texts)
    assert worst_error(losses, expected) < TOLERANCE


def test_a_step_is_few_dispatches_and_no_compile(tmp_path):
    def bench(layers):
        path = Model(layers=layers).write(tmp_path / "m.gguf")
        return json.loads(probe("bench", path, "--prompt-tokens", 3, "--tokens", 4).stdout)

    one, two = (bench(layers)["decode"] for layers in (1, 2))
    layer = two["dispatches"] - one["dispatches"]
    assert layer <= 11
    # The rotary table, the cache's rows, the last norm, the output and the argmax, with no check of
    # the token that this gives.
    assert one["dispatches"] - layer <= 5
    assert two["cold_compiles"] == 0


def test_the_benchmark_checks_its_model(tmp_path):
    script, figures = ROOT / "bench" / "language_model.py", tmp_path / "figures.json"
    device = os.environ.get("TENWEFT_DEVICE", "auto")
    options = ("--quick", "--mode", "fast", "--probe", PROBE, "--device", device, "--json", figures)
    run(script, *options, "--models", "qwen3-0.6b", program=sys.executable)
    result = json.loads(figures.read_text())["qwen3-0.6b"]["fast"]
    assert result["decode"]["tokens_per_second"] > 0
    assert 0 < result["decode"]["error"] < 0.05
