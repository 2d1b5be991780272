"""A response that the worker makes, for as long as its client is there."""

import asyncio
from collections.abc import Generator
from typing import Any, Generic

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ._errors import ApiError, json_response, to_json
from ._worker import Item, Job, Worker

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


class Answer(Generic[Item]):
    """What an endpoint does for one request. Only `steps` runs on the worker."""

    is_streamed = False

    def steps(self) -> Generator[Item, None, None]:
        raise NotImplementedError

    def whole(self, items: list[Item]) -> dict[str, Any]:
        raise NotImplementedError

    def chunks(self, items: list[Item]) -> list[dict[str, Any]]:
        raise NotImplementedError


class Reply(Response, Generic[Item]):
    def __init__(self, worker: Worker, answer: Answer[Item]) -> None:
        super().__init__()
        self._worker, self._answer = worker, answer
        self._job = Job(answer.steps(), answer.is_streamed)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._worker.submit(self._job)
        watcher = asyncio.create_task(self._watch(receive))
        try:
            if self._answer.is_streamed:
                await self._stream(send)
            else:
                await self._send_whole(scope, receive, send)
        finally:
            watcher.cancel()
            self._worker.cancel(self._job)

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._worker.cancel(self._job)

    async def _send_whole(self, scope: Scope, receive: Receive, send: Send) -> None:
        items: list[Item] = []
        while more := await self._job.take():
            items += more
        if not self._job.is_cancelled:
            await json_response(self._answer.whole(items))(scope, receive, send)

    async def _stream(self, send: Send) -> None:
        items = await self._job.take()  # A prompt that is refused still gets its status.
        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        last = b"data: [DONE]\n\n"
        try:
            while items:
                events = b"".join(map(_event, self._answer.chunks(items)))
                await send({"type": "http.response.body", "body": events, "more_body": True})
                items = await self._job.take()
        except ApiError as error:
            last = _event(error.body)
        await send({"type": "http.response.body", "body": last})


def _event(value: Any) -> bytes:
    return b"data: %s\n\n" % to_json(value)
