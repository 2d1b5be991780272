"""Opening devices with options, their settings and counters, and work past their limits."""

import numpy as np
import pytest

import tenweft as tw


@pytest.fixture
def device():
    return tw.open_device("gpu")


def compute(device, size=100):
    return tw.exp(tw.asarray(np.zeros(size, np.float32), device=device)) * 2 + 1


def test_a_limit_replaces_the_presets():
    info = tw.open_device(
        "gpu", preset="mobile", max_workgroup_bytes=8192, max_binding_bytes=1 << 20
    ).info()
    assert (info["max_invocations"], info["max_workgroup_bytes"]) == (128, 8192)
    assert info["max_binding_bytes"] == 1 << 20


@pytest.mark.parametrize(
    "option", [{"preset": "x"}, {"power": "x"}, {"threads": -1}, {"max_workgroups": 2**32}]
)
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=f"(?i){next(iter(option))}"):
        tw.open_device("gpu", **option)


def test_counters_count_and_reset(device):
    y = compute(device)
    assert "@workgroup_size" in tw.wgsl(y)
    assert tw.stats(device)["dispatches"] == 0
    y.tolist()
    assert (tw.stats(device)["dispatches"], tw.stats(device)["bytes_downloaded"]) == (1, 400)
    tw.reset_stats(device)
    tw.set_fusion(False, device)
    assert compute(device).tolist() == [3] * 100
    assert tw.stats(device)["dispatches"] == 3


@pytest.mark.parametrize(
    ("counter", "clear", "resize"),
    [
        ("pooled_buffers", tw.clear_pool, tw.set_pool_bytes),
        ("cached_pipelines", tw.clear_pipeline_cache, tw.set_pipeline_cache_size),
    ],
)
def test_what_is_kept_can_be_cleared_or_turned_off(device, counter, clear, resize):
    compute(device).tolist()
    assert tw.stats(device)[counter] > 0
    clear(device)
    assert tw.stats(device)[counter] == 0
    resize(0, device)
    compute(device).tolist()
    assert tw.stats(device)[counter] == 0
    with pytest.raises(ValueError, match="negative"):
        resize(-1, device)


def test_a_streamed_product_works_where_the_budget_refuses_a_tensor(device):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-3, 4, (700, 500)), rng.integers(-3, 4, (300, 500)).T
    tw.set_memory_budget(1 << 20, device)
    with pytest.raises(MemoryError):
        compute(device, a.size).tolist()
    assert np.array_equal(tw.matmul_streamed(a, b, device=device), a @ b)
    with pytest.raises(ValueError, match="shapes"):
        tw.matmul_streamed(a, a)
