"""Layers whose input is indices, for tenweft.nn."""

from .. import _core
from .._core import Tensor


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that the input names. The row `padding_idx` gets no gradient.

    The arguments after that are PyTorch's, and must keep their defaults.
    """
    changed = {
        "max_norm": max_norm is not None,
        "norm_type": norm_type != 2,
        "scale_grad_by_freq": scale_grad_by_freq,
        "sparse": sparse,
    }
    if refused := [name for name, is_changed in changed.items() if is_changed]:
        raise NotImplementedError(f"embedding does not support {' or '.join(refused)}")
    if padding_idx is None:
        return _core.embedding(input, weight)
    return _core.padded_embedding(input, weight, padding_idx)


def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A new last axis, of 1 at each index and 0 elsewhere, in int32.

    Without `num_classes`, it waits for the device to find the greatest index.
    """
    if num_classes == -1:
        if not tensor.size or _core.recording_device():
            raise ValueError("one_hot needs num_classes for an empty tensor, and inside compile")
        num_classes = max(int(_core.max(tensor, None, False)), 0) + 1
    return _core.one_hot(tensor, num_classes)
