"""The tokenizer of llm/, against the tokenizers package."""

import codecs
import itertools
import random
import sys
from functools import partial

import gguf
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

import llm_tokenize
import tiny_vocabulary
from gguf_files import write_gguf
from llm_tokenize import encode, mixed_texts, numbers, round_trip
from tiny_vocabulary import CHATML, LLAMA_3, PRE_TOKENIZERS, metadata, train

ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
USER_DEFINED = ("<tool>", "<tool>!", "<|im", "é é", "\n\t\n")
ALIASES = {
    "phi-2": "gpt-2",
    "starcoder": "smollm",
    "llama3": "llama-bpe",
    "llama-v3": "llama-bpe",
    "smaug-bpe": "llama-bpe",
    "deepseek-r1-qwen": "qwen2",
}


@pytest.fixture
def write(tmp_path):
    def write_file(values):
        describe = partial(tiny_vocabulary.add_metadata, values=values)
        return write_gguf(tmp_path / "vocabulary.gguf", {}, describe=describe, architecture="llama")

    return write_file


def build(pre, tokens, merges):
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=pre == "llama-bpe"))
    tokenizer.pre_tokenizer = tiny_vocabulary.pre_tokenizer(pre)
    return tokenizer


def check_ids(path, tokenizer, texts, mode="special"):
    for text, ids in zip(texts, encode(path, texts, mode), strict=True):
        assert ids == tokenizer.encode(text).ids, repr(text[:200])


def check_words(path, pre, texts):
    reference = tiny_vocabulary.pre_tokenizer(pre)
    for text, line in zip(texts, llm_tokenize.run(path, "words", texts), strict=True):
        expected = [len(word) for word, _ in reference.pre_tokenize_str(text)]
        assert numbers(line) == expected, repr(text[:200])


@pytest.mark.parametrize("name", [*PRE_TOKENIZERS, *ALIASES])
def test_words(write, name):
    texts = mixed_texts(4000 if name in PRE_TOKENIZERS else 200)
    check_words(write(metadata(train(), name)), ALIASES.get(name, name), texts)


def test_unicode_classes(write):
    """All characters in order show where the class changes, and each run's first which it is."""
    codes = [*range(0xD800), *range(0xE000, 0x40000), *range(0x40000, sys.maxunicode, 251)]
    characters = "".join(map(chr, codes))
    runs = tiny_vocabulary.pre_tokenizer("gpt-2").pre_tokenize_str(characters)
    probes = [f"a{c}1{c}.{c}" for c in (characters[start] for _, (start, _) in runs)]
    check_words(write(metadata(train(), "gpt-2")), "gpt-2", [characters, *probes])


@pytest.mark.parametrize("pre", PRE_TOKENIZERS)
def test_ids_and_round_trip(write, pre):
    tokenizer = train(pre, 640, CHATML, USER_DEFINED)
    path = write(metadata(tokenizer, pre))
    texts = mixed_texts(1000, (*CHATML, *USER_DEFINED, "<|im_end", "<too"))
    check_ids(path, tokenizer, texts)
    assert round_trip(path, texts) == [text.encode() for text in texts]


def test_control_tokens_are_text_unless_asked_for(write):
    tokenizer = Tokenizer.from_str(train("qwen2", 512, CHATML, ("<tool>",)).to_str())
    tokenizer.encode_special_tokens = True
    texts = mixed_texts(200, (*CHATML, "<tool>") * 4)
    check_ids(write(metadata(tokenizer, "qwen2")), tokenizer, texts, "plain")


def test_plain_text_never_merges_into_a_control_token(write):
    values = metadata(build("gpt-2", ["a", "b", "ab"], [("a", "b")]), "llama-bpe")
    path = write(values | {"token_type": [1, 1, 3]})
    assert encode(path, ["ab"], "plain") == [[0, 1]]
    assert encode(path, ["ab"], "special") == [[2]]


@pytest.mark.parametrize(("pre", "expected"), [("llama-bpe", [4]), ("qwen2", [3, 2])])
def test_only_llama_takes_whole_words(write, pre, expected):
    tokenizer = build(pre, ["a", "b", "c", "ab", "abc"], [("a", "b")])
    path = write(metadata(tokenizer, pre))
    assert encode(path, ["abc"]) == [expected]
    check_ids(path, tokenizer, ["abc", "abcabc", "axb", "xyz"])  # x, y and z have no tokens


