"""From a picture to its likeliest labels."""

import io
import itertools
import operator
import os
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.dtype_names import DTypeLike
from .._core import Device, Tensor
from .._runtime.device import DeviceLike, resolve
from .._tensor.host import asarray, move
from ._folder import open_task


class Label(NamedTuple):
    """A class that a picture may show, and its score."""

    label: str
    score: float


def _decode(picture: Any) -> Any:
    """Upright and in RGB, as transformers loads it."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise ImportError("To read pictures: pip install 'tenweft[tasks]'") from error
    if isinstance(picture, Image.Image):
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    if isinstance(picture, bytes | bytearray | memoryview):
        picture = io.BytesIO(picture)
    is_path = isinstance(picture, str | os.PathLike)
    if not is_path and not hasattr(picture, "read"):
        raise TypeError(f"a picture is a file, an image or an array, not {picture!r:.60}")
    try:
        with Image.open(picture) as image:
            return _decode(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        if getattr(error, "filename", None):
            raise
        name = os.fspath(picture) if is_path else getattr(picture, "name", None)
        raise ValueError(f"cannot read {repr(name) if name else 'the picture'}: {error}") from error


class ImageClassifier:
    """Scores a picture's labels. `image_classifier` makes one.

    A picture is a path, an open file, a file's bytes or a Pillow image; or a uint8 array or tensor
    of [height, width] or [height, width, channels].
    """

    device: Device
    labels: tuple[str, ...]

    def __init__(self, handle: "_core._Task", device: Device) -> None:
        self._handle, self.device = handle, device
        names = (_core.classifier_label(handle, index) for index in itertools.count())
        self.labels = tuple(iter(lambda: next(names), None))

    def __repr__(self) -> str:
        return f"<ImageClassifier of {len(self.labels)} labels on {self.device!r}>"

    def __call__(self, picture: Any, *, top_k: int = 5) -> list[Label]:
        """The likeliest labels, the likeliest first."""
        if operator.index(top_k) < 1:
            raise ValueError(f"top_k must be at least 1, not {top_k}")
        scores = np.asarray(self.scores(picture))
        order = np.argsort(-scores, kind="stable")[:top_k]
        return [Label(self.labels[index], float(scores[index])) for index in order]

    def scores(self, picture: Any) -> Tensor:
        """The score of each of `labels`."""
        return _core.classify(self._handle, self._upload(picture))

    def pixels(self, picture: Any) -> Tensor:
        """What the model sees: float32 [3, height, width], resized, cropped and normalised."""
        return _core.classifier_pixels(self._handle, self._upload(picture))

    def _upload(self, picture: Any) -> Tensor:
        if isinstance(picture, Tensor):
            return move(picture, self.device)
        array = picture if isinstance(picture, np.ndarray) else _decode(picture)
        return asarray(array, device=self.device)


def image_classifier(
    source: str | os.PathLike[str],
    *,
    device: DeviceLike = None,
    variant: str | None = None,
    dtype: DTypeLike | None = None,
    revision: str | None = None,
) -> ImageClassifier:
    """Open a folder with an ONNX model, or such a model on the hub, as `embedder` does."""
    target = resolve(device)
    handle = open_task(
        _core.classifier_open, source, target, variant=variant, dtype=dtype, revision=revision
    )
    return ImageClassifier(handle, target)
