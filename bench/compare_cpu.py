#!/usr/bin/env python3
"""Times the CPU back end beside ONNX Runtime, PyTorch and a plain C loop, with the same threads.

The two sides take turns, and medians count. A wrong result fails the script. It needs the packages
onnx, onnxruntime and torch, and a C compiler.
"""

import argparse
import ctypes
import io
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch.nn import functional

import resnet
import tenweft as tw

SAMPLES = 15
TOLERANCE = 1e-4

Call = Callable[[], Any]
rng = np.random.default_rng(0)


@dataclass
class Pair:
    ours: Call
    theirs: Call
    want: Any = None  # if the peer's result is not the reference


def normal(*shape: int) -> resnet.Array:
    return rng.standard_normal(shape, np.float32)


def resnet_50(threads: int) -> Pair:
    layers, image = resnet.random_layers(rng), normal(1, 3, 224, 224)
    ours, theirs = resnet.convert(layers, tw.asarray), resnet.convert(layers, torch.from_numpy)

    class Network(torch.nn.Module):  # type: ignore[misc]
        def forward(self, x: Any) -> Any:
            return resnet.logits(torch, functional, theirs, x)

    exported, options = io.BytesIO(), onnxruntime.SessionOptions()
    torch.onnx.export(Network(), (torch.tensor(image),), exported, input_names=["x"], dynamo=False)
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # for the other's turn
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    model, x = tw.compile(lambda x: resnet.logits(tw, tw.nn, ours, x)), tw.asarray(image)
    return Pair(lambda: model(x), lambda: session.run(None, {"x": image})[0])


def patch_gradient(_threads: int) -> Pair:
    """The input's gradient in a vision transformer's first layer, beside our own forward pass."""
    arrays = normal(8, 3, 224, 224), normal(768, 3, 16, 16), normal(8, 768, 14, 14)
    x, weight, g = map(tw.asarray, arrays)
    gradient = tw.grad(lambda x: tw.sum(tw.nn.conv2d(x, weight, stride=16) * g))
    want = functional.conv_transpose2d(torch.tensor(arrays[2]), torch.tensor(arrays[1]), stride=16)
    return Pair(lambda: gradient(x), lambda: tw.eval(tw.nn.conv2d(x, weight, stride=16)), want)


FORCES = """
#include <math.h>
void forces(const float *p, const float *mass, float *out, int n) {
#pragma omp parallel for num_threads(THREADS)
    for (int i = 0; i < n; i++) {
        float x = 0, y = 0, z = 0;
        for (int j = 0; j < n; j++) {
            float dx = p[3 * j] - p[3 * i], dy = p[3 * j + 1] - p[3 * i + 1];
            float dz = p[3 * j + 2] - p[3 * i + 2], square = dx * dx + dy * dy + dz * dz + 0.01f;
            float pull = mass[j] / (square * sqrtf(square));
            x += dx * pull, y += dy * pull, z += dz * pull;
        }
        out[3 * i] = x, out[3 * i + 1] = y, out[3 * i + 2] = z;
    }
}
"""


def all_pairs(threads: int) -> Pair:
    arrays = normal(2048, 3), np.abs(normal(2048)), np.empty((2048, 3), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        library = str(Path(folder) / "forces.so")
        flags = ["-O2", "-fopenmp", "-fPIC", "-shared", f"-DTHREADS={threads}", "-xc", "-", "-lm"]
        subprocess.run(["cc", "-o", library, *flags], input=FORCES, text=True, check=True)
        loop = ctypes.CDLL(library).forces
    p, mass = tw.asarray(arrays[0]), tw.asarray(arrays[1])

    def ours() -> tw.Tensor:
        d = p[None, :, :] - p[:, None, :]
        square = tw.sum(d * d, axis=-1) + 0.01
        return tw.sum(d * (mass / (square * tw.sqrt(square)))[..., None], axis=1)

    def theirs() -> Any:
        loop(*(ctypes.c_void_p(array.ctypes.data) for array in arrays), len(arrays[0]))
        return arrays[2]

    return Pair(ours, theirs)


def video_frame(_threads: int) -> Pair:
    """PyTorch is fastest if it resizes the bytes themselves, and so rounds them."""
    arrays = rng.integers(256, size=(720, 1280, 3), dtype=np.uint8), normal(3, 1, 1)
    frame, mean = map(tw.asarray, arrays)
    their_frame, their_mean = map(torch.tensor, arrays)

    def ours() -> tw.Tensor:
        planes = tw.permute_dims(tw.astype(frame, tw.float32), (2, 0, 1))[None]
        return (tw.nn.interpolate(planes, (224, 224), mode="bilinear") / 255 - mean) / 0.25

    def theirs(dtype: Any = torch.uint8) -> Any:
        planes = their_frame.to(dtype).permute(2, 0, 1)[None]
        image = functional.interpolate(planes, (224, 224), mode="bilinear")
        return ((image / 255 - their_mean) / 0.25).contiguous()

    return Pair(ours, theirs, theirs(torch.float64))


ROWS: dict[str, Callable[[int], Pair]] = {
    "ResNet-50 at batch 1, beside ONNX Runtime": resnet_50,
    "input gradient of a 16×16 patch convolution, beside its forward pass": patch_gradient,
    "forces among 2,048 bodies, beside a C loop": all_pairs,
    "a 720p frame of bytes to 224×224, normalised, beside PyTorch": video_frame,
}


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(name: str, pair: Pair) -> bool:
    want = np.asarray(pair.theirs() if pair.want is None else pair.want)
    error = np.linalg.norm(np.asarray(pair.ours()) - want) / np.linalg.norm(want)
    calls = (lambda: tw.eval(pair.ours())), pair.theirs
    samples = [list(map(seconds, calls)) for _ in range(SAMPLES)]
    ours, theirs = map(statistics.median, zip(*samples, strict=True))
    print(f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.2f} | {error:.1g} |")
    return bool(error <= TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--filter", default="", help="only rows whose name holds this")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    os.environ.update(TENWEFT_DEVICE="cpu", TENWEFT_THREADS=str(args.threads))
    print("| Work | tenweft, ms | Peer, ms | Ratio | Error |\n|---|--:|--:|--:|--:|")
    rows = {name: make for name, make in ROWS.items() if args.filter in name}
    results = [compare(name, make(args.threads)) for name, make in rows.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
