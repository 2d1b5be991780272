"""Who may ask: checks of the Host, the Origin and the API key."""

import hashlib
import hmac
import ipaddress
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from ._errors import ApiError, log_failure

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d*)?")


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not tell the key's."""
    return hashlib.sha256(key).digest()


class Access(NamedTuple):
    key: str | None = None
    hosts: Sequence[str] = ()  # besides loopback, and the address that a client reached
    origins: Sequence[str] = ()

    def guard(self, app: ASGIApp) -> ASGIApp:
        app = _checked(app, self._check_key)
        if self.origins:  # A browser's preflight carries no key.
            app = CORSMiddleware(
                app, self.origins, ("GET", "POST"), ("*",), allow_private_network=True
            )
        return _checked(_checked(app, self._check_origin), self._check_host)

    def _check_host(self, scope: Scope) -> ApiError | None:
        """A foreign page can point its own name at this machine, but then Host has that name."""
        match = _HOST.fullmatch(Headers(scope=scope).get("host", "").lower())
        known = ("localhost", scope["server"][0], *map(str.lower, self.hosts))
        if match and ((name := match[1] or match[2]) in known or is_loopback(name)):
            return None
        return ApiError("this Host is not the server's: see --allow-host", status=403)

    def _check_origin(self, scope: Scope) -> ApiError | None:
        """Without CORS a page cannot read an answer, but its POST would still be run."""
        origin = Headers(scope=scope).get("origin")
        if origin is None or origin in self.origins or "*" in self.origins:
            return None
        return ApiError("this Origin is not allowed: see --allow-origin", status=403)

    def _check_key(self, scope: Scope) -> ApiError | None:
        if not self.key:
            return None
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        digests = _digest(given.strip().encode("latin-1")), _digest(self.key.encode())
        if hmac.compare_digest(*digests) and scheme.lower() == "bearer":
            return None
        return ApiError("the API key is missing or wrong", status=401, code="invalid_api_key")


def _checked(app: ASGIApp, check: Callable[[Scope], ApiError | None]) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refusal = check(scope)
            await (refusal.response() if refusal else app)(scope, receive, send)
        except Exception as error:  # uvicorn would log its message
            log_failure(error)

    return checked
