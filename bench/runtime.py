"""Measures replay, tuning and tensors past the binding limit on a GPU. Results are checked."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

import tenweft as tw

Array = npt.NDArray[np.float32]
RANDOM = np.random.default_rng(0)

MATMULS = [
    (96, 700, 300), (256, 784, 512), (512, 512, 512), (1000, 1000, 1000), (1024, 1024, 1024),
    (2048, 512, 2048), (3000, 777, 1500), (16, 4096, 4096), (8192, 256, 64), (128, 32768, 128),
    (3072, 3072, 3072), (1, 4096, 8192),
]  # fmt: skip
OTHERS = [
    ("exp", (1, 1 << 25)), ("exp", (3001, 1001)), ("rows", (1, 1 << 25)), ("rows", (4096, 8192)),
    ("rows", (1 << 19, 64)), ("columns", (8192, 4096)), ("softmax", (32768, 1024)),
    ("softmax", (1024, 32000)),
]  # fmt: skip


def uniform(*shape: int) -> Array:
    return RANDOM.random(shape, np.float32) - np.float32(0.5)


def check(got: npt.ArrayLike, want: npt.ArrayLike) -> None:
    error = np.linalg.norm(np.subtract(got, want)) / np.linalg.norm(np.asarray(want))
    if not error < 1e-4:
        raise SystemExit(f"wrong result: relative error {error:.2g}")


class Case:
    """Work on one device, with the right value of the result's first row."""

    def __init__(self, device: tw.Device, build: Callable[[], tw.Tensor], want: npt.ArrayLike):
        self.device, self.build, self.want = device, build, want

    def sample(self, runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            tw.eval(self.build())
        tw.synchronize(self.device)
        return (time.perf_counter() - start) / runs


def runs_for(case: Case) -> int:
    """Enough for 10 ms, as a short or a cold sample mostly times the wait that ends it."""
    runs = 1
    while min(case.sample(runs) for _ in range(2)) * runs < 0.01:
        runs *= 2
    return runs


def race(*cases: Case) -> list[float]:
    """The median seconds of each case, over interleaved samples of at least 10 ms."""
    for case in cases:
        check(np.asarray(case.build()[0]), case.want)
    counts = [runs_for(case) for case in cases]
    samples = [list(map(Case.sample, cases, counts)) for _ in range(31)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def matmul(device: tw.Device, a: Array, b: Array) -> Case:
    x, y = tw.asarray(a, device=device), tw.asarray(b, device=device)
    return Case(device, lambda: x @ y, a[0].astype(np.float64) @ b)


def other(device: tw.Device, kind: str, a: Array) -> Case:
    x, row = tw.asarray(a, device=device), a[0].astype(np.float64)
    if kind == "exp":
        return Case(device, lambda: tw.exp(x), np.exp(row))
    if kind == "rows":
        return Case(device, lambda: tw.sum(x, axis=1), row.sum())
    if kind == "columns":
        return Case(device, lambda: tw.sum(x, axis=0), a[:, 0].sum(dtype=np.float64))
    return Case(device, lambda: tw.nn.softmax(x, dim=1), np.exp(row) / np.exp(row).sum())


def replay() -> None:
    device = tw.open_device("gpu")
    tw.set_fusion(False, device)

    @tw.compile
    def chain(x: tw.Tensor) -> tw.Tensor:
        for _ in range(1000):
            x = x + 1.0
        return x

    x = tw.asarray(np.arange(1024, dtype=np.float32), device=device)
    [seconds] = race(Case(device, lambda: chain(x), 1000.0))
    tw.reset_stats(device)
    chain(x)
    count = tw.stats(device)["dispatches"]
    print(f"replay: {seconds / count * 1e6:.2f} us for each of {count} dependent dispatches")


def tune_and_race(name: str, untuned: Case, tuned: Case) -> None:
    winners = [result.variant for result in tw.tuning.tune(tuned.build())]
    before, after = race(untuned, tuned)
    print(f"  {name}: {before * 1e6:.1f} {after * 1e6:.1f} {after / before:.3f} {winners}")


def tuning() -> None:
    devices = [tw.open_device("gpu"), tw.open_device("gpu")]  # both before any result is stored
    print("tuning: work, untuned us, tuned us, tuned / untuned")
    for m, k, n in MATMULS:
        a, b = uniform(m, k), uniform(k, n)
        tune_and_race(f"matmul {m}x{k}x{n}", *(matmul(device, a, b) for device in devices))
    for kind, shape in OTHERS:
        a = uniform(*shape)
        tune_and_race(f"{kind} {shape}", *(other(device, kind, a) for device in devices))


def from_naive() -> None:
    devices = [tw.open_device("gpu") for _ in range(3)]  # all before any result is stored
    a, b = uniform(2048, 2048), uniform(2048, 2048)
    naive, tuned, default = (matmul(device, a, b) for device in devices)
    for case in (naive, tuned):
        tw.tuning.set_strategy("naive", case.device)
    tw.tuning.tune(tuned.build())
    [before], [after, usual] = race(naive), race(tuned, default)
    print(f"from_naive: 2048^3 from {before * 1e6:.0f} us to {after * 1e6:.0f} us; ", end="")
    print(f"the default takes {usual * 1e6:.0f} us")


def limits() -> None:
    a, b = uniform(8192, 8192), uniform(8192, 8192)
    defaults = tw.open_device("gpu", max_binding_bytes=128 << 20, max_buffer_bytes=256 << 20)
    devices = [tw.open_device("gpu"), defaults, tw.open_device("gpu", preset="portable")]
    free, bound, portable = race(*(matmul(device, a, b) for device in devices))
    print(f"limits: 8192^3 in {free * 1e3:.2f} ms; ", end="")
    print(f"{free / bound:.2f} of that speed at 128 MiB bindings, {free / portable:.2f} portable")


def main() -> None:
    parts = {part.__name__: part for part in (replay, limits, from_naive, tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TENWEFT_CACHE_DIR"] = folder
            parts[name]()


if __name__ == "__main__":
    main()
