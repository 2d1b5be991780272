#!/usr/bin/env python3
"""Runs a GGUF model on the CPU in tenweft's fast mode and in llama.cpp, and prints the speeds.

Both sides get the same number of threads, and decode from the end of the same length of prompt.
They take turns, and the median round counts. A missed target is only reported.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

PROBE = Path(__file__).resolve().parent.parent / "build" / "llm" / "llm_probe"
DECODE_TARGET = 0.8
PHASES = ("prefill", "decode")

Speeds = dict[str, float]


def run_json(command: list[Any], threads: int) -> Any:
    names = ("TENWEFT_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    environment = os.environ | dict.fromkeys(names, str(threads))
    words = [str(word) for word in command]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def time_tenweft(args: argparse.Namespace) -> Speeds:
    command = [args.probe, "bench", args.model, "--device", "cpu", "--fast"]
    command += ["--prompt-tokens", args.prompt_tokens, "--tokens", args.tokens]
    report = run_json(command, args.threads)
    return {phase: report[phase]["tokens_per_second"] for phase in PHASES}


def time_llama_cpp(args: argparse.Namespace) -> Speeds:
    command = [args.llama_bench, "-m", args.model, "-t", args.threads, "-dev", "none", "-ngl", 0]
    command += ["-r", 3, "-o", "json"]
    options = {
        "prefill": ["-p", args.prompt_tokens, "-n", 0],
        "decode": ["-p", 0, "-n", args.tokens, "-d", args.prompt_tokens],
    }
    return {
        phase: statistics.median(run_json(command + options[phase], args.threads)[0]["samples_ts"])
        for phase in PHASES
    }


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("--llama-bench", default="llama-bench", help="llama.cpp's benchmark")
    parser.add_argument("--probe", default=PROBE, help="from `make TARGETS=llm_probe`")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--prompt-tokens", type=int, default=128)
    parser.add_argument("--tokens", type=int, default=32, help="to decode")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if min(args.threads, args.prompt_tokens, args.tokens, args.rounds) < 1:
        parser.error("every count must be at least 1")
    for program in (args.probe, args.llama_bench):
        if not shutil.which(program):
            parser.error(f"there is no program '{program}'")
    return args


def main() -> None:
    args = parse_arguments()
    rounds = [(time_tenweft(args), time_llama_cpp(args)) for _ in range(args.rounds)]
    print(f"{args.model.name}, threads: {args.threads}, in tokens/s\n")
    print(f"{'':8}{'tenweft':>10}{'llama.cpp':>11}{'ratio':>8}")
    for phase in PHASES:
        ours, theirs = (statistics.median(pair[side][phase] for pair in rounds) for side in (0, 1))
        missed = phase == "decode" and ours / theirs < DECODE_TARGET
        note = f"  below {DECODE_TARGET}" if missed else ""
        print(f"{phase:8}{ours:10.1f}{theirs:11.1f}{ours / theirs:8.2f}{note}")


if __name__ == "__main__":
    main()
