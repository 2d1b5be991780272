"""Measures how time and memory grow with a graph's nodes and a file's tensors.

Each job runs in a process of its own, and its result is checked. Time is that process's CPU time,
and memory is the rise of its peak resident size. Linux only.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors.numpy

import tenweft as tw

COMMAND = Path(os.environ.get("TENWEFT_BIN", Path(__file__).parents[1] / "build" / "tenweft"))
WIDTH = 16

# Gives (what to measure, and a check of its result) for a size, with a folder for files.
Job = Callable[[int, Path], tuple[Callable[[], Any], Callable[[Any], bool]]]


# Each graph has about n ops, and each of its results is `x` times a whole number.
def chain(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    return [reduce(lambda y, _: y + x, range(n), x)], n + 1


def fan_in(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    return [tw.concat([x * 2 for _ in range(n // 2)])], 2


def fan_out(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    shared = x + x
    return [shared * 2 for _ in range(n)], 4


def tree(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    terms = [x * 2 for _ in range(n // 2)]
    for i in range(0, 2 * len(terms) - 2, 2):
        terms.append(terms[i] + terms[i + 1])
    return [terms[-1]], n // 2 * 2


def views(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    y = reduce(lambda y, _: tw.reshape(tw.reshape(y, (2, -1)).T, (-1,)), range(n // 3), x)
    return [y + x], 2


def products(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    identity = tw.asarray(np.eye(WIDTH, dtype=np.float32))
    return [reduce(lambda y, _: y @ identity + x, range(n // 2), x)], n // 2 + 1


def gathers(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    order = tw.asarray(np.arange(WIDTH))
    return [reduce(lambda y, _: tw.take(y, order) + x, range(n // 2), x)], n // 2 + 1


def slices(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    rows = tw.zeros((n // 2, WIDTH)) + x
    return [reduce(lambda y, i: y + rows[i], range(n // 2), x)], n // 2 + 1


def updates(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    rows = tw.zeros((n // 2, WIDTH))
    for i in range(n // 2):
        rows[i] = x * 2
    return [tw.sum(rows, axis=0)], n // 2 * 2


def recurrence(x: tw.Tensor, n: int) -> tuple[list[tw.Tensor], int]:
    rows = tw.zeros((n // 3, WIDTH)) + x
    for i in range(1, n // 3):
        rows[i] = rows[i - 1] + x
    return [rows[-1]], n // 3


Graph = Callable[[tw.Tensor, int], tuple[list[tw.Tensor], int]]


def evaluate(graph: Graph, n: int, _folder: Path) -> Any:
    def run() -> Any:
        results, factor = graph(tw.asarray(np.ones(WIDTH, np.float32)), n)
        tw.eval(*results)
        return np.asarray(results[-1]) / factor

    return run, lambda ratio: np.all(ratio == 1)


def differentiate(graph: Graph, n: int, _folder: Path) -> Any:
    def loss(x: tw.Tensor) -> tuple[tw.Tensor, int]:
        results, factor = graph(x, n)
        joined = tw.concat(results)
        return tw.sum(joined), factor * joined.shape[0] // WIDTH

    def run() -> Any:
        gradient, factor = tw.grad(loss, has_aux=True)(tw.asarray(np.ones(WIDTH, np.float32)))
        return np.asarray(gradient) / factor

    return run, lambda ratio: np.all(ratio == 1)


def write(n: int, path: Path) -> Path:
    arrays = {f"model.layers.{i}.weight": np.full(WIDTH, i, np.float32) for i in range(n)}
    if path.suffix == ".npz":
        np.savez(path, allow_pickle=False, **arrays)
    elif path.suffix == ".safetensors":
        safetensors.numpy.save_file(arrays, path)
    else:
        writer = gguf.GGUFWriter(path, "test")
        for name, array in arrays.items():
            writer.add_tensor(name, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
    return path


def holds_all(n: int, tensors: Any) -> bool:
    return len(tensors) == n and np.asarray(tensors[f"model.layers.{n - 1}.weight"])[0] == n - 1


def open_file(suffix: str, n: int, folder: Path) -> Any:
    path = write(n, folder / f"x.{suffix}")
    return lambda: tw.load(path, names=[]), lambda tensors: tensors == {}


def load(suffix: str, n: int, folder: Path) -> Any:
    return partial(tw.load, write(n, folder / f"x.{suffix}")), partial(holds_all, n)


def save(suffix: str, n: int, folder: Path) -> Any:
    tensors, path = tw.load(write(n, folder / "x.safetensors")), folder / f"y.{suffix}"
    return partial(tw.save, path, tensors), lambda _: holds_all(n, tw.load(path))


def inspect(suffix: str, n: int, folder: Path) -> Any:
    command = [COMMAND, "inspect", write(n, folder / f"x.{suffix}")]
    return partial(subprocess.check_output, command), lambda out: out.count(b".weight") == n


GRAPHS = (chain, fan_in, fan_out, tree, views, products, gathers, slices, updates, recurrence)
GRAPH_JOBS: dict[str, Job] = {
    **{graph.__name__: partial(evaluate, graph) for graph in GRAPHS},
    **{f"{graph.__name__} gradient": partial(differentiate, graph) for graph in GRAPHS},
}
FILE_JOBS: dict[str, Job] = {
    **{f"open {kind}": partial(open_file, kind) for kind in ("safetensors", "gguf")},
    **{f"load {kind}": partial(load, kind) for kind in ("safetensors", "gguf", "npz")},
    **{f"save {kind}": partial(save, kind) for kind in ("safetensors", "npz")},
    **{f"inspect {kind}": partial(inspect, kind) for kind in ("safetensors", "gguf")},
}
JOBS = GRAPH_JOBS | FILE_JOBS


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def peak_megabytes() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def measure(name: str, n: int) -> tuple[float, float]:
    np.asarray(tw.asarray([1.0]) + 1)  # opens the device
    with tempfile.TemporaryDirectory() as folder:
        run, is_right = JOBS[name](n, Path(folder))
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        start, before = cpu_seconds(), peak_megabytes()
        result = run()
        figures = cpu_seconds() - start, peak_megabytes() - before
        if not is_right(result):
            raise SystemExit(f"{name}: wrong result")
    return figures


def print_row(name: str, sizes: list[int]) -> None:
    command = [sys.executable, __file__, "--job", name, "--sizes"]
    figures = [json.loads(subprocess.check_output([*command, str(n)])) for n in sizes]
    cells = [f"{seconds * 1e3:,.1f} ms, {memory:.1f} MiB" for seconds, memory in figures]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="run the jobs whose names hold this")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of the usual two")
    parser.add_argument("--job", choices=JOBS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.job:
        print(json.dumps(measure(args.job, args.sizes[0])))
        return
    for name in JOBS:
        if args.filter in name:
            print_row(
                name, args.sizes or ([10**4, 10**5] if name in GRAPH_JOBS else [10**3, 10**4])
            )


if __name__ == "__main__":
    main()
