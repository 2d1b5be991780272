"""Times models of real shapes with random Q4_0 weights, and checks them against the CPU.

Needs only NumPy, and build/llm/llm_probe. Exits with 1 if the logits disagree. With --llama-bench,
llama.cpp runs the same files, and decodes from the end of the same length of prompt.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = int | float | str | list[str]

ROOT = Path(__file__).resolve().parent.parent
ALIGNMENT = 32
GGUF_U32, GGUF_F32, GGUF_STRING, GGUF_ARRAY = 4, 6, 8, 9
TENSOR_F32, TENSOR_Q4_0 = 0, 2
BLOCK, BLOCK_BYTES = 32, 18
# Of a row of logits, in the 2-norm. The cache and matrix units round to f16 in both modes.
TOLERANCES = {"default": 5e-3, "fast": 0.06}
# llama.cpp's Vulkan build with the matrix extension that WGSL has, and with the best that it finds.
RIVALS = {"portable": {"GGML_VK_DISABLE_COOPMAT2": "1"}, "default": {}}


@dataclass(frozen=True)
class Sizes:
    architecture: str
    vocabulary: int
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    depth: int
    context: int
    window: int = 0
    prompts: tuple[int, ...] = (512, 4096)  # decoding follows the first
    tokens: int = 128


MODELS = {
    "llama-3.2-1b": Sizes("llama", 128256, 16, 2048, 8192, 32, 8, 64, 131072),
    "qwen3-0.6b": Sizes("qwen3", 151936, 28, 1024, 3072, 16, 8, 128, 40960),
    "gemma-3-1b": Sizes("gemma3", 262144, 26, 1152, 6912, 4, 1, 256, 32768, window=512),
}
CHECKED_PREFILL, CHECKED_STEPS = 40, 4


def shrunk(sizes: Sizes) -> Sizes:
    layers = 6 if sizes.window else 2  # llama.cpp needs one that has no window
    small = Sizes(sizes.architecture, 512, layers, 128, 256, 4, 2, 32, 64, min(sizes.window, 8))
    return replace(small, prompts=(16,), tokens=4)


def metadata(sizes: Sizes) -> dict[str, Value]:
    values: dict[str, int | float] = {
        "vocab_size": sizes.vocabulary,
        "block_count": sizes.layers,
        "context_length": sizes.context,
        "embedding_length": sizes.width,
        "feed_forward_length": sizes.hidden,
        "attention.head_count": sizes.heads,
        "attention.head_count_kv": sizes.kv_heads,
        "attention.key_length": sizes.depth,
        "attention.value_length": sizes.depth,
        "attention.layer_norm_rms_epsilon": 1e-5,
        "rope.freq_base": 500000.0,
    }
    if sizes.window:
        values["attention.sliding_window"] = sizes.window
    own = {f"{sizes.architecture}.{key}": value for key, value in values.items()}
    return {"general.architecture": sizes.architecture, "tokenizer.ggml.model": "no_vocab", **own}


def shapes(sizes: Sizes) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, depth = sizes.width, sizes.depth
    yield "token_embd", (sizes.vocabulary, width)
    yield "output_norm", (width,)
    if sizes.architecture == "llama":
        yield "rope_freqs", (depth // 2,)
    for layer in range(sizes.layers):
        yield f"blk.{layer}.attn_norm", (width,)
        yield f"blk.{layer}.attn_q", (sizes.heads * depth, width)
        yield f"blk.{layer}.attn_k", (sizes.kv_heads * depth, width)
        yield f"blk.{layer}.attn_v", (sizes.kv_heads * depth, width)
        yield f"blk.{layer}.attn_output", (width, sizes.heads * depth)
        yield f"blk.{layer}.ffn_norm", (width,)
        yield f"blk.{layer}.ffn_gate", (sizes.hidden, width)
        yield f"blk.{layer}.ffn_up", (sizes.hidden, width)
        yield f"blk.{layer}.ffn_down", (width, sizes.hidden)
        if sizes.architecture != "llama":
            yield f"blk.{layer}.attn_q_norm", (depth,)
            yield f"blk.{layer}.attn_k_norm", (depth,)
        if sizes.architecture == "gemma3":
            yield f"blk.{layer}.post_attention_norm", (width,)
            yield f"blk.{layer}.post_ffw_norm", (width,)


def random_tensor(rng: np.random.Generator, shape: tuple[int, ...]) -> NDArray[Any]:
    """A vector near 1, or the Q4_0 blocks of a matrix that keeps the size of its input."""
    if len(shape) == 1:
        return rng.uniform(0.8, 1.2, shape).astype("<f4")
    count = math.prod(shape) // BLOCK
    words = rng.bit_generator.random_raw(-(-count * BLOCK_BYTES // 8))
    blocks: NDArray[Any] = words.view("<f2")[: count * BLOCK_BYTES // 2].reshape(count, -1)
    # Codes are -8 to 7, with a root mean square of 4.6. Scales of both signs cancel their mean.
    scales = np.linspace(-1.7, 1.7, 256) / (4.6 * math.sqrt(shape[1]))
    blocks[:, 0] = scales.astype("<f2")[rng.integers(0, 256, count, dtype=np.uint8)]
    return blocks


def string(text: str) -> bytes:
    return struct.pack("<Q", len(text.encode())) + text.encode()


def typed(value: Value) -> bytes:
    if isinstance(value, list):
        return struct.pack("<IIQ", GGUF_ARRAY, GGUF_STRING, len(value)) + b"".join(
            map(string, value)
        )
    if isinstance(value, str):
        return struct.pack("<I", GGUF_STRING) + string(value)
    if isinstance(value, int):
        return struct.pack("<II", GGUF_U32, value)
    return struct.pack("<If", GGUF_F32, value)


def header(sizes: Sizes, more: dict[str, Value]) -> bytes:
    entries, tensors = metadata(sizes) | more, list(shapes(sizes))
    parts = [struct.pack("<4sIQQ", b"GGUF", 3, len(tensors), len(entries))]
    parts += [string(key) + typed(value) for key, value in entries.items()]
    offset = 0
    for name, shape in tensors:
        rank, count = len(shape), math.prod(shape)
        kind = TENSOR_F32 if rank == 1 else TENSOR_Q4_0
        parts.append(string(f"{name}.weight"))
        parts.append(struct.pack(f"<I{rank}QIQ", rank, *shape[::-1], kind, offset))
        offset += count * 4 if rank == 1 else count // BLOCK * BLOCK_BYTES
        offset += -offset % ALIGNMENT
    return b"".join(parts)


def write_model(path: Path, sizes: Sizes, more: dict[str, Value] | None = None) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(header(sizes, more or {}))
        for _, shape in shapes(sizes):
            file.write(bytes(-file.tell() % ALIGNMENT))
            file.write(random_tensor(rng, shape).data)


@dataclass(frozen=True)
class Probe:
    program: Path
    model: Path
    sizes: Sizes
    scratch: Path

    def run(self, command: str, device: str, mode: str, *args: object) -> str:
        line = [self.program, command, self.model, *args, "--device", device]
        line += ["--fast"] if mode == "fast" else []
        done = subprocess.run(list(map(str, line)), stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"llm_probe {command} failed on {device} in {mode} mode")
        return done.stdout

    def speeds(self, device: str, mode: str, *options: str) -> dict[str, dict[str, Any]]:
        """The report of each phase."""
        phases = {}
        for prompt in self.sizes.prompts:
            steps = self.sizes.tokens if prompt == self.sizes.prompts[0] else 1
            context = min(max(4096, prompt + self.sizes.tokens), self.sizes.context)
            counts = ("--prompt-tokens", prompt, "--tokens", steps, "--context", context)
            report = json.loads(self.run("bench", device, mode, *counts, *options))
            phases[f"prompt {prompt}"] = report["prefill"] | {"device": report["device"]}
            phases.setdefault("decode", report["decode"] | {"device": report["device"]})
        return phases

    def logits(self, device: str, mode: str) -> NDArray[np.float64]:
        tokens, out = self.scratch / "tokens.npy", self.scratch / "logits.npy"
        count = CHECKED_PREFILL + CHECKED_STEPS
        np.save(tokens, np.random.default_rng(1).integers(0, self.sizes.vocabulary, count))
        self.run("logits", device, mode, tokens, out, "--prefill", CHECKED_PREFILL)
        return np.asarray(np.load(out), np.float64)


def worst_errors(logits: NDArray[np.float64], expected: NDArray[np.float64]) -> dict[str, float]:
    errors = np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)
    return {
        "prompt": float(errors[:CHECKED_PREFILL].max()),
        "decode": float(errors[CHECKED_PREFILL:].max()),
    }


def llama_cpp_speeds(program: str, probe: Probe, settings: dict[str, str]) -> dict[str, float]:
    sizes = probe.sizes
    # The longest prompt comes first, to warm the device.
    prompts = ("-p", ",".join(map(str, sizes.prompts[::-1])), "-n", 0)
    speeds = {}
    for options in (prompts, ("-p", 0, "-n", sizes.tokens, "-d", sizes.prompts[0])):
        line = list(map(str, [program, "-m", probe.model, "-fa", 1, "-o", "json", *options]))
        done = subprocess.run(line, env=os.environ | settings, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{' '.join(line)} failed:\n{done.stderr}")
        for test in json.loads(done.stdout):
            phase = "decode" if test["n_gen"] else f"prompt {test['n_prompt']}"
            speeds[phase] = statistics.median(test["samples_ts"])
    return speeds


def print_row(names: list[str], row: dict[str, Any]) -> None:
    speed = row["tokens_per_second"]
    cells = [*names, f"{speed:,.1f}", f"{row['dispatches']:g}"]
    cells.append(f"{row['error']:.1e}" if "error" in row else "")
    for theirs in row["llama_cpp"].values():
        cells += [f"{theirs:,.1f}", f"{speed / theirs:.2f}"]
    print("|", " | ".join(cells), "|", flush=True)


def measure(name: str, probe: Probe, args: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Each mode's phases. Prints each row as it comes."""
    expected = None if args.no_check else probe.logits("cpu", "default")
    options = [f"--{option}" for option in ("profile", "sample") if getattr(args, option)]
    rivals = {
        rival: llama_cpp_speeds(args.llama_bench, probe, settings)
        for rival, settings in RIVALS.items()
        if args.llama_bench
    }
    results = {}
    for mode in [args.mode] if args.mode else TOLERANCES:
        phases = results[mode] = probe.speeds(args.device, mode, *options)
        errors = {} if expected is None else worst_errors(probe.logits(args.device, mode), expected)
        for phase, row in phases.items():
            row["llama_cpp"] = {rival: speeds[phase] for rival, speeds in rivals.items()}
            if errors:
                row["error"] = errors[phase.split()[0]]
            print_row([name, mode, phase], row)
    return results


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, default=ROOT / "build" / "llm" / "llm_probe")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--mode", choices=TOLERANCES, help="only this mode")
    parser.add_argument("--llama-bench", metavar="PROGRAM", help="of llama.cpp's Vulkan build")
    parser.add_argument("--quick", action="store_true", help="tiny shapes")
    parser.add_argument("--sample", action="store_true", help="time sampling, not greedy decoding")
    parser.add_argument("--profile", action="store_true", help="list the kernels on stderr")
    parser.add_argument("--no-check", action="store_true", help="leave the logits unchecked")
    parser.add_argument("--folder", type=Path, help="keep the models here, and reuse them")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    titles = ["Tokens/s", "Dispatches a pass", "Error against the CPU"]
    for rival in RIVALS if args.llama_bench else ():
        titles += [f"llama.cpp, {rival}", "Ratio"]
    print("| Model | Mode | Phase |", " | ".join(titles), "|")
    print("|---|---|---|" + "--:|" * len(titles))
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in args.models:
            sizes = shrunk(MODELS[name]) if args.quick else MODELS[name]
            model = folder / f"{name}{'-quick' if args.quick else ''}.gguf"
            if not model.exists():
                write_model(model, sizes)
            results[name] = measure(
                name, Probe(args.probe.resolve(), model, sizes, Path(scratch)), args
            )
    rows = [
        (name, mode, row)
        for name, modes in results.items()
        for mode, phases in modes.items()
        for row in phases.values()
    ]
    print(f"\nOn {rows[0][2]['device']}.")
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    for name, mode, row in rows:
        if not row.get("error", 0) <= TOLERANCES[mode]:
            sys.exit(f"the {mode} logits of {name} are more than {TOLERANCES[mode]} from the CPU's")


if __name__ == "__main__":
    main()
