"""Random programs give one answer: fused, unfused, compiled, and with reads in between."""

import numpy as np
import pytest

import tenweft as tw

SHAPE = (6, 20)
EPSILON = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}

# Each result is rounded correctly, so for a half type there is exactly one.
EXACT = [
    lambda xp, a, b: a + b,
    lambda xp, a, b: a - b,
    lambda xp, a, b: a * b,
    lambda xp, a, b: a * 3,
    lambda xp, a, b: a + 0.25,
    lambda xp, a, b: xp.square(a),
    lambda xp, a, b: xp.maximum(a, b),
    lambda xp, a, b: xp.where(a < b, a, -b),
    lambda xp, a, b: xp.where(a >= 0.1, a, 0.3),
    lambda xp, a, b: xp.where(xp.isfinite(a), a, b),
    lambda xp, a, b: xp.astype(xp.astype(a, xp.float32) * 0.5, a.dtype),
    lambda xp, a, b: a - xp.max(b, axis=1, keepdims=True),
    lambda xp, a, b: xp.flip(a, axis=1),
    lambda xp, a, b: xp.concat([a[3:], b[:3]], axis=0),
]

# These keep values near 1 and errors near their size, whatever the order of their sums.
SMOOTH = [
    lambda xp, a, b: xp.tanh(a + b),
    lambda xp, a, b: xp.sin(a * b),
    lambda xp, a, b: a / (1 + b * b),
    lambda xp, a, b: a - xp.mean(b, axis=0, keepdims=True),
    lambda xp, a, b: xp.tanh(a) * xp.std(b, axis=1, keepdims=True),
    lambda xp, a, b: xp.nn.softmax(a, -1) + b,
    lambda xp, a, b: xp.nn.layer_norm(a, SHAPE[1:], eps=1.0),
    lambda xp, a, b: xp.nn.rms_norm(a, SHAPE[1:], eps=1.0),
    lambda xp, a, b: xp.nn.linear(a @ b.T / 20, b.T, a[0]) / 4,
    lambda xp, a, b: xp.nn.scaled_dot_product_attention(a / 2, b / 2, a),
    lambda xp, a, b: xp.cumulative_sum(a, axis=0) / 6,
    lambda xp, a, b: a - xp.nn.avg_pool2d(b[None], SHAPE)[0],
]


def random_program(rng, steps):
    """Each step takes the latest value and any earlier one."""
    chosen = [(steps[rng.integers(len(steps))], rng.integers(2 + i)) for i in range(6)]

    def program(x, y, xp=tw, between=lambda value: None):
        values = [x, y]
        for step, other in chosen:
            values.append(step(xp, values[-1], values[other]))
            between(values[-1])
        return values[-1]

    return program


def read(tensor):
    return np.asarray(tw.astype(tensor, tw.float32))


def answers(program, inputs):
    yield "reads between", read(program(*inputs, between=tw.eval))
    yield "fused", read(program(*inputs))
    yield "compiled", read(tw.compile(lambda x, y: program(x, y))(*inputs))
    tw.set_fusion(False)
    try:
        unfused = read(program(*inputs))
    finally:
        tw.set_fusion(True)
    yield "unfused", unfused


def tensors(arrays, dtype):
    made = [tw.astype(tw.asarray(a.astype(np.float32)), getattr(tw, dtype)) for a in arrays]
    tw.eval(*made)
    return made


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("seed", range(12))
def test_half_arithmetic_has_one_answer_to_the_bit(seed, dtype):
    rng = np.random.default_rng(seed)
    program = random_program(rng, EXACT)
    inputs = tensors(rng.normal(size=(2, *SHAPE)) * 10.0 ** rng.integers(-3, 4, SHAPE), dtype)
    (_, want), *others = answers(program, inputs)
    for way, got in others:
        np.testing.assert_array_equal(got, want, way)
    if dtype == "float16":
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(want, program(*map(np.asarray, inputs), xp=np))


@pytest.mark.parametrize("dtype", EPSILON)
@pytest.mark.parametrize("seed", range(8))
def test_composites_have_one_answer_within_rounding(seed, dtype):
    rng = np.random.default_rng(seed)
    program = random_program(rng, SMOOTH)
    (_, want), *others = answers(program, tensors(rng.uniform(-1, 1, (2, *SHAPE)), dtype))
    assert np.isfinite(want).all()
    for way, got in others:
        np.testing.assert_allclose(got, want, rtol=0, atol=8 * EPSILON[dtype], err_msg=way)
