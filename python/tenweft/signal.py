"""Fourier transforms of any length. A complex number is a pair on a last axis of 2."""

from . import _core
from ._base.numbers import choice
from ._core import Tensor
from ._generated import enums as _enums
from ._generated import signal as _generated
from ._generated.signal import *  # noqa: F403

__all__ = ["stft"]
__all__ += _generated.__all__


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """torch.stft of real signals: [..., samples] gives [..., bins, frames, 2]."""
    if return_complex:
        raise ValueError(
            "stft: return_complex=True, but there is no complex dtype: leave it out, and the "
            "result has real and imaginary parts on a last axis of 2"
        )
    mode = choice("pad_mode", _enums.PAD_MODE, pad_mode)
    onesided = onesided is None or onesided
    return _core.stft(
        input, n_fft, window, hop_length, win_length, center, mode, normalized, onesided
    )
