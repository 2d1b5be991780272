"""The standard's optional functions whose result shape depends on the data.

A shape must be known when an op is built, so each of these explains what to do instead.
"""

from typing import NoReturn

from .._core import Tensor


def _refuse(name: str) -> NoReturn:
    raise ValueError(
        f"the shape of {name}'s result depends on the data, which tenweft does not support: "
        f"use where, or numpy.{name}(numpy.asarray(x))"
    )


def nonzero(x: Tensor, /) -> NoReturn:
    """Raise ValueError: the shape of the result depends on the data."""
    _refuse("nonzero")


def unique_all(x: Tensor, /) -> NoReturn:
    """Raise ValueError: the shape of the result depends on the data."""
    _refuse("unique_all")


def unique_counts(x: Tensor, /) -> NoReturn:
    """Raise ValueError: the shape of the result depends on the data."""
    _refuse("unique_counts")


def unique_inverse(x: Tensor, /) -> NoReturn:
    """Raise ValueError: the shape of the result depends on the data."""
    _refuse("unique_inverse")


def unique_values(x: Tensor, /) -> NoReturn:
    """Raise ValueError: the shape of the result depends on the data."""
    _refuse("unique_values")
