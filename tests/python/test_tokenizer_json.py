"""Tokenizers from tokenizer.json, against the tokenizers package."""

import base64
import itertools
import json
import struct
from functools import cache

import numpy as np
import pytest
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as n
from tokenizers import pre_tokenizers as p

import tenweft as tw
from tiny_vocabulary import CHATML, SAMPLES, train
from tokenizer_checks import check_decoding, check_ids, mixed_texts

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
BEHAVIORS = ("removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous")


@pytest.fixture
def load(tmp_path):
    def load_folder(tokenizer, **files):
        whole = tokenizer if isinstance(tokenizer, dict) else json.loads(tokenizer.to_str())
        for name, content in {"tokenizer": whole, **files}.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content))
        return tw.llm.load_tokenizer(tmp_path)

    return load_folder


def mirror(normalizer=None, pre_tokenizer=None):
    """Its ids show each byte, and where each word starts."""
    alphabet = sorted(p.ByteLevel.alphabet())
    names = [*alphabet, *(f"##{c}" for c in alphabet), "[UNK]"]
    ids = {name: index for index, name in enumerate(names)}
    tokenizer = Tokenizer(models.BPE(ids, [], continuing_subword_prefix="##"))
    tokenizer.normalizer = normalizer
    spell = p.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = p.Sequence([pre_tokenizer, spell] if pre_tokenizer else [spell])
    return tokenizer


def charsmap(replacements):
    """SentencePiece's double-array trie, with a block of 256 units for each node's children."""
    keys = {key.encode(): value.encode() + b"\0" for key, value in replacements.items()}
    nodes = sorted({key[:length] for key in keys for length in range(len(key) + 1)})
    blocks = {node: 256 * (index + 1) for index, node in enumerate(nodes)}
    units, pool = [0] * 256 * (len(nodes) + 1), b""
    for node, block in blocks.items():
        place = blocks[node[:-1]] ^ node[-1] if node else 0
        units[place] = (place ^ block) << 10 | (node in keys) << 8 | (node[-1] if node else 0)
        if node in keys:
            units[block] = 1 << 31 | len(pool)
            pool += keys[node]
    return struct.pack(f"<I{len(units)}I", 4 * len(units), *units) + pool


PRECOMPILED = n.Precompiled(charsmap({"e\u0301": "é", "²": "2", "\r": " ", "ﬁ": "fi", "\x7f": ""}))


@cache
def trained(kind):
    specials = ["<unk>", "<s>", "</s>", "<pad>"]
    options = {"vocab_size": 400, "special_tokens": specials, "show_progress": False}
    if kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>", max_input_chars_per_word=12))
        tokenizer.normalizer, tokenizer.pre_tokenizer = n.BertNormalizer(), p.BertPreTokenizer()
        tokenizer.decoder, trainer = decoders.WordPiece(), trainers.WordPieceTrainer(**options)
    elif kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = PRECOMPILED
        tokenizer.pre_tokenizer = p.Sequence([p.WhitespaceSplit(), p.Metaspace()])
        tokenizer.decoder = decoders.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    elif kind == "suffixes":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True))
        tokenizer.pre_tokenizer, tokenizer.decoder = p.Whitespace(), decoders.BPEDecoder()
        trainer = trainers.BpeTrainer(end_of_word_suffix="</w>", **options)
    else:
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.pre_tokenizer = p.Metaspace(prepend_scheme="first", split=False)
        steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        tokenizer.decoder = decoders.Sequence([*steps, decoders.Strip(" ", 1, 0)])
        trainer = trainers.BpeTrainer(**options)
    tokenizer.train_from_iterator(SAMPLES, trainer)
    whole = json.loads(tokenizer.to_str())
    if kind == "unigram":  # As in real files, scores are 32-bit floats, whose sums are exact.
        whole["model"]["vocab"] = [[t, round(s * 64) / 64] for t, s in whole["model"]["vocab"]]
    if kind == "fallback":
        whole["model"]["vocab"] |= dict(zip(BYTES, itertools.count(tokenizer.get_vocab_size())))
    return json.dumps(whole)


def build(kind):
    return Tokenizer.from_str(train().to_str() if kind == "bytes" else trained(kind))


