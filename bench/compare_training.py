#!/usr/bin/env python3
"""Times training steps and layers beside eager PyTorch on CUDA, in f32 with TF32 off.

Both sides run the same model code on the same numbers. A sample is a run of calls ended by one
wait, and the median of warm samples counts. A wrong result fails the script; a missed target is
only reported.
"""

import argparse
import gc
import importlib
import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenweft as tw

SAMPLE_SECONDS = 0.03
SAMPLES = 9
CHECKED_STEPS = 4
LAYER_TOLERANCE = 5e-5  # TF32 gives about 3e-4, so this also shows that it is off
LOSS_TOLERANCE = 5e-3  # AdamW's first steps magnify the rounding of gradients near zero
RATE = 1e-3
DROPOUT = 0.3

Array = NDArray[Any]
Call = Callable[[], Any]


@dataclass
class Network:
    logits: Callable[..., Any]
    parameters: list[Array]
    statistics: list[Array]
    images: Array
    labels: Array


class Tenweft:
    nn = tw.nn

    def tensor(self, array: Array) -> Any:
        return tw.asarray(array)

    def host(self, tensor: Any) -> Array:
        return np.asarray(tensor)

    def wait(self) -> None:
        tw.synchronize()

    def launch(self, tensor: Any) -> None:
        tw.eval(tensor)

    def reset_peak(self) -> int:
        tw.reset_stats()
        return self.peak()

    def peak(self) -> int:
        return tw.stats()["bytes_peak"]

    def trainer(self, network: Network, dropout: float) -> Call:
        parameters = [tw.Variable(self.tensor(p)) for p in network.parameters]
        stats = [tw.Variable(self.tensor(s)) for s in network.statistics]
        optimizer = tw.optim.AdamW(parameters, RATE)

        def loss_of(p: list[tw.Tensor], images: tw.Tensor, labels: tw.Tensor) -> tw.Tensor:
            return tw.nn.cross_entropy(network.logits(tw.nn, images, p, stats, dropout), labels)

        @tw.compile(integers={"labels": range(10)})
        def step(images: tw.Tensor, labels: tw.Tensor) -> Any:
            loss, grads = tw.value_and_grad(loss_of)(parameters, images, labels)
            optimizer.step(grads)
            return loss

        return partial(step, self.tensor(network.images), self.tensor(network.labels))


