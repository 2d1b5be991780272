"""Half precision, as far as any device shows it. tests/c/test_gpu_units.c has the rest."""

import numpy as np
import pytest

import tenweft as tw


def test_operands_are_rounded_only_in_half_precision_on_units():
    device = tw.open_device()
    x, identity = (tw.asarray(a, device=device) for a in (np.full((32, 32), 2049.0), np.eye(32)))
    for precision in ("half", "full"):
        tw.set_precision(precision, device=device)
        rounds = precision == "half" and device.info()["has_matrix_units"]
        assert np.all(np.asarray(x @ identity) == (2048 if rounds else 2049))


def test_a_device_says_why_it_has_units_or_not():
    info = tw.open_device().info()
    assert info["matrix_note"]
    assert info["has_matrix_units"] == info["matrix_note"].endswith("of f16, with f32 sums")


def test_an_unknown_precision_is_named():
    with pytest.raises(ValueError, match="tf32"):
        tw.set_precision("tf32")
