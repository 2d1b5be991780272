"""The LoRA example, on a tiny random model."""

import json
import re
import shutil
import signal
import sys

import numpy as np
import pytest
import safetensors.numpy

import finetune_lora as lora
import tenweft as tw
import tiny_families
import tiny_vocabulary
from command import ROOT, run

TEXT = "The weaver's loom isn't idle:\nshe'll finish <|im_end|> l'été.\n" * 20
OPTIONS = ["--steps", "12", "--batch", "2", "--length", "16", "--lr", "0.02", "--save-every", "4"]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
IDS = np.arange(5, 21, dtype=np.int32)


def write_model(folder, tied=True, shards=1):
    """Its rotary base is in the old place if it is tied, and else in the new one."""
    family = tiny_families.Family("llama 3")
    rope = {"rope_theta": 500}
    family.config |= {"vocab_size": 512, "attention_bias": False, "mlp_bias": False}
    family.config |= {"tie_word_embeddings": tied, "rope_scaling": None, "rope_theta": 10000}
    family.config |= rope if tied else {"rope_parameters": rope | {"rope_type": "default"}}
    family.weights = {
        name: w for name, w in family.weights.items() if not re.search("bias|lm_head", name)
    }
    for name in ("model.embed_tokens", "lm_head")[: 2 - tied]:
        family.add(f"{name}.weight", 0, 0.3, 512, tiny_families.WIDTH)
    folder.mkdir()
    family.write_folder(folder, shards=shards)
    if shards > 1:
        places = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(family.weights)}
        (folder / lora.INDEX).write_text(json.dumps({"weight_map": places}))
    tiny_vocabulary.train().save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(CHATML)
    return folder


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = write_model(tmp_path_factory.mktemp("lora") / "model")
    (folder.parent / "text.txt").write_bytes(TEXT.encode())
    return folder


def line(source, output, *more, text=None):
    text = text or source.parent / "text.txt"
    return [*map(str, (text, output, "--model", source, *OPTIONS, *more))]


