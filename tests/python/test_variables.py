"""Variables, outside compiled functions."""

import copy

import numpy as np
import pytest

import tenweft as tw


def test_each_use_sees_the_value_of_its_time():
    v = tw.Variable(tw.asarray([1.0, 2.0]))
    before, doubled, twin = v.value, 2 * v, copy.copy(v)
    v.assign(5)
    assert (before.tolist(), doubled.tolist(), twin.tolist()) == ([1, 2], [2, 4], [1, 2])
    assert tw.concat([v, tw.abs(-v)]).tolist() == [5] * 4
    assert np.asarray(v.to_device(tw.open_device("cpu"))).tolist() == [5, 5]
    assert repr(twin) == "Variable([1., 2.], dtype=float32)"


def test_operators_and_items_assign():
    v = same = tw.Variable(tw.zeros((2, 3), dtype=tw.int32))
    v += 1
    v[0, 0] = 7
    v.assign_rows(2, tw.asarray([[8], [9]]), axis=1)
    assert v is same
    assert v.tolist() == [[7, 1, 8], [1, 1, 9]]


def test_a_failed_assignment_changes_nothing():
    v = tw.Variable(tw.ones(3))
    with pytest.raises(ValueError, match="broadcast"):
        v.assign(tw.zeros(4))
    with pytest.raises(IndexError):
        v.assign_rows(2, tw.zeros(2))
    assert v.tolist() == [1, 1, 1]


def test_dropping_a_variable_frees_its_memory():
    device = tw.open_device()
    v = tw.Variable(tw.asarray(np.ones(1 << 18, np.float32), device=device))
    tw.eval(v)
    tw.synchronize()
    assert 1 << 20 <= tw.stats(device)["bytes_live"] < 2 << 20
    del v
    assert tw.stats(device)["bytes_live"] < 1 << 20


def test_wrong_types_are_refused():
    with pytest.raises(TypeError, match="Tensor"):
        tw.Variable([1, 2])
    with pytest.raises(TypeError, match="base type"):
        type("Mine", (tw.Tensor,), {})
