"""Tokenizers from GGUF metadata, against the tokenizers package."""

import itertools
import json
import random
from functools import partial

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

import tenweft as tw
import tiny_vocabulary
from gguf_files import write_gguf
from test_tokenizer_json import BYTES, refusal
from test_tokenizer_json import build as build_kind
from tiny_vocabulary import CHATML, LLAMA_3, PRE_TOKENIZERS, metadata, train
from tokenizer_checks import check_decoding, check_ids, mixed_texts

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


@pytest.fixture
def load(write):
    return lambda values: tw.llm.load_tokenizer(write(values))


def build(pre, tokens, merges):
    ids = {token: index for index, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(ids, merges, ignore_merges=pre == "llama-bpe"))
    tokenizer.pre_tokenizer = tiny_vocabulary.pre_tokenizer(pre)
    return tokenizer


@pytest.mark.parametrize("name", [*PRE_TOKENIZERS, *ALIASES])
def test_byte_level(load, name):
    pre = ALIASES.get(name, name)
    reference = Tokenizer.from_str(train(pre, 640, CHATML, USER_DEFINED).to_str())
    reference.normalizer = normalizers.NFC() if pre == "qwen2" else None
    ours = load(metadata(reference, name))
    texts = mixed_texts(900 if name == pre else 90, (*CHATML, *USER_DEFINED, "<|im_end", "<too"))
    check_ids(ours, reference, texts)
    for text in texts if pre != "qwen2" else ():
        assert ours.decode(ours.encode(text)) == text


@pytest.mark.parametrize("pre", [None, "default", "tekken", "gpt-4o"])
def test_other_pre_tokenizers(load, pre):
    words = {
        "tekken": ["I", "'m", "Ġa", "B", ",", "1", "2", "3", "4", "!Ċ/"],
        "gpt-4o": ["I'm", "Ġa", "B", ",", "123", "4", "!Ċ/"],
    }.get(pre, ["I", "'", "m", "ĠaB", ",", "123", "4", "!", "Ċ", "/"])
    text = "".join(words)
    merges = [(text[i:j], text[j]) for j in range(len(text)) for i in range(j)]
    ours = load(metadata(build("gpt-2", ALPHABET + [a + b for a, b in merges], merges), pre))
    assert [ours.id_to_token(i) for i in ours.encode("I'm aB,1234!\n/")] == words


def vocabulary_of(reference, model, **more):
    ids = reference.get_vocab()
    tokens = sorted(ids, key=ids.get)
    types = [3 if i < 4 else 6 if token in BYTES else 1 for i, token in enumerate(tokens)]
    named = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {"model": model, "tokens": tokens, "token_type": types} | named | more


@pytest.mark.parametrize("prefixes", [True, False])
def test_sentencepiece(load, prefixes):
    """A token's score is its place, and any two tokens that make a third can merge."""
    whole = json.loads(build_kind("fallback").to_str())
    ids = whole["model"]["vocab"]
    cuts = ((token[:i], token[i:]) for token in ids for i in range(1, len(token)))
    whole["model"]["merges"] = [cut for cut in cuts if cut[0] in ids and cut[1] in ids]
    reference = Tokenizer.from_str(json.dumps(whole))
    reference.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    reference.normalizer = normalizers.Prepend("▁") if prefixes else None
    reference.post_processor = processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    scores = [-float(i) for i in range(len(ids))]
    ours = load(vocabulary_of(reference, "llama", scores=scores, add_space_prefix=prefixes))
    check_ids(ours, reference, mixed_texts(300, ("</s>",)))
    assert ours.decode(ours.encode(" a ꙮ"), skip_special_tokens=True) == " a ꙮ"


def spelling(tmp_path, marked, name=None, **more):
    """Gives the tokens of a text, by a SentencePiece vocabulary of letters and these types."""
    types = {"<unk>": 2, "<s>": 3} | dict.fromkeys("▁\nab<>/stle", 1) | marked
    values = {"model": "llama", "tokens": [*types], "token_type": [*types.values()], **more}

    def describe(writer):
        tiny_vocabulary.add_metadata(writer, values | {"eos_token_id": 1})
        writer.add_name(name or "")

    ours = tw.llm.load_tokenizer(write_gguf(tmp_path / "v.gguf", {}, describe=describe))

    def spell(text, **options):
        ids = ours.encode(text, add_special_tokens=False, **options)
        return " ".join(map(ours.id_to_token, ids))

    return spell


