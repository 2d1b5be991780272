#!/usr/bin/env python3
"""Draws the README's chart, as SVG on stdout, from the file of `compare_torch.py --json`."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

LABELS = {
    "matmul_large": "f32 matmul, 4096³",
    "matmul_medium": "f32 matmul, 1024³",
    "add": "add",
    "sum_all": "sum",
    "softmax_rows": "row softmax",
    "gemv_q4_0": "Q4_0 GEMV, beside f16",
    "fast_q4_0": "the same in fast mode",
    "chain": "six fused elementwise ops",
}
WIDTH, LEFT, RIGHT, TOP, PITCH, BAR = 720, 230, 60, 68, 28, 18
INK, FASTER, SLOWER = "#1f2430", "#2563c9", "#8fb0e3"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(place: int, label: str, ratio: float, unit: float) -> str:
    top, length = TOP + place * PITCH, ratio * unit
    colour = FASTER if ratio >= 1 else SLOWER
    return (
        text(LEFT - 10, top + 14, label, 'text-anchor="end"')
        + f'<rect x="{LEFT}" y="{top}" width="{length:.0f}" height="{BAR}" fill="{colour}"/>'
        + text(LEFT + max(length, unit) + 8, top + 14, f"{ratio:.2f}")
    )


def chart(report: dict[str, Any]) -> str:
    ratios = {row["name"]: row["ratio"] for row in report["rows"] if "ratio" in row}
    if missing := LABELS.keys() - ratios.keys():
        raise SystemExit(f"the report has no ratio for {', '.join(sorted(missing))}")
    unit = (WIDTH - LEFT - RIGHT) / max(1, *(ratios[name] for name in LABELS))
    bottom = TOP + len(LABELS) * PITCH
    title = f"Speed of tenweft over PyTorch on CUDA, on an {report['torch_device']}"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" '
        f'width="{WIDTH}" font-family="sans-serif" font-size="14" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(16, 26, title, 'font-weight="bold"'),
        *(bar(i, label, ratios[name], unit) for i, (name, label) in enumerate(LABELS.items())),
        f'<path d="M{LEFT + unit:.0f} {TOP - 8}V{bottom}" stroke="{INK}" stroke-dasharray="3"/>',
        text(LEFT + unit, TOP - 14, "PyTorch = 1", 'text-anchor="middle"'),
        "</svg>",
    ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    print(chart(json.loads(parser.parse_args().report.read_text())))


if __name__ == "__main__":
    main()
