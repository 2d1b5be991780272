"""A compiled function means what it means uncompiled, or refuses."""

import collections
import dataclasses
import functools
import itertools
import logging
import random
import types

import numpy as np
import pytest

import tenweft as tw

SCALE = 1


class Layer:
    def __init__(self, w):
        self.w, self.me, self.training = w, self, True

    def __call__(self, x):
        return x * self.w * (2 if self.training else 1)


@dataclasses.dataclass
class Data:
    w: object


@dataclasses.dataclass(slots=True)
class Slotted:
    w: object


@dataclasses.dataclass(frozen=True)
class Frozen:
    w: object


class Record(dict):
    def __init__(self, w):
        super().__init__(w=w)

    w = property(lambda self: self["w"], lambda self, w: self.update(w=w))


MUTABLE = [Layer, Data, Slotted, Record, lambda w: types.SimpleNamespace(w=w)]


def one():
    return tw.asarray(1.0)


@pytest.mark.parametrize("kind", [*MUTABLE, Frozen, collections.namedtuple("Pair", "w")])
def test_objects_go_in_and_out(kind):
    recordings = []

    @tw.compile
    def doubled(box):
        recordings.append(None)
        return kind(box.w * 2)

    results = [doubled(kind(tw.asarray(value))) for value in (1.0, 2.0, 3.0)]
    assert [float(result.w) for result in results] == [2, 4, 6]
    assert (type(results[0]), len(recordings)) == (type(kind(0)), 1)


@pytest.mark.parametrize("kind", MUTABLE)
@pytest.mark.parametrize("wrap", [float, tw.asarray, lambda w: tw.Variable(tw.asarray(w))])
def test_an_attribute_may_change(kind, wrap):
    box = kind(wrap(1.0))
    passed, captured = tw.compile(lambda b: one() * b.w), tw.compile(lambda: one() * box.w)
    for value in (1.0, 2.0, 3.0):
        box.w = wrap(value)
        assert float(passed(box)) == float(captured()) == value
        box.w += 10
        assert float(passed(box)) == float(captured()) == value + 10


def test_captured_state_may_change(monkeypatch):
    w, numbers, table = one(), [1], np.ones(())

    def helper():
        return SCALE * numbers[-1]

    f = tw.compile(lambda: w * helper() * tw.asarray(table))
    seen = [float(f())]
    w += 1
    seen.append(float(f()))
    w = w + 1
    seen.append(float(f()))
    numbers.append(2)
    seen.append(float(f()))
    monkeypatch.setitem(globals(), "SCALE", 2)
    seen.append(float(f()))
    table += 1
    assert [*seen, float(f())] == [1, 2, 3, 6, 12, 24]


@pytest.mark.parametrize(
    "wrap", [lambda f: f, lambda f: f.__call__, functools.partial, tw.grad, tw.compile]
)
def test_a_flag_is_followed_through_wrappers(wrap):
    layer = Layer(tw.Variable(one()))
    f = tw.compile(wrap(layer))
    for layer.training in (True, False, True):
        assert float(f(one())) == 1 + layer.training


def test_state_that_is_not_used_needs_no_recording():
    layer, calls = Layer(one()), 0

    @tw.compile
    def f(x):
        nonlocal calls
        calls += 1
        return layer(x)

    for layer.steps in range(6):
        layer.training = layer.steps % 2 == 0
        assert float(f(one())) == 1 + layer.training
    assert calls == 2


def test_a_dataclass_is_watched_but_not_its_unused_arrays():
    @dataclasses.dataclass
    class Run:
        mode: str
        table: np.ndarray
        data: np.ndarray

    table, data = np.ones(2), np.zeros(100)
    run, training, calls = Run("train", table, data), Run("train", table, data), 0

    @tw.compile
    def f():
        nonlocal calls
        calls += 1
        return tw.sum(tw.asarray(run.table)) + (run == training)

    seen = [float(f())]
    data[3] = 1
    seen.append(float(f()))
    assert calls == 1
    table[1] = 5
    seen.append(float(f()))
    run.mode = "test"
    assert [*seen, float(f())] == [3, 3, 7, 6]


def test_state_that_the_function_moves_on_is_not_frozen():
    count, numbers, rng, stream = 0, itertools.count(), np.random.default_rng(0), random.Random(0)

    def counted():
        nonlocal count
        count += 1
        return count

    def itemized(state={"step": 0}):  # noqa: B006 - state is the point
        state["step"] += 1
        return state["step"]

    queue = [1, 2, 3]
    for draw in (
        counted,
        itemized,
        lambda: queue.pop(),
        lambda: next(numbers),
        rng.random,
        stream.random,
        lambda: np.random.rand(),
    ):
        f = tw.compile(lambda draw=draw: one() * draw())
        assert len({float(f()) for _ in range(3)}) == 3


def test_changes_to_tensor_arguments_are_applied():
    @tw.compile
    def step(p, box, g):
        p["w"] -= g
        box.w[0] = p["w"]

    p, box = {"w": one()}, Data(tw.zeros(2))
    for _ in range(3):
        step(p, box, one())
    assert (float(p["w"]), box.w.tolist()) == (-2, [-2, 0])


def test_arguments_may_be_one_tensor():
    @tw.compile
    def f(a, b):
        a += 1
        return a * b

    x = one()
    assert [float(f(one(), one())), float(f(x, x)), float(f(one(), one()))] == [2, 4, 2]


def test_other_changes_are_refused():
    w, state, box = one(), {"w": one()}, Data(one())
    mistakes = [
        (lambda x: w.__iadd__(x), one()),
        (lambda x: state.update(w=state["w"] + x), one()),
        (lambda x: x.__iadd__(w), w),
        (lambda p: p.update(w=p["w"] + 1), state),
        (lambda b: setattr(b, "w", b.w + 1), box),
        (lambda items: items.append(1), [w]),
    ]
    for mistake, argument in mistakes:
        with pytest.raises(ValueError, match="Variable"):
            tw.compile(mistake)(argument)
    assert float(w) == float(state["w"]) == float(box.w) == 1


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [(lambda k: {k: 0}, min), (lambda k: frozenset([k]), min), (Frozen, lambda box: box.w)],
)
def test_equal_constants_of_other_types_are_kept_apart(pack, unpack):
    f = tw.compile(lambda x, packed: x * unpack(packed))
    dtypes = [f(tw.asarray(True), pack(k)).dtype for k in (1, 1.0, True)]
    assert dtypes == [tw.int32, tw.float32, tw.bool]


def test_containers_keep_their_types():
    def f(table, queue):
        queue = queue.copy()
        queue.append(table["x"] + table.default_factory())
        return queue

    queue = tw.compile(f)(collections.defaultdict(int, x=one()), collections.deque([one() * 5], 1))
    assert (queue.maxlen, [float(x) for x in queue]) == (1, [1])


def test_an_argument_with_no_tensors_is_the_callers_own():
    @tw.compile
    def f(layer):
        layer.steps += 1
        layer.log.debug("a step")
        return layer, layer(one())

    layer = Layer(tw.Variable(one()))
    layer.steps, layer.log = 0, logging.getLogger("layer")
    assert [f(layer)[0] is layer for _ in range(3)] == [True] * 3
    assert layer.steps == 3


def test_objects_may_share_their_tensors():
    f = tw.compile(lambda a, b: a.w[0] + b.w[0])
    for value in (1.0, 2.0):
        shared = [tw.asarray(value)]
        assert float(f(Data(shared), Data(shared))) == 2 * value
