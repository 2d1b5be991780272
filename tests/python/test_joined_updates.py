"""Assignments that the planner joins into one kernel give what they give one by one."""

import random

import numpy as np
import pytest

import tenweft as tw

DTYPES = [tw.float32, tw.float32, tw.float16, tw.bfloat16, tw.int32, tw.uint8]
READS = [lambda x: x] * 5 + [tw.flip, lambda x: x[:1]]


def outcome(seed, device, fuses):
    """Random assignments among four variables. Each result is exact, but for its last rounding."""
    draw = random.Random(seed)
    size = draw.choice([1, 5, 64, 2051])
    start = tw.asarray(np.arange(size, dtype=np.int32) * 37, device=device)
    variables = [tw.Variable(tw.astype((start + i) % 251, draw.choice(DTYPES))) for i in range(4)]
    plan = [(draw.choices(variables, k=3), draw.choice(READS)) for _ in range(6)]

    def step():
        for (to, a, b), read in plan:
            total = tw.astype(a, tw.float32) * 1.25 + tw.astype(read(b), tw.float32)
            to.assign(tw.astype(tw.where(total > 250, total / 4, total), to.dtype))

    tw.set_fusion(fuses, device=device)
    run = tw.compile(step, device=device) if seed % 2 and fuses else step
    for _ in range(2):
        run()
        tw.eval(*variables)
    return [x.tolist() for x in variables]


@pytest.mark.parametrize(("device", "seeds"), [("cpu", 300), (None, 4)])
def test_random_assignments(device, seeds):
    device, cpu = tw.open_device(device), tw.open_device("cpu")
    for seed in range(seeds):
        for got, want in zip(outcome(seed, device, True), outcome(seed, cpu, False), strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-6, err_msg=f"seed {seed}")
