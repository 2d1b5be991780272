"""A tiny model of each family: its folder, its GGUF file, and its logits in float64.

Each case says what it is three times over: as config.json does, as GGUF does, and in plain numbers.
"""

import json
from dataclasses import dataclass, field

import gguf
import ml_dtypes
import numpy as np
import safetensors.numpy

from command import PROBE, run
from gguf_files import write_gguf, write_split_gguf
from tiny_model import interleave

VOCABULARY, WIDTH, HIDDEN, HEADS, KV_HEADS, CONTEXT, EPSILON = 96, 64, 96, 4, 2, 64, 1e-4
TOKENS = np.random.default_rng(3).integers(0, VOCABULARY, 29)
# The cache rounds to f16, and on matrix units so does every operand.
TOLERANCE = 4e-3
GGUF_NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "lm_head": "output",
    "model.layers": "blk",
    "input_layernorm": "attn_norm",
    "self_attn.qkv_proj": "attn_qkv",
    "self_attn.o_proj": "attn_output",
    **{f"self_attn.{x}_proj": f"attn_{x}" for x in "qkv"},
    **{f"self_attn.{x}_norm": f"attn_{x}_norm" for x in "qk"},
    "mlp.gate_up_proj": "ffn_up",
    **{f"mlp.{x}_proj": f"ffn_{x}" for x in ("gate", "up", "down")},
    "pre_feedforward_layernorm": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
}


def powers(base, pairs=8):
    return base ** (-np.arange(pairs) / pairs)


def blended(frequencies, factor, shares):
    return frequencies * (np.clip(shares, 0, 1) * (1 / factor - 1) + 1)


@dataclass
class Case:
    model_type: str
    config: dict
    metadata: dict | None  # None if GGUF has no keys for it
    turns: list  # for each layer, its frequencies or None
    windows: tuple = (0, 0)
    amplitude: float = 1
    long_turns: np.ndarray | None = None  # for texts of over 16 tokens
    divisors: dict = field(default_factory=dict)
    depth: int = 16
    scale: float | None = None
    cap: float = 0
    tied: bool = False
    biased: tuple = ()


