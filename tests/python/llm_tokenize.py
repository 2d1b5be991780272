"""Runs llm/tools/tokenize.c, and makes texts to give it."""

import random
import subprocess

from command import COMMAND
from tiny_vocabulary import SAMPLES

PROGRAM = COMMAND.parent / "llm" / "llm_tokenize"

# What the pre-tokenizers' expressions turn on.
FRAGMENTS = (
    *" " * 8,
    *"\n\n\r\t\v\f\x85\xa0\u1680\u2003\u2028\u2029\u202f\u3000",
    *"\x00\x1c\x7f\xad\u180e\u200b\u0301\ufeff\U0010ffff",
    *"''''sStTmMdDſK’.,!-_<|>",
    *("re", "RE", "ve", "vE", "ll", "Ll", "'l", "'r", "\r\n", "the", "1234"),
    *"019²½Ⅻ٣𝟘aéßЖ织ー𝔸🧵",
)


def run(path, mode, texts=()):
    """One line of output for each text, which is str or bytes."""
    data = (text.encode() if isinstance(text, str) else text for text in texts)
    lines = "".join(f"{text.hex()}\n" for text in data)
    done = subprocess.run([PROGRAM, path, mode], input=lines, capture_output=True, text=True)
    if done.returncode == 1 and done.stderr.startswith("llm_tokenize: "):
        raise ValueError(done.stderr)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def numbers(line):
    return [int(number) for number in line.split()]


def encode(path, texts, mode="special"):
    return [numbers(line.split(":")[0]) for line in run(path, mode, texts)]


def round_trip(path, texts, mode="special"):
    return [bytes.fromhex(line.split(":")[1]) for line in run(path, mode, texts)]


def mixed_texts(count, extra_fragments=()):
    """The multilingual samples, then seeded splices of them, and seeded runs of fragments."""
    rng = random.Random(0)
    prose, fragments = "".join(SAMPLES), FRAGMENTS + tuple(extra_fragments)
    texts = ["", prose, *SAMPLES]
    for _ in range(count // 2):
        starts = rng.choices(range(len(prose)), k=4)
        texts.append("".join(prose[start : start + rng.randrange(20)] for start in starts))
        texts.append("".join(rng.choices(fragments, k=rng.randrange(1, 24))))
    return texts
