#!/usr/bin/env python3
"""Times ONNX files beside the same networks written by hand, and beside ONNX Runtime.

The files are exported here, with seeded random weights. Every time is from arrays on the host to
an array on the host; the two sides take turns, and medians count. A result that differs from ONNX
Runtime's on the CPU fails the script. It needs Linux, and the packages onnx, onnxruntime,
onnxruntime-ep-webgpu, onnxscript, torch and transformers.
"""

import argparse
import math
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

import onnx_exports
import resnet
import tenweft as tw

TABLES = {
    "hand": ("bert", "resnet-50"),
    "webgpu": ("bert", "resnet-50", "vit", "whisper-encoder"),
    "cpu": ("minilm", "resnet-50"),
    "memory": ("bert", "resnet-50"),
}
WARM_UPS = 4
SAMPLES = 15
SAMPLE_SECONDS = 0.02
TOLERANCE = 1e-3

Arrays = dict[str, Any]
Run = Callable[[Arrays], Any]  # gives the first output

# ---- The files ----


def export(name: str, exporter: str, folder: Path) -> None:
    """Also keeps the weights by their names in transformers, for the networks written by hand."""
    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    network = onnx_exports.NETWORKS[name]
    model = onnx_exports.seeded(network)
    onnx_exports.export(network, model, exporter, folder / "model.onnx")
    weights = model.state_dict() if name in BY_HAND else {}
    np.savez(folder / "weights.npz", **{key: value.numpy() for key, value in weights.items()})


def export_missing(folders: dict[tuple[str, str], Path]) -> None:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        missing = {key: at for key, at in folders.items() if not (at / "weights.npz").exists()}
        for job in [pool.submit(export, *key, folder) for key, folder in missing.items()]:
            job.result()


# ---- The same networks by hand ----


def bert(weights: Arrays, device: tw.Device) -> Callable[..., Any]:
    w = {name: tw.asarray(array, device=device) for name, array in weights.items()}

    def linear(name: str, x: tw.Tensor) -> tw.Tensor:
        return tw.nn.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(name: str, x: tw.Tensor) -> tw.Tensor:
        gain, bias = w[f"{name}.LayerNorm.weight"], w[f"{name}.LayerNorm.bias"]
        return tw.nn.layer_norm(x, x.shape[-1], gain, bias, 1e-12)

    def attend(name: str, x: tw.Tensor, mask: tw.Tensor) -> tw.Tensor:
        q, k, v = (
            tw.permute_dims(tw.reshape(part, (*x.shape[:2], -1, 64)), (0, 2, 1, 3))
            for part in (linear(f"{name}.{role}", x) for role in ("query", "key", "value"))
        )
        mixed = tw.nn.scaled_dot_product_attention(q, k, v, mask)
        return tw.reshape(tw.permute_dims(mixed, (0, 2, 1, 3)), x.shape)

    def forward(ids: tw.Tensor, keep: tw.Tensor, types: tw.Tensor) -> tuple[tw.Tensor, ...]:
        x = tw.nn.embedding(ids, w["embeddings.word_embeddings.weight"])
        x = x + tw.nn.embedding(types, w["embeddings.token_type_embeddings.weight"])
        x = norm("embeddings", x + w["embeddings.position_embeddings.weight"][: ids.shape[1]])
        mask = (keep != 0)[:, None, None, :]
        for layer in (f"encoder.layer.{index}" for index in range(12)):
            y = linear(
                f"{layer}.attention.output.dense", attend(f"{layer}.attention.self", x, mask)
            )
            x = norm(f"{layer}.attention.output", x + y)
            y = linear(
                f"{layer}.output.dense", tw.nn.gelu(linear(f"{layer}.intermediate.dense", x))
            )
            x = norm(f"{layer}.output", x + y)
        return x, tw.tanh(linear("pooler.dense", x[:, 0]))

    return forward