@pytest.mark.parametrize("kind", ["bytes", "fallback", "suffixes", "unigram", "wordpiece"])
def test_models(load, kind):
    reference = build(kind)
    ours, texts = load(reference), mixed_texts(600, (*CHATML, "<s>", "</s>"))
    check_ids(ours, reference, [*texts, "ea" * 20_000, " " * 20_000, "a" + "\u0301\u0323" * 5000])
    check_decoding(ours, reference, texts)
    assert ours.vocab_size == reference.get_vocab_size()
    for name, index in reference.get_vocab().items():
        assert (ours.token_to_id(name), ours.id_to_token(index)) == (index, name)


def test_unigram_falls_back_on_bytes(load):
    pieces = [("<unk>", 0), ("a", -1), ("ab", -3), ("b", -2), *((b, 0) for b in BYTES[:0xF0])]
    reference = Tokenizer(models.Unigram(pieces, 0, byte_fallback=True))
    check_ids(load(reference), reference, ["abab", "aé织b", "a🧵éb", "<unk>é"])


@pytest.mark.parametrize(
    "normalizer",
    [
        *(n.NFC(), n.NFD(), n.NFKC(), n.NFKD(), n.Lowercase(), n.StripAccents(), n.Nmt()),
        *(n.BertNormalizer(), n.BertNormalizer(False, False, True, False), n.ByteLevel()),
        *(n.Strip(), n.Strip(left=False), n.Prepend("▁"), n.Replace("''", '"'), PRECOMPILED),
        n.Sequence([n.Replace(Regex(" {2,}"), " "), n.Replace(Regex(r"\s+$|^'|\bt"), "")]),
    ],
    ids=lambda normalizer: type(normalizer).__name__,
)
def test_normalizers(load, normalizer):
    reference = mirror(normalizer)
    check_ids(load(reference), reference, mixed_texts(600))


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        *(p.BertPreTokenizer(), p.Whitespace(), p.WhitespaceSplit(), p.CharDelimiterSplit("'")),
        *(p.Digits(), p.Digits(True), p.Punctuation(), p.Punctuation("contiguous")),
        *(p.Metaspace(), p.Metaspace("_", "never"), p.Metaspace(prepend_scheme="first")),
        p.Sequence([p.Digits(), p.ByteLevel(add_prefix_space=True)]),
        *(p.Split(" ", behavior, invert) for behavior in BEHAVIORS for invert in (False, True)),
        *(
            p.Split(Regex(pattern), "isolated")
            for pattern in (
                r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$|\s*[\r\n]",
                r" ?[^(\s|[.,!?…。，、।۔،])]+",
                r"[一-龥぀-ゟ゠-ヿ]+|[!-/\[\\\]][A-Za-z]+| ?[\p{P}\p{S}]+[\r\n]*",
                r"(?=(\d{3})+(?!\d))|(?:th|e){2,3}|\P{L}.\x41|\x{1F9F5}\z",
            )
        ),
    ],
    ids=lambda pre_tokenizer: type(pre_tokenizer).__name__,
)
def test_pre_tokenizers(load, pre_tokenizer):
    reference = mirror(None, pre_tokenizer)
    check_ids(load(reference), reference, mixed_texts(240))


@pytest.mark.parametrize(
    "parts",
    [
        (n.NFKC(), None),
        (n.BertNormalizer(), p.BertPreTokenizer()),
        (None, p.Split(Regex(r"\p{Lu}+|\p{Ll}+|\p{L}+|\p{M}+|\p{N}+|\p{P}+|\s+"), "isolated")),
    ],
)
def test_every_character(load, parts):
    codes = [*range(0x3500), *range(0x9F00, 0xAD00), *range(0xF8F0, 0x20010)]
    codes += [*range(0x20010, 0x110000, 251), *range(0xE0000, 0xE0200)]
    reference = mirror(*parts)
    check_ids(load(reference), reference, ["".join(map(chr, codes))])


@pytest.mark.parametrize("flags", list(itertools.product((False, True), repeat=4)))
def test_added_tokens(load, flags):
    reference = mirror(n.Lowercase(), p.Metaspace(prepend_scheme="first"))
    options = dict(zip(("lstrip", "rstrip", "single_word", "normalized"), flags, strict=True))
    reference.add_tokens([AddedToken("<M>", **options), AddedToken("Ab", **options), "<m>!"])
    texts = mixed_texts(150, ("<M>", "<m>", "!", "Ab", "aB") * 8)
    check_ids(load(reference), reference, texts)


