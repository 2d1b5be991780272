#!/usr/bin/env python3
"""Times single ops beside eager PyTorch on CUDA, in f32 with TF32 off.

The method is compare_training.py's. Rows without a target are other shapes of the same family. A
wrong result fails the script; a missed target is only reported.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tenweft as tw
from compare_training import Array, Side, Tenweft, Torch, median_seconds, profile

TOLERANCE = 5e-5

Shape = tuple[int, ...]
Op = Callable[..., Any]


@dataclass
class Row:
    name: str
    shapes: list[Shape]
    op: Op  # takes the library's `nn`, then the tensors
    target: float | None = None
    theirs: Op | None = None  # if PyTorch spells it otherwise; takes the tensors
    prepare: Callable[..., list[Array]] | None = None  # makes the inputs from normal draws
    checked_in: str = "float32"  # the dtype in which PyTorch gives the right result


def layer(name: str, *args: Any, **options: Any) -> Op:
    return lambda nn, *tensors: getattr(nn, name)(*tensors, *args, **options)


def sized(name: str, shape: Shape) -> str:
    return f"{name}, {'×'.join(map(str, shape))}"


def cumsum(shape: Shape, axis: int, target: float | None = None) -> Row:
    name = sized(f"cumsum along {axis}", shape)
    return Row(
        name,
        [shape],
        lambda _, x: tw.cumulative_sum(x, axis=axis),
        target,
        lambda x: x.cumsum(axis),
    )


def sort(shape: Shape, target: float | None = None) -> Row:
    def theirs(x: Any) -> Any:
        return x.sort(stable=True).values

    return Row(sized("sort", shape), [shape], lambda _, x: tw.sort(x), target, theirs)


def topk(shape: Shape, k: int, target: float | None = None) -> Row:
    name = sized(f"top {k}", shape)
    return Row(name, [shape], lambda _, x: tw.topk(x, k)[0], target, lambda x: x.topk(k).values)


def argmax(shape: Shape, target: float | None = None) -> Row:
    name = sized("argmax", shape)
    return Row(name, [shape], lambda _, x: tw.argmax(x, axis=-1), target, lambda x: x.argmax(-1))


def log_softmax(shape: Shape, target: float | None = None) -> Row:
    return Row(sized("log_softmax", shape), [shape], layer("log_softmax", -1), target)


def max_pool(shape: Shape, size: int, stride: int, target: float | None = None) -> Row:
    name = sized(f"max_pool {size}×{size}, stride {stride}", shape)
    return Row(name, [shape], layer("max_pool2d", size, stride, (size - 1) // 2), target)


def depthwise(shape: Shape, size: int, stride: int, target: float | None = None) -> Row:
    name = sized(f"depthwise {size}×{size}, stride {stride}", shape)
    op = layer("conv2d", stride=stride, padding=size // 2, groups=shape[1])
    return Row(name, [shape, (shape[1], 1, size, size)], op, target)


def conv(shape: Shape, outputs: int, size: int, stride: int, target: float | None = None) -> Row:
    name = sized(f"conv {size}×{size}, stride {stride}, to {outputs}", shape)
    op = layer("conv2d", stride=stride, padding=size // 2)
    return Row(name, [shape, (outputs, shape[1], size, size)], op, target)


def conv_transpose(shape: Shape, outputs: int, size: int, target: float | None = None) -> Row:
    name = sized(f"conv_transpose {size}×{size}, stride 2, to {outputs}", shape)
    op = layer("conv_transpose2d", stride=2, padding=(size - 1) // 2)
    return Row(name, [shape, (shape[1], outputs, size, size)], op, target)


def attention(shape: Shape, causal: bool, target: float | None = None) -> Row:
    name = sized("causal attention" if causal else "attention", shape)
    return Row(name, [shape] * 3, layer("scaled_dot_product_attention", is_causal=causal), target)


def attention_gradient(shape: Shape, causal: bool, target: float | None = None) -> Row:
    """Both passes. The last input is the gradient by the result."""
    name = sized(f"{'causal ' * causal}attention and its gradient", shape)
    return Row(name, [shape] * 4, partial(attention_gradients, causal), target)


def attention_gradients(causal: bool, nn: Any, *tensors: Any) -> Any:
    """The sum of the gradients by the queries, the keys and the values."""
    *inputs, cotangent = tensors
    attend = partial(nn.scaled_dot_product_attention, is_causal=causal)
    if nn is tw.nn:
        grads = tw.grad(lambda qkv: tw.sum(attend(*qkv) * cotangent))(inputs)
    else:
        inputs = [x.detach().requires_grad_() for x in inputs]
        attend(*inputs).backward(cotangent)
        grads = [x.grad for x in inputs]
    return grads[0] + grads[1] + grads[2]


def resize(shape: Shape, size: Shape, target: float | None = None, **options: Any) -> Row:
    """In f32, PyTorch misplaces the taps of a wide image by 1e-4 pixels."""
    options = {"mode": "bilinear", **options}
    kind = "antialiased " * options.get("antialias", False) + options["mode"]
    name = sized(f"interpolate, {kind}, to {size[0]}×{size[1]}", shape)
    return Row(name, [shape], layer("interpolate", size, **options), target, checked_in="float64")


def grid_sample(shape: Shape, noise: float, target: float | None = None) -> Row:
    """Each point lies about `noise` pixels from its own."""
    batch, _, height, width = shape

    def prepare(x: Array, offsets: Array) -> list[Array]:
        own = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5
        return [x, ((own + noise * offsets) / (width, height) * 2 - 1).astype(np.float32)]

    name = sized(f"grid_sample, {noise:g} pixels off", shape)
    op = layer("grid_sample", align_corners=False)
    return Row(name, [shape, (batch, height, width, 2)], op, target, prepare=prepare)


def group_norm(shape: Shape, groups: int, target: float | None = None) -> Row:
    def op(nn: Any, x: Any, weight: Any, bias: Any) -> Any:
        return nn.group_norm(x, groups, weight, bias)

    name = sized(f"group_norm, {groups} groups", shape)
    return Row(name, [shape, shape[1:2], shape[1:2]], op, target)


ROWS = [
    cumsum((1 << 24,), 0, 0.5),
    cumsum((4096, 4096), 0),
    cumsum((4096, 4096), 1),
    cumsum((1 << 20, 12), 1),
    cumsum((64, 50257), 1),
    sort((1 << 22,), 0.5),
    sort((4096, 1000)),
    sort((1 << 17, 25)),
    sort((64, 50257)),
    sort((1, 50257)),
    topk((1, 100_000), 10, 1.0),
    topk((64, 100_000), 10, 1.0),
    topk((1024, 100_000), 10),
    topk((1, 100_000), 50),
    topk((64, 100_000), 50),
    topk((1, 100_000), 1000),
    topk((64, 100_000), 1000),
    topk((1 << 24,), 100),
    topk((16384, 256), 8),
    argmax((1024, 50257), 0.85),
    argmax((64, 50257)),
    log_softmax((1024, 50257), 0.9),
    log_softmax((256, 128256)),
    max_pool((32, 64, 112, 112), 3, 2, 1.0),
    max_pool((32, 128, 56, 56), 2, 2),
    depthwise((32, 144, 56, 56), 3, 1, 1.0),
    depthwise((32, 576, 14, 14), 3, 2),
    depthwise((32, 192, 28, 28), 7, 1),
    conv_transpose((16, 256, 32, 32), 128, 4, 0.8),
    conv_transpose((4, 64, 128, 128), 32, 3),
    conv((32, 256, 14, 14), 256, 3, 1, 0.8),
    conv((1, 64, 512, 512), 64, 3, 1, 0.8),
    conv((32, 64, 56, 56), 64, 3, 1),
    conv((32, 512, 7, 7), 512, 3, 1),
    conv((32, 128, 56, 56), 128, 3, 2),
    conv((32, 3, 224, 224), 64, 7, 2),
    conv((32, 256, 56, 56), 64, 1, 1),
    attention((1, 32, 2048, 128), True, 0.7),
    attention((32, 12, 197, 64), False, 0.85),
    attention((8, 12, 1024, 64), True),
    attention_gradient((8, 12, 1024, 64), True),
    attention_gradient((1, 32, 2048, 128), True),
    attention_gradient((32, 12, 197, 64), False),
    resize((8, 64, 128, 128), (256, 256), 0.9),
    resize((8, 256, 33, 33), (129, 129)),
    resize((1, 3, 1080, 1920), (2160, 3840)),
    resize((32, 3, 720, 1280), (224, 224)),
    resize((8, 64, 256, 256), (128, 128)),
    resize((32, 3, 720, 1280), (224, 224), antialias=True),
    resize((8, 64, 128, 128), (256, 256), mode="nearest"),
    resize((8, 3, 256, 256), (1024, 1024), mode="bicubic"),
    grid_sample((8, 64, 128, 128), 1, 0.9),
    grid_sample((8, 64, 128, 128), 30),
    grid_sample((16, 3, 512, 512), 1),
    group_norm((8, 320, 64, 64), 32, 0.9),
    group_norm((1, 320, 64, 64), 32),
    group_norm((1, 128, 512, 512), 32),
    group_norm((64, 256, 28, 28), 32),
    group_norm((256, 512, 7, 7), 32),
]


def measure(side: Side, op: Op, arrays: list[Array]) -> tuple[float, Callable[[], None]]:
    apply = partial(op, *map(side.tensor, arrays))

    def call() -> None:
        side.launch(apply())

    call()
    return median_seconds(side, call), call


def compare(row: Row, peer: Torch, profiles: bool) -> bool:
    """Prints a line of the table, and says whether the result is right."""
    generator = np.random.default_rng(0)
    arrays = [generator.standard_normal(shape, np.float32) for shape in row.shapes]
    arrays = row.prepare(*arrays) if row.prepare else arrays
    seconds, call = measure(Tenweft(), partial(row.op, tw.nn), arrays)
    ours = np.asarray(row.op(tw.nn, *map(tw.asarray, arrays)))
    peer_op = row.theirs or partial(row.op, peer.nn)
    peer_seconds, _ = measure(peer, peer_op, arrays)
    theirs = peer.host(peer_op(*(peer.tensor(a.astype(row.checked_in)) for a in arrays)))
    error = float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
    print(
        f"| {row.name} | {seconds * 1e6:.1f} | {peer_seconds * 1e6:.1f} "
        f"| {peer_seconds / seconds:.2f} | {row.target or ''} "
        f"| {error:.1g}{'' if error <= TOLERANCE else ' WRONG'} |",
        flush=True,
    )
    if profiles:
        print(profile(call))
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="rows whose name holds this; commas separate")
    parser.add_argument("--profile", action="store_true", help="list each row's kernels")
    args = parser.parse_args()
    peer = Torch()
    print(
        "| Work | tenweft, µs | PyTorch, µs | Ratio | Target | Error |\n|---|--:|--:|--:|--:|--:|"
    )
    rows = [row for row in ROWS if any(part in row.name for part in args.filter.split(","))]
    results = [compare(row, peer, args.profile) for row in rows]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
