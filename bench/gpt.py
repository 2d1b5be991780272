"""GPT-2, written once for tenweft and PyTorch, with weights and batches that both can take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tenweft as tw

Weights = dict[str, Any]


@dataclass(frozen=True)
class Config:
    layers: int = 12
    width: int = 768
    heads: int = 12
    vocabulary: int = 50257
    length: int = 1024
    batch: int = 8


def draw_weights(config: Config, seed: int = 0) -> dict[str, NDArray[np.float32]]:
    generator, width = np.random.default_rng(seed), config.width

    def matrix(rows: int, columns: int) -> NDArray[np.float32]:
        """Uniform numbers with a deviation of 0.02: they are much quicker to draw than normal."""
        values = generator.random((rows, columns), dtype=np.float32)
        values -= 0.5
        values *= 0.02 * 12**0.5
        return values

    weights = {"tokens": matrix(config.vocabulary, width), "places": matrix(config.length, width)}
    norms = ["norm"]
    for layer in range(config.layers):
        norms += [f"{layer}.norm1", f"{layer}.norm2"]
        for name, rows, columns in (("qkv", 3, 1), ("out", 1, 1), ("up", 4, 1), ("down", 1, 4)):
            weights[f"{layer}.{name}.weight"] = matrix(rows * width, columns * width)
            weights[f"{layer}.{name}.bias"] = np.zeros(rows * width, np.float32)
    for name in norms:
        weights[f"{name}.weight"] = np.ones(width, np.float32)
        weights[f"{name}.bias"] = np.zeros(width, np.float32)
    return weights


def draw_batches(config: Config, count: int, seed: int = 0) -> NDArray[np.int32]:
    """[count, batch, length + 1] tokens that can be learnt: each has four likely successors."""
    generator = np.random.default_rng(seed)
    successors = generator.integers(config.vocabulary, size=(config.vocabulary, 4))
    tokens = generator.integers(config.vocabulary, size=(count, config.batch, config.length + 1))
    for place in range(config.length):
        choices = generator.integers(4, size=tokens.shape[:2])
        tokens[..., place + 1] = successors[tokens[..., place], choices]
    return tokens.astype(np.int32)


@dataclass(frozen=True)
class Model:
    """`xp` is the library, and `nn` its functional layers. `wrap` is applied to each block."""

    config: Config
    xp: Any = tw
    nn: Any = tw.nn
    wrap: Callable[[Callable[..., Any]], Callable[..., Any]] = lambda block: block

    def linear(self, w: Weights, name: str, x: Any) -> Any:
        return self.nn.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(self, w: Weights, name: str, x: Any) -> Any:
        return self.nn.layer_norm(x, (x.shape[-1],), w[f"{name}.weight"], w[f"{name}.bias"])

    def attend(self, qkv: Any) -> Any:
        xp, (batch, length, _) = self.xp, qkv.shape
        split = xp.split(qkv, 3, axis=2) if xp is tw else qkv.chunk(3, 2)
        heads = (xp.reshape(x, (batch, length, self.config.heads, -1)) for x in split)
        q, k, v = (xp.moveaxis(x, 1, 2) for x in heads)
        y = self.nn.scaled_dot_product_attention(q, k, v, is_causal=True)
        return xp.reshape(xp.moveaxis(y, 1, 2), (batch, length, -1))

    def block(self, w: Weights, layer: int, x: Any) -> Any:
        qkv = self.linear(w, f"{layer}.qkv", self.norm(w, f"{layer}.norm1", x))
        x = x + self.linear(w, f"{layer}.out", self.attend(qkv))
        hidden = self.linear(w, f"{layer}.up", self.norm(w, f"{layer}.norm2", x))
        return x + self.linear(w, f"{layer}.down", self.nn.gelu(hidden, approximate="tanh"))

    def loss(self, w: Weights, tokens: Any) -> Any:
        inputs, labels = tokens[:, :-1], tokens[:, 1:]
        x = self.nn.embedding(inputs, w["tokens"]) + w["places"][: inputs.shape[1]]
        for layer in range(self.config.layers):
            x = self.wrap(partial(self.block, w, layer))(x)
        logits = self.nn.linear(self.norm(w, "norm", x), w["tokens"])
        rows = self.xp.reshape(logits, (-1, self.config.vocabulary))
        return self.nn.cross_entropy(rows, self.xp.reshape(labels, (-1,)))
