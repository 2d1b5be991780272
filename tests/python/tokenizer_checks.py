"""Seeded texts for tokenizers, and the comparison with the tokenizers package."""

import random

from tiny_vocabulary import SAMPLES

# What normalisers and the pre-tokenizers' expressions turn on.
FRAGMENTS = (
    *" " * 8,
    *"\n\n\r\t\v\f\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000",
    *"\x00\x1c\x7f\xad\u180e\u200b\u200d\u0301\u0323\u0600\ufe0f\ufeff\ufffd\U0010ffff",
    *"''''sStTmMdDſK’.,!-_<|>/$▁",
    *("re", "RE", "ve", "vE", "ll", "Ll", "'l", "'r", "\r\n", "the", "1234", "##", "n't"),
    *"019²½Ⅻ٣𝟘aéßЖ织ー𝔸🧵İΣǅﬁＡｶﾞ™\u1100\u1161\u11a8틀",
)
BLOCKS = ((0, 0x250), (0x250, 0x3400), (0xA000, 0xAD00), (0xF800, 0x20100), (0x2A600, 0x34000))


def mixed_texts(count, extra_fragments=()):
    """The multilingual samples; then splices of them, runs of fragments, and any characters."""
    rng = random.Random(0)
    prose, fragments = "".join(SAMPLES), FRAGMENTS + tuple(extra_fragments)
    texts = ["", prose, *SAMPLES]
    for _ in range(count // 3):
        starts = rng.choices(range(len(prose)), k=4)
        texts.append("".join(prose[start : start + rng.randrange(20)] for start in starts))
        texts.append("".join(rng.choices(fragments, k=rng.randrange(1, 24))))
        characters = [chr(rng.randrange(*block)) for block in rng.choices(BLOCKS, k=12)]
        texts.append("".join(rng.sample(characters + rng.choices(fragments, k=6), 18)))
    return texts


def check_ids(ours, reference, texts, **options):
    for text in texts:
        assert ours.encode(text, **options) == reference.encode(text).ids, ascii(text[:200])


def check_decoding(ours, reference, texts):
    for text in texts:
        ids = reference.encode(text).ids
        for skip in (False, True):
            expected = reference.decode(ids, skip_special_tokens=skip)
            assert ours.decode(ids, skip_special_tokens=skip) == expected, ascii(text[:200])
