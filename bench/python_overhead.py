"""What Python pays to build one op, and how a long chain of unread ops scales."""

import multiprocessing
import resource
import sys
import time
import timeit

import tenweft as tw

STATEMENTS = (
    "x + y",
    "x * 2.0",
    "tw.add(x, y)",
    "tw.exp(x)",
    "tw.sum(x)",
    "x @ y",
    "x[1:]",
    "x[..., 0]",
)
LENGTHS = (25_000, 50_000, 100_000)


def build_cost(statement: str, number: int = 20_000) -> float:
    """Microseconds to build the op and free it."""
    names = {"tw": tw, "x": tw.asarray([1.0] * 64), "y": tw.asarray([2.0] * 64)}
    return min(timeit.repeat(statement, globals=names, number=number, repeat=7)) / number * 1e6


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def chain(length: int) -> tw.Tensor:
    x = tw.asarray([0.0] * 64)
    for _ in range(length):
        x = x + 1.0
    return x


def report_chain(length: int) -> None:
    float(chain(2_000)[0])  # Opens the device and compiles the chain's kernel.
    memory, start = peak_megabytes(), time.perf_counter()
    x = chain(length)
    built, built_memory = time.perf_counter(), peak_megabytes()
    assert float(x[0]) == length
    print(
        f"{length:7} ops: built in {built - start:.3f} s (peak +{built_memory - memory:.0f} MB), "
        f"read in {time.perf_counter() - built:.3f} s (peak +{peak_megabytes() - memory:.0f} MB)"
    )


def main() -> None:
    # A process for each length, since peak memory never falls. They come first, as they inherit it.
    for length in LENGTHS:
        process = multiprocessing.get_context("spawn").Process(target=report_chain, args=(length,))
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)
    for statement in STATEMENTS:
        print(f"{statement:14}{build_cost(statement):6.2f} µs")


if __name__ == "__main__":
    main()
