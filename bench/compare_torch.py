#!/usr/bin/env python3
"""Runs `tenweft bench` and the same work in PyTorch on CUDA, and prints the ratios of speeds.

Both sides are timed alike: a sample is a run of evaluations ended by one wait, and the median
sample counts. Both are checked against float64. A wrong result fails the script; a missed target
is only reported.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

SAMPLE_SECONDS = 0.015
SAMPLES = 9
WEIGHT_SETS = 8
F32_TOLERANCE = 1e-5  # TF32 gives about 3e-4, so this also shows that it is off
F16_TOLERANCE = 2e-3

Row = dict[str, Any]


@dataclass
class Work:
    """`function` applied to each set of inputs in turn."""

    function: Callable[..., Any]
    input_sets: list[tuple[torch.Tensor, ...]]
    tolerance: float = F32_TOLERANCE
    reference: Callable[..., Any] | None = None  # on float64 inputs; `function` if None


def uniform(*shape: int) -> torch.Tensor:
    return torch.empty(shape, device="cuda").uniform_(-1, 1)


def matmul(batch: int, m: int, k: int, n: int) -> Work:
    lead = (batch,) if batch > 1 else ()
    return Work(torch.matmul, [(uniform(*lead, m, k), uniform(*lead, k, n))])


def matmul_transposed(batch: int, m: int, k: int, n: int) -> Work:
    lead = (batch,) if batch > 1 else ()
    return Work(torch.matmul, [(uniform(*lead, m, k), uniform(*lead, n, k).mT)])


def add(n: int) -> Work:
    return Work(torch.add, [(uniform(n), uniform(n))])


def chain(n: int) -> Work:
    return Work(
        lambda a, b: torch.relu(torch.tanh(a * b + a) * 0.5 + 1), [(uniform(n), uniform(n))]
    )


def sum_all(n: int) -> Work:
    return Work(torch.sum, [(uniform(n),)])


def sum_rows(*shape: int) -> Work:
    return Work(lambda x: x.sum(dim=1), [(uniform(*shape),)])


def sum_columns(*shape: int) -> Work:
    return Work(lambda x: x.sum(dim=0), [(uniform(*shape),)])


def softmax_rows(*shape: int) -> Work:
    return Work(lambda x: x.softmax(dim=1), [(uniform(*shape),)])


def linear_f32(rows: int, columns: int, vectors: int) -> Work:
    return Work(torch.nn.functional.linear, [(uniform(vectors, columns), uniform(rows, columns))])


def gemv_f16(rows: int, columns: int, vectors: int) -> Work:
    x = uniform(vectors, columns).half()
    sets = [(x, uniform(rows, columns).half()) for _ in range(WEIGHT_SETS)]
    return Work(torch.nn.functional.linear, list(sets), F16_TOLERANCE)


def attention_prefill(heads: int, queries: int, keys: int, depth: int) -> Work:
    """PyTorch's fused f32 kernel does not group queries, so each head gets keys of its own."""
    inputs = tuple(uniform(1, heads, rows, depth) for rows in (queries, keys, keys))
    return Work(partial(scaled_dot_product_attention, is_causal=True), [inputs])