def test_merges_in_any_order_and_long_words(write):
    """Llama 3 has several merges for one token, and some rank before those of their parts."""
    rng = random.Random(1)
    words = ["".join(w) for n in range(2, 8) for w in itertools.product("abc", repeat=n)]
    merges = [(word[:cut], word[cut:]) for word in words for cut in range(1, len(word))]
    tokenizer = build("gpt-2", ALPHABET + words, rng.sample(merges, len(merges) // 2))
    texts = ["".join(rng.choices("abc", k=length)) for length in (*range(200), 100_000)]
    check_ids(write(metadata(tokenizer, "gpt-2")), tokenizer, [*texts, "a" * 100_001])


@pytest.mark.parametrize("pre", PRE_TOKENIZERS)
def test_any_bytes_round_trip(write, pre):
    rng = random.Random(2)
    texts = [bytes(range(256)), b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b" \x80 \x85"]
    texts += [rng.randbytes(rng.randrange(12)) for _ in range(500)]
    texts += [text.encode()[rng.randrange(3) : -1] for text in mixed_texts(500)]
    assert round_trip(write(metadata(train(pre), pre)), texts) == texts


def test_a_stream_holds_back_only_what_can_become_a_character(write):
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5"
    texts = [bytes(text) for n in range(4) for text in itertools.product(edges, repeat=n)]
    texts += ["a🧵".encode()[:n] for n in range(6)]

    def starts_a_character(tail):
        endings = (bytes([byte]) * n for byte in (0x80, 0xBF) for n in (1, 2, 3))
        decoded = (codecs.decode(tail + ending, errors="surrogateescape") for ending in endings)
        return any(len(text) == 1 for text in decoded)

    held = llm_tokenize.run(write(metadata(train(), "smollm")), "unfinished", texts)
    for text, count in zip(texts, held, strict=True):
        sizes = [n for n in range(1, len(text) + 1) if starts_a_character(text[-n:])]
        assert int(count) == max(sizes, default=0), text


@pytest.mark.parametrize(
    ("pre", "more", "start_and_end", "endings"),
    [
        ("llama-bpe", {}, [-1, -1, 0], [1, 4]),
        ("llama-bpe", {"bos_token_id": 0, "eos_token_id": 9}, [0, 9, 1], [1, 4, 9]),
        ("llama-bpe", {"bos_token_id": 0, "add_bos_token": False}, [0, -1, 0], [1, 4]),
        ("qwen2", {"bos_token_id": 0, "eot_token_id": 7}, [0, -1, 0], [1, 4, 7]),
        ("qwen2", {"bos_token_id": 0, "add_bos_token": True}, [0, -1, 1], [1, 4]),
    ],
)
def test_facts(write, pre, more, start_and_end, endings):
    values = metadata(train(pre, 512, LLAMA_3, ("<tool>",)), pre, **more)
    values["tokens"].append("[PAD512]")
    values["token_type"].append(int(gguf.TokenType.UNUSED))
    facts = map(numbers, llm_tokenize.run(write(values), "facts"))
    assert list(facts) == [start_and_end, [0, 1, 2, 3, 4, 512], endings]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "llama"}, "the tokenizer 'llama' is not supported"),
        ({"model": None}, "tokenizer.ggml.model is missing"),
        ({"model": 2}, "model is not a string"),
        ({"pre": "tekken"}, "the pre-tokenizer 'tekken' is not supported"),
        ({"pre": "qwen2\0\x1b"}, r"'qwen2\\x00\\x1b' is not supported"),
        ({"pre": "x" * 1000}, r"x\.\.\.' is not supported"),
        ({"pre": None}, "pre is missing"),
        ({"pre": ["qwen2"]}, "pre is not a string"),
        ({"tokens": None}, "tokens is missing"),
        ({"tokens": "a"}, "tokens is not an array of strings"),
        ({"tokens": [1, 2, 3]}, "tokens is not an array of strings"),
        ({"token_type": [1, 1]}, "one type for each token"),
        ({"token_type": [1, 1, 7]}, "unknown type"),
        ({"token_type": ["a", "b", "c"]}, "unknown type"),
        ({"tokens": ["a", "b", "c" * 2000], "token_type": [1, 1, 3]}, r"ccc\.\.\.' is too long"),
        ({"tokens": ["c" * 1024] * 4097, "token_type": [3] * 4097}, "4 MiB of special tokens"),
        ({"merges": None}, "merges is missing"),
        ({"merges": [["a", "b"]]}, "merges is not an array of strings"),
        *(
            ({"merges": [merge]}, f"the merge '{merge}' does not join")
            for merge in ("ab", "b a", "a c", "ab ab", "a b ", " ab", "")
        ),
        ({"bos_token_id": 3}, "bos_token_id is not the id of a token"),
        ({"eos_token_id": -1}, "eos_token_id is not the id of a token"),
        ({"eot_token_id": "a"}, "eot_token_id is not the id of a token"),
        ({"add_bos_token": True}, "bos_token_id is missing"),
        ({"add_bos_token": "yes"}, "add_bos_token is not a bool"),
    ],
)
def test_refusals(write, change, message):
    values = metadata(build("qwen2", ["a", "b", "ab"], [("a", "b")]), "qwen2")
    with pytest.raises(ValueError, match=message):
        llm_tokenize.run(write(values | change), "facts")


def test_damaged_files_load_or_are_refused(write):
    rng = random.Random(3)
    path = write(metadata(train("qwen2", 280), "qwen2", bos_token_id=0, eos_token_id=2))
    whole, texts, refused = path.read_bytes(), mixed_texts(0), 0
    for position in rng.sample([i for i, byte in enumerate(whole) if byte], 200):
        damaged = bytearray(whole)
        damaged[position] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            assert len(encode(path, texts)) == len(texts)
        except ValueError:
            refused += 1
    assert 0 < refused < 200
