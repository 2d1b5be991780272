"""Devices, threads, signals, memory and exit."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tenweft as tw
from tenweft import _core

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs interval timers")


def run(script):
    """The output of a script in a new interpreter, which must exit cleanly."""
    done = subprocess.run(
        [sys.executable, "-c", "import tenweft as tw\n" + textwrap.dedent(script)],
        env={**os.environ, "PYTHONPATH": str(Path(tw.__file__).parents[1])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout.strip()


def test_every_name_of_an_adapter_gives_one_device():
    device = tw.asarray(1, device="gpu").device
    assert tw.asarray(1, device=device.index).device is device
    assert device in tw.devices()


def test_the_cpu_is_listed_last_and_is_not_an_adapter():
    x = tw.asarray([1, 2], device="cpu")
    assert x.device.kind == "cpu" and x.device is tw.devices()[-1]
    y = (x + 1).to_device(0)
    with pytest.raises(ValueError, match="different devices"):
        x + y
    assert (x + (y * 2).to_device("cpu")).tolist() == [5, 8]


@pytest.mark.parametrize(
    ("device", "error"), [(1.5, TypeError), (-1, ValueError), (999, RuntimeError)]
)
def test_bad_devices(device, error):
    with pytest.raises(error):
        tw.asarray(1, device=device)


def test_the_default_device_follows_the_environment(monkeypatch):
    monkeypatch.setenv("TENWEFT_DEVICE", "no-such-adapter")
    with pytest.raises(RuntimeError, match="no-such-adapter"):
        tw.asarray(1)


def test_devices_mix_only_through_to_device():
    x = tw.asarray([1, 2])
    y = (x + 1).to_device(_core.Device("gpu"))
    with pytest.raises(ValueError, match="different devices"):
        x + y
    assert (x + y.to_device(x.device)).tolist() == [3, 5]


def test_dropping_a_tensor_frees_device_memory():
    x = tw.asarray(np.ones(1 << 18, np.float32)) + 1
    tw.eval(x)
    tw.synchronize()
    device = x.device
    before = device.stats()["bytes_live"]
    del x
    assert before - device.stats()["bytes_live"] >= 1 << 20


def test_threads_share_a_device():
    shared = tw.asarray(np.arange(1000, dtype=np.int32))

    def work(k):
        return [int(tw.sum(shared * k + tw.asarray(i))) for i in range(25)]

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    assert results == [[499500 * k + 1000 * i for i in range(25)] for k in range(4)]


@posix_only
def test_ctrl_c_ends_a_read_and_the_tensor_can_be_read_again():
    # The handler raises only once it finds the device in use, so only from inside the read.
    script = """
        import signal
        def interrupt(*_):
            try:
                x.device.stats()
            except RuntimeError:
                signal.setitimer(signal.ITIMER_REAL, 0)
                victims.clear()
                raise KeyboardInterrupt from None
        signal.signal(signal.SIGALRM, interrupt)
        for size in (256, 512, 1024, 2048, 4096, 8192):
            x = weights = tw.asarray(tw.full((size, size), 1 / size).__array__())
            victims = [x + 1]
            for _ in range(20):
                x = x @ weights
            signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
            try:
                x.__array__()
            except KeyboardInterrupt:
                print("interrupted", float(x[0, 0]) * size)
                break
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert run(script) == "interrupted 1.0"


@posix_only
def test_ctrl_c_ends_one_long_kernel():
    # The handler raises on its 20th call, which comes only if the kernel lets it run.
    script = """
        import signal
        row = tw.arange(1 << 20, dtype=tw.float32)
        tw.eval(row)
        tw.synchronize()
        calls = 0
        def interrupt(*_):
            global calls
            calls += 1
            if calls == 20:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt
        signal.signal(signal.SIGALRM, interrupt)
        total = tw.sum(tw.sin(row[:, None] + row), axis=1)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            total.__array__()
        except KeyboardInterrupt:
            print("interrupted", float(row[7]))
    """
    assert run(script) == "interrupted 7.0"


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads in /proc")
def test_a_dropped_device_leaves_no_thread():
    script = """
        import os, weakref
        def use():
            device = tw.open_device(threads=3)
            x = tw.nn.dropout(tw.ones((256, 256), device=device), 0.5)
            assert float(tw.sum(x @ x)) > 0
            return weakref.ref(device)
        use(), use()  # From the second on, the driver stays loaded, and NVIDIA's keeps one thread.
        before = len(os.listdir("/proc/self/task"))
        print(sum(use()() is not None for _ in range(25)))
        # A thread that was joined may be listed a moment longer.
        while len(os.listdir("/proc/self/task")) > before:
            pass
    """
    assert run(script) == "0"


def test_the_default_generator_goes_on_while_nothing_holds_it():
    device = tw.open_device()
    tw.random.default_generator(device).seed(3)
    own = tw.random.Generator(3, device=device)
    for _ in range(3):
        assert tw.random.bits(4, device=device).tolist() == own.bits(4).tolist()
    assert tw.random.default_generator(device) is tw.random.default_generator(device)


def test_exit_is_clean_with_work_and_a_daemon_thread_in_flight():
    script = """
        import threading
        x = tw.ones((256, 256))
        started = threading.Event()
        def spin():
            while True:
                float(tw.sum(x @ x))
                started.set()
        threading.Thread(target=spin, daemon=True).start()
        started.wait()
        tw.eval(x @ x + 1)
        print("done")
    """
    assert run(script) == "done"
