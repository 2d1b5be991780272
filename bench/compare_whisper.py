#!/usr/bin/env python3
"""Times the transcriber beside transformers, from samples on the host to tokens there.

Both are greedy and in f16, on seeded random weights at Whisper's shapes. The end token and the
later timestamps are suppressed, so every window has the same number of tokens. Random logits nearly
tie, so the texts may part; instead, each token of ours must be within rounding of the best that
transformers sees after the same ones. It needs the packages onnx, tokenizers, torch and
transformers.
"""

import argparse
import copy
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
import torch
import transformers as hf

import whisper_export

SIZES = {"small": (768, 12, 12), "tiny": (384, 4, 6), "toy": (64, 2, 1)}  # width, layers, heads
RATE, WINDOW_SECONDS, WINDOW_FRAMES = 16000, 30, 3000
VOCABULARY, END, START, ENGLISH, TRANSLATE, TRANSCRIBE = 51865, 50257, 50258, 50259, 50358, 50359
FIRST_STAMP = 50364
PROMPT = [START, ENGLISH, TRANSCRIBE]
TOLERANCE = 0.03  # of the logits' standard deviation


def export(size: str, folder: Path) -> None:
    width, layers, heads = SIZES[size]
    shape = {"layers": layers, "attention_heads": heads, "ffn_dim": 4 * width}
    sides = {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in shape.items()}
    torch.manual_seed(0)
    config = hf.WhisperConfig(d_model=width, vocab_size=VOCABULARY, **sides)
    model = hf.WhisperForConditionalGeneration(config).eval().requires_grad_(False)
    for weight in model.parameters():
        if weight.ndim == 1:  # An exporter would drop the zeros and share the ones.
            weight += 0.05 * torch.randn_like(weight)
    model.model.decoder.embed_positions.weight *= 25  # Or one token would repeat.
    whisper_export.export(model, folder, half=True)
    model.generation_config = hf.GenerationConfig(
        decoder_start_token_id=START,
        eos_token_id=END,
        pad_token_id=END,
        no_timestamps_token_id=FIRST_STAMP - 1,
        is_multilingual=True,
        lang_to_id={"<|en|>": ENGLISH},
        task_to_id={"transcribe": TRANSCRIBE, "translate": TRANSLATE},
        suppress_tokens=[token for token in range(END, VOCABULARY) if token != FIRST_STAMP],
    )
    model.half().save_pretrained(folder)
    hf.WhisperFeatureExtractor().save_pretrained(folder)
    words = tokenizers.models.BPE({f"<{token}>": token for token in range(VOCABULARY)}, [])
    tokenizers.Tokenizer(words).save(str(folder / "tokenizer.json"))


def recording(windows: int) -> Any:
    """Noise, and a tone that wanders."""
    t = np.arange(windows * WINDOW_SECONDS * RATE) / RATE
    noise = np.random.default_rng(0).normal(0, 0.02, len(t))
    return (noise + 0.3 * np.sin(2 * np.pi * (900 * t + 400 * np.sin(t / 4)))).astype(np.float32)


class Peer:
    def __init__(self, folder: Path, device: str, tokens: int) -> None:
        self.device, self.tokens = device, tokens
        self.dtype = torch.float32 if device == "cpu" else torch.float16
        model = hf.WhisperForConditionalGeneration.from_pretrained(folder, dtype=self.dtype)
        self.model = model.to(device).eval()
        self.extractor = hf.WhisperFeatureExtractor.from_pretrained(folder)

    def features(self, samples: Any) -> Any:
        options = {"truncation": False, "padding": "longest", "return_tensors": "pt"}
        made = self.extractor(samples, sampling_rate=RATE, device=self.device, **options)
        return made.input_features.to(self.device, self.dtype)

    def __call__(self, samples: Any) -> list[list[int]]:
        config = copy.deepcopy(self.model.generation_config)
        config.max_new_tokens = self.tokens
        options = {"language": "en", "return_timestamps": True, "return_segments": True}
        result = self.model.generate(self.features(samples), generation_config=config, **options)
        return [segment["tokens"].tolist() for segment in result["segments"][0]]

    def shortfall(self, samples: Any, windows: list[list[int]]) -> float:
        """How far the worst of these tokens is below the best one in its place."""
        worst = 0.0
        for features, tokens in zip(
            self.features(samples).split(WINDOW_FRAMES, -1), windows, strict=True
        ):
            ids = torch.tensor([PROMPT + tokens], device=self.device)
            logits = self.model(features, decoder_input_ids=ids).logits
            logits = logits[0, len(PROMPT) : -1, :END].float()
            chosen = logits.gather(1, ids[0, len(PROMPT) + 1 :, None])[:, 0]
            worst = float(
                np.maximum(worst, float(((logits.amax(1) - chosen) / logits.std()).max()))
            )
        return worst


def timed(run: Callable[[Any], list[list[int]]], samples: Any) -> tuple[float, list[list[int]]]:
    start = time.perf_counter()
    windows = run(samples)
    return time.perf_counter() - start, windows


def compare(folder: Path, args: argparse.Namespace) -> bool:
    import tenweft as tw

    transcribe = tw.tasks.transcriber(folder, device=tw.open_device(args.device))

    def ours(samples: Any) -> list[list[int]]:
        result = transcribe(samples, language="en", timestamps=True, max_tokens=args.tokens)
        return [list(segment.tokens) for segment in result.segments]

    peer = Peer(folder, "cpu" if args.device == "cpu" else "cuda", args.tokens)
    samples, right, results = recording(args.windows), True, []
    print("| | First window, s | The recording, s | Each token, ms |\n|---|--:|--:|--:|")
    for name, run in (("tenweft", ours), ("transformers", peer)):
        first, _ = timed(run, samples[: WINDOW_SECONDS * RATE])
        seconds, windows = timed(run, samples)
        each = 1e3 * seconds / args.windows / args.tokens
        print(f"| {name} | {first:.2f} | {seconds:.2f} | {each:.2f} |", flush=True)
        right &= [len(tokens) for tokens in windows] == [args.tokens] * args.windows
        results.append((seconds, windows))
    (our_seconds, our_windows), (their_seconds, their_windows) = results
    shortfall = peer.shortfall(samples, our_windows)
    print(f"\nRatio: {their_seconds / our_seconds:.2f}. Every window is whole: {right}.")
    same = np.mean(np.equal(our_windows, their_windows))
    print(f"Tokens: {len(np.unique(our_windows))} distinct, {same:.1%} the same as the peer's.")
    print(f"The worst is {shortfall:.4f} deviations below the best; {TOLERANCE} is allowed.")
    return right and shortfall <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--windows", type=int, default=10, help="of 30 seconds each")
    parser.add_argument("--tokens", type=int, default=80, help="in each window")
    parser.add_argument("--device", choices=("gpu", "cpu"), default="gpu")
    parser.add_argument("--folder", type=Path, help="keeps the export for the next time")
    parser.add_argument("--export-only", action="store_true")
    args = parser.parse_args()
    hf.logging.set_verbosity_error()
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        folder = (args.folder or Path(scratch)) / f"whisper-{args.size}"
        if not (folder / "tokenizer.json").exists():
            export(args.size, folder)
        return 0 if args.export_only or compare(folder, args) else 1


if __name__ == "__main__":
    sys.exit(main())
