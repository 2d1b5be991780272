"""Threads and asyncio beside long work. That work would take hours, so only order is tested."""

import asyncio
import contextlib
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnx_tiny
import tenweft as tw
from tiny_model import Model

PATIENCE = 60  # seconds, after which a test fails instead of hanging
SIDE = 1 << 20
ROW = np.arange(SIDE, dtype=np.float32)


def endless(device=None):
    row = tw.asarray(ROW, device=device)
    return tw.sin(row[:, None] + row).sum(1)


class Stop(BaseException):
    pass


def meanwhile(device, long_call, other):
    """What `other` gives on a thread of its own, which begins and ends inside the long call."""
    ticks, futures = iter(range(PATIENCE * 50)), []

    def is_inside():
        with contextlib.suppress(RuntimeError):
            return not device.stats()
        return True

    def tick(*_):
        if not futures and is_inside():
            futures.append(pool.submit(other))
        if (done := bool(futures) and futures[0].done()) or next(ticks, None) is None:
            raise Stop(done)
        signal.setitimer(signal.ITIMER_REAL, 0.02)

    before = signal.signal(signal.SIGALRM, tick)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(Stop, match="True"):
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            long_call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    return futures[0].result()


@pytest.mark.skipif(os.name != "posix", reason="needs interval timers")
@pytest.mark.parametrize("name", ["cpu", "gpu"])
@pytest.mark.parametrize("how", ["read", "eval", "compiled"])
def test_long_work_lets_uploads_and_lazy_ops_in(name, how):
    weights = tw.eye(2, device=name) * 3
    tw.eval(weights)
    long, row = endless(name), tw.asarray(ROW, device=name)
    compiled = tw.compile(lambda row: tw.sin(row[:, None] + row).sum(1))
    call = {"read": long.numpy, "eval": lambda: tw.eval(long), "compiled": lambda: compiled(row)}

    def other():
        x = tw.asarray([[1.0, 2.0]], device=name)
        return x, tw.relu(x @ weights - 4)[0]

    x, y = meanwhile(row.device, call[how], other)
    assert (x.tolist(), y.tolist()) == ([[1, 2]], [0, 2])


def test_visitors_get_right_answers_and_leave_nothing_behind():
    device = tw.open_device()
    done = threading.Event()

    def host():
        try:
            for _ in range(3):  # Each overwrites its upload, and so cannot be stopped.
                row = tw.asarray(np.zeros(4096, np.float32), device=device) + 1
                tw.eval(row, total := tw.cos(row[:, None] - row).sum(1))
                assert set(total.tolist()) == {4096}
        finally:
            done.set()

    def visitor(number):
        made = []
        while len(made) < 300 and not (made and done.wait(0.001)):
            made.append(tw.asarray([len(made), number], device=device)[::-1] + 1)
        assert [x.tolist() for x in made] == [[number + 1, i + 1] for i in range(len(made))]

    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(host), pool.submit(visitor, 1), pool.submit(visitor, 2)]:
            future.result()
    tw.synchronize(device)
    assert device.stats()["bytes_live"] == 0


# ---- asyncio ----


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


async def cancel_inside(coroutine, device=None):
    """Cancel it once it holds the device, which the loop learns from a call that has to wait."""
    task, device = asyncio.ensure_future(coroutine), tw.ones(1, device=device).device
    while True:
        probe = asyncio.ensure_future(tw.call_async(device.stats))
        if not (await asyncio.wait([probe], timeout=0.1))[0]:
            break
        assert not task.done(), task.result()
    during = tw.asarray([1.0, 2.0], device=device) * 2  # on the loop's own thread
    for each in (probe, task):
        each.cancel()
        with pytest.raises(asyncio.CancelledError):
            await each
    assert (await during.numpy_async()).tolist() == [2, 4]


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_a_read_is_awaited_and_cancelled(name):
    async def main():
        await cancel_inside(endless(name).numpy_async(), name)
        x = tw.arange(3, device=name)
        return await asyncio.gather(*((x * k).numpy_async() for k in range(8)))

    assert np.array_equal(run(main()), np.outer(range(8), range(3)))


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_a_run_is_awaited_and_cancelled(name):
    nodes = [
        ("Add", ["a", "b"], ["sum"]),
        ("Sin", ["sum"], ["s"]),
        ("ReduceSum", ["s", "i"], ["y"]),
    ]
    ports = [("a", onnx_tiny.FLOAT, ["n", 1]), ("b", onnx_tiny.FLOAT, ["m"])]
    file = onnx_tiny.model_of(nodes, ports, [("y", onnx_tiny.FLOAT, None)], i=np.array([1]))
    model = tw.onnx.load(file.SerializeToString(), device=name)

    async def main():
        await cancel_inside(model.run_async({"a": ROW[:, None], "b": ROW}), name)
        with pytest.raises(ValueError, match="'b'"):
            await model.run_async({"a": ROW[:2, None]})
        return await model.run_async({"a": ROW[:2, None], "b": ROW[:3]})

    want = np.sin(ROW[:2, None] + ROW[:3]).sum(1, keepdims=True)
    np.testing.assert_allclose(run(main())["y"], want, rtol=1e-5)


def test_cancelling_stops_a_loop_of_short_calls():
    began, ended = threading.Event(), threading.Event()

    def spin():
        with contextlib.suppress(asyncio.CancelledError):
            while float(tw.ones(())):
                began.set()
        ended.set()

    async def main():
        task = asyncio.ensure_future(tw.call_async(spin))
        await asyncio.to_thread(began.wait)
        task.cancel()
        return await asyncio.to_thread(ended.wait, PATIENCE)

    assert run(main())


def test_what_cannot_be_awaited_says_so():
    with pytest.raises(RuntimeError, match="StopIteration"):
        run(tw.call_async(next, iter(())))
    with pytest.raises(ValueError, match="cannot await"):
        tw.compile(lambda x: run(tw.ones(1).numpy_async()))(tw.ones(1))


def test_a_chat_is_awaited_and_cancelled(tmp_path):
    model = tw.llm.load(Model(layers=1, tied=False).write(tmp_path / "m.gguf"))

    def chat(text="Who weaves?", **options):
        return model.chat(text, temperature=0, max_tokens=6, ignore_end=True, **options)

    async def join(answer):
        return "".join([text async for text in answer])

    async def main():
        loop, inside, go_on = asyncio.get_running_loop(), asyncio.Event(), threading.Event()

        def allow(tokens):
            if len(tokens) == 2:  # The loop has to run while this token is under way.
                loop.call_soon_threadsafe(inside.set)
                assert go_on.wait(PATIENCE)

        cut = chat(allow=allow)
        task = asyncio.ensure_future(join(cut))
        await inside.wait()
        task.cancel()
        await asyncio.wait([task])
        go_on.set()
        assert task.cancelled() and cut.finish_reason == "cancelled" and await join(cut) == ""
        texts = await asyncio.gather(join(chat()), chat("Why?").read_async())
        return texts, [piece.token async for piece in chat().pieces_async()]

    texts, tokens = run(main())
    assert texts == [chat().read(), chat("Why?").read()] and texts[0]
    assert tokens == [piece.token for piece in chat().pieces()]