LLAMA3 = blended(powers(500), 8, (4 - 32 * powers(500) / 2 / np.pi) / 3)
YARN = blended(powers(100), 4, np.arange(8) / 2)
SHORT, LONG = np.linspace(1, 1.5, 6), np.linspace(1, 9, 6)
ORIGINAL = "original_max_position_embeddings"
SLIDING, FULL = "sliding_attention", "full_attention"
CASES = {
    "llama 3": Case(
        "llama",
        {
            "rope_theta": 500,
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                ORIGINAL: 32,
            },
            "attention_bias": True,
            "mlp_bias": True,
        },
        {"rope.freq_base": 500.0},
        [LLAMA3] * 2,
        divisors={"rope_freqs": powers(500) / LLAMA3},
        biased=("q", "k", "v", "o", "gate", "up", "down"),
    ),
    "mistral": Case(
        "mistral",
        {"sliding_window": 7, "rope_scaling": {"type": "linear", "factor": 2.0}, "head_dim": 32},
        {"attention.sliding_window": 7, "rope.scale_linear": 2.0},
        [powers(1e4, 16) / 2] * 2,
        (7, 7),
        depth=32,
    ),
    "qwen2": Case(
        "qwen2",
        {
            "use_sliding_window": True,
            "sliding_window": 9,
            "max_window_layers": 1,
            "rope_parameters": {
                "rope_type": "yarn",
                "rope_theta": 100,
                "factor": 4.0,
                ORIGINAL: 16,
            },
        },
        {
            "attention.sliding_window": 9,
            "attention.sliding_window_pattern": [False, True],
            "rope.freq_base": 100.0,
            "rope.scaling.type": "yarn",
            "rope.scaling.factor": 4.0,
            "rope.scaling.original_context_length": 16,
        },
        [YARN] * 2,
        (0, 9),
        amplitude=1 + 0.1 * np.log(4),
        biased=("q", "k", "v"),
    ),
    "qwen3": Case(
        "qwen3",
        {"head_dim": 32, "tie_word_embeddings": True, "sliding_window": 4, "rope_scaling": None},
        {},
        [powers(1e4, 16)] * 2,
        depth=32,
        tied=True,
    ),
    "smollm3": Case(
        "smollm3",
        {},
        {"rope.freq_base": 2e6},
        [powers(2e6)] * 3 + [None],
        (0,) * 4,
        tied=True,
    ),
    "smollm3 with a window": Case(
        "smollm3",
        {"no_rope_layers": [0, 1], "use_sliding_window": True, "sliding_window": 5},
        None,
        [None, powers(2e6)],
        (5, 0),
        tied=True,
    ),
    "gemma3": Case(
        "gemma3_text",
        {
            "head_dim": 16,
            "query_pre_attn_scalar": 16,
            "sliding_window": 6,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
        {
            "attention.sliding_window": 6,
            "rope.freq_base": 1e6,
            "rope.scaling.type": "linear",
            "rope.scaling.factor": 8.0,
        },
        [powers(1e4)] * 5 + [powers(1e6) / 8],
        (6,) * 5 + (0,),
        tied=True,
    ),
    "gemma3 in the new form": Case(
        "gemma3_text",
        {
            "head_dim": 16,
            "query_pre_attn_scalar": 25,
            "final_logit_softcapping": 3.0,
            "sliding_window": 6,
            "layer_types": [SLIDING, FULL],
            "rope_parameters": {
                SLIDING: {"rope_type": "default", "rope_theta": 50},
                FULL: {"rope_type": "linear", "rope_theta": 900, "factor": 2.0},
            },
        },
        {
            "attention.scale": 0.2,
            "final_logit_softcapping": 3.0,
            "attention.sliding_window": 6,
            "attention.sliding_window_pattern": 2,
            "rope.freq_base": 900.0,
            "rope.freq_base_swa": 50.0,
            "rope.scaling.factor": 2.0,
        },
        [powers(50), powers(900) / 2],
        (6, 0),
        scale=0.2,
        cap=3,
        tied=True,
    ),
    "phi3": Case(
        "phi3",
        {
            "sliding_window": 11,
            "partial_rotary_factor": 0.75,
            ORIGINAL: 16,
            "rope_scaling": {"type": "longrope", "short_factor": [*SHORT], "long_factor": [*LONG]},
        },
        {
            "attention.sliding_window": 11,
            "rope.dimension_count": 12,
            "rope.scaling.original_context_length": 16,
            "rope.scaling.attn_factor": 1.5**0.5,
        },
        [powers(1e4, 6) / SHORT] * 2,
        (11, 11),
        amplitude=1.5**0.5,
        long_turns=powers(1e4, 6) / LONG,
        divisors={"rope_factors_short": SHORT, "rope_factors_long": LONG},
    ),
}


