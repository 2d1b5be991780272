"""The manual's samples run. Those of one page share their variables.

A C sample's comment "prints TEXT" promises a line that starts so. js/test/docs.test.mjs runs the
JavaScript samples, and test_install_c.py those of install.md.
"""

import os
import re

import numpy as np
import pytest
import soundfile
from PIL import Image

import tenweft as tw
import tiny_whisper
from c_program import BUILD, build, output_of
from command import ROOT
from gguf_files import write_gguf
from tiny_model import Model
from tiny_tasks import write_classifier, write_embedder
from tiny_vocabulary import write_bert

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES.remove(ROOT / "docs/guide/install.md")
WITH_JAVASCRIPT = ("README.md", "onnx.md", "language-models.md", "tasks.md")
AROUND_C = """#include <stdio.h>
#include <tenweft/tenweft.h>
int main(void) {
tnw_context *ctx = tnw_open(NULL);
tnw_scope_begin(ctx);
%s
bool failed = *tnw_last_error(ctx) != 0;
fputs(tnw_last_error(ctx), stderr);
tnw_close(ctx);
return failed;
}
"""
AROUND_CPP = """#include <iostream>
#include <tenweft/tenweft.hpp>
namespace tw = tenweft;
using tw::call;
int main() {
tw::Context ctx;
%s
}
"""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def samples(page, language):
    return [code for kind, code in blocks(page) if kind == language]


def commands(page):
    lines = [line for code in samples(page, "sh") for line in code.splitlines()]
    return [
        line for line in lines if re.match(r"(\w+=\S+ )*(build/)?(tenweft|llm/llm_probe) ", line)
    ]


def on_pages_with(find):
    pages = [page for page in PAGES if find(page)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The checkout as the samples see it, with the files that they name."""
    folder = tmp_path_factory.mktemp("samples")
    (folder / "build").symlink_to(BUILD)
    (folder / "examples").symlink_to(ROOT / "examples")
    matrix = np.eye(64, dtype=np.float32)
    for name in "abx":
        np.save(folder / f"{name}.npy", matrix)
    write_gguf(folder / "ffn.gguf", dict.fromkeys(["gate", "up"], (matrix, None)))
    Model(layers=1, context=1024).write(folder / "model.gguf")
    return folder


def run(page, folder, *command):
    """On the CPU, where nothing has to be compiled, unless the page is about WGSL."""
    device = "gpu" if samples(page, "wgsl") else "cpu"
    path = f"{BUILD}{os.pathsep}{os.environ['PATH']}"
    return output_of(*command, cwd=folder, TENWEFT_DEVICE=device, PATH=path)


def test_every_sample_is_of_a_kind_that_is_run():
    for page in PAGES:
        known = {"js"} if page.name == "javascript.md" else {"c", "cpp", "python", "sh", "console"}
        known |= {"js"} if page.name in WITH_JAVASCRIPT else set()
        known |= {"wgsl"} if page.name == "kernels.md" else {"text"}
        assert {kind for kind, _ in blocks(page)} <= known, page.name


@on_pages_with(lambda page: samples(page, "python"))
def test_python(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    if page.name in ("README.md", "language-models.md"):  # A path stands in for a name on the hub.
        (tmp_path / "HuggingFaceTB").mkdir()
        Model(layers=1, context=1024).write(tmp_path / "HuggingFaceTB/SmolLM2-135M-Instruct")
    if page.name == "tokenizers.md":
        write_bert(tmp_path / "google-bert/bert-base-uncased", "hello , world ! who ? she does .")
    if page.name == "tasks.md":
        write_embedder(tmp_path / "Xenova/all-MiniLM-L6-v2")
        write_classifier(tmp_path / "models/resnet-50")
        Image.new("RGB", (20, 30)).save(tmp_path / "photo.jpg")
        tiny_whisper.write(tmp_path / "models/whisper")
        soundfile.write(tmp_path / "talk.wav", tiny_whisper.sound(1), tiny_whisper.RATE)
    variables = {}
    for number, code in enumerate(samples(page, "python"), 1):
        exec(compile(code, f"{page.name}, sample {number}", "exec"), variables)


def programs(page):
    found = []
    for kind, around in {"c": AROUND_C, "cpp": AROUND_CPP}.items():
        whole = [code for code in samples(page, kind) if "int main(" in code]
        bodies = "".join(code for code in samples(page, kind) if code not in whole)
        found += [(kind, code) for code in whole + [around % bodies] * bool(bodies)]
    return found


@on_pages_with(programs)
def test_c(page, folder, tmp_path):
    for kind, code in programs(page):
        source = tmp_path / f"sample.{kind}"
        source.write_text(code)
        printed = "\n" + run(page, folder, build(source, tmp_path))
        for promised in re.findall(r"(?:/\*|//) prints (.*?)(?: \*/)?$", code, re.MULTILINE):
            assert f"\n{promised}" in printed


@on_pages_with(commands)
def test_commands(page, folder):
    for line in commands(page):
        run(page, folder, "sh", "-c", line)


@on_pages_with(lambda page: samples(page, "console"))
def test_transcripts(page, folder):
    for transcript in samples(page, "console"):
        line, shown = transcript.removeprefix("$ ").split("\n", 1)
        assert shown in run(page, folder, "sh", "-c", f"{line} 2>&1 || true")


def test_the_whole_shader():
    [source] = samples(ROOT / "docs/guide/kernels.md", "wgsl")
    lists = {"outputs": "y: f32", "inputs": "x: f32", "scalars": "a: f32"}
    axpy = tw.kernel(source, **lists, entry="main", device="gpu")
    ones = tw.ones(3, device="gpu")
    assert axpy(ones + 1, 10, out=ones, grid=1).tolist() == [21, 21, 21]