class Torch:
    def __init__(self) -> None:
        self.torch = importlib.import_module("torch")
        if not self.torch.cuda.is_available():
            sys.exit("PyTorch finds no CUDA device")
        self.torch.backends.cuda.matmul.allow_tf32 = False
        self.torch.backends.cudnn.allow_tf32 = False
        self.nn = self.torch.nn.functional

    def tensor(self, array: Array) -> Any:
        return self.torch.from_numpy(array).cuda()

    def host(self, tensor: Any) -> Array:
        return np.asarray(tensor.detach().cpu().numpy())

    def wait(self) -> None:
        self.torch.cuda.synchronize()

    def launch(self, tensor: Any) -> None:
        """Eager ops have already started."""

    def reset_peak(self) -> int:
        self.torch.cuda.reset_peak_memory_stats()
        return int(self.torch.cuda.memory_allocated())

    def peak(self) -> int:
        return int(self.torch.cuda.max_memory_allocated())

    def trainer(self, network: Network, dropout: float) -> Call:
        parameters = [self.tensor(p).requires_grad_() for p in network.parameters]
        stats = [self.tensor(s) for s in network.statistics]
        images, labels = self.tensor(network.images), self.tensor(network.labels).long()
        optimizer = self.torch.optim.AdamW(parameters, RATE)

        def step() -> Any:
            optimizer.zero_grad()
            logits = network.logits(self.nn, images, parameters, stats, dropout)
            loss = self.nn.cross_entropy(logits, labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return step


Side = Tenweft | Torch
generator = np.random.default_rng(0)


def normal(*shape: int) -> Array:
    return generator.standard_normal(shape, dtype=np.float32)


def weight(*shape: int) -> Array:
    return normal(*shape) / math.sqrt(3 * math.prod(shape[1:]))


def full(size: int, value: float) -> Array:
    return np.full(size, value, np.float32)


def mlp_logits(nn: Any, x: Any, p: list[Any], _stats: list[Any], _dropout: float) -> Any:
    x = nn.relu(nn.linear(x, p[0], p[1]))
    x = nn.relu(nn.linear(x, p[2], p[3]))
    return nn.linear(x, p[4], p[5])


def cnn_logits(nn: Any, x: Any, p: list[Any], stats: list[Any], dropout: float) -> Any:
    """The network of examples/fashion.py."""
    for (kernel, scale, shift), (mean, variance) in ((p[:3], stats[:2]), (p[3:6], stats[2:])):
        x = nn.conv2d(x, kernel, padding=1)
        x = nn.max_pool2d(nn.relu(nn.batch_norm(x, mean, variance, scale, shift, True)), 2)
    reshape = tw.reshape if nn is tw.nn else type(x).reshape
    x = nn.relu(nn.linear(reshape(x, (x.shape[0], -1)), p[6], p[7]))
    return nn.linear(nn.dropout(x, dropout), p[8], p[9])


def mlp(batch: int) -> Network:
    p = [a for n, k in ((512, 784), (512, 512), (10, 512)) for a in (weight(n, k), full(n, 0))]
    labels = generator.integers(10, size=batch, dtype=np.int32)
    return Network(mlp_logits, p, [], normal(batch, 784), labels)


def cnn(batch: int) -> Network:
    p = [a for n, k in ((32, 1), (64, 32)) for a in (weight(n, k, 3, 3), full(n, 1), full(n, 0))]
    p += [weight(128, 64 * 7 * 7), full(128, 0), weight(10, 128), full(10, 0)]
    stats = [full(n, value) for n in (32, 64) for value in (0, 1)]
    labels = generator.integers(10, size=batch, dtype=np.int32)
    return Network(cnn_logits, p, stats, normal(batch, 1, 28, 28), labels)


def conv2d(nn: Any, x: Any, kernel: Any) -> Any:
    return nn.conv2d(x, kernel, padding=1)


def layer_norm(nn: Any, x: Any, scale: Any, shift: Any) -> Any:
    return nn.layer_norm(x, tuple(scale.shape), scale, shift)


@dataclass
class Work:
    """One side's call to time, and a result to compare with the other's."""

    call: Call
    result: Array


def step_work(network: Network, side: Side) -> Work:
    """Later losses check the gradients and the updates. They omit dropout: its masks differ."""
    checked = side.trainer(network, 0)
    losses = np.array([side.host(checked()) for _ in range(CHECKED_STEPS)])
    return Work(side.trainer(network, DROPOUT), losses)


def layer_work(layer: Callable[..., Any], arrays: list[Array], side: Side) -> Work:
    apply = partial(layer, side.nn, *map(side.tensor, arrays))
    return Work(lambda: side.launch(apply()), side.host(apply()))


@dataclass
class Row:
    name: str
    make: Callable[[Side], Work]
    target: float
    tolerance: float


def make_rows(quick: bool) -> list[Row]:
    n, m, r = (8, 16, 64) if quick else (128, 256, 8192)
    b, c = (2, 8) if quick else (32, 128)
    conv = partial(layer_work, conv2d, [normal(b, c, 56, 56), weight(c, c, 3, 3)])
    norm = partial(layer_work, layer_norm, [normal(r, 4096), normal(4096), normal(4096)])
    return [
        Row(f"MLP step, batch {m}", partial(step_work, mlp(m)), 1.5, LOSS_TOLERANCE),
        Row(f"CNN step, batch {n}", partial(step_work, cnn(n)), 1.0, LOSS_TOLERANCE),
        Row(f"conv2d 3×3, {b}×{c}×56×56 to {c}", conv, 0.5, LAYER_TOLERANCE),
        Row(f"layer_norm {r}×4096", norm, 0.85, LAYER_TOLERANCE),
    ]


def sample(side: Side, call: Call, runs: int) -> float:
    """The seconds for each of `runs` calls."""
    side.wait()
    start = time.perf_counter()
    for _ in range(runs):
        call()
    side.wait()
    return (time.perf_counter() - start) / runs


def median_seconds(side: Side, call: Call) -> float:
    sample(side, call, 3)
    runs = math.ceil(SAMPLE_SECONDS / sample(side, call, 5))
    return statistics.median(sample(side, call, runs) for _ in range(SAMPLES))


def profile(call: Call) -> str:
    with tw.profile() as recorded:
        call()
        tw.synchronize()
    return recorded.report


def compare(row: Row, ours: Work, peer: Torch | None) -> bool:
    """Prints a line of the table, and says whether the result is right."""
    seconds = median_seconds(Tenweft(), ours.call)
    if not peer:
        print(f"| {row.name} | {seconds * 1e6:.1f} | | | | | |")
        return bool(np.isfinite(ours.result).all())
    theirs = row.make(peer)
    peer_seconds = median_seconds(peer, theirs.call)
    ratio = peer_seconds / seconds
    error = float(np.linalg.norm(ours.result - theirs.result) / np.linalg.norm(theirs.result))
    right = error <= row.tolerance
    print(
        f"| {row.name} | {seconds * 1e6:.1f} | {peer_seconds * 1e6:.1f} | {ratio:.2f} "
        f"| ≥ {row.target:.2f} | {'yes' if ratio >= row.target else 'NO'} "
        f"| {error:.1g}{'' if right else ' WRONG'} |",
        flush=True,
    )
    return right


def peaks(side: Side, network: Network, steps: int) -> tuple[int, int]:
    """Peak bytes after a few steps and after `steps` more, with the model and the optimiser.

    What was held before is left out, and with it the workspace that cuBLAS keeps.
    """
    gc.collect()
    side.wait()
    before = side.reset_peak()
    step = side.trainer(network, DROPOUT)
    sample(side, step, 10)
    early = side.peak() - before
    sample(side, step, steps)
    return early, side.peak() - before


def report_memory(network: Network, steps: int, peer: Torch | None) -> None:
    early, late = peaks(Tenweft(), network, steps)
    verdict = "flat" if late == early else "NOT FLAT"
    print(f"\nCNN step's peak: {early:,} bytes, and {late:,} after {steps} steps: {verdict}")
    if peer:
        theirs = max(peaks(peer, network, 10))
        verdict = "yes" if late <= 1.25 * theirs else "NO"
        print(f"PyTorch's peak: {theirs:,} bytes. Ratio {late / theirs:.2f}, ≤ 1.25: {verdict}")


def checkpoint_opens() -> bool:
    array = normal(3, 5)
    variables = {"weight": tw.Variable(tw.asarray(array))}
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "checkpoint.safetensors")
        tw.save_checkpoint(path, {**variables, "optimizer": tw.optim.AdamW(variables).state()})
        loaded = importlib.import_module("safetensors.torch").load_file(path)
        same = np.array_equal(loaded["weight"].numpy(), array)
    print(f"safetensors.torch reads {', '.join(loaded)}: {'equal' if same else 'WRONG'}")
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small sizes, and no PyTorch")
    parser.add_argument("--profile", action="store_true", help="also list each row's kernels")
    args = parser.parse_args()
    peer = None if args.quick else Torch()
    print(f"tenweft on {tw.zeros(1).device}")
    if peer:
        print(f"PyTorch {peer.torch.__version__} on {peer.torch.cuda.get_device_name()}, TF32 off")
    print("\n| Work | tenweft µs | PyTorch µs | Ratio | Target | Met | Error |")
    print("|---|--:|--:|--:|---|---|--:|")
    right, reports = True, []
    for row in make_rows(args.quick):
        ours = row.make(Tenweft())
        right &= compare(row, ours, peer)
        if args.profile:
            reports.append(f"\n{row.name}\n{profile(ours.call)}")
    report_memory(cnn(8 if args.quick else 128), 10 if args.quick else 1000, peer)
    print(*reports, sep="\n")
    if peer:
        right &= checkpoint_opens()
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
