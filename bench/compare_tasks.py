#!/usr/bin/env python3
"""Times embedding short sentences, from text to vectors on the host, beside sentence-transformers.

The model has all-MiniLM-L6-v2's shapes, seeded random weights and a made-up vocabulary, so nothing
is downloaded. Both sides work in f32, and the best of their runs counts. Vectors that differ fail
the script. It needs the packages onnx, sentence-transformers, tokenizers, torch and transformers.
"""

import argparse
import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from tokenizers import BertWordPieceTokenizer

import onnx_exports
import tenweft as tw

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "."]
ENDINGS = ["s", "ed", "ing", "ly"]
TOLERANCE = 1e-4


def made_up_words(count: int) -> list[str]:
    rng, words = np.random.default_rng(0), dict[str, None]()
    while len(words) < count:
        words[rng.integers(97, 123, rng.integers(2, 9), np.uint8).tobytes().decode()] = None
    return list(words)


def sentences(words: list[str], count: int) -> list[str]:
    """From 5 to 20 words each, of which one in five takes two tokens."""
    rng = np.random.default_rng(1)
    ends = np.cumsum(rng.integers(5, 21, count)).tolist()
    picks = zip(
        rng.integers(len(words), size=ends[-1]), rng.integers(20, size=ends[-1]), strict=True
    )
    text = [words[word] + "".join(ENDINGS[ending : ending + 1]) for word, ending in picks]
    return [" ".join(text[a:b]).capitalize() + "." for a, b in zip([0, *ends], ends, strict=False)]


def write_folder(folder: Path) -> list[str]:
    """Both sides open the same one. Gives the words of its vocabulary."""
    network = onnx_exports.NETWORKS["minilm"]
    model = onnx_exports.seeded(network)
    model.save_pretrained(folder)
    onnx_exports.export(network, model, "torchscript", folder / "model.onnx")
    others = SPECIAL + [f"##{ending}" for ending in ENDINGS]
    words = made_up_words(model.config.vocab_size - len(others))
    tokenizer = BertWordPieceTokenizer({name: i for i, name in enumerate(others + words)})
    tokenizer.save(str(folder / "tokenizer.json"))
    modules = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "do_lower_case": True},
        "sentence_bert_config.json": {"max_seq_length": 256},
        "1_Pooling/config.json": {
            "word_embedding_dimension": 384,
            "pooling_mode_mean_tokens": True,
        },
        "modules.json": [
            {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for i, (kind, path) in enumerate(modules.items())
        ],
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return words


def report(name: str, run: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The first run compiles and warms up, and is shown apart."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = np.asarray(run())
        times.append(time.perf_counter() - start)
    best = min(times[1:])
    print(f"{name:42} {best * 1e3:8.1f} ms, first run {times[0] * 1e3:8.1f} ms", flush=True)
    return best, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu", help="tenweft's")
    parser.add_argument("--peer", default="cuda", help="PyTorch's device")
    parser.add_argument("--count", type=int, default=10_000, help="of sentences")
    parser.add_argument(
        "--batches", type=int, nargs="+", default=[32, 256, 1024], help="the peer's"
    )
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as folder:
        texts = sentences(write_folder(Path(folder)), args.count)
        ours = tw.tasks.embedder(folder, device=args.device)
        theirs = SentenceTransformer(folder, device=args.peer)
    assert next(theirs.parameters()).dtype == torch.float32
    seconds, vectors = report("tenweft", lambda: ours(texts), 3)
    best, error = math.inf, 0.0
    for size in args.batches:
        run = partial(theirs.encode, texts, batch_size=size, show_progress_bar=False)
        taken, wanted = report(f"sentence-transformers, batches of {size}", run, 1 + (size > 32))
        best, error = min(best, taken), float(np.max([error, np.abs(vectors - wanted).max()]))
    print(f"{args.count} sentences, {ours.embed(texts).tokens} tokens, on {ours.device}")
    print(f"{best / seconds:.2f} times the peer's best speed; largest difference {error:.1e}")
    if not error <= TOLERANCE:
        sys.exit("the vectors differ")


if __name__ == "__main__":
    main()
