"""Times a model of Llama-3.2-1B's shapes with random Q4_0 weights, and checks it against the CPU.

Needs only NumPy, and build/llm/llm_probe. Exits with 1 if the logits disagree.
"""

from __future__ import annotations

import argparse
import json
import math
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
ALIGNMENT = 32
GGUF_U32, GGUF_F32, GGUF_STRING = 4, 6, 8
TENSOR_F32, TENSOR_Q4_0 = 0, 2
BLOCK, BLOCK_BYTES = 32, 18
# Of a row of logits, in the 2-norm. The f16 cache rounds in f32 mode too.
TOLERANCES = {"f32": 2e-3, "fast": 0.06}


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    context: int
    prompt_tokens: int
    tokens: int


LLAMA_1B = Sizes(128256, 16, 2048, 8192, 32, 8, context=131072, prompt_tokens=512, tokens=128)
QUICK = Sizes(512, 2, 128, 256, 4, 2, context=64, prompt_tokens=16, tokens=4)
CHECKED_PREFILL, CHECKED_STEPS = 40, 4


def metadata(sizes: Sizes) -> dict[str, int | float | str]:
    return {
        "general.architecture": "llama",
        "llama.block_count": sizes.layers,
        "llama.context_length": sizes.context,
        "llama.embedding_length": sizes.width,
        "llama.feed_forward_length": sizes.hidden,
        "llama.attention.head_count": sizes.heads,
        "llama.attention.head_count_kv": sizes.kv_heads,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.rope.freq_base": 500000.0,
    }


def shapes(sizes: Sizes) -> Iterator[tuple[str, tuple[int, ...]]]:
    width, depth = sizes.width, sizes.width // sizes.heads
    yield "token_embd", (sizes.vocabulary, width)
    yield "output_norm", (width,)
    yield "rope_freqs", (depth // 2,)
    for layer in range(sizes.layers):
        yield f"blk.{layer}.attn_norm", (width,)
        yield f"blk.{layer}.attn_q", (width, width)
        yield f"blk.{layer}.attn_k", (sizes.kv_heads * depth, width)
        yield f"blk.{layer}.attn_v", (sizes.kv_heads * depth, width)
        yield f"blk.{layer}.attn_output", (width, width)
        yield f"blk.{layer}.ffn_norm", (width,)
        yield f"blk.{layer}.ffn_gate", (sizes.hidden, width)
        yield f"blk.{layer}.ffn_up", (sizes.hidden, width)
        yield f"blk.{layer}.ffn_down", (width, sizes.hidden)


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


def typed(value: int | float | str) -> bytes:
    if isinstance(value, str):
        return struct.pack("<I", GGUF_STRING) + string(value)
    if isinstance(value, int):
        return struct.pack("<II", GGUF_U32, value)
    return struct.pack("<If", GGUF_F32, value)


def header(sizes: Sizes) -> bytes:
    entries, tensors = metadata(sizes), list(shapes(sizes))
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


def write_model(path: Path, sizes: Sizes) -> None:
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(header(sizes))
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

    def speeds(self, device: str, mode: str, *options: str) -> dict[str, Any]:
        counts = ("--prompt-tokens", self.sizes.prompt_tokens, "--tokens", self.sizes.tokens)
        return dict(json.loads(self.run("bench", device, mode, *counts, *options)))

    def logits(self, device: str, mode: str) -> NDArray[np.float64]:
        tokens, out = self.scratch / "tokens.npy", self.scratch / "logits.npy"
        count = CHECKED_PREFILL + CHECKED_STEPS
        np.save(tokens, np.random.default_rng(1).integers(0, self.sizes.vocabulary, count))
        self.run("logits", device, mode, tokens, out, "--prefill", CHECKED_PREFILL)
        return np.asarray(np.load(out), np.float64)


def worst_errors(logits: NDArray[np.float64], expected: NDArray[np.float64]) -> dict[str, float]:
    errors = np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)
    return {
        "prefill": float(errors[:CHECKED_PREFILL].max()),
        "decode": float(errors[CHECKED_PREFILL:].max()),
    }


def measure(probe: Probe, args: argparse.Namespace) -> dict[str, dict[str, Any]]:
    """Prints each row as it comes."""
    expected = None if args.no_check else probe.logits("cpu", "f32")
    options = [f"--{name}" for name in ("profile", "sample") if getattr(args, name)]
    results = {}
    print("| Mode | Phase | Tokens | Tokens/s | Dispatches a pass | Error against the CPU |")
    print("|---|---|--:|--:|--:|--:|")
    for mode in [args.mode] if args.mode else TOLERANCES:
        result = results[mode] = probe.speeds(args.device, mode, *options)
        errors = {} if expected is None else worst_errors(probe.logits(args.device, mode), expected)
        result["errors"] = errors
        for phase in ("prefill", "decode"):
            row, error = result[phase], f"{errors[phase]:.1e}" if errors else ""
            speed = f"{row['tokens']} | {row['tokens_per_second']:,.1f} | {row['dispatches']:g}"
            print(f"| {mode} | {phase} | {speed} | {error} |", flush=True)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probe", type=Path, default=ROOT / "build" / "llm" / "llm_probe")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--mode", choices=TOLERANCES, help="only this mode")
    parser.add_argument("--quick", action="store_true", help="tiny shapes")
    parser.add_argument("--sample", action="store_true", help="time sampling, not greedy decoding")
    parser.add_argument("--profile", action="store_true", help="list the kernels on stderr")
    parser.add_argument("--no-check", action="store_true", help="leave the logits unchecked")
    parser.add_argument("--model", type=Path, help="keep the model in this file, and reuse it")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()
    sizes = QUICK if args.quick else LLAMA_1B
    with tempfile.TemporaryDirectory() as scratch:
        model = args.model or Path(scratch) / "model.gguf"
        if not model.exists():
            write_model(model, sizes)
        results = measure(Probe(args.probe.resolve(), model, sizes, Path(scratch)), args)
    print(f"\nOn {next(iter(results.values()))['device']}.")
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    for mode, result in results.items():
        if not all(error <= TOLERANCES[mode] for error in result["errors"].values()):
            sys.exit(f"the {mode} logits are more than {TOLERANCES[mode]} from the CPU's")


if __name__ == "__main__":
    main()