@pytest.mark.parametrize("kind", ["bytes", "fallback", "unigram"])
def test_text_never_becomes_a_special_token_unless_asked(load, kind):
    reference = build(kind)
    reference.normalizer = n.NFKC()
    reference.add_tokens(["<think>", "\n\n"])
    ours = load(reference)
    text = "a</s>＜/s＞<|im_end|><think>\n\n"
    added = reference.get_added_tokens_decoder()
    found = {added[i].content for i in ours.encode(text, parse_special_tokens=False) if i in added}
    assert found - {"<unk>"} == {"\n\n"}


@pytest.mark.parametrize(
    "processor",
    [
        None,
        processors.BertProcessing(("</s>", 2), ("<s>", 1)),
        processors.RobertaProcessing(("</s>", 2), ("<s>", 1)),
        processors.Sequence(
            [
                processors.ByteLevel(),
                processors.TemplateProcessing(
                    "$A </s>", "<s>:2 $A </s> $B:1", [("<s>", 1), ("</s>", 2)]
                ),
            ]
        ),
    ],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_batches(load, processor, side):
    reference = build("wordpiece")
    reference.post_processor = processor
    reference.enable_padding(direction=side, pad_id=3, pad_token="<pad>")
    reference.enable_truncation(5, direction=side)
    ours = load(reference, tokenizer_config={"model_max_length": 13})
    texts = [" ".join("abcdefghilmnop"[:length]) for length in range(13)]
    rows = [*texts, *itertools.product(texts, texts)]
    for limit in (None, 14, 100):
        reference.enable_truncation(limit or 13, direction=side)
        batch, expected = ours.encode_batch(rows, max_length=limit), reference.encode_batch(rows)
        assert batch["input_ids"].tolist() == [row.ids for row in expected]
        assert batch["attention_mask"].tolist() == [row.attention_mask for row in expected]
        assert batch["token_type_ids"].tolist() == [row.type_ids for row in expected]
    reference.no_padding()
    assert ours.encode(texts[9], texts[12]) == reference.encode(texts[9], texts[12]).ids
    assert ours.encode(texts[9], add_special_tokens=False) == [*map(ours.token_to_id, "abcdefghi")]
    assert ours.encode_batch([])["input_ids"].shape == (0, 0)


def test_the_other_files(load):
    reference = build("wordpiece")
    size, plain = reference.get_vocab_size(), load(reference)
    ours = load(
        reference,
        tokenizer_config={"do_lower_case": False, "eos_token": "<s>", "model_max_length": 1e30},
        special_tokens_map={"eos_token": {"content": "<e>"}, "additional_special_tokens": ["<x>"]},
    )
    assert ours.encode("<x>T<e>") == [size + 1, 0, size]
    assert (ours.eos_token_id, ours.pad_token_id, ours.max_length) == (size, 3, None)
    assert plain.encode("T") == [plain.token_to_id("t")]


def test_an_older_llama_file_takes_its_spaces_from_the_configuration(load):
    newer, older = build("fallback"), build("fallback")
    older.normalizer, older.pre_tokenizer = n.Sequence([n.Prepend("▁"), n.Replace(" ", "▁")]), None
    texts = mixed_texts(90, ["</s>"] * 9)
    check_ids(load(older), older, texts)
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False}
    check_ids(load(older, tokenizer_config=config), newer, texts)


def test_files_as_other_writers_leave_them(tmp_path):
    reference = build("bytes")
    whole = json.loads(reference.to_str())
    whole["model"]["merges"] = [" ".join(pair) for pair in whole["model"]["merges"]]
    del whole["model"]["type"]
    path = tmp_path / "other.json"
    path.write_text(json.dumps(whole, sort_keys=True, indent=1), "utf-8-sig", newline="\r\n")
    check_ids(tw.llm.load_tokenizer(path), reference, SAMPLES)


