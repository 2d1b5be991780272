"""Listening, and handing connections to uvicorn."""

import socket
from collections.abc import Mapping

import uvicorn

from ._access import Access, is_loopback
from ._app import Endpoints
from ._worker import Worker


def listen(host: str, port: int, has_key: bool) -> socket.socket:
    family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not (has_key or is_loopback(str(address[0]))):
        raise ValueError(f"other machines can reach {host}, so set a key in TENWEFT_API_KEY")
    listener = socket.create_server(address, family=family)
    # Connections inherit it. Without it, a body waits for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


def make_server(
    models: Mapping[str, object], worker: Worker, access: Access, truncates: bool = False
) -> uvicorn.Server:
    config = uvicorn.Config(
        access.guard(Endpoints(models, worker, truncates).app()),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        log_level="warning",
        access_log=False,  # A query could hold a prompt.
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
