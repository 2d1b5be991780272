"""Work that asyncio can await and cancel."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .. import _core
from .._base.tape import differentiating

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


async def call_async(
    function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """Call a function that uses tenweft on another thread, while the event loop runs on.

    Cancelling returns at once, and stops the function's work as Ctrl-C would.
    """
    import asyncio  # slow to import, and a caller has done so

    if _core.recording_device() or differentiating():
        raise ValueError("a function that is being compiled or differentiated cannot await tenweft")
    cancellations: list[type[BaseException]] = []

    def call() -> _Result:
        _core.set_cancellations(cancellations)
        try:
            return function(*args, **kwargs)
        except StopIteration as error:  # a future cannot carry it, and would never complete
            raise RuntimeError("the function raised StopIteration") from error
        finally:
            _core.set_cancellations(None)

    try:
        return await asyncio.to_thread(call)
    except asyncio.CancelledError:
        cancellations.append(asyncio.CancelledError)
        raise
