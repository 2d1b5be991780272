"""From speech to text, with Whisper."""

import os
from collections.abc import Callable
from typing import Literal, NamedTuple

from .. import _core
from .._base.dtype_names import DTypeLike
from .._core import Device
from .._runtime.device import DeviceLike, resolve
from ._folder import open_task
from ._sound import Recording, decoded

_SAMPLE_BYTES = 4


class Segment(NamedTuple):
    """A stretch of speech. Its times are in seconds, and its tokens include its timestamps."""

    start: float
    end: float
    text: str
    tokens: tuple[int, ...]


class Transcript(NamedTuple):
    """What was said. `progress` is the part of the work that is done, from 0 to 1."""

    segments: tuple[Segment, ...]
    language: str | None  # its code; None if it was to be detected, and there was no speech
    progress: float

    @property
    def text(self) -> str:
        """The text of all the segments."""
        return "".join(segment.text for segment in self.segments)


class Transcriber:
    """Call it with a recording. `transcriber` opens one."""

    device: Device
    sampling_rate: int  # the model's own

    def __init__(self, task: "_core._Task", device: Device) -> None:
        self._task, self.device = task, device
        self.sampling_rate = _core.transcriber_rate(task)

    def __repr__(self) -> str:
        return f"<Transcriber at {self.sampling_rate} Hz on {self.device!r}>"

    def __call__(
        self,
        recording: Recording,
        *,
        sampling_rate: float | None = None,
        language: str | None = None,
        task: Literal["transcribe", "translate"] | None = None,
        timestamps: bool = False,
        max_tokens: int | None = None,
        progress: Callable[[Transcript], object] | None = None,
    ) -> Transcript:
        """Transcribe a sound file, its bytes, or floats that are [frames] or [frames, channels].

        Those are at `sampling_rate`, or else at the model's. `timestamps` cuts a recording of one
        window into segments too. `max_tokens` is for each window. `progress` gets the transcript so
        far after each, and stops the work by raising an exception.
        """
        if max_tokens is not None and max_tokens < 1:
            raise ValueError(f"max_tokens must be at least 1, not {max_tokens}")
        with decoded(recording, sampling_rate, self.sampling_rate) as samples:
            total = samples.tell() // _SAMPLE_BYTES
            job = _core.transcription_start(
                self._task, total, language, task, timestamps, max_tokens or 0
            )
            segments: tuple[Segment, ...] = ()
            window = None
            while True:
                start, count, done, code, new = _core.transcription_advance(job, window)
                segments += tuple(Segment(*s[:3], tuple(memoryview(s[3]).cast("i"))) for s in new)
                transcript = Transcript(segments, code or None, done)
                if progress:
                    progress(transcript)
                if not count:
                    return transcript
                samples.seek(start * _SAMPLE_BYTES)
                window = samples.read(count * _SAMPLE_BYTES)


def transcriber(
    source: str | os.PathLike[str],
    *,
    device: DeviceLike = None,
    variant: str | None = None,
    dtype: DTypeLike | None = None,
    revision: str | None = None,
) -> Transcriber:
    """Open Whisper from a folder, or by its name on the hub.

    `variant="fp16"` picks encoder_model_fp16.onnx and the like. `dtype` is as in `onnx.load`.
    """
    target = resolve(device)
    handle = open_task(
        _core.transcriber_open, source, target, variant=variant, dtype=dtype, revision=revision
    )
    return Transcriber(handle, target)