def test_a_stream_gives_whole_characters(load):
    ours = load(build("bytes"))
    by_byte = load(mirror())
    spelt = [
        ours.token_to_id(by_byte.id_to_token(i).removeprefix("##")) for i in by_byte.encode("a𝔹é")
    ]
    decoder = ours.decoder()
    assert [decoder.write(i) for i in spelt] == ["a", "", "", "", "𝔹", "", "é"]
    assert (decoder.write(spelt[:3]), decoder.finish(), decoder.finish()) == ("a", "\ufffd", "")
    for chosen in itertools.product(range(7), repeat=4):
        data = bytes("a𝔹é".encode()[i] for i in chosen)
        assert ours.decode(np.array(spelt)[list(chosen)]) == data.decode(errors="replace")


def test_spaces_are_cleaned_up_on_request(load):
    ours = load(build("unigram"), tokenizer_config={"clean_up_tokenization_spaces": True})
    ids = ours.encode("it isn ' t , we 've a 's .")
    decoder = ours.decoder()
    assert ours.decode(ids) == "it isn't, we've a's."
    assert "".join(map(decoder.write, ids)) + decoder.finish() == ours.decode(ids)


def refusal(message):
    """What is well formed, but not supported or past a limit, is no ValueError."""
    unsupported = ("not supported", "too long", "id out of range", "32 steps", "MiB")
    return NotImplementedError if any(word in message for word in unsupported) else ValueError


def split(pattern):
    return {"pre_tokenizer": {"type": "Split", "pattern": {"Regex": pattern}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"normalizer": {"type": "Fancy"}}, "normalizer 'Fancy' is not supported"),
        ({"pre_tokenizer": {"type": "UnicodeScripts"}}, "'UnicodeScripts' is not supported"),
        ({"post_processor": {"type": "Other"}}, "post-processor 'Other' is not supported"),
        ({"decoder": {"type": "CTC"}}, "decoder 'CTC' is not supported"),
        ({"model": {"type": "WordLevel"}}, "'WordLevel' is not supported"),
        ({"model": None}, '"model" is missing'),
        ({"model": {"dropout": 0.1}}, '"dropout" is not supported'),
        ({"model": {"vocab": {"a": 0, "b": 0}}}, "'b' has the id of another"),
        ({"model": {"vocab": {"a": 2**31}}}, "'a' has an id out of range"),
        ({"model": {"vocab": [["a", 0]], "unk_id": 1}}, "not in the vocabulary"),
        ({"normalizer": {"type": "Strip", "strip_left": 1}}, '"strip_left" is not true or false'),
        ({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}] * 33}}, "32 steps"),
        (
            {
                "normalizer": {
                    "type": "Precompiled",
                    "precompiled_charsmap": base64.b64encode(b"\xff\0\0\0a\0").decode(),
                }
            },
            "charsmap is malformed",
        ),
        *(
            (split(pattern), "regular expression is not supported")
            for pattern in (r"\p{Han}", "(?<=a)b", "a+?", r"(a)\1", "[a&&b]", "(a", "a)", "[a")
        ),
        (split("(" * 17 + ")" * 17), "regular expression is not supported"),
        (split("((ab){99}){99}"), "regular expression is not supported"),
    ],
)
def test_refusals(load, change, message):
    with pytest.raises(refusal(message), match=message):
        load(json.loads(mirror().to_str()) | change)


def test_a_file_cannot_make_a_text_take_long(load):
    whole = json.loads(mirror().to_str())
    for pattern in ("(a+)+b", "(b*)*c"):
        with pytest.raises(ValueError, match="backtracks too much"):
            load(whole | split(pattern)).encode("a" * 100)
    with pytest.raises(ValueError, match="over 256 times the text"):
        load(mirror(n.Sequence([n.Replace("a", "a" * 9)] * 20))).encode("a")


def test_bad_arguments(load, tmp_path):
    with pytest.raises(FileNotFoundError, match="has no tokenizer"):
        tw.llm.load_tokenizer(tmp_path)
    reference = build("wordpiece")
    reference.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    ours = load(reference)
    for ids in ([-1], [ours.vocab_size], [2**32]):
        with pytest.raises(ValueError, match="outside"):
            ours.decode(ids)
    for call in (
        lambda: ours.encode(["a"]),
        lambda: ours.encode_batch("ab"),
        lambda: ours.decode([1.0]),
    ):
        with pytest.raises(TypeError):
            call()
    with pytest.raises(ValueError, match="no room for the 2 special tokens"):
        ours.encode("a", max_length=1)
    with pytest.raises(UnicodeEncodeError):
        ours.encode("\ud800")