@pytest.mark.parametrize(
    ("name", "strips"),
    [
        ("Phi3", True),
        ("Phi 3.5 Mini Instruct", True),
        ("microsoft/phi-3-mini", True),
        ("Phi 4", False),
        ("Phi-", False),
        ("Dolphin 3", False),
        (None, False),
    ],
)
def test_phi_3s_tokens_take_the_white_space_after_them(tmp_path, name, strips):
    spell = spelling(tmp_path, {"<|user|>": 3, "<|end|>": 4, "<|endoftext|>": 3}, name)
    stripped, kept = "<|user|> ▁ a ▁ <|end|> ▁ b", "<|user|> ▁ \n a ▁ <|end|> ▁ ▁ \n b"
    assert spell("<|user|>\na <|end|> \nb") == (stripped if strips else kept)
    assert spell("<s>\na<|endoftext|>\n") == "<s> ▁ \n a <|endoftext|> ▁ \n"


@pytest.mark.parametrize("kind", [1, 3])
def test_mistral_puts_no_space_after_a_control_token(tmp_path, kind):
    spell = spelling(tmp_path, {"[INST]": kind, "[/INST]": kind})
    assert spell("a<s>[INST]a[/INST] b") == "▁ a <s> [INST] a [/INST] ▁ b"
    assert "[INST]" not in spell("[INST]", parse_special_tokens=False)
    assert spelling(tmp_path, {})("a<s>b") == "▁ a <s> ▁ b"


def test_gemmas_turns_are_guarded_and_its_html_is_text(tmp_path):
    html = dict.fromkeys(("<table>", "<b>", "</s>", "</sub>"), 4)
    turns = {"<start_of_turn>": 1, "<end_of_turn>": 4}
    spell = spelling(tmp_path, html | turns, add_space_prefix=False)
    assert spell("<start_of_turn>a<end_of_turn>") == "<start_of_turn> a <end_of_turn>"
    assert "turn" not in spell("<start_of_turn>a<end_of_turn>", parse_special_tokens=False)
    assert spell("a<b>b</s><table>", parse_special_tokens=False) == "a <b> b </s> <table>"
    without_html = spelling(tmp_path, {"</s>": 4}, add_space_prefix=False)
    assert without_html("</s>", parse_special_tokens=False) == "< / s >"


def test_unigram(load):
    reference = build_kind("unigram")
    reference.normalizer = None
    reference.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 2)])
    scores = [float(score) for _, score in json.loads(reference.to_str())["model"]["vocab"]]
    ours = load(vocabulary_of(reference, "t5", scores=scores, remove_extra_whitespaces=True))
    words = (text.replace("▁", "").split() for text in mixed_texts(300))
    check_ids(ours, reference, [f" {'  '.join(each)} " for each in words])


def test_wordpiece(load):
    reference = build_kind("wordpiece")
    reference.model.max_input_chars_per_word = 100
    reference.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    values = vocabulary_of(reference, "bert")
    values["tokens"][4:] = [t[2:] if t[:2] == "##" else f"▁{t}" for t in values["tokens"][4:]]
    check_ids(load(values), reference, mixed_texts(300))
    check_decoding(load(values), reference, mixed_texts(30))


@pytest.mark.parametrize("kind", [1, 3, 4])
def test_a_formats_token_is_whole_and_guarded_however_it_is_marked(load, kind):
    values = metadata(train("qwen2", 512, CHATML, ("\n\t",)), "qwen2")
    values["token_type"][:3] = [kind] * 3
    ours = load(values)
    assert ours.encode("<|im_start|>\n\t<|im_end|>") == [1, 511, 2]
    plain = ours.encode("<|im_start|>\n\t<|im_end|>", parse_special_tokens=False)
    assert (min(plain) > 2, 511 in plain) == (True, True)
    assert ours.decode(plain) == "<|im_start|>\n\t<|im_end|>"


@pytest.mark.parametrize(("more", "expected"), [([], [4]), (["</s"], [0, 1, 2, 3])])
def test_a_closing_s_is_a_formats_token_unless_text_leads_to_it(load, more, expected):
    values = metadata(build("gpt-2", [*"</s>", "</s>", *more], []), "gpt-2", merges=["a b"])
    assert load(values).encode("</s>") == expected


