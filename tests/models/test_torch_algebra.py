"""einsum, split, logsumexp, linalg and signal against PyTorch in float64: values and gradients."""

import numpy as np
import pytest
import torch

import tenweft as tw

INF = float("inf")


def assert_matches(ours, theirs, *shapes):
    random = np.random.default_rng(0)
    arrays = [random.normal(size=shape).astype(np.float32) for shape in shapes]
    inputs = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in arrays]
    want = theirs(*inputs)
    want = torch.view_as_real(want.resolve_conj()) if want.is_complex() else want
    cotangent = random.normal(size=want.shape).astype(np.float32)
    expected = [want, *torch.autograd.grad(want, inputs, torch.tensor(cotangent).double())]
    value, pull_back = tw.vjp(ours, *map(tw.asarray, arrays))
    for got, wanted in zip([value, *pull_back(tw.asarray(cotangent))], expected, strict=True):
        wanted = wanted.detach().numpy()
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=0, atol=3e-6 * np.abs(wanted).max(initial=0))


EQUATIONS = {
    "bqhd,bkhd->bhqk": [(2, 37, 3, 19), (2, 41, 3, 19)],
    "bhwc,hkc->bhwk": [(3, 14, 7, 33), (14, 5, 33)],
    "...ij,...jk": [(5, 1, 17, 9), (3, 9, 13)],
    "...i,i->": [(3, 5, 7), (7,)],
    "iij,jkk->ki": [(5, 5, 7), (7, 3, 3)],
    "bn,anm,bm->ba": [(11, 13), (7, 13, 17), (11, 17)],
    "pi,qj,ijkl,rk,sl->pqrs": [(3, 5), (4, 6), (5, 6, 7, 2), (9, 7), (3, 2)],
    "nchpwq->nhwpqc": [(2, 3, 5, 2, 7, 2)],
    "ij,jk->ik": [(5, 1), (7, 3)],
}


@pytest.mark.parametrize("equation", EQUATIONS)
def test_einsum(equation):
    assert_matches(
        lambda *x: tw.einsum(equation, *x),
        lambda *x: torch.einsum(equation, *x),
        *EQUATIONS[equation],
    )


@pytest.mark.parametrize("cuts", [3, [4, 5, 17]])
def test_split(cuts):
    assert_matches(
        lambda x: tw.concat(tw.split(x, cuts, 1)[::-1], axis=1),
        lambda x: torch.cat(torch.tensor_split(x, cuts, 1)[::-1], 1),
        (5, 21),
    )


@pytest.mark.parametrize("shape, axis", [((3, 50257), -1), ((7, 5, 33), (0, 2)), ((131, 3), 0)])
def test_logsumexp(shape, axis):
    assert_matches(lambda x: tw.logsumexp(x, axis=axis), lambda x: x.logsumexp(axis), shape)


@pytest.mark.parametrize("order", [2, 1, INF, -INF, 3.5, 0.5, -1, -2])
@pytest.mark.parametrize("axis", [None, (0, 2)])
def test_vector_norm(order, axis):
    assert_matches(
        lambda x: tw.linalg.vector_norm(tw.relu(x) if order > 0 else x, ord=order, axis=axis),
        lambda x: torch.linalg.vector_norm(x.relu() if order > 0 else x, order, axis),
        (7, 5, 33),
    )


@pytest.mark.parametrize("order", ["fro", 1, -1, INF, -INF])
def test_matrix_norm(order):
    assert_matches(
        lambda x: tw.linalg.matrix_norm(x, ord=order),
        lambda x: torch.linalg.matrix_norm(x, order),
        (3, 19, 7),
    )


def test_products_and_diagonals():
    assert_matches(tw.linalg.outer, torch.outer, (37,), (5,))
    assert_matches(
        lambda a, b: tw.linalg.cross(a, b, axis=-2),
        lambda a, b: torch.linalg.cross(a, b, dim=-2),
        (5, 3, 1),
        (1, 3, 7),
    )
    assert_matches(
        lambda x: tw.linalg.diagonal(x, offset=-2),
        lambda x: torch.linalg.diagonal(x, offset=-2),
        (3, 7, 11),
    )
    assert_matches(tw.linalg.trace, lambda x: x.diagonal().sum(), (13, 7))


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(
    "shape, n, axis, norm",
    [
        ((3, 400), None, -1, "backward"),
        ((2, 77, 3), 1001, 1, "ortho"),
        ((2000, 2), 1009, 0, "forward"),
        ((65537,), None, 0, "backward"),
    ],
)
def test_transforms(name, shape, n, axis, norm):
    def theirs(x):
        x = x if name == "rfft" else torch.view_as_complex(x)
        return getattr(torch.fft, name)(x, n, axis, norm)

    assert_matches(
        lambda x: getattr(tw.signal, name)(x, n, axis, norm),
        theirs,
        shape if name == "rfft" else (*shape, 2),
    )


@pytest.mark.parametrize(
    "shape, n_fft, options",
    [
        ((16000,), 400, {"hop_length": 160}),
        ((3, 1001), 127, {"win_length": 100, "pad_mode": "circular", "normalized": True}),
        ((2, 777), 262, {"hop_length": 300, "center": False, "onesided": False}),
        ((2, 5), 20, {"hop_length": 1, "win_length": 7, "pad_mode": "replicate"}),
        ((1, 5), 20, {"pad_mode": "constant"}),
    ],
)
def test_stft(shape, n_fft, options):
    assert_matches(
        lambda x, window: tw.signal.stft(x, n_fft, window=window, **options),
        lambda x, window: torch.stft(x, n_fft, window=window, return_complex=True, **options),
        shape,
        (options.get("win_length", n_fft),),
    )
