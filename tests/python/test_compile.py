"""Functions that are recorded and replayed."""

import collections
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tenweft as tw


def counted(function, **options):
    """The compiled function, and a list that grows at each recording."""
    recordings = []

    def record(*args):
        recordings.append(args)
        return function(*args)

    return tw.compile(record, **options), recordings


def test_nested_values_go_in_and_out():
    pair = collections.namedtuple("pair", "first second")

    @tw.compile
    def f(batch, *, scale):
        a, b = batch["items"]
        return {"sum": [(a + b) * scale, None], "pair": pair(a, "text")}

    for k in range(3):
        result = f({"items": (tw.full(2, k), tw.asarray([1, 2]))}, scale=tw.asarray(k))
        assert result["sum"][0].tolist() == [(k + 1) * k, (k + 2) * k]
        assert result["sum"][1] is None
        assert (result["pair"].first.tolist(), result["pair"].second) == ([k, k], "text")


def test_each_signature_is_recorded_once():
    f, recordings = counted(lambda x, k: x * k)
    x = tw.ones(2)
    others = [tw.ones(3), tw.ones(2, dtype=tw.int32), tw.ones(2, device=tw.open_device("cpu"))]
    constants = (1, True, 1.0, 0.0, -0.0, np.float64(0), np.float64(-0.0), np.float32(-0.0))
    calls = [(x, k) for k in constants] + [(y, 1) for y in others]
    for y, k in calls * 2:
        assert np.asarray(f(y, k)).tobytes() == np.asarray(y * k).tobytes()
    assert len(recordings) == len(calls)


def test_the_least_recently_used_recording_goes():
    f, recordings = counted(lambda x, k: x + k, max_programs=2)
    for k in (1, 2, 1, 3, 1, 2):
        assert float(f(tw.zeros(()), k)) == k
    assert [k for _, k in recordings] == [1, 2, 3, 2]


def test_a_replay_compiles_and_allocates_nothing():
    w = tw.Variable(tw.eye(8))
    x = tw.asarray(np.eye(8))
    step = tw.compile(lambda x: w.assign(w @ x + x))
    for _ in range(3):
        step(x)
    tw.reset_stats()
    for _ in range(10):
        step(x)
    stats = tw.stats()
    assert stats["dispatches"] >= 10
    assert stats["compiles"] == stats["cache_hits"] == stats["allocations"] == 0
    assert np.array_equal(w, 14 * np.eye(8))


def test_passed_variables_are_updated_and_snapshots_are_not():
    @tw.compile
    def add(v, x):
        v += x
        return v

    a, b = tw.Variable(tw.zeros(2)), tw.Variable(tw.ones(2))
    results = [add(v, tw.ones(2)) for v in (a, b, a)] + [add(b, b.value)]
    assert [result.tolist()[0] for result in results] == [1, 2, 2, 4]
    assert (a.tolist(), b.tolist()) == ([2, 2], [4, 4])


def test_declared_integers_need_no_new_recording():
    cache, recordings = tw.Variable(tw.zeros(4)), []

    @tw.compile(integers={"at": range(4)})
    def store(x, at=3):
        recordings.append(at)
        cache.assign_rows(at, x)
        return cache[at] + at

    x = tw.asarray([10.0])
    results = store(x, 0), store(x + 1, 2), store(x + 2, tw.asarray(1))
    assert [float(result) for result in results] == [10, 13, 13]
    assert len(recordings) == 1
    assert (float(store(x, at=2)), float(store(x))) == (12, 13)
    with pytest.raises(IndexError, match="at is 4"):
        store(x, 4)
    assert cache.tolist() == [10, 12, 10, 10]


@pytest.mark.parametrize("integers", [{"y": range(2)}, {"x": range(0)}, {"x": range(0, 4, 2)}])
def test_bad_declarations_are_refused(integers):
    with pytest.raises(ValueError, match=r"no parameter|needs a range"):
        tw.compile(lambda x: x, integers=integers)


def test_an_inner_function_is_inlined():
    pick = tw.compile(lambda x, i: x[i], integers={"i": range(3)})
    outer = tw.compile(lambda x, i: pick(x, i) + pick(x, 2), integers={"i": range(2)})
    assert [int(outer(tw.asarray([1, 2, 30]), i)) for i in range(2)] == [31, 32]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (float, "no value"),
        (tw.Variable, "cannot make a Variable"),
        (lambda x: x.to_device(tw.open_device("cpu")), "no value|another device"),
        (lambda x: tw.ones(1, device=tw.open_device("cpu")), "another device"),
    ],
)
def test_an_exception_abandons_the_recording(mistake, message):
    v = tw.Variable(tw.ones(()))

    @tw.compile
    def f(x, then):
        v.assign(v + x)
        then(x)

    with pytest.raises(ValueError, match=message):
        f(tw.ones(()), mistake)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(float, v).result(timeout=60) == 1
    f(tw.ones(()), id)
    assert float(v) == 2


def test_an_unhashable_argument_is_refused():
    with pytest.raises(TypeError, match="tensors and hashable constants"):
        tw.compile(lambda x: x)(np.ones(2))


def test_other_threads_wait_for_a_recording():
    v, seen = tw.Variable(tw.ones(())), []
    reader = threading.Thread(target=lambda: seen.append(float(v)))

    @tw.compile
    def f():
        v.assign(v + 1)
        reader.start()
        reader.join(0.2)
        return reader.is_alive()

    assert f()
    reader.join()
    assert seen in ([1], [2])


def test_subclasses_of_dict_go_in_and_out():
    doubled = tw.compile(lambda tree: collections.OrderedDict(y=tree["x"] * 2))
    for value in (1.0, 3.0):
        assert float(doubled(collections.OrderedDict(x=tw.asarray(value)))["y"]) == 2 * value


def test_a_positional_only_integer_has_no_default():
    with pytest.raises(ValueError, match="n is positional-only"):
        tw.compile(lambda x, n=0, /: x + n, integers={"n": range(4)})