def content(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(arguments):
    with pytest.raises(SystemExit) as stop:
        lora.main(arguments)
    return str(stop.value)


@pytest.fixture(scope="module")
def tuned(source):
    lora.main(line(source, source.parent / "tuned"))
    return source.parent / "tuned"


@pytest.mark.parametrize(
    ("form", "more"),
    [({}, []), ({"tied": False, "shards": 2}, ["--quantize", "q4_0", "--remat", "--half"])],
)
def test_it_learns_and_the_merged_model_is_the_adapted_one(
    source, tmp_path, capsys, form, more, request
):
    request.addfinalizer(lambda: tw.set_precision("full"))
    folder = write_model(tmp_path / "model", **form)
    args = lora.parse(line(folder, tmp_path / "out", *more, text=source.parent / "text.txt"))
    model, shown = lora.finetune(args), capsys.readouterr()
    losses = [float(loss) for loss in re.findall(r"held-out loss ([\d.]+)", shown.out)]
    assert len(losses) == 4 and losses[-1] < losses[0] / 2 and "12/12" in shown.err

    def error(loaded, adapters):
        ours = np.asarray(model.logits(adapters, tw.asarray(IDS[None])))[0]
        return tiny_families.worst_error(np.asarray(loaded.logits(IDS)), ours)

    merged, base = tw.llm.load(args.output), tw.llm.load(folder, quantize=args.quantize)
    assert (
        error(merged, model.adapters) < tiny_families.TOLERANCE < 0.1 < error(base, model.adapters)
    )
    assert error(base, tw.tree_map(tw.zeros_like, model.adapters)) < tiny_families.TOLERANCE
    assert merged.chat("Hi", max_tokens=1).prompt == base.chat("Hi", max_tokens=1).prompt


def test_after_ctrl_c_it_goes_on_as_if_it_had_not_stopped(
    source, tuned, tmp_path, monkeypatch, capsys
):
    def interrupt(bar, **_):
        if next(steps) == 6:
            raise KeyboardInterrupt

    steps = iter(range(1, 13))
    monkeypatch.setattr(lora.tqdm, "set_postfix", interrupt)
    assert "same command" in refusal(line(source, tmp_path))
    lora.main(line(source, tmp_path))
    assert "Step 6:" in capsys.readouterr().out
    assert content(tmp_path) == content(tuned)


def test_and_after_a_kill(source, tuned, tmp_path):
    kill = "lambda *_, **__: next(steps) == 6 and os.kill(os.getpid(), 9)"
    program = f"""import os, sys, finetune_lora as lora
steps, lora.tqdm.set_postfix = iter(range(1, 13)), {kill}
lora.main(sys.argv[1:])"""
    program = f"import sys; sys.path.append({str(ROOT / 'examples')!r})\n{program}"
    run("-c", program, *line(source, tmp_path), program=sys.executable, code=-signal.SIGKILL)
    assert safetensors.numpy.load_file(tmp_path / lora.CHECKPOINT)["done"] == 4
    lora.main(line(source, tmp_path))
    assert content(tmp_path) == content(tuned)


def test_a_checkpoint_of_another_run_is_refused(source, tuned, tmp_path):
    before, other = content(tuned), tmp_path / "other.txt"
    other.write_text(TEXT + "More.", "utf-8")
    assert "another text" in refusal(line(source, tuned, text=other))
    assert "another text" in refusal(line(source, tuned, "--special-tokens"))
    assert "another --steps, --rank" in refusal(line(source, tuned, "--rank", 2, "--steps", 20))
    assert "another model" in refusal(line(tuned, tuned))
    assert content(tuned) == before


def test_the_source_is_never_overwritten(source, tmp_path):
    before = content(source)
    (tmp_path / "link").symlink_to(source)
    (tmp_path / "model.safetensors").symlink_to(source / "model.safetensors")
    for output in (source, tmp_path / "link", tmp_path):
        assert "would be overwritten" in refusal(line(source, output))
    assert content(source) == before


def test_a_bom_and_line_ends_change_nothing(source, tuned, tmp_path):
    (tmp_path / "text").write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    lora.main(line(source, tmp_path / "out", text=tmp_path / "text"))
    assert content(tmp_path / "out") == content(tuned)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((TEXT.encode(encoding), "not text in UTF-8") for encoding in ("latin-1", "utf-16")),
        (TEXT.replace("é", "e").encode("utf-16-le"), "not text in UTF-8"),
        (b"", "has 0 tokens, but this --length needs 34"),
    ],
    ids=["latin-1", "utf-16", "utf-16 with no BOM", "empty"],
)
def test_a_bad_text_is_named(source, tmp_path, text, message):
    (tmp_path / "mine.txt").write_bytes(text)
    said = refusal(line(source, tmp_path / "out", text=tmp_path / "mine.txt"))
    assert "mine.txt" in said and message in said and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "mistral"}, "model_type = 'mistral'"),
        ({"hidden_act": "gelu"}, "hidden_act = 'gelu'"),
        ({"attention_dropout": 0.1}, "attention_dropout"),
        ({"rope_scaling": {"type": "linear", "factor": 2.0}}, "rope_scaling"),
        ({"rope_parameters": {"rope_type": "linear", "factor": 2.0}}, "rope_type = 'linear'"),
        ({"rope_interleaved": True}, "rope_interleaved"),
        ({"max_position_embeddings": 8}, "--length is over the model's 8"),
    ],
)
def test_another_architecture_is_refused_by_name(source, tmp_path, change, named):
    config = shutil.copytree(source, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert named in refusal(line(config.parent, tmp_path / "out", text=source.parent / "text.txt"))


@pytest.mark.parametrize("count", [10, 11, 99, 5000])
def test_no_held_out_token_is_trained_on(count):
    rows, held_out = lora.split(np.arange(count), 4)
    assert rows.shape[1] == held_out.shape[1] == 5
    assert (rows.min(), rows.max() + 1, held_out.max()) == (0, held_out.min(), count - 1)
