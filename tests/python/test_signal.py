"""Fourier transforms against NumPy's in float64, and their gradients against JAX's."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import tenweft as tw
from jax_oracle import assert_matches, assert_second_derivatives_match, reals

NAMES = ["fft", "ifft", "rfft", "irfft"]


def reference(name, x, xp=np, **options):
    """The library's transform, from pairs and to them."""
    y = getattr(xp.fft, name)(x if name == "rfft" else x[..., 0] + 1j * x[..., 1], **options)
    return y if name == "irfft" else xp.stack([y.real, y.imag], -1)


def signals(name, *shape):
    return reals(shape if name == "rfft" else (*shape, 2))[0]


def assert_accurate(got, want):
    """As docs/reference/ops.md promises."""
    assert got.shape == want.shape
    assert np.linalg.norm(np.asarray(got) - want) <= 1e-6 * np.linalg.norm(want)


def check(name, x, device=None, **options):
    got = getattr(tw.signal, name)(tw.asarray(x, device=device), **options)
    assert_accurate(got, reference(name, x.astype(np.float64), **options))


@pytest.mark.parametrize("name", NAMES)
def test_every_short_length(name):
    """On the CPU, as these test how a graph is built, and would only cost a GPU its shaders."""
    for n in [*range(1, 141), 262, 37 * 41, 3**7, 127 * 4, 4096]:
        check(name, signals(name, 2, n), "cpu", n=n)


@pytest.mark.parametrize("name", NAMES)
def test_lengths_axes_and_norms(name):
    x = signals(name, 5, 70, 3)
    norms = itertools.cycle(["backward", "ortho", "forward"])
    for axis, n in itertools.product([0, 1, -1], [None, 2, 33, 96, 131, 1200]):
        check(name, x, "cpu", n=n, axis=axis, norm=next(norms))


@pytest.mark.parametrize("name, n", [("irfft", 400), ("fft", 131)])
def test_on_the_device(name, n):
    check(name, signals(name, 3, n), n=n)


@pytest.mark.parametrize("n", [2**17, 100_003])
def test_long_signals(n):
    """The squares of the prime's positions do not fit in 32 bits."""
    check("fft", signals("fft", n), "cpu")


@pytest.mark.parametrize("n", [70, 262])
def test_the_ends_of_half_a_spectrum_are_real(n):
    spectrum = np.array(tw.signal.rfft(tw.asarray(signals("rfft", n), device="cpu")))
    assert spectrum[[0, -1], 1].tolist() == [0, 0]
    spectrum[[0, -1], 1] = np.nan
    assert_accurate(tw.signal.irfft(tw.asarray(spectrum, device="cpu")), signals("rfft", n))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("n", [7, 72, 131])
def test_gradients(name, n):
    def ours(x):
        return getattr(tw.signal, name)(x.to_device("cpu"), n, 0, "ortho").to_device(x.device)

    def theirs(x):
        return reference(name, x, jnp, n=n, axis=0, norm="ortho")

    matches = assert_second_derivatives_match if n == 7 else assert_matches
    matches(ours, theirs, [signals(name, 40, 2)])


def test_dtypes_and_empty_tensors():
    half = tw.signal.rfft(tw.full(128, 1000, dtype=tw.float16, device="cpu"), norm="forward")
    assert half.dtype == tw.float16 and half[0].tolist() == [1000, 0]
    assert tw.signal.rfft(tw.arange(4, device="cpu")).tolist() == [[6, 0], [-2, 2], [-2, 0]]
    assert tw.signal.fft(tw.ones((0, 5, 2))).shape == (0, 5, 2)
    assert tw.signal.irfft(tw.ones((0, 2)), n=3).tolist() == [0, 0, 0]
    assert tw.signal.stft(tw.ones((0, 40)), 8).shape == (0, 5, 21, 2)


def spectrogram(x, window, n_fft, hop, mode, xp=np):
    edges = n_fft // 2 if mode else 0
    x = xp.pad(x, [(0, 0)] * (x.ndim - 1) + [(edges, edges)], mode or "constant")
    spare = n_fft - len(window)
    starts = np.arange(0, x.shape[-1] - n_fft + 1, hop)
    frames = x[..., starts + np.arange(n_fft)[:, None]]
    y = xp.fft.fft(frames * xp.pad(window, (spare // 2, spare - spare // 2))[:, None], axis=-2)
    return xp.stack([y.real, y.imag], -1)


@pytest.mark.parametrize(
    "pad_mode, mode",
    {"reflect": "reflect", "constant": "constant", "replicate": "edge", "circular": "wrap"}.items(),
)
def test_stft(pad_mode, mode):
    x, window = reals((2, 3, 50), (8,))
    given = tw.asarray(x, device="cpu")
    got = tw.signal.stft(given, 13, 5, 8, tw.asarray(window, device="cpu"), pad_mode=pad_mode)
    assert_accurate(got, spectrogram(x, window, 13, 5, mode)[..., :7, :, :])
    got = tw.signal.stft(given, 16, win_length=9, center=False, normalized=True, onesided=False)
    assert_accurate(got, spectrogram(x, np.ones(9), 16, 4, None) / 4)


def test_stft_gradients():
    assert_matches(
        lambda x, window: tw.signal.stft(x, 12, 5, window=window),
        lambda x, window: spectrogram(x, window, 12, 5, "reflect", jnp)[:7],
        reals((41,), (12,)),
    )


def test_a_recorded_spectrogram():
    window = np.hanning(401)[:-1]
    taper = tw.asarray(window, dtype=tw.float32)
    recorded = tw.compile(lambda x: tw.signal.stft(x, 400, 160, window=taper))
    for x in reals((1600,), (1600,)):
        assert_accurate(recorded(tw.asarray(x)), spectrogram(x, window, 400, 160, "reflect")[:201])


@pytest.mark.parametrize(
    "call, message",
    [
        ("fft(real)", "pairs on a last axis of 2"),
        ("irfft(real[:2])", "pairs on a last axis of 2"),
        ("rfft(real[0])", "rank from 1 to 7"),
        ("fft(pairs, axis=1)", r"axis 1 is out of range for complex numbers of shape \[8\]"),
        ("ifft(pairs, n=0)", "from 1 to 2.28, not 0"),
        ("rfft(real, n=2**28 + 1)", "from 1 to 2.28"),
        ("rfft(real[:0])", "not 0"),
        ("irfft(pairs[:1])", "not 0"),
        ("fft(pairs, norm='unit')", "norm must be"),
        ("stft(real, 0)", "n_fft"),
        ("stft(real, 2)", "hop_length"),
        ("stft(real, 4, hop_length=0)", "hop_length"),
        ("stft(real, 4, win_length=5)", "win_length"),
        ("stft(real, 4, window=real)", "window"),
        ("stft(real, 16, center=False)", "shorter than"),
        ("stft(real, 16)", "reflect"),
        ("stft(real, 4, pad_mode='mirror')", "pad_mode must be"),
        ("stft(real, 4, return_complex=True)", "return_complex"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(ValueError, match=message):
        eval(call, vars(tw.signal) | {"real": tw.ones(8), "pairs": tw.ones((8, 2))})
