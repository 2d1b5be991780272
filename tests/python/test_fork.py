"""Forked children: the CPU works in them, and a GPU gives an error."""

import os
import textwrap

import pytest

from test_runtime import run

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import multiprocessing, os, signal, sys, threading
import numpy as np

def in_child(work):
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(100)
        work()
        sys.exit()
    assert os.wait()[1] == 0

def error_of(work):
    try:
        work()
    except RuntimeError as error:
        return str(error)
    return ""

cpu = tw.open_device("cpu", threads=3)
ones = tw.asarray(np.ones((256, 256), np.float32), device=cpu)
def multiply(scale=1):
    return float(tw.sum(ones @ ones * scale)) / 256**3
multiply()
"""


def lines(script: str) -> list[str]:
    return str(run(PRELUDE + textwrap.dedent(script))).splitlines()


def test_a_pool_uses_inherited_tensors():
    script = """
        with multiprocessing.get_context("fork").Pool(3) as pool:
            print(pool.map(multiply, [1, 2, 4, 8]), multiply())
    """
    assert lines(script) == ["[1.0, 2.0, 4.0, 8.0] 1.0"]


def test_a_child_has_the_gpu_only_if_the_parent_never_looked_for_one():
    script = """
        os.environ["TENWEFT_DEVICE"] = "gpu"
        in_child(lambda: print(int(tw.asarray(1) + 1)))
        x = tw.nn.dropout(tw.ones(8), 0.5) * 0 + 3
        double = tw.compile(lambda x: x * 2)
        double(x)
        def child():
            global x, double
            uses = [lambda: x + 1, x.tolist, lambda: double(x), lambda: x.to_device(cpu)]
            uses += [lambda: tw.ones(1), lambda: tw.open_device("gpu")]
            print(all("forked" in error_of(use) for use in uses), x.shape)
            del x, double, uses
            del os.environ["TENWEFT_DEVICE"]
            tw.random.seed(1)
            print(tw.random.normal(2).device.kind, [each.kind for each in tw.devices()], multiply())
            tw.synchronize()
        in_child(child)
        print(int(double(x)[0]))
    """
    assert lines(script) == ["2", "True (8,)", "cpu ['cpu'] 1.0", "6"]


def test_a_child_sees_whole_steps_of_another_thread():
    script = """
        a, b = tw.Variable(ones * 0), tw.Variable(ones * 0)
        @tw.compile
        def step(x):
            a.assign(a + x @ x / 256)
            b.assign(b + x @ x / 256)
        done = threading.Event()
        def train():
            while not done.is_set():
                step(ones)
        def child():
            assert float(tw.min(a)) == float(tw.max(a)) == float(tw.min(b)) == float(tw.max(b))
            before = float(a[0, 0])
            step(ones)
            assert float(b[0, 0]) == before + 1
        step(ones)
        threads = [threading.Thread(target=train) for _ in range(2)]
        for thread in threads:
            thread.start()
        for _ in range(15):
            in_child(child)
        done.set()
        print("done")
    """
    assert lines(script) == ["done"]


@pytest.mark.parametrize("pause_in", ["recording", "rule"])
def test_a_fork_does_not_wait_for_another_threads_python_code(pause_in):
    script = f"""
        v = tw.Variable(tw.ones(2, device=cpu))
        inside, forked = threading.Event(), threading.Event()
        def pause(x):
            inside.set()
            forked.wait()
            return x
        def recording():
            tw.compile(lambda x: v.assign(v + x) or pause(x))(ones[0, :2])
        def rule():
            same = tw.custom_vjp(lambda x: x)
            same.defvjp(lambda x: (x, None), lambda _, g: (pause(g),))
            tw.grad(lambda x: tw.sum(same(x)))(ones)
        thread = threading.Thread(target={pause_in})
        thread.start()
        inside.wait()
        def child():
            print(v.tolist(), tw.compile(lambda x: x + v)(v * 2).tolist(), multiply())
            other = threading.Thread(target=lambda: print(multiply(2)))
            other.start()
            other.join()
        in_child(child)
        forked.set()
        thread.join()
    """
    assert lines(script) == ["[1.0, 1.0] [3.0, 3.0] 1.0", "2.0"]


def test_children_draw_their_own_numbers_unless_seeded():
    script = """
        draw = tw.compile(lambda: tw.random.bits(4), device=cpu)
        draw()
        def show():
            print(draw().tolist())
            print(tw.random.bits(4, device=cpu).tolist())
        for _ in range(2):
            in_child(show)
            in_child(show)
            show()
            tw.random.seed(5)
    """
    drawn = lines(script)
    assert len(set(drawn[:6])) == 6
    assert drawn[6:] == drawn[6:8] * 3
