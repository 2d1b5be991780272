"""Reading a request's JSON, so that no parameter is passed over."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NoReturn, TypeVar

from ._errors import ApiError

_KINDS = {str: "a string", bool: "true or false", list: "an array", dict: "an object"}

Kind = TypeVar("Kind")


class Fields:
    """A JSON object whose keys are taken one by one. A null is a key left out."""

    def __init__(self, value: Any, path: str = "") -> None:
        if not isinstance(value, dict):
            raise ApiError(f"{path or 'the body'} must be an object", path or None)
        self._left = {key: item for key, item in value.items() if item is not None}
        self._prefix = f"{path}." if path else ""

    @staticmethod
    def parse(body: bytes | bytearray) -> "Fields":
        try:
            return Fields(json.loads(body))
        except (ValueError, RecursionError) as error:
            raise ApiError(f"the body is not valid JSON: {error}") from None

    def refuse(self, key: str, why: str) -> NoReturn:
        name = self._prefix + key[:100]
        raise ApiError(f"{name} {why}", name)

    def take(self, key: str) -> Any:
        return self._left.pop(key, None)

    def optional(self, key: str, kind: type[Kind]) -> Kind | None:
        return self.required(key, kind) if key in self._left else None

    def required(self, key: str, kind: type[Kind]) -> Kind:
        value = self.take(key)
        if not isinstance(value, kind):
            self.refuse(key, f"must be {_KINDS[kind]}")
        return value

    def child(self, key: str) -> "Fields":
        return Fields(self._left.pop(key, {}), self._prefix + key)

    def number(self, key: str, low: float, high: float) -> float | None:
        value: float | None = self.take(key)
        if value is not None and not (type(value) in (int, float) and low <= value <= high):
            self.refuse(key, f"must be a number from {low} to {high}")
        return value

    def integer(self, key: str, low: int, high: int = 2**31 - 1) -> int | None:
        value = self.take(key)
        if value is None:
            return None
        if not (type(value) in (int, float) and low <= value <= high and value == int(value)):
            self.refuse(key, f"must be an integer from {low} to {high}")
        return int(value)

    def choice(self, key: str, *values: str) -> str | None:
        value = self.optional(key, str)
        if value is not None and value not in values:
            self.refuse(key, f"is supported only as {_either(values)}")
        return value

    def finish(
        self, idle: Iterable[str] = (), defaults: Mapping[str, tuple[Any, ...]] | None = None
    ) -> None:
        """Refuses what is left, but for keys that change no answer, and values that ask nothing."""
        for key, value in self._left.items():
            allowed = (defaults or {}).get(key, ())
            if key not in idle and value not in allowed:
                only = f" except as {_either(allowed)}" if allowed else ""
                self.refuse(key, f"is not supported{only}")


def _either(values: Iterable[Any]) -> str:
    return " or ".join(map(json.dumps, values))
