"""Tiny language models: their GGUF files, and their logits in float64."""

from dataclasses import dataclass, field

import gguf
import numpy as np

import tiny_vocabulary
from gguf_files import write_gguf

Format = gguf.GGMLQuantizationType
# Where the f16 scales lie in the blocks of formats that the gguf package cannot quantise to.
K_SCALES = {Format.Q4_K: (0, 1), Format.Q6_K: (104,)}


def encode(rng, values, kind):
    """The tensor as stored. K formats get random blocks of about the same size."""
    if kind not in K_SCALES:
        return gguf.quantize(values.astype(np.float32), kind)
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(0, 256, (values.size // elements, size), dtype=np.uint8)
    scales = blocks.view(np.float16)
    scales[:, K_SCALES[kind]] = 1
    scales[:, K_SCALES[kind]] = values.std() / gguf.dequantize(blocks, kind).std()
    return blocks.reshape(len(values), -1)


def interleave(rows, depth, turned):
    """Llama's rows of queries and keys, as GGUF has them: the two halves that turn alternate."""
    order = [*np.arange(turned).reshape(2, -1).T.flat, *range(turned, depth)]
    return rows.reshape(-1, depth, *rows.shape[1:])[:, order].reshape(rows.shape)


@dataclass
class Model:
    """`weights` holds the values that the stored tensors decode to, with halves not interleaved."""

    architecture: str = "llama"
    layers: int = 2
    width: int = 64
    hidden: int = 256
    heads: int = 4
    kv_heads: int = 2
    depth: int = 16
    turned: int = 16  # of the depth
    context: int = 64
    base: float = 10000.0
    stretch: float | None = None
    divisors: bool = False
    tied: bool = True
    formats: dict = field(default_factory=dict)  # of matrices by name; the rest are f16
    pre: str = "smollm"
    control: tuple = tiny_vocabulary.CHATML
    token_metadata: dict = field(default_factory=lambda: {"eos_token_id": 2})

    def __post_init__(self):
        self.tokenizer = tiny_vocabulary.train(self.pre, control=self.control)
        self.vocabulary = self.tokenizer.get_vocab_size()
        self.rng = np.random.default_rng(7)
        self.weights, self.stored = {}, {}
        self.metadata = self.hyperparameters()
        for name in ("token_embd",) if self.tied else ("token_embd", "output"):
            self.add_matrix(name, self.vocabulary, self.width)
        self.set("output_norm.weight", self.rng.uniform(0.5, 1.5, self.width))
        if self.divisors:
            self.set("rope_freqs.weight", np.geomspace(1, 8, self.turned // 2))
        for layer in range(self.layers):
            self.add_layer(f"blk.{layer}.")

    def hyperparameters(self):
        values = {
            "block_count": self.layers,
            "context_length": self.context,
            "embedding_length": self.width,
            "feed_forward_length": self.hidden,
            "attention.head_count": self.heads,
            "attention.head_count_kv": self.kv_heads,
            "attention.layer_norm_rms_epsilon": 1e-3,
            "rope.freq_base": self.base,
        }
        if self.depth * self.heads != self.width:
            values["attention.key_length"] = self.depth
        if self.turned != self.depth:
            values["rope.dimension_count"] = self.turned
        if self.stretch:
            values |= {"rope.scaling.type": "linear", "rope.scaling.factor": self.stretch}
        return {f"{self.architecture}.{key}": value for key, value in values.items()}

    def add_layer(self, prefix):
        queries, keys = self.heads * self.depth, self.kv_heads * self.depth
        for name in ("attn_norm", "ffn_norm"):
            self.set(f"{prefix}{name}.weight", self.rng.uniform(0.5, 1.5, self.width))
        for name, rows in (("attn_q", queries), ("attn_k", keys), ("attn_v", keys)):
            self.add_matrix(prefix + name, rows, self.width)
            if self.architecture == "qwen2":
                self.set(f"{prefix}{name}.bias", self.rng.normal(0, 0.5, rows))
        self.add_matrix(prefix + "attn_output", self.width, queries)
        self.add_matrix(prefix + "ffn_gate", self.hidden, self.width)
        self.add_matrix(prefix + "ffn_up", self.hidden, self.width)
        self.add_matrix(prefix + "ffn_down", self.width, self.hidden)

    def add_matrix(self, name, rows, columns):
        kind = self.formats.get(name, self.formats.get(name.split(".")[-1], "F16"))
        self.set(f"{name}.weight", self.rng.normal(0, columns**-0.5, (rows, columns)), Format[kind])

    def set(self, name, values, kind=Format.F32):
        data = encode(self.rng, values, kind)
        self.weights[name] = gguf.dequantize(data, kind).astype(np.float64)
        if name.split(".")[-2] in ("attn_q", "attn_k") and self.architecture == "llama":
            data = interleave(data, self.depth, self.turned)
        self.stored[name] = data, kind

    def describe(self, writer):
        for key, value in self.metadata.items():
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
        values = tiny_vocabulary.metadata(self.tokenizer, self.pre) | self.token_metadata
        tiny_vocabulary.add_metadata(writer, values)

    def write(self, path):
        return write_gguf(path, self.stored, describe=self.describe, architecture=self.architecture)

    def linear(self, name, x):
        return x @ self.weights[f"{name}.weight"].T + self.weights.get(f"{name}.bias", 0)

    def norm(self, name, x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-3) * self.weights[f"{name}.weight"]

    def rotate(self, x):
        frequencies = self.base ** (-np.arange(0, self.turned, 2) / self.turned)
        frequencies /= self.weights.get("rope_freqs.weight", 1) * (self.stretch or 1)
        real, imaginary, rest = np.split(x, [self.turned // 2, self.turned], axis=-1)
        turns = np.exp(1j * np.arange(len(x))[:, None, None] * frequencies)
        turned = (real + 1j * imaginary) * turns
        return np.concatenate([turned.real, turned.imag, rest], axis=-1)

    def attend(self, prefix, x, rounded):
        q, k, v = (
            self.linear(f"{prefix}attn_{name}", x).reshape(len(x), -1, self.depth) for name in "qkv"
        )
        cached = (rows.astype(np.float16).astype(np.float64) for rows in (self.rotate(k), v))
        k, v = (rows.repeat(self.heads // self.kv_heads, axis=1) for rows in cached)
        q = self.rotate(q)
        q[rounded] = q[rounded].astype(np.float16)
        scores = np.einsum("qhd,khd->hqk", q, k) / np.sqrt(self.depth)
        weights = np.tril(np.exp(scores))
        weights /= weights.sum(-1, keepdims=True)
        return np.einsum("hqk,khd->qhd", weights, v).reshape(len(x), -1)

    def logits(self, tokens, rounded=slice(0)):
        """The queries of the `rounded` positions are f16, as the cache is."""
        x = self.weights["token_embd.weight"][tokens]
        for prefix in (f"blk.{layer}." for layer in range(self.layers)):
            attended = self.attend(prefix, self.norm(prefix + "attn_norm", x), rounded)
            x = x + self.linear(prefix + "attn_output", attended)
            normed = self.norm(prefix + "ffn_norm", x)
            gate, up = (self.linear(prefix + name, normed) for name in ("ffn_gate", "ffn_up"))
            x = x + self.linear(prefix + "ffn_down", gate / (1 + np.exp(-gate)) * up)
        return self.linear("token_embd" if self.tied else "output", self.norm("output_norm", x))


def reciting(script, **options):
    """A model that follows each token of `script`, none of which repeats, with the next."""
    model = Model(layers=1, tied=False, **options)
    for name in ("blk.0.attn_output.weight", "blk.0.ffn_down.weight"):
        model.set(name, 0 * model.weights[name])
    output = 0 * model.weights["output.weight"]
    output[script[1:]] = model.weights["token_embd.weight"][script[:-1]]
    model.set("output.weight", output)
    return model
