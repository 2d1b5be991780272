"""Times decoding through the server against the library, on a model of generation.py.

Each speed is a whole call's: the prompt, and for the server the request too. Needs Starlette and
uvicorn. It fails if the server's text is not the library's.
"""

from __future__ import annotations

import argparse
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import generation
import language_model
import tenweft as tw


def through_library(model: tw.llm.Model, count: int) -> str:
    return model.generate(generation.PROMPT, max_tokens=count).read()


def through_server(address: str, stream: bool, count: int) -> str:
    body = {"prompt": generation.PROMPT, "max_tokens": count, "stream": stream}
    connection = HTTPConnection(address)
    connection.request("POST", "/v1/completions", json.dumps(body).encode())
    lines = connection.getresponse()
    parts = (json.loads(line.removeprefix(b"data: ")) for line in lines if b"{" in line)
    text = "".join(part["choices"][0]["text"] for part in parts)
    connection.close()
    return text


def compare(ways: dict[str, Callable[[int], str]], count: int, rounds: int) -> None:
    """The ways take turns, after a round that compiles.

    That round also puts the prompt in the caches. It rounds differently, so its texts may differ.
    """
    for way in ways.values():
        way(count)
    speeds: dict[str, list[float]] = {name: [] for name in ways}
    texts = set()
    for _ in range(rounds):
        for name, way in ways.items():
            start = time.perf_counter()
            texts.add(way(count))
            speeds[name].append(count / (time.perf_counter() - start))
    medians = {name: statistics.median(values) for name, values in speeds.items()}
    print("| Way | Tokens/s | Ratio |\n|---|--:|--:|")
    for name, speed in medians.items():
        print(f"| {name} | {speed:,.1f} | {speed / medians['the library']:.3f} |")
    if len(texts) > 1:
        sys.exit("the texts differ")


def measure(path: Path, args: argparse.Namespace) -> None:
    line = [sys.executable, "-m", "tenweft.serve", str(path), "--port=0", "--device", args.device]
    with subprocess.Popen(line + ["--fast"] * args.fast, stdout=subprocess.PIPE) as server:
        try:
            model = tw.llm.load(path, device=args.device)
            tw.set_int8_activations(args.fast, device=model.device)
            tw.set_precision("half" if args.fast else "full", device=model.device)
            assert server.stdout
            url = server.stdout.readline().decode().split()[-1]
            address = urlsplit(url).netloc
            ways: dict[str, Callable[[int], str]] = {
                "the library": functools.partial(through_library, model),
                "the server": functools.partial(through_server, address, False),
                "the server, streamed": functools.partial(through_server, address, True),
            }
            compare(ways, 24 if args.quick else 256, args.rounds)
        finally:
            server.terminate()


def main() -> None:
    models = language_model.MODELS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--model", choices=models, default="llama-3.2-1b")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--fast", action="store_true", help="as the server's option")
    parser.add_argument("--quick", action="store_true", help="tiny shapes")
    parser.add_argument("--folder", type=Path, help="keep the model here, and reuse it")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(generation.model_file(args.model, args.folder or Path(scratch), args.quick), args)


if __name__ == "__main__":
    main()
