"""Writes each fuzz target's first inputs to FOLDER/NAME/, and its words to FOLDER/NAME.dict."""

import json
import math
import random
import re
import runpy
import struct
import sys
from pathlib import Path

from onnx_seeds import onnx_seeds
from tokenizer_seeds import tokenizer_json_seeds

ROOT = Path(__file__).resolve().parents[2]
DATA = bytes(range(251)) * 2


def npy_seeds():
    for i, kind in enumerate(["<f4", ">f8", "<f2", "<i8", ">u8", "|b1", "|i1", ">i2", "<c8"]):
        shape = [(2, 3), (), (0, 4), (1, 2, 1, 2, 1, 2, 1, 2), (5,)][i % 5]
        header = repr({"descr": kind, "fortran_order": i % 2 == 1, "shape": shape}).encode()
        yield header + b"\0" + DATA[:128]
        version = i % 3 + 1
        length = len(header).to_bytes(2 if version == 1 else 4, "little")
        yield b"\x93NUMPY" + bytes([version, 0]) + length + header + DATA[:128]
    yield b"{'descr': [('a', '<i4', (2,))], 'fortran_order': False, 'shape': (1L,), } \n\0" + DATA


def safetensors_seeds():
    kinds = {"F32": 4, "F16": 2, "BF16": 2, "F64": 8, "I64": 8, "BOOL": 1, "U16": 2, "F8_E4M3": 1}
    for i, (kind, width) in enumerate(kinds.items()):
        end = 6 * width
        header = {
            "w\n\U0001f600é": {"dtype": kind, "shape": [2, 3], "data_offsets": [0, end]},
            "b": {"dtype": "U8", "shape": [], "data_offsets": [end, end + 1]},
            "": {"shape": [0, 7], "dtype": "I32", "data_offsets": [0, 0], "x": [{"y": -1e-9}]},
            "__metadata__": {"format": "pt", 'a"b': "\\/\t"} if i % 4 else None,
        }
        text = json.dumps(header, ensure_ascii=i % 2 == 0).encode()
        yield text + b"\0" + DATA[: end + 1]
        yield struct.pack("<Q", len(text)) + text + DATA[: end + 1]


