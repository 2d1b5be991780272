"""The profiler."""

import json

import numpy as np
import pytest

import tenweft as tw


def test_a_profile_counts_what_ran_in_its_block():
    x = tw.asarray(np.ones(1000, np.float32))
    with tw.profile() as profile:
        for _ in range(3):
            tw.eval(tw.tanh(x))
        with pytest.raises(RuntimeError, match="after its with block"):
            _ = profile.entries
    tw.eval(tw.exp(x))
    [entry] = profile.entries
    assert entry.calls == profile.totals.calls == 3
    assert "tanh" in entry.name
    assert entry.name in profile.report
    assert entry.name in [event["name"] for event in json.loads(profile.trace)["traceEvents"]]


def test_an_exception_stops_the_profiler():
    with pytest.raises(KeyError), tw.profile():
        raise KeyError
    with tw.profile() as profile:
        pass
    assert profile.entries == []
