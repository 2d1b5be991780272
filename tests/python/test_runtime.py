"""Devices, threads, signals, forks, memory and exit."""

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

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and interval timers")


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
def test_a_forked_child_works_only_if_the_parent_had_not_started():
    script = """
        import os, sys
        def in_child():
            if os.fork() == 0:
                try:
                    print(int(tw.asarray(1) + 1))
                except RuntimeError as error:
                    print("forked" in str(error))
                sys.exit()
            assert os.wait()[1] == 0
        in_child()
        x = tw.asarray(2)
        in_child()
        print(int(x + 1))
    """
    assert run(script).split() == ["2", "True", "3"]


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
