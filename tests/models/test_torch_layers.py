"""Resizing, sampling, padding, norms and losses, against PyTorch: values and gradients."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

import tenweft as tw
from tenweft import nn

RANDOM = np.random.default_rng(0)


def reals(*shape, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def assert_close(got, want, tolerance=2e-5):
    want = want.detach().numpy()
    assert got.shape == want.shape
    bound = tolerance * max(1, float(abs(want).max(initial=0)))
    np.testing.assert_allclose(np.asarray(got), want, rtol=0, atol=bound, equal_nan=False)


def assert_matches(call, *arrays, dtype=torch.float64):
    """`call` takes either library's functions, and then its tensors."""
    theirs = [torch.tensor(x, dtype=dtype, requires_grad=True) for x in arrays]
    want = call(functional, *theirs)
    got, pull_back = tw.vjp(lambda *x: call(nn, *x), *map(tw.asarray, arrays))
    assert_close(got, want)
    cotangent = reals(*got.shape)
    expected = torch.autograd.grad(want, theirs, torch.tensor(cotangent, dtype=dtype))
    for ours, gradient in zip(pull_back(tw.asarray(cotangent)), expected, strict=True):
        assert_close(ours, gradient)


def layer(name, *args, **options):
    return lambda f, *tensors: getattr(f, name)(*tensors, *args, **options)


RESIZES = {
    1: [((2, 3, 17), (5,)), ((1, 1, 1), (9,)), ((1, 2, 5003), (7001,)), ((1, 2, 9001), (3,))],
    2: [
        ((2, 5, 7, 11), (13, 4)),
        ((1, 3, 37, 53), (5, 8)),
        ((3, 1, 4, 6), (16, 24)),
        ((1, 9, 1, 5), (3, 1)),
        ((2, 2, 6, 7), (6, 9)),
        ((1, 4, 6, 7), (11, 7)),
        ((1, 2, 3, 3), (3, 3)),
    ],
    3: [((2, 3, 4, 5, 6), (7, 3, 11)), ((1, 1, 5, 2, 3), (2, 2, 3))],
}
MODES = [
    *((mode, axes, {}) for mode in ("nearest", "nearest-exact", "area") for axes in RESIZES),
    *(
        (mode, axes, {"align_corners": align, "antialias": antialias})
        for mode, axes in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))
        for align in (False, True)
        for antialias in ((False, True) if axes == 2 else (False,))
    ),
]


@pytest.mark.parametrize(("mode", "axes", "options"), MODES, ids=str)
def test_interpolate_to_a_size(mode, axes, options):
    for shape, size in RESIZES[axes]:
        if shape[-1] < 1000 or not mode.startswith("nearest"):  # PyTorch's f32 is not exact there
            dtype = torch.float32 if mode.startswith("nearest") else torch.float64
            resize = layer("interpolate", size, mode=mode, **options)
            assert_matches(resize, reals(*shape), dtype=dtype)


@pytest.mark.parametrize(("mode", "axes", "options"), MODES, ids=str)
def test_interpolate_by_a_factor(mode, axes, options):
    x = reals(2, 3, *(7, 10, 13)[:axes])
    for factor, again in itertools.product((2, 0.5, 1.7, (0.45, 3.3, 1.3)[:axes]), (None, True)):
        resize = layer("interpolate", None, factor, mode, recompute_scale_factor=again, **options)
        assert_matches(resize, x, dtype=torch.float32)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
def test_nearest_picks_the_same_pixels(mode):
    """PyTorch's kernels differ at a few ties. That for channels last has CUDA's formula."""
    for length, size in itertools.product(range(2, 90, 3), range(1, 130)):
        x = np.tile(np.arange(length, dtype=np.float32), (1, 8, 2, 1))
        theirs = torch.tensor(x).contiguous(memory_format=torch.channels_last)
        resize = layer("interpolate", (2, size), mode=mode)
        assert_close(resize(nn, tw.asarray(x)), resize(functional, theirs), 0)


@pytest.mark.parametrize("antialias", [False, True])
def test_a_frame_of_bytes(antialias):
    frame = RANDOM.integers(256, size=(1, 90, 161, 3), dtype=np.uint8)
    resize = layer("interpolate", (28, 37), mode="bilinear", antialias=antialias)
    got = resize(nn, tw.permute_dims(tw.asarray(frame), (0, 3, 1, 2)))
    assert got.dtype == tw.uint8
    want = resize(functional, torch.tensor(frame).permute(0, 3, 1, 2))
    assert abs(np.asarray(got).astype(int) - want.numpy()).max() <= 1


