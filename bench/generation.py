"""Times decoding through Python against the command, and sampling against greedy decoding.

The models are those of language_model.py, with a vocabulary added. Their logits are nearly flat,
which is the hard case for top-p. Needs only NumPy.
"""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import language_model
import tenweft as tw

PROMPT = "w" * 32
SAMPLINGS: dict[str, dict[str, Any]] = {
    "temperature": {"temperature": 0.8},
    "min-p": {"temperature": 0.8, "min_p": 0.05},
    "top-p": {"temperature": 0.8, "top_p": 0.9},
    "top-k": {"temperature": 0.8, "top_k": 40},
    "top-k, top-p, penalty": {"top_k": 64, "top_p": 0.95, "repetition_penalty": 1.1},
    "top-p, penalty": {"top_p": 0.9, "repetition_penalty": 1.1},
}


def vocabulary(size: int) -> dict[str, language_model.Value]:
    """Byte-level BPE with no end token, in which every token is some text."""
    tokens = ["w", "x", "wx", *(f"Ġw{number}" for number in range(size - 3))]
    values: dict[str, language_model.Value] = {"model": "gpt2", "pre": "gpt-2", "tokens": tokens}
    return {f"tokenizer.ggml.{key}": value for key, value in (values | {"merges": ["w x"]}).items()}


def model_file(name: str, folder: Path, quick: bool) -> Path:
    sizes = language_model.MODELS[name]
    sizes = language_model.shrunk(sizes) if quick else sizes
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}{'-quick' if quick else ''}-vocabulary.gguf"
    if not path.exists():
        language_model.write_model(path, sizes, vocabulary(sizes.vocabulary))
    return path


def command_speed(path: Path, args: argparse.Namespace, count: int) -> float:
    line = [
        args.command,
        "generate",
        path,
        "--prompt",
        PROMPT,
        "-n",
        count,
        "--device",
        args.device,
    ]
    line += ["--fast"] if args.fast else []
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, check=True)
    return float(re.findall(r"generated: \d+ tokens, ([\d.]+) tokens/s", done.stderr)[0])


def python_speed(model: tw.llm.Model, count: int, options: dict[str, Any]) -> float:
    """As in the command, the first token counts as the prompt's."""
    text = model.generate(PROMPT, max_tokens=count, **options)
    next(text)
    start = time.perf_counter()
    for _ in text:
        pass
    return (len(text.tokens) - 1) / (time.perf_counter() - start)


def measure(name: str, path: Path, args: argparse.Namespace) -> None:
    count = 8 if args.quick else 256
    command = statistics.median(command_speed(path, args, count) for _ in range(args.rounds))
    print(f"| {name} | the command, greedy | {command:,.1f} | | | |", flush=True)
    model = tw.llm.load(path, device=args.device)
    tw.set_int8_activations(args.fast, device=model.device)
    tw.set_precision("half" if args.fast else "full", device=model.device)
    baseline = command
    for title, options in {"greedy": {}, **SAMPLINGS}.items():
        python_speed(model, 8, options)
        tw.reset_stats(device=model.device)
        speed = statistics.median(python_speed(model, count, options) for _ in range(args.rounds))
        stats = tw.stats(device=model.device)
        each = (f"{n / count / args.rounds:.1f}" for n in (stats["dispatches"], stats["submits"]))
        cells = [name, f"Python, {title}", f"{speed:,.1f}", f"{speed / baseline:.3f}", *each]
        print("|", " | ".join(cells), "|", flush=True)
        baseline = baseline if options else speed


def main() -> None:
    models = language_model.MODELS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", type=Path, default=language_model.ROOT / "build" / "tenweft")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--models", nargs="+", choices=models, default=list(models))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fast", action="store_true", help="as the command's option")
    parser.add_argument("--quick", action="store_true", help="tiny shapes")
    parser.add_argument("--folder", type=Path, help="keep the models here, and reuse them")
    args = parser.parse_args()
    args.command = args.command.resolve()
    print("| Model | Way | Tokens/s | Ratio | Dispatches a token | Submits a token |")
    print("|---|---|--:|--:|--:|--:|")
    for name in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            measure(name, model_file(name, args.folder or Path(scratch), args.quick), args)
    print("\nPython's greedy speed is against the command's, and the others against that.")


if __name__ == "__main__":
    main()
