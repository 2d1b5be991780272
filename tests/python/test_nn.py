"""tenweft.nn, against the formulas that torch.nn.functional documents."""

import math

import numpy as np
import pytest

import tenweft as tw
from tenweft import nn

X = np.arange(-5, 7).reshape(3, 4) / 4
SOFTMAX = np.exp(X) / np.exp(X).sum(axis=0)
CASES = {
    "relu": (nn.relu, np.maximum(X, 0)),
    "leaky_relu": (nn.leaky_relu, np.where(X < 0, X * 0.01, X)),
    "silu": (nn.silu, X / (1 + np.exp(-X))),
    "sigmoid": (nn.sigmoid, 1 / (1 + np.exp(-X))),
    "tanh": (nn.tanh, np.tanh(X)),
    "gelu": (nn.gelu, X / 2 * (1 + np.vectorize(math.erf)(X / math.sqrt(2)))),
    "gelu_tanh": (
        lambda x: nn.gelu(x, "tanh"),
        X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))),
    ),
    "softplus": (lambda x: nn.softplus(x, 2, 1), np.where(X > 0.5, X, np.log1p(np.exp(2 * X)) / 2)),
    "softmax": (lambda x: nn.softmax(x, 0), SOFTMAX),
    "log_softmax": (lambda x: nn.log_softmax(x, 0), np.log(SOFTMAX)),
    "linear": (lambda x: nn.linear(x, x[:2], x[0, :2]), X @ X[:2].T + X[0, :2]),
    "embedding": (lambda x: nn.embedding(tw.asarray([[2, 0]]), x), X[np.array([[2, 0]])]),
    "pad": (
        lambda x: nn.pad(x, (1, 2, 0, 3), value=7),
        np.pad(X, [(0, 3), (1, 2)], constant_values=7),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_formula(name):
    function, expected = CASES[name]
    np.testing.assert_allclose(np.asarray(function(tw.asarray(X))), expected, rtol=3e-6)


def test_inplace_rebinds_the_input():
    x = tw.asarray([-1.0, 2.0])
    assert nn.relu(x, inplace=True) is x
    assert x.tolist() == [0, 2]