@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
def test_grid_sample(mode, padding, align):
    shapes = [((2, 5, 7, 9), (6, 11)), ((1, 2, 1, 2), (9, 9)), ((1, 70, 3, 1), (1, 300))]
    shapes += [((2, 3, 4, 5, 3), (3, 4, 5))] * (mode != "bicubic")
    for (shape, points), reach in itertools.product(shapes, (1.3, 7)):
        grid = reals(shape[0], *points, len(points), low=-reach, high=reach)
        assert_matches(layer("grid_sample", mode, padding, align), reals(*shape), grid)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_grid_sample_on_the_pixels_themselves(padding):
    steps = np.linspace(-1, 1, 5, dtype=np.float32)
    grid = np.stack(np.meshgrid(steps, steps), -1)[None]
    assert_matches(layer("grid_sample", "bilinear", padding, True), reals(1, 2, 5, 5), grid)


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad(mode):
    for widths in itertools.product((-2, 0, 1, 3), repeat=2):
        assert_matches(layer("pad", widths, mode), reals(2, 3, 6))
        assert_matches(layer("pad", (2, -1, *widths), mode), reals(2, 3, 7, 4))
    assert_matches(layer("pad", (1, 2, 0, 3, 2, 1), mode), reals(1, 2, 3, 4, 5))


@pytest.mark.parametrize("size", [1, (3, 5), (None, 4), (2, 5), (9, 23), (0, 2)], ids=str)
def test_adaptive_avg_pool2d(size):
    x = reals(2, 3, 8, 10)
    if size == (0, 2):
        assert nn.adaptive_avg_pool2d(tw.asarray(x), size).shape == (2, 3, 0, 2)
    else:
        assert_matches(layer("adaptive_avg_pool2d", size), x)
        assert_matches(layer("adaptive_avg_pool2d", size), x[0])


def test_pixel_shuffle():
    assert_matches(layer("pixel_shuffle", 3), reals(2, 2, 18, 4, 5))
    assert_matches(layer("pixel_shuffle", 2), reals(4, 1, 3))


@pytest.mark.parametrize("shape", [(2, 6), (2, 6, 5), (1, 12, 7, 9), (1, 6, 200, 201)], ids=str)
def test_group_norm(shape):
    def call(f, x, weight, bias):
        return f.group_norm(x, 2, weight, bias)

    assert_matches(call, reals(*shape) + 100, reals(shape[1]), reals(shape[1]))
    x = reals(*shape)  # Outside a gradient, long groups have a kernel of their own.
    assert_close(nn.group_norm(tw.asarray(x), 1), functional.group_norm(torch.tensor(x), 1))


def test_instance_norm():
    x, weight, bias = reals(3, 4, 5, 7), reals(4), reals(4)
    assert_matches(lambda f, x, *rest: f.instance_norm(x, None, None, *rest), x, weight, bias)
    ours = [tw.Variable(tw.ones(4)) for _ in range(2)]
    theirs = [torch.ones(4) for _ in range(2)]
    for own in (True, True, False):
        want = functional.instance_norm(torch.tensor(x), *theirs, use_input_stats=own, momentum=0.3)
        assert_close(
            nn.instance_norm(tw.asarray(x), *ours, use_input_stats=own, momentum=0.3), want
        )
    for got, want in zip(ours, theirs, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("p", [2, 1, 3.5, float("inf")])
def test_normalize(p):
    x = reals(3, 5, 7)
    assert_matches(layer("normalize", p), x)
    assert_matches(layer("normalize", p, (0, -1)), x)
    x[1] = 0
    assert_matches(layer("normalize", p, -1, 0.5), x)


def test_lookups():
    indices = RANDOM.integers(5, size=(3, 7))

    def call(f, weight):
        return f.embedding((tw.asarray if f is nn else torch.tensor)(indices), weight, -2)

    assert_matches(call, reals(5, 3))
    for classes in (-1, 9):
        want = functional.one_hot(torch.tensor(indices), classes)
        assert_close(nn.one_hot(tw.asarray(indices), classes), want, 0)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses(reduction):
    x, shares = reals(5, 7, low=-30, high=30), reals(5, 7, low=0.01)
    x[0, 0] = 0
    name = "binary_cross_entropy_with_logits"
    assert_matches(layer(name, reduction=reduction), x, shares)
    weights = reals(5, 1, low=0), reals(7, low=0, high=3)

    def weighted(f, x, target):
        weight, positive = (tw.asarray(w) if f is nn else torch.tensor(w) for w in weights)
        return getattr(f, name)(x, target, weight, reduction=reduction, pos_weight=positive)

    assert_matches(weighted, x, shares)
    for beta in (1, 0, 12.5):
        assert_matches(layer("smooth_l1_loss", reduction=reduction, beta=beta), x, shares)
    for kind, logs in itertools.product((reduction, "batchmean"), (False, True)):
        assert_matches(layer("kl_div", reduction=kind, log_target=logs), x, shares)
