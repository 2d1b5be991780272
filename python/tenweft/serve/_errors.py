"""Errors, in OpenAI's shape."""

import json
import logging
import traceback
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

_TYPES = {429: "rate_limit_error", 500: "server_error"}


def to_json(value: Any) -> bytes:
    """In ASCII, since some clients split a stream at each of Unicode's line ends."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()


def json_response(
    value: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(to_json(value), status, headers, "application/json")


class ApiError(Exception):
    def __init__(
        self, message: str, param: str | None = None, status: int = 400, code: str | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        kind = _TYPES.get(status, "invalid_request_error")
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}

    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}
        return json_response(self.body, self.status, headers.get(self.status))


def log_failure(error: BaseException) -> None:
    """The message stays out of the log: it could quote a prompt."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("tenweft.serve").error("%s in a request:\n%s", type(error).__name__, frames)


def server_error(error: BaseException) -> ApiError:
    return ApiError(f"{type(error).__name__}: {error}", status=500)
