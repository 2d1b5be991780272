#!/usr/bin/env python3
"""Times work in f16 beside PyTorch on CUDA: single ops, and whole networks from ONNX files.

PyTorch runs as a CUDA graph, and tenweft as a recorded program, so that neither host counts. A
result that differs from PyTorch's in f32 fails the script; a missed target is only reported. The
networks need the packages onnx and transformers.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import onnx_exports
import tenweft as tw
from compare_ops import attention_gradients
from compare_training import Call, Tenweft, Torch, median_seconds, profile

OP_TOLERANCE, NETWORK_TOLERANCE = 1e-3, 1e-2
PAST_THE_CACHE = 400e6  # bytes of operands, which an op takes in turns
MOST_TURNS = 8

Shape = tuple[int, ...]


@dataclass
class Op:
    name: str
    shapes: list[Shape]
    apply: Callable[..., Any]  # takes the library's `nn`, then the tensors
    target: float | None = None


def matmul(m: int, k: int, n: int, target: float | None = None) -> Op:
    return Op(f"matmul {m}×{k}×{n}", [(m, k), (k, n)], lambda _, a, b: a @ b, target)


def linear(m: int, k: int, n: int, target: float | None = None) -> Op:
    return Op(f"linear {m}×{k}×{n}", [(m, k), (n, k)], lambda nn, x, w: nn.linear(x, w), target)


def attention(shape: Shape, causal: bool, target: float | None = None) -> Op:
    name = f"{'causal ' * causal}attention {'×'.join(map(str, shape))}"
    return Op(
        name,
        [shape] * 3,
        lambda nn, *qkv: nn.scaled_dot_product_attention(*qkv, is_causal=causal),
        target,
    )


def attention_gradient(shape: Shape) -> Op:
    name = f"causal attention and its gradient {'×'.join(map(str, shape))}"
    return Op(name, [shape] * 4, partial(attention_gradients, True))


def conv(shape: Shape, outputs: int, window: int) -> Op:
    name = f"conv {window}×{window}, {'×'.join(map(str, shape))} to {outputs}"
    shapes = [shape, (outputs, shape[1], window, window)]
    return Op(name, shapes, lambda nn, x, w: nn.conv2d(x, w, padding=window // 2))


OPS = [
    matmul(4096, 4096, 4096, 0.34),
    linear(4096, 4096, 4096, 0.34),
    matmul(512, 2048, 8192, 0.25),
    linear(512, 2048, 8192, 0.25),
    matmul(1024, 1024, 1024),
    matmul(3000, 777, 1500),
    matmul(8, 4096, 11008, 0.8),
    linear(8, 4096, 11008, 0.8),
    linear(32, 4096, 4096),
    matmul(1, 4096, 14336, 0.8),
    linear(1, 4096, 14336, 0.8),
    attention((1, 32, 2048, 128), True, 0.17),
    attention((32, 12, 197, 64), False),
    attention_gradient((8, 12, 1024, 64)),
    attention_gradient((1, 32, 2048, 128)),
    conv((32, 256, 14, 14), 256, 3),
    conv((32, 64, 56, 56), 256, 1),
]
NETWORKS = [("bert", 32, 0.65), ("bert", 1, 0.8), ("resnet-50", 32, 0.65), ("resnet-50", 1, None)]


def as_graph(call: Call) -> Call:
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay  # type: ignore[no-any-return]


def ours(tensor: Any) -> tw.Tensor:
    return tw.asarray(tensor.cpu().numpy())


def error_of(got: tw.Tensor, want: Any) -> float:
    want = want.cpu().numpy()
    return float(np.linalg.norm(np.asarray(got, np.float32) - want) / np.linalg.norm(want))


def report(name: str, calls: tuple[Call, Call], turns: int, error: float, target: Any) -> None:
    seconds = median_seconds(Tenweft(), calls[0]) / turns
    peer_seconds = median_seconds(Torch(), as_graph(calls[1])) / turns
    times = f"{seconds * 1e6:.1f} | {peer_seconds * 1e6:.1f} | {peer_seconds / seconds:.2f}"
    print(f"| {name} | {times} | {target or ''} | {error:.1g} |", flush=True)


def compare_op(op: Op, args: argparse.Namespace) -> bool:
    nn = torch.nn.functional
    turns = min(MOST_TURNS, math.ceil(PAST_THE_CACHE / (2 * sum(map(math.prod, op.shapes)))))
    theirs = [[torch.randn(s, device="cuda").half() for s in op.shapes] for _ in range(turns)]
    sets = [list(map(ours, tensors)) for tensors in theirs]
    program = tw.compile(lambda: [op.apply(tw.nn, *tensors) for tensors in sets])
    error = error_of(program()[0], op.apply(nn, *(tensor.float() for tensor in theirs[0])))
    calls = program, lambda: [op.apply(nn, *tensors) for tensors in theirs]
    report(op.name, calls, turns, error, op.target)
    if args.profile:
        print(profile(program))
    return error <= OP_TOLERANCE


def exported(name: str, folder: Path) -> Path:
    """All in f16. The older exporter would turn BERT into f32 from its first attention on."""
    network, path = onnx_exports.NETWORKS[name], folder / f"{name}-f16.onnx"
    if not path.exists():
        onnx_exports.export(network, onnx_exports.seeded(network).half(), "dynamo", path)
    return path


def compare_network(name: str, batch: int, target: Any, args: argparse.Namespace) -> bool:
    network = onnx_exports.NETWORKS[name]
    peer = onnx_exports.Flat(network, onnx_exports.seeded(network)).cuda()
    sizes = {"batch": batch, "length": 128, "height": 224, "width": 224}
    inputs = [tensor.cuda() for tensor in onnx_exports.random_inputs(network, **sizes).values()]
    want = peer(*inputs)[0]
    peer, inputs = peer.half(), [x.half() if x.is_floating_point() else x for x in inputs]
    model = tw.onnx.load(exported(name, args.folder))
    feeds = dict(zip(network.inputs, map(ours, inputs), strict=True))

    def run() -> tw.Tensor:
        outputs = list(model.run(feeds).values())
        tw.eval(*outputs)
        return outputs[0]

    error = max(error_of(run(), want) for _ in range(3))  # The later runs are replays.
    report(f"{name}, batch {batch}", (run, lambda: peer(*inputs)), 1, error, target)
    if args.profile:
        print(profile(run))
    return error <= NETWORK_TOLERANCE


def compare_all(args: argparse.Namespace) -> bool:
    def is_wanted(name: str) -> bool:
        return any(part in name for part in args.filter.split(","))

    Torch()  # turns TF32 off
    print(f"Matrix units: {tw.zeros(()).device.info()['matrix_note']}\n")
    print("| Work | tenweft, µs | PyTorch, µs | Ratio | Target | Error |")
    print("|---|--:|--:|--:|--:|--:|")
    right = [compare_op(op, args) for op in OPS if is_wanted(op.name)]
    torch.set_grad_enabled(False)
    right += [compare_network(*row, args) for row in NETWORKS if is_wanted(row[0])]
    return all(right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="rows whose name holds this; commas separate")
    parser.add_argument("--profile", action="store_true", help="list each row's kernels")
    parser.add_argument("--folder", type=Path, help="keeps the exports for the next time")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        args.folder = args.folder or Path(scratch)
        return 0 if compare_all(args) else 1


if __name__ == "__main__":
    sys.exit(main())
