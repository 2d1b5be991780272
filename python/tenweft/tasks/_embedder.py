"""From texts to vectors."""

import operator
import os
from collections.abc import Iterable
from typing import NamedTuple

from .. import _core
from .._base.dtype_names import DTypeLike
from .._core import Device, Tensor
from .._runtime.device import DeviceLike, resolve
from ._folder import open_task


class Embeddings(NamedTuple):
    """The vectors of some texts, and the count of the tokens that made them."""

    vectors: Tensor
    tokens: int  # of all the texts, with prompts and special tokens, and after cutting


class Embedder:
    """Gives each text a vector, which does not depend on the others. `embedder` makes one."""

    device: Device
    width: int
    max_length: int  # in tokens
    normalizes: bool  # whether vectors have length 1

    def __init__(self, handle: "_core._Task", device: Device) -> None:
        self._handle, self.device = handle, device
        self.width, self.max_length, self.normalizes = _core.embedder_describe(handle)

    def __repr__(self) -> str:
        return f"<Embedder of width {self.width} on {self.device!r}>"

    def __call__(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        truncate: bool = True,
    ) -> Tensor:
        """Float32 [len(texts), width], or [width] for one str.

        `prompt`, or the folder's prompt of that name, goes before each text. `dimensions` keeps so
        many, before a last normalising. Without `truncate`, a text past `max_length` is an error.
        """
        return self.embed(
            texts, prompt=prompt, prompt_name=prompt_name, dimensions=dimensions, truncate=truncate
        ).vectors

    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        dimensions: int | None = None,
        truncate: bool = True,
    ) -> Embeddings:
        """As a call, with the count of tokens that were used."""
        if dimensions is not None and not 1 <= operator.index(dimensions) <= self.width:
            raise ValueError(f"dimensions must be from 1 to {self.width}, not {dimensions}")
        rows = (texts,) if isinstance(texts, str) else tuple(texts)
        vectors, tokens = _core.embed(
            self._handle, rows, prompt, prompt_name, dimensions or 0, truncate
        )
        return Embeddings(vectors[0] if isinstance(texts, str) else vectors, tokens)


def embedder(
    source: str | os.PathLike[str],
    *,
    device: DeviceLike = None,
    variant: str | None = None,
    dtype: DTypeLike | None = None,
    revision: str | None = None,
) -> Embedder:
    """Open a folder with an ONNX model, or such a model on the hub, at a `revision`.

    `variant="fp16"` picks model_fp16.onnx in place of model.onnx, and `dtype` is as in `onnx.load`.
    What is not supported raises NotImplementedError.
    """
    target = resolve(device)
    handle = open_task(
        _core.embedder_open, source, target, variant=variant, dtype=dtype, revision=revision
    )
    return Embedder(handle, target)