def test_plain_text_never_merges_into_a_control_token(load):
    values = metadata(build("gpt-2", ["a", "b", "ab"], [("a", "b")]), "llama-bpe")
    ours = load(values | {"token_type": [1, 1, 3]})
    assert (ours.encode("ab", parse_special_tokens=False), ours.encode("ab")) == ([0, 1], [2])


def test_merges_that_join_no_tokens_are_left_out(load):
    values = metadata(build("gpt-2", ["a", "b", "ab"], [("a", "b")]), "gpt-2")
    values["merges"][:0] = ["ab", "b a", "a c", "ab ab", "a b ", " ab", ""]
    assert load(values).encode("bab") == [1, 2]


@pytest.mark.parametrize(("pre", "expected"), [("llama-bpe", [4]), ("qwen2", [3, 2])])
def test_only_llama_takes_whole_words(load, pre, expected):
    tokenizer = build(pre, ["a", "b", "c", "ab", "abc"], [("a", "b")])
    ours = load(metadata(tokenizer, pre))
    assert ours.encode("abc") == expected
    check_ids(ours, tokenizer, ["abc", "abcabc", "axb", "xyz"])  # x, y and z have no tokens


def test_merges_in_any_order_and_long_words(load):
    """Llama 3 has several merges for one token, and some rank before those of their parts."""
    rng = random.Random(1)
    words = ["".join(w) for n in range(2, 8) for w in itertools.product("abc", repeat=n)]
    merges = [(word[:cut], word[cut:]) for word in words for cut in range(1, len(word))]
    tokenizer = build("gpt-2", ALPHABET + words, rng.sample(merges, len(merges) // 2))
    texts = ["".join(rng.choices("abc", k=length)) for length in (*range(200), 100_000)]
    check_ids(load(metadata(tokenizer, "gpt-2")), tokenizer, [*texts, "a" * 100_001])


@pytest.mark.parametrize(
    ("pre", "more", "start_and_end", "around"),
    [
        ("llama-bpe", {}, (None, None), []),
        ("llama-bpe", {"bos_token_id": 0, "eos_token_id": 9}, (0, 9), [0]),
        ("llama-bpe", {"bos_token_id": 0, "add_bos_token": False}, (0, None), []),
        ("qwen2", {"bos_token_id": 512, "eos_token_id": -1}, (None, None), []),
        ("qwen2", {"bos_token_id": 0, "add_bos_token": True}, (0, None), [0]),
        ("qwen2", {"eos_token_id": 1, "add_eos_token": True}, (None, 1), [1]),
    ],
)
def test_start_and_end(load, pre, more, start_and_end, around):
    ours = load(metadata(train(pre, 512, LLAMA_3), pre, **more))
    assert ((ours.bos_token_id, ours.eos_token_id), ours.encode("")) == (start_and_end, around)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "rwkv"}, "the tokenizer 'rwkv' is not supported"),
        ({"model": None}, "tokenizer.ggml.model is missing"),
        ({"model": 2}, "model is not a string"),
        ({"pre": "fancy"}, "the pre-tokenizer 'fancy' is not supported"),
        ({"pre": "qwen2\0\x1b"}, r"'qwen2\\x00\\x1b' is not supported"),
        ({"pre": "x" * 1000}, r"x\.\.\.' is not supported"),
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
        ({"scores": [0.0]}, "a number for each token"),
        ({"eot_token_id": "a"}, "eot_token_id is not the id of a token"),
        ({"add_bos_token": True}, "bos_token_id is missing"),
        ({"add_bos_token": "yes"}, "add_bos_token is not a bool"),
    ],
)
def test_refusals(load, change, message):
    values = metadata(build("qwen2", ["a", "b", "ab"], [("a", "b")]), "qwen2")
    with pytest.raises(refusal(message), match=message):
        load(values | change)


def test_damaged_files_load_or_are_refused(write):
    rng = random.Random(3)
    path = write(metadata(train("qwen2", 280), "qwen2", bos_token_id=0, eos_token_id=2))
    whole, texts, refused = path.read_bytes(), mixed_texts(0), 0
    for position in rng.sample([i for i, byte in enumerate(whole) if byte], 200):
        damaged = bytearray(whole)
        damaged[position] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            assert len(tw.llm.load_tokenizer(path).encode_batch(texts)["input_ids"]) == len(texts)
        except (ValueError, NotImplementedError):
            refused += 1
    assert 0 < refused < 200
