"""Small files of tokenizer.json, each with a NUL and a tokenizer_config.json after it."""

import base64
import json
import struct


def part(kind, **more):
    return {"type": kind, **more}


def tokenizer_json_seeds():
    names = ["<s>", "[UNK]", "a", "s", "t", "st", "##t", "▁", "Ġ", "<0xC3>", "<0xA9>", "aa"]
    vocab = {name: index for index, name in enumerate(names)}
    units = [96 << 10, 3 << 10 | 1 << 8 | ord("a"), 1 << 31]  # "a" is a key
    charsmap = base64.b64encode(struct.pack("<4I", 12, *units) + b"st\0").decode()
    pattern = r"(?i:'s|t)|[^\r\n\p{L}]?\p{L}++|\d{1,3}|\s+(?!\S)|([a-c\x41]|e){2,}$"
    text = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A"}}]
    pair = [*text, {"Sequence": {"id": "B", "type_id": 1}}]
    files = [
        {
            "model": {"vocab": vocab, "merges": ["s t", ["a", "a"]], "byte_fallback": True},
            "pre_tokenizer": part(
                "Sequence",
                pretokenizers=[part("Split", pattern={"Regex": pattern}), part("ByteLevel")],
            ),
            "decoder": part("Sequence", decoders=[part("ByteFallback"), part("ByteLevel")]),
            "post_processor": part(
                "TemplateProcessing", single=text, pair=pair, special_tokens={"<s>": {"ids": [0]}}
            ),
        },
        {
            "model": {"vocab": [[name, -1.5] for name in names], "unk_id": 1},
            "normalizer": part("Precompiled", precompiled_charsmap=charsmap),
            "pre_tokenizer": part("Metaspace", prepend_scheme="first"),
            "decoder": part("Metaspace"),
        },
        {
            "model": part("WordPiece", vocab=vocab),
            "normalizer": part("Sequence", normalizers=[part("BertNormalizer"), part("NFKC")]),
            "pre_tokenizer": part("BertPreTokenizer"),
            "decoder": part("WordPiece"),
            "post_processor": part("BertProcessing", cls=["<s>", 0], sep=["a", 2]),
        },
    ]
    added = [{"id": 0, "content": "<s>", "special": True}, {"content": "WE", "lstrip": True}]
    config = {"eos_token": "<|im_end|>", "clean_up_tokenization_spaces": True}
    for file in files:
        yield f"{json.dumps(file | {'added_tokens': added})}\0{json.dumps(config)}".encode()
