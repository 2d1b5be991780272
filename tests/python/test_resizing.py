"""interpolate and grid_sample, against their definitions in float64."""

import numpy as np
import pytest

import tenweft as tw
from tenweft import nn

RANDOM = np.random.default_rng(0)


def reals(*shape):
    return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def assert_close(got, want, tolerance=2e-5):
    assert got.shape == want.shape
    np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=tolerance, equal_nan=False)


def kernel(mode, distance, a=-0.75):
    d = abs(distance)
    if mode != "bicubic":
        return np.maximum(1 - d, 0)
    return np.select(
        [d < 1, d < 2], [(a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * (d - 2) ** 2]
    )


def matrix(old, new, mode="nearest", align_corners=False, antialias=False):
    """What resizes one axis."""
    i, j = np.arange(new)[:, None], np.arange(old)
    centres = i * (old - 1) / max(new - 1, 1) if align_corners else (i + 0.5) * old / new - 0.5
    if mode.startswith("nearest"):
        weights = j == (2 * i + (mode == "nearest-exact")) * old // (2 * new)
    elif mode == "area":
        weights = (j >= i * old // new) & (j * new < (i + 1) * old)
    elif antialias:
        weights = kernel(mode, (j - centres) / max(old / new, 1), -0.5)
    else:
        taps, weights = np.arange(-2, old + 2), np.zeros((old, new))
        np.add.at(weights, taps.clip(0, old - 1), kernel(mode, taps - centres).T)
        weights = weights.T
    return weights / weights.sum(1, keepdims=True)


def times(x, matrices):
    for each in matrices:
        x = np.tensordot(x, each, (2, 1))
    return x


def resized(x, size, **options):
    return times(x, [matrix(*sizes, **options) for sizes in zip(x.shape[2:], size, strict=True)])


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((2, 5, 7, 11), (13, 4), {"mode": "bilinear"}),
        ((2, 1, 5, 21), (9, 44), {"mode": "bilinear", "align_corners": True}),
        ((1, 3, 7, 11), (5, 40), {"mode": "bicubic"}),
        ((1, 3, 37, 53), (5, 8), {"mode": "bilinear", "antialias": True}),
        ((1, 3, 37, 5), (5, 8), {"mode": "bicubic", "antialias": True}),
        ((2, 3, 7, 11), (15, 4), {"mode": "nearest"}),
        ((2, 3, 7, 11), (15, 4), {"mode": "nearest-exact"}),
        ((2, 3, 17, 11), (3, 13), {"mode": "area"}),
        ((1, 3, 4, 5, 6), (7, 3, 11), {"mode": "trilinear"}),
        ((1, 3, 5003), (211,), {"mode": "linear"}),
        ((1, 1, 9001), (2,), {"mode": "area"}),
        ((1, 3, 1), (2500,), {"mode": "linear"}),
    ],
    ids=str,
)
def test_interpolate_and_its_gradient(shape, size, options):
    x, cotangent = reals(*shape), reals(*shape[:2], *size)
    y, pull_back = tw.vjp(lambda x: nn.interpolate(x, size, **options), tw.asarray(x))
    assert_close(y, resized(x, size, **options))
    back = [matrix(*sizes, **options).T for sizes in zip(shape[2:], size, strict=True)]
    want = times(cotangent, back)
    assert_close(pull_back(tw.asarray(cotangent))[0], want, 2e-5 * abs(want).max())


def test_the_gradient_has_a_gradient():
    def resize(x):
        return nn.interpolate(x, (13, 4), mode="bilinear")

    x, direction = reals(2, 5, 7, 11), reals(2, 5, 7, 11)
    _, pull_back = tw.vjp(tw.grad(lambda x: tw.sum(resize(x) ** 2) / 2), tw.asarray(x))
    squares = [m.T @ m for m in (matrix(7, 13, "bilinear"), matrix(11, 4, "bilinear"))]
    assert_close(pull_back(tw.asarray(direction))[0], times(direction, squares))


