"""Small byte-level BPE vocabularies, trained by the tokenizers package, and their GGUF metadata."""

import json
from functools import cache

import gguf
from tokenizers import (
    AddedToken,
    BertWordPieceTokenizer,
    Regex,
    Tokenizer,
    decoders,
    models,
    pre_tokenizers,
    trainers,
)

PRE_TOKENIZERS = ("gpt-2", "smollm", "llama-bpe", "qwen2")
CHATML = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
LLAMA_3 = (
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
)

SAMPLES = (
    "The weaver's loom isn't idle: she'll finish, we've heard, and THEY'RE sure I'm right.",
    "In 1801 it cost 12345.67 francs (about 3½ years' pay), or £2,048 — who'd have thought?!\n",
    "def weave(warp, weft):\r\n\tfor i in range(1024):  # rows\n        yield warp[i] ^ weft\n\n\n",
    "Größere Webstühle klappern; l'été, où naît l'étoffe. ¿Cuántos años tejió? Dệt vải đẹp.",
    "Ткачиха соткала 25 метров льна. Η υφάντρα υφαίνει όλη μέρα.",
    "织布机一天织出１２３米布。機織りはたのしいです、ね。베틀로 천을 짭니다.",
    "ينسج النسّاج ٣٤٥ مترًا. האורג אורג בד. बुनकर ने १२ कपड़े बुने। ช่างทอผ้าทอผ้า ๗ ผืน",
    "Threads 🧵🧶 and 👩🏽‍🔧, cafe\u0301, x² + Ⅻ ≠ 𝟘𝔸\u00a0\u00a0end\u3000 \u2028 7   ",
)


def pre_tokenizer(pre):
    """As in the tokenizer.json of each family."""
    spell = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=pre in ("gpt-2", "smollm"))
    if pre == "gpt-2":
        return spell
    if pre == "smollm":
        return pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), spell])
    alternatives = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)",
        r"[^\r\n\p{L}\p{N}]?\p{L}+",
        {"llama-bpe": r"\p{N}{1,3}", "qwen2": r"\p{N}"}[pre],
        r" ?[^\s\p{L}\p{N}]+[\r\n]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    )
    split = pre_tokenizers.Split(Regex("|".join(alternatives)), "isolated")
    return pre_tokenizers.Sequence([split, spell])


@cache
def train(pre="smollm", size=512, control=CHATML, user_defined=()):
    """A tokenizers.Tokenizer of `size` tokens. The control tokens come first, in their order."""
    tokenizer = Tokenizer(models.BPE(ignore_merges=pre == "llama-bpe"))
    tokenizer.pre_tokenizer = pre_tokenizer(pre)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size - len(user_defined),
        special_tokens=list(control),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(SAMPLES, trainer)
    tokenizer.add_tokens([AddedToken(text, normalized=False) for text in user_defined])
    assert tokenizer.get_vocab_size() == size
    return tokenizer


def metadata(tokenizer, pre, **more):
    """The values of the keys under tokenizer.ggml, with `more` such as eos_token_id=2."""
    ids = tokenizer.get_vocab()
    types = [gguf.TokenType.NORMAL] * len(ids)
    for index, token in tokenizer.get_added_tokens_decoder().items():
        types[index] = gguf.TokenType.CONTROL if token.special else gguf.TokenType.USER_DEFINED
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": sorted(ids, key=ids.get),
        "token_type": [int(kind) for kind in types],
        "merges": [" ".join(pair) for pair in json.loads(tokenizer.to_str())["model"]["merges"]],
    } | more


def add_metadata(writer, values):
    """Gives a gguf.GGUFWriter the result of `metadata`. A value of None is left out."""
    for name, value in values.items():
        key = f"tokenizer.ggml.{name}"
        if type(value) is int and value >= 0:
            writer.add_uint32(key, value)
        elif value is not None:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))


def write_bert(folder, words):
    """A folder with BERT's tokenizer, whose vocabulary is these words."""
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words.split()]
    folder.mkdir(parents=True)
    tokenizer = BertWordPieceTokenizer({name: index for index, name in enumerate(names)})
    tokenizer.save(str(folder / "tokenizer.json"))
