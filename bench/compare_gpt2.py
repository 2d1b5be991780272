#!/usr/bin/env python3
"""Times a GPT-2 124M training step on 8×1,024 tokens beside PyTorch on CUDA, with peak memory.

Both sides run gpt.py from the same weights and batches, with AdamW; PyTorch's is fused, and TF32 is
off. Half mode scales its loss. `--curves` trains a small GPT for 200 steps instead. A loss that
strays from PyTorch's in f32 fails the script.
"""

import argparse
import gc
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import tenweft as tw
from compare_training import Array, Side, Tenweft, Torch, sample
from gpt import Config, Model, Weights, draw_batches, draw_weights

SMALL = Config(layers=4, width=256, heads=4, vocabulary=1009, length=128, batch=16)
TINY = Config(layers=2, width=32, heads=2, vocabulary=67, length=16, batch=4)
RATE = 3e-4
CHECKED_STEPS, TIMED_STEPS, CURVE_STEPS = 3, 5, 200

Step = Callable[[Any], Any]


@dataclass(frozen=True)
class Mode:
    half: bool = False
    remat: bool = False


OURS = {"f32": Mode(), "half": Mode(half=True), "remat": Mode(remat=True)}
THEIRS = {"torch-f32": Mode(), "torch-bf16": Mode(half=True)}


def our_step(config: Config, weights: Weights, mode: Mode) -> Step:
    tw.set_precision("half" if mode.half else "full")
    model = Model(config, wrap=tw.remat) if mode.remat else Model(config)
    parameters = {name: tw.Variable(tw.asarray(array)) for name, array in weights.items()}
    scale = tw.optim.LossScale() if mode.half else None
    optimizer = tw.optim.AdamW(parameters, RATE, loss_scale=scale)

    @tw.compile(integers={"tokens": range(config.vocabulary)})
    def step(tokens: tw.Tensor) -> Any:
        loss, grads = optimizer.value_and_grad(model.loss)(parameters, tokens)
        optimizer.step(grads)
        return loss

    return step


def their_step(peer: Torch, config: Config, weights: Weights, mode: Mode) -> Step:
    torch = peer.torch
    model = Model(config, torch, peer.nn)
    parameters = {name: peer.tensor(array).requires_grad_() for name, array in weights.items()}
    optimizer = torch.optim.AdamW(parameters.values(), RATE, fused=True)

    def step(tokens: Any) -> Any:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=mode.half):
            loss = model.loss(parameters, tokens.long())
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


@dataclass
class Result:
    losses: Array
    seconds: float
    peak: int


def print_kernels(call: Callable[[], Any]) -> None:
    with tw.profile() as recorded:
        call()
        tw.synchronize()
    print("      ms calls   GB/s GFLOP/s  kernel")
    for e in recorded.entries:
        rates = f"{e.gb_per_second:6.0f} {e.gflop_per_second:7.0f}"
        print(f"{e.total_seconds * 1e3:8.2f} {e.calls:5} {rates}  {e.name}")
    print(f"{recorded.totals.device_seconds * 1e3:8.2f} {recorded.totals.calls:5} in all\n")


def train(side: Side, make: Callable[[], Step], batches: Array, profile: bool) -> Result:
    """The peak counts the weights and the optimiser, but not what was held before."""
    gc.collect()
    side.wait()
    before = side.reset_peak()
    step = make()
    losses = np.array([side.host(step(side.tensor(tokens))) for tokens in batches])
    call = partial(step, side.tensor(batches[0]))
    seconds = statistics.median(sample(side, call, 2) for _ in range(TIMED_STEPS))
    result = Result(losses, seconds, side.peak() - before)
    if profile:
        print_kernels(call)
    return result


def measure(args: argparse.Namespace, config: Config, steps: int) -> dict[str, Result]:
    weights, batches = draw_weights(config), draw_batches(config, steps)
    results = {}
    print(f"tenweft on {tw.zeros(1).device}")
    for name in filter(OURS.__contains__, args.only):
        make = partial(our_step, config, weights, OURS[name])
        results[name] = r = train(Tenweft(), make, batches, args.profile)
        print(f"{name}: {r.seconds * 1e3:.1f} ms, {r.peak / 1e9:.2f} GB\n", flush=True)
    if theirs := [name for name in args.only if name in THEIRS and not args.quick]:
        peer = Torch()
        print(f"PyTorch {peer.torch.__version__} on {peer.torch.cuda.get_device_name()}\n")
        for name in theirs:
            make = partial(their_step, peer, config, weights, THEIRS[name])
            results[name] = train(peer, make, batches, False)
    return results


def loss_error(losses: Array, reference: Array, half: bool) -> tuple[float, float]:
    """The relative error and its limit: in f32 at every step, and in half mode at the end."""
    errors = np.abs(losses / reference - 1)
    return (float(errors[-10:].mean()), 0.02) if half else (float(errors.max()), 2e-3)


def report(results: dict[str, Result]) -> bool:
    """Prints the table, and says whether the losses are right."""
    base = "torch-f32" if "torch-f32" in results else next(iter(results))
    print(f"| Step | ms | Speed over {base} | Peak GB | First loss | Last loss | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    right = True
    for name, r in results.items():
        half = (OURS | THEIRS)[name].half or (OURS | THEIRS)[base].half
        error, limit = loss_error(r.losses, results[base].losses, half)
        wrong = name in OURS and not error <= limit
        right &= not wrong
        print(
            f"| {name} | {r.seconds * 1e3:.1f} | {results[base].seconds / r.seconds:.2f} "
            f"| {r.peak / 1e9:.2f} | {r.losses[0]:.4f} | {r.losses[-1]:.4f} "
            f"| {error:.1g}{' WRONG' if wrong else ''} |"
        )
    return right


def main() -> int:
    names = [*OURS, *THEIRS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the rows to run")
    parser.add_argument("--curves", action="store_true", help="200 steps of a small GPT")
    parser.add_argument("--quick", action="store_true", help="a tiny model, and no PyTorch")
    parser.add_argument("--profile", action="store_true", help="also list our kernels")
    args = parser.parse_args()
    if args.quick and not OURS.keys() & args.only:
        parser.error("--quick leaves out PyTorch, so --only must name a row of tenweft's")
    config = TINY if args.quick else SMALL if args.curves else Config()
    results = measure(args, config, CURVE_STEPS if args.curves else CHECKED_STEPS)
    right = report(results)
    if args.curves:
        print()
        for name, r in results.items():
            print(f"{name:>10}", *(f"{loss:.4f}" for loss in r.losses[19::20]))
            right &= bool(r.losses[-1] < 0.9 * r.losses[0])
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
