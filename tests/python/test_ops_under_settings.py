"""Every op and its gradient, under each setting that changes the plan.

The reference is the CPU with no setting, which the other tests hold to NumPy and JAX.
"""

import functools

import numpy as np
import pytest

import tenweft as tw
from op_cases import CASES, INPUTS, SIZED_BY_DATA, ops_without_a_case, results_of

SMALL_BINDINGS = {"max_binding_bytes": 4096, "max_buffer_bytes": 65536}
SMALL_GROUPS = {
    "max_storage_buffers": 4,
    "max_workgroups": 3,
    "max_invocations": 32,
    "max_workgroup_bytes": 4096,
}
STRATEGIES = ["naive", "coalesced", "tiled", "workgroup", "unrolled"]

# A gradient is made of the same ops, so it is left out where only a kernel's layout changes: nearly
# all the time here goes to compiling shaders.
ON_THE_CPU = {"unfused": {"fusion": False}, "compiled": {"compiled": True}}
ON_A_GPU = {
    "unfused": {"fusion": False},
    "compiled, small bindings": {"compiled": True, "gradients": False, **SMALL_BINDINGS},
    "lowest limits": {**SMALL_BINDINGS, **SMALL_GROUPS},
    **{name: {"preset": name, "gradients": False} for name in ["portable", "mobile"]},
    **{name: {"strategy": name, "gradients": False} for name in STRATEGIES},
}
SETTINGS = ON_THE_CPU if tw.zeros(()).device.kind == "cpu" else ON_A_GPU

# One step of each dtype that is coarser than the error of a sum in another order.
TOLERANCES = {tw.float16: 2.0**-10, tw.bfloat16: 2.0**-7}


@functools.lru_cache(maxsize=1)
def opened(setting):
    """The device, and what to do to a function before it runs there."""
    options = dict(SETTINGS[setting])
    fusion, strategy = options.pop("fusion", True), options.pop("strategy", "best")
    compiled = options.pop("compiled", False)
    options.pop("gradients", None)
    device = tw.open_device(**options)
    tw.set_fusion(fusion, device)
    tw.tuning.set_strategy(strategy, device)
    return device, functools.partial(tw.compile, device=device) if compiled else unchanged


def unchanged(function):
    return function


@functools.cache
def reference(case, gradients):
    return results_of(case, gradients, "cpu", unchanged)


def assert_same(results, expected):
    for (dtype, got), (wanted, want) in zip(results, expected, strict=True):
        assert (dtype, got.shape) == (wanted, want.shape)
        if want.dtype.kind == "f":
            assert np.isfinite(want).all()
            bound = TOLERANCES.get(dtype, 2e-5) * float(abs(want).max(initial=0))
            np.testing.assert_allclose(got, want, rtol=0, atol=bound)
        else:
            np.testing.assert_array_equal(got, want)


def test_every_op_has_a_case():
    assert ops_without_a_case() == set()


@pytest.mark.parametrize("setting, case", [(s, case) for s in SETTINGS for case in CASES])
def test_op(setting, case):
    gradients = SETTINGS[setting].get("gradients", True)
    if "q8" in case and "max_binding_bytes" in SETTINGS[setting]:  # A documented limit.
        with pytest.raises(ValueError, match="too small for a part of this block format"):
            results_of(case, gradients, *opened(setting))
    elif case in SIZED_BY_DATA and "compiled" in SETTINGS[setting]:
        with pytest.raises((IndexError, ValueError), match="depends on the data"):
            results_of(case, gradients, *opened(setting))
    else:
        assert_same(results_of(case, gradients, *opened(setting)), reference(case, gradients))


def updated_variables(device, transform):
    first, second, cache = (tw.Variable(tw.asarray(INPUTS["a"], device=device)) for _ in range(3))
    optimizers = [tw.optim.AdamW([first], lr=0.1), tw.optim.SGD([second], lr=0.1, momentum=0.9)]

    @transform
    def step(gradient):
        for optimizer in optimizers:
            optimizer.step([gradient])
        cache[3:30] = gradient[:27]

    for sign in (1, -2):
        step(tw.asarray(sign * INPUTS["p"], device=device))
    return [(v.dtype, np.asarray(v)) for v in (first, second, cache)]


@pytest.mark.parametrize("setting", SETTINGS)
def test_updates_of_variables(setting):
    assert_same(updated_variables(*opened(setting)), updated_variables("cpu", unchanged))
