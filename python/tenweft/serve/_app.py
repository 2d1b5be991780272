"""The endpoints."""

import time
from collections.abc import Mapping
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from ..llm import Model
from ..tasks import Embedder
from ._embeddings import EmbeddingAnswer
from ._errors import ApiError, json_response, server_error
from ._fields import Fields
from ._reply import Reply
from ._requests import chat_request, completion_request
from ._text import TextAnswer
from ._worker import Worker

MOST_BODY_BYTES = 4 << 20

Kind = TypeVar("Kind")


class Endpoints:
    """Serves models that are loaded already. A request's `model` is only a key among them."""

    def __init__(self, models: Mapping[str, object], worker: Worker, truncates: bool) -> None:
        self._models, self._worker, self._truncates = models, worker, truncates
        self._created = int(time.time())

    def app(self) -> Starlette:
        routes = [
            Route("/v1/models", self._list),
            Route("/v1/models/{name:path}", self._retrieve),
            Route("/v1/chat/completions", self._chat, methods=["POST"]),
            Route("/v1/completions", self._complete, methods=["POST"]),
            Route("/v1/embeddings", self._embed, methods=["POST"]),
        ]
        handlers = dict.fromkeys((ApiError, HTTPException, ClientDisconnect, Exception), _refusal)
        return Starlette(routes=routes, exception_handlers=handlers)

    async def _list(self, request: Request) -> Response:
        return json_response({"object": "list", "data": list(map(self._describe, self._models))})

    async def _retrieve(self, request: Request) -> Response:
        return json_response(self._describe(self._known(request.path_params["name"])))

    async def _chat(self, request: Request) -> Response:
        body = await self._read(request)
        name, model = self._pick(body, Model)
        return Reply(self._worker, TextAnswer(name, model, chat_request(body), is_chat=True))

    async def _complete(self, request: Request) -> Response:
        body = await self._read(request)
        name, model = self._pick(body, Model)
        return Reply(self._worker, TextAnswer(name, model, completion_request(body), is_chat=False))

    async def _embed(self, request: Request) -> Response:
        body = await self._read(request)
        name, embedder = self._pick(body, Embedder)
        return Reply(self._worker, EmbeddingAnswer(name, embedder, body, self._truncates))

    async def _read(self, request: Request) -> Fields:
        _check_size(int(request.headers.get("content-length", 0)))
        self._worker.check_room()
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
        return Fields.parse(body)

    def _describe(self, name: str) -> dict[str, Any]:
        return {"id": name, "object": "model", "created": self._created, "owned_by": "tenweft"}

    def _known(self, name: str) -> str:
        if name not in self._models:
            message = f"there is no model {name[:100]!r} here, only {', '.join(self._models)}"
            raise ApiError(message, "model", 404, "model_not_found")
        return name

    def _pick(self, body: Fields, kind: type[Kind]) -> tuple[str, Kind]:
        asked = body.optional("model", str)
        for name in [self._known(asked)] if asked else self._models:
            if isinstance(model := self._models[name], kind):
                return name, model
        body.refuse("model", f"must be {'a language' if kind is Model else 'an embedding'} model")


def _check_size(size: int) -> None:
    if size > MOST_BODY_BYTES:
        message = f"a body may have at most {MOST_BODY_BYTES} bytes"
        raise ApiError(message, status=413, code="request_too_large")


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        body = ApiError(f"{error.detail}: {request.method} {request.url.path[:100]}").body
        return json_response(body, error.status_code, error.headers)
    if isinstance(error, ClientDisconnect):
        error = ApiError("the body was cut short")
    return (error if isinstance(error, ApiError) else server_error(error)).response()
