"""From a recording to mono samples at the model's rate."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from io import BytesIO
from typing import IO, Any, TypeAlias

Recording: TypeAlias = "str | os.PathLike[str] | bytes | IO[bytes] | Any"

_BLOCK = 1 << 16  # frames
_IN_MEMORY = 32 << 20  # bytes; a longer recording waits in a temporary file
_LEAST_RATE, _MOST_RATE = 1000, 768_000
_MOST_CHANNELS = 64


def _mono(blocks: Iterable[Any], rate: float, wanted: int) -> Iterator[Any]:
    """Each block is [frames, channels]."""
    import numpy as np

    if not _LEAST_RATE <= rate <= _MOST_RATE:
        raise ValueError(f"the sampling rate is {rate}, not from {_LEAST_RATE} to {_MOST_RATE}")
    mixed = (block.mean(axis=1, dtype=np.float32) for block in blocks)
    if rate == wanted:
        yield from mixed
        return
    import soxr

    stream = soxr.ResampleStream(rate, wanted, 1)
    yield from map(stream.resample_chunk, mixed)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def _from_file(file: Any, wanted: int) -> Iterator[Any]:
    import soundfile

    is_path = isinstance(file, str | os.PathLike)
    name = repr(os.fspath(file) if is_path else getattr(file, "name", "the recording"))
    try:
        with (
            open(file, "rb") if is_path else nullcontext(file) as f,
            soundfile.SoundFile(f) as sound,
        ):

            def blocks() -> Iterator[Any]:  # A header may promise more frames than there are.
                while len(block := sound.read(_BLOCK, "float32", always_2d=True)):
                    yield block

            yield from _mono(blocks(), sound.samplerate, wanted)
    except soundfile.LibsndfileError as error:
        raise ValueError(f"{name} cannot be read as sound: {error.error_string}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _from_array(samples: Any, rate: float, wanted: int) -> Iterator[Any]:
    import numpy as np

    array = np.asarray(samples)
    if array.dtype.kind != "f":
        raise TypeError(f"samples are floats with full scale at 1, not {array.dtype}")
    array = array[:, None] if array.ndim == 1 else array
    if array.ndim != 2 or not 1 <= array.shape[1] <= _MOST_CHANNELS:
        raise ValueError(f"samples are [frames] or [frames, channels], not {list(array.shape)}")
    return _mono((array[at : at + _BLOCK] for at in range(0, len(array), _BLOCK)), rate, wanted)


@contextmanager
def decoded(recording: Recording, rate: float | None, wanted: int) -> Iterator[IO[bytes]]:
    """A file of f32 samples, at its end. The core reads it twice, and not in order."""
    recording = BytesIO(recording) if isinstance(recording, bytes) else recording
    if not isinstance(recording, str | os.PathLike) and not hasattr(recording, "read"):
        blocks = _from_array(recording, wanted if rate is None else rate, wanted)
    elif rate is None:
        blocks = _from_file(recording, wanted)
    else:
        raise TypeError("sampling_rate is for arrays: a file states its own")
    with tempfile.SpooledTemporaryFile(_IN_MEMORY) as spool:
        for block in blocks:
            spool.write(block.tobytes())
        yield spool
