"""tree_map, over nested lists, tuples and dicts."""

from collections import namedtuple

import pytest

import tenweft as tw

Pair, Span = namedtuple("Pair", "w b"), namedtuple("Span", "b w")


def test_the_result_has_the_first_tree_s_structure():
    first = {"layers": [Pair(1, 2), (3, None)], "head": 4, "empty": {}}
    second = {"head": 40, "empty": {}, "layers": [Pair(10, 20), [30, None]]}
    result = tw.tree_map(lambda a, b, c: a + b + c, first, second, first)
    assert result == {"layers": [(12, 24), (36, None)], "head": 48, "empty": {}}
    assert type(result["layers"][0]) is Pair
    assert tw.tree_map(tw.square, tw.asarray([3.0])).tolist() == [9]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"b": 1}, r"tree 2: expected a dict with the keys \['a'\], not a dict with the keys"),
        ({"a": [0]}, "of length 2 at 'a', not a list or tuple of length 1"),
        ({"a": [0, Span(1, 2)]}, r"fields \['w', 'b'\] at 'a.1'"),
        ({"a": [0, Pair(1, [2])]}, "a leaf at 'a.1.b', not a list"),
        ({"a": [None, Pair(1, 2)]}, "a leaf at 'a.0', not None"),
    ],
)
def test_a_difference_is_named_by_its_path(other, message):
    with pytest.raises(TypeError, match=message):
        tw.tree_map(pytest.fail, {"a": [0, Pair(1, 2)]}, other)
