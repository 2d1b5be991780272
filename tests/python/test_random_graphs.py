"""Random expression graphs: however they are fused, the results equal NumPy's.

Values are kept whole and small, so f32 holds every one exactly, in whatever order sums are taken.
"""

import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

import tenweft as tw

LARGEST_VALUE = 50
LARGEST_SIZE = 5000
SIZES = (3, 5, 4, 2, 1, 17)


class Graph:
    """Each node is a pair of a NumPy array and a tensor. A step is a function of a namespace."""

    def __init__(self, rng, dtype):
        self.rng, self.dtype, self.nodes = rng, dtype, []
        self.leaf([self.pick(SIZES) for _ in range(rng.integers(1, 4))])

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def axis(self, x):
        return int(self.rng.integers(-x.ndim, x.ndim))

    def leaf(self, shape):
        values = self.rng.integers(-4, 5, shape)
        wide = np.float64 if self.dtype == "float32" else np.int64
        self.nodes.append((np.asarray(values, wide), tw.asarray(np.asarray(values, self.dtype))))
        return self.nodes[-1]

    def partner(self, fits, shape):
        """Mostly an earlier node, which makes it a shared subexpression."""
        earlier = [node for node in self.nodes if fits(node[0].shape)]
        return self.pick(earlier) if earlier and self.rng.random() < 0.7 else self.leaf(shape)

    def add(self, function, *operands):
        array = np.asarray(function(np, *(node[0] for node in operands)))
        tensor = function(tw, *(node[1] for node in operands))
        if array.size > LARGEST_SIZE:
            return operands[0]
        self.nodes.append((array, tensor))
        if abs(array).max() > LARGEST_VALUE:
            return self.add(lambda xp, x: x % 13 - 6, self.nodes.pop())
        return self.nodes[-1]


def unary(graph, node):
    functions = [operator.neg, abs, lambda x: x * x, lambda x: 3 - x * 2, lambda x: x // 2]
    function = graph.pick(functions)
    return graph.add(lambda xp, x: function(x), node)


def broadcast_partner(graph, node):
    shape = node[0].shape

    def fits(other):
        return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1], strict=False))

    fresh = [graph.pick(SIZES if n == 1 else (n, n, 1)) for n in shape]
    return graph.partner(fits, fresh[graph.pick((0, 1)) :])


def binary(graph, node):
    name = graph.pick(["add", "subtract", "multiply", "maximum", "minimum"])
    return graph.add(lambda xp, a, b: getattr(xp, name)(a, b), node, broadcast_partner(graph, node))


def where(graph, node):
    other = broadcast_partner(graph, node)
    return graph.add(lambda xp, a, b: xp.where(a < b, a + 1, -b), node, other)


def permute(graph, node):
    axes = tuple(graph.rng.permutation(node[0].ndim).tolist())
    return graph.add(lambda xp, x: xp.permute_dims(x, axes), node)


def reshape(graph, node):
    shape = graph.pick([(-1,), node[0].shape[::-1], (-1, node[0].shape[0])])
    return graph.add(lambda xp, x: xp.reshape(x, shape), node)


def index(graph, node):
    def part(n):
        return graph.pick([slice(None), slice(None, None, -1), slice(n // 3, None, 2), n - 1])

    key = tuple(map(part, node[0].shape))
    return graph.add(lambda xp, x: x[key], node)


def expand(graph, node):
    shape = (graph.pick(SIZES), *node[0].shape)
    return graph.add(lambda xp, x: xp.broadcast_to(x, shape), node) if len(shape) < 5 else node


def reduce(graph, node):
    name = graph.pick(["sum", "sum", "max", "min"])
    axis = graph.pick(
        [graph.axis(node[0]), graph.axis(node[0]), None, tuple({0, node[0].ndim - 1})]
    )
    keepdims = graph.pick([True, False])
    return graph.add(lambda xp, x: getattr(xp, name)(x, axis=axis, keepdims=keepdims), node)


def matmul(graph, node):
    inner = node[0].shape[-1]
    other = graph.partner(lambda s: len(s) == 2 and s[0] == inner, (inner, graph.pick(SIZES)))
    return graph.add(lambda xp, a, b: a @ b, node, other)


def concat(graph, node):
    shape, axis = node[0].shape, graph.axis(node[0])
    other = graph.partner(lambda s: s == shape, shape)
    return graph.add(lambda xp, a, b: xp.concat([a, b], axis=axis), node, other)


def take(graph, node):
    axis = graph.axis(node[0])
    indices = graph.rng.integers(node[0].shape[axis], size=graph.pick(SIZES), dtype=np.int32)
    return graph.add(lambda xp, x: xp.take(x, xp.asarray(indices), axis=axis), node)


STEPS = [binary, reduce, permute, index, unary, where, reshape, expand, matmul, concat, take]


def grow(graph, steps):
    node = graph.nodes[0]
    for step in steps:
        if graph.rng.random() < 0.2:
            node = graph.pick(graph.nodes)
        node = step(graph, node) if node[0].ndim else expand(graph, node)
        note(f"{step.__name__} -> {node[0].shape}")
    return node


@pytest.mark.parametrize("dtype, results", [("float32", 1), ("float32", 3), ("int32", 2)])
@settings(
    max_examples=60,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate, Phase.shrink],
    suppress_health_check=[HealthCheck.too_slow],
)
@given(st.lists(st.sampled_from(STEPS), min_size=4, max_size=10), st.integers(0, 2**32))
def test_graph_equals_numpy(dtype, results, steps, seed):
    graph = Graph(np.random.default_rng(seed), dtype)
    wanted = [grow(graph, steps), *(graph.pick(graph.nodes) for _ in range(results - 1))]
    graph.nodes.clear()  # A tensor that is still held might be stored instead of fused.
    tw.eval(*(tensor for _, tensor in wanted))
    for array, tensor in wanted:
        np.testing.assert_array_equal(np.asarray(tensor), array.astype(dtype), strict=True)
