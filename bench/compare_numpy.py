#!/usr/bin/env python3
"""Runs `tenweft bench` on the CPU and the same work in NumPy, and prints the ratios of speeds.

Both sides get the same number of threads and are timed alike. They take turns, row by row, and the
median round counts. Both are checked against float64. A wrong result fails the script; a missed
target is only reported.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

SAMPLE_SECONDS = 0.015
SAMPLES = 9
SETTLE_SECONDS = 0.3  # OpenBLAS's threads spin for a while after their work
TOLERANCE = 1e-5

Array = npt.NDArray[Any]
Row = dict[str, Any]
Shapes = list[tuple[int, ...]]


def chain(a: Array, b: Array) -> Array:
    return np.asarray(np.maximum(np.tanh(a * b + a) * 0.5 + 1, 0))


def softmax(x: Array) -> Array:
    e = np.exp(x - x.max(axis=1, keepdims=True))
    return np.asarray(e / e.sum(axis=1, keepdims=True))


def matrices(_batch: int, m: int, k: int, n: int) -> Shapes:
    return [(m, k), (k, n)]


def one_array(*shape: int) -> Shapes:
    return [shape]


@dataclass
class Peer:
    """NumPy's side of a row: its work, its inputs from the row's sizes, and the least ratio."""

    function: Callable[..., Any]
    shapes: Callable[..., Shapes]
    target: float


PEERS = {
    "cpu_matmul_small": Peer(np.matmul, matrices, 0.85),
    "cpu_matmul_large": Peer(np.matmul, matrices, 0.85),
    "cpu_matmul_ragged": Peer(np.matmul, matrices, 0.85),
    "cpu_chain": Peer(chain, lambda n: [(n,), (n,)], 3),
    "cpu_total": Peer(np.sum, one_array, 1),
    "cpu_row_sums": Peer(lambda x: x.sum(axis=1), one_array, 1),
    "cpu_column_sums": Peer(lambda x: x.sum(axis=0), one_array, 1),
    "cpu_softmax": Peer(softmax, one_array, 2.5),
    "gemv_q4_0": Peer(np.matmul, lambda rows, columns, _vectors: [(rows, columns), (columns,)], 3),
}


def sample(peer: Peer, inputs: list[Array], runs: int) -> float:
    """The seconds for each of `runs` evaluations."""
    start = time.perf_counter()
    for _ in range(runs):
        peer.function(*inputs)
    return (time.perf_counter() - start) / runs


def time_numpy(peer: Peer, inputs: list[Array]) -> float:
    sample(peer, inputs, 1)
    runs = math.ceil(SAMPLE_SECONDS / sample(peer, inputs, 1))
    return statistics.median(sample(peer, inputs, runs) for _ in range(SAMPLES))


def checked_inputs(name: str, sizes: list[int]) -> list[Array]:
    """Random inputs, on which NumPy's result has been found right."""
    peer, random = PEERS[name], np.random.default_rng(0)
    inputs = [random.random(shape, np.float32) * 2 - 1 for shape in peer.shapes(*sizes)]
    expected = peer.function(*(x.astype(np.float64) for x in inputs))
    error = np.linalg.norm(peer.function(*inputs) - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCE:
        sys.exit(f"{name}: NumPy's result is wrong: relative error {error:.2g}")
    return inputs


def run_tenweft(name: str, args: argparse.Namespace) -> Row:
    """The row, which the command has checked, and the name of the device."""
    time.sleep(SETTLE_SECONDS)
    command = [args.command, "bench", "--json", "--device", "cpu", "--filter", name]
    command += ["--quick"] if args.quick else []
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{args.command} ended with status {done.returncode}")
    report = json.loads(done.stdout)
    return {**report["rows"][0], "device": report["device"]}


def compare(name: str, args: argparse.Namespace) -> Row:
    rounds: list[Row] = []
    inputs: list[Array] = []
    for _ in range(args.rounds):
        row = run_tenweft(name, args)
        inputs = inputs or checked_inputs(name, row["sizes"])
        seconds = time_numpy(PEERS[name], inputs)
        rounds.append({**row, "numpy_seconds": seconds, "ratio": seconds / row["seconds"]})
    rounds.sort(key=lambda row: row["ratio"])
    return {**rounds[(len(rounds) - 1) // 2], "target": PEERS[name].target}


def print_table(rows: list[Row], threads: int) -> None:
    print(f"tenweft on {rows[0]['device']}; NumPy {np.__version__}; threads: {threads}\n")
    print("| Work | Sizes | tenweft rate | tenweft µs | NumPy µs | Ratio | Target | Met |")
    print("|---|---|--:|--:|--:|--:|---|---|")
    for row in rows:
        cells = [
            row["name"],
            " x ".join(map(str, row["sizes"])),
            f"{row['rate']:.4g} {row['unit']}",
        ]
        cells += [f"{row[key] * 1e6:.0f}" for key in ("seconds", "numpy_seconds")]
        cells += [f"{row['ratio']:.2f}", f"≥ {row['target']:g}"]
        print(f"| {' | '.join(cells)} | {'yes' if row['ratio'] >= row['target'] else 'NO'} |")


def environment(threads: int) -> dict[str, str]:
    """Lets OpenBLAS choose its best kernels, and has it name them."""
    forced = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    kept = {name: value for name, value in os.environ.items() if name not in forced}
    counts = dict.fromkeys(("TENWEFT_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    return {**kept, **counts, "OPENBLAS_VERBOSE": "2"}


def usable_processors() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/tenweft", help="the tenweft command")
    parser.add_argument("--threads", type=int, default=usable_processors(), help="for each side")
    parser.add_argument("--rounds", type=int, choices=range(1, 10), default=3, help="turns a row")
    parser.add_argument("--filter", default="", help="parts of rows' names, between commas")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the script")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    wanted = environment(args.threads)
    if wanted != dict(os.environ):  # OpenBLAS reads its variables only as it loads
        return subprocess.run([sys.executable, *sys.argv], env=wanted, check=False).returncode
    names = [name for name in PEERS if any(part in name for part in args.filter.split(","))]
    if not names:
        sys.exit(f"no row matches '{args.filter}'")
    rows = [compare(name, args) for name in names]
    print_table(rows, args.threads)
    if args.json:
        report = {"numpy_version": np.__version__, "threads": args.threads, "rows": rows}
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
