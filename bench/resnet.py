#!/usr/bin/env python3
"""Times ResNet-50's first result with cold caches, and its replay, on seeded random weights.

The batch norms are folded into the convolutions, as in an exported model. The first result covers
recording, planning, compiling, one run and the read. The result is checked against NumPy in
float64, and a wrong one fails the script.
"""

import argparse
import json
import math
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import tenweft as tw

STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))  # the width and the count of the blocks
CLASSES = 1000
SAMPLES = 9
SAMPLE_SECONDS = 0.1
TOLERANCE = 1e-4  # of the largest logit

Array = NDArray[np.float32]
Layers = dict[str, tuple[Any, Any]]  # a weight and a bias, by name


def blocks() -> Iterator[tuple[str, int, int]]:
    """The name, width and stride of each bottleneck block."""
    for stage, (width, count) in enumerate(STAGES):
        for index in range(count):
            yield f"{stage}.{index}", width, 2 if stage and not index else 1


def random_layers(rng: np.random.Generator) -> Layers:
    def layer(*shape: int, gain: float = 2) -> tuple[Array, Array]:
        weight = rng.normal(0, math.sqrt(gain / math.prod(shape[1:])), shape)
        return weight.astype(np.float32), rng.normal(0, 0.1, shape[0]).astype(np.float32)

    layers, channels = {"stem": layer(64, 3, 7, 7)}, 64
    for name, width, _ in blocks():
        layers[f"{name}.reduce"] = layer(width, channels, 1, 1)
        layers[f"{name}.spatial"] = layer(width, width, 3, 3)
        # A small gain keeps the sum of sixteen branches near 1.
        layers[f"{name}.expand"] = layer(4 * width, width, 1, 1, gain=0.1)
        if channels != 4 * width:
            layers[f"{name}.shortcut"] = layer(4 * width, channels, 1, 1, gain=1)
        channels = 4 * width
    return layers | {"head": layer(CLASSES, channels, gain=1)}


def convert(layers: Layers, to: Callable[[Array], Any]) -> Layers:
    return {name: (to(weight), to(bias)) for name, (weight, bias) in layers.items()}


def logits(library: Any, nn: Any, layers: Layers, x: Any) -> Any:
    """The network, in tenweft or in NumPy."""

    def conv(name: str, x: Any, stride: int = 1) -> Any:
        weight, bias = layers[name]
        return nn.conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    x = nn.max_pool2d(nn.relu(conv("stem", x, 2)), 3, 2, 1)
    for name, _, stride in blocks():
        y = nn.relu(conv(f"{name}.reduce", x))
        y = nn.relu(conv(f"{name}.spatial", y, stride))
        if f"{name}.shortcut" in layers:
            x = conv(f"{name}.shortcut", x, stride)
        x = nn.relu(conv(f"{name}.expand", y) + x)
    return nn.linear(library.mean(x, axis=(2, 3)), *layers["head"])


def windows(x: Any, size: int, stride: int, padding: int, fill: float) -> Any:
    """The axes are batch, channel, the window's row and column, and the row and column in it."""
    x = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=fill)
    return sliding_window_view(x, (size, size), axis=(2, 3))[:, :, ::stride, ::stride]


class NumPyLayers:
    """The reference for the part of `tw.nn` that the network uses."""

    def conv2d(self, x: Any, weight: Any, bias: Any, stride: int, padding: int) -> Any:
        patches = windows(x, weight.shape[-1], stride, padding, 0)
        return np.moveaxis(np.tensordot(patches, weight, ((1, 4, 5), (1, 2, 3))) + bias, -1, 1)

    def max_pool2d(self, x: Any, size: int, stride: int, padding: int) -> Any:
        return windows(x, size, stride, padding, -math.inf).max(axis=(4, 5))

    def relu(self, x: Any) -> Any:
        return np.maximum(x, 0)

    def linear(self, x: Any, weight: Any, bias: Any) -> Any:
        return x @ weight.T + bias


@contextmanager
def timed(figures: dict[str, Any], name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    figures[name] = time.perf_counter() - start


def warm_seconds(run: Callable[[], object], device: tw.Device) -> float:
    """The median over samples, each of which is many runs and one wait."""

    def sample(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        tw.synchronize(device)
        return (time.perf_counter() - start) / repeats

    repeats = math.ceil(SAMPLE_SECONDS / sample(2))
    return statistics.median(sample(repeats) for _ in range(SAMPLES))


def measure(device_name: str, layers: Layers, images: Array) -> tuple[dict[str, Any], Array]:
    figures: dict[str, Any] = {}
    with timed(figures, "open_seconds"):
        device = tw.open_device(device_name)
    with timed(figures, "upload_seconds"):
        on_device = convert(layers, lambda array: tw.asarray(array, device=device))
        x = tw.asarray(images, device=device)
        tw.synchronize(device)
    tw.reset_stats(device)
    with timed(figures, "first_result_seconds"):
        model = tw.compile(lambda x: logits(tw, tw.nn, on_device, x))
        result = np.asarray(model(x))
    figures["compiles"] = device.stats()["compiles"]
    figures["warm_seconds"] = warm_seconds(lambda: model(x), device)
    # Counted last, as a device cuts long kernels into more dispatches until it knows its own speed.
    tw.reset_stats(device)
    np.asarray(model(x))
    return {"device": device.name, **figures, "dispatches": device.stats()["dispatches"]}, result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--size", type=int, default=224, help="the images' height and width")
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--cache", metavar="DIR", help="keep pipelines there, for a second run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    args = parser.parse_args()
    if args.batch < 1 or args.size < 1:
        parser.error("--batch and --size must be positive")

    rng = np.random.default_rng(0)
    layers = random_layers(rng)
    images = rng.standard_normal((args.batch, 3, args.size, args.size), np.float32)
    with tempfile.TemporaryDirectory() as empty:
        os.environ["TENWEFT_CACHE_DIR"] = args.cache or empty
        os.environ["__GL_SHADER_DISK_CACHE"] = "0"  # NVIDIA's
        os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
        figures, result = measure(args.device, layers, images)
    expected = logits(np, NumPyLayers(), layers, images.astype(np.float64))
    error = float(np.abs(result - expected).max() / np.abs(expected).max())

    figures |= {"batch": args.batch, "size": args.size, "error": error}
    for name, value in figures.items():
        print(f"{name:22}{value:.4g}" if isinstance(value, float) else f"{name:22}{value}")
    if args.json:
        args.json.write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")
    if error <= TOLERANCE:
        return 0
    print("the result differs from NumPy's", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
