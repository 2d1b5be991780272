"""The tuner and the strategies."""

from dataclasses import astuple

import numpy as np
import pytest

import tenweft as tw
from tenweft import tuning


@pytest.fixture
def device(tmp_path, monkeypatch):
    monkeypatch.setenv("TENWEFT_CACHE_DIR", str(tmp_path))
    return tw.open_device("gpu")


def work(device):
    return tw.asarray(np.ones(1 << 16, np.float32), device=device) + 1


def test_results_are_reported_kept_and_exported(device):
    heard = []
    found = tuning.tune(work(device), progress=lambda done, total, result: heard.append(result))
    assert found == heard == tuning.results(device)
    assert [result.family for result in found] == ["map"]
    assert tw.stats(device)["tuning_trials"] > 0
    text = tuning.export_results(device)
    tuning.clear(device)
    assert tuning.results(device) == []
    tuning.import_results(text, device)
    assert [astuple(result)[:3] for result in tuning.results(device)] == [astuple(found[0])[:3]]


def test_an_exception_in_progress_stops_the_tuner(device):
    with pytest.raises(ZeroDivisionError):
        tuning.tune_standard(device, quick=True, progress=lambda *_: 1 / 0)
    assert tw.stats(device)["tuned_entries"] == 1


def test_tuning_on_first_use(device):
    tuning.set_on_first_use(True, device)
    assert np.all(np.asarray(work(device)) == 2)
    assert tw.stats(device)["tuned_entries"] == 1


def test_a_strategy_changes_the_kernel(device):
    best = tw.wgsl(work(device))
    tuning.set_strategy("naive", device)
    assert tw.wgsl(work(device)) != best
    with pytest.raises(ValueError, match="fastest"):
        tuning.set_strategy("fastest", device)