def resnet_50(weights: Arrays, device: tw.Device) -> Callable[..., Any]:
    def folded(name: str) -> tuple[Any, Any]:
        gain, bias, mean, variance = (
            weights[f"resnet.{name}.normalization.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + 1e-5)
        kernel = weights[f"resnet.{name}.convolution.weight"]
        return kernel * scale[:, None, None, None], bias - mean * scale

    head = weights["classifier.1.weight"], weights["classifier.1.bias"]
    layers = {"stem": folded("embedder.embedder"), "head": head}
    for name, _, _ in resnet.blocks():
        block = "encoder.stages." + name.replace(".", ".layers.")
        for index, role in enumerate(("reduce", "spatial", "expand")):
            layers[f"{name}.{role}"] = folded(f"{block}.layer.{index}")
        if name.endswith(".0"):
            layers[f"{name}.shortcut"] = folded(f"{block}.shortcut")
    on_device = resnet.convert(layers, lambda array: tw.asarray(array, device=device))
    return lambda images: (resnet.logits(tw, tw.nn, on_device, images),)


BY_HAND = {"bert": bert, "resnet-50": resnet_50}

# ---- The sides of a comparison ----


def by_hand(name: str, folder: Path, device: tw.Device) -> Run:
    model = tw.compile(BY_HAND[name](dict(np.load(folder / "weights.npz")), device))
    return lambda inputs: np.asarray(
        model(*(tw.asarray(array, device=device) for array in inputs.values()))[0]
    )


def from_file(folder: Path, device: tw.Device) -> Run:
    model = tw.onnx.load(folder / "model.onnx", device=device)
    first = model.outputs[0].name
    return lambda inputs: np.asarray(model.run(inputs)[first])


@cache
def webgpu_device() -> Any:
    import onnxruntime_ep_webgpu as plugin

    # Without this, the provider is not listed where /sys shows no GPU, as in many containers.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    onnxruntime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return next(d for d in onnxruntime.get_ep_devices() if d.ep_name == plugin.get_ep_name())


def onnx_runtime(folder: Path, threads: int, *, webgpu: bool = False) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")  # for the other's turn
    if webgpu:
        options.add_provider_for_devices([webgpu_device()], {"powerPreference": "high-performance"})
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, enable_fallback=False)
    first = [session.get_outputs()[0].name]
    return lambda inputs: session.run(first, inputs)[0]


# ---- Measuring ----


def seconds(run: Run, inputs: Arrays, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        run(inputs)
    return (time.perf_counter() - start) / repeats


def compare(label: str, sides: tuple[Run, Run], inputs: Arrays, want: Any) -> bool:
    for run in sides:
        seconds(run, inputs, WARM_UPS)
    errors = [np.linalg.norm(run(inputs) - want) / np.linalg.norm(want) for run in sides]
    repeats = math.ceil(SAMPLE_SECONDS / seconds(sides[0], inputs, 1))
    samples = [[seconds(run, inputs, repeats) for run in sides] for _ in range(SAMPLES)]
    ours, theirs = map(statistics.median, zip(*samples, strict=True))
    figures = f"{ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.2f}"
    print(f"| {label} | {figures} | {errors[0]:.1g}, {errors[1]:.1g} |", flush=True)
    return all(error <= TOLERANCE for error in errors)


def time_file(table: str, name: str, folder: Path, args: argparse.Namespace) -> bool:
    device = (
        tw.open_device("cpu", threads=args.threads) if table == "cpu" else tw.open_device("gpu")
    )
    reference = onnx_runtime(folder, os.cpu_count() or 1)
    if table == "hand":
        peer = by_hand(name, folder, device)
    else:
        peer = onnx_runtime(folder, args.threads, webgpu=table == "webgpu")
    sides, right = (from_file(folder, device), peer), True
    for batch in args.batch:
        sizes = {"batch": batch, "length": args.length, "height": 224, "width": 224}
        tensors = onnx_exports.random_inputs(onnx_exports.NETWORKS[name], **sizes)
        inputs = {key: tensor.numpy() for key, tensor in tensors.items()}
        right &= compare(f"{folder.name}, batch {batch}", sides, inputs, reference(inputs))
    return right


# In a process of its own. The driver's own memory, from before the load, does not count.
LOAD = """
import re, sys, time, tenweft as tw
def kib(name): return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
device = tw.open_device("gpu")
float(tw.ones((), device=device) + 1)
before, start = kib("VmRSS"), time.perf_counter()
model = tw.onnx.load(sys.argv[1], device=device)
tw.synchronize(device)
print(1024 * (kib("VmHWM") - before), time.perf_counter() - start)
"""


def measure_load(folder: Path) -> None:
    printed = subprocess.check_output([sys.executable, "-c", LOAD, folder / "model.onnx"])
    peak, elapsed = map(float, printed.split())
    size = sum(path.stat().st_size for path in folder.glob("model.onnx*"))
    figures = f"{size / 1e6:.0f} | {peak / 1e6:.0f} | {peak / size:.2f} | {elapsed:.2f}"
    print(f"| {folder.name} | {figures} |", flush=True)


HEADS = {
    "hand": "On the GPU | From the file, ms | By hand, ms | Ratio | Errors",
    "webgpu": "On the GPU | tenweft, ms | ONNX Runtime's WebGPU, ms | Ratio | Errors",
    "cpu": "On the CPU | tenweft, ms | ONNX Runtime, ms | Ratio | Errors",
    "memory": "Loading to the GPU | File, MB | Peak on the host, MB | Ratio | Seconds",
}


def report(root: Path, args: argparse.Namespace) -> bool:
    rows = {
        table: [(n, e) for n in TABLES[table] for e in args.exporter if args.filter in n]
        for table in args.table
    }
    folders = {key: root / "-".join(key) for keys in rows.values() for key in keys}
    export_missing(folders)
    right = True
    for table, keys in rows.items():
        print(f"\n| {HEADS[table]} |\n|---|--:|--:|--:|--:|")
        for key in keys:
            if table == "memory":
                measure_load(folders[key])
            else:
                right &= time_file(table, key[0], folders[key], args)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    exporters = onnx_exports.EXPORTERS
    parser.add_argument("--table", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--exporter", nargs="+", choices=exporters, default=exporters)
    parser.add_argument("--filter", default="", help="only networks whose name holds this")
    parser.add_argument("--batch", nargs="+", type=int, default=[1])
    parser.add_argument("--length", type=int, default=128, help="of a text, in tokens")
    parser.add_argument("--threads", type=int, default=2, help="of each side, on the CPU")
    parser.add_argument("--folder", type=Path, help="keeps the exports for the next time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if report(args.folder or Path(scratch), args) else 1


if __name__ == "__main__":
    sys.exit(main())