def string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def typed(value):
    """GGUF's number for the value's type, and its bytes. A tuple is both already."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, list):
        items = [typed(item) for item in value]
        return 9, struct.pack("<IQ", items[0][0], len(items)) + b"".join(b for _, b in items)
    if isinstance(value, str):
        return 8, string(value)
    number, code = {bool: (7, "<?"), int: (4, "<I"), float: (6, "<f")}[type(value)]
    return number, struct.pack(code, value)


def gguf(metadata, tensors=()):
    out = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        number, payload = typed(value)
        out += string(key) + struct.pack("<I", number) + payload
    for name, shape, kind, *offset in tensors:
        out += string(name) + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape, kind, sum(offset)
        )
    return out + bytes(-len(out) % metadata.get("general.alignment", 32))


def gguf_seeds():
    for kind in (0, 1, 2, 3, 6, 7, 8, 10, 11, 12, 13, 14, 19, 24, 27, 28, 30, 99):
        shape = (256, 1) if 2 <= kind < 24 else (4, 2)
        yield gguf({"general.alignment": 8}, [("w", shape, kind), ("s", (), 0)]) + DATA
    yield gguf({"s": "x", "f": 0.5, "b": True, "l": ["a", ""], "n": [[1, 2], [[0.5]], ["c"]]})
    yield gguf({str(number): [(number, DATA[200:208])] for number in (10, 11, 12)})
    yield from (b"version https://git-lfs", b"\xef\xbb\xbf\n<!DOCTYPE html>", b"PK\3\4" + DATA[:9])


def tokenizer_seeds():
    plain = [*"aest1'ĠĊÃ©!", "Ġa", "st", "est", "aa", "aaaa", "Ã©", "11", "ĠĠ", "'s", "no way"]
    special = {"<|im_end|>": 3, "<|im": 4, "<s>": 3, "[PAD]": 5}
    metadata = {
        "model": "gpt2",
        "tokens": [*plain, *special],
        "token_type": [1] * len(plain) + list(special.values()),
        "merges": ["Ġ a", "s t", "e st", "a a", "aa aa", "Ã ©", "1 1", "Ġ Ġ", "' s"],
        "bos_token_id": len(plain) + 2,
        "eos_token_id": len(plain),
    }
    text = "<s>a test's  aaaaa\r\n\n 11111 é!! WE'LL 日本\u00a0\u0663 <|im<|im_end|> ".encode()
    for pre in ("gpt-2", "smollm", "llama-bpe", "qwen2"):
        chosen = {**metadata, "pre": pre, **({"add_bos_token": True} if pre == "qwen2" else {})}
        header = gguf({f"tokenizer.ggml.{key}": value for key, value in chosen.items()})
        yield header + text * 6 + b"\xf0\x9f"
    for model in ("llama", "t5", "bert"):
        chosen = {**metadata, "model": model, "scores": [-1.0] * len(metadata["tokens"])}
        yield gguf({f"tokenizer.ggml.{key}": value for key, value in chosen.items()}) + text
    yield from (files + b"\0" + text for files in tokenizer_json_seeds())


def safetensors_of(shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        size = 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [end, end := end + size]}
    text = json.dumps(header, separators=(",", ":")).encode()
    return struct.pack("<Q", len(text)) + text + (DATA * 2)[:end]


def model_seeds():
    """GGUF files, and config.json before a NUL and a safetensors file."""
    sizes = {"block_count": 1, "embedding_length": 4, "feed_forward_length": 4, "context_length": 9}
    sizes |= {"attention.head_count": 1, "attention.layer_norm_rms_epsilon": 0.5}
    scaling = {"rope.scaling.type": "yarn", "rope.scaling.factor": 2.0, "rope.dimension_count": 2}
    window = {"attention.sliding_window": 2, "attention.sliding_window_pattern": [True]}
    names = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    shapes = {"token_embd": (4, 4), "output_norm": (4,), "blk.0.attn_norm": (4,)}
    shapes |= {"blk.0.ffn_norm": (4,), **{f"blk.0.{name}": (4, 4) for name in names}}
    tensors = [
        (f"{name}.weight", shape, 1, 32 * i) for i, (name, shape) in enumerate(shapes.items())
    ]
    for name, more in (("llama", scaling), ("smollm3", window)):
        keys = {f"{name}.{key}": value for key, value in (sizes | more).items()}
        yield gguf({"general.architecture": name, **keys}, tensors) + DATA

    config = {"num_hidden_layers": 1, "hidden_size": 4, "intermediate_size": 4}
    config |= {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 4}
    layer = {"self_attn.qkv_proj": (12, 4), "self_attn.o_proj": (4, 4), "mlp.down_proj": (4, 4)}
    layer |= {"mlp.gate_up_proj": (8, 4), "input_layernorm": (4,), "post_attention_layernorm": (4,)}
    gemma = ["self_attn.q_norm", "self_attn.k_norm"]
    gemma += ["pre_feedforward_layernorm", "post_feedforward_layernorm"]
    longrope = {"type": "longrope", "short_factor": [1, 2], "long_factor": [3, 4.5]}
    phi3 = {"model_type": "phi3", "original_max_position_embeddings": 2, "rope_scaling": longrope}
    text = {"layer_types": ["sliding_attention"], "sliding_window": 2, "rope_parameters": None}
    text |= {"rope_scaling": {"rope_type": "linear", "factor": 8}}
    for keys, norms in (
        (config | phi3, []),
        ({"model_type": "gemma3", "text_config": config | text}, gemma),
    ):
        shapes = {"embed_tokens": (4, 4), "lm_head": (4, 4), "norm": (4,)}
        shapes |= {
            f"layers.0.{name}": x for name, x in (layer | dict.fromkeys(norms, (4,))).items()
        }
        weights = safetensors_of({f"{name}.weight": shape for name, shape in shapes.items()})
        yield json.dumps(keys).encode() + b"\0" + weights


def tuning_seeds():
    variant = (ROOT / "src/wgsl/variant.h").read_text().split("twi_variant {")[1].split("}")[0]
    fields = sum(names.count(",") + 1 for names in re.findall(r"uint16_t ([^;]*);", variant))
    rest = "\t1500\t3000\t" + "9" * 29 + "\t0\t4294967295" + "\t64" * fields
    lines = f"matmul f32 m8\ttile 8\tbest{rest}\nmap\tx\tnaive{rest}\r\nmap\ty\ttiled{rest}\n"
    yield lines.encode()
    for device in ("fuzz", "another"):
        section = f"tenweft-tuning 1\t{device}\n{lines}".encode()
        checksum = 0xCBF29CE484222325
        for byte in section.replace(b"\r", b""):
            checksum = (checksum ^ byte) * 0x100000001B3 % 2**64
        yield section + b"end\t%016x\n\n" % checksum


EXPRESSIONS = """\
silu(x @ h) * -2.5e-1 + i ** 2 // 3 % 2
(~i << 2 >> 1 ^ 5 | 9 & i) + +(x <= 1) * (x != nan)
x[1:, ::-2][..., None, 0] + x[i[0], -1] + x[:, [0, 2]].sum()
x.sum(axis=(0, 1), keepdims=True) / var(x, 0, ddof=1) - h.T.std()
softmax(x, axis=0).argmax(-1) + log_softmax(h).argmin() + b.any() + all(z)
x.reshape(2, -1, 3).transpose(2, 0, 1).swapaxes(0, 1).mT.flatten()
concat([x, z, h.T], axis=0).prod(1).max() + stack((i, i), 2).min()
pad(x, ((1, 2), (0, 3)), 7).mean(0) + pad(i, 1).squeeze().size
take(x, i, axis=1).shape[0] + gather(x, i, 1) + scatter_add(x, i, i * 1.0, 1)
where(b, x, inf).astype('bfloat16').clip(0, max=pi) + leaky_relu(x, 0.2).ndim
zeros((2, 0), int32).sum() + ones(3, dtype=uint8) + full([3], 2, x.dtype)
arange(1, 40, 3)[2:9:2] + arange(0.5, 4.5) + array([[1, 2, 3, 4]], "u32")
dequantize(q[1:]) @ ones((32, 5)) + (ones((2, 32)) @ q.T).sum() + q[0, 3]
broadcast_to(expand_dims(i, 0), (2, 3, 4)) @ h + 2147483647 * 1e30 - 2 ** 40
ones((70, 33)) @ arange(33 * 9.0).reshape(33, 9)
ones((2 ** 28, 2 ** 28))[2 ** 27 :: 9007199254740992, -4294967296:5]
"""


# Mutated bytes seldom parse, so more seeds come from a grammar that is rich in extreme numbers.
GRAMMAR = {
    "T": """x h i b z q x i ones(S,D) full(S,F,D) arange(N) arange(F,F,F,D) array([F,N],D) (T+F)
        (T*T) (T@T) (T//N) (T%T) (T**N) (T<<N) (T<T) (~T) T.T T[I] T[I,I] T[...,I] T[I][I] T[T]
        T.reshape(-1,N) T.reshape(S) broadcast_to(T,S) T.astype(D) T.sum(A) T.max(A,True) T.prod()
        T.argmin(A) T.var(A,ddof=F) softmax(T,A) pad(T,S,F) concat([T,T],A) stack([T,T],A)
        take(T,T,A) gather(T,T,A) scatter_add(T,T,T,A) where(T,T,F) clip(T,F,F) T.flatten()
        expand_dims(T,A) swapaxes(T,A,A) dequantize(T) take(T,[N,N])""",
    "I": "N N: :N ::N N:N:N N::N : None [N]",
    "S": "N (N,N) (N,N) (N,N,N) (0,N) (N,1,4) ()",
    "N": "0 1 1 2 3 4 -1 -2 32 2**24 (2**31-1) 2**31 (-2**31) 2**32 2**47 2**48 2**53 (-2**53)",
    "F": "N N 0.5 1e-320 1e19 1e300 -1e39 inf nan True",
    "A": "0 0 1 -1 -1 N",
    "D": "f32 f16 bf16 i32 u32 u8 bool",
}


def expand(rng, symbol, depth):
    choices = GRAMMAR[symbol].split()
    if depth == 0:
        choices = [choice for choice in choices if "T" not in choice.replace("True", "")]

    def inner(match):
        return expand(rng, match[0], max(depth - 1, 0))

    return re.sub(r"(?<!\w)(?<!T\.)[TISNFAD]\b", inner, rng.choice(choices))


def expression_seeds():
    rng = random.Random(0)
    yield from EXPRESSIONS.encode().splitlines()
    yield b"-(" * 50 + b"x" + b")" * 50
    yield from (expand(rng, "T", 1 + i % 4).encode() for i in range(500))


def json_seeds():
    yield rb'{"a": [1, -0.5e-3, 1.7976931348623157e308, true, null], "\u00e9\ud83d\ude00\n": {}}'
    yield '[["é日", 0.30000000000000004, 9007199254740993], false, "\\"\\\\"]'.encode()
    yield b"[" * 32 + b"5e-324" + b"]" * 32


def model_files_seeds():
    yield from gguf_seeds()
    yield b'{"metadata": {"size": 1}, "weight_map": {"a": "m-1.st", "b": "m-2.st", "c": "m-1.st"}}'
    yield b'\xef\xbb\xbf{"weight_map": {"a": "\\u002e./b"}}'
    yield b'{"do_sample": true, "temperature": 0.6, "top_k": 20, "top_p": 0.95, "min_p": null}'


def chat_seeds():
    templates = runpy.run_path(str(ROOT / "tests/python/chat_templates.py"))["TEMPLATES"]
    yield from (template.encode() for _, template in templates)
    listed = [{"name": "default", "template": templates[0][1]}]
    yield json.dumps({"chat_template": listed, "eos_token_id": [0, 1]}).encode()
    yield b" <think>\nA < b </thin \n</think>\n\n Yes <think>"


# Each target's seeds, and the sources whose strings are worth trying in its input.
TARGETS = {
    "npy": (npy_seeds, ["src/io/formats/npy.c"]),
    "safetensors": (safetensors_seeds, ["src/io/formats/safetensors.c", "src/base/json/reader.c"]),
    "gguf": (gguf_seeds, ["src/io/formats/gguf.c"]),
    "json": (json_seeds, ["src/base/json/reader.c"]),
    "tokenizer": (tokenizer_seeds, ["llm/tokenizer/load/*.c"]),
    "model": (model_seeds, ["llm/models/config/*.c", "llm/models/tensors.c"]),
    "model_files": (model_files_seeds, ["llm/load/*.c"]),
    "chat": (chat_seeds, ["llm/chat/template/*.c", "llm/chat/files.c", "llm/chat/splitter.c"]),
    "tuning": (tuning_seeds, ["src/gpu/tuner/tuning.h"]),
    "expression": (expression_seeds, ["cli/expr/*.c", "src/graph/op_table.h"]),
    "onnx": (onnx_seeds, ["onnx/ops/*/*.c"]),
}
EDGES = [str(2**bits + step) for bits in (16, 31, 32, 53, 56, 63, 64) for step in (-1, 0)]


def words(patterns):
    text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    found = re.findall(r'"([\w.<>|*/=-]{2,30})"|\(\w+, (\w+), \d', text)
    return sorted({quoted or op for quoted, op in found} | set(EDGES))


def main(folder):
    for name, (seeds, sources) in TARGETS.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / name / f"{number:04}").write_bytes(seed)
        (folder / f"{name}.dict").write_text("".join(f'"{word}"\n' for word in words(sources)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