def attention_decode(heads: int, queries: int, keys: int, depth: int) -> Work:
    """All in f16, as PyTorch takes one dtype."""
    cache = (uniform(1, heads // 4, keys, depth).half() for _ in range(2))
    inputs = (uniform(1, heads, queries, depth).half(), *cache)
    return Work(partial(scaled_dot_product_attention, enable_gqa=True), [inputs], F16_TOLERANCE)


def read_scalar(n: int) -> Work:
    return Work(lambda x: x.item(), [(uniform(n),)])


def copy(source: torch.Tensor, target: torch.Tensor) -> Work:
    """The host side is pageable memory, as tenweft's is."""
    return Work(target.copy_, [(source,)], reference=lambda x: x)


def upload(n: int) -> Work:
    return copy(uniform(n).cpu(), torch.empty(n, device="cuda"))


def download(n: int) -> Work:
    return copy(uniform(n), torch.empty(n))


@dataclass
class Peer:
    """PyTorch's side of a row, made from the row's sizes, and the bound on one of its figures."""

    make: Callable[..., Work]
    bound: float
    figure: str = "ratio"  # or "rate", both at least; or "seconds", at most


PEERS = {
    "matmul_large": Peer(matmul, 0.80),
    "matmul_medium": Peer(matmul, 0.65),
    "matmul_ragged": Peer(matmul, 0.65),
    "matmul_batched": Peer(matmul, 0.65),
    "matmul_transposed": Peer(matmul_transposed, 0.65),
    "add": Peer(add, 0.95),
    "chain": Peer(chain, 4.0),
    "sum_all": Peer(sum_all, 0.85),
    "sum_rows": Peer(sum_rows, 0.85),
    "sum_columns": Peer(sum_columns, 0.85),
    "softmax_rows": Peer(softmax_rows, 0.85),
    "attention_prefill": Peer(attention_prefill, 200e-6, "seconds"),
    "attention_decode": Peer(attention_decode, 20e-6, "seconds"),
    "read_scalar": Peer(read_scalar, 100e-6, "seconds"),
    "upload": Peer(upload, 4.0, "rate"),
    "download": Peer(download, 4.0, "rate"),
    "gemv_q4_0": Peer(gemv_f16, 1.4),
    "fast_q4_0": Peer(gemv_f16, 1.7),
    "fast_q8_0": Peer(gemv_f16, 1.2),
    "fast_q4_k": Peer(gemv_f16, 1.4),
    "fast_q6_k": Peer(gemv_f16, 1.0),
    "linear_q4_0": Peer(linear_f32, 0.65),
}


def sample(work: Work, runs: int) -> float:
    """The seconds for each of `runs` evaluations."""
    function, sets = work.function, work.input_sets
    turns = [sets[i % len(sets)] for i in range(runs)]
    torch.cuda.synchronize()
    start = time.perf_counter()
    for inputs in turns:
        function(*inputs)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / runs


def median_seconds(work: Work) -> float:
    sample(work, 1)
    runs = 1
    while (each := sample(work, runs)) * runs < SAMPLE_SECONDS / 2:
        runs *= 2
    runs = math.ceil(SAMPLE_SECONDS / each)
    return statistics.median(sample(work, runs) for _ in range(SAMPLES))


def relative_error(work: Work) -> float:
    inputs = work.input_sets[0]
    got = work.function(*inputs)
    expected = (work.reference or work.function)(*(x.double() for x in inputs))
    got, expected = (torch.as_tensor(x, dtype=torch.float64).cuda() for x in (got, expected))
    return float(torch.linalg.vector_norm(got - expected) / torch.linalg.vector_norm(expected))


def compare(row: Row, peer: Peer) -> None:
    """Adds PyTorch's figures and the verdict to one of tenweft's rows."""
    work = peer.make(*row["sizes"])
    seconds, error = median_seconds(work), relative_error(work)
    if not error <= work.tolerance:
        row["failure"] = f"PyTorch's result is wrong: relative error {error:.2g}"
        return
    row.update(torch_seconds=seconds, torch_error=error, ratio=seconds / row["seconds"])
    value = row[peer.figure]
    met = value <= peer.bound if peer.figure == "seconds" else value >= peer.bound
    row.update(target={peer.figure: peer.bound}, met=met)


def run_tenweft(args: argparse.Namespace) -> dict[str, Any]:
    command = [args.command, "bench", "--json", "--device", args.device]
    command += ["--filter", args.filter] if args.filter else []
    command += ["--quick"] if args.quick else []
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    try:  # a failed row still leaves a whole report
        report: dict[str, Any] = json.loads(done.stdout)
    except json.JSONDecodeError:
        sys.exit(f"{done.stdout}\n{args.command} ended with status {done.returncode}")
    return report


def describe_target(row: Row) -> str:
    ((figure, bound),) = row["target"].items()
    if figure == "seconds":
        return f"≤ {bound * 1e6:.0f} µs"
    return f"≥ {bound:g} {row['unit']}" if figure == "rate" else f"≥ {bound:.2f}"


def table_cells(row: Row) -> list[str]:
    cells = [row["name"], " x ".join(map(str, row["sizes"]))]
    if "failure" in row:
        return [*cells, f"FAILED: {row['failure']}", "", "", "", "", ""]
    rate = f"{row['rate']:.4g} {row['unit']}" if "rate" in row else ""
    cells += [rate, f"{row['seconds'] * 1e6:.1f}"]
    if "ratio" not in row:
        return [*cells, "", "", "", ""]
    cells += [f"{row['torch_seconds'] * 1e6:.1f}", f"{row['ratio']:.2f}"]
    return [*cells, describe_target(row), "yes" if row["met"] else "NO"]


def print_table(report: dict[str, Any]) -> None:
    print(f"tenweft {report['version']} on {report['device']} ({report['driver']})")
    print(f"PyTorch {report['torch_version']} on {report['torch_device']}, TF32 off\n")
    print("| Work | Sizes | tenweft rate | tenweft µs | PyTorch µs | Ratio | Target | Met |")
    print("|---|---|--:|--:|--:|--:|---|---|")
    for row in report["rows"]:
        print(f"| {' | '.join(table_cells(row))} |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--command", default="build/tenweft", help="the tenweft command")
    parser.add_argument("--device", default="gpu", help="tenweft's device")
    parser.add_argument("--filter", help="only rows whose name holds this; commas separate choices")
    parser.add_argument("--quick", action="store_true", help="small sizes, to try the script")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    report = run_tenweft(args)  # first, so that the two never share the device
    torch.set_float32_matmul_precision("highest")
    torch.set_grad_enabled(False)
    torch.manual_seed(0)
    report.update(torch_version=str(torch.__version__), torch_device=torch.cuda.get_device_name())
    for row in report["rows"]:
        if "failure" not in row and row["name"] in PEERS:
            compare(row, PEERS[row["name"]])
    print_table(report)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    return int(any("failure" in row for row in report["rows"]))


if __name__ == "__main__":
    sys.exit(main())
