#!/usr/bin/env python3
"""Checks `tenweft eval` on one feed-forward block of a pretrained model, against float64.

extract DIR   downloads the model and writes the block as safetensors and as Q4_0 GGUF, with an
              input and both references. Needs numpy, gguf and huggingface_hub.
check DIR     runs the command on those files. Needs only numpy.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TOKENS = 48
TOLERANCE = 1e-5  # of the largest error over the largest value; f16 or TF32 sums give about 1e-3
FILES = ("block.safetensors", "block-q4_0.gguf")


def llama_block(x: Array, g: Array, u: Array, d: Array) -> Array:
    gate = x @ g.T
    return np.asarray((gate / (1 + np.exp(-gate)) * (x @ u.T)) @ d.T)


def gpt2_block(x: Array, u: Array, ub: Array, d: Array, db: Array) -> Array:
    h = x @ u + ub
    return np.asarray(h / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))) @ d + db)


@dataclass
class Block:
    expression: str
    reference: Callable[..., Array]
    tensors: dict[str, str]  # by their names in the expression


LLAMA = Block(
    "(silu({x} @ g.T) * ({x} @ u.T)) @ d.T",
    llama_block,
    {name[0]: f"model.layers.0.mlp.{name}_proj.weight" for name in ("gate", "up", "down")},
)
GPT2 = Block(
    "gelu_tanh({x} @ u + ub) @ d + db",
    gpt2_block,
    {
        "u": "h.0.mlp.c_fc.weight",
        "ub": "h.0.mlp.c_fc.bias",
        "d": "h.0.mlp.c_proj.weight",
        "db": "h.0.mlp.c_proj.bias",
    },
)
MODELS = {
    "HuggingFaceTB/SmolLM2-135M": LLAMA,
    "HuggingFaceTB/SmolLM2-135M-Instruct": LLAMA,
    "openai-community/gpt2": GPT2,
}


def download() -> tuple[str, Path]:
    """The first of the models that can be had."""
    import huggingface_hub  # type: ignore[import-not-found, unused-ignore]

    for model in MODELS:
        try:
            return model, Path(huggingface_hub.hf_hub_download(model, "model.safetensors"))
        except OSError as error:
            print(f"{model} is not available: {type(error).__name__}", file=sys.stderr)
    sys.exit("none of the models could be downloaded")


def decode(data: bytes, dtype: str, shape: list[int]) -> Array:
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    return np.frombuffer(data, {"F32": "<f4", "F16": "<f2"}[dtype]).reshape(shape)


def copy_tensors(source: Path, target: Path, names: list[str]) -> dict[str, Array]:
    """Copies byte for byte, which the safetensors package cannot do for bf16 with NumPy alone."""
    header, body, values = {}, b"", {}
    with source.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        entries = json.loads(file.read(header_bytes))
        for name in names:
            entry = entries[name]
            start, stop = entry["data_offsets"]
            file.seek(8 + header_bytes + start)
            data = file.read(stop - start)
            header[name] = {**entry, "data_offsets": [len(body), len(body) + len(data)]}
            body += data
            values[name] = decode(data, entry["dtype"], entry["shape"])
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    target.write_bytes(len(text).to_bytes(8, "little") + text + body)
    return values


def write_q4_0(target: Path, tensors: dict[str, Array]) -> dict[str, Array]:
    """Quantises the matrices, and returns the values that the file stands for."""
    import gguf

    writer, values = gguf.GGUFWriter(target, "feed_forward"), {}
    for name, tensor in tensors.items():
        kind = gguf.GGMLQuantizationType["Q4_0" if tensor.ndim == 2 else "F32"]
        stored = gguf.quants.quantize(tensor, kind)
        writer.add_tensor(name, stored, raw_dtype=kind)
        values[name] = gguf.quants.dequantize(stored, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return values


def reference_path(folder: Path, file: str) -> Path:
    return folder / f"{file}.reference.npy"


def extract(folder: Path) -> None:
    model, source = download()
    block = MODELS[model]
    folder.mkdir(parents=True, exist_ok=True)
    plain = copy_tensors(source, folder / FILES[0], list(block.tensors.values()))
    quantised = write_q4_0(folder / FILES[1], plain)
    width = min(plain[block.tensors["u"]].shape)
    x = np.random.default_rng(0).standard_normal((TOKENS, width), np.float32)
    np.save(folder / "x.npy", x)
    for file, values in zip(FILES, (plain, quantised), strict=True):
        weights = {key: values[name].astype(np.float64) for key, name in block.tensors.items()}
        np.save(reference_path(folder, file), block.reference(x.astype(np.float64), **weights))
    (folder / "model.txt").write_text(model + "\n")
    print(f"wrote a block of {model} to {folder}")


def evaluate(args: argparse.Namespace, block: Block, file: str, x: str) -> tuple[Array, str]:
    """The result, and the command's line about its shape and device."""
    bindings = [f"{key}={args.folder / file}:{name}" for key, name in block.tensors.items()]
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch) / "y.npy"
        command = [args.command, "eval", block.expression.format(x=x), f"x={args.folder / 'x.npy'}"]
        command += [*bindings, "--device", args.device, "-o", str(output)]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{done.stderr}{args.command} ended with status {done.returncode}")
        return np.load(output), done.stderr.splitlines()[-1]


def check(args: argparse.Namespace) -> bool:
    model = (args.folder / "model.txt").read_text().strip()
    block, passed = MODELS[model], True
    print(f"{model}: {block.expression.format(x='x')}")
    for file in FILES:
        reference = np.load(reference_path(args.folder, file))
        for x, expected in (("x", reference), ("x[0]", reference[0])):  # matmul, then GEMV
            got, summary = evaluate(args, block, file, x)
            error = np.abs(got - expected).max() / np.abs(expected).max()
            ok = got.shape == expected.shape and bool(error <= TOLERANCE)
            print(f"{'ok' if ok else 'WRONG':5} {file:17} error {error:.1e}  {summary}")
            passed &= ok
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=("extract", "check"))
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--command", default="build/tenweft", help="the tenweft command")
    parser.add_argument("--device", default="gpu", help="tenweft's device")
    args = parser.parse_args()
    if args.step == "extract":
        extract(args.folder)
    elif not check(args):
        sys.exit(f"a result is further than {TOLERANCE:g} from float64")


if __name__ == "__main__":
    main()
