"""The one thread that runs models, and its queue."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Generator
from typing import Any, Generic, TypeVar

from ._errors import ApiError, log_failure, server_error

# Waking the event loop costs the worker the GIL, so a fast model's tokens go out in batches.
_BATCH_SECONDS = 0.025

Item = TypeVar("Item")


class Job(Generic[Item]):
    """The worker runs `steps`, and the event loop takes what they yield.

    Items pile up, so that a slow reader never holds up the worker.
    """

    def __init__(self, steps: Generator[Item, None, None], is_streamed: bool) -> None:
        self.is_cancelled = False
        self._steps, self._is_streamed = steps, is_streamed
        self._items: deque[Item] = deque()
        self._is_done = False
        self._error: ApiError | None = None
        self._loop, self._news = asyncio.get_running_loop(), asyncio.Event()

    def run(self) -> None:
        next_wake = 0.0
        try:
            with contextlib.closing(self._steps):
                for item in self._steps:
                    if self.is_cancelled:
                        break
                    self._items.append(item)
                    if self._is_streamed and (now := time.monotonic()) >= next_wake:
                        next_wake = now + _BATCH_SECONDS
                        self._wake()
        except ApiError as error:
            self._error = error
        except BaseException as error:  # A panic in Rust is no Exception.
            log_failure(error)
            self._error = server_error(error)
        self._is_done = True
        self._wake()

    def cancel(self) -> None:
        self.is_cancelled = True
        self._news.set()

    async def take(self) -> list[Item]:
        """Waits for items. There are none at the end, or once it is cancelled."""
        while not self.is_cancelled:
            self._news.clear()
            was_done = self._is_done
            if self._items:
                return [self._items.popleft() for _ in range(len(self._items))]
            if was_done:
                if self._error:
                    raise self._error
                break
            await self._news.wait()
        return []

    def _wake(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._news.set)


class Worker:
    """Runs jobs one after another, in the order of their coming."""

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._waiting: deque[Job[Any]] = deque()
        self._change = threading.Condition()
        self._is_closed = False
        self._thread = threading.Thread(target=self._work, name="tenweft worker", daemon=True)
        self._thread.start()

    def check_room(self) -> None:
        if len(self._waiting) >= self._most_waiting:
            message = f"the queue is full: it holds {self._most_waiting} requests"
            raise ApiError(message, status=429, code="rate_limit_exceeded")

    def submit(self, job: Job[Any]) -> None:
        with self._change:
            self.check_room()
            self._waiting.append(job)
            self._change.notify()

    def cancel(self, job: Job[Any]) -> None:
        job.cancel()
        with self._change:
            if job in self._waiting:
                self._waiting.remove(job)

    def close(self) -> None:
        with self._change:
            self._is_closed = True
            self._change.notify()
        self._thread.join()

    def _work(self) -> None:
        while True:
            with self._change:
                self._change.wait_for(lambda: self._waiting or self._is_closed)
                if self._is_closed:
                    return
                job = self._waiting.popleft()
            job.run()
            del job