def test_a_factor_sets_the_positions_unless_it_is_recomputed():
    ramp = tw.reshape(tw.arange(7, dtype=tw.float32), (1, 1, 7))
    assert nn.interpolate(ramp, None, 0.5, "linear").tolist() == [[[0.5, 2.5, 4.5]]]
    again = nn.interpolate(ramp, None, 0.5, "linear", recompute_scale_factor=True)
    assert_close(again, np.array([[[2 / 3, 3, 16 / 3]]]))


def test_positions_are_exact_on_a_long_axis():
    old, new = 1_000_003, 100_019
    i = np.arange(new)
    picked = nn.interpolate(tw.reshape(tw.arange(old), (1, 1, -1)), new)
    assert picked.dtype == tw.int32
    np.testing.assert_array_equal(np.asarray(picked)[0, 0], i * old // new)
    x = reals(1, 1, old)
    want = np.interp((i + 0.5) * old / new - 0.5, np.arange(old), x[0, 0])
    assert_close(nn.interpolate(tw.asarray(x), new, mode="linear")[0, 0], want, 1e-6)


@pytest.mark.parametrize("channels", [slice(None), slice(2, None, -1), slice(1, 2)], ids=str)
def test_a_frame_with_interleaved_channels(channels):
    frame = RANDOM.integers(256, size=(2, 45, 81, 4), dtype=np.uint8)
    want = resized(frame.transpose(0, 3, 1, 2)[:, channels], (14, 20), mode="bilinear")
    for dtype, tolerance in ((tw.uint8, 0.5001), (tw.float32, 1e-4)):
        x = tw.permute_dims(tw.astype(tw.asarray(frame), dtype), (0, 3, 1, 2))[:, channels]
        y = nn.interpolate(x, (14, 20), mode="bilinear")
        assert y.dtype == dtype
        assert_close(y, want, tolerance)


def test_bytes_saturate_and_halves_round_once():
    stripes = np.tile(np.array([0, 0, 255, 255], np.uint8), (1, 3, 2, 2))
    want = resized(stripes, (2, 19), mode="bicubic")
    assert want.min() < -1
    got = nn.interpolate(tw.asarray(stripes), (2, 19), mode="bicubic")
    assert_close(got, want.clip(0, 255), 0.5001)
    x = reals(1, 3, 4, 5, 6).astype(np.float16)
    y = nn.interpolate(tw.asarray(x), (7, 3, 12), mode="trilinear")
    assert y.dtype == tw.float16
    want = resized(x, (7, 3, 12), mode="trilinear")
    np.testing.assert_allclose(np.asarray(y), want, rtol=2.0**-11, atol=2e-7)


def test_an_infinity_reaches_only_what_it_is_part_of():
    x = tw.asarray([[[1, np.inf, 3, 4]]])
    got = nn.interpolate(x, 7, mode="linear", align_corners=True)
    assert got.tolist() == [[[1, np.inf, np.inf, np.inf, 3, 3.5, 4]]]


@pytest.mark.parametrize("size", [(4, 5), (3, None), (9, 7)], ids=str)
def test_adaptive_avg_pool2d(size):
    x = reals(1, 3, 8, 10)
    want = resized(x, (size[0], size[1] or 10), mode="area")
    assert_close(nn.adaptive_avg_pool2d(tw.asarray(x[0]), size), want[0])


def tap_weights(coordinates, size, mode, padding, align):
    """[batch, points, size]: what each point takes from each element along an axis."""
    at = (coordinates + 1) / 2 * (size - align) - (not align) / 2
    taps = np.arange(-4 * size, 5 * size)
    weights = (
        taps == np.rint(at[..., None]) if mode == "nearest" else kernel(mode, taps - at[..., None])
    )
    names = {
        "zeros": "constant",
        "border": "edge",
        "reflection": "reflect" if align else "symmetric",
    }
    return weights @ np.pad(np.eye(size), [(4 * size, 4 * size), (0, 0)], names[padding])


def sampled(x, grid, *options):
    points = grid.astype(np.float64).reshape(len(x), -1, x.ndim - 2)
    y = np.repeat(x[:, :, None], points.shape[1], 2)
    for i in range(x.ndim - 2):
        y = np.einsum("ncp...i,npi->ncp...", y, tap_weights(points[..., i], y.shape[-1], *options))
    return y.reshape(x.shape[:2] + grid.shape[1:-1])


SAMPLINGS = [
    ("bilinear", "zeros", False),
    ("bilinear", "border", True),
    ("bilinear", "reflection", False),
    ("nearest", "zeros", True),
    ("nearest", "reflection", True),
    ("bicubic", "zeros", True),
    ("bicubic", "border", False),
    ("bicubic", "reflection", True),
    ("bicubic", "reflection", False),
]


@pytest.mark.parametrize("options", SAMPLINGS, ids=str)
def test_grid_sample(options):
    for channels in (6, 1) if options == SAMPLINGS[0] else (6,):
        x, grid = reals(2, channels, 7, 9), reals(2, 13, 23, 2) ** 3 * 6
        got = nn.grid_sample(tw.asarray(x), tw.asarray(grid), *options)
        assert_close(got, sampled(x, grid, *options))


@pytest.mark.parametrize(("axes", "options"), [(3, SAMPLINGS[0]), (2, SAMPLINGS[-1])], ids=str)
def test_gradients_of_grid_sample(axes, options):
    x, grid = reals(2, 3, *(4, 5, 3)[:axes]), reals(2, *(3, 2, 4)[:axes], axes) * 1.4
    y, pull_back = tw.vjp(lambda *t: nn.grid_sample(*t, *options), tw.asarray(x), tw.asarray(grid))
    assert_close(y, sampled(x, grid, *options))
    cotangent, dx, dgrid = reals(*y.shape), reals(*x.shape), reals(*grid.shape).astype(np.float64)
    by_x, by_grid = map(np.asarray, pull_back(tw.asarray(cotangent)))
    slope = (sampled(x, grid + 1e-7 * dgrid, *options) - sampled(x, grid, *options)) / 1e-7
    assert (by_x * dx).sum() == pytest.approx((cotangent * sampled(dx, grid, *options)).sum(), 1e-4)
    assert (by_grid * dgrid).sum() == pytest.approx((cotangent * slope).sum(), 1e-4)


def test_points_that_are_no_numbers_or_far_away():
    x = tw.asarray([[[[np.nan, 2], [3, 4.0]]] * 6])
    grid = tw.asarray([[[[np.inf, 1], [1e30, -1e30], [np.nan, 1]]]])
    assert nn.grid_sample(x, grid, "nearest", "zeros", True)[0, 0].tolist() == [[0, 0, 3]]


def test_recorded():
    x, grid = reals(2, 6, 7, 11), reals(2, 13, 23, 2)

    @tw.compile
    def both(x, grid):
        return nn.grid_sample(nn.interpolate(x, (13, 4), mode="bilinear"), grid)

    for sign in (1, -1):
        want = sampled(resized(sign * x, (13, 4), mode="bilinear"), grid, *SAMPLINGS[0])
        assert_close(both(tw.asarray(sign * x), tw.asarray(grid)), want)


def test_empty_tensors():
    assert nn.interpolate(tw.ones((0, 3, 4, 4)), 9, mode="bicubic").shape == (0, 3, 9, 9)
    assert nn.grid_sample(tw.ones((2, 3, 4, 4)), tw.ones((2, 0, 5, 2))).shape == (2, 3, 0, 5)
    assert nn.adaptive_avg_pool2d(tw.ones((0, 3, 4, 4)), 3).shape == (0, 3, 3, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a size, or a scale_factor"),
        ({"size": 3, "scale_factor": 2}, "not both"),
        ({"size": (3, 3, 3)}, "size must be"),
        ({"size": 0}, "from 1 to"),
        ({"scale_factor": 0.1}, "from 1 to"),
        ({"scale_factor": float("nan")}, "above 0"),
        ({"size": 3, "mode": "lanczos"}, "lanczos"),
        ({"size": 3, "mode": "linear"}, "length"),
        ({"size": 3, "align_corners": True}, "align_corners"),
        ({"size": 3, "mode": "area", "antialias": True}, "antialias"),
        ({"size": 3, "recompute_scale_factor": True}, "recompute_scale_factor"),
    ],
    ids=str,
)
def test_interpolate_refuses(options, message):
    with pytest.raises(ValueError, match=message):
        nn.interpolate(tw.ones((1, 1, 4, 4)), **options)