class Family:
    """`weights` has transformers' names, and values that every float dtype holds."""

    def __init__(self, name):
        case = self.case = CASES[name]
        self.is_gemma, self.layers = case.model_type == "gemma3_text", len(case.turns)
        self.architecture = {"mistral": "llama", "gemma3_text": "gemma3"}.get(
            case.model_type, case.model_type
        )
        self.config = {
            "model_type": case.model_type,
            "vocab_size": VOCABULARY,
            "hidden_size": WIDTH,
            "intermediate_size": HIDDEN,
            "num_hidden_layers": self.layers,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KV_HEADS,
            "max_position_embeddings": CONTEXT,
            "rms_norm_eps": EPSILON,
            **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0),
            **case.config,
        }
        self.metadata = {
            "block_count": self.layers,
            "vocab_size": VOCABULARY,
            "context_length": CONTEXT,
            "embedding_length": WIDTH,
            "feed_forward_length": HIDDEN,
            "attention.head_count": HEADS,
            "attention.head_count_kv": KV_HEADS,
            "attention.key_length": case.depth,
            "attention.value_length": case.depth,
            "attention.layer_norm_rms_epsilon": EPSILON,
            **(case.metadata or {}),
        }
        self.rng, self.weights = np.random.default_rng(11), {}
        for name in ("model.embed_tokens",) if case.tied else ("model.embed_tokens", "lm_head"):
            self.add(f"{name}.weight", 0, WIDTH**-0.5, VOCABULARY, WIDTH)
        self.add_norm("model.norm", WIDTH)
        for layer in range(self.layers):
            self.add_layer(f"model.layers.{layer}.")

    def add(self, name, mean, deviation, *shape):
        self.weights[name] = np.round(self.rng.normal(mean, deviation, shape) * 128) / 128

    def add_norm(self, name, size):
        self.add(f"{name}.weight", 0 if self.is_gemma else 1, 0.2, size)

    def add_layer(self, prefix):
        queries, keys = HEADS * self.case.depth, KV_HEADS * self.case.depth
        attention = {"q": (queries, WIDTH), "k": (keys, WIDTH), "v": (keys, WIDTH)}
        mlp = {"gate": (HIDDEN, WIDTH), "up": (HIDDEN, WIDTH)}
        if self.architecture == "phi3":
            attention, mlp = {"qkv": (queries + 2 * keys, WIDTH)}, {"gate_up": (2 * HIDDEN, WIDTH)}
        attention["o"], mlp["down"] = (WIDTH, queries), (WIDTH, HIDDEN)
        for block, shapes in (("self_attn", attention), ("mlp", mlp)):
            for name, (rows, columns) in shapes.items():
                self.add(f"{prefix}{block}.{name}_proj.weight", 0, columns**-0.5, rows, columns)
                if name in self.case.biased:
                    self.add(f"{prefix}{block}.{name}_proj.bias", 0, 0.2, rows)
        norms = ["input", "post_attention"] + [
            "pre_feedforward",
            "post_feedforward",
        ] * self.is_gemma
        for name in norms:
            self.add_norm(f"{prefix}{name}_layernorm", WIDTH)
        for name in "qk" if self.architecture in ("qwen3", "gemma3") else "":
            self.add_norm(f"{prefix}self_attn.{name}_norm", self.case.depth)

    # ---- Files. Each method gives llm_probe's arguments. ----

    def write_folder(self, folder, dtype="bfloat16", shards=1):
        """Tensors are dealt out in turn, so that a layer's lie in several shards."""
        (folder / "config.json").write_text(json.dumps(self.config))
        kind = ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype
        tensors = [(name, values.astype(kind)) for name, values in self.weights.items()]
        paths = [folder / f"model{f'-{i}' * (shards > 1)}.safetensors" for i in range(shards)]
        for i, path in enumerate(paths):
            safetensors.numpy.save_file(dict(tensors[i::shards]), path, {"format": "pt"})
        return [",".join(map(str, paths)), "--config", folder / "config.json"]

    def gguf_tensors(self, formats):
        tensors = {f"{name}.weight": values for name, values in self.case.divisors.items()}
        after_attention = "post_attention_norm" if self.is_gemma else "ffn_norm"
        for name, values in self.weights.items():
            for old, new in (GGUF_NAMES | {"post_attention_layernorm": after_attention}).items():
                name = name.replace(old, new)
            is_turned = name.split(".")[-2] in ("attn_q", "attn_k")
            if is_turned and self.architecture in ("llama", "smollm3"):
                values = interleave(values, self.case.depth, self.case.depth)
            tensors[name] = values + (self.is_gemma and "norm" in name)
        for name, values in sorted(tensors.items()):
            usual = "F32" if values.ndim == 1 else "F16"
            kind = gguf.GGMLQuantizationType[formats.get(name.split(".", 2)[-1], usual)]
            yield name, (gguf.quantize(values.astype(np.float32), kind), kind)

    def write_gguf(self, folder, formats=None, most=0):
        def describe(writer):
            writer.add_tokenizer_model("no_vocab")
            for key, value in self.metadata.items():
                kind = gguf.GGUFValueType.get_type(value)
                kind = gguf.GGUFValueType.UINT32 if type(value) is int else kind
                writer.add_key_value(f"{self.architecture}.{key}", value, kind)

        path, tensors = folder / "m.gguf", dict(self.gguf_tensors(formats or {}))
        if most:
            return write_split_gguf(path, tensors, most, describe, self.architecture)[-1:]
        return [write_gguf(path, tensors, describe=describe, architecture=self.architecture)]

    # ---- The reference ----

    def linear(self, name, x):
        return x @ self.weights[f"{name}_proj.weight"].T + self.weights.get(f"{name}_proj.bias", 0)

    def norm(self, name, x):
        if f"{name}.weight" not in self.weights:
            return x
        weight = self.weights[f"{name}.weight"] + self.is_gemma
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weight

    def project(self, block, names, sizes, x):
        if self.architecture != "phi3":
            return [self.linear(block + name, x) for name in names]
        joint = "qkv" if len(names) == 3 else "gate_up"
        return np.split(self.linear(block + joint, x), np.cumsum(sizes), -1)

    def turn(self, layer, x):
        is_long = self.case.long_turns is not None and len(x) > 16
        frequencies = self.case.long_turns if is_long else self.case.turns[layer]
        if frequencies is None:
            return x
        real, imaginary, rest = np.split(x, [len(frequencies), 2 * len(frequencies)], -1)
        turns = self.case.amplitude * np.exp(1j * np.arange(len(x))[:, None, None] * frequencies)
        turned = (real + 1j * imaginary) * turns
        return np.concatenate([turned.real, turned.imag, rest], -1)

    def attend(self, layer, x):
        block, depth, count = f"model.layers.{layer}.self_attn.", self.case.depth, len(x)
        qkv = self.project(block, "qkv", [HEADS * depth, KV_HEADS * depth], x)
        q, k, v = (rows.reshape(count, -1, depth) for rows in qkv)
        q, k = (
            self.turn(layer, self.norm(block + n, y)) for n, y in (("q_norm", q), ("k_norm", k))
        )
        k, v = (rows.repeat(HEADS // KV_HEADS, 1) for rows in (k, v))
        scores = np.einsum("qhd,khd->hqk", q, k) * (self.case.scale or depth**-0.5)
        weights = np.triu(np.tril(np.exp(scores)), 1 - (self.case.windows[layer] or count))
        heads = np.einsum("hqk,khd->qhd", weights / weights.sum(-1, keepdims=True), v)
        return self.linear(block + "o", heads.reshape(count, -1))

    def feed_forward(self, block, x):
        gate, up = self.project(block, ("gate", "up"), [HIDDEN], x)
        inner = (2 / np.pi) ** 0.5 * (gate + 0.044715 * gate**3) if self.is_gemma else gate / 2
        return self.linear(block + "down", gate * (1 + np.tanh(inner)) / 2 * up)

    def logits(self, tokens):
        embedding = self.weights["model.embed_tokens.weight"]
        x = embedding[tokens] * (WIDTH**0.5 if self.is_gemma else 1)
        after, before = ("post_attention", "pre_feedforward")
        if not self.is_gemma:
            after, before = "no", after
        for layer in range(self.layers):
            norm = f"model.layers.{layer}.{{}}_layernorm".format
            x = x + self.norm(norm(after), self.attend(layer, self.norm(norm("input"), x)))
            y = self.feed_forward(f"model.layers.{layer}.mlp.", self.norm(norm(before), x))
            x = x + self.norm(norm("post_feedforward"), y)
        logits = self.norm("model.norm", x) @ self.weights.get("lm_head.weight", embedding).T
        return self.case.cap * np.tanh(logits / self.case.cap) if self.case.cap else logits


def stepwise(logits, prefill):
    """What a prefill and then steps give. To LongRoPE, a row depends on the length so far."""
    steps = [logits(TOKENS[: count + 1])[-1:] for count in range(prefill, len(TOKENS))]
    return np.concatenate([logits(TOKENS[:prefill]), *steps])


def probed(folder, files, *options, code=0):
    """The logits of TOKENS, or the message of a failure."""
    np.save(folder / "tokens.npy", TOKENS)
    line = ["logits", files[0], "tokens.npy", "out.npy", *files[1:], *options]
    done = run(*map(str, line), program=PROBE, cwd=folder, code=code)
    return done.stderr if code else np.load(folder / "out.npy")


def worst_error(logits, expected):
    assert logits.shape == expected.shape
    return (np.linalg.norm(logits - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()
