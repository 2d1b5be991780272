"""The README's chart."""

from xml.etree import ElementTree

import pytest

import chart


def report(ratios):
    rows = [
        {"name": name, "ratio": ratio} for name, ratio in zip(chart.LABELS, ratios, strict=False)
    ]
    return {"torch_device": "<GPU>", "rows": rows}


def test_bars_are_as_long_as_their_ratios():
    ratios = [0.5 * (i + 1) for i in range(len(chart.LABELS))]
    svg = ElementTree.fromstring(chart.chart(report(ratios)))
    lengths = [float(bar.get("width")) for bar in svg.findall("{*}rect")[1:]]
    assert lengths == pytest.approx([r / ratios[-1] * lengths[-1] for r in ratios], abs=1)
    assert "on an <GPU>" in svg.find("{*}text").text


def test_a_missing_row_is_named():
    with pytest.raises(SystemExit, match="no ratio for chain"):
        chart.chart(report([1.0] * (len(chart.LABELS) - 1)))
